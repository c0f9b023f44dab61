"""Which sets a fit uses."""

import json

import pytest

from gpdml import GpdmlError
from gpdml.config import workspace
from gpdml.config.loading import load_card
from gpdml.data.selection import select_datasets
from tests.data.tables import NEW
from tests.helpers import invoke_cli, write_file


def test_default_and_paper_selections():
    assert sum(map(len, select_datasets(load_card("quark")))) == 106
    assert sum(map(len, select_datasets(load_card("quark", recipe="paper")))) == 117
    rows = json.loads(invoke_cli("data", "list", "--json").stdout)
    reasons = {row["set"]: row["selected"] for row in rows}
    assert reasons["horn_2006"] == "no: superseded by huber_2008"
    assert reasons["hackett_2023_curve"] == "yes (stand-in)"


def test_duplicate_points_are_rejected():
    write_file("copy.csv", workspace.find_path("data/quark/dally_1982.csv").read_text())
    write_file("squares.csv", f"Q2,F2,err\n0.35,{0.632**2},0.03\n")
    for file_name in ("copy.csv", "squares.csv"):
        with pytest.raises(GpdmlError, match="count twice"):
            select_datasets(load_card("quark"), added_names=[file_name])


def test_measured_points_replace_stand_in():
    invoke_cli("data", "import", write_file("lattice.csv", NEW.replace("F", "A_g")))
    assert [dataset.name for dataset in select_datasets(load_card("gluon"))] == ["lattice"]


@pytest.mark.parametrize(
    "lines, message",
    [
        ("# hadron: kaon\n# observable: F\n", "is of the kaon, and the quark card fits the pion"),
        ("# observable: A_20\n# flavour: u+d\n# scale: 2 GeV\n", "needs the sea.*the pion card"),
    ],
)
def test_incompatible_dataset_is_rejected(lines, message):
    write_file("new.csv", lines + NEW.replace("F", "value"))
    with pytest.raises(GpdmlError, match=message):
        select_datasets(load_card("quark"), added_names=["new.csv"])


def test_unused_column_is_logged(caplog):
    write_file("with_beam.csv", "Q2,E (GeV),F,err\n0.55,4.2,0.44,0.02\n")
    select_datasets(load_card("quark"), added_names=["with_beam.csv"])
    assert "with_beam: unused column 'E (GeV)'" in caplog.text


@pytest.mark.parametrize(
    "name, message",
    [("more.xlsx", "spreadsheet"), ("more/new.csv", "would not be read"), ("new.covariance.csv", "no table uses")],
)
def test_unread_file_is_rejected(name, message):
    write_file("data/quark/new.csv", NEW)
    write_file(f"data/quark/{name}", NEW)
    with pytest.raises(GpdmlError, match=message):
        select_datasets(load_card("quark"))


def test_sets_may_share_point_at_zero():
    paths = [write_file(f"{value}.csv", f"-t,F\n0,1.000(2)\n0.5,{value}(1)\n") for value in (0.55, 0.58)]
    assert len(select_datasets(load_card("quark"), list(map(str, paths)))) == 2


def test_single_t_dataset_is_rejected():
    write_file("one.csv", "-t,A_g,err\n1.0,0.10,0.001\n")
    with pytest.raises(GpdmlError, match="'one' constrains nothing"):
        select_datasets(load_card("gluon"), added_names=["one.csv"])
    assert "constrains nothing" in invoke_cli("data", "import", "one.csv", exit_code=1).stderr


def test_single_t_curve_is_dropped(caplog):
    write_file("matrix.txt", "1\n0.5 1\n0.2 0.1 1\n")
    write_file("two.csv", "# correlation: matrix.txt\n-t,A_g,F\n0.5,0.4(1),0.45(2)\n0.9,,0.35(3)\n")
    selected = {dataset.name: dataset for dataset in select_datasets(load_card("pion"), added_names=["two.csv"])}
    assert "hackett_2023_curve" in selected
    assert selected["two"].value.tolist() == [0.45, 0.35]
    assert selected["two"].covariance[0] == pytest.approx([0.02**2, 0.1 * 0.02 * 0.03])
    assert "two: left out A_g" in caplog.text
