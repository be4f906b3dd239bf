"""A regression's target as numbers, with its error bars and limits."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from skyjury.errors import InputError
from skyjury.features.bands import magnitude_columns
from skyjury.features.error_bars import ErrorBars, chosen_bars, error_candidates
from skyjury.features.limit_flags import limit_columns, read_flags, split_signs
from skyjury.features.missing_values import Missing, find_markers, largest_value, read_numbers, stated_markers
from skyjury.features.naming import why_no_measurement
from skyjury.features.tabular import NumberColumn
from skyjury.features.units import is_magnitude_unit, unit_of
from skyjury.io.arrow import is_numeric, is_text
from skyjury.io.cells import is_mostly_numbers
from skyjury.io.columns import find_column, has_column, listing, name_key
from skyjury.io.vocabulary import is_called, words
from skyjury.models.labelled import Labelled
from skyjury.storage.schema import stored

NONE = "none"  # as an option's value, it turns the search by name off


def find_target(table: pa.Table, source: str, taken: Collection[str | None]) -> str:
    """The only column that can be the target, or the only one whose name says that it is."""
    roles = {name_key(name) for name in taken if name}
    candidates = [
        name
        for name in table.column_names
        if name_key(name) not in roles and _holds_numbers(table, name) and not why_no_measurement(table, name)
    ]
    keys = set(map(name_key, table.column_names))
    usual = ["target", "label", "response"] + (["y"] if "z" not in keys else [])  # not a band or a position
    found = [name for name in candidates if name_key(name) in usual] or candidates
    if len(found) != 1:
        shown = listing(candidates) or "none"
        raise InputError(f"Name the column to predict with --target. The numbers in {source} are: {shown}.")
    return found[0]


def _holds_numbers(table: pa.Table, name: str) -> bool:
    if not is_text(table[name].type):
        return is_numeric(table[name].type)
    bare, signs = split_signs(table, name)
    return bool((signs != "").any()) and is_mostly_numbers(bare[name])


def given_bars(table: pa.Table, owner: str, option: str, source: str, role: str) -> list[str]:
    """The one or two columns that an option names, as COL or as LOWER:UPPER."""
    if option == NONE:
        return []
    parts = [option] if has_column(table.column_names, option) else option.replace(",", ":").split(":", 1)
    names = [find_column(table.column_names, part, source) for part in parts]
    if owner in names:
        raise InputError(f"{owner!r} cannot be both {role} and its error bars. Name another column.")
    return names


def found_bars(
    table: pa.Table, owner: NumberColumn, names: Sequence[str], missing: Missing
) -> ErrorBars | None:
    """The bars in columns that were found by name, unless they are empty or in another kind of unit."""
    try:
        bars = ErrorBars.learn(table, owner, names, missing) if names else None
    except InputError:
        return None
    return bars if bars and np.isfinite(np.asarray(bars.read(table))).any() else None


@stored("regression-target", 2, "reader bars")
@dataclass
class Target:
    """Reads the target and its error bars, in the unit of training and with NaN for every missing value."""

    reader: NumberColumn
    bars: ErrorBars | None

    @classmethod
    def learn(cls, rows: Labelled, errors: str | None, missing: Missing, features: Sequence[str]) -> Self:
        """`errors` is the user's option. Columns that the user made `features` are no error bars."""
        table, name = split_signs(rows.table, rows.target)[0], rows.target
        stated = stated_markers(table, missing).get(name, [])
        values = read_numbers(table, name, stated)
        if values.ndim > 1:
            raise InputError(f"Column {name!r} of {rows.name} holds vectors. Choose one of plain numbers.")
        reader = NumberColumn(
            name, 0, unit_of(table, name), stated, find_markers(values), largest_value(values)
        )
        if errors is None:
            free = [
                one for one in error_candidates(table).get(name, []) if not has_column(features, one.name)
            ]
            return cls(reader, found_bars(table, reader, chosen_bars(table, name, free), missing))
        names = given_bars(table, name, errors, rows.name, "the target")
        return cls(reader, ErrorBars.learn(table, reader, names, missing) if names else None)

    @property
    def label(self) -> str:
        return f"{self.reader.name} ({self.reader.unit})" if self.reader.unit else self.reader.name

    def values(self, rows: Labelled) -> np.ndarray:
        return replace(self.reader, name=rows.target).read(split_signs(rows.table, rows.target)[0])

    def known(self, rows: Labelled) -> Labelled:
        """The rows that have a value of the target."""
        return rows.drop(np.isnan(self.values(rows)), f"have no value of {rows.target}")

    def errors(self, table: pa.Table) -> np.ndarray | None:
        """None if the model or the table has no error bars."""
        return self.bars.read(table) if self.bars else None

    def completed_errors(self, rows: Labelled) -> np.ndarray | None:
        """`errors`, where a row without (as most limits are) has the median of those at similar values."""
        from scipy.ndimage import median_filter

        errors, values = self.errors(rows.table), self.values(rows)
        if errors is None or not len(known := np.flatnonzero(~np.isnan(errors))):
            return None
        known = known[np.argsort(values[known], kind="stable")]
        typical = np.interp(values, values[known], median_filter(errors[known], 11, mode="mirror"))
        return np.where(np.isnan(errors), typical, errors)

    def has_ratios(self, values: np.ndarray) -> bool:
        """Whether a relative error means something: it does not of a logarithm or a magnitude.

        Where neither name nor unit tells, values within a factor of two of each other may well be either.
        """
        name, unit = self.reader.name, self.reader.unit
        named = any(is_called(r"(log|lg)\w*|ln|dex|\w*mags?|magnitude|feh", word) for word in words(name))
        in_unit = is_magnitude_unit(unit) or is_called(r"(dex|log).*", unit) or unit.startswith("[")
        if named or in_unit or name.startswith("[") or magnitude_columns(pa.table({name: values})):
            return False
        return bool(unit) or bool(abs(values).max() > 2 * abs(values).min())


def limit_column(table: pa.Table, target: str, option: str | None) -> str | None:
    """The column that flags the target's limits: that of the option, or else one that is found by name."""
    if option is not None:
        names = table.column_names
        return find_column(names, option) if option != NONE and has_column(names, option) else None
    found = limit_columns(table)
    own = [name for name, owner in found.items() if owner == target]
    general = [
        name for name in found if is_called(r"(is)?(up(per)?)?lim(it)?s?(flag)?|ul|censored|flag|sign", name)
    ]
    return next(iter(own or general), None)


def read_limits(rows: Labelled, option: str | None) -> np.ndarray | None:
    """(rows,): the signs of the target's limits, in its cells or in a column. None if there is no limit."""
    signs = split_signs(rows.table, rows.target)[1]
    if column := limit_column(rows.table, rows.target, option):
        signs = np.where(signs == "", read_flags(rows.table, column), signs)
    return signs if (signs != "").any() else None
