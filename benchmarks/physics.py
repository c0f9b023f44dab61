"""The checks of the manual that need no closure test: `python -m benchmarks.physics [PART]...`.

`PARTS` lists the parts.
"""

import argparse
import contextlib
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from gpdml import load
from gpdml.analyses.closure import ClosureTest
from gpdml.analyses.truths import TrueGpd
from gpdml.config.loading import load_card
from gpdml.data.dataset import DataSet
from gpdml.data.writer import write_dataset
from gpdml.fitting.ensemble import train_ensemble
from gpdml.fitting.workflow import plan_fits
from gpdml.models.grids import MixtureGrid, create_mixture_grids
from gpdml.physics.constants import HBAR_C_GEV_FM
from gpdml.physics.observables import create_observable
from gpdml.results.fit import Fit
from gpdml.results.plan import FitPlan
from gpdml.results.summary import summarise_fit
from gpdml.results.summary_metrics import list_summary_metrics
from gpdml.support.hashing import create_rng
from tests.helpers import ROOT, create_dataset, create_problem, run_gpdml, run_gpdml_json, write_file

COMPARED_X = [0.1, 0.3, 0.5, 0.8]
COMPARED_MINUS_T = [0.5, 1, 2]  # GeV^2
STRUCTURE_RELATIVE_ERROR = 0.005
STRUCTURE_TRIAL_COUNT = 24
LARGE_Q2 = 40  # GeV^2
MONOPOLE_MINUS_T = 0.05  # GeV^2
NA7_POINT_COUNT = 45
PAPER_POINT_COUNT = 117
IDEA_CONFIGS = (
    "{}",
    "network: residual.py:Residual",
    "penalties: {flat: asymptotic.py:flat}",
    "penalties: {pointlike: pointlike.py:pointlike}",
    "components: {valence: {theta_range: [0, 0]}}",
    "components: {valence: {theta_range: [1.571, 1.571]}}",
)


def replace_datasets(plan: FitPlan, datasets: tuple[DataSet, ...]) -> FitPlan:
    """Return a copy of `plan` with `datasets` as its data."""
    return replace(plan, problem=replace(plan.problem, datasets=datasets))


