"""Whitening, the relevance of features, and the graph of nearest neighbours."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from skyjury.learning.scaling import thin
from skyjury.ranking.base import EXAMPLE

PRIOR_ROWS = 3
"""The examples' variance is shrunk towards the pool's, as if by this many rows."""


@dataclass
class Whitening:
    """A linear map to centred rows with a total variance of 1."""

    centre: np.ndarray
    matrix: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return (X - self.centre.astype(X.dtype)) @ self.matrix.astype(X.dtype)


def whitening(X: np.ndarray, power: float = 0.0, *, scatter: np.ndarray | None = None) -> Whitening:
    """Divide each principal axis by its standard deviation to this power: 0 keeps distances, 1 whitens.

    The result is turned back, so that each column stays as like its original as can be. With `scatter`,
    the axes are those of these rows and not of X, and the result is not turned back.
    """
    X = thin(X, 20_000).astype(np.float64)
    centre = X.mean(axis=0)
    rows = X - centre if scatter is None else scatter.astype(np.float64)
    variance, axes = np.linalg.eigh(rows.T @ rows)
    floor = (0.01 if scatter is None else 0.1) * variance.mean() or 1.0
    matrix = axes / (variance.clip(0) + floor) ** (power / 2)
    matrix = matrix @ axes.T if scatter is None else matrix
    return Whitening(centre, matrix / (np.linalg.norm((X - centre) @ matrix) / np.sqrt(len(X)) or 1.0))


def neighbour_whitening(X: np.ndarray) -> Whitening:
    """Whiten by the scatter between neighbours, which is mostly noise, so that real trends stand out.

    These are the axes of locality preserving projections (He and Niyogi 2003), all of them kept. Whitened
    rows have truer neighbours, so it is done twice.
    """
    X = thin(X, 4000)
    whole = whitening(X)
    for _ in range(2):
        rows = whole(X)
        step = whitening(rows, 1, scatter=rows - neighbour_mean(neighbour_graph(rows, 10), rows))
        whole = Whitening(whole.centre, whole.matrix @ step.matrix)
    return whole


def relevance(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each feature, the pool's mean square distance from the examples' mean over the examples' own.

    It is near 1 where the examples are like everything else, and large where they agree and stand apart.
    """
    examples, pool = X[y == EXAMPLE].astype(np.float64), thin(X, 5000).astype(np.float64)
    variance = pool.var(axis=0) + 1e-6 * (pool.var(axis=0).mean() or 1.0)
    own = (len(examples) * examples.var(axis=0) + PRIOR_ROWS * variance) / (len(examples) - 1 + PRIOR_ROWS)
    return (variance + (examples.mean(axis=0) - pool.mean(axis=0)) ** 2) / own


def nearest(A: np.ndarray, B: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row of A, the distances to its nearest rows of B and their numbers, nearest first."""
    return NearestNeighbors(algorithm="brute").fit(B).kneighbors(A, min(count, len(B)))


def neighbour_graph(X: np.ndarray, neighbours: int) -> sparse.csr_array:
    """S = D^-1/2 W D^-1/2, where W joins each row to its neighbours and D holds W's row sums.

    W_ij = exp(-d_ij^2 / (s_i s_j)), with s the distance to the farthest of the neighbours (Zelnik-Manor and
    Perona 2004), so that sparse regions, where rare objects lie, are as well connected as dense ones.
    """
    return graph_of(*nearest(X, X, neighbours + 1), X.dtype)


def graph_of(distance: np.ndarray, index: np.ndarray, dtype: np.dtype) -> sparse.csr_array:
    """The `neighbour_graph` of rows whose `nearest` ones, themselves included, are known."""
    rows, reach = len(index), distance[:, -1] + 1e-6
    weight = (np.exp(-(distance**2) / reach[:, None] / reach[index]) + 1e-3).astype(dtype)
    weight[index == np.arange(rows)[:, None]] = 1e-6
    starts = np.arange(rows + 1) * index.shape[1]
    W = sparse.csr_array((weight.ravel(), index.ravel(), starts), shape=(rows, rows))
    W = W + W.T
    scale = sparse.diags_array(W.sum(axis=1) ** -0.5)
    return (scale @ W @ scale).tocsr()


def isolation(distance: np.ndarray) -> np.ndarray:
    """The standard score of ln(distance to the tenth neighbour), shape (rows,), from those of `nearest`."""
    reach = distance[:, :11][:, -1]
    level = np.log(reach + 0.1 * reach.mean() + 1e-30)  # copies of a row are at a distance of 0
    return (level - level.mean()) / (level.std() + 1e-3)


def neighbour_mean(graph: sparse.csr_array, X: np.ndarray) -> np.ndarray:
    """For each row of X, the weighted mean of its neighbours."""
    return graph @ X / graph.sum(axis=1)[:, None]


def interpolate(known: np.ndarray, values: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Values at the rows of X, by inverse distance from the five nearest known rows; exact at a known row."""
    _, index = nearest(X, known, 5)
    weight = 1 / (((X[:, None] - known[index]).astype(np.float64) ** 2).sum(axis=2) + 1e-30)
    return (weight * values[index]).sum(axis=1) / weight.sum(axis=1)
