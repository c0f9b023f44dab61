"""`run_fit`, which `gpdml fit` calls."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gpdml.api.inputs import (
    Inputs,
    Names,
    PathName,
    RunOptions,
    Settings,
    Tables,
    UserCode,
    check_device,
    prepare_inputs,
)
from gpdml.api.preload import preload_training
from gpdml.config.limits import DEFAULT_MEMBERS, validate_integer
from gpdml.results.fit import Fit
from gpdml.results.saved import load_fit
from gpdml.support.engine import run_isolated
from gpdml.support.errors import UsageError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FitOptions:
    """The keywords of `run_fit` that are not among its `Inputs`."""

    members: int | None
    output_directory: Path | None
    force: bool
    metrics: bool
    part: tuple[int, int] | None
    run: RunOptions


def run_fit(
    card: PathName,
    *,
    pdf: Names = None,
    recipe: str = "tuned",
    data: Tables = None,
    add_data: Tables = None,
    config: Settings = None,
    network: UserCode | None = None,
    penalties: Mapping[str, UserCode] | None = None,
    members: int | None = None,
    output_directory: PathName | None = None,
    force: bool = False,
    metrics: bool = False,
    part: tuple[int, int] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    tracking_uri: str | None = None,
    device: str = "cpu",
) -> Fit | list[Fit]:
    """Train an ensemble with the promoted trials, save it, and log it in MLflow. The same call resumes a stopped fit.

    Args:
        card: The name of a run card in studies/, such as "quark", or the path of its file.
        pdf: One or more PDF sets, by name or as LHAPDF directories. By default, those of the card.
        recipe: "tuned" or "paper".
        data: Data sets' names, files or DataFrames, in place of the card's selection.
        add_data: The same, beside the card's selection. A DataFrame is read as a file with its columns would be, and
            its `attrs` hold that file's keys.
        config: Settings that override the card's, as a dict or the path of a YAML file.
        network: A class or function that builds one member's hidden layers, or its reference as FILE.py:NAME.
        penalties: Functions of the model that return residuals (members, residuals), or their references, by name.
        members: The number of members, by default 200. The paper's recipe always has 3.
        output_directory: Where the fit of one PDF set is saved. By default, results/CARD-PDF.
        force: Whether to keep a fit that does not describe its data.
        metrics: Whether to also write results/metrics/, which DVC compares.
        part: (k, n) to train only the k-th of n shares of the batches. A call without it merges them.
        seed: The seed of all random numbers.
        jobs: The number of worker processes, by default one for each core.
        tracking_uri: An MLflow server. By default MLFLOW_TRACKING_URI, or else the workspace's mlruns/mlflow.db.
        device: "cpu" or "cuda".

    Returns:
        The fit, as `gpdml.load` gives it. With several PDF sets, a list of them; with `part`, an empty list.

    Raises:
        GpdmlError: If an input is invalid, or the fit fails its checks and is not forced. Nothing is then replaced.
    """
    if part is not None and not (len(part) == 2 and 1 <= part[0] <= part[1]):
        raise UsageError(f"part must be (k, n), with k from 1 to n, and not {part!r}")
    options = FitOptions(
        members=None if members is None else validate_integer("members", members),
        output_directory=None if output_directory is None else Path(output_directory),
        force=force,
        metrics=metrics,
        part=part,
        run=RunOptions.from_keywords(seed, jobs, tracking_uri, device),
    )
    with prepare_inputs(card, recipe, pdf, data, add_data, config, network, penalties) as inputs:
        directories = run_isolated(partial(_train_fits, inputs, options), preload_training)
    fits = [load_fit(directory) for directory in directories]
    return fits[0] if len(fits) == 1 else fits


def _train_fits(inputs: Inputs, options: FitOptions) -> list[Path]:
    """Make the fits, and return their directories."""
    from gpdml.fitting import workflow
    from gpdml.tracking.runs import train_and_log_fits

    check_device(options.run.device)
    card = inputs.load_card("fit")
    if options.output_directory and len(set(inputs.pdfs or card.pdfs)) > 1:
        raise UsageError("--out (output_directory) holds one fit; choose its PDF set with --pdf (pdf)")
    if card.recipe.fixed_member_count and options.members is not None:
        logger.warning(
            f"Note: the {card.recipe.legend_label} always has {card.recipe.fixed_member_count} members, "
            "whatever --members says."
        )
    plans = workflow.plan_fits(
        card,
        inputs.pdfs,
        members=options.members or DEFAULT_MEMBERS,
        data=inputs.data,
        add_data=inputs.add_data,
        seed=options.run.seed,
        device=options.run.device,
    )
    plans_by_directory = workflow.assign_output_directories(plans, options.output_directory)
    if options.part:
        workflow.train_batches(plans_by_directory, options.run.jobs, options.part)
        index, count = options.part
        logger.warning(f"Part {index} of {count} is done. When all are, the same command without --part merges them.")
        return []
    fits = train_and_log_fits(
        plans_by_directory, options.run.jobs, options.run.tracking_uri, force=options.force, metrics=options.metrics
    )
    for directory, fit in fits.items():
        for caveat in fit.labelled_caveats:
            logger.warning(caveat)
        failed_count = fit.summary["members_failed"]
        if failed_count:
            logger.warning(
                f"Note: {failed_count} of {len(fit)} members fail a check and are kept; "
                f"{directory}/members.csv gives the reasons."
            )
    return list(fits)
