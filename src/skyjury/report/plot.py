"""A plot that is drawn only when a page is made."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
    from matplotlib.colorbar import Colorbar
    from matplotlib.figure import Figure

STYLE: dict[Any, Any] = {
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.w_pad": 0.09,
    "figure.constrained_layout.h_pad": 0.06,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.title_fontsize": 9,
    "text.parse_math": False,  # a column may be called $x$
    "axes.formatter.use_mathtext": False,
}
PAGE, HALF, THIRD = 9.0, 4.5, 3.0  # widths in inches

Draw = Callable[["Figure"], object]


@dataclass
class Plot:
    """`draw` gets an empty Matplotlib figure of `size` inches.

    Several make one panel each. Panels and plots stand side by side as far as the page's width allows, and
    one below the other in a narrow window.
    """

    draw: Draw | Sequence[Draw]
    caption: str
    size: tuple[float, float] = (HALF, 3.6)

    @property
    def panels(self) -> Sequence[Draw]:
        return [self.draw] if callable(self.draw) else self.draw

    @property
    def page_fraction(self) -> float:
        return min(len(self.panels) * self.size[0] / PAGE, 1)

    @property
    def panel_fraction(self) -> float:
        """Of the plot's width."""
        return min(self.size[0] / PAGE / self.page_fraction, 1)

    def data_uri(self, draw: Draw) -> str:
        """One panel as a PNG, for an HTML page."""
        import matplotlib
        from matplotlib.figure import Figure
        from matplotlib.ticker import LogFormatter

        with matplotlib.rc_context(STYLE):
            figure, png = Figure(self.size, layout="constrained"), BytesIO()
            draw(figure)
            for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
                if isinstance(axis.get_major_formatter(), LogFormatter):  # it writes mathtext, which is off
                    axis.set_major_formatter("{x:g}")
                    axis.set_minor_formatter(LogFormatter(minor_thresholds=(1, 0.4)))
            figure.savefig(png, format="png", dpi=140)
        return "data:image/png;base64," + b64encode(png.getvalue()).decode()


def legend_below(figure: "Figure", title: str | None = None) -> None:
    """The legend of the figure's first axes, where it hides no data, in as many columns as fit.

    The figure grows by the legend's lines after the first two, so that long names do not squash the plot.
    """
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if labels:
        columns = max(int(figure.get_figwidth() / (0.5 + 0.068 * max(map(len, labels)))), 1)
        figure.set_figheight(figure.get_figheight() + 0.19 * max(len(labels) / columns - 2, 0))
        figure.legend(
            handles, labels, title=title, loc="outside lower center", ncols=columns, columnspacing=1.0
        )


def colour_bar(axes: "Axes", colours: "ScalarMappable", label: str, **options: Any) -> "Colorbar":
    """Beside the axes, and exactly as tall."""
    return axes.figure.colorbar(colours, cax=axes.inset_axes((1.04, 0, 0.045, 1)), label=label, **options)
