"""Tables of named frequencies: CSV as people and spreadsheets write it, and gqrx's two files."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from emitscope.samples import InputError
from emitscope.units import HIGHEST_LIKELY_MHZ, hertz

HEADING_ROWS = 1000
"""gqrx lists its tags above the heading."""
LEAST_BARE_HZ = 1e6
"""A table with no unit is in hertz if a figure reaches this. Otherwise it may be in kilohertz or megahertz."""
LEAST_BARE_WIDTH_HZ = 100
"""A smaller width with no unit, such as 12.5, is probably in kilohertz."""
HEADINGS = {
    "low": ("start", "low", "lower", "min", "minimum", "from", "begin", "loweredge", "lowedge"),
    "high": ("end", "stop", "high", "upper", "max", "maximum", "to", "upperedge", "highedge"),
    "frequency": ("", "centre", "center", "range", "output", "rx", "downlink"),
    "width": ("bandwidth", "width", "bw"),
    "mode": ("mode", "modulation"),
    "name": ("name", "allocation", "label", "alphatag", "station", "service", "description", "use", "usage", "band"),
}
"""For each column, in order of preference, without the word "frequency" or a unit."""
GQRX_BAND_PLAN = re.compile(r"^\d+, *\d+,[^,\n]*, *\d+, *#\w+,", re.M)
GQRX_BAND_PLAN_HEADING = "# min, max, mode, step, colour, name\n"

_UNIT = re.compile(r"(?:\bin +)?([kmg]?hz)\b")
_FREQUENCY_WORD = re.compile(r"frequency|freq|^f(?=min|max|low|high|start|stop)")
_COMMENT = re.compile(r"#(?!\d|[A-Z/0]+[!?]$|N/A$)")
"""Not a serial number, nor a spreadsheet's error."""
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?", re.I)
_FIGURE = r"(\d[\d.,' ]*?(?:e[-+]?\d{1,2})?) *([kmg]?hz|[kmg]|)"
_CELL = re.compile(rf"'?{_FIGURE}(?: *(?:[-–—−]|to|\.\.) *{_FIGURE})?")
_WHOLE = re.compile(r"\d+(e[-+]?\d+)?|\d{1,3}([.,' ]\d{2,3})*[.,' ]\d{3}")
_FRACTION = re.compile(r"\d*(e[-+]?\d+)?")
LONGEST_CELL = 80


class Allocation(NamedTuple):
    name: str
    low_hz: float
    high_hz: float
    """The same, for a bookmark with no width. Both are NaN if the frequency is missing."""


def bookmark(name: str, frequency_hz: float, width_hz: float, mode: str) -> Allocation:
    """A sideband's bookmark is at its carrier, not in its middle."""
    below = {"USB": 0.0, "LSB": 1.0}.get(mode.upper(), 0.5) * width_hz
    return Allocation(name, frequency_hz - below, frequency_hz - below + width_hz)


@dataclass(frozen=True)
class _Heading:
    delimiter: str
    line: int
    count: int
    columns: dict[str, int]
    units: dict[str, str]
    commented: bool
    """As gqrx's are. Its figures are in hertz."""


def read_table(text: str) -> Iterator[Allocation]:
    added = 0
    if not (heading := _find_heading(text)) and GQRX_BAND_PLAN.search(text):
        heading, added = _find_heading(text := GQRX_BAND_PLAN_HEADING + text), 1
    if not heading:
        raise InputError("no row is a heading; it needs a name column, and either frequency or both start and end")
    rows = [(line - added, row) for line, row in _rows(text, heading)]
    figures = _Figures(heading, [row for _, row in rows])
    for line, row in rows:
        try:
            yield figures.allocation(row)
        except InputError as error:
            raise InputError(f"line {line}: {error}") from None


def _reader(text: str, delimiter: str) -> Any:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _find_heading(text: str) -> _Heading | None:
    for number, line in enumerate(islice(io.StringIO(text, newline=None), HEADING_ROWS), 1):
        for delimiter in ";,\t|":
            cells: list[str] = next(_reader(line[:4096].replace("\0", ""), delimiter), [])
            if heading := _heading(cells, delimiter, number):
                return heading
    return None


def _heading(cells: list[str], delimiter: str, line: int) -> _Heading | None:
    words, units = [], []
    for cell in cells:
        plain = unicodedata.normalize("NFKC", cell).lower().replace("_", " ")
        letters = re.sub(r"[^a-z]", "", _UNIT.sub("", plain))
        unit = _UNIT.search(plain)
        words.append(_FREQUENCY_WORD.sub("", letters) if letters or unit else "-")
        units.append(unit[1] if unit else "")
    columns = {role: words.index(word) for role, known in HEADINGS.items() for word in reversed(known) if word in words}
    if {"low", "high"} <= columns.keys():
        columns = {role: columns[role] for role in ("low", "high", "name") if role in columns}
    elif "frequency" in columns:
        columns = {role: column for role, column in columns.items() if role not in ("low", "high")}
    else:
        return None
    if "name" not in columns:
        return None
    named = {role: units[column] or "mhz" * ("duplex" in words) for role, column in columns.items()}  # CHIRP's
    return _Heading(delimiter, line, len(cells), columns, named, cells[0].startswith("#") and len(cells[0]) > 1)


