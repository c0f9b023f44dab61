"""Members are the minima of their own losses, and the hyperparameters determine what they can fit."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import least_squares

from gpdml import GpdmlError
from gpdml.analyses.truths import TrueGpd, Truth
from gpdml.config.card import FunctionKey
from gpdml.config.search import Hyperparameters
from gpdml.data.selection import read_planned_dataset
from gpdml.fitting import ensemble
from gpdml.fitting.objective import Objective
from gpdml.fitting.posterior import Posterior
from gpdml.fitting.refinement import refine_runs
from gpdml.fitting.trainer import create_grids, train_groups
from gpdml.models.prediction import Predictor
from gpdml.physics.observables import A_G, create_observable
from gpdml.results.assembly import assemble_fit
from gpdml.results.plan import DIVERGED_MESSAGE, MemberGroup, MemberInputs
from gpdml.results.summary import summarise_fit
from gpdml.results.summary_metrics import list_radius_metrics
from gpdml.studies.folds import assign_folds
from gpdml.studies.trials import run_trials
from tests.helpers import SMALL_POINT, F, create_dataset, create_plan, create_problem, train_fit

MINUS_T = np.linspace(0.1, 3, 12)


def create_truth(problem):
    return TrueGpd(problem.central_pdf, Truth("regge", {FunctionKey("H", "valence"): 1.1}))


def simulate_dataset(problem, name, factor=1.0):
    dataset = read_planned_dataset(name, problem.card)
    return dataset.assign_values(factor * Predictor([dataset])(create_truth(problem))[0])


def create_point(**changes):
    return Hyperparameters.model_validate(SMALL_POINT.model_dump() | changes)


def create_bump_dataset():
    """Return synthetic points of H / PDF with errors of 0.5%, whose slope in t has a narrow bump in x."""
    x, minus_t = (grid.ravel() for grid in np.meshgrid(np.linspace(0.08, 0.85, 12), [0.5, 1, 2]))
    true_values = np.exp(minus_t * (1 - x) * np.log(x) * (1 + 0.8 * np.exp(-(((x - 0.4) / 0.08) ** 2))))
    values = true_values * np.random.default_rng(0).normal(1, 0.005, len(x))
    return create_dataset(minus_t, values, 0.005 * true_values, create_observable("valence", None, relative=True), x=x)


def test_solver_matches_scipy():
    truth = create_truth(create_problem())
    form_factor_data = create_dataset(MINUS_T, truth.predict_curve(F, MINUS_T)[0], 0.01, normalisation=0.02)
    moment = create_observable("valence", 2, relative=True)
    moment_data = create_dataset(MINUS_T, truth.predict_curve(moment, MINUS_T)[0], 0.02, moment, "moment")
    problem = create_problem(datasets=[form_factor_data, moment_data])
    inputs = create_plan(problem, 40).member_inputs[7:8]
    [run] = train_groups(problem, [MemberGroup(create_point(width=8), inputs)])
    module = run.module
    adam_parameters = torch.cat([module.shifts[0, :3], module.output.ravel()]).tolist()
    [refined] = refine_runs(problem, [run], list_radius_metrics(problem.card), with_errors=True)
    module.double().eval().requires_grad_(False)
    module.pdf = problem.create_pdf(inputs.pdf)
    quadrature = Objective(problem, [run.group], create_grids(problem).refinement[-1]).quadrature
    scalar_widths = [2, 0.3, 0.5]

    def build_model(unknowns):
        module.shifts[0, :3] = torch.tensor(unknowns[:3])
        module.output[0, :, 0] = torch.tensor(unknowns[3:-1])
        return module.build_model([module], quadrature)

    def compute_residuals(unknowns):
        """Compute the loss independently of `Posterior`. The last unknown is the pull of the normalisation factor."""
        model = build_model(unknowns)
        curves = [
            (1 + 0.02 * unknowns[-1]) * model.predict_curve(F, MINUS_T)[0],
            model.predict_curve(moment, MINUS_T)[0],
        ]
        data_residuals = (np.hstack(curves) - inputs.values[0]) / np.hstack([form_factor_data.error, moment_data.error])
        scalar_pulls = (model.scalars[0, :3].numpy() - inputs.anchors[0, :3]) / scalar_widths
        return np.hstack([data_residuals, scalar_pulls, unknowns[3:-1], unknowns[-1] - inputs.factor_anchors[0]])

    expected = least_squares(compute_residuals, [*adam_parameters, 0], ftol=1e-7)
    expected_radius = build_model(expected.x).compute_radius(F).item()
    metrics = refined.metrics
    assert metrics["loss"].item() == pytest.approx(2 * expected.cost, abs=0.01)
    assert abs(metrics["charge_radius_fm"] - expected_radius) < 0.1 * metrics["charge_radius_error_fm"]
    # SciPy's curvature includes the normalisation factor, which the evidence omits.
    widths = [*scalar_widths, *[1] * 9]
    curvature = expected.jac.T @ expected.jac * np.outer(widths, widths)
    log_determinant = np.linalg.slogdet(curvature)[1] - np.log(curvature[-1, -1])
    assert metrics["evidence"].item() == pytest.approx(2 * expected.cost + log_determinant, abs=0.1)


def test_jacobian_matches_finite_differences():
    squared_data = create_dataset(MINUS_T, 1 / (1 + MINUS_T) ** 2, 0.01, create_observable(squared=True))
    moment = create_observable("total", 2, relative=True)
    heavy_pion_data = create_dataset(MINUS_T, 0.5 / (1 + MINUS_T), 0.02, moment, "heavy", pion_mass=0.4)
    problem = create_problem("pion", [squared_data, heavy_pion_data], steps=5)
    [run] = train_groups(problem, [MemberGroup(create_point(width=4), create_plan(problem, 2).member_inputs)])
    objective = Objective(problem, [run.group], create_grids(problem).adam[0])
    posterior, unknowns, _ = Posterior.freeze_modules(objective, [run.module])
    steps = 1e-6 * torch.eye(unknowns.shape[1], dtype=unknowns.dtype)
    differences = [
        posterior.compute_residuals(unknowns + step) - posterior.compute_residuals(unknowns - step) for step in steps
    ]
    expected = torch.stack(differences, 1) / 2e-6
    _, jacobian = posterior.linearise(unknowns)
    assert jacobian.numpy() == pytest.approx(expected.numpy(), abs=1e-5)


def test_each_hyperparameter_affects_bump_fit():
    baseline = {"width": 32, "depth": 3, "learning_rate": 3e-3, "dropout": 0.0}
    changes = [{}, {"width": 1}, {"depth": 1}, {"learning_rate": 1e-5}, {"dropout": 0.3}, {"lambda": 1000.0}]
    problem = create_problem(datasets=[create_bump_dataset()], steps=300)
    inputs = MemberInputs.create_central(problem, np.ones(1, int))
    runs = train_groups(problem, [MemberGroup(create_point(**baseline | change), inputs) for change in changes])
    baseline_chi2, *changed_chi2 = (refined.metrics["chi2"].item() for refined in refine_runs(problem, runs, ()))
    assert baseline_chi2 < 1.5
    assert min(changed_chi2) > 1.5


def test_undertrained_fit_warns():
    problem = create_problem(datasets=[create_bump_dataset()], steps=10)
    fit = train_fit(problem, 2, point=create_point(width=2, depth=1))
    fit.summary = summarise_fit(fit)
    assert "does not describe" in fit.warnings[0]
    assert any("training" in warning for warning in fit.warnings)


def test_lambda_sets_unconstrained_errors(quark_fit):
    problem = create_problem()
    points = {0: create_point(**{"lambda": 0.03}), 1: create_point(**{"lambda": 3})}
    weak, strong = run_trials(problem, assign_folds(problem.datasets, 2), points, 0)
    assert weak.values["c_error"] > 1.5 * strong.values["c_error"]
    assert weak.values["ratio_x0.5_error"] > 1.1 * strong.values["ratio_x0.5_error"]
    assert strong.values["charge_radius_error_fm"] == pytest.approx(quark_fit.radius().error, rel=0.35)


def test_solver_recovers_from_excessive_learning_rate():
    fit = train_fit(create_problem(steps=16), 6, point=create_point(c_learning_rate=30.0))
    assert not any(fit.members.failure)
    assert summarise_fit(fit)["members_chi2_95_percent"] < 1.3


def test_member_in_false_minimum_fails():
    plan = create_plan(create_problem(), 12)
    arrays = ensemble.train_batch(plan, plan.batches[0])
    arrays["table"][3] += 0.3
    failures = assemble_fit(plan, [arrays]).members.failure
    assert [failure[:5] for failure in failures] == [""] * 3 + ["stuck"] + [""] * 8


def test_diverged_member_raises():
    plan = create_plan(create_problem(), 4)
    arrays = ensemble.train_batch(plan, plan.batches[0])
    arrays["table"][1] = np.nan
    arrays["failure"] = np.array(["", DIVERGED_MESSAGE, "", ""])
    with pytest.raises(GpdmlError, match="1 of 4 members diverged"):
        assemble_fit(plan, [arrays])


def test_chi2_metric_names_both_observables():
    moment = create_observable("valence", 2, relative=True)
    dataset = create_dataset(np.tile(MINUS_T, 2), 0.5, 0.3)
    dataset = replace(dataset, point_observables=(F,) * 12 + (moment,) * 12)
    fit = train_fit(replace(create_problem(), datasets=(dataset,)), 2)
    assert "chi2_F_A_20" in fit.members.curves.dtype.names


def test_curve_normalisation_does_not_affect_shape():
    problem = create_problem()
    unscaled_data = simulate_dataset(problem, "lattice_a20")
    scaled_data = replace(simulate_dataset(problem, "lattice_a20", 2.4), normalisation=0.02)
    unscaled_fit = train_fit(create_problem(datasets=[*problem.datasets, unscaled_data]), 8)
    scaled_fit = train_fit(create_problem(datasets=[*problem.datasets, scaled_data]), 8)
    assert scaled_fit.ratio(0.5, 1).members == pytest.approx(unscaled_fit.ratio(0.5, 1).members, abs=2e-3)
    scaled_fit.summary = summarise_fit(scaled_fit)
    assert scaled_fit.summary["factors"]["lattice_a20: A_20 of valence"]["value"] == pytest.approx(2.4, rel=0.08)
    assert "far from 1" in scaled_fit.warnings[0]


def test_single_t_curve_does_not_extend_range():
    datasets = [create_dataset([0.2, 0.5], [0.45, 0.37], 0.02, A_G), create_dataset([3], 0.15, 0.02, A_G, "lone")]
    assert train_fit(create_problem("gluon", datasets, steps=2), 2).form_factor(1).extrapolated


def test_two_pion_masses_give_physical_radius():
    minus_t = np.linspace(0.05, 1.5, 20)
    physical_radius_fm = 0.66
    datasets = []
    for mass, radius_fm in ((0.14, physical_radius_fm), (0.3, 0.88 * physical_radius_fm)):
        values = 1 / (1 + minus_t * radius_fm**2 / 6 / 0.19733**2)
        datasets.append(create_dataset(minus_t, values, 0.01 * values, name=f"at {mass}", pion_mass=mass))
    summary = summarise_fit(train_fit(create_problem(datasets=datasets), 50))
    assert summary["chi2"] < 0.05
    assert 2 * abs(summary["charge_radius_fm"] - physical_radius_fm) < summary["charge_radius_error_fm"]
    assert summary["charge_radius_error_fm"] < 0.02
    assert summary["pion_mass_slope"] == pytest.approx(-2 * np.log(0.88) / (0.3**2 - 0.14**2), rel=0.1)
    without_masses = [replace(dataset, kinematics={"minus_t": dataset.minus_t}) for dataset in datasets]
    assert summarise_fit(train_fit(create_problem(datasets=without_masses), 4))["chi2"] > 10


def test_data_at_other_scale_are_fitted():
    problem = create_problem("pion")
    observable = create_observable("gluon", 3, 3.0)
    truth = TrueGpd(problem.central_pdf, Truth("pole", dict.fromkeys(problem.card.functions, 1.5)))
    values = truth.predict_curve(observable, MINUS_T)[0]
    fit = train_fit(create_problem("pion", [create_dataset(MINUS_T, values, 0.01 * values, observable)]), 20)
    band = fit.predict_curve(observable.to_relative(), MINUS_T)
    assert band.central == pytest.approx(truth.predict_curve(observable.to_relative(), MINUS_T)[0], rel=0.02)
