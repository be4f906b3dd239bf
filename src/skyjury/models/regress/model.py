"""Regression on tables: a value with an honest error bar, from tens to thousands of rows."""

from collections.abc import Collection, Sequence
from concurrent.futures import Executor
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator

from skyjury.errors import InputError, check_choice
from skyjury.features.error_bars import error_candidates
from skyjury.features.limit_flags import limit_columns
from skyjury.features.missing_values import Missing
from skyjury.flags import Flag
from skyjury.io.catalog import Catalog
from skyjury.io.columns import find_column, has_column, listing
from skyjury.io.frames import MemoryTable, TableSource
from skyjury.io.renaming import Rename
from skyjury.io.sample import sample_rows
from skyjury.io.strict_json import PlainData
from skyjury.learning.averages import effective_rows
from skyjury.learning.blocks import chunks
from skyjury.learning.distances import copies
from skyjury.learning.domain import TrainingDomain
from skyjury.learning.folds import take
from skyjury.learning.members import MemberChoice
from skyjury.learning.parallel import run_all
from skyjury.models.base import MODEL_FIELDS, TableModel
from skyjury.models.labelled import Labelled
from skyjury.models.options import check_column_names, listed
from skyjury.models.output import Answers, Column, Output
from skyjury.models.regress.features import FeatureErrors, RegressionFeatures, error_pairs
from skyjury.models.regress.target import NONE, Target, find_target, limit_column, read_limits
from skyjury.regression.base import BayesianRegressor
from skyjury.regression.jury import FEWEST_OBJECTS, RegressionJury, Rows, fit_and_validate
from skyjury.regression.linear import LinearRelation
from skyjury.regression.linearity import fit_line
from skyjury.regression.members import new_members
from skyjury.regression.noise import NOISES
from skyjury.regression.prediction import Prediction
from skyjury.report.bins import Bins, column_bins
from skyjury.report.document import Evaluation, Section
from skyjury.report.features_used import column_section
from skyjury.report.regress import sections as report
from skyjury.report.regress.relation import relation_report
from skyjury.report.regress.scored import Names, Report, Scored
from skyjury.storage.schema import stored

APPLIED_ROWS = 20_000
TASK_ROWS = 16_384
DESCRIPTIONS = {
    "prediction": "The predicted {}",
    "std": "The standard deviation of {} about the prediction",
    "lower": "The lower end of the 90% interval of {}",
    "upper": "The upper end of the 90% interval of {}",
}


