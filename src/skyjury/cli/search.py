"""skyjury search"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from skyjury import __version__
from skyjury.cli import options as shared
from skyjury.cli.terminal import command_line, note, progress_bar, show
from skyjury.errors import InputError

Files = Annotated[list[str] | None, Parameter(consume_multiple=True)]


def search(
    archive: list[str],
    /,
    *,
    examples: Files = None,
    output: shared.Out,
    reject: Files = None,
    answers: str | None = None,
    unusual: bool = False,
    top: int | None = None,
    where: shared.Where = None,
    rename: shared.Rename = None,
    group: str | None = None,
    keep: shared.Keep = None,
    report: Annotated[Path | None, Parameter(help="Write a page on which to judge the candidates.")] = None,
    id: str | None = None,
    features: str | None = None,
    missing: shared.Missing = None,
    weight: str | None = None,
    rest_frame: bool = False,
    wavelengths: str | None = None,
    index: list[str] | None = None,
    cache: Path | None = None,
    preset: str = "default",
    members: str | None = None,
    seed: int = 0,
    workers: shared.Workers = None,
    scheduler: shared.Scheduler = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Rank an archive by similarity to a few examples, or by oddness. The output's suffix picks its format.

    Parameters
    ----------
    archive
        Catalogues; or spectra, as files, folders, or an npz or HDF5 file of arrays.
    examples
        Tables with the archive's id column or a `row` column, or the objects' own spectra or columns.
    reject
        The same, for objects known not to be wanted.
    answers
        The file that a review page saved: its yes and no steer this round.
    unusual
        Rank the oddest objects first. It needs no examples.
    top
        How many to write; by default all.
    group
        A column whose equal values mark one object, which takes one place; or `position`.
    id
        The column that names each object.
    features
        A,B,..: the columns to compare. For spectra: shape, lines, bands, marks, indices, or an index.
    weight
        A column of weights: 0 leaves a row out, and an example of weight 2 counts twice.
    rest_frame
        Shift each spectrum by the redshift in its file.
    wavelengths
        LOW:HIGH in angstrom: use only this part of the spectra.
    index
        NAME=4800:4835,4848:4878,4890:4925: a line index's blue window, band and red window. May be repeated.
    cache
        The folder for prepared spectra; by default $SKYJURY_CACHE or ~/.cache/skyjury.
    preset
        default; best (more time); or paper (BaggingTopPush alone).
    members
        A,B,..: the rankers to use, in place of the preset's.
    seed
        Fixes every random choice.
    """
    from skyjury.io.writers import check_format, write_table
    from skyjury.models.search import Search
    from skyjury.run.cluster import open_cluster

    for source in map(Path, [*(examples or ()), *(reject or ())]):
        if not source.suffix and "*" not in source.name and not source.expanduser().exists():
            raise InputError(f"{source} is no file. Put the objects' ids in a table, and give its name.")
    check_format(output)
    shared.check_outputs(
        [output, report], [*archive, *filter(None, [answers]), *(examples or ()), *(reject or ())], overwrite
    )
    job = Search(
        id=id,
        features=features,
        group=group,
        weight=weight,
        missing=shared.pairs("--missing", missing),
        preset=preset,
        members=members,
        seed=seed,
        rest_frame=rest_frame,
        wavelengths=_range(wavelengths) if wavelengths else None,
        indices=shared.pairs("--index", index),
        cache=cache,
    )
    with open_cluster(workers, scheduler) as executor, progress_bar("Searching") as advance:
        table = job.rank(
            archive,
            examples,
            reject=reject,
            answers=answers,
            unusual=unusual,
            where=where,
            rename=rename,
            keep=keep,
            top=top,
            executor=executor,
            progress=advance,
            arrow=True,
        )
    for reason in job.skipped_.values():
        note(f"Skipped: {reason}")
    provenance = {"version": f"skyjury {__version__}", "command": command_line()}
    write_table(output, table, overwrite=overwrite, provenance=provenance)
    show(job.summary_)
    note(f"Wrote {len(table):,} rows to {output}.")
    if report:
        job.review(output=output, report=report).save(report, overwrite=overwrite, command=command_line())
        note(f"Wrote {report}. Open it in a browser to judge the candidates.")


def _range(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise InputError(
            f"--wavelengths takes LOW:HIGH in angstrom, as in 3900:5500, not {text!r}."
        ) from None
    return low, high
