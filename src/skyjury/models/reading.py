"""How a job reads its labelled rows, in memory that follows the columns and rows that it uses."""

from abc import abstractmethod
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjury.errors import InputError
from skyjury.features.missing_values import Missing, stated_markers
from skyjury.features.naming import find_id, rounded_ids
from skyjury.io.catalog import Catalog, open_catalog
from skyjury.io.columns import find_column, has_column
from skyjury.io.frames import TableSource
from skyjury.io.labels import Joined, join_columns, join_labels, matchable_rows
from skyjury.io.sample import sample_rows
from skyjury.io.vocabulary import is_key
from skyjury.models.labelled import Labelled
from skyjury.models.needed_columns import names_in, needed_columns
from skyjury.models.needed_rows import ChosenRows, rows_by_target, sample_size, with_sample
from skyjury.models.options import Configurable
from skyjury.models.predictor import Predictor


class LabelReader(Configurable, Predictor):
    """The part of `TableModel` that turns a catalogue, and any table of labels, into `Labelled` rows."""

    id: str | None
    weight: str | None
    group: str | None
    features: list[str] | None
    missing: Missing
    seed: int

    @abstractmethod
    def _find_target(self, table: pa.Table, source: str) -> str:
        """The target column, when the user named none."""

    @abstractmethod
    def _lacks_label(self, rows: Labelled, markers: list[str], scoring: bool) -> np.ndarray:
        """For each row of a table of the target alone, whether `_fit`, or `_evaluate` if `scoring`, drops it.

        `markers` are the user's for a missing target.
        """

    def _training_rows(
        self,
        train: TableSource,
        where: str | None,
        labels: "TableSource | None",
        radius: float,
        target: str | None,
    ) -> Labelled:
        catalog = open_catalog(train, where=where)
        labels = None if labels is None else open_catalog(labels)
        rows = self._read(catalog, self._training_columns, target, labels, radius, scoring=False)
        return rows.weighted_by(self.weight).grouped_by(self.group)

    def _scoring_rows(
        self,
        labelled: TableSource,
        where: str | None,
        labels: "TableSource | None",
        radius: float,
        target: str | None,
    ) -> Labelled:
        """The rows under the column names that the model knows."""
        catalog = self._as_in_training(open_catalog(labelled, where=where))
        labels = None if labels is None else open_catalog(labels)
        known = self._read_columns(catalog)
        if not target and has_column((labels or catalog).schema.names, self.target_):
            target = self.target_
        rows = self._read(catalog, lambda _: [*known, self.id_ or ""], target, labels, radius, scoring=True)
        weight, group = (
            name if name and has_column(rows.table.column_names, name) else None
            for name in (self.weight, self.group)
        )
        return rows.weighted_by(weight).grouped_by(group)

    def _training_columns(self, head: pa.Table) -> Collection[str]:
        """The columns that `_fit` may use, judged by the first rows of a large table; the rest are not read.

        The id, the target, the sky position and whatever a constructor's argument names are read in any case.
        An InputError has the whole table read.
        """
        return self.features or head.column_names

    def _read(
        self,
        catalog: Catalog,
        used: Callable[[pa.Table], Collection[str]],
        target: str | None,
        labels: Catalog | None,
        radius: float,
        scoring: bool,
    ) -> Labelled:
        """The columns that are `used` or have a role, with the target.

        Of a large catalogue only the rows with a label are read, and a sample of the others.
        """
        ids = [name for name in catalog.schema.names if labels and is_key(name)]
        catalog = catalog.with_exact([*ids, self.id, self.group])
        if labels and not target:
            with suppress(InputError):  # the join takes a lone column, and else asks for one
                target = self._find_target(next(labels.batches()), labels.name)

        def needed(head: pa.Table) -> list[str]:
            roles = [target, *names_in(self.get_params()), *join_columns(head.column_names)]
            if not target and not labels:  # a column that is constant so far may yet prove to be the target
                roles += [self._find_target(head, catalog.name), *_constant_columns(head)]
            return [*used(head), *self._companions(head), *filter(None, [own_id(head), *roles])]

        own_id = self._own_id if scoring else partial(find_id, given=self.id)
        columns = needed_columns(catalog, needed)
        most = sample_size(catalog, columns)
        table, chosen = catalog.read(columns, most + 1), None
        if not len(table):
            raise InputError(f"{catalog.name} has no usable rows: it is empty, or `where` selects none.")
        also = [name for name in self._label_columns(labels, target) if name] if labels else []
        if len(table) > most:
            if labels:
                found = matchable_rows(
                    catalog, table, labels, id=own_id(table), target=target, radius_arcsec=radius, also=also
                )
                chosen = with_sample(*found, most, self.seed)
            else:
                target, chosen = self._rows_with_target(catalog, table, target, most, scoring)
            table = catalog.take(columns, chosen.places) if chosen else catalog.read(columns)
        if scoring:
            known = self._read_columns(catalog)
            table = table.rename_columns({find_column(table.column_names, n, catalog.name): n for n in known})

        id, (places, stands_for) = own_id(table), chosen or (np.arange(len(table)), np.ones(len(table)))
        notes = [*catalog.notes, *filter(None, [id and rounded_ids(table, id)])]
        if labels:
            rows = round(stands_for.sum())
            joined = join_labels(
                table,
                labels,
                id=id,
                target=target,
                radius_arcsec=radius,
                also=also,
                group=self.group,
                rows=rows,
            )
            table, target, note = self._joined(joined, table)
            notes += [*labels.notes, note]
        target = find_column(
            table.column_names, target or self._find_target(table, catalog.name), catalog.name
        )
        return Labelled(catalog.name, table, target, id, notes=notes, places=places, stands_for=stands_for)

    def _rows_with_target(
        self, catalog: Catalog, head: pa.Table, target: str | None, most: int, scoring: bool
    ) -> tuple[str | None, ChosenRows | None]:
        """The target and the rows to read. If those are all, the whole table is left to say which it is."""
        try:
            name = target or self._find_target(head, catalog.name)
        except InputError:  # the first rows may have no labels
            name = self._find_target(sample_rows(catalog, head.column_names, most, self.seed), catalog.name)
        name = find_column(head.column_names, name, catalog.name)
        stated = {key: value for key, value in self.missing.items() if has_column([key], name)}
        markers = stated_markers(head, stated).get(name, [])

        def lacks_label(column: pa.Table) -> np.ndarray:
            return self._lacks_label(Labelled(catalog.name, column, name), markers, scoring)

        try:
            chosen = rows_by_target(catalog, name, lacks_label, most, self.seed)
        except InputError:
            lacks_label(catalog.read([name]))  # the same error, with the number that its row has in the file
            raise
        return name if chosen else target, chosen

    def _companions(self, head: pa.Table) -> Collection[str]:
        """The columns that are read for the sake of others, such as error bars."""
        return ()

    def _label_columns(self, labels: Catalog, target: str | None) -> list[str | None]:
        """The columns that a table of labels may bring beside the target."""
        return [self.weight, self.group]

    def _joined(self, joined: Joined, table: pa.Table) -> Joined:
        """A job's amendments to the join of `table` with its labels."""
        return joined


def _constant_columns(table: pa.Table) -> list[str]:
    plain = [field.name for field in table.schema if not pa.types.is_nested(field.type)]
    return [name for name in plain if pc.count_distinct(table[name]).as_py() < 2]
