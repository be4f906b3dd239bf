"""Class probabilities and verdicts for a table."""

import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
import pyarrow as pa

from skyjury.classification.ambiguity import temper
from skyjury.classification.base import thin_classes
from skyjury.classification.guards import leaks
from skyjury.classification.jury import JuryClassifier
from skyjury.classification.missingness import often_missing, plan_hiding
from skyjury.classification.presets import PRESETS, build_jury, outer_splits
from skyjury.classification.priors import adjust, estimate_priors
from skyjury.classification.validation import cross_validate
from skyjury.classification.verdicts import VerdictRule, able_voters
from skyjury.errors import InputError
from skyjury.features.classes import ClassChoice, Label, choose_classes, find_class_column
from skyjury.features.missing_values import Missing
from skyjury.flags import Flag
from skyjury.io.catalog import Catalog, open_beside, open_catalog
from skyjury.io.columns import has_column
from skyjury.io.frames import MemoryTable, TableSource
from skyjury.io.renaming import Rename
from skyjury.io.strict_json import PlainData
from skyjury.learning.blocks import chunks
from skyjury.learning.domain import TrainingDomain
from skyjury.learning.folds import take
from skyjury.learning.members import MemberChoice
from skyjury.learning.shift import estimate_shift
from skyjury.models.base import MODEL_FIELDS, TableModel
from skyjury.models.classify import reports
from skyjury.models.classify.catalog import catalog_weights, compare
from skyjury.models.classify.decision import Decision, Shares, check_levels, stated_priors
from skyjury.models.classify.explanation import Explainer
from skyjury.models.classify.sample import TrainingSample, sample_size
from skyjury.models.classify.training import Training, no_rows, prepare, unlabelled_features, with_classes
from skyjury.models.classify.undecided import Undecided
from skyjury.models.labelled import Labelled
from skyjury.models.options import listed
from skyjury.models.origin import Origin, rows_of
from skyjury.models.output import Answers, Column, Output
from skyjury.report.document import Evaluation, Section
from skyjury.storage.schema import stored

THRESHOLD = 0.8
LEAK = (
    "which nearly gave the class away in training. Fit again with --apply-to this catalogue, or with "
    "--features that leave it out."
)


