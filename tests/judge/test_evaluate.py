import json

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import skyjury
from skyjury.cli import main
from skyjury.density.metrics import point_scores
from skyjury.io.columns import numbers
from skyjury.io.writers import write_table
from skyjury.models.judge import sources
from skyjury.models.judge.inspection import describe_qp
from skyjury.simulate.galaxies import galaxies


def gaussian_loss(table, column, std):
    found = stats.norm(numbers(table, column), std).pdf(numbers(table, "redshift"))
    return 1 / (2 * np.sqrt(np.pi) * std) - 2 * found


def test_gaussians_get_their_exact_scores_in_any_order_and_batches(survey, gaussians, monkeypatch):
    monkeypatch.setattr(sources, "CELLS", 50_000)
    monkeypatch.setattr(sources, "TABLE_ROWS", 300)
    table = survey(1000)
    shuffled = table.take(np.random.default_rng(1).permutation(1000))
    gaussians("a.hdf5", shuffled["a"], 0.05, id=shuffled["object_id"], zmode=numbers(shuffled, "a")[:, None])
    labelled = table.take([*range(400), 7])
    found = skyjury.evaluate("a.hdf5", labelled)
    z, a = numbers(labelled, "redshift"), numbers(labelled, "a")
    pit = stats.norm(a, 0.05).cdf(z)
    assert found["rows"] == 401
    assert found["cde_loss"] == pytest.approx(gaussian_loss(labelled, "a", 0.05).mean(), rel=2e-3)
    assert found["log_score"] == pytest.approx(-stats.norm(a, 0.05).logpdf(z).mean(), abs=3e-3)
    assert found["pit_ks"] == pytest.approx(stats.kstest(pit, "uniform").statistic, abs=1e-3)
    assert found["nmad"] == point_scores(a, z)["nmad"]
    assert "Matched with a.hdf5 by object_id." in str(found)
    few = table[:40]
    assert skyjury.evaluate("a.hdf5", few)["cde_loss"] == pytest.approx(
        gaussian_loss(few, "a", 0.05).mean(), rel=3e-3
    )


def test_matching_by_position_by_order_and_not_at_all(survey, gaussians):
    table = survey(200)
    expected = point_scores(numbers(table, "a"), numbers(table, "redshift"))["nmad"]
    placed = table.select(["ra", "dec", "a"]).take(np.arange(200)[::-1])
    assert skyjury.evaluate(placed, table, z_phot="a")["nmad"] == expected
    bare = skyjury.evaluate(gaussians("a.hdf5", table["a"], 0.05), table, z_phot="z_median")
    assert bare["nmad"] == pytest.approx(expected, rel=0.01)
    assert "by the order of the rows" in str(bare)
    with pytest.raises(skyjury.InputError, match="with 200 and 100 rows they cannot be matched by order"):
        skyjury.evaluate("a.hdf5", table[:100])
    with pytest.raises(skyjury.InputError, match=r"b\.hdf5 cannot be matched"):
        skyjury.evaluate(gaussians("b.hdf5", table["a"], 0.05, id=np.arange(200)), table)


def test_failures_are_counted_and_never_scored(survey, gaussians):
    table = survey(100)
    a, zmode = numbers(table, "a").copy(), numbers(table, "a").copy()
    a[0], a[1], zmode[2:5] = np.nan, -99, [-1, 99, np.nan]
    found = skyjury.evaluate(gaussians("a.hdf5", a, 0.05, zmode=zmode), table)
    assert found["dropped"] == {"have no answer in a.hdf5": 5}
    assert found["cde_loss"] == pytest.approx(gaussian_loss(table[5:], "a", 0.05).mean(), rel=2e-3)
    assert "may flatter" in str(found)


def test_weights_bins_and_cuts_on_outputs(survey, gaussians):
    table, std = survey(300), np.where(np.arange(300) < 100, 0.2, 0.03)
    table = table.append_column("w", pa.array(np.arange(300) % 3))
    gaussians("a.hdf5", table["a"], std, id=table["object_id"])
    found = skyjury.evaluate("a.hdf5", table, where="odds > 0.9 and mag_i < 24", weight="w", bins="0.7,1,1.3")
    copies = numbers(table, "w").astype(int) * (std < 0.1) * (numbers(table, "mag_i") < 24)
    plain = skyjury.evaluate("a.hdf5", table.take(np.repeat(np.arange(300), copies)), bins=[0.7, 1, 1.3])
    for key in ("cde_loss", "cde_loss_error", "nmad", "coverage_68"):
        assert found[key] == pytest.approx(plain[key])
    assert [one["bias"] for one in found["nz"]] == pytest.approx([one["bias"] for one in plain["nz"]])
    assert [round(one["z_phot_min"], 1) for one in found["nz"]] == [0.7, 1.0]


def test_paired_errors_are_the_scatter_of_the_differences(survey):
    found = []
    for seed in range(60):
        table = survey(500, seed)
        close = 0.9 * numbers(table, "a") + 0.1 * numbers(table, "b")
        other = table.select(["object_id"]).append_column("z_phot", pa.array(close))
        found.append(skyjury.evaluate(table, z_phot="a", compare={"other": other})["compare"]["other"])
    for name in ("bias", "nmad", "squared_risk"):
        values, errors = ([one["difference"][key] for one in found] for key in (name, f"{name}_error"))
        assert np.mean(errors) == pytest.approx(np.std(values), rel=0.3)
        assert np.mean(errors) < np.mean([one[f"{name}_error"] for one in found])  # unpaired: 1.4 times that


