"""Every report says which model it is about, how good that is, and what its scores mean."""

import re
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import skyjury
from skyjury.cli import main
from skyjury.cli.terminal import command_line, running
from skyjury.models import origin
from skyjury.report.document import Caution, Document, Section, Tabulation
from skyjury.report.opening import with_summary
from skyjury.simulate.galaxies import galaxies
from skyjury.simulate.relations import black_holes
from skyjury.simulate.sources import stars_and_galaxies

FORMAT_1 = Path(__file__).parent.parent / "storage" / "models" / "format-1"
DATE = r"\d{4}-\d\d-\d\d \d\d:\d\d UTC"


def test_a_page_names_its_model_data_command_seed_and_date(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("skyjury.report.plot.Plot.data_uri", lambda *_: "")
    pq.write_table(black_holes(60), "train.parquet")
    pq.write_table(black_holes(50, seed=1, first_id=100), "test.parquet")
    fit = "fit regress train.parquet --target log_mass --members linear --seed 7 -o m.skyjury --report f.html"
    evaluate = "evaluate m.skyjury test.parquet --report e.html"
    assert main(fit.split()) == main(evaluate.split()) == 0
    checksum = skyjury.load("m.skyjury").checksum()[:12]
    for name in ("f.html", "e.html"):
        head = " ".join(re.sub("<[^>]*>", " ", Path(name).read_text().partition("<h2")[0]).split())
        assert f"Model m.skyjury (checksum {checksum}) Training data 60 rows of train.parquet" in head
        assert re.search(f"Fit command skyjury {fit} Seed 7 Date of the fit {DATE}", head)
    assert re.search(f"Scored on 50 rows of test.parquet.* Command skyjury {evaluate} Date {DATE}", head)
    assert capsys.readouterr().out.startswith("Summary\nFor 60 rows")

    assert main(["inspect", "m.skyjury"]) == 0
    whole = capsys.readouterr().out
    assert fit in whole and "slope of sigma" in whole
    assert "slope of sigma" not in str(skyjury.load("m.skyjury").summary_)


def test_the_date_and_the_command_do_not_tell_equal_fits_apart(tmp_path, monkeypatch):
    for day in ("Monday", "Tuesday"):
        monkeypatch.setattr(origin, "now", day.upper)
        skyjury.Regressor(target="log_mass").fit(black_holes(30)).save(tmp_path / day, command=day)
    first, second = (skyjury.load(tmp_path / day) for day in ("Monday", "Tuesday"))
    assert first.checksum() == second.checksum()
    assert second.report().about["Date of the fit"].startswith("TUESDAY")


def test_a_model_of_format_1_says_what_is_known_even_when_saved_again(tmp_path):
    old = skyjury.load(FORMAT_1 / "regress-default.skyjury")
    assert "regress-default.skyjury" in old.report().about["Model"]
    old.save(tmp_path / "again.skyjury")
    about = skyjury.load(tmp_path / "again.skyjury").report().about
    assert about["Training data"] == "80 rows of the table, with the target target" and about["Seed"] == "0"
    assert about["Date of the fit"] == "not recorded in this model file (skyjury 0.1.0)"
    assert about["Fit command"].startswith("not recorded in this model file; its settings are Regressor(")


@pytest.mark.parametrize(
    "given", [["--scheduler", "tls://me:secret@host"], ["--scheduler=tls://secret@host"]]
)
def test_a_recorded_command_holds_no_scheduler_address(given):
    with running(["predict", "a b", *given, "-o", "z.fits"]):
        assert re.fullmatch("skyjury predict 'a b' --scheduler.ADDRESS -o z.fits", command_line())


def test_a_caution_anywhere_is_counted_and_reaches_the_terminal():
    sections = [Section("Checks", ["Fine."]), Section("Details", ["Long.", Caution("A leak.")], brief=False)]
    document = Document("", with_summary("Good.", sections))
    for one in (document, Document.from_plain(document.plain())):
        assert "Good. One finding needs your attention, under Details." in str(one)
        assert "A leak." in str(one) and "Long." not in str(one) and "Long." in one.html()


@pytest.fixture(scope="module")
def classifier():
    return skyjury.Classifier(members="linear", folds=2, features="mag_r,mag_g").fit(stars_and_galaxies(300))


@pytest.fixture(scope="module")
def reports(classifier):
    photoz, labelled = skyjury.load(FORMAT_1 / "photoz-members.skyjury"), galaxies(300, seed=5, first_id=9000)
    regressor = skyjury.Regressor(target="log_mass").fit(black_holes(30))
    answers = photoz.predict(labelled, pdf=True)
    return {
        "photoz": photoz.evaluate(labelled, where="odds > 0"),
        "nz": photoz.nz(labelled),
        "compare": skyjury.evaluate(photoz, labelled, compare={"points": answers.drop_columns("pdf")}),
        "stack": skyjury.stack({"one": answers, "two": photoz}, labelled),
        "fit classify": classifier.report(),
        "classify": classifier.evaluate(stars_and_galaxies(2000, seed=1, first_id=9000)),
        "fit regress": regressor.report(),
        "regress": regressor.evaluate(black_holes(40, seed=1, first_id=100)),
    }


def test_each_report_opens_with_its_origin_a_summary_and_the_checks(reports):
    for name, report in reports.items():
        assert {"Model", "Training data", "Fit command", "Seed", "Date of the fit"} <= report.about.keys(), (
            name
        )
        summary, checks = report.sections[:2]
        assert (summary.title, checks.title) == ("Summary", "Checks")
        assert len(re.findall(r"\.(?: |$)", summary.blocks[0])) in (2, 3), name
    assert "where odds > 0" in reports["photoz"].about["Scored on"]
    assert "not known for points" in reports["compare"].about["Training data"]
    assert f"true one for {reports['classify']['accuracy']:.1%}" in reports["classify"].sections[0].blocks[0]


def test_each_table_of_scores_explains_them(reports):
    for name, report in reports.items():
        blocks = [block for section in report.sections for block in section.blocks]
        tables = [block for block in blocks if isinstance(block, Tabulation) and block.meanings]
        for table in (table for table in tables if table.scores_in_rows):
            assert [row[0] for row in table.rows] == list(table.meanings), name
        assert tables and (name == "nz" or "lower is better" in str(report)), name


def test_an_adjusted_classifier_is_not_taken_for_its_file(classifier, tmp_path):
    classifier.save(tmp_path / "m.skyjury")
    about = skyjury.load(tmp_path / "m.skyjury").adjusted(purity=0.9).report().about
    assert about["Model"] == "not saved to a file" and "purity=0.9" in about["Fit command"]


def test_a_long_list_is_folded_and_not_printed(reports, opened):
    page = opened(reports["classify"])
    rows = page.locator("section", has=page.get_by_role("heading", name="Disagreements")).locator("tbody tr")
    assert rows.count() == 300 and rows.locator("visible=true").count() == 10
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 7
    page.get_by_text("290 more rows").click()
    assert rows.locator("visible=true").count() == 300
    page.emulate_media(media="print")
    assert page.evaluate("getComputedStyle(document.querySelector('h2')).breakAfter") == "avoid"
