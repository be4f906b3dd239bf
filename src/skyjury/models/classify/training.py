"""From a user's labelled table to the arrays that a jury learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from skyjury.errors import InputError
from skyjury.features.aliases import find_aliases
from skyjury.features.classes import NO_LABEL, OTHER_CLASS, ClassChoice, Classes, choose_classes
from skyjury.features.missing_values import Missing, stated_markers
from skyjury.features.tabular import CategoryColumn, choose_features
from skyjury.io.catalog import Catalog, open_catalog
from skyjury.io.columns import has_column, name_key
from skyjury.io.sample import sample_rows
from skyjury.models.classify.features import ClassifierFeatures
from skyjury.models.labelled import Labelled

FEWEST_UNLABELLED, MOST_UNLABELLED = 30, 20_000


@dataclass(frozen=True)
class Training:
    rows: Labelled
    classes: Classes
    features: ClassifierFeatures
    X: np.ndarray
    y: np.ndarray
    catalog: np.ndarray | None  # features of --apply-to, or else of the file's rows that are not learnt from
    applied_to: str | None  # the name of --apply-to
    noisy: np.ndarray | None  # see `ClassifierFeatures.noisy_copies`
    left_over: pa.Table | None  # the file's rows that are not learnt from, if most of its rows are

    @property
    def weight(self) -> np.ndarray:
        return weights(self.rows)

    def check_sizes(self, folds: int) -> None:
        """Refuse a class that cannot be in every fold."""
        groups, classes = self.rows.groups, len(self.classes.labels)
        objects = self.y if groups is None else np.unique(groups.astype(int) * classes + self.y) % classes
        counts = np.bincount(objects, minlength=classes)
        small = [f"{name!r} has {n}" for name, n in zip(self.classes.names, counts, strict=True) if n < folds]
        if small:
            enough = [name for name, n in zip(self.classes.names, counts, strict=True) if n >= folds]
            raise InputError(
                f"In {self.rows.name}, each class of {self.rows.target!r} needs {folds} "
                f"{'rows' if groups is None else 'groups'} for {folds} folds, but {', '.join(small)}. "
                + (f"Use --classes {','.join(enough)}, or" if len(enough) > 1 else "Label more, or use")
                + " fewer --folds."
            )


def prepare(
    rows: Labelled,
    apply_to: Catalog | None,
    *,
    classes: ClassChoice | None,
    match_case: bool,
    named: Sequence[str] | None,
    exclude: Sequence[str],
    missing: Missing,
    published: bool,
    seed: int,
) -> Training:
    """A `published` protocol takes the columns as they are, with no colours and no noisy copies."""
    markers = stated_markers(rows.table, missing).get(rows.target, [])
    chosen, notes = choose_classes(
        rows.table, rows.target, rows.name, classes, markers, match_case=match_case
    )
    others, applied_to = (
        chosen.codes(rows.table[rows.target], by_name=False) < 0,
        apply_to.name if apply_to else None,
    )
    all_read = rows.stands_for is None or (rows.stands_for[others] == 1).all()  # not just a sample of them
    few = all_read and FEWEST_UNLABELLED <= others.sum() < (~others).sum()
    left_over = rows.table.filter(others) if few else None
    if apply_to is None and others.sum() >= FEWEST_UNLABELLED:
        apply_to = open_catalog(rows.table.filter(others))
    rows = with_classes(replace(rows, notes=[*rows.notes, *notes]), chosen, by_name=False)

    if apply_to is not None:
        aliases = find_aliases(named or rows.table.column_names, apply_to.schema.names)
        apply_to = apply_to.renamed({ours: theirs for theirs, ours in aliases.items()})
    absent = []
    if apply_to is not None and named is None:
        theirs = {name_key(name) for name in [*apply_to.schema.names, *exclude]}
        absent = [name for name in rows.table.column_names if name_key(name) not in theirs]
    columns = choose_features(rows.table, features=named, exclude=[*exclude, *absent], missing=missing)
    columns.left_out |= dict.fromkeys(absent, "not in the catalogue to be classified")
    features = ClassifierFeatures(rows.table, columns, colours=not published)
    X, y = features.transform(rows.table), chosen.codes(rows.table[rows.target])
    catalog = None if apply_to is None else unlabelled_features(apply_to, features)
    if catalog is not None and not len(catalog):
        if applied_to:
            raise no_rows(applied_to)
        catalog = None
    noisy = None if published else features.noisy_copies(rows.table, seed)
    rows = rows.with_copies_grouped(columns.columns)
    return Training(rows, chosen, features, X, y, catalog, applied_to, noisy, left_over)


def with_classes(rows: Labelled, classes: Classes, *, by_name: bool = True) -> Labelled:
    """The rows whose label is one of the classes."""
    rows = rows.drop(classes.codes(rows.table[rows.target]) == NO_LABEL, "have no label")
    other = classes.codes(rows.table[rows.target], by_name=by_name) == OTHER_CLASS
    labels = rows.table[rows.target].filter(other).unique()[:4].to_pylist()
    return rows.drop(other, f"belong to other classes, such as {', '.join(map(str, labels))}")


def unlabelled_features(catalog: Catalog, features: ClassifierFeatures) -> np.ndarray:
    """The features of a random sample of a catalogue, without the rows that can get no answer."""
    most = min(MOST_UNLABELLED, 20_000_000 // len(features.sources))
    text = [reader.name for reader in features.columns.readers if isinstance(reader, CategoryColumn)]
    catalog = catalog.with_text(name for name in text if has_column(catalog.schema.names, name))
    table = sample_rows(catalog, features.columns.columns, most)
    features.columns.check(table, catalog.name)
    X = features.transform(table)
    return X[~np.isnan(X).all(axis=1)]


def no_rows(name: str) -> InputError:
    return InputError(f"{name} has no rows with a measurement. Give the catalogue that is to be classified.")


def weights(rows: Labelled) -> np.ndarray:
    return np.ones(len(rows)) if rows.weight is None else rows.weight
