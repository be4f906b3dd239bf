"""Rows of one table answered by different blends: by fold, or by which values they lack."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skyjury.density.blend import Blend
from skyjury.learning.blocks import chunks
from skyjury.learning.folds import take

CHUNK = 65_536  # rows whose members' codes are in memory together


class Route(NamedTuple):
    rows: np.ndarray  # rising row numbers
    blend: Blend
    z_phot: str | np.ndarray  # as `Blend.answer` takes it


def follow(
    routes: Sequence[Route], X: np.ndarray, truth: np.ndarray | None = None, **wanted: Any
) -> dict[str, np.ndarray]:
    """`Blend.answer` for each row of `X`, by its route. Together the routes cover every row once."""
    answers: dict[str, np.ndarray] = {}
    for rows, blend, z_phot in routes:
        for chunk in chunks(max(len(rows), 1), CHUNK):
            at, point = rows[chunk], z_phot if isinstance(z_phot, str) else z_phot[chunk]
            found = blend.answer(X[at], point, truth=take(truth, at), **wanted)
            if len(at) == len(X):
                return found
            for name, values in found.items():
                answers.setdefault(name, np.empty((len(X), *values.shape[1:]), np.float32))[at] = values
    return answers
