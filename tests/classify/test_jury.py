"""Combining, missing values, and nested validation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.neighbors import KNeighborsClassifier

from skyjury.classification import (
    BoostingClassifier,
    CalibratedVote,
    JuryClassifier,
    LinearClassifier,
    SoftVote,
)
from skyjury.classification.combiners import fit_pool, pooled
from skyjury.classification.metrics import accuracy, calibration_error, log_loss, losses
from skyjury.classification.missingness import often_missing, plan_hiding
from skyjury.classification.validation import Splits, cross_validate
from skyjury.learning.averages import mean_and_error

TREES = [("trees", BoostingClassifier(trees=40))]


def pair(p):
    return np.stack([1 - p, p], axis=-1)


def test_the_calibrated_vote_adds_independent_evidence_and_drops_noise():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 1.5, (20_000, 3))
    y = (rng.random(20_000) < expit(logits[:, 0] + 0.5 * logits[:, 1] - 0.4)).astype(int)
    vote = CalibratedVote().fit(pair(expit(logits)), y, np.ones(len(y)))
    assert vote.needed_.tolist() == [True, True, False]
    assert vote.slopes_ == pytest.approx([1, 0.5], abs=0.04)
    assert np.diff(vote.bias_) == pytest.approx(-0.4, abs=0.04)


def test_the_pool_is_at_the_least_loss_within_its_bounds():
    rng = np.random.default_rng(0)
    y, weight = rng.integers(5, size=400), rng.uniform(0.5, 1.5, 400)
    scores = rng.normal(0, 3, (400, 3, 5)) + np.array([4, 2, -1])[:, None] * np.eye(5)[y][:, None]

    def loss(values):
        a, b = values[:3], values[3:]
        prior = 2 * (a.sum() - 1) ** 2 + 30 * np.sum((a - a.mean()) ** 2) + 20 * b @ b
        return weight @ losses(y, pooled(a, b, scores)) + prior / 2

    direct = minimize(loss, np.zeros(8), bounds=[(0, None)] * 3 + [(None, None)] * 5, tol=1e-12).x
    slopes, bias = fit_pool(scores, y, weight)
    assert slopes[2] == 0 and [*slopes, *bias] == pytest.approx(direct, abs=1e-4)


def test_the_soft_vote_recovers_a_mixture():
    rng = np.random.default_rng(0)
    p = rng.random((20_000, 2))
    y = (rng.random(20_000) < p @ [0.62, 0.38]).astype(int)
    assert SoftVote().fit(pair(p), y, np.ones(len(y))).weights_ == pytest.approx([0.62, 0.38], abs=0.02)


@pytest.mark.parametrize("combiner", [CalibratedVote, SoftVote])
def test_weight_two_is_a_repeated_row(combiner):
    rng = np.random.default_rng(0)
    p, weight = rng.random((300, 2)), rng.integers(1, 3, 300)
    y = (rng.random(300) < p.mean(axis=1)).astype(int)
    repeated = combiner().fit(pair(p).repeat(weight, axis=0), y.repeat(weight), np.ones(weight.sum()))
    assert combiner().fit(pair(p), y, weight * 1.0).weights_ == pytest.approx(repeated.weights_, abs=1e-5)


def test_groups_keep_copies_from_flattering_the_score():
    rng = np.random.default_rng(0)
    groups = np.arange(300).repeat(5)
    X, y = rng.standard_normal((300, 4))[groups], rng.integers(2, size=300)[groups]
    jury = JuryClassifier([("neighbours", KNeighborsClassifier(3))])
    assert accuracy(y, jury.fit(X, y).held_out_.opinions[:, -1]) > 0.85
    assert accuracy(y, jury.fit(X, y, groups=groups).held_out_.opinions[:, -1]) < 0.58


@pytest.mark.parametrize("final_estimator", [None, SoftVote(), LinearClassifier()])
def test_a_class_too_small_for_the_folds_stays_aligned(final_estimator):
    y = np.array(["b"] * 40 + ["a"] + ["c"] * 40)
    X = np.random.default_rng(0).normal((y == "c")[:, None] * 6.0 - (y == "a")[:, None] * 6.0, 1, (81, 2))
    jury = JuryClassifier([("linear", LinearClassifier())], final_estimator=final_estimator).fit(X, y)
    assert jury.predict([[0, 0], [6, 6]]).tolist() == ["b", "c"]


KINDS = [
    "at random",
    "by class",
    "where a partner is low",
    "where it is low",
    "together",
    "excluding a class",
]


def with_missing(kind, rows, seed, extra=0.0, width=8):
    """Informative columns and a partner for each, which goes missing so, and `extra` more often at random."""
    rng = np.random.default_rng(seed)
    y, draws = rng.integers(2, size=rows), rng.random((rows, width))
    signal, partner = rng.standard_normal((2, rows, width)) + 0.4 * y[:, None]
    lacking = {
        "at random": draws < 0.3,
        "by class": draws < np.where(y, 0.45, 0.2)[:, None],
        "where a partner is low": signal < -0.5,
        "where it is low": partner < -0.5,
        "together": draws[:, :1] < np.where(y, 0.6, 0.2)[:, None],
        "excluding a class": (draws < 0.6 * y[:, None]) & (np.arange(width) == 0),
    }[kind]
    return np.hstack([signal, np.where(lacking | (rng.random((rows, width)) < extra), np.nan, partner)]), y


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=3)
@given(seed=st.integers(0, 1000), extra=st.sampled_from([0.5, None, 0.0]))
def test_the_claimed_score_is_that_of_fresh_rows(kind, seed, extra):
    (X, y), (fresh, truth) = with_missing(kind, 1200, seed), with_missing(kind, 2000, seed + 1, extra or 0)
    jury = JuryClassifier([("trees", BoostingClassifier(trees=20, bins=16))])
    held = jury.fit(X, y, catalog=None if extra is None else fresh, reweight=True).held_out_
    claimed, weight = held.opinions[:, -1], held.shift.weight if held.shift else None
    for score in (losses, lambda y, p: p.argmax(axis=1) == y):
        ours, theirs = (
            mean_and_error(score(y, claimed), weight),
            mean_and_error(score(truth, jury.predict_proba(fresh))),
        )
        assert abs(ours[0] - theirs[0]) < 4 * np.hypot(ours[1], theirs[1])


@pytest.mark.parametrize("kind", KINDS)
def test_values_are_hidden_only_as_far_as_the_catalogue_lacks_more(kind):
    X, y = with_missing(kind, 3000, 0, width=3)
    assert plan_hiding(X, y, with_missing(kind, 3000, 1, width=3)[0]) is None
    hiding = plan_hiding(X, y, with_missing(kind, 3000, 1, extra=0.5, width=3)[0])
    assert hiding.chance == pytest.approx([0, 0, 0, 0.5, 0.5, 0.5], abs=0.1)


def test_a_fainter_catalogue_may_lack_more_values():
    (X, y), (catalog, _) = (with_missing("where a partner is low", 4000, seed, width=1) for seed in (0, 1))
    faint = catalog[np.random.default_rng(0).random(4000) < expit(-2 * catalog[:, 0])]
    assert np.isnan(faint).mean() > 1.5 * np.isnan(X).mean() and plan_hiding(X, y, faint) is None


def test_missing_values_that_are_as_common_but_arise_otherwise_are_discounted():
    (X, y), (catalog, _) = (with_missing("where a partner is low", 3000, seed, width=1) for seed in (0, 1))
    catalog[:, 1] = np.random.default_rng(0).permutation(catalog[:, 1])
    assert plan_hiding(X, y, catalog).chance[1] == pytest.approx(0.8)


def test_hiding_takes_colours_along_and_copies_a_placeholder():
    rng = np.random.default_rng(0)
    X, catalog = rng.standard_normal((2, 2000, 4))
    catalog[rng.random(2000) < 0.4, :2], catalog[rng.random(2000) < 0.7, 2] = np.nan, 0
    hidden = plan_hiding(X, np.arange(2000) % 2, catalog).apply(X, rng, repeats=2)
    assert np.isnan(hidden).mean(axis=0) == pytest.approx([0.4, 0.4, 0, 0], abs=0.03)
    assert np.array_equal(*np.isnan(hidden[:, :2].T)) and np.mean(hidden[:, 2] == 0) == pytest.approx(
        0.7, abs=0.03
    )


def test_held_out_answers_are_those_of_predict():
    X, y = with_missing("by class", 600, 0, width=2)
    X[:4, 0] = np.nan  # so rare that it is imputed
    catalog = with_missing("by class", 600, 1, extra=0.5, width=2)[0]
    jury = JuryClassifier([("linear", LinearClassifier())], cv=2).fit(X, y, catalog=catalog)
    assert jury.held_out_.hiding and jury.held_out_.opinions == pytest.approx(jury.out_of_fold(X), abs=1e-6)


def test_few_training_rows_have_an_unusual_missing_value():
    rates = np.array([0, 0.001, 0.3, *np.linspace(0.01, 0.04, 30)])
    X = np.where(np.random.default_rng(0).random((3000, 33)) < rates, np.nan, 0)
    often = often_missing(X)
    assert (
        often[:3].tolist() == [False, False, True] and 0.05 < np.isnan(X[:, ~often]).any(axis=1).mean() < 0.1
    )


def test_a_missing_value_that_training_never_had_leaves_the_answer_calibrated():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=5000)
    X = rng.standard_normal((5000, 2)) + y[:, None] * [3.0, 1.0]
    jury = JuryClassifier(TREES, cv=3).fit(X[:2000], y[:2000])
    p, truth = jury.predict_proba(X[2000:] * [np.nan, 1]), y[2000:]
    assert calibration_error(truth, p, np.ones(len(p))) < 0.1
    assert log_loss(truth, p) < 0.68 and accuracy(truth, p) > 0.62


def test_splits_are_stratified_and_keep_groups_whole():
    groups = np.arange(200).repeat(2)
    y = (groups < 40).astype(int)
    splits = Splits(repeats=3, test_share=0.3).held_out(y, groups, seed=0)
    assert [np.bincount(y[held]).tolist() for held in splits] == [[96, 24]] * 3
    assert all((held[::2] == held[1::2]).all() for held in splits) and (splits[0] != splits[1]).any()
    assert (np.sum(Splits(folds=4, repeats=2).held_out(y, groups, seed=0), axis=0) == 2).all()


def test_nested_scores_of_random_labels_are_at_chance():
    X, y = with_missing("by class", 1000, 0, width=2)
    y = np.random.default_rng(0).permutation(y)
    results = cross_validate(JuryClassifier(TREES, cv=2), X, y, Splits(folds=2))
    assert np.mean([accuracy(y[rows], p) for rows, p in results]) < 0.56
