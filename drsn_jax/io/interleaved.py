"""Samples stored one after another as plain numbers, as raw, SigMF and WAV files hold them."""

import bisect
import dataclasses
import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from drsn_jax.io.recording import Block, Recording


@dataclasses.dataclass(frozen=True)
class Encoding:
    """How bytes stand for samples. A frame is one sample of every channel, each with its I before its Q.

    Attributes:
        number: The type of one stored number.
        bits: How many of an integer's bits full scale takes, if not all.
        symmetric: Unsigned zero lies between two codes, as at an RTL-SDR's 127.5, and not on one, as at WAV's 128.
    """

    number: np.dtype
    is_complex: bool
    channels: int = 1
    bits: int | None = None
    symmetric: bool = False

    @property
    def frame_bytes(self) -> int:
        return self.number.itemsize * (1 + self.is_complex) * self.channels

    def decode(self, frames: bytes | bytearray | memoryview | np.ndarray) -> Block:
        """Turn whole frames into single-precision samples, with integers scaled to [-1, 1]."""
        values = np.frombuffer(frames, self.number).astype(np.float32, copy=False)
        if self.number.kind != "f":
            full_scale = 2.0 ** ((self.bits or 8 * self.number.itemsize) - 1)
            if self.number.kind == "u":
                full_scale -= 0.5 * self.symmetric
                values -= full_scale
            values /= full_scale
        return (values.view(np.complex64) if self.is_complex else values).reshape(-1, self.channels).T


@dataclasses.dataclass(frozen=True)
class InterleavedFile:
    """The samples in the byte ranges `runs` of a file. It is the `fetch` of a `Recording`.

    A frame that the end of its run cuts short is left out.
    """

    path: Path
    encoding: Encoding
    runs: Sequence[range]

    @functools.cached_property
    def _starts(self) -> list[int]:
        """The first sample of each run, and then the count of all."""
        return [0, *itertools.accumulate(len(run) // self.encoding.frame_bytes for run in self.runs)]

    @property
    def length(self) -> int:
        return self._starts[-1]

    def frames(self, start: int, stop: int) -> np.ndarray:
        """The bytes of the samples `[start, stop)`, or fewer if the file has shrunk since it was opened."""
        starts, size = self._starts, self.encoding.frame_bytes
        frames, filled = np.empty(max(stop - start, 0) * size, np.uint8), 0
        with self.path.open("rb") as file:
            for run in range(bisect.bisect(starts, start) - 1, bisect.bisect_left(starts, stop)):
                first, end = max(start, starts[run]), min(stop, starts[run + 1])
                file.seek(self.runs[run].start + (first - starts[run]) * size)
                filled += file.readinto(frames[filled : filled + (end - first) * size].data)
        return frames[: filled - filled % size]

    def __call__(self, start: int, stop: int) -> Block:
        return self.encoding.decode(self.frames(start, stop))

    def recording(self, name: Path, reading: str, **fields: Any) -> Recording:
        """These samples as a `Recording`, with any of its other `fields`."""
        encoding = self.encoding
        return Recording(str(name), reading, self, encoding.channels, self.length, encoding.is_complex, **fields)
