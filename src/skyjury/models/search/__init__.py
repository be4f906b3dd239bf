"""The search job on tables and files: from a few examples to a ranked list."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa

from skyjury.errors import InputError
from skyjury.features.spectra.indices import Windows, parse_windows
from skyjury.io.columns import find_column
from skyjury.io.frames import like
from skyjury.io.spectra.folders import find_spectra
from skyjury.io.where import Where
from skyjury.learning.parallel import blas_threads
from skyjury.learning.scaling import thin
from skyjury.models.base import listed
from skyjury.models.search.archive import Archive
from skyjury.models.search.catalog import CatalogArchive
from skyjury.models.search.listing import Ranking, make_list, review
from skyjury.models.search.objects import as_sources, find_objects
from skyjury.models.search.prepare import Progress
from skyjury.models.search.selection import Selection, select
from skyjury.models.search.spectra import SpectrumArchive
from skyjury.ranking.base import EXAMPLE, POOL, REJECTED
from skyjury.ranking.jury import Jury
from skyjury.ranking.members import MEMBERS, PRESETS
from skyjury.report.document import Document
from skyjury.report.review import Review
from skyjury.report.search import search_sections

CLEAR = 5.0
"""The signal-to-noise ratio per bin from which a spectrum is never marked down."""


class Search:
    """Ranks an archive, of spectra or of catalogue rows, by likeness to a few examples.

    Parameters
    ----------
    id, features
        Column names, inferred by default. For spectra the features are "shape", "lines", "marks",
        "indices", or indices by name.
    group
        A column whose equal values mark one object, which then takes one place; or "position".
    weight
        A column of the archive. A row of weight 0 is left out, and an example of weight 2 counts twice.
    missing
        A catalogue's own markers for a gap, as `{column: value}`.
    preset, members
        "default", "best" (more time) or "paper" (BaggingTopPush alone); or the members to use, as names or
        as your own estimators.
    rest_frame, wavelengths, indices
        For spectra: shift each by its redshift; keep to (low, high) angstrom; and more line indices, each
        as the six ends of a blue window, a band and a red window.
    cache
        The folder for prepared spectra: by default `$SKYJURY_CACHE`, or else `~/.cache/skyjury`.

    Attributes
    ----------
    summary_: what was searched, and how well; prints as text and shows itself in a notebook.
    left_out_ranks_: the place that each example took when it was hidden among the rest.
    weights_: each member's weight, by name.
    skipped_: the files that could not be read, and why.
    """

    def __init__(
        self,
        *,
        id: str | None = None,
        features: Sequence[str] | None = None,
        group: str | None = None,
        weight: str | None = None,
        missing: Mapping[str, Any] | None = None,
        preset: str = "default",
        members: Sequence[Any] | None = None,
        seed: int = 0,
        rest_frame: bool = False,
        wavelengths: tuple[float, float] | None = None,
        indices: Mapping[str, str | Windows] | None = None,
        cache: str | PathLike[str] | None = None,
    ) -> None:
        if preset not in PRESETS:
            raise InputError(f"search has no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
        if not 0 <= seed < 2**32:
            raise InputError(f"The seed must be from 0 to 2**32 - 1, not {seed}.")
        self.id, self.group, self.weight, self.missing = id, group, weight, dict(missing or {})
        self.features, self.members = listed(features), listed(members)
        if unknown := [name for name in self.members or () if isinstance(name, str) and name not in MEMBERS]:
            raise InputError(f"search has no member {unknown[0]!r}. Choose from {', '.join(MEMBERS)}.")
        self.preset, self.seed, self.cache = preset, seed, cache
        self.rest_frame, self.wavelengths = rest_frame, wavelengths
        self.indices = {name: parse_windows(name, given) for name, given in (indices or {}).items()}

    def rank(
        self,
        archive: Any,
        examples: Any,
        *,
        reject: Any = None,
        where: str | None = None,
        keep: Sequence[str] | None = None,
        top: int | None = None,
        executor: Executor | None = None,
        progress: Progress = lambda spectra: None,
    ) -> Any:
        """The archive without the examples, best first, as the kind of table it was given.

        `examples` and `reject` are row numbers, a table or file that names rows by id or `row`, objects
        with their own spectra or columns, or a list of such tables and files. An `executor` shares out the
        reading and preparing of the archive's files.
        """
        options = {"reject": reject, "where": where, "keep": keep, "top": top}
        return like(
            archive, self.rank_table(archive, examples, executor=executor, progress=progress, **options)
        )

    def rank_table(
        self,
        archive: Any,
        examples: Any,
        *,
        reject: Any = None,
        where: str | None = None,
        keep: Sequence[str] | None = None,
        top: int | None = None,
        executor: Executor | None = None,
        progress: Progress = lambda spectra: None,
    ) -> pa.Table:
        """`rank`, as an Arrow table."""
        if top is not None and top < 1:
            raise InputError(f"--top must be 1 or more, not {top}.")
        if not (examples := as_sources(examples)):
            raise InputError("No examples were given. A search needs at least one; five is a good start.")
        keep = listed(keep) or []
        opened = self._open(
            archive, examples, [*keep, *(Where(where).columns if where else ())], executor, progress
        )
        keep = [find_column(opened.about.column_names, name, opened.name) for name in keep]
        if not (wanted := find_objects(opened, examples, "--examples")):
            named = examples[0] if isinstance(examples[0], str | PathLike) else "The table"
            raise InputError(f"{named} holds no examples. A search needs at least one; five is a good start.")
        unwanted = find_objects(opened, as_sources(reject), "--reject")
        chosen = select(opened, wanted, unwanted, where=where, group=self.group, weight=self.weight)

        with blas_threads(1):  # the matrices are small, and the jury has threads of its own
            jury = self._jury().fit(*_matrix(opened, chosen), groups=chosen.objects[chosen.copies])
        doubt = _doubt(opened.clarity[chosen.pool], chosen.clarity.min())
        scores = jury.scores_[-len(chosen.pool) :] + np.log(len(chosen.pool)) - doubt
        table = make_list(opened, chosen, scores, doubt > 0, keep, top)
        self._ranking = Ranking(opened, wanted, unwanted, table)

        once = np.unique(chosen.copies, return_index=True)[1][: len(jury.left_out_ranks_)]
        self.left_out_ranks_, self.skipped_ = jury.left_out_ranks_[once], opened.skipped
        self.weights_ = dict(zip(jury.names_, jury.weights_.tolist(), strict=True))
        sections = search_sections(jury, once, len(chosen.pool), chosen.notes)
        self.summary_ = Document(f"Search of {opened.name}", [opened.section(), *sections])
        return table

    def review(self, candidates: int = 100) -> Review:
        """A page on which to judge the top of the last list. Its `save(path)` writes one HTML file."""
        return review(self._ranking, self.summary_, candidates)

    def _open(
        self,
        archive: Any,
        examples: list[Any],
        extras: list[str],
        executor: Executor | None,
        progress: Progress,
    ) -> Archive:
        sources = list(archive) if isinstance(archive, list | tuple) else [archive]
        if (files := find_spectra(sources)) and not files.is_one_text():
            if self.missing:
                raise InputError(
                    "--missing is for catalogues. In spectra, mark a gap as NaN or with an ivar of 0."
                )
            return SpectrumArchive(
                sources,
                files,
                examples,
                id=self.id,
                features=self.features,
                rest_frame=self.rest_frame,
                wavelengths=self.wavelengths,
                indices=self.indices,
                cache=self.cache,
                executor=executor,
                progress=progress,
            )
        if self.rest_frame or self.wavelengths or self.indices:
            raise InputError(
                "--rest-frame, --wavelengths and --index are for spectra, and this is a catalogue."
            )
        return CatalogArchive(
            archive,
            id=self.id,
            features=self.features,
            missing=self.missing,
            roles=[name for name in (self.group, self.weight) if name],
            extras=extras,
            executor=executor,
        )

    def _jury(self) -> Jury:
        members, options = PRESETS[self.preset]
        named = [
            (m, MEMBERS[m]()) if isinstance(m, str) else (type(m).__name__, m) for m in self.members or ()
        ]
        named = named or [
            (name, MEMBERS[name]().set_params(**settings)) for name, settings in members.items()
        ]
        alone: dict[str, Any] = {"smoothing": 0.0} if len(named) == 1 else {}
        return Jury(named, random_state=self.seed, **options | alone)


def _doubt(clarity: np.ndarray, noisiest_example: float) -> np.ndarray:
    """What to take off each score. Noise can mimic anything, so a noisy spectrum must be more alike."""
    limit = max(min(CLEAR, float(noisiest_example) / 2), 0.1)
    return 3 * np.log(limit / clarity.astype(np.float64).clip(0.1, limit))


def _matrix(archive: Archive, chosen: Selection) -> tuple[np.ndarray, np.ndarray]:
    """X and y for the jury: the examples, the rejected objects, then the pool."""
    distinct = chosen.copies[np.unique(chosen.objects[chosen.copies], return_index=True)[1]]
    scale = archive.scaling(archive.values[thin(chosen.pool)], chosen.examples[distinct])
    known = scale(np.vstack([chosen.examples[chosen.copies], chosen.rejected]))
    X = np.empty((len(known) + len(chosen.pool), known.shape[1]), np.float32)
    X[: len(known)] = known
    for start in range(0, len(chosen.pool), 4096):
        X[len(known) + start :][:4096] = scale(archive.values[chosen.pool[start : start + 4096]])
    return X, np.repeat(
        [EXAMPLE, REJECTED, POOL], [len(chosen.copies), len(chosen.rejected), len(chosen.pool)]
    )
