"""Cutting one band out of a span: filter, move to zero frequency and decimate, all in one pair of transforms."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy.fft
from jaxtyping import Complex

from drsn_jax.detection.box import Box, wrapped
from drsn_jax.detection.conditioning import Samples

_TAPER = 0.2  # Of a channel's width, at each edge. A softer edge rings less.
_RINGING = 4  # Cycles of a channel's width, for which its filter rings.
_SCRAP_SHARE = 0.01  # Of a signal's energy. A click across its band must not narrow its channel.
_NOTCH_SHARE = 0.2  # A neighbour inside a signal's band is notched out if it is this much narrower.


class Channel(NamedTuple):
    """A passband, in cycles per sample, and narrow bands that are taken out of it."""

    low: float
    high: float
    notches: tuple[tuple[float, float], ...] = ()

    @property
    def width(self) -> float:
        return self.high - self.low


class Baseband(NamedTuple):
    """A channel with `centre` moved to zero frequency. Sample `k` is at `k * step` in the span that it came from."""

    samples: Complex[np.ndarray, " time"]
    step: int
    centre: float


def clear_channel(box: Box, width: float, neighbours: Iterable[Box], is_complex: bool) -> Channel:
    """Up to `width` around the box, as far as its neighbours allow, and never less than its own band."""
    reach = min(max(width, box.width), 1) / 2
    below, above, notches = reach, reach, []
    for other in neighbours:
        offset = box.offset_of(other)
        gap = abs(offset) - (box.width + other.width) / 2
        is_scrap = other.power < box.power and other.energy < _SCRAP_SHARE * box.energy and gap < 0
        if other is box or is_scrap or box.shared_time(other) <= 0:
            continue
        if abs(offset) > box.width / 2:
            # The stronger of the two has the wider skirts, so it gets more of the gap.
            wall = box.width / 2 + max(gap, 0) * (0.55 if other.power < box.power else 0.4)
            below, above = (below, min(above, wall)) if offset > 0 else (min(below, wall), above)
        elif other.width < _NOTCH_SHARE * box.width and other.duration > box.duration and other.power > box.power / 30:
            notches.append((box.centre + offset - other.width, box.centre + offset + other.width))
    low, high = box.centre - below, box.centre + above
    return Channel(*((low, high) if is_complex else (max(low, 0), min(high, 0.5))), tuple(notches))


def channelise(x: Samples, channel: Channel, centre: float, step: int) -> Baseband:
    """The channel, with every `step`-th sample. A real signal becomes analytic, and keeps half of its power.

    The ends of `x` should be a margin: they are faded, so that a strong neighbour does not click into the channel.
    """
    count = scipy.fft.next_fast_len(math.ceil((len(x) + _RINGING / channel.width) / step))
    size, is_complex = count * step, np.iscomplexobj(x)
    spectrum = scipy.fft.fft(x, size) if is_complex else scipy.fft.rfft(x, size)
    middle = round(centre * size)
    bins = middle + np.arange(-(count // 2), count - count // 2)
    gains = _response(bins.astype(np.float32) / size, channel, size) / step
    if not is_complex:
        gains *= (bins > 0) & (bins < size / 2)
    shifted = scipy.fft.ifftshift(spectrum.take(bins, mode="wrap" if is_complex else "clip") * gains)
    return Baseband(scipy.fft.ifft(shifted, overwrite_x=True)[: math.ceil(len(x) / step)], step, middle / size)


def band_passed(x: Samples, channel: Channel) -> Samples:
    """The channel alone, at its own frequency and rate. Real samples stay real."""
    if np.iscomplexobj(x):
        size = scipy.fft.next_fast_len(math.ceil(len(x) + _RINGING / channel.width))
        centre = (channel.low + channel.high) / 2
        gains = _response(centre + wrapped(np.fft.fftfreq(size) - centre), channel, size)
        return scipy.fft.ifft(scipy.fft.fft(x, size) * gains.astype(np.float32))[: len(x)]
    return 2 * band_passed(x.astype(np.complex64), channel).real


def faded(x: Samples, before: int, after: int) -> Samples:
    """A copy whose first and last samples rise from zero and fall to it."""
    x = x.copy()
    for end, count in ((x, before), (x[::-1], after)):
        if count > 0:
            end[:count] *= np.sin(np.linspace(0, np.pi / 2, count, endpoint=False, dtype=np.float32)) ** 2
    return x


def decimation_for(width: float, most: float = math.inf) -> int:
    """The largest step, up to `most`, that keeps `width` cycles per sample and has a quick transform."""
    return int(scipy.fft.prev_fast_len(max(int(min(1 / width, most)), 1), real=True))


def _response(frequency: np.ndarray, channel: Channel, size: int) -> np.ndarray:
    """One in the channel, with raised-cosine edges centred on its limits."""
    if channel.width >= 1:
        gains = np.ones_like(frequency)
    else:
        taper = _TAPER * channel.width
        inside = np.minimum(frequency - channel.low, channel.high - frequency)
        gains = np.sin(np.float32(np.pi / 2) * np.clip(inside / np.float32(taper) + 0.5, 0, 1)) ** 2
    for low, high in channel.notches:
        gains[(frequency > low - 2 / size) & (frequency < high + 2 / size)] = 0
    return gains
