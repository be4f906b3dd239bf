"""What every fitted job shares: reading labelled rows, streaming answers, scoring and saving."""

import inspect
import json
import uuid
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from functools import partial
from importlib.metadata import version
from itertools import chain
from os import PathLike, fspath
from pathlib import Path
from typing import Any, ClassVar, Self

import pyarrow as pa

from skyjury import __version__
from skyjury.errors import InputError
from skyjury.features.naming import find_id
from skyjury.io.arrow import concatenate, standardise
from skyjury.io.catalog import Catalog, open_catalog
from skyjury.io.columns import find_column, name_key
from skyjury.io.frames import like
from skyjury.io.labels import Joined, join_labels
from skyjury.io.writers import open_writer
from skyjury.learning.blocks import part_of
from skyjury.learning.parallel import blas_threads
from skyjury.models import archive
from skyjury.models.labelled import Labelled
from skyjury.models.output import Answers, Output
from skyjury.models.trained import TrainedRows
from skyjury.report.document import Document, Evaluation, Section
from skyjury.run.parts import fill_folder, gather, is_folder
from skyjury.run.stream import Tally, stream

LIBRARIES = ("numpy", "scipy", "scikit-learn", "jax", "xgboost")


class TableModel(ABC):
    """A job on tables. Wherever a table is asked for, give a path, a folder, a list of those, a DataFrame,
    an astropy Table or an Arrow table.

    Parameters
    ----------
    target, id, features
        Column names, inferred when only one reading is sensible.
    weight, group
        Columns of row weights, and of the object that each row belongs to (its rows share a fold).
    missing
        A survey's own markers for a gap, as `{column: value}`.
    preset, members
        The protocol, and the members to fit in place of its own: names, or your own estimators.
    """

    job: ClassVar[str]
    title: ClassVar[str]  # of its reports
    presets: ClassVar[tuple[str, ...]] = ("default", "best", "paper")
    batch_rows: ClassVar[int] = 65_536

    inputs_: list[str]  # the columns that `predict` needs
    _checksum: str | None = None
    scores_: dict[str, Any]  # on held-out rows; plain JSON values

    def __init__(
        self,
        *,
        target: str | None = None,
        id: str | None = None,
        features: Sequence[str] | None = None,
        weight: str | None = None,
        group: str | None = None,
        missing: Mapping[str, Any] | None = None,
        preset: str = "default",
        members: Sequence[Any] | None = None,
        seed: int = 0,
    ) -> None:
        if preset not in self.presets:
            raise InputError(f"{self.job} has no preset {preset!r}. Choose from {', '.join(self.presets)}.")
        if seed < 0:
            raise InputError(f"The seed must be zero or more, not {seed}.")
        self.target, self.id, self.weight, self.group = target, id, weight, group
        self.features, self.members = listed(features), listed(members)
        self.missing = dict(missing or {})
        self.preset, self.seed = preset, seed

    @abstractmethod
    def _find_target(self, table: pa.Table, source: str) -> str:
        """The target column, when the user named none."""

    @abstractmethod
    def _fit(
        self, rows: Labelled, apply_to: Catalog | None, executor: Executor | None
    ) -> tuple[Labelled, list[Section]]:
        """Set `inputs_`, `scores_` and the job's own state. Returns the rows used, and the report."""

    @abstractmethod
    def _answer(self, table: pa.Table, *_: Any, **options: Any) -> Answers:
        """The job's columns for a batch, which has the columns `inputs_` and may have no rows."""

    @abstractmethod
    def _evaluate(self, rows: Labelled) -> tuple[Labelled, dict[str, Any], list[Section]]:
        """The rows that were scored, the scores as plain JSON values, and the report."""

    def fit(
        self,
        train: Any,
        *,
        where: str | None = None,
        labels: Any = None,
        radius: float = 1.0,
        apply_to: Any = None,
        executor: Executor | None = None,
    ) -> Self:
        """Learn from the rows of `train` that satisfy `where`.

        `labels` is another table that holds the target, joined by id or else by sky position, within
        `radius` arcseconds. `apply_to` is the unlabelled catalogue that the model is meant for. Members and
        folds are fitted on `executor`, such as a Dask client's, if there is one.
        """
        rows = self._labelled(open_catalog(train, where=where), labels, radius, self.target)
        vars(self).pop("summary_", None)  # a failed fit must not leave half of one model and half of another
        self._checksum = None
        rows, sections = self._fit(rows, None if apply_to is None else open_catalog(apply_to), executor)
        self.target_, self.id_ = rows.target, rows.id
        self.trained_ = TrainedRows(rows.table, self.inputs_, rows.id, rows.target)
        example = rows.table.select(self.inputs_).slice(0, 1).to_pydict()
        self.example_ = json.loads(json.dumps(example, default=str))
        self._report = Document(f"{self.title}: the fit", [Section("Rows", [*rows.account()]), *sections])
        self.summary_ = self._report.brief()
        return self

    def predict(
        self, catalog: Any, *, where: str | None = None, keep: Sequence[str] = (), **options: Any
    ) -> Any:
        """One row of answers per row of `catalog`, as the same kind of table (astropy's for a path).

        `keep` names input columns to carry over.
        """
        parts: list[pa.Table] = []
        tally = self._stream(open_catalog(catalog, where=where), parts.append, keep, None, options)
        if alarm := tally.alarm():
            warnings.warn(alarm, stacklevel=2)
        return like(catalog, concatenate(parts))

    def predict_to(
        self,
        catalog: Any,
        out: str | PathLike[str],
        *,
        where: str | None = None,
        keep: Sequence[str] = (),
        overwrite: bool = False,
        command: str = "",
        progress: Callable[[int], object] | None = None,
        executor: Executor | None = None,
        part_format: str = "parquet",
        **options: Any,
    ) -> Tally:
        """Stream the answers into a file, whose suffix picks the format, in memory that does not grow.

        A folder as `out` gets one part in `part_format` for each input file, and a second call writes only
        the parts that are missing. With an `executor`, each input file is one task.
        """
        catalog = open_catalog(catalog, where=where)
        catalog.check_apart(Path(out))
        work = partial(self._predict_part, catalog.rows or 0, keep=keep, overwrite=True, command=command)
        if is_folder(fspath(out)):
            settings = {"model": self.checksum(), "keep": listed(keep) or [], "options": options}
            return fill_folder(
                catalog,
                partial(work, **options),
                Path(out),
                part_format,
                settings,
                overwrite,
                executor,
                progress,
            )
        writing, options = self._open_output(Path(out), overwrite, self.provenance(command), options)
        with writing as writer:
            if executor is not None:
                return gather(
                    catalog, partial(work, **options), writer.write, Path(out).parent, executor, progress
                )
            return self._stream(catalog, writer.write, keep, progress, options)

    def evaluate(
        self,
        labelled: Any,
        *,
        where: str | None = None,
        labels: Any = None,
        radius: float = 1.0,
        target: str | None = None,
    ) -> Evaluation:
        """Scores and plots on labelled rows, leaving out any that the model was trained on.

        `target` is needed only if the truth has another name than in training. The weight and group columns
        of the fit are used if `labelled` has them.
        """
        self._check_fitted()
        rows = self._labelled(open_catalog(labelled, where=where), labels, radius, target, fitted=True)
        rows = rows.drop(self.trained_.contains(rows.table), "were trained on, so their scores would flatter")
        with part_of(len(rows) // 2):  # scoring compiles more than one function, so it pays later
            rows, scores, sections = self._evaluate(rows)
        scores = {"job": self.job, "rows": len(rows), "dropped": rows.dropped} | scores
        return Evaluation(
            f"{self.title}: {rows.name}", [Section("Rows", [*rows.account()]), *sections], scores
        )

    def report(self) -> Document:
        """The report on the fit. Its plots need the held-out rows, so a loaded model has only its text."""
        self._check_fitted()
        return getattr(self, "_report", self.summary_)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model file, which `skyjury.load` opens."""
        files = self._pack()
        archive.write(Path(path), files, overwrite=overwrite)
        self._checksum = archive.checksum(files)

    def checksum(self) -> str:
        """The SHA-256 that identifies this model in the catalogues it writes."""
        self._check_fitted()
        try:
            self._checksum = self._checksum or archive.checksum(self._pack())
        except InputError:
            return f"none: the model holds a user's own estimator ({uuid.uuid4().hex})"  # equal to no other
        return self._checksum

    def provenance(self, command: str = "") -> dict[str, str]:
        """What an output file says about its origin."""
        return {"version": f"skyjury {__version__}", "model": self.checksum(), "command": command}

    def check_whole(self) -> None:
        """Answer one training row, which fails if the model's parts do not fit together."""
        example = standardise(pa.table(self.example_))
        self._answer(example)
        self.trained_.contains(example)

    def settings(self) -> dict[str, Any]:
        """The arguments that the model was made with."""
        signatures = [inspect.signature(cls) for cls in (TableModel, type(self))]
        return {name: vars(self)[name] for s in signatures for name in s.parameters if name in vars(self)}

    def _predict_part(self, total: int, part: Catalog, out: Path, **options: Any) -> Tally:
        with part_of(total):
            return self.predict_to(part, out, **options)

    def _open_output(
        self, out: Path, overwrite: bool, provenance: dict[str, str], options: dict[str, Any]
    ) -> tuple[AbstractContextManager[Any], dict[str, Any]]:
        """The writer for `out`, and the options of `_answer` that its format calls for."""
        return open_writer(out, overwrite=overwrite, provenance=provenance), options

    def _batch_rows(self, options: dict[str, Any]) -> int:
        return self.batch_rows

    def _stream(
        self,
        catalog: Catalog,
        write: Callable[[pa.Table], object],
        keep: Sequence[str],
        progress: Callable[[int], object] | None,
        options: dict[str, Any],
    ) -> Tally:
        self._check_fitted()
        if unknown := sorted(set(options) - set(inspect.signature(self._answer).parameters)):
            raise InputError(f"The option {unknown[0]!r} does not apply to a {self.job} model.")
        names = catalog.schema.names
        carried = [self._own_id(catalog.schema.empty_table()), *(listed(keep) or ())]
        output = Output([find_column(names, name, catalog.name) for name in carried if name], self.trained_)
        optional = [name for name in [*self.trained_.labels, *self._optional_inputs()] if _has(names, name)]
        columns = list(dict.fromkeys([*self.inputs_, *output.carried, *optional]))
        batches = catalog.batches(columns, rows=self._batch_rows(options))
        first = next(batches)
        self._check(first, catalog.name)

        def answer(batch: pa.Table) -> pa.Table:
            return output.table(batch, self._answer(batch, **options))

        # The blocks of a batch share the cores, so their small matrix products must not.
        with blas_threads(1), part_of(catalog.rows or 0):
            return stream(chain([first], batches), answer, write, progress)

    def _check(self, table: pa.Table, source: str) -> None:  # noqa: B027
        """Refuse a catalogue whose first rows show that its columns do not hold what training saw."""

    def _optional_inputs(self) -> list[str]:
        """Columns that `_answer` uses if the catalogue has them."""
        return []

    def _own_id(self, table: pa.Table) -> str | None:
        """The id column of a catalogue other than the training one, which may name it differently."""
        if self.id_ and _has(table.column_names, self.id_):
            return find_column(table.column_names, self.id_)
        try:
            found = find_id(table)
        except InputError:  # several candidates: `keep` carries over whichever is wanted
            return None
        return None if found and _has([*self.inputs_, self.target_], found) else found

    def _labelled(
        self, catalog: Catalog, labels: Any, radius: float, target: str | None, *, fitted: bool = False
    ) -> Labelled:
        table = catalog.read()
        if not len(table):
            raise InputError(f"{catalog.name} has no usable rows: it is empty, or `where` selects none.")
        if fitted:  # under the names that the model knows
            known = [
                name
                for name in [*self.trained_.labels, *self._optional_inputs()]
                if _has(table.column_names, name)
            ]
            spelling = {
                find_column(table.column_names, name, catalog.name): name for name in [*self.inputs_, *known]
            }
            table = table.rename_columns([spelling.get(name, name) for name in table.column_names])
        id = self._own_id(table) if fitted else find_id(table, self.id)
        notes = list(catalog.notes)
        if labels is not None:
            labels = open_catalog(labels)
            usual = self.target_ if fitted and _has(labels.schema.names, self.target_) else None
            table, target, note = self._join(table, labels, id, target or usual, radius)
            notes += [*labels.notes, note]
        elif fitted and not target and _has(table.column_names, self.target_):
            target = self.target_
        target = (
            find_column(table.column_names, target, catalog.name)
            if target
            else self._find_target(table, catalog.name)
        )
        rows = Labelled(catalog.name, table, target, id, notes=notes)
        if self.weight and (not fitted or _has(table.column_names, self.weight)):
            rows = rows.weighted_by(self.weight)
        if self.group and (not fitted or _has(table.column_names, self.group)):
            rows = rows.grouped_by(self.group)
        return rows

    def _join(
        self, table: pa.Table, labels: Catalog, id: str | None, target: str | None, radius: float
    ) -> Joined:
        return join_labels(table, labels, id=id, target=target, radius_arcsec=radius)

    def _not_features(self, rows: Labelled) -> list[str]:
        """The columns that have another role. Naming the target as a feature is refused."""
        if self.features and _has(self.features, rows.target):
            raise InputError(f"The target {rows.target!r} cannot also be one of the features.")
        roles = (rows.target, rows.id, self.weight, self.group)
        return [find_column(rows.table.column_names, name) for name in roles if name]

    def _pack(self) -> dict[str, bytes]:
        self._check_fitted()
        manifest = {
            "job": self.job,
            "columns": {"id": self.id_, "target": self.target_, "inputs": self.inputs_},
            "settings": self.settings(),
            "scores": self.scores_,
            "versions": {"skyjury": __version__} | {name: version(name) for name in LIBRARIES},
        }
        return archive.pack(
            self, json.loads(json.dumps(manifest, default=str), parse_constant=lambda _: None)
        )

    def _check_fitted(self) -> None:
        if not hasattr(self, "summary_"):
            raise InputError(f"This {type(self).__name__} has not been fitted. Call `fit` first.")

    def __getstate__(self) -> dict[str, Any]:
        """What a worker needs: the report's held-out rows stay behind."""
        return archive.lasting_state(self) | {"_checksum": self._checksum}

    def __repr__(self) -> str:
        given = [
            f"{name}={value!r}" for name, value in self.settings().items() if value not in (None, {}, False)
        ]
        return f"{type(self).__name__}({', '.join(given)})"


def listed(values: str | Iterable[Any] | None) -> list[Any] | None:
    """A list, from one or from text such as "a,b"."""
    if isinstance(values, str):
        return [name.strip() for name in values.split(",") if name.strip()]
    return None if values is None else list(values)


def _has(names: Sequence[str], wanted: str) -> bool:
    return name_key(wanted) in map(name_key, names)
