"""Each workspace-RELEASE/ has what `gpdml init` wrote in that release, and `gpdml upgrade` changes."""

import json
import re
import shutil
from pathlib import Path

import optuna
import pytest
import yaml

from gpdml.config.loading import load_card
from gpdml.config.promoted import load_promoted
from gpdml.data import pdf_sets
from gpdml.formats import upgrade
from gpdml.support import outputs
from gpdml.support.errors import GpdmlError
from tests.helpers import ROOT, edit_file, invoke_cli, run_gpdml, write_file

FORMAT_1 = ROOT / "tests/results/format-1"
LAMBDA = "lambda: {low: 1.0e-4, high: 1.0, log: true}"


def create_old_workspace(release):
    shutil.copytree(ROOT / f"tests/cli/workspace-{release}", ".", dirs_exist_ok=True)
    Path("pipeline.yaml").rename("dvc.yaml")
    shutil.copytree(ROOT / "data", "data")
    write_file(".dvc/config", "[core]\n    no_scm = true\n    analytics = false\n    check_update = false\n")
    write_file(".dvcignore", "__pycache__\n")


def read_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def load_all_settings():
    cards = [load_card(name) for name in ("quark", "gluon", "pion", "kaon")]
    for name in ("quark", "gluon"):
        cards += [load_card(name, None, "paper", purpose) for purpose in ("study", "fit")]
    return [card.dump_settings() for card in cards], load_promoted(cards[0], "jam21")


@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_unedited_workspace_gets_current_settings(release):
    expected_settings = load_all_settings()
    create_old_workspace(release)
    before = read_files()
    for command in ("study quark", "fit gluon", "fit quark --recipe paper", "promote quark"):
        assert "run `gpdml upgrade`" in invoke_cli(*command.split(), exit_code=1).stderr

    changed = [Path(line.strip()) for line in invoke_cli("upgrade").stdout.splitlines() if line.startswith("  ")]
    assert load_all_settings() == expected_settings
    after = read_files()
    assert set(changed) == {path for path in before if after.get(path) != before[path]}
    assert all(after["before-0.3" / path] == before[path] for path in changed)
    assert not any(
        map(outputs.find_overwrite_conflict, [*Path().glob("studies/best/*"), *Path().glob("results/metrics/*")])
    )
    assert "up to date" in invoke_cli("upgrade").stdout
    assert read_files() == after


def test_upgrade_keeps_edits_and_comments():
    create_old_workspace("0.2")
    edit_file("studies/quark.yaml", LAMBDA, "lambda: [0, 0.5]  # linear on purpose\n  # shape_weight: 3")
    edit_file(
        "studies/quark.yaml", "{low: 16, high: 128, log: true}", "\n    low: 8  # small\n    high: 32\n    log: false"
    )
    edit_file("studies/quark.yaml", "steps: 64", "steps: 192  # slow data")
    edit_file("studies/paper.yaml", "steps: 1500, t_nodes", "steps: 900, t_nodes")
    edit_file("studies/quark.yaml", "dbar: 1/3", "dbar: -1/3")
    edit_file("studies/pion.yaml", "  sea:\n", "  sea: &soft\n    field_width: 0.2\n")
    write_file(
        "studies/pion.yaml", re.sub(r"  gluon:\n.*\n.*\n", "  gluon: *soft\n", Path("studies/pion.yaml").read_text())
    )
    for name in ("studies/mine.yaml", "elsewhere/other.yaml"):
        write_file(name, Path("studies/gluon.yaml").read_text().replace("folds: 5", "folds: 3"))
    config = f"search: {{{LAMBDA}}}\n"
    write_file("studies/slow.yaml", config)
    assert "`gpdml upgrade elsewhere/other.yaml`" in invoke_cli("fit", "elsewhere/other.yaml", exit_code=1).stderr

    invoke_cli("upgrade", "elsewhere/other.yaml")
    quark = load_card("quark")
    text = Path("studies/quark.yaml").read_text()
    ranges = {
        name: (dimension.low, dimension.high, dimension.log) for name, dimension in quark.search.dimensions.items()
    }
    assert ranges["lambda"] == (0.1, 3, False)
    assert ranges["width"] == (8, 32, False)
    assert quark.training.steps == 192
    assert all(comment in text for comment in ("# linear on purpose", "# shape_weight: 3", "# small", "# slow data"))
    assert [prior.field_width for prior in load_card("pion").components.values()] == [0.55, 0.275, 0.275]
    for card in map(load_card, ("mine", "elsewhere/other.yaml")):
        assert card.folds == 3
        assert card.search == load_card("gluon").search
        assert card.training == load_card("gluon").training
    paper = load_card("gluon", None, "paper", "study")
    assert paper.training.steps == 900
    assert "steps" not in paper.search.dimensions
    assert Path("studies/slow.yaml").read_text() == config
    assert load_card("quark", Path("studies/slow.yaml"), purpose="study").search.dimensions["lambda"].low == 1e-4


