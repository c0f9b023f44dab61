"""Trained models as tables. They need NumPy alone, so a saved fit runs neither PyTorch nor a user's code."""

import copy
from abc import abstractmethod
from collections.abc import Mapping
from functools import partial

import numpy as np

from gpdml.config.card import FunctionKey
from gpdml.models.grids import MixtureGrid, create_paper_x_axis
from gpdml.models.model import Model
from gpdml.models.scalars import TILT_SCALARS, ScalarLayout
from gpdml.physics.functionals import LinearFunctional
from gpdml.physics.interpolation import compute_lagrange_weights, plan_t_interpolation
from gpdml.physics.kinematics import Kinematics
from gpdml.physics.pdf import TINY, Pdf
from gpdml.physics.transverse import Kernel, compute_exponential, compute_gaussian, transform_numerically
from gpdml.support.rows import split_into_chunks

MAX_ROWS_PER_CALL = 1000  # of a functional's weights, which bounds their memory
MAX_VALUES_PER_CALL = 50_000  # of a kernel, so that they stay in the processor's cache
MAX_EXPONENT = 600  # within the range of floating point

PAPER_X_NODE_COUNT = 40
PAPER_T_SHIFT_GEV2 = 0.2
PAPER_LOG_T = np.log(PAPER_T_SHIFT_GEV2) + 0.05 * np.arange(590)  # ln(|t| + the shift), as far as a density needs
PAPER_MINUS_T = (np.exp(PAPER_LOG_T) - PAPER_T_SHIFT_GEV2).clip(min=0)

# The points at which the paper's ansatz is checked for unphysical behaviour.
CHECKED_X = np.array([0.05, 0.2, 0.5, 0.8])
CHECKED_MINUS_T = np.linspace(0, 10, 41)
CHECKED_B_FM = np.geomspace(0.02, 3, 60)
NEGATIVE_DENSITY_TOLERANCE = 0.02  # of the radial density's peak


