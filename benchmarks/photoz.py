"""Photometric redshifts beside RAIL. Usage: python benchmarks/photoz.py [SECTION...]

Sections: rail (needs python3.12 on the PATH the first time), trust, gate, best, paper.
"""

import sys

import numpy as np
import photoz_sets
import pyarrow as pa
import pyarrow.parquet as pq
from harness import WORK, measure, publish, run_peer, skyjury
from photoz_sets import default_model, files, fit, rail_python, replaced, score, score_model
from pyarrow import compute as pc

from skyjury import PhotoZ
from skyjury.density.grid import make_grid, mode
from skyjury.density.metrics import RowScores
from skyjury.flags import Flag
from skyjury.io.catalog import open_catalog
from skyjury.io.columns import vectors
from skyjury.learning.averages import mean_and_error
from skyjury.models.photoz.outputs import LEVELS
from skyjury.simulate.galaxies import galaxies

Z_MAX = {name: photoz_sets.Z_MAX[name] for name in ("dc2", "boss", "des", "qso")}
HEADER = ["", *Z_MAX]

# A fresh process, so that the time includes compiling and leaves out imports.
ONE_MEMBER = """
import sys, time, jax, optax, xgboost, pyarrow.parquet as pq, numpy as np
from skyjury.density.members import MEMBERS
from skyjury.features.tabular import choose_features
from skyjury.features.photometry import choose_photometry
from skyjury.features.redshift import RedshiftFeatures, RedshiftInputs
name, train, test, z_max, out = sys.argv[1:]
train, test = pq.read_table(train), pq.read_table(test)
start = time.perf_counter()
inputs = RedshiftInputs(choose_photometry(train), choose_features(train, features=[]))
rows, z = inputs.observe(train), train["redshift"].to_numpy()
features = RedshiftFeatures(inputs, rows, z)
member = MEMBERS.resolve([name], {}, rescale=False, colours=features.colours, z_max=float(z_max))[name]
member.fit(features.matrix(rows), z)
seconds = time.perf_counter() - start
np.savez(out, seconds=seconds, density=member.predict_density(features.matrix(inputs.observe(test))))
"""
WHOLE_FIT = """
import sys, time, jax, optax, scipy.optimize, scipy.spatial, numpy as np
from skyjury import PhotoZ
start = time.perf_counter()
PhotoZ().fit(sys.argv[1])
np.save(sys.argv[2], time.perf_counter() - start)
"""


def fit_and_score(name, preset="default"):
    model, seconds = fit(name, preset, "--preset", preset)
    return score_model(name, model, pq.read_table(files(name)[1]), "z_phot") | {"fit": seconds}


def score_modes(name, density):
    grid = make_grid(Z_MAX[name], 301)
    z = pq.read_table(files(name)[1])["redshift"].to_numpy()
    return score(name, density, grid, z, mode(np, np.nan_to_num(density), grid))


def row(label, results, text):
    return [label, *(text.format(**result) for result in results)]


def survey(name, rows):
    """A large catalogue: the test rows again and again."""
    path, test = WORK / "survey.parquet", pq.read_table(files(name)[1]).drop_columns("redshift")
    pq.write_table(
        test.take(np.arange(rows) % len(test)).set_column(0, "object_id", pa.array(np.arange(rows))), path
    )
    return path


def predict_command(name, rows):
    model = WORK / f"{name}-default.skyjury"
    return skyjury("predict", model, survey(name, rows), "-o", WORK / "z.parquet", "--overwrite")


