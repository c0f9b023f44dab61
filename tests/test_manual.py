"""Runs the manual's `sh` and `python` blocks. Its `bash` blocks need a network, a cluster or the reader's files."""

import json
import re
import sys
import zipfile
from pathlib import Path

from tests.helpers import ROOT, invoke_cli, run_gpdml, run_process, write_file

# A page may use the outputs of earlier pages. Any other page comes last.
PAGE_ORDER = ["tutorial", "studies", "fits", "report", "bands", "pion", "cards", "data", "python", "ideas", "nucleon"]
PAGES = sorted(ROOT.glob("docs/*.md"), key=lambda page: ([*PAGE_ORDER, page.stem].index(page.stem), page))
# The examples run as they are written, with fewer trials, members and steps.
SIZE_REDUCTIONS = {
    r"--trials \d+": "--trials 3",
    r"trials=\d+": "trials=3",
    r"run_fit\((.*?)(, members=\d+)?\)\n": r"run_fit(\1, members=8)\n",
    r"--members \d+": "--members 8",
    r"(?m)^(gpdml fit (?!.*--members)(?:(?! #|&&).)*)": r"\1 --members 8 ",
    r"--minus-t 0,1 --out sets": "--minus-t 1 --out sets",
    r"(steps: )(\d{4,}|\[.*?\]|\{.*?\})": r"\g<1>60",
    r"(gpdml closure .*)": r"\1 --sets 1 --members 6",
    r"(gpdml init (pion))": r"\1\n"
    r"sed -E -i.old 's/(steps: )([0-9]{4,}|\\[[^]]*]|\\{[^}]*})/\\160/' \2/studies/paper.yaml\n"
    r"sed -i.old 's/--metrics/--metrics --members 8 --force/; /pion-xfitter/d; /gluon-xfitter/d; "
    r"s/cmd: gpdml report/& results\/paper-gluon-jam21/' \2/dvc.yaml",
}


def extract_code_blocks(page, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))


def reduce_sizes(script):
    for pattern, replacement in SIZE_REDUCTIONS.items():
        script = re.sub(pattern, replacement, script)
    return script


def test_manual_examples_run(shell):
    outputs = {}
    for page in PAGES:
        script = reduce_sizes(extract_code_blocks(page, "sh"))
        outputs[page.stem] = shell(script, "." if page.stem == "tutorial" else "pion")
        if page.stem == "tutorial":
            assert re.search(r"quark-jam21.json +points +106 +109", outputs["tutorial"])
            assert re.findall(r"Running stage '(.*)'", shell("dvc repro", "pion")) == ["card-inputs", "report-inputs"]
            assert shell("git status --short", "pion") == ""
            Path("pion/examples").symlink_to(ROOT / "examples")
        if code := reduce_sizes(extract_code_blocks(page, "python")):
            run_gpdml(write_file("example.py", code).resolve(), cwd="pion")
    run_gpdml("examples/plot_ratio.py", "results/quark-jam21", "ratio.pdf", cwd="pion")
    assert Path("pion/ratio.pdf").stat().st_size > 5000
    assert "failed to load" not in shell("dvc metrics show 2>&1", "pion")

    shell("git clone --quiet pion copy && cd copy && dvc pull")
    assert json.loads(Path("copy/results/quark-jam21/fit.json").read_text())["summary"]["points"] == 106


def test_wheel_has_every_file_and_creates_the_same_workspace(workspace):
    run_process(
        [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", workspace / "dist"], cwd=ROOT
    )
    with zipfile.ZipFile(*Path("dist").iterdir()) as wheel:
        wheel.extractall("site")
    assert all(
        Path("site", name).exists() for name in run_process(["git", "ls-files", "gpdml"], cwd=ROOT).stdout.split()
    )

    env = {"PYTHONPATH": str(workspace / "site"), "DVC_SITE_CACHE_DIR": str(workspace / "dvc")}
    assert str(workspace) in run_process([sys.executable, "-c", "import gpdml; print(gpdml.__file__)"], env=env).stdout
    run_gpdml("init", "wheel", env=env)
    invoke_cli("init", "clone")
    run_process(["diff", "-r", "wheel", "clone"])
    run_process(["dvc", "repro", "data@kaon"], cwd="wheel", env=env)
    run_gpdml("inputs", cwd="clone")
    run_process(["diff", "-r", "wheel/results/inputs", "clone/results/inputs"])


def test_link_targets_exist():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], heading
