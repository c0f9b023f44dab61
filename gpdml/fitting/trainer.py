"""Training with Adam, for both recipes. Each group has its own networks, and all share one pass of the objective."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import torch

from gpdml.data.problem import Problem
from gpdml.fitting.objective import MetricArrays, Objective
from gpdml.models.differentiable import Differentiable
from gpdml.models.gpd import GPD
from gpdml.models.paper import PaperGPD
from gpdml.models.trainable import Trainable, TrainingGrids
from gpdml.results.plan import MemberGroup
from gpdml.results.summary_metrics import SummaryMetric, list_radius_metrics, list_slope_metrics
from gpdml.support.errors import ArgumentError
from gpdml.support.randomness import seed_global_generators
from gpdml.support.rows import compute_spans

TRAINABLE_MODELS: dict[str, type[Trainable]] = {"tuned": GPD, "paper": PaperGPD}
FINAL_LEARNING_RATE = 1e-7  # the paper's Eq. 22
MIN_LOGGED_STEP_COUNT = 30  # unless the run has fewer steps


@dataclass(eq=False)
class TrainingRun:
    """A group of members in training. Its length is the number of members.

    Attributes:
        group: The hyperparameters and the members' inputs.
        module: The members' networks and scalars.
        steps: The number of Adam steps to take.
        curves: The metrics by logged step, on Adam's first grid and without dropout.
        divergence_causes: For each member whose gradient was not finite, the reference of the user-defined penalty
            that first caused it, or None.
    """

    group: MemberGroup
    module: Trainable
    steps: int
    curves: dict[int, MetricArrays] = field(default_factory=dict)
    divergence_causes: dict[int, str | None] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.group.member_inputs)

    def compute_annealing_factor(self, step: int) -> float:
        """Return the ratio of the learning rate at `step` to the initial one, by the paper's Eq. 22."""
        floor = min(1.0, FINAL_LEARNING_RATE / self.group.hyperparameters.learning_rate)
        return floor + (1 - floor) * (1 + math.cos(math.pi * step / self.steps)) / 2


def create_grids(problem: Problem) -> TrainingGrids:
    """Return the grids on which the problem's recipe is trained and refined."""
    return TRAINABLE_MODELS[problem.recipe.name].create_grids(problem)


def initialise_run(problem: Problem, group: MemberGroup) -> TrainingRun:
    """Return an untrained run of `group`, with its module on the problem's device."""
    point = group.hyperparameters
    inputs = group.member_inputs
    anchors = None if np.isnan(inputs.anchors).all() else inputs.anchors
    module_class = TRAINABLE_MODELS[problem.recipe.name]
    module = module_class(problem.central_pdf, seeds=inputs.seed.tolist(), anchors=anchors, **point.model_dump())
    return TrainingRun(group, module.to(problem.device), problem.card.get_step_count(point))


def build_model(objective: Objective, runs: Sequence[TrainingRun], *, dropout: bool = False) -> Differentiable:
    """Return the members of all `runs` as one model on the objective's grid. `dropout` sets their training mode."""
    for run in runs:
        if run.module.training != dropout:
            run.module.train(dropout)
    return runs[0].module.build_model([run.module for run in runs], objective.quadrature)


def _compute_loss_terms(runs: Sequence[TrainingRun]) -> dict[str, torch.Tensor]:
    return runs[0].module.compute_loss_terms([run.module for run in runs])


class Adam:
    """PyTorch's Adam with cosine annealing, and with each run's own learning rates."""

    def __init__(self, problem: Problem, runs: Sequence[TrainingRun]) -> None:
        self._parameters: dict[TrainingRun, list[torch.Tensor]] = {}
        parameter_groups: list[dict] = []
        schedules: list[Callable[[int], float]] = []
        for run in runs:
            point = run.group.hyperparameters
            self._parameters[run] = [parameter for parameter in run.module.parameters() if parameter.requires_grad]
            separate_rates = run.module.get_learning_rates(point, run.steps)
            network_parameters = [parameter for parameter in self._parameters[run] if parameter not in separate_rates]
            parameter_groups.append(
                {"params": network_parameters, "lr": point.learning_rate, "weight_decay": point.weight_decay}
            )
            parameter_groups += [{"params": [parameter], "lr": rate} for parameter, rate in separate_rates.items()]
            schedules += [run.compute_annealing_factor] * (1 + len(separate_rates))
        self._optimiser = torch.optim.Adam(parameter_groups, betas=runs[0].module.betas, fused=problem.device != "meta")
        self._scheduler = torch.optim.lr_scheduler.LambdaLR(self._optimiser, schedules)

    def step(self, objective: Objective, runs: Sequence[TrainingRun]) -> None:
        """Take one step for `runs`, whose members must be those of `objective`."""
        self._optimiser.zero_grad()
        model = build_model(objective, runs, dropout=True)
        data_residuals = objective.compute_data_residuals(model)
        penalties = objective.compute_penalties(model)
        loss = torch.cat([data_residuals, *penalties.values()], 1).square().sum()
        for term in _compute_loss_terms(runs).values():
            loss = loss + term.sum()
        references = objective.problem.card.penalties
        loss.backward(retain_graph=bool(references))
        if references:
            user_penalties = {reference: penalties[name] for name, reference in references.items()}
            for run in runs:
                _record_divergence_causes(run, data_residuals, user_penalties)
        for run in runs:
            gradients = [parameter.grad for parameter in self._parameters[run] if parameter.grad is not None]
            run.module.clip_gradients(gradients)
        self._optimiser.step()
        self._scheduler.step()


