"""Bands that one transmitter drives: the tones of wide FSK, and the lines of FM or of a dense pulse train.

Separate transmitters have independent envelopes. The two halves of one signal's spectrum take turns, or pulse together.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import scipy.fft
from jaxtyping import Float

from drsn_jax.detection.box import Box, BoxIndex, bounding_box
from drsn_jax.detection.conditioning import Samples, power
from drsn_jax.detection.merging import Link, links_between
from drsn_jax.detection.spectrogram import Spectrogram, edge_blur, resolving_band

_SHARED_TIME = 0.55  # Of the geometric mean of two lengths.
_POWER_RANGE = 100.0
_MOST_HOP = 0.2  # Cycles per sample, or
_MOST_HOP_WIDTHS = 60  # this many widths of a tone: no transmitter keys tones that lie farther apart.
_MOST_SAMPLES = 2**15
_LEAST_TURNS = 8
_NEAR_TONES = 5.0  # Widths of the narrower.
_IN_PAUSES = 0.4  # The share of its mean power that one tone has while the other is on. Strangers have all of it.
_LEAST_CORRELATION, _SIGMAS = 0.3, 4.0


def comodulation_links(index: BoxIndex, x: Samples) -> Iterator[Link]:
    """Among boxes that are on together, from the strongest down."""
    is_free, length = np.ones(len(index.boxes), bool), index.stop - index.start
    for place in np.argsort(-index.power).tolist():
        box = index.boxes[place]
        if is_free[place]:
            shared = np.minimum(index.stop, box.stop) - np.maximum(index.start, box.start)
            together = is_free & (shared > _SHARED_TIME * np.sqrt(length * box.duration))
            together &= index.power > box.power / _POWER_RANGE
            is_free &= ~together
            yield from _linked(sorted(index.where(together), key=lambda each: each.centre), x)


def turn_links(index: BoxIndex, spectrograms: list[Spectrogram]) -> list[Link]:
    """Close neighbours of which one is on only in the other's pauses: tones of FSK with too few symbols to correlate."""
    return links_between(
        index,
        lambda box: index.on_with(box) & index.in_band_of(box, _NEAR_TONES * np.minimum(index.width, box.width)),
        lambda one, other: _take_turns(*sorted((one, other), key=lambda box: box.duration), spectrograms),
    )


def _take_turns(shorter: Box, longer: Box, spectrograms: list[Spectrogram]) -> bool:
    apart = abs(shorter.offset_of(longer))
    spectrogram = resolving_band(spectrograms, apart / 1.3)
    is_inside = (
        shorter.shared_time(longer) > 0.8 * shorter.duration and longer.duration > _LEAST_TURNS * spectrogram.size
    )
    if not is_inside or shorter.shared_band(longer) > 0:
        return False
    own, other = (
        np.maximum(spectrogram.power(box.during(shorter.start, shorter.stop)), 0) for box in (shorter, longer)
    )
    return bool(own @ other < _IN_PAUSES * own.sum() * spectrogram.power(longer).mean())


def _linked(row: Sequence[Box], x: Samples) -> Iterator[Link]:
    """Split a row of bands at its widest gap. If the sides are independent, try each by itself."""
    if len(row) < 2:
        return
    gaps = [upper.low - lower.high for lower, upper in itertools.pairwise(row)]
    # Of the like gaps of a comb, the one that halves its power leaves lines to beat on both sides.
    below = np.cumsum([box.power for box in row])
    wide = [place for place, gap in enumerate(gaps) if gap >= max(gaps) - abs(max(gaps)) / 3]
    split = 1 + min(wide, key=lambda place: abs(below[place] - below[-1] / 2))
    lower, upper = (bounding_box(side, circular=False) for side in (row[:split], row[split:]))
    is_near = gaps[split - 1] < max(_MOST_HOP, _MOST_HOP_WIDTHS * max(box.width for box in row))
    if is_near and _are_comodulated(lower, upper, max(map(edge_blur, row)), x):
        yield from itertools.pairwise(row)
    else:
        yield from _linked(row[:split], x)
        yield from _linked(row[split:], x)


def _are_comodulated(lower: Box, upper: Box, blur: float, x: Samples) -> bool:
    start, stop = max(lower.start, upper.start), min(lower.stop, upper.stop)
    # A shared start or end would correlate any two signals.
    trim = max(int(min(blur, (stop - start) / 4)), (stop - start - _MOST_SAMPLES) // 2)
    size = scipy.fft.prev_fast_len(max(stop - start - 2 * trim, 1))
    spectrum = scipy.fft.fft(x[start + trim :][:size] * _tukey(size))
    gap = min(upper.low - lower.high, 1 + lower.low - upper.high)
    guard = min(max(gap, 0) / 2, max(min(lower.width, upper.width) / 2, 16 / size))
    bands = [np.arange(round((box.low - guard) * size), round((box.high + guard) * size)) for box in (lower, upper)]
    count = scipy.fft.next_fast_len(2 * max(map(len, bands)) + 1)
    if count < 4 * _LEAST_TURNS:
        return False
    one, other = (
        power(scipy.fft.ifft(spectrum.take(bins, mode="wrap"), count))[count // 16 : -count // 16].astype(float)
        for bins in bands
    )
    one, other = one - one.mean(), other - other.mean()
    # Of the analytic envelopes, since lines that beat at one rate may do so in any phase.
    beats = scipy.fft.rfft([one, other])
    correlation = abs(np.vdot(*beats)) / (np.prod(np.linalg.norm(beats, axis=1)) + 1e-300)
    # Envelopes that change slowly agree by chance more often, so the count is of changes and not of samples.
    turns = max(min(_turns(one), _turns(other)), 1)
    return turns >= _LEAST_TURNS and correlation > np.clip(_SIGMAS / np.sqrt(turns), _LEAST_CORRELATION, 0.85)


def _turns(envelope: Float[np.ndarray, " time"]) -> int:
    """How often it swings from well below its mean of zero to well above, or back."""
    clear = envelope[np.abs(envelope) > 0.5 * np.abs(envelope).mean()]
    return int(np.count_nonzero(np.diff(clear > 0)))


def _tukey(size: int) -> Float[np.ndarray, " time"]:
    """Flat, but for a sixteenth at each end."""
    rise = np.minimum(np.arange(size, dtype=np.float32), np.arange(size, 0, -1, dtype=np.float32)) * np.float32(
        16 / size
    )
    return np.sin(np.float32(np.pi / 2) * np.minimum(rise, 1)) ** 2
