"""The command line. Commands import what they need when they run, so that --help starts at once."""

import logging
import os
from typing import Any

import click

from gpdml import __version__
from gpdml.cli import bands, data, fits, pdf, results, studies, workspace
from gpdml.support.errors import GpdmlError, UsageError, mask_passwords, summarise_error
from gpdml.support.process import dedicate_process

RESUMABLE_COMMANDS = ("study", "fit")


class StderrHandler(logging.Handler):
    """Writes each of gpdml's log messages to stderr, so that it stays out of a pipe."""

    def emit(self, record: logging.LogRecord) -> None:
        """Write the message of `record`, with no prefix."""
        click.echo(self.format(record), err=True)


STDERR_HANDLER = StderrHandler()


class CommandGroup(click.Group):
    """A group of commands that ends every failure with a message that names its cause, and with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command of `ctx`, with gpdml's log on stderr."""
        logger = logging.getLogger("gpdml")
        logger.addHandler(STDERR_HANDLER)
        try:
            with dedicate_process():
                return super().invoke(ctx)
        except click.ClickException, click.exceptions.Exit, BrokenPipeError:
            raise
        except KeyboardInterrupt:
            if ctx.invoked_subcommand in RESUMABLE_COMMANDS:
                raise click.ClickException("stopped. Finished work is kept: run the same command to resume") from None
            raise click.ClickException("stopped") from None
        except Exception as error:
            if os.environ.get("GPDML_TRACEBACK"):
                raise
            raise _convert_error(error) from None
        finally:
            logger.removeHandler(STDERR_HANDLER)


def _convert_error(error: Exception) -> click.ClickException:
    if isinstance(error, UsageError):
        return click.UsageError(str(error))
    if isinstance(error, GpdmlError | OSError):
        return click.ClickException(mask_passwords(str(error)))
    return click.ClickException(f"{type(error).__name__}: {summarise_error(error)} (GPDML_TRACEBACK=1 shows where)")


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="gpdml")
def main() -> None:
    """Extract the GPDs of the pion and other hadrons with neural networks.

    The workspace is the working directory, or the nearest one above it.
    The usual order is study, ui, promote, then `dvc repro` (or fit and report).
    """


for command in (
    *(studies.run_study, studies.serve_ui, studies.promote_trials),
    *(fits.run_fit, fits.compare_fits, results.evaluate_fit, results.write_report, results.export_fit),
    *(bands.run_closure, bands.estimate_impact, bands.run_leave_one_out),
    *(workspace.initialise_workspace, workspace.add_stages, workspace.upgrade_workspace, workspace.hash_inputs),
    *(data.data_group, pdf.pdf_group),
):
    main.add_command(command)
