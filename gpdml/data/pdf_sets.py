"""Finding the workspace's PDF tables, and importing LHAPDF sets as tables."""

from collections.abc import Sequence
from pathlib import Path

from gpdml.config import workspace
from gpdml.config.card import Card
from gpdml.data import lhapdf_reader
from gpdml.data.pdf import PdfTable, read_pdf_table
from gpdml.support import isolated
from gpdml.support.errors import DataError, StorageError
from gpdml.support.files import check_writable, sanitise_file_name

PDF_DIRECTORY = "data/pdfs"


def find_pdf_tables() -> dict[str, Path]:
    """Return the paths of the workspace's and the bundled PDF tables, by name."""
    return workspace.find_files(PDF_DIRECTORY, "*.csv")


def resolve(names: Sequence[str], card: Card | None = None) -> list[PdfTable]:
    """Return the tables of PDF sets. An LHAPDF set is imported into data/pdfs/ on its first use.

    Args:
        names: Each is the name of a PDF table, the name of an LHAPDF set, or the directory of an LHAPDF set.
        card: If given, every set must be compatible with it, or else none is imported.

    Returns:
        One table for each distinct set, in the order of `names`.

    Raises:
        DataError: If a set is unknown or unreadable, is incompatible with `card`, or is a directory whose files differ
            from those that were imported under its name.
    """
    table_paths = find_pdf_tables()
    tables = {}
    for name in dict.fromkeys(names):
        is_directory = name not in table_paths and Path(name).is_dir()
        set_name = Path(name).resolve().name if is_directory else name
        table_name = name if name in table_paths else sanitise_file_name(set_name)
        table = read_pdf_table(table_paths[table_name]) if table_name in table_paths else tabulate_set(name)
        if is_directory and table.notes.get("source_hash") != lhapdf_reader.compute_source_hash(Path(name)):
            raise DataError(
                f"{name} differs from the imported '{table_name}'; "
                "import it with `gpdml pdf import` and --name or --force"
            )
        if card:
            table.check_compatible(card)
        tables[table_name] = table
    for table_name in tables.keys() - table_paths.keys():
        store_pdf_table(tables[table_name])
    return list(tables.values())


def store_pdf_table(table: PdfTable, *, force: bool = False) -> Path:
    """Write `table` to the workspace's data/pdfs/, and return its path.

    Raises:
        StorageError: If a table of that name exists and `force` is False.
    """
    path = workspace.find_root() / PDF_DIRECTORY / f"{table.name}.csv"
    if table.name in find_pdf_tables() and not force:
        raise StorageError(f"the PDF table '{table.name}' exists; choose another --name, or replace it with --force")
    check_writable(path.parent)
    table.write(path)
    return path


def tabulate_set(name: str, table_name: str | None = None) -> PdfTable:
    """Tabulate every member of an LHAPDF set in a subprocess, without storing the table.

    Args:
        name: The set's name on LHAPDF's search path, or its directory.
        table_name: The name of the table, by default that of the set.
    """
    # conda's LHAPDF cannot be imported once another package has loaded the system's older C++ library.
    return isolated.call_in_new_interpreter(
        "LHAPDF", lhapdf_reader.tabulate_set, name, table_name, list(find_pdf_tables())
    )
