"""A rectangle in time and frequency. Times are in samples, and frequencies in cycles per sample."""

import dataclasses
from collections.abc import Iterable
from typing import TypeVar

import numpy as np

Frequency = TypeVar("Frequency", float, np.ndarray)


def wrapped(frequency: Frequency) -> Frequency:
    """The alias from -0.5 to 0.5."""
    return (frequency + 0.5) % 1 - 0.5


@dataclasses.dataclass(frozen=True, eq=False)
class Box:
    """The band of a complex signal may cross the edge of the spectrum, and then `low` or `high` lies past 0.5.

    Attributes:
        power: Above the noise, while the signal is on.
        skirt: How far weaker sidebands reach past the band, on each side.
        is_plain: Whether it is an unmodulated carrier.
    """

    start: int
    stop: int
    low: float
    high: float
    power: float = 0.0
    skirt: float = 0.0
    is_plain: bool = False

    @property
    def duration(self) -> int:
        return self.stop - self.start

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def centre(self) -> float:
        return (self.low + self.high) / 2

    def shared_time(self, other: "Box") -> int:
        """The overlap or, if negative, the gap."""
        return min(self.stop, other.stop) - max(self.start, other.start)

    def shared_band(self, other: "Box") -> float:
        """The overlap or, if negative, the gap."""
        return min((self.width + other.width) / 2 - abs(self.offset_of(other)), self.width, other.width)

    def offset_of(self, other: "Box") -> float:
        """From this centre to the other's, the shorter way round."""
        return wrapped(other.centre - self.centre)

    def power_ratio(self, other: "Box") -> float:
        """Of the stronger to the weaker."""
        return max(self.power, other.power) / min(self.power, other.power)

    def during(self, start: int, stop: int) -> "Box":
        return Box(start, stop, self.low, self.high, self.power, self.skirt, self.is_plain)

    def in_band(self, low: float, high: float) -> "Box":
        return Box(self.start, self.stop, low, high, self.power, self.skirt)


def bounding_box(boxes: Iterable[Box], *, circular: bool = True) -> Box:
    """The least box around all, with their energy spread over it. A real signal's spectrum is not `circular`."""
    first, *_ = parts = list(boxes)
    centres = [first.centre + first.offset_of(box) if circular else box.centre for box in parts]
    low = min(centre - box.width / 2 for centre, box in zip(centres, parts, strict=True))
    high = max(centre + box.width / 2 for centre, box in zip(centres, parts, strict=True))
    start, stop = min(box.start for box in parts), max(box.stop for box in parts)
    power = max(sum(box.power * box.duration for box in parts) / max(stop - start, 1), *(box.power for box in parts))
    band = (low, high) if high - low < 1 else (-0.5, 0.5)
    return Box(start, stop, *band, power, max(box.skirt for box in parts), all(box.is_plain for box in parts))
