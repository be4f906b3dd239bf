"""A scaling relation from a table: its error bars and limits, what is reported, and the checks."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from astropy.table import Table

import skyjury
from skyjury import Regressor
from skyjury.cli import main
from skyjury.features.error_bars import chosen_bars, error_candidates
from skyjury.flags import Flag
from skyjury.models.labelled import Labelled
from skyjury.models.regress.features import RegressionFeatures
from skyjury.models.regress.target import Target, read_limits
from skyjury.simulate.relations import SLOPE, black_holes, scaling_relation

VALUES, SMALL = np.linspace(1, 9, 40), np.linspace(0.1, 0.3, 40)


def mock(n, **options):
    return scaling_relation(n, **options).to_pandas()


def labelled(**columns):
    return Labelled("the table", pa.table(columns), "y")


@pytest.fixture(scope="module")
def model():
    return Regressor(target="y").fit(mock(200, x_errors=0.4, scatter=0.15))


@pytest.mark.parametrize(
    ("owner", "names"),
    [
        *(("x", [name]) for name in ("e_x", "errx", "x_err", "xerr", "dx", "sigma_x", "X_ERROR", "x_unc")),
        ("obsx", ["errx"]),
        ("logV", ["logv_err"]),
        ("x1", ["dx1"]),
        ("sigma", ["e_sigma"]),
        ("mag_g", ["magerr_g"]),
        ("[Fe/H]", ["e_[Fe/H]"]),
        ("mass (Msun)", ["e_mass"]),
        ("logM", ["e_logM", "E_logM"]),
        ("pl_mass", ["pl_masserr2", "pl_masserr1"]),
        ("mass", ["mass_err_lo", "mass_err_hi"]),
        ("mass", ["mass_minus", "mass_plus"]),
        ("mass", ["loerr_mass", "uperr_mass"]),
    ],
)
def test_error_bars_are_found_by_name(owner, names):
    table = pa.table(dict.fromkeys(names[::-1], SMALL) | {owner: VALUES, "other": VALUES})
    assert chosen_bars(table, owner, error_candidates(table)[owner]) == names


def test_a_measurement_that_is_named_like_an_error_bar_stays_a_feature():
    others = {"dm": VALUES + 30, "sigma_m": 100 * VALUES, "B-V": VALUES, "EBV": SMALL, "m_HI": VALUES + 1}
    rows = labelled(y=VALUES, m=VALUES, weights=VALUES, ra_err=SMALL, **others)
    features = RegressionFeatures.learn(rows, None, None, ["y"], {})
    assert features.numbers == ["m", *others] and not features.bars
    assert features.columns.left_out.keys() == {"weights", "ra_err"}


@pytest.mark.parametrize(
    ("bars", "option"),
    [
        ({"e_y": SMALL / 2, "E_y": 1.5 * SMALL}, None),
        ({"yerr1": 1.5 * SMALL, "yerr2": -SMALL / 2}, None),
        ({"y_lower": VALUES - SMALL / 2, "y_upper": VALUES + 1.5 * SMALL}, None),
        ({"y_ivar": SMALL**-2}, None),
        ({"a": SMALL / 2, "b": 1.5 * SMALL, "e_y": VALUES}, "a:b"),
    ],
)
def test_asymmetric_bars_bounds_and_inverse_variances(bars, option):
    rows = labelled(y=VALUES, **bars)
    assert Target.learn(rows, option, {}, ()).errors(rows.table) == pytest.approx(SMALL)


@pytest.mark.parametrize("name", ["e_y", "dy"])
def test_a_target_with_signs_or_words_in_its_cells_keeps_its_error_bars(name):
    rows = labelled(y=["<1", "unknown", *VALUES[2:].astype(str)], **{name: SMALL})
    assert Target.learn(rows, None, {"y": "unknown"}, ()).bars.columns == [name]


def test_what_the_user_states_beats_a_name():
    rows = labelled(y=VALUES, e_y=SMALL, x=VALUES, e_x=SMALL, s=2 * SMALL, l_y=["<"] * 40)
    assert Target.learn(rows, "none", {}, ()).bars is Target.learn(rows, None, {}, ["e_y"]).bars is None
    assert read_limits(rows, "none") is None
    for named, errors, numbers, bars in [
        (None, "x=s", ["x"], ["s"]),
        (None, "none", ["x", "s"], []),
        (["x"], None, ["x"], ["e_x"]),
        (["x", "e_x"], None, ["x", "e_x"], []),
    ]:
        features = RegressionFeatures.learn(rows, named, errors, ["y"], {})
        assert (features.numbers, features.optional_columns) == (numbers, bars)


def test_an_error_bar_in_grams_is_not_missing():
    rows = labelled(y=1e33 * VALUES, e_y=np.full(40, 3e32))
    target = Target.learn(rows, None, {}, ())
    assert target.errors(pa.table({"e_y": [3e32, 1e30]})).tolist() == [3e32, 1e30]


@pytest.mark.parametrize(
    ("columns", "option"),
    [
        ({"y": ["<0.5", " 1.5", "> 2", "≤-1e-2"]}, None),
        ({"l_y": ["<", None, ">", "<="]}, None),
        ({"ylim": [1, 0, -1, 1]}, None),
        ({"limit": ["<", "=", ">", "<"]}, None),
        ({"kind": ["<", "", ">", "<"], "l_y": [""] * 4}, "kind"),
    ],
)
def test_limits_are_read_from_flags_and_cells(columns, option):
    rows = labelled(**{"y": [0.5, 1.5, 2, -0.01]} | columns)
    assert read_limits(rows, option).tolist() == ["<", "", ">", "<"]
    assert Target.learn(rows, None, {}, ()).values(rows).tolist() == [0.5, 1.5, 2, -0.01]


def test_a_limit_on_a_feature_is_no_value():
    table = mock(30).assign(l_x=["<"] * 2 + [""] * 28)
    model = Regressor(members="linear").fit(table)
    assert "2 rows that have only a limit on a feature" in str(model.summary_)
    assert [bool(flags & Flag.NO_ANSWER) for flags in model.predict(table[:3])["flags"]] == [
        True,
        True,
        False,
    ]


def test_the_command_reports_the_relation_as_a_paper_does(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = mock(150, seed=4, x_errors=0.2, limits=0.25).assign(id=lambda t: [f"NGC {k}" for k in range(150)])
    table.loc[table["y"].idxmax(), ["id", "y"]] = "M87", 15
    table.assign(y=table["l_y"] + table["y"].astype(str)).drop(columns="l_y").to_csv("in.csv", index=False)
    command = "fit regress in.csv -o m.skyjury --out-of-fold held.ecsv --by x --bins 1,2,3"
    assert main(command.split()) == 0
    summary = " ".join(capsys.readouterr().out.split())
    assert "M87 (100%)" in summary and "outliers: M87." in summary and "No sign that the relation" in summary
    assert f"{sum(table['l_y'] == '<')} upper" in summary and "Relative error" not in summary

    assert main(["inspect", "m.skyjury", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["scores"]
    relation = found["relation"]
    assert relation["pivots"] == {"x": 2} and relation["outliers"] == found["outliers"] == ["M87"]
    assert abs(relation["slopes"]["x"] - 2) < 2.5 * relation["slope_errors"]["x"] < 0.3
    assert abs(relation["intercept"] - 10) < 2.5 * relation["intercept_error"] < 0.1
    assert abs(relation["scatter"] - 0.2) < 2.5 * relation["scatter_error"] < 0.1
    assert relation["covariance"][2][2] == pytest.approx(relation["scatter_error"] ** 2)
    assert r"\,(\mathrm{x} - 2)$, with an intrinsic scatter of $0." in relation["latex"]
    assert [one["rows"] for one in found["bins"]] == np.histogram(table["x"], [1, 2, 3])[0].tolist()

    held = Table.read(Path("held.ecsv"))
    assert held.colnames == ["id", "y", "prediction", "std", "lower", "upper", "fold", "flags"]
    assert np.bincount(held["fold"]).tolist() == [75, 75] and not (held["flags"] & Flag.TRAINED_ON).any()
    new = mock(500, seed=5, x_errors=0.2, limits=0.5)
    assert abs(skyjury.load("m.skyjury").evaluate(new)["bias"]) < 0.05  # as values the limits give 0.27


def test_errors_on_x_are_no_scatter_and_count_in_each_std(model):
    relation = model.scores_["relation"]
    assert model.inputs_ == ["x"] and abs(relation["scatter"] - 0.15) < 2.5 * relation["scatter_error"] < 0.08
    new = mock(3).assign(x=2.0, e_x=[0, 0.12, np.nan])[["x", "e_x"]]
    out = model.predict(new)
    assert out["std"][0] < 0.22 and np.sqrt(out["std"][1] ** 2 - out["std"][0] ** 2) == pytest.approx(
        0.22, abs=0.03
    )
    assert out["flags"].tolist() == [0, 0, Flag.MISSING]
    assert model.predict(new[["x"]])["std"][0] == pytest.approx(out["std"][2], rel=1e-12)
    assert out["std"][2] == pytest.approx(out["std"][1], rel=0.15)


def test_the_scores_expected_on_a_noisier_catalogue_come_true():
    survey = mock(3000, seed=1, x_errors=0.8)
    model = Regressor(members="linear").fit(mock(200, x_errors=0.1), apply_to=survey[["x", "e_x"]])
    expected, found = model.scores_["applied"], model.evaluate(survey)
    assert (
        expected["rmse"] == pytest.approx(found["rmse"], rel=0.12)
        and found["rmse"] > 1.6 * model.scores_["rmse"]
    )
    assert expected["log_predictive_density"] == pytest.approx(found["log_predictive_density"], abs=0.12)


def test_error_bars_and_limits_are_found_beside_the_labels():
    table, truth = mock(30, limits=0.3), ["l_y", "y", "e_y"]
    whole, joined = (Regressor(target="y", members="linear") for _ in range(2))
    joined.fit(table.drop(columns=truth), labels=table[["id", *truth]])
    assert joined.scores_["relation"] == whole.fit(table).scores_["relation"]


def test_a_curved_relation_is_said_to_be_and_is_straight_in_logarithms():
    table = black_holes(120)
    curved, straight = (Regressor(target="log_mass", log10=names).fit(table) for names in (None, "SIGMA"))
    assert curved.scores_["relation"]["curved"] and "--log10 sigma" in " ".join(str(curved.summary_).split())
    relation = straight.scores_["relation"]
    assert not relation["curved"] and relation["log10"] == ["sigma"]
    assert relation["slopes"]["sigma"] == pytest.approx(SLOPE, abs=2.5 * relation["slope_errors"]["sigma"])


def test_a_power_law_with_limits_is_told_to_take_logarithms():
    table = mock(120, limits=0.2)
    y = 10 ** (table["y"] - 9)
    table = table.assign(x=10 ** table["x"], y=y, e_y=(0.2 * y).where(table["l_y"] == ""))
    model = Regressor().fit(table)
    assert "--log10 x,y" in " ".join(str(model.summary_).split()) and model.jury_.members[0].log_target_
    relation = Regressor(log10="x,y", members="linear").fit(table).scores_["relation"]
    assert [relation["slopes"]["x"], relation["scatter"]] == pytest.approx([2, 0.2], rel=0.2)


@pytest.mark.parametrize(
    ("change", "word"),
    [
        (lambda t: t, "nothing looks wrong"),
        (lambda t: t.assign(y=t["y"] + 0.25), "biased: too low by 0.2"),
        (lambda t: t.assign(y=t["y"] + 0.4 * (t["x"] - t["x"].mean())), "highest third of the predictions"),
        (lambda t: t.assign(y=t["y"] + np.random.default_rng(0).normal(0, 1, len(t))), "hold only"),
        (lambda t: t.assign(e_y=1.2), "too wide"),
        (lambda t: t.assign(y=t["y"] + 100 * (t.index < 2)), "2 of 300 rows are outliers"),
    ],
)
def test_the_checks_name_each_fault(model, change, word):
    evaluation = model.evaluate(change(mock(300, seed=1, x_errors=0.4, scatter=0.15)))
    assert word in " ".join(str(evaluation).split())


def test_scores_in_bins_are_those_of_their_rows(model):
    test = mock(200, seed=1, x_errors=0.4).assign(kind=["early", "late"] * 100)
    late = model.evaluate(test, by="kind")["bins"][1]
    assert late["bin"] == "late" and late["rmse"] == pytest.approx(model.evaluate(test[1::2])["rmse"])
    assert model.evaluate(test, bins=[0, 10, 20])["by"] == "prediction"


@pytest.mark.parametrize(
    ("name", "values", "given"),
    [("mass", VALUES, True), ("logM", VALUES, False), ("Vmag", VALUES, False), ("obsy", VALUES + 20, False)],
)
def test_a_logarithm_or_a_magnitude_has_no_relative_error(name, values, given):
    rows = Labelled("the table", pa.table({name: values}), name)
    assert Target.learn(rows, None, {}, ()).has_ratios(values) == given


@pytest.mark.parametrize(
    ("name", "target", "slope", "error", "scatter"),
    [("m_sigma", "obsy", 4.74, 0.33, 0.26), ("tully_fisher", "logMb", 3.70, 0.08, 0.10)],
)
def test_real_relations_agree_with_maximum_likelihood(data, name, target, slope, error, scatter):
    found = Regressor(target=target).fit(data / "regress" / f"{name}.csv").scores_["relation"]
    assert [*found["slopes"].values(), found["scatter"]] == pytest.approx([slope, scatter], abs=0.025)
    assert [*found["slope_errors"].values()] == pytest.approx([error], rel=0.15)
