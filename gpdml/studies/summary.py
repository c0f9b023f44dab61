"""A study's summary: the effect of each hyperparameter on the results and their errors, over the good trials."""

import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from gpdml.config import workspace
from gpdml.config.recipes import RECIPES
from gpdml.studies.effects import Effects, select_significant_effects
from gpdml.support import outputs
from gpdml.support.files import read_text

logger = logging.getLogger(__name__)

SUMMARY_DIRECTORY_NAME = "studies"  # in results/, with the summary of the last study of each card's own settings
SCORE_NAME = "cv_chi2"
PROFILE_DECIMALS = 4
VALUE_CHANGE_THRESHOLD = 0.5  # A larger change of a value, in units of its error, is reported as relevant.
LOG_ERROR_CHANGE_THRESHOLD = 0.1  # A larger change of ln(error) is reported as relevant.
MIN_INDISTINGUISHABLE_FRACTION = 0.8  # of the complete trials that are good, if the data cannot distinguish them
RESULTS_CAPTION = (
    "Each quantity has its median over the trials that fit well. Its spread is their standard deviation, and its seed "
    "noise is that of one trial when only the seeds change."
)
VALUE_EFFECTS_CAPTION = (
    "Each quantity moves this far as a hyperparameter goes from its lowest value to its highest, by a linear fit. The "
    "move is in {}, and the score's is in total χ². A * marks one of over three times its uncertainty."
)
ABSOLUTE_UNITS_TEXT = "its own units, as the paper's recipe has no error of the data"
ERROR_EFFECTS_CAPTION = "Each quantity's error changes by this share, over the same span."
VERDICTS = {  # by whether the values change, and whether the errors change
    (True, True): "The hyperparameters change both the values and their errors.",
    (True, False): "The hyperparameters change the values, but hardly their errors.",
    (False, True): "The hyperparameters change the errors, but hardly the values.",
    (False, False): "The hyperparameters hardly change the values or their errors.",
}


class Quantity(BaseModel):
    """The statistics of one metric over the good trials, in the metric's units.

    Attributes:
        title: The metric's name in text.
        unit: Its unit in text, which may be empty.
        median: Its median.
        spread: Its standard deviation.
        seed_noise: Its standard deviation for one trial when only the seeds change.
        error: The median of the trials' errors, or None with the paper's recipe. For the score it is one unit of
            total χ².
        effects: The hyperparameters' effects on the value.
        error_effects: Their effects on ln(error).
    """

    title: str
    unit: str
    median: float
    spread: float
    seed_noise: float
    error: float | None
    effects: Effects
    error_effects: Effects

    @property
    def reference_scale(self) -> float:
        """The scale by which changes are divided: `error`, or 1 if there is none."""
        return self.error or 1.0

    def format_change(self, change: float, sign: str = "+") -> str:
        """Format `change` in units of `error`, or in `unit` if there is none. `sign` is the format's sign option."""
        if self.error:
            return f"{change / self.error:{sign}z.2f} of its error"
        return f"{change:{sign}.2g} {self.unit}".strip()


class _Effect(NamedTuple):
    """A significant effect of one hyperparameter on a quantity's value or on its ln(error)."""

    quantity: Quantity
    hyperparameter: str
    change: float

    @property
    def relative_size(self) -> float:
        return abs(self.change) / self.quantity.reference_scale


class Profiles(BaseModel):
    """One component as a function of x, at one value of t.

    Attributes:
        x: The values of x.
        minus_t: The value of -t, in GeV².
        pdf: H(x, 0), of shape (x,).
        trials: H / PDF of a subset of the good trials, of shape (trials, x).
        band: The median H / PDF of the good trials plus -1, 0 and 1 times their median error, of shape (3, x). It is
            None if the recipe gives no errors.
    """

    x: list[float]
    minus_t: float
    pdf: list[float]
    trials: list[list[float]]
    band: list[list[float]] | None


