"""Distances, whitening, and the graph of nearest neighbours."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skyjury.learning.scaling import thin


def squared_distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Shape (len(A), len(B)). For float32 to be enough, the rows must be centred."""
    distances = A @ (-2 * B.T)
    distances += np.einsum("ij,ij->i", A, A)[:, None]
    distances += np.einsum("ij,ij->i", B, B)
    return np.maximum(distances, 0, out=distances)


def directions(X: np.ndarray) -> np.ndarray:
    """Rows scaled to unit length."""
    return X / np.sqrt(np.einsum("ij,ij->i", X, X) + 1e-12)[:, None]


@dataclass
class Whitening:
    """A linear map to centred float32 rows with a total variance of 1."""

    centre: np.ndarray
    matrix: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return ((X - self.centre.astype(X.dtype)) @ self.matrix.astype(X.dtype)).astype(
            np.float32, copy=False
        )


def whitening(X: np.ndarray, power: float, *, scatter: np.ndarray | None = None) -> Whitening:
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

    These are the axes of locality preserving projections (He and Niyogi 2003), all of them kept.
    """
    X = thin(X, 4000)
    graph = neighbour_graph(whitening(X, 0)(X), 10)
    return whitening(X, 1, scatter=X - neighbour_mean(graph, X))


def nearest(A: np.ndarray, B: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row of A, the squared distances to its nearest rows of B and their numbers, in no order."""
    count = min(count, len(B))
    distance, index = np.empty((len(A), count), np.float32), np.empty((len(A), count), np.intp)
    for start in range(0, len(A), 128):
        rows = slice(start, start + 128)
        block = squared_distances(A[rows], B)
        index[rows] = np.argpartition(block, count - 1, axis=1)[:, :count]
        distance[rows] = np.take_along_axis(block, index[rows], axis=1)
    return distance, index


def neighbour_graph(X: np.ndarray, neighbours: int) -> sparse.csr_array:
    """S = D^-1/2 W D^-1/2, where W joins each row to its neighbours and D holds W's row sums.

    W_ij = exp(-d_ij^2 / (s_i s_j)), with s the distance to the farthest of the neighbours (Zelnik-Manor and
    Perona 2004), so that sparse regions, where rare objects lie, are as well connected as dense ones.
    """
    distance, index = nearest(X, X, neighbours + 1)
    reach = np.sqrt(distance.max(axis=1)) + 1e-6
    weight = np.exp(-distance / reach[:, None] / reach[index]) + 1e-3
    weight[index == np.arange(len(X))[:, None]] = 1e-6
    starts = np.arange(len(X) + 1) * index.shape[1]
    W = sparse.csr_array((weight.ravel(), index.ravel(), starts), shape=(len(X), len(X)))
    W = W + W.T
    scale = sparse.diags_array(W.sum(axis=1) ** -0.5)
    return (scale @ W @ scale).tocsr()


def neighbour_mean(graph: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """For each row, the weighted mean of its neighbours' values."""
    return ((graph @ values).T / graph.sum(axis=1)).T


def interpolate(known: np.ndarray, values: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Values at the rows of X, by inverse distance from the five nearest known rows; exact at a known row."""
    _, index = nearest(X, known, 5)
    weight = 1 / (((X[:, None] - known[index]).astype(np.float64) ** 2).sum(axis=2) + 1e-30)
    return (weight * values[index]).sum(axis=1) / weight.sum(axis=1)
