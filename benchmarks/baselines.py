"""Plain scripts against which gpdml is timed. They share its data and its grids, and none of its training code."""

import math
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
import optuna
import torch
from torch import Tensor, nn

from gpdml.config.card import FunctionKey
from gpdml.models.differentiable import Quadrature
from gpdml.models.grids import MixtureGrid, create_mixture_grids
from gpdml.physics.functionals import GpdValue
from gpdml.physics.observables import CHARGE_FORM_FACTOR
from gpdml.studies.folds import assign_folds
from gpdml.tracking.tracker import Metric, MlflowClient, Param  # That module disables MLflow's telemetry.
from tests.helpers import create_problem

PROBLEM = create_problem()
MINUS_T = torch.tensor(PROBLEM.minus_t)
VALUES = torch.tensor(PROBLEM.values)
ERRORS = torch.tensor(np.hstack([dataset.error for dataset in PROBLEM.datasets]))
POINT_OBSERVABLES = [observable for dataset in PROBLEM.datasets for observable in dataset.point_observables]
POWERS = torch.tensor([2 if observable.is_squared else 1 for observable in POINT_OBSERVABLES])
IS_NA7 = torch.tensor(np.hstack([np.full(len(dataset), dataset.name == "na7_1986") for dataset in PROBLEM.datasets]))

# The settings of the paper's fit.
PAPER_WIDTH = 64
PAPER_DROPOUT = 0.05
PAPER_LEARNING_RATE = 5e-4
PAPER_EPOCH_COUNT = 1e5
PAPER_X_COUNT = 100
PAPER_MEMBER_COUNT = 3
WARM_UP_STEP_COUNT = 10

# The settings of a tuned trial.
FOLD_COUNT = 5
SCALAR_COUNT = 4
MAX_SOLVER_STEPS = 200
SOLVER_TOLERANCE = 0.05

type Hyperparameters = dict[str, int | float]


def measure_peak_gflops(size: int = 1024, repeat_count: int = 30) -> float:
    """Return the rate at which one core multiplies square matrices of `size` rows in single precision."""
    torch.set_num_threads(1)
    matrix = torch.rand(size, size)
    seconds = min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=repeat_count))
    return 2 * size**3 / seconds / 1e9


def measure_plain_fit(step_count: int = 200) -> float:
    """Return the seconds of a naive implementation of the paper's fit, extrapolated from `step_count` epochs.

    It trains 3 layers of 64 neurons on 106 values of t times 100 of x, with two threads, for 1e5 epochs.
    """
    torch.set_num_threads(2)
    x = (np.arange(PAPER_X_COUNT) + 0.5) / PAPER_X_COUNT
    inputs = torch.tensor(np.stack(np.meshgrid(x, PROBLEM.minus_t), -1).reshape(-1, 2)).float()
    [forward_limit] = GpdValue(flavour="valence").compute_forward_limit(PROBLEM.central_pdf, {"x": x})
    pdf = torch.tensor(forward_limit).float()
    layers: list[nn.Module] = []
    for input_count in (2, PAPER_WIDTH, PAPER_WIDTH):
        layers += [nn.Linear(input_count, PAPER_WIDTH), nn.SiLU(), nn.Dropout(PAPER_DROPOUT)]
    network = nn.Sequential(*layers, nn.Linear(PAPER_WIDTH, 1))
    slope = nn.Parameter(torch.tensor(1.0))
    optimiser = torch.optim.Adam([*network.parameters(), slope], PAPER_LEARNING_RATE)
    for step in range(-WARM_UP_STEP_COUNT, step_count):
        if step == 0:
            start_time = time.perf_counter()
        optimiser.zero_grad()
        form_factor = (pdf * network(inputs).view(-1, PAPER_X_COUNT).exp()).mean(1) * torch.exp(-slope * MINUS_T)
        ((form_factor**POWERS - VALUES) / ERRORS).square().sum().backward()
        optimiser.step()
    return (time.perf_counter() - start_time) / step_count * PAPER_EPOCH_COUNT


def measure_bare_fits(step_count: int = 2000) -> float:
    """Return a lower bound on the seconds of the pipeline's two paper stages: their networks and Adam, no physics."""
    torch.set_num_threads(1)
    return _measure_bare_fit("quark", 2, step_count) + _measure_bare_fit("gluon", 3, step_count)


