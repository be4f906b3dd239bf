"""What looks wrong in a regression's held-out answers."""

from collections.abc import Iterator

import numpy as np

from skyjury.learning.averages import effective_rows, mean_and_error, quantile
from skyjury.regression.limits import drawn_residuals
from skyjury.regression.metrics import STRAY
from skyjury.report.regress.scored import Scored

FEWEST_ROWS = 30
SMALLEST_BIAS, LARGE_BIAS = 0.15, 0.5  # of a prediction's standard deviation
WIDEST = 0.7  # residuals in units of their error bars; less, and those are too wide
CHECKED = "bias, the width of the intervals, outliers, and skill beyond guessing the mean"


def concerns(scored: Scored) -> Iterator[str]:
    """What is both large enough to matter and too large for chance."""
    rows, found = scored.rows, scored.scores()
    if (count := effective_rows(rows.weight)) < FEWEST_ROWS:
        yield f"These scores rest on about {count:.0f} rows, so they are rough and faults may not show."
    if scored.outside is not None and (fraction := np.average(scored.outside, weights=rows.weight)) > 0.05:
        yield f"{fraction:.0%} of the rows lie outside the training data, and are flagged."
    if rows.side is not None and (fraction := np.mean(rows.side != 0)) > 0.5:
        yield f"{fraction:.0%} of the rows are limits, so the results lean on the scatter being normal."
    if not np.ptp(rows.y):
        yield from ["The target has one value in every row."] * (len(rows.y) > 1)
        return

    z = drawn_residuals((rows.y - scored.first.prediction) / scored.first.std, rows.side)
    yield from _of_skill(scored, z)
    yield from _of_bias(scored, z)
    if found["coverage"] < 0.85 - 2 * 0.3 / np.sqrt(count):  # twice the standard error of 90%
        yield f"The 90% intervals hold only {found['coverage']:.0%} of the truths."
    spread = np.sqrt(np.average(z.clip(-STRAY, STRAY) ** 2, weights=rows.weight))
    if spread < min(WIDEST, np.exp(-3 / np.sqrt(2 * count))):
        yield (
            f"The 90% intervals are too wide: they hold {found['coverage']:.0%} of the truths, and the "
            f"residuals are {spread:.2g} of their error bars. Check that any error bars that you gave are "
            "standard deviations, and independent."
        )
    if strays := np.count_nonzero(abs(z - np.median(z)) > (STRAY + 1) * max(spread, 1)):
        yield (
            f"{strays:,} of {len(z):,} rows {'are outliers' if strays > 1 else 'is an outlier'}, off by over "
            f"{STRAY + 1:.0f} standard deviations. Outliers stay in the scores, and may dominate the RMSE "
            "and the log density."
        )


def _of_skill(scored: Scored, z: np.ndarray) -> Iterator[str]:
    weight, answer = (
        scored.rows.weight * (abs(z - np.median(z)) <= STRAY * np.median(abs(z)).clip(1)),
        scored.first,
    )
    y = answer.prediction + z * answer.std
    spread = np.sqrt(np.average((y - np.average(y, weights=weight)) ** 2, weights=weight))
    if np.sqrt(np.average((z * answer.std) ** 2, weights=weight)) > 0.98 * spread:
        yield f"This is no better than guessing the mean, whose RMSE is {spread:.4g}."


def _of_bias(scored: Scored, z: np.ndarray) -> Iterator[str]:
    """Of all rows or, failing that, of each third of the predictions."""
    rows, answer = scored.rows, scored.first
    centre = quantile(z, 0.5, rows.weight)
    z = z.clip(centre - STRAY, centre + STRAY)

    def bias(some: np.ndarray, errors: float, least: float = SMALLEST_BIAS) -> str:
        if (count := effective_rows(rows.weight[some]) if some.any() else 0) < 5:
            return ""
        mean, error = mean_and_error(z[some], rows.weight[some], rows.groups[some])
        if abs(mean) < max(least, errors * error * (1 + 3 / count)):
            return ""
        size, error = mean_and_error((z * answer.std)[some], rows.weight[some], rows.groups[some])
        return (
            f"biased: too {'low' if mean > 0 else 'high'} by {abs(size):.2g} ± {error:.2g} in {scored.label}"
        )

    if overall := bias(np.ones(len(z), bool), 3):
        yield f"The predictions are {overall}."
        return
    if overall := bias(np.ones(len(z), bool), 2, LARGE_BIAS):  # too large to pass over, though rows are few
        yield f"The predictions may be {overall}. More rows would tell."
        return
    third = np.searchsorted(np.quantile(answer.prediction, [1 / 3, 2 / 3]), answer.prediction)
    for k, name in enumerate(("lowest", "middle", "highest")):
        if fault := bias(third == k, 3.5):
            yield f"The {name} third of the predictions is {fault}."
