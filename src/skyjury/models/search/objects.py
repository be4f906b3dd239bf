"""From what `--examples` and `--reject` name to rows of the archive, or to objects of their own."""

from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjury.errors import InputError
from skyjury.io.catalog import open_catalog
from skyjury.io.columns import name_key, numbers
from skyjury.io.positions import directions, match
from skyjury.io.spectra import stem
from skyjury.models.search.archive import Archive, Objects
from skyjury.report.columns import some

MAX_OBJECTS = 5000
"""Examples, and as many rejected objects. With more than that, `fit classify` is the better tool."""
RADIUS_ARCSEC = 1.0


def as_sources(given: Any) -> list[Any]:
    """A list of files and tables. Whole numbers are row numbers, and become one table."""
    if given is None:
        return []
    if isinstance(given, list | tuple | range) or (isinstance(given, np.ndarray) and not given.dtype.names):
        whole = len(given) and all(isinstance(item, int | np.integer) for item in given)
        return [pa.table({"row": np.asarray(given)})] if whole else list(given)
    return [given]


def find_objects(archive: Archive, sources: list[Any], option: str) -> list[Objects]:
    """The objects of each source that has any. A row of the archive is taken once."""
    found, seen = [], np.zeros(len(archive.about), bool)
    for source in sources:
        objects = _find(archive, source, option)
        fresh = np.zeros(len(objects.rows), bool)
        fresh[np.unique(objects.rows, return_index=True)[1]] = True
        fresh = (fresh & ~seen[objects.rows]) | (objects.rows < 0)
        seen[objects.rows[objects.rows >= 0]] = True
        if fresh.any():
            found.append(objects.take(np.flatnonzero(fresh)))
    _check_count(sum(len(objects.rows) for objects in found), option)
    return found


def _check_count(count: int, option: str) -> None:
    if count > MAX_OBJECTS:
        raise InputError(
            f"{option} names {count:,} objects, and the limit is {MAX_OBJECTS:,}. With so many, use fit classify."
        )


def _find(archive: Archive, source: Any, option: str) -> Objects:
    if (own := archive.own_objects(source)) is not None:
        _check_count(len(own.rows), option)
        return replace(own, rows=_rows_of_own(archive, own))
    catalog = open_catalog(source)
    table, name = catalog.read(), catalog.name
    columns = {name_key(column): table[column] for column in table.column_names}
    _check_count(len(table), option)
    key = next(
        (k for k in (archive.id, "file") if k in archive.about.column_names and name_key(k) in columns), None
    )
    rows = _row_numbers(archive, table, name) if "row" in columns else None
    if rows is not None and (
        key is None or _text(archive.about[key].take(rows)).equals(_text(columns[name_key(key)]))
    ):
        return archive.objects(rows)
    if key is not None:  # and so the rows, if given, are from before the archive changed
        return archive.objects(_rows_by_id(archive, key, _text(columns[name_key(key)]), name))
    if archive.id and table.num_columns == 1:  # a bare list, whose first id may have been read as a header
        ids, header = _text(table.column(0)), pa.array(table.column_names)
        listed = (_places(archive, archive.id, header)[0] >= 0).any() or header[0].as_py().endswith(
            (".fits", ".gz")
        )
        return archive.objects(
            _rows_by_id(archive, archive.id, pa.concat_arrays([header, ids]) if listed else ids, name)
        )
    if (theirs := directions(table)) is not None and (ours := directions(archive.about)) is not None:
        rows = match(theirs, ours, RADIUS_ARCSEC)
        if (rows < 0).any():
            raise InputError(
                f"Row {np.argmin(rows) + 1} of {name} is not in the archive: nothing in {archive.name} lies "
                f"within {RADIUS_ARCSEC:g} arcsec of it. Leave it out."
            )
        return archive.objects(rows)
    ways = f"a column '{archive.id}', " if archive.id else ""
    raise InputError(
        f"{name} does not say which objects {option} means. It needs {ways}a column 'row' (counted from 0), "
        "or the objects' own spectra or feature columns."
    )


def _rows_of_own(archive: Archive, own: Objects) -> np.ndarray:
    """Objects that come with their features are rows of the archive if those, or their ids, say so."""
    rows = archive.row_with(own.values)
    if archive.id in own.about.column_names:
        ours, theirs = _text(archive.about[archive.id]), _text(own.about[archive.id])
        named = pc.index_in(theirs, ours, skip_nulls=True).fill_null(-1).to_numpy()
        return np.where((named >= 0) & archive.same(archive.values[named], own.values), named, rows)
    return rows


def _row_numbers(archive: Archive, table: pa.Table, name: str) -> np.ndarray:
    rows = numbers(table, "row")
    if (wrong := ~((rows >= 0) & (rows < len(archive.about)) & (rows == np.round(rows)))).any():
        raise InputError(
            f"Row number {rows[wrong][0]:.12g} of {name} is not in the archive, whose rows count from 0 to "
            f"{len(archive.about) - 1}."
        )
    return rows.astype(np.intp)


def _text(column: pa.ChunkedArray) -> pa.Array:
    return column.cast(pa.string()).combine_chunks()


def _places(archive: Archive, key: str, ids: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """For each row of the archive, the place of its id in `ids` or -1; and which of `ids` no row has.

    A spectrum's id may be written as the name or path of its file.
    """
    ours = _text(archive.about[key])
    if "file" in archive.shown:
        wanted, known = ids.to_pylist(), pc.is_in(ids, ours.filter(pc.is_in(ours, ids))).to_pylist()
        if not all(known) and archive.id and key != archive.id:
            return _places(archive, archive.id, ids)
        ids = pa.array(
            [id if has else stem(PurePath(id).name) for id, has in zip(wanted, known, strict=True)],
            pa.string(),
        )
    place = pc.index_in(ours, ids, skip_nulls=True).fill_null(-1).to_numpy()
    return place, ~np.isin(pc.index_in(ids, ids).to_numpy(), place[place >= 0])


def _rows_by_id(archive: Archive, key: str, ids: pa.Array, name: str) -> np.ndarray:
    if ids.null_count:
        raise InputError(f"A row of {name} has no {key}. Fill it in, or remove the row.")
    place, absent = _places(archive, key, ids)
    if absent.any():
        unread = [
            path for path in archive.skipped if stem(PurePath(path).name) in ids.filter(absent).to_pylist()
        ]
        raise InputError(
            f"{name} names {key} {some(map(repr, ids.filter(absent).to_pylist()), 5)}, which is not in the archive "
            f"{archive.name}. "
            + (archive.skipped[unread[0]] if unread else "Correct it, or give the object's own data.")
        )
    rows = np.flatnonzero(place >= 0)
    return rows[np.argsort(place[rows], kind="stable")]
