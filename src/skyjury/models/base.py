"""What every job that makes a model shares: fitting, scoring and saving."""

import inspect
import json
import uuid
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import pyarrow as pa

from skyjury.errors import InputError, check_choice
from skyjury.features.naming import find_id, rounded_ids
from skyjury.io.arrow import standardise
from skyjury.io.catalog import Catalog, open_catalog
from skyjury.io.columns import find_column, has_column
from skyjury.io.labels import Joined, join_labels
from skyjury.io.sample import sample_rows
from skyjury.learning.parallel import blas_threads
from skyjury.models import archive
from skyjury.models.labelled import Labelled
from skyjury.models.options import check_seed, listed
from skyjury.models.predictor import Predictor
from skyjury.models.trained import TrainedRows
from skyjury.report.document import Document, Evaluation, Section


class TableModel(Predictor):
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

    title: ClassVar[str]  # of its reports
    presets: ClassVar[tuple[str, ...]] = ("default", "best", "paper")

    scores_: dict[str, Any]  # on held-out rows; plain JSON values
    _checksum: str | None = None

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
        check_choice(f"{self.job} preset", preset, self.presets)
        check_seed(seed)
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
        rows = self._training_rows(train, where, labels, radius)
        vars(self).pop("trained_", None)  # a failed fit must not leave half of one model and half of another
        self._checksum = None
        rows, sections = self._fit(rows, None if apply_to is None else open_catalog(apply_to), executor)
        self.target_, self.id_ = rows.target, rows.id
        self.trained_ = TrainedRows(rows.table, self.inputs_, rows.id, rows.target)
        example = rows.table.select(self.inputs_).slice(0, 1).to_pydict()
        self.example_ = json.loads(json.dumps(example, default=str))
        self._report = Document(f"{self.title}: the fit", [Section("Rows", [*rows.account()]), *sections])
        self.summary_ = self._report.brief()
        return self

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
        rows = self._scoring_rows(labelled, where, labels, radius, target)
        rows = rows.drop(self.trained_.contains(rows.table), "were trained on, so their scores would flatter")
        with blas_threads(1):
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
        self._check_fitted()
        try:
            self._checksum = self._checksum or archive.checksum(self._pack())
        except InputError:
            return f"none: the model holds a user's own estimator ({uuid.uuid4().hex})"  # equal to no other
        return self._checksum

    def check_whole(self) -> None:
        """Answer one training row, which fails if the model's parts do not fit together."""
        example = standardise(pa.table(self.example_))
        self._answer(example)
        self.trained_.contains(example)

    def settings(self) -> dict[str, Any]:
        """The arguments that the model was made with."""
        signatures = [inspect.signature(cls) for cls in (TableModel, type(self))]
        return {name: vars(self)[name] for s in signatures for name in s.parameters if name in vars(self)}

    def _training_rows(self, train: Any, where: str | None, labels: Any, radius: float) -> Labelled:
        catalog = open_catalog(train, where=where)
        table = _read(catalog)
        rows = self._labelled(catalog, table, find_id(table, self.id), self.target, labels, radius)
        return rows.weighted_by(self.weight).grouped_by(self.group)

    def _scoring_rows(
        self, labelled: Any, where: str | None, labels: Any, radius: float, target: str | None
    ) -> Labelled:
        """The rows under the column names that the model knows."""
        catalog = open_catalog(labelled, where=where)
        labels = None if labels is None else open_catalog(labels)
        table, known = _read(catalog), self._read_columns(catalog)
        table = table.rename_columns({find_column(table.column_names, n, catalog.name): n for n in known})
        if not target and has_column((labels or catalog).schema.names, self.target_):
            target = self.target_
        rows = self._labelled(catalog, table, self._own_id(table), target, labels, radius)
        weight, group = (
            name if name and has_column(rows.table.column_names, name) else None
            for name in (self.weight, self.group)
        )
        return rows.weighted_by(weight).grouped_by(group)

    def _labelled(
        self,
        catalog: Catalog,
        table: pa.Table,
        id: str | None,
        target: str | None,
        labels: Any,
        radius: float,
    ) -> Labelled:
        notes = [*catalog.notes, *filter(None, [id and rounded_ids(table, id)])]
        if labels is not None:
            labels = open_catalog(labels)
            if not target:
                with suppress(InputError):  # the join takes a lone column, and else asks for one
                    target = self._find_target(next(labels.batches()), labels.name)
            table, target, note = self._join(table, labels, id, target, radius)
            notes += [*labels.notes, note]
        target = target or self._find_target(table, catalog.name)
        target = find_column(table.column_names, target, catalog.name)
        return Labelled(catalog.name, table, target, id, notes=notes)

    def _join(
        self, table: pa.Table, labels: Catalog, id: str | None, target: str | None, radius: float
    ) -> Joined:
        also = list(filter(None, self._label_columns()))
        return join_labels(table, labels, id=id, target=target, radius_arcsec=radius, also=also)

    def _label_columns(self) -> list[str | None]:
        """The columns that a table of labels may bring beside the target."""
        return [self.weight, self.group]

    def _sample(self, apply_to: Catalog, rows: int) -> pa.Table:
        """At most so many random rows of the catalogue that the model is meant for."""
        sample = sample_rows(apply_to, self.inputs_, rows, self.seed)
        if not len(sample):
            raise InputError(f"{apply_to.name} has no rows. Give --apply-to a catalogue that has some.")
        self._check(sample, apply_to.name)
        return sample

    def _not_features(self, rows: Labelled) -> list[str]:
        """The columns that have another role. Naming the target as a feature is refused."""
        if self.features and has_column(self.features, rows.target):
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
        }
        return archive.pack(self, manifest)

    def __getstate__(self) -> dict[str, Any]:
        """What a worker needs: the report's held-out rows stay behind."""
        return archive.lasting_state(self) | {"_checksum": self._checksum}

    def __repr__(self) -> str:
        given = [
            f"{name}={value!r}" for name, value in self.settings().items() if value not in (None, {}, False)
        ]
        return f"{type(self).__name__}({', '.join(given)})"


def _read(catalog: Catalog) -> pa.Table:
    table = catalog.read()
    if not len(table):
        raise InputError(f"{catalog.name} has no usable rows: it is empty, or `where` selects none.")
    return table
