"""Sky positions in a table, and matching two lists of them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjury.errors import InputError
from skyjury.io.arrow import detail
from skyjury.io.cells import parse_numbers
from skyjury.io.columns import numbers

# In order of preference, without case or punctuation: `RA (J2000.0)` is raj20000.
# astropy saves a SkyCoord `sky` as sky.ra and sky.dec.
_FRAMES = ("", "deg", "j2000", "j20000", "2000", "icrs", "hms", "dms")
_RA = [f"{name}{frame}" for name in ("ra", "alpha", "alphawin", "coordra", "targetra") for frame in _FRAMES]
_DEC = [
    f"{name}{frame}"
    for name in ("dec", "de", "decl", "delta", "deltawin", "coorddec", "targetdec")
    for frame in _FRAMES
]
_SEXAGESIMAL = (
    r"^(?P<sign>[+\-\x{2212}]?)\s*(?P<whole>\d+)(?P<mark>[\s:hd°])\s*(?P<minutes>\d+\.?\d*)"
    r"(?:[\s:m']\s*(?P<seconds>\d+\.?\d*))?[sm'\x22]?$"
)
_DEGREES_PER = {"rad": 180 / np.pi, "radian": 180 / np.pi, "h": 15.0, "hour": 15.0, "hourangle": 15.0}


def find_position(names: list[str]) -> tuple[str, str] | None:
    """The names of the right ascension and declination columns, if there are both."""
    by_key = {re.sub(r"^\w+\.(?=ra$|dec$)|[\W_]", "", name.lower()): name for name in reversed(names)}
    ra, dec = (next((by_key[key] for key in keys if key in by_key), None) for keys in (_RA, _DEC))
    return (ra, dec) if ra and dec else None


def degrees(table: pa.Table, name: str, *, hours: bool) -> np.ndarray:
    """An angle column in degrees, NaN where missing. `hours` says how 12:30:00 is meant."""
    column = table[name]
    if not pa.types.is_string(column.type) or parse_numbers(column) is not None:
        return numbers(table, name) * _DEGREES_PER.get(detail(table.field(name), "unit").lower(), 1.0)
    found = pc.extract_regex(column, _SEXAGESIMAL)
    if len(unread := column.filter(found.is_null()).drop_null()):
        raise InputError(
            f"Column '{name}' has {unread[0].as_py()!r}, which is no angle like 187.5 or 12:30:00."
        )
    parts = pa.table({field.name: pc.struct_field(found, field.name) for field in found.type})
    angle = (
        numbers(parts, "whole")
        + numbers(parts, "minutes") / 60
        + np.nan_to_num(numbers(parts, "seconds")) / 3600
    )
    negative = pc.is_in(parts["sign"], pa.array(["-", "\N{MINUS SIGN}"])).to_numpy()
    in_degrees = pc.is_in(parts["mark"], pa.array(["d", "°"])).to_numpy() | (not hours)
    return angle * np.where(negative, -1, 1) * np.where(in_degrees, 1, 15)


def directions(table: pa.Table) -> np.ndarray | None:
    """Unit vectors (n, 3) towards the rows of a table, or None if it has no positions."""
    if (names := find_position(table.column_names)) is None:
        return None
    ra, dec = np.radians([degrees(table, names[0], hours=True), degrees(table, names[1], hours=False)])
    dec[np.abs(dec) > np.pi / 2] = np.nan  # such as -99 for a gap
    return np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])


def chord(arcsec: float) -> float:
    """The distance between unit vectors that are this angle apart."""
    return 2 * np.sin(np.radians(arcsec / 3600) / 2)


def match(objects: np.ndarray, references: np.ndarray, radius_arcsec: float) -> np.ndarray:
    """For each object, the index of the nearest reference within the radius, or -1.

    A reference goes only to its nearest object (or several at the very same place), never to a neighbour too.
    """
    from scipy.spatial import KDTree

    known, placed = (np.flatnonzero(np.isfinite(vectors).all(axis=1)) for vectors in (references, objects))
    placed = placed[np.argsort(objects[placed, 2])]  # neighbours in turn find their branches in the cache
    tree = KDTree(references[known], balanced_tree=False, compact_nodes=False)  # twice as quick to build
    distance, nearest = tree.query(
        objects[placed], distance_upper_bound=chord(radius_arcsec), workers=pa.cpu_count()
    )
    least = np.full(len(known) + 1, np.inf)
    np.minimum.at(least, nearest, distance)
    kept = np.isfinite(distance) & (distance == least[nearest])
    index = np.full(len(objects), -1)
    index[placed[kept]] = known[nearest[kept]]
    return index