class RatioModel(Model):
    """A model in NumPy, which gives each fitted function's ratio to its forward limit at any x and t."""

    def __init__(self, pdf: Pdf) -> None:
        self.pdf = pdf

    @abstractmethod
    def compute_ratio(self, function: FunctionKey, x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
        """Return `function` over its forward limit, as (members, x, t)."""

    def transform_ratio(self, function: FunctionKey, x: np.ndarray, kernel: Kernel, points: np.ndarray) -> np.ndarray:
        """Return what `kernel` gives for the ratio of `function`, as (members, x, points)."""
        return transform_numerically(partial(self.compute_ratio, function, x), kernel, points)

    def describe_unphysical(self) -> str | None:
        """Return what is unphysical in the shape of its H, or None."""
        return None

    def apply_functional(
        self, functional: LinearFunctional, coordinates: Kinematics, kernel: Kernel, points: np.ndarray
    ) -> np.ndarray:
        """Return a linear functional of the model. A moment at many values of t is interpolated from few."""
        if not coordinates and kernel is compute_exponential:
            interpolation = plan_t_interpolation(points)
            if interpolation:
                values_on_nodes = self.apply_functional(functional, coordinates, kernel, interpolation.minus_t)
                return values_on_nodes @ interpolation.matrix
        results = []
        for rows in split_rows(coordinates):
            weights = functional.compute_weights(self.pdf, rows)
            first, *others = (
                part.apply(self.transform_ratio(function, part.nodes, kernel, points))
                for function, part in weights.items()
            )
            results.append(sum(others, start=first))
        return results[0] if len(results) == 1 else np.concatenate(results, axis=1)


def split_rows(coordinates: Kinematics) -> list[Kinematics]:
    """Return `coordinates` in parts of at most `MAX_ROWS_PER_CALL` rows."""
    row_count = max(map(len, coordinates.values()), default=1)
    return [
        {name: column[rows] for name, column in coordinates.items()}
        for rows in split_into_chunks(row_count, MAX_ROWS_PER_CALL)
    ]


class TabulatedMixture(RatioModel):
    """The mixture of exponentials after training.

    Args:
        pdf: The members' PDFs.
        scalars: The scalar parameters, as (members, scalars) in the order of `ScalarLayout`.
        table: ln s, as (members, functions, scores, z).
    """

    def __init__(self, pdf: Pdf, scalars: np.ndarray, table: np.ndarray) -> None:
        self._layout = ScalarLayout(pdf.card)
        self._scalars = scalars
        self._scalar_shifts = np.zeros_like(scalars)  # from the physical world, for which `table` was filled
        self._table = table
        self._grid = MixtureGrid(*table.shape[2:])
        for function in self._layout.functions:
            if function.gpd == "E":
                exponents = scalars[:, self._layout.get_indices(TILT_SCALARS, function)]
                pdf = pdf.apply_tilt(function.component, *exponents.T)
        super().__init__(pdf)

    def get_regge_slope(self, function: FunctionKey) -> np.ndarray:
        """Return each member's c of `function`, in GeV^-2."""
        return np.exp(self._scalars[:, self._layout.get_index("log_c", function)])

    def apply_conditions(self, conditions: Mapping[str, float]) -> TabulatedMixture:
        """Return the mixture with its scalars shifted to `conditions`."""
        shifted = copy.copy(self)
        shifted._scalar_shifts = self._layout.apply_conditions(self._scalars, conditions) - self._scalars
        return shifted

    def compute_ratio(self, function: FunctionKey, x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
        """Return `function` over its forward limit. At many values of t, its logarithm is interpolated from few."""
        interpolation = plan_t_interpolation(minus_t)
        if not interpolation:
            return self._average_over_z(function, x, compute_exponential, minus_t)
        logarithms = np.log(self.compute_ratio(function, x, interpolation.minus_t) + TINY) @ interpolation.matrix
        return np.exp(logarithms, out=logarithms)

    def transform_ratio(self, function: FunctionKey, x: np.ndarray, kernel: Kernel, points: np.ndarray) -> np.ndarray:
        """Return the mean of `kernel` over the mixture, which needs no numerical transform."""
        if kernel is compute_exponential:
            return self.compute_ratio(function, x, points)
        return self._average_over_z(function, x, kernel, points)

    def _average_over_z(self, function: FunctionKey, x: np.ndarray, kernel: Kernel, points: np.ndarray) -> np.ndarray:
        grid = self._grid
        scores = self.pdf.compute_normal_scores(function.component, x)
        is_interpolated = len(x) > len(grid.scores)
        log_slopes = self._compute_log_slopes(function, grid.scores[None] if is_interpolated else scores)
        log_c_shift = self._scalar_shifts[:, self._layout.get_index("log_c", function), None, None]
        slopes = (np.exp(log_c_shift) * np.exp(log_slopes)).reshape(-1, len(grid.z), 1)
        slices = split_into_chunks(len(slopes), MAX_VALUES_PER_CALL // (len(points) * len(grid.z)))
        means = np.concatenate([grid.z_weights @ kernel(slopes[rows], points) for rows in slices])
        means = means.reshape(len(scores), -1, len(points))
        if is_interpolated:  # Interpolating the logarithm keeps the mean positive.
            return np.exp(compute_lagrange_weights(grid.scores, scores) @ np.log(means + TINY))
        return means

    def _compute_log_slopes(self, function: FunctionKey, scores: np.ndarray) -> np.ndarray:
        table = self._table[:, self._layout.functions.index(function)]
        return compute_lagrange_weights(self._grid.scores, scores) @ table


class TabulatedAnsatz(RatioModel):
    """The paper's ansatz after training.

    Args:
        pdf: The members' PDFs.
        scalars: Each member's parameters, of which the last is c in GeV^-2.
        table: The network's term in the exponent, as (members, `PAPER_X_NODE_COUNT`, `PAPER_MINUS_T`).
    """

    def __init__(self, pdf: Pdf, scalars: np.ndarray, table: np.ndarray) -> None:
        super().__init__(pdf)
        self._c = scalars[:, -1]
        self._table = table
        self._x_axis = create_paper_x_axis(pdf.card, PAPER_X_NODE_COUNT)

    def get_regge_slope(self, function: FunctionKey) -> np.ndarray:
        """Return each member's c, in GeV^-2."""
        return self._c

    def compute_ratio(self, function: FunctionKey, x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
        """Return H over the PDF, as (members, x, t)."""
        exponent = self._compute_network_term(x, minus_t) - self._c[:, None, None] * minus_t
        return np.exp(exponent.clip(-MAX_EXPONENT, MAX_EXPONENT))

    def describe_unphysical(self) -> str | None:
        """Return whether H rises with |t| or has a negative density, neither of which this ansatz prevents."""
        [function] = self.card.functions
        ratios = self.compute_ratio(function, CHECKED_X, CHECKED_MINUS_T)
        radial = CHECKED_B_FM * self.transform_ratio(function, CHECKED_X, compute_gaussian, CHECKED_B_FM)
        violations = {
            "H rises with |t|": (np.diff(ratios) > 0).any(),
            "negative densities": not (radial.min(2) >= -NEGATIVE_DENSITY_TOLERANCE * radial.max(2)).all(),
        }
        return "; ".join(text for text, is_present in violations.items() if is_present) or None

    def _compute_network_term(self, x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
        t_weights = compute_lagrange_weights(PAPER_LOG_T, np.log(minus_t + PAPER_T_SHIFT_GEV2))
        return self._x_axis.compute_interpolation_matrix(x).T @ (self._table @ t_weights.T)


TABULATED_MODELS = {"tuned": TabulatedMixture, "paper": TabulatedAnsatz}


def create_tabulated_model(pdf: Pdf, scalars: np.ndarray, table: np.ndarray) -> RatioModel:
    """Return the trained model of the recipe of `pdf.card`, from the `scalars` and the `table` that training left."""
    return TABULATED_MODELS[pdf.card.recipe.name](pdf, scalars, table)
