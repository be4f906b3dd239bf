"""Regression beside fastrvm, sklearn-rvm and scikit-learn's Gaussian process.

Usage: python benchmarks/regress.py [peers] [methods] [coverage] [scale]
"""

import sys
from collections import defaultdict

import numpy as np
import pyarrow as pa
from harness import WORK, data_folder, peer_python, publish, run_peer, skyjury, timed
from pyarrow import csv, parquet
from sklearn.base import clone
from sklearn.datasets import make_friedman1

from skyjury import load
from skyjury.regression import IREVR, REVR, RVR, PublishedIREVR, PublishedREVR, PublishedRVR
from skyjury.regression.metrics import scores
from skyjury.regression.prediction import Prediction

# Name: target, its error bars, and the numeric columns that are not features.
SETS = {
    "chalcopyrite_gap": ("gap_eV", None, ["n_reports", "gap_range_eV"]),
    "m_sigma": ("obsy", "erry", ["errx"]),
    "mcycle": ("accel", None, []),
    "lidar": ("logratio", None, []),
    "seko_melting": ("tm_K", None, []),
    "yacht": ("resistance", None, []),
    "melting_binary": ("melt_temp_K", None, []),
    "jla_supernovae": ("mb", "dmb", ["dx1", "dcolor"]),
}
PROCESSES = ["GP, RBF", "GP, Matern", "GP, one width"]
PEERS = [*PROCESSES, "fastrvm", "sklearn-rvm"]


def problem(name):
    """Features, target, error bars and the ten training halves of 5x2 cross-validation."""
    target, errors, unused = SETS[name]
    table = csv.read_csv(data_folder() / "regress" / f"{name}.csv")
    numeric = [
        f.name for f in table.schema if f.type != pa.string() and f.name not in (target, errors, *unused)
    ]
    rng = np.random.default_rng(0)
    halves = [rng.permutation(len(table)) < len(table) // 2 for _ in range(5)]
    return {
        "x": np.column_stack([table[column].to_numpy() for column in numeric]).astype(float),
        "y": table[target].to_numpy(),
        "errors": table[errors].to_numpy() if errors else np.zeros(len(table)),
        "train": np.array([train for half in halves for train in (half, ~half)]),
    }


def summary(rows, answers, seconds):
    """The mean of each score over the splits, and the mean fit time in ms."""
    each = [scores(rows["y"][~train], answer) for train, answer in zip(rows["train"], answers, strict=True)]
    names = ("rmse", "log_predictive_density", "coverage")
    return {name: np.mean([one[name] for one in each]) for name in names} | {"ms": 1e3 * np.mean(seconds)}


def ours(method, rows):
    x, y, errors = rows["x"], rows["y"], rows["errors"]
    fits = [timed(clone(method).fit, x[train], y[train], errors=errors[train]) for train in rows["train"]]
    answers = [
        fit.predict_interval(x[~t], errors[~t]) for (fit, _), t in zip(fits, rows["train"], strict=True)
    ]
    return summary(rows, answers, [seconds for _, seconds in fits])


def theirs(rows):
    np.savez(WORK / "regress.npz", **rows)
    python = peer_python("regression", "fastrvm", "sklearn-rvm", "scikit-learn")
    output = run_peer(python, "regression.py", WORK / "regress.npz", *PEERS)
    found = {}
    for peer in PEERS:
        pairs = zip(output[peer]["prediction"], output[peer]["std"], strict=True)
        answers = [Prediction.normal(np.array(mean), np.array(std)) for mean, std in pairs]
        found[peer] = summary(rows, answers, output[peer]["seconds"])
    return found, output["versions"]


def peers():
    results, plain, labels = [], [], []
    for name in SETS:
        rows = problem(name)
        found, versions = theirs(rows)
        results.append({"skyjury": ours(REVR(), rows)} | found)
        p = rows["x"].shape[1]
        method = PublishedRVR(basis="kernel", width=np.sqrt(p / 2))  # the peers' gamma of 1 / p
        plain.append(ours(method, rows | {"errors": 0 * rows["errors"]}))
        labels.append(f"{name} ({len(rows['y']) // 2} x {p})")

    def table(slot, score, form, extra, cell):
        lines = [
            [label, *(form.format(one[score]) for one in found.values()), cell(found)]
            for label, found in zip(labels, results, strict=True)
        ]
        return slot, ["Set (training rows x features)", "skyjury", *PEERS, extra], lines

    def lead(found):
        return found["skyjury"]["log_predictive_density"] - max(
            found[p]["log_predictive_density"] for p in PEERS
        )

    def ratio(found):
        return found["skyjury"]["rmse"] / min(found[peer]["rmse"] for peer in PROCESSES)

    def speed(found):
        return f"{found['GP, RBF']['ms'] / found['skyjury']['ms']:.1f}"

    rmse = table("regress-rmse", "rmse", "{:.4g}", "Over the best GP", lambda found: f"{ratio(found):.3f}")
    rmse[2].append(["mean", *[""] * (len(PEERS) + 1), f"{np.mean([ratio(found) for found in results]):.3f}"])
    tables = [
        table("regress-density", "log_predictive_density", "{:.4g}", "Lead", lambda f: f"{lead(f):+.3f}"),
        rmse,
        table("regress-intervals", "coverage", "{:.1%}", "", lambda _: ""),
        table("regress-time", "ms", "{:.1f}", "Times faster than GP, RBF", speed),
    ]
    for slot, header, lines in tables:
        width = len(header) - (not header[-1])
        publish(slot, header[:width], [line[:width] for line in lines], peers=versions)

    lines = []
    for label, own, found in zip(labels, plain, results, strict=True):
        trio = [own, found["fastrvm"], found["sklearn-rvm"]]
        times, errors = (f"{one['ms']:.1f}" for one in trio), (f"{one['rmse']:.4g}" for one in trio)
        lines.append([label, " / ".join(times), f"{trio[2]['ms'] / own['ms']:.1f}", " / ".join(errors)])
    publish("regress-rvr", ["Set", "Fit, ms", "Times faster than sklearn-rvm", "RMSE"], lines, peers=versions)


def methods():
    every = [
        REVR(),
        RVR(),
        IREVR(),
        *(one(logs=True) for one in (PublishedREVR, PublishedRVR, PublishedIREVR)),
    ]
    cell = "{rmse:.3g} / {log_predictive_density:.2f} / {coverage:.0%}".format_map
    lines = [[name, *(cell(ours(method, problem(name))) for method in every)] for name in SETS]
    publish("regress-methods", ["Set", *(type(method).__name__ for method in every)], lines)


def simulated(n, rng):
    """Features, target and error bars, for each kind of truth."""
    x, noise, errors = rng.uniform(size=(n, 5)), rng.normal(size=n), rng.uniform(0.1, 1, n)
    smooth = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3]
    mass = 10 ** (2 * x[:, :2])
    return {
        "a plane in 5 features": (x, x @ [3, -2, 1, 0.5, 0] + 0.5 * noise, 0 * errors),
        "a curved surface in 4 of 5": (x, smooth + noise, 0 * errors),
        "a power law, 20% scatter": (mass, mass[:, 0] ** 1.5 / mass[:, 1] * np.exp(0.2 * noise), 0 * errors),
        "noise that grows tenfold": (
            x[:, :1],
            np.sin(6 * x[:, 0]) + (0.05 + 0.45 * x[:, 0]) * noise,
            0 * errors,
        ),
        "a line with error bars": (x[:, :1], 4 * x[:, 0] + np.hypot(errors, 0.3) * noise, errors),
        "heavy tails": (x[:, :2], 3 * x[:, 0] ** 2 + 0.3 * rng.standard_t(3, n), 0 * errors),
        "no signal": (x, noise, 0 * errors),
    }


