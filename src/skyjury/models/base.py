"""What every job that makes a model shares: fitting, scoring and saving."""

import json
import uuid
from abc import abstractmethod
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from skyjury.errors import InputError, check_choice
from skyjury.features.missing_values import Missing
from skyjury.io.arrow import standardise
from skyjury.io.catalog import Catalog, open_beside, open_catalog
from skyjury.io.columns import find_column, has_column
from skyjury.io.frames import TableSource
from skyjury.io.renaming import Rename
from skyjury.io.sample import sample_rows
from skyjury.io.strict_json import PlainData
from skyjury.learning.members import MemberChoice
from skyjury.learning.parallel import blas_threads
from skyjury.models.labelled import Labelled, with_values
from skyjury.models.needed_columns import names_in
from skyjury.models.options import check_column_names, check_seed, listed
from skyjury.models.origin import Origin, rows_of
from skyjury.models.reading import LabelReader
from skyjury.models.trained import TrainedRows
from skyjury.report.document import Document, Evaluation, Section
from skyjury.report.opening import this_run
from skyjury.storage import archive
from skyjury.storage.schema import lasting_state

if TYPE_CHECKING:
    from skyjury.models.search.as_table import SpectrumColumns

MODEL_FIELDS = (
    "target id weight group features members missing preset seed inputs_ scores_ target_ id_ trained_ "
    "example_ spectra_ summary_=plain_summary_"
)


