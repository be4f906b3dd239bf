"""Every command and estimator on simulated data. Usage: python benchmarks/timings.py [SECTION...]

Sections: small, commands, formats, estimators.
"""

import sys
from functools import cache
from itertools import product

# Imported here so that no timing in Python includes an import; compiling is timed.
import jax  # noqa: F401
import numpy as np
import optax  # noqa: F401
import xgboost  # noqa: F401
from harness import WORK, measure, publish, skyjury, timed

from skyjury import classification, density, load, ranking, regression
from skyjury.io.writers import write_table
from skyjury.simulate.galaxies import galaxies

FOLDER = WORK / "timings"
FOLDER.mkdir(exist_ok=True)
JOBS = {"photoz": [], "classify": ["--target", "class"], "regress": ["--target", "redshift"]}
COPY = """
import sys; from skyjury.io.catalog import open_catalog; from skyjury.io.writers import open_writer
with open_writer(sys.argv[2], overwrite=True, provenance={}) as writer:
    for batch in open_catalog(sys.argv[1]).batches(): writer.write(batch)
"""


@cache
def table(rows, bands, seed):
    found = galaxies(rows, bands=bands, seed=seed)
    return found.append_column("class", [np.where(found["redshift"].to_numpy() > 0.7, "far", "near")])


@cache
def file(rows, bands, seed=11):
    write_table(path := FOLDER / f"{rows}-{bands}-{seed}.parquet", table(rows, bands, seed), overwrite=True)
    return path


def magnitudes(bands):
    return [name for name in table(100, bands, 0).column_names if "mag" in name and "err" not in name]


def run(*arguments):
    return f"{skyjury(*arguments, '--overwrite')[0]:.1f}"


@cache
def fitted(job, rows, bands):
    """The model's file, and the seconds that its fit took."""
    path = FOLDER / f"{job}-{rows}-{bands}.skyjury"
    options = [*JOBS[job], "--features", ",".join(magnitudes(bands))]
    return path, run("fit", job, file(rows, bands, seed=10), "-o", path, *options)


def small():
    rows, catalog = (
        [["`skyjury --help`", f"{min(skyjury('--help')[0] for _ in range(5)):.2f} s", ""]],
        table(200, 5, 11),
    )
    for job in JOBS:
        path = fitted(job, 10_000, 5)[0]
        command = min(
            skyjury("predict", path, file(100, 5), "-o", FOLDER / "out.parquet", "--overwrite")[0]
            for _ in range(3)
        )
        model = load(path)
        again = np.median([timed(model.predict, catalog[:count])[1] for count in range(95, 106)])
        rows.append([f"`predict`, {job}", f"{command:.2f} s", f"{1000 * again:.0f} ms"])
    publish("timings-small", ["", "whole command", "a repeated call in Python"], rows)


def commands():
    sizes, out, page = (
        list(product((5, 30), (100, 10_000, 1_000_000))),
        FOLDER / "out.parquet",
        FOLDER / "out.html",
    )
    cells = {}
    for bands, rows in sizes:
        source, large, found = file(rows, bands), rows > 10_000, {}
        found["copying the file"] = f"{measure(sys.executable, '-c', COPY, source, out)[0]:.1f}"
        found["`inspect`"] = f"{skyjury('inspect', source)[0]:.1f}"
        for job in JOBS:
            model = fitted(job, 10_000, bands)[0]
            found[f"`fit {job}`"] = "" if large else fitted(job, rows, bands)[1]
            found[f"`predict`, {job}"] = run("predict", model, source, "-o", out)
            found[f"`evaluate --report`, {job}"] = (
                "" if large else run("evaluate", model, source, "--report", page)
            )
        found["`nz`"] = run("nz", fitted("photoz", 10_000, bands)[0], source, "-o", out)
        examples = FOLDER / "examples.parquet"
        write_table(
            examples,
            table(10_000, bands, 10).sort_by("redshift")[-5:].select(magnitudes(bands)),
            overwrite=True,
        )
        found["`search`"] = run(
            "search", source, "--examples", examples, "--features", ",".join(magnitudes(bands)), "-o", out
        )
        print(bands, rows, found, file=sys.stderr, flush=True)
        for name, cell in found.items():
            cells.setdefault(name, [name]).append(cell)
    publish(
        "timings-commands",
        ["seconds", *(f"{rows:,} x {bands}" for bands, rows in sizes)],
        list(cells.values()),
    )


def formats():
    model, source = fitted("photoz", 10_000, 5)[0], file(200_000, 5)
    suffixes = ["parquet", "fits", "h5", "csv", "ecsv", "vot", "hdf5"]
    seconds = [run("predict", model, source, "-o", FOLDER / f"out.{suffix}") for suffix in suffixes]
    publish("timings-formats", ["", *suffixes[:-1], "hdf5 (qp, with densities)"], [["seconds", *seconds]])


def estimators():
    families = {
        "predict_density": {
            name: make for name, make in density.members.MEMBERS.items() if "mdn-" not in name
        },
        "predict_proba": {
            name: getattr(classification, name)
            for name in classification.__all__
            if name[:5] not in ("Tuned", "JuryC", "SoftV", "Calib")
        },
        "decision_function": {name: getattr(ranking, name) for name in ranking.__all__ if name != "Jury"},
        "predict": {name: getattr(regression, name) for name in regression.__all__},
    }
    rows = []
    for method, family in families.items():
        for name, make in family.items():
            cells = []
            for count in (100, 1000 if method == "predict" else 10_000):
                data = table(count, 5, 10)
                X = np.column_stack([data[band].to_numpy().clip(max=28) for band in magnitudes(5)])
                X, z = X - X.mean(axis=0), data["redshift"].to_numpy()
                y = {"predict_proba": z > 0.7, "decision_function": z >= np.sort(z)[-5]}.get(method, z) * 1
                model, fit = timed(make().fit, X, y)
                cells += [f"{fit:.2f}", f"{timed(getattr(model, method), X)[1]:.3f}"]
            rows.append([name, *cells])
    header = ["seconds", "fit, 100 rows", "predict", "fit, 10,000 rows (regression: 1,000)", "predict"]
    publish("timings-estimators", header, rows)


if __name__ == "__main__":
    for section in sys.argv[1:] or ["small", "commands", "formats", "estimators"]:
        globals()[section]()
