"""TopPush (Li, Jin and Zhou 2014) and BaggingTopPush (Du et al. 2016, arXiv:1603.04544).

For examples p_i (m of them) and negatives q_j, TopPush finds the score w.x that minimises

    J(w) = lam |w|^2 / 2 + mean_i max(0, 1 + max_j w.q_j - w.p_i)^2

through its dual, over a >= 0, b >= 0 with sum a = sum b:

    g(a, b) = |v|^2 / (2 lam m) + sum_i (a_i^2 / 4 - a_i),    v = P'a - Q'b,    w = v / (lam m)
"""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skyjury.ranking.base import EXAMPLE, Ranker, Seed, draw_bags

ADDED = 100
"""The negatives that join the working set at a time."""


class Solution(NamedTuple):
    """For each bag: w, the duality gap J(w) + g / m as a fraction of J(w), and J(w)."""

    coef: np.ndarray
    gap: np.ndarray
    objective: np.ndarray


def project(x: np.ndarray, m: int) -> np.ndarray:
    """The nearest point to each row [a, b] with a >= 0, b >= 0 and sum a = sum b.

    It is a = max(a - c, 0), b = max(b + c, 0), where c is the root of f = sum a - sum b. That function is
    piecewise linear and falls, with a bend at each a_i and each -b_j.
    """
    sign = np.where(np.arange(x.shape[1]) < m, 1, -1).astype(x.dtype)
    bends = x * sign
    order = np.argsort(bends, axis=1)
    rows = np.arange(len(x))
    bends, is_a = bends[rows[:, None], order], order < m
    # Just past bend k, f(c) = total - active * c: an a has dropped out there, or a b has come in.
    total = x[:, :m].sum(axis=1, keepdims=True) + np.cumsum(np.where(is_a, -bends, bends), axis=1)
    active = m + np.cumsum(np.where(is_a, -1, 1).astype(x.dtype), axis=1)
    last = (total > active * bends).sum(axis=1) - 1
    root = np.where(last < 0, x[:, :m].mean(axis=1), total[rows, last] / active[rows, last].clip(1))
    root = np.where((last >= 0) & (active[rows, last] == 0), bends[rows, last], root)
    return np.maximum(x - root[:, None] * sign, 0)


def solve(P: np.ndarray, Q: np.ndarray, lam: float, *, tol: float, max_iter: int) -> Solution:
    """Solve the dual for examples P (m, d) against every bag of Q (bags, K, d) at once.

    Accelerated projected gradient, with a step for each bag found by backtracking, and with restarts. A bag
    leaves the work when its gap is below `tol`.
    """
    m, bags = len(P), len(Q)
    centre = P.mean(axis=0)  # any shift leaves v alone, as sum a = sum b; this one allows the longest steps
    Z = np.concatenate([np.broadcast_to(P - centre, (bags, *P.shape)), centre - Q], axis=1)
    result = Solution(np.zeros((bags, P.shape[1])), np.ones(bags), np.ones(bags))
    x = np.zeros(Z.shape[:2], Z.dtype)  # [a, b]
    margin = np.zeros_like(x)  # Z w at x. It is linear in x, so the momentum step needs no product
    ahead, margin_ahead = x, margin
    curvature, age, working = np.ones(bags, Z.dtype), np.zeros(bags, Z.dtype), np.arange(bags)
    for _ in range(max_iter):
        slope = margin_ahead.copy()
        slope[:, :m] += ahead[:, :m] / 2 - 1
        new = project(ahead - slope / curvature[:, None], m)
        w = (new[:, None] @ Z)[:, 0] / (lam * m)
        new_margin = (Z @ w[..., None])[..., 0]

        a, penalty = new[:, :m], lam * _dot(w, w) / 2
        loss = np.maximum(1 - new_margin[:, m:].min(axis=1, keepdims=True) - new_margin[:, :m], 0)
        objective = penalty + _dot(loss, loss) / m
        dual = penalty + (a * (a / 4 - 1)).sum(axis=1) / m
        better = objective < result.objective[working]  # than the best so far, which starts as w = 0
        result.coef[working[better]], result.objective[working[better]] = w[better], objective[better]
        result.gap[working] = gap = 1 + dual / result.objective[working]

        # g is quadratic, so its curvature along the step is known exactly. Too long a step is taken back.
        step = new - ahead
        met = (_dot(step, new_margin - margin_ahead) + _dot(step[:, :m], step[:, :m]) / 2) / (
            _dot(step, step) + 1e-30
        )
        taken = (met <= curvature)[:, None]
        curvature = np.where(taken[:, 0], 0.9 * curvature, 2 * curvature).clip(1e-3)
        age = np.where(taken[:, 0], np.where(_dot(step, new - x) < 0, 0, age + 1), age)
        momentum = (age / (age + 3))[:, None]
        ahead = np.where(taken, new + momentum * (new - x), ahead)
        margin_ahead = np.where(taken, new_margin + momentum * (new_margin - margin), margin_ahead)
        x, margin = np.where(taken, new, x), np.where(taken, new_margin, margin)

        left = gap > tol
        if result.gap.mean() <= tol:
            break
        if left.mean() < 0.8:
            state = (Z, x, margin, ahead, margin_ahead, curvature, age, working)
            Z, x, margin, ahead, margin_ahead, curvature, age, working = (part[left] for part in state)
    return result


