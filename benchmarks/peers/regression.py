"""Fit the regression peers on the splits in an .npz file, and print their predictions and fit times.

Usage: regression.py SPLITS.npz PEER...   The file holds `x`, `y`, `errors` (zeros if there are none)
and `train` (splits, rows; bool). Every peer gets features and target standardised on its training rows.
"""

import json
import sys
import time
import warnings
from importlib.metadata import version

import numpy as np
from fastrvm import RVR
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel
from sklearn.preprocessing import StandardScaler
from sklearn_rvm import EMRVR
from threadpoolctl import threadpool_limits


def make(peer, features, errors):
    if peer == "fastrvm":
        return RVR(gamma=1 / features, fit_intercept=True, n_jobs=1)
    if peer == "sklearn-rvm":
        return EMRVR(gamma=1 / features)
    shape = {
        "GP, RBF": RBF(np.ones(features)),
        "GP, Matern": Matern(np.ones(features), nu=2.5),
        "GP, one width": RBF(np.sqrt(features)),
    }[peer]
    return GaussianProcessRegressor(ConstantKernel() * shape + WhiteKernel(0.1), alpha=errors**2 + 1e-10)


def cross_validate(peer, x, y, errors, splits):
    answers = {"prediction": [], "std": [], "seconds": []}
    for train in splits:
        scaled = StandardScaler().fit(x[train]).transform(x)
        centre, scale = y[train].mean(), y[train].std()
        model = make(peer, x.shape[1], errors[train] / scale)
        start = time.perf_counter()
        model.fit(scaled[train], (y[train] - centre) / scale)
        answers["seconds"].append(time.perf_counter() - start)
        mean, std = model.predict(scaled[~train], return_std=True)
        # Only the Gaussian process takes error bars, and its std leaves them out.
        extra = errors[~train] if peer.startswith("GP") else 0
        answers["prediction"].append((centre + scale * mean).tolist())
        answers["std"].append(np.hypot(scale * std, extra).tolist())
    return answers


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    threadpool_limits(1)  # at these sizes every peer is faster so
    problem = np.load(sys.argv[1])
    arrays = [problem[name] for name in ("x", "y", "errors", "train")]
    versions = ", ".join(f"{name} {version(name)}" for name in ("fastrvm", "sklearn-rvm"))
    print(json.dumps({"versions": versions} | {peer: cross_validate(peer, *arrays) for peer in sys.argv[2:]}))
