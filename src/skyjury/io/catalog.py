"""A catalogue: one table in any number of files, read in batches."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjury.errors import InputError
from skyjury.io.arrow import (
    assemble,
    concatenate,
    is_ragged,
    is_text,
    plain_column,
    rebatch,
    standardise,
    vector_width,
)
from skyjury.io.cells import interpret
from skyjury.io.columns import find_column, has_column, numbers
from skyjury.io.files import TableFile, find_files, open_reader, reading
from skyjury.io.formats.base import MemoryReader, Reader, Untyped, check_width
from skyjury.io.frames import TableSource, to_arrow
from skyjury.io.positions import JoinedPosition
from skyjury.io.renaming import Rename, new_from_old, renamed
from skyjury.io.where import Where


@dataclass
class _Part:
    """One file, or one table in memory, opened when first needed."""

    source: TableFile | pa.Table
    renames: tuple[Mapping[str, str], ...] = ()
    text: frozenset[str] = frozenset()  # columns to leave as text if the file does not declare their type

    @property
    def name(self) -> str:
        return str(self.source.path) if isinstance(self.source, TableFile) else "the table"

    def __reduce__(self) -> tuple:
        """A worker may have another working directory."""
        source = self.source
        source = replace(source, path=source.path.absolute()) if isinstance(source, TableFile) else source
        return _Part, (source, self.renames, self.text)

    def read_as(self, rename: Mapping[str, str], text: Iterable[str]) -> "_Part":
        part = _Part(self.source, (*self.renames, *filter(None, [rename])), self.text.union(text))
        if "_file_reader" in vars(self):
            part._file_reader = self._file_reader
        return part

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Whatever else went wrong, a file that changed is the likelier cause."""
        try:
            with reading(self.name):
                yield
        except InputError:
            self._check_unchanged()
            raise

    def _check_unchanged(self) -> None:
        if isinstance(self.source, TableFile):
            self.source.check_unchanged()

    @cached_property
    def _file_reader(self) -> Reader:
        source = self.source
        with self._reading():
            reader = open_reader(source) if isinstance(source, TableFile) else MemoryReader(source)
        names = reader.schema.names
        check_width(len(names), self.name)
        if repeated := [name for name, count in Counter(map(str.strip, names)).items() if count > 1]:
            raise InputError(f"Two columns of {self.name} are named '{repeated[0]}'. Rename one.")
        return reader

    @cached_property
    def reader(self) -> Reader:
        reader = self._file_reader
        if self.text and isinstance(reader, Untyped):
            reader = reader.with_text([n for n in reader.schema.names if has_column(self.text, n)])
        return JoinedPosition.where_split(reader)

    @cached_property
    def _masks(self) -> set[str]:
        """astropy stores the mask of x as x.mask."""
        names = set(self.reader.schema.names)
        masks = (field for field in self.reader.schema if field.name.endswith(".mask"))
        return {
            f.name
            for f in masks
            if f.name[:-5] in names and getattr(f.type, "value_type", f.type) == pa.bool_()
        }

    @cached_property
    def _stored(self) -> dict[str, pa.Field]:
        """The stored columns by their unpadded names."""
        return {field.name.strip(): field for field in self.reader.schema if field.name not in self._masks}

    @cached_property
    def _constants(self) -> dict[str, pa.Scalar]:
        """The columns that the `key=value` folders above the file add."""
        pairs = self.source.partition if isinstance(self.source, TableFile) else ()
        return {k: interpret(pa.chunked_array([[v]]))[0] for k, v in pairs if k not in self._stored}

    @cached_property
    def _fields(self) -> dict[str, pa.Field]:
        constants = {name: pa.field(name, value.type) for name, value in self._constants.items()}
        return {name: field.with_name(name) for name, field in self._stored.items()} | constants

    @cached_property
    def _names(self) -> dict[str, str]:
        """For each column's name after renaming, its name in the file."""
        names = {name: name for name in self._fields}
        for rename in self.renames:
            names = {new: names[old] for new, old in renamed(names, rename, self.name).items()}
        return names

    def _find(self, name: str) -> str:
        """A column's name in the file. One that was renamed still answers to its old name too."""
        if name in self._names:
            return self._names[name]
        known = {old: old for rename in self.renames for old in rename.values() if old in self._fields}
        known |= self._names
        return known[find_column(known, name, self.name)]

    @cached_property
    def schema(self) -> pa.Schema:
        fields = [self._fields[old].with_name(new) for new, old in self._names.items()]
        empty = standardise(pa.Table.from_batches([], pa.schema(fields)))
        # Only the values show whether lists are equally long.
        lists = [field.name for field in empty.schema if is_ragged(field.type)]
        seen = next(self.pieces(lists), empty).schema if lists else empty.schema
        return pa.schema(seen.field(field.name) if field.name in lists else field for field in empty.schema)

    def pieces(self, wanted: Sequence[str]) -> Iterator[pa.Table]:
        """These columns, under these spellings of their names."""
        names = list(map(self._find, wanted))
        fields = [self._fields[name].with_name(asked) for name, asked in zip(names, wanted, strict=True)]
        stored = [self._stored[name].name for name in names if name in self._stored]
        masks = {f"{name}.mask" for name in stored} & self._masks
        with self._reading():
            for piece in self.reader.pieces([*dict.fromkeys(stored), *masks] or self.reader.schema.names[:1]):
                self._check_unchanged()
                columns = [plain_column(self._column(piece, name, masks)) for name in names]
                yield assemble(fields, columns) if names else piece.select([])
        self._check_unchanged()

    def _column(self, piece: pa.Table, name: str, masks: set[str]) -> pa.ChunkedArray:
        if name in self._constants:
            return pa.chunked_array([pa.repeat(self._constants[name], len(piece))])
        name = self._stored[name].name
        if f"{name}.mask" not in masks:
            return piece[name]
        column, mask = piece[name], piece[f"{name}.mask"]
        if width := vector_width(column.type):
            values = pc.if_else(pc.list_flatten(mask), None, pc.list_flatten(column))
            return pa.chunked_array([pa.FixedSizeListArray.from_arrays(values.combine_chunks(), width)])
        return pc.if_else(mask, None, column)


