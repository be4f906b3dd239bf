"""Every command and estimator on simulated data. Usage: python benchmarks/timings.py [SECTION...]

Sections: small, commands, python, formats, estimators.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import product
from multiprocessing import get_context

# Imported here so that no timing in Python includes an import; compiling is timed.
import jax  # noqa: F401
import matplotlib.figure  # noqa: F401
import numpy as np
import optax  # noqa: F401
import pandas as pd
import xgboost  # noqa: F401
from harness import WORK, measure, publish, skyjury, timed

from skyjury import Classifier, PhotoZ, Regressor, Search, classification, density, load, ranking, regression
from skyjury.io.writers import write_table
from skyjury.ranking.diffusion import GraphRanker
from skyjury.simulate.galaxies import galaxies

FOLDER = WORK / "timings"
FOLDER.mkdir(exist_ok=True)
OUT, PAGE = FOLDER / "out.parquet", FOLDER / "out.html"
MILLION, TRAINING, UNSEEN = 1_000_000, 110, 111  # the last two are seeds
SIZES = list(product((5, 30), (100, 10_000, MILLION)))
JOBS = {"photoz": (PhotoZ, "redshift"), "classify": (Classifier, "class"), "regress": (Regressor, "redshift")}
COPY = """
import sys; from skyjury.io.catalog import open_catalog; from skyjury.io.writers import open_writer
with open_writer(sys.argv[2], overwrite=True, provenance={}) as writer:
    for batch in open_catalog(sys.argv[1]).batches(): writer.write(batch)
"""


def file(rows, bands, seed):
    path = FOLDER / f"{rows}-{bands}-{seed}.parquet"
    if not path.exists():
        found = galaxies(rows, bands=bands, seed=seed)
        far = np.where(found["redshift"].to_numpy() > 0.7, "far", "near")
        write_table(path, found.append_column("class", [far]))
    return path


def frame(rows, bands, seed):
    return pd.read_parquet(file(rows, bands, seed))


def magnitudes(bands):
    return [name for name in frame(100, bands, UNSEEN) if name.startswith("mag") and "err" not in name]


def examples(bands):
    """The five most distant training galaxies."""
    return frame(10_000, bands, TRAINING).nlargest(5, "redshift")[magnitudes(bands)]


def run(*arguments):
    return skyjury(*arguments, "--overwrite")[0]


@cache
def fitted(job, rows, bands):
    """The model's file, and the seconds that its fit took."""
    path = FOLDER / f"{job}-{rows}-{bands}.skyjury"
    options = ["--target", JOBS[job][1], "--features", ",".join(magnitudes(bands)), "--report", PAGE]
    return path, run("fit", job, file(rows, bands, TRAINING), "-o", path, *options)


def text(seconds):
    return "" if seconds is None else f"{seconds:.{0 if seconds >= 10 else 1 if seconds >= 1 else 2}f}"


def publish_by_size(name, time_all):
    columns = [time_all(bands, rows) for bands, rows in SIZES]
    rows = [[task, *(text(column.get(task)) for column in columns)] for task in columns[0]]
    publish(name, ["seconds", *(f"{rows:,} x {bands}" for bands, rows in SIZES)], rows)


def small():
    rows = [["`skyjury --help`", f"{min(skyjury('--help')[0] for _ in range(5)):.2f} s", ""]]
    for bands, job in product((5, 30), JOBS):
        path, catalog = fitted(job, 10_000, bands)[0], frame(10_000, bands, UNSEEN)
        command = min(run("predict", path, file(100, bands, UNSEEN), "-o", OUT) for _ in range(3))
        model = load(path)
        again = np.median([timed(model.predict, catalog[:count])[1] for count in range(90, 111)])
        rows.append([f"`predict`, {job}, {bands} bands", f"{command:.2f} s", f"{1000 * again:.0f} ms"])
    publish("timings-small", ["", "whole command", "a repeated call in Python"], rows)


def time_commands(bands, rows):
    source = file(rows, bands, UNSEEN)
    found = {"copying the file": measure(sys.executable, "-c", COPY, source, OUT)[0]}
    found["`inspect`"] = skyjury("inspect", source)[0]
    for job in JOBS:
        model = fitted(job, 10_000, bands)[0]
        found[f"`fit {job} --report`"] = fitted(job, rows, bands)[1]
        found[f"`predict`, {job}"] = run("predict", model, source, "-o", OUT)
        found[f"`evaluate --report`, {job}"] = run("evaluate", model, source, "--report", PAGE)
    found["`nz`"] = run("nz", fitted("photoz", 10_000, bands)[0], source, "-o", OUT)
    examples(bands).to_parquet(listed := FOLDER / "examples.parquet", index=False)
    options = ["--examples", listed, "--features", ",".join(magnitudes(bands))]
    found["`search`"] = run("search", source, *options, "-o", OUT)
    print(bands, rows, found, file=sys.stderr, flush=True)
    return found


