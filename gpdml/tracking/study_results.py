"""The metrics, artifacts and description of a finished study's MLflow run."""

import json
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from gpdml.report import study_plots
from gpdml.studies.ranking import Ranking
from gpdml.studies.summary import StudySummary, compare_pdf_sets
from gpdml.support.files import format_csv
from gpdml.tracking import pages

COMPARED_TRIAL_COUNT = 10


def compute_study_curves(ranking: Ranking, summary: StudySummary, first_step: float) -> dict[int, dict[str, float]]:
    """Return a study's metrics by step.

    Args:
        ranking: The study's trials.
        summary: The study's summary.
        first_step: The first trial number that has not been logged.

    Returns:
        The running minimum of the score at each complete trial's number, and the final metrics at the trial count.
    """
    scores = {trial.number: trial.score for trial in ranking.trials if trial.state == "complete"}
    running_minima = zip(scores, accumulate(scores.values(), min), strict=True)
    curves = {number: {"best_cv_chi2": score} for number, score in running_minima if number >= first_step}
    trial_count = len(ranking.trials)
    curves[trial_count] = {"trials": trial_count, **_compute_final_metrics(ranking, summary)}
    return curves


def render_study_artifacts(
    ranking: Ranking, summary: StudySummary, settings: Mapping[str, Any], label: str
) -> dict[str, bytes]:
    """Return the contents of a study's tables and figures by file name.

    Args:
        ranking: The study's trials.
        summary: The study's summary.
        settings: The study's identity.
        label: The description of the study's inputs.
    """
    rows = [row | {"inputs": label} for row in ranking.tabulate_trials()]
    columns = {}
    for name in max(rows, key=len):
        columns[name] = [row.get(name) for row in rows]
    texts = {
        "trials.csv": format_csv(columns),
        "settings.json": json.dumps(settings, indent=2),
        "answer.json": summary.model_dump_json(),
    }
    plots = {
        "history.png": study_plots.plot_history(ranking, label),
        "effects.png": study_plots.plot_effects(summary),
        "good_trials.png": study_plots.plot_good_trials(summary),
    }
    if ranking.importances:
        plots["importances.png"] = study_plots.plot_importances(ranking, label)
    artifacts = {name: text.encode() for name, text in texts.items()}
    return artifacts | {name: plot.render_png() for name, plot in plots.items()}


def get_page_tags(experiment_id: str, ranking: Ranking, run_ids: Mapping[int, str]) -> dict[str, str]:
    """Return the tags with the URLs of the best trial and of the comparison of the best ones, if any has a run.

    Args:
        experiment_id: The ID of the study's experiment.
        ranking: The study's trials.
        run_ids: The ID of each trial's run, by trial number.
    """
    sorted_run_ids = [run_ids[trial.number] for trial in ranking.sorted_trials if trial.number in run_ids]
    if not sorted_run_ids:
        return {}
    return {
        "best_trial_page": pages.get_run_url(experiment_id, sorted_run_ids[0]),
        "comparison_page": pages.get_comparison_url(experiment_id, sorted_run_ids[:COMPARED_TRIAL_COUNT]),
    }


def format_study_paragraphs(
    ranking: Ranking, summary: StudySummary, all_summaries: Sequence[StudySummary], page_tags: Mapping[str, str]
) -> list[str]:
    """Return the Markdown paragraphs of a study's description: two of text, and then a caption and a table in turn.

    Args:
        ranking: The study's trials.
        summary: The study's summary.
        all_summaries: The summaries for every PDF set of the command.
        page_tags: The result of `get_page_tags`.
    """
    verdict, *details = map(pages.escape_markdown, summary.format_sentences())
    details += map(pages.escape_markdown, compare_pdf_sets(all_summaries))
    best_trial = ranking.sorted_trials[0]
    introduction = (
        f"**{verdict}** Trial {best_trial.number} is the best, with a cross-validated χ²/N of {best_trial.score:.4f}."
    )
    if page_tags:
        introduction += (
            f" [Open it]({page_tags['best_trial_page']}), or [compare the ten best]({page_tags['comparison_page']})."
        )
    paragraphs = [introduction, " ".join(details)]
    for caption, rows in summary.format_tables().items():
        paragraphs += [pages.escape_markdown(caption), pages.format_markdown_table(rows)]
    return paragraphs


def _compute_final_metrics(ranking: Ranking, summary: StudySummary) -> dict[str, float]:
    best_trial = ranking.sorted_trials[0]
    values = {**best_trial.values, **best_trial.params, "trial": best_trial.number, "seed_noise": ranking.seed_noise}
    metrics = {f"best_{name}": float(value) for name, value in values.items() if not isinstance(value, str | None)}
    for name, importance in ranking.importances.items():
        metrics[f"importance_{name}"] = importance
    for name, quantity in summary.quantities.items():
        metrics[f"spread_{name}"] = quantity.spread / quantity.reference_scale
    return metrics
