"""skyjury fit photoz"""

from skyjury.cli.fit import FitOptions, run_fit


def photoz(
    train: list[str],
    /,
    *,
    options: FitOptions,
    bands: str | None = None,
    kind: str | None = None,
    deredden: bool = False,
    extra: str | None = None,
    z_max: float | None = None,
    grid_points: int | None = None,
    z_phot: str | None = None,
    combiner: str | None = None,
) -> None:
    """Learn redshift densities from galaxies whose redshifts are known.

    Parameters
    ----------
    train
        Catalogues or folders with photometry and a redshift.
    bands
        COLUMN:ERROR,..: the bands from blue to red, where their names are not recognised.
    kind
        Which magnitudes or fluxes to use, where there are several kinds.
    deredden
        Subtract Galactic extinction.
    extra
        A,B,..: other columns to learn from beside the photometry, such as a size.
    z_max
        The end of the grid; by default from the training redshifts.
    grid_points
        By default 301, or more if the densities are narrow.
    z_phot
        auto (the best on held-out rows); peak, median, mode, mean; or stack (least squared risk).
    combiner
        auto; weighted (constant weights); gated (weights vary with the features); or mean.
    """
    from skyjury.models.photoz.model import PhotoZ

    photometry = {"bands": bands, "kind": kind, "deredden": deredden, "extra": extra}
    run_fit(
        PhotoZ,
        train,
        options,
        **photometry,
        z_max=z_max,
        grid_points=grid_points,
        z_phot=z_phot,
        combiner=combiner,
    )
