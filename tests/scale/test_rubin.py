"""LSDB on a HATS catalogue, and a RAIL pipeline scored by RAIL's evaluator. Both need Python 3.12."""

import os
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import skyjury
from skyjury.io.catalog import open_catalog
from skyjury.simulate.galaxies import galaxies


def test_lsdb_and_hats(tmp_path, model_file, assert_same_answers):
    lsdb = pytest.importorskip("lsdb")
    model, table = skyjury.load(model_file), galaxies(600, seed=4, first_id=2**62)
    lsdb.from_dataframe(table.to_pandas(), catalog_name="mock", partition_rows=200).write_catalog(
        tmp_path / "hats"
    )
    catalog = lsdb.open_catalog(tmp_path / "hats")
    assert catalog.npartitions > 1
    expected = model.predict(table)

    frame = catalog.map_partitions(model.predict).compute()
    assert frame.index.name == "_healpix_29"
    assert "dec" in catalog.map_partitions(model.predict, keep=["ra", "dec"]).columns
    assert_same_answers(open_catalog(frame).read(expected.column_names).sort_by("object_id"), expected)

    model.predict_to(tmp_path / "hats", tmp_path / "out", keep=["_healpix_29"])
    assert len(open_catalog(tmp_path / "out").files) == catalog.npartitions
    assert_same_answers(
        open_catalog(tmp_path / "out").read(expected.column_names).sort_by("object_id"), expected
    )


def rail_file(path, table):
    import h5py

    with h5py.File(path, "w") as file:
        for name in table.column_names:
            file[f"photometry/{name}_lsst" if name.startswith("mag") else f"photometry/{name}"] = table[name]
    return str(path)


def test_a_rail_pipeline(tmp_path, monkeypatch):
    pytest.importorskip("rail.core")
    import ceci
    import qp
    import tables_io
    from rail.core.stage import RailPipeline
    from rail.evaluation.single_evaluator import SingleEvaluator

    from rail.estimation.algos.skyjury_photoz import SkyjuryEstimator, SkyjuryInformer

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)  # ceci runs python3
    test = galaxies(500, seed=6, bands=6, first_id=10_000)
    inputs = {
        "train": rail_file("train.hdf5", galaxies(1000, seed=5, bands=6)),
        "test": rail_file("test.hdf5", test),
    }
    pipeline = RailPipeline()
    pipeline.inform = SkyjuryInformer.build(aliases={"input": "train"}, zmax=3.5, members=["mdn"])
    pipeline.estimate = SkyjuryEstimator.build(
        aliases={"input": "test"}, connections={"model": pipeline.inform.io.model}, chunk_size=200
    )
    pipeline.evaluate = SingleEvaluator.build(
        aliases={"truth": "test"},
        connections={"input": pipeline.estimate.io.output},
        metrics=["cdeloss"],
        point_estimates=["z_phot"],
        truth_point_estimates=["redshift"],
        hdf5_groupname="photometry",
    )
    pipeline.initialize(inputs, {"output_dir": ".", "log_dir": ".", "resume": False}, None)
    pipeline.save("pipeline.yml")
    assert ceci.Pipeline.read("pipeline.yml").run() == 0

    ensemble = qp.read("output_estimate.hdf5")
    assert pa.array(ensemble.ancil["id"]) == test["object_id"].combine_chunks()
    scores = tables_io.read("summary_evaluate.hdf5")
    assert scores["cdeloss_redshift"][0] < -3
    error = (ensemble.ancil["z_phot"] - test["redshift"].to_numpy()) / (1 + test["redshift"].to_numpy())
    assert np.median(np.abs(error)) < 0.04


def test_the_rail_estimator_takes_a_model_file_and_other_markers(tmp_path, monkeypatch, model_file):
    pytest.importorskip("rail.core")
    from rail.estimation.algos.skyjury_photoz import SkyjuryEstimator

    monkeypatch.chdir(tmp_path)
    data = {name: np.array(values) for name, values in galaxies(20, seed=7).to_pydict().items()}
    data["mag_u"][:2] = 99
    expected = skyjury.load(model_file).predict(data)["z_phot"]
    data["mag_u"][:2] = np.nan
    estimator = SkyjuryEstimator.make_stage(
        name="loaded", model=str(model_file), hdf5_groupname="", nondetect_val=np.nan
    )
    np.testing.assert_allclose(estimator.estimate(data).data.ancil["z_phot"], expected, rtol=1e-5)
