import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        root = os.geteuid() == 0  # for whom Chromium has no sandbox
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), chromium_sandbox=not root)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a document's page, which must load nothing else and run no script."""
    page, path = browser.new_page(viewport={"width": 1000, "height": 900}), tmp_path / "report.html"
    requests, troubles = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", troubles.append)
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))

    def open_page(document):
        document.save(path)
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()] and troubles == []