def _measure_bare_fit(card_name: str, input_count: int, step_count: int) -> float:
    training = create_problem(card_name, recipe="paper").card.training
    inputs = torch.rand(PAPER_MEMBER_COUNT, training.x_nodes * training.t_nodes, input_count)
    ones = torch.ones(PAPER_MEMBER_COUNT, 1, PAPER_WIDTH)
    row_counts = (input_count, PAPER_WIDTH, PAPER_WIDTH, 1)
    weights = [nn.Parameter(0.1 * torch.randn(PAPER_MEMBER_COUNT, row_count, PAPER_WIDTH)) for row_count in row_counts]
    *hidden_weights, output_weight = weights
    biases = [nn.Parameter(0 * ones) for _ in hidden_weights]
    optimiser = torch.optim.Adam([*weights, *biases], PAPER_LEARNING_RATE, fused=True)
    start_time = time.perf_counter()
    for _ in range(step_count):
        optimiser.zero_grad()
        hidden = inputs
        for weight, bias in zip(hidden_weights, biases, strict=True):
            activations = nn.functional.silu(torch.baddbmm(bias, hidden, weight))
            hidden = activations * nn.functional.dropout(ones, PAPER_DROPOUT)
        torch.bmm(output_weight, hidden.mT).sum().backward()
        optimiser.step()
    return (time.perf_counter() - start_time) / step_count * training.steps


class PlainMixture:
    """The quark card's form factor on one of gpdml's grids, for one network."""

    def __init__(self, grid: MixtureGrid) -> None:
        assert grid.t_axis is not None
        self.grid = grid
        self.t_nodes = grid.t_axis.nodes
        self.inputs = torch.tensor(grid.points).float()
        weights_by_function = Quadrature(PROBLEM.central_pdf, grid).get_weights(CHARGE_FORM_FACTOR.functional, {})
        self.weights = weights_by_function[FunctionKey("H", "valence")][0, 0]
        self.interpolation_matrix = torch.tensor(grid.t_axis.compute_interpolation_matrix(PROBLEM.minus_t))

    def compute_features(self, network: nn.Module) -> Tensor:
        """Return the centred and normalised outputs of `network`, with the shape (nodes, width)."""
        features = network(self.inputs).double()
        features = features - features.mean(0)
        return features / features.square().sum(1).mean().sqrt()

    def compute_residuals(self, features: Tensor, parameters: Tensor, strength: float, point_mask: Tensor) -> Tensor:
        """Return the pulls of the data, and then those of the prior.

        Args:
            features: The result of `compute_features`.
            parameters: The pulls of ln c, ln sigma, theta and NA7's factor, and then the output layer.
            strength: The hyperparameter lambda.
            point_mask: Whether each data point is included. The others have a pull of zero.
        """
        grid = self.grid
        scalars = parameters[:SCALAR_COUNT] * torch.tensor([2, 0.3, 0.5, 0.009]) + torch.tensor([0.2, 0, 1.015, 1])
        log_c, log_sigma, theta, factor = scalars
        y = theta.cos() * torch.tensor(grid.z) - theta.sin() * torch.tensor(grid.scores)[:, None]
        node_values = (features @ parameters[SCALAR_COUNT:]).view(grid.score_count, -1)
        coefficients = node_values @ torch.tensor(grid.coefficient_matrix.T)
        polynomials = torch.cos(torch.arange(grid.v_count) * torch.tanh(y / 1.8).acos()[..., None])
        field = (polynomials * coefficients[:, None]).sum(2)
        h = torch.log(torch.log(torch.erfc(y / math.sqrt(2)) / 2) / -math.log(2))
        slopes = torch.exp(log_c + log_sigma.exp() * h + 3 * torch.tanh(0.55 / strength**0.5 * field / 3))
        ratio = torch.tensor(grid.z_weights) @ torch.exp(-slopes[..., None] * torch.tensor(self.t_nodes))
        form_factor = self.weights @ ratio @ self.interpolation_matrix
        pulls = (form_factor**POWERS * torch.where(IS_NA7, factor, 1) - VALUES) / ERRORS
        return torch.cat([point_mask * pulls, parameters])


