"""Checks of a user's network and penalties before any training, so that an error message names the user's file."""

from collections.abc import Sequence

import numpy as np
import torch

from gpdml.config import code
from gpdml.config.arguments import check_arguments_used
from gpdml.config.card import Card
from gpdml.config.search import Hyperparameters
from gpdml.data.problem import Problem
from gpdml.fitting.network_checks import check_network
from gpdml.fitting.objective import Objective
from gpdml.fitting.posterior import Posterior
from gpdml.fitting.trainer import build_model, create_grids, initialise_run
from gpdml.models.gpd import GPD
from gpdml.results.plan import MemberGroup, MemberInputs
from gpdml.results.summary_metrics import list_summary_metrics
from gpdml.support.errors import CardError, UserCodeError
from gpdml.support.randomness import seed_global_generators

MEMBER_COUNT = 3
TRAINING_METRICS = ("loss", "prior", "evidence", "distance", "step", "held_out", "annealed_rate", "chi2", "cv_chi2")
GLUON_METRICS = ("normalisation", "momentum_fraction")


def check_code(problem: Problem, points: Sequence[Hyperparameters] = ()) -> None:
    """Check that the network and the penalties of the problem's card can be trained.

    Args:
        problem: The card with its data and its PDF.
        points: The hyperparameters to check. The default is the centre of the search space, with each user-defined
            hyperparameter at each of its extremes in turn.

    Raises:
        GpdmlError: If a penalty has a reserved name, if a hyperparameter matches no signature, or if user-defined code
            fails, is not differentiable or gives non-finite values.
    """
    card = problem.card
    _check_penalty_names(card)
    points = points or _list_default_points(card)
    for point in points:
        check_arguments_used(card, point)
    if code.is_user_defined(card.network) or card.penalties or any("activation" in point.extras for point in points):
        for point in points:
            _check_loss(problem, point)


def _check_penalty_names(card: Card) -> None:
    """Reject a penalty whose name is that of a built-in metric, since each penalty is logged under its name."""
    reserved_names = {*TRAINING_METRICS, *GLUON_METRICS, *card.components}
    for metric in list_summary_metrics(card):
        reserved_names |= {metric.name, metric.error_name}
    for name, reference in card.penalties.items():
        if name in reserved_names:
            raise CardError(f"penalties: '{name}' is the name of a built-in metric; give {reference} another name")


def _list_default_points(card: Card) -> list[Hyperparameters]:
    dimensions = card.search.dimensions
    centre = {name: dimension.get_value(0.5) for name, dimension in dimensions.items()}
    extra_names = [name for name in Hyperparameters.model_validate(centre).extras if name != "steps"]
    overrides = [{name: value} for name in extra_names for value in dimensions[name].extremes]
    return [Hyperparameters.model_validate(centre | override) for override in overrides or [{}]]


@seed_global_generators(0)
def _check_loss(problem: Problem, point: Hyperparameters) -> None:
    """Compute the loss and all its derivatives once, for `MEMBER_COUNT` members."""
    card = problem.card
    group = MemberGroup(point, MemberInputs.create_central(problem, np.arange(MEMBER_COUNT)))
    run = initialise_run(problem, group)
    objective = Objective(problem, [group], create_grids(problem).adam[0])
    if code.is_user_defined(card.network):
        check_network(card, run.module.hidden.input_count, point)
    model = build_model(objective, [run], dropout=True)
    _check_finite(card.network, objective.compute_data_residuals(model), run.module)
    for name, residuals in objective.compute_penalties(model).items():
        reference = card.all_penalties[name]
        if not residuals.requires_grad:
            raise UserCodeError(f"{reference} does not depend on the model in a way that PyTorch can differentiate")
        _check_finite(reference, residuals, run.module)
    if isinstance(run.module, GPD):
        posterior, unknowns, _ = Posterior.freeze_modules(objective, [run.module])
        posterior.linearise(unknowns)


def _check_finite(reference: str, residuals: torch.Tensor, module: torch.nn.Module) -> None:
    """Check that the `residuals` from the code at `reference`, and their gradients in `module`, are finite."""
    module.zero_grad()
    residuals.square().sum().backward(retain_graph=True)
    gradients = [parameter.grad for parameter in module.parameters() if parameter.grad is not None]
    if not all(tensor.isfinite().all() for tensor in (residuals, *gradients)):
        raise UserCodeError(f"{reference} gives values or gradients that are not finite (NaN or infinite)")
