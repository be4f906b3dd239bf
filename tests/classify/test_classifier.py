"""`Classifier` and its commands, on the tables that users bring."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.naive_bayes import GaussianNB

import skyjury
from skyjury import Classifier, InputError
from skyjury.cli import main
from skyjury.features.tabular import choose_features
from skyjury.flags import Flag
from skyjury.models.classify.features import ClassifierFeatures
from skyjury.simulate.sources import blazars, stars_and_galaxies

HERE = Path(__file__).parent
SURVEY = stars_and_galaxies(3000, seed=1, first_id=10_001).to_pandas()


def quick(**options):
    return Classifier(**{"members": "linear", "folds": 3} | options)


def simple(rows=300, labels=("a", "b")):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % len(labels)
    return pd.DataFrame(
        {
            "x": rng.normal(2 * y),
            "v": rng.normal(size=rows),
            "w": rng.normal(size=rows),
            "class": np.array(labels, dtype=object)[y],
        }
    )


@pytest.fixture(scope="module")
def train():
    return stars_and_galaxies(900).to_pandas()


@pytest.fixture(scope="module")
def model(train):
    return Classifier(folds=3).fit(train)


def test_the_default_is_calibrated_and_knows_how_good_it_is(model):
    found = model.evaluate(SURVEY)
    assert found["auc"] > 0.9 and found["calibration_error"] < 0.03
    assert found["log_loss"] < min(member["log_loss"] for member in found["members"].values()) + 0.005
    assert model.scores_["log_loss"] == pytest.approx(found["log_loss"], abs=0.04)
    assert "psf_mag_r - mag_r" in str(model.summary_)


def test_output_columns_and_flags(model, train):
    table = pd.concat([SURVEY[:4], train[:1]], ignore_index=True)
    table.loc[1, "mag_g"], table.loc[2, "seeing"], table.loc[3, model.inputs_] = np.nan, 50, np.nan
    answers = model.predict(table)
    assert list(answers) == [
        "object_id",
        "predicted_class",
        "p_galaxy",
        "p_star",
        "error_p_galaxy",
        "error_p_star",
        "verdict",
        "flags",
    ]
    assert answers["flags"].tolist() == [0, 1, 2, Flag.MISSING | Flag.NO_ANSWER, Flag.TRAINED_ON]
    assert answers.verdict[3] == "uncertain" and answers.loc[3, ["predicted_class", "p_star"]].isna().all()
    empty = model.predict(pa.table(table)[:0], votes=True, explain=True)
    assert empty.schema.types == model.predict(pa.table(table), votes=True, explain=True).schema.types


@given(st.lists(st.integers(0, 49), min_size=1, max_size=6), st.sampled_from([np.nan, 0, -1e12, 1e29]))
def test_probabilities_sum_to_one_and_ignore_the_other_rows(model, rows, odd):
    table = SURVEY[:50].copy()
    table.loc[::3, "seeing"] = np.float32(odd)
    p = model.predict(table.iloc[rows])[["p_galaxy", "p_star"]].to_numpy()
    assert p.sum(axis=1) == pytest.approx(1) and (p >= 0).all()
    assert p[:, 1] == pytest.approx(model.predict(table).p_star[rows].to_numpy(), abs=1e-4)


def test_purity_and_shares_can_change_after_the_fit(model, tmp_path):
    model.save(tmp_path / "m.skyjury")
    survey = stars_and_galaxies(8000, seed=2, star_share=0.1)
    adjusted = skyjury.load(tmp_path / "m.skyjury").adjusted(shares="estimate", catalog=survey, purity=0.9)
    found = adjusted.evaluate(survey)
    assert found["shares"]["star"] == pytest.approx(0.1, abs=0.03)
    assert found["log_loss"] < 0.9 * model.evaluate(survey)["log_loss"]
    assert found["verdicts"]["classes"]["star"]["contamination"] < 0.13
    assert adjusted.checksum() != model.checksum() and adjusted.get_params()["purity"] == 0.9
    stated = model.adjusted(shares="STAR=1, galaxy=9").evaluate(survey[:500])
    assert stated["shares"] == pytest.approx({"galaxy": 0.9, "star": 0.1})


def test_out_of_fold_answers_are_the_scored_ones(model, train):
    answers = model.out_of_fold().to_pandas()
    assert answers.object_id.equals(train.object_id) and not (answers["flags"] & int(Flag.TRAINED_ON)).any()
    assert np.mean(answers.predicted_class == answers["class"]) == pytest.approx(model.scores_["accuracy"])
    assert np.mean(answers.verdict == "uncertain") == pytest.approx(model.scores_["verdicts"]["uncertain"])


def test_bins_of_any_column(model):
    found = model.evaluate(SURVEY, by="SEEING", bins="1,1.2")
    inside = SURVEY[SURVEY.seeing.between(1, 1.2) & (SURVEY["class"] == "star")]
    (only,) = found["bins"]
    assert only["classes"]["star"]["completeness"] == np.mean(model.predict(inside).predicted_class == "star")
    by_text = model.evaluate(SURVEY.assign(field=np.where(SURVEY.ra < 55, "east", "west")), by="field")
    assert [one["bin"] for one in by_text["bins"]] == ["east", "west"]


def test_the_guard_wins_the_blind_test():
    catalog, later = blazars(3000)
    guarded, trusting = (quick(classes="bll,fsrq", trust_gaps=trust).fit(catalog) for trust in (False, True))
    blind = [one.evaluate(catalog, labels=later) for one in (guarded, trusting)]
    assert blind[0]["log_loss"] < 0.6 * blind[1]["log_loss"]
    assert (
        list(guarded.scores_["guards"]["hidden"]) == guarded.scores_["guards"]["uneven_gaps"] == ["redshift"]
    )
    assert len(blind[0]["disagreements"]) == round((1 - blind[0]["accuracy"]) * len(later))
    assert not blind[0]["checks"] and "too sure" in str(blind[1])

    unknown = catalog.to_pandas().query("`class` == 'bcu'")
    applied = quick(classes="bll,fsrq").fit(catalog, apply_to=unknown)
    assert_comes_true(applied, applied.evaluate(catalog, labels=later))
    assert_comes_true(guarded, guarded.evaluate(blazars(3000, seed=1)[0]))
    nested = applied.cross_validate(catalog, apply_to=unknown, folds=2)
    assert nested["log_loss"] == pytest.approx(applied.scores_["log_loss"], abs=0.03)


def undecided(decimals=15):
    """Training rows without the labels of those near the boundary; the same with them; and new objects."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((3000, 4)), columns=[*"abcd"]).assign(id=np.arange(3000))
    hidden = table[[*"abcd"]].sum(axis=1) + rng.standard_normal(3000)
    table["class"], between = np.where(hidden > 0, "late", "early"), hidden.abs() < 0.7
    table = table.round(decimals)
    return table.assign(**{"class": table["class"].mask(between)})[:2500], table[:2500], table[2500:]