class TableModel(LabelReader):
    """A job on tables. Each job's own class describes the arguments."""

    title: ClassVar[str]  # of its reports
    target_name: ClassVar[str]  # for values that come without a column
    takes_spectra: ClassVar[bool] = False
    presets: ClassVar[tuple[str, ...]] = ("default", "best", "paper")

    scores_: PlainData  # on held-out rows
    _checksum: str | None = None
    _origin: Origin

    def __init__(
        self,
        target: str | None,
        id: str | None,
        features: Sequence[str] | None,
        weight: str | None,
        group: str | None,
        missing: Missing | None,
        preset: str,
        members: Sequence[MemberChoice] | None,
        seed: int,
    ) -> None:
        check_column_names(target=target, id=id, weight=weight, group=group)
        check_choice(f"{self.job} preset", preset, self.presets)
        check_seed(seed)
        self.target, self.id, self.weight, self.group = target, id, weight, group
        self.features, self.members = listed(features), listed(members)
        self.missing = dict(missing or {})
        self.preset, self.seed = preset, seed

    @abstractmethod
    def _fit(
        self, rows: Labelled, apply_to: Catalog | None, executor: Executor | None
    ) -> tuple[Labelled, list[Section]]:
        """Set `inputs_`, `scores_` and the job's own state. Returns the rows used, and the report."""

    @abstractmethod
    def _evaluate(self, rows: Labelled) -> tuple[Labelled, PlainData, list[Section]]:
        """The rows that were scored, the scores as plain JSON values, and the report."""

    def fit(
        self,
        train: TableSource,
        y: ArrayLike | None = None,
        *,
        where: str | None = None,
        labels: "TableSource | None" = None,
        radius: float = 1.0,
        apply_to: "TableSource | None" = None,
        rename: Rename = None,
        executor: Executor | None = None,
    ) -> Self:
        """Learn from labelled rows.

        Parameters
        ----------
        train
            A path, a folder, a DataFrame, an astropy Table, an Arrow table, or a list of those. To classify
            or regress, it may be an archive of spectra.
        y
            Shape (rows,): the target's values, if `train` has no column of them.
        where
            A condition that selects rows, such as ``"mag_i < 24 and flag == 0"``.
        labels
            Another table that holds the target, joined by id or else by sky position.
        radius
            Arcseconds within which `labels` matches a sky position.
        apply_to
            The unlabelled catalogue that the model is meant for.
        rename
            Columns to read under other names, as ``{"NEW": "OLD"}``, in each of those tables that has them.
        executor
            Runs the members and folds, as a Dask client's does. By default they share this machine's cores.

        Returns
        -------
        self
            With `scores_` on held-out rows, and a printable `summary_`.
        """
        target = self.target
        spectra, train, where, apply_to = self._from_spectra(train, where, apply_to, executor)
        catalog, (truth, survey) = open_beside(train, labels, apply_to, where=None, rename=rename)
        if y is not None:
            if labels is not None:
                raise InputError("Give the target's values as `y` or in `labels`, not both.")
            table, target = with_values(catalog, y, target, self.target_name)
            catalog = open_catalog(table)
        rows = self._training_rows(catalog, where, truth, radius, target)
        vars(self).pop("trained_", None)  # a failed fit must not leave half of one model and half of another
        self._checksum, self.spectra_ = None, spectra
        rows, sections = self._fit(rows, survey, executor)
        self.target_, self.id_ = rows.target, rows.id
        self.trained_ = TrainedRows(rows.table, self.inputs_, rows.id, rows.target)
        example = {name: [_first_value(rows.table[name])] for name in [*self.inputs_, rows.target]}
        self.example_ = json.loads(json.dumps(example, default=str))
        account = [*rows.account(), *(self._aligned(survey).notes if survey else ())]
        self._report = Document(f"{self.title}: the fit", [*sections, Section("Rows", [*account])])
        self._origin = Origin.of_fit(self, rows_of(rows, where, truth), survey)
        self.plain_summary_ = self._report.plain()
        return self

    def evaluate(
        self,
        labelled: TableSource,
        *,
        where: str | None = None,
        labels: "TableSource | None" = None,
        radius: float = 1.0,
        target: str | None = None,
        rename: Rename = None,
    ) -> Evaluation:
        """Score the model on labelled rows, leaving out any that it was trained on.

        The weight and group columns of the fit are used if `labelled` has them.

        Parameters
        ----------
        labelled
            A table with the truth, of any kind that `fit` takes.
        where, labels, radius, rename
            As in `fit`.
        target
            The column of the truth, if its name is not the one in training.

        Returns
        -------
        Evaluation
            A report with `scores` and `save`, which prints as text and shows itself in a notebook.
        """
        self._check_fitted()
        check_column_names(target=target)
        catalog, (truth,) = open_beside(self._as_table(labelled), labels, where=None, rename=rename)
        rows = self._scoring_rows(catalog, where, truth, radius, target)
        rows = rows.drop(
            self.trained_.among_labelled(rows.table, rows.target),
            "were trained on, so their scores would flatter",
        )
        with blas_threads(1):
            rows, scores, sections = self._evaluate(rows)
        scores = {"job": self.job, "rows": len(rows), "dropped": rows.dropped} | scores
        where = where or " and ".join(catalog.where)
        about = self._origin.facts() | {"Scored on": rows_of(rows, where, truth)} | this_run()
        sections.append(Section("Rows", [*rows.account()]))
        return Evaluation(f"{self.title}: scores on {rows.name}", sections, scores, about=about)

    @property
    def summary_(self) -> Document:
        """The checks, the held-out scores and the columns used, as `skyjury fit` prints them."""
        return self.report().brief()

    def report(self) -> Document:
        """The report on the fit.

        Returns
        -------
        Document
            With `save`. Its plots need the held-out rows, so that of a loaded model has only the text.
        """
        self._check_fitted()
        report = getattr(self, "_report", None) or Document.from_plain(self.plain_summary_)
        return replace(report, about=self._origin.facts())

    def save(self, path: str | PathLike[str], *, overwrite: bool = False, command: str = "") -> None:
        """Write the model file, which `skyjury.load` opens.

        Parameters
        ----------
        path
            By convention it ends in `.skyjury`.
        overwrite
            Replace a file that exists.
        command
            Is recorded as the one that fitted the model, for its reports.
        """
        files, origin = self._pack(), replace(self._origin, command=command or self._origin.command)
        archive.write(Path(path), files | origin.files(), overwrite=overwrite)
        self._checksum = archive.checksum(files)
        self._origin = replace(origin, file=str(path), checksum=self._checksum)

    def checksum(self) -> str:
        """Identify the model.

        Returns
        -------
        str
            The SHA-256 of its file's contents, which every catalogue that it writes carries too.
        """
        self._check_fitted()
        try:
            self._checksum = self._checksum or archive.checksum(self._pack())
        except InputError:
            return f"none: the model holds a user's own estimator ({uuid.uuid4().hex})"  # equal to no other
        return self._checksum

    @classmethod
    def _opened(cls, model: object, files: dict[str, bytes], path: Path) -> Self:
        """A model from a file, once it has answered a training row, which fails if its parts do not fit."""
        if not isinstance(model, cls):
            raise ValueError("it holds no model")
        example = standardise(pa.table(model.example_))
        model._answer(example)
        model.trained_.contains(example)
        model._origin = Origin.read(files, path, model, Document.from_plain(model.plain_summary_))
        model._checksum = model._origin.checksum
        return model

    def _from_spectra(
        self,
        train: TableSource,
        where: str | None,
        apply_to: "TableSource | None",
        executor: Executor | None,
    ) -> tuple["SpectrumColumns | None", TableSource, str | None, "TableSource | None"]:
        """The features that `train` gives if it is spectra, then the arguments as they are for tables."""
        if not self.takes_spectra:
            return None, train, where, apply_to
        from skyjury.models.search.as_table import read_training_spectra

        named = [*names_in([*self.get_params().values()])]
        if (found := read_training_spectra(train, named, where, executor)) is None:
            return None, train, where, apply_to
        survey = None if apply_to is None else found.columns.read(apply_to, executor)
        return found.columns, found.catalog, None, survey

    def _sample(self, apply_to: Catalog, rows: int) -> pa.Table:
        """At most so many random rows of the catalogue that the model is meant for."""
        sample = sample_rows(self._aligned(apply_to), self.inputs_, rows, self.seed)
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
            "takes": "tables" if self.spectra_ is None else "spectra",
            "settings": self.get_params(),
            "scores": self.scores_,
        }
        return archive.pack(self, manifest)

    def __getstate__(self) -> dict[str, object]:
        """What a worker needs: the report's held-out rows stay behind."""
        kept = {name: value for name, value in vars(self).items() if name in ("_checksum", "_origin")}
        return lasting_state(self) | kept


def _first_value(column: pa.ChunkedArray) -> object:
    """The first value that is not null, if there is one."""
    return column[max(pc.index(column.is_valid(), True).as_py(), 0)].as_py()
