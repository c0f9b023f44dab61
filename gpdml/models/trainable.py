"""The trainer's interface to a model. gpd.py implements it for the tuned recipe, and paper.py for the paper's."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from gpdml.config.search import Hyperparameters
from gpdml.data.problem import Problem
from gpdml.models.differentiable import Differentiable, Quadrature
from gpdml.models.grids import MixtureGrid, PaperGrid
from gpdml.models.network import BatchedNetwork


class TrainingGrids(NamedTuple):
    """The grids on which a model is trained.

    Attributes:
        adam: The grids that Adam's steps cycle through. The logged metrics are computed on the first.
        refinement: The grids of the refinement. The reported metrics are computed on the last, which is the finest.
    """

    adam: Sequence[MixtureGrid | PaperGrid]
    refinement: Sequence[MixtureGrid | PaperGrid]


class Trainable(nn.Module, ABC):
    """A module of members that share their hyperparameters.

    Attributes:
        betas: The decay rates of Adam's moving averages.
        hidden: The network's hidden layers.
        output: The network's output layer.
        shifts: The change of the scalars from their initial values, as (members, scalars).
    """

    betas: ClassVar = (0.9, 0.999)
    hidden: BatchedNetwork
    output: nn.Parameter
    shifts: nn.Parameter

    @staticmethod
    @abstractmethod
    def create_grids(problem: Problem) -> TrainingGrids:
        """Return the grids for training and refining a model of `problem`."""

    @classmethod
    @abstractmethod
    def build_model(cls, modules: Sequence[Self], quadrature: Quadrature) -> Differentiable:
        """Return the members of all `modules` as one model on the grid of `quadrature`, at the current parameters."""

    @classmethod
    def compute_loss_terms(cls, modules: Sequence[Self]) -> dict[str, Tensor]:
        """Return each member's terms of the loss that are neither the data's nor a penalty's, by name."""
        return {}

    def get_learning_rates(self, hyperparameters: Hyperparameters, steps: int) -> dict[Tensor, float]:
        """Return the learning rates of the parameters that take neither the network's rate nor its weight decay."""
        return {self.shifts: hyperparameters.c_learning_rate}

    @staticmethod
    def clip_gradients(gradients: Sequence[Tensor]) -> None:
        """Clip one module's `gradients` in place. By default they are not clipped."""

    def convert_inputs(self, points: Any) -> Tensor:
        """Return `points` as a tensor with the dtype and the device of the network."""
        return torch.as_tensor(points, dtype=self.output.dtype, device=self.output.device)
