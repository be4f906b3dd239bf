"""skyjury evaluate"""

from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skyjury.cli import options as shared
from skyjury.cli.terminal import command_line, note, progress_bar, show, show_json
from skyjury.errors import InputError

if TYPE_CHECKING:
    from skyjury.report.document import Evaluation


def evaluate(
    answers: str,
    labelled: list[str] | None = None,
    /,
    *,
    z_phot: str | None = None,
    compare: list[str] | None = None,
    where: shared.Where = None,
    rename: shared.Rename = None,
    labels: shared.Labels = None,
    radius: shared.Radius = 1.0,
    target: str | None = None,
    id: str | None = None,
    weight: str | None = None,
    by: str | None = None,
    bins: str | None = None,
    json: shared.Json = False,
    report: shared.Report = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Score a model, or any code's photometric redshifts, on labelled rows that it was not trained on.

    Parameters
    ----------
    answers
        A file from `skyjury fit`; or photometric redshifts as a qp file, a table or a folder of either.
    labelled
        Catalogues or folders with the truth. Not needed if it stands beside the answers.
    z_phot
        The column of the answers that holds their point estimates.
    compare
        Photo-z: another model, qp file or table to score on the same rows, as FILE or FILE:COLUMN. May be
        repeated.
    target
        The column of the truth, if it is not found by itself.
    id
        The column by which answers are matched with the labelled rows.
    weight
        Photo-z: a column of row weights.
    by
        The column in whose bins the scores are broken down; by default a magnitude.
    bins
        Classify: A,B,.., the edges of those bins. Photo-z: how many bins of z_phot, or their edges.
    """
    from skyjury.models.given import is_model, one_given
    from skyjury.models.loading import load

    files = [one_given(name).answers for name in (answers, *(compare or ()))]
    shared.check_outputs([report], [*map(str, files), *(labelled or ()), labels], overwrite)
    given = {"z_phot": z_phot, "id": id, "weight": weight, "by": by, "bins": bins}
    given = {name: value for name, value in given.items() if value}
    options: dict[str, Any] = {"where": where, "labels": labels, "radius": radius, "target": target}
    options |= given | {"rename": rename}
    with progress_bar("Scoring"):
        # A model among the catalogues means that the two were swapped, which `load` explains.
        if not compare and any(map(is_model, [answers, *(labelled or ())])):
            model = load(answers)
            if not labelled:
                raise InputError(f"Name a catalogue with the truth too: skyjury evaluate {answers} LABELLED.")
            if unknown := [name for name in given if name not in signature(model.evaluate).parameters]:
                raise InputError(f"--{unknown[0].replace('_', '-')} does not apply to a {model.job} model.")
            evaluation = model.evaluate(labelled, **options)
        else:
            from skyjury.models import judge

            evaluation = judge.evaluate(answers, labelled, compare=compare or (), **options)
    present(evaluation, json, report, overwrite)


def present(evaluation: "Evaluation", json: bool, report: Path | None, overwrite: bool) -> None:
    """Print the scores, and write the report if one was asked for."""
    if json:
        show_json(evaluation.scores)
    else:
        show(evaluation)
    if report:
        evaluation.save(report, overwrite=overwrite, command=command_line())
        note(f"Wrote {report}.")
