"""Reading and writing catalogues beside the underlying library, memory against size, and making features.

Usage: python benchmarks/reading.py [reading] [writing] [memory] [unneeded] [unlabelled] [features] [--quick]
"""

import gzip
import sys
from functools import partial

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import scipy.spatial  # noqa: F401  (so that no timing includes its import)
from astropy.table import Table
from harness import WORK, measure, publish, skyjury, timed

from skyjury.features.photometry import choose_photometry
from skyjury.features.tabular import choose_features
from skyjury.io.catalog import open_catalog
from skyjury.io.frames import to_astropy
from skyjury.io.labels import join_labels
from skyjury.io.writers import open_writer, write_table

MILLION = 20_000 if "--quick" in sys.argv else 1_000_000
COPY = """
import sys
from skyjury.io.catalog import open_catalog
from skyjury.io.writers import open_writer
with open_writer(sys.argv[2], overwrite=True) as writer:
    for batch in open_catalog(sys.argv[1]).batches():
        writer.write(batch)
"""


def survey(rows, bands=6):
    rng = np.random.default_rng(0)
    columns = {"id": 2**60 + np.arange(rows)}
    for band in range(400, 400 + bands):
        columns[f"mag_nb{band}"] = rng.uniform(15, 25, rows).astype(np.float32)
        columns[f"mag_err_nb{band}"] = rng.uniform(0.01, 0.3, rows).astype(np.float32)
    return pa.table(columns)


def native(table):
    """The columns as contiguous arrays in this machine's byte order: FITS and HDF5 store rows."""
    dtype = table.dtype.newbyteorder("=")
    return [np.ascontiguousarray(table[name], dtype[name]) for name in dtype.names]


def read_hdf5(path):
    with h5py.File(path) as file:
        return native(file["catalog"][:])


READERS = {
    "parquet": ("pyarrow", pyarrow.parquet.read_table),
    "fits": ("astropy", lambda path: native(Table.read(path))),
    "fits.gz": ("astropy", lambda path: native(Table.read(path))),
    "hdf5": ("h5py", read_hdf5),
    "csv": ("pyarrow", pyarrow.csv.read_csv),
    "csv.gz": ("pyarrow", pyarrow.csv.read_csv),
    "txt": ("pandas", partial(pd.read_csv, sep=r"\s+")),
    "ecsv": ("astropy over pyarrow", partial(Table.read, format="ecsv", engine="pyarrow")),
    "vot": ("astropy", Table.read),
}


def best(function, *arguments, **options):
    """The seconds of the quickest of up to five calls; fewer once two seconds are spent."""
    seconds = []
    while len(seconds) < 5 and sum(seconds) < 2:
        seconds.append(timed(function, *arguments, **options)[1])
    return min(seconds)


def saved(table, suffix):
    plain = WORK / f"reading.{suffix.removesuffix('.gz').replace('txt', 'tsv')}"
    write_table(plain, table, overwrite=True)
    content = plain.read_bytes()
    plain.unlink()
    content = content.replace(b"\t", b"   ") if suffix == "txt" else content
    path = WORK / f"reading.{suffix}"
    path.write_bytes(gzip.compress(content, 1) if suffix.endswith(".gz") else content)
    return path