def evaluate_main_results(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Return the central values and the errors of the card's summary metrics, of its form factor and of H / PDF."""
    card = fit.inputs.card
    ratios = [fit.ratio(COMPARED_X, COMPARED_MINUS_T, flavour=flavour) for flavour in card.components]
    bands = [*map(fit.evaluate_metric, list_summary_metrics(card)), fit.form_factor(COMPARED_MINUS_T), *ratios]
    values = np.hstack([band.central.ravel() for band in bands])
    errors = np.hstack([band.error.ravel() for band in bands])
    return values, errors


def create_finer_grids(max_minus_t: float, *, has_gpd_points: bool) -> tuple[MixtureGrid, MixtureGrid, MixtureGrid]:
    """Return Adam's grid unchanged, and the others with about twice the nodes on each axis and twice the directions."""
    adam_grid, _, final_grid = create_mixture_grids(max_minus_t, has_gpd_points=has_gpd_points)
    assert final_grid.t_axis is not None
    t_axis = replace(final_grid.t_axis, count=40)
    solver_grid = replace(final_grid, v_count=17, t_axis=t_axis, direction_count=2 * final_grid.direction_count)
    return adam_grid, solver_grid, replace(solver_grid, score_count=2 * solver_grid.score_count - 1, z_count=49)


def report_grid_convergence() -> None:
    """Print how far a finer grid moves the results of each card."""
    plans = {}
    for card_name in ("quark", "gluon", "pion"):
        card = load_card(card_name)
        [plans[card_name]] = plan_fits(card, card.pdfs[:1])
    closure = ClosureTest.from_names(plans["quark"], ["pole"], 1, ["lattice_a20", "lattice_a30", "lattice_h"])
    true_gpd = TrueGpd(closure.plan.problem.central_pdf, closure.truths[0])
    pseudo_datasets = closure.generate_pseudo_data(true_gpd, create_rng("physics"))
    plans["quark with pseudo-data that constrain the dependence on x"] = replace_datasets(
        plans["quark"], pseudo_datasets
    )
    for name, plan in plans.items():
        compare_grids(name, plan)


def compare_grids(name: str, plan: FitPlan) -> None:
    """Train `plan` on the default grids and on finer ones, and print the largest differences."""
    fit = train_ensemble(plan)
    values, errors = evaluate_main_results(fit)
    with patch("gpdml.models.gpd.create_mixture_grids", create_finer_grids):
        finer_values, finer_errors = evaluate_main_results(train_ensemble(plan))
    summary = summarise_fit(fit)
    chi2_excess = summary["points"] * (summary["members_chi2_95_percent"] - summary["chi2"])
    value_shift = np.abs((finer_values - values) / errors).max()
    error_change = np.abs(finer_errors / errors - 1).max()
    print(f"{name}: χ²/N {summary['chi2']:.3f}, 95% of members within {chi2_excess:.1f}; a finer grid moves a value by")
    print(f"  at most {value_shift:.2f} of its error, and an error by {error_change:.0%}")


def create_structured_datasets() -> list[DataSet]:
    """Return two synthetic data sets of H, whose slopes in |t| have a bump and a step in x."""
    x, minus_t = (grid.ravel() for grid in np.meshgrid(np.linspace(0.08, 0.85, 12), [0.1, 0.5, 1, 2]))
    slopes = {
        "bump": (1 - x) * np.log(1 / x) * (1 + 0.8 * np.exp(-(((x - 0.4) / 0.08) ** 2))),
        "step": 0.3 + 0.8 / (1 + np.exp((x - 0.45) / 0.02)),
    }
    gpd = create_observable("valence", None)
    [forward_limit] = gpd.functional.compute_forward_limit(create_problem().central_pdf, {"x": x})
    datasets = []
    for name, slope in slopes.items():
        true_values = forward_limit * np.exp(-slope * minus_t)
        values = true_values * create_rng(name).normal(1, STRUCTURE_RELATIVE_ERROR, len(x))
        datasets.append(create_dataset(minus_t, values, STRUCTURE_RELATIVE_ERROR * true_values, gpd, name, x=x))
    return datasets


def report_x_structure() -> None:
    """Print a study and a fit of data with structure in x, and for comparison a fit with one neuron."""
    quark_card = (ROOT / "studies/quark.yaml").read_text()
    for dataset in create_structured_datasets():
        name = dataset.name
        write_dataset(dataset, write_file(f"data/{name}/{name}.csv", ""))
        card = quark_card.replace("[quark]", f"[{name}]").replace("steps: 60", "steps: 600")
        write_file(f"studies/{name}.yaml", card)
        [study] = run_gpdml_json("study", name, "--pdf", "jam21", "--trials", STRUCTURE_TRIAL_COUNT)
        run_gpdml("promote", name)
        fit_command = ["fit", name, "--pdf", "jam21", "--members", 20, "--force"]
        summary = run_gpdml_json(*fit_command)
        write_file(f"studies/best/{name}-jam21.yaml", "trials: {0: {width: 1, depth: 1}}")
        one_neuron_summary = run_gpdml_json(*fit_command)
        print(f"{name}: {len(study['good'])} of {STRUCTURE_TRIAL_COUNT} trials fit well,", end=" ")
        print(f"the best is {study['best']['params']}")
        print(f"  χ²/N = {summary['chi2']:.2f} ({summary['members_failed']} members failed),", end=" ")
        print(f"and {one_neuron_summary['chi2']:.0f} with one neuron", flush=True)


def report_ideas() -> None:
    """Print the effect of each example of docs/ideas.md on the quark fit."""
    shutil.copytree(ROOT / "examples/ideas", ".", dirs_exist_ok=True)
    for config in IDEA_CONFIGS:
        run_gpdml("fit", "quark", "--pdf", "jam21", "--config", write_file("idea.yaml", config), "--out", "idea")
        fit = load("idea")
        scaled_bands = [
            (fit.radius(), 1),
            (fit.ratio(0.5, 1), 1),
            (fit.ratio(0.8, 1), 1),
            (fit.form_factor(LARGE_Q2), LARGE_Q2),
            (fit.mean_square_b(0.95), 1),
        ]
        cells = [f"{band.lower.item() * scale:.3f} to {band.upper.item() * scale:.3f}" for band, scale in scaled_bands]
        print(f"| {config} | {fit.summary['chi2']:.3f} | {' | '.join(cells)} |", flush=True)


def report_pion() -> None:
    """Print the effect of A_q on the valence quarks, and how well evolution conserves F and A."""
    for quark_plan, pion_plan in zip(plan_fits(load_card("quark")), plan_fits(load_card("pion")), strict=True):
        quark_fit = train_ensemble(quark_plan)
        pion_fit = train_ensemble(pion_plan)
        report_valence_ratio("F alone", quark_fit)
        report_valence_ratio("with A_q", pion_fit)
        report_conservation(pion_fit)


def report_valence_ratio(label: str, fit: Fit) -> None:
    """Print the band on H(0.5, 1) / q_v, and the fraction of members in which it is below F(1)."""
    band = fit.ratio(0.5, 1, flavour="valence")
    form_factor = fit.form_factor(1).central.item()
    print(f"{fit.name}, {label}: H(0.5, 1)/q_v from {band.lower.item():.2f} to {band.upper.item():.2f};", end=" ")
    print(f"{(band.members <= form_factor).mean():.1%} below F(1) = {form_factor:.2f}")


def report_conservation(fit: Fit) -> None:
    """Print the largest change of F and A with the scale, up to |t| = 2 and 10 GeV^2, and the deviation of A(0)."""
    minus_t = [0, 0.5, 2, 10]
    reference_f = fit.form_factor(minus_t).members
    reference_a = fit.moment(2, minus_t, flavour="total", mu=2).members
    ratios = []
    for mu in (1.3, 10, 100):
        ratios.append(fit.form_factor(minus_t, mu=mu).members / reference_f)
        ratios.append(fit.moment(2, minus_t, flavour="total", mu=mu).members / reference_a)
    changes = np.abs(np.array(ratios) - 1)
    deviation = np.abs(fit.moment(2, 0, flavour="total").members - 1).max()
    print(f"  F and A move by {changes[..., :3].max():.2%} and {changes.max():.2%}; A(0) is 1 to {deviation:.2%}")


def report_normalisations() -> None:
    """Print how the radius depends on the normalisation errors."""
    [plan] = plan_fits(load_card("quark"), ["jam21"])
    variations = {
        "without NA7's": {"na7_1986": 0.0},
        "1% on Dally's": {"dally_1981": 0.01, "dally_1982": 0.01},
    }
    for label, errors in variations.items():
        datasets = tuple(
            replace(dataset, normalisation=errors.get(dataset.name, dataset.normalisation))
            for dataset in plan.problem.datasets
        )
        radius = train_ensemble(replace_datasets(plan, datasets)).radius()
        print(f"{label}: {radius.central:.3f} ± {radius.error:.3f} fm")


def report_radius_drift() -> None:
    """Print how the radius of the paper's recipe depends on the number of training steps, and why."""
    print("| Steps | Radius | From F(0.05) as a monopole | F(0) | χ² | χ² of NA7 |")
    for step_count in (1500, 6000, 20_000):
        config_path = write_file("steps.yaml", f"training: {{steps: {step_count}}}")
        run_gpdml("fit", "quark", "--recipe", "paper", "--pdf", "jam21", "--config", config_path)
        print(format_drift_row(load("results/paper-quark-jam21")), flush=True)
    print(format_drift_row(load(ROOT / "results/paper-quark-jam21")), "(from `dvc repro`)")


def format_drift_row(fit: Fit) -> str:
    """Return the Markdown row of a fit with the paper's recipe."""
    f_at_zero, f_at_small_t = fit.form_factor([0, MONOPOLE_MINUS_T]).central
    monopole_radius = HBAR_C_GEV_FM * np.sqrt(6 * (f_at_zero / f_at_small_t - 1) / MONOPOLE_MINUS_T)
    total_chi2 = PAPER_POINT_COUNT * fit.summary["chi2"]
    na7_chi2 = NA7_POINT_COUNT * fit.summary["chi2_by_dataset"]["na7_1986"]
    return (
        f"| {fit.inputs.card.training.steps} | {fit.radius().central:.3f} | {monopole_radius:.3f} | {f_at_zero:.4f} | "
        f"{total_chi2:.1f} | {na7_chi2:.1f} |"
    )


PARTS: dict[str, Callable[[], None]] = {
    "grid": report_grid_convergence,
    "structure": report_x_structure,
    "ideas": report_ideas,
    "pion": report_pion,
    "normalisations": report_normalisations,
    "drift": report_radius_drift,
}


def main() -> None:
    """Run the selected parts, by default all of them, in a temporary workspace."""
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", choices=PARTS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for part_name in arguments.parts or PARTS:
            PARTS[part_name]()


if __name__ == "__main__":
    main()
