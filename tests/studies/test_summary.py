import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from gpdml.config.loading import load_card
from gpdml.studies.analysis import measure_seed_noise, summarise_study
from gpdml.studies.ranking import Ranking, Trial
from gpdml.studies.spec import create_study_specs
from gpdml.studies.summary import compare_pdf_sets, load_study_summaries, save_study_summaries
from gpdml.studies.trials import PROFILE_X, list_study_metrics, run_trials
from tests.helpers import SMALL_POINT, write_file

RADIUS = "charge_radius_fm"
HELD_OUT_COUNT = 104
SEED_NOISE = 1e-3


def create_trial(number, score, state="complete", **params):
    return Trial(number, params, state, None, None, {"cv_chi2": score}, {}, {}, "")


def create_spec(recipe="tuned", config="search: {activation: {choices: [silu, tanh]}}"):
    card = load_card("quark", write_file("c.yaml", config), recipe, "study")
    return create_study_specs(card, ["jam21"])[0]


def create_summary(
    spec, trial_count=80, radius_shift=lambda point: 0, error=lambda point: 0.01, score_shift=lambda point: 0
):
    """Return the summary of synthetic trials with known effects, plus one poor trial and one rejected trial."""
    rng = np.random.default_rng(0)
    card = spec.original_problem.card
    metrics = list_study_metrics(card)
    trials = []
    for number in range(trial_count):
        point = {name: dimension.get_value(rng.random()) for name, dimension in card.search.dimensions.items()}
        values = {"cv_chi2": rng.normal(1.16 + score_shift(point), SEED_NOISE), "chi2": 1.1}
        values |= {metric.name: rng.normal(0.64, SEED_NOISE) for metric in metrics}
        values[RADIUS] += radius_shift(point)
        profiles = {"valence": [0.5] * len(PROFILE_X)}
        profile_errors = {}
        if card.recipe.samples_posterior:
            values |= {metric.error_name: error(point) * rng.normal(1, 0.01) for metric in metrics}
            values["evidence"] = 130.0 + number
            profile_errors = {"valence": [0.1] * len(PROFILE_X)}
        trials.append(Trial(number, point, "complete", None, None, values, profiles, profile_errors, ""))
    poor_trial = replace(trials[0], number=trial_count, values=trials[0].values | {"cv_chi2": 3, RADIUS: 5.0})
    rejected_trial = create_trial(trial_count + 1, np.nan, "rejected")
    ranking = Ranking("synthetic", [*trials, poor_trial, rejected_trial], HELD_OUT_COUNT, SEED_NOISE, card.recipe)
    return summarise_study(spec, ranking, dict.fromkeys(trials[0].values, SEED_NOISE))


def list_numbers(trials):
    return [trial.number for trial in trials]


def test_range_and_choice_effects():
    summary = create_summary(
        create_spec(), radius_shift=lambda point: 0.15 * point["dropout"] - 0.02 * (point["activation"] == "tanh")
    )
    radius = summary.quantities[RADIUS]
    true_effects = {"dropout": 0.03, "activation=tanh": -0.02}
    assert (summary.good, summary.complete, summary.trials) == (80, 81, 82)
    assert radius.effects.keys() > true_effects.keys()
    assert radius.error == pytest.approx(0.01, rel=0.01)
    changes = {name: change for name, (change, _) in radius.effects.items()}
    assert changes == pytest.approx(dict.fromkeys(radius.effects, 0) | true_effects, abs=0.0015)
    sentences = summary.format_sentences()
    assert sentences[0] == "The hyperparameters change the values, but hardly their errors."
    assert f"{radius.title} moves most: by +" in sentences[1]
    assert "as dropout goes from 0.00" in sentences[1]
    assert summary.profiles["valence"].band == [[level] * len(PROFILE_X) for level in (0.4, 0.5, 0.6)]


