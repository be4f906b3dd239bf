"""The instruments whose images specutils knows: 2dFGRS, 6dFGS, GAMA, GALAH, AAOmega, OzDES, MaNGA, ..."""

from pathlib import Path

import numpy as np
from astropy.io import fits, registry
from specutils import Spectrum, SpectrumList

from skyjury.io.spectra.base import Spectra, assemble
from skyjury.io.spectra.names import about_object
from skyjury.io.spectra.units import UnreadableSpectrum, in_angstrom

# These claim files of any instrument, and assume what those do not state.
_GENERAL = {"tabular-fits", "wcs1d-fits", "iraf", "Cube", "JWST x1d MIRI MRS"}
# Loaders that also return a sky, or the arms of a joined spectrum, without saying so.
_SCIENCE = {"2SLAQ-LRG": slice(0, 1), "6dFGS-combined": slice(2, 3)}
_NOISE = {"std": "error", "var": "variance", "ivar": "ivar"}


def read_with_specutils(hdus: fits.HDUList, path: Path) -> list[Spectra] | None:
    """None if specutils takes the file for no particular instrument's."""
    formats = registry.identify_format("read", SpectrumList, str(path), None, (hdus,), {})
    if not (known := [name for name in formats if name not in _GENERAL]):
        return None
    every = list(SpectrumList.read(str(path), format=known[0]))
    wanted = every[_SCIENCE.get(known[0], slice(None))]
    combined = [one for one in wanted if one.meta.get("purpose") == "combined"]
    wanted = combined or [one for one in wanted if one.meta.get("purpose", "reduced") == "reduced"]
    used = set(map(id, wanted))
    unread = sorted({str(one.meta.get("purpose", "sky or arm")) for one in every if id(one) not in used})
    notes = [f"Its other spectra are not read: {', '.join(unread)}."] if unread else []
    return [_convert(one, known[0], path).noting(*notes) for one in wanted]


def _convert(spectrum: Spectrum, layout: str, path: Path) -> Spectra:
    if spectrum.flux.ndim > 2:
        raise UnreadableSpectrum(f"{path} is a cube. Extract its spectra, and save them as rows.")
    arrays = {"flux": spectrum.flux.value}
    if spectrum.uncertainty is not None and spectrum.uncertainty.uncertainty_type in _NOISE:
        arrays[_NOISE[spectrum.uncertainty.uncertainty_type]] = spectrum.uncertainty.array
    if layout == "GALAH" and "error" in arrays:  # a fraction of the flux, which specutils takes as a flux
        arrays["error"] = arrays["error"] * np.abs(arrays["flux"])
    if spectrum.mask is not None:
        arrays["mask"] = np.asarray(spectrum.mask)
    arrays = {part: np.moveaxis(v, spectrum.spectral_axis_index, -1) for part, v in arrays.items()}
    axis, _ = in_angstrom(spectrum.spectral_axis.value, str(spectrum.spectral_axis.unit), path)
    about = about_object(spectrum.meta.get("header", {}).get) if spectrum.flux.ndim == 1 else {}
    return assemble(path, layout, axis, about, unit=str(spectrum.flux.unit), notes=(), **arrays)
