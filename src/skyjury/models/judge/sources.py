"""Where photometric redshifts come from: qp ensembles, a table or a model, all read alike in batches."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from os import PathLike
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from skyjury.errors import InputError
from skyjury.features.naming import find_id
from skyjury.io.arrow import concatenate, detail, from_numpy, rebatch, vector_width
from skyjury.io.catalog import Catalog, open_catalog
from skyjury.io.columns import has_column, vectors
from skyjury.io.labels import join_columns
from skyjury.io.qp import Ensemble, is_qp
from skyjury.io.qp.parametrisations import Arrays, Interpolated, Parametrisation, Quantiles
from skyjury.models.given import Answers, QpEnsemble, is_model
from skyjury.models.judge.grids import fitting_grid, gridded
from skyjury.models.loading import load
from skyjury.models.photoz.outputs import LEVELS

if TYPE_CHECKING:
    from skyjury.models.photoz import PhotoZ

ROW, DENSITY = "(row)", "(density)"  # columns that no catalogue has
CELLS = 1 << 20  # in a batch of densities
TABLE_ROWS = 1 << 19  # in a batch without any
_OUR_COLUMNS = ("z_phot", "z_q025", "z_q975", "odds", "flags")

Piece = tuple[pa.Table, Parametrisation | None, Arrays]
"""Some rows' columns, and what describes their densities."""


class Source(ABC):
    """One code's answers. `head` is its first rows, without the vector columns."""

    name: str
    facts: Mapping[str, str] = MappingProxyType({})  # on its origin, as far as that is known
    head: pa.Table
    kind: str
    """What it is, as in "a qp ensemble (hist)"."""
    has_densities = True

    @abstractmethod
    def _pieces(
        self, columns: list[str], rows: int, wanted: np.ndarray | None, data: bool
    ) -> Iterator[Piece]:
        """The `wanted` rows or all, at most `rows` at a time, with their numbers as the column `ROW`."""

    def read(
        self, columns: Sequence[str], grid: np.ndarray | None = None, wanted: np.ndarray | None = None
    ) -> Iterator[pa.Table]:
        """Batches with `ROW`, the `columns`, and with a grid `DENSITY`, which is NaN where there is none.

        `wanted` holds ascending row numbers.
        """
        rows = TABLE_ROWS if grid is None else CELLS // len(grid)
        for table, form, data in self._pieces(list(dict.fromkeys(columns)), rows, wanted, grid is not None):
            if form and grid is not None:
                table = table.append_column(DENSITY, from_numpy(gridded(form, grid, data)))
            yield table

    @cached_property
    def grid(self) -> np.ndarray:
        """Even redshifts on which the densities lose next to nothing."""
        pieces = self._pieces([], 16_384, None, True)
        return fitting_grid(((form, data) for _, form, data in pieces if form), self.name)

    @cached_property
    def rows(self) -> int:
        return sum(map(len, self.read([])))

    @property
    def id(self) -> str | None:
        return id_column(self.head)

    @property
    def is_ours(self) -> bool:
        """Whether skyjury wrote it, so that its `flags` mean what ours do."""
        return all(map(self.has, _OUR_COLUMNS))

    def has(self, column: str) -> bool:
        return has_column(self.head.column_names, column)


