"""A regression's plots."""

from typing import TYPE_CHECKING

import numpy as np

from skyjury.learning.folds import take
from skyjury.learning.scaling import Scaler, thin
from skyjury.regression.jury import RegressionJury, Rows
from skyjury.regression.limits import drawn_residuals
from skyjury.regression.linear import LinearRelation
from skyjury.regression.linearity import Linearity
from skyjury.regression.metrics import relevance
from skyjury.regression.prediction import Prediction
from skyjury.report.plot import legend_below
from skyjury.report.regress.scored import Names, Scored

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_POINTS = 600


def relation(figure: "Figure", found: Linearity, names: Names) -> None:
    """The points with both error bars, arrows for limits, the line and its two bands.

    A plane is seen edge on: along the sum of its terms.
    """
    axes, line = figure.subplots(), found.line
    x, x_errors, y, y_errors = _as_fitted(line, found.rows)
    labels = [
        f"log10 {name}" if log else name for name, log in zip(names.numbers, line.log_features_, strict=True)
    ]
    projection = line.slopes_ if len(labels) > 1 else np.ones(1)
    along, along_errors = x @ projection, np.sqrt(x_errors**2 @ projection**2)

    grid = np.linspace(along.min(), along.max(), 100)
    direction = (x - x.mean(axis=0)).T @ (along - along.mean()) / (len(x) * along.var() or 1)
    places = x.mean(axis=0) + (grid - along.mean())[:, None] * direction  # the mean features at each step
    design = np.column_stack([places - line.pivots_, np.ones(len(grid))])
    centre = design @ np.append(line.slopes_, line.intercept_)
    error = np.sqrt((design @ line.covariance_[:-1, :-1] * design).sum(axis=1).clip(0))
    for half, alpha, label in (
        (line.scatter_, 0.15, "intrinsic scatter"),
        (error, 0.45, "68% range of the line"),
    ):
        axes.fill_between(
            grid, centre - half, centre + half, color="C0", alpha=alpha, lw=0, label=label, zorder=3
        )
    axes.plot(grid, centre, "C0", linewidth=1.2, zorder=4, label="the line")

    shown = np.union1d(thin(np.arange(len(y)), MOST_POINTS), line.outliers_)
    side = np.zeros(len(y)) if found.rows.side is None else found.rows.side
    rows, thickness = shown[side[shown] == 0], 0.8 if len(shown) < 200 else 0.4
    axes.errorbar(
        along[rows],
        y[rows],
        y_errors[rows],
        along_errors[rows],
        ".",
        color="0.2",
        ecolor="0.65",
        ms=4,
        lw=thickness,
        label="training rows",
    )
    for sign, label in ((-1, "upper limits"), (1, "lower limits")):
        if len(rows := shown[side[shown] == sign]):
            arrows: dict = {
                "uplims": sign < 0,
                "lolims": sign > 0,
                "capsize": 1.5,
                "lw": thickness,
                "label": label,
            }
            axes.errorbar(
                along[rows], y[rows], 0.04 * np.ptp(y), along_errors[rows], "_", color="C1", ms=4, **arrows
            )
    if len(rows := line.outliers_):
        axes.plot(along[rows], y[rows], "o", color="C3", mfc="none", ms=9, label="outliers")
    ends = np.concatenate([np.delete(y, rows), centre - line.scatter_, centre + line.scatter_])
    low, high = max(y.min(), ends.min() - np.ptp(ends)), min(y.max(), ends.max() + np.ptp(ends))
    low, high = min(low, ends.min()), max(high, ends.max())  # a wild row must not squash the rest
    terms = " ".join(f"{slope:+.3g} {label}" for slope, label in zip(line.slopes_, labels, strict=True))
    axes.set(
        xlabel=terms.lstrip("+") if len(labels) > 1 else labels[0],
        ylabel="log10 " * line.log_target_ + names.label,
        xlim=_padded(grid[0], grid[-1]),
        ylim=_padded(low, high),
    )
    legend_below(figure)