def train_plain_network(
    hyperparameters: Hyperparameters, training_mask: Tensor, adam_mixture: PlainMixture, solver_mixture: PlainMixture
) -> tuple[list[float], float]:
    """Train one network with Adam, and refine it with the Levenberg-Marquardt method.

    Returns:
        The loss at each of Adam's steps, and the chi^2 of the points outside `training_mask`.
    """
    network = _create_network(hyperparameters)
    strength = hyperparameters["lambda"]
    scalars = torch.zeros(SCALAR_COUNT, dtype=torch.float64, requires_grad=True)
    output_layer = torch.zeros(int(hyperparameters["width"]), dtype=torch.float64, requires_grad=True)
    groups = [
        {"params": [*network.parameters(), output_layer]},
        {"params": [scalars], "lr": hyperparameters["c_learning_rate"]},
    ]
    optimiser = torch.optim.Adam(groups, hyperparameters["learning_rate"], weight_decay=hyperparameters["weight_decay"])
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, PROBLEM.card.training.steps)
    losses = []
    for _ in range(PROBLEM.card.training.steps):
        optimiser.zero_grad()
        features = adam_mixture.compute_features(network)
        residuals = adam_mixture.compute_residuals(
            features, torch.cat([scalars, output_layer]), strength, training_mask
        )
        loss = residuals.square().sum()
        loss.backward()
        optimiser.step()
        scheduler.step()
        losses.append(loss.item())

    features = solver_mixture.compute_features(network.eval()).detach()
    compute_residuals = partial(solver_mixture.compute_residuals, features, strength=strength)
    initial_parameters = torch.cat([scalars, output_layer]).detach()
    parameters = _solve_least_squares(partial(compute_residuals, point_mask=training_mask), initial_parameters)
    validation_pulls = compute_residuals(parameters, point_mask=~training_mask)[: len(training_mask)]
    return losses, validation_pulls.square().sum().item()


def _create_network(hyperparameters: Hyperparameters) -> nn.Module:
    width = int(hyperparameters["width"])
    layers: list[nn.Module] = []
    for input_count in [2] + [width] * (int(hyperparameters["depth"]) - 1):
        linear = nn.Linear(input_count, width)
        nn.init.normal_(linear.weight, std=3 if input_count == 2 else 1.6 / width**0.5)
        layers += [linear, nn.SiLU(), nn.Dropout(hyperparameters["dropout"])]
    return nn.Sequential(*layers)


def _solve_least_squares(compute_residuals: Callable[[Tensor], Tensor], parameters: Tensor) -> Tensor:
    damping = 0.1
    for _ in range(MAX_SOLVER_STEPS):
        residuals = compute_residuals(parameters)
        jacobian = torch.func.jacrev(compute_residuals)(parameters)
        curvature = jacobian.T @ jacobian
        gradient = jacobian.T @ residuals
        if gradient @ torch.linalg.solve(curvature, gradient) < SOLVER_TOLERANCE**2:
            break
        candidate = parameters - torch.linalg.solve(curvature + damping * torch.eye(len(parameters)), gradient)
        if compute_residuals(candidate).norm() < residuals.norm():
            parameters = candidate
            damping /= 3
        else:
            damping = 4 * damping + 0.3
    return parameters


def measure_plain_study(trial_count: int = 400, timed_trial_count: int = 20) -> tuple[float, float]:
    """Return the seconds of a study of the quark card, extrapolated from `timed_trial_count`, and its median score."""
    torch.set_num_threads(2)
    fold_masks = assign_folds(PROBLEM.datasets, FOLD_COUNT)
    validation_masks = torch.tensor(np.vstack([fold_masks, np.zeros_like(fold_masks[0])]))
    grids = create_mixture_grids(PROBLEM.max_minus_t, has_gpd_points=False)
    adam_mixture, solver_mixture, _ = map(PlainMixture, grids)
    with tempfile.TemporaryDirectory() as directory:
        client = MlflowClient(f"sqlite:///{directory}/mlflow.db")
        experiment_id = client.create_experiment("plain", directory)

        def run_trial(trial: optuna.Trial) -> float:
            for name, dimension in PROBLEM.card.search.dimensions.items():
                suggest = trial.suggest_int if dimension.whole else trial.suggest_float
                suggest(name, *dimension.extremes, log=dimension.log)
            results = [
                train_plain_network(trial.params, ~mask, adam_mixture, solver_mixture) for mask in validation_masks
            ]
            loss_curves, validation_chi2s = zip(*results, strict=True)
            metrics = [Metric("loss", loss, 0, step) for step, loss in enumerate(loss_curves[-1])]
            run_id = client.create_run(experiment_id).info.run_id
            client.log_batch(run_id, metrics, [Param(name, str(value)) for name, value in trial.params.items()])
            client.set_terminated(run_id)
            return sum(validation_chi2s) / fold_masks.sum()

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.RandomSampler(0)
        study = optuna.create_study(storage=f"sqlite:///{directory}/optuna.db", sampler=sampler)
        study.optimize(run_trial, 1)  # The first trial includes lazy imports, so it is not timed.
        start_time = time.perf_counter()
        study.optimize(run_trial, timed_trial_count)
        seconds = (time.perf_counter() - start_time) * trial_count / timed_trial_count
        return seconds, np.median([trial.value for trial in study.trials])
