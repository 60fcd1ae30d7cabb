"""The numbers in a text table as oscilloscopes and spreadsheets save it, and the lines above them."""

import codecs
import collections
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import webencodings
from jaxtyping import Inexact

from drsn_jax.errors import InputError
from drsn_jax.io.refusals import reading, refuse_oversized
from drsn_jax.io.text.edges import first_row, is_time_alone, last_row
from drsn_jax.io.text.layout import Layout, find_layout, opens_quote

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")

_MOST_BYTES, _BLOCK_CHARACTERS, _LONGEST_LINE = 2**30, 2**16, 2**24
_TAIL_ROWS, _MOST_HEADER_ROWS, _QUOTED_CHARACTERS = 40, 1000, 60
_LINE = re.compile(r".*\n|.+")
_CONTENT = re.compile(r'[^\s,;|"]|^""$', re.MULTILINE)  # In a lone column, that is how pandas writes NaN.
_EMPTY_ROWS = re.compile(r'\n[\s,;|"]*\n')
_QUOTED_COMMA = re.compile(r'"( *[-+]?\d*),(\d[^",\n]*)"')
_IMAGINARY_UNIT = re.compile(r"(?<=\d)[ij]\b")

Values = Inexact[np.ndarray, "row column"]


class TextTable(NamedTuple):
    """`columns` says where in a row of `header` each column of `values` stands, and `lines` where the rows do."""

    header: list[list[str]]
    columns: tuple[int, ...]
    values: Values
    lines: range


def read_table(path: Path) -> TextTable:
    """Find the layout and the edges of the table from its first and last lines, then parse the rows between."""
    refuse_oversized(path.stat().st_size, str(path), "save it in a binary format", _MOST_BYTES)
    with reading(path, "a text table"):
        head = dict(itertools.islice((line for each in _blocks(path) for line in _lines(*each)), _MOST_HEADER_ROWS + 1))
        last_blocks = reversed(collections.deque(_blocks(path), _TAIL_ROWS))
        tail = dict(
            sorted(itertools.islice((line for each in last_blocks for line in _lines(*each)[::-1]), _TAIL_ROWS))
        )
        layout = find_layout(path, [*head.values()], [*tail.values()])
        lines = range(first_row(path, head, layout), last_row(tail, layout) + 1)
        above = [text for number, text in head.items() if number < lines.start]
        header = [layout.cells(text) for text in above if not is_time_alone(text, layout)]
        is_complex = any(_IMAGINARY_UNIT.search(text) and layout.is_data(text) for text in tail.values())
        parser = _Parser(layout, max(layout.width, *map(len, header[-1:]), 0), is_complex)
        values = [parser.numbers(path, *block) for block in _blocks(path, lines)]
        return TextTable(header, layout.columns, np.concatenate(values), lines)


def _blocks(path: Path, wanted: range = range(1, _MOST_BYTES + 2)) -> Iterator[tuple[int, str]]:
    """The `wanted` lines, in blocks that are not empty, each with the number of its first."""
    with path.open("rb") as start:
        number, (_, encoding) = 1, webencodings.decode(start.read(len(codecs.BOM_UTF8)), "utf-8")
    with path.open(encoding=encoding.name, errors="replace") as file:
        while text := file.read(_BLOCK_CHARACTERS).lstrip("\N{BYTE ORDER MARK}"):
            text += (rest := file.readline(_LONGEST_LINE))
            following = number + text.count("\n")
            if len(rest) == _LONGEST_LINE:
                raise InputError(f"Line {following} of {path} is over 16 MiB long; save a sample in each row.")
            if number not in wanted or following not in wanted:
                text = "".join(_LINE.findall(text)[max(wanted.start - number, 0) : max(wanted.stop - number, 0)])
            if _CONTENT.search(text):
                yield max(number, wanted.start), text.replace("\N{MINUS SIGN}", "-")
            number = following


def _lines(first: int, block: str) -> list[tuple[int, str]]:
    """The lines that are not empty, each with its number and its line break."""
    return [(number, text) for number, text in enumerate(_LINE.findall(block), first) if _CONTENT.search(text)]


class _Parser(NamedTuple):
    layout: Layout
    most_cells: int
    is_complex: bool

    def numbers(self, path: Path, first: int, block: str) -> Values:
        """Parse a block at once. Only if that fails is each line tried, to name the one at fault."""
        try:
            return self._parsed(block)
        except ValueError:
            for number, text in _lines(first, block):
                try:
                    self._parsed(text)
                except ValueError as error:
                    fault = error if isinstance(error, InputError) else "lacks a number"
                    row = text.strip()[:_QUOTED_CHARACTERS]
                    raise InputError(f"Line {number} of {path}, {row!r}, {fault}; repair it or remove it.") from error
            raise

    def _parsed(self, text: str) -> Values:
        separator, columns = self.layout.separator, self.layout.columns
        text = f"\n{text}\n"
        if self.layout.width == 1 and '\n""\n' in text:
            raise ValueError
        text = _EMPTY_ROWS.sub("\n", text)
        if self.is_complex:
            text = _IMAGINARY_UNIT.sub("j", text)
        if separator != ",":
            text = text.replace(",", ".")
        elif '"' in text:
            text = _QUOTED_COMMA.sub(r"\1.\2", text)
        rows = text.split("\n")[1:-1]
        if '"' in text and any(map(opens_quote, rows)):  # It would swallow the rows below.
            raise InputError("opens a quote that it does not close")
        if any(self._has_surplus(row) for row in rows if len(row.split(separator)) > self.most_cells):
            raise InputError("has more numbers than the other rows")
        kind = complex if self.is_complex else float
        if not rows:
            return np.empty((0, len(columns)), kind)
        return np.loadtxt(rows, kind, None, separator, usecols=columns, quotechar='"', ndmin=2)

    def _has_surplus(self, row: str) -> bool:
        """True if a stray separator or a lost line break moved the last number along. Other cells are remarks."""
        last = self.layout.columns[-1]
        joined = last + self.layout.width - 1
        places = {last + 1, joined, joined + (self.layout.separator is None)} - {last}
        return not places.isdisjoint(self.layout.numeric(row))
