"""The weighted mean of several codes' densities that has the least CDE loss (Musetti and Izbicki 2020)."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import IO

import numpy as np
import pyarrow as pa

from skyjury.density.grid import density_at, trapezoid
from skyjury.errors import InputError
from skyjury.io.columns import vectors
from skyjury.io.frames import TableSource
from skyjury.io.qp.parametrisations import Interpolated
from skyjury.io.renaming import Rename
from skyjury.learning.folds import assign_folds
from skyjury.learning.parallel import blas_threads
from skyjury.learning.simplex import quadratic_weights
from skyjury.models.given import Given, SeveralAnswers, each_given
from skyjury.models.judge.entries import Entry
from skyjury.models.judge.evaluation import facts, judged
from skyjury.models.judge.grids import shared_grid
from skyjury.models.judge.matching import read_matched
from skyjury.models.judge.mixing import ESTIMATE, check_densities, mixed, write_mixture
from skyjury.models.judge.panel import Panel, Truth, assemble_panel
from skyjury.models.judge.sources import CELLS, DENSITY, ROW, Piece, Source
from skyjury.models.options import check_seed
from skyjury.models.photoz.outputs import Bins, edges_of
from skyjury.report.document import Evaluation
from skyjury.report.opening import this_run
from skyjury.report.photoz.comparison import weight_section
from skyjury.run.stream import Progress, Tally

FOLDS = 5
FEWEST_OBJECTS = 20


@dataclass(repr=False)
class Stacked(Evaluation):
    """The report on a stack, whose `scores` are cross-validated. `weights` holds each member's, by name."""

    weights: dict[str, float] = field(default_factory=dict)
    _given: Sequence[Given] = ()
    _grid: tuple[float | None, int | None] = (None, None)

    def write(
        self,
        out: str | PathLike[str],
        answers: "SeveralAnswers | None" = None,
        *,
        pdf: bool = False,
        overwrite: bool = False,
        command: str = "",
        progress: Progress | None = None,
    ) -> Tally:
        """Stack the members' answers for a survey, in memory that does not grow with it.

        Parameters
        ----------
        out
            A file, whose suffix picks the format. An .hdf5 file is a qp ensemble.
        answers
            Each member's answers for the survey, all with the same rows in the same order: a list in the
            members' order, or a mapping by their names. By default, those that the weights were learnt from.
        pdf
            Write the densities to a format other than qp's too.
        overwrite
            Replace an output that exists.
        command
            Is recorded in the output, as its origin.
        progress
            Is called with the number of rows after each batch.

        Returns
        -------
        Tally
            The counts of rows, and of each flag.
        """
        given = self._given if answers is None else each_given(answers)
        named = {one.name: one for one in given if one.name}
        if len(given) != len(self.weights) or (named and named.keys() != self.weights.keys()):
            raise InputError(f"The survey needs one file of answers for each of {', '.join(self.weights)}.")
        ordered = [named[name] for name in self.weights] if named else given
        with blas_threads(1):
            return write_mixture(
                [one.answers for one in ordered],
                self.weights,
                out,
                self._grid,
                pdf,
                overwrite,
                command,
                progress,
            )


