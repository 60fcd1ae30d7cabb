"""A recording, whatever its format. Samples stay in the file until a part is read."""

import bisect
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Inexact

from drsn_jax.errors import InputError
from drsn_jax.io.refusals import refuse_oversized
from drsn_jax.io.rows import first_non_finite, single_precision

Block = Inexact[np.ndarray, "channel time"]

# A table with no more columns than this has a channel in each column, and a wider one in each row.
MOST_COLUMNS = 16
_BLOCK_SAMPLES = 2**21


def axis_of_time(shape: tuple[int, ...]) -> int:
    """Time runs down a narrow table and along the rows of a wide one. Of three axes, the first counts rows."""
    if len(shape) > 2:
        return 1 if shape[1] > shape[2] else 2
    return 0 if len(shape) < 2 or shape[1] <= min(MOST_COLUMNS, shape[0] - 1) or shape[1] == 1 else 1


class Annotation(NamedTuple):
    """A labelled signal. `band_cycles` holds its lower and upper edges, in cycles per sample of the file."""

    start: int
    stop: int
    label: str
    band_cycles: tuple[float, float] | None = None


class Capture(NamedTuple):
    """A stretch of a file that was recorded without a break.

    Attributes:
        start: Its first sample in the file.
        lost: How many of the receiver's samples before it are not in the file.
        centre_frequency_hz: Its own, if the receiver was retuned during the recording.
    """

    start: int
    lost: int = 0
    centre_frequency_hz: float | None = None


class Hints(NamedTuple):
    """What the user says about a file: the keywords of `read_recording`."""

    sample_type: str | None = None
    sample_rate_hz: float | None = None
    centre_frequency_hz: float | None = None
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
        annotations, captures: The labelled signals and the breaks that the file declares, at their places in it.
        first_channel, first_sample, decimation: Where a selected part lies in the file.
        passband, shift: The share of the sampled band that a selected band fills, and its centre in the file, in cycles
            per sample.
        is_part, file_is_real: Whether `select` left anything out, and whether it made a real file's band complex.
        sigmf, wav_chunks, channel_names, first_time_s: What else the file says, for a writer to keep.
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
    is_part: bool = False
    file_is_real: bool = False
    captures: tuple[Capture, ...] = dataclasses.field(default=(), repr=False)
    sigmf: dict[str, Any] | None = dataclasses.field(default=None, repr=False, compare=False)
    wav_chunks: tuple[tuple[bytes, bytes], ...] = dataclasses.field(default=(), repr=False)
    channel_names: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    first_time_s: float = dataclasses.field(default=0.0, repr=False)

    def __post_init__(self) -> None:
        rate, centre = self.sample_rate_hz, self.centre_frequency_hz
        if rate is not None and not 0 < rate < math.inf:
            raise InputError(f"The sample rate of {self.name} cannot be {rate} Hz; pass a positive `sample_rate_hz`.")
        if not math.isfinite(centre or 0):
            raise InputError(f"The centre of {self.name} cannot be {centre} Hz; pass a finite `centre_frequency_hz`.")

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

    def block_spans(self) -> Iterator[tuple[int, int]]:
        """The start and the stop of each of `blocks`."""
        size = max(_BLOCK_SAMPLES // self.channels, 1)
        return ((start, min(start + size, self.length)) for start in range(0, self.length, size))

    def blocks(self) -> Iterator[Block]:
        """All the samples, a few megabytes at a time."""
        return (self.read(*span) for span in self.block_spans())

    @functools.cached_property
    def samples(self) -> Block:
        """All the samples, in memory."""
        refuse_oversized(self.size_bytes, self.name, "select a part of it")
        return self.read(0, self.length)

    @property
    def size_bytes(self) -> int:
        """The memory that `samples` takes."""
        return self.channels * self.length * np.dtype(np.complex64 if self.is_complex else np.float32).itemsize

    @property
    def centre_hz(self) -> float:
        """The frequency on the air that zero stands for, or 0 if that or the rate is unknown."""
        return (self.centre_frequency_hz or 0.0) if self.sample_rate_hz else 0.0

    @property
    def file_rate_hz(self) -> float | None:
        """The sample rate before a selected band was decimated."""
        return self.sample_rate_hz and self.sample_rate_hz * self.decimation

    @property
    def is_band(self) -> bool:
        """True if a band was selected."""
        return (self.decimation, self.passband, self.shift) != (1, 1, 0)

    def in_file(self, sample: int) -> int:
        """Where a sample of this part lies in the file. The methods below count samples so."""
        return self.first_sample + sample * self.decimation

    def stream_index(self, sample_in_file: int) -> int:
        """The sample's place in what the receiver sampled, which counts those that were lost between captures."""
        return sample_in_file + self._capture_at(sample_in_file).lost

    def seconds_at(self, sample_in_file: int) -> float | None:
        """The time since the file's first sample, if the rate is known."""
        return self.stream_index(sample_in_file) / self.file_rate_hz if self.file_rate_hz else None

    def sample_at(self, stream_index: int) -> int:
        """The first sample in the file that is not before `stream_index`."""
        return bisect.bisect_left(range(stream_index), stream_index, key=self.stream_index)

    def tuning_hz(self, sample_in_file: int) -> float | None:
        """The frequency that the receiver was tuned to at this sample, if it is known."""
        if (own := self._capture_at(sample_in_file).centre_frequency_hz) is not None:
            return own
        centre = self.centre_frequency_hz
        return None if centre is None else centre - self.shift * (self.file_rate_hz or 0)

    def hertz_at(self, cycles: float, sample_in_file: int) -> float | None:
        """A frequency in cycles per sample of the file, in hertz: on the air, if the tuning is known."""
        return (self.tuning_hz(sample_in_file) or 0.0) + cycles * self.file_rate_hz if self.file_rate_hz else None

    def _capture_at(self, sample_in_file: int) -> Capture:
        following = bisect.bisect(self.captures, sample_in_file, key=lambda capture: capture.start)
        return self.captures[following - 1] if following else Capture(0)

    def __str__(self) -> str:
        kind = f"{self.channels} {'complex' if self.is_complex else 'real'} channel{'s' * (self.channels > 1)}"
        rate = f"at {self.sample_rate_hz:,.10g} Hz" if self.sample_rate_hz else "at an unknown rate"
        centre = "" if self.centre_frequency_hz is None else f", centred on {self.centre_frequency_hz:,.12g} Hz"
        return f"{self.name} as {self.reading}: {kind} of {self.length:,} samples {rate}{centre}"
