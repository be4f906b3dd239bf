"""FITS binary tables. astropy reads and writes the headers; the rows pass through in pieces."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from astropy.io import fits

from skyjury.errors import InputError
from skyjury.io.arrow import describe, detail, from_numpy
from skyjury.io.formats.base import MemoryReader, Reader, choose_table, open_bytes, piece_bytes, read_whole
from skyjury.io.formats.records import NULL_INTEGER, Records, pack
from skyjury.io.frames import to_arrow
from skyjury.io.spool import Spool

BLOCK_BYTES = 2880
MAX_FITS_COLUMNS = 999
# FITS has unsigned bytes and signed wider integers. The other kinds are stored with the top bit flipped.
_CODES = {"u1": "B", "i2": "I", "i4": "J", "i8": "K", "f4": "E", "f8": "D", "b1": "L"}
_SHIFTED = {"i1": ("u1", -(2**7)), "u2": ("i2", 2**15), "u4": ("i4", 2**31), "u8": ("i8", 2**63)}


def open_fits(path: Path, table: str | None) -> Reader:
    with warnings.catch_warnings(action="ignore"), fits.open(path, memmap=False) as hdus:
        tables = {i: hdu for i, hdu in enumerate(hdus) if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)}
        notes: list[str] = []
        if table is not None and table.isdecimal() and int(table) in tables:  # the extension's number
            chosen = [tables[int(table)]]
        else:
            groups: dict[str, list] = {}
            for i, hdu in tables.items():
                # SExtractor writes a header table and an object table for each chip of a mosaic.
                if hdu.name == "LDAC_OBJECTS":
                    groups.setdefault(hdu.name, []).append(hdu)
                elif hdu.name != "LDAC_IMHEAD":
                    groups[hdu.name if hdu.name and hdu.name not in groups else str(i)] = [hdu]
            if table is not None and table.isdecimal():
                raise InputError(f"Extension {table} of {path} is no table. It holds {', '.join(groups)}.")
            index, notes = choose_table(path, list(groups), table)
            chosen = list(groups.values())[index]
        if isinstance(chosen[0], fits.TableHDU):
            from astropy.table import Table

            read_whole(path, "FITS ASCII tables", open_bytes)
            return MemoryReader(to_arrow(Table.read(chosen[0])), notes)
        return FitsReader(path, chosen, notes)


@dataclass
class _Stored:
    """How a column's values are stored: value = zero + scale * stored, unless stored is `null`."""

    code: str
    repeat: int
    null: int | None
    scale: float
    zero: float

    def decode(self, raw: np.ndarray) -> pa.Array:
        if self.code == "L":
            return from_numpy(raw == ord("T"), raw == 0)
        if self.code == "X":
            return from_numpy(np.unpackbits(raw.reshape(len(raw), -(-self.repeat // 8)), 1, self.repeat) > 0)
        mask = raw == self.null if self.null is not None and raw.dtype.kind in "iu" else None
        if raw.dtype.kind == "S" or (self.scale, self.zero) == (1, 0):
            return from_numpy(raw, mask)
        for kind, stored in _SHIFTED.items():
            if stored == (raw.dtype.str[1:], self.zero) and self.scale == 1:
                return from_numpy(raw.astype(kind) ^ np.array(self.zero, kind), mask)
        return from_numpy(self.zero + self.scale * raw.astype(np.float64), mask)


class FitsReader:
    def __init__(self, path: Path, hdus: list[Any], notes: list[str]) -> None:
        self.path = path
        self.notes = notes
        header, columns = hdus[0].header, hdus[0].columns
        self._dtype = columns.dtype.newbyteorder(">")
        self._spans = [(hdu.fileinfo()["datLoc"], hdu.header["NAXIS2"]) for hdu in hdus]
        self.rows: int | None = sum(rows for _, rows in self._spans)
        if any(hdu.header["NAXIS1"] != self._dtype.itemsize for hdu in hdus):
            raise ValueError("its columns do not add up to the width of a row")
        end = self._spans[-1][0] + self._spans[-1][1] * self._dtype.itemsize
        if path.suffix.lower() != ".gz" and path.stat().st_size < end:
            raise EOFError("it ends before its last row")
        self._stored, fields, none = {}, [], np.empty(0, self._dtype)
        for i, column in enumerate(columns, 1):
            code, name = column.format.format, column.name
            if code in "PQ":
                self.notes.append(
                    f"Column '{name}' of {path.name} has arrays of varying length and is not read."
                )
                continue
            stored = _Stored(code, column.format.repeat, column.null, column.bscale or 1, column.bzero or 0)
            description = header.get(f"TCOMM{i}") or header.comments[f"TTYPE{i}"]
            fields.append(describe(name, stored.decode(none[name]).type, column.unit, description))
            self._stored[name] = stored
        self.schema = pa.schema(fields)

    def pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        width = self._dtype.itemsize
        step = 1 + piece_bytes(len(columns)) // width
        with open_bytes(self.path) as stream:
            for offset, rows in self._spans:
                stream.seek(offset)
                for start in range(0, rows, step):
                    count = min(step, rows - start)
                    raw = np.frombuffer(stream.read(count * width), self._dtype, count)
                    yield pa.table({name: self._stored[name].decode(raw[name]) for name in columns})


def _ascii(text: str) -> str:
    """Headers allow printable ASCII only."""
    return "".join(c if " " <= c <= "~" else c.encode("unicode_escape").decode() for c in text)


def write_fits(path: Path, spool: Spool, provenance: dict[str, str]) -> None:
    if len(spool.schema) > MAX_FITS_COLUMNS:
        raise InputError(f"A FITS table holds at most {MAX_FITS_COLUMNS} columns. Write .parquet instead.")
    records = Records(spool)
    header = fits.BinTableHDU(name="CATALOG").header
    layout, zeros = [], {}
    for i, field in enumerate(spool.schema, 1):
        dtype = records.dtype[field.name]
        kind, zero = _SHIFTED.get(dtype.base.str[1:], (dtype.base.str[1:], 0))
        cards = {
            "TTYPE": _ascii(field.name),
            "TFORM": f"{dtype.itemsize}A"
            if dtype.kind == "S"
            else "".join(map(str, dtype.shape)) + _CODES[kind],
            "TUNIT": _ascii(detail(field, "unit")),
            "TCOMM": _ascii(detail(field, "description")),
            "TNULL": NULL_INTEGER if field.name in records.nullable else None,
            "TZERO": zero,
        }
        header.extend((f"{key}{i}", value) for key, value in cards.items() if value)
        layout.append((field.name, "u1" if kind == "b1" else f">{kind}", dtype.shape))
        zeros[field.name] = zero
    row = np.dtype(layout)
    header.update(NAXIS1=row.itemsize, NAXIS2=spool.rows, TFIELDS=len(layout))
    for key, value in provenance.items():
        # CHECKSUM and the like have a meaning of their own in FITS, hence the prefix.
        header[f"HIERARCH SKYJURY {_ascii(key).upper()}"] = _ascii(value)
    with path.open("wb") as file:
        file.write((fits.PrimaryHDU().header.tostring() + header.tostring()).encode())
        for columns in records.columns():
            for name, values in columns.items():
                if values.dtype == bool:
                    columns[name] = np.where(values, ord("T"), ord("F"))
                elif zeros[name]:
                    columns[name] = values ^ np.array(zeros[name], values.dtype)
            file.write(pack(columns, row).data)
        file.write(bytes(-file.tell() % BLOCK_BYTES))