class Catalog:
    """Rows from one or more files or tables, in order. Made by `open_catalog`."""

    def __init__(
        self, parts: list[_Part], name: str, conditions: tuple[Where, ...] = (), notes: tuple[str, ...] = ()
    ) -> None:
        self._parts, self._conditions, self._notes = parts, conditions, notes
        self.name = name

    @property
    def schema(self) -> pa.Schema:
        """The columns of the first file. Later rows of a text file can widen a type, as from int to float."""
        return self._parts[0].schema

    @property
    def rows(self) -> int | None:
        """The number of rows, or None if only reading them would tell."""
        total = 0
        for part in self._opened():
            if self._conditions or part.reader.rows is None:
                return None
            total += part.reader.rows
        return total

    @property
    def notes(self) -> list[str]:
        """What a user should know about how the first file was read."""
        return [*self._parts[0].reader.notes, *self._notes]

    @property
    def files(self) -> list[TableFile]:
        return [part.source for part in self._parts if isinstance(part.source, TableFile)]

    @property
    def where(self) -> list[str]:
        return [condition.text for condition in self._conditions]

    @property
    def renames(self) -> list[dict[str, str]]:
        return list(map(dict, self._parts[0].renames))

    def renamed(self, rename: Rename, note: str = "") -> "Catalog":
        """The catalogue with some columns under new names, and perhaps one more of its `notes`."""
        if not (mapping := new_from_old(rename)):
            return self
        for old in mapping.values():
            find_column(self.schema.names, old, self.name)
        parts = [part.read_as(mapping, ()) for part in self._parts]
        return Catalog(parts, self.name, self._conditions, (*self._notes, *filter(None, [note])))

    def with_text(self, columns: Iterable[str]) -> "Catalog":
        """The catalogue with these columns as they are written, where a file of text declares no types."""
        stored = [self._parts[0]._find(name) for name in columns]
        parts = [part.read_as({}, stored) for part in self._parts] if stored else self._parts
        return Catalog(parts, self.name, self._conditions, self._notes)

    def with_exact(self, ids: Iterable[str | None]) -> "Catalog":
        """`with_text` for those columns of `ids` that look like fractions, since 266.10 is not 266.1."""
        names = self.schema.names
        found = [find_column(names, name, self.name) for name in ids if name and has_column(names, name)]
        floats = [name for name in found if pa.types.is_floating(self.schema.field(name).type)]
        first = next(self._parts[0].pieces(floats), None) if floats else None
        return self.with_text(name for name in floats if first and (numbers(first, name) % 1 > 0).any())

    def check_apart(self, out: Path) -> None:
        """Refuse an output that would replace an input, or be taken for one by the next run."""
        target, files = out.resolve(), self.files
        if any(file.path.resolve().is_relative_to(target) for file in files):
            raise InputError(f"{out} is or holds an input of this command. Choose another output.")
        for folder in filter(None, {file.folder for file in files}):
            if target.is_relative_to(folder.resolve()):
                raise InputError(f"{out} lies inside the input folder {folder}. Choose an output outside it.")

    def parts(self) -> list["Catalog"]:
        """One catalogue for each file. They pickle as file names, not as data."""
        return [Catalog([part], part.name, self._conditions) for part in self._parts]

    def batches(self, columns: Sequence[str] | None = None, rows: int = 65_536) -> Iterator[pa.Table]:
        """The selected rows, `rows` at a time, in at least one table.

        Columns are found ignoring case and padding, and delivered under the names asked for.
        """
        wanted = self._wanted(columns)
        batches = rebatch(self._pieces(wanted), rows)
        first = next(batches, None)
        yield self._empty(wanted) if first is None else first
        del first
        yield from batches

    def read(self, columns: Sequence[str] | None = None, rows: float = math.inf) -> pa.Table:
        """All the selected rows at once, or only the first `rows`."""
        return self._joined(self._wanted(columns), partial(_first, rows=rows))

    def take(self, columns: Sequence[str] | None, places: np.ndarray) -> pa.Table:
        """The selected rows at these ascending places, in memory that does not grow with the others."""
        return self._joined(self._wanted(columns), partial(_at, places=places))

    def _joined(self, wanted: list[str], choose: Callable[[Iterable[pa.Table]], list[pa.Table]]) -> pa.Table:
        pieces = choose(self._pieces(wanted)) or [self._empty(wanted)]
        table = concatenate(pieces)
        # Where late rows show that a column is text, its early rows must not have passed through numbers.
        text = [field.name for field in table.schema if is_text(field.type)]
        if retyped := [name for name in text if not all(is_text(piece[name].type) for piece in pieces)]:
            again = concatenate(choose(self.with_text(retyped)._pieces(retyped)))
            for name in retyped:
                table = table.set_column(wanted.index(name), table.field(name), again[name].cast(pa.string()))
        return table

    def head(self, rows: int) -> pa.Table:
        """The first rows of all columns, whether selected or not."""
        whole, names = Catalog(self._parts, self.name), self.schema.names
        # Parquet holds a page of each column that is being read, but text is best parsed once.
        step = len(names) if self._parts[0].reader.rows is None else max(64, len(names) // 16)
        fields, columns = [], []
        for start in range(0, len(names), step or 1):
            part = whole.read(names[start : start + step], rows)
            fields += part.schema
            columns += part.take(np.arange(len(part))).columns  # a slice would keep its whole piece
        return assemble(fields, columns)

    def _opened(self) -> Iterator[_Part]:
        """The parts in turn. Only the first keeps its reader, so memory does not grow with their number."""
        yield self._parts[0]
        yield from (replace(part) for part in self._parts[1:])

    def _wanted(self, columns: Sequence[str] | None) -> list[str]:
        return self.schema.names if columns is None else list(dict.fromkeys(columns))

    def _empty(self, wanted: list[str]) -> pa.Table:
        first = self._parts[0]
        current = {old: new for new, old in first._names.items()}
        found = [current[first._find(name)] for name in wanted]
        return self.schema.empty_table().select(found).rename_columns(wanted)

    def _pieces(self, wanted: list[str]) -> Iterator[pa.Table]:
        tested = [name for where in self._conditions for name in where.columns]
        needed = list(dict.fromkeys(wanted + tested))
        for part in self._opened():
            for piece in part.pieces(needed):
                for where in self._conditions:
                    piece = piece.filter(where.select(piece))
                yield piece.select(wanted)


def _first(pieces: Iterable[pa.Table], rows: float) -> list[pa.Table]:
    taken = []
    for piece in pieces:
        taken.append(piece if len(piece) <= rows else piece.slice(0, int(rows)))
        if (rows := rows - len(piece)) <= 0:
            break
    return taken


def _at(pieces: Iterable[pa.Table], places: np.ndarray) -> list[pa.Table]:
    taken, start = [], 0
    for piece in pieces:
        low, high = np.searchsorted(places, [start, start + len(piece)])
        if high > low:
            taken.append(piece.take(places[low:high] - start))
        start += len(piece)
    return taken


def open_catalog(
    source: "TableSource | Catalog", *, where: str | None = None, rename: Rename = None
) -> Catalog:
    """Open a file, a folder, a DataFrame, an astropy or Arrow table, or a list of those.

    `where` keeps the rows that meet a condition such as "r < 22 and g - r > 1". A path written "FILE[NAME]"
    picks one of the tables in a file, by name or number. `rename`, as {"NEW": "OLD"} or "NEW=OLD,..", reads
    columns under other names, which `where` may use.
    """
    conditions = (Where(where),) if where else ()
    if isinstance(source, Catalog):
        return Catalog(source._parts, source.name, source._conditions + conditions, source._notes).renamed(
            rename
        )
    sources = list(source) if isinstance(source, list | tuple) else [source]
    parts = [part for item in sources for part in _parts_of(item)]
    if not parts:
        raise InputError("No catalogue was given.")
    name = str(sources[0]) if isinstance(sources[0], str | PathLike) else parts[0].name
    name += f" and {len(sources) - 1} more" if len(sources) > 1 else ""
    return Catalog(parts, name, conditions).renamed(rename)


def open_beside(
    main: "TableSource | Catalog", *others: "TableSource | Catalog | None", where: str | None, rename: Rename
) -> tuple[Catalog, list[Catalog | None]]:
    """The catalogues of one command. `where` is for the `main` one, and `rename` for each that it fits."""
    opened = [open_catalog(main, where=where), *(open_catalog(one) for one in others if one is not None)]
    mapping = new_from_old(rename)
    fitting = [
        {new: old for new, old in mapping.items() if has_column(one.schema.names, old)} for one in opened
    ]
    fitting[0] |= {new: old for new, old in mapping.items() if not any(new in own for own in fitting)}
    catalogs = map(Catalog.renamed, opened, fitting)
    return next(catalogs), [None if one is None else next(catalogs) for one in others]


def _parts_of(source: object) -> list[_Part]:
    if isinstance(source, str | PathLike):
        return list(map(_Part, find_files(Path(source))))
    with reading("The table"):
        table = to_arrow(source)
    if table is None:
        raise InputError(
            f"A catalogue is a path or a pandas, astropy or Arrow table, not {type(source).__name__}. "
            "For plain arrays, use the estimators in skyjury.density, .classification or .regression."
        )
    return [_Part(table)]
