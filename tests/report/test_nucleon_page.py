"""The report of a nucleon fit to dipole form factors."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import beta

from gpdml import load
from gpdml.data.reader import read_dataset
from gpdml.physics.knots import KNOTS
from tests.helpers import ROOT, run_gpdml, write_file

MU_P = 2.792847


def write_toy_pdf():
    x = KNOTS
    pdf = pd.DataFrame({"x": x, "xd_v_0": x**0.7 * (1 - x) ** 4 / beta(0.7, 5)})
    pdf["xu_v_0"] = 2 * x**0.7 * (1 - x) ** 3 / beta(0.7, 4)
    for column in ("xd_sea_0", "xu_sea_0", "xs_sea_0", "xc_sea_0", "xb_sea_0", "xg_0"):
        pdf[column] = 0.1 * (1 - x) ** 7
    metadata = {"format_version": 2, "valence": "d u u", "scale_gev2": 4, "members": 1, "error_type": "none"}
    metadata |= {"source": "made up", "confidence_level": 68.27, "x_min": 1e-6, "x_max": 1}
    header = "".join(f"# {key}: {value}\n" for key, value in metadata.items())
    write_file("data/pdfs/toy.csv", header + pdf.to_csv(index=False))


def read_report_table(name):
    return pd.read_csv(f"results/report/nucleon-{name}.csv")


def test_nucleon_page():
    write_toy_pdf()
    q2 = np.array([0.1, 0.3, 0.6, 1.0, 2.0])
    dipole = (1 + q2 / 0.71) ** -2
    tau = q2 / (4 * 0.939**2)
    values_by_title = {
        "G_E^n": 1.7 * tau / (1 + 3.3 * tau) * dipole,
        "G_M^n/(mu_n G_D)": np.ones(5),
        "sigma_R": (0.5 + tau * MU_P**2) * dipole**2,
    }
    for index, (title, values) in enumerate(values_by_title.items()):
        table = pd.DataFrame({"Q2": q2, title: values, "err": 0.05 * values})
        table = table.assign(epsilon=0.5) if title == "sigma_R" else table
        write_file(f"data/nucleon/set{index}.csv", "# hadron: proton\n" + table.to_csv(index=False))
    Path("studies").mkdir()
    shutil.copy(ROOT / "examples/nucleon/nucleon.yaml", "studies")
    run_gpdml("fit", "nucleon", "--pdf", "toy", "--members", 4, "--force")
    # The two rows differ only in epsilon, and have the same value.
    write_file("sigma.csv", "# hadron: proton\nQ2,epsilon,sigma_R,err\n0.1,0.1,0.4,0.05\n0.1,0.9,0.4,0.05\n")
    run_gpdml("report", "--overlay", "sigma.csv")

    points = read_report_table("form-factor").query("panel == 1 and label == 'set0'")
    assert points["value"].tolist() == pytest.approx(values_by_title["G_E^n"])
    prediction = load("results/nucleon-toy").predict_points(read_dataset(Path("sigma.csv")))
    pulls = read_report_table("overlay-1")["value"].to_numpy()
    assert pulls == pytest.approx((0.4 - prediction.central) / np.hypot(0.05, prediction.error))
    assert pulls[0] > 0 > pulls[1]
    results = read_report_table("results").set_index("quantity")
    radius_squared, published_values = results.loc["neutron's squared charge radius (fm²)"].iloc[[0, -1]]
    assert -0.2 < float(radius_squared) < -0.05
    assert "0.1161(22)" in published_values
    assert "Diehl and Kroll" in set(read_report_table("spin")["row"])
    assert "J of u_v" in results.index
    # The sign of each quark's anomalous magnetic moment sets the direction of its shift.
    density = read_report_table("polarised-density")
    shifts = (density["value"] * density["b_y_fm"]).groupby(density["flavour"]).sum()
    assert shifts["d_v"] < 0 < shifts["u_v"]
    page = Path("results/report/nucleon-card.html").read_text()
    assert page.count("<figure") == len(list(Path("results/report").glob("*.png"))) <= 12
    assert "Form factors alone do not measure J" in page
    assert "nucleon-gpd-e.png" in page
