"""Convert the four data files of Ye, Arrington, Hill and Lee (arXiv:1707.09063) to gpdml's tables.

python examples/nucleon/convert.py SOURCE_DIRECTORY data/nucleon
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import pandas as pd
from scipy import constants

PROTON_MASS_GEV = constants.value("proton mass energy equivalent in MeV") / 1000
NANOBARN_GEV2 = (constants.value("reduced Planck constant times c in MeV fm") / 1000) ** 2 * 1e7  # (hbar c)^2
REFERENCE = "world data as compiled by Ye, Arrington, Hill and Lee, arXiv:1707.09063"


def read_columns(path: Path, column_names: str) -> pd.DataFrame:
    """Read a file's leading columns, whose space-separated names are `column_names`. Some rows end in a citation."""
    names = column_names.split()
    return pd.read_csv(path, sep=r"\s+", skiprows=1, names=names, usecols=range(len(names)), dtype=float)


def add_experiment_columns(table: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with the experiment of each of `rows`, and the normalisation error common to that experiment."""
    return table.assign(experiment=rows.experiment.astype(int), **{"norm [%]": 100 * rows.norm})


def convert_cross_sections(path: Path) -> pd.DataFrame:
    """Reduce the cross sections to epsilon G_E^2 + tau G_M^2. The file's Q^2 is rounded, so it is recomputed."""
    rows = read_columns(path, "energy_mev degrees rounded_q2 sigma error two_photon feshbach experiment norm")
    beam_energy = rows.energy_mev / 1000
    half_angle = np.radians(rows.degrees) / 2
    final_energy = beam_energy / (1 + 2 * beam_energy / PROTON_MASS_GEV * np.sin(half_angle) ** 2)
    q2 = 4 * beam_energy * final_energy * np.sin(half_angle) ** 2
    tau = q2 / (4 * PROTON_MASS_GEV**2)
    epsilon = 1 / (1 + 2 * (1 + tau) * np.tan(half_angle) ** 2)
    mott_without_recoil = NANOBARN_GEV2 * (2 * constants.alpha * final_energy * np.cos(half_angle) / q2) ** 2
    mott = mott_without_recoil * final_energy / beam_energy
    reduction = epsilon * (1 + tau) / (mott * rows.two_photon)
    columns = {"Q2": q2, "epsilon": epsilon, "sigma_R": reduction * rows.sigma, "err": reduction * rows.error}
    return add_experiment_columns(pd.DataFrame(columns), rows)


def convert_polarisation(path: Path) -> pd.DataFrame:
    """Return the proton's ratios of G_E to G_M."""
    return read_columns(path, "Q2 ratio stat sys").rename(columns={"ratio": "mu_p G_E^p/G_M^p"})


def convert_neutron_electric(path: Path) -> pd.DataFrame:
    """Return the neutron's G_E, with one value of Q^2 corrected."""
    return read_columns(path, "Q2 G_E^n err").replace({"Q2": {0.451: 0.415}})


def convert_neutron_magnetic(path: Path) -> pd.DataFrame:
    """Return the neutron's G_M relative to the dipole."""
    rows = read_columns(path, "Q2 ratio err method experiment norm")
    table = rows[["Q2", "ratio", "err"]].rename(columns={"ratio": "G_M^n/(mu_n G_D)"})
    return add_experiment_columns(table, rows)


class Conversion(NamedTuple):
    """How one table is generated.

    Attributes:
        title: The table's display name.
        source_name: The name of the source file.
        convert: The function that reads the source file and returns the table's columns.
        note: How the values differ from those in the source file.
    """

    title: str
    source_name: str
    convert: Callable[[Path], pd.DataFrame]
    note: str


CONVERSIONS = {
    "ep_cross_sections": Conversion(
        "e p cross sections",
        "World_ep_CrossSections.dat",
        convert_cross_sections,
        "divided by the two-photon factor TPE-Blun, and reduced with Q^2 from the beam energy and the angle",
    ),
    "ep_polarisation": Conversion(
        "e p polarisation", "World_GEpGMp_Polarization.dat", convert_polarisation, "as in the file"
    ),
    "neutron_electric": Conversion(
        "Neutron, electric",
        "World_GEn.dat",
        convert_neutron_electric,
        "G_E^n itself, though the file's header says G_E^n/G_D; its Q^2 = 0.451 is put at 0.415, as in other copies",
    ),
    "neutron_magnetic": Conversion("Neutron, magnetic", "World_GMn.dat", convert_neutron_magnetic, "as in the file"),
}


def format_table(conversion: Conversion, source_directory: Path) -> str:
    """Return the text of a converted table, including its header."""
    source_path = source_directory / conversion.source_name
    try:
        rows = conversion.convert(source_path).to_csv(index=False, float_format="%.8g", lineterminator="\n")
    except (OSError, ValueError) as error:
        raise click.ClickException(f"cannot read {source_path}: {error}") from None
    metadata = {
        "name": conversion.title,
        "reference": REFERENCE,
        "source": conversion.source_name,
        "note": conversion.note,
        "hadron": "proton",
    }
    return "".join(f"# {key}: {value}\n" for key, value in metadata.items()) + rows


@click.command()
@click.argument("source_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("output_directory", type=click.Path(file_okay=False, path_type=Path))
def main(source_directory: Path, output_directory: Path) -> None:
    """Read Ye et al.'s four World_*.dat files in SOURCE_DIRECTORY, and write gpdml's tables to OUTPUT_DIRECTORY."""
    texts_by_path = {}
    for name, conversion in CONVERSIONS.items():
        path = output_directory / f"{name}.csv"
        text = format_table(conversion, source_directory)
        if path.exists() and path.read_text() != text:
            raise click.ClickException(f"{path} exists with different contents; move or delete it")
        texts_by_path[path] = text
    output_directory.mkdir(parents=True, exist_ok=True)
    for path, text in texts_by_path.items():
        path.write_text(text)
        click.echo(f"Wrote {path}")


if __name__ == "__main__":
    main()
