from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import simpson

from gpdml import GpdmlError
from gpdml.config.loading import load_card
from gpdml.data.selection import validate_selection
from gpdml.models import GPD
from gpdml.models.tabulated import RatioModel
from gpdml.physics.knots import KNOTS
from gpdml.physics.observables import A_G, create_observable
from gpdml.results.band import Band
from gpdml.results.caveats import list_assumptions
from gpdml.results.goodness_of_fit import GoodnessOfFit
from gpdml.results.summary_metrics import list_radius_metrics
from gpdml.support.errors import ArgumentError
from gpdml.support.rounding import Estimate
from tests.helpers import ROOT, create_dataset, create_problem, train_fit

X = np.array([0.001, 0.05, 0.3, 0.8])


@pytest.fixture(params=["quark valence", "gluon gluon", "pion sea", "kaon sbar_v"])
def fit_and_flavour(request):
    card, flavour = request.param.split()
    return request.getfixturevalue(f"{card}_fit"), flavour


def test_members_fall_from_their_pdfs(fit_and_flavour):
    fit, flavour = fit_and_flavour
    card = fit.inputs.card
    knot_indices = [40, 64, 100]
    knots = KNOTS[knot_indices]
    columns = [card.columns.index(column) for column in card.get_component_columns(flavour)]
    expected = fit.members.pdf[:, columns][..., knot_indices].sum(1) / (2 if flavour == "valence" else 1)
    momentum = fit.gpd(knots, 1e-11, flavour=flavour).members[..., 0] * (1 if flavour == "gluon" else knots)
    assert momentum == pytest.approx(expected, rel=5e-3, abs=1e-9)  # A valence PDF is normalised to its number.
    ratios = fit.ratio(X, np.linspace(0, 10, 41), flavour=flavour).members
    assert ((np.diff(ratios) < 0) | (ratios[..., 1:] == 0)).all()  # The steepest members underflow.


def test_density_is_positive_and_normalised(fit_and_flavour):
    fit, flavour = fit_and_flavour
    b_fm = np.geomspace(1e-9, 50, 900)
    radial = 2 * np.pi * b_fm * fit.density(X, b_fm, flavour=flavour).members
    assert radial.min() >= 0
    assert simpson(radial, x=b_fm) == pytest.approx(fit.pdf(X, flavour=flavour).members, rel=1e-3)
    squares = simpson(radial * b_fm**2, x=b_fm)[:, 1] / fit.pdf(X[1], flavour=flavour).members[:, 0]
    assert squares == pytest.approx(fit.mean_square_b(X[1], flavour=flavour).members[:, 0], rel=1e-3)


def test_quark_fit_matches_pdg_radius(quark_fit):
    summary = quark_fit.summary
    assert quark_fit.form_factor(0).members == pytest.approx(1, abs=1e-9)
    assert summary["points"] == 106
    assert summary["chi2"] <= 1.15
    assert summary["members_failed"] == 0
    assert 106 * (summary["members_chi2_95_percent"] - summary["chi2"]) < 15
    assert summary["charge_radius_fm"] == pytest.approx(0.659, rel=0.04)  # The PDG's also uses other data.
    assert 0.005 < summary["charge_radius_error_fm"] < 0.02
    assert quark_fit.moment(2, 0).members.mean() == pytest.approx(0.2373, abs=0.003)


def test_kaon_fit_matches_pdg_radius(kaon_fit):
    radius, up, strange = (kaon_fit.radius(flavour=flavour) for flavour in (None, "u_v", "sbar_v"))
    assert radius.central == pytest.approx(0.560, abs=0.015)
    assert radius.error == pytest.approx(0.031, rel=0.35)
    assert radius.members**2 == pytest.approx(2 / 3 * up.members**2 + strange.members**2 / 3, rel=1e-5)
    assert strange.error > 2.5 * radius.error
    assert "a model, no errors" in kaon_fit.label
    assert kaon_fit.form_factor([0.1, 0.2]).extrapolated.tolist() == [False, True]


def test_pion_flavours_add_up(pion_fit):
    h = {name: pion_fit.gpd(X, 1, flavour=name).members for name in ("valence", "sea", "quarks")}
    assert h["quarks"] == pytest.approx(2 * h["valence"] + h["sea"])
    with pytest.raises(GpdmlError, match="only the moment n = 2"):
        pion_fit.gpd(X, 1, flavour="total")


