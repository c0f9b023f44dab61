"""The one list of what must be said wherever a fit's numbers go. Each entry is one or two whole sentences."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtrc

from gpdml.config import code
from gpdml.data.cuts import describe_cuts
from gpdml.physics.functionals import LinearFunctional, MellinMoment
from gpdml.physics.kinematics import VARIABLES
from gpdml.support.rounding import Estimate

if TYPE_CHECKING:
    from gpdml.results.fit import Fit

MAX_CHI2 = 3  # per point
FAILURE_P_VALUE = 1e-6
TENSION_P_VALUE = 1e-3
MAX_FAILED_SHARE = 0.1
WORST_POINT_COUNT = 3
MAX_EXPECTED_FACTOR = 1.3  # Lattice results and PDF fits commonly differ by up to this factor.
UNCONVERGED_LOSS_RATIO = 0.8  # of the loss at the end of Adam's steps to that at their middle
RELEASE_CAVEATS = {
    "0.1": "It was made by gpdml 0.1, whose bands were no posterior. Fit again before you publish it.",
    "0.2": "It was made by gpdml 0.2, whose tuned model was a stiff polynomial and held no network.",
}


def is_poor_fit(chi2_per_point: float, point_count: int) -> bool:
    """Return whether a chi^2 is both large and too improbable to be a fluctuation."""
    return bool(chi2_per_point > MAX_CHI2 and chdtrc(point_count, chi2_per_point * point_count) < FAILURE_P_VALUE)


def list_fit_errors(fit: Fit) -> list[str]:
    """Return the reasons, if there are any, for which `fit` is rejected unless it is forced."""
    chi2 = fit.summary["chi2"]
    point_count = fit.summary["points"]
    errors = list_member_errors(fit)
    if is_poor_fit(chi2, point_count):
        return [f"The fit does not describe its data: χ²/N = {chi2:.3g} on {point_count} points.", *errors]
    return [*_describe_poorly_fitted_datasets(fit), *errors]


def _describe_poorly_fitted_datasets(fit: Fit) -> Iterator[str]:
    """Yield an error for each data set with a poor fit, which can move the results while the total chi^2 is good."""
    for dataset in fit.inputs.datasets:
        chi2 = fit.summary["chi2_by_dataset"][dataset.name]
        if is_poor_fit(chi2, len(dataset)):
            yield f"The fit does not describe the set '{dataset.name}': χ²/N = {chi2:.3g} on {len(dataset)} points."


def is_penalty_noise_missing(fit: Fit) -> bool:
    """Return whether `fit` has a user's penalty and was made by release 0.3, which added no noise to its residuals."""
    return fit.recipe.samples_posterior and bool(fit.inputs.card.penalties) and fit.code_version.startswith("0.3.")


def list_member_errors(fit: Fit) -> list[str]:
    """Return a message if more than `MAX_FAILED_SHARE` of the members of `fit` fail a check."""
    failures = list(filter(None, fit.members.failure))
    if len(failures) <= MAX_FAILED_SHARE * len(fit):
        return []
    return [f"{len(failures)} of its {len(fit)} members fail a check (the first: {failures[0]})."]


def list_warnings(fit: Fit) -> list[str]:
    """Return the caveats that indicate a problem with `fit`."""
    if not fit.summary:
        return list_member_errors(fit)
    tensions = list(_describe_tensions(fit))
    warnings = [*list_fit_errors(fit), *tensions]
    if tensions:
        warnings += _diagnose_undertraining(fit)
    warnings += _describe_large_factors(fit)
    if is_penalty_noise_missing(fit):
        warnings.append("It was made by gpdml 0.3, whose bands under a penalty were too narrow. Fit again.")
    if "unphysical" in fit.summary:
        warnings.append(f"Its GPD is unphysical at some points: {fit.summary['unphysical']}.")
    return warnings


