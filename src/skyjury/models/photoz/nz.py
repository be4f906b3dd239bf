"""n(z) of each tomographic bin, summed over a catalogue that need not fit in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from skyjury.density.grid import evenly, regrid
from skyjury.density.nz import Tallies, Tomography, fine_edges, moved
from skyjury.density.nz_errors import Calibrated, NzCalibration
from skyjury.errors import InputError
from skyjury.flags import Flag
from skyjury.io.columns import find_column, has_column, numbers, vectors
from skyjury.io.where import Where
from skyjury.io.writers import write_table
from skyjury.models.photoz.outputs import MAX_BINS, Bins, edges_of
from skyjury.report.document import Document
from skyjury.report.opening import this_run
from skyjury.report.photoz.nz import nz_sections
from skyjury.run.stream import Tally

MAX_DRAWS = 100_000  # realisations times bins
REFIT = "This model is of format 1, which holds too little for errors. Fit it again to get them."


@dataclass(repr=False)
class RedshiftDistribution(Document):
    """n(z) of each bin. It prints as a table, and shows itself in a notebook.

    Attributes
    ----------
    grid
        Redshifts, shape (points,).
    nz
        Shape (bins, points), each row with unit integral.
    realisations
        Shape (draws, bins, points): as many as were asked for.
    """

    grid: np.ndarray
    nz: np.ndarray
    realisations: np.ndarray
    names: list[str]
    provenance: dict[str, str]
    _summary: dict[str, np.ndarray]
    _covariance: np.ndarray

    __repr__ = Document.__str__

    def summary(self) -> dict[str, np.ndarray]:
        """What `--json` prints.

        Returns
        -------
        dict
            Arrays of shape (bins,), such as `z_mean` and `z_mean_error`, and `z_mean_covariance` (bins,
            bins).
        """
        return self._summary | {"z_mean_covariance": self._covariance}

    def table(self) -> pa.Table:
        """The distributions as a table.

        Returns
        -------
        pyarrow.Table
            The column `z`, and `nz_1`, `nz_2` and so on. If there are realisations, it holds those, one below
            the other, with a column `realisation`.
        """
        each = self.realisations if len(self.realisations) else self.nz[None]
        columns = {"z": np.tile(self.grid, len(each))} | {
            n: each[:, k].ravel() for k, n in enumerate(self.names)
        }
        about = {"z": "Redshift"}
        for k, (name, count) in enumerate(zip(self.names, self._summary["objects"], strict=True)):
            about[name] = f"n(z) of {count} objects"
            if "z_phot_min" in self._summary:
                about[name] += (
                    f" with {self._summary['z_phot_min'][k]:g} <= z_phot < {self._summary['z_phot_max'][k]:g}"
                )
        if len(self.realisations):
            columns["realisation"] = np.arange(len(each)).repeat(len(self.grid))
            about["realisation"] = "One draw of all the bins together, from 0"
        fields = [
            pa.field(n, pa.from_numpy_dtype(columns[n].dtype), metadata={"description": t})
            for n, t in about.items()
        ]
        return pa.table(columns, pa.schema(fields))

    def write(self, path: str | PathLike[str], *, overwrite: bool = False, command: str = "") -> None:
        """Write `table`, or a qp ensemble with a density for each bin of each realisation.

        Parameters
        ----------
        path
            Its suffix picks the format; `.hdf5` is qp's.
        overwrite
            Replace a file that exists.
        command
            Is recorded in the file, as its origin.
        """
        provenance = self.provenance | {"command": command}
        if Path(path).suffix.lower() != ".hdf5":
            return write_table(Path(path), self.table(), overwrite=overwrite, provenance=provenance)
        from skyjury.io.qp import open_qp_writer

        each = self.realisations if len(self.realisations) else self.nz[None]
        columns = {name: np.tile(values, len(each)) for name, values in self._summary.items()}
        if len(self.realisations):
            columns["realisation"] = np.arange(len(each)).repeat(len(self.nz))
        pdf = pa.FixedSizeListArray.from_arrays(each.ravel(), len(self.grid))
        with open_qp_writer(Path(path), grid=self.grid, overwrite=overwrite, provenance=provenance) as qp:
            qp.write(pa.table(columns | {"pdf": pdf}))


class Binning(NamedTuple):
    """Which rows of a catalogue are summed, in which bins and with what weights."""

    bins: Bins
    column: str | None
    weight: str | None
    cut: Where | None  # on the answers
    clean: bool
    source: str

    @property
    def columns(self) -> list[str]:
        return list(filter(None, [self.column, self.weight]))

    def empty(self, grid: np.ndarray, tallies: int) -> Tomography:
        if self.column:
            return Tomography.empty(grid, np.arange(MAX_BINS + 2.0), tallies)
        edges = edges_of(self.bins)
        return Tomography.empty(grid, edges if isinstance(edges, np.ndarray) else fine_edges(grid), tallies)

    def finished(self, sums: Tomography) -> Tomography:
        if self.column:
            return sums.joined(np.flatnonzero(sums.objects))
        count = edges_of(self.bins)
        return sums if isinstance(count, np.ndarray) else sums.equally_filled(count)

    def keys(self, answers: pa.Table, carried: Callable[[str], np.ndarray]) -> np.ndarray:
        if not self.column:
            return answers["z_phot"].to_numpy()
        key = carried(self.column)
        if (bad := key[(key % 1 > 0) | (key > MAX_BINS)]).size or key.ndim > 1:
            raise InputError(
                f"The bin column {self.column!r} of {self.source} must hold one whole number a row, up to "
                f"{MAX_BINS}{f', not {bad[0]:g}' if bad.size else ''}. A row with a negative number, or "
                "none, is in no bin."
            )
        return key

    def weights(
        self, answers: pa.Table, carried: Callable[[str], np.ndarray], selected: np.ndarray
    ) -> np.ndarray:
        weights = carried(self.weight) if self.weight else np.ones(len(answers))
        if weights.ndim > 1 or (bad := weights[selected & ((weights < 0) | np.isinf(weights))]).size:
            raise InputError(
                f"The weight column {self.weight!r} of {self.source} must hold one finite number a row, "
                f"zero or more{f', not {bad[0]:g}' if weights.ndim == 1 else ''}. Leave such rows out with "
                "--where."
            )
        unwanted = Flag.NO_ANSWER | (Flag.MISSING | Flag.OUTSIDE | Flag.NO_GALAXY if self.clean else 0)
        return np.where(selected & (answers["flags"].to_numpy() & int(unwanted) == 0), weights, 0)


def redshift_distribution(
    stream: Callable[[Callable[[pa.Table], None]], Tally],
    binning: Binning,
    grid: np.ndarray,
    calibration: NzCalibration | None,
    realisations: int,
    rng: np.random.Generator,
    provenance: dict[str, str],
    notes: Sequence[str],
    about: dict[str, str],
) -> RedshiftDistribution:
    """Sum the answers that `stream` gives, in one pass. They have the columns of `outputs.for_sums`."""
    if realisations and calibration is None:
        raise InputError(REFIT)
    sums = binning.empty(grid, calibration.columns if calibration else 1)
    bins = len(sums.edges) - 1 if isinstance(edges_of(binning.bins), np.ndarray) else edges_of(binning.bins)
    if not 0 <= realisations * (1 if binning.column else bins) <= MAX_DRAWS:
        raise InputError(f"--realisations times the number of bins must be from 0 to {MAX_DRAWS:,}.")

    def add(answers: pa.Table) -> None:
        def carried(name: str) -> np.ndarray:
            return numbers(answers, _carried(answers, name))

        selected = select(answers, binning.cut) if binning.cut else np.ones(len(answers), bool)
        tallies = None
        if calibration:
            tallies = Tallies(vectors(answers["_columns"], np.intp), vectors(answers["_values"], np.float32))
        weights = binning.weights(answers, carried, selected)
        sums.add(binning.keys(answers, carried), vectors(answers["_density"], np.float32), weights, tallies)

    tally = stream(add)
    if not sums.objects.any():
        raise InputError(
            f"None of the {tally.rows:,} rows of {binning.source} has an answer and a weight in a bin."
        )
    sums = binning.finished(sums)
    calibrated = calibration.calibrate(sums) if calibration else None
    summary, even = _summary(sums, calibrated, bool(binning.column)), evenly(grid)
    nz, draws = (
        regrid(sums.nz, sums.grid, even),
        np.zeros((realisations, len(sums.nz), len(even)), np.float32),
    )
    if calibrated:
        means, widths = calibrated.draw(realisations, rng)
        for k in np.flatnonzero(sums.objects):
            found = moved(
                nz[k],
                even,
                np.append(calibrated.mean[k], means[:, k]),
                np.append(calibrated.std[k], widths[:, k]),
            )
            nz[k], draws[:, k] = found[0], found[1:]

    summed = f"{sums.objects.sum():,} of {tally.rows:,} rows were summed"
    if sums.objects.sum() < tally.rows:
        summed += (
            f"; the others have {'a flag' if binning.clean else 'no answer'} or no weight, or are in no bin"
        )
    names = [f"nz_{number}" for number in summary["bin"]]
    sections = nz_sections(
        summary,
        even,
        nz,
        calibration.fields if calibration else None,
        [*tally.warnings, *([] if calibration else [REFIT])],
        [*notes, f"{summed}.", *tally.notes()],
    )
    covariance = (
        calibrated.covariance[: len(nz), : len(nz)] if calibrated else np.full((len(nz),) * 2, np.nan)
    )
    title, about = f"Redshift distributions of {binning.source}", about | this_run()
    return RedshiftDistribution(
        title, sections, even, nz, draws, names, provenance, summary, covariance, about=about
    )


def select(answers: pa.Table, cut: Where) -> np.ndarray:
    """Which rows meet a condition on their answers and on the columns that were carried over with them."""
    named = pa.table({name: answers[_carried(answers, name)] for name in cut.columns})
    return cut.select(named).fill_null(False).to_numpy()


def _carried(answers: pa.Table, name: str) -> str:
    """A catalogue's own column comes first, though `Output` sets it apart if an answer has its name."""
    names = answers.column_names
    return find_column(names, f"input_{name}" if has_column(names, f"input_{name}") else name)


