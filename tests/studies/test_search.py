"""Sampling, pruning and claiming of trials, with synthetic scores instead of training."""

from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import optuna
import pytest

from gpdml.config import workspace
from gpdml.config.loading import load_card
from gpdml.config.search import Choices
from gpdml.studies import search
from gpdml.studies.spec import create_study_specs
from gpdml.studies.store import StudyStore
from gpdml.studies.study import SharedStudy
from tests.helpers import write_file

STUDY_NAME = "synthetic"
STEP_SEARCH_CONFIG = "search: {steps: [500, 100000]}"


def create_card(config, recipe="tuned"):
    return load_card("quark", write_file("c.yaml", config), recipe, "study")


def open_study(spec):
    return SharedStudy.create_or_load(StudyStore(), STUDY_NAME, spec)


def sample_points(card, count, compute_score=lambda point: 1.0, seed=0):
    study = optuna.create_study()
    points = []
    for number in range(count):
        study.sampler = search.create_sampler(card, seed, number)
        trial = study.ask()
        point = search.suggest_point(trial, card.search).model_dump()
        study.tell(trial, compute_score(point))
        points.append(point)
    return points


def test_dimension_scales():
    card = create_card("search: {learning_rate: [1e-4, 1e-1], steps: [10, 20], activation: {choices: [silu, tanh]}}")
    points = sample_points(card.model_copy(update={"sampler": "random"}), 90)
    assert 20 <= sum(point["learning_rate"] < 1e-3 for point in points) <= 40
    assert {point["steps"] for point in points} == set(range(10, 21))
    assert {point["activation"] for point in points} == {"silu", "tanh"}
    assert sample_points(card, 3) == points[:3]
    assert sample_points(card, 3, seed=1) != points[:3]


def test_tpe_favours_low_scores():
    points = sample_points(create_card("sampler: tpe"), 45, lambda point: point["dropout"])
    assert sum(point["dropout"] < 0.06 for point in points[-15:]) >= 10


def test_first_point_is_clipped_to_space():
    card = create_card("search: {width: [16, 32], dropout: 0.1, depth: {choices: [2, 3]}}")
    point = search.get_first_point(card.search)
    assert (point["width"], point["depth"], point["dropout"]) == (32, 3, 0.1)


def simulate_trial(study, card, rng):
    """Run a trial with noisy intermediate scores, and return the number of steps for which it was trained."""
    trial = study.ask()
    true_score = rng.normal()
    step_count = search.suggest_point(trial, card.search).extras["steps"]
    reported_steps = [2**power for power in range(10, 17) if 2**power < step_count]
    for step in reported_steps:
        trial.report(true_score + rng.normal(), step)
        if trial.should_prune():
            step_count = step
            break
    study.tell(trial, true_score)
    return step_count


def test_pruning_limits_mean_steps():
    card = create_card("sampler: random", "paper")
    rng = np.random.default_rng(0)
    study_count = 16
    step_counts = []
    for seed in range(study_count):
        study = optuna.create_study(pruner=search.create_pruner(card), sampler=search.create_sampler(card, seed, 0))
        step_counts += [simulate_trial(study, card, rng) for _ in range(200)]
    assert np.mean(step_counts) < 1500
    assert sum(step_count < 1024 for step_count in step_counts) > study_count * 80
    assert sum(step_count > 8000 for step_count in step_counts) >= study_count * 2


@pytest.mark.parametrize(
    "recipe, config, is_pruned",
    [
        ("paper", STEP_SEARCH_CONFIG, True),
        ("paper", "search: {steps: 3000}", False),
        ("tuned", STEP_SEARCH_CONFIG, False),
    ],
)
def test_only_paper_step_search_prunes(recipe, config, is_pruned):
    [spec] = create_study_specs(create_card(config, recipe), ["jam21"])
    study = open_study(spec)
    points = study.claim_trials(spec, 10, 10)
    long_trial_numbers = [number for number, point in points.items() if point.extras["steps"] > 1024]
    decisions = [study.report_and_check_pruning(number, 1024, 1.0 + number) for number in long_trial_numbers]
    assert decisions == [False] + [is_pruned] * (len(decisions) - 1)
    assert len(decisions) > 2


