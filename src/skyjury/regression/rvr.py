"""Relevance vector regression: one prior variance for each basis function, most of them zero.

Tipping (2001), Journal of Machine Learning Research 1, 211, with the one-function-at-a-time search of Tipping
and Faul (2003).
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from skyjury.regression.basis import Basis
from skyjury.regression.eigenbasis import Eigenbasis
from skyjury.regression.evidence import QUIETEST, LinearPosterior
from skyjury.regression.guarded import GUARDED_FIELDS, GuardedRegressor
from skyjury.regression.pilot import MOST_WIDTHS
from skyjury.regression.published import MOST_CENTRES, PUBLISHED_FIELDS, PublishedRegressor
from skyjury.regression.sample import Sample
from skyjury.storage.schema import stored

MOST_STEPS = 1500
LOOSEST = 1e13  # a larger prior variance would be lost in the rounding of the Gram matrix
TOLERANCE = 1e-2  # of the log evidence


def solve_rvr(gram: np.ndarray, rows: int, scale: float | None = None) -> LinearPosterior:
    """Climb the evidence, given the Gram matrix (m + 1, m + 1) of a whitened design with y as last column.

    For a column, let a = phi' G^-1 phi and q = phi' G^-1 y, with G the covariance of y without it. Its best
    prior variance is (q^2 - a) / a^2, or zero if that is negative. Each step sets the variance that gains
    most. Variances are kept in units of the noise `scale`, so an unknown scale has a closed form. It would
    collapse if the columns could interpolate, so no more than half as many as rows are then taken.
    """
    norm = np.sqrt(gram.diagonal()).clip(1e-150)
    norm[-1] = 1
    gram = gram / norm / norm[:, None]
    own, variance = gram.diagonal()[:-1], np.zeros(len(gram) - 1)
    for step in range(MOST_STEPS + 1):
        active = variance.nonzero()[0]
        prior, across = variance[active], gram[active]
        root = _inverse_factor(across[:, active], 1 / prior)
        explained = root @ across
        squares = np.einsum("ij,ij->j", explained, explained)
        misfit, weights = gram[-1, -1] - squares[-1], explained[:, -1] @ root
        noise = scale or max(misfit / rows, QUIETEST)

        a = own - squares[:-1]
        q = (gram[-1] - explained[:, -1] @ explained)[:-1]
        q[a < 1e-10] = 0  # the active columns span this one
        if 2 * len(active) >= rows and scale is None:
            q[:] = 0
        posterior = np.einsum("ij,ij->j", root, root)
        a[active], q[active] = 1 / posterior - 1 / prior, weights / posterior
        np.maximum(a, 1e-10, out=a)
        ratio = q * q / (noise * a)
        best, now = np.maximum(ratio, 1), 1 + variance * a
        twice_gain = best - np.log(best / now) - 1 - ratio * (1 - 1 / now)
        j = twice_gain.argmax()
        if twice_gain[j] < 2 * TOLERANCE or step == MOST_STEPS:
            break
        # The other active variances take a step of MacKay's fixed-point rule, which spares most single steps.
        moved = prior * (ratio / now)[active]
        variance[active] = np.where(moved * a[active] > 0.01, moved, 0).clip(max=LOOSEST)
        variance[j] = min((best[j] - 1) / a[j], LOOSEST)

    all_weights, all_root = np.zeros(len(own)), np.zeros((len(own), len(active)))
    all_weights[active] = weights / norm[active]
    all_root[active] = root.T * np.sqrt(noise) / norm[active, None]
    gain = squares[-1] / noise / 2 + np.log(root.diagonal() / np.sqrt(prior)).sum()
    return LinearPosterior(all_weights, all_root, float(noise), float(gain))


def _inverse_factor(hessian: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """L^-1, where L L' = hessian + diag(precision)."""
    if not len(hessian):
        return hessian
    hessian.flat[:: len(hessian) + 1] += precision
    return lapack.dtrtri(lapack.dpotrf(hessian, lower=True)[0], lower=True)[0]


@stored("rvr", 2, f"{GUARDED_FIELDS} basis_ relevance_vectors_")
class RVR(GuardedRegressor):
    """Guarded RVR, on linear terms and the pilot's kernel at its own or half its widths.

    `relevance_vectors_` numbers the training rows whose basis functions were kept.
    """

    on_pilots_basis = False

    def _fit_mean(self, eigenbasis: Eigenbasis, rows: np.ndarray) -> float:
        sample, kernel = eigenbasis.sample, eigenbasis.kernel
        p = sample.x.shape[1]
        linear, centres = np.eye(p, p if p <= MOST_WIDTHS else 0), sample.x[: self.max_centres]
        bases = [Basis(linear, replace(kernel, widths=kernel.widths / by), centres) for by in (1, 2)]
        fits = [(b, solve_rvr(b.gram(sample, eigenbasis.noise), len(sample), 1.0)) for b in bases]
        basis, posterior = max(fits, key=lambda fit: fit[1].gain)
        self.basis_, columns = basis.pruned(posterior.weights)
        self.weights_ = posterior.weights[columns]
        self.relevance_vectors_ = rows[basis.used_centres(posterior.weights)]
        return posterior.gain

    def _mean(self, x: np.ndarray) -> np.ndarray:
        return self.basis_(x) @ self.weights_

    def _gradient(self) -> None:
        return None


@stored("published-rvr", 2, PUBLISHED_FIELDS)
class PublishedRVR(PublishedRegressor):
    """RVR as published, whose kernel basis has a function on every row (up to 1,500)."""

    @property
    def relevance_vectors_(self) -> np.ndarray:
        """Shape (vectors,): the numbers of the training rows whose basis functions were kept."""
        return self.centre_rows_

    def _sizes(self, rows: int) -> list[int]:
        return [min(rows, MOST_CENTRES)]

    def _solve(self, basis: Basis, sample: Sample, noise: np.ndarray, scale: float | None) -> LinearPosterior:
        return solve_rvr(basis.gram(sample, noise), len(sample), scale)
