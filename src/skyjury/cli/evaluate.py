"""skyjury evaluate"""

from pathlib import Path

from skyjury.cli import options as shared
from skyjury.cli.terminal import note, progress_bar, show, show_json


def evaluate(
    model: Path,
    labelled: list[str],
    /,
    *,
    where: shared.Where = None,
    labels: shared.Labels = None,
    target: str | None = None,
    json: shared.Json = False,
    report: shared.Report = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Score a model on labelled rows. Rows that it was trained on are left out.

    Parameters
    ----------
    model
        A file from `skyjury fit`.
    labelled
        Catalogues or folders with the truth.
    target
        The column of the truth, if its name is not the one in training.
    """
    from skyjury.models.loading import load

    shared.check_outputs([report], [model, *labelled, labels], overwrite)
    with progress_bar("Scoring"):
        evaluation = load(model).evaluate(labelled, where=where, labels=labels, target=target)
    if json:
        show_json(evaluation.scores)
    else:
        show(evaluation)
    if report:
        evaluation.save(report, overwrite=overwrite)
        note(f"Wrote {report}.")
