"""A survey's photometry: chosen once from the training table, then read from any other."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyarrow as pa

from skyjury.errors import InputError
from skyjury.features.bands import Band, find_kinds, map_bands, merge, pick_kinds
from skyjury.features.filters import reddening
from skyjury.features.gaps import Missing, read_numbers, stated_markers
from skyjury.features.magnitudes import FluxScale, MagnitudeScale, Measurements
from skyjury.features.naming import holds_redshifts, words
from skyjury.features.units import conversion, is_magnitude_unit, unit_of, zero_point
from skyjury.io.columns import find_column
from skyjury.storable import storable

MAX_BANDS = 500


class NoBands(InputError):
    """No column was recognised as a magnitude or a flux."""


@storable
@dataclass
class Photometry:
    """Bands from blue to red, each with the scale that turns its numbers into magnitudes."""

    bands: list[Band]
    scales: list[MagnitudeScale | FluxScale]
    missing: dict[str, list[str]]
    notes: list[str]
    """What was found and chosen, in sentences."""

    @property
    def names(self) -> list[str]:
        return [band.name for band in self.bands]

    @property
    def columns(self) -> list[str]:
        """The input columns that `measure` reads."""
        return list(dict.fromkeys(name for band in self.bands for name in band.columns))

    def required(self, available: Collection[str], source: str = "the table") -> list[str]:
        """`columns`, after making sure that each is available."""
        present = {name.strip().lower() for name in available}
        for band in self.bands:
            if absent := [name for name in band.columns if name.strip().lower() not in present]:
                raise InputError(
                    f"The model's {band.name} band needs {' and '.join(map(repr, absent))}, which {source} "
                    "lacks. Rename the columns, or add them empty if the band was not observed."
                )
        return self.columns

    def check(self, table: pa.Table, source: str = "the table") -> None:
        """Refuse a table, or its first batch, whose columns cannot hold the magnitudes that training saw."""
        column = _reader(table, self.missing)
        for band, scale in zip(self.bands, self.scales, strict=True):
            if isinstance(scale, FluxScale):
                continue
            name = find_column(table.column_names, band.column, source)
            value = _part(column(band.column), band.column, band)
            too_bright = words(name) == ["z"] and ((value > 0) & (value < scale.brightest - 3)).any()
            if too_bright and holds_redshifts(table, name):
                raise InputError(f"Column {name!r} of {source} holds redshifts; the model needs the z band.")
            scale.check(value, name, source)

    @np.errstate(all="ignore")
    def measure(self, table: pa.Table) -> Measurements:
        """Every band of every row. A row's result does not depend on the other rows."""
        self.required(table.column_names)
        column = _reader(table, self.missing)
        measured = []
        for band, scale in zip(self.bands, self.scales, strict=True):
            name = find_column(table.column_names, band.column)
            unit = unit_of(table, name)
            if band.flux and is_magnitude_unit(unit):
                raise InputError(
                    f"Column {name!r} is in {unit}, but the model was trained on fluxes. Convert it."
                )
            factor = conversion(name, unit, band.unit if band.flux else "mag")
            given = (*_values(column, band), _extinction(column, band))
            one = scale.measure(*given, factor) if isinstance(scale, FluxScale) else scale.measure(*given)
            if band.error is None:
                one.error[:] = np.nan
            measured.append(one)
        magnitude, error, undetected = (np.stack(parts) for parts in zip(*measured, strict=True))
        # An object detected in no band is not in a catalogue for its faintness: there 99 marks a failure.
        failed = np.flatnonzero((undetected | np.isnan(magnitude)).all(axis=0))
        magnitude[:, failed], error[:, failed], undetected[:, failed] = np.nan, np.nan, False
        return Measurements(magnitude.T, error.T, undetected.T)


Reader = Callable[[str], np.ndarray]


def _reader(table: pa.Table, missing: dict[str, list[str]]) -> Reader:
    """Reads each column once, however many bands share it."""
    return cache(lambda name: read_numbers(table, name, missing.get(name, ())))


def _part(values: np.ndarray, name: str, band: Band) -> np.ndarray:
    if values.shape[1:] != ((band.width,) if band.width else ()):
        raise InputError(
            f"Column {name!r} must have {band.width or 1} value(s) a row, as it had in training."
        )
    return values if band.element is None else values[:, band.element]


def _values(column: Reader, band: Band) -> tuple[np.ndarray, np.ndarray]:
    value = _part(column(band.column), band.column, band)
    if band.error is None:
        return value, np.full(len(value), np.nan)
    error = _part(column(band.error), band.error, band)
    return value, np.where(error < 0, -1, 1 / np.sqrt(error)) if band.ivar else error


def _extinction(column: Reader, band: Band) -> np.ndarray | None:
    """In magnitudes; NaN for a marker."""
    if band.extinction is None:
        return None
    values = column(band.extinction)
    values = values if values.ndim == 1 else _part(values, band.extinction, band)
    values = -2.5 * np.log10(values) if band.transmission else band.reddening * values
    return np.where((values > -0.5) & (values < 90), values, np.nan)


