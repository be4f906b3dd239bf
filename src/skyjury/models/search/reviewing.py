"""From a finished search to its review page, with the command for the next round."""

import hashlib
import re
import shlex
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjury.learning.scaling import thin
from skyjury.models.search.answers import Labels
from skyjury.models.search.archive import Archive, Objects
from skyjury.report.document import Block, Document
from skyjury.report.features_used import some
from skyjury.report.opening import this_run
from skyjury.report.search.review import Review

MOST_DRAWN = 30


class Outcome(NamedTuple):
    """What a search leaves behind for its review."""

    archive: Archive
    labels: Labels
    table: pa.Table
    outlook: list[Block]
    unusual: bool
    sources: Sequence[object]
    options: Mapping[str, object]
    """Those of the command that repeats the search, by their names in Python."""


def review(outcome: Outcome, summary: Document, candidates: int, outputs: Mapping[str, Path]) -> Review:
    archive, labels = outcome.archive, outcome.labels
    table = outcome.table.slice(0, candidates)
    table = table.filter(np.isfinite(table["score"].to_numpy()))
    by_id = bool(archive.id) and pc.count_distinct(archive.about[archive.id]).as_py() == len(archive.about)

    known = {word: _in_archive(archive, found) for word, found in labels._asdict().items()}
    drawn, room = [], 0 if outcome.unusual else MOST_DRAWN
    for objects in labels.wanted:
        if count := min(len(objects.rows), room):
            drawn.append(objects.take(np.arange(count)))
            room -= count
    names = [name for objects in drawn for name in _names(archive, objects)]
    outside = [own.round(3).tobytes() for o in labels.example for own in o.values[o.rows < 0]]
    return Review(
        summary.title,
        summary.sections,
        about=summary.about,
        outlook=outcome.outlook,
        candidates=table,
        curves=archive.curves(drawn, table["row"].to_numpy()),
        example_names=names,
        known=known,
        key_column=archive.id if by_id and archive.id else "row",
        archive_key=_archive_key(outcome, by_id),
        other_examples=["unusual"] if outcome.unusual else [_digest(own) for own in outside],
        unusual=outcome.unusual,
        command=_next_command(outcome, outputs),
    )


def origin(
    archive: Archive, labels: Labels, sources: Mapping[str, Sequence[object]], seed: int
) -> dict[str, str]:
    """What a page says of its run. `sources` are what was given as Examples, Rejected and Answers."""

    def names(found: list[Objects]) -> str:
        return some((name for objects in found for name in _names(archive, objects)), 8)

    counts = {word: sum(len(o.rows) for o in getattr(labels, word)) for word in ("yes", "no", "unsure")}
    facts = {
        "Archive": f"{archive.name} ({len(archive.about):,} {'spectra' if archive.of_spectra else 'rows'})",
        "Examples": names(labels.example) or "none",
        "Rejected": names(labels.reject),
        "Answers": ", ".join(f"{count:,} {word}" for word, count in counts.items() if count),
    }
    for label, given in sources.items():
        if facts[label] and (files := [str(one) for one in given if isinstance(one, str | PathLike)]):
            facts[label] += f", from {some(files, 3)}"
    return {label: text for label, text in facts.items() if text} | {"Seed": str(seed)} | this_run()


def _in_archive(archive: Archive, found: list[Objects]) -> pa.Table:
    rows = np.array([row for objects in found for row in objects.rows if row >= 0], np.intp)
    ids = {archive.id: archive.about[archive.id].take(rows)} if archive.id else {}
    return pa.table({"row": rows} | ids)


def _names(archive: Archive, objects: Objects) -> list[str]:
    if column := next((name for name in (archive.id, "id") if name in objects.about.column_names), None):
        return list(map(str, objects.about[column].to_pylist()))
    return [f"row {row}" if row >= 0 else f"example {n}" for n, row in enumerate(objects.rows, 1)]


def _digest(content: object) -> str:
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:16]


def _archive_key(outcome: Outcome, by_id: bool) -> str:
    """Files are known by their place. Row numbers, and a table in memory, also need to be the same rows."""
    paths = [str(Path(source).resolve()) for source in outcome.sources if isinstance(source, str | PathLike)]
    about = outcome.archive.about
    rows = None if paths and by_id else about.column(0).take(thin(np.arange(len(about)), 50)).to_pylist()
    return _digest([paths, rows])


def _next_command(outcome: Outcome, outputs: Mapping[str, Path]) -> str:
    """All but its --answers, which name the examples that are in the archive too."""
    words = ["skyjury", "search", *(_file(source, "ARCHIVE") for source in outcome.sources)]
    for name, value in outcome.options.items():
        option = f"--{name.replace('_', '-')}"
        if value is True:
            words.append(option)
        elif isinstance(value, list):
            words += [word for item in value for word in (option, _file(item, name.upper()))]
        elif value is not None and value is not False:
            words += [option, str(value)]
    for option, path in outputs.items():
        words += [option, str(_next_name(path))]
    return shlex.join(words)


def _file(source: object, otherwise: str) -> str:
    return str(source) if isinstance(source, str | PathLike) else otherwise


def _next_name(path: Path) -> Path:
    """round2.csv after round1.csv, and list-round2.csv after list.csv; or the next that is not taken."""
    stem, dot, suffixes = path.name.partition(".")
    numbered = re.fullmatch(r"(.*round\D?)(\d+)", stem, re.I)
    start, number = (numbered[1], int(numbered[2])) if numbered else (f"{stem}-round", 1)
    path = path.with_name(f"{start}{number + 1}{dot}{suffixes}")
    return _next_name(path) if path.exists() else path
