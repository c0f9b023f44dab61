"""How well a fit describes one data set."""

from dataclasses import replace

import numpy as np

from gpdml.data.dataset import DataSet
from gpdml.losses import Chi2
from gpdml.results.band import Band
from gpdml.support.rows import split_into_chunks

MAX_VALUES_PER_CHUNK = 1_000_000  # so that they stay in the processor's cache


class GoodnessOfFit:
    """The comparison of a fit with one data set, with the set's factors at their best-fit values.

    Attributes:
        dataset: The data set.
        shapes: The predictions before the factors, as a band of shape (members, points).
        chi2: The total chi^2 of the central curve.
        members_chi2: The total chi^2 of each member.
        factors: The factor on the central curve at each point.
    """

    def __init__(self, dataset: DataSet, shapes: Band) -> None:
        self.dataset = dataset
        self.shapes = shapes
        self._loss = Chi2([dataset])
        chunk_size = MAX_VALUES_PER_CHUNK // (len(dataset) * max(1, len(dataset.factors)))
        member_chunks = [shapes.members[rows] for rows in split_into_chunks(len(shapes.members), chunk_size)]
        chunks = [shapes.central[None], *member_chunks]
        shifts = list(map(self._loss.solve_shifts, chunks))
        residuals = map(self._loss.compute_residuals, chunks, shifts, strict=True)
        totals = np.concatenate([np.square(chunk_residuals).sum(1) for chunk_residuals in residuals])
        self.chi2 = float(totals[0])
        self.members_chi2 = totals[1:]
        self._shifts = np.concatenate(shifts)  # Row 0 is the central curve's.
        [self.factors] = self._loss.compute_factors(shifts[0])

    @property
    def members_factors(self) -> np.ndarray:
        """Each member's factor at each point, as (members, points)."""
        return self._loss.compute_factors(self._shifts[1:])

    @property
    def curve(self) -> np.ndarray:
        """The central prediction at each point, times its factor."""
        return self.factors * self.shapes.central

    @property
    def pulls(self) -> np.ndarray:
        """Each point's value minus `curve`, over its error."""
        return (self.dataset.value - self.curve) / self.dataset.error

    def estimate_factors(self) -> dict[str, tuple[float, float]]:
        """Return each factor's value and error, by name.

        The error adds in quadrature the error at a fixed curve and the half-width of the members' 68% band.
        """
        [shift_jacobian] = self._loss.compute_shift_jacobian(self.shapes.central[None])
        fixed_curve_variances = np.diag(np.linalg.inv(shift_jacobian @ shift_jacobian.T))
        ensemble_errors = replace(self.shapes, members=self._shifts[1:]).error
        errors = np.sqrt(fixed_curve_variances + ensemble_errors**2)
        return {
            factor.name: (1 + shift, error)
            for factor, shift, error in zip(
                self.dataset.factors, self._shifts[0].tolist(), errors.tolist(), strict=True
            )
        }
