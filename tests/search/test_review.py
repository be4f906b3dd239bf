"""The review page, in a real browser."""

import shutil

import numpy as np
import pytest

from skyjury import Search


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        try:
            yield driver.chromium.launch(executable_path=shutil.which("chromium"))
        except playwright.Error:
            pytest.skip("Chromium is not installed")


@pytest.mark.parametrize("kind", ["spectra", "catalogue"])
def test_answers_become_the_next_round(browser, survey, tmp_path, kind):
    ids = np.array([f'=1+{row},"</script><img src=x onerror=alert(1)>' for row in range(500)])
    archive = {"id": ids, "blue": survey["flux"][:, 20], "green": survey["flux"][:, 150]}
    if kind == "spectra":
        np.savez(archive := tmp_path / "odd.npz", **survey | {"id": ids})
    search = Search(members=["kernel"])
    listed = search.rank(archive, [1, 2], reject=[3])
    search.review(20).save(tmp_path / "review.html")

    page, surprises = browser.new_page(), []
    page.on("pageerror", lambda error: surprises.append(error))
    page.on("dialog", lambda dialog: surprises.append(dialog))
    page.on("request", lambda request: request.url.endswith("review.html") or surprises.append(request.url))
    page.goto((tmp_path / "review.html").as_uri())
    assert listed["id"][0] in page.inner_text("#facts")
    pictures = set()
    for key in ["y", "y", "ArrowLeft", "n", "u", "y"]:
        page.keyboard.press(key)
        pictures.add(page.evaluate("canvas.toDataURL()"))
    assert len(pictures) == 4
    assert page.inner_text("#tally") == "2 yes, 1 no"
    page.reload()
    assert page.inner_text("#tally") == "2 yes, 1 no"
    page.evaluate("localStorage.clear()")  # as Chromium shows it to a few reloads in a hundred
    page.reload()
    assert page.inner_text("#tally") == "2 yes, 1 no"
    for key in "er":
        with page.expect_download() as download:
            page.keyboard.press(key)
        download.value.save_as(tmp_path / download.value.suggested_filename)
    assert not surprises and '"=' not in (tmp_path / "examples.csv").read_text()

    again = search.rank(archive, tmp_path / "examples.csv", reject=tmp_path / "reject.csv")
    assert set(listed["row"]) - set(again["row"]) == set(listed["row"][[0, 1, 3]])
    assert "4 example(s) and 2 rejected" in str(search.summary_)