def _record_divergence_causes(
    run: TrainingRun, data_residuals: torch.Tensor, penalties: dict[str, torch.Tensor]
) -> None:
    """Record which of `penalties`, by reference, has just made a member's gradient non-finite.

    After the optimiser's step all of that member's terms are NaN, so the cause cannot be found later.
    """
    shifts = run.module.shifts

    def is_gradient_finite(residuals: torch.Tensor, member: int) -> bool:
        [gradient] = torch.autograd.grad(residuals.square().sum(), shifts, retain_graph=True, materialize_grads=True)
        return bool(gradient[member].isfinite().all())

    assert shifts.grad is not None
    diverged_members = (~shifts.grad.isfinite().all(1)).nonzero()[:, 0].tolist()
    for member in set(diverged_members) - run.divergence_causes.keys():
        causes = (reference for reference, residuals in penalties.items() if not is_gradient_finite(residuals, member))
        run.divergence_causes[member] = next(causes, None) if is_gradient_finite(data_residuals, member) else None


@contextmanager
def seed_generators(problem: Problem, group: MemberGroup) -> Iterator[None]:
    """Seed the global generators, with that of the problem's GPU, from the group's first seed; restore them on exit."""
    seed = int(group.member_inputs.seed[0])
    devices = [torch.cuda.current_device()] if problem.device == "cuda" else []
    with torch.random.fork_rng(devices), seed_global_generators(seed):
        if devices:
            torch.cuda.manual_seed(seed)
        yield


@contextmanager
def _flush_denormals() -> Iterator[None]:
    """Flush denormal numbers to zero. Weight decay produces them, and processors handle them very slowly."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_flush_denormals()
@np.errstate(all="ignore")  # A diverged member is detected from its metrics.
def train_groups(
    problem: Problem, groups: Sequence[MemberGroup], should_stop: Callable[[TrainingRun], bool] = lambda run: False
) -> list[TrainingRun]:
    """Train all `groups` as one batch. A group leaves the batch after its last step.

    Args:
        problem: The card with its data and its PDF.
        groups: The members, grouped by their hyperparameters.
        should_stop: Called with a run after each of its logged steps. If it returns True, that run stops early.

    Returns:
        The trained run of each group.
    """
    with seed_generators(problem, groups[0]):
        return _run_training_loop(problem, groups, should_stop)


def _run_training_loop(
    problem: Problem, groups: Sequence[MemberGroup], should_stop: Callable[[TrainingRun], bool]
) -> list[TrainingRun]:
    runs = [initialise_run(problem, group) for group in groups]
    objectives = [Objective(problem, groups, grid) for grid in create_grids(problem).adam]
    optimiser = Adam(problem, runs)
    logged_steps = {run: select_logged_steps(run.steps) for run in runs}
    summary_metrics = [list_radius_metrics(problem.card)[0], *list_slope_metrics(problem.card)]
    active_runs = runs
    for step in range(max(run.steps for run in runs) + 1):
        stopped_runs = []
        if any(step in logged_steps[run] for run in active_runs):
            metrics_by_run = compute_metrics(objectives[0], active_runs, summary_metrics)
            for run, metrics in zip(active_runs, metrics_by_run, strict=True):
                if step in logged_steps[run]:
                    _record_metrics(run, step, metrics)
                    if should_stop(run) or step == run.steps:
                        stopped_runs.append(run)
        if stopped_runs:
            is_active = np.repeat([run not in stopped_runs for run in active_runs], list(map(len, active_runs)))
            objectives = [objective[is_active] for objective in objectives]
            active_runs = [run for run in active_runs if run not in stopped_runs]
        if not active_runs:
            break
        optimiser.step(objectives[step % len(objectives)], active_runs)
    return runs


def _record_metrics(run: TrainingRun, step: int, metrics: MetricArrays) -> None:
    learning_rate = run.group.hyperparameters.learning_rate * run.compute_annealing_factor(step)
    run.curves[step] = metrics | {"annealed_rate": np.full(len(run), learning_rate)}


@torch.no_grad()
def compute_metrics(
    objective: Objective, runs: Sequence[TrainingRun], summary_metrics: Sequence[SummaryMetric]
) -> list[MetricArrays]:
    """Return each run's metrics, including `summary_metrics`, on the objective's grid and without dropout."""
    metrics = objective.compute_metrics(build_model(objective, runs), _compute_loss_terms(runs), summary_metrics)
    metrics_by_run = []
    for span in compute_spans(map(len, runs)):
        metrics_by_run.append({name: values[span] for name, values in metrics.items()})
    return metrics_by_run


def select_logged_steps(steps: int) -> set[int]:
    """Return the multiples of a power of two, and the powers below it, so that runs of any length log together."""
    exponent = int(math.log2(max(steps / MIN_LOGGED_STEP_COUNT, 1)))
    return {*range(0, steps, 2**exponent), *(2**power for power in range(1, exponent)), steps}


def preload_optimiser() -> None:
    """Trigger the imports that PyTorch defers to an optimiser's first use, so that forked workers inherit them."""
    torch.optim.Adam([torch.zeros(1)]).zero_grad()


def check_gpu_available() -> None:
    """Raise an `ArgumentError` if PyTorch finds no CUDA device."""
    # Unlike is_available, device_count does not initialise CUDA, which forked workers could then not use.
    if torch.cuda.device_count() == 0:
        raise ArgumentError("--device cuda: PyTorch finds no GPU; it needs one, and a CUDA build of torch")
