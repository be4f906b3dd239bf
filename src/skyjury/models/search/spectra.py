"""Files of spectra as an archive to search."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from os import PathLike
from pathlib import Path

import numpy as np

from skyjury.errors import InputError, check_choice
from skyjury.features.spectra.compact import COMPLETE, COMPONENT_KINDS, LEAST_COVERAGE
from skyjury.features.spectra.grid import Binned, join, span
from skyjury.features.spectra.shared_lines import LEAST_HEIGHT, PEAK_WIDTHS, find_shared_lines, line_features
from skyjury.io.columns import find_column, vectors
from skyjury.io.frames import TableSource
from skyjury.io.positions import find_position
from skyjury.io.spectra import read_all_spectra
from skyjury.io.spectra.folders import SpectrumFiles, find_spectra
from skyjury.learning.scaling import thin
from skyjury.models.search.archive import Archive, Objects
from skyjury.models.search.cache import cache_file, recall, store
from skyjury.models.search.prepare import OWN, Recipe, collect, first_look, load, measure, prepare, told_notes
from skyjury.ranking.geometry import neighbour_whitening
from skyjury.ranking.reasons import Reason, shared_departures, strongest_runs
from skyjury.report.document import Block, Caution, Section
from skyjury.report.features_used import some
from skyjury.report.search.review import Curves
from skyjury.run.stream import Progress

MOST_REASONS = 5
BANDS_WEIGHT = 0.7
"""Against 1 for the features of the whole spectrum."""


class SpectrumArchive(Archive):
    """Prepared on first use, and recalled from the cache for as long as the files stay the same."""

    of_spectra = True

    def __init__(
        self,
        sources: Sequence[TableSource],
        files: SpectrumFiles,
        examples: Sequence[TableSource],
        *,
        recipe: Recipe,
        id: str | None,
        features: Sequence[str] | None,
        cache: str | PathLike[str] | None,
        executor: Executor | None,
        progress: Progress | None,
    ) -> None:
        self.name = files.name
        self._notes: list[Block] = []
        if not recipe.wavelengths:
            recipe = recipe._replace(wavelengths=self._shared_range(files, examples, recipe.rest_frame))
        path = cache_file(cache, [str(Path(str(source)).absolute()) for source in sources], recipe)
        if prepared := recall(path, files.fingerprint):
            self._notes.append(f"The features were reused from {path}.")
        else:
            why = (
                "The archive has changed, or skyjury has, so it was prepared again. " if path.exists() else ""
            )
            prepared = prepare(files, recipe, executor, progress)
            try:
                store(path, prepared, files.fingerprint)
                self._notes.append(f"{why}The features are kept for later searches in {path}.")
            except InputError as error:
                self._notes.append(Caution(f"The features were not kept: {error} Choose another --cache."))

        self.features, table, self.skipped, notes = prepared
        self._notes += told_notes(notes)
        self.about, self._place = table.drop_columns(OWN), table["_place"].to_numpy()
        names = self.about.column_names
        self.id = find_column(names, id, self.name) if id else "id" if "id" in names else None
        self.shown = ["file", *(find_position(names) or ()), "snr"]
        self.values, self.bin_snr = vectors(table["_values"], np.float32), table["_bin_snr"].to_numpy()
        coverage = table["_coverage"].to_numpy()
        self.usable, self.incomplete = coverage >= LEAST_COVERAGE, coverage < COMPLETE
        self._used, self._uses_lines = (
            _choose(self.features.kinds, features),
            not features or "marks" in features,
        )

    def _shared_range(
        self, files: SpectrumFiles, examples: Sequence[TableSource], rest_frame: bool
    ) -> tuple[float, float] | None:
        """The wavelengths to keep to, if examples from elsewhere lack much of the archive's range."""
        own = [found for source in examples if (found := find_spectra([source]))]
        if not own:
            return None
        blue, red = span([s for found in own for s in first_look(list(found.pieces()))], rest_frame)
        start, stop = span(first_look(list(files.pieces())), rest_frame)
        low, high = max(blue, start), min(red, stop)
        if (shared := np.log(high / low) / np.log(stop / start)) < 0.05:
            raise InputError(
                f"The wavelength ranges do not overlap: the examples cover {blue:.0f} to {red:.0f} angstrom, "
                f"and {self.name} covers {start:.0f} to {stop:.0f}. Check the units, or use other examples."
            )
        if shared >= COMPLETE + 0.05:
            return None
        self._notes.append(f"Only the range that the examples share with {self.name} is used.")
        return round(low), round(high)

    @staticmethod
    def same(values: np.ndarray, others: np.ndarray) -> np.ndarray:
        return (np.abs(values - others)[..., : -2 * len(PEAK_WIDTHS)] < 1e-4).all(axis=-1)

    def own_objects(self, source: TableSource) -> Objects | None:
        if not (files := find_spectra([source])):
            return None
        loaded = load(self.features.grid, list(files.pieces()))
        if loaded.skipped:
            raise InputError(f"{next(iter(loaded.skipped.values()))} Take it out of {source}.")
        _, table, _, notes = collect(self.features, [measure(self.features, loaded)], None)
        self._notes += [note for note in told_notes(notes) if note not in self._notes]
        if (poor := table["_coverage"].to_numpy() < LEAST_COVERAGE).any():
            low, high = self.features.grid.edges[[0, -1]]
            raise InputError(
                f"A spectrum in {table['file'][int(poor.argmax())]} does not overlap the archive's "
                f"{low:.0f} to {high:.0f} angstrom, or has next to no good pixels there. Leave it out."
            )
        values, curves = vectors(table["_values"], np.float32), _drawn(loaded.binned)
        about = table.drop_columns(OWN)
        return Objects(np.full(len(table), -1), values, about, table["_bin_snr"].to_numpy(), curves)

    def scaling(self, sample: np.ndarray, examples: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """The bands and the features of the whole spectrum are whitened apart."""
        local, peaks = (
            np.array(self.features.kinds)[self._used] == "bands",
            slice(len(self.features.kinds), None),
        )
        both = (self._used[~local], 1.0), (self._used[local], BANDS_WEIGHT)
        views = [(used, weight, neighbour_whitening(sample[:, used])) for used, weight in both if len(used)]
        total = math.hypot(*(weight for _, weight, _ in views))
        self._lines = (
            find_shared_lines(examples[:, peaks], thin(sample, 5000)[:, peaks]) if self._uses_lines else []
        )
        return lambda values: np.hstack(
            [whitening(values[:, used]) * (weight / total) for used, weight, whitening in views]
            + [line_features(self._lines, values[:, peaks])]
        )

    def curves(self, examples: list[Objects], rows: np.ndarray) -> Curves:
        features, own = self.features, self._read(rows)
        known = [
            self._read(objects.rows) if objects.curves is None else objects.curves for objects in examples
        ]
        theirs = np.vstack(known) if known else np.sinh(features.shape.mean)[None]
        departures = [
            shared_departures(ours, others[: len(others) * bool(known)])
            for ours, others in zip(features.departures(own), features.departures(theirs), strict=True)
        ]
        reasons = list(map(self._reasons, self.values[rows, len(features.kinds) :], *departures))
        return Curves(features.grid.wavelength.round(1).tolist(), theirs, own, reasons)

    def _reasons(self, peaks: np.ndarray, broad: np.ndarray, narrow: np.ndarray) -> list[Reason]:
        """The examples' shared lines that a spectrum has, its other dips and peaks, then its continuum."""
        wavelength = self.features.grid.wavelength
        reasons: list[Reason] = []
        found = [
            (line.bins(), line.sign) for line in self._lines if line.heights(peaks[None])[0] > LEAST_HEIGHT
        ]
        found = found[:MOST_REASONS] + [
            (run, narrow[run.start]) for run in strongest_runs(narrow, MOST_REASONS)
        ]
        for run, sign in found:
            if len(reasons) < MOST_REASONS and all(
                run.start >= r.stop or run.stop <= r.start for r in reasons
            ):
                text = f"{'peak' if sign > 0 else 'dip'} at {wavelength[run].mean():.0f} Å"
                reasons.append(Reason(run.start, run.stop, text))
        for run in strongest_runs(broad, 2 if len(reasons) < 2 else 0):
            low, high = wavelength[run][[0, -1]]
            text = f"{'bright' if broad[run.start] > 0 else 'faint'} from {low:.0f} to {high:.0f} Å"
            reasons.append(Reason(run.start, run.stop, text))
        return sorted(reasons)

    def _read(self, rows: np.ndarray) -> np.ndarray:
        """The flux of some rows on the grid. Each file is opened once."""
        flux = np.empty((len(rows), len(self.features.grid.wavelength)), np.float32)
        paths = np.array(self.about["file"].take(rows).to_pylist())
        for path in np.unique(paths):
            places, back = np.unique(self._place[rows[paths == path]], return_inverse=True)
            flux[paths == path] = _drawn([*map(self.features.grid.resample, read_all_spectra(path, places))])[
                back
            ]
        return flux

    def section(self) -> Section:
        grid, kinds = self.features.grid, np.array(self.features.kinds)[self._used].tolist()
        indices = [kind for kind in kinds if kind not in COMPONENT_KINDS]
        parts = [f"{kinds.count(kind)} components of the {kind}" for kind in COMPONENT_KINDS if kind in kinds]
        parts += [f"the line indices {some(indices, 40)}"] if indices else []
        blocks: list[Block] = [
            f"{len(self.about):,} spectra, in {len(grid.wavelength):,} bins from {grid.edges[0]:.0f} to "
            f"{grid.edges[-1]:.0f} angstrom in the {'rest' if grid.rest_frame else 'observed'} frame.",
            f"Features: {'; '.join(parts)}.",
            *self._notes,
        ]
        if self._lines:
            found = (f"{grid.wavelength[m.bin]:.0f} ({'peak' if m.sign > 0 else 'dip'})" for m in self._lines)
            blocks.insert(2, f"Lines that the examples share, in angstrom: {some(found)}.")
        if self.skipped:
            files = "file was" if len(self.skipped) == 1 else "files were"
            blocks.append(
                Caution(f"{len(self.skipped):,} unreadable {files} skipped: {some(self.skipped, 10)}.")
            )
        return Section("Spectra", blocks)


def _drawn(binned: list[Binned]) -> np.ndarray:
    flux, _, good = join(binned).levelled()
    return np.where(good, flux, np.nan)


def _choose(kinds: list[str], wanted: Sequence[str] | None) -> np.ndarray:
    """The numbers of the features that the names pick: a kind of components, indices, or one index."""
    offered = list(
        dict.fromkeys([*kinds, *(["indices"] if set(kinds) - set(COMPONENT_KINDS) else []), "marks"])
    )
    for name in wanted or ():
        check_choice("feature of these spectra called", name, offered)
    picked = [
        not wanted or kind in wanted or (kind not in COMPONENT_KINDS and "indices" in wanted)
        for kind in kinds
    ]
    if not any(picked):
        raise InputError(
            "The examples may share no lines (marks), so --features needs another beside them, such as lines."
        )
    return np.flatnonzero(picked)
