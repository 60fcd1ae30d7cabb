"""From a window of samples to what the fits work on: the signal alone, centred and at a modest rate."""

import dataclasses
import functools

import numpy as np
import scipy.fft
from jaxtyping import Float, Inexact

from drsn_jax.analysis.fitting.fit import Samples, ramp
from drsn_jax.analysis.fitting.spectra import (
    TINY,
    block_means,
    energy,
    fft_size,
    kurtosis,
    low_passed,
    moving_mean,
    phasor,
    power,
    resized,
    rolled,
    unit_power,
    zero_padded,
)

SHORTEST = 32
OVERSAMPLING = 3.0  # Samples kept for each cycle of the band that holds 97% of the signal.

_FEWEST_KEPT = 192  # Fewer samples would save no time.
_CLEAR_SNR = (3.0, 10.0)
_ROUNDING = 1e-13  # The power that single precision leaves of a peak of one.
_CELLS = 64
_SPIKE_BLOCK = 16
# In geometric means of the magnitude. Gaussian noise passes them about once in 300 complex samples, or 60 real ones.
_SPIKE_LIMIT, _REAL_SPIKE_LIMIT = 3.2, 4.4


@dataclasses.dataclass(frozen=True)
class Baseband:
    """A signal with the middle of its band at zero frequency, and the noise before and after it.

    Attributes:
        samples: At unit power.
        step, centre: A sample's length, and the frequency that was moved to zero, in the window's own samples.
        shares: The share of the signal's power below each frequency, from -1/2 to 1/2.
        floor: The power that the noise outside the signal's band would have if it filled all of the band.
    """

    samples: Samples
    step: float
    centre: float
    shares: Float[np.ndarray, " bin"]
    floor: float

    def band(self, share: float) -> tuple[float, float]:
        """The middle and the width of the band that holds this share of the signal's power."""
        low, high = np.searchsorted(self.shares, [(1 - share) / 2, (1 + share) / 2]) / len(self.shares)
        return float(low + high - 1) / 2, float(high - low) + 1 / len(self.shares)

    def span(self, share: float) -> float:
        """The width around zero frequency that holds that band."""
        middle, width = self.band(share)
        return width + 2 * abs(middle)

    @functools.cached_property
    def width(self) -> float:
        return self.band(0.95)[1]

    @functools.cached_property
    def in_band(self) -> Samples:
        """Without the noise beside the band. The pulse's edges and a carrier's sidebands are kept."""
        return low_passed(self.samples, max(1.1 * self.width, self.span(0.95), 24 / len(self.samples)))

    @functools.cached_property
    def extent(self) -> slice:
        """Where the signal lies in time, pauses included."""
        squares = power(self.in_band)
        cells = min(_CELLS, len(squares) // 4)
        raised, _ = _raised_cells(block_means(squares, cells), max(len(squares) * self.width / cells, 0.5), 0.1)
        first, last = np.flatnonzero(raised)[[0, -1]]
        start, stop = first * len(squares) // cells, (last + 1) * len(squares) // cells
        on = np.flatnonzero(squares[start:stop] > 0.3 * squares[start:stop].mean())
        return slice(int(start + on[0]), int(start + on[-1]) + 1) if len(on) >= SHORTEST else slice(0, len(squares))

    @functools.cached_property
    def kurtosis(self) -> float:
        """In its own band and time."""
        return kurtosis(self.in_band[self.extent])

    @functools.cached_property
    def snr(self) -> float:
        """In its own band and time, as a ratio, if the noise there is as it is beside the band."""
        duty = (self.extent.stop - self.extent.start) / len(self.samples)
        return max(1 - self.floor, 0) / (self.floor * self.width * duty + TINY)

    @property
    def clarity(self) -> float:
        """From zero to one: how surely a clock or a prefix would show. Only then does the lack of one tell."""
        return ramp(self.snr, *_CLEAR_SNR)

    def placed(self, waveform: Samples) -> Samples:
        """A waveform that starts where the signal does, on the time axis of all the samples."""
        return zero_padded(waveform, self.extent.start, 0)


def to_baseband(window: Inexact[np.ndarray, " time"]) -> Baseband | None:
    """`window` may be real, on any carrier, and zero-filled. None if it is constant or too short to fit."""
    x = window[: len(window) - int((window[::-1] != 0).argmax())]
    if len(x) < SHORTEST or (x == x[0]).all():
        return None
    x = x / np.abs(x).max()
    if np.iscomplexobj(x) and x.imag.any():
        size = fft_size(len(x))
        spectrum, step, centre = scipy.fft.fft(without_spikes(x).astype(np.complex64), size), 1.0, 0.0
    else:  # The positive half of the spectrum alone, so that white noise stays white.
        size = 4 * fft_size(len(x) / 4)
        half = scipy.fft.rfft(without_spikes(x.real - np.median(x.real)).astype(np.float32), size)[:-1]
        half[0] = 0
        spectrum, step, centre = rolled(half, -size // 4), 2.0, 0.25
    if energy(spectrum) < _ROUNDING * size:
        return None
    while True:
        middle, width, shares, floor = _band(power(spectrum), len(x) / size)
        spectrum, centre = rolled(spectrum, -middle), centre + middle / size
        # A band of few cells is measured roughly, so it is narrowed in several steps.
        kept = fft_size(max(OVERSAMPLING * width, len(spectrum) / 8, _FEWEST_KEPT))
        if kept > 0.7 * len(spectrum):
            break
        spectrum, step = resized(spectrum, kept), step * len(spectrum) / kept
    samples = scipy.fft.ifft(spectrum)[: max(round(len(x) / step), SHORTEST)]
    floor *= len(spectrum) / energy(spectrum)
    return Baseband(unit_power(samples), step, (centre + 0.5) % 1 - 0.5, shares, floor)


def without_spikes(x: Inexact[np.ndarray, " time"]) -> Inexact[np.ndarray, " time"]:
    """Limit each magnitude by the geometric mean near it, which spikes hardly move and a pulse lifts."""
    size = np.abs(x)
    blocks = max(len(x) // _SPIKE_BLOCK, 1)
    logs = block_means(np.log(size + 0.02 * size.mean() + TINY), blocks)
    near = np.maximum(logs, logs.mean())
    near[1:], near[:-1] = np.maximum(near[1:], logs[:-1]), np.maximum(near[:-1], logs[1:])
    near[1:] = np.maximum(near[1:], logs[:-1])
    limits = np.exp(near).astype(np.float32) * (_SPIKE_LIMIT if np.iscomplexobj(x) else _REAL_SPIKE_LIMIT)
    limit = limits[np.arange(len(x)) * blocks // len(x)]
    return x * np.minimum(limit / (size + TINY), 1)


def explained_share(x: Samples, waveform: Samples, width: float) -> float:
    """The share of the power of `x` above the noise that `waveform`, `width` wide around zero, accounts for.

    The noise need not fill the sampled band. Its level is that of the quieter parts of the residual in and near the
    signal's band. What the residual has above that level is signal that was not explained.
    """
    residual = power(scipy.fft.fft(x - waveform, fft_size(len(x)))) / fft_size(len(x))
    cells = min(max(len(residual) // 16, 4), _CELLS)
    levels, bins = block_means(residual, cells), len(residual) / cells
    near = np.abs((np.arange(cells) + 0.5) / cells - 0.5) >= 0.5 - max(0.8 * width, 2 / cells)
    # The lower quartile of means of so many bins lies this far below their mean.
    floor = np.sort(levels[near])[near.sum() // 4] / (1 - 0.7 / np.sqrt(bins))
    missed = bins * np.sum((levels - floor)[levels > floor * (1 + 3 / np.sqrt(bins))])
    found = max(energy(x) - float(residual.sum()), TINY)
    return found / (found + float(missed))


def tracked_gain(x: Samples, waveform: Samples, length: float) -> Samples:
    """`waveform` with the gain and phase that match `x` over each `length` samples, for drift and fading."""
    return waveform * moving_mean(x * waveform.conj(), length) / (moving_mean(power(waveform), length) + 1e-6)


def _band(periodogram: Float[np.ndarray, " bin"], filled: float) -> tuple[int, int, np.ndarray, float]:
    """The band's middle and width in bins, the cumulative share of power around that middle, and the noise floor."""
    size = len(periodogram)
    cells = min(_CELLS, size // 4)
    # Turn the spectrum so that a band across its two ends is whole.
    resultant = block_means(periodogram, cells) @ phasor((np.arange(cells) + 0.5) / cells) / periodogram.mean() / cells
    first = (round(np.angle(resultant) / (2 * np.pi) * size) if abs(resultant) > 0.15 else 0) - size // 2
    turned = rolled(periodogram, -first)
    raised, floor = _raised_cells(block_means(turned, cells), filled * size / cells, 0.0)
    excess = np.where(raised[(np.arange(1, size + 1) * cells - 1) // size], turned - floor, 0) + TINY
    total = np.maximum.accumulate(np.cumsum(excess, dtype=float))
    # A channel's filter makes its noise stand out too, so the middle is taken from the core of the band.
    low, core_low, core_high, high = np.searchsorted(total, total[-1] * np.array([0.015, 0.08, 0.92, 0.985])).tolist()
    middle = (core_low + core_high) // 2
    shares = np.maximum.accumulate(np.cumsum(rolled(excess, size // 2 - middle), dtype=float))
    return first + middle, 2 * max(high - middle, middle - low) + 1, shares / max(shares[-1], TINY), floor


def _raised_cells(levels: Float[np.ndarray, " cell"], values: float, depth: float) -> tuple[np.ndarray, float]:
    """Which cells stand above the rest, and the level of the rest. Each cell is the mean of so many `values`.

    They are the likeliest run of raised cells, and any other cell that is clearly raised. Cells count as no quieter
    than `depth` times the mean.
    """
    count = len(levels)
    levels = np.maximum(levels, max(depth, 1e-6) * levels.mean(), dtype=float) + TINY  # Sums of these are subtracted.
    total = np.concatenate([[0], np.cumsum(levels)])
    start, stop = _runs(count)
    inner, length = total[stop] - total[start], stop - start
    inside, outside = inner / length, (total[-1] - inner) / (count - length) + TINY
    gain = count * np.log(total[-1] / count) - length * np.log(inside) - (count - length) * np.log(outside)
    best = int(np.argmax(gain * (inside > outside)))
    if gain[best] * values < 7:  # The best of all runs in plain noise gains about five nats.
        return np.ones(count, bool), float(levels.min()) / 2
    raised = levels > outside[best] * (1 + 4 / np.sqrt(values) + 4 / values)
    raised[start[best] : stop[best]] = True
    return raised, float(np.mean(levels[~raised]) if not raised.all() else outside[best])


@functools.cache
def _runs(count: int) -> tuple[np.ndarray, np.ndarray]:
    start, stop = np.triu_indices(count + 1, 1)
    return start[stop - start < count], stop[stop - start < count]
