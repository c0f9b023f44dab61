"""Evolution in the scale, against benchmarks and sum rules."""

import json
import sys

import numpy as np
import pytest

from gpdml import GpdmlError
from gpdml.config.card import SEA
from gpdml.physics.evolution import Qcd, compute_couplings, get_evolution
from gpdml.physics.knots import KNOTS, compute_knot_weights
from gpdml.physics.observables import create_observable
from tests.helpers import create_problem, run_process

# Giele et al. (2002), the Les Houches benchmark at 1e4 GeV^2 with a variable number of flavours. By loops:
# x, and x times u_v, d_v, s + sbar, c + cbar, b + bbar and g.
LES_HOUCHES = {
    1: [
        (1e-4, 0.010186, 0.0059819, 5.1583, 4.7953, 4.1222, 96.048),
        (0.01, 0.2208, 0.12497, 0.72625, 0.53107, 0.38106, 7.7728),
        (0.3, 0.37597, 0.14044, 0.010363, 0.004074, 0.0022039, 0.078026),
        (0.7, 0.022643, 0.0035134, 1.7278e-05, 6.3958e-06, 3.3996e-06, 0.00035241),
    ],
    2: [
        (1e-4, 0.013039, 0.0075664, 6.8739, 6.5156, 5.1969, 89.513),
        (0.01, 0.23128, 0.12978, 0.84161, 0.65235, 0.43894, 7.7491),
        (0.3, 0.35129, 0.13046, 0.0091084, 0.0033595, 0.0019039, 0.079625),
        (0.7, 0.020101, 0.0030932, 1.2166e-05, 2.7408e-06, 2.0095e-06, 0.00037574),
    ],
}
# The bundled sets' own grids at 3.2 GeV, as LHAPDF reads them: x, and x times the valence, the sea and the gluon.
GRIDS = {
    "jam21": [
        (0.002, 0.022194, 1.8746, 6.0473),
        (0.1, 0.22992, 0.59836, 1.2036),
        (0.3, 0.32994, 0.13103, 0.23012),
        (0.7, 0.19614, 0.0016746, 0.012317),
    ],
    "xfitter": [
        (0.002, 0.023351, 1.376, 3.868),
        (0.1, 0.21585, 0.93934, 0.86316),
        (0.3, 0.3333, 0.2405, 0.26433),
        (0.7, 0.22166, 0.0015616, 0.016497),
    ],
}


def create_benchmark_qcd(loops):
    return Qcd(loops, 0.35, (2**0.5, 4.5, 175.0), start=2**0.5)


def create_benchmark_input(x):
    dbar = 0.1939875 * x**-0.1 * (1 - x) ** 6
    return dict.fromkeys(SEA, 0 * x) | {
        "u_sea": 2 * (1 - x) * dbar,
        "d_sea": 2 * dbar,
        "s_sea": 0.4 * (2 - x) * dbar,
        "u_v": 5.1072 * x**0.8 * (1 - x) ** 3,
        "d_v": 3.06432 * x**0.8 * (1 - x) ** 4,
        "g": 1.7 * x**-0.1 * (1 - x) ** 5,
    }


@pytest.mark.parametrize("loops", LES_HOUCHES)
def test_les_houches_benchmark(loops):
    initial = create_benchmark_input(KNOTS)
    operator = get_evolution(create_benchmark_qcd(loops), 100.0)
    x, *expected_columns = np.array(LES_HOUCHES[loops]).T
    for column, expected in zip(("u_v", "d_v", "s_sea", "c_sea", "b_sea", "g"), expected_columns, strict=True):
        matrices = operator.compute_column_matrices({column: 1.0}, list(initial), ["u", "d"])
        evolved = sum(matrices[name] @ initial[name] for name in initial)
        assert compute_knot_weights(x) @ evolved == pytest.approx(expected, rel=1e-3)


HOPPET_SCRIPT = """
import hoppet
def evaluate_input(x, _):
    u = 5.1 * x**0.8 * (1 - x) ** 3
    d = 3.1 * x**0.8 * (1 - x) ** 4
    return [0, 0, 0, 0, 0, {is_antiquark} * d, 0, (1 - {is_antiquark}) * d, u, 0, 0, 0, 0]
hoppet.SetPoleMassVFN(1.3, 4.5, 175)
hoppet.Start(0.1, 3)
hoppet.Evolve(0.3, 2, 3, 1, evaluate_input, 2)
partons = hoppet.Eval(1e-4, 100)
print([partons[8] - partons[4], abs(partons[7] - partons[5])])
"""