def reading():
    long = survey(MILLION)
    named = long.append_column("name", pa.array([f"J{i:07}+0012" for i in range(len(long))]))
    cases = [("long", long[: MILLION // 10] if suffix == "vot" else long, suffix) for suffix in READERS]
    cases += [("with names", named, suffix) for suffix in ("parquet", "fits", "csv")]
    cases += [("wide", survey(MILLION // 25, 450), suffix) for suffix in ("parquet", "fits", "hdf5", "csv")]
    rows = []
    for shape, table, suffix in cases:
        path, (library, read) = saved(table, suffix), READERS[suffix]
        theirs, ours = best(read, path), best(lambda path: open_catalog(path).read(), path)
        rows.append([shape, suffix, library, f"{theirs:.3f}", f"{ours:.3f}", f"{ours / theirs:.2f}"])
        path.unlink()
    publish("reading-speed", ["Table", "Format", "Library", "Library (s)", "skyjury (s)", "Ratio"], rows)


def writing():
    def astropy(table, **options):
        return partial(to_astropy(table).write, overwrite=True, **options)

    long, short = survey(MILLION), survey(MILLION // 10)
    cases = {
        "parquet": (long, "pyarrow", partial(pyarrow.parquet.write_table, long)),
        "fits": (long, "astropy", astropy(long)),
        "hdf5": (long, "astropy", astropy(long, path="catalog")),
        "csv": (long, "pyarrow", partial(pyarrow.csv.write_csv, long)),
        "ecsv": (short, "astropy", astropy(short)),
        "vot": (short, "astropy", astropy(short, format="votable")),
    }
    rows = []
    for suffix, (table, library, write) in cases.items():
        path = WORK / f"writing.{suffix}"
        seconds = best(write, str(path)), best(write_table, path, table, overwrite=True)
        size = path.stat().st_size / len(table)
        rows.append([suffix, library, *(f"{len(table) / s:,.0f}" for s in seconds), f"{size:.0f}"])
        path.unlink()
    header = ["Format", "Library", "Library (rows/s)", "skyjury (rows/s)", "Bytes a row"]
    publish("writing-speed", header, rows)


def memory():
    rows, table = [], survey(MILLION)
    for suffix in ("parquet", "fits", "hdf5", "csv"):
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


def unneeded():
    rng, rows = np.random.default_rng(0), MILLION // 5
    table = survey(rows, 3)
    y = table["mag_nb400"].to_numpy() + rng.normal(size=rows)
    table = table.append_column("y", pa.array(y, mask=np.arange(rows) >= 200))
    source, model, results = WORK / "unneeded.parquet", WORK / "unneeded.skyjury", []
    for extra in (0, 1000):
        others = {f"other{i}": table["mag_nb402"] for i in range(extra)}
        write_table(
            source,
            pa.table(dict(zip(table.column_names, table.columns, strict=True)) | others),
            overwrite=True,
        )
        options = "--where", "id % 2 == 0", "--target", "y", "--features", "mag_nb400,mag_nb401"
        fit = skyjury("fit", "regress", source, *options, "-o", model, "--overwrite")
        evaluate = skyjury("evaluate", model, source)
        results.append([f"{extra:,}", *(f"{1000 * peak:.0f}" for _, peak in (fit, evaluate))])
    source.unlink()
    publish("unneeded-memory", ["Unneeded columns", "`fit` (MB)", "`evaluate` (MB)"], results)


def unlabelled():
    source, labels, model = (WORK / f"unlabelled{end}" for end in (".parquet", "-labels.parquet", ".skyjury"))
    table, peaks = survey(MILLION), {}
    features = "--features", ",".join(table.column_names[1::2])
    for repeats in (1, 10):
        rng, known = np.random.default_rng(0), []
        with open_writer(source, overwrite=True) as writer:
            for start in range(0, repeats * MILLION, MILLION):
                places = start + np.arange(MILLION)
                y = table["mag_nb400"].to_numpy() + rng.normal(size=MILLION)
                y = pa.array(y, mask=places % (repeats * MILLION // 200) > 0)
                ra, dec = rng.uniform(0, 60, (2, MILLION))
                part = table.set_column(0, "id", [places]).append_column("y", y)
                writer.write(part := part.append_column("ra", [ra]).append_column("dec", [dec]))
                known.append(part.drop_null())
        ways = {"a target that is mostly empty": [], "`--labels` by id": ["id"]}
        for way, keys in (ways | {"`--labels` by position": ["ra", "dec"]}).items():
            write_table(labels, pa.concat_tables(known).select([*keys, "y"]), overwrite=True)
            options = ["--target", "y", *features, *(["--labels", labels] if keys else [])]
            _, peak = skyjury("fit", "regress", source, *options, "-o", model, "--overwrite")
            peaks.setdefault(way, []).append(f"{1000 * peak:.0f}")
    source.unlink()
    rows = [[way, *found] for way, found in peaks.items()]
    publish("unlabelled-memory", ["The labels are", "1 million rows (MB)", "10 million rows (MB)"], rows)


def steps(table):
    """The seconds of each step from a table in memory to features."""
    rng = np.random.default_rng(1)
    sky = {"ra": rng.uniform(0, 360, len(table)), "dec": rng.uniform(-30, 30, len(table))}
    placed = pa.table(dict(zip(table.column_names, table.columns, strict=True)) | sky)
    labels = placed.take(rng.permutation(len(table))[::2]).rename_columns({"mag_nb400": "z"})
    photometry, columns = choose_photometry(table), choose_features(table)
    return {
        "From pandas": best(lambda frame: open_catalog(frame).read(), table.to_pandas()),
        "From astropy": best(lambda frame: open_catalog(frame).read(), to_astropy(table)),
        "`--where` on a magnitude and a colour": best(
            open_catalog(table, where="mag_nb401 < 22 and mag_nb400 - mag_nb401 > 0.2").read
        ),
        "`--labels` by id": best(join_labels, table, labels.select(["id", "z"])),
        "`--labels` by position": best(join_labels, placed, labels.select(["ra", "dec", "z"])),
        "Choosing the photometry": best(choose_photometry, table),
        "Reading the photometry": best(photometry.measure, table),
        "Choosing plain columns": best(choose_features, table),
        "Reading plain columns": best(columns.transform, table),
    }


def features():
    sizes = [(rows, bands) for rows in (100, MILLION) for bands in (5, 30)]
    seconds = [steps(survey(*size)) for size in sizes]
    rows = [[step, *(f"{1000 * one[step]:,.1f}" for one in seconds)] for step in seconds[0]]
    publish(
        "features-speed", ["Step (ms)", *(f"{rows:,} rows, {bands} bands" for rows, bands in sizes)], rows
    )


if __name__ == "__main__":
    for section in (reading, writing, memory, unneeded, unlabelled, features):
        if section.__name__ in sys.argv or not set(sys.argv[1:]) - {"--quick"}:
            section()
