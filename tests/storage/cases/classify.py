"""Classifiers with the types and fields that format 2 added."""

import numpy as np
import pyarrow as pa

from skyjury import Classifier, classification
from skyjury.simulate.sources import blazars


def cases():
    members = [
        ("oblique", classification.BoostingClassifier(trees=5, axes=True)),
        ("mlp", classification.NetworkClassifier(layers=1, units=4, networks=1, feature_fraction=0.5)),
        ("svm", classification.SupportVectorClassifier(axes=True)),
        ("mixture", classification.MixtureClassifier(components=2, feature_fraction=0.7)),
    ]
    model = Classifier(members=members, classes="lineless=bll,quasar=fsrq+qso", combiner="vote", folds=2)
    yield "classify-axes", model, blazars(250, seed=1)[0], blazars(12, seed=2)[0]

    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 4))
    hidden = X.sum(axis=1) + 0.5 * rng.standard_normal(300)
    labels = np.select([hidden < -0.6, hidden > 0.6], ["early", "late"], "")
    table = pa.table({**dict(zip("abcd", X.T, strict=True)), "class": labels})
    yield "classify-undecided", Classifier(members="linear", folds=2), table, table[3:15]
