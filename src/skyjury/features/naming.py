"""What a column is, going by its name: the id, or something else that is no measurement."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjury.errors import InputError
from skyjury.io.arrow import is_text
from skyjury.io.cells import is_mostly_numbers
from skyjury.io.columns import exact_name, numbers
from skyjury.io.vocabulary import (
    OBJECT_IDS,
    is_bookkeeping,
    is_called,
    is_id,
    is_other_id,
    is_position,
    sexagesimal_parts,
    words,
)
from skyjury.learning.scaling import thin


def sample(table: pa.Table, name: str) -> np.ndarray:
    """Enough of a column's numbers to judge it by, from the same rows for every column."""
    return thin(numbers(table, name)) if len(table) else numbers(table, name)


def _holds_labels(table: pa.Table, name: str) -> bool:
    """Text or whole numbers: a `field` in tesla or an `index` of 2.3 is a measurement."""
    kind = table[name].type
    if not pa.types.is_floating(kind):
        return not pa.types.is_nested(kind)
    values = sample(table, name)
    return not (values != np.round(values))[np.isfinite(values)].any()


def _is_distinct(table: pa.Table, name: str) -> bool:
    return len(pc.unique(table[name].drop_null())) == len(table) - table[name].null_count


def _numbers_objects(table: pa.Table, name: str) -> bool:
    """As `CATAID` does. Only its values tell it from `centroid` or `grid`."""
    labels = is_text(table[name].type) or pa.types.is_integer(table[name].type)
    named = is_called(r"\w+id", name) and "mid" not in words(name)
    return labels and named and len(table) >= 20 and _is_distinct(table, name)


def find_id(table: pa.Table, given: str | None = None) -> str | None:
    """The column that names each object, or None if there is none."""
    names = table.column_names
    if given is not None:
        return exact_name(table, given)
    tiers = [[name for name in names if is_called(pattern, name)] for pattern in OBJECT_IDS]
    for tier in tiers:
        found = [name for name in tier if _holds_labels(table, name)]
        if len(found) > 1:
            found = [name for name in found if _is_distinct(table, name)] or found
        if len(found) > 1:
            raise InputError(f"The id could be {' or '.join(map(repr, found))}. Choose one with --id.")
        if found:
            return found[0]
    # Failing a usual name, any column of distinct labels identifies the rows as well as another.
    others = [name for name in names if is_other_id(name) and _holds_labels(table, name)]
    others += [name for name in names[:1] if is_text(table[name].type) and not is_mostly_numbers(table[name])]
    others += [name for name in names if not table[name].null_count and _numbers_objects(table, name)]
    return next((name for name in others if _is_distinct(table, name)), None)


def rounded_ids(table: pa.Table, name: str) -> str:
    """A warning if the id column holds floats too large to be exact, or else nothing."""
    if not pa.types.is_floating(table[name].type) or not (sample(table, name) > 2**53).any():
        return ""
    return (
        f"The ids in {name} have lost their last digits, as long ids do in a spreadsheet or a column of "
        "floats. Answers cannot be matched by them: start again from the original file."
    )


def _is_position(table: pa.Table, name: str) -> bool:
    parts = set(words(name))
    if is_position(name):
        return True
    if is_called(r"ra[hms]|de[dms]?", name) and name in sexagesimal_parts(table.column_names).values():
        return True
    if parts & {"pm", "err", "error", "e", "unc", "ivar"}:
        return False
    # Alone, these could be radium, a roughness or an angle.
    if parts & {"ra", "dec"} or parts == {"de"}:
        partner = {"dec", "de", "decl"} if "ra" in parts else {"ra"}
        return any(partner & set(words(other)) for other in table.column_names)
    for pair in (("l", "b"), ("alpha", "delta")):
        if len(parts) == 1 and parts < set(pair):
            found = {other.strip().lower(): other for other in table.column_names}
            if all(one in found and pa.types.is_floating(table[found[one]].type) for one in pair):
                along, across = (np.nan_to_num(sample(table, found[one])) for one in pair)
                return bool(
                    ((along >= 0) & (along <= 360) & (np.abs(across) <= 90)).all() and (along > 90).any()
                )
    return False


def why_no_measurement(table: pa.Table, name: str) -> str | None:
    """The reason for which a column says nothing about the object itself, or None if it may."""
    if _is_position(table, name):
        return "a sky position"
    if not _holds_labels(table, name):
        return None
    if is_bookkeeping(name):
        return "survey bookkeeping"
    if "name" in words(name):
        return "a name"
    if is_id(name) or _numbers_objects(table, name):
        return "an identifier"
    if name == "level_0":  # from pandas' second reset_index
        return "a row number"
    if (
        pa.types.is_integer(table[name].type)
        and len(table) >= 20
        and not is_called(r"[xt]\d*|time|day", name)
    ):
        values = numbers(table, name)
        if values[0] in (0, 1) and (np.diff(values) == 1).all():
            return "a row number"
        if np.fmin.reduce(values) > 2**40 and _is_distinct(table, name):
            return "an identifier"
    return None
