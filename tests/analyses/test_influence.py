import json
from pathlib import Path

import numpy as np
import pytest

from gpdml.analyses.influence import BUDGET_X, compute_error_budget, run_leave_one_out
from gpdml.fitting import solver
from gpdml.support.errors import FitError
from tests.helpers import ROOT, invoke_cli, run_gpdml_json


def test_planned_moment_halves_band(fitted):
    result = json.loads(invoke_cli("impact", fitted / "results/quark-jam21", "lattice_a20", "--json").stdout)
    assert "hypothetical" in result["inputs"]
    error_ratios = {row["quantity"]: row["ratio"] for row in result["errors"]}
    assert error_ratios["H(0.5, 1)/q_v"] <= 0.5
    assert Path("results/impact-quark-jam21-lattice_a20/impact.pdf").exists()


def test_error_budget_at_large_x(quark_fit):
    budget = compute_error_budget(quark_fit)["valence"]
    x_index = BUDGET_X.tolist().index(0.8)
    errors = {source: values[x_index] for source, values in budget.items()}
    pdf = quark_fit.pdf(0.8)
    expected_pdf_error = (pdf.error / pdf.central * quark_fit.ratio(0.8, 1).central).item()
    assert errors["PDF"] == pytest.approx(expected_pdf_error, rel=0.3)
    assert errors["prior"] > 3 * errors["data"]
    quadrature_sum = np.linalg.norm([errors["PDF"], errors["prior"], errors["data"]])
    assert quadrature_sum == pytest.approx(errors["all"], rel=0.35)


def test_leave_one_out_matches_new_fit(fitted, quark_fit):
    rows = json.loads(invoke_cli("leave-one-out", fitted / "results/quark-jam21", "--json").stdout)["radii"]
    [reduced] = [row for row in rows if row["dataset"] == "Dally 1981"]
    data_options = [f"--data={name}" for name in quark_fit.inputs.dataset_hashes if name != "dally_1981"]
    summary = run_gpdml_json("fit", "quark", "--pdf", "jam21", "--members", 40, *data_options)
    assert reduced["points"] == 86
    assert summary["points"] == 86
    assert reduced["radius_fm"] == pytest.approx(summary["charge_radius_fm"], abs=0.1 * reduced["error_fm"])
    assert reduced["error_fm"] > rows[0]["error_fm"]


def test_format_1_cannot_be_retrained():
    result = invoke_cli("impact", ROOT / "tests/results/format-1", "lattice_a20", exit_code=1)
    assert "recreate it with `gpdml fit`" in result.stderr


def test_failed_retraining_raises(quark_fit, monkeypatch):
    monkeypatch.setattr(solver, "MAX_STEPS", 0)
    with pytest.raises(FitError, match="members fail a check"):
        run_leave_one_out(quark_fit)
