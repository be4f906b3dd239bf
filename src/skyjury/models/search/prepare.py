"""Turning files of spectra into features: the slow step, done once and in parallel."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from skyjury.errors import InputError
from skyjury.features.spectra.compact import SpectrumFeatures, fit_spectrum_features
from skyjury.features.spectra.grid import Binned, Grid, choose_grid, join
from skyjury.features.spectra.indices import Windows
from skyjury.io.arrow import concatenate, from_numpy, standardise
from skyjury.io.spectra import Spectra, read_spectra
from skyjury.io.spectra.files import stem
from skyjury.io.spectra.folders import Piece, SpectrumFiles
from skyjury.learning.blocks import chunks
from skyjury.learning.parallel import cores, run_all
from skyjury.learning.scaling import thin
from skyjury.run.cluster import share
from skyjury.run.stream import Progress

SAMPLE = 4000
"""Spectra from which the components are learnt. Up to five times as many are held, and so read only once."""
TASK = 500
"""Spectra in a task, unless one piece has more."""
BLOCK = 128
"""Spectra worked on at a time, which keeps them in the processor's cache."""


class Recipe(NamedTuple):
    """The options that change an archive's features."""

    rest_frame: bool
    wavelengths: tuple[float, float] | None
    indices: Mapping[str, Windows]


class Prepared(NamedTuple):
    features: SpectrumFeatures
    table: pa.Table
    """What the files tell about each spectrum, and the columns of `OWN`."""
    skipped: dict[str, str]


OWN = ["_place", "_values", "_coverage", "_clarity"]
"""A spectrum's row in its file, then the three results of `SpectrumFeatures.transform`."""


class Loaded(NamedTuple):
    about: list[pa.Table]
    binned: list[Binned]
    skipped: dict[str, str]


class Measured(NamedTuple):
    about: list[pa.Table]
    results: Sequence[tuple[np.ndarray, ...]]
    """Of `SpectrumFeatures.transform`, for each block of spectra."""
    skipped: dict[str, str]


def prepare(
    files: SpectrumFiles, recipe: Recipe, executor: Executor | None, progress: Progress | None
) -> Prepared:
    """Learn the features from a sample of the archive, then measure them in all of it."""
    pieces = list(files.pieces())
    grid = choose_grid(first_look(pieces), recipe.rest_frame, recipe.wavelengths)
    whole = sum(piece.size for piece in pieces) <= 5 * SAMPLE
    sample = list(_each(partial(load, grid), pieces if whole else _thinned(pieces, SAMPLE), executor))
    binned = join([part for loaded in sample for part in loaded.binned])
    binned = Binned(*(thin(part, SAMPLE + TASK) for part in binned))
    features = fit_spectrum_features(grid, binned, recipe.indices)
    if whole:
        return collect(features, run_all([partial(measure, features, loaded) for loaded in sample]), progress)
    return collect(features, _each(partial(_load_and_measure, features), pieces, executor), progress)


def first_look(pieces: list[Piece]) -> list[Spectra]:
    """A few readable spectra from all through the archive."""
    found, errors = [], []
    for piece in _thinned(pieces, 48):
        try:
            found.append(read_spectra(piece.path, piece.rows))
        except InputError as error:
            errors.append(error)
    if not found:
        raise errors[0]
    return found


