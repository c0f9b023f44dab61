"""Tables whose forward limit from the PDF is zero or has the opposite sign."""

from pathlib import Path

import pytest

from gpdml import GpdmlError
from gpdml.config.loading import load_card
from gpdml.data.problem import create_problems
from gpdml.data.selection import select_datasets
from tests.helpers import ROOT, F, create_problem, invoke_cli, train_fit, write_file


def write_moment(symbol, flavour, sign="", hadron="pion"):
    header = f"# hadron: {hadron}\n# flavour: {flavour}\n# scale: 2 GeV\n-t,{symbol}\n"
    return str(write_file("moment.csv", f"{header}0.25,{sign}0.110(3)\n0.6,{sign}0.100(3)\n"))


def create_problems_with_table(card_name, path):
    card = load_card(card_name)
    return create_problems(card, select_datasets(card, added_names=[path]))


@pytest.mark.parametrize("symbol, flavour", [("A_30", "u+d"), ("A_20", "u-d"), ("A_20", "b"), ("A_30/A_30(0)", "u+d")])
def test_zero_moment_is_rejected(symbol, flavour):
    path = write_moment(symbol, flavour)
    with pytest.raises(GpdmlError, match="at t = 0 is zero"):
        create_problems_with_table("pion", path)
    assert "is zero" in invoke_cli("data", "import", path, exit_code=1).stderr
    assert not Path("data").exists()


def test_impact_rejects_zero_moment(fitted):
    write_file("planned.csv", "# observable: A_30\n# flavour: u+d\n# scale: 2 GeV\n-t,err\n0.25,3%\n0.6,3%\n")
    assert "is zero" in invoke_cli("impact", fitted / "results/quark-jam21", "planned.csv", exit_code=1).stderr


def test_odd_moment_changes_sign_under_conjugation():
    with pytest.raises(GpdmlError, match=r"other sign.*u and sbar"):
        create_problems_with_table("kaon", write_moment("A_30", "s", hadron="kaon"))
    radii = []
    for flavour, sign in (("s", "-"), ("sbar", "")):
        [problem] = create_problems_with_table("kaon", write_moment("A_30", flavour, sign, "kaon"))
        radii.append(train_fit(problem, 8).radius(flavour="sbar_v").central)
    assert radii[0] == pytest.approx(radii[1], rel=0.15)


def test_negative_hadron_has_unit_form_factor():
    text = (ROOT / "studies/kaon.yaml").read_text()
    text = text.replace("{u: 1, sbar: 1}", "{ubar: 1, s: 1}")
    text = text.replace("  u_v:", "  ubar_v:")
    text = text.replace("  sbar_v:", "  s_v:")
    write_file("studies/kaon.yaml", text)
    problem = create_problem("kaon")
    assert problem.card.charge == -1
    assert F.functional.compute_forward_limit(problem.central_pdf, {}) == pytest.approx(1)
