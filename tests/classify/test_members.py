"""Each method against scikit-learn's contract, known truth, and scikit-learn's own version."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from skyjury.classification import (
    BoostingClassifier,
    ForestClassifier,
    JuryClassifier,
    LinearClassifier,
    MixtureClassifier,
    NetworkClassifier,
    SupportVectorClassifier,
    TunedClassifier,
)
from skyjury.classification.boosting import useful_features
from skyjury.classification.inputs import RobustInputs
from skyjury.classification.members import MEMBERS, new_member
from skyjury.classification.metrics import log_loss
from skyjury.classification.rows import Rows
from skyjury.classification.settings import choose_settings
from skyjury.classification.tuning import backward_selection
from skyjury.simulate.sources import bright_sources

CENTRES = np.array([[0, 0, 0], [2, 0, 0], [0, 2, 0.0]])


def blobs(rows, classes=3, seed=0):
    """Unit Gaussians, their classes, and the exact probabilities."""
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=rows)
    X = CENTRES[y] + rng.standard_normal((rows, 3))
    return X, y, softmax(-0.5 * ((X[:, None] - CENTRES[:classes]) ** 2).sum(axis=2), axis=1)


@pytest.mark.parametrize(
    "estimator",
    [
        BoostingClassifier(trees=15),
        ForestClassifier(trees=8),
        NetworkClassifier(layers=0, networks=1, edges=0, steps=100, decay=0.1, axes=False),
        SupportVectorClassifier(),
        LinearClassifier(),
        MixtureClassifier(components=2),
        TunedClassifier(LinearClassifier(), steps=["pca"]),
        JuryClassifier([("linear", LinearClassifier())], cv=2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learn_contract(estimator):
    inexact = {"check_sample_weight_equivalence_on_dense_data": "rows are drawn, and scales are unweighted"}
    if isinstance(estimator, NetworkClassifier | SupportVectorClassifier):
        inexact |= dict.fromkeys(
            ["check_methods_subset_invariance", "check_methods_sample_order_invariance"], "float32"
        )
    results = check_estimator(estimator, expected_failed_checks=inexact, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 45


@pytest.mark.parametrize("name", MEMBERS)
def test_a_member_nears_the_exact_probabilities_whatever_the_units(name):
    (X, y, _), (test, truth, exact) = blobs(1500), blobs(3000, seed=1)

    def in_odd_units(X):
        first = X[:, 0] if name == "svm-range" else 10 ** X[:, 0]  # that member alone takes no logarithms
        return np.column_stack([1e44 * first, 1e-50 * X[:, 1], X[:, 2]])

    p = new_member(name, 0).fit(in_odd_units(X), y).predict_proba(in_odd_units(test))
    assert log_loss(truth, p) < log_loss(truth, exact) + 0.06


@pytest.mark.parametrize("name", ["xgboost", "forest", "svm", "linear", "mixture"])
def test_a_weight_acts_like_repeated_rows(name):
    X, y, _ = blobs(800, classes=2)
    p = new_member(name, 0).fit(np.zeros_like(X), y, np.where(y, 3.0, 1.0)).predict_proba(np.zeros((1, 3)))
    assert p[0, 1] == pytest.approx(3 * y.sum() / (3 * y.sum() + (1 - y).sum()), abs=0.03)


def test_the_svm_is_libsvm_and_its_approximation_agrees():
    (X, y, _), (test, _, _) = blobs(1200, classes=2), blobs(1000, classes=2, seed=1)
    margins = make_pipeline(StandardScaler(), SVC(gamma=0.3)).fit(X, y).decision_function(test)
    exact, approximate = (
        SupportVectorClassifier(gamma=0.3, inputs="standard", exact_rows=rows, centres=100)
        .fit(X, y)
        .predict_proba(test)
        for rows in (3000, 500)
    )
    assert np.corrcoef(np.log(exact[:, 1] / exact[:, 0]), margins)[0, 1] > 0.9999
    assert np.mean(exact.argmax(axis=1) == approximate.argmax(axis=1)) > 0.96


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (ForestClassifier(trees=65, depth=7), RandomForestClassifier(65, max_depth=7, random_state=0)),
        (new_member("gbdt", 0), GradientBoostingClassifier(n_estimators=200, learning_rate=0.04)),
    ],
)
def test_trees_agree_with_scikit_learn(ours, theirs):
    (X, y, _), (test, _, _) = blobs(700, classes=2), blobs(1000, classes=2, seed=1)
    assert np.abs(ours.fit(X, y).predict_proba(test) - theirs.fit(X, y).predict_proba(test)).mean() < 0.05


@pytest.mark.parametrize("features", [6, 40])
def test_backward_selection_finds_the_best_subset(features):
    assert backward_selection(features, lambda kept: len(kept) - 5 * len({1, 4} & set(kept))) == [1, 4]


def test_tuning_picks_the_better_setting_and_drops_features_only_for_a_clear_win():
    X, y, _ = blobs(300, classes=2)
    noisy = np.hstack([2 * X[:, :1] + 4 * y[:, None], np.random.default_rng(1).standard_normal((300, 6))])
    tuned = TunedClassifier(SupportVectorClassifier(), grid={"gamma": [50.0, 1.0]}).fit(noisy, y)
    assert tuned.settings_ == {"gamma": 1.0}
    assert 0 in tuned.space_.columns and len(tuned.space_.columns) <= 4
    assert TunedClassifier(LinearClassifier()).fit(X, y).space_.columns == [0, 1, 2]


@pytest.mark.parametrize("member", [BoostingClassifier(trees=40), SupportVectorClassifier(C=10)])
def test_held_out_folds_choose_the_axes_for_correlated_magnitudes(member):
    table = bright_sources(1600).to_pandas()
    y, X = np.unique(table.pop("class"), return_inverse=True)[1], table.to_numpy(float)
    data = Rows(X[:800], y[:800], np.ones(800), np.arange(800) % 3, None, None)
    assert choose_settings(member, [[{"axes": True}]], data, 0).settings == {"axes": True}
    plain, rotated = (data.fitting(member.set_params(axes=axes))() for axes in (False, True))
    assert log_loss(y[800:], rotated.predict_proba(X[800:])) < 0.5 * log_loss(
        y[800:], plain.predict_proba(X[800:])
    )
    assert choose_settings(member, [[{"axes": False}], [{"random_state": 0}]], data, 0).settings == {}
    assert (
        choose_settings(member.set_params(axes=False), [[{"axes": True}]], data, 0, rival=0.1).settings == {}
    )


def test_the_mixture_follows_a_thin_curved_locus_among_many_features():
    rng = np.random.default_rng(0)
    y, angle = rng.integers(2, size=3000), rng.uniform(0, 2 * np.pi, 3000)
    X = (1 + 0.4 * y[:, None]) * np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(
        0, 0.05, (3000, 2)
    )
    wide = np.column_stack([X, rng.standard_normal((3000, 78))])
    for features, fraction in ((X, 1), (wide, 0.05)):
        member = MixtureClassifier(feature_fraction=fraction).fit(features[:2000], y[:2000])
        assert member.score(features[2000:], y[2000:]) > 0.97
    wide[:, -1] = wide[:, -2] + 0.2 * y + rng.normal(0, 0.03, 3000)  # the weakest of more axes than are kept
    assert MixtureClassifier().fit(wide[:2000, 2:], y[:2000]).score(wide[2000:, 2:], y[2000:]) > 0.9


def test_missing_values_do_not_drown_the_weak_axes():
    rng = np.random.default_rng(0)
    colour = rng.standard_normal(2000)
    X = (
        rng.standard_normal((2000, 1))
        + 0.02 * np.outer(colour, [1, 1, 1, -1, -1, -1])
        + rng.normal(0, 0.002, (2000, 6))
    )
    X[rng.random(X.shape) < 0.08] = np.nan
    inputs = RobustInputs().fit(X, axes=True)
    assert abs(np.corrcoef(inputs.axes_.transform(inputs.standardise(X))[:, 1], colour)[0, 1]) > 0.97


def test_the_useful_features_are_found_among_noise():
    X = np.random.default_rng(0).standard_normal((800, 20))
    assert useful_features(
        X, X[:, 3] * (X[:, 11] + 1) > X[:, 7] + X[:, 15], np.ones(800), 0.2, 0
    ).tolist() == [3, 7, 11, 15]
