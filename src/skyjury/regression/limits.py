"""Upper and lower limits on the target: what they say, given a normal prediction of it.

A row's `side` is -1 for an upper limit, 1 for a lower one and 0 for a detection. Its margin m is the distance
from the prediction to the limit in standard deviations, positive if the prediction obeys the limit, which
then has the probability Phi(m).
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfcx, log_ndtr, ndtri_exp

from skyjury.errors import InputError
from skyjury.regression.sample import Sample


def sides(limits: ArrayLike | None, rows: int) -> np.ndarray | None:
    """(rows,) from the signs "<", ">" and "". None if there is no limit."""
    if limits is None:
        return None
    signs = np.asarray(limits).astype(str)
    if signs.shape != (rows,) or not np.isin(signs, ["<", ">", ""]).all():
        raise InputError(f'limits must hold "<", ">" or "" for each of the {rows} rows.')
    side = (signs == ">").astype(int) - (signs == "<")
    return side if side.any() else None


def log_likelihood(residual: np.ndarray, std: np.ndarray, side: np.ndarray | None) -> np.ndarray:
    """The log density of each detection, and the log probability of each limit."""
    z = residual / std
    density = -(z**2 + np.log(2 * np.pi)) / 2 - np.log(std)
    return density if side is None else np.where(side, log_ndtr(-side * z), density)


def expected_residuals(z: np.ndarray, side: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The standardised residual and its square; for a limit, their means over the values that it allows."""
    if side is None:
        return z, z**2
    mean = side * _mills_ratio(-side * z)
    return np.where(side, mean, z), np.where(side, 1 + z * mean, z**2)


def drawn_residuals(z: np.ndarray, side: np.ndarray | None) -> np.ndarray:
    """The standardised residual; for a limit, a draw from the values that it allows."""
    if side is None:
        return z
    uniform = (0.5 + np.cumsum(side != 0) * (np.sqrt(5) - 1) / 2) % 1  # more even than random numbers
    return np.where(side, -side * ndtri_exp(np.log(uniform) + log_ndtr(-side * z)), z)


def within_detections(raw: Sample) -> Sample:
    """For a first fit that takes limits for values: none lies beyond the range of the detections."""
    values = raw.t[raw.detected]
    return replace(raw, t=raw.t.clip(values.min(), values.max())) if len(values) > 2 else raw


def censored_level(sample: Sample, mean: np.ndarray, variance: np.ndarray, level: float) -> float:
    """The likeliest level of the noise near `level`, given held-out predictions and their `variance`."""
    from scipy.optimize import minimize_scalar

    def misfit(change: float) -> float:
        std = np.sqrt(variance + sample.noise(level * np.exp(change)))
        return change**2 / 4 - log_likelihood(sample.t - mean, std, sample.side).sum()

    return level * float(np.exp(minimize_scalar(misfit, bounds=(-3, 3), options={"xatol": 0.01}).x))


def with_sites(sample: Sample, mean: np.ndarray, variance: np.ndarray, level: float) -> Sample:
    """Each limit as the noisy value that moves a held-out prediction's mean and variance as the limit does.

    These are the sites of expectation propagation.
    """
    if sample.side is None:
        return sample
    total = variance + sample.noise(level)
    margin = (sample.side * (mean - sample.t) / np.sqrt(total)).clip(-30, 30)
    ratio = _mills_ratio(margin)
    information = (ratio * (ratio + margin)).clip(1e-6, 1)  # as a fraction of a detection's
    value = mean + sample.side * np.sqrt(total) / (ratio + margin)
    extra = np.where(sample.side, total * (1 / information - 1) * sample.weight, 0)
    return replace(sample, t=np.where(sample.side, value, sample.t), known=sample.known + extra)


def with_draws(sample: Sample, mean: np.ndarray, variance: np.ndarray, level: float) -> Sample:
    """Each limit as a draw from the values that it allows. Unlike sites, draws scatter as detections do."""
    if sample.side is None:
        return sample
    std = np.sqrt(variance + sample.noise(level))
    z = drawn_residuals((sample.t - mean) / std, sample.side)
    return replace(sample, t=np.where(sample.side, mean + std * z, sample.t))


def _mills_ratio(margin: np.ndarray) -> np.ndarray:
    """phi(m) / Phi(m)."""
    return np.sqrt(2 / np.pi) / erfcx(-np.minimum(margin, 30) / np.sqrt(2))
