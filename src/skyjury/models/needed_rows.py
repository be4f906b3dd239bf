"""Which rows of a large catalogue to read: all that have a label, and a random sample of the others."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjury.io.arrow import CommonSchema, concatenate, vector_width
from skyjury.io.catalog import Catalog

SAMPLE_CELLS, FEWEST_SAMPLED, MOST_SAMPLED = 20_000_000, 20_000, 100_000
COMMON = 100  # rows with one value of the target, from which it pays to ask whether that value is a label


class ChosenRows(NamedTuple):
    places: np.ndarray  # in the catalogue, ascending
    stands_for: np.ndarray  # how many of its rows each one represents


def sample_size(catalog: Catalog, columns: list[str] | None) -> int:
    """How many rows without a label to keep. A catalogue that has no more rows than this is read whole."""
    width = sum(
        vector_width(catalog.schema.field(name).type) or 1 for name in columns or catalog.schema.names
    )
    return int(np.clip(SAMPLE_CELLS // max(width, 1), FEWEST_SAMPLED, MOST_SAMPLED))


def with_sample(places: np.ndarray, rows: int, most: int, seed: int) -> ChosenRows:
    """The ascending `places`, and at most `most` of the other `rows`."""
    others = rows - len(places)
    drawn = np.random.default_rng(seed).choice(others, min(most, others), replace=False)
    drawn += np.searchsorted(places - np.arange(len(places)), drawn, side="right")
    both = np.union1d(places, drawn)
    return ChosenRows(both, np.where(np.isin(both, drawn), others / max(len(drawn), 1), 1))


def rows_by_target(
    catalog: Catalog, target: str, lacks_label: Callable[[pa.Table], np.ndarray], most: int, seed: int
) -> ChosenRows | None:
    """The rows with a label and about `most` of the others, or None if that is all of them.

    `lacks_label` tells those apart in a table of the one column `target`.
    """
    if pa.types.is_nested(catalog.schema.field(target).type):
        return None
    values, counts = _count_values(catalog, target)
    # Whether a value marks a missing label may depend on the other values and on how often each occurs. So
    # it is judged in the column as that will be read, until only such markers are being thinned.
    thinned = counts >= COMMON
    while (rows := counts[thinned].sum()) > most:
        kept = np.where(thinned, np.ceil(counts * most / rows).astype(np.int64), counts)
        lacking = lacks_label(values.take(np.arange(len(kept)).repeat(kept)))[np.cumsum(kept) - 1]
        if lacking[thinned].all():
            return _thin(catalog, values.filter(thinned), counts[thinned], kept[thinned], seed)
        thinned &= lacking
    return None


def _count_values(catalog: Catalog, name: str) -> tuple[pa.Table, np.ndarray]:
    """A column's distinct values, as a table, and how many rows have each."""
    values, counts = [], []
    for batch in catalog.batches([name]):
        found = pc.value_counts(batch[name])
        values.append(pa.table([found.field(0)], batch.schema))
        counts.append(found.field(1).to_numpy())
    each = concatenate(values)
    distinct = each[name].unique()
    total = np.bincount(pc.index_in(each[name], distinct).to_numpy(), np.concatenate(counts))
    return pa.table([distinct], each.schema), total.astype(np.int64)


def _thin(catalog: Catalog, markers: pa.Table, counts: np.ndarray, kept: np.ndarray, seed: int) -> ChosenRows:
    """Every row without one of the `markers`, and of the `counts` rows with each a random `kept`."""
    rng, common = np.random.default_rng(seed), CommonSchema([markers])
    drawn = [
        np.sort(rng.choice(count, size, replace=False)) for count, size in zip(counts, kept, strict=True)
    ]
    places, stands_for, start = [], [], 0
    for batch in catalog.batches(markers.column_names):
        marker = pc.index_in(common.cast(batch)[0], markers[0].combine_chunks()).fill_null(-1).to_numpy()
        chosen = marker < 0
        for k in np.unique(marker[~chosen]):
            rows = np.flatnonzero(marker == k)
            here, later = np.split(drawn[k], [np.searchsorted(drawn[k], len(rows))])
            chosen[rows[here]], drawn[k] = True, later - len(rows)
        places.append(start + np.flatnonzero(chosen))
        stands_for.append(np.append(counts / kept, 1)[marker[chosen]])
        start += len(batch)
    return ChosenRows(np.concatenate(places), np.concatenate(stands_for))