def commands():
    publish_by_size("timings-commands", time_commands)


def time_calls(models, bands, rows):
    catalog, training = frame(rows, bands, UNSEEN), frame(min(rows, 10_000), bands, TRAINING)
    found = {}
    for job, (kind, target) in JOBS.items():
        model, name = load(models[job]), kind.__name__
        if rows < MILLION:
            found[f"`{name}.fit`"] = timed(kind(target=target, features=magnitudes(bands)).fit, training)[1]
        found[f"`{name}.predict`"] = timed(model.predict, catalog)[1]
        found[f"`{name}.evaluate`"] = timed(model.evaluate, catalog)[1]
    found["`Search.rank`"] = timed(Search(features=magnitudes(bands)).rank, catalog, examples(bands))[1]
    print(bands, rows, found, file=sys.stderr, flush=True)
    return found


def python():
    def afresh(bands, rows):
        """In a new process, so that nothing is compiled yet."""
        models = {job: fitted(job, 10_000, bands)[0] for job in JOBS}
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            return process.submit(time_calls, models, bands, rows).result()

    publish_by_size("timings-python", afresh)


def formats():
    model, rows = fitted("photoz", 10_000, 5)[0], []
    outputs = {f".{suffix}": [f"out.{suffix}"] for suffix in ("parquet", "fits", "h5", "csv", "ecsv", "vot")}
    outputs |= {".hdf5 (qp)": ["out.hdf5"], ".hdf5 `--compact`": ["out.hdf5", "--compact"]}
    for label, (name, *options) in outputs.items():
        command = partial(run, "predict", model, "-o", out := FOLDER / name, *options)
        seconds = [text(command(file(count, 5, UNSEEN))) for count in (100, 10_000, MILLION)]
        rows.append([label, *seconds, f"{out.stat().st_size / 1e6:,.0f}"])
        out.unlink()
    publish("timings-formats", ["seconds", "100 rows", "10,000", "a million", "MB for a million"], rows)


def each_estimator():
    """Its name, a function that makes it, and its method that answers rows."""
    for regressor in ("xgboost", "forest", "lasso", "knn"):
        yield f"FlexCode, {regressor}", partial(density.FlexCode, regressor), "summarise"
    packages = {density: "summarise", classification: "predict_proba", ranking: "decision_function"}
    for package, method in (packages | {regression: "predict"}).items():
        for name in package.__all__:
            if name not in NEED_MEMBERS:
                yield name, getattr(package, name), method


NEED_MEMBERS = ("FlexCode", "PointStack", "TunedClassifier", "SoftVote", "CalibratedVote")


@cache
def arrays(rows, bands, seed):
    found = frame(rows, bands, seed)
    X = found[magnitudes(bands)].to_numpy().clip(max=28)
    return np.column_stack([-np.diff(X), X[:, 3] - 23]), found["redshift"].to_numpy()


def time_estimator(make, method, bands):
    """Seconds to fit each size, and rows a second of the model that was fitted to 10,000."""
    fits = []
    for rows in (100, 10_000, MILLION):
        X, z = arrays(rows, bands, TRAINING)
        y = {"predict_proba": z > 0.7, "decision_function": z >= np.sort(z)[-5]}.get(method, z) * 1
        if rows == MILLION and bands > 5:
            break
        if rows == MILLION and (method == "predict" or isinstance(make(), GraphRanker)):
            fits.append("")
            break
        model, seconds = timed(make().fit, X, y)
        fits.append(text(seconds))
        if rows == 10_000:
            answer, X = getattr(model, method), arrays(MILLION, bands, UNSEEN)[0]
            count = int(np.clip(3 * 20_000 / timed(answer, X[:20_000])[1], 20_000, MILLION))
            rate = count / timed(answer, X[:count])[1]
    return [*fits, f"{float(f'{rate:.2g}'):,.0f}"]


def estimators():
    rows = []
    for name, make, method in each_estimator():
        rows.append([name, *time_estimator(make, method, 5), *time_estimator(make, method, 30)])
        print(rows[-1], file=sys.stderr, flush=True)
    five, thirty = ["100 x 5", "10,000 x 5", "1,000,000 x 5"], ["100 x 30", "10,000 x 30"]
    publish("timings-estimators", ["seconds to fit", *five, "rows/s", *thirty, "rows/s"], rows)


if __name__ == "__main__":
    for section in sys.argv[1:] or ["small", "commands", "python", "formats", "estimators"]:
        globals()[section]()