def _rows(text: str, heading: _Heading) -> Iterator[tuple[int, dict[str, str]]]:
    """Those below the heading that are not titles or comments, each with its line."""
    below = "".join(islice(io.StringIO(text, newline=""), heading.line, None))
    reader, line = _reader(below, heading.delimiter), heading.line + 1
    try:
        for cells in reader:
            first_line, line = line, heading.line + reader.line_num + 1
            cells = [cell.strip().strip("\0") for cell in cells]
            row = {role: "".join(cells[column : column + 1]) for role, column in heading.columns.items()}
            stated = [row[role] for role in ("low", "high", "frequency") if row.get(role)]
            if any(heading.delimiter in later for cell in cells for later in cell.splitlines()[1:]):
                raise InputError(f"line {first_line}: a quotation mark is not closed")
            is_heading = not "".join(stated)[:1].isdigit() and _heading(cells, heading.delimiter, 0)
            is_title = sum(map(bool, cells)) == 1 and not _CELL.fullmatch(_plain("".join(cells)))
            is_total = any(map(_TOTAL.fullmatch, (cells[0], row["name"]))) if cells else False
            if not (stated or row["name"]) or is_title or _COMMENT.match(cells[0]) or is_heading or is_total:
                continue
            if any(cells[heading.count :]) and not heading.commented:
                raise InputError(f"line {first_line} has more cells than the heading; put quotes round any with commas")
            yield first_line, row
    except csv.Error as error:
        raise InputError(f"line {line}: {error}") from None


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell[:LONGEST_CELL]).lower().replace("\u2019", "'")


class _Figures:
    """What one figure leaves in doubt, the whole table may settle: its decimal mark, and its unit."""

    def __init__(self, heading: _Heading, rows: Iterable[dict[str, str]]) -> None:
        self._heading = heading
        cells = [(role, _CELL.fullmatch(_plain(row[role]))) for row in rows for role in row.keys() - {"name", "mode"}]
        numbers = [(role, number) for role, match in cells if match for number in (match[1], match[3]) if number]
        self._marks = {mark for _, number in numbers if (mark := _decimal_mark(number))}
        sizes = [_size(number) for role, number in numbers if role != "width"]
        self._in_hertz = heading.commented or max(sizes, default=0) >= LEAST_BARE_HZ

    def allocation(self, row: dict[str, str]) -> Allocation:
        if not row.get("low", row.get("frequency")):
            return Allocation(row["name"], math.nan, math.nan)
        if "low" in row:
            high = self._hertz(row, "high", row["low"]) if row["high"] else self._hertz(row, "low")
            return Allocation(row["name"], self._hertz(row, "low", row["high"])[0], high[-1])
        frequencies_hz = self._hertz(row, "frequency")
        if len(frequencies_hz) == 2:
            return Allocation(row["name"], *frequencies_hz)
        width_hz = self._hertz(row, "width")[0] if row.get("width") else 0.0
        return bookmark(row["name"], frequencies_hz[0], width_hz, row.get("mode", ""))

    def _hertz(self, row: dict[str, str], role: str, other_edge: str = "") -> list[float]:
        """One figure, or a range's two. A unit written once serves both edges."""
        if not (match := _CELL.fullmatch(_plain(row[role]))):
            raise InputError(f"{row[role][:LONGEST_CELL]!r} is not a frequency")
        other = _CELL.fullmatch(_plain(other_edge))
        usual = self._heading.units[role] or match[4] or match[2] or (other and other[2]) or "hz" * self._in_hertz
        pairs = [(number, unit or usual) for number, unit in (match.group(1, 2), match.group(3, 4)) if number]
        assumed_hertz = not (self._heading.units[role] or match[2] or match[4]) and usual == "hz"
        least_hz = HIGHEST_LIKELY_MHZ if role != "width" else 0 if self._heading.commented else LEAST_BARE_WIDTH_HZ
        if not usual or (assumed_hertz and 0 < _size(match[1]) < least_hz):
            raise InputError(f'{row[role]} needs a unit; write it there or in the heading, as in "{role} (MHz)"')
        return [hertz(f"{_value(number, self._mark(number, unit))!r}{unit}") for number, unit in pairs]

    def _mark(self, number: str, unit: str) -> str:
        if mark := _decimal_mark(number):
            return mark
        if unit == "hz" or not {*number} & {*".,"}:  # nobody gives thousandths of a hertz
            return ""
        if len(self._marks) == 1:
            return min(self._marks)
        if not self._marks and "," not in number:
            return "."
        if not self._marks and self._heading.delimiter == ";":  # which is used where the comma is the decimal mark
            return ","
        raise InputError(f"the mark in {number} may be decimal or for thousands; write it in hertz, or add a 0")


def _decimal_mark(number: str) -> str:
    """Empty if the figure does not show it, as 145,500 does not."""
    if not (marks := re.findall("[.,]", number)):
        return ""
    if marks.count(marks[-1]) > 1:
        return ".,"[marks[-1] == "."]
    return "" if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number) else marks[-1]


def _value(number: str, mark: str) -> float:
    whole, _, fraction = number.partition(mark) if mark else (number, "", "")
    if not (_WHOLE.fullmatch(whole) and _FRACTION.fullmatch(fraction := fraction.replace(" ", ""))):
        raise InputError(f"{number!r} is not a number")
    return float(re.sub("[.,' ]", "", whole) + f".{fraction}" * bool(fraction))


def _size(number: str) -> float:
    """Roughly, before the table's decimal mark is known."""
    with suppress(InputError):
        return _value(number, _decimal_mark(number))
    return 0.0
