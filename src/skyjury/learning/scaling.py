"""Inputs of order one for the smooth members, whatever the columns' units and outliers."""

from typing import Self

import numpy as np

from skyjury.storable import storable

SAMPLE = 50_000  # rows that are enough for medians and covariances


def thin(X: np.ndarray, most: int = SAMPLE) -> np.ndarray:
    """At most `most` rows, evenly spread."""
    return X[:: -(-len(X) // most)]


def centre_and_scale(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median and a robust standard deviation that is never zero. NaN is ignored."""
    X = np.where(np.isnan(X).all(axis=0), 0, thin(X)).astype(np.float64)
    low, centre, high = np.nanpercentile(X, [16, 50, 84], axis=0) if X.size else np.empty((3, 0))
    scale = np.where(high > low, (high - low) / 2, np.nanmax(X, axis=0) - np.nanmin(X, axis=0))
    return centre, np.where(scale > 0, scale, 1)


@storable
class SoftScaler:
    """Centre and scale robustly, compress the tails with asinh, and optionally decorrelate.

    A gap (NaN) becomes the column's median. The result is float32.
    """

    def __init__(self, *, whiten: bool = True, knee: float = 3.0) -> None:
        self.whiten = whiten
        self.knee = knee

    def fit(self, X: np.ndarray) -> Self:
        self.centre_, self.scale_ = centre_and_scale(X)
        self.rotation_ = None
        if self.whiten and len(X) > 1:
            values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(self.transform(thin(X)).T)))
            # The floor keeps directions with next to no variance from being blown up; few rows raise it.
            floor = 0.01 + X.shape[1] / len(X)
            self.rotation_ = ((vectors / np.sqrt(values.clip(0) + floor)) @ vectors.T).astype(np.float32)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        x = ((X - self.centre_) / (self.knee * self.scale_)).clip(-1e6, 1e6).astype(np.float32)
        x[np.isnan(x)] = 0
        x = np.copysign(self.knee * np.log(np.abs(x) + np.sqrt(x * x + 1)), x)  # np.arcsinh is far slower
        return x if self.rotation_ is None else x @ self.rotation_
