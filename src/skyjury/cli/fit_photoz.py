"""skyjury fit photoz"""

from skyjury.cli.fit import FitOptions, run_fit


def photoz(train: list[str], /, *, options: FitOptions, z_max: float | None = None) -> None:
    """Learn redshift densities from galaxies whose redshifts are known.

    Parameters
    ----------
    train
        Catalogues or folders with photometry and a redshift.
    z_max
        The end of the grid; by default from the training redshifts.
    """
    from skyjury.models.photoz import PhotoZ

    run_fit(PhotoZ, train, options, z_max=z_max)