def test_gluon_is_rescaled_on_request(gluon_fit):
    assert gluon_fit.summary["normalisation"] == pytest.approx(0.546 / 0.3693, rel=0.03)
    assert gluon_fit.form_factor(0).members.mean() == pytest.approx(0.3693, abs=0.01)
    rescaled = gluon_fit.rescaled().form_factor([0, 1])
    assert rescaled.central == pytest.approx([0.546, 0.546 / (1 + 1 / 1.129**2)], rel=0.05)
    assert rescaled.error[1] < 0.012
    assert "stand-in" in gluon_fit.label
    assert "rescaled" in gluon_fit.rescaled().label


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("mass", [0.8, 1.8])
def test_noisy_monopoles_and_dipoles_are_recovered(power, mass):
    minus_t = np.linspace(0.08, 2, 25)
    truth = 0.55 / (1 + minus_t / mass**2) ** power
    noise = 0.05 * np.random.default_rng(power).standard_normal(25)
    noisy = create_dataset(minus_t, truth * (1 + noise), 0.05 * truth, A_G)
    fit = train_fit(create_problem("gluon", [noisy]), 24)
    curves = fit.form_factor(minus_t).members * fit.members.gluon_factor[:, None]
    assert (np.abs(np.median(curves, 0) - truth) < noisy.error).all()
    assert (np.abs(np.median(curves, 0) - truth) < 3 * curves.std(0)).all()


def test_band_coverage():
    samples = np.random.default_rng(0).standard_normal((41, 40_000))
    band = Band(samples[1:], np.array(False))
    new_draw = samples[0]
    assert np.mean((band.lower < new_draw) & (new_draw < band.upper)) == pytest.approx(0.68, abs=0.008)
    low, high = band.interval(95)
    assert np.mean((low < new_draw) & (new_draw < high)) == pytest.approx(0.95, abs=0.004)
    levels = np.array([0, 0.01, 0.3, 0.5, 1])
    assert np.allclose(band.compute_quantiles(levels), np.quantile(band.members, levels, axis=0, method="weibull"))


def test_extrapolation_mask(quark_fit, pion_fit):
    assert quark_fit.gpd([1e-7, 0.5], [1, 9, 11]).extrapolated.tolist() == [[True] * 3, [False, False, True]]
    assert pion_fit.gpd(0.5, [1, 3], flavour="gluon").extrapolated.tolist() == [[False, True]]
    assert pion_fit.form_factor(3).extrapolated.tolist() == [False]
    b_fm = [0.05, 0.1, 0.2]
    assert pion_fit.density(0.5, b_fm, flavour="valence").extrapolated[0].tolist() == [True, False, False]
    assert pion_fit.density(0.5, b_fm, flavour="gluon").extrapolated[0].tolist() == [True, True, False]


@pytest.mark.parametrize(
    "method, arguments, message",
    [
        ("ratio", (0, 1), "x = 0 is outside"),
        ("ratio", (1.2, 1), "x = 1.2 is outside"),
        ("ratio", (0.5, -1), "minus_t = -1 is outside"),
        ("mean_square_b", (np.nan,), "x = nan is outside"),
        ("density", (0.5, -1), "b = -1 is outside"),
        ("moment", (0, 1), "n from 1 to 20, not 0"),
        ("mean_square_b", ([],), r"x must be .* not of shape \(0,\)"),
    ],
)
def test_invalid_arguments_are_refused(quark_fit, method, arguments, message):
    for model in (quark_fit, GPD(quark_fit.inputs.central_pdf, width=4, depth=1)):
        with pytest.raises(ArgumentError, match=message):
            getattr(model, method)(*arguments)


def test_default_flavour(pion_fit, kaon_fit):
    for model in (pion_fit, GPD(pion_fit.inputs.central_pdf, width=4, depth=1)):
        default, valence = (model.ratio(X, 1, flavour=flavour) for flavour in (None, "valence"))
        assert (getattr(default, "members", default) == getattr(valence, "members", valence)).all()
    for model in (kaon_fit, GPD(kaon_fit.inputs.central_pdf, width=4, depth=1)):
        with pytest.raises(ArgumentError, match="name a flavour"):
            model.ratio(X, 1)


