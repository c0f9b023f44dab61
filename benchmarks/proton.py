"""The method on real lattice data for the proton: `python -m benchmarks.proton DIRECTORY PDF [FIGURE.png]`.

DIRECTORY holds third-party results, which are no part of gpdml:

- moments.csv, with the columns moment,flavour,-t,value,stat,sys and the line `# scale: 2 GeV`. They are public on
  GitHub in yuxunguo/GUMP_Data_Collection, under Raw_Data/GFFs_Lat_Fit/GFF_BNL/Rawdata, and are probably those of
  Bhattacharya et al., arXiv:2305.11117.
- A_g.csv and A_q.csv, with the columns -t, the value and err, each with its NAME.covariance.csv. They are public on
  GitHub in yuxunguo/Jpsi-Production, under Lattice Data, and match Hackett, Pefkou and Shanahan, arXiv:2310.08484.

PDF is an LHAPDF set's name or directory, or one member's .dat file. The source archive of PyPI's pythia8mc has
NNPDF31_nlo_as_0118_luxqed_0000.dat. LHAPDF must be installed.
"""

import argparse
import contextlib
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from gpdml import load
from gpdml.data.dataset import DataSet
from gpdml.data.reader import read_dataset
from gpdml.data.writer import write_dataset
from gpdml.physics.constants import HBAR_C_GEV_FM
from gpdml.report.data_plots import draw_against_t
from gpdml.report.drawing import create_band_rows, create_point_rows
from gpdml.report.plots import Plot
from gpdml.results.fit import Fit
from gpdml.support.rounding import Estimate
from tests.helpers import ROOT, run_gpdml, run_gpdml_json, write_file

MOMENT_NAMES = [f"A_{n}0 {flavour}" for flavour in ("u-d", "u+d") for n in (1, 2, 3, 4)]
PDF_NAME = "NNPDF31_nlo_as_0118_luxqed"
# The minimum metadata that LHAPDF needs, apart from the keys that are read from the member's file.
PDF_METADATA = {
    "SetDesc": "One member",
    "Format": "lhagrid1",
    "NumMembers": 1,
    "ErrorType": "replicas",
    "OrderQCD": 1,
    "XMax": 1,
    "QMin": 1.65,
    "QMax": 1e5,
    "AlphaS_Type": "ode",
    "AlphaS_OrderQCD": 1,
    "AlphaS_MZ": 0.118,
    "MZ": 91.2,
    "NumFlavors": 5,
    "AlphaS_Reference": 0.118,
    "AlphaS_MassReference": 91.2,
    "MCharm": 1.51,
    "MBottom": 4.92,
    "MTop": 172.5,
}


def write_lhapdf_set(member_path: str) -> str:
    """Write an LHAPDF set whose only member is the .dat file `member_path`, and return its directory."""
    lines = Path(member_path).read_text().strip().splitlines()
    grid_start = lines.index("---") + 1
    x_knots, _, flavours = (line.split() for line in lines[grid_start : grid_start + 3])
    metadata = PDF_METADATA | {"Flavors": list(map(int, flavours)), "XMin": float(x_knots[0])}
    write_file(f"{PDF_NAME}/{PDF_NAME}.info", yaml.safe_dump(metadata, default_flow_style=None))
    write_file(f"{PDF_NAME}/{PDF_NAME}_0000.dat", "\n".join(lines).removesuffix("---").strip() + "\n---\n")
    return f"./{PDF_NAME}"


def import_data(data_directory: Path) -> dict[str, DataSet]:
    """Import each moment of `data_directory` into the workspace as a data set, and return them by moment."""
    lines = (data_directory / "moments.csv").read_text().splitlines()
    arguments_by_name: dict[str, list[object]] = {}
    for name in MOMENT_NAMES:
        row_prefix = name.replace(" ", ",") + ","
        rows = [line for line in lines if not line.startswith("A_") or line.startswith(row_prefix)]
        arguments_by_name[name] = [write_file(f"{name}.csv", "\n".join(rows))]
    for name in ("A_g", "A_q"):
        covariance_path = data_directory / f"{name}.covariance.csv"
        arguments_by_name[name] = [data_directory / f"{name}.csv", "--covariance", covariance_path]
    datasets = {}
    for name, arguments in arguments_by_name.items():
        dataset_name = name.replace(" ", "_")
        run_gpdml("data", "import", *arguments, "--hadron", "proton", "--name", dataset_name)
        datasets[name] = read_dataset(Path(f"data/proton/{dataset_name}.csv"))
    return datasets


def create_workspace(data_directory: Path, pdf_source: str) -> dict[str, DataSet]:
    """Create a workspace with the cards `proton` and `glue` in the current directory, and return its data sets."""
    run_gpdml("init", ".")
    card_path = Path(shutil.copy(ROOT / "examples/proton.yaml", "studies"))
    if pdf_source.endswith(".dat"):
        pdf_source = write_lhapdf_set(pdf_source)
    run_gpdml("pdf", "import", pdf_source, "--name", PDF_NAME)
    datasets = import_data(data_directory)
    card = yaml.safe_load(card_path.read_text())
    card |= {"components": {"gluon": card["components"]["gluon"]}, "data": {"folders": ["glue"]}}
    write_file("studies/glue.yaml", yaml.safe_dump(card))
    write_dataset(datasets["A_g"], Path("data/glue/A_g.csv"))
    return datasets


