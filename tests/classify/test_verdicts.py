"""Scores, verdicts and class priors against values that are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest, norm
from sklearn import metrics as reference

from skyjury.classification import metrics
from skyjury.classification.combiners import spread
from skyjury.classification.explanation import contributions, nearest
from skyjury.classification.priors import adjust, estimate_priors
from skyjury.classification.verdicts import UNCERTAIN, VerdictRule, able_voters
from skyjury.report.classify.checks import of_scores
from skyjury.report.classify.scores import Scored


def pair(p):
    return np.stack([1 - np.asarray(p), p], axis=-1)


def calibrated(rows, seed, fraction=0.5):
    """Classes with this fraction of the second, and the exact probabilities for equal priors."""
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < fraction).astype(int)
    return y, pair(expit(2 * rng.normal(2 * y - 1)))


@given(st.integers(0, 1000), st.integers(2, 4))
def test_scores_match_scikit_learn_on_repeated_rows(seed, classes):
    rng = np.random.default_rng(seed)
    y, p, weight = np.arange(60) % classes, rng.dirichlet(np.ones(classes), 60), rng.integers(1, 4, 60)
    p[:10] = p[10:20]  # ties
    truth, q = y.repeat(weight), p.repeat(weight, axis=0)
    area = reference.roc_auc_score(truth, q[:, 1] if classes == 2 else q, multi_class="ovr")
    assert metrics.auc(y, p, weight) == pytest.approx(area)
    assert metrics.log_loss(y, p, weight) == pytest.approx(reference.log_loss(truth, q))
    assert (metrics.confusion(y, p, weight) == reference.confusion_matrix(truth, q.argmax(axis=1))).all()
    purity, recall, *_ = reference.precision_recall_fscore_support(truth, q.argmax(axis=1), average=None)
    assert metrics.completeness(y, p.argmax(axis=1), weight, classes).value == pytest.approx(recall)
    assert metrics.contamination(y, p.argmax(axis=1), weight, classes).value == pytest.approx(1 - purity)


def test_error_bars_are_wilsons():
    interval = binomtest(12, 26).proportion_ci(2 * norm.cdf(1) - 1, method="wilson")
    found = metrics.proportions(np.arange(30) < 12, np.repeat([0, -1], [26, 4]), np.full(30, 3.0), 2)
    assert np.array(found)[:, 0] == pytest.approx((12 / 26, *interval)) and np.isnan(found.value[1])


def test_calibration_error_is_the_overconfidence():
    assert metrics.calibration_error(np.arange(10) < 7, pair([0.9] * 10), np.ones(10)) == pytest.approx(0.2)


def test_the_three_rules():
    opinions = pair([[0.1, 0.15], [0.3, 0.1], [0.45, 0.4], [0.9, 0.95]])
    thresholds, both = np.full(2, 0.8), np.arange(2)
    assert VerdictRule(thresholds, both).decide(opinions).tolist() == [0, UNCERTAIN, UNCERTAIN, 1]
    assert VerdictRule(thresholds, both[1:]).decide(opinions).tolist() == [0, 0, UNCERTAIN, 1]
    assert VerdictRule(thresholds, both, one_sided=True).decide(opinions).tolist() == [0, UNCERTAIN, 1, 1]


def test_a_member_that_sees_nothing_has_no_veto():
    y, p = calibrated(1000, 0)
    assert able_voters(np.stack([p, np.full_like(p, 0.5), p], axis=1), y, np.ones(1000)).tolist() == [0, 2]


def test_a_threshold_picked_for_a_purity_reaches_it_on_new_rows():
    (y, p), (truth, fresh) = calibrated(20_000, 0), calibrated(50_000, 1)
    start = VerdictRule(np.zeros(2), np.arange(1))
    called = start.for_purity(0.95, p[:, None], y, np.ones(len(y))).decide(fresh[:, None])
    for label in (0, 1):
        assert np.mean(truth[called == label] == label) == pytest.approx(0.952, abs=0.007)
    hopeless = start.for_purity(0.95, p[::-1, None], y, np.ones(len(y)))
    assert (hopeless.decide(fresh[:, None]) == UNCERTAIN).all()


def test_the_errors_of_the_scores_are_their_scatter_between_samples():
    found = []
    for seed in range(150):
        y, p = calibrated(400, seed)
        found.append(
            Scored(["a", "b"], y, p, np.random.default_rng(seed + 999).uniform(0.2, 2, 400)).with_errors
        )
    for name in ("accuracy", "log_loss", "auc"):
        scatter = np.std([one[name] for one in found])
        assert np.mean([one[f"{name}_error"] for one in found]) == pytest.approx(scatter, rel=0.2)


def test_faults_of_calibration_that_cancel_are_still_named():
    rng, level = np.random.default_rng(0), np.arange(8000) % 4
    p = pair(np.array([0.05, 0.4, 0.6, 0.95])[level])
    honest, crooked = (
        (rng.random(8000) < true).astype(int) for true in (p[:, 1], np.array([0.15, 0.3, 0.7, 0.85])[level])
    )
    assert not [*of_scores(Scored(["a", "b"], honest, p, np.ones(8000)))]
    assert "poorly calibrated" in next(of_scores(Scored(["a", "b"], crooked, p, np.ones(8000))))


def survey(rows, seed, depth=0.0, boost=1.0):
    """A magnitude and a colour, the class, and its exact probabilities at `boost` 1.

    The second class is the fainter. `depth` selects fainter objects, and `boost` more of that class.
    """
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    X = rng.standard_normal((rows, 2)) + np.outer(y - 0.5, [1.0, 1.5])
    kept = rng.random(rows) < expit(depth * X[:, 0]) * np.where(y, boost, 1)
    return X[kept], y[kept], pair(expit(X[kept] @ [1.0, 1.5]))


@pytest.mark.parametrize(("depth", "boost"), [(0, 1), (0, 0.15), (2, 1), (2, 0.15)])
def test_a_fainter_survey_is_told_from_one_with_other_priors(depth, boost):
    (X, y, p), (catalog, truth, theirs) = survey(12_000, 0, -depth / 2), survey(30_000, 1, depth, boost)
    found = estimate_priors(X, p, y, np.ones(len(y)), catalog, theirs)
    assert found.ratio[1] / found.ratio[0] == pytest.approx(boost, rel=0.2)
    assert found.found[1] == pytest.approx(truth.mean(), abs=0.02)
    assert found.feature == (0 if depth else None) and found.differ == (boost != 1)
    assert metrics.calibration_error(truth, adjust(theirs, found.ratio), np.ones(len(truth))) < 0.02


def test_the_spread_is_the_members_standard_deviation():
    votes = pair(np.random.default_rng(0).random((5, 4)))
    assert spread(votes, None) == pytest.approx(votes.std(axis=1, ddof=1))
    assert (spread(votes[:, :2], np.array([1.0, 0.0])) > 0).all()


def test_contributions_to_a_linear_model_are_its_terms():
    rng, slopes = np.random.default_rng(0), np.array([2.0, -1.0, 0.5, 0.0])
    X, background, target = rng.normal(size=(6, 4)), rng.normal(size=(4, 4)), np.arange(6) % 2
    found = contributions(
        lambda rows: pair(expit(rows @ slopes)), X, target, np.array([0, 1, 1, 2]), background
    )
    terms = (X - background.mean(axis=0)) * slopes * (2 * target[:, None] - 1)
    assert found.parts == pytest.approx(np.add.reduceat(terms, [0, 1, 3], axis=1), abs=1e-8)
    assert found.base + found.parts.sum(axis=1) == pytest.approx(X @ slopes * (2 * target - 1))


def test_the_nearest_rows_are_near_in_what_matters():
    known = np.array([[0, 5], [1, 0], [np.nan, 0.1], [3, 0]])
    x, importance = np.array([[0.1, 0], [0.1, 0], [np.nan, 0]]), np.array([[1, 0], [1, 1], [1, 1]])
    assert nearest(x, known, importance, 2).tolist() == [[0, 1], [1, 3], [2, 1]]
