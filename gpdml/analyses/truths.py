"""Known GPDs for closure tests, each defined by its form: H / PDF as a function of x and |t|."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from gpdml.config import code
from gpdml.config.card import FunctionKey
from gpdml.config.snapshot import Snapshot, read_snapshot
from gpdml.data.problem import Problem
from gpdml.losses import POSITIVITY_B_FM, POSITIVITY_X, Chi2, compute_negative_probability
from gpdml.models.prediction import Predictor
from gpdml.models.tabulated import RatioModel
from gpdml.physics.knots import KNOTS
from gpdml.physics.pdf import Pdf
from gpdml.support.errors import ArgumentError, FitError, UserCodeError, suggest_name

Form = Callable[[np.ndarray, np.ndarray], np.ndarray]

# The log-normal prior on each further function's slope over the first function's, for slopes that the data do not
# constrain. Its median is the ratio of the rho's squared mass to the phi's.
SLOPE_RATIO_MEDIAN = 0.6
LOG_SLOPE_RATIO_WIDTH = 0.3
LOG_SLOPE_BOUNDS = (-5, 3)
# A simple form has a large chi^2 on precise data, and must not reduce it through a negative density.
POSITIVITY_WEIGHT = 300
MAX_DRAW_COUNT = 200
MAX_X = 1 - 1e-9


def _compute_factorised(x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
    return np.ones_like(x) / (1 + minus_t)


def _compute_regge(x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
    return np.exp(minus_t * (1 - x) * np.log(x))


def _compute_diehl_kroll(x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
    """Return the form of Diehl, Feldmann, Jakob and Kroll (2005). The weights of its three terms are our choice."""
    return np.exp(-minus_t * ((1 - x) ** 3 * (0.5 - np.log(x)) + 2 * x * (1 - x) ** 2))


def _compute_holographic(x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
    """Return the form of light-front holography (de Téramond et al., 2018), with a = 0.5."""
    return np.exp(-minus_t * (0.5 * (1 - x) ** 2 - (1 - x) * np.log(x)))


def _compute_running_power(x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
    """Return a dipole at small x, whose power falls to zero at x = 1."""
    return (1 + minus_t) ** (-2 * (1 - x))


# The logarithms of the next three forms do not factorise into a function of x and a function of t.
def _compute_pole(x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
    return 1 / (1 + minus_t * (1 - x))


def _compute_dipole(x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
    return 1 / (1 - minus_t * np.log(x) / 2) ** 2


def _compute_core_and_cloud(x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
    """Return two Gaussians in b: a small core, and a cloud whose weight and size grow towards small x."""
    cloud_weight = 0.7 * (1 - x)
    core = np.exp(-0.4 * minus_t * (1 - x))
    cloud = np.exp(-minus_t * (1 - np.log(x)))
    return (1 - cloud_weight) * core + cloud_weight * cloud


# The names are values of --truth, and keys of the random streams.
FORMS: dict[str, Form] = {
    "factorised": _compute_factorised,
    "regge": _compute_regge,
    "diehl-kroll": _compute_diehl_kroll,
    "holographic": _compute_holographic,
    "running-power": _compute_running_power,
    "pole": _compute_pole,
    "dipole": _compute_dipole,
    "core-and-cloud": _compute_core_and_cloud,
}


@dataclass(frozen=True)
class Truth:
    """The dependence on t of a known GPD.

    Attributes:
        name: A key of `FORMS`, or a user's `FILE.py:FUNCTION`.
        slopes: The factor on |t| for each fitted function, in GeV^-2. The default is 1.
        snapshot: The contents of the user's file, so that all workers run the same code.
    """

    name: str
    slopes: Mapping[FunctionKey, float] = field(default_factory=dict)
    snapshot: Snapshot | None = None

    @property
    def form(self) -> Form:
        """The function that returns H / PDF for arrays `x` and `minus_t` of the same shape."""
        return FORMS.get(self.name) or code.load_from_snapshot(self.name, self.snapshot)


class TrueGpd(RatioModel):
    """A model with one member, whose forward limits are `pdf` and whose dependence on t is `truth`."""

    def __init__(self, pdf: Pdf, truth: Truth) -> None:
        super().__init__(pdf)
        self.truth = truth

    def compute_ratio(self, function: FunctionKey, x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
        """Return `function` over its forward limit, with the shape (1, x, minus_t).

        For a baryon, a built-in form is squared for H and cubed for E, so that it follows the quark counting rules.
        """
        slope = self.truth.slopes.get(function, 1.0)
        grid = np.meshgrid(x.clip(max=MAX_X), slope * minus_t, indexing="ij")
        power = 1 + self.card.is_baryon + (function.gpd == "E") if self.truth.name in FORMS else 1
        return np.asarray(self.truth.form(*grid), dtype=float)[None] ** power

    def compute_negative_density(self) -> np.ndarray:
        """Return by how much each quark's density in a polarised proton is below zero, in units of the tolerance."""
        deficits = [np.zeros(1)]
        for function in self.card.functions:
            if function.gpd == "E":
                density = self.density(POSITIVITY_X, POSITIVITY_B_FM, function.component)
                distortion = self.compute_distortion(POSITIVITY_X, POSITIVITY_B_FM, function.component)
                deficits.extend(compute_negative_probability(density, distortion))
        return np.concatenate(deficits)


