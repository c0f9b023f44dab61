"""User-defined networks, penalties and priors."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from gpdml import GpdmlError, load
from gpdml.config import code
from gpdml.config.loading import load_card
from gpdml.fitting.checks import check_code
from gpdml.fitting.objective import Objective
from gpdml.fitting.trainer import build_model, create_grids, initialise_run
from gpdml.models.network import BatchedNetwork
from gpdml.results.changes import describe_staleness
from gpdml.results.plan import MemberGroup, MemberInputs
from tests import audit
from tests.fitting.test_posterior import create_point
from tests.helpers import (
    ROOT,
    SMALL_POINT,
    create_problem,
    edit_file,
    invoke_cli,
    run_gpdml,
    run_gpdml_json,
    train_fit,
    write_file,
)

USER_CODE = """
import torch
from torch import nn

class Waves(nn.Module):
    def __init__(self, inputs, width, dropout, pitch, depth=1):
        super().__init__()
        self.phases = 6 * torch.rand(width)
        self.layer = nn.Linear(inputs, width)
        self.dropout = nn.Dropout(dropout)
        self.pitch = pitch

    def forward(self, points):
        return self.dropout(torch.sin(self.pitch * self.layer(points) + self.phases))

class Flat(Waves):
    def forward(self, points):
        return super().forward(points).sum(1)

class Summed(Waves):
    def forward(self, points):
        return super().forward(points).sum(1, keepdim=True)

class Root(Waves):
    def forward(self, points):
        return super().forward(points).sqrt()

class Branching(Waves):
    def forward(self, points):
        return super().forward(points) * (2 if points.sum() > 0 else 1)

class Typo(Waves):
    def forward(self, points):
        return self.laeyr(points)

def pull(model, target):
    return (model.ratio(0.5, 1.0)[:, 0] - target) / 0.01

def total(model):
    return model.integral(1.0).sum()

def log(model):
    return (-model.integral(1.0)).log()

def slope(model):
    x = torch.tensor([0.5], dtype=torch.float64, requires_grad=True)
    slopes = [torch.autograd.grad(ratio, x, create_graph=True)[0] for ratio in model.ratio(x, 1.0).flatten()]
    return (torch.stack(slopes) - 0.2) / 0.002

def several(model, count):
    return (model.ratio(torch.linspace(0.4, 0.6, count).tolist(), 1.0)[..., 0] - 0.4) / 0.01