def _thinned(pieces: list[Piece], count: int) -> list[Piece]:
    """About `count` spectra, evenly spread over at least 32 pieces if there are so many."""
    wanted = max(32, count * len(pieces) // max(sum(piece.size for piece in pieces), 1))
    kept = [pieces[i] for i in np.unique(np.linspace(0, len(pieces) - 1, wanted).astype(int))]
    step = max(sum(piece.size for piece in kept) // count, 1)
    return [Piece(path, slice(rows.start, rows.stop, step), -(-n // step)) for path, rows, n in kept]


def _each(function: Callable[[list[Piece]], Any], pieces: list[Piece], executor: Executor | None) -> Iterator:
    """`function` on runs of pieces, in order: on the executor, or else in processes if they would pay."""
    before = np.cumsum([0] + [piece.size for piece in pieces]).tolist()
    tasks = [[pieces[i] for i in run] for _, run in groupby(range(len(pieces)), lambda i: before[i] // TASK)]
    if executor is not None:
        return executor.map(share(executor, function), tasks)
    if cores() == 1 or len(tasks) < 4:
        return map(function, tasks)
    from joblib import Parallel, delayed  # unlike multiprocessing, it does not run the user's script again

    return Parallel(cores(), return_as="generator", max_nbytes=None)(
        delayed(function)(task) for task in tasks
    )


def load(grid: Grid, pieces: Sequence[Piece]) -> Loaded:
    """Read and resample. An unreadable file is noted and passed over."""
    told, binned, skipped = [], [], {}
    for path, rows, _ in pieces:
        try:
            spectra = read_spectra(path, rows)
        except InputError as error:
            if rows.stop is not None:  # to drop part of a file would renumber the rest of it
                raise
            skipped[path] = str(error)
            continue
        parts = [grid.resample(spectra[block]) for block in chunks(len(spectra), BLOCK)]
        binned += parts
        if parts:
            snr = np.concatenate([part.snr for part in parts])
            place = (rows.start or 0) + (rows.step or 1) * np.arange(len(spectra))
            told.append({"snr": snr} | spectra.about | {"file": [path] * len(spectra), "_place": place})
    return Loaded([_table(list(run)) for _, run in groupby(told, _kinds)], binned, skipped)


def _kinds(about: dict[str, Any]) -> list[tuple[str, type]]:
    return [(name, type(values[0])) for name, values in about.items()]


def _table(told: list[dict[str, Any]]) -> pa.Table:
    return standardise(
        pa.table({name: from_numpy(np.concatenate([t[name] for t in told])) for name in told[0]})
    )


def measure(features: SpectrumFeatures, loaded: Loaded) -> Measured:
    if not loaded.binned:
        return Measured([], [], loaded.skipped)
    binned = join(loaded.binned)
    results = [features.transform(binned.take(rows)) for rows in chunks(len(binned.flux), BLOCK)]
    return Measured(loaded.about, results, loaded.skipped)


def _load_and_measure(features: SpectrumFeatures, pieces: list[Piece]) -> Measured:
    return measure(features, load(features.grid, pieces))


def collect(features: SpectrumFeatures, parts: Iterable[Measured], progress: Progress | None) -> Prepared:
    """The parts end to end. A bytearray grows in place, where concatenating would hold the features twice."""
    about: list[pa.Table] = []
    skipped: dict[str, str] = {}
    columns = [bytearray() for _ in OWN[1:]]
    for part in parts:
        about += part.about
        skipped |= part.skipped
        for results in part.results:
            for column, values in zip(columns, results, strict=True):
                column += values.astype(np.float32).tobytes()
        if progress:
            progress(sum(map(len, part.about)))
    table = _distinct_ids(_stack(about)).combine_chunks()
    for name, column in zip(OWN[1:], columns, strict=True):
        values = np.frombuffer(column, np.float32).reshape(len(table), -1)
        table = table.append_column(name, from_numpy(values))
    return Prepared(features, table, skipped)


def _stack(tables: list[pa.Table]) -> pa.Table:
    """Tables end to end, with gaps in the columns that some lack."""
    kinds = {field.name: field.type for table in tables for field in table.schema}

    def filled(table: pa.Table) -> pa.Table:
        has = set(table.column_names)
        return pa.table(
            {n: table[n] if n in has else pa.nulls(len(table), kind) for n, kind in kinds.items()}
        )

    return concatenate(list(map(filled, tables)))


def _distinct_ids(table: pa.Table) -> pa.Table:
    """Where files in different folders share a name, their ids are their paths below the common folder."""
    if "id" not in table.column_names or len(table["id"].unique()) == len(table):
        return table
    paths, ids = table["file"].to_pylist(), table["id"].to_pylist()
    root = len(os.path.commonpath(paths)) + 1
    named = [id == stem(path.rpartition(os.sep)[2]) for id, path in zip(ids, paths, strict=True)]
    if not any(named):
        return table
    ids = [stem(path[root:]) if own else id for id, path, own in zip(ids, paths, named, strict=True)]
    return table.set_column(table.column_names.index("id"), "id", pa.array(ids))
