"""Sorting a table's columns into families: one kind of magnitude or flux, in several bands.

A family is the columns whose names differ only in the band. A band of a known filter needs no error. Any
other must pair up with its error, under the pattern that the rest of the family has.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
import pyarrow as pa

from skyjury.features.conventions import (
    BAND,
    DEREDDENED,
    PREFERRED,
    QUANTITIES,
    Reading,
    is_kind_word,
    read_names,
)
from skyjury.features.magnitudes import looks_like_magnitudes
from skyjury.features.missing_values import is_ordinary
from skyjury.features.naming import sample
from skyjury.features.pairing import pairings, shared_errors
from skyjury.features.redshift_column import holds_redshifts
from skyjury.features.units import quantity_of, unit_of
from skyjury.io.arrow import is_numeric, is_text, vector_width
from skyjury.io.cells import is_mostly_numbers
from skyjury.learning.scaling import thin

LONGEST_VECTOR = 100
Kind = tuple[str, ...]


@dataclass
class Family:
    """Columns of one kind of measurement, each for another band or a vector over bands."""

    kind: str
    members: dict[str, Reading]
    errors: dict[str, str]
    """The error's column for each member that has one."""
    unknown: set[str]
    """The members whose label is that of no known filter."""
    sure: bool = True
    """False if nothing but their values suggests that they are photometry."""


class Columns:
    """A table's numeric columns, as their names describe them."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self._sample = cache(lambda name: thin(sample(table, name), 1000) if len(table) else np.empty(0))
        self.readings = {
            name: reading
            for name, reading in read_names(table.column_names).items()
            if reading.role != "other" and self._holds_numbers(name, reading)
        }
        self.pairs = {
            name: alike
            for name, ones in pairings(self.readings).items()
            if (alike := [one for one in ones if self.width(one.error) == self.width(name)])
        }
        errors = {one.error for ones in self.pairs.values() for one in ones}
        self.values = {
            name: reading
            for name, reading in self.readings.items()
            if reading.role == "value"
            and name not in errors
            and not (reading.spelt.lower() == "z" and holds_redshifts(table, name))
        }

    def _holds_numbers(self, name: str, reading: Reading) -> bool:
        kind = self.table.field(name).type
        if is_text(kind):  # a band with a stray cell is still a band, and reading it will name the cell
            return bool(reading.label or reading.quantity) and is_mostly_numbers(self.table[name])
        return is_numeric(kind) and not pa.types.is_boolean(kind)

    def width(self, name: str) -> int:
        return vector_width(self.table.field(name).type)

    def family(self, kind: Kind, members: Mapping[str, Reading], unknown: Collection[str] = ()) -> Family:
        errors = shared_errors(members, self.pairs, strict=not _says_brightness(kind))
        return Family("_".join(kind) or "bare", dict(members), errors, set(unknown) & set(members))

    def have_unit(self, names: Collection[str]) -> bool:
        """Whether all have the unit of a magnitude or a flux density."""
        return all(quantity_of(unit_of(self.table, name)) for name in names)

    def are_magnitudes(self, names: Collection[str]) -> bool:
        return all(looks_like_magnitudes(self._sample(name)) for name in names)

    def alike(self, first: str, second: str, correlation: float = 0.6) -> bool:
        """Whether two columns are of one size, and rise and fall together, as an object's bands do."""
        a, b = self._sample(first), self._sample(second)
        if a.ndim > 1 or b.ndim > 1 or (both := is_ordinary(a) & is_ordinary(b)).sum() < 10:
            return False
        low, high = sorted(np.median(np.abs(values[both])) for values in (a, b))
        near = high - low < 6 if self.are_magnitudes([first, second]) else high < 30 * low
        ranks = [np.argsort(np.argsort(values[both])) for values in (a, b)]
        return bool(near and np.ptp(a[both]) and np.asarray(np.corrcoef(ranks))[0, 1] > correlation)


