"""Checking the tags of a MAT file of version 5 to 7. SciPy trusts them, and a damaged one can crash the process."""

import math
import struct
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

_HEADER_BYTES, _TAG_BYTES, _INFLATED_BYTES = 128, 8, 2**16
_MATRIX_HEAD_BYTES = 24  # A matrix's tag and its flags.
_MATRIX, _COMPRESSED = 14, 15
_BYTES_PER_VALUE = {1: 1, 2: 1, 3: 2, 4: 2, 5: 4, 6: 4, 7: 4, 9: 8, 12: 8, 13: 8, 16: 1, 17: 2, 18: 4}
_CHARACTERS, _SPARSE, _OPAQUE = 4, 5, 17
# By a matrix's class: a shape, a name, any indices, and values.
_ELEMENTS = {_CHARACTERS: 3, _SPARSE: 5} | dict.fromkeys(range(6, 16), 3)
_COMPLEX_FLAG, _MOST_AXES, _MOST_DEPTH = 0x800, 32, 200
_MOST_EMPTY_VALUES = 2**16  # Structs with no fields, and blank strings, take no bytes.

_Read = Callable[[int, int], bytes]


def count_values(path: Path, most_values: int) -> int:
    """How many values the file holds, counting no further than `most_values`. A bad tag raises `ValueError`."""
    with path.open("rb") as file:

        def read(position: int, count: int) -> bytes:
            file.seek(position)
            return file.read(count)

        order = "<" if read(_HEADER_BYTES - 2, 2) == b"IM" else ">"
        position, values = _HEADER_BYTES, 0
        while values <= most_values and (tag := read(position, _TAG_BYTES)):
            kind, size = struct.unpack(f"{order}II", tag)
            source, start = (_inflating(file), 0) if kind == _COMPRESSED else (read, position)
            values += _values_in_variable(source, start, order, most_values)
            position += _TAG_BYTES + size
    return values


def _values_in_variable(read: _Read, position: int, order: str, most_values: int) -> int:
    """Check one variable's tags in the order that SciPy reads them, nested or not, and count its values."""
    end, values, awaited = None, 0, 0
    open_ends: list[int] = []
    while (end is None or position < end or awaited) and values <= most_values:
        tag = read(position, _TAG_BYTES)
        if end and not tag and not awaited:  # Octave overstates the size of short strings.
            break
        kind, size = struct.unpack(f"{order}II", tag)
        if kind == _MATRIX and not awaited:
            end = end or position + _TAG_BYTES + size
            open_ends = [*(each for each in open_ends if each > position), position + _TAG_BYTES + size]
            if len(open_ends) > _MOST_DEPTH:
                raise ValueError(f"its arrays nest over {_MOST_DEPTH} deep")
            awaited = _plain_elements(read, position + _TAG_BYTES, size, order) if size else 0
            position, values = position + (_MATRIX_HEAD_BYTES if size else _TAG_BYTES), values + 1
            continue
        if kind >> 16:  # A small element has its size and its data inside the tag.
            kind, size = kind & 0xFFFF, 0
        if end is None or kind not in _BYTES_PER_VALUE:
            raise ValueError(f"an element of type {kind} is out of place")
        position += _TAG_BYTES + size + -size % _TAG_BYTES
        values, awaited = values + size // _BYTES_PER_VALUE[kind], max(awaited - 1, 0)
    return values


def _plain_elements(read: _Read, position: int, size: int, order: str) -> int:
    """How many elements after the flags of a matrix of `size` bytes must not be matrices."""
    head = struct.Struct(f"{order}8xI4xII")  # The flags, and the tag of the shape.
    flags, shape_type, shape_bytes = head.unpack(read(position, head.size))
    kind = flags & 0xFF
    if kind != _OPAQUE:
        if shape_type >> 16 or not 4 <= shape_bytes <= 4 * _MOST_AXES:
            raise ValueError("an array has no shape")
        shape = struct.unpack(f"{order}{shape_bytes // 4}I", read(position + head.size, shape_bytes))
        if math.prod(shape) > max(size, _MOST_EMPTY_VALUES) and kind != _SPARSE:
            raise ValueError(f"an array of shape {list(shape)} has only {size} bytes")
    count = _ELEMENTS.get(kind, 0)
    return count + bool(count and flags & _COMPLEX_FLAG and kind != _CHARACTERS)


def _inflating(file: BinaryIO) -> _Read:
    """A reader of a compressed variable. It goes only forwards and as far as asked, so it rarely inflates values."""
    inflater, start, held = zlib.decompressobj(), 0, b""

    def read(position: int, count: int) -> bytes:
        nonlocal start, held
        while start + len(held) < position + count and not inflater.eof:
            packed = inflater.unconsumed_tail or file.read(_INFLATED_BYTES)
            if not (block := inflater.decompress(packed, _INFLATED_BYTES)) and not packed:
                break
            passed = min(position - start, len(held))
            start, held = start + passed, held[passed:] + block
        return held[position - start : position - start + count]

    return read