def test_caveat_names_unmeasured_components(pion_fit):
    moments = create_dataset([0.2, 0.5], 0.1, 0.01, create_observable("valence", 3))
    fit = replace(pion_fit, inputs=replace(pion_fit.inputs, datasets=(moments,)))
    assert "of sea or gluon varies with x" in " ".join(list_assumptions(fit))


def test_only_varied_sources_are_drawn(quark_fit, gluon_fit):
    def count_distinct(inputs):
        return [len(np.unique(np.nan_to_num(values), axis=0)) for values in (inputs.values, inputs.pdf, inputs.anchors)]

    assert count_distinct(quark_fit.plan.member_inputs) == [40, 40, 40]
    assert count_distinct(replace(quark_fit.plan, varied_sources=["PDF"]).member_inputs) == [1, 40, 1]
    assert not np.isin(quark_fit.plan.member_inputs.anchors[:, :3], gluon_fit.plan.member_inputs.anchors).any()


@pytest.mark.parametrize(
    "value, error, text",
    [(0.64347, 0.01094, "0.643 ± 0.011"), (0.4155, 0.0654, "0.42 ± 0.07"), (1234.5, 36, "1234 ± 36"), (1.0, 0.0, "1")],
)
def test_estimate_rounding(value, error, text):
    assert str(Estimate(value, error)) == text


def test_rescaled_gluon_enters_evolved_total(pion_fit):
    rescaled = pion_fit.rescaled()
    expected = pion_fit.moment(2, 0, flavour="quarks").members + rescaled.moment(2, 0, flavour="gluon").members
    assert rescaled.moment(2, 0, flavour="total", mu=10).members == pytest.approx(expected, rel=1e-3)
    assert expected.mean() > 1.1


def test_backward_evolved_gluon_is_extrapolated(pion_fit):
    is_extrapolated = {
        name: pion_fit.pdf(0.5, flavour=name, mu=1.3).extrapolated.item() for name in ("valence", "gluon")
    }
    assert is_extrapolated == {"valence": False, "gluon": True}


def test_hypothetical_data_keep_stand_in():
    hypothetical = create_dataset([0.5, 1], [0.44, 0.3], 0.01, A_G, notes={"origin": "hypothetical"})
    problem = create_problem("gluon")
    problem = create_problem("gluon", validate_selection(problem.card, [*problem.datasets, hypothetical]))
    assert problem.label == "gluon, jam21 (rebuilt), stand-in data, hypothetical data"


def test_mixed_in_component_is_extrapolated():
    points = create_dataset([0.5, 1, 2], [0.4, 0.3, 0.2], 0.03, create_observable("gluon", 2, mu=3.0))
    fit = train_fit(create_problem("pion", [points]), 4)
    assert fit.form_factor(0.5).extrapolated
    assert not fit.gpd(0.3, 0.5, flavour="gluon", mu=3).extrapolated


def test_interval_requires_percentage(quark_fit):
    with pytest.raises(GpdmlError, match="such as 95"):
        quark_fit.radius().interval(0.95)


def test_factor_error_ignores_outlier():
    sizes = np.append(np.random.default_rng(0).normal(1, 0.01, 399), 0.2)
    points = create_dataset([0, 1], 1, 1e-5, A_G)
    shapes = Band(np.outer(sizes, [1, 1]), np.zeros(2, bool))
    [(value, error)] = GoodnessOfFit(points, shapes).estimate_factors().values()
    assert value == pytest.approx(1, abs=0.002)
    assert error == pytest.approx(0.01, abs=0.002)


def test_rising_form_factor_has_negative_radius(quark_fit):
    class Rising(RatioModel):
        def compute_ratio(self, function, x, minus_t):
            return np.ones((1, len(x), 1)) + minus_t

    rising = replace(quark_fit, models=[Rising(quark_fit.inputs.central_pdf)])
    assert rising.radius_squared().central == pytest.approx(-6 * 0.1973269804**2)
    assert rising.radius().central == pytest.approx(-(6**0.5) * 0.1973269804)


def test_baryon_has_dirac_radius():
    assert list_radius_metrics(load_card(str(ROOT / "examples/proton.yaml")))[0].name == "dirac_radius_fm"
