"""Which rows are one object: by a column, or by their place on the sky."""

import numpy as np
import pyarrow as pa
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from skyjury.errors import InputError
from skyjury.io.columns import find_column, has_column, name_key
from skyjury.io.positions import chord, degrees, directions, find_position

POSITION = "position"
RADIUS_ARCSEC = 1.0


def object_numbers(tables: list[pa.Table], group: str, source: str) -> np.ndarray:
    """For the rows of the tables end to end, a number that the rows of one object share.

    The last table is the archive's. A row whose object is unknown has a number of its own.
    """
    if name_key(group) == POSITION and not has_column(tables[-1].column_names, POSITION):
        if directions(tables[-1].slice(0, 1)) is None:
            raise InputError(
                f"--group {POSITION} needs ra and dec, which {source} lacks. Name a column instead."
            )
        codes = _by_position(_directions(tables))
    else:
        key = name_key(find_column(tables[-1].column_names, group, source))
        chunks: list[pa.Array] = []
        for table in tables:
            column = next((table[name] for name in table.column_names if name_key(name) == key), None)
            chunks += (
                [pa.nulls(len(table), pa.string())] if column is None else column.cast(pa.string()).chunks
            )
        codes = pa.concat_arrays(chunks).dictionary_encode().indices.fill_null(-1).to_numpy()
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)


def _directions(tables: list[pa.Table]) -> np.ndarray:
    return np.vstack([np.full((len(t), 3), np.nan) if (d := directions(t)) is None else d for t in tables])


def _by_position(vectors: np.ndarray) -> np.ndarray:
    """Friends of friends within the radius; -1 without a position."""
    codes, placed = np.full(len(vectors), -1), np.isfinite(vectors).all(axis=1)
    points = vectors[placed]
    # A few neighbours are enough to link a clump, and keep a pile of equal positions from costing its square.
    distance, near = KDTree(points, balanced_tree=False).query(
        points, 8, distance_upper_bound=chord(RADIUS_ARCSEC)
    )
    row, column = np.nonzero(np.isfinite(distance))
    links = coo_array((np.ones(len(row), bool), (row, near[row, column])), shape=(len(points),) * 2)
    codes[placed] = connected_components(links, directed=False)[1]
    return codes


def at_same_place(known: list[pa.Table], archive: pa.Table) -> np.ndarray:
    """Which rows of the archive lie within the radius of a known object."""
    theirs, found = _directions(known), np.zeros(len(archive), bool)
    theirs = theirs[np.isfinite(theirs).all(axis=1)]
    if not len(theirs) or not (names := find_position(archive.column_names)):
        return found
    # Strips of declination rule out nearly every row without trigonometry.
    strips = np.degrees(np.arcsin(theirs[:, 2:])) + np.array([-2, 2]) * RADIUS_ARCSEC / 3600
    near = np.flatnonzero(
        np.isin(np.floor(100 * degrees(archive, names[1], hours=False)), np.floor(100 * strips))
    )
    ours = np.nan_to_num(_directions([archive.select(names).take(near)]))
    found[near] = KDTree(theirs).query(ours)[0] < chord(RADIUS_ARCSEC)
    # Positions that a tenth of the archive shares are placeholders.
    return found & (found.sum() <= len(theirs) + 0.1 * len(archive))