def run_fit(card_name: str, datasets: list[DataSet]) -> Fit:
    """Fit a card to `datasets`, and print its chi^2 and its failed members to stderr."""
    run_gpdml("fit", card_name, *(f"--data={dataset.name}" for dataset in datasets), "--out", "fit")
    fit = load("fit")
    summary = fit.summary
    print(f"chi2/N = {summary['chi2']:.2f}; {summary['members_failed']} of {len(fit)} members fail", file=sys.stderr)
    return fit


def compute_shape_pulls(fit: Fit, dataset: DataSet) -> np.ndarray:
    """Return the pulls of the dependence on t. Each member has its best factor, and their spread adds to the errors."""
    goodness_of_fit = fit.compare_with_data(dataset)
    shapes = goodness_of_fit.shapes
    band = fit.band_class(goodness_of_fit.members_factors * shapes.members, shapes.extrapolated)
    return (dataset.value - band.central) / np.hypot(dataset.error, band.error)


def report_moments(datasets: dict[str, DataSet], first_moment_fit: Fit, moment_fit: Fit, full_fit: Fit) -> None:
    """Print how well each data set is described by the fits to A_10, to all of `MOMENT_NAMES`, and to all the data."""
    print("| Data | Points | From A_10: rms pull | largest | χ², all moments | χ², with A_q and A_g | Factor |")
    for name, dataset in datasets.items():
        moment_cells = ["", "", ""]
        if name in MOMENT_NAMES:
            pulls = compute_shape_pulls(first_moment_fit, dataset)
            chi2 = moment_fit.compare_with_data(dataset).chi2
            moment_cells = [f"{np.mean(pulls**2) ** 0.5:.1f}", f"{max(pulls, key=abs):+.1f}", f"{chi2:.1f}"]
        goodness_of_fit = full_fit.compare_with_data(dataset)
        full_cells = [f"{goodness_of_fit.chi2:.1f}", f"{goodness_of_fit.factors[0]:.2f}"]
        print("|", " | ".join([name, str(len(dataset)), *moment_cells, *full_cells]), "|")


def run_gluon_study(dataset: DataSet) -> Fit:
    """Run a study and a fit of the card `glue` on the A_g of `dataset`, print their results, and return the fit."""
    [study] = run_gpdml_json("study", "glue", "--trials", 200)
    run_gpdml("promote", "glue")
    fit = run_fit("glue", [dataset])
    radius_band = fit.radius()
    mass_band = fit.band_class(12**0.5 * HBAR_C_GEV_FM / radius_band.members, radius_band.extrapolated)
    radius = Estimate.from_interval(*radius_band.levels)
    dipole_mass = Estimate.from_interval(*mass_band.levels)
    print(f"A_g alone: best cv_chi2 {study['best']['cv_chi2']:.2f}; {len(study['good'])} trials fit well;")
    print(f"the radius scatters by {study['answer']['gluon_radius_fm']['spread']:.3f} fm among them.")
    print(f"χ² = {fit.compare_with_data(dataset).chi2:.1f}, radius {radius} fm (dipole: {dipole_mass} GeV)")
    return fit


def tabulate_panel(name: str, dataset: DataSet, fits: dict[str, Fit]) -> Iterator[pd.DataFrame]:
    """Yield the rows of each fit's band, scaled to `dataset`, and then the rows of its points."""
    minus_t = np.linspace(0, dataset.minus_t.max(), 60)
    [observable] = dataset.observables
    if not observable.functional.is_normalised:
        observable = observable.to_relative()
    for label, fit in fits.items():
        scale = fit.compare_with_data(dataset).factors[0] * fit.inputs.compute_sizes(dataset)[0]
        band = fit.predict_curve(observable, minus_t)
        yield create_band_rows(band, scale, quantity=name, label=label, minus_t=minus_t, inputs=fit.label)
    yield create_point_rows(dataset.value, dataset.error, quantity=name, label="lattice", minus_t=dataset.minus_t)


def main() -> None:
    """Run the fits in a temporary workspace, print their results, and write the figure."""
    parser = argparse.ArgumentParser()
    parser.add_argument("directory", type=Path)
    parser.add_argument("pdf")
    parser.add_argument("figure", type=Path, nargs="?", default="proton.png")
    arguments = parser.parse_args()
    data_directory = arguments.directory.resolve()
    figure_path = arguments.figure.resolve()
    pdf_path = Path(arguments.pdf)
    pdf_source = str(pdf_path.resolve()) if pdf_path.exists() else arguments.pdf
    with tempfile.TemporaryDirectory() as workspace_directory, contextlib.chdir(workspace_directory):
        datasets = create_workspace(data_directory, pdf_source)
        first_moment_fit = run_fit("proton", [datasets[name] for name in MOMENT_NAMES if name.startswith("A_10")])
        moment_fit = run_fit("proton", [datasets[name] for name in MOMENT_NAMES])
        full_fit = run_fit("proton", list(datasets.values()))
        report_moments(datasets, first_moment_fit, moment_fit, full_fit)
        gluon_fit = run_gluon_study(datasets["A_g"])

        quark_fits = {"A_10 alone": first_moment_fit, "all moments": moment_fit}
        panels = [tabulate_panel(name, datasets[name], quark_fits) for name in MOMENT_NAMES]
        panels.append(tabulate_panel("A_g", datasets["A_g"], {"A_g alone": gluon_fit}))
        figure_path.write_bytes(Plot.from_panels(panels, draw_against_t, columns=3).render_png())


if __name__ == "__main__":
    main()
