"""Scores, verdicts and class shares against values that are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest, norm
from sklearn import metrics as reference

from skyjury.classification import metrics
from skyjury.classification.shares import adjust, estimate_shares
from skyjury.classification.verdicts import UNCERTAIN, VerdictRule, able_voters


def pair(p):
    return np.stack([1 - np.asarray(p), p], axis=-1)


def calibrated(rows, seed, share=0.5):
    """Classes with this share of the second, and the exact probabilities for equal shares."""
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < share).astype(int)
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


def test_estimated_shares_restore_calibration():
    y, p = calibrated(20_000, 0, share=0.1)
    shares = estimate_shares(p, np.full(2, 0.5))
    assert shares == pytest.approx([0.9, 0.1], abs=0.01)
    assert metrics.calibration_error(y, adjust(p, shares / 0.5), np.ones(len(y))) < 0.01