"""


@pytest.fixture(autouse=True)
def user_files(workspace):
    write_file("mine.py", USER_CODE)
    write_file("script.py", "raise SystemExit(0)")
    shutil.copytree(ROOT / "examples/ideas", workspace, dirs_exist_ok=True)


def create_user_problem(settings, recipe="tuned"):
    card = load_card("quark", write_file("c.yaml", settings), recipe, purpose="study")
    return replace(create_problem(recipe=recipe), card=card)


@pytest.mark.parametrize(
    "settings, message",
    [
        ("network: lost.py:Waves", "there is no file lost.py"),
        ("network: no.such.module:Waves", "there is no module 'no.such.module'"),
        ("network: mine.py:Wave", "mine.py has no class or function 'Wave'; did you mean 'Waves'"),
        ("network: mine.py:Waves", "(?s)mine.py:Waves could not be built.*'pitch'"),
        ("network: mine.py:Waves\nsearch: {pitch: 2, pich: 3}", "'pich' is no argument of mine.py:Waves"),
        ("network: mine.py:Flat\nsearch: {pitch: 2}", r"mine.py:Flat must return \(points, width\)"),
        ("network: mine.py:Summed\nsearch: {pitch: 2}", "mine.py:Summed .* gpdml adds the output layer"),
        ("network: script.py:Waves", "(?s)script.py:Waves failed.*SystemExit: 0"),
        ("network: mine.Waves", "write it as FILE.py:NAME"),
        ("network: mine.py:Root\nsearch: {pitch: 2}", "mine.py:Root gives values or gradients that are not finite"),
        ("network: mine.py:Branching\nsearch: {pitch: 2}", "mine.py:Branching .* cannot run for many members"),
        ("network: mine.py:Typo\nsearch: {pitch: 2}", r'(?s)Traceback.*mine.py", line \d+, in forward.*laeyr'),
        ("penalties: {mine: mine.py:total}", r"mine.py:total must return a tensor \(members, residuals\)"),
        ("penalties: {mine: mine.py:log}", "mine.py:log gives values or gradients that are not finite"),
        ("penalties: {loss: asymptotic.py:flat}", "'loss' is the name of a built-in metric"),
        ("penalties: {c_error: asymptotic.py:flat}", "'c_error' is the name of a built-in metric"),
        ("search: {activation: {choices: [silu, tahn]}}", "did you mean 'tanh'"),
        ("search: {activation: [silu, tanh]}", "write other values as {choices"),
        ("charges: {u: 1/3}", "no valence quark u has the charge 0.333"),
    ],
)
def test_check_names_cause(settings, message):
    with pytest.raises(GpdmlError, match=message):
        check_code(create_user_problem(settings))


def test_member_equals_plain_module_with_shared_dropout_mask():
    card = create_user_problem("network: mine.py:Waves\nsearch: {pitch: 2}").card
    networks = BatchedNetwork(card, 2, create_point(pitch=2.0, dropout=0.5), [4, 5])
    points = torch.rand(9, 2)
    torch.manual_seed(5)
    plain_module = code.load_callable("mine.py:Waves")(2, 16, 0.5, 2.0).eval()
    assert torch.allclose(networks.eval()(points)[1], plain_module(points), atol=1e-6)
    is_dropped = networks.train()(points) == 0
    assert (is_dropped == is_dropped[:, :1]).all()
    assert (is_dropped[0] != is_dropped[1]).any()


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_residual_network_trains_with_penalty(recipe):
    settings = "network: residual.py:Residual\npenalties: {flat: asymptotic.py:flat}\ntraining: {steps: 40}"
    problem = create_user_problem(settings, recipe)
    check_code(problem)
    curves = train_fit(problem, 3).members.curves
    assert (curves["loss"][:, -1] < 0.5 * curves["loss"][:, 0]).all()
    assert (curves["flat"] > 0).all()


def test_penalty_may_differentiate_in_x():
    problem = create_user_problem("penalties: {slope: mine.py:slope}\ntraining: {steps: 8}")
    check_code(problem)
    fit = train_fit(problem, 4)
    assert np.diff(fit.ratio([0.49, 0.51], 1).members[..., 0]) / 0.02 == pytest.approx(0.2, abs=0.01)
    assert not any(fit.members.failure)


def test_penalty_length_may_differ_between_groups():
    problem = create_user_problem("penalties: {several: mine.py:several}\nsearch: {count: {choices: [1, 9]}}")
    inputs = MemberInputs.create_central(problem, np.arange(2))
    groups = [MemberGroup(create_point(count=count), inputs) for count in (9, 1)]
    objective = Objective(problem, groups, create_grids(problem).adam[0])
    runs = [initialise_run(problem, group) for group in groups]
    all_residuals = objective.compute_residuals(build_model(objective, runs))
    last_objective = objective[2:]
    last_residuals = last_objective.compute_residuals(build_model(last_objective, runs[1:]))
    assert torch.allclose(last_residuals, all_residuals[2:])


def test_other_network_in_same_file_makes_fit_stale():
    invoke_cli("init", ".")
    write_file("studies/quark.yaml", Path("studies/quark.yaml").read_text() + "network: residual.py:Residual\n")
    write_file("residual.py", Path("residual.py").read_text() + "\nclass Other(Residual): ...\n")
    run_gpdml("fit", "quark", "--pdf", "jam21", "--members", 4, "--out", "fit")
    assert describe_staleness(load("fit")) is None
    edit_file("studies/quark.yaml", "residual.py:Residual", "residual.py:Other")
    assert describe_staleness(load("fit")).endswith("(other network)")


def test_example_penalties_take_effect(quark_fit):
    def compute_scaling_violation(fit):
        at_high_t, at_low_t = fit.form_factor([80, 10]).members.T
        return np.abs(np.log(at_high_t / at_low_t * 8)).max()

    flat_fit = train_fit(create_user_problem("penalties: {flat: asymptotic.py:flat}"), 8)
    assert compute_scaling_violation(flat_fit) < 0.2
    assert compute_scaling_violation(quark_fit) > 0.5
    pointlike_fit = train_fit(create_user_problem("penalties: {pointlike: pointlike.py:pointlike}"), 8)
    assert pointlike_fit.mean_square_b(0.95).upper < 0.015
    assert quark_fit.mean_square_b(0.95).upper > 0.04


def test_theta_range_selects_factorised_or_regge_prior():
    fits = [
        train_fit(
            create_user_problem(f"components: {{valence: {{theta_range: [{theta}, {theta}], field_width: 0.01}}}}"), 4
        )
        for theta in (0, 1.5708)
    ]
    factorised, regge = (fit.ratio([0.1, 0.8], [1, 2]).members for fit in fits)
    assert factorised[:, 0] == pytest.approx(factorised[:, 1], abs=0.01)
    assert (fits[0].members.parameters[:, 2] == 0).all()
    assert regge[..., 1] == pytest.approx(regge[..., 0] ** 2, abs=1e-3)
    assert np.diff(regge, axis=1).min() > 0.5


def test_user_code_from_study_to_saved_fit():
    card = (ROOT / "studies/quark.yaml").read_text().partition("search:")[0].replace("jam21, xfitter", "jam21")
    card += "network: mine.py:Waves\npenalties: {pull: mine.py:pull}\n"
    write_file("studies/waves.yaml", card + "search: {width: [8, 12], pitch: [1, 4], target: {choices: [0.5, 0.7]}}\n")
    arguments = ["study", "waves", "--trials", 6, "--jobs", 2]
    [study] = run_gpdml_json(*arguments)
    for run in audit.load_runs(study["study"], experiment_name="waves")[1]:
        assert run.data.metrics["ratio_x0.5"] == pytest.approx(float(run.data.params["target"]), abs=0.01)
        assert run.data.metrics["pull"] < 1
        assert 1 <= float(run.data.params["pitch"]) <= 4
    run_gpdml("promote", "waves")
    run_gpdml("fit", "waves", "--members", 6, "--out", "fit")
    assert any(name.endswith("network.layer.weight") for name in load("fit").networks())
    assert any("uses mine.py:Waves and mine.py:pull" in caveat for caveat in load("fit").caveats)
    assert "mine.py" in json.loads(Path("fit/fit.json").read_text())["code"]

    edit_file("mine.py", "/ 0.01", "/ 0.02")
    assert run_gpdml_json(*arguments[:3], 1)[0]["study"] != study["study"]
    assert "the code of mine.py has changed" in invoke_cli("impact", "fit", "lattice_a20", exit_code=1).stderr
    write_file("mine.py", "raise SystemExit('a saved fit must not run this')")
    assert 0.6 < load("fit").radius().central < 0.7


def test_missing_hyperparameter_defaults_to_range_centre():
    card = create_user_problem("network: mine.py:Waves\nsearch: {pitch: [1, 4]}").card
    assert card.search.complete_point(SMALL_POINT).extras == {"pitch": 2.0}


def compute_tail_band(decorator):
    write_file(
        "tail.py",
        f"from gpdml.losses import one_sided\n\n{decorator}\n"
        "def tail(model):\n    return (model.integral([40.0]) - 0.012) / 0.0005\n",
    )
    problem = create_problem()
    card = problem.card.model_copy(update={"penalties": {"tail": "tail.py:tail"}})
    return train_fit(replace(problem, card=card), members=50).form_factor(40)


def test_gaussian_penalty_has_the_band_of_the_linear_posterior(quark_fit):
    expected_error = (quark_fit.form_factor(40).error ** -2 + 0.0005**-2) ** -0.5
    assert compute_tail_band("").error == pytest.approx(expected_error, rel=0.35)  # 50 members give an error to 14%.


def test_one_sided_penalty_gets_no_noise():
    assert compute_tail_band("@one_sided").error < 0.0005 / 4
