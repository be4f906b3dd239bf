"""What a summary or a report says, apart from how it is shown: sections of sentences, tables and plots."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from skyjury.io.atomic import atomic_path
from skyjury.io.strict_json import PlainData
from skyjury.report.plot import Plot

if TYPE_CHECKING:
    from rich.console import RenderableType

LOWER, HIGHER, ZERO = "lower is better", "higher is better", "0 is best"
COMMAND = "Command"


@dataclass
class Caution:
    """A sentence on something that looks wrong. A plain `str` is an ordinary paragraph."""

    text: str


class Meaning(NamedTuple):
    """What a score measures, and which way is better."""

    text: str
    ideal: str = ""


@dataclass
class Tabulation:
    """Rows of cells, already formatted as text. Columns of numbers are set flush right.

    `meanings` explain the rows if the first column is headed "score", and else the columns.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    meanings: Mapping[str, Meaning] = field(default_factory=dict)
    brief_rows: int | None = None  # how many the terminal shows; all by default
    open_rows: int | None = None  # how many a page shows and prints; the rest are a click away

    def __post_init__(self) -> None:
        labels = [row[0] for row in self.rows] if self.scores_in_rows else self.header[1:]
        self.meanings = {label: Meaning(*self.meanings[label]) for label in labels if label in self.meanings}

    @property
    def scores_in_rows(self) -> bool:
        return self.header[0] == "score" and not any(name in self.meanings for name in self.header)

    def is_numeric(self, column: int) -> bool:
        cells = [str(row[column]).lstrip("(+-.") for row in self.rows]
        return column > 0 and all(cell[:1].isdigit() for cell in cells if cell)


Block = str | Caution | Tabulation | Plot


@dataclass
class Section:
    title: str
    blocks: list[Block]
    brief: bool = True  # False keeps all but its cautions out of the terminal

    def brief_blocks(self) -> Iterator[Block]:
        for block in self.blocks:
            if isinstance(block, Caution) or (self.brief and isinstance(block, str)):
                yield block
            elif self.brief and isinstance(block, Tabulation) and block.brief_rows != 0:
                yield replace(block, rows=block.rows[: block.brief_rows])


@dataclass
class Document:
    """Prints as text, shows itself in a notebook, and saves as one self-contained HTML page."""

    title: str
    sections: list[Section]
    about: dict[str, str] = field(default_factory=dict, kw_only=True)  # the facts that head the page

    def brief(self) -> "Document":
        """What the terminal shows."""
        sections = [Section(section.title, [*section.brief_blocks()]) for section in self.sections]
        return Document(self.title, [section for section in sections if section.blocks], about=self.about)

    def unabridged(self) -> list[Section]:
        """The sections, marked so that the terminal shows every sentence and table."""

        def whole(block: Block) -> Block:
            return replace(block, brief_rows=None) if isinstance(block, Tabulation) else block

        return [Section(section.title, [*map(whole, section.blocks)]) for section in self.sections]

    def plain(self) -> PlainData:
        """The sentences and tables as JSON values, which `from_plain` reads."""

        def plain(block: Block) -> object:
            if isinstance(block, Tabulation):
                return asdict(block) | {"meanings": {name: [*one] for name, one in block.meanings.items()}}
            return {"caution": block.text} if isinstance(block, Caution) else block

        sections = [
            {"title": section.title, "blocks": blocks, "brief": section.brief}
            for section in self.sections
            if (blocks := [plain(block) for block in section.blocks if not isinstance(block, Plot)])
        ]
        return {"title": self.title, "sections": sections}

    @staticmethod
    def from_plain(data: PlainData) -> "Document":
        def block(plain: str | PlainData) -> Block:
            if isinstance(plain, str):
                return plain
            return Caution(plain["caution"]) if "caution" in plain else Tabulation(**plain)

        sections = [
            Section(one["title"], [*map(block, one["blocks"])], one.get("brief", True))
            for one in data["sections"]
        ]
        return Document(data["title"], sections)

    def html(self) -> str:
        from skyjury.report.page import render

        return render("document.html", title=self.title, sections=self.sections, about=self.about)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False, command: str = "") -> None:
        """Write the page. It names `command` as the one that made it."""
        page = replace(self, about=self.about | {COMMAND: command}) if command else self
        with atomic_path(Path(path), overwrite=overwrite) as temporary:
            temporary.write_text(
                page.html(), encoding="utf-8", errors="replace"
            )  # a file name may be no text

    def _repr_html_(self) -> str:
        from html import escape

        return f'<iframe srcdoc="{escape(self.html())}" style="width:100%;height:46em;border:0"></iframe>'

    def __rich_console__(self, *_: object) -> Iterator["RenderableType"]:
        from skyjury.report.text import renderables

        return renderables(self.brief().sections)

    def __str__(self) -> str:
        from io import StringIO

        from rich.console import Console

        text = StringIO()
        Console(file=text, width=110, color_system=None, force_jupyter=False).print(self)
        return text.getvalue()


@dataclass(repr=False)
class Evaluation(Document):
    """A model's scores on labelled rows, with the report on them. `scores` is what `--json` prints."""

    scores: PlainData = field(default_factory=dict)

    def __getitem__(self, name: str) -> Any:
        return self.scores[name]

    __repr__ = Document.__str__