@pytest.mark.parametrize("second_quark", ["d", "dbar"])
def test_nnlo_valence_mixing_matches_hoppet(second_quark):
    script = HOPPET_SCRIPT.format(is_antiquark=int(second_quark == "dbar"))
    stdout = run_process([sys.executable, "-c", script]).stdout
    expected_values = json.loads(stdout.splitlines()[-1])
    initial = {"u_v": 5.1 * KNOTS**0.8 * (1 - KNOTS) ** 3, "d_v": 3.1 * KNOTS**0.8 * (1 - KNOTS) ** 4}
    operator = get_evolution(Qcd(3, 0.3, (1.3, 4.5, 175)), 100.0)
    for column, expected in zip(initial, expected_values, strict=True):
        matrices = operator.compute_column_matrices({column: 1.0}, [column], ["u", second_quark])
        evolved = sum(matrix @ initial[name] for name, matrix in matrices.items())
        assert compute_knot_weights(np.array([1e-4])) @ evolved == pytest.approx(expected, rel=1e-3)


def test_only_evolution_needs_hoppet(monkeypatch):
    monkeypatch.setitem(sys.modules, "hoppet", None)
    pdf = create_problem().central_pdf
    assert create_observable("valence", 2).functional.compute_forward_limit(pdf, {}) > 0
    with pytest.raises(GpdmlError, match="pip install hoppet"):
        create_observable("valence", 2, 7.7).functional.compute_forward_limit(pdf, {})


def test_one_loop_coupling_matches_closed_form():
    expected = 1 / (1 / 0.35 + 25 / (12 * np.pi) * np.log(16 / 2))
    assert compute_couplings(create_benchmark_qcd(1), [4.0]) == pytest.approx([expected], rel=1e-5)


@pytest.mark.parametrize("name", GRIDS)
def test_bundled_tables_evolve_to_their_grids(name):
    pdf = create_problem("pion", pdf=name).central_pdf
    x, *expected_columns = np.array(GRIDS[name]).T
    for flavour, factor, expected in zip(("valence", "sea", "gluon"), (x, x, 1), expected_columns, strict=True):
        [values] = create_observable(flavour, None, 3.2).functional.compute_forward_limit(pdf, {"x": x})
        assert factor * values == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("mu", [1.3, 100])
def test_charge_and_momentum_are_conserved(pion_fit, mu):
    minus_t = [0, 0.5, 2, 8]
    form_factor = pion_fit.form_factor(minus_t).members
    assert pion_fit.form_factor(minus_t, mu=mu).members == pytest.approx(form_factor, rel=3e-3)
    total = pion_fit.moment(2, minus_t, flavour="total", mu=2).members
    evolved = pion_fit.moment(2, minus_t, flavour="total", mu=mu).members
    assert evolved == pytest.approx(total, rel=3e-3)
    assert total[:, 0] == pytest.approx(1, abs=0.01)
    parts = sum(pion_fit.moment(2, minus_t, flavour=flavour, mu=mu).members for flavour in ("quarks", "gluon"))
    assert parts == pytest.approx(evolved)


def test_valence_evolution_factor_is_independent_of_t(quark_fit):
    factors = quark_fit.moment(2, [0, 1, 5], mu=10).members / quark_fit.moment(2, [0, 1, 5]).members
    assert factors == pytest.approx(factors[0, 0], rel=1e-3)
    assert 0.7 < factors[0, 0] < 0.85


def test_evolved_density_integrates_to_pdf(pion_fit):
    b_fm = np.geomspace(1e-4, 10, 300)
    density = pion_fit.density(0.1, b_fm, flavour="gluon", mu=3.2).members[:, 0]
    integral = np.trapezoid(2 * np.pi * b_fm**2 * density, np.log(b_fm))
    assert integral == pytest.approx(pion_fit.pdf(0.1, flavour="gluon", mu=3.2).members[:, 0], rel=2e-3)


def test_missing_component_error_names_card(quark_fit, gluon_fit):
    with pytest.raises(GpdmlError, match=r"needs the valence quarks and the sea.*the pion card has"):
        gluon_fit.gpd(0.1, 1, mu=3)
    with pytest.raises(GpdmlError, match=r"needs the sea.*the pion card has"):
        quark_fit.moment(2, 0, flavour="quarks")
    with pytest.raises(GpdmlError, match=r"from 1\.3 to 100 GeV"):
        quark_fit.pdf(0.1, mu=1)
