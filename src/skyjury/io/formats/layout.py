"""Working out a text table's layout from its first lines: the separator, the header and where rows begin."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from skyjury.errors import InputError
from skyjury.io.cells import COMMA_NUMBER, GAP, NUMBER

WHITESPACE = " "
_SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)
_LINES_STUDIED = 100
_SPACED_CELL = re.compile(r'"[^"]*"|\S+')
_RULE = re.compile(r"[-=+|,;\s]*(--|==)[-=+|,;\s]*")


def _pattern(*patterns: str) -> re.Pattern:
    """Arrow's regular expressions for Python's engine."""
    return re.compile("|".join(patterns).replace("(?i)", "").replace(r"\x{2212}", r"\u2212"), re.IGNORECASE)


_is_number, _is_gap = _pattern(NUMBER, COMMA_NUMBER).fullmatch, _pattern(GAP).fullmatch


@dataclass
class Layout:
    separator: str
    names: list[str]
    first_row: int  # the number of lines before the first row
    units: list[str] = field(default_factory=list)
    descriptions: dict[str, str] = field(default_factory=dict)
    decimal_comma: bool = False
    notes: list[str] = field(default_factory=list)


def split(line: str, separator: str) -> list[str]:
    if separator == WHITESPACE:
        return [cell.strip('"') for cell in _SPACED_CELL.findall(line)]
    return [
        cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [""])
    ]


def find_layout(lines: list[str], source: str) -> Layout:
    """The layout of a table that begins with `lines`. `source` names the file in messages."""
    filled = [
        i for i, line in enumerate(lines) if line.strip(' \t,;|"') and not line.lower().startswith("sep=")
    ]
    comments = {i: lines[i].lstrip("# \t") for i in filled if lines[i].lstrip().startswith("#")}
    plain = [i for i in filled if i not in comments][:_LINES_STUDIED]
    plain = [i for i in plain if not _RULE.fullmatch(lines[i])]
    if not plain and not comments:
        raise InputError(f"{source} holds no table.")
    separator, width = _separator([lines[i] for i in plain] or list(comments.values())[-1:], source)
    cells = {i: split(lines[i], separator) for i in plain}
    rows = [i for i in plain if len(cells[i]) == width]
    numeric = _numeric_columns([cells[i] for i in rows[len(rows) // 2 :]])
    start = next((i for i in rows if _is_data(i, cells, rows, numeric)), len(lines))
    used = max((j + 1 for i in rows for j, cell in enumerate(cells[i]) if cell), default=width)

    above = {i: cells[i] for i in plain if i < start}
    commented = {i: split(text, separator) for i, text in comments.items() if i < min([start, *rows[:1]])}
    headers = [i for i, names in above.items() if used <= len(names) and not any(names[width:])]
    layout = Layout(separator, [], start)
    if headers:
        # A title that a spreadsheet padded with separators has few cells filled.
        fullest = max(sum(map(bool, above[i][1:])) for i in headers)
        header = next(i for i in headers if sum(map(bool, above[i][1:])) >= fullest)
        layout.names, layout.first_row = above[header], header + 1
        if header + 1 in above and _is_units(above[header + 1], numeric):
            layout.units, layout.first_row = [unit.strip('[]()"') for unit in above[header + 1]], header + 2
        if layout.first_row < len(lines) and _RULE.fullmatch(lines[layout.first_row]):
            layout.first_row += 1
    elif names := _commented_header(commented, used, width):
        layout.names = names
        layout.first_row = min([start, *(i for i in above if i > max(commented))])
    elif rows and _is_numeric_header(cells[start], numeric, separator):
        layout.names, layout.first_row = cells[start], start + 1
    else:
        last = (above or commented).get(max(above or commented, default=0), [])
        if len(last) > 1 and (above or (width > 3 and abs(len(last) - width) <= 1 + width // 8)):
            raise InputError(
                f"The header of {source} has {len(last)} names for {width} columns. Add or remove a name, "
                "and put quotes around any that holds the separator."
            )
        layout.notes.append(f"{source} has no header, so its columns are called col1 to col{width}.")
    layout.names = _distinct((layout.names + [""] * width)[:width], layout, bool(layout.names))
    body = [cell for i in rows if i >= layout.first_row for cell in cells[i]]
    layout.decimal_comma = _has_decimal_commas(body, separator, source)
    return layout


def _separator(lines: list[str], source: str) -> tuple[str, int]:
    """The separator that gives most lines the same number of cells, and that number."""
    best, best_count = (",", 1), 0
    for separator in _SEPARATORS:
        if separator != WHITESPACE and not any(separator in line for line in lines):
            continue
        widths = [len(split(line, separator)) for line in lines]
        counts = Counter(reversed(widths))  # in a tie, trust the rows over the title
        width, count = counts.most_common(1)[0]
        if separator == WHITESPACE:
            # Spaces also stand inside names, as in a list of one column or beside another separator.
            spaced_names = (widths[0] == 1 or source.lower().endswith(".csv")) and not all(
                sum(bool(_is_number(cell)) for cell in split(line, separator)) >= max(2, width / 2)
                for line in lines[-3:][1:]
            )
            if spaced_names or best_count > len(lines) / 2:
                continue
        if width > 1 and count > best_count:
            best, best_count = (separator, width), count
    return best


def _numeric_columns(rows: list[list[str]]) -> list[int]:
    columns = ([cell for cell in column if not _is_gap(cell)] for column in zip(*rows, strict=True))
    return [j for j, cells in enumerate(columns) if sum(bool(_is_number(c)) for c in cells) > len(cells) / 2]


def _is_data(i: int, cells: dict[int, list[str]], rows: list[int], numeric: list[int]) -> bool:
    """Whether line i has numbers where the rows do or, in a table of words, a word that recurs."""
    line = cells[i]
    if not numeric:
        return any(cell and cells[k][j] == cell for k in rows if k > i for j, cell in enumerate(line))
    found = sum(bool(_is_number(line[j])) for j in numeric)
    words = sum(not _is_gap(line[j]) for j in numeric) - found
    below_is_header = any(k > i and not any(_is_number(c) or not c for c in cells[k]) for k in rows[:10])
    return found > words and not (below_is_header and not all(line))


def _is_units(line: list[str], numeric: list[int]) -> bool:
    """Whether the line under the header has words over the numbers, and could not be a row with a typo."""
    if not numeric or len(line) <= max(numeric) or any(_is_number(line[j]) for j in numeric):
        return False
    words = sum(not _is_gap(line[j]) for j in numeric)
    others = [cell for j, cell in enumerate(line) if j not in numeric]
    return words > 1 or (words == 1 and all(_is_gap(cell) or cell[0] in "[(" for cell in others))


def _commented_header(commented: dict[int, list[str]], used: int, width: int) -> list[str]:
    """The last comment with a name for each column. Lines of units or types repeat themselves."""
    fitting = [names for names in commented.values() if used <= len(names) <= width]
    fitting = [
        names
        for names in fitting
        if len(set(names)) == len(names) and not any(_is_number(n) or _is_gap(n.strip("[]()")) for n in names)
        if not all(name[0] in "[(" for name in names)
    ]
    # EAZY follows the names with a line of filter numbers that starts the same way.
    return next(names for names in fitting if names[0] == fitting[-1][0]) if fitting else []


def _is_numeric_header(line: list[str], numeric: list[int], separator: str) -> bool:
    """Whether a first line of numbers names the columns, as wavelengths or pandas' 0, 1, 2 do."""
    values = [float(cell) for cell in line if re.fullmatch(r"\d+\.?\d*", cell)]
    rising = len(values) > 3 and len(values) >= len(numeric) - 2 and all(a < b for a, b in pairwise(values))
    return separator != WHITESPACE and (rising or values[:3] == [0, 1, 2])


def _distinct(names: list[str], layout: Layout, has_header: bool) -> list[str]:
    distinct: dict[str, None] = {}
    for j, name in enumerate(names, 1):
        # pandas and R write their row numbers under an empty name.
        name = name or ("index" if j == 1 and has_header else f"col{j}")
        if name in distinct:
            layout.notes.append(f"Two columns are named '{name}'; the later is read as '{name}_{j}'.")
            name = f"{name}_{j}"
        distinct[name] = None
    return list(distinct)


def _has_decimal_commas(cells: list[str], separator: str, source: str) -> bool:
    """Whether 1,234 is a fraction. Where it could be a thousand, the column stays text and is reported."""
    numbers = [cell for cell in cells if _is_number(cell)]
    commas, points = ([cell for cell in numbers if mark in cell] for mark in ",.")
    grouped = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}").fullmatch
    if not commas or (all(map(grouped, commas)) and (separator != ";" or points)):
        return False
    if points and all(map(grouped, points)):
        raise InputError(
            f"{source} has decimal commas, as in {commas[0]}, so {points[0]} could be a fraction or thousands. "
            "Save it without thousands separators."
        )
    return True
