"""Fast readers for SDSS, LAMOST and DESI, whose archives are millions of spectra."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from skyjury.io.spectra.base import About, Spectra, assemble
from skyjury.io.spectra.hdus import Content, Hdu, file_content, read_hdus
from skyjury.io.spectra.names import about_object, find_parts
from skyjury.io.spectra.segments import join_segments

SDSS_BAD = 1 << 18 | 1 << 22 | 1 << 23 | 1 << 24 | 1 << 25
"""FULLREJECT, NOSKY, BRIGHTSKY, NODATA and COMBINEREJ of SPPIXMASK.

Bits 0 to 15 describe the fibre. The other pixel bits are warnings, which the inverse variance allows for.
"""
_SDSS_FIT = {"redshift": "z", "zwarning": "zwarning", "class": "class", "subclass": "subclass"}
_REDROCK_FIT = {"redshift": "z", "zwarning": "zwarn", "class": "spectype", "subclass": "subtype"}
_FIBERMAP = {"id": "targetid", "ra": "target_ra", "dec": "target_dec", "objtype": "objtype"}
_COADD_ONLY = ("The coadded spectrum is read, and not its sky, model or single exposures.",)


def read_survey(content: Content, path: Path) -> Spectra | None:
    """None unless the content has the layout of one of the three surveys."""
    hdus = read_hdus(content)
    primary = next(hdus)
    if len(primary.shape) == 2 and primary.get("COEFF0") and primary.get("COEFF1"):
        return _image(primary, hdus, path)
    first = next(hdus, None)
    if first is None:
        return None
    if {"loglam", "flux", "ivar", "and_mask"} <= first.columns.keys() and first.column("flux").ndim == 1:
        return _sdss(primary, first, next(hdus, None), path)
    if primary.get("TELESCOP") == "LAMOST":
        return _lamost_tables(primary, [first, *hdus], path)
    if first.name == "FIBERMAP":
        return _desi(first, {hdu.name: hdu for hdu in hdus}, path)
    return None


def _columns(table: Hdu, names: dict[str, str]) -> dict[str, np.ndarray]:
    found = {name: table.column(column) for name, column in names.items() if column in table.columns}
    return {n: np.strings.strip(v.astype(str)) if v.dtype.kind == "S" else v for n, v in found.items()}


def _from_log(values: np.ndarray) -> np.ndarray:
    return np.exp(np.log(10) * values.astype(np.float64))


def _sdss(primary: Hdu, coadd: Hdu, fit: Hdu | None, path: Path) -> Spectra:
    """A `spec` file: a row per pixel, then a table of the pipeline's fit."""
    about = about_object(primary.get)
    if fit and fit.is_table and fit.shape[0] == 1:
        cells = {name: fit.column(own).item() for name, own in _SDSS_FIT.items() if own in fit.columns}
        about |= {name: [v.decode().strip() if isinstance(v, bytes) else v] for name, v in cells.items()}
    flux, ivar, bits = map(coadd.column, ("flux", "ivar", "and_mask"))
    wavelength, mask = _from_log(coadd.column("loglam")), bits & SDSS_BAD != 0
    return assemble(path, "SDSS", wavelength, about, flux=flux, ivar=ivar, mask=mask, notes=_COADD_ONLY)


