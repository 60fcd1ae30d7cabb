"""A text file's lines, a block at a time."""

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
_MOST_UNDECODABLE = 0.1  # The share of accented letters in a legacy encoding.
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


def decoded(content: bytes) -> str:
    return webencodings.decode(content, "utf-8")[0]


def starts_as_text(head: bytes) -> bool:
    """True if the first bytes of a file are words or lines, with no control characters."""
    text = decoded(head)
    is_decodable = text.count("\N{REPLACEMENT CHARACTER}") < _MOST_UNDECODABLE * len(text)
    return is_decodable and bool(re.search("[ \n]", text)) and "".join(text.split()).isprintable()


def blocks_of(path: Path, wanted: range = range(1, 2**63)) -> Iterator[Block]:
    """Those with something in them, cut down to the `wanted` line numbers."""
    number = 1
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while text := file.read(_BLOCK_CHARACTERS):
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