def _as_fitted(line: LinearRelation, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Features, their errors, the target and its errors, as logarithms where the line takes them."""
    values = np.column_stack([rows.X, rows.y])
    errors, logs = np.zeros_like(values), np.append(line.log_features_, line.log_target_)
    errors[:, :-1] = 0 if rows.feature_errors is None else np.nan_to_num(rows.feature_errors)
    errors[:, -1] = 0 if rows.errors is None else rows.errors
    errors[:, logs] /= values[:, logs] * np.log(10)
    values[:, logs] = np.log10(values[:, logs])
    return values[:, :-1], errors[:, :-1], values[:, -1], errors[:, -1]


def _padded(low: float, high: float) -> tuple[float, float]:
    margin = 0.07 * (high - low) or 1
    return low - margin, high + margin


def against_truth(figure: "Figure", scored: Scored) -> None:
    """Predicted against true."""
    axes = figure.subplots()
    truth, answer, target = scored.rows.y, scored.first, scored.label
    side = np.zeros(len(truth)) if scored.rows.side is None else scored.rows.side
    far = np.zeros(len(truth), bool) if scored.outside is None else scored.outside
    shown = np.isin(np.arange(len(truth)), thin(np.arange(len(truth)), MOST_POINTS))
    for rows, style, label in (
        (~far & (side == 0), "C0.", "predictions, with 90% intervals"),
        (far & (side == 0), "C3.", "outside the training data"),
        (side < 0, "C1<", "upper limits"),
        (side > 0, "C1>", "lower limits"),
    ):
        if (rows := rows & shown).any():
            part = answer.take(rows)
            axes.vlines(truth[rows], part.lower, part.upper, style[:2], alpha=0.3, linewidth=0.8)
            axes.plot(truth[rows], part.prediction, style, markersize=4, label=label)
    axes.plot(*[[truth.min(), truth.max()]] * 2, "k", linewidth=0.8, label="predicted = true")
    axes.set(xlabel=f"true {target}", ylabel=f"predicted {target}")
    axes.locator_params("x", nbins=6)
    if _spans_decades(truth) and (answer.lower > 0).all():
        axes.set(xscale="log", yscale="log")
    elif margin := 0.2 * np.ptp(truth):  # one very wide interval must not squash the rest
        axes.set_ylim(
            min(truth.min(), answer.prediction.min()) - margin,
            max(truth.max(), answer.prediction.max()) + margin,
        )
    legend_below(figure)


def residuals(figure: "Figure", scored: Scored) -> None:
    """The distribution of the standardised residuals."""
    axes, answer, grid = figure.subplots(), scored.first, np.linspace(-4, 4, 200)
    residual = drawn_residuals((scored.rows.y - answer.prediction) / answer.std, scored.rows.side)
    bins = int(np.clip(2 * np.sqrt(len(residual)), 8, 40))
    axes.hist(residual.clip(-4, 4), bins, range=(-4, 4), density=True, alpha=0.6, label="these rows")
    axes.plot(grid, np.exp(-(grid**2) / 2) / np.sqrt(2 * np.pi), "k", linewidth=0.8, label="standard normal")
    axes.set(xlabel="(true - predicted) / error bar", ylabel="density")
    legend_below(figure)


def relevances(jury: RegressionJury, rows: Rows, names: Names) -> dict[str, float]:
    return relevance(lambda X: _exact(jury, X).prediction, thin(rows.X, 200), names.sources)


def _exact(jury: RegressionJury, X: np.ndarray) -> Prediction:
    return jury.predict(X, feature_errors=np.zeros_like(X))


def band(figure: "Figure", jury: RegressionJury, rows: Rows, names: Names, spreads: dict[str, float]) -> None:
    """The fit along the most relevant of the features that are a single number."""
    name = max((name for name in spreads if names.sources.count(name) == 1), key=spreads.__getitem__)
    axes, feature = figure.subplots(), names.sources.index(name)
    scaler = Scaler.robust(rows.X)
    centre, scale = scaler.centre, scaler.scale
    typical = rows.X[np.nan_to_num(abs(rows.X - centre) / scale, nan=10).sum(axis=1).argmin()]

    def along(values: np.ndarray) -> Prediction:
        X = np.tile(typical, (len(values), 1))
        X[:, feature] = values
        return _exact(jury, X)

    rows = rows[thin(np.flatnonzero(~np.isnan(rows.X[:, feature])), MOST_POINTS)]
    x = rows.X[:, feature]
    grid = (np.geomspace if _spans_decades(x) else np.linspace)(x.min(), x.max(), 200)
    curve, own, moved = along(grid), _exact(jury, rows.X).prediction, along(x).prediction
    logarithmic = getattr(jury.members[0], "log_target_", False) and (own > 0).all()
    y = rows.y * moved / own if logarithmic else rows.y + moved - own
    axes.fill_between(grid, curve.lower, curve.upper, color="C0", alpha=0.2, linewidth=0, label="90% band")
    side = np.zeros(len(y)) if rows.side is None else rows.side
    axes.errorbar(
        x[side == 0],
        y[side == 0],
        take(rows.errors, side == 0),
        fmt=".",
        color="0.25",
        ecolor="0.7",
        ms=4,
        lw=0.8,
        label="training rows",
    )
    for sign, style, label in ((-1, "C1v", "upper limits"), (1, "C1^", "lower limits")):
        if (limits := side == sign).any():
            axes.plot(x[limits], y[limits], style, markersize=3, label=label)
    axes.plot(grid, curve.prediction, "C0", zorder=3, label="the fit")
    legend_below(figure)
    axes.set(xlabel=name, ylabel=names.label, xscale="log" if _spans_decades(x) else "linear")
    if _spans_decades(y) and (curve.lower > 0).all():
        axes.set(yscale="log")


def _spans_decades(values: np.ndarray) -> bool:
    return bool(0 < 50 * values.min() < values.max())
