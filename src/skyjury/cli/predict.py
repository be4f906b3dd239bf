"""skyjury predict"""

from pathlib import Path

from skyjury.cli import options as shared
from skyjury.cli.terminal import command_line, note, progress_bar


def predict(
    model: Path,
    inputs: list[str],
    /,
    *,
    output: shared.Out,
    where: shared.Where = None,
    keep: shared.Keep = None,
    pdf: bool = False,
    compact: bool = False,
    overwrite: shared.Overwrite = False,
) -> None:
    """Write a model's answers for a catalogue. The output's suffix picks its format.

    Parameters
    ----------
    model
        A file from `skyjury fit`.
    inputs
        Catalogues or folders.
    pdf
        Photo-z: write the densities too. An .hdf5 output is a qp ensemble and always has them.
    compact
        Photo-z: write the densities as quantiles, which take far less room.
    """
    from skyjury.io.catalog import open_catalog
    from skyjury.models.loading import load

    shared.check_outputs([output], [model, *inputs], overwrite)
    fitted, catalog = load(model), open_catalog(inputs, where=where)
    options = {name: value for name, value in {"pdf": pdf, "compact": compact}.items() if value}
    for text in catalog.notes:
        note(text)
    with progress_bar("Predicting", catalog.rows) as advance:
        tally = fitted.predict_to(
            catalog,
            output,
            keep=keep,
            overwrite=overwrite,
            command=command_line(),
            progress=advance,
            **options,
        )
    for text in filter(None, [f"Wrote {tally.rows:,} rows to {output}.", *tally.notes(), tally.alarm()]):
        note(text)
