"""The pages and tables of a report, in a browser and in LaTeX."""

import csv
import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from gpdml.config import workspace
from gpdml.report import published
from gpdml.report.contents import list_figures, select_page_figures
from gpdml.report.inputs import ReportInputs
from gpdml.report.table_formats import save_table
from gpdml.support.rounding import Estimate
from tests import browser
from tests.helpers import ROOT, invoke_cli, run_gpdml, run_process, skip_unless, write_file

UNSAFE_TEXT = r"=1+1 <script>document.title='run'</script> $\bad{ & 50%_#"


def get_stems(directory, suffix):
    return {path.stem for path in directory.glob(f"*.{suffix}")}


@pytest.fixture(scope="module")
def report(tmp_path_factory, fitted):
    """The report of a quark fit to an unsafely named table, a short fit with the paper's recipe, and a gluon fit."""
    directory = tmp_path_factory.mktemp("report")
    # One point is in tension with the other data, so the fit needs --force and the report shows a warning.
    write_file(directory / "mine.csv", f"# name: {UNSAFE_TEXT}\nQ2,F,err\n0.55,0.44,0.02\n0.9,0.47,0.02\n")
    header = f"# name: _{UNSAFE_TEXT}\n# flavour: valence\n# scale: 2 GeV\n"
    write_file(directory / "h.csv", header + "x,-t,H,err\n0.2,0.5,0.7,0.1\n0.5,0.5,0.5,0.1\n0.5,1,0.4,0.1\n")
    write_file(directory / "green.mplstyle", "figure.facecolor: 00ff00\nsavefig.dpi: 60\n")
    write_file(directory / "short.yaml", "training: {steps: 40}\n")
    run_gpdml("fit", "quark", "--pdf", "jam21", "--members", 8, "--add-data", "mine.csv", "--force", cwd=directory)
    run_gpdml("fit", "quark", "--pdf", "jam21", "--recipe", "paper", "--config", "short.yaml", "--force", cwd=directory)
    shutil.copytree(fitted / "results/gluon-jam21", directory / "results/gluon-jam21")
    stub_directory = write_file(
        directory / "blocked/torch.py", "raise SystemError('the report imported PyTorch')"
    ).parent
    env = {"PYTHONPATH": os.pathsep.join([str(stub_directory), str(ROOT)])}
    run_gpdml("report", "--overlay", "h.csv", "--style", "green.mplstyle", cwd=directory, env=env)
    return directory / "results/report"


def test_report_files_and_labels(report):
    figures = get_stems(report, "png")
    assert get_stems(report, "pdf") == figures
    assert get_stems(report, "csv") == figures | get_stems(report, "tex")
    assert figures > {"quark-form-factor", "quark-overlay-1", "quark-recipes", "gluon-density-2d", "quark-beside-gluon"}
    assert f"'{UNSAFE_TEXT}" in [row[0] for row in csv.reader((report / "quark-data.csv").read_text().splitlines())]
    assert all("stand-in" in path.read_text() for path in report.glob("gluon-*.csv"))
    assert "χ²" not in (report / "gluon-results.csv").read_text() + (report / "gluon-data.csv").read_text()
    assert "PDF's error alone" in (report / "quark-results.csv").read_text()
    assert b"/Type3" not in (report / "quark-gpd.pdf").read_bytes()
    with Image.open(report / "quark-gpd.png") as image:
        assert image.getpixel((0, 0))[:3] == (0, 255, 0)