def stack(
    answers: SeveralAnswers,
    labelled: TableSource,
    *,
    where: str | None = None,
    labels: "TableSource | None" = None,
    radius: float = 1.0,
    target: str | None = None,
    id: str | None = None,
    weight: str | None = None,
    bins: Bins = 5,
    by: str | None = None,
    rename: Rename = None,
    z_max: float | None = None,
    grid_points: int | None = None,
    seed: int = 0,
) -> Stacked:
    """Learn the weights with which several codes' redshift densities are best averaged.

    Parameters
    ----------
    answers
        Two or more members, as a list or as a mapping by name: anything with densities that `evaluate` takes.
        No member may have been trained on the labelled rows that it answers.
    labelled
        A table with the true redshifts.
    where, labels, radius, target, id, weight, bins, by, rename
        As in `evaluate`.
    z_max, grid_points
        The stack's grid. By default it reaches as far as any member's, in the finest of their steps.
    seed
        Fixes the folds of the cross-validation.

    Returns
    -------
    Stacked
        With the `weights`, the `scores` of the stack and of each member, and `write` to stack a survey.
    """
    check_seed(seed)
    edges_of(bins)  # refused before the work
    if len(given := each_given(answers)) < 2:
        raise InputError("A stack needs the answers of two or more codes.")
    with blas_threads(1), tempfile.TemporaryFile() as scratch:
        panel = assemble_panel(given, Truth(labelled, where, labels, radius, target, id, weight, rename))
        sources = [entry.source for entry in panel.entries]
        check_densities(sources)
        grid = shared_grid([source.grid for source in sources], z_max, grid_points)
        densities = _set_aside(panel, grid, scratch)
        weights, held_out = _learn(panel, densities, grid, seed)
        source = _CrossValidated(densities, held_out, grid)
        entry = Entry.of("the stack", source, ESTIMATE, np.arange(len(panel.z)), panel.z, [])
        everyone = replace(panel, entries=[entry, *panel.entries])
        everyone = everyone.drop(entry.unanswered, "have no density up to --z-max")
        named = {entry.name: float(value) for entry, value in zip(panel.entries, weights, strict=True)}
        section = weight_section(named, held_out.std(axis=0) * np.sqrt(FOLDS - 1), FOLDS)
        scores, sections = judged(everyone, bins, by, section)
    title = f"Stacked photometric redshifts: {panel.rows.name}"
    about = facts(everyone, panel.entries) | {"Seed of the folds": str(seed)} | this_run()
    scores |= {"weights": named}
    return Stacked(title, sections, scores, named, given, (z_max, grid_points), about=about)


def _set_aside(panel: Panel, grid: np.ndarray, scratch: IO[bytes]) -> np.ndarray:
    """The densities (members, rows, points) on disk, since each member may come in an order of its own."""
    densities = np.memmap(scratch, np.float32, "w+", shape=(len(panel.entries), len(panel.z), len(grid)))
    for own, entry in zip(densities, panel.entries, strict=True):
        for place, batch in read_matched(entry.source, entry.index, [], grid):
            own[place] = np.nan_to_num(vectors(batch[DENSITY], np.float32))
    return densities


def _learn(panel: Panel, densities: np.ndarray, grid: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The weights from all rows (members,), and for each row those from the other folds (rows, members).

    Weights a give a row the loss a'Ba - 2a'b, where B holds the integrals of the members' products and b
    their densities at the true redshift.
    """
    rows, count = panel.rows, len(panel.z)
    if (objects := count if rows.groups is None else len(np.unique(rows.groups))) < FEWEST_OBJECTS:
        raise InputError(
            f"All members answer only {objects} objects of {rows.name}, and a stack needs {FEWEST_OBJECTS}."
        )
    B, b = np.empty((count, len(densities), len(densities))), np.empty((count, len(densities)))
    for start in range(0, count, step := CELLS // len(grid)):
        part = slice(start, start + step)
        own = densities[:, part].transpose(1, 0, 2)
        B[part] = (own * trapezoid(grid)) @ own.transpose(0, 2, 1)
        b[part] = np.column_stack([density_at(np, one, grid, panel.z[part]) for one in densities[:, part]])
    weight = np.ones(count) if rows.weight is None else rows.weight

    def best(weight: np.ndarray) -> np.ndarray:
        return quadratic_weights(np.average(B, axis=0, weights=weight), np.average(b, axis=0, weights=weight))

    fold = assign_folds(count, FOLDS, seed=seed, groups=rows.groups)
    return best(weight), np.array([best(weight * (fold != k)) for k in range(FOLDS)])[fold]


class _CrossValidated(Source):
    """The stack's answers for the labelled rows, each under weights that did not see it."""

    name, kind, head = "the stack", "the members' weighted mean", pa.table({})

    def __init__(self, densities: np.ndarray, weights: np.ndarray, grid: np.ndarray) -> None:
        self._densities, self._weights, self.grid = densities, weights, grid

    def _pieces(
        self, columns: list[str], rows: int, wanted: np.ndarray | None, data: bool
    ) -> Iterator[Piece]:
        wanted = np.arange(len(self._weights)) if wanted is None else wanted
        for part in np.split(wanted, range(rows, len(wanted), rows)):
            density = mixed(self._densities[:, part], self._weights[part].T)
            yield pa.table({ROW: part}), Interpolated({"xvals": self.grid}), {"yvals": density}
