"""A text table's separator and its columns of numbers. The last rows show them, because only the top varies."""

import collections
import csv
import itertools
import re
import statistics
from pathlib import Path
from typing import NamedTuple

from drsn_jax.errors import InputError

_REAL = r"((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)"
NUMBER = re.compile(rf"[-+]?{_REAL}|\(?([-+]?{_REAL}[-+]+|-?){_REAL}[ij]\)?", re.IGNORECASE | re.ASCII)

_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?[a-hk-zA-Z\u00b5%]{1,3}")
_DRESSED = re.compile(r"[-+]?\d{1,3}([\s,.']\d{3})+([.,]\d+)?|\(\d[\d.,]*\)|\d[\d.,]*-")
_SHORT_OR_GROUPED = re.compile(r"[-+]?(0|[1-9]\d{0,2}([.,]\d{3})?)")
_SPACED_WORD = re.compile(r"\S+(?: +[(\[]\S*[)\]])?")  # A unit in brackets belongs to the name before it.
_ONE_QUANTITY = re.compile(  # Any other line may be a device's greeting.
    r"\S+ ?[(\[]\S+[)\]]|\W*(volt\w*|ampl\w*|values?|level|signal|current|ch(annel)? ?\w?|spannung|\w*wert)\W*",
    re.IGNORECASE,
)
_NO_SEPARATOR = "\x1f"


class Layout(NamedTuple):
    """A `separator` of None stands for spaces. Most rows have `width` cells, with numbers in `columns`."""

    separator: str | None
    columns: tuple[int, ...] = ()
    width: int = 0

    def cells(self, line: str) -> list[str]:
        line = re.sub(r"^[#%] +", "", line)  # How NumPy and MATLAB mark a header.
        if self.separator is None:
            return _SPACED_WORD.findall(line)
        return [cell.strip() for cell in next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))]

    def numeric(self, line: str) -> tuple[int, ...]:
        cells = [] if is_comment(line) else self.cells(line)
        return tuple(index for index, cell in enumerate(cells) if NUMBER.fullmatch(cell))

    def is_data(self, line: str) -> bool:
        return set(self.columns) <= set(self.numeric(line))


def is_comment(line: str) -> bool:
    return line.startswith(("# ", "% "))


def opens_quote(line: str) -> bool:
    return line.count('"') % 2 == 1 and bool(re.search(r'(^|[,;|\s])"[^"]*$', line))


def find_layout(path: Path, head: list[str], tail: list[str]) -> Layout:
    rows = [line for line in tail[len(tail) // 2 :] if any(map(str.isdigit, line))]
    layout = Layout(_separator(path, head, rows))
    patterns = collections.Counter(filter(None, map(layout.numeric, rows)))
    if not patterns:
        raise InputError(f"{path} has no columns of plain numbers; save it as CSV, with no units in cells.")
    # Settings with units may stand beside the first rows, but a whole column of such cells holds data.
    for cells in zip(*map(layout.cells, rows[:-1] or rows), strict=False):
        odd = [cell for cell in cells if not NUMBER.fullmatch(cell)]
        if len(odd) == len(cells) and all(map(_WITH_UNIT.fullmatch, odd)):
            raise InputError(f"{path} has cells such as {odd[0]!r}; move the units to the header.")
        if dressed := odd if all(map(_DRESSED.fullmatch, odd)) and odd else _grouped(cells, layout):
            raise InputError(f"{path} has cells such as {dressed[0]!r}; save plain numbers, with no thousands marks.")
    columns = max(patterns, key=lambda columns: (patterns[columns], len(columns)))
    width = statistics.mode(len(layout.cells(row)) for row in rows if layout.numeric(row) == columns)
    return Layout(layout.separator, columns, width)


def _grouped(cells: tuple[str, ...], layout: Layout) -> list[str]:
    """The cells with a thousands mark. 3,520 is one beside 339, if the column has no 3,52 or 0,352."""
    marks = ",." if layout.separator in (";", "\t") else ","
    grouped = [cell for cell in cells if any(mark in cell for mark in marks)]
    has_hundreds = grouped and any(len(digits := cell.lstrip("+-")) == 3 and digits.isdigit() for cell in cells)
    return grouped if has_hundreds and all(map(_SHORT_OR_GROUPED.fullmatch, cells)) else []


def _separator(path: Path, head: list[str], rows: list[str]) -> str | None:
    for mark in ";\t|":
        if sum(mark in row for row in rows) > len(rows) / 2:
            return mark
    if sum(map(_is_spaced, rows)) > len(rows) / 2:
        return None
    return _NO_SEPARATOR if _is_one_column_with_commas(path, head, rows) else ","


def _is_spaced(row: str) -> bool:
    """True if spaces separate its numbers, or lead from a name or a time to one, as in a serial log."""
    words = row.split()
    numbers = words if "," in row else words[-1:]
    return len(words) > 1 and all(map(NUMBER.fullmatch, numbers)) and ", " not in row


def _is_one_column_with_commas(path: Path, head: list[str], rows: list[str]) -> bool:
    """True if `1,5` is one number with a decimal comma, and not two. A file that does not show which is refused."""

    def fits(line: str) -> bool:
        return bool(NUMBER.fullmatch(line.strip()))

    numbers = [line.strip() for line in head + rows if re.fullmatch(r"[-+.,\deE\s]*\d", line.strip())]
    if not any("," in row and fits(row) for row in rows) or not all(fits(each) and "." not in each for each in numbers):
        return False
    if titles := list(itertools.takewhile(lambda line: not fits(line), head)):
        if len(Layout(",").cells(titles[-1])) == 2:
            return False
        if _ONE_QUANTITY.fullmatch(titles[-1].strip()):
            return True
    if any(re.search(r",0\d|^-0,|,\d+[eE]", number) for number in numbers):
        return True
    raise InputError(f"In {path}, {rows[-1].strip()} could be one number or two; add a header: 'I,Q' or 'level (V)'.")
