"""Transmission curves, and what follows from one: its wavelength, its extinction and its Vega offset."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from skyjury.errors import InputError
from skyjury.features.instruments import (
    INSTRUMENTS,
    LABELS,
    NUMBERED,
    Curve,
    first_with,
    instruments_called,
)
from skyjury.storage.schema import stored

MOST_POINTS = 200
_ANGSTROMS = {"Angstrom": 1.0, "nm": 10.0, "micron": 1e4}
_RELATIVE_WIDTHS = {"w": 0.23, "w2": 0.5, "lp": 0.3, "m": 0.09, "n": 0.012, "nb": 0.014, "j": 0.03}


@stored("filter", 1, "name wavelength transmission typical")
@dataclass(frozen=True, eq=False)
class Filter:
    """A band's transmission curve."""

    name: str
    wavelength: np.ndarray
    """In angstrom, ascending, with at most `MOST_POINTS` points."""
    transmission: np.ndarray
    """The response to a photon at each wavelength, with a peak of 1."""
    typical: bool = False
    """Whether it is only typical of the band's name, and not known to be the survey's own."""

    @property
    def pivot(self) -> float:
        """The pivot wavelength in angstrom, at which flux per wavelength and per frequency convert."""
        at, passed = self.wavelength, self.transmission
        return float(np.sqrt(np.trapezoid(passed * at, at) / np.trapezoid(passed / at, at)))

    def reddening(self) -> float:
        """Magnitudes of Galactic extinction per unit of E(B-V) on the scale of the SFD map.

        As in Schlafly and Finkbeiner 2011: Fitzpatrick's law for R_V = 3.1, and a source of 7000 K.
        """
        at = self.wavelength
        photons = self.transmission / at**4 / np.expm1(1.4388e8 / (7000 * at))
        return float(0.884 * np.trapezoid(photons * _fitzpatrick(1e4 / at), at) / np.trapezoid(photons, at))

    def vega_offset(self) -> float:
        """The AB magnitude of Vega, which turns a Vega magnitude into an AB magnitude when added."""
        from sedpy import observate

        at = np.r_[self.wavelength[0] - 0.1, self.wavelength, self.wavelength[-1] + 0.1]
        return -float(observate.Filter(self.name, data=(at, np.pad(self.transmission, 1))).ab_to_vega)


def _fitzpatrick(x: np.ndarray) -> np.ndarray:
    """A / E(B-V) at wavenumbers `x` per micron, for R_V = 3.1 (Fitzpatrick 1999)."""
    from scipy.interpolate import CubicSpline

    anchors = [0, 0.377, 0.820, 1.667, 1.828, 2.141, 2.433, 3.704, 3.846]
    optical = CubicSpline(anchors, [0, 0.265, 0.829, 2.688, 3.055, 3.806, 4.315, 6.265, 6.591], 0, "natural")
    bump, rise = x**2 / ((x**2 - 4.596**2) ** 2 + (0.99 * x) ** 2), np.maximum(x - 5.9, 0)
    ultraviolet = 3.1 - 0.0742 + 0.6976 * x + 3.23 * bump + 0.41 * (0.5392 * rise**2 + 0.05644 * rise**3)
    return np.where(x < 3.704, optical(x), ultraviolet)


def find_filter(label: str, instrument: str = "", likely: Sequence[str] = ()) -> Filter | None:
    """The filter that a label such as `g` or `f814w` means; None if it is not known.

    `instrument` is one that has the label. Without it, the first of `likely` that has it is taken, or else
    the first of all, and the curve is marked typical if the label leaves a choice.
    """
    if instrument:
        return _load(INSTRUMENTS[instrument].curves[label], label)
    for name in (*likely, *INSTRUMENTS):
        if curve := INSTRUMENTS[name].filters.get(label):
            found = _load(curve, label)
            return replace(found, typical=True) if label.isalpha() and LABELS[label] > 1 else found
    if not re.fullmatch(NUMBERED, label):
        return None
    # Such labels count nanometres, or in the infrared hundredths of a micron.
    prefix, number, suffix = re.split(r"(\d{3,4})", label)
    centre = int(number) * (100 if int(number) < 200 else 10)
    return _load([centre, centre * _RELATIVE_WIDTHS.get(suffix or prefix, 0.045)], label)


def wavelength(name: str) -> float | None:
    """The typical pivot wavelength in angstrom of a band called `g` or `j_roman`; None if it is not known."""
    label, *words = name.lower().split("_")
    found = find_filter(label, first_with(label, instruments_called(words)))
    return found.pivot if found else None