def test_pages_in_browser(report):
    with browser.open_page(report.as_uri()) as page:
        page.goto((report / "index.html").as_uri())
        first_row = page.inner_text("tbody tr")
        text = page.inner_text("body")
        assert re.match(
            r"charge radius \(fm\)\s+0\.6\d+ .*0\.668 \(JAM21\).*0\.659 \(Particle Data Group\)", first_row, re.S
        )
        assert "errors from the PDF alone" in page.inner_text("thead")
        assert "Why the numbers differ" in text
        assert text.count("rests on a stand-in") == 1
        assert "present inputs (left out: mine)" in text
        page.click("text=each data set's χ²")
        text = page.inner_text("body")
        assert page.title() == "The quark card"
        assert UNSAFE_TEXT in text
        assert "tension with 'mine'" in text
        assert page.locator("nav").bounding_box()["y"] == 0
        assert page.evaluate("scrollY") > 0
        assert text.index("The prior is what") == text.lower().index("the prior")
        page.click("#quark-gpd .cells")
        assert page.url.endswith("quark-gpd.png")

        element_ids = []
        for name in ("index", "quark-card", "gluon-card"):
            page.goto((report / f"{name}.html").as_uri())
            page.eval_on_selector_all("details", "elements => elements.forEach(element => element.open = true)")
            element_ids += page.eval_on_selector_all(
                "figure, details", "elements => elements.map(element => element.id)"
            )
            assert page.locator("figure").count() <= 12
            for width in (1400, 420):
                page.set_viewport_size({"width": width, "height": 800})
                boxes = page.eval_on_selector_all(
                    "td, svg", "elements => elements.map(element => element.getBoundingClientRect().toJSON())"
                )
                assert max(box["right"] for box in boxes) <= width
                assert all(cell.bounding_box()["width"] > 330 for cell in page.locator("svg").all())
        assert {*element_ids, "comparison"} == get_stems(report, "csv")
        assert not page.rejected_urls


def test_latex_compiles(report):
    skip_unless(shutil.which("pdflatex"), "LaTeX")
    inputs = "".join(f"\\input{{{shutil.copy(path, '.')}}}\\par\n" for path in report.glob("*.tex"))
    write_file("all.tex", f"\\documentclass{{article}}\\begin{{document}}\n{inputs}\\end{{document}}\n")
    run_process(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"], errors="replace")
    assert "Missing character" not in Path("all.log").read_text(errors="replace")


def test_user_file_prevents_overwrite(report, fitted):
    write_file(Path(shutil.copytree(report, "report"), "mine.tex"), "a user's file")
    assert "mine.tex" in invoke_cli("report", fitted / "results/kaon-grs", "--out", "report", exit_code=1).stderr


def test_table_errors_and_latex_escapes():
    row = {"χ²/N of A_20": Estimate.from_interval(0.091, 0.13, 0.139), "r² (GeV⁻²)": Estimate(-0.1161, 0.0022)}
    csv_path, tex_path = save_table(pd.DataFrame([row | {"name": "[x] \\input{a} 5% na7_1986"}]), Path("table"))
    assert r"{$\chi^{2}$/N of $A_{20}$} & {r$^{2}$ (GeV$^{-2}$)}" in tex_path.read_text()
    assert r"{0.130$^{+0.009}_{-0.039}$} & {$-$0.1161 $\pm$ 0.0022}" in tex_path.read_text()
    assert r"{[x] \textbackslash{}input\{a\} 5\% na7\_1986}" in tex_path.read_text()
    assert pd.read_csv(csv_path).iloc[0, :3].tolist() == pytest.approx([0.13, 0.009, 0.039])


def test_workspace_published_values_are_merged():
    write_file("studies/best/none", "")
    write_file("data/comparison/published.csv", "quantity,value,source\ncharge radius (fm),0.66,the paper\nm,1,me\n")
    assert workspace.find_path(published.RELATIVE_PATH).is_relative_to(workspace.find_root())
    rows = published.read_table().set_index(["name", "source"])["value"]
    assert rows["charge_radius_fm", "the paper"] == "0.66"
    assert rows["", "me"] == "1"
    assert published.list_estimates("proton", "spin_d_v")[0][1] == (-0.004, 0.010, 0.016)


def test_hidden_figures_stay_available(quark_fit, gluon_fit, pion_fit):
    inputs = ReportInputs({fit.name: fit for fit in (quark_fit, gluon_fit, pion_fit)})
    hidden_names = dict(list_figures(inputs, "pion")).keys() - select_page_figures(inputs, "pion").keys()
    assert hidden_names >= {"chi2", "budget", "leave-one-out", "q2f", "pdfs", "density", "density-2d", "losses"}
    assert "density-2d" in select_page_figures(ReportInputs({"pion-jam21": pion_fit}), "pion")
    chi2 = dict(list_figures(inputs, "pion"))["chi2"]()
    assert chi2.render_png()
    assert len(chi2.table) == sum(dataset.is_measured for dataset in pion_fit.inputs.datasets)
