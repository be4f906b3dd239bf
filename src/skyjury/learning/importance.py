"""Permutation importance (Breiman 2001)."""

from collections.abc import Callable, Sequence

import numpy as np


def importances(
    loss: Callable[[np.ndarray], float], X: np.ndarray, sources: Sequence[str]
) -> dict[str, float]:
    """The rise in `loss(X)` when each source's values are shuffled among the rows.

    `sources` names the table column behind each column of `X`. Those that share a name move together.
    """
    before, other, names = loss(X), np.random.default_rng(0).permutation(X), np.array(sources)
    return {name: loss(np.where(names == name, other, X)) - before for name in dict.fromkeys(sources)}