class TableAnswers(Source):
    """A catalogue, with densities if skyjury wrote it with --pdf or --compact."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self.name = catalog, catalog.name
        self.head = next(catalog.batches(scalar_columns(catalog), rows=1000))
        self._column, self._form = _stored_densities(catalog.schema)
        self.has_densities = self._form is not None
        self.kind = f"a table with densities in {self._column}" if self._form else "a table"

    def _pieces(
        self, columns: list[str], rows: int, wanted: np.ndarray | None, data: bool
    ) -> Iterator[Piece]:
        stored = [self._column] if data and self._form else []
        for table in _numbered(self.catalog.batches(columns + stored, rows=rows), 0, wanted):
            values = {key: vectors(table[name], float) for name in stored for key in ("yvals", "locs")}
            yield table.drop_columns(stored), self._form, values


class QpAnswers(Source):
    """qp ensembles end to end, each with its ancillary table if it has one."""

    def __init__(self, name: str, parts: list[tuple[Ensemble, Catalog | None]]) -> None:
        self.name, self._parts = name, parts
        ensemble, catalog = parts[0]
        self.head = next(catalog.batches(scalar_columns(catalog), rows=1000)) if catalog else pa.table({})
        self.kind = f"a qp ensemble ({ensemble.kind})"
        self.rows = sum(ensemble.rows for ensemble, _ in parts)

    def _pieces(
        self, columns: list[str], rows: int, wanted: np.ndarray | None, data: bool
    ) -> Iterator[Piece]:
        start = 0
        for ensemble, catalog in self._parts:
            batches = (
                catalog.batches(columns, rows=TABLE_ROWS) if catalog and columns else _blank(ensemble.rows)
            )
            for table in rebatch(_numbered(batches, start, wanted), rows):
                yield table, ensemble.form, ensemble.data(table[ROW].to_numpy() - start) if data else {}
            start += ensemble.rows


class ModelAnswers(Source):
    """What a model predicts for the rows of `photometry`."""

    kind = "a skyjury model"

    def __init__(self, name: str, model: "PhotoZ", photometry: Catalog) -> None:
        self.name, self._model, self._photometry = name, model, photometry
        self.grid, self.facts = model.grid_, model.report().about
        try:
            first = model.predict(next(photometry.batches(rows=1)))
        except InputError as error:
            raise InputError(f"{name} cannot answer {photometry.name}. {error}") from None
        self.head = first.select([field.name for field in first.schema if not vector_width(field.type)])

    def _pieces(
        self, columns: list[str], rows: int, wanted: np.ndarray | None, data: bool
    ) -> Iterator[Piece]:
        form = Interpolated({"xvals": self.grid})
        for table in _numbered(self._photometry.batches(rows=rows), 0, wanted):
            parts: list[pa.Table] = []  # `predict` would warn of each batch what the checks say once
            self._model.stream(table.drop_columns(ROW), parts.append, pdf=data)
            answers = concatenate(parts)
            values = {"yvals": vectors(answers["pdf"], np.float32)} if data else {}
            chosen = open_catalog(answers).read(columns)
            yield pa.table({ROW: table[ROW]} | {name: chosen[name] for name in columns}), form, values


def open_source(answers: Answers, photometry: Catalog | None = None) -> Source:
    """Answers in any form. A model gives its answers for the rows of `photometry`."""
    if is_model(answers):
        return _open_model(answers, photometry)
    if isinstance(answers, QpEnsemble):
        tables = answers.build_tables()
        ancillary = open_catalog(dict(tables["ancil"])) if tables.get("ancil") else None
        return QpAnswers("the ensemble", [(Ensemble(tables), ancillary)])
    catalog = open_catalog(answers)
    if not (catalog.files and is_qp(catalog.files[0].path)):
        return TableAnswers(catalog)
    ensembles = [Ensemble(file.path) for file in catalog.files]
    parts = zip(ensembles, catalog.parts(), strict=True)
    return QpAnswers(catalog.name, [(one, part if one.has_ancillary else None) for one, part in parts])


def _open_model(given: object, photometry: Catalog | None) -> ModelAnswers:
    from skyjury.models.photoz import PhotoZ

    name, model = (str(given), load(given)) if isinstance(given, str | PathLike) else ("the model", given)
    if not isinstance(model, PhotoZ):
        raise InputError(f"Only photometric redshifts can be compared or stacked, and {name} gives none.")
    if photometry is None:
        raise InputError(
            f"{name} is a model, and its answers are needed here. `skyjury predict` writes them."
        )
    return ModelAnswers(name, model, photometry)


def scalar_columns(catalog: Catalog) -> list[str]:
    return [field.name for field in catalog.schema if not pa.types.is_nested(field.type)]


def id_column(table: pa.Table) -> str | None:
    """As `find_id`, but of several the first: our qp files hold each id under RAIL's name `id` too."""
    try:
        return find_id(table)
    except InputError:
        return next(iter(join_columns(table.column_names)), None)


def _stored_densities(schema: pa.Schema) -> tuple[str, Parametrisation | None]:
    """The column that --pdf or --compact wrote, known by its description, and how to read it."""
    for field in schema:
        about, width = detail(field, "description"), vector_width(field.type)
        if width and (ends := re.search(r"density at \d+ even steps from ([\d.]+) to ([\d.]+)$", about)):
            return field.name, Interpolated({"xvals": np.linspace(float(ends[1]), float(ends[2]), width)})
    for field in schema:
        if field.name == "quantiles" and vector_width(field.type) == len(LEVELS):
            return field.name, Quantiles({"quants": LEVELS})
    return "", None


def _blank(total: int) -> Iterator[pa.Table]:
    """Batches without columns."""
    for start in range(0, total, TABLE_ROWS):
        yield pa.table({"": pa.nulls(min(TABLE_ROWS, total - start))}).select([])


def _numbered(batches: Iterator[pa.Table], start: int, wanted: np.ndarray | None) -> Iterator[pa.Table]:
    """The `wanted` rows of batches whose first row has the number `start`. No empty batch is passed on."""
    for batch in batches:
        schema = batch.schema.append(pa.field(ROW, pa.int64()))
        table = pa.table([*batch.columns, np.arange(start, start + len(batch))], schema)
        if wanted is not None:
            first, last = np.searchsorted(wanted, [start, start + len(batch)])
            table = table.take(wanted[first:last] - start)
        start += len(batch)
        if len(table):
            yield table
