"""Filters by name: where each lies in wavelength, and how much Galactic dust dims it."""

import re

import numpy as np

# Typical central wavelengths in angstrom. They order bands, so a few per cent between surveys is harmless.
WAVELENGTHS = {
    "fuv": 1530, "nuv": 2310, "u": 3590, "b": 4400, "g": 4750, "bp": 5110, "v": 5500, "r": 6220, "vis": 7100,
    "i": 7600, "rp": 7770, "z": 8950, "y": 9800, "j": 12480, "h": 16590, "ks": 21500, "k": 21900,
    "w1": 33700, "w2": 46200, "w3": 120800, "w4": 221900, "ch1": 35500, "ch2": 44900, "ch3": 57300,
    "ch4": 78700, "irac1": 35500, "irac2": 44900, "irac3": 57300, "irac4": 78700,
}  # fmt: skip
NUMBERED = r"f\d{3,4}(?:w2?|m|n|lp)|[in][ab]\d{3,4}|j0\d{3}"
FILTER = "|".join([NUMBERED, *sorted(WAVELENGTHS, key=len, reverse=True)])
SURVEY = (
    "lsst|roman|euclid|sdss|des|decam|hsc|sc|subaru|ps1|vista|uvista|ukidss|cfht|wise|galex|2mass|gaia|acs"
    "|wfc3|irim|irac"
)

# A / E(B-V) on the scale of the SFD map, for R_V = 3.1: Schlafly and Finkbeiner 2011 from u to K.
_DUST = {
    1530: 7.0, 2310: 7.0, 3590: 4.239, 4720: 3.303, 6170: 2.285, 7480: 1.698, 8920: 1.263, 9700: 1.088,
    12480: 0.709, 16590: 0.449, 21900: 0.302, 33700: 0.184, 46200: 0.113, 120800: 0.024, 221900: 0.009,
}  # fmt: skip


def wavelength(label: str) -> float | None:
    """The central wavelength in angstrom of a filter such as `g`, `f814w` or `hsc/gHSC.pb`, if known."""
    for word in re.split(r"[^a-z0-9]+", label.lower().rpartition("/")[2]):
        if match := re.fullmatch(f"(?:{SURVEY})?({FILTER})(?:{SURVEY})?", word):
            return float(WAVELENGTHS.get(match[1]) or _numbered(match[1]))
    return None


def _numbered(name: str) -> int:
    """Filters that carry their wavelength: in nanometres, or for infrared ones in hundredths of a micron."""
    number = int(re.findall(r"\d+", name)[0])
    webb = re.fullmatch(
        r"f(2[0-9]0|277|322|356|444|560|770|\d{4})w2?|f(2[15]0|3[036][05]|4[138]0|460)m", name
    )
    return number * (100 if number < 200 or webb else 10)


def reddening(wavelength: float) -> float:
    """Magnitudes of extinction per unit of E(B-V) at a wavelength in angstrom."""
    return float(np.exp(np.interp(np.log(wavelength), np.log(list(_DUST)), np.log(list(_DUST.values())))))
