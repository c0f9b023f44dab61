"""The reader of the fits of release 0.1. It keeps that release's ansatz, integrals and quantiles, and so its numbers.

ln(H / PDF) = -a(x) [c t + ln(1 + t / m^2) - u g(network)],    u = t / (1 + t)
a(x) ~ (1 - x)^beta (1 + gamma ln(1/x)) exp(delta cos(3 pi x)),  with a PDF-weighted mean of 1
"""

import copy
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.interpolate import CubicSpline

from gpdml.config.card import Card, FunctionKey
from gpdml.config.loading import load_bundled_card
from gpdml.config.recipes import RECIPES
from gpdml.data.dataset import DataSet
from gpdml.data.pdf import read_pdf_table
from gpdml.data.problem import Problem
from gpdml.formats.perceptrons import Perceptrons, count_weights
from gpdml.models.grids import GLUON_X_OFFSET, build_paper_inputs, count_paper_inputs, create_paper_x_axis
from gpdml.models.tabulated import MAX_EXPONENT, PAPER_X_NODE_COUNT, RatioModel
from gpdml.physics.interpolation import ChebyshevAxis, create_x_axis
from gpdml.physics.knots import KNOTS
from gpdml.physics.pdf import Pdf
from gpdml.readers.header import read_header_fields
from gpdml.readers.observable_parsing import parse_observable
from gpdml.readers.table import Table
from gpdml.results.band import Band, Envelope
from gpdml.results.fit import Fit
from gpdml.results.plan import BATCH_SIZE, Members, convert_to_records
from gpdml.support.errors import StorageError
from gpdml.support.files import read_text
from gpdml.support.hashing import compute_hash

INTEGRAL_AXIS = create_x_axis(64)
GAUSS_NODE_COUNT = 400
RADIUS_TOLERANCE = 1e-5  # relative, between the recomputed radius and the manifest's


