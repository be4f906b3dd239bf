"""The photo-z model."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from copy import copy
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from skyjury.density.blend import Answers as Densities
from skyjury.density.combining import KINDS
from skyjury.density.grid import evenly
from skyjury.density.points import ESTIMATES
from skyjury.density.scored import Scored
from skyjury.density.sed.fluxes import Fluxes
from skyjury.errors import InputError, check_choice
from skyjury.features.bands import photometric_columns
from skyjury.features.missing_values import Missing, read_numbers
from skyjury.features.redshift import Observed
from skyjury.features.redshift_column import find_redshift, unusable_redshifts
from skyjury.flags import Flag
from skyjury.io.arrow import concatenate
from skyjury.io.catalog import Catalog, open_beside, open_catalog
from skyjury.io.columns import has_column
from skyjury.io.frames import MemoryTable, TableSource
from skyjury.io.labels import Joined
from skyjury.io.renaming import Rename
from skyjury.io.strict_json import PlainData
from skyjury.io.where import Where
from skyjury.learning.members import MemberChoice
from skyjury.models.base import MODEL_FIELDS, TableModel
from skyjury.models.labelled import Labelled
from skyjury.models.options import check_column_names, listed
from skyjury.models.output import Answers, Column, Output
from skyjury.models.photoz import reports
from skyjury.models.photoz.evidence import nz_calibration, score_catalog, score_held_out
from skyjury.models.photoz.fitting import Labels, Settings, fit_pipeline
from skyjury.models.photoz.nz import Binning, RedshiftDistribution, redshift_distribution, select
from skyjury.models.photoz.outputs import LEVELS, SUMMARIES, Bins, described, edges_of, for_sums, in_words
from skyjury.models.photoz.pipeline import Pipeline
from skyjury.models.photoz.rows import choose_inputs, patches_of, with_redshifts, with_z_band
from skyjury.report.document import Evaluation, Section
from skyjury.run.stream import Progress, Tally
from skyjury.storage.schema import stored

MAX_GRID_POINTS = 5001
FEWEST_OBJECTS = 10
APPLY_TO_ROWS = 100_000
MANY_OUTSIDE = 0.1
Z_PHOTS = ["auto", "stack", *(name.removeprefix("z_") for name in ESTIMATES)]


@stored(
    "photoz-model",
    2,
    f"{MODEL_FIELDS} bands kind deredden extra z_max grid_points combiner z_phot filters zero_points "
    "all_folds reader_ features_ stack_ extrapolator_ misfit_ nz_calibration_",
)
class PhotoZ(TableModel):
    """Redshift densities from photometry.

    Parameters
    ----------
    target
        The column of true redshifts. Like `id` and `features`, it is inferred if that is unambiguous.
    id
        The column that names each object.
    features
        The columns to learn from.
    weight
        A column of row weights.
    group
        A column whose equal values mark rows of one object, which then stay in one fold.
    missing
        A survey's own markers for a missing value, as ``{column: value}``.
    preset
        "default", "best" or "paper".
    members
        The members to fit in place of the preset's: names, or your own estimators.
    seed
        Fixes every random choice.
    bands, kind, deredden
        "COLUMN" or "COLUMN:ERROR" from blue to red, for names that are not recognised; which magnitudes to
        use where there are several kinds; whether to subtract Galactic extinction.
    extra
        Other columns to learn from beside the photometry, such as a size.
    z_max, grid_points
        The end of the grid and its number of points. By default it reaches as far as the catalogue may.
    z_phot
        "auto" takes the estimate with the best held-out scatter and outlier rate. "peak", "median", "mode"
        and "mean" pin it, and "stack" takes the point stack with the least squared risk.
    combiner
        "auto", "weighted", "gated" or "mean": see `DensityStack`.
    filters
        For a band whose name does not settle it, the name or the file of its transmission curve.
    zero_points
        Correct an offset between a band of the training rows and that of `apply_to`, where the data show one.
    all_folds
        Hold out every row in turn, which `out_of_fold` needs. It takes up to four times as long.
    """

    job = "photoz"
    target_name = "redshift"
    title = "Photometric redshifts"
    _scoring: tuple[str | None, Bins] = (None, 5)  # the weights and the bins of an evaluation

    def __init__(
        self,
        *,
        target: str | None = None,
        id: str | None = None,
        features: Sequence[str] | None = None,
        weight: str | None = None,
        group: str | None = None,
        missing: Missing | None = None,
        preset: str = "default",
        members: Sequence[MemberChoice] | None = None,
        seed: int = 0,
        bands: Sequence[str] | None = None,
        kind: str | None = None,
        deredden: bool = False,
        extra: Sequence[str] | None = None,
        z_max: float | None = None,
        grid_points: int | None = None,
        z_phot: str | None = None,
        combiner: str | None = None,
        filters: Mapping[str, str] | None = None,
        zero_points: bool = True,
        all_folds: bool = False,
    ) -> None:
        super().__init__(target, id, features, weight, group, missing, preset, members, seed)
        self.bands, self.kind, self.deredden, self.extra = listed(bands), kind, deredden, listed(extra)
        self.z_max, self.grid_points, self.combiner = z_max, grid_points, combiner
        self.filters, self.zero_points, self.all_folds = dict(filters or {}), zero_points, all_folds
        self.z_phot = z_phot and z_phot.removeprefix("z_")
        check_choice("--z-phot", self.z_phot or "auto", Z_PHOTS)
        check_choice("combiner", combiner or "auto", KINDS)
        if all_folds and preset == "paper":
            raise InputError(
                "The paper's protocol tests on few of the rows. --out-of-fold needs another preset."
            )
        if z_max is not None and not 0 < z_max < np.inf:
            raise InputError(f"--z-max must be a positive number, not {z_max:g}.")
        if grid_points is not None and not 11 <= grid_points <= MAX_GRID_POINTS:
            raise InputError(
                f"--grid-points must be from 11 to the limit of {MAX_GRID_POINTS:,}, not {grid_points:,}."
            )

    @property
    def grid_(self) -> np.ndarray:
        """The evenly spaced redshifts, shape (points,), at which the densities are given."""
        return evenly(self._pipeline.grid)

    def predict(
        self,
        catalog: TableSource,
        *,
        where: str | None = None,
        keep: Sequence[str] = (),
        rename: Rename = None,
        pdf: bool = False,
        compact: bool = False,
        bins: Bins | None = None,
    ) -> MemoryTable:
        """Answer each row of a catalogue.

        Parameters
        ----------
        catalog
            A table of any kind that `fit` takes.
        where, rename
            As in `fit`.
        keep
            Input columns to carry over.
        pdf
            Add the densities on `grid_`.
        compact
            Add their quantiles.
        bins
            Edges in `z_phot`. Adds the column `bin`, from 1, or -1 for none.

        Returns
        -------
        table
            Of the kind that `catalog` is, or astropy's for a path, with a row for each of its rows:
            the id, `z_phot` and the other summaries of the density, and `flags`.
        """
        return self._predict(catalog, where, keep, rename, pdf=pdf, compact=compact, bins=bins)

    def nz(
        self,
        catalog: TableSource,
        *,
        bins: Bins = 5,
        bin_column: str | None = None,
        weight: str | None = None,
        where: str | None = None,
        rename: Rename = None,
        clean: bool = False,
        realisations: int = 0,
        progress: Progress | None = None,
    ) -> RedshiftDistribution:
        """The redshift distribution of each tomographic bin, with errors, in one pass over a catalogue.

        Parameters
        ----------
        catalog, rename
            As in `predict`.
        bins
            How many bins of equal weight, or their edges in `z_phot`.
        bin_column
            In place of `bins`, a column of whole numbers that gives each row's bin; negative for none.
        weight
            A column of weights, such as those of a shear catalogue.
        where
            A condition that selects rows. It may name outputs too, as in ``"odds > 0.9"``.
        clean
            Leave out the rows with flag 1, 2 or 16.
        realisations
            How many draws of all the bins' n(z) to make.
        progress
            Is called with the number of rows after each batch.

        Returns
        -------
        RedshiftDistribution
        """
        self._check_fitted()
        check_column_names(weight=weight, bin_column=bin_column)
        rows, cut = _selected(open_catalog(catalog, rename=rename), where)
        binning = Binning(bins, bin_column, weight, cut, clean, rows.name)
        keep = [
            *binning.columns,
            *(name for name in (cut.columns if cut else ()) if not _is_output(rows, name)),
        ]
        return redshift_distribution(
            partial(self.stream, rows, keep=keep, progress=progress, sums=True),
            binning,
            self._pipeline.grid,
            self.nz_calibration_,
            realisations,
            np.random.default_rng(self.seed),
            self.provenance(),
            self._aligned(rows).notes,
            self._origin.facts() | {"Catalogue": f"{rows.name} where {where}" if where else rows.name},
        )

    def evaluate(
        self,
        labelled: TableSource,
        *,
        where: str | None = None,
        labels: "TableSource | None" = None,
        radius: float = 1.0,
        target: str | None = None,
        rename: Rename = None,
        weight: str | None = None,
        bins: Bins = 5,
    ) -> Evaluation:
        """Score the model on labelled rows, leaving out any that it was trained on.

        Parameters
        ----------
        labelled
            A table with the true redshifts, of any kind that `fit` takes.
        labels, radius, rename
            As in `fit`.
        target
            The column of the true redshifts, if its name is not the one in training.
        where, weight, bins
            As in `nz`. By default the weight column of the fit is used, if `labelled` has it.

        Returns
        -------
        Evaluation
            A report with `scores` and `save`, which prints as text and shows itself in a notebook.
        """
        self._check_fitted()
        check_column_names(weight=weight)
        model = copy(self)
        model.weight, model._scoring = weight or self.weight, (weight, edges_of(bins))
        rows, (truth,) = open_beside(labelled, labels, where=None, rename=rename)
        rows, cut = _selected(rows, where)
        if cut:
            parts: list[pa.Table] = []
            self.stream(rows, parts.append, keep=[name for name in cut.columns if not _is_output(rows, name)])
            name, rows = rows.name, open_catalog(rows.read().filter(select(concatenate(parts), cut)))
            rows.name = f"{name} where {cut.text}"
        return TableModel.evaluate(model, rows, labels=truth, radius=radius, target=target)

    def out_of_fold(
        self, path: str | PathLike[str] | None = None, *, overwrite: bool = False, command: str = ""
    ) -> pa.Table:
        """The training rows' answers from members that did not see them, straight after a fit with
        `all_folds`.

        Parameters
        ----------
        path
            A file to write them to as well. `.hdf5` gives a qp ensemble.
        overwrite, command
            As in `predict_to`.

        Returns
        -------
        pyarrow.Table
            The id and the true redshift, the columns of `predict` with `pdf`, and each row's `fold`.
        """
        if not (self.all_folds and hasattr(self, "_training")):
            raise InputError(
                "Out-of-fold answers exist only straight after a fit with all_folds=True (--out-of-fold)."
            )
        (rows, held), order = self._training, np.argsort(self._training[1].rows)
        found = {name: values[order] for name, values in held.answer(np.arange(len(order)), pdf=True).items()}
        answers = self._described(held.observed.take(order), found)
        fold = np.empty(len(order), np.int16)
        for part in held.blind:
            fold[part.rows] = part.fold
        answers.columns["fold"] = Column(fold[order], "The fold that the row was held out with")
        table = Output([name for name in (rows.id, rows.target) if name], self.trained_).table(
            rows.table, answers
        )
        flags = table["flags"].to_numpy() & ~np.int16(Flag.TRAINED_ON)
        table = table.set_column(table.num_columns - 1, table.field("flags"), pa.array(flags))
        if path:
            writing, options = self._open_output(Path(path), overwrite, self.provenance(command), {})
            with writing as writer:
                writer.write(table if options.get("pdf") else table.drop_columns("pdf"))
        return table

    def suspects(self) -> pa.Table:
        """The training rows whose redshifts the photometry contradicts.

        Returns
        -------
        pyarrow.Table
            `id` (or the row's number among those used), `redshift`, and the `probability` that it is wrong.
        """
        self._check_fitted()
        return pa.table(self.scores_.get("suspects", {"id": [], "redshift": [], "probability": []}))

    def provenance(self, command: str = "") -> dict[str, str]:
        return super().provenance(command) | {"z_phot": in_words(self.stack_.z_phot_)}

    @property
    def _pipeline(self) -> Pipeline:
        return Pipeline(self.features_, self.stack_.blend_, self.stack_._point_estimate, self.extrapolator_)

    def _find_target(self, table: pa.Table, source: str) -> str:
        return find_redshift(table)

    def _lacks_label(self, rows: Labelled, markers: list[str], scoring: bool) -> np.ndarray:
        return np.any([*unusable_redshifts(read_numbers(rows.table, rows.target, markers)).values()], axis=0)

    def _joined(self, joined: Joined, table: pa.Table) -> Joined:
        return with_z_band(joined, table)

    def _training_columns(self, head: pa.Table) -> Collection[str]:
        return photometric_columns(head)

    def _aliases(self, names: Sequence[str]) -> dict[str, str]:
        return self.reader_.photometry.aliases(names) if self.reader_.photometry else {}

    def _fit(
        self, rows: Labelled, apply_to: Catalog | None, executor: Executor | None
    ) -> tuple[Labelled, list[Section]]:
        rows, z, without_label = with_redshifts(rows, self.missing, self.z_max)
        choices = {name: getattr(self, name) for name in ("bands", "kind", "deredden", "filters")}
        self.reader_ = choose_inputs(
            rows, self._not_features(rows), self.features, self.extra, self.missing, **choices
        )
        self.inputs_ = self.reader_.columns
        rows, z, observed = self._measured(rows, z)
        groups = (rows := rows.with_copies_grouped(self.inputs_)).groups
        if (objects := len(rows) if groups is None else len(np.unique(groups))) < FEWEST_OBJECTS:
            raise InputError(
                f"{rows.name} has {objects} usable objects, and a fit needs at least {FEWEST_OBJECTS}."
            )
        catalog = self._observed(self._sample(apply_to, APPLY_TO_ROWS)) if apply_to else None
        if apply_to and catalog and len(catalog.extra) < FEWEST_OBJECTS:
            raise InputError(f"{apply_to.name} has too few rows with photometry to serve as --apply-to.")
        unlabelled = self._observed(
            without_label.take(np.arange(0, len(without_label), 1 + len(without_label) // APPLY_TO_ROWS))
        )

        patches, fields = patches_of(rows)
        labels = Labels(observed, z, np.ones(len(z)) if rows.weight is None else rows.weight, groups, patches)
        fit = fit_pipeline(self.reader_, labels, catalog, unlabelled, self._settings(), executor)
        self.features_, self.stack_, self.extrapolator_ = (
            fit.pipeline.features,
            fit.stack,
            fit.pipeline.extrapolator,
        )
        self.misfit_, self._training = fit.misfit, (rows, fit.held_out)
        scored = score_held_out(fit)
        self.nz_calibration_ = nz_calibration(fit, scored, fields)
        for_catalog = catalog and score_catalog(fit, scored, catalog, self.seed)
        self.scores_, sections = reports.on_fit(
            fit, self.reader_, rows, self._not_features(rows), scored, for_catalog, catalog
        )
        return rows, sections

    def _settings(self) -> Settings:
        z_phot = self.z_phot if self.z_phot in (None, "auto", "stack") else f"z_{self.z_phot}"
        stack = {
            name: value for name, value in {"z_phot": z_phot, "combiner": self.combiner}.items() if value
        }
        return Settings(
            self.preset,
            self.members,
            self.z_max,
            self.grid_points,
            stack,
            self.all_folds,
            self.zero_points,
            self.seed,
        )

    def _answer(
        self,
        table: pa.Table,
        pdf: bool = False,
        compact: bool = False,
        bins: Bins | None = None,
        sums: bool = False,
    ) -> Answers:
        observed = self.reader_.observe(table)
        rows = self.features_.prepare(observed)
        found = self._pipeline.answer(rows, pdf=pdf or sums, levels=LEVELS[1:-1].tolist() if compact else ())
        density = found.pop("pdf") if sums else None
        answers = self._described(observed, found, bins, rows.fluxes)
        if density is not None:
            tallies = (
                self.nz_calibration_.tallies(found, found["magnitude"]) if self.nz_calibration_ else None
            )
            answers.columns |= for_sums(density, tallies)
        return answers

    def _described(
        self, observed: Observed, found: Densities, bins: Bins | None = None, fluxes: Fluxes | None = None
    ) -> Answers:
        blank = observed.blank
        for name in found.keys() & {*SUMMARIES, "pdf", "quantiles"}:
            found[name][blank] = np.nan
        flagged = {
            Flag.MISSING: self.features_.colours.lacking(observed),
            Flag.OUTSIDE: (found["outside"] > 0) & ~blank,
            Flag.NO_ANSWER: blank,
        }
        if self.misfit_ and self.features_.fluxes:
            flagged[Flag.NO_GALAXY] = self.misfit_(fluxes or self.features_.fluxes.fluxes(observed)) & ~blank
        return Answers(described(found, self._pipeline.grid, self.stack_.z_phot_, bins), flagged)

    def _evaluate(self, rows: Labelled) -> tuple[Labelled, PlainData, list[Section]]:
        (weight, bins), pipeline = self._scoring, self._pipeline
        if weight and rows.weight is None:
            rows = rows.weighted_by(weight)  # which says that there is no such column
        rows, z, observed = self._measured(*with_redshifts(rows, self.missing)[:2])

        def answer(at: np.ndarray, **options: Any) -> Densities:
            return pipeline.answer(observed.take(at), **options)

        scored = Scored.of(answer, pipeline.grid, list(self.stack_.members_), z, rows.weight, rows.groups)
        scored.edges = edges_of(bins)
        return rows, *reports.on_evaluation(
            pipeline, self.stack_, self.reader_, scored, observed, self.scores_
        )

    def _measured(self, rows: Labelled, z: np.ndarray) -> tuple[Labelled, np.ndarray, Observed]:
        self._check(rows.table, rows.name)
        observed = self.reader_.observe(rows.table)
        kept = ~observed.blank
        return rows.drop(~kept, "have no measurement in any band"), z[kept], observed.take(kept)

    def _observed(self, table: pa.Table) -> Observed:
        observed = self.reader_.observe(table)
        return observed.take(~observed.blank)

    def _check(self, table: pa.Table, source: str) -> None:
        if self.reader_.photometry:
            self.reader_.photometry.check(table, source)

    def _warnings(self, tally: Tally) -> list[str]:
        fraction = tally.flagged[Flag.OUTSIDE] / max(tally.rows, 1)
        if tally.rows < 10 or fraction < MANY_OUTSIDE:
            return super()._warnings(tally)
        beyond = reports.beyond_reach(fraction, "these objects", self.scores_.get("sed_model", False))
        return [*super()._warnings(tally), beyond]

    def _open_output(
        self, out: Path, overwrite: bool, provenance: dict[str, str], options: dict[str, Any]
    ) -> tuple[AbstractContextManager[Any], dict[str, Any]]:
        if out.suffix.lower() != ".hdf5":
            return super()._open_output(out, overwrite, provenance, options)
        from skyjury.io.qp import open_qp_writer

        compact = bool(options.get("compact"))
        axis = {"levels": LEVELS} if compact else {"grid": self.grid_}
        writer = open_qp_writer(out, overwrite=overwrite, provenance=provenance, **axis)
        return writer, options | {"pdf": not compact}

    def _batch_rows(self, options: dict[str, Any]) -> int:
        dense = options.get("pdf") or options.get("sums")
        return min(self.batch_rows // 2, 20_000_000 // len(self.grid_)) if dense else self.batch_rows


def _is_output(catalog: Catalog, name: str) -> bool:
    """Whether a name in a condition means an answer. The catalogue's own column of that name comes first."""
    return has_column([*SUMMARIES, "flags"], name) and not has_column(catalog.schema.names, name)


def _selected(catalog: Catalog, where: str | None) -> tuple[Catalog, Where | None]:
    """The rows that `where` selects; or, if it names answers, all rows and the cut still to be made."""
    if where and any(_is_output(catalog, name) for name in Where(where).columns):
        return catalog, Where(where)
    return open_catalog(catalog, where=where), None
