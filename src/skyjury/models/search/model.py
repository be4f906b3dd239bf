"""`Search`: from a few examples to a ranked list."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from os import PathLike
from pathlib import Path

import numpy as np

from skyjury.errors import InputError, check_choice
from skyjury.features.missing_values import Missing
from skyjury.features.spectra.indices import Windows, parse_windows
from skyjury.io.catalog import open_catalog
from skyjury.io.frames import MemoryTable, TableSource, like
from skyjury.io.renaming import Rename, new_from_old
from skyjury.io.spectra.folders import find_spectra
from skyjury.io.where import Where
from skyjury.learning.members import MemberChoice, Members
from skyjury.learning.parallel import blas_threads
from skyjury.models.options import Configurable, check_column_names, check_seed, listed
from skyjury.models.search.answers import Labels, find_labels
from skyjury.models.search.archive import Archive
from skyjury.models.search.catalog import CatalogArchive
from skyjury.models.search.listing import carried_columns, make_list
from skyjury.models.search.objects import Named, as_sources
from skyjury.models.search.pool import Selection, select
from skyjury.models.search.prepare import Recipe
from skyjury.models.search.reviewing import Outcome, origin, review
from skyjury.models.search.spectra import SpectrumArchive
from skyjury.ranking.jury import JuryRanker
from skyjury.ranking.members import MEMBERS
from skyjury.ranking.remaining import Remaining, estimate_remaining
from skyjury.ranking.unusual import rank_unusual
from skyjury.report.document import Block, Document, Section
from skyjury.report.search.review import Review
from skyjury.report.search.summary import ONE_EXAMPLE, UNUSUAL, left_out_section, member_notes, outlook
from skyjury.run.stream import Progress

PRESETS = {"default": (4000, None), "best": (12_000, None), "paper": (4000, ["bagging-toppush"])}
"""Each preset's shortlist, and its members unless they are the jury's own."""
_MEMBERS: Members = Members("search", MEMBERS, lambda estimator: estimator)


class Search(Configurable):
    """Ranks an archive, of spectra or of catalogue rows, by similarity to a few examples or by oddness.

    Parameters
    ----------
    id, features
        Column names, inferred by default. For spectra the features are "shape", "lines", "bands",
        "marks" (the lines that the examples share), "indices", or indices by name.
    group
        A column whose equal values mark one object, which then takes one place; or "position".
    weight
        A column of the archive. A row of weight 0 is left out, and an example of weight 2 counts twice.
    missing
        A catalogue's own codes for a missing value, as `{column: value}`.
    preset, members
        "default", "best" (a longer shortlist) or "paper" (BaggingTopPush alone); or the members to use, as
        names or as your own estimators.
    seed
        Fixes every random choice.
    rest_frame, wavelengths, indices
        For spectra: shift each by its redshift; keep to (low, high) angstrom; and more line indices, each
        as the six ends of a blue window, a band and a red window.
    cache
        The folder for prepared spectra: by default `$SKYJURY_CACHE`, or else `~/.cache/skyjury`.

    Attributes
    ----------
    summary_
        What was searched, and how well. It prints as text and shows itself in a notebook.
    remaining_
        How many objects like the examples the list holds: `number`, and its 90% interval `low` to `high`;
        `half_rank` and `most_rank`, above which half and nine in ten lie; and `in_next`, those expected in
        the first 20. None if there is but one example, or the search was for the unusual.
    left_out_ranks_
        Shape (examples,): the place that each took when it was hidden among the rest.
    weights_
        Each member's weight, by name.
    skipped_
        The files that could not be read, and why.
    """

    def __init__(
        self,
        *,
        id: str | None = None,
        features: Sequence[str] | None = None,
        group: str | None = None,
        weight: str | None = None,
        missing: Missing | None = None,
        preset: str = "default",
        members: Sequence[MemberChoice] | None = None,
        seed: int = 0,
        rest_frame: bool = False,
        wavelengths: tuple[float, float] | None = None,
        indices: Mapping[str, str | Windows] | None = None,
        cache: str | PathLike[str] | None = None,
    ) -> None:
        check_choice("search preset", preset, PRESETS)
        check_seed(seed)
        check_column_names(id=id, group=group, weight=weight)
        self.id, self.group, self.weight, self.missing = id, group, weight, dict(missing or {})
        self.features, self.members = listed(features), listed(members)
        self.preset, self.seed, self.cache = preset, seed, cache
        self.rest_frame, self.wavelengths = rest_frame, wavelengths
        self.indices = {name: parse_windows(name, given) for name, given in (indices or {}).items()}
        self._jury()

    def rank(
        self,
        archive: TableSource,
        examples: Named = None,
        *,
        reject: Named = None,
        answers: "TableSource | None" = None,
        unusual: bool = False,
        where: str | None = None,
        rename: Rename = None,
        keep: Sequence[str] | None = None,
        top: int | None = None,
        executor: Executor | None = None,
        progress: Progress | None = None,
        arrow: bool = False,
    ) -> MemoryTable:
        """List the archive, best first, without the objects that are known or judged already.

        Parameters
        ----------
        archive
            Catalogues, as files or tables; or spectra, as files or folders.
        examples, reject
            Objects that are wanted, and not wanted: row numbers, a table or file that names rows by id or
            `row`, objects with their own spectra or columns, or a list of such tables and files.
        answers
            The file that a review saved, or a table with the id or `row`, and yes, no or unsure in `answer`.
        unusual
            Rank by oddness. It needs no examples; any that are given, and the answers, steer it.
        where
            Rank only the rows that meet a condition, such as "snr > 5".
        rename
            Read a catalogue's columns under other names, as `{new: old}`.
        keep
            Columns of the archive to carry over.
        top
            How many rows to give; by default all.
        executor
            Shares out the reading and preparing of the archive's files.
        progress
            Is called with the number of spectra prepared since its last call.
        arrow
            Give an Arrow table, whatever the archive is.

        Returns
        -------
        table
            `rank`, `row`, the id, `score` and `flags`, as the kind of table given; astropy's for files.
        """
        if top is not None and top < 1:
            raise InputError(f"--top must be 1 or more, not {top}.")
        given, refused, keep = as_sources(examples), as_sources(reject), listed(keep) or []
        if not (given or unusual or answers is not None):
            raise InputError("No examples were given. Give one or more, five is a good start; or --unusual.")
        extras = [*keep, *(Where(where).columns if where else ())]
        opened = self.open(archive, given, extras, executor, progress, rename)
        carried, labels = carried_columns(opened, keep), find_labels(opened, given, refused, answers)
        if not (labels.wanted or unusual):
            named = next((s for s in [*given[:1], answers] if isinstance(s, str | PathLike)), "The table")
            raise InputError(f"{named} holds no examples. A search needs one or more, or else --unusual.")
        chosen = select(opened, labels, where=where, group=self.group, weight=self.weight)

        X, y = chosen.matrix(opened)
        jury, scores = self._jury() if labels.wanted else None, None
        with blas_threads(1):  # the matrices are small, and the jury has threads of its own
            if jury is not None:
                scores = jury.fit(X, y, groups=chosen.objects[chosen.copies]).scores_[-len(chosen.pool) :]
            if unusual or scores is None:
                scores = rank_unusual(X, y, similar=scores, seed=self.seed)
        table = make_list(opened, chosen, scores, carried, top, unusual=unusual)

        self.skipped_ = opened.skipped
        expected, sections = self._assess(None if unusual else jury, labels, chosen)
        about = origin(
            opened, labels, {"Examples": given, "Rejected": refused, "Answers": [answers]}, self.seed
        )
        self.summary_ = Document(f"Search of {opened.name}", [opened.section(), *sections], about=about)
        options = {
            "examples": given if any((objects.rows < 0).any() for objects in labels.example) else None,
            "reject": refused if any((objects.rows < 0).any() for objects in labels.reject) else None,
            **{"unusual": unusual, "where": where, "keep": ",".join(keep) or None, "top": top},
            "rename": ",".join(map("=".join, new_from_old(rename).items())) or None,
        }
        self._outcome = Outcome(
            opened, labels, table, expected, unusual, _sources(archive), options | self._options()
        )
        return table if arrow else like(archive, table, rows=table["row"].to_numpy())

    def _assess(
        self, jury: JuryRanker | None, labels: Labels, chosen: Selection
    ) -> tuple[list[Block], list[Section]]:
        """What to expect of the list, and the summary's sections. Without a `jury`, oddness made the list."""
        self.remaining_: Remaining | None = None
        self.left_out_ranks_, self.weights_ = np.zeros(0), {}
        if jury is None:
            return [UNUSUAL], [Section("Search", [*chosen.notes, UNUSUAL])]
        notes: list[Block] = [*chosen.notes, *member_notes(jury)]
        self.weights_ = dict(zip(jury.names_, jury.weights_.tolist(), strict=True))
        if not len(jury.left_out_ranks_):
            return [ONE_EXAMPLE], [Section("Search", [*notes, ONE_EXAMPLE])]
        numbers, once = np.unique(chosen.copies, return_index=True)
        self.left_out_ranks_ = ranks = jury.left_out_ranks_[once]
        first, pool = numbers < sum(len(objects.rows) for objects in labels.example), len(chosen.pool)
        judged = bool(labels.yes or labels.no)
        mixed = bool(labels.reject) and not judged
        self.remaining_ = estimate_remaining(
            pool, ranks[first], ranks[~first], jury.rejected_ranks_, mixed=mixed
        )
        expected = outlook(ranks, pool, self.remaining_, judged=judged, mixed=mixed)
        sections = [Section("Search", notes), left_out_section(jury, once, pool)]
        return expected, [*sections, Section("What remains", expected)]

    def review(
        self,
        candidates: int = 100,
        *,
        output: str | PathLike[str] = "round1.csv",
        report: str | PathLike[str] = "round1.html",
    ) -> Review:
        """A page on which to judge the top of the last list.

        Parameters
        ----------
        candidates
            How many it shows.
        output, report
            This round's files, after which the page's command names those of the next.

        Returns
        -------
        Review
            It shows itself in a notebook, and its `save(path)` writes one HTML file.
        """
        if not hasattr(self, "_outcome"):
            raise InputError("There is no list to review yet. Call `rank` first.")
        if candidates < 1:
            raise InputError(f"A review needs 1 candidate or more, not {candidates}.")
        return review(
            self._outcome, self.summary_, candidates, {"-o": Path(output), "--report": Path(report)}
        )

    def open(
        self,
        archive: TableSource,
        examples: Sequence[TableSource] = (),
        extras: Sequence[str] = (),
        executor: Executor | None = None,
        progress: Progress | None = None,
        rename: Rename = None,
    ) -> Archive:
        """Read an archive's features. Spectra are prepared, unless they were before.

        Parameters
        ----------
        archive, executor, progress, rename
            As in `rank`.
        examples
            If they are spectra that lack much of the archive's range, only the shared range is used.
        extras
            Columns of a catalogue that must be read besides the features.

        Returns
        -------
        Archive
            Its `values` has the shape (rows, features), and its table `about` a row for each object.
        """
        sources, recipe = _sources(archive), Recipe(self.rest_frame, self.wavelengths, self.indices)
        if (files := find_spectra(sources)) and not files.is_one_text():
            if self.missing or rename:
                raise InputError(
                    "--missing and --rename are for catalogues. In spectra, a bad pixel is NaN or has ivar 0."
                )
            return SpectrumArchive(
                sources,
                files,
                examples,
                id=self.id,
                features=self.features,
                recipe=recipe,
                cache=self.cache,
                executor=executor,
                progress=progress,
            )
        if any(recipe):
            raise InputError(
                "--rest-frame, --wavelengths and --index are for spectra, and this is a catalogue."
            )
        return CatalogArchive(
            open_catalog(archive),
            id=self.id,
            features=self.features,
            missing=self.missing,
            roles=[name for name in (self.group, self.weight) if name],
            extras=extras,
            rename=rename,
            executor=executor,
        )

    def _jury(self) -> JuryRanker:
        shortlist, members = PRESETS[self.preset]
        named = list(_MEMBERS.resolve(self.members or members, {}).items())
        return JuryRanker(named or None, shortlist=shortlist, random_state=self.seed)

    def _options(self) -> dict[str, object]:
        """The parameters that are not at their defaults, as the command line spells them."""
        defaults, windows = Search().get_params(), "{:g}:{:g},{:g}:{:g},{:g}:{:g}"
        options = {name: value for name, value in self.get_params().items() if value != defaults[name]}
        spelt = {
            "features": ",".join(self.features or ()),
            "members": ",".join(member for member in self.members or () if isinstance(member, str)),
            "wavelengths": ":".join(f"{end:g}" for end in self.wavelengths or ()),
            "missing": [f"{name}={code}" for name, code in self.missing.items()],
            "indices": None,
            "index": [f"{name}={windows.format(*ends)}" for name, ends in self.indices.items()],
        }
        return options | {name: value or None for name, value in spelt.items()}


def _sources(archive: TableSource) -> list[TableSource]:
    return list(archive) if isinstance(archive, list | tuple) else [archive]