def test_error_effect_with_equal_scores():
    summary = create_summary(create_spec(), error=lambda point: 0.01 * point["lambda"] ** -0.2)
    change, _ = summary.quantities[RADIUS].error_effects["lambda"]
    assert change == pytest.approx(-0.2 * np.log(30), abs=0.03)
    verdict, error_sentence, *other_sentences = summary.format_sentences()
    assert verdict == "The hyperparameters change the errors, but hardly the values."
    assert "as lambda goes" in error_sentence
    assert "cannot tell the trials apart" in " ".join(other_sentences)
    assert "its change with x" in " ".join(other_sentences)
    assert "-2 ln Z = 130.0" in other_sentences[-1]
    _, _, error_rows = summary.format_tables().values()
    assert error_rows[0]["lambda"] in ("-48%*", "-49%*", "-50%*")


def test_preferences():
    summary = create_summary(create_spec(), 150, score_shift=lambda point: 0.1 * (point["width"] < 32))
    [preference] = summary.preferences
    assert preference.startswith("width at")
    assert "a median χ² 10 below that at 16 to" in preference
    assert f"They choose {preference}." in summary.format_sentences()


def test_paper_recipe_uses_absolute_units():
    summary = create_summary(create_spec("paper"), radius_shift=lambda point: 0.15 * point["dropout"])
    result_rows, _ = summary.format_tables().values()
    assert summary.quantities[RADIUS].error is None
    assert summary.evidence is None
    assert summary.profiles["valence"].band is None
    assert "error" not in result_rows[1]
    sentences = summary.format_sentences()
    assert re.match(r"They move the charge radius by \+0.0(2[6-9]|3) fm as dropout goes", sentences[1])
    assert "error" not in " ".join(sentences)


def test_too_few_trials_give_no_effects():
    summary = create_summary(create_spec(), 10, radius_shift=lambda point: point["dropout"])
    assert summary.format_sentences()[0].startswith("Too few")
    assert not summary.quantities[RADIUS].effects


def test_comparison_requires_equal_settings():
    baseline = create_summary(create_spec())
    shifted = create_summary(create_spec(), radius_shift=lambda _: 0.011)
    assert f"{baseline.quantities[RADIUS].title} by +1.1" in compare_pdf_sets([baseline, shifted])[0]
    other_prior = create_summary(create_spec(config="components: {valence: {log_c: {centre: 1, width: 1}}}"))
    assert "not compared" in compare_pdf_sets([baseline, other_prior])[0]


def test_old_summary_is_skipped(caplog):
    summary = create_summary(create_spec())
    save_study_summaries([summary])
    assert summary in load_study_summaries()
    Path("results/studies/quark-jam21.json").write_text('{"study": "synthetic", "card": "quark", "trials": 200}')
    assert "synthetic" not in [loaded.study for loaded in load_study_summaries()]
    assert "results/studies/quark-jam21.json is not a study summary of the current format" in caplog.text


def test_tied_and_good_trials():
    trials = [create_trial(number, score) for number, score in enumerate([1.2, 1.1, 1.105, 1.13, 40.0])]
    trials += [create_trial(5, np.nan, "rejected"), create_trial(6, 1, "pruned")]
    ranking = Ranking("synthetic", trials, 100, 0.003)
    assert list_numbers(ranking.tied_trials) == [1, 2]
    assert list_numbers(ranking.good_trials) == [1, 2, 3]
    assert list_numbers(replace(ranking, seed_noise=0.06).good_trials) == [1, 2, 3, 0]


def test_seed_noise_matches_other_seeds():
    spec = create_spec(config="training: {steps: 16}")
    results = run_trials(spec.problem, spec.fold_masks, dict.fromkeys(range(16), SMALL_POINT), "others")
    best_trial = replace(create_trial(0, 1.0, **SMALL_POINT.model_dump()), values=results[0].values)
    seed_noise = measure_seed_noise(spec, Ranking("synthetic", [best_trial], HELD_OUT_COUNT))
    for name in ("cv_chi2", RADIUS):
        expected = np.std([result.values[name] for result in results])
        assert 0.4 < seed_noise[name] / expected < 2.5
