"""Labelled rows, and several codes' answers for every one of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self, cast

import numpy as np
import pyarrow as pa

from skyjury.density.metrics import RowScores
from skyjury.errors import InputError
from skyjury.features.naming import is_called
from skyjury.features.redshift_column import find_redshift, unusable_redshifts
from skyjury.flags import Flag
from skyjury.io.catalog import Catalog, open_beside, open_catalog
from skyjury.io.columns import find_column, has_column, numbers
from skyjury.io.frames import TableSource
from skyjury.io.labels import join_labels
from skyjury.io.renaming import Rename
from skyjury.io.where import Where
from skyjury.models.given import Answers, Given, QpEnsemble, is_model
from skyjury.models.judge.entries import Entry, choose_estimate
from skyjury.models.judge.matching import match_rows
from skyjury.models.judge.sources import (
    ROW,
    Source,
    id_column,
    open_source,
    scalar_columns,
)
from skyjury.models.labelled import Labelled
from skyjury.models.options import check_column_names

UNANSWERED = "have no answer in"
_ALSO_ESTIMATES = "z(best|1|2)"  # true redshifts in a spectroscopic table, but estimates in RAIL's and EAZY's


class Truth(NamedTuple):
    """The arguments that say which labelled rows count, and how much."""

    labelled: "TableSource | None"
    where: str | None
    labels: "TableSource | None"
    radius: float
    target: str | None
    id: str | None
    weight: str | None
    rename: Rename


@dataclass(frozen=True)
class Panel:
    """`rows`, `z` and each entry's arrays are equally long."""

    rows: Labelled
    z: np.ndarray
    entries: list[Entry]
    where: str | None  # the condition that selected the rows
    labels: Catalog | None  # the table that `z` was joined from

    def following(self, rows: Labelled) -> Self:
        """The panel of some of its rows."""
        kept = np.searchsorted(self.rows.table[ROW].to_numpy(), rows.table[ROW].to_numpy())
        return replace(self, rows=rows, z=self.z[kept], entries=[entry.take(kept) for entry in self.entries])

    def drop(self, marked: np.ndarray, reason: str) -> Self:
        return self.following(self.rows.drop(marked, reason))


def assemble_panel(given: Sequence[Given], truth: Truth, z_phot: str | None = None) -> Panel:
    """Match and score each code's answers, and keep the labelled rows that all of them answer.

    `where` may name the labelled table's columns, and failing those the outputs of the first code.
    """
    check_column_names(target=truth.target, id=truth.id, weight=truth.weight, z_phot=z_phot)
    labelled = truth.labelled
    if labelled is None:
        labelled = _own_labels(given[0].answers)
    catalog, (labels,) = open_beside(labelled, truth.labels, where=None, rename=truth.rename)
    sources = [open_source(one.answers, catalog) for one in given]
    names, estimates = _names(given, sources), _estimates(given, sources, z_phot)
    table = catalog.read(scalar_columns(catalog))
    if not len(table):
        raise InputError(f"{catalog.name} has no rows.")
    within = [is_model(one.answers) or _is_same(one.answers, labelled, catalog) for one in given]
    own = [
        e for e, one, same in zip(estimates, given, within, strict=True) if same and not is_model(one.answers)
    ]
    rows, z = _with_redshifts(catalog, table, labels, truth, own)

    where = Where(truth.where) if truth.where else None
    outputs = [
        name for name in (where.columns if where else ()) if not has_column(rows.table.column_names, name)
    ]
    if where and not outputs:
        rows = _selected(rows, where, rows.table)
    for reason, unusable in unusable_redshifts(z).items():
        rows = rows.drop(unusable[rows.table[ROW].to_numpy()], reason)

    indices = []
    for name, source, same in zip(names, sources, within, strict=True):
        index = np.arange(len(table))
        if not same:
            index, note = match_rows(source, table, catalog.name, rows.id, truth.radius)
            rows = replace(rows, notes=[*rows.notes, note])
        rows = rows.drop(index[rows.table[ROW].to_numpy()] < 0, f"are not in {name}")
        indices.append(index)
    kept = rows.table[ROW].to_numpy()
    entries = [
        Entry.of(name, source, estimate, index[kept], z[kept], outputs)
        for name, source, estimate, index in zip(names, sources, estimates, indices, strict=True)
    ]
    panel = Panel(rows, z[kept], entries, truth.where or " and ".join(catalog.where), labels)
    for k, name in enumerate(names):
        panel = panel.drop(panel.entries[k].unanswered, f"{UNANSWERED} {name}")
        trained = panel.entries[k].flagged(Flag.TRAINED_ON)
        panel = panel.drop(trained, f"were trained on for {name}, so their scores would flatter")
    if where and outputs:
        panel = panel.following(_selected(panel.rows, where, _with_outputs(panel, outputs)))
    panel = panel.following(panel.rows.weighted_by(truth.weight))
    # An object that was observed twice counts once in the errors, and stays in one fold.
    objects = min((entry.index for entry in panel.entries), key=lambda index: len(np.unique(index)))
    return replace(panel, rows=replace(panel.rows, groups=objects))