def test_second_upgrade_has_separate_backup():
    create_old_workspace("0.2")
    invoke_cli("upgrade")
    edit_file("studies/quark.yaml", "low: 0.1, high: 3", "low: 1.0e-4, high: 1.0")
    edited = Path("studies/quark.yaml").read_text()
    old_path = write_file(
        "studies/gluon.yaml", Path("before-0.3/studies/gluon.yaml").read_text() + "# from a colleague\n"
    )
    assert "before-0.3-2/" in invoke_cli("upgrade").stdout
    assert "colleague" in ("before-0.3-2" / old_path).read_text()
    assert Path("studies/quark.yaml").read_text() == edited


def test_trials_without_format():
    promoted_path = "studies/best/quark-jam21.yaml"
    card = load_card("quark")
    write_file(promoted_path, "# Written by `gpdml promote`\ntrials: {0: {lambda: 0.5}}\n")
    assert load_promoted(card, "jam21").trials[0].lambda_ == 0.5
    for text in ("study: old\ntrials: {0: {lambda: 0.5}}\n", "trials: {0: {lambda: 0.001, width: 20}}  # mine\n"):
        write_file(promoted_path, text)
        with pytest.raises(GpdmlError, match="gpdml upgrade"):
            load_promoted(card, "jam21")
    invoke_cli("upgrade")
    [trial] = load_promoted(card, "jam21").trials.values()
    assert trial.width == 20
    assert 0.1 <= trial.lambda_ <= 3
    assert "# mine" in Path(promoted_path).read_text()


def test_invalid_card_aborts_upgrade():
    create_old_workspace("0.2")
    edit_file("studies/pion.yaml", LAMBDA, "lambda: {low: small}")
    before = read_files()
    assert "studies/pion.yaml" in invoke_cli("upgrade", exit_code=1).stderr
    assert read_files() == before


def test_fit_of_0_1_loads_before_upgrade():
    create_old_workspace("0.1")
    shutil.copytree(FORMAT_1, "results/old")
    radius = json.loads((FORMAT_1 / "fit.json").read_text())["summary"]["charge_radius_fm"]
    assert f"{radius:.5g}" in invoke_cli("eval", "results/old", "radius").stdout
    assert "such as results/old, is never replaced" in invoke_cli("upgrade").stderr


def test_pipeline_of_0_1_keeps_edits(shell):
    create_old_workspace("0.1")
    shutil.copy(FORMAT_1 / "pdf/xfitter.csv", "data/pdfs")
    write_file("data/quark/mine.csv", "Q2,F,err\n0.55,0.46,0.02\n")
    write_file(
        "data/pdfs/mine.csv", Path("data/pdfs/xfitter.csv").read_text().replace("source_hash: ", "source_hash: 0")
    )
    for card in ("quark", "gluon"):
        shutil.copy("studies/best/quark-jam21.yaml", f"studies/best/{card}-mine.yaml")
    edit_file("studies/quark.yaml", "exclude: []", "exclude: [horn_2008]")
    edit_file("studies/quark.yaml", "width: {low: 16, high: 128, log: true}", "width: [16, 128]")
    edit_file("studies/paper.yaml", "steps: 100000", "steps: 50")
    edit_file(
        "dvc.yaml", "      - data/pdfs/${item.pdf}.csv\n", "      - data/pdfs/${item.pdf}.csv\n      - notes.txt\n"
    )
    write_file("notes.txt", "mine")
    edit_file("dvc.yaml", "- results/report:", "- figures:")
    edit_file("dvc.yaml", "pdf: [jam21, xfitter]", "pdf: [jam21, xfitter, mine]")
    edit_file("dvc.yaml", "sector} --metrics", "sector} --metrics --members 4")
    edit_file("dvc.yaml", "stages:\n", "stages:\n  own:\n    cmd: echo mine\n")

    invoke_cli("upgrade")
    assert load_card("gluon", recipe="paper").training.steps == 50
    assert not load_card("quark").search.dimensions["width"].log
    stages = yaml.safe_load(Path("dvc.yaml").read_text())["stages"]
    assert stages["own"] == {"cmd": "echo mine"}
    assert stages["report"]["outs"] == [{"figures": {"persist": True}}]
    assert "notes.txt" in stages["fit"]["deps"]
    assert pdf_sets.resolve(["xfitter"], load_card("pion"))[0].has_sea
    shell("dvc repro fit@quark-mine")
    summary = json.loads(Path("results/metrics/quark-mine.json").read_text())
    assert summary["members"] == 4
    assert summary["chi2_by_dataset"].keys() & {"mine", "horn_2008"} == {"mine"}


