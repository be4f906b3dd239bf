"""How a report opens: how good the answers are, and whether anything is wrong."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from skyjury.report.document import COMMAND, Block, Caution, Section

FINE = "The checks found nothing wrong."


def now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"


def this_run() -> dict[str, str]:
    """The last facts at the head of a page. The command line puts its own command in."""
    return {COMMAND: "none: made in Python", "Date": now()}


def with_summary(quality: str, sections: Sequence[Section], fine: str = FINE) -> list[Section]:
    """The sections, led by `quality` and a sentence that counts their cautions or else is `fine`."""
    places = [one.title for one in sections for block in one.blocks if isinstance(block, Caution)]
    if places:
        count = "One finding needs" if len(places) == 1 else f"{len(places)} findings need"
        fine = f"{count} your attention, under {in_prose(dict.fromkeys(places))}."
    return [Section("Summary", [f"{quality} {fine}"]), *sections]


def checks_section(concerns: Sequence[str], checked: str) -> Section:
    """`checked` names what was looked at, since the silence of a check says nothing of the rest."""
    blocks: list[Block] = [*map(Caution, concerns)]
    rest = "Of these, nothing else looks wrong." if concerns else "Of these, nothing looks wrong."
    return Section("Checks", [*blocks, f"Checked: {checked}. {rest}"])


def in_prose(names: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *most, last = names
    return f"{', '.join(most)} and {last}" if most else last
