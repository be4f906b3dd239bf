"""Classification against its peers: python benchmarks/classify.py [SECTION ...].

The sections are default, best, autogluon, faint, nested, bzcat, blind, claims, classes and million.
`autogluon` takes four minutes a set.
"""

import sys
from functools import partial
from pathlib import Path

# Imported here so that no timing below includes an import; compiling is timed.
import jax  # noqa: F401
import numpy as np
import optax  # noqa: F401
import pandas as pd
import xgboost  # noqa: F401
from harness import WORK, data_folder, peer_python, publish, run_peer, skyjury, timed
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier

from skyjury import Classifier, load
from skyjury.classification import metrics
from skyjury.io.catalog import open_catalog
from skyjury.io.writers import write_table
from skyjury.learning.averages import mean_and_error
from skyjury.report.classify.scores import Scored
from skyjury.simulate.galaxies import galaxies
from skyjury.simulate.sources import bright_sources, stars_and_galaxies

DATA = data_folder() / "classify"
FAINT = [DATA / f"sdss_faint_{part}.parquet" for part in ("train", "test")]
AUTOGLUON = "autogluon", "torch==2.13.0", "autogluon.tabular[lightgbm,catboost,xgboost,fastai]"


def sets():
    """For each name, training and test rows: numbers and a `class`."""

    def files(name, id):
        return [
            pd.read_parquet(DATA / f"{name}_{part}.parquet").drop(columns=id) for part in ("train", "test")
        ]

    def split(table):
        table = table.rename(columns={"target": "class"}).sample(frac=1, random_state=1)
        return table[: len(table) * 2 // 3], table[len(table) * 2 // 3 :]

    blazars = pd.read_csv(DATA / "bzcat5.csv").query("`class` != 'BZU'").drop(columns=["name", "ra", "dec"])
    X, y = datasets.make_classification(
        4500, 60, n_informative=8, n_classes=3, n_clusters_per_class=3, random_state=1
    )
    return {
        "SDSS, faint": files("sdss_faint", "objid"),
        "SDSS, bright to faint": files("sdss_bright", "object_id"),
        "Chandra": files("chandra", "object_id"),
        "BZCAT": split(blazars),
        "twelve bands, simulated": split(bright_sources(9000, seed=1).to_pandas()),
        "10 of 60 useful, simulated": split(pd.DataFrame(X).add_prefix("c").assign(target=y)),
        "digits": split(datasets.load_digits(as_frame=True).frame),
        "breast cancer": split(datasets.load_breast_cancer(as_frame=True).frame),
        "wine": split(datasets.load_wine(as_frame=True).frame),
    }


def loss_cell(test, p):
    """The log loss of probabilities for the classes in sorted order."""
    y = np.unique(test["class"], return_inverse=True)[1]
    return "{:.3f} ± {:.3f}".format(*mean_and_error(metrics.losses(y, np.asarray(p))))


def preset_cells(preset, train, test):
    model, seconds = timed(Classifier(target="class", preset=preset).fit, train)
    runs = [timed(model.predict, test) for _ in range(3)]
    p = runs[0][0][[f"p_{name}" for name in np.unique(test["class"])]]
    return [loss_cell(test, p), f"{seconds:.0f} s", f"{len(test) / min(t for _, t in runs):,.0f}"]


def default():
    rows = []
    for name, (train, test) in sets().items():
        trees = HistGradientBoostingClassifier(early_stopping=True, max_iter=500, random_state=0)
        p = trees.fit(train.drop(columns="class"), train["class"]).predict_proba(test.drop(columns="class"))
        size = f"{len(train):,} x {train.shape[1] - 1}, {train['class'].nunique()}"
        rows.append([name, size, *preset_cells("default", train, test), loss_cell(test, p)])
        print(rows[-1], flush=True)
    header = ["", "rows x columns, classes", "log loss", "fit", "rows/s", "scikit-learn's boosting"]
    publish("classify-default", header, rows)


def best():
    rows = [[name, *preset_cells("best", *both)] for name, both in sets().items()]
    publish("classify-best", ["", "log loss", "fit", "rows/s"], rows)


def autogluon():
    rows, paths = [], [WORK / "train.parquet", WORK / "test.parquet"]
    for name, (train, test) in sets().items():
        for table, path in zip((train, test), paths, strict=True):
            table.to_parquet(path, index=False)
        found = run_peer(peer_python(*AUTOGLUON), "classify_autogluon.py", *paths, "best_quality")
        speed = f"{len(test) / found['predict_seconds']:,.0f}"
        rows.append([name, loss_cell(test, found["probabilities"]), f"{found['fit_seconds']:.0f} s", speed])
    publish(
        "classify-autogluon", ["", "log loss", "fit", "rows/s"], rows, peers=f"AutoGluon {found['version']}"
    )


def faint():
    train, test = map(pd.read_parquet, FAINT)
    y = (test["class"] == "STAR").to_numpy(int)
    in_bin = (test.dered_r + test.extinction_r).between(20.5, 21, inclusive="left").to_numpy()
    model, fit_seconds = timed(Classifier(preset="paper-stack").fit, train)
    runs = [timed(model.predict, test) for _ in range(5)]
    stack = partial(run_peer, Path(sys.executable), "classify_stack.py")
    results = {
        "AutoGluon, default preset": run_peer(peer_python(*AUTOGLUON), "classify_autogluon.py", *FAINT),
        "XGBoost, defaults": stack("xgboost", *FAINT),
        "skyjury, `paper-stack`": {
            "fit_seconds": fit_seconds,
            "predict_seconds": min(t for _, t in runs),
            "probabilities": runs[0][0][["p_GALAXY", "p_STAR"]],
        },
        "the paper's stack in scikit-learn": stack("stack", *FAINT),
    }
    overall, binned = [], []
    for name, result in results.items():
        p, weight = np.asarray(result["probabilities"]), np.ones(len(y))
        scores = [f"{metrics.accuracy(y, p):.2%}", f"{metrics.log_loss(y, p):.4f}"]
        speeds = [f"{result['fit_seconds']:.1f} s", f"{len(y) / result['predict_seconds']:,.0f}"]
        overall.append([name, *scores, f"{metrics.calibration_error(y, p, weight):.4f}", *speeds])
        of_galaxies, _ = Scored(["galaxy", "star"], y, p, weight).per_class(p.argmax(axis=1), in_bin).cells()
        binned.append([name, *of_galaxies[2:]])
    peers = f"AutoGluon {results['AutoGluon, default preset']['version']}"
    header = ["", "accuracy", "log loss", "calibration error", "fit", "rows/s"]
    publish("classify-faint", header, overall, peers=peers)
    publish("classify-faint-bin", ["", "galaxy completeness", "galaxy contamination"], binned, peers=peers)


def nested():
    train = pd.read_parquet(FAINT[0])
    features = train.columns.drop(["objid", "class"])
    model = Classifier(preset="paper-stack", features=features, by="r", bins=[20.5, 21])
    found, seconds = timed(model.cross_validate, train.assign(r=train.dered_r + train.extinction_r))
    of_galaxies = found["bins"][0]["classes"]["GALAXY"]
    shares = [
        f"{100 * of_galaxies[s]:.1f} ± {100 * of_galaxies[s + '_error']:.1f}%"
        for s in ("completeness", "contamination")
    ]
    header = ["accuracy", "log loss", "galaxy completeness, r 20.5 to 21", "contamination there", "time"]
    publish(
        "classify-nested",
        header,
        [[f"{found['accuracy']:.2%}", f"{found['log_loss']:.4f}", *shares, f"{seconds:.0f} s"]],
    )


def bzcat():
    catalog, later = DATA / "bzcat5.csv", DATA / "bzcat5_later_classes.csv"
    settings = {
        "`paper-vote`": {"preset": "paper-vote"},
        "default": {},
        "`--no-temper`": {"temper": False},
        "`--no-temper --trust-gaps`": {"temper": False, "trust_gaps": True},
    }
    unknown = pd.read_csv(catalog).query("`class` == 'BZU'")
    truth = unknown.name.map(pd.read_csv(later).set_index("name")["class"].str.upper())
    known, y = truth.notna().to_numpy(), (truth.dropna() == "FSRQ").to_numpy(int)
    models, results = [], {}
    for name, options in settings.items():
        model, seconds = timed(Classifier(classes="BLL,FSRQ", **options).fit, catalog)
        p = model.predict(unknown)[["p_BLL", "p_FSRQ"]]
        results[name] = model.scores_ | {"fit_seconds": seconds, "probabilities": p}
        models.append(model)
    results["an untuned vote in scikit-learn"] = run_peer(Path(sys.executable), "classify_vote.py", catalog)
    rows = []
    for name, result in results.items():
        p = np.asarray(result["probabilities"])[known]
        blind = [
            f"{metrics.accuracy(y, p):.1%}",
            "{:.2f} ± {:.2f}".format(*mean_and_error(metrics.losses(y, p))),
        ]
        blind.append(f"{metrics.auc(y, p, np.ones(len(y))):.3f}")
        own = [f"{result['accuracy']:.1%}", f"{result['log_loss']:.3f}"]
        rows.append([name, *own, *blind, f"{result['fit_seconds']:.0f} s"])
    header = ["", "cross-validated accuracy", "log loss", "later classes: accuracy", "log loss", "AUC", "fit"]
    publish("classify-bzcat", header, rows)

    def ask(model, threshold):
        return model.adjusted(threshold=threshold).predict(unknown, votes=True)

    def verdicts(model, threshold):
        counts = ask(model, threshold).verdict.value_counts()
        return ", ".join(str(counts.get(name, 0)) for name in ("BLL", "FSRQ", "uncertain"))

    votes = ask(models[0], 0.5)[["svm_p_BLL", "forest_p_BLL", "mlp_p_BLL", "p_BLL"]]
    rows = [
        ["BL Lac, FSRQ, uncertain at 0.8", "33, 119, 75", *(verdicts(model, 0.8) for model in models[:2])],
        ["BL Lac, FSRQ, uncertain at 0.5", "not given", *(verdicts(model, 0.5) for model in models[:2])],
        [
            "BL Lacs at 0.5 by SVM, forest, perceptron, vote",
            "116, 106, 112, 112",
            ", ".join(map(str, (votes > 0.5).sum())),
            "",
        ],
    ]
    publish("classify-bzu", ["", "the paper", "`paper-vote`", "default"], rows)


def blind():
    agn = "agn=bll+fsrq+bcu+agn+rdg+nlsy1+ssrq+sey+css"
    tests = {
        "3FGL, pulsars": ("3fgl.fits", "3fgl", "CLASS1", f"psr=psr,{agn}", "psr"),
        "4LAC, FSRQs": ("4lac_dr1.fits", "4lac", "CLASS", "bll,fsrq", "fsrq"),
    }
    rows = []
    for name, (file, later, target, classes, rare) in tests.items():
        model = Classifier(target=target, classes=classes).fit(DATA / file)
        found = model.evaluate(DATA / file, labels=DATA / f"{later}_later_classes.csv")
        verdicts = found["verdicts"]["classes"][rare]
        right = round(verdicts["rows"] * verdicts["completeness"])
        given = round(right / (1 - verdicts["contamination"]))
        scores = [f"{found[score]:.3f} ± {found[score + '_error']:.3f}" for score in ("log_loss", "auc")]
        rows.append([name, f"{verdicts['rows']} of {found['rows']}", *scores, given, right])
    publish("classify-blind", ["", "truly so", "log loss", "AUC", "such verdicts", "right"], rows)


def claims():
    fermi = open_catalog(DATA / "4fgl_dr1.fits").read()
    seen = np.random.default_rng(1).random(len(fermi)) < 0.7
    chandra, bright = (
        [DATA / f"{name}_{part}.parquet" for part in ("train", "test")] for name in ("chandra", "sdss_bright")
    )
    cases = {
        "4FGL, four classes": (
            Classifier(target="CLASS1", classes="psr,bll,fsrq,bcu"),
            fermi.filter(seen),
            fermi.filter(~seen),
            None,
        ),
        "Chandra": (Classifier(), *chandra, None),
        "SDSS, bright to faint, `--apply-to`": (Classifier(purity=0.9), *bright, bright[1]),
    }
    rows = []
    for name, (model, train, test, catalog) in cases.items():
        both = model.fit(train, apply_to=catalog).scores_, (found := model.evaluate(test).scores)
        rows.append([name, *(f"{100 * s['accuracy']:.1f} ± {100 * s['accuracy_error']:.1f}%" for s in both)])
        rows[-1] += [f"{s['log_loss']:.3f} ± {s['log_loss_error']:.3f}" for s in both]
    publish(
        "classify-claims", ["", "claimed accuracy", "on new rows", "claimed log loss", "on new rows"], rows
    )
    estimated = model.adjusted(shares="estimate", catalog=test).evaluate(test).scores
    rows = [
        [name, *(f"{1 - one['contamination']:.1%}" for one in scores["verdicts"]["classes"].values())]
        for name, scores in {"`--purity 0.9`": found, "and `--shares estimate`": estimated}.items()
    ]
    publish("classify-purity", ["", *found["classes"]], rows)


def classes():
    path, saved, rows = WORK / "classes.parquet", WORK / "classes.skyjury", []
    for size in (3000, 10_000):
        table, seconds = galaxies(size, bands=6, seed=1).to_pandas(), []
        for count in (10, 100):
            label = pd.qcut(table.redshift.rank(method="first"), count, labels=False)
            table.filter(regex="^mag_.$").assign(label=label).to_parquet(path, index=False)
            seconds.append(
                skyjury("fit", "classify", path, "--target", "label", "-o", saved, "--overwrite")[0]
            )
        rows.append([f"{size:,}", *(f"{one:.0f} s" for one in seconds), f"{seconds[1] / seconds[0]:.1f}"])
    publish("classify-classes", ["rows", "10 classes", "100 classes", "ratio"], rows)


def million(rows=1_000_000):
    train, test, saved = WORK / "sources.parquet", WORK / "sources-test.parquet", WORK / "sources.skyjury"
    write_table(train, stars_and_galaxies(rows), overwrite=True)
    seconds, memory = skyjury("fit", "classify", train, "-o", saved, "--overwrite")
    write_table(test, stars_and_galaxies(rows, seed=1, first_id=rows + 1), overwrite=True)
    scoring, _ = skyjury("evaluate", saved, test, "--report", WORK / "sources.html", "--overwrite")
    found = load(saved).evaluate(test)
    header = ["fit command", "peak memory", "`evaluate --report`", "accuracy", "log loss"]
    cost = [f"{seconds:.0f} s", f"{memory:.2f} GB", f"{scoring:.0f} s"]
    publish("classify-million", header, [[*cost, f"{found['accuracy']:.2%}", f"{found['log_loss']:.4f}"]])


if __name__ == "__main__":
    sections = {
        section.__name__: section
        for section in (default, best, autogluon, faint, nested, bzcat, blind, claims, classes, million)
    }
    for name in sys.argv[1:] or sections:
        sections[name]()