def solve_by_working_set(P: np.ndarray, Q: np.ndarray, lam: float, *, tol: float, max_iter: int) -> Solution:
    """As `solve`, against one large set of negatives Q (n, d).

    Only the top negatives bear on w. So it is solved for a few of them, and those that then score higher
    join them, until there are none. The objective and the gap are by then those of all of Q.
    """
    working, scores = np.arange(0), Q @ (P.mean(axis=0) - Q.mean(axis=0))
    while len(above := np.flatnonzero(scores > scores[working].max(initial=-np.inf) + 1e-12)):
        working = np.r_[working, above[np.argpartition(-scores[above], min(ADDED, len(above)) - 1)[:ADDED]]]
        found = solve(P, Q[working][None], lam, tol=tol, max_iter=max_iter)
        scores = Q @ found.coef[0]
    return found


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", a, b)


class TopPush(Ranker):
    """A linear score that pushes the examples above the highest of all the other rows.

    Parameters
    ----------
    lam
        The weight of the penalty on w.
    tol
        The duality gap, as a fraction of the objective, at which to stop.
    max_iter
        The most steps to take for each working set of negatives.

    Attributes
    ----------
    coef_
        w, of shape (features,).
    gap_
        The duality gap as a fraction of the objective.
    """

    def __init__(self, *, lam: float = 1.0, tol: float = 1e-8, max_iter: int = 20_000) -> None:
        self.lam = lam
        self.tol = tol
        self.max_iter = max_iter

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        X = X.astype(np.float64)
        others = X if (y == EXAMPLE).all() else X[y != EXAMPLE]
        found = solve_by_working_set(X[y == EXAMPLE], others, self.lam, tol=self.tol, max_iter=self.max_iter)
        self.coef_, self.gap_ = found.coef[0], found.gap[0]
        if self.gap_ > self.tol:
            message = f"TopPush stopped with a gap of {self.gap_:.2g}. Scale X down, or raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _score(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_


class BaggingTopPush(Ranker):
    """The mean of `bags` (T) TopPush scores, each against `bag_size` (K) rows drawn from the pool.

    `lam` is in units of the pool's total variance, so it does not depend on the scale of X.

    Parameters
    ----------
    bags
        How many bags are drawn from the pool.
    bag_size
        The rows of the pool in a bag. Up to half as many rejected rows join them.
    lam
        The weight of the penalty on w.
    tol
        The duality gap, as a fraction of the objective, at which to stop.
    max_iter
        The most steps to take.
    random_state
        Fixes the bags.

    Attributes
    ----------
    coef_
        The mean w, of shape (features,).
    empty_bags_
        How many bags have a best w of 0, because the mean of the examples lies inside them, as it does
        when they hold hidden positives.
    """

    def __init__(
        self,
        *,
        bags: int = 200,
        bag_size: int = 30,
        lam: float = 1.0,
        tol: float = 1e-3,
        max_iter: int = 1000,
        random_state: Seed = 0,
    ) -> None:
        self.bags = bags
        self.bag_size = bag_size
        self.lam = lam
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        P, Q = X[y == EXAMPLE], X[draw_bags(y, self.bags, self.bag_size, self.random_state)]
        sample = Q.reshape(-1, X.shape[1])[:2000]
        centre, scale = P.mean(axis=0), np.sqrt(sample.var(axis=0).sum()) or 1.0
        P, Q = (((rows - centre) / scale).astype(np.float32) for rows in (P, Q))
        found = solve(P, Q, self.lam, tol=self.tol, max_iter=self.max_iter)
        self.coef_ = found.coef.mean(axis=0) / scale
        self.gaps_ = found.gap
        self.empty_bags_ = int((found.objective > 1 - self.tol).sum())

    def _score(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_
