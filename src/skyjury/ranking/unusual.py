"""The oddest rows first: a local outlier factor (Breunig et al. 2000) of rows that have been denoised.

Each row first moves most of the way to the mean of its nearest neighbours. Noise and defects point anywhere,
so they shrink; what a row has in common with a few others stays.
"""

import numpy as np

from skyjury.learning.blocks import chunks
from skyjury.ranking.base import POOL, REJECTED
from skyjury.ranking.geometry import nearest, neighbour_graph, neighbour_mean, whitening
from skyjury.ranking.jury import log_rank

REFERENCE = 4000
"""Random rows that stand for the pool."""
SHORTLIST = 6000
"""Of a larger pool, so many more are picked by a screen against a tenth of those."""
SCALES = (60, 200, 400)
"""The neighbourhoods compared. A group of odd rows is found if it fills under half of one."""
WHITENED_SCALES = (60, 200)
"""Those compared once more in half-whitened rows, where a step along a minor axis counts for more."""
PULL = 0.7


def rank_unusual(
    X: np.ndarray, y: np.ndarray, *, similar: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """Scores of about -log(rank) for the rows of X whose label is `POOL`.

    Rows near a rejected one sink. `similar` are a jury's scores for the same rows, if some were accepted;
    the list then takes two of the jury's candidates for each odd one.
    """
    pool, rejected = X[y == POOL], X[y == REJECTED]
    order, scores = np.random.default_rng(seed).permutation(len(pool)), np.zeros(len(pool))
    sample, rest = order[:REFERENCE], order[REFERENCE:]
    if len(rest) > SHORTLIST:
        scores = outlier_factor(pool, pool[sample[: REFERENCE // 10]], SCALES)[0]
        rest = rest[np.argpartition(-scores[rest], SHORTLIST)[:SHORTLIST]]
    listed = np.r_[sample, rest]
    points = np.vstack([pool[listed], rejected])
    points += PULL * (
        neighbour_mean(neighbour_graph(points, min(10, len(points) // 100 + 1)), points) - points
    )
    oddness, reach = outlier_factor(points[: len(listed)], points[: len(sample)], SCALES)
    whitened = whitening(points[: len(sample)], 0.5)(points[: len(listed)])
    oddness += outlier_factor(whitened, whitened[: len(sample)], WHITENED_SCALES)[0]
    oddness /= len(SCALES) + len(WHITENED_SCALES)
    if len(rejected):  # one of them close by explains the oddness away
        distance = nearest(points[: len(listed)], points[len(listed) :], 1)[0][:, 0]
        oddness += np.log((distance / reach).clip(1e-3, 1))
    scores[listed] = oddness - oddness.min() + scores.max()
    return log_rank(scores) if similar is None else np.logaddexp(log_rank(scores), similar + np.log(2))


def outlier_factor(
    X: np.ndarray, reference: np.ndarray, scales: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """ln of each row's distance to its neighbours in `reference` over theirs to their own, summed over
    the scales; and that distance at the first scale. Each has the shape (rows,).
    """
    sizes = [max(int(size * min(len(reference) / 2000, 1)), 4) for size in scales]

    def neighbourhoods(rows: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """At each scale, the mean distance to the outer half of the neighbours, and their numbers."""
        distance, index = nearest(rows, reference, sizes[-1] + 1)
        outer = [slice(min(size, index.shape[1]) // 2, size + 1) for size in sizes]
        return [(distance[:, half].mean(axis=1) + 1e-6, index[:, half]) for half in outer]

    theirs, factors, reach = [distance for distance, _ in neighbourhoods(reference)], [], []
    for block in chunks(len(X), 16_384):
        ours = neighbourhoods(X[block])
        ratios = [
            own / np.median(near[index], axis=1) for (own, index), near in zip(ours, theirs, strict=True)
        ]
        factors.append(np.log(ratios).sum(axis=0))
        reach.append(ours[0][0])
    return np.concatenate(factors), np.concatenate(reach)
