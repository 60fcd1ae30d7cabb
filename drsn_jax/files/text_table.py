"""The numbers in a text table as oscilloscopes and spreadsheets save it, and the lines above them.

The last rows show the separator and which columns hold numbers, because only the top of such files varies.
"""

import collections
import csv
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from drsn_jax.errors import InputError
from drsn_jax.files.stored import reading, refuse_oversized

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
MAX_TEXT_BYTES = 2**30

_TAIL_ROWS, _MOST_HEADER_ROWS = 40, 1000
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE | re.ASCII)
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?[a-zA-Z\u00b5%]{1,3}")
_CONTENT = re.compile(r"[^\s,;\"]")
_QUOTED_COMMA = re.compile(r'"(\s*[-+]?\d*),(\d[^",]*)"')
_NO_SEPARATOR = "\x1f"


class TextTable(NamedTuple):
    """`columns` says where in a row of `header` each column of `values` stands."""

    header: list[list[str]]
    columns: list[int]
    values: Float[np.ndarray, "row column"]


def read_table(path: Path) -> TextTable:
    refuse_oversized(path.stat().st_size, str(path), "save it in a binary format", MAX_TEXT_BYTES)
    with reading(path, "a text table"):
        tail = list(collections.deque(_lines(path), _TAIL_ROWS))
        head = list(itertools.islice(_lines(path), _MOST_HEADER_ROWS))
        separator, columns = _layout(path, [line for _, line in head], [line for _, line in tail])

        def is_data(line: str) -> bool:
            return set(columns) <= set(_numeric_columns(line, separator))

        def fills_row(line: str) -> bool:
            return is_data(line) and _numeric_columns(line, separator)[-1] == columns[-1]

        first = next(number for number, line in head + tail if fills_row(line))
        header = [_cells(line, separator) for number, line in head if number < first]
        last = tail[-1][0]
        for number, line in reversed(tail):  # A footer of words, or a last row that is cut short, is not data.
            if is_data(line) or (line.endswith("\n") and columns[0] in _numeric_columns(line, separator)):
                last = number
                break
        if header and _is_damaged_row(header[-1], columns):
            first = head[len(header) - 1][0]
        return TextTable(header, columns, _numbers(path, separator, columns, first, last))


def _is_damaged_row(cells: list[str], columns: list[int]) -> bool:
    """Whether a line just above the data is one of its rows with a bad cell, and not a header or a setting."""
    if len(cells) <= columns[-1] or not any(_NUMBER.fullmatch(cells[column]) for column in columns):
        return False
    leading = cells[columns[0]]
    counts_columns = not leading and cells[1:] == [str(k) for k in range(len(cells) - 1)]  # As pandas names them.
    return not counts_columns and bool(re.search(r"^$|^#[A-Z]|^n/?a$|\d$", leading))


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Numbered lines, without comments and empty rows."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if _CONTENT.search(line):
                yield number, line


def _cells(line: str, separator: str | None) -> list[str]:
    cells = line.split() if separator is None else next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _numeric_columns(line: str, separator: str | None) -> tuple[int, ...]:
    return tuple(index for index, cell in enumerate(_cells(line, separator)) if _NUMBER.fullmatch(cell))


def _layout(path: Path, head: list[str], tail: list[str]) -> tuple[str | None, list[int]]:
    """The separator, with None for spaces, and the columns of numbers."""
    rows = [line for line in tail[len(tail) // 2 :] if any(map(str.isdigit, line))]
    separator: str | None = next((mark for mark in ";\t|" if sum(mark in row for row in rows) > len(rows) / 2), ",")
    if (
        separator == ","
        and sum(bool(re.search(r"\d +[-+]?\d", row)) and "," not in row.split()[0][-1] for row in rows) > len(rows) / 2
    ):
        separator = None if all(map(_NUMBER.fullmatch, rows[0].split())) else ","
    if separator == "," and _is_one_column_with_commas(path, head, rows):
        separator = _NO_SEPARATOR
    patterns = collections.Counter(filter(None, (_numeric_columns(row, separator) for row in rows)))
    if not patterns:
        raise InputError(
            f"{path} has no columns of plain numbers; save it as CSV in UTF-8, without units in the cells."
        )
    # Settings with units may stand beside the first rows, but a whole column of such cells holds data.
    for cells in zip(*(_cells(row, separator) for row in rows[:-1] or rows), strict=False):
        if all(map(_WITH_UNIT.fullmatch, cells)):
            raise InputError(f"{path} has cells such as {cells[0]!r}; move the units to the header.")
    return separator, list(max(patterns, key=lambda columns: (patterns[columns], len(columns))))


def _is_one_column_with_commas(path: Path, head: list[str], rows: list[str]) -> bool:
    """`1,5` is one number or two."""

    def fits(line: str) -> bool:
        return bool(_NUMBER.fullmatch(line.strip()))

    if not any("," in row and fits(row) for row in rows):
        return False
    numbers = [line.strip() for line in head + rows if re.fullmatch(r"[-+.,\deE\s]*\d\s*", line)]
    if not all(map(fits, numbers)) or any("." in number for number in numbers):
        return False
    if titles := list(itertools.takewhile(lambda line: not fits(line), head)):
        if len(_cells(titles[-1], ",")) == 2:
            return False
        if len(titles[-1].split()) <= 2:
            return True
    if any(re.search(r",0\d|^-0,|,\d+[eE]", number) for number in numbers):
        return True
    raise InputError(f"In {path}, {numbers[-1]} could be one number or two; add a header row that names the columns.")


def _numbers(path: Path, separator: str | None, columns: list[int], first: int, last: int) -> np.ndarray:
    current = (0, "")

    def rows() -> Iterator[str]:
        nonlocal current
        for current in _lines(path):
            if first <= current[0] <= last:
                line = current[1]
                if separator != ",":
                    yield line.replace(",", ".")
                else:
                    yield _QUOTED_COMMA.sub(r"\1.\2", line) if '"' in line else line

    try:
        return np.loadtxt(rows(), delimiter=separator, usecols=columns, quotechar='"', comments=None, ndmin=2)
    except ValueError as error:
        number, line = current
        raise InputError(
            f"Line {number} of {path}, {line.strip()[:60]!r}, lacks a number; repair or remove it."
        ) from error
