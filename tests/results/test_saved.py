import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from gpdml import GpdmlError, load
from gpdml.models import GPD
from gpdml.results import saved
from gpdml.results.summary import summarise_fit
from tests.helpers import ROOT, create_dataset, create_problem, train_fit

FORMAT_1 = ROOT / "tests/results/format-1"


def test_failed_save_keeps_earlier_fit(quark_fit, gluon_fit, monkeypatch):
    saved.save_fit(quark_fit, Path("fit"))
    monkeypatch.setattr(np, "savez", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        saved.save_fit(gluon_fit, Path("fit"))
    assert np.array_equal(load("fit").gpd(0.3, 1).members, quark_fit.gpd(0.3, 1).members)
    assert [path.name for path in Path().iterdir()] == ["fit"]


def test_covariance_round_trip():
    covariance = np.array([[(0.1 / 3) ** 2, 1e-3], [1e-3, 0.07**2]])
    dataset = create_dataset([0.3, 0.6], [0.6, 0.45], [0.1 / 3, 0.07], covariance=covariance)
    fit = train_fit(create_problem(datasets=[dataset]), 4)
    fit.summary = summarise_fit(fit)
    saved.save_fit(fit, Path("fit"))
    assert np.array_equal(load("fit").inputs.datasets[0].covariance, covariance)


@pytest.mark.parametrize(
    "damage, message", [("data", "changed after"), ("members", "cannot open"), ("version", "newer gpdml")]
)
def test_damaged_or_newer_fit_is_refused(fitted, damage, message):
    directory = Path(shutil.copytree(fitted / "results/quark-jam21", "fit"))
    file_name, old, new = {
        "data": ("data/na7_1986.csv", b"0.944", b"0.945"),
        "members": ("members.npz", b"PK", b"KP"),
        "version": ("fit.json", b'"format_version": 3', b'"format_version": 99'),
    }[damage]
    path = directory / file_name
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(GpdmlError, match=message):
        load(directory)


def test_members_of_another_fit_are_refused(fitted):
    shutil.copytree(fitted / "results/quark-jam21", "fit")
    shutil.copy(fitted / "results/gluon-jam21/members.npz", "fit")
    with pytest.raises(GpdmlError, match="another fit's"):
        load("fit")


def test_format_1_has_released_numbers():
    fit = load(FORMAT_1)
    summary = json.loads((FORMAT_1 / "fit.json").read_text())["summary"]
    assert float(fit.radius().central) == pytest.approx(summary["charge_radius_fm"], rel=1e-7)
    assert float(fit.radius().error) == pytest.approx(summary["charge_radius_error_fm"], rel=1e-5)
    chi2 = fit.compare_with_data(fit.inputs.datasets[0]).chi2
    assert chi2 / summary["points"] == pytest.approx(summary["chi2"], rel=1e-6)
    assert fit.gpd(0.5, 1).members.ravel() == pytest.approx([0.49773376, 0.45777629, 0.39284167, 0.54653917])
    assert fit.density(0.3, 0.4).members.ravel() == pytest.approx([0.85638966, 0.77215753, 0.64797636, 0.80717502])
    assert fit.moment(2, 1).upper == pytest.approx(0.15567219)


@pytest.mark.parametrize(
    "name, flavour, gpd, density, grid_sum",
    [
        ("format-2", "sbar_v", 0.4468746007769358, 0.4491938298299142, 28877.9369712595),
        ("format-2-paper", "gluon", 0.0516794757053556, 0.17598393830195638, 5801.027454011874),
    ],
)
def test_format_2_has_released_numbers(name, flavour, gpd, density, grid_sum):
    fit = load(FORMAT_1.with_name(name))
    grid = fit.gpd(np.linspace(0.01, 0.9, 90), np.linspace(0, 3, 200), flavour=flavour)
    assert fit.gpd(0.5, 1, flavour=flavour).members[0].item() == pytest.approx(gpd, rel=1e-9)
    assert fit.density(0.3, 0.4, flavour=flavour).members[0].item() == pytest.approx(density, rel=1e-9)
    assert grid.members.sum() == pytest.approx(grid_sum, rel=1e-9)
    dataset = fit.inputs.datasets[0]
    chi2 = fit.compare_with_data(dataset).chi2 / len(dataset)
    assert chi2 == pytest.approx(fit.summary["chi2_by_dataset"][dataset.name])
    assert fit.code_version.startswith("0.2")
    assert ("gpdml 0.2" in fit.caveats[-1]) == fit.recipe.samples_posterior


def test_saved_networks_reproduce_fit(quark_fit):
    trial, point = next(iter(quark_fit.plan.trials.items()))
    is_in_trial = quark_fit.members.trial == trial
    inputs = quark_fit.plan.member_inputs[is_in_trial]
    pdf = quark_fit.inputs.create_pdf(inputs.pdf)
    module = GPD(pdf, seeds=inputs.seed.tolist(), anchors=inputs.anchors, **point.model_dump()).eval()
    weights = {
        name.partition("/")[2]: values for name, values in quark_fit.networks().items() if name.startswith(f"{trial}/")
    }
    module.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    expected = quark_fit.gpd([0.2, 0.6], 1).members[is_in_trial]
    assert module([0.2, 0.6], 1).detach().numpy() == pytest.approx(expected, rel=2e-3)


def test_networks_of_replaced_fit_are_refused(quark_fit, gluon_fit):
    saved.save_fit(quark_fit, Path("fit"))
    fit = load("fit")
    saved.save_fit(gluon_fit, Path("fit"))
    with pytest.raises(GpdmlError, match="replaced after it was opened"):
        fit.networks()


def test_networks_of_another_fit_are_refused(fitted):
    shutil.copytree(fitted / "results/quark-jam21", "fit")
    shutil.copy(fitted / "results/gluon-jam21/networks.npz", "fit")
    with pytest.raises(GpdmlError, match="another fit's"):
        load("fit").networks()
