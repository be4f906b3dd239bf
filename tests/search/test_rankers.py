"""The rankers on arrays: against direct solutions, against scikit-learn, and against known truth."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import brentq, minimize
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score
from sklearn.svm import OneClassSVM
from sklearn.utils.estimator_checks import check_estimator

from skyjury.ranking import toppush
from skyjury.ranking.base import draw_bags
from skyjury.ranking.diffusion import ManifoldRanking
from skyjury.ranking.geometry import neighbour_graph
from skyjury.ranking.jury import JuryRanker
from skyjury.ranking.kernel import KernelRanker, SmoothedKernelRanker
from skyjury.ranking.members import MEMBERS
from skyjury.ranking.metrics import average_precision, positives_at_top, precision_at
from skyjury.ranking.svm import OneClassSvm
from skyjury.ranking.toppush import BaggingTopPush, TopPush, project, solve


def clump(rows=600, rare=40, shift=5.0, seed=0):
    """A crowd, and a rare class apart from it in two of six features. Its first five are the examples."""
    X = np.random.default_rng(seed).normal(size=(rows, 6))
    X[:rare, :2] = X[:rare, :2] / 2 + shift / np.sqrt(2)
    return X, (np.arange(rows) < 5).astype(int), np.arange(rows) < rare


def primal(P, Q, lam):
    """TopPush as a smooth problem in w and the top negative's score."""
    found = minimize(
        lambda v: lam * v[:-1] @ v[:-1] / 2 + np.mean(np.maximum(0, 1 + v[-1] - P @ v[:-1]) ** 2),
        np.zeros(P.shape[1] + 1),
        constraints={"type": "ineq", "fun": lambda v: v[-1] - Q @ v[:-1]},
        method="SLSQP",
        options={"ftol": 1e-14, "maxiter": 500},
    )
    return found.x[:-1]


@pytest.mark.parametrize("lam", [0.05, 1.0, 10.0])
def test_toppush_equals_the_primal_solution(lam):
    X, y, _ = clump(60, 5, 3.0)
    model = TopPush(lam=lam, tol=1e-12).fit(X, y)
    np.testing.assert_allclose(model.coef_, primal(X[:5], X[5:], lam), atol=1e-5)


def test_a_working_set_gives_the_solution_for_all_negatives(monkeypatch):
    monkeypatch.setattr(toppush, "ADDED", 2)
    X, y, _ = clump(2000, 5, 6.0)
    whole = solve(X[:5], X[None, 5:], 0.1, tol=1e-10, max_iter=10_000).coef[0]
    assert np.linalg.norm(whole) > 0.3
    np.testing.assert_allclose(TopPush(lam=0.1, tol=1e-10).fit(X, y).coef_, whole, atol=1e-4)


def test_bags_solved_together_equal_bags_solved_alone():
    X, *_ = clump(125, 5, 3.0)
    Q = X[5:].reshape(6, 20, 6)
    together = solve(X[:5], Q, 0.5, tol=1e-11, max_iter=10_000)
    np.testing.assert_allclose(together.coef, [primal(X[:5], bag, 0.5) for bag in Q], atol=1e-4)


@given(arrays(float, st.integers(2, 12), elements=st.floats(-5, 5)), st.integers(1, 11))
def test_projection_equals_a_root_search(x, m):
    m = min(m, len(x) - 1)
    c = brentq(lambda c: (x[:m] - c).clip(0).sum() - (x[m:] + c).clip(0).sum(), -6, 6, xtol=1e-13)
    np.testing.assert_allclose(project(x[None], m)[0], np.r_[x[:m] - c, x[m:] + c].clip(0), atol=1e-9)


def test_bags_that_enclose_the_examples_are_counted():
    X, y, _ = clump(rare=5, shift=8)
    assert BaggingTopPush(bags=20).fit(X, y).empty_bags_ == 0
    X[:5] /= 1000
    assert BaggingTopPush(bags=20, bag_size=200).fit(X, y).empty_bags_ == 20


def test_bags_hold_no_example_and_every_rejected_row():
    y = np.repeat([1, -1, 0], [3, 2, 20])
    bags = draw_bags(y, 4, 5, 0)
    assert sorted(bags[:, :5].ravel()) == list(range(5, 25))
    assert (np.sort(bags[:, 5:]) == [3, 4]).all()


def test_manifold_ranking_equals_the_closed_form():
    X, y, _ = clump(150)
    model = ManifoldRanking(alpha=0.8, steps=100).fit(X, y)
    direct = np.linalg.solve(np.eye(150) - 0.8 * neighbour_graph(X, 10).toarray(), y)
    np.testing.assert_allclose(model.decision_function(X), direct, atol=1e-4)


