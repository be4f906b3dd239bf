"""Spectra in FITS files as SDSS, LAMOST, DESI and IRAF write them. The layout is told by the content."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from skyjury.errors import InputError
from skyjury.io.spectra.base import Spectra, assemble, find_roles, in_angstrom
from skyjury.io.spectra.hdus import Hdu, read_hdus

# An output column, its type, and the cards that may hold it. In SDSS files RA is the plate's centre.
_CARDS = {
    "ra": (float, ["PLUG_RA", "RAOBJ", "RA"]),
    "dec": (float, ["PLUG_DEC", "DECOBJ", "DEC"]),
    "redshift": (float, ["Z", "REDSHIFT"]),
    "object": (str, ["DESIG", "OBJECT"]),
    "class": (str, ["CLASS"]),
    "subclass": (str, ["SUBCLASS"]),
}
_SDSS_COLUMNS = {"redshift": "z", "zwarning": "zwarning", "class": "class", "subclass": "subclass"}
# FULLREJECT, NOSKY, BRIGHTSKY, NODATA and COMBINEREJ. The other bits mark usable pixels, such as lines.
_DR7_BAD = 1 << 18 | 1 << 20 | 1 << 22 | 1 << 24 | 1 << 25


def read_fits(content: Any, source: object) -> Spectra:
    hdus = read_hdus(content)
    primary = next(hdus)
    if primary.shape and all(primary.shape) and (primary.get("COEFF0") or primary.get("CRVAL1") is not None):
        return _from_image(primary, primary, hdus, source)
    for hdu in hdus:
        if hdu.name == "FIBERMAP":
            return _from_desi(hdu, {other.name: other for other in hdus}, source)
        if {"wavelength", "flux"} <= find_roles(hdu.columns).keys():
            return _from_table(primary, hdu, hdus, source)
        if hdu.shape and not hdu.is_table and hdu.get("CRVAL1") is not None:
            return _from_image(primary, hdu, hdus, source)
    raise InputError(f"{source} holds no spectrum: no wavelength and flux columns, and no wavelength axis.")


def _about(primary: Hdu) -> dict[str, Any]:
    about: dict[str, Any] = {}
    for name, (kind, cards) in _CARDS.items():
        value = next((value for card in cards if (value := primary.get(card)) is not None), None)
        if isinstance(value, str if kind is str else int | float) and value not in ("", -9999):
            about[name] = [kind(value)]
    return about


def _cells(table: Hdu, name: str) -> np.ndarray:
    values = table.column(name)
    return np.strings.strip(values.astype(str)) if values.dtype.kind == "S" else values


def _from_table(primary: Hdu, table: Hdu, rest: Iterator[Hdu], source: object) -> Spectra:
    """A row per pixel (SDSS), or a row per spectrum (newer LAMOST files, ESO)."""
    roles = find_roles(table.columns)
    axis = roles.pop("wavelength")
    arrays = {role: table.column(name) for role, name in roles.items()}
    about, layout = _about(primary), "FITS table"
    if arrays["flux"].ndim == 2 and table.shape[0] != 1:
        about = {n: _cells(table, n) for n, (*_, kind) in table.columns.items() if kind.kind in "iufS"}
    elif axis == "loglam" and (fit := next(rest, None)) and fit.is_table and fit.shape[0] == 1:
        about |= {
            name: _cells(fit, key).tolist() for name, key in _SDSS_COLUMNS.items() if key in fit.columns
        }
        layout = "SDSS"
    elif primary.get("TELESCOP") == "LAMOST":
        layout = "LAMOST table"
    return assemble(source, layout, in_angstrom(table.column(axis), axis, table.unit(axis)), about, **arrays)


def _from_image(primary: Hdu, hdu: Hdu, rest: Iterator[Hdu], source: object) -> Spectra:
    """The flux in the first row, and the wavelengths in the header."""
    kind = str(hdu.get("CTYPE1", "")).upper()
    step = hdu.get("CD1_1") or hdu.get("CDELT1", 0) * hdu.get("PC1_1", 1)
    if kind.startswith(("RA--", "GLON", "MULTISPE", "FREQ", "VELO", "VRAD")) or not (
        step or hdu.get("COEFF1")
    ):
        raise InputError(f"{source} holds no spectrum with a linear or logarithmic wavelength axis.")
    rows, pixel = hdu.image().reshape(-1, hdu.shape[-1]), np.arange(hdu.shape[-1])
    start, offset = hdu.get("CRVAL1", 0), (pixel + 1 - hdu.get("CRPIX1", 1)) * step
    if hdu.get("COEFF0") and hdu.get("COEFF1"):
        wavelength = 10 ** (hdu.get("COEFF0") + hdu.get("COEFF1") * pixel)
    elif hdu.get("DC-FLAG") == 1:
        wavelength = 10 ** (start + offset)
    else:
        values = start * np.exp(offset / start) if kind.endswith("-LOG") else start + offset
        wavelength = in_angstrom(values, unit=str(hdu.get("CUNIT1", "")))

    arrays, about, layout = {"flux": rows[0]}, _about(primary), "FITS image"
    if len(rows) >= 4 and hdu.get("ARRAY3") == "ERROR":
        arrays |= {"error": rows[2], "mask": rows[3].astype(np.int64) & _DR7_BAD}
        layout = "SDSS DR7"
    elif len(rows) == 5 and (primary.get("TELESCOP") == "LAMOST" or hdu.get("COEFF0")):
        arrays |= {"ivar": rows[1], "mask": rows[3]}
        layout = "LAMOST image"
    else:
        if len(hdu.shape) == 2 and len(rows) > 5:  # a plate. A few rows are one spectrum, its sky and so on
            arrays, about = {"flux": rows}, {}
        beside = {other.name: other for other in islice(rest, 4) if other.shape == hdu.shape}
        for role, name in find_roles(beside).items():
            if role not in ("flux", "wavelength"):
                arrays[role] = beside[name].image().reshape(rows.shape)[: len(np.atleast_2d(arrays["flux"]))]
    return assemble(source, layout, wavelength, about, **arrays)


def _from_desi(fibres: Hdu, hdus: dict[str, Hdu], source: object) -> Spectra:
    """The arms lie on one grid, and are averaged by inverse variance where they overlap."""
    arms = [name.removesuffix("_FLUX") for name in hdus if name.endswith("_FLUX")]
    axes = [hdus[f"{arm}_WAVELENGTH"].image().round(3) for arm in arms]
    wavelength = np.unique(np.concatenate(axes))
    total, ivar = np.zeros((2, fibres.shape[0], len(wavelength)), np.float32)
    for arm, axis in zip(arms, axes, strict=True):
        flux, weight = hdus[f"{arm}_FLUX"].image(), hdus[f"{arm}_IVAR"].image()
        good = np.isfinite(flux) & (weight > 0)
        if f"{arm}_MASK" in hdus:
            good &= hdus[f"{arm}_MASK"].image() == 0
        at = np.searchsorted(wavelength, axis)
        total[:, at] += np.where(good, flux, 0) * np.where(good, weight, 0)
        ivar[:, at] += np.where(good, weight, 0)
    names = {"id": "targetid", "ra": "target_ra", "dec": "target_dec", "objtype": "objtype"}
    about = {name: _cells(fibres, column) for name, column in names.items() if column in fibres.columns}
    return assemble(source, "DESI", wavelength, about, flux=total / np.where(ivar > 0, ivar, 1), ivar=ivar)
