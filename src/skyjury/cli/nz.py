"""skyjury nz"""

from pathlib import Path

from skyjury.cli import options as shared
from skyjury.cli.terminal import command_line, note, progress_bar, show, show_json


def nz(
    model: Path,
    inputs: list[str],
    /,
    *,
    output: shared.Out,
    bins: str = "5",
    bin_column: str | None = None,
    weight: str | None = None,
    where: str | None = None,
    rename: shared.Rename = None,
    realisations: int = 0,
    clean: bool = False,
    json: shared.Json = False,
    report: shared.Report = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Sum redshift densities into n(z) per tomographic bin, with errors. An .hdf5 output is a qp ensemble.

    Parameters
    ----------
    model
        A file from `skyjury fit photoz`.
    inputs
        Catalogues or folders with photometry.
    bins
        How many bins of equal weight, or their edges, as in 0.2,0.5,0.9.
    bin_column
        In place of --bins, a column of whole numbers that gives each row's bin; negative for none.
    weight
        A column of row weights.
    where
        Use only these rows. It may name outputs too, as in "mag_i < 24 and odds > 0.9".
    realisations
        Write this many draws of every bin's n(z), in place of the best estimate.
    clean
        Leave out the rows that lack a value, lie outside the training data or are no galaxy.
    """
    from skyjury.io.catalog import open_catalog
    from skyjury.io.writers import check_format
    from skyjury.models.loading import load

    shared.check_outputs([output, report], [model, *inputs], overwrite)
    check_format(output)
    fitted = shared.of_job(load(model), "photoz", "Redshift distributions")
    catalog = open_catalog(inputs, rename=rename)
    with progress_bar("Summing", catalog.rows) as advance:
        result = fitted.nz(
            catalog,
            bins=bins,
            bin_column=bin_column,
            weight=weight,
            where=where,
            clean=clean,
            realisations=realisations,
            progress=advance,
        )
    result.write(output, overwrite=overwrite, command=command_line())
    if report:
        result.save(report, overwrite=overwrite, command=command_line())
    if json:
        show_json({name: values.tolist() for name, values in result.summary().items()})
    else:
        show(result)
    for path in filter(None, [output, report]):
        note(f"Wrote {path}.")
