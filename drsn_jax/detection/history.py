"""The last few million samples of one channel of a stream, with their noise floors."""

import collections
from typing import NamedTuple

import numpy as np

from drsn_jax.detection.conditioning import Samples
from drsn_jax.detection.noise_floor import NoiseFloor


class Segment(NamedTuple):
    """`samples` and `raw` begin at `first`. Of them, `[start, stop)` is this segment's own, and the rest is overlap."""

    first: int
    start: int
    stop: int
    raw: Samples
    samples: Samples
    scale: float
    floor: NoiseFloor


class History:
    """Places are samples from the start of the stream."""

    def __init__(self) -> None:
        self._segments: collections.deque[Segment] = collections.deque()

    @property
    def start(self) -> int:
        return self._segments[0].start

    @property
    def stop(self) -> int:
        return self._segments[-1].first + len(self._segments[-1].samples)

    def append(self, segment: Segment) -> None:
        self._segments.append(segment)

    def forget_before(self, sample: int) -> None:
        while len(self._segments) > 1 and self._segments[0].stop <= sample:
            self._segments.popleft()

    def at(self, sample: int) -> Segment:
        return next((segment for segment in self._segments if sample < segment.stop), self._segments[-1])

    def read(self, start: int, stop: int, scale: float | None) -> Samples:
        """Without offset and spikes, over `scale`. With no scale, as they were recorded."""
        segment = self.at(start)
        fits_in_one = stop <= segment.first + len(segment.samples)  # Then no seam can show in it.
        parts = []
        for each in [segment] if fits_in_one else self._segments:
            last = stop if fits_in_one or each is self._segments[-1] else min(stop, each.stop)
            if (first := max(start, each.start)) < last:
                part = (each.raw if scale is None else each.samples)[first - each.first : last - each.first]
                parts.append(part if scale in (None, each.scale) else part * np.float32(each.scale / (scale or 1)))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
