"""Joining the truth in one table to the measurements in another, by id or by sky position."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjury.errors import InputError
from skyjury.io.catalog import Catalog, open_catalog
from skyjury.io.columns import find_column, has_column, listing, name_key
from skyjury.io.frames import TableSource
from skyjury.io.positions import chord, directions, match
from skyjury.io.vocabulary import find_position, is_bookkeeping, is_id, is_key, is_position, sexagesimal_parts

# Rows with the same id that lie further apart than this are not the same object.
_SAME_OBJECT_ARCSEC = 600.0
_BATCH_ROWS = 2**18

Keys = list[tuple[str, str]]
"""Columns that must agree, each as the catalogue and the labels spell it."""


class Joined(NamedTuple):
    """The table with its labels (null where none matched), their column, and a sentence for the user."""

    table: pa.Table
    target: str
    note: str


class _Match(NamedTuple):
    label: np.ndarray  # for each row the number of its label, or -1
    how: str


class _Labels(NamedTuple):
    table: pa.Table  # the rows that have a target
    keys: Keys
    target: str
    along: list[str]


@dataclass
class _Objects:
    """The rows that are to get labels, and what shows that several of them are one object."""

    table: pa.Table
    id: str | None
    group: str | None
    radius_arcsec: float

    @cached_property
    def places(self) -> np.ndarray | None:
        return directions(self.table)

    def contested(self, index: np.ndarray) -> np.ndarray:
        """The labels that `index` gives to two objects."""
        matched = np.flatnonzero(index >= 0)
        matched = matched[np.bincount(index[matched])[index[matched]] > 1]
        _, first, place = np.unique(index[matched], return_index=True, return_inverse=True)
        repeats = matched != matched[first][place]
        rows, others = matched[repeats], matched[first][place][repeats]
        return np.unique(index[rows[~self._same(rows, others)]]) if len(rows) else rows

    def _same(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        names = self.table.column_names

        def equal(name: str) -> np.ndarray:
            codes = _codes(self.table[find_column(names, name)].take(np.r_[rows, others]))
            return codes[: len(rows)] == codes[len(rows) :]

        if self.places is None:
            same = np.all(
                [equal(f.name) for f in self.table.schema if not pa.types.is_nested(f.type)], axis=0
            )
        else:
            same = ~(
                np.linalg.norm(self.places[rows] - self.places[others], axis=1)
                > 2 * chord(self.radius_arcsec)
            )
            same &= equal(self.id) if self.id else True
        return same | equal(self.group) if self.group and has_column(names, self.group) else same


def join_columns(names: list[str]) -> list[str]:
    """The columns by which rows may be matched: ids, bookkeeping and the sky position."""
    return [*(name for name in names if is_key(name) or is_bookkeeping(name)), *(find_position(names) or ())]


def join_labels(
    table: pa.Table,
    labels_source: "TableSource | Catalog",
    *,
    id: str | None = None,
    target: str | None = None,
    radius_arcsec: float = 1.0,
    also: Sequence[str] = (),
    group: str | None = None,
    rows: int | None = None,
) -> Joined:
    """Add the column `target` of a table of labels to `table`, in place of any column of that name.

    Rows are matched by id if both tables have it, or else by position. `target` may be left out if the
    labels have only one other column. Those of the columns `also` that the labels have, such as error bars
    or weights, come along in the same way. No other does, so none can leak into the features.

    Several rows get one label only if they are one object: copies, rows with one id at one place, or rows
    of one `group`. `rows` is the length of the catalogue, if `table` holds only its `matchable_rows`.
    """
    catalog = open_catalog(labels_source)
    id = id and find_column(table.column_names, id)
    labels, keys, target, along = _read_labels(table, catalog, id, target, also)
    objects = _Objects(table, id or (keys[0][0] if keys else None), group, radius_arcsec)
    index, how = _match(objects, labels, keys, target, catalog.name)
    if (index < 0).all():
        raise InputError(
            f"No label in {catalog.name} matches an object {how}. "
            "Both tables need the same id column (--id), or columns ra and dec."
        )
    own = [
        *(key for key, _ in keys[:1]),
        *(find_position(table.column_names) or ()),
    ]  # these stay as they are
    brought = list(dict.fromkeys([target, *(name for name in along if not has_column(own, name))]))
    joined = table.select([name for name in table.column_names if not has_column(brought, name)])
    for name in brought:
        joined = joined.append_column(labels.field(name), labels[name].take(pa.array(index, mask=index < 0)))
    count = f"{(index >= 0).sum():,} of {rows or len(table):,} rows"
    return Joined(joined, target, f"Matched {how}, {count} have a label in {catalog.name}.")


def matchable_rows(
    catalog: Catalog,
    head: pa.Table,
    labels_catalog: Catalog,
    *,
    id: str | None,
    target: str | None,
    radius_arcsec: float,
    also: Sequence[str],
) -> tuple[np.ndarray, int]:
    """The places of the rows that bear on `join_labels`, and the number of all rows.

    The join of those rows alone is that of the whole catalogue. Only its keys and positions are read, in
    batches. `head` holds its first rows.
    """
    labels, keys, _, _ = _read_labels(head, labels_catalog, id, target, also)
    position = find_position(head.column_names) if find_position(labels.column_names) else None
    there = directions(labels) if position else None
    columns = [*(ours for ours, _ in keys), *(position or ())]

    def scan(keys: Keys) -> tuple[np.ndarray, int]:
        places, rows, seen, agreed = [], 0, np.zeros(len(labels) + 1, np.int64), False
        for batch in catalog.batches(columns, max(_BATCH_ROWS, len(labels))):
            first = whole = _first_labels(batch, labels, keys[:1])[0] if keys else np.full(len(batch), -1)
            if len(keys) > 1:
                whole = _first_labels(batch, labels, keys)[0]
            kept, agreed = whole >= 0, agreed or bool((whole >= 0).any())
            if there is not None and (here := directions(batch)) is not None:
                apart = np.linalg.norm(here[kept] - there[whole[kept]], axis=1)
                kept[kept] = ~(apart > chord(_SAME_OBJECT_ARCSEC))
                kept |= match(here, there, radius_arcsec) >= 0
            # An id that starts anew in each tile fits most rows. Two for each label show that it repeats.
            kept |= (first >= 0) & (seen[first] < 2)
            np.add.at(seen, first, 1)
            places.append(rows + np.flatnonzero(kept))
            rows += len(batch)
        if len(keys) > 1 and not agreed and seen[:-1].max(initial=0) > 2:
            return scan(keys[:1])
        return np.concatenate(places), rows

    return scan(keys)


def _read_labels(
    table: pa.Table, catalog: Catalog, id: str | None, target: str | None, also: Sequence[str]
) -> _Labels:
    names = catalog.schema.names
    target = target and find_column(names, target, catalog.name)
    along = [find_column(names, name, catalog.name) for name in also if has_column(names, name)]
    joining = [*join_columns(names), *(name for name in names if id and has_column([name], id))]
    catalog = catalog.with_exact(name for name in [id, *filter(is_key, names)] if name != target)
    labels = catalog.read([*joining, target, *along] if target else None)
    keys = _keys(table, labels, id, target)
    target = target or _lone_column(names, [*(key for _, key in keys[:1]), *along], catalog.name)
    labels = labels.filter(pc.invert(labels[target].is_null(nan_is_null=True)))
    return _Labels(labels, [pair for pair in keys if pair[1] != target], target, along)


def _lone_column(names: list[str], taken: list[str], source: str) -> str:
    taken = [*taken, *(find_position(names) or ()), *sexagesimal_parts(names).values()]
    others = [name for name in names if name not in taken]
    others = [
        n for n in others if not (is_id(n) or is_key(n) or is_bookkeeping(n) or is_position(n))
    ] or others
    if len(others) != 1:
        raise InputError(f"Name the label column of {source} with --target. It has {listing(others)}.")
    return others[0]


def _keys(table: pa.Table, labels: pa.Table, id: str | None, target: str | None) -> Keys:
    """The id column of each table, if they have one, and then any others that they share, such as a tile."""

    def usable(source: pa.Table) -> list[str]:
        exact = [f.name for f in source.schema if pa.types.is_string(f.type) or pa.types.is_integer(f.type)]
        return [name for name in exact if name != target]

    ours = [id] if id else list(filter(is_key, usable(table)))
    theirs = {name_key(name): name for name in usable(labels)}
    shared = [(name, theirs[name_key(name)]) for name in usable(table) if name_key(name) in theirs]
    if ids := [(name, theirs[name_key(name)]) for name in ours if name_key(name) in theirs]:
        best = max(ids, key=lambda pair: len(labels[pair[1]][:10_000].unique()))  # not field_id
    else:
        named = list(filter(is_key, theirs.values()))
        placed = find_position(table.column_names) and find_position(labels.column_names)
        if placed or not len(ours) == len(named) == 1:
            return []
        best = ours[0], named[0]
    return [best, *(pair for pair in shared if pair != best and (is_key(pair[0]) or is_bookkeeping(pair[0])))]


def _match(objects: _Objects, labels: pa.Table, keys: Keys, target: str, source: str) -> _Match:
    placed = find_position(objects.table.column_names) and find_position(labels.column_names)
    here, there = (objects.places, directions(labels)) if placed else (None, None)
    found = _by_id(objects.table, labels, keys, target)
    contested = objects.contested(found.label)
    if here is None or there is None:
        if len(contested):
            ours, theirs = keys[0]
            raise InputError(
                f"{ours} {labels[theirs][contested[0]].as_py()} is in several rows of the catalogue, so its "
                f"label in {source} fits more than one. Add ra and dec, or the id's other columns, to both "
                f"tables; if such rows are one object, give --group {ours}."
            )
        return found
    if not len(contested) and _ids_agree(found.label, here, there, objects.radius_arcsec):
        return found
    index = match(here, there, objects.radius_arcsec)
    contested = objects.contested(index)
    without = f" (without {len(contested):,} labels that two objects are as near to)" * bool(len(contested))
    how = f"by position within {objects.radius_arcsec:g} arcsec{without}"
    return _Match(np.where(np.isin(index, contested), -1, index), how)


def _ids_agree(index: np.ndarray, here: np.ndarray, there: np.ndarray, radius_arcsec: float) -> bool:
    """Whether positions bear a match by id out. Tables that number their rows share an id in name only."""
    apart = np.linalg.norm(here[index >= 0] - there[index[index >= 0]], axis=1)
    if not len(apart) or np.mean(apart > chord(_SAME_OBJECT_ARCSEC)) >= 0.1:
        return False
    if np.mean(apart <= chord(radius_arcsec)) > 0.9:
        return True
    by_position = match(here, there, radius_arcsec)
    both = (index >= 0) & (by_position >= 0)
    return bool(np.sum(index[both] != by_position[both]) <= both.sum() / 2)


def _by_id(table: pa.Table, labels: pa.Table, keys: Keys, target: str) -> _Match:
    """By the first key, or by all if that repeats, as the id does that starts anew in each tile."""
    if not keys:
        return _Match(np.full(len(table), -1), "by id or by position")
    index, first = _first_labels(table, labels, keys[:1])
    matched = index[index >= 0]
    repeats = (
        np.bincount(matched, minlength=1).max() > 1 or np.bincount(first[first >= 0], minlength=1).max() > 1
    )
    how, caution = f"by {keys[0][0]}", ""
    if repeats and len(keys) > 1 and ((whole := _first_labels(table, labels, keys))[0] >= 0).any():
        (index, first), how = whole, "by " + " and ".join(ours for ours, _ in keys)
    elif len(keys) > 1 and len(matched):
        pairs = table.filter(index >= 0), labels.take(matched)
        differing = [
            ours
            for ours, theirs in keys[1:]
            if np.mean(np.not_equal(*_label_codes(*pairs, ours, theirs))) > 0.5
        ]
        caution = f" (although {listing(differing)} mostly differs between the tables)" * bool(differing)
    disputed = _disputed(first, labels[target])
    how += caution + f" (without {len(disputed):,} whose labels disagree)" * bool(len(disputed))
    return _Match(np.where(np.isin(index, disputed), -1, index), how)


def _first_labels(table: pa.Table, labels: pa.Table, keys: Keys) -> list[np.ndarray]:
    """For each row of the table, and of the labels, the first label with the same keys, or -1."""
    found = np.concatenate(_label_codes(table, labels, *keys[0]))
    for ours, theirs in keys[1:]:
        other = np.concatenate(_label_codes(table, labels, ours, theirs))
        both = pa.array(found * (len(labels) + 1) + other + 1, mask=found < 0)
        found = (
            pc.index_in(both, both[len(table) :], skip_nulls=True).fill_null(-1).to_numpy().astype(np.int64)
        )
    return np.split(found, [len(table)])


def _label_codes(table: pa.Table, labels: pa.Table, our_name: str, their_name: str) -> list[np.ndarray]:
    """`_first_labels` for one key."""
    ours, theirs = table[our_name], labels[their_name]
    if ours.type != theirs.type or pa.types.is_string(ours.type):
        numeric = not (pa.types.is_string(ours.type) and pa.types.is_string(theirs.type))
        ours, theirs = (_id_text(ids, unpadded=numeric) for ids in (ours, theirs))
    both = pa.chunked_array(ours.chunks + theirs.chunks, ours.type)
    found = pc.index_in(both, theirs.combine_chunks(), skip_nulls=True).fill_null(-1).to_numpy()
    return np.split(found.astype(np.int64), [len(ours)])


def _disputed(first: np.ndarray, values: pa.ChunkedArray) -> np.ndarray:
    """The labels that a later one with the same keys contradicts."""
    repeats = np.flatnonzero((first >= 0) & (first != np.arange(len(first))))
    if not len(repeats) or pa.types.is_nested(values.type):
        return repeats[:0]
    values = pc.utf8_lower(values) if pa.types.is_string(values.type) else values
    differ = pc.not_equal(values.take(repeats), values.take(first[repeats])).to_numpy()
    return np.unique(first[repeats][differ])


def _codes(column: pa.ChunkedArray) -> np.ndarray:
    """One number for equal cells."""
    return pc.index_in(column, column.unique()).to_numpy()


def _id_text(ids: pa.ChunkedArray, *, unpadded: bool) -> pa.ChunkedArray:
    """Ids as text with single spaces, for comparing. With `unpadded`, 007 is 7."""
    text = pc.replace_substring_regex(ids.cast(pa.string()), r"[\s\p{Z}]{2,}|[\t\xa0]", " ")
    return pc.replace_substring_regex(text, r"^0+(\d)", r"\1") if unpadded else text