def named_filter(
    wanted: str, label: str, expected: float | None = None, likely: Sequence[str] = ()
) -> Filter:
    """The filter that a user names for the band `label`.

    `wanted` is a file, a curve of astro-sedpy or speclite, an instrument (`des`), a label (`f814w`), or both
    (`des_g`). `expected`, a wavelength in angstrom, settles the unit of a file that states none.
    `likely` is as in `find_filter`.
    """
    if Path(wanted).is_file():
        return _read_file(Path(wanted), expected)
    curves = {name.lower(): name for name in _library()}
    if wanted.lower() in curves:
        return _load(curves[wanted.lower()], label)
    words = re.split(r"[\s_-]+", wanted.lower())
    told = instruments_called(words) or [name for name in words if name in INSTRUMENTS]
    rest = [word for word in words if word not in told and not instruments_called([word])] or [label]
    instrument = first_with(rest[0], told)
    if len(rest) == 1 and (instrument or not told) and (found := find_filter(rest[0], instrument, likely)):
        return found
    near = [curves[name] for name in difflib.get_close_matches(wanted.lower(), curves)]
    raise InputError(
        f"--filters gives {wanted!r} for the {label} band, which is neither a file nor a known filter. "
        + (f"Did you mean {' or '.join(near)}?" if near else "Give one such as des_g, or a curve's file.")
    )


@cache
def _library() -> dict[str, Path]:
    """The files of both libraries. They are read here, since importing the two takes a second."""
    files: dict[str, Path] = {}
    for package, pattern in (("sedpy", "*.par"), ("speclite", "*.ecsv")):
        spec = find_spec(package)
        assert spec and spec.origin, f"{package} is not installed"
        files |= {path.stem: path for path in (Path(spec.origin).parent / "data/filters").glob(pattern)}
    return files


def _load(curve: Curve, label: str) -> Filter:
    if isinstance(curve, str):
        return replace(_read_library(curve.lstrip("~")), typical=curve.startswith("~"))
    centre, width = curve
    edges = np.linspace(-0.6, 0.6, 25)
    name = f"{label} top hat {centre - width / 2:.0f}-{centre + width / 2:.0f} A"
    return Filter(name, centre + width * edges, np.clip(3 - 5 * np.abs(edges), 0, 1), True)


@cache
def _read_library(name: str) -> Filter:
    text = _library()[name].read_text(encoding="utf-8", errors="replace")
    unit = re.search(r"name: wavelength, unit: (\w+)", text)
    at, passed = np.loadtxt(text.splitlines(), comments=("#", "wavelength"), usecols=(0, 1), unpack=True)
    return _thinned(name, at * _ANGSTROMS[unit[1] if unit else "Angstrom"], passed)


def _read_file(path: Path, expected: float | None) -> Filter:
    from astropy.table import Table

    advice = "It needs two columns of numbers: the wavelength, and the response to a photon."
    try:
        binary = path.suffix.lower() in (".fits", ".fit", ".xml", ".vot")
        first, second, *_ = Table.read(path, format=None if binary else "ascii").itercols()
        at, passed = (
            np.ma.filled(column.astype(float), np.nan).view(np.ndarray) for column in (first, second)
        )
        scale = first.unit.to("Angstrom") if first.unit else None
    except (ValueError, TypeError, OSError) as error:
        raise InputError(f"{path} cannot be read as a filter curve. {advice}") from error
    if len(np.unique(at[(at > 0) & np.isfinite(at + passed)])) < 2 or not (passed[at > 0] > 0).any():
        raise InputError(f"{path} holds no filter curve. {advice}")
    if scale is None:
        peak = at[np.nanargmax(passed)]
        usual = 1e4 if peak < 100 else 10.0 if peak < 1300 else 1.0
        scale = min(_ANGSTROMS.values(), key=lambda k: abs(np.log(k * peak / (expected or usual * peak))))
    return _thinned(path.name, at * scale, passed)


def _thinned(name: str, at: np.ndarray, passed: np.ndarray) -> Filter:
    """The curve without its empty tails, and averaged into `MOST_POINTS` bins if it has more."""
    valid = (at > 0) & np.isfinite(at + passed)
    at, first = np.unique(at[valid], return_index=True)
    passed = passed[valid][first].clip(0)
    area = np.append(0, np.cumsum(np.diff(at) * (passed[1:] + passed[:-1]) / 2))
    start, stop = np.searchsorted(area, area[-1] * np.array([2e-4, 1 - 2e-4]))
    kept = slice(max(start - 1, 0), stop + 1)
    if len(at[kept]) <= MOST_POINTS:
        at, passed = at[kept], passed[kept]
    else:
        edges = np.linspace(at[kept][0], at[kept][-1], MOST_POINTS + 1)
        at, passed = (edges[1:] + edges[:-1]) / 2, np.diff(np.interp(edges, at, area))
    return Filter(name, at, passed / passed.max())
