import json
import shutil
from pathlib import Path

import pytest

from gpdml import load
from gpdml.config.loading import find_card_files, load_card
from gpdml.config.promoted import load_promoted, read_promoted
from gpdml.fitting.workflow import plan_fits
from tests.config.cards import create_card
from tests.helpers import write_file


def write_trial(trial, name="mine"):
    write_file(f"studies/best/{name}-jam21.yaml", f"format: 3\ntrials: {{7: {{{trial}}}}}")


def plan_trial(card):
    [plan] = plan_fits(card, ["jam21"])
    [trial] = plan.trials.values()
    return trial.model_dump() | {"steps": card.get_step_count(trial)}


@pytest.mark.parametrize(
    "search, expected",
    [
        ("width: 16, depth: 1, dropout: 0, lambda: 3", {"width": 16, "depth": 1, "dropout": 0, "lambda": 3}),
        ("width: [8, 12], lambda: [1, 2], depth: [2, 9]", {"width": 12, "lambda": 1, "depth": 3}),
        ("width: {choices: [8, 48, 512]}", {"width": 48}),
        ("steps: 20", {"steps": 20}),
        ("steps: [100, 200]", {"steps": 100}),
        ("steps: [10, 200]", {"steps": 60}),
    ],
)
def test_card_overrides_defaults(search, expected, caplog):
    assert plan_trial(create_card(f"search: {{{search}}}")).items() >= expected.items()
    assert "differ from" not in caplog.text


@pytest.mark.parametrize(
    "settings, name, promoted, expected, message",
    [
        ("penalties: {a: a.py:f}\nsearch: {target: 0.016}", "target", 0.008, 0.016, "fixed at 0.016 (promoted: 0.008)"),
        ("search: {lambda: 3}", "lambda", 0.2, 3, "lambda is fixed at 3.0 (promoted: 0.2)"),
        ("search: {width: [8, 12]}", "width", 99, 99, "outside search.width, and is kept (99 in trial 7)"),
        ("search: {activation: {choices: [sin, elu]}}", "activation", "tanh", "tanh", "is kept ('tanh' in trial 7)"),
        ("training: {steps: 30}", "steps", 90, 30, "steps is fixed at 30 (promoted: 90)"),
    ],
)
def test_conflict_between_card_and_trial(settings, name, promoted, expected, message, caplog):
    write_file("a.py", "def f(model, target): ...")
    write_trial(f"{name}: {promoted}")
    assert plan_trial(create_card(settings))[name] == expected
    assert message in caplog.text


def test_no_note_for_allowed_rounded_or_unset_values(caplog):
    write_trial("width: 20, lambda: 0.12346, steps: 90")
    trial = plan_trial(create_card("search: {lambda: 0.123456, depth: 1}"))
    assert trial.items() >= {"width": 20, "lambda": 0.123456, "depth": 1, "steps": 90}.items()
    assert "differ from" not in caplog.text


def test_config_overrides_bundled_trials(caplog):
    [plan] = plan_fits(load_card("quark", write_file("c.yaml", "search: {lambda: 3}")), ["jam21"])
    assert {trial.lambda_ for trial in plan.trials.values()} == {3}
    assert len({trial.width for trial in plan.trials.values()}) > 1
    assert "lambda is fixed at 3.0" in caplog.text


def test_paper_recipe_keeps_its_hyperparameters():
    card = load_card("quark", write_file("c.yaml", "search: {activation: tanh}"), "paper")
    assert plan_trial(card).items() >= {"lambda": 1e-3, "activation": "tanh"}.items()
    write_trial("width: 5, steps: 700, activation: sin", "paper-quark")
    assert plan_trial(card).items() >= {"width": 5, "steps": 700, "lambda": 1e-3, "activation": "tanh"}.items()


def test_bundled_trials_are_unchanged():
    for card in map(load_card, find_card_files()):
        for pdf in card.pdfs:
            assert repr(load_promoted(card, pdf)) == repr(read_promoted(card, pdf))


def test_saved_fit_keeps_its_trials_and_card(fitted):
    shutil.copytree(fitted / "results/quark-jam21", "fit")
    path = Path("fit/fit.json")
    manifest = json.loads(path.read_text())
    manifest["card"]["penalties"] = {"tail": "missing.py:tail"}
    manifest["card"]["search"] |= {"width": {"choices": [8]}, "anchors": {"choices": ["True", "None"]}}
    for trial in manifest["recipe"]["trials"].values():
        trial["anchors"] = "None"
    path.write_text(json.dumps(manifest))
    plan = load("fit").plan
    assert plan.problem.card.dump_settings() == manifest["card"]
    assert {str(number): trial.model_dump() for number, trial in plan.trials.items()} == manifest["recipe"]["trials"]
