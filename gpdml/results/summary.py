"""The numbers that summarise a trained fit."""

from typing import Any

import numpy as np

from gpdml.models.scalars import DEPENDENCES, ScalarLayout
from gpdml.models.tabulated import TabulatedMixture
from gpdml.physics.observables import A_G
from gpdml.results.band import Band
from gpdml.results.fit import Fit
from gpdml.results.summary_metrics import SummaryMetric, list_spin_metrics, list_summary_metrics

STAND_IN_CAVEAT = "stand-in: fitted to a published curve with assumed errors, so chi2 is not a goodness of fit"


def compute_loss_curves(fit: Fit) -> dict[int, dict[str, float]]:
    """Return the medians of the members' logged metrics, by step of Adam. Each chi^2 is against pseudo-data."""
    curves = fit.members.curves
    medians = {
        name.replace("chi2", "pseudo_chi2"): np.median(curves[name], axis=0).tolist()
        for name in curves.dtype.names or ()
    }
    steps = medians.pop("step")
    return {int(step): {name: values[index] for name, values in medians.items()} for index, step in enumerate(steps)}


def summarise_fit(fit: Fit) -> dict[str, Any]:
    """Return the summary that `gpdml fit --json` prints. Every chi^2 is per point."""
    inputs = fit.inputs
    summary: dict[str, Any] = {
        "sector": inputs.card.name,
        "pdf": inputs.pdf.name,
        "recipe": fit.recipe.name,
        "inputs": inputs.label,
        **_summarise_fit_quality(fit),
        **_summarise_metrics(fit),
        "factors": _summarise_factors(fit),
    }
    if inputs.a_g_mask.any():
        summary |= _summarise_gluon_normalisation(fit)
    violations = next(filter(None, (model.describe_unphysical() for model in fit.models)), None)
    if violations:
        summary["unphysical"] = violations
    if "gluon" in inputs.card.components:
        summary["momentum_fraction"] = inputs.momentum_fraction
        summary["momentum_fraction_error"] = float(fit.predict_curve(A_G, 0).error[0])
    if inputs.has_stand_in:
        summary["caveat"] = STAND_IN_CAVEAT
    return summary


def _summarise_fit_quality(fit: Fit) -> dict[str, Any]:
    point_count = len(fit.inputs.values)
    comparisons = fit.goodness_of_fit
    members_chi2 = fit.members_chi2
    return {
        "points": point_count,
        "chi2": sum(goodness.chi2 for goodness in comparisons.values()) / point_count,
        "chi2_by_dataset": {name: goodness.chi2 / len(goodness.dataset) for name, goodness in comparisons.items()},
        "members": len(fit),
        "members_chi2_median": float(np.median(members_chi2)),
        "members_chi2_95_percent": float(np.percentile(members_chi2, 95)),
        "members_retrained": int((fit.members.further_steps > 0).sum()),
        "members_failed": int((fit.members.failure != "").sum()),
    }


def _summarise_metrics(fit: Fit) -> dict[str, float]:
    """Return the values and errors of the summary metrics, of the priors of J, and of the fitted global scalars."""
    card = fit.inputs.card
    summary: dict[str, float] = {}
    for metric in list_summary_metrics(card):
        summary |= _summarise_band(fit.evaluate_metric(metric), metric.name, metric.error_name)
    for metric in list_spin_metrics(card):
        summary |= _summarise_band(_compute_prior_spin(fit, metric), f"{metric.name}_prior")
    for name, dependence in DEPENDENCES.items():
        if any(dependence.variable in dataset.conditions for dataset in fit.inputs.prepared_datasets):
            slopes = fit.members.parameters[:, ScalarLayout(card).get_index(name)]
            summary |= _summarise_band(Band(slopes, np.array(False)), name)
    return summary


def _summarise_factors(fit: Fit) -> dict[str, dict[str, float]]:
    return {
        name: {"value": value, "uncertainty": error}  # DVC interprets a key `error` as a failure of its own.
        for goodness in fit.goodness_of_fit.values()
        for name, (value, error) in goodness.estimate_factors().items()
    }


def _summarise_gluon_normalisation(fit: Fit) -> dict[str, Any]:
    """Return the mean factor on the points of A_g, over all of them and by data set."""
    is_a_g = fit.inputs.a_g_mask
    factors = np.concatenate([goodness.factors for goodness in fit.goodness_of_fit.values()])
    dataset_names = np.repeat(list(fit.goodness_of_fit), list(map(len, fit.inputs.datasets)))
    return {
        "normalisation": float(factors[is_a_g].mean()),
        "normalisation_by_dataset": {
            name: float(factors[is_a_g & (dataset_names == name)].mean())
            for name in np.unique(dataset_names[is_a_g]).tolist()
        },
    }


def _summarise_band(band: Band, name: str, error_name: str = "") -> dict[str, float]:
    return {name: float(band.central), error_name or f"{name}_error": float(band.error)}


def _compute_prior_spin(fit: Fit, spin_metric: SummaryMetric) -> Band:
    """Return J with every member at its anchors. J depends only on the forward limits, so the table has no effect."""
    assert fit.plan is not None
    model = TabulatedMixture(fit.inputs.create_pdf(fit.members.pdf), fit.plan.member_inputs.anchors, fit.members.table)
    return Band(spin_metric.evaluate(model), np.array(False))
