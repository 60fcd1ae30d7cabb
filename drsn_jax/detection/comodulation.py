"""Bands that one transmitter drives: the tones of wide FSK, and the lines of FM or of a dense pulse train.

Separate transmitters have independent envelopes. The two halves of one signal's spectrum take turns, or pulse together.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import scipy.fft
from jaxtyping import Bool, Complex, Float

from drsn_jax.detection.box import Box, BoxIndex, bounding_box
from drsn_jax.detection.cfar import FAINT_ENERGY
from drsn_jax.detection.channeliser import clear_channel
from drsn_jax.detection.conditioning import Samples, quantile
from drsn_jax.detection.merging import Link, links_between
from drsn_jax.detection.spectrogram import LINE_WIDTH, Spectrogram, edge_blur, resolving_band

_SHARED_TIME = 0.55  # Of the geometric mean of two lengths.
_POWER_RANGE = 100.0
_MOST_HOP = 0.2  # Cycles per sample, or
_MOST_HOP_WIDTHS = 60  # this many widths of a tone: no transmitter keys tones that lie farther apart.
_LINE_WIDTH = 3 * LINE_WIDTH
_MOST_SAMPLES = 2**15
_LEAST_BEATS = 4  # In the shared span.
_CLIPPED_FROM = 0.8  # A quantile.
_NEAR_TONES, _NEAR_GAP = 5.0, 0.06  # Widths of the narrower, and cycles per sample.
_LIKE_LENGTH, _LIKE_POWER, _LIKE_LEVEL = 4, 4, 2.5  # Ratios. The level is the power while on.
_IN_PAUSES = 0.3  # The share of its power that one tone keeps while the other is on. A stranger keeps half or more.
_LEAST_CORRELATION, _SURE_CORRELATION, _SIGMAS = 0.3, 0.8, 3.5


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
        is_close = index.in_band_of(box, np.minimum(_NEAR_TONES * np.minimum(index.width, box.width), _NEAR_GAP))
        return index.on_with(box) & (is_close | (is_alike & (index.power > box.power / _LIKE_POWER)))

    return links_between(index, near, lambda one, other: _take_turns(one, other, spectrograms))


def _take_turns(first: Box, second: Box, spectrograms: list[Spectrogram]) -> bool:
    shorter, longer = sorted((first, second), key=lambda box: box.duration)
    if shorter.shared_time(longer) < 0.8 * shorter.duration or shorter.shared_band(longer) > 0:
        return False
    if longer.energy < FAINT_ENERGY * spectrograms[0].noise_density(longer):
        return False  # One wide box would dilute them. They are joined once each has been confirmed.
    spectrogram = resolving_band(spectrograms, abs(shorter.offset_of(longer)) / 1.3)
    own, other = (np.maximum(spectrogram.power(box.during(longer.start, longer.stop)), 0) for box in (shorter, longer))
    frames, offset = (
        spectrogram.frames(shorter.start, shorter.stop),
        spectrogram.frames(longer.start, longer.stop).start,
    )
    own[: max(frames.start - offset, 0)] = own[max(frames.stop - offset, 0) :] = 0
    if not (own @ other) * other.sum() < _IN_PAUSES * own.sum() * (other @ other):
        return False
    # One after the other is not enough: the first must come back, and only close tones may leave time for others.
    levels = [float(each @ each / each.sum()) for each in (own, other)]
    if max(levels) > _LIKE_LEVEL * min(levels):
        return False
    own, other = own / levels[0], other / levels[1]
    busy = np.flatnonzero(own + other > 0.4)
    is_full = len(busy) > 0.85 * (busy[-1] - busy[0]) or shorter.shared_band(longer) > -_NEAR_GAP
    return bool(is_full and np.count_nonzero(np.diff((own > other)[busy])) >= 2)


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
    if is_near and _are_comodulated(lower, upper, row, strangers, x):
        yield from itertools.pairwise(row)
    else:
        yield from _linked(row[:split], index, x)
        yield from _linked(row[split:], index, x)


def _are_comodulated(lower: Box, upper: Box, row: Sequence[Box], strangers: list[Box], x: Samples) -> bool:
    blur, are_lines = max(map(edge_blur, row)), all(box.width < _LINE_WIDTH for box in row)
    gap, others = max(-lower.shared_band(upper), 0), [lower, upper, *strangers]
    start, stop = max(lower.start, upper.start), min(lower.stop, upper.stop)
    # A shared start or end would correlate any two signals.
    if stop - start < 3 * blur:
        return False
    trim = max(int(min(blur, (stop - start) / 4)), (stop - start - _MOST_SAMPLES) // 2)
    size = scipy.fft.prev_fast_len(max(stop - start - 2 * trim, 1))
    spectrum = scipy.fft.fft(x[start + trim :][:size] * _tukey(size))
    # A keyed tone's envelope lies in its skirts, so each band reaches as far as its neighbours allow.
    channels = (clear_channel(box, box.width + 2 * gap, others, np.iscomplexobj(x)) for box in (lower, upper))
    bands = [np.arange(round(channel.low * size), round(channel.high * size)) for channel in channels]
    count = scipy.fft.next_fast_len(2 * max(map(len, bands)) + 1)
    if count < 8 * _LEAST_BEATS:
        return False
    one, other = (_beats(spectrum.take(bins, mode="wrap"), count) for bins in bands)
    # Lines that beat at one rate may do so in any phase. Wider bands also rise together under a keyed signal's
    # splatter, though never as closely as two sidebands of one message do.
    together = np.vdot(one, other)
    correlation = abs(together) if are_lines or together.real > _SURE_CORRELATION else -together.real
    by_chance = np.linalg.norm(one * other)
    return bool(correlation > np.clip(_SIGMAS * by_chance, _LEAST_CORRELATION, _SURE_CORRELATION))


def _beats(band: Complex[np.ndarray, " bin"], count: int) -> Complex[np.ndarray, " beat"]:
    """The spectrum of a band's envelope, at unit norm.

    A third signal's clicks and slow swells would reach both bands, so peaks are clipped and slow beats left out.
    """
    envelope = np.abs(scipy.fft.ifft(band, count))[count // 16 : -count // 16]
    beats = scipy.fft.rfft(np.minimum(envelope, quantile(envelope, _CLIPPED_FROM)))[_LEAST_BEATS:]
    return beats / (np.linalg.norm(beats) + np.float32(1e-30))


def _tukey(size: int) -> Float[np.ndarray, " time"]:
    """Flat, but for a sixteenth at each end."""
    rise = np.minimum(np.arange(size, dtype=np.float32), np.arange(size, 0, -1, dtype=np.float32)) * np.float32(
        16 / size
    )
    return np.sin(np.float32(np.pi / 2) * np.minimum(rise, 1)) ** 2