def coverage():
    sizes, found = (15, 40, 100, 300), defaultdict(lambda: defaultdict(list))
    for n in sizes:
        for seed in range(2400 // max(n, 60)):
            for kind, (x, y, errors) in simulated(n + 1000, np.random.default_rng([n, seed])).items():
                answer = REVR().fit(x[:n], y[:n], errors=errors[:n]).predict_interval(x[n:], errors[n:])
                found[kind][n].append(scores(y[n:], answer)["coverage"])
    lines = [[kind, *(f"{np.mean(shares[n]):.1%}" for n in sizes)] for kind, shares in found.items()]
    publish("regress-coverage", ["Truth", *(f"{n} rows" for n in sizes)], lines)


def scale():
    lines, train, model = [], WORK / "regress.parquet", WORK / "regress.skyjury"
    for n, step in ((100, 0), (1000, 0), (10_000, 0), (50_000, 0), (50_000, 5)):
        x, y = make_friedman1(n + 10_000, noise=1, random_state=0)
        table = pa.table(
            {f"x{i}": column for i, column in enumerate(x.T)} | {"target": y + step * (x[:, 5] > x[:, 6])}
        )
        parquet.write_table(table[:n], train)
        seconds, memory = skyjury("fit", "regress", train, "-o", model, "--overwrite")
        fitted, test = load(model), table[n:]
        found = fitted.evaluate(test)
        few = min(timed(fitted.predict, test[:100])[1] for _ in range(5))
        cells = [f"{seconds:.1f}", f"{memory:.2f}", f"{found['rmse']:.3f}", f"{found['coverage']:.1%}"]
        lines.append(
            [
                f"{n:,}" + ", with a step" * bool(step),
                *cells,
                f"{1e3 * few:.1f}",
                f"{len(test) / timed(fitted.predict, test)[1]:,.0f}",
            ]
        )
    header = ["Rows", "Fit command, s", "Peak GB", "RMSE", "Coverage", "Predict 100, ms", "Predict, rows/s"]
    publish("regress-scale", header, lines)


if __name__ == "__main__":
    sections = {section.__name__: section for section in (peers, methods, coverage, scale)}
    for name in sys.argv[1:] or sections:
        sections[name]()
