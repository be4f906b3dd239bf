"""Bar charts of weights and importances."""

from collections.abc import Callable, Mapping
from functools import cache
from heapq import nlargest
from typing import TYPE_CHECKING

from skyjury.report.document import Section
from skyjury.report.plot import Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_BARS = 20


def plot_bars(axes: "Axes", values: Mapping[str, float], label: str) -> "Axes":
    """One bar for each name, from top to bottom."""
    axes.barh(range(len(values)), list(values.values()), 0.65)
    axes.set_yticks(range(len(values)), list(values))
    axes.set(ylim=(len(values) - 0.5, -0.5), xlabel=label)
    return axes


def plot_largest(axes: "Axes", values: Mapping[str, float], label: str) -> "Axes":
    """Bars for the largest values, in order."""
    return plot_bars(axes, dict(nlargest(MOST_BARS, values.items(), key=lambda item: item[1])), label)


def importance_section(
    compute: Callable[[], Mapping[str, float]], count: int, label: str, caption: str
) -> Section:
    """`compute` gives `count` importances. It is slow, and runs only if a page is drawn."""
    compute, size = cache(compute), (5.5, 0.9 + 0.24 * min(count, MOST_BARS))
    plot = Plot(lambda figure: plot_largest(figure.subplots(), compute(), label), caption, size)
    return Section("Feature importance", [plot], brief=False)
