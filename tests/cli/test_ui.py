import re
import shutil

from tests import audit, browser, servers
from tests.helpers import run_gpdml, run_gpdml_json, wait_until


def test_links_work_in_moved_workspace(quick, workspace):
    [study] = run_gpdml_json("study", "quark", "--trials", 3, *quick)
    run_gpdml("fit", "quark", "--pdf", "jam21", "--members", 2)
    (workspace / "else where").mkdir()
    shutil.move("mlruns", workspace / "else where/mlruns")
    port = servers.find_free_port()
    url = f"http://127.0.0.1:{port}"
    ui = audit.start_command("ui", "--port", port, cwd="else where")
    try:
        lines = [ui.stdout.readline() for _ in range(7)]
        home_url, _, _, best_url, comparison_url, _, fits_url = (re.search(r"http\S+|$", line)[0] for line in lines)
        wait_until(lambda: servers.is_reachable(f"{url}/health"))
        with browser.open_page(url) as page:
            page.goto(home_url)
            page.get_by_role("link", name="quark", exact=True).click()
            page.get_by_role("link", name=study["study"]).click()
            page.goto(page.get_by_role("link", name="compare the ten best").evaluate("link => link.href"))
            page.locator(".parcoords .y-axis", has_text="cv_chi2").wait_for(state="attached")
            assert page.url == comparison_url
            page.get_by_role("link", name="quark", exact=True).last.click()
            page.get_by_role("link", name=study["study"]).wait_for()

            with page.expect_response(lambda response: "get-artifact" in response.url) as image_response:
                page.goto(f"{best_url}/artifacts/gpd.png")
            page.get_by_text(f"jam21 trial {study['best']['trial']}").first.wait_for()
            assert image_response.value.body().startswith(b"\x89PNG")
            assert not page.rejected_urls

            page.goto(fits_url)
            page.get_by_role("link", name="tuned fit: jam21").wait_for()
            assert not page.get_by_role("link", name=study["study"]).count()
    finally:
        ui.terminate()
        ui.communicate()
    wait_until(lambda: not servers.is_reachable(f"{url}/health"), 20)
