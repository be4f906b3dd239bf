"""skyjury demo"""

import shlex
from contextlib import chdir
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from skyjury.cli import app
from skyjury.cli import options as shared
from skyjury.cli.terminal import note, running
from skyjury.errors import InputError

TOUR = """
fit photoz galaxies_train.parquet --apply-to galaxies_survey.parquet -o photoz.skyjury
predict photoz.skyjury galaxies_survey.parquet -o redshifts.fits
evaluate photoz.skyjury galaxies_test.parquet --report photoz.html
fit classify sources_train.parquet -o sources.skyjury
predict sources.skyjury sources_survey.parquet --shares estimate -o sources.fits
evaluate sources.skyjury sources_test.parquet --report sources.html
fit classify blazars.csv --classes bll,fsrq --members xgboost,forest,linear -o blazars.skyjury
evaluate blazars.skyjury blazars.csv --labels blazars_later.csv --report blazars.html
fit regress black_holes_train.csv --target log_mass --log10 sigma -o masses.skyjury
predict masses.skyjury black_holes_survey.csv -o masses.fits
evaluate masses.skyjury black_holes_test.csv --report masses.html
search spectra.npz --examples carbon_stars.csv --keep kind --cache prepared -o carbon.csv --report carbon.html
"""


def demo(
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])] = Path("skyjury-demo"),
    overwrite: shared.Overwrite = False,
) -> None:
    """Run every job on a simulated survey, and write reports. It works offline and takes a few minutes.

    Parameters
    ----------
    output
        The folder for the mock survey, the models, their answers and the reports.
    """
    from skyjury.simulate.survey import write_survey

    if output.is_dir() and any(output.iterdir()) and not overwrite:
        raise InputError(f"{output} is not empty. Choose another folder with -o, or add --overwrite.")
    output.mkdir(parents=True, exist_ok=True)
    note(f"Writing a mock survey to {output}. Every object in it is simulated.")
    write_survey(output)
    with chdir(output):
        for command in TOUR.strip().splitlines():
            note(f"\n$ skyjury {command}")
            with running(arguments := [*shlex.split(command), "--overwrite"]):
                app(arguments)
    note("\nThese reports on simulated data open in a browser:")
    for page in sorted(output.glob("*.html")):
        note(f"  {page}")
