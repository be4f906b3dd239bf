"""Classification against its peers: python benchmarks/classify.py [faint nested bzcat blind million]."""

import sys
from pathlib import Path

# Imported here so that no timing below includes an import; compiling is timed.
import jax  # noqa: F401
import numpy as np
import optax  # noqa: F401
import pandas as pd
import xgboost  # noqa: F401
from harness import WORK, data_folder, peer_python, publish, run_peer, skyjury, timed

from skyjury import Classifier, load
from skyjury.classification import metrics
from skyjury.io.writers import write_table
from skyjury.learning.averages import mean_and_error
from skyjury.report.classify.scores import Scored
from skyjury.simulate.sources import stars_and_galaxies

DATA = data_folder() / "classify"
FAINT = [DATA / f"sdss_faint_{part}.parquet" for part in ("train", "test")]


def faint():
    train, test = map(pd.read_parquet, FAINT)
    y = (test["class"] == "STAR").to_numpy(int)
    in_bin = (test.dered_r + test.extinction_r).between(20.5, 21, inclusive="left").to_numpy()

    def ours(preset):
        model, fit_seconds = timed(Classifier(preset=preset).fit, train)
        runs = [timed(model.predict, test) for _ in range(5)]
        p = runs[0][0][["p_GALAXY", "p_STAR"]]
        return {"fit_seconds": fit_seconds, "predict_seconds": min(t for _, t in runs), "probabilities": p}

    autogluon = peer_python(
        "autogluon", "torch==2.13.0", "autogluon.tabular[lightgbm,catboost,xgboost,fastai]"
    )
    results = {
        "skyjury, default": ours("default"),
        "AutoGluon, default preset": run_peer(autogluon, "classify_autogluon.py", *FAINT),
        "XGBoost, defaults": run_peer(Path(sys.executable), "classify_stack.py", "xgboost", *FAINT),
        "skyjury, `paper-stack`": ours("paper-stack"),
        "the paper's stack in scikit-learn": run_peer(
            Path(sys.executable), "classify_stack.py", "stack", *FAINT
        ),
    }
    overall, binned = [], []
    for name, result in results.items():
        p, weight = np.asarray(result["probabilities"]), np.ones(len(y))
        scores = [f"{metrics.accuracy(y, p):.2%}", f"{metrics.log_loss(y, p):.4f}"]
        speeds = [f"{result['fit_seconds']:.1f} s", f"{len(y) / result['predict_seconds']:,.0f}"]
        overall.append([name, *scores, f"{metrics.calibration_error(y, p, weight):.4f}", *speeds])
        galaxies, _ = Scored(["galaxy", "star"], y, p, weight).per_class(p.argmax(axis=1), in_bin).cells()
        binned.append([name, *galaxies[2:]])
    peers = f"AutoGluon {results['AutoGluon, default preset']['version']}"
    header = ["", "accuracy", "log loss", "calibration error", "fit", "rows/s"]
    publish("classify-faint", header, overall, peers=peers)
    publish("classify-faint-bin", ["", "galaxy completeness", "galaxy contamination"], binned, peers=peers)


def nested():
    train = pd.read_parquet(FAINT[0])
    features = train.columns.drop(["objid", "class"])
    model = Classifier(preset="paper-stack", features=features, by="r", bins=[20.5, 21])
    found, seconds = timed(model.cross_validate, train.assign(r=train.dered_r + train.extinction_r))
    galaxies = found["bins"][0]["classes"]["GALAXY"]
    shares = [
        f"{100 * galaxies[s]:.1f} ± {100 * galaxies[s + '_error']:.1f}%"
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
        "`--trust-gaps`": {"trust_gaps": True},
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
    catalog, saved, rows = DATA / "4lac_dr1.fits", WORK / "blazars.skyjury", []
    for name, options in {"default": [], "`--trust-gaps`": ["--trust-gaps"]}.items():
        fit = ["fit", "classify", catalog, "--target", "CLASS", "--classes", "bll,fsrq", *options]
        seconds, _ = skyjury(*fit, "-o", saved, "--overwrite")
        model = load(saved)
        found = model.evaluate(catalog, labels=DATA / "4lac_later_classes.csv")
        fsrq = found["classes"]["fsrq"]
        recall = f"{fsrq['completeness']:.2f} ± {fsrq['completeness_error']:.2f}"
        scores = [f"{model.scores_['accuracy']:.1%}", f"{found['auc']:.3f}", f"{found['log_loss']:.3f}"]
        rows.append([name, *scores, recall, f"{seconds:.1f} s"])
    header = ["", "cross-validated accuracy", "blind AUC", "blind log loss", "FSRQ recall", "fit command"]
    publish("classify-blind", header, rows)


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
    sections = {section.__name__: section for section in (faint, nested, bzcat, blind, million)}
    for name in sys.argv[1:] or sections:
        sections[name]()
