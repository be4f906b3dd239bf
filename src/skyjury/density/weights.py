"""The members' weights: constant (Musetti and Izbicki 2020, eq. 2.1), or varying with the features.

Row i adds a'B_i a - 2a'b_i to the CDE loss, where B_i holds the integrals of f_k f_l and b_i the members'
densities at the true redshift. So no density is needed again once these are known.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skyjury.learning.blocks import chunks
from skyjury.learning.network import log_softmax
from skyjury.learning.scaling import Scaler
from skyjury.learning.simplex import NEGLIGIBLE, quadratic_weights
from skyjury.storage.schema import stored

PENALTY = 12  # on the squares of its coefficients
CACHED_ROWS = 512  # whose monomials stay in a core's cache


@stored("density-weights", 2, "base scaler gate paired")
@dataclass
class Weights:
    """The constant weights `base`, or with a gate, softmax(log base + a quadratic in the features)."""

    base: np.ndarray
    scaler: Scaler | None = None
    gate: np.ndarray | None = None  # (monomials, members)
    paired: int = 16  # the leading features, whose products the gate sees too

    @classmethod
    def constant(cls, B: np.ndarray, b: np.ndarray, weight: np.ndarray, tolerance: float = 0.0) -> Self:
        """Members are dropped, to save their time, while the loss rises by under `tolerance` of itself."""
        B, b = np.average(B, axis=0, weights=weight), np.average(b, axis=0, weights=weight)

        def among(members: np.ndarray) -> tuple[float, np.ndarray]:
            a = np.zeros(len(b))
            a[members] = quadratic_weights(B[np.ix_(members, members)], b[members])
            return a @ B @ a - 2 * a @ b, a

        least, kept = among(np.arange(len(b)))
        while tolerance and len(used := np.flatnonzero(kept)) > 1:
            loss, fewer = min((among(used[used != one]) for one in used), key=lambda found: found[0])
            if loss > least + tolerance * abs(least):
                break
            kept = fewer
        return cls(kept)

    @classmethod
    def gated(cls, B: np.ndarray, b: np.ndarray, weight: np.ndarray, X: np.ndarray) -> Self:
        """A Gaussian prior on the gate's coefficients shrinks it toward the constant weights."""
        from scipy.optimize import minimize

        base, scaler = cls.constant(B, b, weight).base + 0.02, Scaler.robust(X)
        monomials = _monomials(scaler.transform(X), cls.paired)
        # In units of the typical loss, each row counts about as one term of a log likelihood does.
        scale = (weight / weight.mean() / np.average(b.max(axis=1) + 1e-9, weights=weight))[:, None]

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            logits = monomials @ flat.reshape(-1, len(base)).astype(np.float32)
            a = np.exp(log_softmax(np, np.log(base) + logits))
            mixed = np.einsum("ikl,il->ik", B, a)
            slope = 2 * scale * (mixed - b)
            slope = a * (slope - np.sum(a * slope, axis=1, keepdims=True))
            gradient = (monomials.T @ slope.astype(np.float32)).ravel()
            return np.sum(scale * a * (mixed - 2 * b)) + PENALTY * flat @ flat, gradient + 2 * PENALTY * flat

        start = np.zeros(monomials.shape[1] * len(base))
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 25}).x
        return cls(base, scaler, found.reshape(-1, len(base)).astype(np.float32))

    def at(self, X: np.ndarray) -> np.ndarray:
        """float32 weights (rows, members)."""
        if self.scaler is None:
            return np.tile((self.base / self.base.sum()).astype(np.float32), (len(X), 1))
        x = self.scaler.transform(X)
        parts = [_monomials(x[at], self.paired) @ self.gate for at in chunks(max(len(x), 1), CACHED_ROWS)]
        return np.exp(
            log_softmax(np, np.log(self.base, dtype=np.float32) + np.asfortranarray(np.concatenate(parts)))
        )

    def losses(self, B: np.ndarray, b: np.ndarray, X: np.ndarray) -> np.ndarray:
        """Each row's CDE loss."""
        a = self.at(X)
        return np.sum(a * (np.einsum("ikl,il->ik", B, a) - 2 * b), axis=1)

    def pruned(self, X: np.ndarray) -> tuple[Self, np.ndarray]:
        """Without the members that have next to no weight on the rows `X`, and the numbers of the others."""
        kept = np.flatnonzero(self.at(X).mean(axis=0) >= 0.99 * NEGLIGIBLE)
        return replace(
            self, base=self.base[kept], gate=None if self.gate is None else self.gate[:, kept]
        ), kept


def _monomials(x: np.ndarray, paired: int) -> np.ndarray:
    first, second = np.triu_indices(min(x.shape[1], paired))
    columns = np.ascontiguousarray(x.T)
    return np.vstack([np.ones((1, len(x)), x.dtype), columns, 0.3 * columns[first] * columns[second]]).T
