"""The numbers in a text table as oscilloscopes and spreadsheets save it, and the lines above them."""

import collections
import functools
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Inexact

from drsn_jax.errors import InputError
from drsn_jax.files.stored import reading, refuse_oversized
from drsn_jax.files.text_layout import Layout, find_layout

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
MAX_TEXT_BYTES = 2**30

_LONGEST_LINE = 2**24
_TAIL_ROWS, _MOST_HEADER_ROWS, _ROWS_OF_SETTINGS = 40, 1000, 12
_CONTENT = re.compile(r"[^\s,;\"]")
_OPEN_QUOTE = re.compile(r'(^|[,;|\s])"[^"]*$')  # It would swallow the rows below.
_QUOTED_COMMA = re.compile(r'"(\s*[-+]?\d*),(\d[^",]*)"')
_NO_VALUE = re.compile(r"#?n/?a|#[a-z/0]+[!?]", re.IGNORECASE)
_IMAGINARY_UNIT = re.compile(r"(?<=\d)[ij]\b")

Line = tuple[int, str]


class TextTable(NamedTuple):
    """`columns` says where in a row of `header` each column of `values` stands."""

    header: list[list[str]]
    columns: tuple[int, ...]
    values: Inexact[np.ndarray, "row column"]


def read_table(path: Path) -> TextTable:
    refuse_oversized(path.stat().st_size, str(path), "save it in a binary format", MAX_TEXT_BYTES)
    with reading(path, "a text table"):
        tail = list(collections.deque(_lines(path), _TAIL_ROWS))
        head = list(itertools.islice(_lines(path), _MOST_HEADER_ROWS + 1))
        layout = find_layout(path, [line for _, line in head], [line for _, line in tail])
        first = _first_row(path, head, layout)
        # A footer of words, a time with no samples and a last row that is cut short are not data.
        last = next(
            number
            for number, line in reversed(tail)
            if layout.is_data(line) or (line.endswith("\n") and _is_damaged(line, layout))
        )
        header = [layout.cells(line) for _, line in head[:first] if not _is_time_alone(line, layout)]
        is_complex = any(_IMAGINARY_UNIT.search(line) and layout.is_data(line) for _, line in tail)
        return TextTable(header, layout.columns, _numbers(path, layout, range(head[first][0], last + 1), is_complex))


def _lines(path: Path) -> Iterator[Line]:
    """Numbered lines, without the empty ones."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(functools.partial(file.readline, _LONGEST_LINE), ""), 1):
            if len(line) == _LONGEST_LINE:
                raise InputError(f"Line {number} of {path} is over 16 MiB long; save a sample in each row.")
            if _CONTENT.search(line):
                yield number, line.replace("\N{MINUS SIGN}", "-")


def _first_row(path: Path, head: list[Line], layout: Layout) -> int:
    lines = [line for _, line in head]
    first = next((index for index, line in enumerate(lines) if layout.is_data(line)), None)
    if first is None:
        raise InputError(
            f"The first {len(head)} lines of {path} lack numbers that its last lines have; fill or remove them."
        )
    if first and _is_damaged(lines[first - 1], layout) and not _numbers_the_columns(lines[first - 1], layout):
        return first - 1  # So that it is reported, not dropped.
    early = [set(layout.numeric(line)) for line in lines[first : first + _ROWS_OF_SETTINGS]]
    if ended := [column for column in set.intersection(*early) - set(layout.columns) if column > layout.columns[0]]:
        raise InputError(f"Column {min(ended) + 1} of {path} ends before the others; fill it or remove it.")
    goes_on = len(lines) > first + 1 and (len(layout.columns) > 3 or "." in lines[first + 1])
    return first + (goes_on and _numbers_the_columns(lines[first], layout))


def _numbers_the_columns(line: str, layout: Layout) -> bool:
    """As pandas does, for columns with no names."""
    cells = list(filter(None, layout.cells(line)))
    return len(layout.columns) > 1 and cells == [str(number) for number in range(len(cells))]


def _is_time_alone(line: str, layout: Layout) -> bool:
    return layout.numeric(line) == layout.columns[:1] and len(list(filter(None, layout.cells(line)))) == 1


def _is_damaged(line: str, layout: Layout) -> bool:
    """Whether a line beside the data is one of its rows with a bad cell, and not a header, a setting or a footer."""
    cells = layout.cells(line)
    if len(cells) == len(layout.columns) == 1:
        return bool(_NO_VALUE.fullmatch(cells[0]))
    has_numbers = len(cells) > layout.columns[-1] and set(layout.numeric(line)) & set(layout.columns)
    if not has_numbers or _is_time_alone(line, layout):
        return False
    return bool(re.search(r"^$|^#[A-Z]|^n/?a$|^[-+?\d]|\d$", cells[layout.columns[0]]))


def _numbers(path: Path, layout: Layout, wanted: range, is_complex: bool) -> np.ndarray:
    number, line = 0, ""

    def rows() -> Iterator[str]:
        nonlocal number, line
        for number, line in _lines(path):
            if number in wanted:
                text = _IMAGINARY_UNIT.sub("j", line) if is_complex else line
                if '"' in text and _OPEN_QUOTE.search(text) and text.count('"') % 2:
                    raise InputError(f"Line {number} of {path} opens a quote that it does not close; repair it.")
                if layout.separator != ",":
                    yield text.replace(",", ".")
                else:
                    yield _QUOTED_COMMA.sub(r"\1.\2", text) if '"' in text else text

    kind = complex if is_complex else float
    try:
        return np.loadtxt(rows(), kind, None, layout.separator, usecols=layout.columns, quotechar='"', ndmin=2)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"Line {number} of {path}, {line.strip()[:60]!r}, lacks a number; repair it.") from error
