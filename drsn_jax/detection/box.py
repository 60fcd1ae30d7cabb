"""A rectangle in time and frequency. Times are in samples, and frequencies in cycles per sample."""

import bisect
import dataclasses
import itertools
from collections.abc import Iterable
from typing import TypeVar

import numpy as np
from jaxtyping import Bool

Frequency = TypeVar("Frequency", float, np.ndarray)

_MAIN_SHARE = 0.97  # Of the energy of a group of boxes. The parts that hold the rest, such as clicks, set no band.
_TWIN_LENGTH, _TWIN_POWER = 1.25, 2.0  # Ratios within which two boxes may be one emitter's repeats.


def wrapped(frequency: Frequency) -> Frequency:
    """The alias from -0.5 to 0.5."""
    return (frequency + 0.5) % 1 - 0.5


@dataclasses.dataclass(eq=False, slots=True)
class Box:
    """The band of a complex signal may cross the edge of the spectrum, and then `low` or `high` lies past 0.5.

    A box is never changed. It is not frozen only because that makes it three times as slow to build.

    Attributes:
        power: Above the noise, while the signal is on.
        skirt: How far weaker sidebands reach past the band, on each side.
        is_plain: Whether it is an unmodulated carrier.
        is_steady: Whether its band is about as full all through the segment.
    """

    start: int
    stop: int
    low: float
    high: float
    power: float = 0.0
    skirt: float = 0.0
    is_plain: bool = False
    is_steady: bool = False
    duration: int = dataclasses.field(init=False, repr=False)
    width: float = dataclasses.field(init=False, repr=False)
    centre: float = dataclasses.field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.duration, self.width, self.centre = (
            self.stop - self.start,
            self.high - self.low,
            (self.low + self.high) / 2,
        )

    @property
    def energy(self) -> float:
        return self.power * self.duration

    def shared_time(self, other: "Box") -> int:
        """The overlap or, if negative, the gap."""
        return min(self.stop, other.stop) - max(self.start, other.start)

    def shared_band(self, other: "Box") -> float:
        """The overlap or, if negative, the gap."""
        return min((self.width + other.width) / 2 - abs(self.offset_of(other)), self.width, other.width)

    def offset_of(self, other: "Box") -> float:
        """From this centre to the other's, the shorter way round."""
        return (other.centre - self.centre + 0.5) % 1 - 0.5

    def power_ratio(self, other: "Box") -> float:
        """Of the stronger to the weaker."""
        return max(self.power, other.power) / min(self.power, other.power)

    def during(self, start: int, stop: int) -> "Box":
        """The same band over another span."""
        return Box(start, stop, self.low, self.high, self.power, self.skirt, self.is_plain, self.is_steady)

    def in_band(self, low: float, high: float) -> "Box":
        """The same span over another band."""
        return Box(self.start, self.stop, low, high, self.power, self.skirt)


def bounding_box(boxes: Iterable[Box], *, circular: bool = True) -> Box:
    """The box around all, with their energy spread over it. A real signal's spectrum is not `circular`."""
    first, *_ = parts = sorted(boxes, key=lambda box: -box.energy)
    energies = list(itertools.accumulate(box.energy for box in parts))
    main = parts[: bisect.bisect_left(energies, _MAIN_SHARE * energies[-1]) + 1]
    centres = [first.centre + first.offset_of(box) if circular else box.centre for box in main]
    low = min(centre - box.width / 2 for centre, box in zip(centres, main, strict=True))
    high = max(centre + box.width / 2 for centre, box in zip(centres, main, strict=True))
    start, stop = min(box.start for box in parts), max(box.stop for box in parts)
    power = max(energies[-1] / max(stop - start, 1), *(box.power for box in main))
    band = (low, high) if high - low < 1 else (-0.5, 0.5)
    is_plain, is_steady = all(box.is_plain for box in parts), all(box.is_steady for box in parts)
    return Box(start, stop, *band, power, max(box.skirt for box in parts), is_plain, is_steady)


class BoxIndex:
    """Boxes as columns, so that a question about all of them takes a few array operations."""

    def __init__(self, boxes: Iterable[Box]) -> None:
        self.boxes = list(boxes)
        columns = np.array([(each.start, each.stop, each.centre, each.width, each.power) for each in self.boxes])
        self.start, self.stop, self.centre, self.width, self.power = columns.reshape(-1, 5).T.copy()

    def where(self, chosen: Bool[np.ndarray, " box"]) -> list[Box]:
        return [self.boxes[index] for index in np.flatnonzero(chosen).tolist()]

    def on_with(self, box: Box, reach: float = 0) -> Bool[np.ndarray, " box"]:
        """Those that are on within `reach` samples of the box's span."""
        return (self.start < box.stop + reach) & (self.stop > box.start - reach)

    def in_band_of(self, box: Box, reach: float = 0) -> Bool[np.ndarray, " box"]:
        """Those that come within `reach` of the box's band."""
        return np.abs(wrapped(self.centre - box.centre)) < (self.width + box.width) / 2 + reach

    def twins_of(self, box: Box, slack: float = 0) -> list[Box]:
        """What may be the same emitter's pulse at other times. Lengths are good to `slack` samples."""
        length = self.stop - self.start
        return self.where(
            (np.abs(wrapped(self.centre - box.centre)) < np.minimum(self.width, box.width) / 3)
            & (np.abs(length - box.duration) < (_TWIN_LENGTH - 1) * np.minimum(length, box.duration) + slack)
            & (self.power < _TWIN_POWER * box.power)
            & (self.power > box.power / _TWIN_POWER)
            & ~self.on_with(box)
        )
