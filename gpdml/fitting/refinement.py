"""Refinement of the members that Adam has trained, for trials and fits alike.

The solver minimises the tuned recipe's loss in its output layer and scalars. The metrics of both recipes are then
computed on a finer grid.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch

from gpdml.data.problem import Problem
from gpdml.fitting import solver
from gpdml.fitting.objective import MetricArrays, Objective
from gpdml.fitting.posterior import Posterior
from gpdml.fitting.trainer import TrainingRun, compute_metrics, create_grids, seed_generators
from gpdml.models.gpd import GPD
from gpdml.models.grids import create_paper_x_axis
from gpdml.models.paper import PaperGPD
from gpdml.models.tabulated import PAPER_MINUS_T, PAPER_X_NODE_COUNT
from gpdml.results.plan import DIVERGED_MESSAGE
from gpdml.results.summary_metrics import SummaryMetric
from gpdml.support.rows import compute_spans

RESTART_LOSS_THRESHOLD = 3.0  # A member with a larger loss per point and unknown is restarted from the prior's mean.
RESTART_TOLERANCE = 3  # of the solver in such a restart, in standard deviations
GRID_TOLERANCE = 0.15  # If the fine grid changes a member's residuals by a larger norm, it is solved on that grid.
PAPER_GRID_TOLERANCE = 0.1  # the largest relative difference of the loss between the paper's grid and the fine grid


@dataclass(frozen=True)
class RefinedMembers:
    """The refined members of one run. The first axis of every array is the members.

    Attributes:
        metrics: The metrics on the finest grid, by name.
        scalars: The model's scalar parameters.
        table: The model's values on the grid on which it is saved.
        weights: The state of the module, by parameter or buffer name.
        failures: Each member's reason for failure, or "" if it passes every check.
        solver_steps: Each member's number of solver steps.
    """

    metrics: MetricArrays
    scalars: np.ndarray
    table: np.ndarray
    weights: dict[str, np.ndarray]
    failures: list[str]
    solver_steps: np.ndarray


@np.errstate(all="ignore")
def refine_runs(
    problem: Problem,
    runs: Sequence[TrainingRun],
    summary_metrics: Sequence[SummaryMetric],
    *,
    with_errors: bool = False,
) -> list[RefinedMembers]:
    """Refine and check the members of trained runs. The tuned recipe's modules are updated in place.

    Args:
        problem: The problem on which the runs were trained.
        runs: The result of `train_groups`, or a non-empty part of it.
        summary_metrics: The physical quantities to add to the metrics.
        with_errors: Whether to add the evidence and the errors of `summary_metrics`. They are those of each run's last
            member, repeated for all its members. This has no effect on the paper's recipe.

    Returns:
        The refined members of each run.
    """
    groups = [run.group for run in runs]
    objectives = [Objective(problem, groups, grid) for grid in create_grids(problem).refinement]
    with seed_generators(problem, groups[0]):
        return REFINERS[problem.recipe.name](objectives, runs, summary_metrics, with_errors)


@torch.no_grad()
def _refine_tuned_runs(
    objectives: Sequence[Objective],
    runs: Sequence[TrainingRun],
    summary_metrics: Sequence[SummaryMetric],
    with_errors: bool,
) -> list[RefinedMembers]:
    """Solve for the output layer and the scalars, write them into the modules, and compute the metrics."""
    coarse_objective, fine_objective = objectives
    modules = [cast(GPD, run.module) for run in runs]
    run_sizes = list(map(len, runs))
    fine_posterior, start, directions_by_module = Posterior.freeze_modules(fine_objective, modules)
    coarse_posterior = fine_posterior.to_coarse_grid(coarse_objective)
    solution = _find_minimum(coarse_posterior, fine_posterior, start)
    model = fine_posterior.build_model(solution.unknowns)
    _, output = fine_posterior.split_unknowns(solution.unknowns)

    metrics = fine_objective.compute_metrics(model, {"prior": solution.unknowns.square().sum(1)}, summary_metrics)
    metrics["distance"] = solution.distance.cpu().numpy()
    if with_errors:
        last_members = np.cumsum(run_sizes) - 1
        last_metrics = {name: values[last_members] for name, values in metrics.items()}
        errors = _estimate_errors(coarse_posterior[last_members], solution[last_members], summary_metrics, last_metrics)
        metrics |= {name: values.repeat(run_sizes, axis=0) for name, values in errors.items()}

    refined_runs = []
    for run, module, directions, span in zip(
        runs, modules, directions_by_module, compute_spans(run_sizes), strict=True
    ):
        module.output.copy_(directions @ output[span].mT)
        module.shifts.copy_(model.scalars[span] - module.start)
        run_metrics = {name: values[span] for name, values in metrics.items()}
        failures = [
            _describe_divergence(fine_objective.problem, run, run_metrics, member) or _describe_nonconvergence(distance)
            for member, distance in enumerate(run_metrics["distance"])
        ]
        refined = RefinedMembers(
            metrics=run_metrics,
            scalars=model.scalars[span].cpu().numpy(),
            table=model.table[span].cpu().numpy(),
            weights=_get_weights(module),
            failures=failures,
            solver_steps=solution.steps[span].cpu().numpy().astype(int),
        )
        refined_runs.append(refined)
    return refined_runs


def _find_minimum(coarse: Posterior, fine: Posterior, start: torch.Tensor) -> solver.SolverState:
    """Return each member's minimum on the coarse grid, or on the fine grid if the two grids disagree there."""
    max_loss = RESTART_LOSS_THRESHOLD * (len(fine.objective.problem.values) + start.shape[1])
    is_near_minimum = coarse.compute_residuals(start).square().sum(1) < max_loss  # False for NaN
    restarted_members = (~is_near_minimum).nonzero()[:, 0].tolist()
    if restarted_members:
        start[restarted_members] = _restart_from_prior_mean(coarse[restarted_members], start[restarted_members])
    solution = solver.minimise(coarse, start)

    grid_errors = (fine.compute_residuals(solution.unknowns) - coarse.compute_residuals(solution.unknowns)).norm(dim=1)
    inaccurate_members = (grid_errors > GRID_TOLERANCE).nonzero()[:, 0].tolist()
    if inaccurate_members:
        fine_solution = solver.minimise(fine[inaccurate_members], solution.unknowns[inaccurate_members])
        fine_solution.steps += solution.steps[inaccurate_members]
        solution[inaccurate_members] = fine_solution
    return solution


