"""PDF tables, which need no LHAPDF."""

from pathlib import Path
from statistics import NormalDist

import numpy as np
import pytest

from gpdml import GpdmlError
from gpdml.config.loading import load_bundled_card
from gpdml.data import pdf_sets
from gpdml.data.pdf import PdfTable, read_pdf_table
from gpdml.physics.knots import KNOTS, get_moment_weights
from gpdml.support.hashing import create_rng
from tests.helpers import ROOT, write_file

QUARK = load_bundled_card("quark")
GLUON = load_bundled_card("gluon")
PION = load_bundled_card("pion")
KAON = load_bundled_card("kaon")
# LHAPDF 6.5.5's `uncertainty()` on the rebuilt grids at Q = 2 GeV: x, x q_v, its error, x g, its error.
REFERENCE = {
    "jam21": [
        (0.001, 0.011901, 0.00186, 3.8887, 0.788),
        (0.1, 0.22218, 0.00124, 1.243, 0.229),
        (0.7, 0.2352, 0.0117, 0.01314, 0.0104),
    ],
    "xfitter": [
        (0.001, 0.0132412, 0.0027356, 2.34385, 0.64725),
        (0.1, 0.207029, 0.0033581, 0.752593, 0.27909),
        (0.9, 0.095075, 0.0044289, 0.00108963, 0.0036866),
    ],
}


@pytest.mark.parametrize("name, momentum", [("jam21", 0.3693), ("xfitter", 0.25364)])
def test_bundled_tables_match_grids(name, momentum):
    [table] = pdf_sets.resolve([name])
    for x, *expected in REFERENCE[name]:
        index = table.x.tolist().index(x)
        centrals = [table.central(card)[0, index] for card in (QUARK, GLUON)]
        errors = [table.compute_error(card)[0, index] for card in (QUARK, GLUON)]
        assert centrals == pytest.approx(expected[::2], rel=2e-4)
        assert errors == pytest.approx(expected[1::2], rel=5e-3)
    assert table.central(GLUON)[0] @ get_moment_weights(2) == pytest.approx(momentum, abs=2e-4)
    assert "rebuilt" in table.label


def test_hessian_draws_match_error():
    [table] = pdf_sets.resolve(["xfitter"])
    is_inner = (KNOTS > 1e-3) & (KNOTS < 0.9)
    draws = table.draw_members(QUARK, 3000, create_rng(0))
    assert draws.std(0)[:, is_inner] == pytest.approx(table.compute_error(QUARK)[:, is_inner], rel=0.05)


def test_draws_are_nonnegative_and_conserve_momentum():
    [table] = pdf_sets.resolve(["xfitter"])
    draws = table.draw_members(PION, 500, create_rng(0))
    assert draws.min() >= 0
    assert (draws @ get_moment_weights(2)).sum(1) == pytest.approx(1, abs=2e-3)


def create_table(factors, error_type, level=68.268949):
    members = np.outer(factors, KNOTS**0.5 * (1 - KNOTS))
    notes = {"valence": "u dbar", "error_type": error_type, "confidence_level": str(level)}
    return PdfTable("synthetic", dict.fromkeys(("u_v", "d_v", "g"), members), notes)


def draw_gluon_ratios(table, count):
    knot_index = 50
    draws = table.draw_members(GLUON, count, create_rng(0))
    return draws[:, 0, knot_index] / table.central(GLUON)[0, knot_index]


@pytest.mark.parametrize("level, sigmas", [(68.268949, 1), (90, 1.644854)])
def test_hessian_draws_keep_asymmetry(level, sigmas):
    table = create_table([1, 1 + 0.2 * sigmas, 1 - 0.05 * sigmas], "hessian", level)
    draws = draw_gluon_ratios(table, 10_000)
    probabilities = [NormalDist().cdf(score) for score in (-2, -1, 0, 1, 2)]
    assert np.quantile(draws, probabilities) == pytest.approx([0.9, 0.95, 1, 1.2, 1.4], abs=0.012)
    assert table.compute_error(GLUON) == pytest.approx(0.125 * table.central(GLUON), rel=1e-5)


def test_replicas_are_drawn_in_turn():
    table = create_table([7, 0.8, 1, 1.2], "replicas")
    draws = draw_gluon_ratios(table, 6)
    assert sorted(draws) == pytest.approx([0.8, 0.8, 1, 1, 1.2, 1.2])


def test_format_1_supports_quark_and_gluon_cards():
    old_table = read_pdf_table(ROOT / "tests/results/format-1/pdf/xfitter.csv")
    [new_table] = pdf_sets.resolve(["xfitter"])
    for card in (QUARK, GLUON):
        assert old_table.central(card) == pytest.approx(new_table.central(card), rel=1e-4, abs=1e-9)
        assert old_table.compute_error(card) == pytest.approx(new_table.compute_error(card), rel=1e-3, abs=1e-9)
    with pytest.raises(GpdmlError, match="no sea"):
        old_table.central(PION)


def test_other_hadron_is_rejected():
    for name, card in (("grs", QUARK), ("jam21", KAON)):
        with pytest.raises(GpdmlError, match=f"is not a {card.hadron}'s"):
            pdf_sets.resolve([name], card)


def test_round_trip_and_truncated_file():
    [table] = pdf_sets.resolve(["grs"])
    path = Path("copy.csv")
    table.write(path)
    assert read_pdf_table(path).hash == table.hash
    assert table.label == "grs (a model, no errors)"
    with pytest.raises(GpdmlError, match="make it again"):
        read_pdf_table(write_file(path, path.read_text()[:-500]))


def test_asymmetries_keep_median():
    table = create_table([1, *[1.02, 0.95] * 9], "hessian")
    draws = draw_gluon_ratios(table, 4000)
    probabilities = [NormalDist().cdf(score) for score in (-1, 0, 1)]
    assert np.quantile(draws, probabilities) == pytest.approx([1 - 3 * 0.05, 1, 1 + 3 * 0.02], abs=0.008)
