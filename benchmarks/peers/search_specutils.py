"""Milliseconds to read each SDSS file of a folder, with specutils and with astropy alone."""

import json
import sys
import time
import warnings
from importlib.metadata import version
from pathlib import Path

from astropy.io import fits
from specutils import Spectrum

warnings.simplefilter("ignore")
paths = sorted(Path(sys.argv[1]).iterdir())[:500]


def milliseconds(read):
    read(paths[0])
    start = time.perf_counter()
    for path in paths:
        read(path)
    return 1000 * (time.perf_counter() - start) / len(paths)


found = {
    "specutils": milliseconds(lambda path: Spectrum.read(path, format="SDSS-III/IV spec")),
    "astropy": milliseconds(lambda path: fits.getdata(path, 1)["flux"].sum()),
}
print(json.dumps(found | {"version": version("specutils")}))
