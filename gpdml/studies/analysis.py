"""Computation of a `StudySummary` from a study's finished trials."""

import math
from collections.abc import Mapping

import numpy as np

from gpdml.config.search import Hyperparameters
from gpdml.physics.functionals import GpdValue
from gpdml.results.caveats import is_poor_fit
from gpdml.studies.effects import Regression, describe_preferences
from gpdml.studies.ranking import Ranking, Trial
from gpdml.studies.spec import StudySpec
from gpdml.studies.summary import PROFILE_DECIMALS, SCORE_NAME, Profiles, Quantity, StudySummary
from gpdml.studies.trials import PROBE_MINUS_T, PROFILE_X, list_study_metrics, run_trials

NOISE_SEED_COUNT = 8
MAX_STORED_PROFILES = 50
PDF_DECIMALS = 5


def measure_seed_noise(spec: StudySpec, ranking: Ranking) -> dict[str, float]:
    """Return the standard deviation of each metric of the best trial when only its seeds change.

    If the step count is searched, the shortest good trial is repeated instead, because the best can be very long.
    All values are 0 if fewer than two repetitions complete.
    """
    trial = min(ranking.good_trials, key=lambda trial: trial.params.get("steps", 0))
    points = dict.fromkeys(range(NOISE_SEED_COUNT), Hyperparameters.model_validate(trial.params))
    results = run_trials(spec.problem, spec.fold_masks, points, "seed noise")
    repetitions = [result.values for result in results if result.state == "complete"]
    if len(repetitions) < 2:
        return dict.fromkeys(trial.values, 0.0)
    return {name: _compute_standard_deviation(repetitions, name) for name in trial.values}


def _compute_standard_deviation(repetitions: list[dict[str, float]], metric_name: str) -> float:
    return float(np.std([metrics[metric_name] for metrics in repetitions], ddof=1))


def summarise_study(spec: StudySpec, ranking: Ranking, seed_noise: Mapping[str, float]) -> StudySummary:
    """Return the summary of a study.

    Args:
        spec: The study's inputs.
        ranking: The study's trials, of which at least one is complete.
        seed_noise: The result of `measure_seed_noise`, by metric name.
    """
    problem = spec.original_problem
    good_trials = ranking.good_trials
    regression = Regression(problem.card.search, good_trials)

    def summarise_metric(name: str, title: str, unit: str = "", error_name: str = "") -> Quantity:
        values = np.array([trial.values[name] for trial in good_trials])
        errors = np.array([trial.values.get(error_name, 0) for trial in good_trials])
        median_error = np.median(errors) or None
        return Quantity(
            title=title,
            unit=unit,
            median=np.median(values),
            spread=values.std(),
            seed_noise=seed_noise[name],
            error=1 / ranking.held_out_count if name == SCORE_NAME else median_error,
            effects=regression.estimate_effects(values),
            error_effects=regression.estimate_effects(np.log(errors)) if errors.all() else {},
        )

    quantities = {SCORE_NAME: summarise_metric(SCORE_NAME, "the score")}
    for metric in list_study_metrics(problem.card):
        quantities[metric.name] = summarise_metric(metric.name, metric.title, metric.unit, metric.error_name)
    best_chi2 = ranking.sorted_trials[0].values["chi2"]
    evidences = [trial.values["evidence"] for trial in ranking.sorted_trials if "evidence" in trial.values]
    return StudySummary(
        format=3,
        study=ranking.study,
        card=problem.card.name,
        recipe=problem.recipe.name,
        pdf=problem.pdf.name,
        inputs=problem.label,
        settings=spec.settings_hash,
        stand_in=problem.has_stand_in,
        sees_x=any(observable.constrains_x for dataset in problem.datasets for observable in dataset.max_minus_t),
        data=problem.dataset_hashes,
        trials=len(ranking.trials),
        complete=len(ranking.sorted_trials),
        good=len(good_trials),
        margin=ranking.margin,
        unphysical=sum(trial.mark is not None for trial in good_trials),
        missed_chi2=best_chi2 if is_poor_fit(best_chi2, len(problem.values)) else None,
        evidence=min(evidences, default=None),
        spans=regression.spans,
        preferences=describe_preferences(problem.card.search, ranking),
        quantities=quantities,
        profiles={name: _collect_profiles(spec, name, good_trials) for name in problem.card.components},
    )


def _collect_profiles(spec: StudySpec, component: str, good_trials: list[Trial]) -> Profiles:
    ratios = [trial.profiles[component] for trial in good_trials]
    band = None
    if good_trials[0].profile_errors:
        median_error = np.median([trial.profile_errors[component] for trial in good_trials], axis=0)
        levels = np.median(ratios, axis=0) + np.outer([-1, 0, 1], median_error)
        band = levels.round(PROFILE_DECIMALS).tolist()
    gpd = GpdValue(flavour=component)
    forward_limit = gpd.compute_forward_limit(spec.original_problem.central_pdf, {"x": PROFILE_X})[0]
    stride = math.ceil(len(good_trials) / MAX_STORED_PROFILES)
    return Profiles(
        x=PROFILE_X.tolist(),
        minus_t=PROBE_MINUS_T,
        pdf=forward_limit.round(PDF_DECIMALS).tolist(),
        trials=ratios[::stride],
        band=band,
    )