def list_assumptions(fit: Fit) -> list[str]:
    """Return the caveats that state which inputs and assumptions `fit` depends on."""
    assumptions = [*_describe_inputs(fit), *fit.recipe.band_caveats]
    if not fit.recipe.fits_systematics:
        assumptions += _describe_ignored_conditions(fit)
    if fit.recipe.samples_posterior:
        assumptions += _describe_unconstrained_x(fit)
    if fit.inputs.card.has_e and fit.summary:
        assumptions += _describe_nucleon_assumptions(fit)
    if fit.is_rescaled:
        assumptions.append(
            "Its gluon is multiplied by a factor fitted to the data, which breaks the momentum sum rule."
        )
    release = fit.code_version.rpartition(".")[0]
    if fit.recipe.samples_posterior and release in RELEASE_CAVEATS:
        assumptions.append(RELEASE_CAVEATS[release])
    return assumptions


def _describe_inputs(fit: Fit) -> Iterator[str]:
    datasets = fit.inputs.datasets
    stand_ins = " or ".join(dataset.observable_names for dataset in datasets if dataset.is_stand_in)
    if stand_ins:
        yield f"All that depends on {stand_ins} rests on a stand-in, which is a published curve with assumed errors."
    planned = " and ".join(dataset.observable_names for dataset in datasets if dataset.is_hypothetical)
    if planned:
        yield f"Its errors also count hypothetical points of {planned}."
    if fit.inputs.card.data.cuts:
        yield f"It was fitted only to the points with {describe_cuts(fit.inputs.card.data.cuts)}."
    yield from fit.inputs.pdf.caveats
    user_code = " and ".join(filter(code.is_user_defined, fit.inputs.card.code_references))
    if user_code:
        yield f"Its model is not gpdml's default, as it uses {user_code}."


def _describe_ignored_conditions(fit: Fit) -> Iterator[str]:
    for name, variable in VARIABLES.items():
        dataset_names = ", ".join(f"'{dataset.name}'" for dataset in fit.inputs.datasets if name in dataset.conditions)
        if dataset_names:
            yield f"The {fit.recipe.legend_label} ignored the {variable.label} of {dataset_names}."


def _list_measured_functionals(fit: Fit, gpd: str) -> list[LinearFunctional]:
    """Return the functionals of `gpd` in the real data that constrain its dependence on x."""
    datasets = [dataset for dataset in fit.inputs.datasets if dataset.is_measured]
    functionals = [
        series.observable.functional
        for dataset in datasets
        for series in dataset.series.keys() - dataset.uninformative_series
    ]
    return [functional for functional in functionals if functional.gpd == gpd and functional.constrains_x]


def _list_unconstrained_components(fit: Fit, functionals: list[LinearFunctional]) -> list[str]:
    """Return the components that no linear combination of `functionals` isolates."""
    card = fit.inputs.card
    weights = np.zeros((len(functionals), len(card.components)))
    for row, functional in zip(weights, functionals, strict=True):
        by_column = functional.get_parton_weights(card)
        row[:] = [
            sum(by_column.get(column, 0) for column in card.get_component_columns(name)) for name in card.components
        ]
    is_isolated = np.isclose(np.diag(np.linalg.pinv(weights) @ weights), 1)
    return [name for index, name in enumerate(card.components) if not is_isolated[index]]


def _describe_unconstrained_x(fit: Fit) -> Iterator[str]:
    functionals = _list_measured_functionals(fit, "H")
    components = _list_unconstrained_components(fit, functionals)
    if not functionals:
        yield (
            "No measurement here tells how the dependence on t varies with x, so most of the band on H comes from our "
            "assumptions (the prior)."
        )
    elif components:
        yield (
            f"No measurement here isolates how the dependence on t of {' or '.join(components)} varies with x, so much "
            "of that band on H comes from our assumptions (the prior)."
        )