class StudySummary(BaseModel):
    """The result of a study, as it is stored in Optuna and in JSON files.

    Attributes:
        format: The version of the stored format.
        study: The study's name.
        card: The name of its run card.
        recipe: The name of its recipe.
        pdf: The name of its PDF set.
        inputs: The label of its problem.
        settings: The hash of its identity without the PDF set and the seed.
        stand_in: Whether its data include a stand-in.
        sees_x: Whether any of its data constrain how the dependence on t varies with x.
        data: The hash of each data set, by name.
        trials: The number of finished trials.
        complete: The number of complete trials.
        good: The number of good trials.
        margin: The most by which a good trial's total cross-validated χ² may exceed the best trial's.
        unphysical: The number of good trials whose GPD is unphysical at some point.
        missed_chi2: The best trial's χ²/N if it is a poor fit, and otherwise None.
        evidence: The lowest -2 ln Z of any trial, or None if the recipe gives no evidence.
        spans: The change of the hyperparameter as text, by the name of each effect.
        preferences: Descriptions of the hyperparameter values that score significantly better than others.
        quantities: The statistics of the score and of each physics result, by metric name.
        profiles: The profiles in x, by component.
    """

    format: Literal[3]
    study: str
    card: str
    recipe: str
    pdf: str
    inputs: str
    settings: str
    stand_in: bool
    sees_x: bool
    data: dict[str, str]
    trials: int
    complete: int
    good: int
    margin: float
    unphysical: int
    missed_chi2: float | None
    evidence: float | None
    spans: dict[str, str]
    preferences: list[str]
    quantities: dict[str, Quantity]
    profiles: dict[str, Profiles]

    @property
    def physics_quantities(self) -> list[Quantity]:
        """All quantities except the score."""
        return [quantity for name, quantity in self.quantities.items() if name != SCORE_NAME]

    @property
    def has_errors(self) -> bool:
        """Whether the results have errors, which the paper's recipe does not give."""
        return any(quantity.error for quantity in self.physics_quantities)

    @property
    def has_effects(self) -> bool:
        """Whether there were enough good trials to estimate the hyperparameters' effects."""
        return bool(self.quantities[SCORE_NAME].effects)

    def format_sentences(self) -> list[str]:
        """Return the summary as sentences, with the verdict first."""
        sentences = []
        if self.missed_chi2:
            sentences.append(f"No trial describes the data: the best has χ²/N = {self.missed_chi2:.3g}.")
        if not self.has_effects:
            sentences.append("Too few different trials fit well to tell what the hyperparameters do; run more trials.")
        elif self.has_errors:
            sentences += self._describe_effects()
        else:
            sentences += self._describe_effects_without_errors()
        sentences += self._describe_preferences()
        if self.unphysical:
            sentences.append(f"Of the trials that fit well, {self.unphysical} are unphysical in places.")
        if self.evidence is not None:
            sentences.append(f"The best evidence is -2 ln Z = {self.evidence:.1f}; on the same data, lower is better.")
        return sentences

    def format_tables(self) -> dict[str, list[dict[str, str]]]:
        """Return the rows of the tables of results, effects on values and effects on errors, by caption.

        A table without rows is omitted.
        """
        quantities = self.quantities.values()
        result_rows = [_format_result_row(quantity, self.has_errors) for quantity in quantities]
        value_rows = [_format_value_effects_row(quantity) for quantity in quantities if quantity.effects]
        error_rows = [_format_error_effects_row(quantity) for quantity in quantities if quantity.error_effects]
        units = "units of its error" if self.has_errors else ABSOLUTE_UNITS_TEXT
        tables = {
            RESULTS_CAPTION: result_rows,
            VALUE_EFFECTS_CAPTION.format(units): value_rows,
            ERROR_EFFECTS_CAPTION: error_rows,
        }
        return {caption: rows for caption, rows in tables.items() if rows}

    def _describe_effects(self) -> Iterator[str]:
        value_effects = []
        error_effects = []
        for quantity in self.physics_quantities:
            value_effects += _list_significant_effects(quantity, quantity.effects)
            error_effects += _list_significant_effects(quantity, quantity.error_effects)
        error_effects = [effect for effect in error_effects if abs(effect.change) > LOG_ERROR_CHANGE_THRESHOLD]
        most_scattered = max(self.physics_quantities, key=_compute_relative_spread)
        relative_changes = [effect.relative_size for effect in value_effects]
        max_relative_change = max([_compute_relative_spread(most_scattered), *relative_changes])
        yield VERDICTS[max_relative_change > VALUE_CHANGE_THRESHOLD, bool(error_effects)]
        if error_effects:
            quantity, name, change = max(error_effects, key=lambda effect: abs(effect.change))
            span = self._describe_span(name)
            yield f"The error of {quantity.title} changes most: by {math.expm1(change):+.0%} {span}."
        if value_effects:
            quantity, name, change = max(value_effects, key=lambda effect: effect.relative_size)
            span = self._describe_span(name)
            yield f"Among the values, {quantity.title} moves most: by {quantity.format_change(change)} {span}."
        yield _describe_spread(most_scattered)

    def _describe_effects_without_errors(self) -> Iterator[str]:
        quantities = self.physics_quantities
        affected_titles = [quantity.title for quantity in quantities if select_significant_effects(quantity.effects)]
        if affected_titles:
            yield f"The hyperparameters change {_join_phrases(affected_titles)}."
        else:
            yield "No hyperparameter has a clear effect."
        main_quantity = quantities[0]
        effects = _list_significant_effects(main_quantity, main_quantity.effects)
        effects.sort(key=lambda effect: -abs(effect.change))
        if effects:
            phrases = [
                f"by {main_quantity.format_change(effect.change)} {self._describe_span(effect.hyperparameter)}"
                for effect in effects
            ]
            yield f"They move {main_quantity.title} {_join_phrases(phrases)}."
        yield _describe_spread(main_quantity)

    def _describe_preferences(self) -> Iterator[str]:
        count_clause = (
            f"{self.good} of {self.complete} complete trials fit well, "
            f"with a total cross-validated χ² within {self.margin:.0f} of the best."
        )
        if not self.has_effects or self.missed_chi2:
            yield f"So far, {count_clause}"
        elif self.preferences or self.good < MIN_INDISTINGUISHABLE_FRACTION * self.complete:
            yield f"The data tell the trials apart: {count_clause}"
            yield f"They choose {_join_phrases(self.preferences) or 'no value of any one hyperparameter clearly'}."
        else:
            yield f"The data cannot tell the trials apart: {count_clause}"
            x_clause = "" if self.sees_x else ", which is a smooth fall with |t| and nothing of its change with x"
            yield f"Nearly every network tried can follow all that the data measure{x_clause}."

    def _describe_span(self, effect_name: str) -> str:
        hyperparameter = effect_name.partition("=")[0]
        return f"as {hyperparameter} goes {self.spans[effect_name]}"


