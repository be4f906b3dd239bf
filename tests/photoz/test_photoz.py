import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import skyjury
from skyjury.cli import main
from skyjury.flags import Flag
from skyjury.io.catalog import open_catalog
from skyjury.io.columns import numbers
from skyjury.simulate.galaxies import galaxies

COLUMNS = "object_id z_phot z_mean z_median z_mode z_std z_q025 z_q16 z_q84 z_q975 odds flags".split()  # noqa: SIM905
TRAIN, TEST = galaxies(1200, seed=1, faintest=24), galaxies(3000, seed=2, faintest=24)


@pytest.fixture(scope="module")
def model():
    return skyjury.PhotoZ().fit(TRAIN)


def replaced(table, **columns):
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


def test_the_default_is_accurate_calibrated_and_knows_it(model):
    scores = model.evaluate(TEST).scores
    assert scores["nmad"] < 0.03 and scores["pit_outliers"] < 0.005
    assert scores["coverage_68"] == pytest.approx(0.68, abs=0.05)
    assert scores["cde_loss"] == pytest.approx(model.scores_["cde_loss"], rel=0.15)
    assert model.predict(TEST).column_names == COLUMNS


def test_trained_rows_are_flagged_by_their_photometry_and_never_scored(model):
    assert (model.predict(TRAIN)["flags"].to_numpy() & Flag.TRAINED_ON).all()
    assert not (model.predict(TEST)["flags"].to_numpy() & Flag.TRAINED_ON).any()  # although the ids repeat
    assert model.evaluate(pa.concat_tables([TRAIN, TEST[:100]]))["rows"] == 100
    with pytest.raises(skyjury.InputError, match="trained on"):
        model.evaluate(TRAIN)


def test_trained_rows_are_known_after_rounding_and_a_surveys_own_flags_are_kept(model):
    rounded = {name: TRAIN[name].to_numpy().round(2) for name in TRAIN.column_names if "mag" in name}
    answers = model.predict(replaced(TRAIN, **rounded, flags=np.arange(len(TRAIN))), keep="flags")
    assert (answers["flags"].to_numpy() & Flag.TRAINED_ON).all()
    assert answers["input_flags"].to_pylist() == list(range(len(TRAIN)))


magnitudes = st.one_of(st.floats(14, 30), st.sampled_from([99.0, -99.0, np.nan]))
errors = st.one_of(st.floats(1e-6, 5), st.sampled_from([0.0, -1.0, 1e30, np.nan]))


@given(st.lists(st.tuples(magnitudes, errors), min_size=6, max_size=6))
def test_any_row_gets_a_valid_density_that_does_not_depend_on_the_others(model, bands):
    row = {}
    for band, (magnitude, error) in zip("ugrizy", bands, strict=True):
        row |= {f"mag_{band}": np.float32([magnitude]), f"mag_err_{band}": np.float32([error])}
    row = replaced(TEST[:1], **row)
    alone, among = (
        model.predict(row, pdf=True),
        model.predict(pa.concat_tables([row, TEST[:5]], promote_options="permissive"), pdf=True),
    )
    density = numbers(alone, "pdf")[0]
    if alone["flags"][0].as_py() & Flag.NO_ANSWER:
        assert np.isnan(density).all() and not any(14 <= magnitude <= 30 for magnitude, _ in bands)
        return
    assert density.min() >= 0 and np.trapezoid(density, model.grid_) == pytest.approx(1, abs=1e-4)
    ordered = [0, *(alone[name][0].as_py() for name in ("z_q025", "z_q16", "z_median", "z_q84", "z_q975"))]
    assert ordered == sorted(ordered) and 0 <= alone["odds"][0].as_py() <= 1
    assert numbers(among, "pdf")[0] == pytest.approx(density, abs=2e-3 * density.max())


def test_a_hundred_galaxies_are_enough_for_honest_densities():
    scores = skyjury.PhotoZ(z_max=4).fit(TRAIN[:100]).evaluate(TEST).scores
    assert scores["cde_loss"] < -2.5 and scores["coverage_68"] == pytest.approx(0.68, abs=0.1)


def test_mistakes_in_a_catalogue_are_named(model):
    with pytest.raises(skyjury.InputError, match="needs mag_y, mag_err_y, which the table lacks"):
        model.predict(TEST.drop_columns(["mag_y", "mag_err_y"]))


def test_a_selection_of_a_dataframe_keeps_its_index(model):
    frame = TEST[:200].to_pandas()
    answers = model.predict(frame, where="mag_i < 22.5")
    assert answers["object_id"].equals(frame["object_id"][frame["mag_i"] < 22.5])


def test_the_compiled_path_agrees_with_numpy(model, monkeypatch):
    few, few_scores = model.predict(TEST), model.evaluate(TEST)
    monkeypatch.setattr("skyjury.density.blend.COMPILED_VALUES", 0)
    many, many_scores = model.predict(TEST), model.evaluate(TEST)
    for name in ("z_mean", "z_std", "z_q16", "z_q975", "z_phot", "odds"):
        assert np.mean(np.abs(numbers(many, name) - numbers(few, name)) > 2e-4) < 0.002, name
    for name in ("cde_loss", "log_score", "crps", "pit_ks"):
        assert many_scores[name] == pytest.approx(few_scores[name], rel=2e-3), name


