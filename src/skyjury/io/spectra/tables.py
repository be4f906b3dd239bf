"""Spectra in a table with named columns: a row per pixel, or a row per spectrum or segment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from skyjury.errors import InputError
from skyjury.io.spectra.base import About, Spectra, assemble, assemble_rows, direction
from skyjury.io.spectra.names import Cards, find_id, find_parts, unit_in_name
from skyjury.io.spectra.segments import join_if_segments, join_segments
from skyjury.io.spectra.surveys import SDSS_BAD
from skyjury.io.spectra.units import UnreadableSpectrum, in_angstrom

GAIA_XP = np.linspace(3360.0, 10200.0, 343)
"""The wavelengths of Gaia's sampled XP spectra, which their files may leave out or give without a unit."""
_SEGMENT_COLUMNS = {"segment", "sporder", "order"}


@dataclass
class Columns:
    """A table, whatever its format, by lower-case names. `card` looks in its header and then the file's."""

    names: Sequence[str]
    values: Callable[[str], np.ndarray]
    unit: Callable[[str], str]
    card: Cards = lambda key: None


def spectral_parts(table: Columns) -> dict[str, str] | None:
    """The column for each part of a spectrum, or None if the table holds no spectrum."""
    names = table.names
    # PypeIt gives an optimal and a boxcar extraction, each in counts and perhaps calibrated.
    for method in ("opt", "box"):
        if f"{method}_wave" in names:
            flux = f"{method}_flam" if f"{method}_flam" in names else f"{method}_counts"
            parts = {"wavelength": f"{method}_wave", "flux": flux, "ivar": f"{flux}_ivar"}
            return {part: n for part, n in (parts | {"good": f"{method}_mask"}).items() if n in names}
    parts = find_parts(names)
    if "mask" in parts and (table.card("PYP_SPEC") or table.card("DMODCLS")):
        parts["good"] = parts.pop("mask")
    return parts if "flux" in parts and ("wavelength" in parts or _is_gaia_xp(table)) else None


def _is_gaia_xp(table: Columns) -> bool:
    if not {"solution_id", "flux", "flux_error"} <= {*table.names} or not len(flux := table.values("flux")):
        return False
    return np.size(flux[0] if np.ndim(flux[0]) else flux) == len(GAIA_XP)


def _bad_bits(table: Columns, parts: dict[str, str]) -> int | None:
    """The bits of the mask that spoil a pixel, for instruments whose other bits are only warnings."""
    if parts["mask"] == "and_mask":
        return SDSS_BAD
    if table.card("TELESCOP") == "JWST":
        return 1  # DO_NOT_USE
    if (parts["flux"], parts.get("variance")) == ("signal", "var"):
        return ~0b111110  # Euclid: an odd value, or one of 64 or more
    return serious if isinstance(serious := table.card("SDQFLAGS"), int) else None  # HST


def read_table(table: Columns, parts: dict[str, str], layout: str, source: object) -> list[Spectra]:
    """The spectra in a table that has rows, given its `spectral_parts`."""
    arrays = {part: _rectangular(table.values(name)) for part, name in parts.items()}
    flux = arrays["flux"]
    if flux.dtype.kind not in "iufO" or flux.ndim > 2:
        raise InputError(f"The column {parts['flux']!r} of {source} needs a number for each pixel.")
    objects = _objects(table, len(flux)) if flux.ndim == 1 and flux.dtype != object else None
    if objects and "wavelength" in arrays:  # a catalogue is refused before its units
        direction(arrays["wavelength"][max(objects.values(), key=len)].astype(np.float64), source)
    axis, notes = _axis(table, parts, arrays.pop("wavelength", GAIA_XP), source)
    arrays = {part: values for part, values in arrays.items() if values.shape == flux.shape}
    if (mask := arrays.get("mask")) is not None and mask.dtype != object:
        if mask.dtype.kind not in "biuf" or (np.nan_to_num(mask) % 1).any():  # a grade, and no mask
            del arrays["mask"]
        elif (bits := _bad_bits(table, parts)) is not None:
            arrays["mask"] = np.nan_to_num(mask).astype(np.int64) & bits != 0
        elif (mask != 0).mean() > 0.5 and not mask.all():
            notes.append(f"{parts['mask']!r} hides most pixels. If it marks the good ones, name it 'good'.")
    unit = table.unit(parts["flux"]) or unit_in_name(parts["flux"])
    if objects:
        return _from_pixels(objects, axis, arrays, unit, notes, layout, source)

    about = _scalars(table, {*parts.values()})
    rows = assemble_rows(source, layout, axis, about, arrays, unit, notes)
    if (ids := find_id(about)) and len(np.unique(about[ids])) > 1:
        return rows
    if _SEGMENT_COLUMNS & about.keys() and len(rows) > 1:
        return [replace(join_segments(rows), about={})]
    return join_if_segments(rows)


