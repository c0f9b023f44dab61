"""Promotion of a study's good trials to the hyperparameters of the final fits."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpdml.config import code, workspace
from gpdml.config.card import Card
from gpdml.config.promoted import PromotedTrials, describe_conflicts, get_promoted_path
from gpdml.config.recipes import RECIPES
from gpdml.config.search import Hyperparameters, SearchSpace
from gpdml.data import pdf_sets, selection
from gpdml.data.problem import create_problems
from gpdml.studies.databases import get_optuna_database_path
from gpdml.studies.ranking import Ranking, Trial
from gpdml.studies.spec import StudySpec
from gpdml.studies.store import StudyStore
from gpdml.studies.study import FORMAT_VERSION, SharedStudy
from gpdml.studies.summary import StudySummary
from gpdml.support import outputs
from gpdml.support.errors import ArgumentError, DataError, FitError, GpdmlError, suggest_name
from gpdml.support.files import check_writable

logger = logging.getLogger(__name__)

MAX_PROMOTED_TRIALS = 8
SIGNIFICANT_DIGITS = 5
# Sections of a study's identity. A difference from the card needs `force` in the first, and is logged in the second.
INPUT_SECTIONS = ("data", "pdf", "network", "penalties", "code")
SETTING_SECTIONS = ("components", "training")


def promote_studies(
    card: Card,
    pdfs: Sequence[str] = (),
    *,
    data: Sequence[str] = (),
    add_data: Sequence[str] = (),
    name: str | None = None,
    storage: str | None = None,
    force: bool = False,
) -> dict[Path, tuple[PromotedTrials, StudySummary]]:
    """Write the promoted trials and the summary of one study for each PDF set to studies/best/.

    Args:
        card: The run card of the studies.
        pdfs: The names of the PDF sets. The default is every set that has a study.
        data: The data sets that the studies had in place of the card's.
        add_data: The data sets that the studies had in addition.
        name: A study's full name, or the `--name` with which it was run. The default is the study that was run last.
        storage: The URL of Optuna's database. The default is the workspace's.
        force: Whether to promote a study whose inputs differ from the card's, or whose best trial is a poor fit.

    Returns:
        The promoted trials and the study's summary, by the path of each YAML file.

    Raises:
        GpdmlError: If any of the studies is missing or cannot be promoted. No file is written in that case.
    """
    if storage is None and not get_optuna_database_path().exists():
        raise ArgumentError(f"this workspace has no study; {_suggest_study_command(card)}")
    studies = _find_latest_studies(StudyStore(storage), card, pdfs, name)
    promotions = {}
    for pdf, study in studies.items():
        differences = _compare_inputs(card, pdf, data, add_data, study)
        path = workspace.find_root() / get_promoted_path(card, pdf)
        promotions[path] = _prepare_promotion(card, pdf, study, differences, force)
    for path in promotions:
        check_writable(path.parent)
        outputs.check_file_unmodified(path)
        outputs.check_file_unmodified(path.with_suffix(".json"))
    for path, (promoted, summary) in promotions.items():
        promoted.write(path, f"Written by `gpdml promote` from a study of {summary.inputs}.")
        outputs.write_file(path.with_suffix(".json"), summary.model_dump_json())
    return promotions


def select_diverse_trials(trials: Sequence[Trial], space: SearchSpace, count: int = MAX_PROMOTED_TRIALS) -> list[Trial]:
    """Return up to `count` of `trials`, evenly spaced in log λ and otherwise as far apart in `space` as possible."""
    positions = np.array([_get_positions(trial, space) for trial in trials])
    log_lambda = np.log([trial.params["lambda"] for trial in trials])
    count = min(count, len(trials))
    tolerance = np.ptp(log_lambda) / (4 * count)  # about a quarter of the targets' spacing
    selected_indices: list[int] = []
    for target in np.linspace(log_lambda.min(), log_lambda.max(), count):
        deviations = np.abs(log_lambda - target)
        deviations[selected_indices] = np.inf
        candidate_indices = np.flatnonzero(deviations <= max(deviations.min(), tolerance))
        distances = np.linalg.norm(positions[candidate_indices, None] - positions[selected_indices], axis=2)
        nearest_distances = distances.min(1, initial=np.inf)
        selected_indices.append(int(candidate_indices[nearest_distances.argmax()]))
    return [trials[index] for index in selected_indices]


def _get_positions(trial: Trial, space: SearchSpace) -> list[float]:
    return [dimension.get_position(trial.params[name]) for name, dimension in space.dimensions.items()]


def _find_latest_studies(
    store: StudyStore, card: Card, pdfs: Sequence[str], name: str | None
) -> dict[str, SharedStudy]:
    """Return the study of `card` that was run last for each PDF set, among those that match `name` if it is set."""
    descriptions = store.load_descriptions()
    names_by_pdf, hints = _match_studies(descriptions, card, name)
    missing_pdfs = [pdf for pdf in pdfs if pdf not in names_by_pdf]
    if missing_pdfs or not names_by_pdf:
        advice = _suggest_study_command(card)
        if name and not (hints or names_by_pdf or name in descriptions):
            advice = suggest_name(name, descriptions)
        name_clause = f" named {name}" if name else ""
        missing_pdf = missing_pdfs[0] if missing_pdfs else "any PDF set"
        message = f"found no {card.name} study of the {card.recipe} recipe{name_clause} for {missing_pdf}"
        raise ArgumentError("; ".join([message, *sorted(hints), advice]))
    return {pdf: SharedStudy(store, names_by_pdf[pdf]) for pdf in pdfs or sorted(names_by_pdf)}


def _match_studies(
    descriptions: Mapping[str, dict[str, Any]], card: Card, name: str | None
) -> tuple[dict[str, str], set[str]]:
    """Return the name of the last matching study by PDF set, and hints on why other studies were skipped."""
    names_by_pdf = {}
    hints = set()
    for study_name, description in descriptions.items():
        identity = description["identity"]
        if description["format_version"] != FORMAT_VERSION:
            hints.add(f"studies of format {description['format_version']}, not {FORMAT_VERSION}, are of another model")
            continue
        [pdf] = identity["pdf"]
        recipe = RECIPES[identity["recipe"]]
        is_name_match = not name or study_name in (name, f"{name}-{recipe.format_fit_name(card.name, pdf)}")
        if identity["card"] != card.name or not is_name_match:
            continue
        if recipe.name == card.recipe.name:
            names_by_pdf[pdf] = study_name
        else:
            hints.add(f"a study of the {recipe} recipe needs --recipe {recipe}")
    return names_by_pdf, hints


def _suggest_study_command(card: Card) -> str:
    return f"run `gpdml study {card.name}{card.recipe.command_option}` first"


def _prepare_promotion(
    card: Card, pdf: str, study: SharedStudy, differences: Mapping[str, str], force: bool
) -> tuple[PromotedTrials, StudySummary]:
    """Validate `study`, and return its promoted trials and its summary without writing them."""
    ranking, summary = study.load_conclusion()
    if summary is None:
        raise FitError(f"no trial of '{study.name}' passed the checks; run more --trials")
    for error in _list_promotion_errors(study, summary, differences):
        if not force:
            raise ArgumentError(
                f"{error}. Nothing was written; run a study of the current inputs, or pass --force to promote this one"
            )
        logger.warning(f"Warning: {error}.")
    trials = _select_hyperparameters(card, study, ranking)
    promoted = PromotedTrials(
        study=study.name,
        study_run=study.get_user_attribute("run"),
        pdf=pdf,
        data=summary.data,
        code=code.select_user_hashes(study.identity["code"]),
        trials=trials,
    )
    conflicts = describe_conflicts(card, promoted)
    if conflicts:
        logger.warning(
            f"Note: the {card.name} card, which fits use, differs from the trials of '{study.name}': {conflicts}."
        )
    return promoted, summary


def _select_hyperparameters(card: Card, study: SharedStudy, ranking: Ranking) -> dict[int, Hyperparameters]:
    """Return the hyperparameters to promote, by trial number."""
    if card.recipe.samples_posterior:
        space = SearchSpace.model_validate(study.identity["search"])
        trials = select_diverse_trials(ranking.good_trials, space)
        return {trial.number: _round_hyperparameters(trial.params) for trial in trials}
    # The paper's results depend on the step count, so it is promoted even if it was not searched.
    best_trial = ranking.sorted_trials[0]
    parameters = {"steps": study.identity["training"]["steps"]} | best_trial.params
    return {best_trial.number: _round_hyperparameters(parameters)}


def _list_promotion_errors(study: SharedStudy, summary: StudySummary, differences: Mapping[str, str]) -> list[str]:
    """Return the reasons to reject `study` unless it is forced, and log the settings that differ from the card's."""
    errors = []
    input_differences = "; ".join(differences[section] for section in INPUT_SECTIONS if section in differences)
    if input_differences:
        errors.append(f"the study '{study.name}' has other inputs than the pipeline's: {input_differences}")
    setting_differences = "; ".join(differences[section] for section in SETTING_SECTIONS if section in differences)
    if setting_differences:
        logger.warning(f"Note: '{study.name}' differs from the card in {setting_differences}. Fits use the card's.")
    if summary.missed_chi2:
        errors.append(
            f"the best trial of '{study.name}' does not describe its data: chi2/N = {summary.missed_chi2:.3g}"
        )
    return errors


def _compare_inputs(
    card: Card, pdf: str, data: Sequence[str], add_data: Sequence[str], study: SharedStudy
) -> dict[str, str]:
    """Return the differences between the inputs of `study` and those of `card` with these data, by section."""
    if pdf not in pdf_sets.find_pdf_tables():
        raise DataError(f"the study '{study.name}' uses the PDF set '{pdf}', which is not in this workspace; import it")
    try:
        [problem] = create_problems(card, selection.select_datasets(card, data, add_data), [pdf])
        return StudySpec(problem, study.identity["seed"]).describe_differences(study.identity)
    except GpdmlError as error:
        return {"data": f"the pipeline's inputs cannot be fitted, as {error}"}


def _round_hyperparameters(parameters: dict[str, Any]) -> Hyperparameters:
    """Round the floats, because DVC's lock file can change the 17th digit, and DVC then reruns the fit every time."""
    rounded_floats = {
        name: float(f"{value:.{SIGNIFICANT_DIGITS}g}") for name, value in parameters.items() if isinstance(value, float)
    }
    return Hyperparameters.model_validate(parameters | rounded_floats)