@pytest.mark.parametrize("release", ["0.2", "0.3"])
def test_old_pipeline_becomes_current(release):
    invoke_cli("init", "new")
    create_old_workspace(release)
    invoke_cli("upgrade")

    def read_stages(path):
        entries = {}
        for name, stage in yaml.safe_load(Path(path).read_text())["stages"].items():
            body = stage.get("do", stage)
            for key in body.keys() - {"always_changed"}:
                entries[name, key] = sorted(map(str, body[key]))
        return entries

    assert read_stages("dvc.yaml") == read_stages("new/dvc.yaml")


def test_pipeline_of_0_3_keeps_edits():
    create_old_workspace("0.3")
    edits = {
        "[hadron, valence]": "[hadron, valence, network]",
        "--metrics\n": "--metrics --seed 3  # mine\n",
        "      - data/comparison\n": "      - data/comparison\n      - notes.txt\n",
    }
    for old, new in edits.items():
        edit_file("dvc.yaml", old, new)
    before = Path("dvc.yaml").read_text()
    assert "Lambda" not in invoke_cli("upgrade").stdout
    assert [new for new in edits.values() if new not in Path("dvc.yaml").read_text()] == []
    assert Path("before-0.4/dvc.yaml").read_text() == before
    assert "up to date" in invoke_cli("upgrade").stdout


def test_interrupted_upgrade_resumes(monkeypatch):
    def write_and_interrupt(path, text):
        write_file(path, text)
        if path.name == "dvc.yaml":
            raise KeyboardInterrupt

    def read_workspace():
        return {path: content for path, content in read_files().items() if not path.parts[0].startswith("before-")}

    for name in ("whole", "interrupted"):
        Path(name).mkdir()
    monkeypatch.chdir("whole")
    create_old_workspace("0.2")
    invoke_cli("upgrade")
    expected = read_workspace()
    monkeypatch.chdir("../interrupted")
    create_old_workspace("0.2")
    with monkeypatch.context() as patch:
        patch.setattr(upgrade, "write_text", write_and_interrupt)
        invoke_cli("upgrade", exit_code=1)
    invoke_cli("upgrade")
    assert read_workspace() == expected


@pytest.mark.parametrize(
    "component, steps, expected",
    [("valence", 40, 40), ("valence", 192, 192), ("valence", 64, 60), ("gluon", 40, 60), ("u_v", 40, 40)],
)
def test_copied_card_keeps_chosen_steps(component, steps, expected):
    create_old_workspace("0.2")
    shutil.copy("studies/quark.yaml", "studies/mine.yaml")
    edit_file("studies/mine.yaml", "steps: 64", f"steps: {steps}")
    edit_file("studies/mine.yaml", "  valence:\n", f"  {component}:\n")
    invoke_cli("upgrade")
    assert load_card("mine").training.steps == expected


def test_study_of_format_1_is_unchanged():
    Path("mlruns").mkdir()
    storage = optuna.storages.RDBStorage("sqlite:///mlruns/optuna.db")
    study = optuna.create_study(storage=storage, study_name="old-quark-jam21")
    study.set_user_attr("gpdml", {"format_version": 1, "identity": {"sector": "quark", "pdf": {"jam21": "0"}}})
    assert "of another model" in run_gpdml("study", "quark", "--pdf", "jam21", "--name", "old", exit_code=1).stderr
    assert "of another model" in run_gpdml("promote", "quark", exit_code=1).stderr
    assert study.user_attrs["gpdml"]["format_version"] == 1
    assert not study.trials
    storage.engine.dispose()