def _rectangular(cells: np.ndarray) -> np.ndarray:
    """Cells of variable length as a matrix, if their lengths are equal after all."""
    return np.stack(list(cells)) if cells.dtype == object and len({*map(np.shape, cells)}) == 1 else cells


def _axis(
    table: Columns, parts: dict[str, str], values: np.ndarray, source: object
) -> tuple[np.ndarray, list[str]]:
    if _is_gaia_xp(table):
        return GAIA_XP, []
    name = parts["wavelength"]
    return read_axis(values, name, table.unit(name), source)


def read_axis(values: np.ndarray, name: str, unit: str, source: object) -> tuple[np.ndarray, list[str]]:
    """A column or array of this name and unit in angstrom, and notes on what was assumed."""
    if values.dtype == object:
        rows = [read_axis(np.asarray(row, np.float64), name, unit, source) for row in values]
        return np.fromiter((axis for axis, _ in rows), object), rows[0][1]
    if name.lower().startswith("log"):
        return 10 ** np.asarray(values, np.float64), []
    unit = unit or unit_in_name(name)
    if not unit and name.lower().startswith(("freq", "wavenumber")):
        raise UnreadableSpectrum(f"{name!r} in {source} has no unit. State one, as in '{name} [GHz]'.")
    return in_angstrom(values, unit, source)


def _scalars(table: Columns, used: set[str]) -> About:
    columns = {name: table.values(name) for name in table.names if name not in used}
    return {name: v for name, v in columns.items() if v.ndim == 1 and v.dtype.kind in "iufU"}


def _from_pixels(
    objects: dict[object, np.ndarray],
    axis: np.ndarray,
    arrays: dict[str, np.ndarray],
    unit: str,
    notes: list[str],
    layout: str,
    source: object,
) -> list[Spectra]:
    """A row per pixel, of one object or of several ids. Where the axis jumps back, a segment begins."""
    lone, spectra = 0, []
    for id, rows in objects.items():
        known = np.flatnonzero(np.isfinite(axis[rows]) & (axis[rows] > 0))
        if len(known) < 2 and id is not None:
            lone += len(rows)
            continue
        steps = direction(axis[rows], source) * np.diff(axis[rows][known])
        runs = np.split(rows, known[1:][steps < -5 * np.median(steps)])
        about: About = {} if id is None else {"id": [id]}
        own = [(axis[run], {p: values[run] for p, values in arrays.items()}) for run in runs if len(run) > 1]
        lone += len(runs) - len(own)
        spectra += join_if_segments(
            [assemble(source, layout, at, about, unit=unit, notes=notes, **parts) for at, parts in own]
        )
    left_out = ["An id or a segment with a single row is left out."] if lone else []
    return [one.noting(*left_out) for one in spectra]


def _objects(table: Columns, count: int) -> dict[object, np.ndarray]:
    """The rows of each id, in whatever order they stand. Under None, all the rows of a lone object."""
    if name := find_id(dict.fromkeys(table.names)):
        objects: dict[object, list[int]] = {}
        for row, id in enumerate(table.values(name).tolist()):
            objects.setdefault(id if id == id and id is not None else "", []).append(row)
        if 1 < len(objects) < count / 8:  # more would be numbers of pixels
            return {id: np.array(rows) for id, rows in objects.items()}
    return {None: np.arange(count)}