def find_families(columns: Columns, among: Collection[str] | None = None) -> list[Family]:
    """The families whose members are `among` those columns, the preferred one first.

    Preferred are known filters, then more bands, then errors, then the survey's own advice, then `PREFERRED`,
    then dereddened values, then fluxes, which keep what a faint magnitude loses.
    """
    groups: dict[Kind, dict[str, Reading]] = defaultdict(dict)
    unlabelled: dict[str, Reading] = {}
    unknown: set[str] = set()
    for name, reading in columns.values.items():
        if among is not None and name not in among:
            continue
        if not columns.width(name):
            (groups[reading.kind] if reading.label else unlabelled)[name] = reading
        elif _runs_over_bands(reading, columns.width(name)):
            groups[reading.kind][name] = reading
            unknown |= set() if reading.survey.vector else {name}
    _merge_instruments(columns, groups)
    unknown |= _add_unknown_filters(columns, groups, unlabelled)
    order = {name: place for place, name in enumerate(columns.values)}
    families = []
    for kind, members in groups.items():
        family = columns.family(
            kind, {name: members[name] for name in sorted(members, key=order.__getitem__)}, unknown
        )
        if kind == ("f",):  # such a short prefix could as well be VizieR's flag on a column
            whole = {name for name in members if pa.types.is_integer(columns.table.field(name).type)}
            family.members = {n: r for n, r in family.members.items() if n in family.errors or n not in whole}
        family.sure = _is_photometry(columns, kind, family)
        if family.members and (family.sure or _may_be_photometry(columns, family)):
            families.append(family)
    if any(family.sure and len(family.members) > 1 for family in families):
        # Radii and the like are measured in the same filters, and have errors too.
        families = [family for family in families if family.sure or family.unknown]
    return sorted(families, key=lambda family: _rank(columns, family))


def _says_brightness(kind: Kind) -> bool:
    return bool({*QUANTITIES, "dered"}.intersection(kind))


def _runs_over_bands(reading: Reading, width: int) -> bool:
    """A vector does, unless it names one band or runs over apertures."""
    apertures = any(re.fullmatch(r"ap(er)?\d*", word) for word in reading.kind)
    return bool(reading.quantity) and width <= LONGEST_VECTOR and not reading.label and not apertures


def _merge_instruments(columns: Columns, groups: dict[Kind, dict[str, Reading]]) -> None:
    """Join groups that differ in unknown words and measure other filters: those words name instruments."""
    hosts = {kind: kind for kind in groups if all(map(_is_known, kind))}
    for kind in sorted(groups.keys() - hosts.keys(), key=lambda kind: (-len(groups[kind]), kind)):
        group, base = groups[kind], tuple(filter(_is_known, kind))
        if not group.keys() <= columns.pairs.keys() or hosts.setdefault(base, kind) == kind:
            continue
        host = groups[hosts[base]]
        repeated = {one.label for one in group.values()} & {one.label for one in host.values()}
        related = _says_brightness(base) or (
            len(group) < len(host) and any(columns.alike(next(iter(group)), name) for name in host)
        )
        if related and (len(repeated) <= max(1, len(group) / 2) or base == ("f",)):
            host |= groups.pop(kind)
    for base, kind in hosts.items():
        if len({one.kind for one in groups[kind].values()}) > 1:
            groups[base] = groups.pop(kind)


def _is_known(word: str) -> bool:
    return is_kind_word(word) or word.isdigit()


def _templates(reading: Reading) -> Iterator[Reading]:
    """The reading with each run of up to three words as its band."""
    words = reading.template
    for length in (1, 2, 3):
        for start in range(len(words) - length + 1):
            if not any(map(is_kind_word, label := words[start : start + length])):
                template = (*words[:start], BAND, *words[start + length :])
                yield replace(reading, label="_".join(label), template=template)


