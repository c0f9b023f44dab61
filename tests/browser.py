import shutil
from contextlib import contextmanager

from tests.helpers import skip_unless

TIMEOUT_MILLISECONDS = 90_000


@contextmanager
def open_page(allowed_prefix):
    """Yield a Chromium page that loads only URLs with `allowed_prefix`, and lists others in `rejected_urls`."""
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    skip_unless(executable, "Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=executable) as browser:
        page = browser.new_page(viewport={"width": 1500, "height": 950})
        page.set_default_timeout(TIMEOUT_MILLISECONDS)
        page.rejected_urls = []

        def reject_request(route):
            page.rejected_urls.append(route.request.url)
            route.abort()

        page.route(lambda url: not url.startswith(allowed_prefix), reject_request)
        yield page
