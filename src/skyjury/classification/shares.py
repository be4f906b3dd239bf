"""Probabilities for a survey whose class shares differ from the training set's.

After Saerens, Latinne and Decaestecker (2002). It assumes that each class looks the same in both.
"""

import numpy as np


def adjust(probabilities: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    """Bayes' rule on (..., classes), where `ratio` is each class's share in the survey over training."""
    scaled = probabilities * ratio
    return scaled / scaled.sum(axis=-1, keepdims=True)


def estimate_shares(probabilities: np.ndarray, training_shares: np.ndarray) -> np.ndarray:
    """The likeliest shares of unlabelled rows with these probabilities, by expectation-maximisation.

    Half a row of each class is added, so that no share reaches zero.
    """
    likelihood, shares = probabilities / training_shares, training_shares
    for _ in range(2000):
        counts = shares * ((1 / (likelihood @ shares)) @ likelihood) + 0.5
        before, shares = shares, counts / counts.sum()
        if np.abs(shares - before).max() < 1e-7:
            break
    return shares
