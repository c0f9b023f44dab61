"""What `run_study` and `promote_trials` return. Using these needs neither Optuna nor PyTorch."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpdml.config.promoted import PromotedTrials
from gpdml.studies.ranking import Ranking
from gpdml.studies.summary import SCORE_NAME, StudySummary
from gpdml.support.display import format_html

if TYPE_CHECKING:
    from pandas import DataFrame

NOISE_CAVEAT = (
    "stand-in: a published curve with fixed, seeded noise of its assumed errors, so that trials can be ranked; "
    "chi2 is not a goodness of fit"
)
BEST_TRIAL_COUNT = 5  # that are displayed


@dataclass(frozen=True, repr=False)
class StudyResult:
    """The study of one PDF set.

    Attributes:
        ranking: Its finished trials.
        summary: The effects of the hyperparameters on the results and on their errors.
        pdf_caveats: The caveats of its PDF set.
    """

    ranking: Ranking
    summary: StudySummary
    pdf_caveats: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<StudyResult: {self.title}>"

    @property
    def name(self) -> str:
        """The study's name in Optuna and in MLflow."""
        return self.ranking.study

    @property
    def pdf(self) -> str:
        """The name of its PDF set."""
        return self.summary.pdf

    @property
    def title(self) -> str:
        """Its name, its inputs, and the number of its trials in each state."""
        states = [trial.state for trial in self.ranking.trials]
        counts = ", ".join(f"{states.count(state)} {state}" for state in sorted(set(states)))
        return f"Study {self.name} ({self.summary.inputs}; {self.summary.recipe} recipe): {counts}"

    @property
    def trials(self) -> DataFrame:
        """A row for each trial, with its `state`, its hyperparameters and its metrics, as in MLflow's trials.csv."""
        from pandas import DataFrame

        return DataFrame(self.ranking.tabulate_trials())

    @property
    def sentences(self) -> list[str]:
        """Its findings, with the verdict first."""
        return self.summary.format_sentences()

    @property
    def caveats(self) -> list[str]:
        """All that must be stated with its numbers."""
        return [*([f"Its data hold a {NOISE_CAVEAT}."] if self.summary.stand_in else []), *self.pdf_caveats]

    @property
    def main_metrics(self) -> list[str]:
        """The names of the metrics that a table of the best trials shows."""
        quantities = [name for name in self.summary.quantities if not name.startswith("ratio")]
        names = dict.fromkeys([SCORE_NAME, "chi2", *quantities, "normalisation"])
        return [name for name in names if name in self.ranking.sorted_trials[0].values]

    def to_dict(self) -> dict[str, Any]:
        """Return what `gpdml study --json` prints for this study."""
        best = self.ranking.sorted_trials[0]
        document = {
            "study": self.name,
            "pdf": self.pdf,
            "recipe": self.summary.recipe,
            "inputs": self.summary.inputs,
            "trials": len(self.ranking.trials),
            "tied": [trial.number for trial in self.ranking.tied_trials],
            "good": [trial.number for trial in self.ranking.good_trials],
            "seed_noise": self.ranking.seed_noise,
            "best": {"trial": best.number, "params": best.params}
            | {name: best.values[name] for name in self.main_metrics},
            "sentences": self.sentences,
            "evidence": self.summary.evidence,
            "answer": self.summary.model_dump()["quantities"],
        }
        return document | {"caveat": NOISE_CAVEAT} if self.summary.stand_in else document

    def _repr_html_(self) -> str:
        from pandas import DataFrame

        best_trials = DataFrame(
            {"best trials": trial.number} | {name: trial.values[name] for name in self.main_metrics} | trial.params
            for trial in self.ranking.sorted_trials[:BEST_TRIAL_COUNT]
        )
        quantities = DataFrame(next(iter(self.summary.format_tables().values())))
        return format_html(self.title, [" ".join(self.sentences)], [quantities, best_trials], self.caveats)


@dataclass(frozen=True, repr=False)
class Promotion:
    """The trials that were promoted for one PDF set.

    Attributes:
        path: The file in studies/best/ that holds them.
        promoted: The contents of that file.
        summary: The summary of their study.
    """

    path: Path
    promoted: PromotedTrials
    summary: StudySummary

    def __repr__(self) -> str:
        return f"<Promotion: {self.title}>"

    @property
    def title(self) -> str:
        """The file, the trials' numbers and their study."""
        noun = "trials" if len(self.promoted.trials) > 1 else "trial"
        numbers = ", ".join(map(str, self.promoted.trials))
        study = f"{self.summary.study} ({self.summary.inputs})"
        return f"{self.path}: {noun} {numbers} of {study}, where {self.summary.good} fit well"

    @property
    def trials(self) -> DataFrame:
        """A row for each promoted trial, with its hyperparameters."""
        from pandas import DataFrame

        return DataFrame({"trial": number} | point.model_dump() for number, point in self.promoted.trials.items())

    def _repr_html_(self) -> str:
        return format_html(self.title, [], [self.trials], [])
