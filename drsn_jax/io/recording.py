"""A recording, whatever its format. Samples stay in the file until a part is read."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Inexact

from drsn_jax.errors import InputError
from drsn_jax.io.rows import first_non_finite, single_precision
from drsn_jax.io.stored import refuse_oversized

Block = Inexact[np.ndarray, "channel time"]

# A table with no more columns than this has a channel in each column, and a wider one in each row.
MOST_COLUMNS = 16


class Annotation(NamedTuple):
    """A labelled signal. `band_cycles` holds its lower and upper edges, in cycles per sample of the file."""

    start: int
    stop: int
    label: str
    band_cycles: tuple[float, float] | None = None


class Hints(NamedTuple):
    """What a file may not say about itself."""

    sample_type: str | None = None
    sample_rate_hz: float | None = None
    variable: str | None = None
    iq: bool | None = None


@dataclasses.dataclass(frozen=True)
class Recording:
    """Real or complex samples on one or more channels.

    Attributes:
        name, reading: The file, and how it was understood.
        fetch: The format's own reader of `[start, stop)`; use `read`.
        sample_rate_hz, centre_frequency_hz: None where nobody said.
        may_be_iq: Its two real channels are I and Q, unless they carry the same signal.
        annotations: The labelled spans that came with the file.
        first_channel, first_sample, decimation: Where a selected part lies in the file.
        passband, shift: The share of the sampled band that a selected band fills, and its centre in the file, in cycles
            per sample.
    """

    name: str
    reading: str
    fetch: Callable[[int, int], np.ndarray] = dataclasses.field(repr=False)
    channels: int
    length: int
    is_complex: bool
    sample_rate_hz: float | None = None
    centre_frequency_hz: float | None = None
    may_be_iq: bool = False
    annotations: tuple[Annotation, ...] = dataclasses.field(default=(), repr=False)
    first_channel: int = 0
    first_sample: int = 0
    decimation: int = 1
    passband: float = 1.0
    shift: float = 0.0

    @classmethod
    def of(cls, samples: np.ndarray, sample_rate_hz: float | None = None, name: str = "the array") -> "Recording":
        """Samples in memory, as `[time]` or `[channel, time]`."""
        array = np.atleast_2d(samples)
        array = array.T if array.shape[1:] == (1,) else array
        if array.ndim != 2 or not array.size or array.dtype.kind not in "iufc":
            raise InputError(
                f"A recording is numbers, as [time] or [channel, time], not {array.dtype}{list(array.shape)}."
            )
        channels, length = array.shape
        return cls(
            name, "an array", lambda a, b: array[:, a:b], channels, length, np.iscomplexobj(array), sample_rate_hz
        )

    def read(self, start: int, stop: int) -> Block:
        """The part of `[start, stop)` that exists, in single precision."""
        start, stop = max(start, 0), min(stop, self.length)
        with np.errstate(all="ignore"):  # What is not finite is reported below.
            block = single_precision(self.fetch(start, stop))
        if block.shape != (self.channels, stop - start):
            raise InputError(f"{self.name} ends before the {self.length} samples that it promises; copy it again.")
        if (position := first_non_finite(block)) is not None:
            raise InputError(
                f"{self.name} has {block[position]} at sample {self.in_file(start + position[1])} of channel "
                f"{self.first_channel + position[0]} (counting from 0); repair it, or check the sample type."
            )
        return block

    def blocks(self) -> Iterator[Block]:
        """Everything, a few megabytes at a time."""
        size = max(2**21 // self.channels, 1)
        return (self.read(start, start + size) for start in range(0, self.length, size))

    @functools.cached_property
    def samples(self) -> Block:
        """Everything, in memory."""
        refuse_oversized(self.channels * self.length * (8 if self.is_complex else 4), self.name, "select a part of it")
        return self.read(0, self.length)

    @property
    def centre_hz(self) -> float:
        """What zero frequency stands for, where hertz are known at all."""
        return (self.centre_frequency_hz or 0.0) if self.sample_rate_hz else 0.0

    def in_file(self, sample: int) -> int:
        return self.first_sample + sample * self.decimation

    def __str__(self) -> str:
        kind = f"{self.channels} {'complex' if self.is_complex else 'real'} channel{'s' * (self.channels > 1)}"
        rate = f"at {self.sample_rate_hz:,.10g} Hz" if self.sample_rate_hz else "at an unknown rate"
        centre = "" if self.centre_frequency_hz is None else f", centred on {self.centre_frequency_hz:,.12g} Hz"
        return f"{self.name} as {self.reading}: {kind} of {self.length:,} samples {rate}{centre}"