def test_pooled_support_vectors_give_scikit_learns_scores():
    X, y, _ = clump()
    theirs = OneClassSVM(gamma=1 / X.var(axis=0).sum()).fit(X[:5]).decision_function(X)
    np.testing.assert_allclose(OneClassSvm().fit(X, y).decision_function(X), theirs, atol=2e-3)


@pytest.mark.parametrize("name", MEMBERS)
def test_each_member_finds_a_clump_on_any_scale(name):
    X, y, truth = clump(rare=5 if name == "toppush" else 40)  # hidden positives defeat TopPush without bags
    factor = 1 if name == "toppush" else 1e-6
    new, _, truth = clump(seed=1)
    scores = MEMBERS[name]().fit(X * factor + 3, y).decision_function(new * factor + 3)
    assert average_precision_score(truth, scores) > 0.7


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", sorted({*MEMBERS, "jury"} - {"local-kernel", "diffusion"}))
def test_scikit_learns_checks(name):
    """Each class once: the two members left out differ from others in their settings only."""
    ranker = (
        JuryRanker([("a", KernelRanker()), ("b", ManifoldRanking())], cv=2)
        if name == "jury"
        else MEMBERS[name]()
    )
    quick = {"bags": 2, "max_iter": 20}
    check_estimator(ranker.set_params(**{k: v for k, v in quick.items() if k in ranker.get_params()}))


def test_a_shortlist_changes_neither_the_top_nor_the_estimate_much():
    X, y, truth = clump(3000, shift=3.5)
    whole, short = (JuryRanker(shortlist=size).fit(X, y) for size in (3000, 400))
    precision = [average_precision_score(truth[5:], jury.scores_[5:]) for jury in (whole, short)]
    assert precision[0] > 0.4 and precision[1] > precision[0] - 0.08
    np.testing.assert_allclose(np.log(short.left_out_ranks_ + 10), np.log(whole.left_out_ranks_ + 10), atol=1)


def test_left_out_ranks_are_at_chance_when_the_examples_share_nothing():
    """Each example is there twice, so only hiding both together keeps the estimate honest."""
    X = np.random.default_rng(0).normal(size=(500, 6))
    X[10:20], y = X[:10], (np.arange(500) < 20).astype(int)
    assert np.median(JuryRanker().fit(X, y, groups=np.tile(np.arange(10), 2)).left_out_ranks_) > 120


def test_a_member_that_recovers_nothing_gets_less_weight():
    class Contrary(KernelRanker):
        def _score(self, X):
            return -super()._score(X)

    X, y, truth = clump()
    forest = RandomForestClassifier(10)
    jury = JuryRanker([("kernel", KernelRanker()), ("contrary", Contrary()), ("forest", forest)]).fit(X, y)
    assert jury.weights_[1] < jury.weights_[0] / 2
    assert average_precision_score(truth[5:], jury.scores_[5:]) > 0.9


def test_rejected_rows_push_their_like_down():
    X, y, _ = clump()
    X[40:80] = X[:40] + np.array([0, 0, 2.5, 0, 0, 0])  # impostors, alike in the features that mark the class
    X[:5, 2] = 0.8

    def impostors(y):
        return np.isin(45 + np.argsort(-JuryRanker().fit(X, y).scores_[45:])[:1000], np.arange(55, 80))

    before = impostors(y)
    y[40:55] = -1
    assert np.flatnonzero(impostors(y)).mean() > np.flatnonzero(before).mean() + 10


def test_isolation_finds_a_class_that_has_nothing_else_in_common():
    X, y, truth = np.random.default_rng(0).normal(size=(600, 30)), np.arange(600) < 5, np.arange(600) < 30
    X[truth] *= 1.8
    found = [
        average_precision_score(
            truth[5:], SmoothedKernelRanker(isolation_weight=weight).fit(X, y).scores_[5:]
        )
        for weight in (0, 0.2)
    ]
    assert found[0] < 0.3 and found[1] > 0.8


def test_metrics():
    found = np.array([1, 1, 0, 1, 0], bool)
    assert average_precision(found) == pytest.approx(average_precision_score(found, -np.arange(5)))
    assert average_precision(found, 4) == pytest.approx(2.75 / 4)
    assert (precision_at(found, 4), positives_at_top(found), positives_at_top(~found)) == (0.75, 2, 0)


def test_a_graph_of_too_many_rows_is_refused_at_once():
    with pytest.raises(ValueError, match="at most 100,000 rows"):
        MEMBERS["diffusion"]().fit(np.zeros((100_001, 2)), np.arange(100_001) < 5)