@stored(
    "regress-model",
    2,
    f"{MODEL_FIELDS} errors feature_errors limits log10 noise by bins truth_ features_ jury_ domain_",
)
class Regressor(TableModel):
    """Predicts a number with its error bar, and reports the linear relation of up to five features.

    Parameters
    ----------
    target
        The column of the values to learn. Like `id` and `features`, it is inferred if that is unambiguous.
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
        The members to fit in place of the preset's: names, or your own regressors.
    seed
        Fixes every random choice.
    errors
        The column of the target's error bars (standard deviations), or two as "LOWER:UPPER". An intrinsic
        scatter is fitted on top. Like the next two it is found by name, unless it is given or is "none".
    feature_errors
        Likewise for features, as ``{feature: column}``.
    limits
        The column that holds "<" where the target is an upper limit, and ">" where it is a lower one.
    log10
        The features, and the target if it is among them, that enter the linear relation by their logarithm.
    noise
        "learnt" from the features, "constant", or "relative" to the value. The default is "learnt", and
        "constant" for the paper's preset.
    by
        A column in whose bins the scores are given too.
    bins
        The edges of those bins. Without `by` they are edges of the prediction.
    """

    job, title = "regress", "Regression"
    target_name = "target"
    takes_spectra = True
    batch_rows = 2 * TASK_ROWS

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
        errors: str | None = None,
        feature_errors: FeatureErrors = None,
        limits: str | None = None,
        log10: Sequence[str] | None = None,
        noise: str | None = None,
        by: str | None = None,
        bins: Sequence[float] | str | None = None,
    ) -> None:
        super().__init__(target, id, features, weight, group, missing, preset, members, seed)
        check_choice("noise model", noise or "learnt", NOISES)
        check_column_names(errors=errors, limits=limits, by=by)
        error_pairs(feature_errors)
        self.errors, self.feature_errors, self.limits = errors, feature_errors, limits
        self.log10, self.noise, self.by, self.bins = listed(log10), noise, by, listed(bins)
        self._chosen_members()

    def predict(
        self,
        catalog: TableSource,
        *,
        where: str | None = None,
        keep: Sequence[str] = (),
        rename: Rename = None,
    ) -> MemoryTable:
        """Answer each row of a catalogue.

        Parameters
        ----------
        catalog
            A table of any kind that `fit` takes.
        where
            A condition that selects rows.
        keep
            Input columns to carry over.
        rename
            Columns to read under other names, as ``{"NEW": "OLD"}``.

        Returns
        -------
        table
            Of the kind that `catalog` is, or astropy's for a path, with a row for each of its rows:
            the id, `prediction`, `std`, `lower` and `upper` (the 90% interval) in the target's unit,
            and `flags`.
        """
        return self._predict(catalog, where, keep, rename)

    def evaluate(
        self,
        labelled: TableSource,
        *,
        where: str | None = None,
        labels: "TableSource | None" = None,
        radius: float = 1.0,
        target: str | None = None,
        rename: Rename = None,
        by: str | None = None,
        bins: Sequence[float] | str | None = None,
    ) -> Evaluation:
        """Score the model on labelled rows, leaving out any that it was trained on.

        The weights, groups, error bars and limits count as in the fit, if `labelled` has them.

        Parameters
        ----------
        labelled
            A table with the truth, of any kind that `fit` takes.
        where, labels, radius, rename
            As in `fit`.
        target
            The column of the truth, if its name is not the one in training.
        by, bins
            As in the constructor, for these scores.

        Returns
        -------
        Evaluation
            A report with `scores` and `save`, which prints as text and shows itself in a notebook.
        """
        check_column_names(by=by)
        model = copy(self)
        model.by, model.bins = by, listed(bins)
        return TableModel.evaluate(
            model, labelled, where=where, labels=labels, radius=radius, target=target, rename=rename
        )

    def out_of_fold(self) -> pa.Table:
        """Answer the training rows, each with members that were fitted on the other half.

        Returns
        -------
        pyarrow.Table
            The id and the target, the columns of `predict`, and `fold`. A loaded model no longer has these.
        """
        if not hasattr(self, "_held_out"):
            raise InputError("Out-of-fold answers exist only straight after `fit`. Use --out-of-fold there.")
        rows, answer, fold = self._held_out
        answers = self._answer(rows.table)
        answers.columns = self._columns(answer) | {
            "fold": Column(fold, "The half that the row was held out with")
        }
        table = Output([name for name in (rows.id, rows.target) if name], self.trained_).table(
            rows.table, answers
        )
        flags = table["flags"].to_numpy() & ~np.int16(Flag.TRAINED_ON)
        return table.set_column(table.num_columns - 1, table.field("flags"), pa.array(flags))

    def _chosen_members(self, **settings: object) -> dict[str, BaseEstimator]:
        noise = {"noise": self.noise} if self.noise else {}
        return new_members(self.members, self.preset, random_state=self.seed, **noise, **settings)

    def _find_target(self, table: pa.Table, source: str) -> str:
        roles = [
            self.errors,
            self.limits,
            self.weight,
            self.group,
            *error_pairs(self.feature_errors).values(),
        ]
        return find_target(table, source, [*roles, *(self.features or ())])

    def _fit(
        self, rows: Labelled, apply_to: Catalog | None, executor: Executor | None
    ) -> tuple[Labelled, list[Section]]:
        rows, notes = self._learn_columns(rows)
        arrays = self._arrays(rows)
        if (objects := arrays.detections().objects()) < FEWEST_OBJECTS:
            raise InputError(
                f"{rows.name} has {objects} distinct object(s) with a measured target, and regression needs "
                f"at least {FEWEST_OBJECTS}. Add rows, or check --where and --group."
            )
        logarithms, bins = self._logarithms(rows, arrays), self._column_bins(rows)
        members = self._chosen_members(**logarithms)
        jury = RegressionJury(list(members.values()), weigh=self.preset != "paper", seed=self.seed)
        self.jury_, held_out = fit_and_validate(jury, arrays, executor)
        self.domain_ = TrainingDomain().fit(self._coordinates(arrays.X))
        self._held_out = rows, held_out.jury.take(0), held_out.fold[0]

        given = rows.table[rows.id].cast(pa.string()).to_pylist() if rows.id else [None] * len(rows)
        ids = [id or f"row {rows.number(row)}" for row, id in enumerate(given)]
        names = Names(rows.target, self.truth_.label, self.features_.sources, self.features_.numbers, ids)
        scored = Scored(arrays, held_out.jury, names.label, self.truth_.has_ratios(arrays.y))
        self.scores_ = scored.scores()
        self.scores_["members"] = {
            name: replace(scored, answer=answer).scores() | {"weight": float(weight)}
            for name, answer, weight in zip(members, held_out.members, self.jury_.weights_, strict=True)
        }
        straight = all(isinstance(member, LinearRelation) for member in members.values())
        line, numeric = LinearRelation(random_state=self.seed).set_params(**logarithms), len(names.numbers)
        flexible = None if straight else held_out.jury
        linearity = fit_line(line, arrays.first_features(numeric), flexible, self.seed, executor)

        columns = column_section(self.features_.columns)
        columns.blocks += notes
        fitted = dict(zip(members, self.jury_.members, strict=True))
        sections = []
        for found, more in (
            relation_report(linearity, names, scored.relative, self.jury_.members[0]),
            self._shift_report(apply_to, scored, executor) if apply_to else ({}, []),
            ({}, [report.validation_section(self.scores_, scored)]),
            report.bins_report(scored, bins or self._prediction_bins(scored)),
            report.model_report(fitted, names, with_line=linearity is not None),
            ({}, [report.shape_section(self.jury_, arrays, names), columns]),
        ):
            self.scores_ |= found
            sections += more
        return rows, report.opened(scored, self.scores_, sections, of_fit=True)

    def _learn_columns(self, rows: Labelled) -> tuple[Labelled, list[str]]:
        """Set the readers. Returns the usable rows, and what was found."""
        self.truth_ = truth = Target.learn(rows, self.errors, self.missing, self.features or ())
        if self.limits not in (None, NONE):
            find_column(rows.table.column_names, str(self.limits), rows.name)
        flags = limit_column(rows.table, rows.target, self.limits)
        rows = truth.known(rows)
        if self.errors and (errors := truth.errors(rows.table)) is not None:
            limits = read_limits(rows, self.limits)
            unknown = np.isnan(errors) & (limits is None or limits == "")
            rows = rows.drop(unknown, "have a missing or negative error bar")
        roles = [
            *self._not_features(rows),
            *(truth.bars.columns if truth.bars else ()),
            *filter(None, [flags]),
        ]
        self.features_ = RegressionFeatures.learn(
            rows, self.features, self.feature_errors, roles, self.missing
        )
        self.inputs_ = self.features_.columns.columns
        rows = rows.drop(self.features_.has_limit(rows.table), "have only a limit on a feature")
        rows = rows.drop(np.isnan(self.features_.matrix(rows.table)).all(axis=1), "have none of the features")
        return rows, self._notes(rows, flags)

    def _notes(self, rows: Labelled, flags: str | None) -> list[str]:
        bars = ({"the target": self.truth_.bars} if self.truth_.bars else {}) | self.features_.bars
        notes = []
        for name, own in bars.items():
            lacking = np.isnan(np.asarray(own.read(rows.table))).reshape(len(rows), -1).any(axis=1).sum()
            typical = f" {lacking:,} rows have none, and get a typical one." * bool(lacking)
            notes.append(f"Error bars of {name}: {own}.{typical}")
        return [*notes, *report.count_limits(read_limits(rows, self.limits), flags)]

    def _logarithms(self, rows: Labelled, arrays: Rows) -> dict[str, object]:
        """The settings of the linear relation that `log10` asks for."""
        known = [*self.features_.numbers, rows.target]
        if stray := [name for name in self.log10 or () if not has_column(known, name)]:
            raise InputError(f"--log10 names {stray[0]!r}. Choose from {listing(known)}.")
        places = sorted({known.index(find_column(known, name)) for name in self.log10 or ()})
        for place in places:
            if ((arrays.X[:, place] if place < len(known) - 1 else arrays.y) <= 0).any():
                raise InputError(
                    f"{known[place]!r} of {rows.name} is not positive in every row, so it has no logarithm. "
                    "Take it out of --log10, or select rows with --where."
                )
        features = [place for place in places if place < len(known) - 1]
        return {"log10_features": features, "log10_target": features != places}

    def _answer(self, table: pa.Table) -> Answers:
        X, errors = self.features_.matrix(table), self.truth_.errors(table)
        answered, values = ~np.isnan(X).all(axis=1), np.full((4, len(X)), np.nan)
        missing = np.isnan(X).any(axis=1) | self.features_.lacks_bar(table)
        if errors is not None:
            missing, errors = missing | np.isnan(errors), np.nan_to_num(errors)
        feature_errors, outside = self.features_.errors(table), np.empty(len(X), bool)

        def answer(part: slice) -> None:
            if len(rows := part.start + np.flatnonzero(answered[part])):
                values[:, rows] = self.jury_.predict(X[rows], take(errors, rows), take(feature_errors, rows))
            outside[part] = self.domain_.outside(self._coordinates(X[part]))

        run_all([partial(answer, part) for part in chunks(len(X), TASK_ROWS)])
        flagged = {Flag.MISSING: missing, Flag.OUTSIDE: outside, Flag.NO_ANSWER: ~answered}
        return Answers(self._columns(Prediction(*values)), flagged)

    def _columns(self, answer: Prediction) -> dict[str, Column]:
        return {
            name: Column(values, text.format(self.truth_.reader.name), self.truth_.reader.unit)
            for (name, text), values in zip(DESCRIPTIONS.items(), answer, strict=True)
        }

    def _evaluate(self, rows: Labelled) -> tuple[Labelled, PlainData, list[Section]]:
        self._check(rows.table, rows.name)
        rows = self.truth_.known(rows)
        rows = rows.drop(np.isnan(self.features_.matrix(rows.table)).all(axis=1), "have none of the features")
        arrays, bins = self._arrays(rows), self._column_bins(rows)
        answer = self.jury_.predict(arrays.X, arrays.errors, arrays.feature_errors)
        outside = self.domain_.outside(self._coordinates(arrays.X))
        relative = self.truth_.has_ratios(arrays.y) or self.scores_["relative_error_percent"] is not None
        scored = Scored(arrays, answer, self.truth_.label, relative, outside)
        found = scored.scores() | {"outside": int(outside.sum())}
        binned, sections = report.bins_report(scored, bins or self._prediction_bins(scored))
        sections.insert(0, report.evaluation_section(found, scored, self.scores_))
        return rows, found | binned, report.opened(scored, found, sections, of_fit=False)

    def _check(self, table: pa.Table, source: str) -> None:
        self.features_.columns.check(table, source)

    def _lacks_label(self, rows: Labelled, markers: list[str], scoring: bool) -> np.ndarray:
        truth = self.truth_ if scoring else Target.learn(rows, NONE, {rows.target: markers}, ())
        return np.isnan(truth.values(rows))

    def _companions(self, head: pa.Table) -> Collection[str]:
        return _bars_and_flags(head)

    def _label_columns(self, labels: Catalog, target: str | None) -> list[str | None]:
        """The target brings its error bars and limits, whether they are named or found by name."""
        named = [self.weight, self.group, self.errors, *(self.errors or "").split(":"), self.limits]
        return [*named, *_bars_and_flags(next(labels.batches()), target)]

    def _optional_inputs(self) -> list[str]:
        return [*(self.truth_.bars.columns if self.truth_.bars else ()), *self.features_.optional_columns]

    def _arrays(self, rows: Labelled) -> Rows:
        X, y = self.features_.matrix(rows.table), self.truth_.values(rows)
        errors = self.truth_.completed_errors(rows)
        # A row that is given twice must not be tested on itself.
        groups = rows.groups if rows.groups is not None else copies(np.column_stack([X, y]))[1]
        weight = np.ones(len(y)) if rows.weight is None else rows.weight
        return Rows(
            X, y, errors, weight, groups, self.features_.errors(rows.table), read_limits(rows, self.limits)
        )

    def _column_bins(self, rows: Labelled) -> Bins | None:
        """The bins of `by`. A mistake in them does not wait for the fit."""
        if self.by is None:
            return None
        name = find_column(rows.table.column_names, self.by, rows.name)
        table = pa.table({name: self.truth_.values(rows)}) if name == rows.target else rows.table
        return column_bins(table, name, self.bins)

    def _prediction_bins(self, scored: Scored) -> Bins | None:
        values = pa.table({"prediction": scored.first.prediction})
        return column_bins(values, "prediction", self.bins) if self.bins else None

    def _coordinates(self, X: np.ndarray) -> np.ndarray:
        """Where rows lie for the outside flag: by the logarithm of a feature, if the fit took it."""
        first = self.jury_.members[0]
        return first.units_.features(X) if isinstance(first, BayesianRegressor) else X

    def _shift_report(self, apply_to: Catalog, scored: Scored, executor: Executor | None) -> Report:
        """The held-out scores, weighted so that the labelled rows look like the catalogue."""
        from skyjury.learning.shift import estimate_shift

        catalog, rows = self._aligned(apply_to), scored.rows
        bars = [name for name in self.features_.optional_columns if has_column(catalog.schema.names, name)]
        sample = self._sample(apply_to, APPLIED_ROWS)
        if bars:  # the same rows, with those columns
            sample = sample_rows(catalog, [*self.inputs_, *bars], APPLIED_ROWS, self.seed)
        X = self.features_.matrix(sample)
        shift = estimate_shift(
            rows.X, X, sample_weight=rows.weight, groups=rows.groups, seed=self.seed, executor=executor
        )
        scored = replace(scored, rows=replace(rows, weight=shift.weight))
        if bars:
            scored = scored.with_errors_like(self.jury_, X, self.features_.errors(sample))
        found = scored.scores() | {
            "effective_rows": effective_rows(shift.weight),
            "outside": float(self.domain_.outside(self._coordinates(X)).mean()),
        }
        return {"applied": found}, [report.shift_section(found, apply_to.name)]


def _bars_and_flags(table: pa.Table, target: str | None = None) -> list[str]:
    """The columns that are named like error bars or flag limits: those of `target`, or else of any column."""
    owners = {one.name: owner for owner, found in error_candidates(table).items() for one in found}
    pairs = (owners | limit_columns(table)).items()
    return [name for name, owner in pairs if not target or not owner or has_column([owner], target)]
