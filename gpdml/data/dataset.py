"""One validated table of measurements."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from gpdml.data.serialisation import HEADER_VARIABLE, serialise_experiments, serialise_series
from gpdml.physics.kinematics import VARIABLES, Kinematics, Stage, select_variables
from gpdml.physics.observables import Observable
from gpdml.physics.pdf import Pdf
from gpdml.support.hashing import compute_hash

STAND_IN = "stand-in"
HYPOTHETICAL = "hypothetical"


class Series(NamedTuple):
    """One curve in t: an observable, and the `values` of its functional's variables, such as x."""

    observable: Observable
    values: tuple[float, ...] = ()

    def __str__(self) -> str:
        return " at ".join(filter(None, [str(self.observable), self.describe_coordinates()]))

    @property
    def coordinates(self) -> dict[str, float]:
        """The `values`, by the names of their variables."""
        return dict(zip(self.observable.functional.variables, self.values, strict=True))

    def describe_coordinates(self) -> str:
        """Return text such as "x = 0.2", which is empty for a moment."""
        return ", ".join(f"{VARIABLES[name].label} = {value:g}" for name, value in self.coordinates.items())


def compute_forward_limits(pdf: Pdf, all_series: Iterable[Series]) -> dict[Series, np.ndarray]:
    """Return each member's value at t = 0 of the linear functional of each series."""
    by_observable: dict[Observable, list[Series]] = {}
    for series in all_series:
        by_observable.setdefault(series.observable, []).append(series)
    limits: dict[Series, np.ndarray] = {}
    for observable, curves in by_observable.items():
        functional = observable.functional
        coordinates = {name: np.array([series.coordinates[name] for series in curves]) for name in functional.variables}
        limits |= zip(curves, functional.compute_forward_limit(pdf, coordinates).T, strict=True)
    return limits


class Experiment(NamedTuple):
    """One of a table's experiments, and the relative error that is common to its points."""

    name: str
    normalisation: float


@dataclass(frozen=True, eq=False)
class Factor:
    """A fitted factor on the prediction at some points, with a Gaussian prior about 1.

    Attributes:
        name: Its name in a fit's summary.
        points: The indices of its points.
        width: The relative normalisation error, which is infinite for a free factor.
        series: For a free factor, the curve whose size at t = 0 would otherwise come from the PDF.
    """

    name: str
    points: np.ndarray
    width: float
    series: Series | None = None


@dataclass(frozen=True)
class ParseReport:
    """How a file was interpreted.

    Attributes:
        columns: Each column's title with its meaning.
        units: The unit of t in the file.
        unused: The columns and lines that were ignored.
        remarks: The assumptions that the reader made.
        matrix: The file of its covariance or correlation matrix.
        relative_errors: Whether it is a planned set with no values, whose errors are percentages.
    """

    columns: str = ""
    units: str = "GeV^2"
    unused: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    matrix: Path | None = None
    relative_errors: bool = False

    @property
    def caveats(self) -> list[str]:
        """The notes that every command which uses the file prints."""
        return [*(f"unused {text}" for text in self.unused), *self.remarks]