@stored(
    "classify-model",
    2,
    f"{MODEL_FIELDS} classes match_case trust_gaps threshold purity agreement shares combiner tune folds by "
    "bins temper undecided_ jury_ features_ domain_ often_missing_ leaks_ decision_ sample_",
)
class Classifier(TableModel):
    """Class probabilities, and a verdict that may be "uncertain".

    Parameters
    ----------
    target
        The column of class labels. Like `id` and `features`, it is inferred if that is unambiguous.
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
        "default", "best", "paper-stack" or "paper-vote".
    members
        The members to fit in place of the preset's: names, or your own classifiers.
    seed
        Fixes every random choice.
    classes
        The classes to learn; other rows are not trained on. Several labels become one class as
        ``"psr=psr+msp,agn=bll+fsrq"`` or ``{"psr": ["psr", "msp"], "agn": ["bll", "fsrq"]}``.
    match_case
        Keep labels apart that differ only in case, such as Sa and SA.
    threshold, purity
        A verdict needs the probability `threshold` (0.8). `purity` picks each class's threshold on held-out
        rows instead.
    agreement
        Whether every able member must reach the threshold too. By default only "paper-vote" asks that.
    shares
        The class priors of the survey, if not as in training: ``{class: prior}``, or "estimate".
    trust_gaps
        Take missing values as evidence even where the unlabelled rows show that they mean something else.
    temper
        Make the answers for the training file's unlabelled rows less sure, if those lie between the classes.
    combiner, tune, folds
        In place of the preset's: "calibrated", "vote" or "stack"; any of "grid", "backward" and "pca".
    by, bins
        The column in whose bins reports score each class (by default a magnitude), and the bins' edges.
    """

    job = "classify"
    target_name = "class"
    takes_spectra = True
    title = "Classification"
    presets = tuple(PRESETS)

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
        classes: ClassChoice | None = None,
        match_case: bool = False,
        threshold: float | None = None,
        purity: float | None = None,
        agreement: bool | None = None,
        shares: Shares | None = None,
        trust_gaps: bool = False,
        temper: bool = True,
        combiner: str | None = None,
        tune: Sequence[str] | None = None,
        folds: int | None = None,
        by: str | None = None,
        bins: Sequence[float] | None = None,
    ) -> None:
        super().__init__(target, id, features, weight, group, missing, preset, members, seed)
        check_levels(threshold, purity)
        if folds is not None and folds < 2:
            raise InputError(f"--folds must be 2 or more, not {folds}.")
        self.classes = dict(classes) if isinstance(classes, Mapping) else listed(classes)
        self.match_case, self.trust_gaps, self.temper = match_case, trust_gaps, temper
        self.threshold, self.purity, self.agreement, self.shares = threshold, purity, agreement, shares
        self.combiner, self.tune, self.folds = combiner, listed(tune), folds
        self.by, self.bins = by, listed(bins)

    @property
    def classes_(self) -> list[Label]:
        """The classes, in the order of the output's columns."""
        return self.decision_.classes.labels

    def predict(
        self,
        catalog: TableSource,
        *,
        where: str | None = None,
        keep: Sequence[str] = (),
        rename: Rename = None,
        votes: bool = False,
        explain: bool = False,
    ) -> MemoryTable:
        """Answer each row of a catalogue.

        Parameters
        ----------
        catalog
            A table of any kind that `fit` takes.
        where
            A condition that selects rows.
        keep
            Input columns to carry over; "*" stands for all.
        rename
            Columns to read under other names, as ``{"NEW": "OLD"}``.
        votes
            Add each member's probabilities.
        explain
            Add what each column contributed to the likeliest class, and the nearest training objects.

        Returns
        -------
        table
            Of the kind that `catalog` is, or astropy's for a path, with a row for each of its rows:
            the id, `predicted_class`, `p_<class>`, `error_p_<class>`, `verdict` and `flags`.
        """
        return self._predict(catalog, where, keep, rename=rename, votes=votes, explain=explain)

    def adjusted(
        self,
        *,
        threshold: float | None = None,
        purity: float | None = None,
        shares: Shares | None = None,
        catalog: "TableSource | None" = None,
    ) -> Self:
        """Change the rule for verdicts or the class priors, without a new fit.

        Parameters
        ----------
        threshold, purity, shares
            As in the constructor.
        catalog
            The unlabelled rows from which ``shares="estimate"`` finds the priors.

        Returns
        -------
        Classifier
            A copy.
        """
        self._check_fitted()
        check_levels(threshold, purity)
        model, decision = copy(self), self.decision_
        if shares == "estimate":
            decision = self._estimated(catalog)
        elif shares is not None:
            decision = replace(decision, priors=stated_priors(shares, decision.classes))
        model.decision_ = decision.changed(threshold, purity)
        model.shares, model._checksum = shares or self.shares, None
        if threshold or purity:
            model.threshold, model.purity = threshold, purity
        model._origin = self._origin.adjusted(model)
        return model

    def assumptions(self) -> str:
        """What the answers rest on.

        Returns
        -------
        str
            The class priors that the probabilities assume and the rule for verdicts, in words.
        """
        pairs = zip(self.decision_.classes.names, self.decision_.priors, strict=True)
        priors = ", ".join(f"{name} {prior:.1%}" for name, prior in pairs)
        return f"Assumed class priors: {priors}. {self.decision_} {self.undecided_ or ''}".rstrip()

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
        bins: Sequence[float] | None = None,
    ) -> Evaluation:
        """Score the model on labelled rows, leaving out any that it was trained on.

        Parameters
        ----------
        labelled
            A table with the true classes, of any kind that `fit` takes.
        where, labels, radius, rename
            As in `fit`.
        target
            The column of the true classes, if its name is not the one in training.
        by, bins
            The column in whose bins each class is scored, and the bins' edges, in place of the fit's.

        Returns
        -------
        Evaluation
            A report with `scores` and `save`. It explains the most confident disagreements with the labels.
        """
        model = copy(self)
        model.by, model.bins = by or self.by, listed(bins) or (None if by else self.bins)
        return TableModel.evaluate(
            model, labelled, where=where, labels=labels, radius=radius, target=target, rename=rename
        )

    def out_of_fold(self) -> pa.Table:
        """The training rows' answers from members that did not see them. A loaded model no longer has them.

        Returns
        -------
        pyarrow.Table
            A row for each row that was learnt from: its id and label, the columns of `predict`, and `fold`.
        """
        if not hasattr(self, "_training"):
            raise InputError("Out-of-fold answers exist only straight after `fit`. Use --out-of-fold there.")
        rows, X, held = self._training.rows, self._training.X, self.jury_.held_out_
        answers = self._answers(X, self.jury_.out_of_fold(X))
        answers.columns["fold"] = Column(held.fold, "The fold that the row was held out with")
        output = Output([name for name in (rows.id, rows.target) if name], self.trained_)
        table = output.table(rows.table, answers)
        flags = table["flags"].to_numpy() & ~np.int16(Flag.TRAINED_ON)
        return table.set_column(table.num_columns - 1, table.field("flags"), pa.array(flags))

    def cross_validate(
        self,
        train: TableSource,
        *,
        folds: int | None = None,
        repeats: int | None = None,
        test_share: float | None = None,
        where: str | None = None,
        labels: "TableSource | None" = None,
        radius: float = 1.0,
        apply_to: "TableSource | None" = None,
        rename: Rename = None,
        executor: Executor | None = None,
    ) -> Evaluation:
        """Nested cross-validation: the whole fit, repeated without the rows that score it.

        The model need not be fitted.

        Parameters
        ----------
        train, where, labels, radius, apply_to, rename, executor
            As in `fit`.
        folds
            The number of outer folds. By default the preset sets the splits.
        test_share
            Hold out this fraction of the rows, in place of outer folds.
        repeats
            How often the splits are drawn.

        Returns
        -------
        Evaluation
            The scores of each split, and of all held-out rows together.
        """
        splits = outer_splits(self.preset, folds=folds, repeats=repeats, test_share=test_share)
        _, train, where, apply_to = self._from_spectra(train, where, apply_to, executor)
        catalog, (truth, survey) = open_beside(train, labels, apply_to, where=None, rename=rename)
        training, jury = self._prepare(
            self._training_rows(catalog, where, truth, radius, self.target), survey
        )
        training.check_sizes(2 if splits.test_share else splits.folds)
        rows, asked, weight = training.rows, training.X, training.weight
        bins = reports.choose_bins(rows, training.features, self.by, self.bins)
        if training.applied_to and training.catalog is not None:
            if jury.guard_gaps and (hiding := plan_hiding(asked, training.y, training.catalog)):
                asked = hiding.apply(asked, np.random.default_rng(self.seed))
            weight = estimate_shift(
                asked, training.catalog, sample_weight=weight, groups=rows.groups, seed=self.seed
            ).weight
        results = cross_validate(
            jury,
            training.X,
            training.y,
            splits,
            sample_weight=rows.weight,
            groups=rows.groups,
            noisy=training.noisy,
            catalog=training.catalog,
            reweight=bool(training.applied_to),
            asked=asked,
            seed=self.seed,
            executor=executor,
        )
        scores, sections = reports.nested(training, weight, splits, results, bins)
        about = Origin.of_fit(self, rows_of(rows, where, truth), survey).facts()
        return Evaluation(f"{self.title}: nested cross-validation", sections, scores, about=about)

    def _find_target(self, table: pa.Table, source: str) -> str:
        return find_class_column(table, source)

    def _lacks_label(self, rows: Labelled, markers: list[str], scoring: bool) -> np.ndarray:
        if scoring:
            return self.decision_.classes.codes(rows.table[rows.target]) < 0
        classes, _ = choose_classes(
            rows.table, rows.target, rows.name, self.classes, markers, match_case=self.match_case
        )
        return classes.codes(rows.table[rows.target], by_name=False) < 0

    def _prepare(self, rows: Labelled, apply_to: Catalog | None) -> tuple[Training, JuryClassifier]:
        training = prepare(
            rows,
            apply_to,
            classes=self.classes,
            match_case=self.match_case,
            named=self.features,
            exclude=self._not_features(rows),
            missing=self.missing,
            published=PRESETS[self.preset].published,
            seed=self.seed,
        )
        options = {name: getattr(self, name) for name in ("members", "combiner", "tune", "folds", "seed")}
        count, width = training.X.shape
        jury = build_jury(
            self.preset, rows=count, features=width, classes=len(training.classes.labels), **options
        )
        training.check_sizes(jury.cv)
        return training, jury.set_params(guard_gaps=jury.guard_gaps and not self.trust_gaps)

    def _fit(
        self, rows: Labelled, apply_to: Catalog | None, executor: Executor | None
    ) -> tuple[Labelled, list[Section]]:
        training, jury = self._prepare(rows, apply_to)
        rows, X, y, features = training.rows, training.X, training.y, training.features
        bins = reports.choose_bins(rows, features, self.by, self.bins)
        if self.shares == "estimate" and training.catalog is None:
            raise InputError("--shares estimate needs unlabelled rows. Give them with --apply-to.")
        stated = None if self.shares in (None, "estimate") else stated_priors(self.shares, training.classes)

        self.jury_ = jury.fit(
            X,
            y,
            rows.weight,
            rows.groups,
            catalog=training.catalog,
            reweight=bool(training.applied_to),
            noisy=training.noisy,
            executor=executor,
        )
        held = jury.held_out_
        self.features_, self.inputs_, self._training = features, features.columns.columns, training
        # A rare category is not far from anything, so only the numbers count.
        self.domain_ = TrainingDomain().fit(X[:, : features.numbers]) if features.numbers else None
        self.often_missing_, self.leaks_ = often_missing(held.learnt), leaks(held.learnt, y, features.sources)

        unlabelled = None if training.catalog is None else compare(training, training.catalog, jury)
        base = np.bincount(y, training.weight) / training.weight.sum()
        if unlabelled and (training.applied_to or self.shares == "estimate"):
            base = unlabelled.priors.expected
            priors = unlabelled.priors.found if self.shares == "estimate" else stated
            ratio = None if priors is None else priors / base
            weight, unreachable = catalog_weights(training, jury, unlabelled, ratio, self.seed)
        else:
            priors, unreachable = stated, None
            weight = training.weight * (1 if stated is None else (stated / base)[y])
        self._decide(training, base, base if priors is None else priors, weight)

        outside = self._outside(unlabelled.X).mean() if unlabelled else 0.0
        wanted = self.temper and not PRESETS[self.preset].published
        self.undecided_ = Undecided.find(training, jury) if wanted else None
        findings = reports.Findings(weight, unlabelled, unreachable, outside, self.leaks_, self.undecided_)
        self.scores_, sections = reports.fit(training, jury, self.decision_, findings, bins)
        return rows, sections

    def _decide(self, training: Training, base: np.ndarray, priors: np.ndarray, weight: np.ndarray) -> None:
        """Set the rule for verdicts, from the held-out rows with the `weight` that they have for `priors`."""
        opinions, y, rows = self.jury_.held_out_.opinions, training.y, training.rows
        one_sided, voters = PRESETS[self.preset].one_sided, np.arange(opinions.shape[1])
        if not (one_sided if self.agreement is None else self.agreement):
            voters = voters[-1:]
        elif not one_sided:
            voters = able_voters(opinions, y, training.weight)
        rule = VerdictRule(np.full(len(base), THRESHOLD), voters, one_sided)

        most, rng = sample_size(training.X.shape[1]), np.random.default_rng(self.seed)
        kept, factor = thin_classes(y, np.ones(len(y)), most, rng)
        weight = factor * weight * (base / priors)[y]
        held_out = {"opinions": opinions[kept].astype("f4"), "y": y[kept], "weight": weight[kept]}
        decision = Decision(training.classes, self.jury_.kept_names_, rule, base, priors, None, held_out)
        self.decision_ = decision.changed(self.threshold, self.purity)
        ids = rows.table[rows.id] if rows.id else None
        self.sample_: TrainingSample | None = TrainingSample(
            training.X, y, factor * training.weight, kept, ids
        )

    def _estimated(self, catalog: "TableSource | None") -> Decision:
        """The decision for the priors that a catalogue shows, and for its selection."""
        if catalog is None:
            raise InputError("Estimating the class priors needs the `catalog` that is to be classified.")
        catalog = self._as_in_training(open_catalog(self._as_table(catalog)))
        self._read_columns(catalog)
        X, held, sample = unlabelled_features(catalog, self.features_), self.decision_.held_out, self.sample_
        if not len(X):
            raise no_rows(catalog.name)
        ours, theirs, weight = np.empty((len(held["y"]), 0)), X[:, :0], held["weight"]
        if sample:
            ours, theirs, weight = sample.x, sample.standardise(X), sample.weight
        found = estimate_priors(
            ours, held["opinions"][:, -1], held["y"], weight, theirs, self.jury_.predict_proba(X)
        )
        held = held | {"weight": weight * found.selection}
        return replace(self.decision_, base=found.expected, priors=found.found, held_out=held)

    def _answer(self, table: pa.Table, votes: bool = False, explain: bool = False) -> Answers:
        X = self.features_.transform(table)
        opinions, tempered = self._opinions(table, X)
        answers = self._answers(X, opinions, votes)
        answers.flagged[Flag.TEMPERED] = tempered & ~answers.flagged[Flag.NO_ANSWER]
        if explain:
            if not (explainer := self._explainer()):
                raise InputError("--explain needs training rows, which skyjury 0.1 did not store. Fit again.")
            p = adjust(opinions[:, -1], self.decision_.ratio)
            factor = np.where(tempered, self.undecided_.separation if self.undecided_ else 1.0, 1.0)
            answers.columns |= explainer.columns(X, p, factor, answers.flagged[Flag.NO_ANSWER])
        return answers

    def _opinions(self, table: pa.Table, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(rows, voters, classes) with the training priors, and for each row whether it was tempered."""
        tempered = np.zeros(len(X), bool)
        if not len(X):
            return np.ones((0, len(self.jury_.estimators_) + 1, len(self.classes_))), tempered
        opinions = self.jury_.opinions(X)
        if self.undecided_:
            tempered = self.undecided_.rows.contains(table)
            opinions[tempered] = temper(opinions[tempered], self.decision_.base, self.undecided_.separation)
        return opinions, tempered

    def _answers(self, X: np.ndarray, opinions: np.ndarray, votes: bool = False) -> Answers:
        missing, weights = np.isnan(X), take(self.jury_.final_estimator_.weights_, self.jury_.kept_)
        empty = missing.all(axis=1)
        unusual = (missing & np.logical_not(self.often_missing_)).any(axis=1) | empty
        flagged = {Flag.MISSING: unusual, Flag.NO_ANSWER: empty, Flag.OUTSIDE: self._outside(X)}
        return Answers(self.decision_.columns(opinions, weights, empty, votes), flagged)

    def _outside(self, X: np.ndarray) -> np.ndarray:
        return (
            self.domain_.outside(X[:, : self.features_.numbers]) if self.domain_ else np.zeros(len(X), bool)
        )

    def _explainer(self) -> Explainer | None:
        return Explainer(self.jury_, self.features_, self.decision_, self.sample_) if self.sample_ else None

    def _evaluate(self, rows: Labelled) -> tuple[Labelled, PlainData, list[Section]]:
        rows = with_classes(rows, self.decision_.classes)
        self.features_.columns.check(rows.table, rows.name)
        (empty, outside), opinions = np.empty((2, len(rows)), dtype=bool), []
        for batch in chunks(len(rows), self._batch_rows({})):  # the features are far larger than the table
            X = self.features_.transform(rows.table[batch])
            empty[batch], outside[batch] = np.isnan(X).all(axis=1), self._outside(X)
            opinions.append(self._opinions(rows.table[batch], X)[0])
        rows, answered = rows.drop(empty, "have no measurement"), np.concatenate(opinions)[~empty]
        bins = reports.choose_bins(rows, self.features_, self.by, self.bins)
        parts = self.features_, self.jury_, self.decision_, self._explainer()
        return rows, *reports.evaluation(rows, answered, outside[~empty].mean(), *parts, bins, self.scores_)

    def _optional_inputs(self) -> list[str]:
        return self.undecided_.rows.labels if self.undecided_ else []

    def _read_columns(self, catalog: Catalog) -> list[str]:
        for name in self.inputs_:
            if name in self.leaks_ and not has_column(catalog.schema.names, name):
                raise InputError(f"{catalog.name} has no column {name!r}, {LEAK}")
        return super()._read_columns(catalog)

    def _check(self, table: pa.Table, source: str) -> None:
        self.features_.columns.check(table, source)
        for reader in self.features_.columns.readers if len(table) >= 10 else []:
            if reader.name in self.leaks_ and np.isnan(reader.read(table)).mean() > 0.5:
                message = f"Most rows of {source} have no value of {reader.name!r}, {LEAK}"
                warnings.warn(message, stacklevel=4)

    def _batch_rows(self, options: dict[str, object]) -> int:
        most = 1000 if options.get("explain") else self.batch_rows  # so that the progress shows
        return min(most, 4_000_000 // (len(self.features_.sources) + 4 * len(self.classes_)))