def draw_truth(problem: Problem, truth: Truth, rng: np.random.Generator) -> TrueGpd:
    """Return a GPD of `truth` with random forward limits, which are redrawn while E makes a density negative.

    Raises:
        FitError: All of `MAX_DRAW_COUNT` draws have a negative density.
    """
    for _ in range(MAX_DRAW_COUNT):
        true_gpd = TrueGpd(draw_true_pdf(problem, rng), truth)
        if np.linalg.norm(true_gpd.compute_negative_density()) < 1:
            return true_gpd
    raise FitError(
        f"the truth {truth.name} gives a polarised proton a negative density in all {MAX_DRAW_COUNT} draws, "
        "so no fit can reproduce it"
    )


def draw_true_pdf(problem: Problem, rng: np.random.Generator | None = None) -> Pdf:
    """Return one member of the forward limits.

    Args:
        problem: The card and its PDF set.
        rng: The generator that draws the PDF from its set and the tilts of E from their priors, or None for the
            central values.
    """
    card = problem.card
    pdf = problem.create_pdf(problem.pdf.draw_members(card, 1, rng)) if rng else problem.central_pdf
    for name, component in card.components.items():
        if not component.E:
            continue
        tilts = []
        for prior in (component.E.delta, component.E.eta):
            pull = rng.standard_normal() if rng else 0
            tilts.append(np.array([prior.centre + prior.width * pull]))
        pdf = pdf.apply_tilt(name, *tilts)
    return pdf


def resolve_truth(name: str, problem: Problem) -> Truth:
    """Return a built-in truth with its slopes fitted to the data of `problem`, or a user's function unscaled.

    Args:
        name: A key of `FORMS`, or `FILE.py:FUNCTION`.
        problem: The card, its data and its PDF set.

    Raises:
        ArgumentError: `name` is neither a built-in truth nor a reference to an existing file.
        UserCodeError: The user's function fails, or does not return H / PDF.
    """
    if name in FORMS:
        return _fit_slopes(name, problem)
    path = Path(name.rpartition(":")[0])
    if not path.is_file():
        raise ArgumentError(
            f"unknown truth '{name}' ({suggest_name(name, FORMS)}); specify your own as FILE.py:FUNCTION"
        )
    truth = Truth(name, snapshot=read_snapshot(path))
    _check_user_form(truth, problem.minus_t.max())
    return truth


def _check_user_form(truth: Truth, max_minus_t: float) -> None:
    x, minus_t = np.meshgrid(KNOTS[:-1], [0, 1, max_minus_t], indexing="ij")
    with code.wrap_user_errors(truth.name):
        ratio = np.asarray(truth.form(x, minus_t), dtype=float)
    if ratio.shape != x.shape or not np.isfinite(ratio).all() or not np.allclose(ratio[:, 0], 1):
        raise UserCodeError(
            f"the truth {truth.name} must take arrays x and minus_t and return H / PDF with their shape: "
            "finite, and 1 at t = 0"
        )


def _fit_slopes(name: str, problem: Problem) -> Truth:
    """Return the built-in truth `name` with the slopes that best fit the real data and keep its densities positive."""
    pdf = draw_true_pdf(problem)
    functions = problem.card.functions
    chi2 = Chi2(problem.datasets)
    predictor = Predictor(problem.datasets)

    def create_truth(log_slopes: np.ndarray) -> Truth:
        return Truth(name, dict(zip(functions, np.exp(log_slopes).tolist(), strict=True)))

    def compute_residuals(log_slopes: np.ndarray) -> np.ndarray:
        true_gpd = TrueGpd(pdf, create_truth(log_slopes))
        predictions = predictor(true_gpd)
        data_residuals = chi2.compute_residuals(predictions, chi2.solve_shifts(predictions))
        prior_residuals = (log_slopes[1:] - log_slopes[0] - np.log(SLOPE_RATIO_MEDIAN)) / LOG_SLOPE_RATIO_WIDTH
        positivity_residuals = POSITIVITY_WEIGHT * true_gpd.compute_negative_density()
        return np.hstack([*data_residuals, prior_residuals, positivity_residuals])

    solution = least_squares(compute_residuals, np.zeros(len(functions)), bounds=LOG_SLOPE_BOUNDS, ftol=1e-6)
    return create_truth(solution.x)
