"""A quantity with its uncertainty."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import betainc

from gpdml.config.recipes import Recipe
from gpdml.support.display import format_html
from gpdml.support.errors import ArgumentError

if TYPE_CHECKING:
    from pandas import DataFrame

    from gpdml.results.fit import Fit

QUANTILE_LEVELS = np.array([0.16, 0.5, 0.84])  # of `lower`, `central` and `upper`
AXIS_NAMES = ("x", "minus_t", "b_fm", "b_x", "b_y")  # the parameters of `Fit` that are a band's axes
COLUMN_NAMES = ("central", "lower", "upper", "extrapolated")


@dataclass(frozen=True, eq=False)
class Band:
    """A quantity's values for each member of an ensemble, with their pointwise median and central 68% interval.

    `central`, `lower`, `upper`, `error` and `extrapolated` have the shape of one member. Compute a derived quantity
    from `members`, which keeps the correlations between points.

    Attributes:
        members: The values, with the members along the first axis.
        extrapolated: A mask of the points outside the kinematic range of the data or of the PDF's grid.
        axes: The coordinates along the other axes of `members`, by name and in order.
        title: The call that returned it.
        fit: The fit that returned it, for its label and caveats. A pickled band omits it.
    """

    members: np.ndarray
    extrapolated: np.ndarray
    axes: Mapping[str, np.ndarray] = field(default_factory=dict)
    title: str = ""
    fit: Fit | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"fit": None}

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """`central`, `lower`, `upper` and `extrapolated`, by name."""
        return {name: getattr(self, name) for name in COLUMN_NAMES}

    def tabulate(self) -> dict[str, np.ndarray]:
        """Return the `axes` and the `columns` as flat arrays, with one row for each point of the grid."""
        coordinates = dict(zip(self.axes, np.meshgrid(*self.axes.values(), indexing="ij"), strict=True))
        return {name: values.ravel() for name, values in (coordinates | self.columns).items()}

    def to_dataframe(self) -> DataFrame:
        """Return a row for each point, with its coordinates, `central`, `lower`, `upper`, `error` and `extrapolated`.

        `attrs["inputs"]` is the fit's label, and `attrs["caveats"]` lists its caveats.
        """
        from pandas import DataFrame  # Evaluating a fit does not otherwise need this slow import.

        table = DataFrame(self.tabulate())
        table.insert(len(table.columns) - 1, "error", self.error.ravel())
        if self.fit is not None:
            table.attrs = {"inputs": self.fit.label, "caveats": self.fit.caveats}
        return table

    def _repr_html_(self) -> str:
        table = self.to_dataframe()
        title = ": ".join(filter(None, [self.title, table.attrs.get("inputs")]))
        return format_html(title, [], [table], table.attrs.get("caveats", []))

    def compute_quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Return the pointwise quantiles at the probabilities `levels`, as (levels, *the shape of one member)."""
        # A further draw falls below the k-th of n members with probability k / (n + 1), so these are unbiased.
        ranks = np.quantile(np.arange(len(self.members)), levels, method="weibull")
        floor_values = self._sorted_members[..., np.floor(ranks).astype(int)]
        ceiling_values = self._sorted_members[..., np.ceil(ranks).astype(int)]
        return np.moveaxis(floor_values + ranks % 1 * (ceiling_values - floor_values), -1, 0)

    @cached_property
    def _sorted_members(self) -> np.ndarray:
        """The members, sorted along the last axis. NumPy sorts many times faster than it computes quantiles."""
        values = np.moveaxis(self.members, 0, -1).copy()
        values.sort()
        return values

    @cached_property
    def levels(self) -> np.ndarray:
        """`lower`, `central` and `upper`, stacked along the first axis."""
        return self.compute_quantiles(QUANTILE_LEVELS)

    @property
    def smooth_levels(self) -> np.ndarray:
        """The `levels` by the Harrell-Davis estimator, whose curves have no kinks where members cross."""
        member_count = len(self.members)
        cumulative_weights = betainc(
            (member_count + 1) * QUANTILE_LEVELS,
            (member_count + 1) * (1 - QUANTILE_LEVELS),
            np.linspace(0, 1, member_count + 1)[:, None],
        )
        return np.moveaxis(self._sorted_members @ np.diff(cumulative_weights, axis=0), -1, 0)

    @property
    def lower(self) -> np.ndarray:
        """The lower end of the band: the 16% quantile, or in the paper's recipe the minimum."""
        return self.levels[0, ...]

    @property
    def central(self) -> np.ndarray:
        """The central value: the median, or in the paper's recipe the fit to the central PDF."""
        return self.levels[1, ...]

    @property
    def upper(self) -> np.ndarray:
        """The upper end of the band: the 84% quantile, or in the paper's recipe the maximum."""
        return self.levels[2, ...]

    @property
    def error(self) -> np.ndarray:
        """Half the distance from `lower` to `upper`."""
        return (self.upper - self.lower) / 2

    def interval(self, percent: float) -> np.ndarray:
        """Return the pointwise central interval of the members.

        Args:
            percent: The interval's probability in percent, above 1 and up to 100.

        Returns:
            The lower and the upper end, as (2, *the shape of one member).

        Raises:
            ArgumentError: If `percent` is outside its range, as the fraction 0.95 is.
        """
        if not 1 < percent <= 100:
            raise ArgumentError(f"percent must be above 1 and up to 100, such as 95, not {percent}")
        return self.compute_quantiles(np.array([50 - percent / 2, 50 + percent / 2]) / 100)


class Envelope(Band):
    """The paper's band: the envelope of the fits to the central PDF, which is the first member, and to its ±1 sigma."""

    def compute_quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Return the quantiles at `levels`, interpolated linearly from the minimum to the maximum."""
        return np.quantile(self.members, levels, axis=0)

    @cached_property
    def levels(self) -> np.ndarray:
        """The minimum, the first member and the maximum, stacked along the first axis."""
        return np.array([self.members.min(0), self.members[0], self.members.max(0)])

    @property
    def smooth_levels(self) -> np.ndarray:
        """The `levels`, as an envelope is not smoothed."""
        return self.levels


def describe_band[**P](method: Callable[P, Band]) -> Callable[P, Band]:
    """Decorate a method of `Fit`, so that its band has the `axes`, `title` and `fit` of the call."""
    signature = inspect.signature(method)

    @wraps(method)
    def call_method(*args: P.args, **kwargs: P.kwargs) -> Band:
        band = method(*args, **kwargs)
        arguments = signature.bind(*args, **kwargs).arguments
        fit = arguments.pop("self")
        axes = {name: np.array(arguments.pop(name), float, ndmin=1) for name in AXIS_NAMES if name in arguments}
        title = f"{method.__name__}({', '.join([*axes, *(f'{name}={value!r}' for name, value in arguments.items())])})"
        return replace(band, axes=axes, title=title, fit=fit)

    return call_method


def get_band_class(recipe: Recipe) -> type[Band]:
    """Return the class of the bands of a fit with `recipe`."""
    return Band if recipe.samples_posterior else Envelope
