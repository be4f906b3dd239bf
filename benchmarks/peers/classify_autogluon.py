"""AutoGluon's default preset: TRAIN.parquet TEST.parquet. The columns are `objid`, features and `class`."""

import json
import sys
import tempfile
import time
from importlib.metadata import version

import pandas as pd
from autogluon.tabular import TabularPredictor

train, test = (pd.read_parquet(path).drop(columns="objid") for path in sys.argv[1:3])
with tempfile.TemporaryDirectory() as folder:
    start = time.perf_counter()
    predictor = TabularPredictor("class", path=folder, verbosity=0).fit(train)
    fit_seconds = time.perf_counter() - start
    predictor.persist()
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        probabilities = predictor.predict_proba(test)
        seconds.append(time.perf_counter() - start)
    result = {
        "version": version("autogluon.tabular"),
        "models": predictor.model_names(),
        "fit_seconds": fit_seconds,
        "predict_seconds": min(seconds),
        "probabilities": probabilities[sorted(probabilities)].to_numpy().tolist(),
    }
print(json.dumps(result))
