"""The review page, in a real browser."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

from skyjury import Search
from skyjury.cli import main

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--no-pings"]
# Chromium may lose a file: page's storage if that is touched while the page loads.
WATCH_STORAGE = """{
  const get = Object.getOwnPropertyDescriptor(window, "localStorage").get;
  let loaded = Infinity;
  addEventListener("load", () => { loaded = performance.now(); });
  window.early = false;
  Object.defineProperty(window, "localStorage", { get() {
    window.early ||= performance.now() < loaded + 90;
    return get.call(window);
  } });
}"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        try:
            yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        except playwright.Error:
            pytest.skip("Chromium is not installed")


@pytest.fixture
def visit(browser):
    """Opens a file in a new tab. No page may raise, ask, fetch, or touch its storage too early."""
    context, surprises = browser.new_context(offline=True), []
    context.add_init_script(WATCH_STORAGE)

    def visit(path):
        page = context.new_page()
        page.on("pageerror", lambda error: surprises.append(error))
        page.on("dialog", lambda dialog: surprises.append(dialog))
        page.on("request", lambda request: ".html" in request.url or surprises.append(request.url))
        page.goto(Path(path).absolute().as_uri())
        tally(page)
        return page

    yield visit
    assert not surprises and not any(page.evaluate("early") for page in context.pages)
    context.close()


@pytest.fixture
def write_page(archive, tmp_path):
    def write(examples=(1, 2), candidates=20):
        search, path = Search(members=["kernel"]), tmp_path / f"{examples[0]}-{candidates}.html"
        search.rank(archive, examples, top=candidates)
        search.review().save(path)
        return path

    return write


def tally(page):
    page.wait_for_function("storageReady")
    return page.inner_text("#tally")


def press(page, keys):
    for key in keys:
        page.keyboard.press(key)


def save(page, folder):
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


@pytest.mark.parametrize("kind", ["spectra", "catalogue"])
def test_the_pages_command_runs_the_next_round(visit, survey, tmp_path, monkeypatch, capsys, kind):
    monkeypatch.chdir(tmp_path)
    ids = np.array([f'=1+{row},"</script><img src=x onerror=alert(1)>' for row in range(500)])
    if kind == "spectra":
        np.savez(archive := "odd.npz", **survey | {"id": ids})
    else:
        Table({"id": ids, "b": survey["flux"][:, 20], "g": survey["flux"][:, 150]}).write(
            archive := "odd.fits"
        )
    Table({"row": [1, 2]}).write("known.csv")
    options = "--examples known.csv --members kernel --top 20 -o round1.csv --report round1.html"
    assert main(["search", archive, *options.split()]) == 0
    first = Table.read("round1.csv")["row"]

    page = visit("round1.html")
    assert ids[first[0]] in page.inner_text("#facts") and ids[2] in page.inner_text("#legend")
    told = (
        f"{archive} (500 ",
        f"{ids[2]}, from known.csv",
        f"skyjury search {archive} {options}",
        "Seed",
        "UTC",
    )
    assert all(fact in " ".join(page.inner_text("#about").split()) for fact in told)
    press(page, ["y", "y", "ArrowLeft", "n"])
    earlier = save(page, tmp_path)
    press(page, "uy")
    assert tally(page) == "2 yes, 1 no, 1 unsure" and page.inner_text("#saved") == "Not saved"
    saved = save(page, tmp_path)
    assert saved != earlier and saved.name in page.inner_text("#saved") and '"=' not in saved.read_text()

    assert main(shlex.split(page.inner_text("#command"))[1:]) == 0
    assert "4 example(s) and 1 rejected" in capsys.readouterr().out
    assert len(second := Table.read("round2.csv")["row"]) == 20 and not {*second} & {1, 2, *first[:4]}
    page = visit("round2.html")
    assert f"2 yes, 1 no, 1 unsure, from {saved.name}" in page.inner_text("#about")
    press(page, "n")
    every = sorted(Table.read(save(page, tmp_path))["answer"])
    assert every == ["example", "example", "no", "no", "unsure", "yes", "yes"]


def test_no_answer_is_lost_to_back_a_reload_another_tab_or_another_top(visit, write_page):
    page = visit(path := write_page())
    press(page, "yyy")
    page.click("nav a")
    press(page, "n" * 10)
    page.go_back()
    page.reload()
    assert tally(page) == "3 yes, 10 no"

    other = visit(path)
    press(other, ["y", "ArrowLeft", "ArrowLeft", "c"])
    page.wait_for_function("byId('tally').textContent == '4 yes, 9 no'")
    page.reload()
    assert tally(page) == "4 yes, 9 no"
    assert tally(visit(write_page(candidates=5))) == "3 yes, 2 no"
    another_kind = visit(write_page(examples=(7, 8), candidates=100))
    assert tally(another_kind) == "0 yes, 0 no"


def test_nothing_is_answered_unseen_and_the_end_is_announced(visit, write_page):
    page = visit(write_page(candidates=3))
    page.dblclick("#yes")
    page.keyboard.press("Space")
    for _ in range(3):
        page.keyboard.down("n")  # held
    page.keyboard.up("n")
    assert tally(page) == "1 yes, 1 no" and not page.is_visible("#end")
    press(page, "ny")
    assert tally(page) == "1 yes, 2 no" and "End of the list" in page.inner_text("#end")


def test_the_plot_follows_the_pointer_and_the_legend(visit, write_page):
    page = visit(write_page())
    box, pictures = page.locator("#plot").bounding_box(), set()
    for step in (
        lambda: page.mouse.move(box["x"] + 48, box["y"] + 99),
        lambda: (page.mouse.down(), page.mouse.move(box["x"] + box["width"] - 24, box["y"] + 99)),
        lambda: (page.mouse.move(box["x"] + 300, box["y"] + 99), page.mouse.up()),
        lambda: page.uncheck("#legend input"),
        lambda: page.mouse.move(box["x"] + 48, box["y"] + 99),
    ):
        step()
        pictures.add(page.evaluate("canvas.toDataURL()"))
    assert len(pictures) == 4 and re.fullmatch(r"3800\.\d Å", page.inner_text("#cursor"))
    assert page.evaluate("fluxRange([0, 100], [[0, 90], [0, 100], [-5000, 5000]])") == [-11, 111]
