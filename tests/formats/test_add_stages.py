"""`gpdml add-stages`."""

import shutil
from pathlib import Path

import pytest

import gpdml
from tests.helpers import edit_file, invoke_cli


@pytest.fixture
def pipeline_text():
    invoke_cli("init", ".")
    shutil.copy("studies/quark.yaml", "studies/mine.yaml")
    return Path("dvc.yaml").read_text()


def test_added_stages_run(pipeline_text, shell):
    assert "data@mine, fit@mine-jam21" in invoke_cli("add-stages", "mine", "--pdf", "jam21").output
    new_lines = [line for line in Path("dvc.yaml").read_text().splitlines() if line not in pipeline_text.splitlines()]
    assert new_lines == ["    foreach: [quark, gluon, pion, kaon, mine]", "      mine-jam21: {card: mine, pdf: jam21}"]
    assert "already has" in invoke_cli("add-stages", "mine", "--pdf", "jam21").output
    edit_file("dvc.yaml", "--metrics", "--metrics --members 8")
    shell("dvc repro fit@mine-jam21")
    assert gpdml.load("results/mine-jam21").summary["points"] == 106


def test_unknown_pdf_changes_nothing(pipeline_text):
    assert "did you mean 'jam21'" in invoke_cli("add-stages", "mine", "--pdf", "jam12", exit_code=1).output
    assert Path("dvc.yaml").read_text() == pipeline_text
    assert not list(Path("studies/best").glob("mine*"))