def is_tempered(answers):
    return answers["flags"] & int(Flag.TEMPERED) > 0


def test_rows_that_labellers_could_not_decide_are_tempered_and_no_others(tmp_path):
    train, truth, new = undecided()
    quick().fit(train).save(tmp_path / "m.skyjury")
    model, plain = skyjury.load(tmp_path / "m.skyjury"), quick(temper=False).fit(train)
    assert model.evaluate(truth)["log_loss"] < 0.68 and plain.evaluate(truth)["log_loss"] > 0.8
    assert "lie between the classes" in model.scores_["checks"][0]
    assert not any("expects to be right" in check for check in model.scores_["checks"])
    assert model.predict(new).equals(plain.predict(new))
    answers = model.predict(train[:20], explain=True)
    total = answers.base_log_odds + answers.filter(like="contribution_").sum(axis=1)
    assert total.to_numpy() == pytest.approx(logit(answers[["p_early", "p_late"]].max(axis=1)), abs=0.01)


@pytest.mark.parametrize("decimals", [2, 1])
def test_coarse_undecided_rows_are_tempered_without_an_id_or_their_class_column(decimals):
    train, _, new = (table.drop(columns="id") for table in undecided(decimals))
    model, plain = quick().fit(train), quick(temper=False).fit(train)
    unlabelled = train[train["class"].isna()]
    answers = model.predict(unlabelled)
    assert answers.equals(model.predict(unlabelled.drop(columns="class")))
    assert is_tempered(answers).all() and is_tempered(model.predict(new)).mean() < 0.01
    assert f"The {len(answers)} unlabelled rows" in model.assumptions()
    assert "coarse" not in model.assumptions()
    ours, theirs = model.predict(train), plain.predict(train)
    assert is_tempered(ours).equals(ours.p_late != theirs.p_late) and not is_tempered(theirs).any()
    assert ours.columns.equals(theirs.columns)


