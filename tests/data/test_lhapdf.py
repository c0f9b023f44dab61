"""Importing LHAPDF sets."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from scipy.special import beta

from gpdml import GpdmlError
from gpdml.config.loading import load_bundled_card
from gpdml.data import pdf_sets
from gpdml.physics.evolution import get_evolution
from tests.data.lhapdf_sets import write_set
from tests.helpers import invoke_cli, run_gpdml, run_process, skip_unless, write_file

QUARK = load_bundled_card("quark")
GLUON = load_bundled_card("gluon")


@pytest.fixture
def lhapdf():
    skip_unless(find_spec("lhapdf"), "LHAPDF")


@pytest.mark.parametrize(
    "error_type, level",
    [
        ("replicas", None),
        ("hessian", 90),
        ("hessian", None),
        ("symmhessian", 90),
        ("symmhessian", None),
        ("symmhessian+as", None),
        ("hessian+as", 90),
    ],
)
def test_errors_match_lhapdf(lhapdf, error_type, level):
    table = pdf_sets.tabulate_set(str(write_set("Made", 7, error_type, level)))
    script = (
        "import json, lhapdf; lhapdf.setVerbosity(0); s = lhapdf.getPDFSet('Made'); pdfs = s.mkPDFs()\n"
        "values = [[p.xfxQ2(1, .3, 4) - p.xfxQ2(-1, .3, 4) for p in pdfs], [p.xfxQ2(21, .3, 4) for p in pdfs]]\n"
        "print(json.dumps([[u.central, u.errsymm] for u in map(s.uncertainty, values)]))"
    )
    result = run_process([sys.executable, "-c", script], env={"LHAPDF_DATA_PATH": str(Path.cwd())})
    expected = np.array(json.loads(result.stdout))
    index = table.x.tolist().index(0.3)
    actual = [[table.central(card)[0, index], table.compute_error(card)[0, index]] for card in (QUARK, GLUON)]
    assert np.array(actual) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("particle", ["pi+", "pi-"])
def test_short_grid_is_extrapolated(lhapdf, particle):
    table = pdf_sets.tabulate_set(str(write_set("Short", 1, particle=particle, x_range=(1e-3, 0.98))))
    assert table.notes["valence"] == {"pi+": "u dbar", "pi-": "d ubar"}[particle]
    assert not table.compute_error(QUARK).any()
    expected = table.x**0.7 * (1 - table.x) ** 1.2 / beta(0.7, 2.2)
    assert table.central(QUARK)[0] == pytest.approx(expected, rel=0.06, abs=1e-6)


@pytest.mark.parametrize("error_type", ["variations", "custom"])
def test_variations_in_directory_with_colon(lhapdf, error_type):
    assert "one standard deviation" in invoke_cli("pdf", "import", write_set("run:2/Varied", 4, error_type)).stderr
    [table] = pdf_sets.resolve(["Varied"])
    central, *variations = table.members["g"]
    assert table.compute_error(GLUON)[0] == pytest.approx(np.linalg.norm(variations - central, axis=0))


def test_x_max_rounded_up(lhapdf):
    info_path = write_set("Rounded", 1, x_range=(1e-5, 0.9912347)) / "Rounded.info"
    info_path.write_text(info_path.read_text().replace("0.9912347", "0.991235"))
    table = pdf_sets.tabulate_set("Rounded")
    assert table.central(QUARK)[0, table.x.tolist().index(0.5)] == pytest.approx(0.5**1.9 / beta(0.7, 2.2), rel=1e-4)


@pytest.mark.parametrize(
    "options, message", [({"particle": "proton"}, "is not a pion's"), ({"valence": 0.5}, "-0.50 for u and 0.50 for d")]
)
def test_other_hadron_is_rejected(lhapdf, options, message):
    with pytest.raises(GpdmlError, match=message):
        pdf_sets.resolve([str(write_set("Other", 1, **options))], QUARK)
    assert "Other" not in pdf_sets.find_pdf_tables()


def test_named_set_is_imported_once(lhapdf, monkeypatch):
    monkeypatch.setenv("LHAPDF_DATA_PATH", str(write_set("sets/Made", 5).parent.resolve()))
    [imported] = pdf_sets.resolve(["Made"], QUARK)
    Path("sets").rename("moved")
    assert pdf_sets.resolve(["Made"], QUARK)[0].hash == imported.hash
    assert "Made" in invoke_cli("pdf", "list").stdout


def test_missing_lhapdf_shows_install_command():
    write_file("blocked/lhapdf.py", "raise ImportError('No module named lhapdf')")
    stderr = run_gpdml("pdf", "import", "JAM21PionPDFnlo", exit_code=1, env={"PYTHONPATH": "blocked"}).stderr
    assert "conda install -c conda-forge lhapdf" in stderr


def tabulate_with_header(lines):
    info_path = write_set("Made", 1) / "Made.info"
    other_lines = [line for line in info_path.read_text().splitlines() if f"\n{line.split()[0]}" not in f"\n{lines}"]
    info_path.write_text("\n".join([*other_lines, lines, ""]))
    return pdf_sets.tabulate_set("Made")


def test_num_flavors_limits_active_quarks(lhapdf):
    table = tabulate_with_header("FlavorScheme: variable\nNumFlavors: 4\nMCharm: 1.4\nMBottom: 4.75")
    charm, bottom, _ = table.qcd.masses
    assert charm == 1.4
    assert bottom > 1000


@pytest.mark.parametrize(
    "lines, message", [("OrderQCD: 4\nAlphaS_OrderQCD: 4", "OrderQCD is 4"), ("OrderQCD: 0", "AlphaS_OrderQCD is 1")]
)
def test_unsupported_order_is_reported(lhapdf, lines, message):
    table = tabulate_with_header(lines)
    assert message in " ".join(table.caveats)
    with pytest.raises(GpdmlError, match=message):
        get_evolution(table.qcd, 3.0)
