"""Rows in bins of a column, for scores that vary along it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjury.errors import InputError
from skyjury.features.missing_values import among, find_markers, stated_text
from skyjury.io.arrow import is_numeric
from skyjury.io.columns import numbers

MOST_BINS = 50


@dataclass(frozen=True)
class Bins:
    column: str
    labels: list[str]
    place: np.ndarray  # each row's bin; any other number is none
    asked: bool = True  # False if the report chose the column by itself

    def of(self, rows: np.ndarray) -> Self:
        return replace(self, place=self.place[rows])


def column_bins(table: pa.Table, column: str, edges: Sequence[float | str] | None) -> Bins:
    """Between `edges`; without them between round numbers, or one bin for each category."""
    if not is_numeric(table[column].type) and not edges:
        return category_bins(column, stated_text(table[column]))
    values = numbers(table, column)
    if values.ndim > 1:
        raise InputError(f"--by needs one value a row, but {column!r} is a vector column.")
    return number_bins(column, np.where(among(values, find_markers(values)), np.nan, values), edges)


def number_bins(column: str, values: np.ndarray, given: Sequence[float | str] | None) -> Bins:
    """Bins that hold their lower edge. By default up to six, between round numbers."""
    known = values[np.isfinite(values)]
    if given is None and len(np.unique(known[:5000])) <= 8:
        return category_bins(column, pa.chunked_array([pa.array(values, mask=~np.isfinite(values))]))
    edges = _round_edges(known) if given is None else _checked(given)
    labels = [f"{low:g} to {high:g}" for low, high in pairwise(edges)]
    return Bins(column, labels, np.searchsorted(edges, values, side="right") - 1)


def category_bins(column: str, cells: pa.ChunkedArray) -> Bins:
    distinct = cells.drop_null().unique().sort()
    if len(distinct) > MOST_BINS:
        raise InputError(f"--by {column} would make {len(distinct):,} bins, and the limit is {MOST_BINS}.")
    place = pc.index_in(cells, distinct).fill_null(-1).to_numpy()
    return Bins(column, distinct.cast(pa.string()).to_pylist(), place)


def _round_edges(values: np.ndarray) -> np.ndarray:
    low, middle, high = np.percentile(values, [2, 50, 98])
    if not (high - low) / 6 < middle - low < (high - low) * 5 / 6:  # too skewed for equal widths
        inner = [float(f"{edge:.3g}") for edge in np.percentile(values, [20, 40, 60, 80])]
        return np.unique([-np.inf, *inner, np.inf])
    steps = 10 ** np.floor(np.log10((high - low) / 6)) * np.array([1, 2, 5, 10])
    step = steps[steps >= (high - low) / 6][0]
    return np.array([float(f"{k * step:.12g}") for k in range(int(low // step), int(high // step) + 2)])


def _checked(given: Sequence[float | str]) -> np.ndarray:
    mistake = InputError(
        f"--bins takes 2 to {MOST_BINS} rising numbers, as in 20,20.5,21; not {list(given)}."
    )
    try:
        edges = np.array([float(edge) for edge in given])
    except ValueError:
        raise mistake from None
    if not 2 <= len(edges) <= MOST_BINS or not (np.diff(edges) > 0).all():
        raise mistake
    return edges
