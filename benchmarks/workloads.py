"""The commands that benchmarks/features.py times, and their synthetic inputs, on which nothing was tuned.

Each part's function runs in a directory that holds its input files and one workspace for each of `WORKSPACE_NAMES`.
The commands run in those workspaces, in order.
"""

import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from tests.data.lhapdf_sets import write_set
from tests.helpers import ROOT, create_dataset, write_file

WORKSPACE_NAMES = ("current", "earlier")
POINTS_PER_X = 200
RELATIVE_ERROR = 0.03  # of a synthetic form factor
FIT_METHOD_CALLS = [
    "radius()",
    "form_factor(t)",
    "moment(2, t)",
    "pdf(x)",
    "mean_square_b(x)",
    "gpd(x, t)",
    "ratio(x, t)",
    "density(x, t / 5)",
]


@dataclass(frozen=True)
class Workload:
    """One shell command.

    Attributes:
        command: The command line.
        title: The first cell of its row. The default is the command.
        is_setup: Whether it only prepares later commands, and has no row.
        is_repeatable: Whether a second run does the same work as the first.
    """

    command: str
    title: str = ""
    is_setup: bool = False
    is_repeatable: bool = True


def create_python_workload(fit_directory: str, method_call: str) -> Workload:
    """Return a Python process that loads a fit and evaluates `method_call`, in which `x` and `t` have 100 values."""
    grids = "x, t = numpy.linspace(0.005, 0.9, 100), numpy.linspace(0, 10, 100)"
    script = f"import gpdml, numpy; {grids}; gpdml.load('{fit_directory}').{method_call}.central"
    return Workload(f"python -c {shlex.quote(script)}", f"Python: `load('{fit_directory}').{method_call}`")


def write_gpd_table(x_count: int) -> str:
    """Write a table of H / PDF in which no two points share their t. Return its path from a workspace."""
    rng = np.random.default_rng(x_count)
    x = np.linspace(0.05, 0.85, x_count).repeat(POINTS_PER_X)
    minus_t = rng.uniform(0.02, 3, len(x))
    true_values = np.exp(minus_t * (1 - x) * np.log(x))
    values = true_values * rng.normal(1, 0.1, len(x))
    rows = _format_rows(x, minus_t, values, 0.1 * true_values)
    path = write_file(f"{len(x)}-gpd.csv", f"# flavour: valence\n# scale: 2 GeV\nx,-t,H/H(0),err\n{rows}")
    return f"../{path}"


def write_form_factor_table(point_count: int, *, is_correlated: bool = False) -> str:
    """Write a noisy monopole, and its covariance if `is_correlated`. Return its path from a workspace."""
    rng = np.random.default_rng(point_count)
    name = str(point_count)
    minus_t = np.sort(rng.uniform(0.02, 6, point_count))
    errors = RELATIVE_ERROR / (1 + minus_t / 0.53)
    covariance = None
    header = ""
    if is_correlated:
        name += "-covariance"
        covariance = np.outer(errors, errors) * (0.7 * np.eye(point_count) + 0.3)
        np.save(f"{name}.npy", covariance)
        header = f"# covariance: {name}.npy\n"
    [noise] = create_dataset(minus_t, 0, errors, covariance=covariance).draw_noise(1, rng)
    rows = _format_rows(minus_t, errors / RELATIVE_ERROR + noise, errors)
    write_file(f"{name}.csv", f"{header}Q2,F,err\n{rows}")
    return f"../{name}.csv"


def _format_rows(*columns: np.ndarray) -> str:
    return "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def generate_study_workloads() -> Iterator[Workload]:
    """Yield the studies with the tuned recipe."""
    yield Workload("gpdml study quark --trials 200")
    yield Workload("gpdml promote quark")
    yield Workload("gpdml study gluon --trials 200")
    yield Workload(f"gpdml study quark --trials 50 --data {write_form_factor_table(1060)}", is_repeatable=False)
    for workspace_name in WORKSPACE_NAMES:
        shutil.copy(ROOT / "examples/ideas/residual.py", workspace_name)
    for name, network in {"default": "gpdml.models:MLP", "residual": "residual.py:Residual"}.items():
        write_file(f"{name}.yaml", f"network: {network}")
        yield Workload(f"gpdml study quark --trials 50 --seed 1 --config ../{name}.yaml", is_repeatable=False)


