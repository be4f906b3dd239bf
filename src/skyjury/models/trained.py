"""Recognising the rows that a model was trained on."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjury.features.missing_values import plain_text
from skyjury.io.arrow import is_numeric
from skyjury.io.columns import numbers
from skyjury.learning.scaling import Scaler, thin
from skyjury.storage.schema import stored

MIX = np.uint64(0x9E3779B97F4A7C15)
# The greatest chance with which a new row may equal a training row: in its measurements, of which a survey
# has billions, and in those and the target, which few rows have.
CHANCE_ALONE, CHANCE_WITH_TARGET = 1e-8, 1e-3
INDEPENDENT_COLUMNS = 4  # more are taken to repeat what these say
_TENTHS = np.array([float(f"1e-{digits}") for digits in range(325)])  # the last is 0


@stored("trained-rows", 2, "columns origins prints ties rounded target with_target chance untied")
class TrainedRows:
    """64-bit fingerprints of the training rows' measurements.

    Ids alone would mislead, since many files number their rows from zero. Where a new object could have the
    same measurements by chance (one feature, few digits, or a designed grid), the id or the target must match
    too. A row that was saved again with fewer digits is known by its id and its rounded values. Rows without
    labels have no `target`.
    """

    def __init__(self, table: pa.Table, inputs: Sequence[str], id: str | None, target: str | None) -> None:
        self.columns = [name for name in inputs if is_numeric(table[name].type)]
        self.origins = _origins(table, self.columns)
        values = _values(table, self.columns, self.origins)
        prints = _fingerprint(values, len(table))
        objects = np.sort(np.unique(prints, return_index=True)[1])
        chance = len(objects) * _chance_of_row(values, objects, len(table))
        common = chance > CHANCE_ALONE
        self.prints = np.unique(prints[~common])
        self.rounded = RoundedRows(table, id, values) if id and len(values) > 1 else None

        self.target, self.ties = target, {}
        self.untied = prints[:0]  # these are enough in a table with no column of `ties`
        self.with_target, self.chance = prints[:0], 0.0
        if common.any() and target is not None:
            truth = table[target].filter(common)
            chance = chance[common] * _chance_of_label(truth)
            labelled = prints[common] + _hash(truth)
            if (rare := chance <= CHANCE_WITH_TARGET).any():
                self.ties[target] = np.unique(labelled[rare])
            self.with_target, self.chance = np.unique(labelled), float(chance.clip(max=1).mean())
        if common.any() and id:
            self.ties[id] = np.unique(prints[common] + _hash(table[id].filter(common)))

    @property
    def labels(self) -> list[str]:
        """The columns, beside the measurements, that help if a table has them."""
        return [*self.ties, *([self.rounded.id] if self.rounded else [])]

    def fingerprints(self, table: pa.Table) -> np.ndarray:
        """For each row, 64 bits that are equal where the measurements are."""
        return _fingerprint(_values(table, self.columns, self.origins), len(table))

    def contains(self, table: pa.Table) -> np.ndarray:
        """For each row, whether it is beyond doubt one of training."""
        values = _values(table, self.columns, self.origins)
        prints = _fingerprint(values, len(table))
        found = _place(prints, self.prints) >= 0
        hashes = {name: _hash(table[name]) for name in set(self.labels) if name in table.column_names}
        ties = [name for name in self.ties if name in hashes]
        for name in ties:
            found |= _place(prints + hashes[name], self.ties[name]) >= 0
            if len(self.untied):
                found |= _place(prints + _hash(table[name], portable=False), self.ties[name]) >= 0
        if not ties:
            found |= _place(prints, self.untied) >= 0
        if self.rounded and self.rounded.id in hashes:
            found |= self.rounded.contains(hashes[self.rounded.id], values, self.origins)
        return found

    def among_labelled(self, table: pa.Table, target: str) -> np.ndarray:
        """`contains`, and the rows that equal a training row if far more do so than chance allows."""
        table = table.select([n for n in table.column_names if n != self.target or n == target])
        found = self.contains(table.rename_columns({target: self.target or target}))
        if not len(self.with_target):
            return found
        prints = self.fingerprints(table) + _hash(table[target])
        equal, expected = _place(prints, self.with_target) >= 0, self.chance * len(table)
        return found | equal if (equal & ~found).sum() > 3 * expected + 3 * np.sqrt(expected) + 1 else found


@stored("rounded-rows", 1, "id columns tolerance ids values")
class RoundedRows:
    """Hashes of the training rows' ids, with the four measurements that rounding harms least."""

    def __init__(self, table: pa.Table, id: str, values: list[np.ndarray]) -> None:
        scale = Scaler.robust(np.column_stack([thin(column).clip(-1e30, 1e30) for column in values])).scale
        self.id, self.columns = id, np.argsort(-scale)[:4]
        self.tolerance = 0.01 * scale[self.columns]
        self.ids, first = np.unique(_hash(table[id]), return_index=True)
        self.values = np.column_stack([values[k][first] for k in self.columns])

    def contains(self, ids: np.ndarray, values: list[np.ndarray], origins: np.ndarray) -> np.ndarray:
        place = _place(ids, self.ids)
        found = place >= 0
        ours, theirs = self.values[place[found]], np.column_stack([values[k][found] for k in self.columns])
        close = np.isclose(theirs, ours, rtol=0, atol=self.tolerance, equal_nan=True).all(axis=1)
        close &= np.isfinite(theirs).sum(axis=1) > 1
        origin = origins[self.columns] if len(origins) else 0.0
        close[close] = _one_is_rounded(ours[close], theirs[close], origin).all(axis=1)
        found[found] = close
        return found


