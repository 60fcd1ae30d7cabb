"""OFDM, by its cyclic prefix, with which each symbol copies its own end, or else by the points on its carriers."""

import math

import numpy as np
import scipy.fft

from drsn_jax.analysis.fitting.baseband import Baseband
from drsn_jax.analysis.fitting.fit import UNDECIDED, Fit, Samples, Verdict, ramp
from drsn_jax.analysis.fitting.spectra import (
    TINY,
    block_means,
    fft_size,
    kurtosis,
    power,
    resized,
    unit_power,
    vertex,
)

_MOST_SAMPLES = 2**16
_FEWEST_CARRIERS = 10
_PREFIX = (1 / 40, 0.55)  # Of the useful part of a symbol.
_LAGS_TRIED, _FAINTEST_ECHO = 12, 3.5  # A short prefix shows far better by its recurrence than by its echo.
_MOST_SYMBOLS, _MOST_HARMONICS = 128, 8
_CLEAR = (8.0, 18.0)  # In nats over the best that noise does by chance: from a doubt to a proof.
_KURTOSIS = (1.55, 8.0)  # Many carriers add up to Gaussian noise, which has 2. Clipping lowers that; pauses raise it.

_FLAT_SHARE, _LEVELLED_BANDS = 0.92, 6
_SHORTEST_FRAME = 4
_CARRIER_DEVIATION = 1.3  # Of the least kurtosis of noise over all frames, times the root of its length. Measured.
_CLEAR_SIGMAS = (3.0, 5.0)


def fit_ofdm(signal: Baseband) -> Verdict:
    """Confirmed by an echo that comes and goes once a symbol. Its lag is one over the spacing of the carriers."""
    x = signal.in_band[signal.extent][:_MOST_SAMPLES]
    cycles = len(x) * signal.width
    if signal.kurtosis < _KURTOSIS[0]:
        return Verdict(-ramp(cycles, 50, 150), {})
    if cycles < 4 * _FEWEST_CARRIERS or signal.kurtosis > _KURTOSIS[1]:
        return UNDECIDED
    nats, lag, rate = _prefix(_whitened(x), signal.width)
    is_flat = ramp(signal.band(0.5)[1] / signal.width, 0.3, 0.42)  # Speech repeats too, but its spectrum is peaked.
    fit = Fit(symbol_rate=rate, tone_spacing=1 / lag) if nats > _CLEAR[0] else Fit()
    if nats > _CLEAR[1]:
        return Verdict(1.0, {"ofdm": fit}, is_flat * ramp(len(x) * rate, 3, 5))
    sigmas = _carrier_sigmas(signal)
    if support := max(ramp(nats, *_CLEAR), ramp(sigmas, *_CLEAR_SIGMAS)):
        return Verdict(support, {"ofdm": fit}, proof=is_flat * max(ramp(nats, *_CLEAR), 0.5))
    return Verdict(-ramp(cycles, 500, 5000) * ramp(sigmas, _CLEAR_SIGMAS[0], 2), {})


