"""Training of a plan's members, batch by batch."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from gpdml.config import code
from gpdml.data.problem import Problem
from gpdml.fitting.checks import check_code
from gpdml.fitting.objective import MetricArrays
from gpdml.fitting.refinement import RefinedMembers, refine_runs
from gpdml.fitting.trainer import TrainingRun, preload_optimiser, select_logged_steps, train_groups
from gpdml.results.assembly import BatchArrays, assemble_fit
from gpdml.results.fit import Fit
from gpdml.results.plan import FitPlan, Members, convert_to_records
from gpdml.support import parallel


def check_plans(plans: Iterable[FitPlan]) -> None:
    """Check the network and the penalties of each plan with its trials' hyperparameters, before any training."""
    preload_optimiser()
    tasks = []
    for plan in plans:
        problem = plan.problem
        code.check_code_unchanged(problem.card, problem.code_hashes)  # The workers inherit the bytes that this reads.
        tasks.append(partial(check_code, problem, list(plan.trials.values())))
    parallel.run_tasks(tasks)


def train_batch(plan: FitPlan, batch: slice) -> BatchArrays:
    """Train and refine one batch of members in this process.

    Args:
        plan: The fit to which the members belong.
        batch: One of `plan.batches`.

    Returns:
        The fields of `Members`, and the networks' weights under the keys "TRIAL/NAME".
    """
    problem = plan.problem
    groups = plan.get_groups(batch)
    runs = train_groups(problem, list(groups.values()), _report_progress)
    refined_runs = refine_runs(problem, runs, ())
    # Trials may differ in their step counts, but all members' curves must have the same length.
    curve_length = min(len(select_logged_steps(problem.card.get_step_count(point))) for point in plan.trials.values())
    members_by_trial = []
    weights = BatchArrays()
    for trial, run, refined in zip(groups, runs, refined_runs, strict=True):
        members_by_trial.append(_create_members(problem, trial, run, refined, curve_length))
        weights |= {f"{trial}/{name}": values for name, values in refined.weights.items()}
    return vars(Members.concatenate(members_by_trial)) | weights


def train_ensemble(plan: FitPlan, jobs: int | None = None) -> Fit:
    """Train all members of `plan` in `jobs` worker processes, and return the fit without saving it."""
    preload_optimiser()
    # The workers inherit the bytes that this reads.
    code.check_code_unchanged(plan.problem.card, plan.problem.code_hashes)
    tasks = [partial(train_batch, plan, batch) for batch in plan.batches]
    return assemble_fit(plan, parallel.run_tasks(tasks, jobs))


def _report_progress(run: TrainingRun) -> bool:
    """Advance the progress bar by one logged step of `run`, and return False so that its training continues."""
    parallel.advance_progress(len(run) / len(select_logged_steps(run.steps)))
    return False


def _create_members(
    problem: Problem, trial: int, run: TrainingRun, refined: RefinedMembers, curve_length: int
) -> Members:
    return Members(
        trial=np.full(len(run), trial),
        seed=run.group.member_inputs.seed,
        pdf=run.group.member_inputs.pdf,
        parameters=refined.scalars,
        table=refined.table,
        gluon_factor=_compute_gluon_factors(problem, refined.metrics, len(run)),
        further_steps=refined.solver_steps,
        failure=np.array(refined.failures),
        curves=_sample_curves(run, curve_length),
    )


def _compute_gluon_factors(problem: Problem, metrics: MetricArrays, member_count: int) -> np.ndarray:
    """Return each member's factor between the data on A_g and its own PDF, or NaN without such data."""
    factors = np.full(member_count, np.nan)
    if "normalisation" in metrics:
        factors = metrics["normalisation"] * problem.momentum_fraction / metrics["momentum_fraction"]
    if not problem.recipe.samples_posterior:  # All members of an envelope have the central fit's factor.
        factors = np.full(member_count, factors[0])
    return factors


def _sample_curves(run: TrainingRun, curve_length: int) -> np.ndarray:
    """Return records of the metrics at `curve_length` evenly spaced logged steps, as (members, steps)."""
    indices = np.linspace(0, len(run.curves) - 1, curve_length).round().astype(int)
    steps = np.array(sorted(run.curves))[indices]
    columns = {"step": np.tile(steps, (len(run), 1))}
    for name in run.curves[0]:
        columns[name] = np.column_stack([run.curves[step][name] for step in steps])
    del columns["held_out"]
    return convert_to_records(columns)
