"""One signal alone: its samples at baseband, and its centre, width and SNR over its whole length."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.fft
from jaxtyping import Float

from drsn_jax.detection.box import Box, wrapped
from drsn_jax.detection.channeliser import Channel, channelise, clear_channel, decimation_for, faded
from drsn_jax.detection.conditioning import Samples, power
from drsn_jax.detection.spectrogram import LINE_WIDTH

OCCUPIED_SHARE = 0.95
MARGIN_SHARE = 0.06  # Of a signal's length, on each side. A detector's edges are never exact.
MOST_CUT_SAMPLES = 2**18

_CENTRED_SHARE = 0.8  # The centre is that of a narrower band, which uneven skirts move less.
_LEAST_MARGIN = 16
_CHANNEL_WIDTHS = 4.0  # A cut holds this many times the signal's band, where its neighbours leave room.
_SKIRT_ROOM = 1.3
_AUDIBLE_SHARE = 0.1  # Of a signal's power. A weaker neighbour is not worth a filter.
_MEASURED_WIDTHS = 2.5
_LEAST_CUT_SAMPLES = 1024  # Decimation stops here, since a short signal is named by its edges too.
_LEAST_LINE_SAMPLES = 8192  # A line may be the carrier of keying whose sidebands lie under the noise.
_LINE_OFFSET = 0.05  # Cycles per sample of the cut. At zero frequency, a steady carrier would pass for a DC offset.
_SPECTRUM_POINTS = 512


class Energy(NamedTuple):
    """How a signal's energy above the noise adds up along frequency, and the energy of all the noise meanwhile."""

    frequencies: Float[np.ndarray, " point"]
    cumulative: Float[np.ndarray, " point"]
    noise: float

    def plus(self, other: "Energy") -> "Energy":
        theirs = other.frequencies - round(other.frequencies.mean() - self.frequencies.mean())
        axis = np.linspace(
            min(self.frequencies[0], theirs[0]), max(self.frequencies[-1], theirs[-1]), 8 * _SPECTRUM_POINTS
        )
        total = np.interp(axis, self.frequencies, self.cumulative) + np.interp(axis, theirs, other.cumulative)
        return Energy(axis, total, self.noise + other.noise)

    @property
    def band(self) -> tuple[float, float]:
        """The centre, and the width that holds `OCCUPIED_SHARE` of it."""
        shares = self.cumulative[-1] * np.array([OCCUPIED_SHARE, _CENTRED_SHARE]) / 2
        # Noise makes the sum fall here and there. The innermost crossings are the ones that it moves least.
        low = np.interp(
            self.cumulative[-1] / 2 - shares, np.minimum.accumulate(self.cumulative[::-1])[::-1], self.frequencies
        )
        high = np.interp(self.cumulative[-1] / 2 + shares, np.maximum.accumulate(self.cumulative), self.frequencies)
        width = max(high[0] - low[0], self.frequencies[1] - self.frequencies[0])
        return float(wrapped((low[1] + high[1]) / 2)), float(width)

    @property
    def snr_db(self) -> float:
        return 10 * math.log10(max(self.cumulative[-1] / self.noise, 1e-6))


class Cut(NamedTuple):
    """A signal with a margin. Sample `k` is at `first + k * step`, and `shift` was moved to zero frequency."""

    samples: Samples
    first: int
    step: int
    shift: float


def cut_box(
    read: Callable[[int, int], Samples], bounds: tuple[int, int], box: Box, neighbours: Sequence[Box], is_complex: bool
) -> tuple[Cut, Channel]:
    """The box alone, from the samples that `read(start, stop)` gives within `bounds`."""
    margin = max(round(MARGIN_SHARE * box.duration), _LEAST_MARGIN)
    first, last = max(box.start - margin, bounds[0]), min(box.stop + margin, bounds[1])
    least = _LEAST_LINE_SAMPLES if box.width < LINE_WIDTH else _LEAST_CUT_SAMPLES
    step = decimation_for(_channel_width(box), (last - first) / least)
    for other in neighbours:  # What comes just before or after in the same band is kept out by the margin.
        if box.shared_time(other) < min(box.duration, other.duration) / 4 and box.shared_band(other) > -box.width / 2:
            first = max(first, min(other.stop, box.start)) if other.start < box.start else first
            last = min(last, max(other.start, box.stop)) if other.stop > box.stop else last
    channel = clear_channel(box.during(first, last), 1 if step == 1 else 0.8 / step, neighbours, is_complex)
    whole = clear_channel(box, 1, (), is_complex)
    if step == 1 and channel == whole:
        return Cut(read(first, last), first, 1, 0.0), channel
    # Filtering needs room on both sides, which is then left out.
    room = step * math.ceil((4 / channel.width + _LEAST_MARGIN) / step)
    before, after = min(room, (first - bounds[0]) // step * step), min(room, bounds[1] - last)
    centre = box.centre - (_LINE_OFFSET / step if box.width < LINE_WIDTH else 0)
    baseband = channelise(faded(read(first - before, last + after), before, after), channel, centre, step)
    samples = baseband.samples[before // step :][: math.ceil((last - first) / step)]
    return Cut(samples, first, step, baseband.centre), channel


def isolating_channel(box: Box, neighbours: Sequence[Box], is_complex: bool) -> Channel | None:
    """The band that keeps out what else is on meanwhile, or None if the signal is alone."""
    others = [each for each in neighbours if box.shared_time(each) > 0 and each.power >= _AUDIBLE_SHARE * box.power]
    return clear_channel(box, _channel_width(box), others, is_complex) if others else None


def _channel_width(box: Box) -> float:
    return max(_CHANNEL_WIDTHS * box.width, _SKIRT_ROOM * (box.width + 2 * box.skirt))


def energy_of(
    cut: Cut, channel: Channel, box: Box, density: Callable[[np.ndarray], np.ndarray], noise_power: float
) -> Energy:
    """From the periodogram of the box's own span, less the noise of that `density`."""
    x = cut.samples[max(box.start - cut.first, 0) // cut.step : max(-(-(box.stop - cut.first) // cut.step), 1)]
    size = scipy.fft.next_fast_len(max(len(x), 256))
    reach = max(_MEASURED_WIDTHS * box.width / 2, box.width / 2 + box.skirt, 8 / box.duration)
    # A weak signal's skirts add less than the noise under them takes away.
    reach = min(reach, box.width / 2 + box.power / float(density(np.array(box.centre))) + 1 / box.duration)
    low, high = max(box.centre - reach, channel.low), min(box.centre + reach, channel.high)
    bins = np.arange(math.floor((low - cut.shift) * cut.step * size), math.ceil((high - cut.shift) * cut.step * size))
    per_bin = 1 / (size * cut.step)
    frequencies = cut.shift + bins * per_bin
    excess = power(scipy.fft.fft(x, size).take(bins, mode="wrap")) * (cut.step / size)
    excess = excess - density(frequencies) * (per_bin * len(x) * cut.step)
    every = len(bins) // _SPECTRUM_POINTS + 1
    cumulative = np.concatenate([[0], np.cumsum(excess, dtype=float)])
    edges = np.unique(np.append(np.arange(0, len(bins), every), len(bins)))
    return Energy(frequencies[0] + (edges - 0.5) * per_bin, cumulative[edges], noise_power * len(x) * cut.step)


def middle_of(cut: Cut) -> Cut:
    """A long signal is named by its middle."""
    skipped = max(len(cut.samples) - MOST_CUT_SAMPLES, 0) // 2
    return cut._replace(samples=cut.samples[skipped:][:MOST_CUT_SAMPLES].copy(), first=cut.first + skipped * cut.step)