def rail():
    python, found = rail_python(), {}
    for name, z_max in Z_MAX.items():
        ours = fit_and_score(name)
        measure(sys.executable, "-c", WHOLE_FIT, files(name)[0], WORK / "seconds.npy")
        ours["in_process"] = float(np.load(WORK / "seconds.npy"))
        seconds, ours["memory"] = predict_command(name, 2_000_000)
        found.setdefault("ours", []).append(ours | {"rate": 2e6 / seconds})
        for peer, member in (("flexzboost", "flexcode-xgboost"), ("rail-gpz", "gpz")):
            times = run_peer(python, "rail_photoz.py", peer, *files(name), z_max, WORK / "peer.npy")
            found.setdefault(peer, []).append(times | score_modes(name, np.load(WORK / "peer.npy")))
            measure(sys.executable, "-c", ONE_MEMBER, member, *files(name), z_max, WORK / "own.npz")
            own = np.load(WORK / "own.npz")
            speed = {"fit": float(own["seconds"]), "faster": times["fit"] / own["seconds"]}
            found.setdefault(member, []).append(score_modes(name, own["density"]) | speed)
        ours, theirs = found["ours"][-1], found["flexzboost"][-1]
        ours |= {"faster": theirs["fit"] / ours["fit"], "rate_ratio": ours["rate"] / theirs["rate"]}
        ours["faster_in_process"] = theirs["fit"] / ours["in_process"]

    peers, labels = (
        f"RAIL {times['version']}",
        {"ours": "skyjury", "flexzboost": "FlexZBoost", "rail-gpz": "RAIL's GPz"},
    )
    scores = {
        "CDE loss": "{cde_loss:.2f}",
        "NMAD, outliers": "{nmad:.4f}, {outliers:.2%}",
        "PIT outliers": "{pit_outliers:.2%}",
    }
    rows = [
        row(f"{what}: {label}", found[key], text)
        for what, text in scores.items()
        for key, label in labels.items()
    ]
    publish("photoz-accuracy", HEADER, rows, peers=peers)
    rows = [
        row("fit: skyjury", found["ours"], "{in_process:.1f} s ({faster_in_process:.1f}x)"),
        row("fit: skyjury, whole command", found["ours"], "{fit:.1f} s ({faster:.1f}x)"),
        row("fit: FlexZBoost", found["flexzboost"], "{fit:.0f} s"),
        row("rows/s: skyjury, whole command", found["ours"], "{rate:,.0f} ({rate_ratio:.0f}x)"),
        row("rows/s: FlexZBoost", found["flexzboost"], "{rate:,.0f}"),
        row("rows/s: RAIL's GPz", found["rail-gpz"], "{rate:,.0f}"),
        row("memory of `predict`, 2 million rows", found["ours"], "{memory:.2f} GB"),
    ]
    publish("photoz-speed", HEADER, rows, peers=peers)
    rows = [
        row("our GPz", found["gpz"], "{cde_loss:.2f}, {fit:.1f} s ({faster:.0f}x)"),
        row("RAIL's GPz", found["rail-gpz"], "{cde_loss:.2f}, {fit:.0f} s"),
        row("our FlexCode-XGBoost", found["flexcode-xgboost"], "{cde_loss:.2f}, {fit:.1f} s ({faster:.0f}x)"),
        row("FlexZBoost", found["flexzboost"], "{cde_loss:.2f}, {fit:.0f} s"),
    ]
    publish("photoz-members", ["CDE loss, fit", *Z_MAX], rows, peers=peers)


def trust():
    results = []
    for name in Z_MAX:
        model, (train, test) = default_model(name), map(pq.read_table, files(name))
        bands = [column for column in test.column_names if column.startswith("mag_") and "err" not in column]
        test = test.filter(pc.less(test["mag_i"], 90))
        z, i, answers = test["redshift"].to_numpy(), test["mag_i"].to_numpy(), model.predict(test, pdf=True)
        scores = model.evaluate(test).scores
        rows = RowScores.of(vectors(answers["pdf"], np.float32), model.grid_, z)
        for level in (68, 95):
            inside = np.abs(rows.pit - 0.5) <= level / 200
            scores[f"by_{level}"] = " ".join(
                f"{100 * inside[q].mean():.1f}" for q in np.array_split(np.argsort(i), 4)
            )
        scores["nz"] = "<br>".join(
            f"{1e3 * one['bias']:+.1f} ± {1e3 * one['bias_error']:.1f}" for one in scores["nz"]
        )

        shift = pc.max(train["mag_i"].filter(pc.less(train["mag_i"], 90))).as_py() + 2 - i[:2000]
        faint = replaced(test[:2000], {band: test[band].to_numpy()[:2000] + shift for band in bands})
        scores["ordinary"], scores["faint"] = (
            np.mean(found["flags"].to_numpy() & Flag.OUTSIDE > 0) for found in (answers, model.predict(faint))
        )
        covered, widths = [], []
        for band in bands:
            lacking = model.predict(replaced(test[:8000], {band: np.full(len(z[:8000]), -99.0)}))
            low, high = lacking["z_q16"].to_numpy(), lacking["z_q84"].to_numpy()
            covered.append(np.mean((low <= z[:8000]) & (z[:8000] <= high)))
            widths.append(
                np.mean(high - low) / pc.mean(pc.subtract(answers["z_q84"], answers["z_q16"])[:8000]).as_py()
            )
        scores |= {
            "lacking": f"{min(covered):.1%} to {max(covered):.1%}",
            "wider": f"{min(widths):.2f} to {max(widths):.2f}",
        }
        results.append(scores | compact(model, test, answers))
    texts = {
        "PIT KS distance": "{pit_ks:.4f}",
        "68% intervals, by quartile of i": "{by_68}",
        "95% intervals, by quartile of i": "{by_95}",
        "n(z) bias in five bins, x 1000": "{nz}",
        "flagged outside: ordinary rows": "{ordinary:.1%}",
        "flagged outside: two magnitudes too faint": "{faint:.0%}",
        "one band missing: 68% intervals": "{lacking}",
        "one band missing: relative width": "{wider}",
        "`--compact`: times smaller": "{smaller:.1f}",
        "`--compact`: change in CDE loss": "{lost:+.3f}",
        "`--compact`: mean change in PIT": "{moved:.4f}",
    }
    publish("photoz-trust", HEADER, [row(label, results, text) for label, text in texts.items()])


