"""What catalogues call their ids, their sky positions and their bookkeeping.

Names are compared in lower case and without separators: `RA (J2000.0)` is raj20000.
"""

import re
from collections.abc import Iterable

OBJECT_IDS = (
    r"id|(coadd|unique)?obj(ect)?s?id|idobj(ect)?|(source|src|galaxy|gal|star|target|ls|unique)id",
    r"(source|object|obj|target|iau)?name|designation|identifier|mainid",
    r"number|recno|seq|seqnr|index|idx|row|unnamed0",
    r"(obj|src|source|seq)(no|nr|num)",
)
"""The usual names of the column that identifies each object, the best first."""
_OTHER_ID = r".*(obj|object|source|target|spec|obs|photo|parent|fiber|fibre|plate|field|tile|brick|run)id"
_BOOKKEEPING = (
    r"plate|fib(er|re)(num|number)?|mjd|lmjd|run|rerun|run[12]d|camcol|field|tile(name)?|tract|patch"
    r"|brick(name)?|release|roinum|expnum|ccdnum|visit|split|fold"
)
_ROW_NUMBER = r"recno|index|idx|row|unnamed0"


def _angles(plain: str, greek: str) -> list[str]:
    """The names of one equatorial coordinate, in order of preference."""
    frames = ("j2000", "j20000", "2000", "icrs", "sky")
    names = [
        stem + end
        for stem in plain.split()
        for end in ("", "deg", *frames, "j", "mean", "stack", "cen", "hms", "dms")
    ]
    return names + [greek + fit + frame for fit in ("", "win", "peak") for frame in frames]


_RA = [*_angles("ra rightascension coordra targetra", "alpha"), "alphawin", "alpha", "alphadeg"]
_DEC = [*_angles("dec de decl declination coorddec targetdec", "delta"), "deltawin", "delta", "deltadeg"]
_AMBIGUOUS = {"ra", "de", "alpha", "delta", "alphadeg", "deltadeg", "demean"}  # radium, an angle
_OTHER_POSITION = (
    r"(ra|dec?|alpha|delta)(win|peak)?b1950|(g|e|ecl|gal)(lon|lat)|gal[lb]|lii|bii"
    r"|[xy](win|peak)?(image|world)|h(eal)?pix\w*|htm(id|\d+)"
)
_POSITIONS = {*_RA, *_DEC} - _AMBIGUOUS
SEXAGESIMAL_PARTS = ("RAh", "RAm", "RAs", "DE-", "DEd", "DEm", "DEs")
"""The columns into which the tables of CDS and of the AAS journals split a position."""

# What TOPCAT, astropy and pandas add to a name that both tables of a join have, or that a file repeats.
_JOIN_SUFFIX = re.compile(r"(_[xy]|_[1-9]a?|\.[1-9])$")


def words(name: str) -> list[str]:
    """`specObjID` gives spec, obj, id."""
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _key(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def is_called(pattern: str, name: str) -> bool:
    """Whether the whole name matches, in lower case and without separators."""
    return re.fullmatch(pattern, _key(name)) is not None


def _stem(name: str) -> str:
    return _JOIN_SUFFIX.sub("", name)


def is_other_id(name: str) -> bool:
    """Whether a name is that of some id, such as a spectrum's or a tile's."""
    return "id" in words(name) or is_called(_OTHER_ID, _stem(name))


def is_id(name: str) -> bool:
    return is_other_id(name) or any(is_called(pattern, _stem(name)) for pattern in OBJECT_IDS)


def is_bookkeeping(name: str) -> bool:
    return is_called(_BOOKKEEPING, _stem(name))


def is_key(name: str) -> bool:
    """Whether two tables' columns of this name may say which of their rows are one object."""
    named = is_id(name) or words(name)[-1:] == ["name"] or is_called("source|object", name)
    return named and not is_called(_ROW_NUMBER, name)


def is_position(name: str) -> bool:
    """Whether the name alone shows a position, on the sky or on an image."""
    return any(_key(one) in _POSITIONS or is_called(_OTHER_POSITION, one) for one in (name, _stem(name)))


def find_position(names: Iterable[str]) -> tuple[str, str] | None:
    """The names of the right ascension and declination columns, if there are both."""
    # astropy saves a SkyCoord `sky` as sky.ra and sky.dec.
    names = list(names)
    sign = sexagesimal_parts(names).get("DE-")
    by_key = {
        _key(re.sub(r"(?i)^\w+\.(?=ra$|dec$)", "", name)): name for name in reversed(names) if name != sign
    }
    ra, dec = (next((by_key[key] for key in keys if key in by_key), None) for keys in (_RA, _DEC))
    return (ra, dec) if ra and dec else None


def sexagesimal_parts(names: Iterable[str]) -> dict[str, str]:
    """The table's name for each of the `SEXAGESIMAL_PARTS`; empty unless both angles have minutes."""
    by_key = {name.strip().lower().replace("_", "-"): name for name in names}
    parts = {part: by_key[part.lower()] for part in SEXAGESIMAL_PARTS if part.lower() in by_key}
    return parts if {"RAh", "RAm", "DEd", "DEm"} <= parts.keys() else {}
