"""Small closure tests. docs/bands.md has the full-size figures."""

from pathlib import Path

import pandas as pd

from gpdml.analyses.closure import ClosureTest, compute_coverage
from tests import audit
from tests.helpers import create_plan, create_problem, run_gpdml_json, write_file

USER_TRUTH = "import numpy as np\ndef h(x, minus_t):\n    return np.exp(0.95 * minus_t * (1 - x) ** 0.5 * np.log(x))\n"


def test_user_truth_is_covered_and_logged():
    write_file("mine.py", USER_TRUTH)
    result = run_gpdml_json("closure", "quark", "--truth", "mine.py:h", "--sets", 8, "--members", 40)
    [ratio] = [row for row in result["coverage"] if row["quantity"] == "H/PDF"]
    assert ratio["coverage_68"] >= 0.55
    assert ratio["coverage_95"] >= 0.85
    assert ratio["width_68"] < 0.25
    assert Path("results/closure-quark-jam21/closure.png").stat().st_size > 10_000
    [run] = audit.create_client().search_runs(["1"])
    assert run.data.metrics["mine_py_h_H_PDF_coverage_68"] == ratio["coverage_68"]


def test_x_dependent_data_narrow_band():
    plan = create_plan(create_problem())
    points = ClosureTest.from_names(plan, ["pole", "regge"], 2, ["lattice_a20", "lattice_h"]).run(1)
    ratio = compute_coverage(points).set_index(["truth", "quantity"]).loc["pooled", "H/PDF"]
    assert ratio["coverage_95"] >= 0.85
    assert ratio["width_68"] < 0.08


def test_kaon_bands_cover_unequal_flavours():
    closure = ClosureTest.from_names(create_plan(create_problem("kaon")), ["regge", "pole"], 3, [])
    assert all(truth.slopes["H", "sbar_v"] < 0.7 * truth.slopes["H", "u_v"] for truth in closure.truths)
    points = closure.run(1)
    assert (points.groupby("flavour")["in_95"].mean() >= 0.9).all()
    assert {"u_v", "sbar_v"} < set(points["flavour"])


def test_coverage_pools_truths():
    columns = {"truth": list("aabb"), "pull": [1, -1, 3, 1], "in_68": [1, 1, 0, 1], "in_95": 1, "width_68": 2}
    points = pd.DataFrame(columns | {"quantity": "radius", "flavour": "charge"})
    coverage = compute_coverage(points).set_index("truth")
    assert coverage["bias"].to_dict() == {"a": 0, "b": 2, "pooled": 1}
    assert coverage["coverage_68"].to_dict() == {"a": 1, "b": 0.5, "pooled": 0.75}
