"""skyjury fit regress"""

from skyjury.cli.fit import FitOptions, run_fit


def regress(
    train: list[str], /, *, options: FitOptions, errors: str | None = None, noise: str | None = None
) -> None:
    """Learn to predict a number, with its error bar, from tens to thousands of rows.

    Parameters
    ----------
    train
        Tables or folders with the features and the target.
    errors
        The column of the target's error bars. An intrinsic scatter is fitted on top of them.
    noise
        learnt (from the features; the default), constant, or relative (to the value).
    """
    from skyjury.models.regress import Regressor

    run_fit(Regressor, train, options, errors=errors, noise=noise)
