"""What a column is, going by its name: the id, the redshift, or something that is no measurement."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjury.errors import InputError
from skyjury.io.cells import first_stray, parse_numbers
from skyjury.io.columns import find_column, numbers

SAMPLE_ROWS = 50_000
"""Judgements about a column's values look at no more rows than this, evenly spread."""

# Each pattern is matched against a whole name, in lower case and without separators.
_IDS = (
    r"id|(coadd|unique)?obj(ect)?s?id|idobj(ect)?|(source|src|galaxy|gal|star|target|ls|unique)id",
    r"(source|object|obj|target|iau)?name|designation|identifier|mainid",
    r"number|recno|seq|seqnr|index|idx|row|unnamed0",
)
_OTHER_ID = r".*(obj|object|source|spec|obs|photo|parent|fiber|fibre|plate|field|tile|brick|run)id"
_REDSHIFT = (
    r"(spec|specz|spectro|spectroscopic|true)?redshift(spec|true|truth)?|z(s|sp|spec|spect|spectro|true)"
    r"|(sp|spec|true)z"
)
_POSITION = (
    r"(ra|dec?|alpha|delta)(win|peak)?(j2000|b1950|icrs|2000|sky)|(ra|dec?)(deg|j|mean|stack)|dec|decl"
    r"|declination|rightascension|(g|e|ecl|gal)(lon|lat)|gal[lb]|lii|bii|[xy](win|peak)?(image|world)"
    r"|h(eal)?pix\w*|htm(id|\d+)"
)
_BOOKKEEPING = (
    r"plate|fib(er|re)(num|number)?|mjd|lmjd|run|rerun|run[12]d|camcol|field|tile(name)?|tract|patch"
    r"|brick(name)?|release|roinum|expnum|ccdnum|visit|split|fold"
)


def words(name: str) -> list[str]:
    """`specObjID` gives spec, obj, id."""
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _matches(pattern: str, name: str) -> bool:
    return re.fullmatch(pattern, "".join(words(name))) is not None


def is_text(kind: pa.DataType) -> bool:
    """Whether a column of this type holds strings."""
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_numeric(kind: pa.DataType) -> bool:
    """Whether a column of this type holds numbers, or vectors of them."""
    if pa.types.is_fixed_size_list(kind) or pa.types.is_dictionary(kind):
        return is_numeric(kind.value_type)
    checks = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)
    return any(check(kind) for check in checks)


def one_column(table: pa.Table, name: str) -> pa.Table:
    """A table of that column alone, found in a time that does not grow with the width if `name` is exact."""
    exact = table.schema.get_field_index(name) >= 0
    return table.select([name if exact else find_column(table.column_names, name)])


def sample(table: pa.Table, name: str) -> np.ndarray:
    """Up to `SAMPLE_ROWS` of a column's numbers, from the same rows for every column."""
    return numbers(one_column(table, name), name)[:: 1 + len(table) // SAMPLE_ROWS]


def _holds_labels(table: pa.Table, name: str) -> bool:
    """Text or whole numbers: a `field` in tesla or an `index` of 2.3 is a measurement."""
    kind = table[name].type
    if not pa.types.is_floating(kind):
        return not pa.types.is_nested(kind)
    values = sample(table, name)
    return not (values != np.round(values))[np.isfinite(values)].any()


def _is_distinct(table: pa.Table, name: str) -> bool:
    return len(pc.unique(table[name].drop_null())) == len(table) - table[name].null_count


def _is_other_id(name: str) -> bool:
    return "id" in words(name) or _matches(_OTHER_ID, name)


def find_id(table: pa.Table, given: str | None = None) -> str | None:
    """The column that names each object, or None if there is none."""
    names = table.column_names
    if given is not None:
        return find_column(names, given)
    tiers = [[name for name in names if _matches(pattern, name)] for pattern in _IDS]
    for tier in tiers:
        found = [name for name in tier if _holds_labels(table, name)]
        found = [name for name in found if _is_distinct(table, name)] or found
        if len(found) > 1:
            raise InputError(f"The id could be {' or '.join(map(repr, found))}. Choose one with --id.")
        if found:
            return found[0]
    # Failing a usual name, any column of distinct labels identifies the rows as well as another.
    others = [name for name in names if _is_other_id(name) and _holds_labels(table, name)]
    others += [name for name in names[:1] if is_text(table[name].type) and not is_mostly_numbers(table[name])]
    return next((name for name in others if _is_distinct(table, name)), None)


def is_mostly_numbers(column: pa.ChunkedArray) -> bool:
    """Whether a column of text is really one of numbers, with a few stray cells."""
    cells = column.slice(0, SAMPLE_ROWS).cast(pa.string())
    parsed = parse_numbers(cells)
    return first_stray(cells) is not None if parsed is None else parsed.null_count < len(parsed)


def holds_redshifts(table: pa.Table, name: str) -> bool:
    """Whether a column, called `z` perhaps, holds redshifts and not the z band.

    Redshifts lie mostly between 0 and 9. So may the magnitudes of bright stars, or fluxes, but those rise
    and fall with the neighbouring band.
    """
    z = sample(table, name)
    if z.ndim > 1:
        return False
    known = np.isfinite(z) & (np.abs(z) < 1e20) & ~np.isin(z, (-1, 99, 99.99, -9, -9.99, -9.999)) & (z > -90)
    if known.any() and not -0.01 < np.median(z[known]) < 9:
        return False
    for other in table.column_names:
        if other.strip().lower() in ("i", "y") and not pa.types.is_nested(table[other].type):
            band = sample(table, other)
            both = known & (band > -90) & (band != 99)
            if both.sum() >= 5 and 0.2 < np.median(band[both]) / (np.median(z[both]) or np.nan) < 5:
                ranks = [np.argsort(np.argsort(values[both])) for values in (z, band)]
                return not np.asarray(np.corrcoef(ranks))[0, 1] > 0.8
    return True


def find_redshift(table: pa.Table, given: str | None = None) -> str:
    """The column of true redshifts. A `z` is one only if its values say so."""
    names = table.column_names
    if given is not None:
        name = find_column(names, given)
        if not holds_redshifts(table, name):
            raise InputError(
                f"Column {name!r} does not hold redshifts: its values look like magnitudes or fluxes. "
                "Name the redshift column with --target."
            )
        return name
    for pattern in (_REDSHIFT, "z", "z(best|helio|cmb|noqso|obs|1|2)"):
        found = [name for name in names if _matches(pattern, name) and holds_redshifts(table, name)]
        if len(found) > 1:
            raise InputError(f"The redshift could be {' or '.join(map(repr, found))}. Choose with --target.")
        if found:
            return found[0]
    aside = "".join(f" ({name!r} holds a band)" for name in names if _matches("z", name))
    shown = ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")
    raise InputError(
        f"No redshift column was found{aside}. Name it with --target, or bring it from another table with "
        f"--labels. The columns are {shown}."
    )


def _is_position(table: pa.Table, name: str) -> bool:
    parts = set(words(name))
    if _matches(_POSITION, name):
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
    if _matches(_BOOKKEEPING, name):
        return "survey bookkeeping"
    if "name" in words(name):
        return "a name"
    if any(_matches(pattern, name) for pattern in _IDS) or _is_other_id(name):
        return "an identifier"
    if pa.types.is_integer(table[name].type) and len(table) >= 20 and not _matches(r"[xt]\d*|time|day", name):
        values = numbers(one_column(table, name), name)
        if values[0] in (0, 1) and (np.diff(values) == 1).all():
            return "a row number"
        if (values > 2**40).all() and _is_distinct(table, name):
            return "an identifier"
    return None
