"""What `skyjury fit` does for every job."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from cyclopts import Parameter

from skyjury.cli import options as shared
from skyjury.cli.terminal import command_line, note, progress_bar, show
from skyjury.run.cluster import open_cluster

if TYPE_CHECKING:
    from skyjury.models.base import TableModel

Model = TypeVar("Model", bound="TableModel")


@Parameter(name="*")
@dataclass(kw_only=True)
class FitOptions:
    output: shared.Out
    target: str | None = None
    """The column to learn."""
    id: str | None = None
    """The column that names each object."""
    features: str | None = None
    """A,B,..: the columns to learn from."""
    where: shared.Where = None
    rename: shared.Rename = None
    missing: shared.Missing = None
    labels: shared.Labels = None
    radius: shared.Radius = 1.0
    weight: str | None = None
    """A column of row weights."""
    group: str | None = None
    """A column whose equal values mark rows of one object, which stay in one fold."""
    apply_to: str | None = None
    """The unlabelled catalogue that the model is meant for."""
    preset: str = "default"
    """default; best (more time); or the published protocol: paper (classify: paper-stack, paper-vote)."""
    members: str | None = None
    """A,B,..: the members to fit, in place of the preset's."""
    seed: int = 0
    """Fixes every random choice."""
    report: shared.Report = None
    workers: shared.Workers = None
    scheduler: shared.Scheduler = None
    overwrite: shared.Overwrite = False


def run_fit(
    job: Callable[..., Model], train: Sequence[str], options: FitOptions, **settings: object
) -> Model:
    """Fit `job(**settings)`, save it and print its summary. Returns the model."""
    shared.check_outputs(
        [options.output, options.report], [*train, options.labels, options.apply_to], options.overwrite
    )
    for name in ("target", "id", "features", "weight", "group", "preset", "members", "seed"):
        settings[name] = getattr(options, name)
    model = job(missing=shared.pairs("--missing", options.missing), **settings)
    with open_cluster(options.workers, options.scheduler) as executor, progress_bar("Fitting"):
        model.fit(
            list(train),
            where=options.where,
            labels=options.labels,
            radius=options.radius,
            apply_to=options.apply_to,
            rename=options.rename,
            executor=executor,
        )
    model.save(options.output, overwrite=options.overwrite, command=command_line())
    show(model.summary_)
    note(f"Wrote {options.output}. `skyjury inspect` prints its other tables too.")
    if options.report:
        model.report().save(options.report, overwrite=options.overwrite)
        note(f"Wrote {options.report}.")
    return model
