"""The nucleon's H and E, on a synthetic PDF and on data from closed forms."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import beta

from gpdml import GpdmlError, load
from gpdml.analyses.truths import Truth, draw_truth
from gpdml.config.loading import load_card
from gpdml.data.pdf import PdfTable, read_pdf_table
from gpdml.data.problem import Problem
from gpdml.data.writer import write_dataset
from gpdml.models.prediction import Predictor
from gpdml.physics.constants import HBAR_C_GEV_FM
from gpdml.physics.knots import KNOTS
from gpdml.physics.nucleon import MEASUREMENTS
from gpdml.physics.observables import create_observable
from gpdml.results.caveats import list_assumptions
from gpdml.results.fit import Fit
from gpdml.results.plan import Members
from gpdml.results.tabulation import evaluate_quantity
from tests.helpers import ROOT, create_dataset, create_plan, invoke_cli, run_gpdml, write_file
from tests.models.test_mixture import create_module, tabulate_module

CARD = ROOT / "examples/nucleon/nucleon.yaml"
MASS = 0.938272
MU_P = 2.793
MU_N = -1.913
POWERS = {"u_v": (2, 0.7, 3.0), "d_v": (1, 0.7, 4.0)}  # (quark number, a, b) of x q(x) ~ x^a (1 - x)^b


def create_synthetic_pdf():
    members = {name: n * KNOTS**a * (1 - KNOTS) ** b / beta(a, b + 1) for name, (n, a, b) in POWERS.items()}
    members |= {"g": 3 * (1 - KNOTS) ** 5} | {f"{quark}_sea": 0.2 * (1 - KNOTS) ** 7 for quark in "duscb"}
    notes = read_pdf_table(ROOT / "data/pdfs/grs.csv").notes | {"valence": "d u u", "source": "made up"}
    notes = {key: text for key, text in notes.items() if key not in ("note", "origin")}
    return PdfTable("CT18NNLO", {name: values[None] for name, values in members.items()}, notes)


@pytest.fixture
def gaussians():
    return build_gaussian_fit(create_synthetic_pdf())


def build_gaussian_fit(pdf_table):
    """Return a fit and its module, with H ~ exp(-2 t), E ~ exp(-1.5 t), and the tilt x^0.1 (1 - x)^2."""
    dataset = create_dataset([1], 0.2, 0.1, create_observable(kind="G_E^p"))
    problem = Problem(load_card(str(CARD)), (dataset,), pdf_table)
    h_scalars = [np.log(2), -30, 0]
    e_scalars = [np.log(1.5), -30, 0, 0.1, 2]
    module = create_module(problem.central_pdf, h_scalars, h_scalars, e_scalars, e_scalars)
    mixture = module.build_mixture()
    placeholders = [np.zeros(1)] * 4
    members = Members(
        *placeholders[:2], problem.central_pdf.table, mixture.scalars.numpy(), mixture.table.numpy(), *placeholders
    )
    return Fit.from_members(create_plan(problem, 1), members), module


def test_sachs_form_factors_and_radii(gaussians):
    fit, module = gaussians
    minus_t = np.array([0, 0.3, 2.0])
    dirac = np.exp(-2 * minus_t)
    pauli = np.exp(-1.5 * minus_t)
    tau = minus_t / (4 * MASS**2)
    expected = {
        "G_E^p": dirac - tau * 1.793 * pauli,
        "G_M^p": dirac + 1.793 * pauli,
        "G_E^n": -tau * MU_N * pauli,
        "G_M^n": MU_N * pauli,
        "F_1^n": 0 * tau,
    }
    for kind, values in expected.items():
        assert fit.form_factor(minus_t, kind=kind).central == pytest.approx(values, abs=1e-9)
        prediction = module.build_mixture().predict(create_observable(kind=kind), minus_t)
        assert prediction[0, 0].numpy() == pytest.approx(values, abs=1e-9)
    foldy = 6 * HBAR_C_GEV_FM**2 * MU_N / (4 * MASS**2)
    assert fit.radius_squared(kind="G_E^n").central == pytest.approx(foldy, rel=1e-5)
    assert fit.radius(kind="G_E^n").central == pytest.approx(-np.sqrt(-foldy), rel=1e-5)
    assert fit.radius().central ** 2 == pytest.approx(6 * HBAR_C_GEV_FM**2 * (2 + 1.793 / (4 * MASS**2)), rel=1e-5)


@pytest.mark.parametrize("kind", MEASUREMENTS)
def test_measurement_matches_saved_fit(gaussians, kind):
    fit, module = gaussians
    dataset = create_dataset([0.3, 2], 1, 1, create_observable(kind=kind), epsilon=np.array([0.2, 0.9]))
    predict = Predictor([dataset])
    assert predict(module.build_mixture()).numpy() == pytest.approx(predict(fit.models[0]), abs=1e-9)


def test_spin_matches_beta_functions(gaussians):
    fit, module = gaussians
    for (name, (number, a, b)), kappa in zip(POWERS.items(), (1.673, -2.033), strict=True):
        expected = (number * a / (a + b + 1) + kappa * (a + 0.1) / (a + b + 3.1)) / 2
        assert fit.spin(flavour=name).central == pytest.approx(expected, abs=2e-5)
        assert module.build_mixture().compute_spin(name).item() == pytest.approx(expected, abs=2e-4)
    ratios = [
        fit.moment(2, 0, flavour="u_v", kind=kind, mu=10).central
        / fit.moment(2, 0, flavour="u_v", kind=kind, mu=2).central
        for kind in "HE"
    ]
    assert ratios[0] == pytest.approx(ratios[1], rel=1e-3)
    assert ratios[0] < 0.85


def test_polarised_density_is_shifted_gaussian(gaussians):
    fit, module = gaussians
    b_x = np.array([0.0, 0.3])[:, None]
    b_y = np.array([-0.5, 0.1, 0.7])
    q, e = (fit.pdf(0.2, flavour="u_v", kind=kind).central for kind in "HE")
    area_h, area_e = 4 * HBAR_C_GEV_FM**2 * np.array([2, 1.5])
    h_profile, e_profile = (np.exp(-(b_x**2 + b_y**2) / area) / (np.pi * area) for area in (area_h, area_e))
    expected = q * h_profile + e * e_profile * b_y * HBAR_C_GEV_FM / (MASS * area_e)
    assert fit.polarised_density(0.2, b_x[:, 0], b_y, flavour="u_v").central[0] == pytest.approx(expected, rel=1e-6)
    distortion = module.compute_distortion(0.2, abs(b_y), "u_v").numpy()
    module_density = module.density(0.2, abs(b_y), "u_v").numpy() + b_y * distortion
    assert module_density[0, 0] == pytest.approx(expected[0], rel=1e-3)
    assert tabulate_module(module).pdf.evaluate("u_v", np.array([0.2]), "E").item() == pytest.approx(0.2 * e)


def test_truth_with_negative_density_is_refused(gaussians):
    problem = gaussians[0].inputs
    rng = np.random.default_rng(0)

    def create_truth(e_slope):
        return Truth("regge", {key: e_slope if key.gpd == "E" else 0.5 for key in problem.card.functions})

    assert np.linalg.norm(draw_truth(problem, create_truth(0.25), rng).compute_negative_density()) < 1
    with pytest.raises(GpdmlError, match="negative density"):
        draw_truth(problem, create_truth(3), rng)


def test_unfitted_e_is_refused(gaussians, quark_fit):
    with pytest.raises(GpdmlError, match="the sea's E"):
        gaussians[0].moment(2, 0, flavour="u+d", kind="E")
    with pytest.raises(GpdmlError, match="needs the GPD E"):
        quark_fit.gpd(0.3, 1, kind="E")


def test_dipole_fit_is_physical():
    create_synthetic_pdf().write(write_file("data/pdfs/CT18NNLO.csv", ""))
    write_file("studies/nucleon.yaml", CARD.read_text())
    write_file("studies/best/nucleon-CT18NNLO.yaml", "trials: {0: {width: 16, depth: 2, lambda: 1}}")
    minus_t = np.geomspace(0.02, 3, 12)
    dipole = (1 + minus_t / 0.71) ** -2
    tau = minus_t / (4 * MASS**2)
    epsilon = np.resize([0.2, 0.9], 12)
    sigma_r = dipole**2 * (epsilon + tau * MU_P**2)
    tables = {
        "sigma": create_dataset(
            minus_t, 1.02 * sigma_r, 0.01 * sigma_r, create_observable(kind="sigma_R"), epsilon=epsilon
        ),
        "ratio": create_dataset(minus_t, 1, 0.02, create_observable(kind="mu_p G_E^p/G_M^p")),
        "magnetic": create_dataset(minus_t, 1, 0.02, create_observable(kind="G_M^n/(mu_n G_D)")),
        "electric": create_dataset(
            minus_t, -MU_N * tau * dipole / (1 + 5.6 * tau), 0.005, create_observable(kind="G_E^n")
        ),
    }
    for name, table in tables.items():
        table = replace(table, hadron="proton", normalisation=0.03 if name == "sigma" else 0.0)
        write_dataset(table, write_file(f"data/nucleon/{name}.csv", ""))
    summary = json.loads(run_gpdml("fit", "nucleon", "--members", 8, "--out", "fit", "--json").stdout)
    fit = load("fit")
    radius = np.sqrt(12 / 0.71) * HBAR_C_GEV_FM
    assert summary["chi2"] < 0.5
    assert summary["factors"]["sigma"]["value"] == pytest.approx(1.02, abs=0.015)
    assert summary["charge_radius_fm"] == pytest.approx(radius, abs=0.05)
    assert summary["magnetic_radius_fm"] == pytest.approx(radius, abs=0.05)
    assert summary["neutron_charge_radius_squared_fm2"] < 0
    assert fit.get_prior_share_of_spin("u_v") > 0.2
    for kind, value in {"F_1^p": 1, "F_1^n": 0, "F_2^p": 1.793, "F_2^n": MU_N}.items():
        assert fit.form_factor(1e-13, kind=kind).members == pytest.approx(value, abs=1e-9)
    b_fm = np.linspace(-2, 2, 40)
    for flavour in POWERS:
        density = fit.polarised_density(np.linspace(0.02, 0.9, 23), b_fm, b_fm, flavour=flavour).members
        assert -density.clip(max=0).sum() < 1e-3 * density.sum()
    result = invoke_cli("eval", "fit", "spin")
    assert "u_v+d_v" in result.stdout
    assert "do not measure J" in result.stderr
    assert "minus sign" in invoke_cli("eval", "fit", "radius", "--kind", "G_E^n").stdout


MAGNETIC_MOMENTS = {"p": 2.792847, "n": -1.913043}


@pytest.mark.parametrize("nucleon", ["p", "n"])
def test_ratios_have_closed_forms(gaussians, nucleon):
    minus_t = np.array([0.3, 2.0])
    dirac = np.exp(-2 * minus_t) * (nucleon == "p")
    pauli = np.exp(-1.5 * minus_t) * {"p": 1.793, "n": -1.913}[nucleon]
    electric = dirac - minus_t / (4 * MASS**2) * pauli
    magnetic = dirac + pauli
    dipole = (1 + minus_t / 0.71) ** -2
    mu = MAGNETIC_MOMENTS[nucleon]
    expected = {
        "G_E^N/G_M^N": electric / magnetic,
        "mu_N G_E^N/G_M^N": mu * electric / magnetic,
        "G_E^N/G_D": electric / dipole,
        "G_M^N/mu_N": magnetic / mu,
        "G_M^N/(mu_N G_D)": magnetic / (mu * dipole),
    }
    for symbol, values in expected.items():
        assert gaussians[0].form_factor(minus_t, kind=symbol.replace("N", nucleon)).central == pytest.approx(values)


def test_u_minus_d_includes_the_seas_at_zero_t():
    table = create_synthetic_pdf()
    table.members["d_sea"] *= 2  # x (d_sea - u_sea) is then 0.2 (1 - x)^7, which integrates to 0.025.
    fit, _ = build_gaussian_fit(table)
    valence_a_20 = fit.moment(2, 0, flavour="u_v-d_v").central
    assert fit.moment(2, 0, flavour="u-d").central == pytest.approx(valence_a_20 - 0.025, abs=1e-5)
    assert fit.spin(flavour="u-d").central == pytest.approx(fit.spin(flavour="u_v-d_v").central - 0.0125, abs=1e-5)
    valence_pdf = fit.pdf(0.1, flavour="u_v-d_v").central
    assert fit.pdf(0.1, flavour="u-d").central == pytest.approx(valence_pdf - 0.9**7, rel=1e-5)


def test_u_minus_d_is_refused_at_nonzero_t(gaussians):
    fit, module = gaussians
    for model in (fit, module):
        with pytest.raises(GpdmlError, match=r"seas.*u_v-d_v"):
            model.moment(2, 0.5, flavour="u-d")
    with pytest.raises(GpdmlError, match=r"seas.*u_v-d_v"):
        fit.gpd(0.1, 0.5, flavour="u-d")
    assert fit.moment(1, 0.5, flavour="u-d").central == pytest.approx(np.exp(-1))


@pytest.mark.parametrize("flavours, has_caveat", [(["u-d"], True), (["u-d", "u_v+d_v"], False)])
def test_caveats_stay_until_each_flavour_is_measured(gaussians, flavours, has_caveat):
    fit, _ = gaussians
    observables = [create_observable(flavour, 2, kind=kind) for flavour in flavours for kind in "HE"]
    datasets = tuple(create_dataset([0.2, 0.5], 0.2, 0.1, observable, str(observable)) for observable in observables)
    names = [f"spin_{quark}{suffix}" for quark in POWERS for suffix in ("_error", "_prior", "_prior_error")]
    fit = replace(fit, inputs=replace(fit.inputs, datasets=datasets), summary=dict.fromkeys(names, 0.1))
    text = " ".join(list_assumptions(fit))
    assert ("isolates J of u_v or d_v" in text) == has_caveat
    assert ("of u_v or d_v varies with x" in text) == has_caveat


def test_spin_label_defines_valence(gaussians):
    *_, label = evaluate_quantity(gaussians[0], "spin", {"flavour": "valence"})
    assert "mean of one valence quark" in label
