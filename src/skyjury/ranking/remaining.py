"""When to stop: how many objects like the examples remain in a list, and how far down.

The chance that the row at rank r is wanted is taken to be p(r) = a / (1 + (r / r0) ** b). Each answer of a
review is a draw from p at the rank that its object takes when it is left out of the fit. The first examples
are a random sample of their kind, so their left-out ranks are draws from p(r) / sum p. The posterior is
summed over a grid of a, r0 and b.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

HEIGHTS = np.array([0.03, 0.06, 0.12, 0.25, 0.4, 0.6, 0.8, 0.92, 0.99])
SLOPES = np.array([0.5, 0.7, 1.0, 1.4, 2.0, 3.0, 5.0])
MODEL_ERROR = 0.65
"""In ln(count): real lists do not follow p exactly."""
NEXT = 20
DRAWS = 4000


class Remaining(NamedTuple):
    """The objects like the examples among the rows that nobody has judged yet."""

    number: int
    """The posterior median."""
    low: int
    high: int
    """The ends of its 90% interval."""
    half_rank: int
    most_rank: int
    """The ranks above which half of them, and nine in ten, are expected."""
    in_next: float
    """How many the next 20 candidates are expected to hold."""


def estimate_remaining(
    pool: int, examples: np.ndarray, accepted: np.ndarray, rejected: np.ndarray, *, mixed: bool = False
) -> Remaining:
    """From the left-out ranks, in a list of `pool` rows, of the first examples and of the judged candidates.

    With `mixed`, `examples` may include accepted candidates. Those that rank within a review's reach are
    then taken as such, and the others as a sample of what lies beyond it.
    """
    places = np.r_[examples, accepted, rejected]
    ranks = places + np.argsort(np.argsort(places, kind="stable"))  # with the judged rows put back
    sample, yes, no = np.split(ranks, np.cumsum([len(examples), len(accepted)]))
    reach = 2 * len(places) * mixed
    sample, yes = sample[sample > reach], np.r_[yes, sample[sample <= reach]]

    edges = np.unique(np.r_[0 : min(NEXT, pool), np.geomspace(min(NEXT, pool), pool, 80).round()])
    middle, rows = (edges[1:] + edges[:-1] + 1) / 2, np.diff(edges)
    middle += np.searchsorted(np.sort(places), middle, side="right")
    grid = np.meshgrid(HEIGHTS, np.geomspace(1, pool + len(places), 48), SLOPES)
    height, knee, slope = (axis.reshape(-1, 1) for axis in grid)

    def chance(rank: np.ndarray) -> np.ndarray:
        return height / (1 + (rank / knee) ** slope)

    expected = chance(middle) * rows
    total = expected @ (middle > reach) + chance(ranks[ranks > reach]).sum(axis=1) + 1e-9
    judged = np.log(chance(yes)).sum(axis=1) + np.log1p(-chance(no)).sum(axis=1)
    sampled = np.log(chance(sample) / total[:, None]).sum(axis=1)
    posterior = softmax(judged + sampled + np.log(height**0.5 * knee**0.25).ravel())

    rng = np.random.default_rng(0)
    means = expected.sum(axis=1)[rng.choice(len(posterior), DRAWS, p=posterior)]
    counts = rng.poisson(means * rng.lognormal(0, MODEL_ERROR * (1 + mixed), DRAWS)).clip(max=pool)
    above = posterior @ (np.cumsum(expected, axis=1) / expected.sum(axis=1, keepdims=True))
    half, most = np.interp([0.5, 0.9], above, edges[1:])
    number, low, high = map(round, np.quantile(counts, [0.5, 0.05, 0.95]))
    in_next = float(posterior @ expected[:, :NEXT].sum(axis=1))
    return Remaining(number, low, high, round(half), round(most), in_next)
