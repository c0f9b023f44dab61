"""The inputs that determine a fit: its problem, its trials, and each member's random draws."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpdml.config.limits import DEFAULT_MEMBERS
from gpdml.config.promoted import PromotedTrials
from gpdml.config.search import Hyperparameters
from gpdml.data.problem import Problem
from gpdml.models.scalars import ScalarLayout
from gpdml.physics.pdf import Pdf
from gpdml.support.hashing import compute_hash, create_rng
from gpdml.support.rows import Rows, split_into_chunks

UNCERTAINTY_SOURCES = ("data", "PDF", "prior")
BATCH_SIZE = 50
SEED_LIMIT = 2**62
NO_NOISE = -1
DIVERGED_MESSAGE = "diverged: its loss is not finite"


@dataclass(frozen=True, eq=False)
class MemberInputs(Rows):
    """The inputs that differ between members, except their hyperparameters. The first axis of each is the members.

    Attributes:
        seed: The seed of the network.
        pdf: x f(x), as (members, the card's columns, knots).
        values: The data or pseudo-data of all data sets in order, as (members, points).
        held_out: A mask of the points that are excluded from training.
        anchors: The centres of the scalars' priors, or NaN for a member at the centre of the card's prior.
        factor_anchors: The centres of the factors' priors, in units of each factor's width.
        penalty_seed: The seed of the noise on the penalties' residuals, or `NO_NOISE`.
    """

    seed: np.ndarray
    pdf: np.ndarray
    values: np.ndarray
    held_out: np.ndarray
    anchors: np.ndarray
    factor_anchors: np.ndarray
    penalty_seed: np.ndarray

    @classmethod
    def create_central(cls, problem: Problem, seeds: np.ndarray) -> MemberInputs:
        """Return one member for each of `seeds`, with the real data, the central PDF and no draw from the prior."""
        rows = (
            problem.pdf.central(problem.card),
            problem.values,
            np.zeros(len(problem.values), bool),
            np.nan * ScalarLayout(problem.card).centres,
            np.zeros(len(problem.factors)),
            np.array(NO_NOISE),
        )
        return cls(seeds, *(np.broadcast_to(row, (len(seeds), *row.shape)) for row in rows))


@dataclass(frozen=True, eq=False)
class MemberGroup:
    """Members that share hyperparameters. A batch holds any number of groups.

    Attributes:
        hyperparameters: The hyperparameters of all its members.
        member_inputs: Each member's own inputs.
    """

    hyperparameters: Hyperparameters
    member_inputs: MemberInputs


@dataclass(frozen=True, eq=False)
class Members(Rows):
    """Trained members, as members.npz stores them (see docs/fits.md). The first axis of each array is the members.

    Attributes:
        trial: The number of the trial whose hyperparameters the member has.
        seed: The seed of the network.
        pdf: x f(x), as (members, the card's columns, knots).
        parameters: The model's scalars.
        table: The model on a fine grid.
        gluon_factor: The factor from the member's own PDF to the data on A_g, or NaN without such data.
        further_steps: The number of the solver's steps after Adam's.
        failure: A description of the check that the member failed, or "".
        curves: Records of the step and the logged metrics, as (members, logged steps).
    """

    trial: np.ndarray
    seed: np.ndarray
    pdf: np.ndarray
    parameters: np.ndarray
    table: np.ndarray
    gluon_factor: np.ndarray
    further_steps: np.ndarray
    failure: np.ndarray
    curves: np.ndarray


@dataclass(frozen=True, eq=False)
class FitPlan:
    """The specification of a fit before training.

    Attributes:
        problem: The card, the data sets and the PDF table.
        promoted: The trials whose hyperparameters the members use.
        ensemble_size: The requested number of members.
        seed: The seed of all random draws.
        varied_sources: The `UNCERTAINTY_SOURCES` that vary between members. Any other stays at its central value.
    """

    problem: Problem
    promoted: PromotedTrials
    ensemble_size: int = DEFAULT_MEMBERS
    seed: int = 0
    varied_sources: Collection[str] = UNCERTAINTY_SOURCES

    @property
    def member_count(self) -> int:
        """The number of members. The paper's recipe has three, for the central PDF and its ±1 sigma."""
        return self.problem.recipe.fixed_member_count or self.ensemble_size

    @cached_property
    def trials(self) -> Mapping[int, Hyperparameters]:
        """The hyperparameters by trial number. Only the first trial is used unless the prior is varied."""
        search = self.problem.card.search
        trials = [(number, search.complete_point(point)) for number, point in self.promoted.trials.items()]
        is_prior_varied = self.problem.recipe.samples_posterior and "prior" in self.varied_sources
        return dict(trials if is_prior_varied else trials[:1])

    @property
    def name(self) -> str:
        """The default name of the fit's directory in results/."""
        return self.problem.recipe.format_fit_name(self.problem.card.name, self.problem.pdf.name)

    @property
    def settings(self) -> dict[str, Any]:
        """All inputs that determine the fit, except its data and its PDF table."""
        card_settings = self.problem.card.dump_settings("format", "pdfs", "data", "folds", "sampler", "search")
        return card_settings | {
            "code": self.problem.code_hashes,
            "trials": {number: point.model_dump() for number, point in self.trials.items()},
            "members": self.member_count,
            "seed": self.seed,
        }

    @property
    def hash(self) -> str:
        """The hash of the data, the PDF table and the `settings`."""
        return compute_hash(self.problem.dataset_hashes, self.problem.pdf.hash, self.settings)

    @property
    def batches(self) -> list[slice]:
        """The slices of members that are trained together."""
        return split_into_chunks(self.member_count, BATCH_SIZE)

    @cached_property
    def member_trials(self) -> np.ndarray:
        """Each member's trial number. Consecutive members share a trial, so that groups are large."""
        trial_indices = np.arange(self.member_count) * len(self.trials) // self.member_count
        return np.array(list(self.trials))[trial_indices]

    @cached_property
    def member_inputs(self) -> MemberInputs:
        """Each member's own seed, pseudo-data, PDF and anchors."""
        if self.problem.recipe.samples_posterior:
            return self._draw_member_inputs()
        inputs = MemberInputs.create_central(self.problem, np.full(self.member_count, self.seed))
        pdf_shifts = np.multiply.outer([0, 1, -1], self.problem.pdf.compute_error(self.problem.card))
        return replace(inputs, pdf=inputs.pdf + pdf_shifts)

    def draw_complete_pdfs(self) -> list[Pdf]:
        """Return each batch's PDFs including the sea and the gluon, from the same draws as `member_inputs`."""
        card = self.problem.card
        placeholder = next(iter(card.components.values())).model_copy(update={"E": None})
        components = card.components | {name: card.components.get(name, placeholder) for name in ("sea", "gluon")}
        problem = replace(self.problem, card=card.model_copy(update={"components": components}))
        pdfs = replace(self, problem=problem).member_inputs.pdf
        return [problem.create_pdf(pdfs[batch]) for batch in self.batches]

    def get_groups(self, batch: slice) -> dict[int, MemberGroup]:
        """Return the members of `batch`, by trial number."""
        trials = self.member_trials[batch]
        inputs = self.member_inputs[batch]
        return {
            trial: MemberGroup(self.trials[trial], inputs[trials == trial]) for trial in dict.fromkeys(trials.tolist())
        }

    def _draw_member_inputs(self) -> MemberInputs:
        card = self.problem.card
        seeds = create_rng("networks", self.seed, card.name).integers(SEED_LIMIT, size=self.member_count)
        inputs = MemberInputs.create_central(self.problem, np.full(self.member_count, seeds[0]))
        if "data" in self.varied_sources:
            values = inputs.values + self._draw_data_noise()
            inputs = replace(inputs, values=values, factor_anchors=self._draw_factor_anchors())
        if "PDF" in self.varied_sources:
            pdfs = self.problem.pdf.draw_members(card, self.member_count, create_rng("pdf", self.seed))
            inputs = replace(inputs, pdf=pdfs)
        if "prior" in self.varied_sources:
            anchors = ScalarLayout(card).draw_anchors(self.member_count, self.seed)
            inputs = replace(inputs, seed=seeds, anchors=anchors, penalty_seed=seeds)
        return inputs

    def _draw_data_noise(self) -> np.ndarray:
        """Return the noise of the pseudo-data, as (members, points)."""
        noise = [
            dataset.draw_noise(self.member_count, create_rng("data", self.seed, dataset.name))
            for dataset in self.problem.datasets
        ]
        return np.hstack(noise)

    def _draw_factor_anchors(self) -> np.ndarray:
        """Return standard normal anchors, as (members, factors). They are zero for the factor of a series."""
        factors = self.problem.factors
        draws = [create_rng("factor", self.seed, factor.name).standard_normal(self.member_count) for factor in factors]
        return np.reshape(draws, (-1, self.member_count)).T * [factor.series is None for factor in factors]


def convert_to_records(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return `columns`, which have one shape, as a structured array with a float64 field for each."""
    return np.asarray(np.rec.fromarrays(list(columns.values()), [(name, "f8") for name in columns]))