def _image(primary: Hdu, rest: Iterator[Hdu], path: Path) -> Spectra | None:
    """SDSS's `spSpec` and `spPlate`, and LAMOST's earlier files, whose third row is not to be trusted."""
    rows, about, telescope = primary.image(), about_object(primary.get), str(primary.get("TELESCOP"))
    wavelength = 10 ** (primary.get("COEFF0") + primary.get("COEFF1") * np.arange(rows.shape[1]))
    if len(rows) >= 4 and primary.get("ARRAY3") == "ERROR":
        layout, arrays = "SDSS DR7", {"error": rows[2], "mask": rows[3].astype(np.int64) & SDSS_BAD != 0}
    elif len(rows) == 5 and not telescope.startswith("SDSS"):
        layout, arrays = "LAMOST image", {"ivar": rows[1], "mask": rows[3] != 0}
    elif telescope.startswith("SDSS") and len(plate := list(islice(rest, 5))) >= 2:
        about = {"id": [f"{path.name.partition('.')[0]}:{fibre + 1}" for fibre in range(len(rows))]}
        about |= _columns(plate[-1], {name: name for name in ("ra", "dec", "objtype")})
        ivar, mask = plate[0].image(), plate[1].image().astype(np.int64) & SDSS_BAD != 0
        return assemble(
            path, "SDSS plate", wavelength, about, flux=rows, ivar=ivar, mask=mask, notes=_COADD_ONLY
        )
    else:
        return None
    return assemble(path, layout, wavelength, about, flux=rows[0], unit="", notes=_COADD_ONLY, **arrays)


def _lamost_tables(primary: Hdu, tables: list[Hdu], path: Path) -> Spectra | None:
    """One coadd at low resolution; at medium resolution, a blue and a red one."""
    arms = []
    for table in tables:
        parts = find_parts(table.columns)
        if table.name.startswith("COADD") and {"wavelength", "flux", "ivar"} <= parts.keys():
            arrays = {part: table.column(name).ravel() for part, name in parts.items()}
            axis, mask = arrays["wavelength"], arrays["mask"] != 0 if "mask" in arrays else None
            axis = _from_log(axis) if parts["wavelength"] == "loglam" else axis.astype(np.float64)
            flux, ivar, about = arrays["flux"], arrays["ivar"], about_object(primary.get)
            arms.append(assemble(path, "LAMOST table", axis, about, flux=flux, ivar=ivar, mask=mask))
    return join_segments(arms).noting(*_COADD_ONLY) if arms else None


def _desi(fibres: Hdu, hdus: dict[str, Hdu], path: Path) -> Spectra | None:
    """A row per fibre, in arms that overlap on one grid."""
    arms = []
    for arm in (name.removesuffix("WAVELENGTH") for name in hdus if name.endswith("_WAVELENGTH")):
        axis, flux, ivar = (hdus[arm + part].image() for part in ("WAVELENGTH", "FLUX", "IVAR"))
        mask = hdus[f"{arm}MASK"].image() != 0 if f"{arm}MASK" in hdus else None
        arms.append(assemble(path, "DESI", axis.astype(np.float64), {}, flux=flux, ivar=ivar, mask=mask))
    if not arms:
        return None
    spectra = join_segments(arms)
    spectra.about = {**_columns(fibres, _FIBERMAP), **_redshifts(fibres.column("targetid"), path)}
    return spectra


def redrock_file(path: str) -> str | None:
    """The file beside a DESI coadd that holds its redshifts, if there is one."""
    if not (named := re.fullmatch(r"(.*[/\\])?(?:coadd|spectra)(-[^/\\]*?)?\.fits(\.gz)?", path)):
        return None
    names = (f"{named[1] or ''}{kind}{named[2] or ''}.fits" for kind in ("redrock", "zbest"))
    return next((name + end for name in names for end in ("", ".gz") if Path(name + end).is_file()), None)


def _redshifts(targets: np.ndarray, path: Path) -> About:
    if not (redrock := redrock_file(str(path))):
        return {}
    fit = next(hdu for hdu in read_hdus(file_content(Path(redrock))) if {"targetid", "z"} <= {*hdu.columns})
    places = {target: row for row, target in enumerate(fit.column("targetid").tolist())}
    rows = np.array([places.get(target, -1) for target in targets.tolist()])
    unfitted: dict[str, float | str] = {"redshift": np.nan, "zwarning": -1, "class": "", "subclass": ""}
    return {n: np.where(rows < 0, unfitted[n], v[rows]) for n, v in _columns(fit, _REDROCK_FIT).items()}