def test_undecided_rows_that_many_objects_equal_need_their_ids_and_the_fit_says_so():
    train, _, new = undecided(decimals=0)
    unlabelled, bare = train["class"].isna(), train.drop(columns="id")
    model = quick().fit(train)
    assert "only in a table with their 'id'" in model.scores_["checks"][0]
    assert is_tempered(model.predict(train.drop(columns="class"))).equals(unlabelled)
    assert not is_tempered(model.predict(new)).any() and not is_tempered(model.predict(bare)).any()
    model = quick().fit(bare)
    assert "stay too sure" in model.assumptions() and "multiplied" not in model.assumptions()
    assert not is_tempered(model.predict(bare)).any()


def test_the_fit_counts_the_undecided_rows_that_it_cannot_recognise():
    train = undecided()[0].drop(columns="id")
    train[:1250], unlabelled = train[:1250].round(), train["class"].isna()
    model = quick().fit(train)
    missed = unlabelled & ~is_tempered(model.predict(train))
    assert 0 < missed.sum() < unlabelled.sum() and f"tell {missed.sum()} of them" in model.assumptions()


def test_predict_counts_the_tempered_rows_and_none_without_an_answer(tmp_path, capsys):
    train = undecided()[0]
    count = train["class"].isna().sum()
    pd.concat([train, pd.DataFrame({"id": [9000]})]).to_csv(table := tmp_path / "t.csv", index=False)
    fitted = quick().fit(table)
    fitted.save(model := tmp_path / "m.skyjury")
    main(["predict", str(model), str(table), "-o", str(tmp_path / "out.fits")])
    said = " ".join(capsys.readouterr().err.split())
    assert f"{count} flagged 32" in said and f"The {count} unlabelled rows" in fitted.assumptions()


def test_unlabelled_rows_that_are_only_fainter_are_not_tempered():
    rng, y = np.random.default_rng(0), np.arange(3000) % 2
    brightness = rng.uniform(0.2, 2.5, 3000)
    labelled = rng.random(3000) < np.where(brightness < 0.8, 0.2, 1)
    x = rng.normal(brightness * (2 * y - 1))
    table = pd.DataFrame({"x": x, "brightness": brightness, "class": np.where(labelled, y, np.nan)})
    model = quick(members="svm").fit(table)
    assert model.undecided_ is None and any("are harder" in check for check in model.scores_["checks"])


def assert_comes_true(model, found):
    for name in ("accuracy", "log_loss", "auc"):
        error = np.hypot(model.scores_[f"{name}_error"], found[f"{name}_error"])
        assert abs(model.scores_[name] - found[name]) < 3 * error, name


def test_scores_and_purities_hold_for_a_fainter_catalogue():
    pool = stars_and_galaxies(9000, seed=3).to_pandas()
    bright = pool[np.random.default_rng(0).random(len(pool)) < expit(1.2 * (22.5 - pool.mag_i))]
    model = quick(members="xgboost", purity=0.9, shares="estimate").fit(bright, apply_to=SURVEY)
    found = model.evaluate(SURVEY)
    assert model.scores_["unweighted"]["accuracy"] > found["accuracy"] + 0.04
    assert_comes_true(model, found)
    later = quick(members="xgboost").fit(bright).adjusted(purity=0.9, shares="estimate", catalog=SURVEY)
    for one in (found, later.evaluate(SURVEY)):
        assert max(scores["contamination"] for scores in one["verdicts"]["classes"].values()) < 0.13
        assert one["shares"]["star"] == pytest.approx(0.4, abs=0.04)


def test_a_band_may_have_another_known_name(train):
    survey = SURVEY[:300].rename(columns={"mag_g": "g_mag"})
    model = quick().fit(train, apply_to=survey)
    assert "mag_g" in model.inputs_ and model.predict(survey).equals(model.predict(SURVEY[:300]))


