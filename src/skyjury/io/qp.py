"""Redshift densities as a qp ensemble, the format that RAIL reads, written with h5py alone."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa

from skyjury.io.atomic import atomic_path
from skyjury.io.columns import vectors
from skyjury.io.formats.hdf5 import Sink, column_attributes, create_hdf5
from skyjury.io.formats.records import Records
from skyjury.io.spool import Spool

# For each column of ours: qp's name for the representation, for its axis and for its values.
_LAYOUTS = {"pdf": (b"interp", "xvals", "yvals"), "quantiles": (b"quant", "quants", "locs")}


class QpWriter:
    """Takes tables whose `column` is the data. Their other columns become qp's ancillary data."""

    def __init__(self, file: h5py.File, sink: Sink, spool: Spool, column: str, axis: np.ndarray) -> None:
        self._file, self._sink, self._spool, self._column = file, sink, spool, column
        kind, axis_name, values_name = _LAYOUTS[column]
        file["meta/pdf_name"] = np.array([kind])
        file["meta/pdf_version"] = np.zeros(1, np.int64)
        file[f"meta/{axis_name}"] = np.asarray(axis, np.float64)[None]
        width = len(axis)
        self._values = file.create_dataset(
            f"data/{values_name}", (0, width), np.float32, maxshape=(None, width), chunks=(256, width)
        )

    def write(self, table: pa.Table) -> None:
        start = len(self._values)
        self._values.resize(start + len(table), axis=0)
        self._values[start:] = vectors(table[self._column], np.float32)
        self._sink.check()
        ancillary = table.drop_columns(self._column)
        if "z_mode" in table.column_names and "zmode" not in table.column_names:
            ancillary = ancillary.append_column(table.field("z_mode").with_name("zmode"), table["z_mode"])
        self._spool.write(ancillary)

    def finish(self) -> None:
        if not self._spool.schema:
            return
        records = Records(self._spool)
        group, datasets = self._file.create_group("ancil", track_order=True), {}
        for field in self._spool.schema:
            dtype = records.dtype[field.name]
            name = field.name.replace("/", "_")  # a slash would start a group
            datasets[field.name] = group.create_dataset(name, (self._spool.rows, *dtype.shape), dtype.base)
            datasets[field.name].attrs.update(column_attributes(field, records))
        start = 0
        for columns in records.columns():
            for name, values in columns.items():
                datasets[name][start : start + len(values)] = values
            start += len(values)


@contextmanager
def open_qp_writer(
    path: str | Path,
    *,
    grid: np.ndarray | None = None,
    levels: np.ndarray | None = None,
    overwrite: bool = False,
    provenance: dict[str, str] | None = None,
) -> Iterator[QpWriter]:
    """A writer of densities at the redshifts `grid`, or of quantiles at `levels`.

    The tables written hold the vector column `pdf` or `quantiles`. Levels must include 0 and 1, or qp
    extrapolates to negative redshifts.
    """
    if grid is not None and levels is None:
        column, axis = "pdf", grid
    elif grid is None and levels is not None and (levels[0], levels[-1]) == (0, 1):
        column, axis = "quantiles", levels
    else:
        raise ValueError("Give either a grid, or levels that run from 0 to 1.")
    with (
        atomic_path(path, overwrite=overwrite) as temporary,
        tempfile.TemporaryFile(dir=temporary.parent) as scratch,
        create_hdf5(temporary, provenance or {}) as (file, sink),
    ):
        writer = QpWriter(file, sink, Spool(scratch), column, axis)
        yield writer
        writer.finish()
