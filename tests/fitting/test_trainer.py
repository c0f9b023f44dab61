from dataclasses import replace

import numpy as np
import pytest
import torch

from gpdml.fitting import trainer
from gpdml.fitting.objective import Objective
from gpdml.fitting.posterior import Posterior
from gpdml.fitting.refinement import refine_runs
from gpdml.fitting.trainer import train_groups
from gpdml.models.tabulated import PAPER_MINUS_T, PAPER_X_NODE_COUNT, TabulatedAnsatz, create_tabulated_model
from gpdml.results.plan import MemberGroup, MemberInputs
from gpdml.results.summary_metrics import list_radius_metrics
from gpdml.studies.folds import assign_folds, compute_trial_metrics, create_cross_validation_group
from gpdml.studies.trials import run_trials
from gpdml.support.errors import GpdmlError
from tests.fitting.test_posterior import create_point
from tests.helpers import SMALL_POINT, F, create_dataset, create_plan, create_problem, train_fit


def create_model(problem, refined):
    pdfs = np.tile(problem.central_pdf.table, (len(refined.table), 1, 1))
    return create_tabulated_model(problem.create_pdf(pdfs), refined.scalars, refined.table)


def train_central_member(problem):
    [run] = train_groups(problem, [MemberGroup(SMALL_POINT, MemberInputs.create_central(problem, np.zeros(1, int)))])
    return run


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_group_is_independent_of_batch(recipe):
    problem = create_problem("gluon", recipe=recipe, steps=24)
    group = MemberGroup(SMALL_POINT, create_plan(problem, 3).member_inputs[1:])
    short_group = MemberGroup(create_point(width=24, steps=9, **{"lambda": 2.0}), group.member_inputs)
    [single_run] = train_groups(problem, [group])
    short_run, batched_run = train_groups(problem, [short_group, group])
    assert max(short_run.curves) == 9
    assert batched_run.curves[24]["loss"] == pytest.approx(single_run.curves[24]["loss"], rel=1e-4)
    initial_weights = trainer.initialise_run(problem, group).module.hidden.network.weights[0]
    assert (single_run.module.hidden.network.weights[0] != initial_weights).all()


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_held_out_points_do_not_affect_training(recipe):
    problem = create_problem(recipe=recipe, steps=24)
    mask = assign_folds(problem.datasets, 5)[0]
    inputs = MemberInputs.create_central(problem, np.zeros(2, int))
    inputs = replace(inputs, values=inputs.values + np.outer([0, 1], mask), held_out=np.tile(mask, (2, 1)))
    [refined] = refine_runs(problem, train_groups(problem, [MemberGroup(create_point(dropout=0), inputs)]), ())
    assert refined.scalars[0] == pytest.approx(refined.scalars[1], abs=1e-5)
    assert refined.metrics["held_out"][1] > 10 * refined.metrics["held_out"][0]


def test_correlated_held_out_chi2_is_conditional():
    minus_t = np.linspace(0.1, 2, 8)
    covariance = 0.02**2 * 0.8 ** np.abs(np.subtract.outer(range(8), range(8)))
    dataset = create_dataset(minus_t, 1 / (1 + minus_t / 0.5) + 0.02 * np.sin(9 * minus_t), 0.02, covariance=covariance)
    problem = create_problem(datasets=[dataset], steps=24)
    masks = assign_folds([dataset], 3)
    runs = train_groups(problem, [create_cross_validation_group(problem, masks, SMALL_POINT)])
    [refined] = refine_runs(problem, runs, ())
    residuals = dataset.value - create_model(problem, refined).predict_curve(F, minus_t)
    expected_chi2 = 0
    for residual, mask in zip(residuals[:-1], masks, strict=True):  # The last member holds out no points.
        regression = covariance[np.ix_(mask, ~mask)] @ np.linalg.inv(covariance[np.ix_(~mask, ~mask)])
        conditional_residual = residual[mask] - regression @ residual[~mask]
        conditional_covariance = covariance[np.ix_(mask, mask)] - regression @ covariance[np.ix_(~mask, mask)]
        expected_chi2 += conditional_residual @ np.linalg.solve(conditional_covariance, conditional_residual)
    assert compute_trial_metrics(refined.metrics, masks)["cv_chi2"] == pytest.approx(expected_chi2 / 6, rel=1e-3)


