"""n(z) with errors, bins, cuts on the answers, and out-of-fold answers."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.stats import norm
from sklearn.base import BaseEstimator

import skyjury
from skyjury.cli import main
from skyjury.density.nz import moments
from skyjury.io.columns import numbers
from skyjury.simulate.galaxies import galaxies

TRAIN, TEST = galaxies(1500, seed=1, faintest=23), galaxies(3000, seed=2, faintest=23, first_id=10_000)
EDGES = [0.1, 0.4, 0.7, 1.5]


@pytest.fixture(scope="module")
def model():
    return skyjury.PhotoZ(members="flexcode-lasso", all_folds=True).fit(TRAIN)


def test_the_labelled_rows_correct_a_biased_sum_and_the_errors_cover_the_truth(model):
    survey = galaxies(15_000, seed=2, faintest=23, first_id=10_000)  # so that no one outlier moves a mean
    found, bin = model.nz(survey, bins=EDGES).summary(), model.predict(survey, bins=EDGES)["bin"].to_numpy()
    true = np.array([numbers(survey, "redshift")[bin == k].mean() for k in (1, 2, 3)])
    assert found["objects"].tolist() == [np.sum(bin == k) for k in (1, 2, 3)] and set(bin) <= {-1, 1, 2, 3}
    assert (np.abs(found["z_mean"] - true) < 3 * found["z_mean_error"]).all()
    assert (np.abs(found["z_mean_direct"] - true) < 4 * found["z_mean_error"] + 0.01).all()
    assert np.abs(found["z_mean"] - true).max() < np.abs(found["z_mean_summed"] - true).max()
    sources = [values for name, values in found.items() if name.startswith("z_mean_error_")]
    assert np.linalg.norm(sources, axis=0) == pytest.approx(found["z_mean_error"], rel=1e-3)


def test_realisations_scatter_as_the_covariance_says(model):
    result = model.nz(TEST, bins=3, realisations=400)
    found = result.summary()
    means = np.array([moments(draw, result.grid)[0] for draw in result.realisations])
    assert result.realisations.min() >= 0 and len(result.table()) == 400 * len(result.grid)
    assert moments(result.nz, result.grid)[0] == pytest.approx(found["z_mean"], abs=1e-3)
    assert np.cov(means.T) == pytest.approx(
        found["z_mean_covariance"], abs=0.25 * found["z_mean_error"].max() ** 2
    )


def test_a_bin_column_a_weight_and_a_cut_on_the_answers(model):
    answers = model.predict(TEST, bins=EDGES)
    table = TEST.append_column("own", answers["bin"]).append_column("flags", pa.array(np.arange(3000) % 3))
    by_column, by_edges = model.nz(table, bin_column="own").summary(), model.nz(TEST, bins=EDGES).summary()
    assert by_column["bin"].tolist() == [1, 2, 3] and by_column["z_mean"] == pytest.approx(by_edges["z_mean"])

    sure = (numbers(answers, "odds") > 0.4) & (numbers(TEST, "mag_i") < 22.5)
    cut = {"where": "odds > 0.4 and mag_i < 22.5", "weight": "flags", "bins": EDGES}
    expected = model.nz(table.filter(sure), weight="flags", bins=EDGES).summary()
    assert model.nz(table, **cut).summary()["z_mean"] == pytest.approx(expected["z_mean"])
    scores = model.evaluate(table, **cut).scores
    assert [one["rows"] for one in scores["nz"]] == expected["objects"].tolist()
    assert [one["mean"] for one in scores["nz"]] == pytest.approx(expected["z_mean_summed"], abs=1e-4)
    # The catalogue's own `flags` is meant, in nz as in evaluate.
    assert model.nz(table, where="flags == 1 and odds >= 0", bins=[0, 9]).summary()["objects"].tolist() == [
        1000
    ]
    for mistake in ({"bin_column": "size"}, {"bins": "3,2"}, {"realisations": -1}):
        with pytest.raises(skyjury.InputError):
            model.nz(table, **mistake)


class Centred(BaseEstimator):
    """Whatever the photometry, the density is that of the true redshifts of all fields together."""

    def fit(self, X, y):
        return self

    def predict_density(self, X, grid):
        return np.tile(norm.pdf(grid, 1, 0.2), (len(X), 1))


def test_fields_that_differ_raise_the_error_to_their_scatter():
    rng, field = np.random.default_rng(0), np.arange(600) % 12
    z = (1 + 0.1 * (offsets := rng.standard_normal(12)))[field] + rng.normal(0, 0.17, 600)
    columns = {
        "x": rng.random(600),
        "redshift": z,
        "ra": 25.0 * field + rng.random(600),
        "dec": rng.random(600),
    }
    fitted = skyjury.PhotoZ(features="x", members=[Centred()], z_max=2.5).fit(pa.table(columns))
    found = fitted.nz(pa.table({"x": rng.random(5000)}), bins=[0, 3]).summary()
    assert found["z_mean_error"] == pytest.approx(0.1 * offsets.std(ddof=1) / 12**0.5, rel=0.3)
    assert found["z_mean_error_sample_variance"] > 2 * found["z_mean_error_labels"]


def test_out_of_fold_answers_score_as_the_fit_says(model):
    found = model.out_of_fold()
    error = (numbers(found, "z_phot") - numbers(found, "redshift")) / (1 + numbers(found, "redshift"))
    assert found["object_id"].equals(TRAIN["object_id"]) and not (found["flags"].to_numpy() & 4).any()
    assert np.mean(np.abs(error) > 0.15) == pytest.approx(model.scores_["outliers"], abs=1e-3)
    assert set(found["fold"].to_pylist()) == set(range(5))


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pq.write_table(TRAIN[:200], "train.parquet")
    fit = "fit photoz train.parquet -o m --members flexcode-lasso --filters all=lsst --no-zero-points"
    assert main(f"{fit} --out-of-fold blind.hdf5 --suspects suspects.csv".split()) == 0
    assert main(["predict", "m", "train.parquet", "--bins", "0.2,0.6", "-o", "z.parquet"]) == 0
    assert set(pq.read_table("z.parquet")["bin"].to_pylist()) == {-1, 1}
    capsys.readouterr()
    assert (
        main(["nz", "m", "train.parquet", "--bins", "2", "--realisations", "3", "-o", "nz.hdf5", "--json"])
        == 0
    )
    assert len(json.loads(capsys.readouterr().out)["z_std_error"]) == 2
    assert main(["evaluate", "blind.hdf5", "train.parquet", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"] == 200
    assert main(["inspect", "nz.hdf5", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["kind"] == "qp"


def test_a_model_of_format_1_gives_sums_and_asks_for_a_new_fit():
    path = Path(__file__).parent.parent / "storage" / "models" / "format-1" / "photoz-paper.skyjury"
    old, catalog = skyjury.load(path), galaxies(100, bands=5)
    result = old.nz(catalog, bins=2)
    assert np.isnan(result.summary()["z_mean_error"]).all() and "Fit it again" in str(result)
    with pytest.raises(skyjury.InputError, match="Fit it again"):
        old.nz(catalog, realisations=2)


def test_an_empty_bin_changes_no_other(model):
    with_empty, without = (model.nz(TEST, bins=edges).summary() for edges in ([*EDGES, 50, 51], [*EDGES, 50]))
    assert with_empty["z_mean_error"][:-1] == pytest.approx(without["z_mean_error"])
    assert np.isnan(with_empty["z_mean"][-1])
