"""Bands that one transmitter drives: the tones of wide FSK, and the lines of FM or of a dense pulse train.

Separate transmitters have independent envelopes. The two halves of one signal's spectrum take turns, or pulse together.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import scipy.fft
from jaxtyping import Bool, Float

from drsn_jax.detection.box import Box, BoxIndex, bounding_box
from drsn_jax.detection.channeliser import clear_channel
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
_LIKE_LENGTH, _LIKE_POWER = 4, 4
_IN_PAUSES = 0.3  # The share of its power that one tone keeps while the other is on. A stranger keeps half or more.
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
            yield from _linked(sorted(index.where(together), key=lambda each: each.centre), index, x)


def turn_links(index: BoxIndex, spectrograms: list[Spectrogram]) -> list[Link]:
    """Boxes of which one is on only in the other's pauses: tones of FSK with too few symbols to correlate.

    A short stranger may fall into a pause, so the two must be close in frequency or alike in length.
    """
    length = index.stop - index.start

    def near(box: Box) -> Bool[np.ndarray, " box"]:
        is_alike = (length < _LIKE_LENGTH * box.duration) & (length * _LIKE_LENGTH > box.duration)
        is_close = index.in_band_of(box, _NEAR_TONES * np.minimum(index.width, box.width))
        return index.on_with(box) & (is_close | (is_alike & (index.power > box.power / _LIKE_POWER)))

    return links_between(
        index, near, lambda one, other: _take_turns(*sorted((one, other), key=lambda box: box.duration), spectrograms)
    )


def _take_turns(shorter: Box, longer: Box, spectrograms: list[Spectrogram]) -> bool:
    if shorter.shared_time(longer) < 0.8 * shorter.duration or shorter.shared_band(longer) > 0:
        return False
    spectrogram = resolving_band(spectrograms, abs(shorter.offset_of(longer)) / 1.3)
    own, other = (np.maximum(spectrogram.power(box.during(longer.start, longer.stop)), 0) for box in (shorter, longer))
    frames, first = spectrogram.frames(shorter.start, shorter.stop), spectrogram.frames(longer.start, longer.stop).start
    own[: max(frames.start - first, 0)] = own[max(frames.stop - first, 0) :] = 0
    if not (own @ other) * other.sum() < _IN_PAUSES * own.sum() * (other @ other):
        return False
    # One after the other is not enough: the first must come back, and the two must leave no time empty.
    own, other = (each * each.sum() / (each @ each) for each in (own, other))
    busy = np.flatnonzero(own + other > 0.4)
    return len(busy) > 0.85 * (busy[-1] - busy[0]) and np.count_nonzero(np.diff((own > other)[busy])) >= 2


def _linked(row: Sequence[Box], index: BoxIndex, x: Samples) -> Iterator[Link]:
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
    strangers = [other for other in index.where(index.on_with(lower)) if other not in row]
    if is_near and _are_comodulated(lower, upper, max(map(edge_blur, row)), strangers, x):
        yield from itertools.pairwise(row)
    else:
        yield from _linked(row[:split], index, x)
        yield from _linked(row[split:], index, x)


def _are_comodulated(lower: Box, upper: Box, blur: float, strangers: list[Box], x: Samples) -> bool:
    gap, others = max(-lower.shared_band(upper), 0), [lower, upper, *strangers]
    start, stop = max(lower.start, upper.start), min(lower.stop, upper.stop)
    # A shared start or end would correlate any two signals.
    trim = max(int(min(blur, (stop - start) / 4)), (stop - start - _MOST_SAMPLES) // 2)
    size = scipy.fft.prev_fast_len(max(stop - start - 2 * trim, 1))
    spectrum = scipy.fft.fft(x[start + trim :][:size] * _tukey(size))
    # A keyed tone's envelope lies in its skirts, so each band reaches as far as its neighbours allow.
    channels = (clear_channel(box, box.width + 2 * gap, others, np.iscomplexobj(x)) for box in (lower, upper))
    bands = [np.arange(round(channel.low * size), round(channel.high * size)) for channel in channels]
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