def _prefix(x: Samples, width: float) -> tuple[float, float, float]:
    """The evidence for a prefix in nats, its lag, and the symbol rate."""
    size, shortest = fft_size(1.5 * len(x)), math.ceil(2 * _FEWEST_CARRIERS / width)
    # Twice as many lags as samples, since the lag need not be whole.
    echo = np.abs(scipy.fft.ifft(resized(power(scipy.fft.fft(x, size)), 2 * size))[: len(x)])
    echo /= np.sqrt(1 - np.arange(len(echo)) / (2 * len(x)))
    searched, best = echo[shortest:-1].copy(), (0.0, 0.0, 0.0)
    level = float(np.median(searched)) ** 2 / math.log(2) + TINY
    for _ in range(_LAGS_TRIED):
        peak = int(searched.argmax())
        height = float(searched[peak]) ** 2 / level
        if height < _FAINTEST_ECHO or best[0] > 2 * _CLEAR[1]:
            break
        searched[max(peak - shortest // 6, 0) : peak + shortest // 6 + 1] = 0
        lag = (shortest + peak - 1 + vertex(echo[shortest + peak - 1 : shortest + peak + 2])[0]) / 2
        rate, recurrence = _recurrence(x, round(lag), width)
        # A plain echo or a preamble gives the peak alone, so the peak counts for no more than its recurrence.
        best = max(best, (min(height, recurrence) + recurrence - 2 * math.log(len(x) * width), lag, rate))
    return best


def _whitened(x: Samples) -> Samples:
    """With bursts and steady tones turned down, since pilots and carriers are like themselves at every lag."""
    size = np.abs(x)
    spectrum = scipy.fft.fft(x * np.minimum(np.quantile(size[::4], 0.75) / (size + TINY), 1), fft_size(len(x)))
    size = np.abs(spectrum)
    spectrum *= np.minimum(1.3 * (size @ size) / (size.sum() + TINY) / (size + TINY), 1)
    return unit_power(scipy.fft.ifft(spectrum)[: len(x)])


def _recurrence(x: Samples, lag: int, width: float) -> tuple[float, float]:
    """The rate at which the echo at `lag` comes and goes, and the nats in that line and its harmonics."""
    x = x[: _MOST_SYMBOLS * lag]
    product = x[lag:] * x[:-lag].conj()
    along = (product * np.exp(-1j * np.angle(product.sum())).astype(np.complex64)).real
    count = int(np.clip(lag * width / 5, 1, _MOST_HARMONICS))  # Above these, the product's own spectrum falls.
    blocks = min(len(along), 4 * _MOST_HARMONICS * len(along) // lag)
    size = fft_size(2 * count * blocks)
    spectrum = power(scipy.fft.rfft(block_means(along - along.mean(), blocks), size))
    per_lag = size * len(along) / blocks / lag
    bins = np.arange(math.floor(per_lag / (1 + _PREFIX[1])), math.ceil(per_lag / (1 + _PREFIX[0])) + 1)
    level = float(np.median(spectrum[bins[0] // 2 : bins[-1] * max(count, 2)])) / math.log(2) + TINY
    place, total = vertex(spectrum.take(np.outer(np.arange(1, count + 1), bins), mode="clip").sum(axis=0) / level)
    return (bins[0] + place) / per_lag / lag, total - count * (1 + math.log(max(total / count, 1)))


def _carrier_sigmas(signal: Baseband) -> float:
    """How far the spectrogram is from Gaussian at the best length of frame, in standard deviations for noise.

    A frame about a symbol long resolves single constellation points, whose power varies less than that of noise. That
    needs no prefix, timing or tuning. A single carrier shows it best in the shortest frames, and so scores nothing.
    """
    x = signal.samples[signal.extent][:_MOST_SAMPLES]
    middle, width = signal.band(_FLAT_SHARE)
    bins = round(width * len(x)) // _LEVELLED_BANDS * _LEVELLED_BANDS
    if bins < _FEWEST_CARRIERS * _LEVELLED_BANDS:
        return 0.0
    bands = scipy.fft.fft(x).take(round(middle * len(x) - bins / 2) + np.arange(bins), mode="wrap")
    bands = bands.reshape(_LEVELLED_BANDS, -1)
    white = scipy.fft.ifft((bands / np.sqrt(power(bands).mean(axis=1, keepdims=True) + TINY)).ravel())
    kurtoses = []
    for frame in (_SHORTEST_FRAME << doublings for doublings in range((bins // _SHORTEST_FRAME).bit_length())):
        frames = np.lib.stride_tricks.sliding_window_view(np.concatenate([white, white[:frame]]), frame)
        kurtoses.append(kurtosis(scipy.fft.fft(frames[:: frame // 4], 2 * frame).ravel()))
    return (min(kurtoses[0], 2) - min(kurtoses)) * math.sqrt(bins) / _CARRIER_DEVIATION