def save_study_summaries(summaries: Sequence[StudySummary]) -> None:
    """Write each summary to results/studies/, in place of the previous one of its card, recipe and PDF set."""
    for summary in summaries:
        stem = RECIPES[summary.recipe].format_fit_name(summary.card, summary.pdf)
        outputs.write_file(_get_summary_directory() / f"{stem}.json", summary.model_dump_json(), force=True)


def load_study_summaries() -> list[StudySummary]:
    """Return the summaries of the promoted studies, followed by those that `save_study_summaries` wrote.

    A file that is not a summary of the current format is skipped with a warning.
    """
    promoted_paths = workspace.find_files("studies/best", "*.json").values()
    latest_paths = sorted(_get_summary_directory().glob("*.json"))
    summaries = [_read_summary(path) for path in (*promoted_paths, *latest_paths)]
    return [summary for summary in summaries if summary]


def compare_pdf_sets(summaries: Sequence[StudySummary]) -> list[str]:
    """Return one sentence for each summary after the first, on how its medians differ from those of the first."""
    return [_compare_summaries(summaries[0], summary) for summary in summaries[1:]]


def _compare_summaries(baseline: StudySummary, summary: StudySummary) -> str:
    pdf_change = f"{baseline.pdf} to {summary.pdf}"
    if summary.settings != baseline.settings:
        return f"From {pdf_change} the studies also differ in their data or settings, so they are not compared."
    # A summary that an earlier release stored may have fewer quantities.
    medians = {quantity.title: quantity.median for quantity in summary.physics_quantities}
    references = [reference for reference in baseline.physics_quantities if reference.title in medians]
    shifts = [(reference, medians[reference.title] - reference.median) for reference in references]
    largest_shift = max(shifts, key=lambda shift: abs(shift[1]) / shift[0].reference_scale)
    phrases = dict.fromkeys(
        f"{quantity.title} by {quantity.format_change(change)}" for quantity, change in (shifts[0], largest_shift)
    )
    return f"Going from {pdf_change} moves {', and most of all '.join(phrases)}."