def _add_unknown_filters(
    columns: Columns, groups: dict[Kind, dict[str, Reading]], unlabelled: Mapping[str, Reading]
) -> set[str]:
    """Add each value with an error to the group whose pattern it shares, and return those that were added."""
    known = Counter(reading.template for group in groups.values() for reading in group.values())
    choices = {name: list(_templates(one)) for name, one in unlabelled.items() if name in columns.pairs}
    counts = known + Counter(one.template for ones in choices.values() for one in ones)
    fresh: dict[tuple, dict[str, Reading]] = defaultdict(dict)
    added = set()
    for name, ones in choices.items():
        fitting = [one for one in ones if known[one.template] and _may_join(columns, name, one.kind, groups)]
        if fitting:
            groups[fitting[0].kind][name] = fitting[0]
            added.add(name)
        elif ones:
            # A bare pattern fits any name, so a shared one that says more comes first.
            best = max(
                ones, key=lambda one: (counts[one.template] > 1, len(one.template) > 1, counts[one.template])
            )
            fresh[best.template, unit_of(columns.table, name)][name] = best
    for group in sorted(fresh.values(), key=len, reverse=True):
        kind = next(iter(group.values())).kind
        if not _says_brightness(kind) and not columns.have_unit(group):
            names = list(group)
            near = {name for pair in pairwise(names) if columns.alike(*pair) for name in pair}
            group = {name: one for name, one in group.items() if name in near}
        if len(group) >= (2 if _says_brightness(kind) else 3):
            while kind in groups:
                kind = (*kind, "other")
            groups[kind] = group
            added |= set(group)
    return added


def _may_join(columns: Columns, name: str, kind: Kind, groups: Mapping[Kind, Mapping[str, Reading]]) -> bool:
    """Where the pattern does not say that it holds a brightness, the values must."""
    others = list(groups.get(kind, ()))[:12]
    return bool(others) and (_says_brightness(kind) or any(columns.alike(name, one, 0.75) for one in others))


def _is_photometry(columns: Columns, kind: Kind, family: Family) -> bool:
    """Whether the names, the survey or the units say so."""
    if _says_brightness(kind) or (
        len(family.errors) > 1 and all(one.quantity for one in family.members.values())
    ):
        return True
    if columns.have_unit(family.members) and len(family.members) > 1 and (family.errors or not kind):
        return True
    labels = [one.label for name, one in family.members.items() if name not in family.unknown]
    if not all(map(_is_known, kind)) or len(labels) < 2:
        return False
    magnitudes = columns.are_magnitudes(family.members)
    return _is_a_system(labels, magnitudes) and (not kind or magnitudes or bool(family.errors))


def _is_a_system(labels: Sequence[str], magnitudes: bool) -> bool:
    """Whether bare letters are filters: g, r and i are, but r and h may be a radius and a height."""
    runs = ["ugr", "gri", "grz", "riz", "izy", "ubv", "bvr", "vri", "jhk", *(["gr", "ri", "bv"] * magnitudes)]
    letters = {label[0] for label in labels}
    return any(set(run) <= letters for run in runs) or sum(len(label) > 1 for label in labels) >= 2


def _may_be_photometry(columns: Columns, family: Family) -> bool:
    names = list(family.members)
    paired = len(names) >= 3 and len(family.errors) == len(names)
    return paired and bool(np.mean([columns.alike(*pair) for pair in pairwise(names)]) > 0.6)


def _rank(columns: Columns, family: Family) -> tuple:
    first = next(iter(family.members.values()))
    sizes = {name: columns.width(name) or 1 for name in family.members}
    method = set(first.kind) - QUANTITIES - DEREDDENED or {"plain"}
    return (
        bool(first.survey.avoid),
        sum(size for name, size in sizes.items() if name not in family.unknown) < 2,
        -sum(sizes.values()),
        -sum(sizes[name] for name in family.errors if name in sizes),
        not re.fullmatch(first.survey.prefer, first.spelt, re.I),
        min((PREFERRED.index(word) for word in method if word in PREFERRED), default=len(PREFERRED)),
        len(method),
        not first.dereddened,
        first.quantity == "mag",
        family.kind,
    )


def loose_photometry(columns: Columns, families: Sequence[Family]) -> list[str]:
    """The columns that look like a magnitude or a flux, but belong to no family."""
    taken = {name for family in families for name in family.members}
    return [
        name
        for name, one in columns.values.items()
        if name not in taken
        and (
            one.quantity
            or quantity_of(unit_of(columns.table, name)) == "flux"
            or (one.label and all(map(_is_known, one.kind)) and columns.are_magnitudes([name]))
        )
    ]