def _describe_nucleon_assumptions(fit: Fit) -> Iterator[str]:
    functionals = [functional for functional in _list_measured_functionals(fit, "E") if not functional.relative]
    second_moments = [
        functional for functional in functionals if isinstance(functional, MellinMoment) and functional.n == 2
    ]
    quarks = [name for name in _list_unconstrained_components(fit, [*second_moments]) if name in ("u_v", "d_v")]
    if not functionals:
        yield "Form factors alone do not measure J: here it is the PDF's ⟨x⟩ plus our assumptions (the prior) on E."
    elif quarks:
        yield f"No B_20 here isolates J of {' or '.join(quarks)}, which depends on our assumptions (the prior) on E."
    for quark in ("u_v", "d_v"):
        prior = Estimate(fit.summary[f"spin_{quark}_prior"], fit.summary[f"spin_{quark}_prior_error"])
        posterior = Estimate.from_interval(*fit.spin(flavour=quark).levels)
        yield (
            f"J of {quark} is {posterior}, where the PDF and the prior alone give {prior}, "
            f"so {fit.get_prior_share_of_spin(quark):.0%} of the prior's variance is left."
        )
    for observable in dict.fromkeys(
        observable for dataset in fit.inputs.datasets for observable in dataset.observables
    ):
        if observable.functional.is_sea_neglected(fit.inputs.card):
            yield f"In the fit to {observable}, the seas of the two quarks are taken to cancel."


def _describe_tensions(fit: Fit) -> Iterator[str]:
    """Yield a warning with the worst points of each data set whose chi^2 is improbable."""
    for dataset in fit.inputs.datasets:
        chi2 = fit.summary["chi2_by_dataset"][dataset.name]
        p_value = chdtrc(len(dataset), chi2 * len(dataset))
        if not p_value < TENSION_P_VALUE:
            continue
        pulls = fit.goodness_of_fit[dataset.name].pulls
        worst_points = [point for point in np.argsort(-np.abs(pulls))[:WORST_POINT_COUNT] if abs(pulls[point]) > 2]
        descriptions = ", ".join(
            (f"{dataset.get_series(point)}: " if len(dataset.series) > 1 else "")
            + f"{dataset.value[point]:.4g} at |t| = {dataset.minus_t[point]:g} GeV² ({pulls[point]:+.1f} σ)"
            for point in worst_points
        )
        yield (
            f"There is tension with '{dataset.name}': χ²/N = {chi2:.3g} on {len(dataset)} points, "
            + (f"p = {p_value:.1g}" if p_value > FAILURE_P_VALUE else f"p < {FAILURE_P_VALUE:g}")
            + (f"; worst: {descriptions}." if descriptions else ".")
        )


def _diagnose_undertraining(fit: Fit) -> Iterator[str]:
    """Yield a warning if the training, and not the data, may be the cause of a poor chi^2."""
    point_count = fit.summary["points"]
    if fit.plan is None or chdtrc(point_count, fit.summary["chi2"] * point_count) > TENSION_P_VALUE:
        return
    losses = np.median(fit.members.curves["loss"], axis=0)
    steps = int(fit.members.curves["step"].max())
    if losses[-1] < UNCONVERGED_LOSS_RATIO * losses[len(losses) // 2]:
        yield f"It may lack training: the loss was still falling late in its {steps} steps, so raise training.steps."
    elif any(observable.constrains_x for dataset in fit.inputs.datasets for observable in dataset.observables):
        yield "If the data are sound, it lacks training: study them with wider networks and more training.steps."


def _describe_large_factors(fit: Fit) -> Iterator[str]:
    for name, factor in fit.summary.get("factors", {}).items():
        value = factor["value"]
        error = factor["uncertainty"]
        if not 1 / MAX_EXPECTED_FACTOR - 2 * error < value < MAX_EXPECTED_FACTOR + 2 * error:
            yield (
                f"The factor on '{name}' is {Estimate(value, error)}, which is far from 1. "
                "The fit follows how those points fall with |t|, and not their size."
            )