@dataclass(frozen=True, eq=False)
class DataSet:
    """Points of any number of curves in t, with their errors and their provenance.

    Attributes:
        name: The stem of its file.
        point_observables: What each point measures.
        kinematics: A column for each kinematic variable that any point needs. It is zero at the other points.
        value: The measured values.
        error: Their standard errors, without the normalisation error.
        covariance: Their covariance, whose diagonal is `error` squared, or None if they are independent.
        normalisation: The relative error that is common to all points.
        hadron: The name by which a card selects it.
        notes: The keys that describe it, such as `reference`.
        parse_report: How its file was interpreted.
        experiments: Each point's experiment, if the table names them.
    """

    name: str
    point_observables: tuple[Observable, ...]
    kinematics: Kinematics
    value: np.ndarray
    error: np.ndarray
    covariance: np.ndarray | None = None
    normalisation: float = 0.0
    hadron: str = "pion"
    notes: Mapping[str, str] = field(default_factory=dict)
    parse_report: ParseReport = field(default_factory=ParseReport)
    experiments: tuple[Experiment, ...] = ()
    _whitening_matrices: dict[bytes, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.value)

    @property
    def minus_t(self) -> np.ndarray:
        """Each point's |t|, in GeV^2."""
        return self.kinematics["minus_t"]

    @property
    def conditions(self) -> dict[str, float]:
        """The value of each variable that the model depends on, which all points share."""
        return {name: float(column[0]) for name, column in self.select_columns(Stage.MODEL).items()}

    @cached_property
    def series(self) -> dict[Series, np.ndarray]:
        """The indices of each curve's points."""
        columns = self.select_columns(Stage.FUNCTIONAL)
        rows = zip(self.point_observables, *(column.tolist() for column in columns.values()), strict=True)
        points_by_row: dict[tuple, list[int]] = {}
        for point, row in enumerate(rows):
            points_by_row.setdefault(row, []).append(point)
        return {self.get_series(points[0]): np.array(points) for points in points_by_row.values()}

    @cached_property
    def observables(self) -> list[Observable]:
        """The distinct observables of its points."""
        return list(dict.fromkeys(series.observable for series in self.series))

    @cached_property
    def max_minus_t(self) -> dict[Observable, float]:
        """The largest |t| in GeV^2 of each observable whose dependence on t it constrains."""
        uninformative = set(self.uninformative_series)
        maxima: dict[Observable, float] = {}
        for series, points in self.series.items():
            maximum = float(self.minus_t[points].max())
            if maximum and series not in uninformative:
                maxima[series.observable] = max(maxima.get(series.observable, 0), maximum)
        return maxima

    @property
    def observable_names(self) -> str:
        """Its observables, as text."""
        return ", ".join(map(str, self.observables))

    @property
    def is_stand_in(self) -> bool:
        """Whether its points are taken from a published curve, with assumed errors."""
        return self.notes.get("origin") == STAND_IN

    @property
    def is_hypothetical(self) -> bool:
        """Whether its points are of a planned measurement."""
        return self.notes.get("origin") == HYPOTHETICAL

    @property
    def is_measured(self) -> bool:
        """Whether its points are real measurements or lattice results."""
        return not (self.is_stand_in or self.is_hypothetical)

    @property
    def label(self) -> str:
        """Its name for display, which states the origin of points that are not measured."""
        label = self.notes.get("name", self.name)
        if self.is_measured or self.notes["origin"] in label:
            return label
        return f"{label} ({self.notes['origin']})"

    @property
    def reference(self) -> str:
        """Its publication, or else its DOI or arXiv number, or else an empty string."""
        return next((self.notes[key] for key in ("reference", "doi", "table_doi", "arxiv") if key in self.notes), "")

    @cached_property
    def hash(self) -> str:
        """A hash of all that enters a fit, and of nothing else."""
        conditions = self.conditions
        parts: list[object] = [self.hadron, conditions.pop(HEADER_VARIABLE, None), self.normalisation, self.is_stand_in]
        parts += [self.minus_t, self.value, self.error, self.covariance]
        for series, points in self.series.items():
            parts += [serialise_series(*series), points]
        parts += self.select_columns(Stage.FORMULA).values()
        parts += conditions.items()
        if any(experiment.normalisation for experiment in self.experiments):
            parts.append(serialise_experiments(self.experiments))
        return compute_hash(*parts)

    @cached_property
    def factors(self) -> list[Factor]:
        """The fitted factors, of which no point has two.

        A curve whose size would come from the PDF has a free one, whatever the table states, so that a difference from
        the PDF is not taken for transverse structure. Other points share their experiment's, or else the table's.
        """
        free_factors = []
        has_free_factor = np.zeros(len(self), bool)
        for series, points in self.series.items():
            if series.observable.is_sized_by_pdf:
                free_factors.append(Factor(f"{self.name}: {series}", points, math.inf, series))
                has_free_factor[points] = True
        experiments = self.experiments or (Experiment("", self.normalisation),) * len(self)
        points_by_experiment: dict[Experiment, list[int]] = {}
        for point in np.flatnonzero(~has_free_factor).tolist():
            points_by_experiment.setdefault(experiments[point], []).append(point)
        normalisations = [
            Factor(f"{self.name}: experiment {name}" if name else self.name, np.array(points), width)
            for (name, width), points in points_by_experiment.items()
            if width
        ]
        return normalisations + free_factors

    @property
    def uninformative_series(self) -> list[Series]:
        """The curves that constrain nothing, because their free factor absorbs their only value of t."""
        return [factor.series for factor in self.factors if factor.series and not np.ptp(self.minus_t[factor.points])]

    def get_series(self, point: int) -> Series:
        """Return the curve on which the point with this index lies."""
        observable = self.point_observables[point]
        values = (float(self.kinematics[name][point]) for name in observable.functional.variables)
        return Series(observable, tuple(values))

    def depends_on(self, name: str) -> np.ndarray:
        """Return the mask of the points whose prediction depends on the kinematic column `name`."""
        is_needed = np.full(len(self), VARIABLES[name].stage in (Stage.AXIS, Stage.MODEL))
        for series, points in self.series.items():
            is_needed[points] |= name in series.observable.variables
        return is_needed

    def select_columns(self, *stages: Stage) -> dict[str, np.ndarray]:
        """Return its kinematic columns of these `stages`, in the order of the registry."""
        return {name: self.kinematics[name] for name in select_variables(*stages) if name in self.kinematics}

    def select_points(self, points: np.ndarray) -> Self:
        """Return the set with only the points that have these indices, and only the columns that those need."""
        kinematics = {
            name: column[points] for name, column in self.kinematics.items() if self.depends_on(name)[points].any()
        }
        return replace(
            self,
            point_observables=tuple(self.point_observables[point] for point in points),
            kinematics=kinematics,
            value=self.value[points],
            error=self.error[points],
            covariance=None if self.covariance is None else self.covariance[np.ix_(points, points)],
            experiments=self.experiments and tuple(self.experiments[point] for point in points),
        )

    def drop_systematics(self) -> Self:
        """Return the set without its covariance, its normalisation errors and its `conditions`."""
        kinematics = self.select_columns(Stage.AXIS, Stage.FUNCTIONAL, Stage.FORMULA)
        return replace(self, kinematics=kinematics, covariance=None, normalisation=0.0, experiments=())

    def draw_noise(self, sample_count: int, rng: np.random.Generator) -> np.ndarray:
        """Return Gaussian offsets (samples, points) with its errors or its covariance."""
        normal = rng.standard_normal((sample_count, len(self)))
        return normal * self.error if self._cholesky is None else normal @ self._cholesky.T

    def get_whitening_matrix(self, mask_bytes: bytes) -> np.ndarray:
        """Return W such that differences @ W are independent with unit variance, and zero outside a mask.

        Args:
            mask_bytes: The bytes of the boolean mask of the points that are used.
        """
        from scipy import linalg  # It is slow to import, and most data have no covariance.

        assert self.covariance is not None
        if mask_bytes not in self._whitening_matrices:
            mask = np.frombuffer(mask_bytes, bool)
            matrix = np.where(mask & mask[:, None], self.covariance, 0)
            matrix[~mask, ~mask] = 1
            matrix, _ = linalg.lapack.dtrtri(linalg.cholesky(matrix.T, overwrite_a=True), overwrite_c=True)
            matrix[~mask, ~mask] = 0
            self._whitening_matrices[mask_bytes] = matrix
        return self._whitening_matrices[mask_bytes]

    def assign_values(self, value: np.ndarray) -> Self:
        """Return a planned set with these hypothetical values, and with absolute errors if it had percentages."""
        size = np.abs(value) if self.parse_report.relative_errors else np.ones_like(value)
        return replace(
            self,
            value=value,
            error=self.error * size,
            covariance=None if self.covariance is None else self.covariance * np.outer(size, size),
            notes={**self.notes, "origin": HYPOTHETICAL},
            parse_report=ParseReport(),
        )

    @cached_property
    def _cholesky(self) -> np.ndarray | None:
        return None if self.covariance is None else np.linalg.cholesky(self.covariance)