def test_a_catalogue_with_other_priors_or_beyond_reach_is_reported():
    table, other = simple(3000), simple(6000).assign(v=lambda t: t.v.to_numpy()[::-1])
    other = other[(other["class"] == "a") | (other.index % 10 == 1)]
    model = quick().fit(table, apply_to=other)
    assert "Use --shares estimate" in model.scores_["checks"][-1]
    assert_comes_true(model, model.evaluate(other))
    beyond = quick().fit(table, apply_to=table.assign(v=table.v + 20 * (table.index % 3 == 0)))
    assert beyond.scores_["unreachable"] == pytest.approx(1 / 3, abs=0.04)
    assert "No labelled rows stand for" in beyond.scores_["checks"][0]


def test_the_verdict_rests_on_the_probability_unless_all_must_agree(model):
    answers = model.predict(SURVEY)
    assert answers.verdict.ne("uncertain").equals(answers[["p_galaxy", "p_star"]].max(axis=1) >= 0.8)
    table = simple()
    voted = quick(members="linear,svm", agreement=True).fit(table).predict(table, votes=True)
    assert voted.verdict.eq("a").equals(voted.filter(regex="^(linear_|svm_)?p_a").min(axis=1) >= 0.8)


def test_an_explanation_adds_up_and_ignores_the_other_rows(model, train):
    answers = model.predict(SURVEY[:12], explain=True)
    total = answers.base_log_odds + answers.filter(like="contribution_").sum(axis=1)
    assert total.to_numpy() == pytest.approx(logit(answers[["p_galaxy", "p_star"]].max(axis=1)), abs=0.01)
    assert answers.contribution_psf_mag_i.abs().mean() > 2 * answers.contribution_seeing.abs().mean()
    assert (
        answers.nearest_2_class.tolist() == train.set_index("object_id")["class"][answers.nearest_2].tolist()
    )
    alone = model.predict(SURVEY[5:6], explain=True)
    assert alone.contribution_mag_r.item() == pytest.approx(answers.contribution_mag_r[5], abs=1e-3)


def test_noisy_copies_follow_the_stated_errors():
    rng = np.random.default_rng(0)
    table = pa.table(
        {"plx": rng.normal(size=2000), "e_plx": rng.uniform(0.05, 0.3, 2000), "v": rng.normal(size=2000)}
    )
    features = ClassifierFeatures(table, choose_features(table), colours=True)
    X, copies = features.transform(table)[:, None], features.noisy_copies(table, seed=0)
    added = np.sqrt(copies[..., 1] ** 2 - X[..., 1] ** 2)
    assert np.std((copies - X)[..., 0] / added) == pytest.approx(1, abs=0.03) and (copies == X)[..., 2].all()


@pytest.mark.parametrize(
    "classes", ["psr=psr+msp+x,agn=bll+fsrq", {"psr": ["psr", "msp", "x"], "agn": ["bll", "fsrq"]}]
)
def test_several_labels_are_one_class(classes, tmp_path):
    quick(classes=classes).fit(simple(labels=("psr", "MSP", "agn", "bll", "fsrq"))).save(
        tmp_path / "m.skyjury"
    )
    model = skyjury.load(tmp_path / "m.skyjury")
    assert {name: one["rows"] for name, one in model.scores_["classes"].items()} == {"psr": 120, "agn": 120}
    assert "No row has the label x" in str(model.summary_)
    later = pd.DataFrame({"x": [0.1, 7.1, 7.2], "v": 0.0, "w": 0.0, "class": ["msp", "agn", "fsrq"]})
    assert model.evaluate(later)["confusion"] == [[1, 0], [0, 2]]


def test_labels_that_differ_in_case_are_merged_with_a_note_or_kept_apart(tmp_path):
    table = simple(labels=("Sa", "SA", "dM", "DM"))
    assert "DM and dM; SA and Sa. --match-case" in str(quick().fit(table).summary_)
    assert quick(classes="Sa,SA,dM").fit(table).classes_ == ["Sa", "SA", "dM"]
    model = quick(match_case=True, shares="Sa=1,SA=1,dM=1,DM=2").fit(table)
    assert model.classes_ == ["DM", "dM", "SA", "Sa"]
    model.predict_to(table, tmp_path / "out.fits")
    answers = Table.read(tmp_path / "out.fits")
    assert answers["p_Sa"][::4].mean() > 0.6 and answers["p_SA"][1::4].mean() > 0.4


