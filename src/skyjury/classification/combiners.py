"""Ways to turn the members' probabilities, (rows, members, classes), into one answer, (rows, classes).

Each is fitted on out-of-fold probabilities and class numbers. Its `weights_` say how much each member counts,
and `needed_` which members must be run at all: `predict_proba` takes the probabilities of those alone.
"""

from itertools import compress
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone

from skyjury.classification.base import aligned_probabilities
from skyjury.classification.metrics import losses
from skyjury.learning.folds import fit_rows
from skyjury.learning.simplex import simplex_weights
from skyjury.storage.schema import stored

FLOOR = 1e-6  # the least probability that a member is taken to mean
FEW_ROWS = 5000  # up to which every member is kept, as a hedge against rows unlike these


class Combiner(BaseEstimator):
    """What the combiners have in common."""

    def fit(self, votes: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> Self:
        """Learn from out-of-fold answers.

        Parameters
        ----------
        votes
            Shape (rows, members, classes): the members' probabilities.
        y
            Shape (rows,): class numbers, from 0.
        sample_weight
            Shape (rows,). The sum counts as the number of rows.

        Returns
        -------
        self
            With each member's `weights_`, and whether it is `needed_`.
        """
        raise NotImplementedError

    def predict_proba(self, votes: np.ndarray) -> np.ndarray:
        """Combine the members' answers.

        Parameters
        ----------
        votes
            Shape (rows, members, classes): the probabilities of the members that are `needed_`.

        Returns
        -------
        numpy.ndarray
            Shape (rows, classes).
        """
        raise NotImplementedError


def log_votes(votes: np.ndarray, floor: float = FLOOR) -> np.ndarray:
    return np.log(votes.clip(floor))


def spread(votes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """(rows, classes): the standard deviation of two or more members' probabilities, by their weights."""
    even = np.full(votes.shape[1], 1 / votes.shape[1])
    weights = even if weights is None else weights + 0.01 * even  # one member alone has no spread
    weights = weights / weights.sum()
    offsets = votes - np.einsum("m,nmk->nk", weights, votes)[:, None]
    return np.sqrt(np.einsum("m,nmk->nk", weights, offsets**2) / (1 - weights @ weights))


def fit_pool(
    scores: np.ndarray, y: np.ndarray, weight: np.ndarray, bias_precision: float = 20.0
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes a >= 0 and class biases b that minimise the log loss of softmax(sum_m a_m scores_m + b).

    `scores` is (rows, members, classes). A Gaussian prior draws the slopes weakly to a sum of one, which
    keeps them finite when the classes separate, and firmly to each other, since few rows cannot tell
    similar members apart. It holds the biases near zero, where members that give probabilities have them.
    """
    from scipy.optimize import lsq_linear

    rows, members, classes = scores.shape
    # Rows last, since NumPy is slow to reduce over a short last axis.
    scores = np.ascontiguousarray((scores - scores.mean(axis=2, keepdims=True)).transpose(1, 2, 0), "f8")
    start = np.concatenate([np.full(members, 1 / members), np.zeros(classes)])
    precision = bias_precision * np.eye(members + classes)
    precision[:members, :members] = 2 + 30 * (np.eye(members) - 1 / members)

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss with the prior, and the probabilities."""
        logits = np.tensordot(parameters[:members], scores, 1) + parameters[members:, None]
        logits -= logits.max(axis=0)
        odds, change = np.exp(logits.clip(-100)), parameters - start  # subnormal numbers are slow
        norm = odds.sum(axis=0)
        return weight @ (
            np.log(norm) - logits[y, np.arange(rows)]
        ) + change @ precision @ change / 2, odds / norm

    # Newton's method within the bounds. Similar members make the problem too ill-conditioned for L-BFGS.
    best, (loss, p) = start, objective(start)
    least = np.concatenate([np.zeros(members), np.full(classes, -np.inf)])
    for _ in range(50):
        gradient, hessian = _derivatives(scores, y, weight, p)
        gradient, root = gradient + precision @ (best - start), np.linalg.cholesky(hessian + precision)
        step = lsq_linear(root.T, -np.linalg.solve(root, gradient), (least - best, np.inf), method="bvls").x
        if -gradient @ step < 1e-10 * weight.sum():
            break
        while (tried := objective(best + step))[0] > loss and np.abs(step).max() > 1e-9:
            step /= 2
        best, (loss, p) = best + step, tried
    return np.where(best[:members] > 1e-9, best[:members], 0), best[members:]


def _derivatives(
    scores: np.ndarray, y: np.ndarray, weight: np.ndarray, p: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The log loss's gradient and Hessian in the slopes and biases. `scores` is (members, classes, rows)."""
    offsets, mass = scores - np.einsum("mkn,kn->mn", scores, p)[:, None], p * weight
    weighted, totals = offsets * mass, mass.sum(axis=1)
    gradient = [-offsets[:, y, np.arange(len(y))] @ weight, totals - np.bincount(y, weight, len(p))]
    slopes, mixed = (
        weighted.reshape(len(scores), -1) @ offsets.reshape(len(scores), -1).T,
        weighted.sum(axis=2),
    )
    return np.concatenate(gradient), np.block([[slopes, mixed], [mixed.T, np.diag(totals) - mass @ p.T]])


@stored("calibrated-vote", 2, "tolerance floor_ slopes_ bias_ weights_ needed_")
class CalibratedVote(Combiner):
    """p proportional to exp(b) prod_m p_m^a_m: weights, temperature and class biases in one convex fit.

    Parameters
    ----------
    tolerance
        A member is dropped, to save its time at prediction, if the log loss without it rises by less than
        this fraction, even at the upper end of its error bar. Up to 5,000 rows, one is dropped only if it
        makes no difference at all. Two always stay.
    """

    def __init__(self, tolerance: float = 0.01) -> None:
        self.tolerance = tolerance

    def fit(self, votes: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> Self:
        self.floor_ = FLOOR
        scores, fraction = log_votes(votes), sample_weight / sample_weight.sum()

        def pool(members: list[int]) -> _Pool:
            slopes, bias = fit_pool(scores[:, members], y, sample_weight)
            if slopes.any() and not slopes.all():
                return pool(list(compress(members, slopes)))
            return _Pool(members, slopes, bias, losses(y, pooled(slopes, bias, scores[:, members])))

        def rise(fewer: _Pool) -> float:
            change = fewer.losses - everyone.losses
            return fraction @ change + np.sqrt(
                fraction @ (change - fraction @ change) ** 2 / sample_weight.sum()
            )

        tolerance = self.tolerance if sample_weight.sum() > FEW_ROWS else 1e-4
        kept = everyone = pool(list(range(votes.shape[1])))
        while len(kept.members) > 1:
            fewer = min((pool([m for m in kept.members if m != left]) for left in kept.members), key=rise)
            if rise(fewer) > tolerance * (fraction @ everyone.losses):
                break
            kept = fewer
        if len(kept.members) == 1 < votes.shape[1]:  # the next best stays without weight, to give a `spread`
            others = [m for m in range(votes.shape[1]) if m not in kept.members]
            members = sorted([*kept.members, min(others, key=lambda m: fraction @ pool([m]).losses)])
            kept = kept._replace(members=members, slopes=np.isin(members, kept.members) * kept.slopes)
        self.slopes_, self.bias_, self.weights_ = kept.slopes, kept.bias, np.zeros(votes.shape[1])
        self.needed_ = np.isin(np.arange(votes.shape[1]), kept.members)
        self.weights_[self.needed_] = kept.slopes / (kept.slopes.sum() or 1)
        return self

    def predict_proba(self, votes: np.ndarray) -> np.ndarray:
        return pooled(self.slopes_, self.bias_, log_votes(votes, self.floor_))


class _Pool(NamedTuple):
    members: list[int]
    slopes: np.ndarray
    bias: np.ndarray
    losses: np.ndarray


def pooled(slopes: np.ndarray, bias: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The probabilities of `fit_pool`'s result."""
    # With the rows adjacent in memory: NumPy is slow to reduce over a short last axis.
    return softmax(np.einsum("m,nmk->nk", slopes, scores, order="F") + bias, axis=1)


@stored("soft-vote", 1, "weights_ needed_")
class SoftVote(Combiner):
    """p = sum_m w_m p_m, with the weights on the simplex that minimise the log loss."""

    def fit(self, votes: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> Self:
        right, fraction = votes[np.arange(len(y)), :, y].clip(FLOOR), sample_weight / sample_weight.sum()

        def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
            mixed = right @ weights
            return -fraction @ np.log(mixed), -(fraction / mixed) @ right

        self.weights_ = simplex_weights(objective, votes.shape[1])
        self.needed_ = np.ones(votes.shape[1], dtype=bool)  # one without weight still has a say in verdicts
        return self

    def predict_proba(self, votes: np.ndarray) -> np.ndarray:
        return np.einsum("m,nmk->nk", self.weights_, votes)


@stored("classifier-stack", 1, "estimator estimator_ weights_ needed_")
class Stack(Combiner):
    """Any classifier, with the members' probabilities as its features (Wolpert 1992)."""

    def __init__(self, estimator: BaseEstimator) -> None:
        self.estimator = estimator

    def fit(self, votes: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> Self:
        self.estimator_ = fit_rows(
            clone(self.estimator), _side_by_side(votes), y, sample_weight=sample_weight
        )
        self.weights_, self.needed_ = None, np.ones(votes.shape[1], dtype=bool)
        return self

    def predict_proba(self, votes: np.ndarray) -> np.ndarray:
        return aligned_probabilities(self.estimator_, _side_by_side(votes), votes.shape[2])


def _side_by_side(votes: np.ndarray) -> np.ndarray:
    return votes[:, :, 1] if votes.shape[2] == 2 else votes.reshape(len(votes), -1)
