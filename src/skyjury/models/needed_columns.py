"""Reading only those columns of a labelled catalogue that will be used."""

from collections.abc import Callable, Collection, Iterator, Mapping

import pyarrow as pa

from skyjury.errors import InputError
from skyjury.io.arrow import vector_width
from skyjury.io.catalog import Catalog
from skyjury.io.columns import name_key

NARROW = 24  # columns, of which too few could be spared to pay for a first look
HEAD_CELLS = 4_000_000
FEWEST_HEAD_ROWS = 1_000


def needed_columns(catalog: Catalog, needed: Callable[[pa.Table], Collection[str]]) -> list[str] | None:
    """The columns that `needed` picks from the first rows; None, which is all, for a small table."""
    width = sum(vector_width(field.type) or 1 for field in catalog.schema)
    rows = max(FEWEST_HEAD_ROWS, HEAD_CELLS // max(width, 1))
    if width <= NARROW or (catalog.rows or rows) < rows or len(head := catalog.head(rows)) < rows:
        return None
    try:
        keys = set(map(name_key, needed(head)))
    except InputError:  # the whole table may settle what its first rows cannot, or else words the error
        return None
    return [name for name in head.column_names if name_key(name) in keys]


def names_in(option: object) -> Iterator[str]:
    """Whatever could name a column in an option's value, such as "mass", ["g:g_err"] or {"x": "e_x"}."""
    if isinstance(option, str):
        yield option
        yield from option.replace(":", ",").replace("=", ",").split(",")
    elif isinstance(option, Mapping | list | tuple):
        for item in option.items() if isinstance(option, Mapping) else option:
            yield from names_in(item)
