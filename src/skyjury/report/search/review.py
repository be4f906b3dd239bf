"""The review page: each candidate over the examples, with keys for yes and no."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from skyjury.io.cells import escape_formulas
from skyjury.report.document import Document


@dataclass
class Curves:
    """Spectra against wavelength, or a catalogue's scaled features against their names. NaN is a gap."""

    axis: list[float] | list[str]
    examples: np.ndarray
    candidates: np.ndarray
    values: list[list[float]] | None = None
    """For a catalogue, the candidates' features as they stand in it."""


@dataclass(repr=False)
class Review(Document):
    """The page saves two tables with the columns of `examples`: those rows and the accepted candidates, and
    the rows of `rejected` and the refused ones.
    """

    candidates: pa.Table
    curves: Curves
    examples: pa.Table
    rejected: pa.Table
    elsewhere: bool
    """Whether some objects came from outside the archive, so that the saved tables cannot name them."""

    def html(self) -> str:
        from skyjury.report.page import render

        curves, names = self.curves, self.examples.column_names
        data = {
            "spectra": curves.values is None,
            "axis": curves.axis,
            "examples": _hundredths(curves.examples),
            "candidates": _hundredths(curves.candidates),
            "values": [list(map(_cell, row)) for row in curves.values or ()],
            "facts": [[[k, _cell(v)] for k, v in row.items()] for row in self.candidates.to_pylist()],
            "header": _csv_lines(pa.table({name: [name] for name in names}))[0],
            "lines": _csv_lines(self.candidates.select(names)),
            "yes": _csv_lines(self.examples),
            "no": _csv_lines(self.rejected),
        }
        data["key"] = hashlib.sha256(
            json.dumps([self.title, data["lines"], data["yes"]]).encode()
        ).hexdigest()
        return render(
            "review.html", title=self.title, sections=self.sections, data=data, elsewhere=self.elsewhere
        )

    __repr__ = Document.__str__


def _hundredths(curves: np.ndarray) -> list[list[int | None]]:
    """Whole numbers make the page a third of the size."""
    return [[round(100 * value) if value == value else None for value in row] for row in curves.tolist()]


def _cell(value: Any) -> str:
    """As text, since JavaScript would round a long id."""
    return (
        "" if value is None or value != value else f"{value:.8g}" if isinstance(value, float) else str(value)
    )


def _csv_lines(table: pa.Table) -> list[str]:
    def cells(column: pa.ChunkedArray) -> list[str]:
        if not pa.types.is_string(column.type):
            return column.cast(pa.string()).fill_null("").to_pylist()
        return [
            '"' + text.replace('"', '""') + '"' for text in escape_formulas(column).fill_null("").to_pylist()
        ]

    return [",".join(row) for row in zip(*map(cells, table.columns), strict=True)]