def group_copies(table: pa.Table, inputs: Sequence[str]) -> np.ndarray | None:
    """One code for rows with the same measurements; None if there are none, or they may match by chance."""
    names = [name for name in inputs if is_numeric(table[name].type)]
    values = _values(table, names, _origins(table, names))
    objects, codes = np.unique(_fingerprint(values, len(table)), return_inverse=True)
    possible = sum(np.log(len(np.unique(column[:5000]))) for column in values)
    return codes if len(objects) < len(table) and possible > np.log(10 * len(objects)) else None


def _columns(table: pa.Table, names: Sequence[str]) -> list[np.ndarray]:
    return [column for name in names for column in np.atleast_2d(numbers(table, name).T)]


def _values(table: pa.Table, names: Sequence[str], origins: np.ndarray) -> list[np.ndarray]:
    """Each number in float32, so that a change of file format does not hide a row."""
    columns = _columns(table, names)
    for k in np.flatnonzero(origins):
        columns[k] = columns[k] - origins[k]
    with np.errstate(over="ignore"):
        return [column.astype(np.float32) for column in columns]


@np.errstate(over="ignore")
def _origins(table: pa.Table, names: Sequence[str]) -> np.ndarray:
    """What to subtract from each column so that float32 keeps its values apart, as for Julian dates."""
    origins = []
    for column in _columns(table, names):
        known = np.sort((sample := thin(column, 1000))[np.isfinite(sample)])
        low, middle, high = known[len(known) * np.array([1, 2, 3]) // 4] if len(known) else (0, 0, 0)
        origins.append(
            middle
            if abs(middle) > 1000 * (high - low) > 0 and (known != known.astype(np.float32)).any()
            else 0
        )
    return np.array(origins, np.float64)


def _chance_of_row(values: list[np.ndarray], objects: np.ndarray, rows: int) -> np.ndarray:
    """For each row, the chance that a new object has its measurements. `objects` are the distinct rows."""
    samples = [column[thin(objects, 5000)] for column in values[:200]]
    finest = np.argsort([-len(np.unique(sample)) for sample in samples], kind="stable")[
        : 3 * INDEPENDENT_COLUMNS
    ]
    each = np.array([_chance_of_value(values[k], samples[k]) for k in finest]).reshape(-1, rows)
    return np.sort(each, axis=0)[:INDEPENDENT_COLUMNS].prod(axis=0)


def _chance_of_value(values: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """How often each value recurs in the `sample`, plus what its last digit leaves to chance."""
    distinct, counts = np.unique(sample, return_counts=True)
    repeated = counts > 1
    place = _place(values, distinct[repeated])
    recurs = np.append((counts[repeated] - 1) / len(sample), 0)[place]
    distinct = distinct[np.isfinite(distinct)].astype(np.float64)
    middle = distinct[len(distinct) // 4 : len(distinct) - len(distinct) // 4]
    by_digits = _resolution(middle) / (2 * np.ptp(middle)) if len(middle) > 1 else 1
    return np.where(np.isfinite(values), recurs + by_digits, 1).clip(max=1)


def _chance_of_label(truth: pa.ChunkedArray) -> np.ndarray:
    if pa.types.is_floating(truth.type):
        (values,) = _values(pa.table({"": truth}), [""], np.zeros(1))
        return _chance_of_value(values, thin(values, 5000))
    _, place, counts = np.unique(_hash(truth), return_inverse=True, return_counts=True)
    return counts[place] / len(place)


def _resolution(values: np.ndarray) -> float:
    """The place of the last digit that some float32 values were written with."""
    steps = 10 ** (np.floor(np.log10(np.abs(values).max())) - np.arange(7))
    fits = [
        (np.abs(values - np.round(values / step) * step) <= 2e-7 * np.abs(values)).all() for step in steps
    ]
    return steps[np.argmax([*fits[:-1], True])]


@np.errstate(all="ignore")
def _one_is_rounded(one: np.ndarray, other: np.ndarray, origin: np.ndarray | float) -> np.ndarray:
    """Whether either value is the other with fewer digits. Both are float32, and counted from `origin`."""
    slack = 4e-7 * np.abs(one).astype(np.float64) + 1e-15 * np.abs(origin)
    one, other = one.astype(np.float64) + origin, other.astype(np.float64) + origin
    apart = np.abs(one - other)
    step = 10 ** np.ceil(np.log10(2 * (apart - slack)))  # the finest rounding that can move a value so far
    on_step = [np.abs(value - np.round(value / step) * step) <= slack for value in (one, other)]
    return ~(apart > slack) | on_step[0] | on_step[1]


def _fingerprint(columns: list[np.ndarray], rows: int) -> np.ndarray:
    prints = np.zeros(rows, np.uint64)
    for column in columns:
        prints += np.where(np.isnan(column), np.float32(np.nan), column).view(np.uint32)
        prints *= MIX
        prints ^= prints >> np.uint64(29)
    return prints


def _hash(column: pa.ChunkedArray, *, portable: bool = True) -> np.ndarray:
    """64 bits for each cell's text, without case or padding, and for a fraction to six digits.

    The last digit of NumPy's powers of ten depends on the processor. Format 1 used them: not `portable`.
    """
    if pa.types.is_floating(column.type):
        values = column.cast(pa.float64()).to_numpy()
        with np.errstate(all="ignore"):
            digits = np.maximum(5 - np.floor(np.log10(np.abs(values))), 0)
            unit = _TENTHS[np.fmin(digits, len(_TENTHS) - 1).astype(int)] if portable else 10**-digits
            column = pa.chunked_array([np.where(unit > 0, np.round(values / unit) * unit, values)])
    ended = pc.binary_join_element_wise(plain_text(column).fill_null(""), ".", "").combine_chunks()
    lengths = pc.binary_length(ended).to_numpy()
    starts = np.cumsum(lengths) - lengths
    text = np.frombuffer(ended.buffers()[2] or b"", np.uint8, lengths.sum())
    powers = np.cumprod(np.full(lengths.max(initial=0), MIX))
    return np.add.reduceat(text * powers[np.arange(len(text)) - starts.repeat(lengths)], starts)


def _place(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Where each value stands among the `ordered` ones, or -1."""
    if not len(ordered):
        return np.full(len(values), -1)
    place = np.searchsorted(ordered, values).clip(max=len(ordered) - 1)
    return np.where(ordered[place] == values, place, -1)