def test_claim_orphaned_and_enqueued_trials():
    [spec] = create_study_specs(create_card("search: {dropout: [0, 0.2]}"), ["jam21"])
    first_worker = open_study(spec)
    second_worker = open_study(spec)
    points = first_worker.claim_trials(spec, 2, 4)
    first_worker.report_and_check_pruning(0, 8, 3.0)
    optuna_study = optuna.load_study(study_name=STUDY_NAME, storage="sqlite:///mlruns/optuna.db")
    optuna_study.enqueue_trial({"width": 17})
    assert second_worker.claim_trials(spec, 1, 4)[2].width == 17

    for number in points:
        first_worker.locks.release((STUDY_NAME, number))
    resumed_points = second_worker.claim_trials(spec, 10, 4)
    assert list(resumed_points) == [0, 1, 2, 3]
    assert resumed_points[0] == points[0]
    assert resumed_points[1] == points[1]
    second_worker.report_and_check_pruning(0, 8, 3.0)
    second_worker.report_and_check_pruning(0, 16, 2.0)

    result = SimpleNamespace(
        number=0, values={"cv_chi2": 1.5}, state="complete", reason=None, mark=None, profiles={}, profile_errors={}
    )
    logging_workers = []
    for worker in (first_worker, second_worker, first_worker):
        worker.finish_trials([result], lambda _, worker=worker: logging_workers.append(worker))
    assert logging_workers == [second_worker]
    assert optuna_study.best_value == 1.5
    assert optuna_study.trials[0].intermediate_values == {8: 3.0, 16: 2.0}


def create_pruning_study():
    """Return a spec, its study, and the numbers of its 12 claimed trials, which all reach the first two rungs."""
    [spec] = create_study_specs(create_card("search: {steps: [5000, 6000]}", "paper"), ["jam21"])
    study = open_study(spec)
    return spec, study, list(study.claim_trials(spec, 12, 12))


def resume_study(spec, study, numbers):
    for number in numbers:
        study.locks.release((study.name, number))
    resumed_study = open_study(spec)
    resumed_study.claim_trials(spec, len(numbers), len(numbers))
    return resumed_study


def report_first_rung(study, numbers, scores):
    return [study.report_and_check_pruning(number, 1024, score) for number, score in zip(numbers, scores, strict=True)]


def test_resume_keeps_pruning_decisions():
    spec, study, numbers = create_pruning_study()
    scores = [2.0, 2.1, *range(3, 12), 1.0]  # Against all 12 scores, trial 1 would be promoted.
    decisions = report_first_rung(study, numbers, scores)
    assert decisions == [False, *[True] * 10, False]
    resumed_study = resume_study(spec, study, numbers)
    assert report_first_rung(resumed_study, numbers, scores) == decisions


@pytest.mark.parametrize("steps", [[1024], [1024, 4096]])
def test_resume_prunes_without_stored_decision(steps, monkeypatch):
    spec, study, numbers = create_pruning_study()
    with monkeypatch.context() as patch:  # The process ends after the pruner's write, before the decision is stored.
        patch.setattr(optuna.Trial, "set_user_attr", Mock(side_effect=InterruptedError))
        for step in steps:
            for number in (0, 1):
                with pytest.raises(InterruptedError):
                    study.report_and_check_pruning(number, step, 1.0 + number)
    resumed_study = resume_study(spec, study, numbers)
    decisions = [resumed_study.report_and_check_pruning(number, steps[-1], 1.0 + number) for number in (0, 1)]
    assert decisions == [False, True]


def test_first_point_with_none_choice():
    space = SimpleNamespace(dimensions={"norm": Choices.model_construct(choices=["layer", None])})
    assert search.get_first_point(space) == {"norm": "layer"}


def test_fixed_steps_disable_step_search():
    write_file("studies/own.yaml", workspace.find_path("studies/quark.yaml").read_text() + "  steps: [10, 20]\n")
    assert "steps" in load_card("own").search.dimensions
    assert "steps" not in load_card("own", write_file("c.yaml", "training: {steps: 30}")).search.dimensions
