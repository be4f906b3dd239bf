"""Rows that were left without a label because they lie between the classes.

A fainter object is harder too, but its features say so, and its probabilities hold. One that its labellers
could not decide on was picked by something that the features do not show. If each class of such objects is
only a fraction s as far from the others, with the same scatter, the true log odds are s times the model's.
"""

import numpy as np
from scipy.special import entr, softmax

from skyjury.classification.combiners import log_votes
from skyjury.classification.priors import adjust, estimate_priors, selection_weights
from skyjury.learning.averages import mean_and_error

SEPARATIONS = np.arange(20, 3, -1) / 20
CLEARLY_CLOSER = 0.5  # a milder case cannot be told from selection on further features


def estimate_separation(
    X: np.ndarray,
    p: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    unlabelled: np.ndarray,
    theirs: np.ndarray,
) -> float:
    """The fraction s; or 1, unless the unlabelled rows are far harder than their features explain.

    `X`, `p`, `y` and `weight` are of held-out rows, and `theirs` the probabilities of the `unlabelled` ones.
    The held-out rows are weighted to the other class priors, and to the selection on the feature that makes
    them hardest. Their classes are then drawn together until their mean entropy is that of the unlabelled
    rows, less its standard error.
    """
    entropy, (wanted, error) = _entropy(p), mean_and_error(_entropy(theirs))

    def explained(weight: np.ndarray) -> bool:
        found, own_error = mean_and_error(entropy, weight)
        return wanted - found <= 3 * np.hypot(error, own_error)

    if explained(weight):
        return 1.0
    weight = weight * estimate_priors(X, p, y, weight, unlabelled, theirs).ratio[y]
    known = np.flatnonzero(np.isfinite(X).any(axis=0) & np.isfinite(unlabelled).any(axis=0))
    tried = (weight * selection_weights(X[:, j], weight, unlabelled[:, j]) for j in known)
    weight = max(tried, key=lambda one: np.average(entropy, weights=one), default=weight)
    if explained(weight):
        return 1.0
    scores = log_votes(p)
    means = np.array([np.average(scores[y == c], 0, weight[y == c]) for c in range(p.shape[1])])
    offsets = (means - means.mean(axis=0))[y]
    for separation in SEPARATIONS:
        closer = softmax(scores - (1 - separation) * offsets, axis=1)
        if np.average(_entropy(closer), weights=weight) >= wanted - error:
            break
    return float(separation) if separation <= CLEARLY_CLOSER else 1.0


def temper(p: np.ndarray, priors: np.ndarray, separation: float) -> np.ndarray:
    """Probabilities (..., classes) with their likelihoods raised to the power `separation`."""
    return adjust((p / priors) ** separation, priors)


def _entropy(p: np.ndarray) -> np.ndarray:
    return entr(p).sum(axis=1)