def generate_paper_study_workloads() -> Iterator[Workload]:
    """Yield the studies with the paper's recipe."""
    for card_name in ("quark", "gluon"):
        yield Workload(f"gpdml study {card_name} --recipe paper --trials 200 > {card_name}.txt")


def generate_fit_workloads() -> Iterator[Workload]:
    """Yield the fits, and the analyses that retrain them."""
    for card_name in ("quark", "gluon", "pion", "kaon"):  # A card's first fit creates its MLflow experiment.
        yield Workload(f"gpdml fit {card_name} --members 2 --force", is_setup=True)
    for card_name in ("quark", "gluon", "pion"):
        yield Workload(f"gpdml fit {card_name} --pdf jam21")
    yield Workload("gpdml fit kaon")
    quark_fit = "gpdml fit quark --pdf jam21"
    yield Workload(f"{quark_fit} --members 2000 --out large")
    yield Workload(f"{quark_fit} --data {write_form_factor_table(1000, is_correlated=True)} --out correlated")
    for point_count in (10_000, 100_000):
        yield Workload(f"{quark_fit} --data {write_form_factor_table(point_count)} --out many")
    for x_count in (50, 500):
        yield Workload(f"{quark_fit} --data {write_gpd_table(x_count)} --out many")
    yield Workload("gpdml closure quark --truth regge")
    yield Workload("gpdml impact results/quark-jam21 lattice_a20")
    yield Workload("gpdml leave-one-out results/quark-jam21")


def generate_result_workloads() -> Iterator[Workload]:
    """Yield the evaluations and exports of saved fits."""
    for arguments in ("quark --pdf jam21", "pion --pdf jam21", "quark --pdf jam21 --members 2000 --out large"):
        yield Workload(f"gpdml fit {arguments}", is_setup=True)
    yield Workload("gpdml eval results/quark-jam21 radius")
    yield Workload("gpdml eval results/quark-jam21 --x 0.005:1:200 --minus-t 0:10:200 --out h.npz")
    yield Workload("gpdml eval results/quark-jam21 density --x 0.02:1:50 --b 0:2:100 --out rho.csv")
    yield Workload("gpdml export results/pion-jam21 hepdata --out hepdata")
    yield Workload("gpdml export results/pion-jam21 lhapdf --minus-t 0,1 --out sets")
    yield Workload(f"gpdml data check {write_form_factor_table(99_000)} --fit results/quark-jam21")
    yield create_python_workload("results/quark-jam21", "gpd(x, t)")
    yield create_python_workload("results/pion-jam21", "gpd(x, t, flavour='gluon', mu=3.2)")
    for method_call in FIT_METHOD_CALLS:
        yield create_python_workload("large", method_call)
    yield Workload("gpdml compare results/quark-jam21 results/pion-jam21 large")
    script = (
        "import gpdml; from matplotlib.figure import Figure; figure = Figure(); "
        "gpdml.report.plot('quark-gpd', 'results/quark-jam21').draw(figure.subplots(1, 2)); figure.savefig('h.pdf')"
    )
    yield Workload(f"python -c {shlex.quote(script)}", "Python: `report.plot('quark-gpd')`, as a PDF")


def generate_pipeline_workloads() -> Iterator[Workload]:
    """Yield the DVC pipeline and its commands."""
    yield Workload("gpdml init .", is_repeatable=False)
    yield Workload("dvc repro")
    yield Workload("dvc repro", "`dvc repro` again, with nothing changed")
    yield Workload("gpdml report")
    yield Workload("gpdml data build pion")
    yield Workload("gpdml inputs")
    yield Workload("gpdml upgrade")


def generate_input_workloads() -> Iterator[Workload]:
    """Yield the commands that list, check and import data and PDF sets."""
    yield Workload("gpdml --help")
    yield Workload("gpdml data list")
    yield Workload("gpdml pdf list")
    for point_count, is_correlated in ((100, False), (99_000, False), (5000, True)):
        yield Workload(f"gpdml data check {write_form_factor_table(point_count, is_correlated=is_correlated)}")
    for point_count in (100, 99_000):
        yield Workload(f"gpdml data import {write_form_factor_table(point_count)} --name mine --force")
    if find_spec("lhapdf"):
        yield Workload(f"gpdml pdf import ../{write_set('members-800', 800)} --force")


PARTS = {
    "studies": generate_study_workloads,
    "fits": generate_fit_workloads,
    "results": generate_result_workloads,
    "pipeline": generate_pipeline_workloads,
    "inputs": generate_input_workloads,
    "paper_studies": generate_paper_study_workloads,
}
