"""A model during training, whose results are tensors, and the constant weights that it computes with."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gpdml.config.card import FunctionKey
from gpdml.models.grids import MixtureGrid, PaperGrid
from gpdml.models.model import Model
from gpdml.models.scalars import ScalarLayout
from gpdml.physics.functionals import LinearFunctional
from gpdml.physics.kinematics import Kinematics
from gpdml.physics.observables import list_form_factors
from gpdml.physics.pdf import Pdf
from gpdml.physics.queries import validate_argument
from gpdml.physics.transverse import Kernel, compute_exponential
from gpdml.support.arrays import Array
from gpdml.support.rows import Index

MIN_INTERPOLATED_MINUS_T = 1e-4  # GeV^2. A derivative at t = 0 is computed directly, not from the interpolation.


class Cache(dict):
    """Results by a key and by the contents of some arrays."""

    def get_or_compute[T](self, key: Hashable, arrays: Iterable[Array], compute: Callable[[], T]) -> T:
        """Return the result of `compute`. It is cached unless one of `arrays` is a tensor, which may have gradients."""
        contents = []
        for array in arrays:
            if isinstance(array, Tensor):
                return compute()
            contents.append(array.tobytes())
        full_key = (key, *contents)
        result = self.get(full_key)
        if result is None:
            result = self[full_key] = compute()
        return result


class Quadrature:
    """The weights that take a model's nodes to functionals. They depend on the members' PDFs, not on the training.

    Indexing selects members, and shares the cached weights.

    Args:
        pdf: The forward limits of all members.
        grid: The model's nodes.
        device: The device of the tensors.
    """

    def __init__(self, pdf: Pdf, grid: MixtureGrid | PaperGrid, device: str | torch.device = "cpu") -> None:
        self.pdf = pdf
        self.grid = grid
        self.device = device
        self.layout = ScalarLayout(pdf.card)
        self.main_form_factor = list_form_factors(pdf.card)[0]
        self._members: Index = slice(None)
        self._cache = Cache()

    def __getitem__(self, members: Index) -> Self:
        selection = copy.copy(self)
        selection._members = np.arange(len(self.pdf))[self._members][members]
        return selection

    def to_tensor(self, values: Array) -> Tensor:
        """Return `values` in double precision on the device."""
        return torch.as_tensor(values, dtype=torch.float64, device=self.device)

    def get_constant(self, key: Hashable, compute: Callable[[], Array]) -> Tensor:
        """Return the selected members' rows of a constant that `compute` gives for all members."""
        return self._cache.get_or_compute(key, (), lambda: self.to_tensor(compute()))[self._members]

    def get_weights(self, functional: LinearFunctional, coordinates: Kinematics) -> dict[FunctionKey, Tensor]:
        """Return the weights of each fitted function on the grid's nodes, as (members, rows, nodes)."""

        def compute_weights() -> dict[FunctionKey, Tensor]:
            return {
                function: self.to_tensor(
                    part.apply(self.grid.compute_interpolation_weights(self.pdf, function.component, part.nodes))
                )
                for function, part in functional.compute_weights(self.pdf, coordinates).items()
            }

        weights = self._cache.get_or_compute(("weights", functional), coordinates.values(), compute_weights)
        return {function: tensor[self._members] for function, tensor in weights.items()}

    def get_forward_limit(self, moment: LinearFunctional) -> Tensor:
        """Return each member's value of `moment` at t = 0."""
        return self.get_constant(("forward limit", moment), lambda: moment.compute_forward_limit(self.pdf, {})[:, 0])

    def get_interpolation(self, minus_t: Array) -> Tensor:
        """Return the matrix that takes a curve from the grid's nodes in t to `minus_t`."""
        axis = self.grid.t_axis
        assert axis is not None
        return self._cache.get_or_compute(
            "interpolation", [minus_t], lambda: self.to_tensor(axis.compute_interpolation_matrix(minus_t))
        )


class Differentiable(Model):
    """A model at the current values of its parameters. This is what a penalty receives."""

    def __init__(self, quadrature: Quadrature) -> None:
        self.quadrature = quadrature
        self.pdf = quadrature.pdf
        self.main_form_factor = quadrature.main_form_factor
        self._cache = Cache()

    @property
    def max_minus_t(self) -> float:
        """The largest |t| of the data, in GeV^2."""
        assert self.quadrature.grid.t_axis is not None
        return self.quadrature.grid.t_axis.end

    def apply_functional(
        self, functional: LinearFunctional, coordinates: Kinematics, kernel: Kernel, points: Array
    ) -> Tensor:
        """Return a linear functional of the model. Within the range of the data, it is interpolated in t."""
        axis = self.quadrature.grid.t_axis
        is_constant_t = kernel is compute_exponential and isinstance(points, np.ndarray)
        if not (axis and is_constant_t and MIN_INTERPOLATED_MINUS_T < points.max() <= axis.end):
            return self._apply_directly(functional, coordinates, kernel, points)
        values_on_nodes = self._cache.get_or_compute(
            ("on nodes", functional),
            coordinates.values(),
            lambda: self._apply_directly(functional, coordinates, kernel, axis.nodes),
        )
        return values_on_nodes @ self.quadrature.get_interpolation(points)

    @abstractmethod
    def _apply_directly(
        self, functional: LinearFunctional, coordinates: Kinematics, kernel: Kernel, points: Array
    ) -> Tensor:
        """Return what `apply_functional` does, without interpolating the result in t."""

    def _convert_argument(self, name: str, values: Array) -> Array:
        values = validate_argument(name, values)
        return values.to(self.quadrature.device, torch.float64) if isinstance(values, Tensor) else values