def test_a_column_that_gives_the_answer_away_is_named():
    table = simple()
    table["z_spec"] = np.where(table["class"] == "a", 0.01, 0.5) + 0.001 * table.v
    model, survey = quick().fit(table), table.drop(columns=["z_spec", "class"])
    assert model.scores_["guards"]["giveaways"] == ["z_spec"]
    with pytest.raises(InputError, match="no column 'z_spec', which nearly gave the class away"):
        model.predict(survey)
    with pytest.warns(UserWarning, match="no value of 'z_spec'"):
        model.predict(survey.assign(z_spec=np.nan))
    assert quick().fit(table, apply_to=survey).inputs_ == ["x", "v", "w"]
    assert quick().fit(table, apply_to=survey.assign(z_spec=np.nan)).scores_["accuracy"] < 0.9


def test_a_follow_up_column_is_named():
    table = simple(600, ("a", "b", None))
    table["association"] = table.v[::-1].to_numpy() + 2 * table["class"].isna()
    assert "association" in quick(features="v,w,association").fit(table).scores_["guards"]["differing"]


def test_categories_and_vectors_are_features():
    rng, y = np.random.default_rng(0), np.arange(600) % 3
    spectra = rng.normal(size=(600, 4)) + 5 * np.outer(y == 2, [0, 0, 1, 0])
    table = pa.table(
        {"sed": np.where(y == 1, "HSP", rng.choice(["ISP", "LSP"], 600)), "bands": list(spectra), "label": y}
    )
    model = quick().fit(table)
    assert model.scores_["accuracy"] > 0.98
    assert model.predict(table[:3])["predicted_class"].to_pylist() == [0, 1, 2]
    unknown = model.predict(pa.table({"sed": ["new"], "bands": [[0.0, 0, 5, 0]]})).to_pylist()[0]
    assert (unknown["predicted_class"], unknown["flags"]) == (2, Flag.MISSING)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (("bll", "BLL ", "bll", "Fsrq", "Fsrq", "FSRQ", ""), ["bll", "Fsrq"]),
        ((3.0, 6.0, np.nan, -99.0), [3, 6]),
        ((True, False), [False, True]),
    ],
)
def test_labels_as_people_write_them(labels, classes):
    assert quick().fit(simple(labels=labels).infer_objects()).classes_ == classes


def test_weight_zero_removes_a_row():
    table = simple().assign(weight=np.arange(300) >= 50)
    corrupt = table.assign(**{"class": table["class"].where(table.weight, "junk")})
    assert quick(weight="weight").fit(corrupt).scores_ == quick(weight="weight").fit(table[50:]).scores_


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (simple(labels=("a", "A")), {}, "only one class, 'A'"),
        (simple(labels=["a", "b"] * 74 + ["b", "rare"]), {}, "'rare' has 2. Use --classes a,b"),
        (simple().assign(object=np.arange(300) % 4), {"group": "object"}, "needs 3 groups"),
        (simple(), {"target": "x"}, "'x' of the table is no class"),
        (simple(), {"classes": "a,c"}, "no class 'c'. It has a, b"),
        (simple(), {"classes": "x=a+b,y=b"}, "'b' to two classes"),
        (simple(), {"classes": "x=,y=b"}, "as in psr=psr"),
        (simple(), {"classes": "x=c+d,y=b"}, "no class 'c'"),
        (simple(labels=("a", "Uncertain")), {}, "word for no verdict"),
        (simple().drop(columns="class"), {}, "with --target"),
        (
            simple().drop(columns="class").assign(CLASS1="a", CLASS2="b", SpectrumType="c"),
            {},
            "CLASS1, CLASS2",
        ),
        (simple().rename(columns={"class": "split"}), {}, "with --target"),
        (simple(), {"members": "knn"}, "member 'knn'"),
        (simple(), {"shares": "a=1"}, "a=1,b=1"),
        (simple(), {"shares": "estimate"}, "--apply-to"),
        (simple(), {"purity": 95}, "between 0 and 1"),
        (simple(), {"by": "x", "bins": "2,1"}, "rising numbers"),
    ],
)
def test_mistakes_are_named(table, options, message):
    with pytest.raises(InputError, match=message):
        quick(**options).fit(table)


def test_own_members_and_an_executor(tmp_path):
    table = simple()
    table.loc[::7, "v"] = np.nan
    options = {"members": [GaussianNB(), "linear"], "combiner": "vote"}
    with ThreadPoolExecutor(2) as executor:
        model = quick(**options).fit(table, executor=executor)
    assert model.scores_["members"] == quick(**options).fit(table).scores_["members"]
    with pytest.raises(InputError, match=r"GaussianNB|Pipeline"):
        model.save(tmp_path / "m.skyjury")