def test_a_model_its_files_and_other_codes_side_by_side(capsys, gaussians):
    train, test = galaxies(200, seed=1), galaxies(300, seed=2, first_id=1000)
    labelled = pa.concat_tables([train[:20], test])
    write_table("test.parquet", labelled.append_column("z_b", pa.array(numbers(labelled, "redshift") + 0.01)))
    model = skyjury.PhotoZ(members=["flexcode-lasso"]).fit(train)
    model.save("m.skyjury")
    model.predict_to(labelled[100:], "parts/1.hdf5")
    model.predict_to(labelled[:100], "parts/2.hdf5")
    model.predict_to(labelled, "pdf.fits", pdf=True)
    model.predict_to(labelled, "compact.parquet", compact=True)
    others = ["parts", "pdf.fits", "compact.parquet", "test.parquet:z_b"]
    arguments = ["evaluate", "m.skyjury", "test.parquet", *(f"--compare={name}" for name in others)]
    assert main([*arguments, "--json"]) == 0
    found, own = json.loads(capsys.readouterr().out), model.evaluate(labelled)
    assert found["rows"] == own["rows"] == 300
    for key in ("cde_loss", "crps", "nmad", "coverage_68"):
        for scores in (found, found["compare"]["parts"], found["compare"]["pdf.fits"]):
            assert scores[key] == pytest.approx(own[key], rel=1e-3)
        assert found["compare"]["compact.parquet"][key] == pytest.approx(own[key], rel=0.03)
    assert "cde_loss" not in found["compare"]["test.parquet:z_b"]["difference"]
    assert found["compare"]["test.parquet:z_b"]["outliers"] == 0


def test_reports_with_and_without_densities(survey, gaussians):
    table = survey(150)
    other = {"$x^$ <b>": gaussians("b.hdf5", table["b"], 0.1)}
    page = skyjury.evaluate(table, z_phot="a", compare=other).html()
    assert "has a worse NMAD" in page
    assert "$x^$ &lt;b&gt;" in page
    assert "CDE loss" not in str(skyjury.evaluate(table, z_phot="a"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("t.csv", "has no column z_phot. Name its redshifts with --z-phot"),
        ("t.csv --z-phot c", "no column 'c' in t.csv"),
        ("t.csv --z-phot a --target a", "both the estimate and the truth"),
        ("t.csv --z-phot redshift", "No redshift column was found"),
        ("t.csv --z-phot a --where odds>1", "no column 'odds' in t.csv or t.csv"),
        ("t.csv --z-phot a --bins 3,1", "--bins takes"),
        ("t.csv --z-phot a --bins 5,6", "No z_phot of t.csv lies within --bins"),
        ("t.csv m.skyjury", "The model comes first"),
        ("t.csv:a --compare gone.hdf5", "gone.hdf5 does not exist"),
    ],
)
def test_mistakes(survey, capsys, arguments, message):
    write_table("t.csv", survey(30))
    assert main(["evaluate", *arguments.split()]) == 2
    assert message in capsys.readouterr().err


def test_a_qp_file_is_described(gaussians):
    content, document = describe_qp(gaussians("a.hdf5", [1, 2], 0.1, id=[5, 6], zmode=[1.0, 2.0]))
    assert (content["parametrisation"], content["rows"], content["id"]) == ("norm", 2, "id")
    assert "skyjury evaluate a.hdf5 LABELLED" in str(document)
    assert describe_qp(gaussians("b.hdf5", [1], 0.1))[0]["columns"] == []


def test_an_ensemble_in_memory_scores_as_in_qp(survey):
    qp = pytest.importorskip("qp")
    table, grid = survey(200), np.linspace(0, 3, 301)
    ensemble = qp.Ensemble(
        qp.interp, {"xvals": grid, "yvals": stats.norm(numbers(table, "a")[:, None], 0.05).pdf(grid)}
    )
    theirs = qp.metrics.CDELossMetric(eval_grid=grid).evaluate(ensemble, numbers(table, "redshift"))
    assert skyjury.evaluate(ensemble, table)["cde_loss"] == pytest.approx(theirs, rel=0.01)


def test_a_model_gets_the_options_that_its_evaluate_takes(capsys):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 60))
    write_table("t.csv", pa.table({"x": x[0, :30], "y": x[0, :30] + 0.1 * x[1, :30]}))
    write_table("new.csv", pa.table({"old": x[0, 30:], "y": x[0, 30:]}))
    skyjury.Regressor(target="y").fit("t.csv").save("m.skyjury")
    assert main(["evaluate", "m.skyjury", "new.csv", "--rename", "x=old"]) == 0
    assert main(["evaluate", "m.skyjury", "t.csv", "--z-phot", "x"]) == 2
    assert "--z-phot does not apply to a regress model" in capsys.readouterr().err
    assert main(["evaluate", "m.skyjury", "t.csv", "--compare", "t.csv"]) == 2
    assert "Only photometric redshifts can be compared" in capsys.readouterr().err


def test_the_head_of_a_report_names_the_selection_and_the_labels(survey, gaussians):
    table = survey(200)
    write_table("survey.parquet", table.drop_columns("redshift"))
    write_table("truth.parquet", table.select(["object_id", "redshift"]))
    for name in "ab":
        gaussians(f"{name}.hdf5", table[name], 0.1, id=table["object_id"])
    chosen = {"where": "mag_i < 24", "labels": "truth.parquet"}
    rows = f"{np.sum(numbers(table, 'mag_i') < 24)} rows of survey.parquet where mag_i < 24"
    for report in (
        skyjury.evaluate("a.hdf5", "survey.parquet", **chosen),
        skyjury.stack(["a.hdf5", "b.hdf5"], "survey.parquet", **chosen),
    ):
        assert report.about["Scored on"] == f"{rows}, with the target redshift from truth.parquet"
