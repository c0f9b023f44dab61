"""The reader of the fits of release 0.2, whose correction D was a polynomial of 4 x 5 Chebyshev terms."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebval2d
from scipy.special import log_ndtr

from gpdml.config.card import Card, FunctionKey, PaperCard
from gpdml.config.recipes import PAPER, RECIPES
from gpdml.data.problem import Problem
from gpdml.formats.perceptrons import Perceptrons
from gpdml.models.grids import TANH_INPUT_SCALE, build_paper_inputs, count_paper_inputs
from gpdml.models.tabulated import TabulatedAnsatz, TabulatedMixture
from gpdml.physics.pdf import Pdf
from gpdml.results.band import Band, Envelope
from gpdml.results.fit import Fit
from gpdml.results.plan import BATCH_SIZE, Members
from gpdml.support.rows import split_into_chunks

# The layout of one component's parameters. The first coefficient is ln c.
COEFFICIENT_SHAPE = (4, 5)
COEFFICIENT_COUNT = 20
LOG_C_INDEX = 0
LOG_SIGMA_INDEX = 20
THETA_INDEX = 21
COMPONENT_PARAMETER_COUNT = 22
# The sources of `FUNCTION_SCALARS`. The last two are placeholders for the tilt, which only an E uses.
SCALAR_INDICES = [LOG_C_INDEX, LOG_SIGMA_INDEX, THETA_INDEX, 0, 0]
GRID_SHAPE = (41, 25)  # scores, z
MAX_LOG_SLOPE = 30


class CardWithAnyCharges(Card):
    """A card of release 0.2, which did not validate the quarks' charges."""

    as_stated: dict[str, float]

    @property
    def charges(self) -> dict[str, float]:
        """The charges as the stored card states them."""
        return self.as_stated


class PolynomialMixture(TabulatedMixture):
    """The mixture of release 0.2.

    Args:
        pdf: The members' PDFs.
        parameters: For each member, each component's 20 coefficients, ln sigma and theta; then the pion mass slope.
    """

    def __init__(self, pdf: Pdf, parameters: np.ndarray) -> None:
        member_count = len(parameters)
        self._component_parameters = parameters[:, :-1].reshape(member_count, -1, COMPONENT_PARAMETER_COUNT)
        component_scalars = self._component_parameters[..., SCALAR_INDICES].reshape(member_count, -1)
        scalars = np.column_stack([component_scalars, parameters[:, -1]])
        super().__init__(pdf, scalars, np.empty((member_count, 0, *GRID_SHAPE)))

    def _compute_log_slopes(self, function: FunctionKey, scores: np.ndarray) -> np.ndarray:
        parameters = self._component_parameters[:, self._layout.functions.index(function)]
        scores = scores[..., None]
        sigma = np.exp(parameters[:, LOG_SIGMA_INDEX, None, None])
        theta = parameters[:, THETA_INDEX, None, None]
        y = np.cos(theta) * self._grid.z - np.sin(theta) * scores
        u, v = np.broadcast_arrays(np.tanh(scores / TANH_INPUT_SCALE), np.tanh(y / TANH_INPUT_SCALE))
        coefficients = parameters[:, :COEFFICIENT_COUNT].reshape(-1, *COEFFICIENT_SHAPE)
        field = list(map(chebval2d, u, v, coefficients, strict=True))
        return (sigma * np.log(-log_ndtr(-y) / np.log(2)) + field).clip(-MAX_LOG_SLOPE, MAX_LOG_SLOPE)


class PerceptronAnsatz(TabulatedAnsatz):
    """The paper's ansatz as release 0.2 stored it. A row of `parameters` has a network's weights, and then c."""

    def __init__(self, pdf: Pdf, parameters: np.ndarray, width: int, depth: int) -> None:
        super().__init__(pdf, parameters.astype(float), np.empty(0))
        self._is_gluon = "gluon" in pdf.card.components
        self._network = Perceptrons(parameters[:, :-1], count_paper_inputs(pdf.card), width, depth)

    def _compute_network_term(self, x: np.ndarray, minus_t: np.ndarray) -> np.ndarray:
        is_interpolated = len(x) > self._x_axis.count
        nodes = self._x_axis.nodes if is_interpolated else x
        term = self._network(build_paper_inputs(self.pdf.card, nodes, minus_t)).reshape(-1, len(nodes), len(minus_t))
        if self._is_gluon:
            term = np.tanh(term) * minus_t / (1 + minus_t)
        return self._x_axis.compute_interpolation_matrix(x).T @ term if is_interpolated else term


def read_fit(manifest: dict[str, Any], arrays: dict[str, np.ndarray], read_problem: Callable[[Card], Problem]) -> Fit:
    """Return a fit of format 2.

    Args:
        manifest: The contents of its fit.json.
        arrays: The arrays of its members.npz.
        read_problem: Joins a card with the fit's copies of its data sets and PDF table.
    """
    summary = manifest["summary"]
    recipe = RECIPES[summary["recipe"]]
    settings = manifest["card"] | {"search": {}}
    charges = settings.pop("charges")
    members = Members(**arrays, table=np.empty((len(arrays["seed"]), 0)))
    if recipe.name == PAPER.name:  # The pion's two valence quarks have one GPD, so their charges have no effect.
        problem = read_problem(PaperCard.model_validate(settings))
        hyperparameters = settings["hyperparameters"]
        pdf = problem.create_pdf(members.pdf)
        ansatz = PerceptronAnsatz(pdf, members.parameters, hyperparameters["width"], hyperparameters["depth"])
        return Fit(problem, recipe, members, [ansatz], Envelope, None, summary)
    problem = read_problem(CardWithAnyCharges.model_validate(settings | {"as_stated": charges}))
    batches = [members[rows] for rows in split_into_chunks(len(members), BATCH_SIZE)]
    models = [PolynomialMixture(problem.create_pdf(batch.pdf), batch.parameters) for batch in batches]
    return Fit(problem, recipe, members, models, Band, None, summary)