class LinearBand(Band):
    """The band of release 0.1, which used NumPy's default quantiles."""

    def compute_quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Return the quantiles at `levels`, interpolated linearly from the minimum to the maximum."""
        return np.quantile(self.members, levels, axis=0)


class SplinePdf(Pdf):
    """The PDF of release 0.1: a single column, as a cubic spline in ln x. Its methods ignore `column` and `gpd`.

    Args:
        card: The bundled card of the fit's sector.
        table: x f(x), as (members, knots).
        normalise: Whether a valence PDF is normalised to one quark.
    """

    def __init__(self, card: Card, table: np.ndarray, *, normalise: bool) -> None:
        super().__init__(card, KNOTS, np.repeat(table[:, None], len(card.columns), axis=1), normalise=False)
        nodes, weights = np.polynomial.legendre.leggauss(GAUSS_NODE_COUNT)  # in the fourth root of x
        self._x = ((nodes + 1) / 2) ** 4
        self._dx = weights * (nodes + 1) ** 3 / 4
        self._spline = CubicSpline(np.log(KNOTS), table, axis=1)
        self._norm = np.ones((len(table), 1))
        if normalise and "valence" in card.components:
            self._norm = self.evaluate("", self._x) @ (self._dx / self._x)[:, None]

    def evaluate(self, column: str, x: np.ndarray, gpd: str = "H") -> np.ndarray:
        """Return x f(x) as (members, x). It is zero below the first knot."""
        return np.where(x >= KNOTS[0], self._spline(np.log(x)), 0) / self._norm

    def rescale(self, column: str, factors: np.ndarray) -> Self:
        """Return a copy with each member multiplied by its entry of `factors`."""
        rescaled = copy.copy(self)
        rescaled._norm = self._norm / factors[:, None]
        return rescaled

    def compute_moment_rule(self, column: str, n: int, gpd: str = "H") -> tuple[np.ndarray, np.ndarray]:
        """Return the nodes in x, and the weights (members, nodes) that integrate a ratio to the moment `n`."""
        weights = self.evaluate(column, self._x) * self._dx * self._x ** (n - 2)
        return INTEGRAL_AXIS.nodes, weights @ INTEGRAL_AXIS.compute_interpolation_matrix(self._x).T


class ProfileGpd(RatioModel):
    """The ansatz of release 0.1.

    Args:
        pdf: The members' PDFs.
        settings: The section `model` of the manifest's recipe.
        network: The members' networks.
        scalars: c, ln m^2, beta, gamma and delta, as (members, 5).
    """

    def __init__(self, pdf: Pdf, settings: dict[str, Any], network: Perceptrons, scalars: np.ndarray) -> None:
        super().__init__(pdf)
        self._settings = settings
        self._network = network
        self._is_gluon = "gluon" in pdf.card.components
        self._c, self._log_pole, self._beta, self._gamma, self._delta = scalars.astype(float).T[..., None]

    def get_regge_slope(self, function: FunctionKey) -> np.ndarray:
        """Return each member's c, in GeV^-2."""
        return self._c[:, 0]

    def compute_ratio(self, function: FunctionKey, x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
        """Return H over the PDF, as (members, x, t)."""
        pole_term = np.log1p(minus_t / np.exp(self._log_pole)) if self._settings["pole"] else 0
        u = minus_t / (1 + minus_t) if self._settings["exact_forward_limit"] else 1
        exponent = (self._c * minus_t + pole_term)[:, None] - u * self._compute_correction(x, minus_t)
        _, signed_weights = self.pdf.compute_moment_rule("", 2 if self._is_gluon else 1)
        weights = np.abs(signed_weights)
        mean_profile = (weights * self._compute_profile(INTEGRAL_AXIS.nodes)).sum(1) / weights.sum(1)
        profile = self._compute_profile(x) / mean_profile[:, None]
        return np.exp((-exponent * profile[..., None]).clip(min=-MAX_EXPONENT))

    def _compute_profile(self, x: np.ndarray) -> np.ndarray:
        """Return a(x) before its normalisation, as (members, x)."""
        return (1 - x) ** self._beta * (1 - self._gamma * np.log(x)) * np.exp(self._delta * np.cos(3 * np.pi * x))

    def _compute_correction(self, x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
        """Return g(network), which was interpolated from 40 nodes in x, and in t if its inputs were scaled."""
        has_scaled_inputs = self._settings["scaled_inputs"]
        x_axis = create_paper_x_axis(self.pdf.card, PAPER_X_NODE_COUNT)
        t_axis = ChebyshevAxis(PAPER_X_NODE_COUNT, minus_t.max(initial=1.0), 1.0, power=-1)
        is_x_interpolated = len(x) > x_axis.count
        is_t_interpolated = has_scaled_inputs and len(minus_t) > t_axis.count
        x_nodes = x_axis.nodes if is_x_interpolated else x
        t_nodes = t_axis.nodes if is_t_interpolated else minus_t
        inputs = build_paper_inputs(self.pdf.card, x_nodes, t_nodes).T
        if has_scaled_inputs:
            inputs[0] = 2 * inputs[0] - 1
            inputs[1] = (inputs[1] - 1) / (inputs[1] + 1)
            inputs[2:] = 1 - 2 * inputs[2:] / np.log(GLUON_X_OFFSET)
        correction = self._network(inputs.T)
        if self._is_gluon:
            correction = np.tanh(correction)
        correction = correction.reshape(-1, len(x_nodes), len(t_nodes))
        if is_t_interpolated:
            correction = correction @ t_axis.compute_interpolation_matrix(minus_t)
        if is_x_interpolated:
            correction = x_axis.compute_interpolation_matrix(x).T @ correction
        return correction


def read_fit(directory: Path, manifest: dict[str, Any], arrays: dict[str, np.ndarray]) -> Fit:
    """Return the fit of format 1 in `directory`, from its `manifest` and the `arrays` of its members.npz.

    Raises:
        StorageError: If a table changed after it was saved, or `arrays` do not give the radius in `manifest`.
    """
    summary = manifest["summary"]
    problem = _read_problem(directory, manifest)
    models = _create_models(problem.card, manifest["recipe"], arrays)
    members = _convert_members(arrays, summary.get("normalisation", np.nan))
    band_class = {"tuned": LinearBand, "paper": Envelope}[summary["recipe"]]
    fit = Fit(problem, RECIPES[summary["recipe"]], members, models, band_class, None, summary)
    stored_radius = summary.get("charge_radius_fm", summary.get("gluon_radius_fm"))
    if not np.isclose(fit.radius().central, stored_radius, rtol=RADIUS_TOLERANCE):
        raise StorageError("its members.npz is another fit's")
    return fit


def _read_problem(directory: Path, manifest: dict[str, Any]) -> Problem:
    summary = manifest["summary"]
    card = load_bundled_card(summary["sector"])
    datasets = tuple(
        _read_dataset(directory / "data" / f"{name}.csv", stored_hash)
        for name, stored_hash in manifest["data_hashes"].items()
    )
    pdf = read_pdf_table(directory / "pdf" / f"{summary['pdf']}.csv")
    error_definition = pdf.notes["error_type"], pdf.notes["confidence_level"]
    _check_hash(compute_hash(*error_definition, KNOTS, pdf.members["u_v"], pdf.members["g"]), manifest["pdf_hash"])
    return Problem(card, datasets, pdf)


def _create_models(card: Card, recipe: dict[str, Any], arrays: dict[str, np.ndarray]) -> list[ProfileGpd]:
    """Return one model for each group of members that share a trial and a batch."""
    trials = arrays["trial"].tolist()
    settings = recipe["model"]
    models = []
    weight_offset = 0  # The groups' weights are concatenated in one flat array.
    for (trial, _), group in groupby(range(len(trials)), lambda row: (trials[row], row // BATCH_SIZE)):
        rows = list(group)
        hyperparameters = recipe["trials"][str(trial)]
        architecture = count_paper_inputs(card), hyperparameters["width"], hyperparameters["depth"]
        weight_count = len(rows) * count_weights(*architecture)
        weights = arrays["weights"][weight_offset : weight_offset + weight_count].reshape(len(rows), -1)
        weight_offset += weight_count
        pdf = SplinePdf(card, arrays["pdf"][rows], normalise=settings["exact_forward_limit"])
        models.append(ProfileGpd(pdf, settings, Perceptrons(weights, *architecture), arrays["scalars"][rows]))
    return models


def _convert_members(arrays: dict[str, np.ndarray], gluon_factor: float) -> Members:
    member_count = len(arrays["trial"])
    curves = {
        name.removeprefix("curve_"): values
        for name, values in arrays.items()
        if name.startswith("curve_") and not name.startswith("curve_chi2_")
    }
    return Members(
        trial=arrays["trial"],
        seed=arrays["seed"],
        pdf=arrays["pdf"],
        parameters=arrays["scalars"],
        table=np.empty((member_count, 0)),
        gluon_factor=np.full(member_count, gluon_factor),
        further_steps=arrays["retries"],
        failure=arrays["failure"],
        curves=convert_to_records({"step": arrays["steps"]} | curves),
    )


def _read_dataset(path: Path, stored_hash: str) -> DataSet:
    """Read a data set exactly as it was fitted. The header fields that release 0.1 ignored still have no effect."""
    lines = read_text(path).splitlines()
    notes = read_header_fields(lines)
    rows = [line for line in lines if line[0] != "#"][1:]
    *x_columns, minus_t, value, error = np.loadtxt(rows, delimiter=",", ndmin=2).T
    x = x_columns[0] if x_columns else None
    covariance = np.load(path.with_name(notes["covariance"])) if "covariance" in notes else None
    normalisation = float(notes.get("normalisation_uncertainty", 0))
    is_stand_in = notes.get("origin") == "stand-in"
    symbol = notes["observable"]
    flavour = notes["flavour"]
    actual_hash = compute_hash(symbol, flavour, normalisation, is_stand_in, minus_t, value, error, x, covariance)
    _check_hash(actual_hash, stored_hash)
    observable = parse_observable(Table(path, {"scale": "2"}), symbol, flavour, "pion")
    kinematics = {"minus_t": minus_t} if x is None else {"minus_t": minus_t, "x": x}
    return DataSet(
        path.stem, (observable,) * len(value), kinematics, value, error, covariance, normalisation, notes=notes
    )


def _check_hash(actual_hash: str, stored_hash: str) -> None:
    if actual_hash != stored_hash:
        raise StorageError("its data or PDF table changed after it was saved")