def compact(model, test, answers):
    """The size and accuracy of the quantile form, read as a density that is flat between its quantiles."""
    whole, small = WORK / "grid.hdf5", WORK / "quantiles.hdf5"
    model.predict_to(test, whole, overwrite=True)
    model.predict_to(test, small, overwrite=True, compact=True)
    found, z = vectors(open_catalog(small).read()["quantiles"], np.float64), test["redshift"].to_numpy()
    density = vectors(answers["pdf"], np.float64)
    exact = RowScores.of(density, model.grid_, z)
    # Both forms are integrated exactly: the trapezoid rule overstates the square of a line.
    exact_loss = exact.cde_loss - np.sum(np.diff(density) ** 2, axis=1) * model.grid_[1] / 6
    height = np.diff(LEVELS) / np.diff(found).clip(1e-6)
    at_truth = np.sum(height * ((found[:, :-1] <= z[:, None]) & (z[:, None] < found[:, 1:])), axis=1)
    pit = np.array([np.interp(truth, own, LEVELS) for truth, own in zip(z, found, strict=True)])
    return {
        "smaller": whole.stat().st_size / small.stat().st_size,
        "lost": np.mean(height @ np.diff(LEVELS) - 2 * at_truth - exact_loss),
        "moved": np.abs(pit - exact.pit).mean(),
    }


def gate():
    cells = []
    for name, z_max in Z_MAX.items():
        losses = PhotoZ(z_max=z_max, combiner="gated").fit(files(name)[0]).stack_.validation_.combiner_losses
        cells.append("{:+.3f} ± {:.3f}".format(*mean_and_error(losses["gated"] - losses["weighted"])))
    publish("photoz-gate", HEADER, [["CDE loss, beyond that of constant weights", *cells]])


def best():
    results = [fit_and_score(name, "best") for name in Z_MAX]
    texts = {
        "CDE loss": "{cde_loss:.2f}",
        "NMAD, outliers": "{nmad:.4f}, {outliers:.2%}",
        "fit": "{fit:.0f} s",
    }
    publish("photoz-best", HEADER, [row(label, results, text) for label, text in texts.items()])


def paper():
    model = PhotoZ(preset="paper").fit(files("boss")[0])
    tables = [
        b for s in model.report().sections for b in s.blocks if getattr(b, "caption", "").startswith("Table ")
    ]
    for number, table in enumerate(tables, 1):
        publish(f"photoz-paper-{number}", table.header, table.rows)
    pq.write_table(galaxies(300_000, bands=5), WORK / "paper.parquet")
    options = ["--preset", "paper", "--report", WORK / "paper.html", "--overwrite"]
    seconds, memory = skyjury("fit", "photoz", WORK / "paper.parquet", "-o", WORK / "paper.skyjury", *options)
    publish(
        "photoz-paper-time",
        ["galaxies", "whole command", "memory"],
        [["300,000", f"{seconds:.0f} s", f"{memory:.1f} GB"]],
    )


if __name__ == "__main__":
    for section in sys.argv[1:] or ["rail", "trust", "gate", "best", "paper"]:
        globals()[section]()
