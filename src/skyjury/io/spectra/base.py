"""Spectra in memory, and the names and units under which files hold their parts."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from skyjury.errors import InputError

MAX_PIXELS = 2_000_000
_NAMES = {
    "wavelength": "wavelength wavelengths wave waves wav lambda lam wl loglam logwave",
    "flux": "flux fluxes flam flambda fluxdensity spectrum spectra spec intensity counts",
    "ivar": "ivar invvar fluxivar inversevariance",
    "error": "error errors err fluxerr fluxerror eflux errflux sigma uncertainty unc fluxunc noise",
    "variance": "variance var fluxvar",
    "mask": "andmask mask",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_ANGSTROMS_PER = {"nm": 10.0, "um": 1e4, "micron": 1e4, "microns": 1e4, "m": 1e10}


@dataclass
class Spectra:
    """One or more spectra on one wavelength axis."""

    wavelength: np.ndarray
    """Shape (pixels,), rising, in angstrom."""
    flux: np.ndarray
    """Shape (spectra, pixels), float32. NaN marks a bad pixel."""
    error: np.ndarray | None = None
    """The flux's standard deviation, where the file gives it."""
    about: dict[str, Sequence | np.ndarray] = field(default_factory=dict)
    """One value per spectrum: `id`, and what else the file tells, such as `ra`, `dec` and `redshift`."""
    layout: str = "arrays"

    def __len__(self) -> int:
        return len(self.flux)

    def __getitem__(self, rows: slice | np.ndarray) -> "Spectra":
        if isinstance(rows, slice) and len(range(len(self))[rows]) == len(self):
            return self
        about: dict = {name: np.asarray(values)[rows] for name, values in self.about.items()}
        error = None if self.error is None else self.error[rows]
        return Spectra(self.wavelength, self.flux[rows], error, about, self.layout)


def find_roles(names: Iterable[str]) -> dict[str, str]:
    """Which of a file's columns or arrays is the wavelength, flux, ivar, error, variance and mask."""
    return dict(_roles(tuple(names)))


@lru_cache(64)
def _roles(names: tuple[str, ...]) -> dict[str, str]:
    bare = (re.sub(r"[\[(].*|[ _](nm|um|microns?|aa?|angstroms?)$|[\W_]", "", name.lower()) for name in names)
    return {_ROLES[key]: name for key, name in reversed(list(zip(bare, names, strict=True))) if key in _ROLES}


def in_angstrom(values: np.ndarray, name: str = "", unit: str = "") -> np.ndarray:
    """Wavelengths from a column with this name and unit. Without a unit, values under 100 are microns."""
    values = np.asarray(values, np.float64)
    if name.lower().startswith("log"):
        return np.exp(np.log(10) * values)
    unit = unit.strip().lower() or re.split(r"[\W_]+", name.lower().strip(" )]"))[-1]
    return values * _ANGSTROMS_PER.get(unit, 1e4 if values.size and np.nanmax(values) < 100 else 1.0)


def assemble(
    source: object,
    layout: str,
    wavelength: np.ndarray,
    about: dict,
    *,
    flux: np.ndarray,
    ivar: np.ndarray | None = None,
    error: np.ndarray | None = None,
    variance: np.ndarray | None = None,
    mask: np.ndarray | None = None,
) -> Spectra:
    """`Spectra` from a file's arrays, however it states noise and bad pixels."""
    if wavelength.ndim == 2 and (wavelength == wavelength[:1]).all():
        wavelength = wavelength[0]
    if wavelength.ndim != 1:
        raise InputError(f"The spectra in {source} have different wavelengths. Save one axis to a file.")
    if flux.ndim > 2 or flux.shape[-1:] != wavelength.shape or not 2 <= len(wavelength) <= MAX_PIXELS:
        raise InputError(
            f"{source} has {len(wavelength):,} wavelengths and fluxes of shape {flux.shape}. A spectrum is "
            f"a row of 2 to {MAX_PIXELS:,} fluxes, one for each wavelength."
        )
    flux = np.array(flux, np.float32, ndmin=2)
    bad = ~np.isfinite(flux)
    with np.errstate(all="ignore"):
        if ivar is not None or variance is not None:
            error = np.sqrt(variance if ivar is None else 1 / ivar)  # type: ignore[arg-type]
        if error is not None:
            error = np.array(np.broadcast_to(error, flux.shape), np.float32)
            unknown = ~((error > 0) & (error < np.inf))
            # Errors that are all zero are a placeholder, but an ivar that is all zero is a dead fibre.
            bad |= unknown if ivar is not None else unknown & ~unknown.all(axis=1, keepdims=True)
            error[unknown] = np.nan
    if mask is not None and mask.dtype == bool:
        bad |= mask
    elif mask is not None and mask.any():
        bits = np.broadcast_to(mask, flux.shape).astype(np.int64)
        # A bit that is set in every pixel describes the fibre, and marks no pixel as worse than the rest.
        everywhere = np.bitwise_and.reduce(np.where(bad, -1, bits), axis=1, keepdims=True)
        bad |= bits != everywhere
    flux[bad] = np.nan
    if not (wavelength[0] > 0 and (wavelength[1:] > wavelength[:-1]).all()):
        if abs(np.nansum(np.sign(np.diff(wavelength)))) < 0.8 * (len(wavelength) - 1):
            raise InputError(f"{source} holds no spectrum: its wavelengths neither rise nor fall.")
        wavelength, order = np.unique(np.where(wavelength > 0, wavelength, np.nan), return_index=True)
        wavelength, order = wavelength[np.isfinite(wavelength)], order[np.isfinite(wavelength)]
        if len(order) < 2:
            raise InputError(f"{source} has no usable wavelengths.")
        flux, error = flux[:, order], None if error is None else error[:, order]
    return Spectra(wavelength, flux, error, about, layout)
