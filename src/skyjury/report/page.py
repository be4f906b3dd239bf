"""Self-contained HTML pages. Everything put into a template is escaped, so users' text stays text."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from skyjury import __version__


def render(template: str, **values: object) -> str:
    """Fill a file of `templates/`. They all extend `frame.html`, which needs `title`."""
    pages = Environment(loader=PackageLoader("skyjury.report"), autoescape=True, undefined=StrictUndefined)
    pages.filters.update(kind=lambda block: type(block).__name__, abridged=_abridged)
    return pages.get_template(template).render({"version": __version__, "about": {}} | values)


def _abridged(text: str) -> str:
    """Both ends of each line, since a shell may have put thousands of files into a command."""
    lines = text.splitlines()
    return "\n".join(line if len(line) <= 1000 else f"{line[:400]} [...] {line[-400:]}" for line in lines)