def test_a_small_prediction_imports_neither_jax_nor_xgboost(model, tmp_path):
    model.save(tmp_path / "m")
    pq.write_table(TEST[:100], tmp_path / "t.parquet")
    script = """
import sys; from skyjury.cli import main
assert not {"numpy", "pyarrow"} & set(sys.modules)
assert main(["predict", "m", "t.parquet", "-o", "z.parquet"]) == 0
assert not {"jax", "xgboost", "matplotlib", "astropy"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert pq.read_table(tmp_path / "z.parquet")["z_phot"].equals(model.predict(TEST[:100])["z_phot"])


@pytest.mark.parametrize("compact", [False, True])
def test_qp_reads_the_densities(model, tmp_path, compact):
    qp = pytest.importorskip("qp")
    nearby = TEST.sort_by("redshift")[:50]
    model.predict_to(nearby, tmp_path / "z.hdf5", compact=compact)
    ensemble, answers = qp.read(str(tmp_path / "z.hdf5")), model.predict(nearby)
    assert ensemble.ppf(0.5).ravel() == pytest.approx(numbers(answers, "z_median"), abs=3e-3)
    assert ensemble.ppf(1e-4).min() >= 0
    assert np.array_equal(ensemble.ancil["object_id"], answers["object_id"])
    assert np.array_equal(ensemble.ancil["zmode"], answers["z_mode"])


def test_the_compact_form_holds_the_same_quantiles(model, tmp_path):
    model.predict_to(TEST[:50], tmp_path / "z.hdf5", compact=True)
    found = open_catalog(tmp_path / "z.hdf5").read()
    quantiles = numbers(found, "quantiles")
    assert (np.diff(quantiles) >= 0).all() and quantiles.min() >= 0
    assert quantiles[:, 20] == pytest.approx(numbers(found, "z_median"), abs=1e-5)


def test_the_paper_preset_from_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pq.write_table(galaxies(900, seed=3, bands=5, faintest=23), "train.parquet")
    pq.write_table(galaxies(300, seed=4, bands=5, faintest=23), "test.parquet")
    assert (
        main(["fit", "photoz", "train.parquet", "-o", "m", "--preset", "paper", "--report", "fit.html"]) == 0
    )
    page = (tmp_path / "fit.html").read_text()
    assert all(
        f"{kind} {n}." in page for kind, count in (("Table", 5), ("Figure", 2)) for n in range(1, count + 1)
    )
    model = skyjury.load("m")
    assert model.scores_["held_out_rows"] == 30 and "gpz" not in model.stack_.weights_
    assert model.predict(TEST[:0]).column_names == COLUMNS
    capsys.readouterr()
    assert main(["evaluate", "m", "test.parquet", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["nmad"] < 0.06


def test_weighted_scores_describe_the_catalogue_where_plain_ones_flatter():
    labelled, catalog = galaxies(6000, seed=5), galaxies(4000, seed=6)
    chance = np.clip(10 ** (-0.5 * (labelled["mag_i"].to_numpy() - 22.5)), 0.1, 1)
    bright = labelled.filter(np.random.default_rng(0).random(6000) < chance)
    model = skyjury.PhotoZ(members="gpz").fit(bright, apply_to=catalog.drop_columns("redshift"))
    true, weighted, plain = model.evaluate(catalog).scores, model.scores_, model.scores_["unweighted"]
    assert abs(weighted["cde_loss"] - true["cde_loss"]) < 3 * weighted["cde_loss_error"]
    assert true["cde_loss"] - plain["cde_loss"] > 4 * plain["cde_loss_error"]


def test_an_extra_column_is_used_and_the_estimate_can_be_pinned():
    def hinted(table, seed):
        z = table["redshift"].to_numpy()
        return replaced(
            table,
            hint=z + np.random.default_rng(seed).normal(0, 0.005, len(z)),
            kind=np.where(z > 1, "a", "b"),
        )

    model = skyjury.PhotoZ(members="flexcode-forest", extra="hint,kind", z_phot="mode").fit(hinted(TRAIN, 0))
    answers = model.predict(hinted(TEST, 1))
    assert answers["z_phot"].equals(answers["z_mode"])
    assert b"z_mode" in answers.schema.field("z_phot").metadata[b"description"]
    assert model.evaluate(hinted(TEST, 1))["nmad"] < 0.015


@pytest.mark.parametrize("features", [["mag_i"], ["size"], ["mag_g", "mag_r", "size"]])
def test_any_few_features_will_do(features):
    model = skyjury.PhotoZ(features=features, members="flexcode-lasso").fit(TRAIN[:100])
    assert np.isfinite(model.predict(TEST[:20])["z_phot"]).all()


def test_rows_beyond_z_max_are_dropped_and_counted_never_clipped():
    model = skyjury.PhotoZ(z_max=1, members="flexcode-lasso").fit(TRAIN[:200])
    beyond = np.sum(TRAIN[:200]["redshift"].to_numpy() > 1)
    assert f"{beyond} rows that lie beyond --z-max 1" in str(model.summary_)
    assert model.grid_[-1] == 1


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("photoz/des_raw.fits", 300),
        ("formats/tables/boss_dr10.fits.gz", 300),
        ("formats/tables/rail_dc2_training.hdf5", 300),
        ("formats/tables/sdss_vector_fluxes.fits", 300),
        ("formats/tables/eazy_hdfn.cat", 1067),
    ],
)
def test_real_files_train_as_they_are(data, name, rows):
    table = open_catalog(data / name).read()
    table = table.take(np.arange(rows) * (len(table) // rows))
    model = skyjury.PhotoZ(members="mdn").fit(table)
    assert model.scores_["nmad"] < 0.15
    assert len(model.reader_.bands) >= 5