def _restart_from_prior_mean(posterior: Posterior, start: torch.Tensor) -> torch.Tensor:
    """Return unknowns in the basin of the correct minimum to replace `start`, by a rough fit from the prior's mean."""
    centred = posterior.centre_prior()
    solution = solver.minimise(centred, torch.zeros_like(start), tolerance=RESTART_TOLERANCE)
    return posterior.transfer_parameters(centred, solution.unknowns)


def _estimate_errors(
    posterior: Posterior,
    solution: solver.SolverState,
    summary_metrics: Sequence[SummaryMetric],
    metrics: MetricArrays,
) -> MetricArrays:
    """Return the evidence -2 ln Z and each summary metric's error, from the curvature of the loss at its minimum."""
    _, jacobians = posterior.differentiate(
        lambda model: [metric.evaluate(model).reshape(len(model.scalars), -1) for metric in summary_metrics],
        solution.unknowns,
    )
    cholesky_factor = torch.linalg.cholesky_ex(solution.curvature).L
    log_determinant = 2 * cholesky_factor.diagonal(dim1=1, dim2=2).log().sum(1).cpu().numpy()
    estimates = {"evidence": metrics["loss"] + log_determinant}
    for metric, jacobian in zip(summary_metrics, jacobians, strict=True):
        error = torch.linalg.solve_triangular(cholesky_factor, jacobian, upper=False).norm(dim=1)
        estimates[metric.error_name] = error.cpu().numpy().reshape(metrics[metric.name].shape)
    return estimates


def _refine_paper_runs(
    objectives: Sequence[Objective],
    runs: Sequence[TrainingRun],
    summary_metrics: Sequence[SummaryMetric],
    with_errors: bool,
) -> list[RefinedMembers]:
    """Evaluate the paper's ansatz on the fine grid. It propagates no data errors, so `with_errors` has no effect."""
    [objective] = objectives
    metrics_by_run = compute_metrics(objective, runs, summary_metrics)
    return [
        _tabulate_paper_run(objective.problem, run, metrics) for run, metrics in zip(runs, metrics_by_run, strict=True)
    ]


@torch.no_grad()
def _tabulate_paper_run(problem: Problem, run: TrainingRun, metrics: MetricArrays) -> RefinedMembers:
    module = cast(PaperGPD, run.module)
    training_losses = run.curves[run.steps]["loss"]
    failures = [
        _describe_divergence(problem, run, metrics, member) or _describe_grid_dependence(loss, training_loss)
        for member, (loss, training_loss) in enumerate(zip(metrics["loss"], training_losses, strict=True))
    ]
    x = create_paper_x_axis(problem.card, PAPER_X_NODE_COUNT).nodes
    return RefinedMembers(
        metrics=metrics,
        table=module.compute_network_term(x, PAPER_MINUS_T).cpu().numpy(),
        scalars=module.compute_c().cpu().numpy(),
        weights=_get_weights(module),
        failures=failures,
        solver_steps=np.zeros(len(run), int),
    )


def _describe_divergence(problem: Problem, run: TrainingRun, metrics: MetricArrays, member: int) -> str:
    """Return the failure of a member with non-finite `metrics` or weights, with the penalty that caused it, if any."""
    nonfinite_names = [name for name, values in metrics.items() if not np.isfinite(values[member]).all()]
    # The solver restarts a member whose weights are NaN, but without its network, so its metrics may be finite.
    has_nan_weights = any(weights[member].isnan().any() for weights in run.module.hidden.parameters())
    if not (nonfinite_names or has_nan_weights):
        return ""
    cause = run.divergence_causes.get(member)
    if cause is None and "chi2" not in nonfinite_names:
        cause = next((reference for name, reference in problem.card.penalties.items() if name in nonfinite_names), None)
    if not cause:
        return DIVERGED_MESSAGE
    return f"{DIVERGED_MESSAGE}; the penalty {cause} gave NaN or infinite values or gradients"


def _describe_nonconvergence(distance: float) -> str:
    """Return the failure of a member whose `distance` from its minimum exceeds the solver's tolerance, if it does."""
    return f"not converged: {distance:.2g} sigma off" if distance > solver.CONVERGENCE_TOLERANCE else ""


def _describe_grid_dependence(loss: float, training_loss: float) -> str:
    """Return the failure of a member that overfits its training grid, so that its `loss` on the fine grid differs."""
    if abs(loss - training_loss) > PAPER_GRID_TOLERANCE * max(loss, 1):
        return f"grid: its loss is {loss:.4g}, but {training_loss:.4g} on the grid on which it was trained"
    return ""


def _get_weights(module: torch.nn.Module) -> dict[str, np.ndarray]:
    return {name: values.cpu().numpy() for name, values in module.state_dict().items()}


REFINERS = {"tuned": _refine_tuned_runs, "paper": _refine_paper_runs}
