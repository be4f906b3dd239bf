"""A RAIL estimator with its defaults: ALGORITHM TRAIN TEST Z_MAX OUT.npy. Prints its times as JSON."""

import json
import sys
import time
from importlib.metadata import version

import numpy as np
import pandas as pd
from rail.estimation.algos.flexzboost import FlexZBoostEstimator, FlexZBoostInformer
from rail.estimation.algos.gpz import GPzEstimator, GPzInformer

algorithm, train_path, test_path, z_max, out = sys.argv[1:]
train, test = (
    {name: column.to_numpy(float, copy=True) for name, column in pd.read_parquet(path).items()}
    for path in (train_path, test_path)
)
errors = [name for name in train if name.startswith("mag_err_")]
bands = [name.replace("_err", "") for name in errors]
columns = {
    "bands": bands,
    "err_bands": errors,
    "ref_band": "mag_i",
    "mag_limits": {band: float(np.percentile(train[band][train[band] < 90], 99.5)) for band in bands},
    "hdf5_groupname": "",
}
grid = {"zmin": 0.0, "zmax": float(z_max), "nzbins": 301}
if algorithm == "flexzboost":
    columns["include_mag_err"] = True
    informer, estimator = FlexZBoostInformer.make_stage(name="inform", **columns, **grid), FlexZBoostEstimator
else:
    columns["replace_error_vals"] = [0.1] * len(bands)
    informer, estimator = GPzInformer.make_stage(name="inform", **columns), GPzEstimator

start = time.perf_counter()
model = informer.inform(train)
fitted = time.perf_counter()
answers = estimator.make_stage(name="estimate", model=model, **columns, **grid).estimate(test)
done = time.perf_counter()
np.save(out, answers.data.pdf(np.linspace(0, float(z_max), 301)))
rate = len(test["redshift"]) / (done - fitted)
print(json.dumps({"fit": fitted - start, "rate": rate, "version": version("pz-rail-base")}))
