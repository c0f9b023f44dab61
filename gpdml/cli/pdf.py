"""gpdml pdf."""

import logging

import click

from gpdml.cli import options, output

logger = logging.getLogger(__name__)


@click.group("pdf")
def pdf_group() -> None:
    """List and import PDF sets."""


@pdf_group.command("list")
@options.as_json
def list_tables(as_json: bool) -> None:
    """Show the PDF tables that are bundled or imported."""
    from gpdml.data.pdf import read_pdf_table
    from gpdml.data.pdf_sets import find_pdf_tables

    rows = [
        {"pdf": table.name, "members": int(table.notes["members"]), "errors": table.notes["error_type"]}
        | {"valence": table.notes["valence"], "label": table.label}
        | {"source": table.notes["source"] + (" (not the official grid)" if table.is_rebuilt else "")}
        for table in map(read_pdf_table, find_pdf_tables().values())
    ]
    print_rows = output.print_json if as_json else output.print_table
    print_rows(rows)


@pdf_group.command("import")
@click.argument("lhapdf_set")
@click.option("--name", help="Default: the set's own name.")
@click.option("--force", is_flag=True, help="Replace a table of the same name.")
def import_set(lhapdf_set: str, name: str | None, force: bool) -> None:
    """Tabulate every member of an LHAPDF set, given by name or directory, at 4 GeV^2."""
    from gpdml.data.pdf_sets import store_pdf_table, tabulate_set

    table = tabulate_set(lhapdf_set, name)
    path = store_pdf_table(table, force=force)
    notes = table.notes
    click.echo(f"Stored {path}: valence {notes['valence']}, {notes['members']} members, errors: {notes['error_type']}")
    for caveat in table.caveats:
        logger.warning(caveat)
