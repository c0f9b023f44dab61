"""Figures of a study's trials and of its summary. Every `gpdml study` draws them, so they have few panels."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from gpdml.report.drawing import EXTRAPOLATED, LEVEL_COLUMNS, Legend, create_point_rows, draw_curves, draw_dot_plot
from gpdml.report.labels import PDF_RATIO_LABEL, format_title
from gpdml.report.plots import Plot
from gpdml.studies.ranking import Ranking
from gpdml.studies.summary import SCORE_NAME, StudySummary

MAX_CHI2_EXCESS = 1e3
LABELLED_RESULT_COUNT = 3  # A legend names only the results with the largest changes.


def plot_history(ranking: Ranking, inputs: str) -> Plot:
    """Return the score of every trial, with the label `inputs` as the title.

    A pruned trial has its last score, and a diverged trial is drawn at `MAX_CHI2_EXCESS`.
    """
    best_score = ranking.sorted_trials[0].score
    trials = pd.DataFrame(
        {"trial": trial.number, "state": trial.state, "score": trial.score} for trial in ranking.trials
    )
    trials = trials.sort_values("state", kind="stable")
    excess = np.fmin((trials["score"] - best_score) * ranking.held_out_count, MAX_CHI2_EXCESS)
    rows = create_point_rows(
        excess,
        title=f"{inputs}\nThe best χ²/N is {best_score:.4f}.",
        quantity="cross-validated χ² above the best",
        label=trials.groupby("state")["state"].transform(lambda states: f"{len(states)} {states.name}"),
        trial=trials["trial"],
        inputs=inputs,
    )
    return Plot.from_panels([[rows]], _draw_history)


def _draw_history(rows: pd.DataFrame, axes: Axes) -> Legend:
    axes.set_yscale("symlog")
    axes.yaxis.set_major_formatter("{x:g}")
    return draw_curves(rows, axes, "trial")


def plot_importances(ranking: Ranking, inputs: str) -> Plot:
    """Return the fraction of the score's variance that each hyperparameter explains, with `inputs` as the title."""
    has_effect = any(ranking.importances.values())
    title = inputs if has_effect else f"{inputs}\nNo hyperparameter has a significant effect."
    columns = {"title": title, "quantity": "explained fraction of the score's variance", "label": "", "inputs": inputs}
    rows = create_point_rows([*ranking.importances.values()], **columns, row=[*ranking.importances])
    return Plot.from_panels([[rows]], partial(draw_dot_plot, guides=[0, 1]))


def plot_effects(summary: StudySummary) -> Plot:
    """Return the effect of each hyperparameter on the score, on the results and on their errors."""
    panels = []
    for _, rows in _tabulate_effects(summary).groupby("quantity", sort=False):
        max_changes = rows["change"].abs().groupby(rows["result"]).max()
        labelled_results = max_changes.nlargest(LABELLED_RESULT_COUNT).index
        labels = rows["result"].where(rows["result"].isin(labelled_results), "other results")
        columns = rows[["quantity", "result", "row"]].assign(title=summary.inputs, label=labels, inputs=summary.inputs)
        panels.append([create_point_rows(rows["change"], rows["noise"].to_numpy(), **columns)])
    return Plot.from_panels(panels, partial(draw_dot_plot, guides=[0]), columns=3)


def _tabulate_effects(summary: StudySummary) -> pd.DataFrame:
    records = []
    for name, quantity in summary.quantities.items():
        if name == SCORE_NAME:
            axis_label = "change in the cross-validated χ²"
            unit = quantity.reference_scale
        elif quantity.error:
            axis_label = "change in a result / its error"
            unit = quantity.error
        else:  # The paper's recipe gives no errors.
            axis_label = "change in a result (%)"
            unit = abs(quantity.median) / 100
        baselines = {"spread of the trials": (quantity.spread, 0.0), "seed noise": (quantity.seed_noise, 0.0)}
        for row_name, (change, noise) in (quantity.effects | baselines).items():
            records.append((axis_label, quantity.title, row_name, change / unit, noise / unit))
        for row_name, (change, noise) in quantity.error_effects.items():
            records.append(("change in ln(error)", quantity.title, row_name, change, noise))
    return pd.DataFrame(records, columns=["quantity", "result", "row", "change", "noise"])


def plot_good_trials(summary: StudySummary) -> Plot:
    """Return H / PDF of the trials that fit well, with the band of a typical trial."""
    panels = []
    for component, profiles in summary.profiles.items():
        title = format_title(component, f"|t| = {profiles.minus_t:g} GeV²")
        columns = {"title": f"{title}\n{summary.inputs}", "quantity": PDF_RATIO_LABEL, "inputs": summary.inputs}
        trials = pd.DataFrame(profiles.trials, columns=profiles.x).reset_index(names="trial")
        trial_rows = trials.melt("trial", var_name="x").astype({"x": float})
        label = f"{len(profiles.trials)} of the {summary.good} trials that fit well"
        panel = [trial_rows.assign(**columns, label=label)]
        if profiles.band:
            band = dict(zip(LEVEL_COLUMNS, profiles.band, strict=True)) | {"x": profiles.x, EXTRAPOLATED: False}
            panel.append(pd.DataFrame(columns | band | {"label": "their median, with a typical trial's error"}))
        panels.append(panel)
    return Plot.from_panels(panels, _draw_good_trials, columns=3)


def _draw_good_trials(rows: pd.DataFrame, axes: Axes) -> Legend:
    trial_rows = rows[rows["trial"].notna()]
    median_rows = rows[rows["trial"].isna()]
    axes.plot(trial_rows.pivot(index="x", columns="trial", values="value"), color="C1", linewidth=0.4, alpha=0.6)
    axes.set(xlabel="x", ylabel=rows["quantity"].iat[0])
    handles: Legend = {trial_rows["label"].iat[0]: Line2D([], [], color="C1", linewidth=0.6)}
    if len(median_rows):
        handles |= draw_curves(median_rows, axes, "x")
    return handles
