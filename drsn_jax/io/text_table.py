"""The numbers in a text table as oscilloscopes and spreadsheets save it, and the lines above them."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Inexact

from drsn_jax.errors import InputError
from drsn_jax.io.stored import reading, refuse_oversized
from drsn_jax.io.text_edges import first_row, is_time_alone, last_row
from drsn_jax.io.text_layout import Layout, find_layout, opens_quote
from drsn_jax.io.text_lines import Block, blocks_of, first_lines, last_lines

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
MAX_TEXT_BYTES = 2**30

_TAIL_ROWS, _MOST_HEADER_ROWS = 40, 1000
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
    refuse_oversized(path.stat().st_size, str(path), "save it in a binary format", MAX_TEXT_BYTES)
    with reading(path, "a text table"):
        head, tail = first_lines(path, _MOST_HEADER_ROWS + 1), last_lines(path, _TAIL_ROWS)
        layout = find_layout(path, [line.text for line in head], [line.text for line in tail])
        first, last = first_row(path, head, layout), last_row(tail, layout)
        header = [layout.cells(text) for _, text in head[:first] if not is_time_alone(text, layout)]
        is_complex = any(_IMAGINARY_UNIT.search(text) and layout.is_data(text) for _, text in tail)
        lines = range(head[first].number, tail[last].number + 1)
        parser = _Parser(layout, max(layout.width, *map(len, header[-1:]), 0), is_complex)
        values = [parser.numbers(path, block) for block in blocks_of(path, lines)]
        return TextTable(header, layout.columns, np.concatenate(values), lines)


class _Parser(NamedTuple):
    layout: Layout
    most_cells: int
    is_complex: bool

    def numbers(self, path: Path, block: Block) -> Values:
        try:
            return self._parsed(block.text)
        except ValueError:
            for number, text in block.lines():
                try:
                    self._parsed(text)
                except ValueError as error:
                    fault = error if isinstance(error, InputError) else "lacks a number"
                    raise InputError(
                        f"Line {number} of {path}, {text.strip()[:60]!r}, {fault}; repair it or remove it."
                    ) from error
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
        """Whether its last number has moved along, by a stray separator or a lost line break. The rest are remarks."""
        last = self.layout.columns[-1]
        joined = last + self.layout.width - 1
        places = {last + 1, joined, joined + (self.layout.separator is None)} - {last}
        return not places.isdisjoint(self.layout.numeric(row))
