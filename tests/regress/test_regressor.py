"""`Regressor` and its commands, on tables."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from astropy.table import MaskedColumn, Table
from sklearn.linear_model import BayesianRidge

import skyjury
from skyjury import InputError, Regressor
from skyjury.cli import main
from skyjury.flags import Flag
from skyjury.io.writers import write_table
from skyjury.simulate.relations import INTERCEPT, SCATTER, SLOPE, black_holes

ANSWERS = ["prediction", "std", "lower", "upper"]


def plane(n, seed=0):
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, n))
    return pd.DataFrame({"id": np.arange(n) + 1000 * seed, "a": a, "b": b, "target": 2 * a - b + 0.3 * noise})


@pytest.fixture(scope="module")
def model():
    return Regressor().fit(plane(60))


def test_from_a_file_to_a_catalogue_and_its_scores(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_table(Path("train.csv"), black_holes(80), provenance={})
    write_table(Path("test.fits"), black_holes(1000, seed=1, first_id=101), provenance={})
    fit = "fit regress train.csv --target log_mass --errors log_mass_err -o m.skyjury --report fit.html"
    assert main(fit.split()) == 0
    assert "5x2 cross-validation" in capsys.readouterr().out
    assert Path("fit.html").read_text().count("<img") == 4
    assert skyjury.load("m.skyjury").jury_.members[0].scatter_ == pytest.approx(SCATTER, abs=0.06)

    assert main(["predict", "m.skyjury", "test.fits", "-o", "out.ecsv", "--keep", "sigma"]) == 0
    out = Table.read("out.ecsv")
    assert out.colnames == ["object_id", "sigma", *ANSWERS, "flags"]
    assert np.std(out["prediction"] - INTERCEPT - SLOPE * np.log10(out["sigma"] / 200)) < 0.1

    assert main(["evaluate", "m.skyjury", "test.fits", "--json", "--report", "test.html"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["rows"] == 1000 and 0.85 < found["coverage"] < 0.95


def test_new_rows_take_their_own_error_bars_if_they_have_them():
    model = Regressor(target="log_mass", errors="LOG_MASS_ERR").fit(black_holes(40))
    new = pd.DataFrame({"sigma": 150.0, "log_mass_err": [0, 0.4, -1, np.nan, 1e30]})
    bare, out = model.predict(new[["sigma"]]), model.predict(new)
    np.testing.assert_allclose(out["std"], np.hypot(bare["std"], [0, 0.4, 0, 0, 0]))
    assert out["flags"].tolist() == [0, 0, *[Flag.MISSING] * 3]


def test_error_bars_may_come_with_the_labels():
    train, test = black_holes(30), black_holes(50, seed=1, first_id=101)
    whole, joined = (Regressor(errors="log_mass_err", target=name) for name in ("log_mass", None))
    joined.fit(train.select(["object_id", "sigma"]), labels=train.drop_columns("sigma"))
    assert joined.scores_ == whole.fit(train).scores_
    labels = test.drop_columns("sigma").rename_columns({"log_mass_err": "LOG_MASS_ERR"})
    found = joined.evaluate(test.select(["object_id", "sigma"]), labels=labels)
    assert found["log_predictive_density"] == whole.evaluate(test)["log_predictive_density"]


def test_the_targets_error_bar_is_not_taken_for_a_feature():
    model = Regressor(target="log_mass").fit(black_holes(20))
    assert model.inputs_ == ["sigma"] and "Error bars of the target: log_mass_err." in str(model.summary_)


def test_flags(model):
    new = pd.DataFrame({"B": [0, 0, np.nan, np.nan], "a ": [0, 40, 0, np.nan]})
    out = model.predict(new)
    assert out["flags"].tolist() == [0, Flag.OUTSIDE, Flag.MISSING, Flag.MISSING | Flag.NO_ANSWER]
    assert out["std"][2] > 2 * out["std"][0] and out.loc[3, ANSWERS].isna().all()
    assert set(model.predict(plane(60))["flags"]) == {Flag.TRAINED_ON}


@pytest.mark.parametrize("rows", [0, 1])
def test_the_fewest_rows_get_the_usual_columns(model, rows):
    out, whole = model.predict(plane(9, 1)[:rows]), model.predict(plane(9, 1))
    pd.testing.assert_frame_equal(out, whole[:rows], check_index_type=False)


def test_missing_values_of_the_target_are_counted_and_never_used(model):
    table = Table.from_pandas(plane(64))
    table["target"][60:] = [np.nan, -99, np.inf, 0.5]
    table["target"] = MaskedColumn(table["target"], mask=np.arange(64) == 63)
    table[:60] = Table.from_pandas(plane(60))
    incomplete = Regressor().fit(table)
    assert "4 rows that have no value of target" in str(incomplete.summary_)
    assert incomplete.scores_ == model.scores_
    test = plane(100, 1)
    test.loc[0, "target"] = np.nan
    assert model.evaluate(test)["rows"] == 99


def test_units_are_carried_and_converted():
    table = Table.from_pandas(plane(40), units={"a": "km", "target": "km"})
    table["bar"] = np.full(40, 100.0)
    table["bar"].unit = "m"
    model = Regressor(errors="bar").fit(table)
    assert model.jury_.members[0].scatter_ == pytest.approx(0.28, abs=0.08)
    out = model.predict(Table({"a": [1000.0], "b": [0.0]}, units={"a": "m"}))
    assert out["prediction"].unit == "km" and out["prediction"][0] == pytest.approx(2, abs=0.2)


def test_a_weight_is_a_repeated_row_and_zero_is_none():
    table = plane(41).assign(w=[2] * 10 + [1] * 30 + [0])
    table.loc[40, "target"] = 1e5
    weighted = Regressor(weight="w").fit(table)
    repeated = Regressor().fit(table.loc[table.index.repeat(table["w"])].drop(columns="w"))
    for name in ("rmse", "log_predictive_density", "coverage"):
        assert weighted.scores_[name] == pytest.approx(repeated.scores_[name])
    pd.testing.assert_frame_equal(weighted.predict(plane(5, 1)), repeated.predict(plane(5, 1)))


@pytest.mark.parametrize(("jitter", "group"), [(1e-3, "object"), (0, None)])
def test_an_object_never_helps_to_predict_itself(jitter, group):
    rng = np.random.default_rng(7)
    table = (
        plane(25).assign(target=rng.normal(size=25)).rename(columns={"id": "object"}).loc[np.arange(125) // 5]
    )
    table["a"] += jitter * rng.normal(size=125)
    model = Regressor(group=group, features="a,b").fit(table)
    assert model.scores_["rmse"] > 0.95 * table["target"].std()
    assert "no better than guessing" in str(model.summary_)


def test_categories_and_vectors_are_features():
    rng = np.random.default_rng(0)
    kind, vector = rng.integers(3, size=60), rng.normal(size=(60, 2))
    target = np.array([0, 5, 1])[kind] + vector[:, 1] + 0.1 * rng.normal(size=60)
    table = Table({"<kind>": np.array(["E", "S", "S0"])[kind], "v": vector, "target": target})
    model = Regressor().fit(table)
    out = model.predict(Table({"<kind>": ["S", "S0", "Irr"], "v": np.ones((3, 2))}))
    np.testing.assert_allclose(out["prediction"][:2], [6, 2], atol=0.15)
    assert out["flags"][2] & Flag.MISSING and out["std"][2] > 1
    assert "&lt;kind&gt;" in model.report().html()


@pytest.mark.parametrize("preset", ["default", "best", "paper"])
def test_every_preset_is_saved_whole(preset, tmp_path):
    model, new = Regressor(preset=preset).fit(plane(30)), plane(300, 1)
    model.save(tmp_path / "m.skyjury")
    pd.testing.assert_frame_equal(skyjury.load(tmp_path / "m.skyjury").predict(new), model.predict(new))
    assert model.evaluate(new)["rmse"] < 0.45  # the noise is 0.3, and the target's spread 2.3
    assert sum(member["weight"] for member in model.scores_["members"].values()) == pytest.approx(1)


def test_a_users_estimator_is_weighed_by_its_merit_but_not_saved(tmp_path):
    table = plane(60).assign(target=lambda t: np.sin(2 * t["a"]))
    model = Regressor(members=["irevr", BayesianRidge()]).fit(table)
    assert model.scores_["members"]["irevr"]["weight"] > 0.9
    with pytest.raises(InputError, match="BayesianRidge"):
        model.save(tmp_path / "m.skyjury")


def test_an_executor_changes_nothing(model):
    with ThreadPoolExecutor(2) as executor:
        assert Regressor().fit(plane(60), executor=executor).scores_ == model.scores_


def test_scores_are_weighted_to_the_catalogue_that_the_model_is_meant_for():
    table, catalog = plane(150), plane(2000, 1).query("a > 0.5")
    table["target"] += (table["a"] > 0.5) * np.random.default_rng(1).normal(0, 2, 150)
    found = Regressor(noise="constant").fit(table, apply_to=catalog).scores_
    assert found["applied"]["rmse"] > 1.4 * found["rmse"]


@pytest.mark.parametrize(
    ("table", "preset"),
    [(plane(3), "paper"), (plane(4), "default"), (plane(12).assign(target=5.0), "default")],
    ids=["3", "4", "constant"],
)
def test_the_smallest_tables_get_a_model_and_a_report(table, preset):
    model = Regressor(preset=preset).fit(table)
    assert np.isfinite(model.predict(plane(5, 1))[ANSWERS].to_numpy()).all()
    assert np.isfinite(model.scores_["log_predictive_density"])
    assert model.report().html().count("<img") == 4


@pytest.mark.parametrize(
    ("options", "table", "message"),
    [
        ({}, plane(9).rename(columns={"target": "c"}), "--target.*a, b, c"),
        ({}, plane(2), "at least 3"),
        ({"errors": "target", "target": "target"}, plane(9), "both the target and its error bars"),
        ({"errors": "bars"}, plane(9), "bars"),
        ({"errors": "e"}, plane(9).assign(e=-1.0), "negative error bar"),
        ({"target": "kind"}, plane(9).assign(kind="star"), "kind"),
        ({"members": "svm"}, plane(9), "revr, rvr, irevr"),
        ({"members": [skyjury]}, plane(9), "return_std"),
        ({"feature_errors": "a"}, plane(9), "FEATURE=COLUMN"),
        ({"feature_errors": {"a": "a"}}, plane(9), "both a feature and its error bars"),
        ({"feature_errors": "target=b"}, plane(9), "numeric features are a"),
        ({"limits": "flag"}, plane(9), "no column 'flag'"),
        ({"limits": "flag"}, plane(9).assign(flag="upper"), "'upper'. Mark limits with < or >"),
        ({"limits": "detected"}, plane(9).assign(detected=True), "detections rather than the limits"),
        ({}, plane(9).assign(l_target="<"), "0 distinct object"),
        ({"members": [BayesianRidge()]}, plane(9).assign(l_target=["<"] + [""] * 8), "limits for values"),
        ({"log10": "c"}, plane(9), "Choose from a, b, target"),
        ({"log10": "a"}, plane(9), "'a' of the table is not positive"),
        ({"by": "c"}, plane(9), "no column 'c'"),
        ({"noise": "loud"}, plane(9), "learnt, constant, relative"),
    ],
)
def test_mistakes_are_named(options, table, message):
    with pytest.raises(InputError, match=message):
        Regressor(**options).fit(table)


@pytest.mark.parametrize(
    ("name", "options", "rmse"),
    [
        ("mcycle", {"target": "accel"}, 26),
        ("m_sigma", {"target": "obsy", "errors": "erry", "features": "obsx"}, 0.46),
    ],
)
def test_real_sets(data, name, options, rmse):
    found = Regressor(**options).fit(data / "regress" / f"{name}.csv").scores_
    assert found["rmse"] < rmse and 0.85 < found["coverage"] < 0.95


def test_bounds_of_the_target_are_no_features_even_beside_its_errors():
    table = plane(40).rename(columns={"target": "mass (Msun)"}).assign(e_mass=np.linspace(0.1, 0.2, 40))
    table = table.assign(mass_upper=table["mass (Msun)"] + 0.1, mass_err_lo=table["e_mass"] * 2)
    for errors in (None, "e_mass"):
        model = Regressor(target="mass (Msun)", errors=errors).fit(table)
        assert model.inputs_ == ["a", "b"]
    assert "Error bars of the target: e_mass." in str(model.summary_)
    with pytest.raises(InputError, match="name of one column"):
        Regressor(errors=table["e_mass"].to_numpy())