def _own_labels(answers: Answers) -> TableSource:
    if is_model(answers) or isinstance(answers, QpEnsemble) or not open_source(answers).head.num_columns:
        raise InputError("These answers hold no true redshifts. Name a catalogue that does after them.")
    return cast(TableSource, answers)


def _is_same(answers: Answers, labelled: TableSource, catalog: Catalog) -> bool:
    """Whether the answers stand in the labelled table itself."""
    if isinstance(answers, str | PathLike) and catalog.files:
        files = open_catalog(answers).files, catalog.files
        return [(f.path.resolve(), f.table) for f in files[0]] == [
            (f.path.resolve(), f.table) for f in files[1]
        ]
    return answers is labelled


def _names(given: Sequence[Given], sources: Sequence[Source]) -> list[str]:
    """Short names for the columns of a table, all different."""
    full = [
        source.name + (f":{one.column}" if one.column else "")
        for one, source in zip(given, sources, strict=True)
    ]
    short = [Path(name).name for name in full]
    names = [
        one.name or name
        for one, name in zip(given, short if len(set(short)) == len(set(full)) else full, strict=True)
    ]
    return [f"{name} ({k})" if names.count(name) > 1 else name for k, name in enumerate(names, 1)]


def _estimates(given: Sequence[Given], sources: Sequence[Source], z_phot: str | None) -> list[str]:
    """`z_phot` is for the sources that have such a column, or for all if none has."""
    held = [bool(z_phot) and source.has(z_phot or "") for source in sources]
    return [
        choose_estimate(source, one.column or (z_phot if has or not any(held) else None))
        for one, source, has in zip(given, sources, held, strict=True)
    ]


def _with_redshifts(
    catalog: Catalog, table: pa.Table, labels: Catalog | None, truth: Truth, estimates: list[str]
) -> tuple[Labelled, np.ndarray]:
    """The rows, numbered, and their true redshifts, which cannot be any of the table's own `estimates`."""
    id = find_column(table.column_names, truth.id, catalog.name) if truth.id else id_column(table)
    notes, target = [*catalog.notes], truth.target
    if labels is not None:
        target = target or find_redshift(next(labels.batches()))
        also = [*filter(None, [truth.weight])]
        table, target, note = join_labels(
            table, labels, id=id, target=target, radius_arcsec=truth.radius, also=also
        )
        notes += [*labels.notes, note]
    elif target and has_column(estimates, target):
        raise InputError(f"Column {target!r} of {catalog.name} cannot be both the estimate and the truth.")
    elif not target:
        others = [name for name in table.column_names if name not in estimates]
        others = [name for name in others if not (estimates and is_called(_ALSO_ESTIMATES, name))]
        target = find_redshift(table.select(others))
    target = find_column(table.column_names, target, catalog.name)
    if truth.weight:
        find_column(table.column_names, truth.weight, catalog.name)  # refused before the work
    numbered = table.append_column(ROW, pa.array(np.arange(len(table))))
    return Labelled(catalog.name, numbered, target, id, notes=notes), numbers(table, target)


def _selected(rows: Labelled, where: Where, table: pa.Table) -> Labelled:
    return rows.drop(~where.select(table).fill_null(False).to_numpy(), f"do not meet {where.text}")


def _with_outputs(panel: Panel, names: Sequence[str]) -> pa.Table:
    """The labelled table with these outputs of the first code: its columns, or its densities' summaries."""
    first, table = panel.entries[0], panel.rows.table
    outputs = {
        name: pa.array(values) for name, values in first.values.items() if name not in RowScores._fields
    }
    outputs |= {name: first.columns[name] for name in first.columns.column_names if name != "z_phot"}
    known = [name for name in (*table.column_names, *outputs) if name != ROW]
    for name in dict.fromkeys(
        find_column(known, name, f"{panel.rows.name} or {first.name}") for name in names
    ):
        table = table.append_column(name, outputs[name])
    return table
