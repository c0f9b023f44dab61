"""gpdml replaces only what it wrote itself."""

import errno
import os
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpdml import load
from gpdml.support import outputs
from gpdml.support.errors import StorageError
from gpdml.support.files import TEMPORARY_PREFIX, replace_atomically, write_text
from tests.forked import run_twice_concurrently
from tests.helpers import GIT_ENVIRONMENT, ROOT, invoke_cli, run_gpdml, run_process, write_file

FIT = ["fit", "quark", "--pdf", "jam21", "--members", 4]


@pytest.fixture
def fit(fitted):
    return shutil.copytree(fitted / "results/quark-jam21", "fit")


@pytest.mark.parametrize("name", ["data/notes.txt", "members.csv"])
def test_added_or_edited_file_is_kept(fit, name):
    path = write_file(f"fit/{name}", "mine")
    assert name in invoke_cli(*FIT, "--out", fit, exit_code=1).stderr
    assert path.read_text() == "mine"


@pytest.mark.parametrize(
    "command",
    [
        FIT,
        ["report", "fit"],
        ["closure", "quark", "--truth", "regge"],
        ["impact", "fit", "lattice_a20"],
        ["export", "fit", "hepdata"],
        ["export", "fit", "lhapdf", "--minus-t", 0],
    ],
    ids=lambda command: command[0],
)
def test_foreign_directory_is_kept(fit, command):
    texts = {
        "fit.json": "{}",
        "data/a.csv": "1",
        "files.txt": "files.txt\nthesis.tex\n",
        "thesis.tex": "x",
        "impact.csv": "2",
    }
    directory = "paper/quark-jam21_t0" if "lhapdf" in command else "paper"  # Each set is a directory of its own.
    paths = [write_file(f"{directory}/{name}", text) for name, text in texts.items()]
    assert "would be lost" in invoke_cli(*command, "--out", "paper", exit_code=1).stderr
    assert [path.read_text() for path in paths] == list(texts.values())


def test_eval_replaces_only_its_output(fit):
    user_path = write_file("points.csv", "minus_t,value,error\n1,0.3,0.1\n")
    assert "would be lost" in invoke_cli("eval", fit, "--out", user_path, exit_code=1).stderr
    assert "0.3,0.1" in user_path.read_text()
    for quantity, output_name in product(("gpd", "radius"), ("output.csv", "output.npz")):
        invoke_cli("eval", fit, quantity, "--out", output_name)
    assert len(pd.read_csv("output.csv")) == 1
    assert np.load("output.npz")["central"].size == 1
    assert {path.name for path in Path().iterdir()} == {"fit", "points.csv", "output.csv", "output.npz"}

    original_content = Path("output.npz").read_bytes()
    for corrupted_content in (
        original_content.replace(b"PK\1\2", b"????"),
        original_content[:200] + bytes([original_content[200] ^ 1]) + original_content[201:],
        original_content[500:],
    ):
        Path("output.npz").write_bytes(corrupted_content)
        assert "output.npz was changed since" in invoke_cli("eval", fit, "--out", "output.npz", exit_code=1).stderr
    edited_path = write_file("output.csv", Path("output.csv").read_text() + "0.659,0.655,0.663,False,PDG\n")
    assert "was changed since" in invoke_cli("eval", fit, "--out", edited_path, exit_code=1).stderr
    assert "PDG" in edited_path.read_text()


@pytest.mark.parametrize("directory", ["studies/best", "results/metrics"])
def test_checksum_detects_edited_digit(directory):
    for path in Path(shutil.copytree(ROOT / directory, "copy")).iterdir():
        assert outputs.find_overwrite_conflict(path) is None
        path.write_text(path.read_text().replace("1", "2", 1))
        assert "was changed since" in outputs.find_overwrite_conflict(path)


def test_hidden_files_are_kept(fit):
    hidden_paths = [
        write_file(f"fit/{name}", "mine") for name in (".ipynb_checkpoints/members-checkpoint.csv", "data/.DS_Store")
    ]
    for _ in range(2):
        run_gpdml(*FIT, "--out", fit)
    assert len(load(fit)) == 4
    assert [path.read_text() for path in hidden_paths] == ["mine", "mine"]


