"""Reading and writing catalogues: time beside the underlying library, and memory against size.

Usage: python benchmarks/reading.py [speed] [memory] [writing] [--quick]
"""

import sys

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from astropy.table import Table
from harness import WORK, measure, publish, timed

from skyjury.io.catalog import open_catalog
from skyjury.io.writers import open_writer, write_table

MILLION = 50_000 if "--quick" in sys.argv else 1_000_000
STREAMED = ["parquet", "fits", "hdf5", "csv"]
COPY = """
import sys
from skyjury.io.catalog import open_catalog
from skyjury.io.writers import open_writer
with open_writer(sys.argv[2], overwrite=True) as writer:
    for batch in open_catalog(sys.argv[1]).batches():
        writer.write(batch)
"""


def survey(rows):
    values = np.random.default_rng(0).uniform(15, 25, (12, rows)).astype(np.float32)
    return pa.table({"id": 2**60 + np.arange(rows), **{f"x{i}": column for i, column in enumerate(values)}})


def native(table):
    """The columns as contiguous arrays in this machine's byte order: FITS and HDF5 store rows."""
    return [
        np.ascontiguousarray(table[name], table.dtype[name].newbyteorder("=")) for name in table.dtype.names
    ]


def read_hdf5(path):
    with h5py.File(path) as file:
        return native(file["catalog"][:])


LIBRARIES = {
    "parquet": ("pyarrow.parquet.read_table", pyarrow.parquet.read_table),
    "fits": ("astropy Table.read", lambda path: native(Table.read(path))),
    "hdf5": ("h5py", read_hdf5),
    "csv": ("pyarrow.csv.read_csv", pyarrow.csv.read_csv),
    "csv, with a column of quoted names": ("pyarrow.csv.read_csv", pyarrow.csv.read_csv),
}


def best(function, *arguments):
    return min(timed(function, *arguments)[1] for _ in range(5))


def speed():
    rows = []
    for form, (name, library) in LIBRARIES.items():
        suffix, _, named = form.partition(",")
        path, table = WORK / f"reading.{suffix}", survey(2 * MILLION)
        if named:
            table = table.append_column("name", pa.array([f"J{i:07}+0012" for i in range(len(table))]))
        write_table(path, table, overwrite=True)
        theirs, ours = best(library, path), best(lambda path: open_catalog(path).read(), path)
        rows.append([form, f"`{name}`", f"{theirs:.3f}", f"{ours:.3f}", f"{ours / theirs:.2f}"])
        path.unlink()
    publish("reading-speed", ["Format", "Library", "Library (s)", "skyjury (s)", "Ratio"], rows)


def memory():
    rows, table = [], survey(MILLION)
    for suffix in STREAMED:
        source, copy, peaks = WORK / f"reading.{suffix}", WORK / f"copy.{suffix}", []
        for repeats in (1, 10):
            with open_writer(source, overwrite=True) as writer:
                for _ in range(repeats):
                    writer.write(table)
            peaks.append(measure(sys.executable, "-c", COPY, source, copy)[1])
        rows.append([suffix, *(f"{1000 * peak:.0f}" for peak in peaks)])
        source.unlink()
        copy.unlink()
    publish("reading-memory", ["Format", "1 million rows (MB)", "10 million rows (MB)"], rows)


def writing():
    rows, table = [], survey(MILLION)
    for suffix in [*STREAMED, "ecsv", "vot"]:
        path = WORK / f"writing.{suffix}"
        seconds = min(timed(write_table, path, table, overwrite=True)[1] for _ in range(2))
        rows.append([suffix, f"{len(table) / seconds:,.0f}", f"{path.stat().st_size / len(table):.0f}"])
        path.unlink()
    publish("writing-speed", ["Format", "Rows a second", "Bytes a row"], rows)


if __name__ == "__main__":
    for section in (speed, memory, writing):
        if section.__name__ in sys.argv or not set(sys.argv[1:]) - {"--quick"}:
            section()
