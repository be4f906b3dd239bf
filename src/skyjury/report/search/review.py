"""The review page: each candidate beside the examples, with keys for yes, no and unsure."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from skyjury.flags import Flag
from skyjury.io.cells import escape_formulas
from skyjury.ranking.reasons import Reason
from skyjury.report.document import Block, Document

FLAGS = {
    Flag.MISSING: "a column is missing, or over a fifth of the wavelengths",
    Flag.OUTSIDE: "a spectrum so noisy that it is marked down",
    Flag.NO_ANSWER: "no usable data, so no score",
}
"""What the flags mean in a search."""
_GIVEN = ("example", "reject")


@dataclass
class Curves:
    """Spectra against wavelength, or a catalogue's scaled features against their names. NaN is missing."""

    axis: list[float] | list[str]
    examples: np.ndarray
    """With no examples to show, one row: what is typical of the archive."""
    candidates: np.ndarray
    reasons: list[list[Reason]]
    """For each candidate."""
    values: list[list[str]] | None = None
    """For a catalogue, the features of the examples and then the candidates, rounded."""


@dataclass(repr=False, kw_only=True)
class Review(Document):
    """A page that saves one table: the objects of `known`, and the candidates that were judged."""

    outlook: list[Block]
    """What must be read before the first candidate."""
    candidates: pa.Table
    curves: Curves
    example_names: list[str]
    known: dict[str, pa.Table]
    """For each answer, the row and the id of the objects that have it already."""
    key_column: str
    archive_key: str
    """The browser keeps an answer under these two, and shows it in searches with much the same examples."""
    other_examples: list[str]
    """Keys for the examples that are not in the archive."""
    unusual: bool
    command: str

    def html(self) -> str:
        from skyjury.report.page import render

        curves, columns = self.curves, self.known["example"].column_names
        drawn = _hundredths(np.vstack([curves.examples, curves.candidates]))
        shapes = [
            {"curve": curve, "values": curves.values and curves.values[i]} for i, curve in enumerate(drawn)
        ]
        names = self.example_names or ["the archive's typical object"]
        lines = self._lines(self.candidates.select(columns))
        known = [(word, *pair) for word, table in self.known.items() for pair in self._lines(table)]
        wanted = [key for word, key, _ in known if word == "example" and not self.unusual]
        data = {
            "spectra": curves.values is None,
            "axis": curves.axis,
            "reference": "the examples" if self.example_names else "the archive",
            "why": "Departs from the archive" + ", as the examples do" * bool(self.example_names),
            "examples": [shape | {"name": name} for shape, name in zip(shapes, names, strict=False)],
            "candidates": [
                shape | {"key": key, "line": line, "shared": [one._asdict() for one in why]} | _told(row)
                for shape, (key, line), why, row in zip(
                    shapes[len(names) :], lines, curves.reasons, self.candidates.to_pylist(), strict=True
                )
            ],
            "header": _csv_lines(pa.table({name: [name] for name in [*columns, "answer"]}))[0],
            "given": {key: f"{line},{word}" for word, key, line in known if word in _GIVEN},
            "earlier": {k: {"answer": w, "line": line, "time": 0} for w, k, line in known if w not in _GIVEN},
            "archive": self.archive_key,
            "hunt": [*wanted, *self.other_examples] or [key for word, key, _ in known if word == "yes"],
            "command": self.command,
        }
        return render(
            "review.html",
            title=self.title,
            about=self.about,
            sections=self.sections,
            outlook=self.outlook,
            data=data,
        )

    def _lines(self, table: pa.Table) -> list[tuple[str, str]]:
        """For each object, its key and the start of its line in the saved file."""
        keys = (f"{self.key_column}:{value}" for value in table[self.key_column].to_pylist())
        return list(zip(keys, _csv_lines(table), strict=True))

    __repr__ = Document.__str__


def _hundredths(curves: np.ndarray) -> list[list[int | None]]:
    """Whole numbers make the page a third of the size."""
    return [[round(100 * value) if value == value else None for value in row] for row in curves.tolist()]


def _told(row: dict[str, object]) -> dict[str, object]:
    """A candidate's columns as text, since JavaScript would round a long id; and its flags in words."""
    flags = Flag(row.pop("flags"))  # type: ignore[arg-type]
    facts = [
        [
            name,
            format(value, ".3g" if name in ("score", "snr") else ".8g")
            if isinstance(value, float)
            else str(value),
        ]
        for name, value in row.items()
        if value is not None and value == value and value != ""
    ]
    return {"facts": facts, "flags": " ".join(f"Flag {int(bit)}: {FLAGS[bit]}." for bit in flags)}


def _csv_lines(table: pa.Table) -> list[str]:
    def cells(column: pa.ChunkedArray) -> list[str]:
        if not pa.types.is_string(column.type):
            return column.cast(pa.string()).fill_null("").to_pylist()
        return [
            '"' + text.replace('"', '""') + '"' for text in escape_formulas(column).fill_null("").to_pylist()
        ]

    return [",".join(row) for row in zip(*map(cells, table.columns), strict=True)]