def test_export_of_other_fit_is_kept(fit):
    run_gpdml(*FIT, "--out", "other")
    export = ["lhapdf", "--minus-t", 0.5, "--out", "sets"]
    for _ in range(2):
        run_gpdml("export", "other", *export)
    assert "of another fit" in run_gpdml("export", fit, *export, exit_code=1).stderr
    assert len(list(Path("sets/quark-jam21_t0.5").glob("*.dat"))) == 5


def test_init_keeps_gitignore_lines():
    gitignore_path = write_file(".dvc/.gitignore", "/mine\n/tmp")
    invoke_cli("init", ".")
    assert gitignore_path.read_text().split() == ["/mine", "/tmp", "/config.local", "/cache"]


def test_concurrent_fits_succeed():
    processes = run_twice_concurrently(*FIT, "--out", "both")
    assert [process.returncode for process in processes] == [0, 0], processes
    assert len(load("both")) == 4
    assert {path.name for path in Path().iterdir()} == {"both", "mlruns"}


def test_only_stale_temporary_directory_is_removed():
    stale_directory = write_file(f"{TEMPORARY_PREFIX}stale_directory/new/half.csv", "1,").parent.parent
    with replace_atomically(Path("active.txt")) as temporary_path:
        temporary_path.write_text("kept")
        for directory in Path().glob(f"{TEMPORARY_PREFIX}*"):
            os.utime(directory, (0, 0))
        write_text(Path("other.txt"), "")
        assert not stale_directory.exists()
    assert Path("active.txt").read_text() == "kept"


@pytest.mark.parametrize("command", [["export", "fit", "hepdata"], ["report", "fit"]], ids=lambda command: command[0])
def test_other_output_type_is_kept(fit, command):
    assert "holds a fit, which would be lost" in invoke_cli(*command, "--out", fit, exit_code=1).stderr
    assert len(load(fit)) == 40


def test_user_file_in_metrics_is_kept():
    user_path = write_file("results/metrics/quark-jam21-loss.csv", "my,own\n1,2\n")
    assert "would be lost" in invoke_cli(*FIT, "--metrics", exit_code=1).stderr
    assert user_path.read_text() == "my,own\n1,2\n"


def write_output(directory, *names):
    with outputs.write_directory(Path(directory), "a fit") as temporary_directory:
        for name in names:
            write_file(temporary_directory / name, name)


@pytest.mark.parametrize("cwd, directory", [(".", "site"), ("site", ".")])
def test_git_repository_in_output_survives(cwd, directory, monkeypatch):
    write_output("site", "a.csv")
    run_process(
        ["bash", "-ec", "git init -q; git add .; git commit -qm first; git gc -q"], cwd="site", env=GIT_ENVIRONMENT
    )
    monkeypatch.chdir(cwd)
    write_output(directory, "b.csv")
    assert "first" in run_process(["git", f"--git-dir={directory}/.git", "log", "--oneline"]).stdout


def test_output_keeps_its_permissions():
    Path("private").mkdir(mode=0o700)
    write_output("private", "a.csv")
    assert Path("private").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("cwd, directory", [("out", "."), ("out/data", "..")])
def test_working_directory_is_not_replaced(cwd, directory, workspace, monkeypatch):
    write_output("out", "old.csv", "data/old.csv")
    monkeypatch.chdir(cwd)
    write_output(directory, "new.csv", "data/new.csv")
    assert Path().samefile(workspace / cwd)
    assert set(Path(directory).rglob("*.csv")) == {Path(directory, "new.csv"), Path(directory, "data/new.csv")}
    outputs.check_directory_unmodified(Path(directory), "a fit")


def test_added_table_blocks_replacement():
    write_output("out", "a.csv")
    outputs.write_file(Path("out/radius.csv"), "radius\n0.66\n")
    with pytest.raises(StorageError, match=r"radius\.csv would be lost, and is not part of a fit"):
        write_output("out", "a.csv")


def test_full_disk_error_names_the_output(workspace):
    with pytest.raises(OSError, match="No space") as raised, outputs.write_directory(Path("out"), "a fit"):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert str(workspace / "out") in str(raised.value)