def _get_summary_directory() -> Path:
    return workspace.get_results_directory() / SUMMARY_DIRECTORY_NAME


def _read_summary(path: Path) -> StudySummary | None:
    try:
        return StudySummary.model_validate_json(read_text(path))
    except ValidationError:
        logger.warning(f"Note: {path} is not a study summary of the current format, and is skipped; rerun that study.")
        return None


def _list_significant_effects(quantity: Quantity, effects: Effects) -> list[_Effect]:
    return [_Effect(quantity, name, change) for name, change in select_significant_effects(effects).items()]


def _compute_relative_spread(quantity: Quantity) -> float:
    return quantity.spread / quantity.reference_scale


def _describe_spread(quantity: Quantity) -> str:
    spread = quantity.format_change(quantity.spread, sign="")
    noise = quantity.format_change(quantity.seed_noise, sign="")
    return f"Over the trials that fit well, {quantity.title} scatters by {spread}, and by {noise} with the seeds alone."


def _format_title_with_unit(quantity: Quantity) -> str:
    return f"{quantity.title} ({quantity.unit})" if quantity.unit else quantity.title


def _format_result_row(quantity: Quantity, has_errors: bool) -> dict[str, str]:
    row = {"quantity": _format_title_with_unit(quantity), "median": f"{quantity.median:.4g}"}
    if has_errors:
        row["error"] = f"{quantity.error:.2g}"
    row["spread"] = f"{quantity.spread:.2g}"
    row["seed noise"] = f"{quantity.seed_noise:.2g}"
    return row


def _format_value_effects_row(quantity: Quantity) -> dict[str, str]:
    title = quantity.title if quantity.error else _format_title_with_unit(quantity)
    format_spec = "+z.2f" if quantity.error else "+.2g"
    cells = {
        name: format(change / quantity.reference_scale, format_spec) for name, (change, _) in quantity.effects.items()
    }
    return {"quantity": title} | _mark_significant_cells(cells, quantity.effects)


def _format_error_effects_row(quantity: Quantity) -> dict[str, str]:
    cells = {name: f"{math.expm1(change):+z.0%}" for name, (change, _) in quantity.error_effects.items()}
    return {"error of": quantity.title} | _mark_significant_cells(cells, quantity.error_effects)


def _mark_significant_cells(cells: dict[str, str], effects: Effects) -> dict[str, str]:
    return cells | {name: f"{cells[name]}*" for name in select_significant_effects(effects)}


def _join_phrases(phrases: Sequence[str]) -> str:
    """Return `phrases` in the form "a, b and c"."""
    leading_phrases = ", ".join(phrases[:-1])
    return " and ".join(filter(None, [leading_phrases, *phrases[-1:]]))
