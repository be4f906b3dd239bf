"""Self-contained HTML pages. Everything put into a template is escaped, so users' text stays text."""

from base64 import b64encode
from io import BytesIO
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from skyjury import __version__
from skyjury.report.document import Plot

STYLE: dict[Any, Any] = {
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a column may be called $x$
    "axes.formatter.use_mathtext": False,
}


def render(template: str, **values: Any) -> str:
    """Fill a file of `templates/`. They all extend `frame.html`, which needs `title`."""
    pages = Environment(loader=PackageLoader("skyjury.report"), autoescape=True, undefined=StrictUndefined)
    pages.filters.update(image=_image, kind=lambda block: type(block).__name__)
    return pages.get_template(template).render(version=__version__, **values)


def _image(plot: Plot) -> str:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogFormatter

    with matplotlib.rc_context(STYLE):
        figure, png = Figure(plot.size, layout="constrained"), BytesIO()
        plot.draw(figure)
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            if isinstance(axis.get_major_formatter(), LogFormatter):  # its labels are mathtext, which is off
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter(LogFormatter(minor_thresholds=(1, 0.4)))
        figure.savefig(png, format="png", dpi=130)
    return "data:image/png;base64," + b64encode(png.getvalue()).decode()