def test_folds_hold_out_each_inner_point_once():
    problem = create_problem()
    counts = assign_folds(problem.datasets, 5).sum(0)
    assert counts[problem.minus_t.argmin()] == 0
    assert counts[problem.minus_t.argmax()] == 0
    assert sorted(counts)[2:] == [1] * 104
    with pytest.raises(GpdmlError, match="needs at least 7 points, and 3 are selected"):
        assign_folds([create_dataset([1, 2, 3], 0.2, 0.01)], 5)


@pytest.mark.parametrize("card, recipe", [("pion", "tuned"), ("quark", "paper"), ("gluon", "paper")])
def test_step_and_jacobian_on_meta_device(card, recipe):
    """The meta device stores no values, and rejects CPU tensors as a GPU does."""
    problem = replace(create_problem(card, recipe=recipe), device="meta")
    group = MemberGroup(SMALL_POINT, create_plan(problem, 2).member_inputs)
    run = trainer.initialise_run(problem, group)
    objective = Objective(problem, [group], trainer.create_grids(problem).adam[0])
    trainer.Adam(problem, [run]).step(objective, [run])
    assert all(parameter.grad.is_meta for parameter in run.module.parameters())
    if recipe == "tuned":
        posterior, unknowns, _ = Posterior.freeze_modules(objective, [run.module])
        assert posterior.linearise(unknowns)[1].is_meta


@pytest.mark.parametrize("card", ["quark", "gluon"])
def test_paper_table_matches_network(card):
    problem = create_problem(card, recipe="paper", steps=20)
    run = train_central_member(problem)
    [radius] = list_radius_metrics(problem.card)
    [refined] = refine_runs(problem, [run], [radius])
    model = create_model(problem, refined)
    x = np.array([0.01, 0.4])
    minus_t = np.array([0.03, 1.7, 25.0])
    expected = run.module.compute_network_term(x, minus_t) - run.module.compute_c() * torch.tensor(minus_t)
    [function] = problem.card.functions
    log_ratio = np.log(model.compute_ratio(function, x, minus_t))
    assert log_ratio == pytest.approx(expected.detach().numpy(), abs=1e-4)
    assert radius.evaluate(model) == pytest.approx(refined.metrics[radius.name], abs=5e-4)


def test_grid_dependent_member_fails():
    problem = create_problem(recipe="paper", steps=1)
    run = train_central_member(problem)
    assert refine_runs(problem, [run], ())[0].failures == [""]
    run.curves[1]["loss"] *= 0.8
    assert refine_runs(problem, [run], ())[0].failures[0].startswith("grid")


def test_paper_radius_matches_release_0_2():
    """After 6,000 steps that release gave 0.6275 fm, with a scatter of 0.0013 fm over four seeds."""
    problem = create_problem(recipe="paper", steps=6000)
    assert train_fit(problem, point=problem.card.hyperparameters).radius().central == pytest.approx(0.6275, abs=0.004)


@pytest.mark.parametrize("c, expected", [(1.0, None), (-0.01, "H rises with |t|")])
def test_unphysical_ansatz_is_described(c, expected):
    zero_table = np.zeros((1, PAPER_X_NODE_COUNT, len(PAPER_MINUS_T)))
    with np.errstate(all="ignore"):
        model = TabulatedAnsatz(create_problem(recipe="paper").central_pdf, np.array([[c]]), zero_table)
        description = model.describe_unphysical()
    assert (description and description.partition(";")[0]) == expected


def test_pruned_trial_leaves_batch():
    problem = create_problem(steps=48)
    masks = assign_folds(problem.datasets, 5)
    complete, pruned = run_trials(
        problem, masks, {0: SMALL_POINT, 1: SMALL_POINT}, 0, lambda number, step, _: (number, step) == (1, 24)
    )
    assert complete.state == "complete"
    assert max(complete.curves) == 49
    assert pruned.state == "pruned"
    assert max(pruned.curves) == 24
    assert complete.values["loss"] <= complete.curves[48]["loss"]
    assert complete.values["distance"] <= 0.05