def _summary(bins: Tomography, calibrated: Calibrated | None, by_column: bool) -> dict[str, np.ndarray]:
    summary = {"bin": bins.edges[:-1].astype(int) if by_column else np.arange(1, len(bins.edges))}
    summary |= {} if by_column else {"z_phot_min": bins.edges[:-1], "z_phot_max": bins.edges[1:]}
    summary |= {
        "objects": bins.objects,
        "weight": bins.totals[:, 1].copy(),
        "effective_objects": bins.effective,
    }
    if calibrated is None:
        unknown = np.full(len(bins.mean), np.nan)
        return summary | {
            "z_mean": bins.mean,
            "z_mean_error": unknown,
            "z_std": bins.std,
            "z_std_error": unknown,
        }

    def errors(covariance: np.ndarray) -> list[np.ndarray]:
        return [
            np.where(bins.objects, half, np.nan)
            for half in np.split(np.sqrt(covariance.diagonal().clip(0)), 2)
        ]

    mean_error, std_error = errors(calibrated.covariance)
    return (
        summary
        | {
            "z_mean": calibrated.mean,
            "z_mean_error": mean_error,
            "z_std": calibrated.std,
            "z_std_error": std_error,
        }
        | {"z_mean_summed": bins.mean, "z_mean_direct": calibrated.direct}
        | {"z_mean_direct_error": calibrated.direct_error, "extrapolated": calibrated.extrapolated}
        | {
            f"z_mean_error_{source}": errors(covariance)[0]
            for source, covariance in calibrated.sources.items()
        }
    )