@np.errstate(all="ignore")
def choose_photometry(
    table: pa.Table,
    *,
    features: Sequence[str] | None = None,
    bands: Sequence[str] | None = None,
    kind: str | None = None,
    deredden: bool = False,
    missing: Missing | None = None,
    exclude: Collection[str | None] = (),
) -> Photometry:
    """Find the bands of a training table and learn how to read them.

    features: if given, only these columns may be bands; their errors are found beside them.
    bands: any other naming, from blue to red, each `COLUMN` or `COLUMN:ERROR`.
    kind: which magnitudes or fluxes, where there are several, such as "psf"; "model,mag" joins two kinds.
    deredden: subtract Galactic extinction.
    exclude: columns that are no bands, such as the redshift.
    """
    markers = stated_markers(table, missing)
    excluded = {find_column(table.column_names, name) for name in exclude if name}
    notes: list[str] = []
    if bands:
        found = map_bands(table, bands, kind)
    else:
        found, notes = _choose_kind(table, features, kind, excluded)
    if len(found) > MAX_BANDS:
        raise InputError(
            f"There are {len(found):,} bands, and the limit is {MAX_BANDS}. Choose with --features."
        )
    if clash := excluded & {name for band in found for name in (band.column, band.error)}:
        raise InputError(f"Column {min(clash)!r} cannot be photometry and have another role as well.")
    found = [_with_extinction(table, band) if deredden else replace(band, extinction=None) for band in found]

    column = _reader(table, markers)
    values = [_values(column, band) for band in found]
    assumed = _guess_zero_point(found, [value for value, _ in values])
    scales = [
        FluxScale.learn(*pair, assumed if (known := zero_point(band.unit)) is None else known)
        if band.flux
        else MagnitudeScale.learn(*pair)
        for band, pair in zip(found, values, strict=True)
    ]
    kept = [(band, scale) for band, scale in zip(found, scales, strict=True) if scale is not None]
    if not kept:
        names = ", ".join(dict.fromkeys(band.column for band in found))
        raise InputError(f"No row has a measurement in {names}. Name other columns with --bands.")
    photometry = Photometry([band for band, _ in kept], [scale for _, scale in kept], markers, notes)
    notes.insert(0, _describe(found))
    if empty := [band.name for band, scale in zip(found, scales, strict=True) if scale is None]:
        notes.append(f"Left out, because no row has a measurement: {', '.join(empty)}.")
    if any(band.flux and zero_point(band.unit) is None for band in photometry.bands):
        notes.append(f"The fluxes have no known unit; plots take their zero point to be {assumed:g}.")
    if deredden:
        sources = ", ".join(dict.fromkeys(band.extinction for band in found if band.extinction))
        notes.append(f"Extinction is subtracted, from {sources}." if sources else "Already dereddened.")
    measured = photometry.measure(table)
    for label, where in (
        ("Not observed", np.isnan(measured.magnitude)),
        ("Not detected", measured.undetected),
    ):
        counts = [f"{name} {n:,}" for name, n in zip(photometry.names, where.sum(axis=0), strict=True) if n]
        notes += [f"{label} (rows): {', '.join(counts)}."] if counts else []
    return photometry


def _choose_kind(
    table: pa.Table, features: Sequence[str] | None, kind: str | None, excluded: set[str]
) -> tuple[list[Band], list[str]]:
    names = table.column_names
    allowed = {find_column(names, name) for name in features} if features else set(names)
    kinds = find_kinds(table.drop_columns(list(excluded)), allowed)
    if not kinds:
        shown = [name for name in names if name in allowed]
        raise NoBands(
            f"No magnitudes or fluxes were recognised among {', '.join(shown[:40])}"
            f"{', ...' if len(shown) > 40 else ''}. List them from blue to red with "
            "--bands COLUMN:ERROR,COLUMN:ERROR (the errors are optional)."
        )
    picked = pick_kinds(kinds, kind) if kind else list(kinds)[: None if features else 1]
    notes = []
    if others := [name for name in kinds if name not in picked]:
        notes.append(
            f"The kind used is {', '.join(picked)}; --kind chooses another: {', '.join(others[:12])}."
        )
    return merge([kinds[name] for name in picked]), notes


def _with_extinction(table: pa.Table, band: Band) -> Band:
    """The band with its own extinction column, or else with E(B-V) and the dust law at its wavelength."""
    if band.dereddened:
        return replace(band, extinction=None)
    if band.extinction:
        return band
    excess = [name for name in table.column_names if "".join(words(name)) in ("ebv", "ebvsfd", "ebvsfd98")]
    if not (excess and band.wavelength):
        raise InputError(
            f"--deredden found no extinction for the {band.name} band. Add a column extinction_{band.name} "
            "in magnitudes" + (", or ebv." if band.wavelength else ".")
        )
    return replace(band, extinction=excess[0], reddening=reddening(band.wavelength))


def _guess_zero_point(bands: list[Band], values: list[np.ndarray]) -> float:
    """The usual unit of such columns. It shifts all magnitudes alike, so it shows only in plots."""
    fluxes = np.concatenate([value[:1000] * band.flux for band, value in zip(bands, values, strict=True)])
    typical = -2.5 * np.log10(np.median(fluxes[fluxes > 0])) if (fluxes > 0).any() else 0
    if any(band.ivar for band in bands):
        return 22.5  # nanomaggies, in SDSS and the Legacy Survey
    eazy = bands[0].column.lower().startswith("f_")
    return min((-48.6, 8.9, 25.0 if eazy else 23.9, 31.4), key=lambda zero: abs(typical + zero - 23))


def _describe(bands: list[Band]) -> str:
    def span(names: list[str]) -> str:
        names = list(dict.fromkeys(names))
        return ", ".join(names) if len(names) < 3 else f"{names[0]} to {names[-1]}"

    quantity = " and ".join(dict.fromkeys("fluxes" if band.flux else "magnitudes" for band in bands))
    errors = [band.error for band in bands if band.error]
    text = f"{len(bands)} band{'s' * (len(bands) > 1)} ({', '.join(band.name for band in bands)}): "
    text += f"{quantity} in {span([band.column for band in bands])}"
    if not errors:
        return f"{text}, without errors."
    bare = [band.name for band in bands if not band.error]
    text += f", {'inverse variances' if any(band.ivar for band in bands) else 'errors'} in {span(errors)}"
    return text + (f" (none for {', '.join(bare)})." if bare else ".")
