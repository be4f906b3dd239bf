"""A document's sections in the terminal. All is `Text`: in a bare `str`, Rich takes [brackets] for markup."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from skyjury.report.document import Caution, Section, Tabulation


def renderables(sections: Sequence[Section]) -> Iterator[RenderableType]:
    """Each score says which way is better, where it first stands."""
    told: set[str] = set()
    for number, section in enumerate(sections):
        yield Text("\n" * bool(number) + section.title, "bold")
        for block in section.blocks:
            if isinstance(block, Tabulation):
                yield _table(block)
                if caption := " ".join(filter(None, [block.caption, _ideals(block, told)])):
                    yield Text(caption, "dim")
                told.update(block.meanings)
            else:
                yield Text(block.text, "yellow") if isinstance(block, Caution) else Text(str(block))


def _table(block: Tabulation) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for column, name in enumerate(block.header):
        table.add_column(Text(name), justify="right" if block.is_numeric(column) else "left", overflow="fold")
    for row in block.rows:
        meaning = block.meanings.get(row[0]) if block.scores_in_rows else None
        table.add_row(*[Text(str(cell)) for cell in row], *([Text(meaning.ideal, "dim")] if meaning else []))
    return table


def _ideals(block: Tabulation, told: set[str]) -> str:
    names = defaultdict(list)
    for name, meaning in block.meanings.items():
        if meaning.ideal and name not in told and not block.scores_in_rows:
            names[meaning.ideal].append(name)
    return " ".join(f"{ideal.capitalize()}: {', '.join(own)}." for ideal, own in names.items())