@pytest.mark.parametrize("preset", ["paper-stack", "paper-vote"])
def test_published_protocols_survive_the_model_file(preset, tmp_path):
    table = simple(200).drop(columns="w")
    model = Classifier(preset=preset, folds=2, members="svm,forest").fit(table)
    model.save(tmp_path / "m.skyjury")
    assert skyjury.load(tmp_path / "m.skyjury").predict(table).equals(model.predict(table))
    assert 0.72 < model.scores_["accuracy"] < 0.9  # the best possible is 0.84


def test_the_commands(tmp_path, monkeypatch, capsys):
    def run(command):
        return main(command.split())

    monkeypatch.chdir(tmp_path)
    catalog, later = (table.to_pandas().replace("bll", "<b>$x^") for table in blazars(500))
    catalog.to_csv("all.csv", index=False)
    later.merge(catalog[["name", "ra", "dec"]]).drop(columns="name").to_csv("later.csv", index=False)
    fit = "fit classify all.csv --classes <b>$x^,fsrq --members linear --folds 2 --purity 0.9 --by redshift"
    assert run(f"{fit} --out-of-fold oof.csv --test-share 0.3 --repeats 2 -o m.skyjury") == 0
    assert "30% held out, drawn 2 times" in capsys.readouterr().out
    assert len(pd.read_csv("oof.csv")) == len(catalog) - len(later)

    assert run("predict m.skyjury all.csv --threshold 0.99 --votes --explain -o out.csv") == 0
    answers = pd.read_csv("out.csv")
    assert answers.p_fsrq[answers.verdict == "fsrq"].min() >= 0.99 and "linear_p_fsrq" in answers
    assert answers.nearest_1[answers["flags"] & 4 > 0].equals(answers.name[answers["flags"] & 4 > 0])

    assert run("evaluate m.skyjury all.csv --labels later.csv --json --report r.html") == 0
    assert json.loads(capsys.readouterr().out)["rows"] == len(later)
    page = Path("r.html").read_text()
    assert "<b>" not in page and page.count("<img") == 8 and "nearest training objects" in page


def test_the_nested_run_joins_the_labels_as_the_fit_does(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = simple().assign(ra=np.linspace(10, 20, 300), dec=5.0)
    table.drop(columns="class").to_csv("all.csv", index=False)
    table[["ra", "dec", "class"]].assign(dec=5 + 3 / 3600).to_csv("labels.csv", index=False)
    fit = "fit classify all.csv --labels labels.csv --radius 5 --members linear --folds 2 -o m.skyjury"
    assert main(f"{fit} --outer-folds 0".split()) == 2 and not Path("m.skyjury").exists()
    assert main(f"{fit} --outer-folds 2".split()) == 0
    assert "Outer splits" in capsys.readouterr().out


def test_the_fermi_catalogue_as_published(data):
    catalog = data / "classify" / "4lac_dr1.fits"
    model = quick(target="CLASS", classes="bll,fsrq").fit(catalog)
    assert model.scores_["guards"]["hidden"]["Redshift"] > 0.6
    assert "Counterpart_Catalog" in model.scores_["guards"]["differing"]
    assert [one["rows"] for one in model.scores_["classes"].values()] == [1067, 658]
    flags = model.predict(catalog)["flags"]
    assert np.mean(flags & Flag.OUTSIDE > 0) < 0.1 and np.mean(flags & Flag.MISSING > 0) < 0.15


def test_copies_of_a_row_do_not_score_each_other():
    table = simple(100).assign(x=np.random.default_rng(1).normal(size=100))
    assert quick(members="forest").fit(pd.concat([table] * 5)).scores_["auc"] < 0.7


def test_coarse_rows_that_match_by_chance_are_not_copies():
    table = simple().assign(x=np.arange(300) % 2, v=np.arange(300) % 3 // 2, w=np.arange(300) % 5 // 4)
    assert quick().fit(table).scores_["auc"] > 0.99


def test_bands_are_found_under_other_known_names():
    train = simple().rename(columns={"x": "mag_g", "v": "mag_r"})
    model = quick().fit(train)
    renamed = train.rename(columns={"mag_g": "gmag", "mag_r": "rmag"})
    pd.testing.assert_frame_equal(model.predict(renamed), model.predict(train))
