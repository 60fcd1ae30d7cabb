"""A text file's lines, a block at a time."""

import codecs
import collections
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import webencodings

from drsn_jax.errors import InputError

_BLOCK_CHARACTERS = 2**16
_LONGEST_LINE = 2**24
_LINE = re.compile(r".*\n|.+")
_CONTENT = re.compile(r'[^\s,;|"]|^""$', re.MULTILINE)  # In a lone column, that is how pandas writes NaN.


class Line(NamedTuple):
    number: int
    text: str


class Block(NamedTuple):
    """Whole lines, and the number of the first."""

    number: int
    text: str

    def lines(self) -> list[Line]:
        """Those that are not empty, each with its line break."""
        numbered = enumerate(_LINE.findall(self.text), self.number)
        return [Line(number, text) for number, text in numbered if _CONTENT.search(text)]


def blocks_of(path: Path, wanted: range = range(1, 2**63)) -> Iterator[Block]:
    """The blocks that are not empty, cut down to the `wanted` line numbers."""
    number = 1
    with path.open("rb") as start:
        _, encoding = webencodings.decode(start.read(len(codecs.BOM_UTF8)), "utf-8")
    with path.open(encoding=encoding.name, errors="replace") as file:
        while text := file.read(_BLOCK_CHARACTERS).lstrip("\N{BYTE ORDER MARK}"):
            text += (rest := file.readline(_LONGEST_LINE))
            following = number + text.count("\n")
            if len(rest) == _LONGEST_LINE:
                raise InputError(f"Line {following} of {path} is over 16 MiB long; save a sample in each row.")
            if number not in wanted or following not in wanted:
                text = "".join(_LINE.findall(text)[max(wanted.start - number, 0) : max(wanted.stop - number, 0)])
            if _CONTENT.search(text):
                yield Block(max(number, wanted.start), text.replace("\N{MINUS SIGN}", "-"))
            number = following


def first_lines(path: Path, count: int) -> list[Line]:
    return _taken((block.lines() for block in blocks_of(path)), count)


def last_lines(path: Path, count: int) -> list[Line]:
    blocks = reversed(collections.deque(blocks_of(path), count))
    return _taken((reversed(block.lines()) for block in blocks), count)[::-1]


def _taken(groups: Iterable[Iterable[Line]], count: int) -> list[Line]:
    return list(itertools.islice(itertools.chain.from_iterable(groups), count))
