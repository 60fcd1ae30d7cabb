"""OFDM, by its cyclic prefix: each symbol begins with a copy of its own end."""

import math

import numpy as np
import scipy.fft

from drsn_jax.analysis.fitting.baseband import Baseband
from drsn_jax.analysis.fitting.fit import UNDECIDED, Fit, Samples, Verdict, ramp
from drsn_jax.analysis.fitting.spectra import (
    TINY,
    block_means,
    energy,
    fft_size,
    kurtosis,
    low_passed,
    peak_offset,
    power,
    resized,
    spectral_lines,
    strongest_line,
    unit_power,
)

_MOST_SAMPLES = 2**16
_FEWEST_CARRIERS = 10
_PREFIX = (1 / 40, 0.55)  # Of the useful part of a symbol.
_LAGS_TRIED = 5
_CLEAR = (14.0, 24.0)  # In nats over the best that noise does by chance.
_SPIKY_KURTOSIS = 8.0
_LEAST_KURTOSIS = 1.55  # Many carriers add up to Gaussian noise, whose kurtosis is 2. Clipping lowers it.


def fit_ofdm(signal: Baseband) -> Verdict:
    """Confirmed by an echo that comes and goes once a symbol. Its lag is one over the spacing of the carriers."""
    x = signal.in_band[signal.extent][:_MOST_SAMPLES]
    cycles = len(x) * signal.width
    if kurtosis(x) < _LEAST_KURTOSIS:
        return Verdict(-ramp(cycles, 50, 150), {})
    shortest = math.ceil(_FEWEST_CARRIERS / signal.width)
    if len(x) < 4 * shortest or kurtosis(x) > _SPIKY_KURTOSIS:
        return UNDECIDED
    x = _whitened(x)
    size = fft_size(1.5 * len(x))
    # Twice as many lags as samples, since the lag need not be whole.
    echo = np.abs(scipy.fft.ifft(resized(power(scipy.fft.fft(x, size)), 2 * size))[: len(x)])
    echo /= np.sqrt(1 - np.arange(len(echo)) / (2 * len(x)))
    searched, best = echo[2 * shortest : -1].copy(), (0.0, 0.0, 0.0)
    level = float(np.median(searched)) ** 2 / math.log(2) + TINY
    for _ in range(_LAGS_TRIED):
        peak = 2 * shortest + int(searched.argmax())
        searched[max(peak - 2 * shortest - shortest // 3, 0) : peak - 2 * shortest + shortest // 3 + 1] = 0
        height = float(echo[peak]) ** 2 / level
        if height < 5:
            break
        lag = (peak + float(peak_offset(*echo[peak - 1 : peak + 2]))) / 2
        rate, coming_and_going = _symbol_line(x, round(lag))
        # A plain echo or a preamble gives the peak alone, so the line has to match it.
        evidence = min(height, 1.5 * coming_and_going) + coming_and_going - math.log(cycles**2 / (lag * signal.width))
        best = max(best, (evidence, lag, rate))
        if evidence > 4 * _CLEAR[1]:
            break
    evidence, lag, rate = best
    if evidence > _CLEAR[0]:
        reliable = evidence > _CLEAR[1]
        return Verdict(
            ramp(evidence, *_CLEAR), {"ofdm": Fit(0.0, None, *((rate, 1 / lag) if reliable else (None, None)))}
        )
    # A prefix of a sixteenth would have shown by now. Without a prefix, symbols still click where they meet.
    return Verdict(0.5 if _has_clicks(signal) else -ramp(cycles, 300, 3000), {})


def _whitened(x: Samples) -> Samples:
    """With steady tones and bursts turned down, since pilots and carriers are like themselves at every lag."""
    size = np.abs(x)
    spectrum = scipy.fft.fft(x * np.minimum(np.quantile(size[::4], 0.75) / (size + TINY), 1), fft_size(len(x)))
    size = np.abs(spectrum)
    spectrum *= np.minimum(1.3 * (size @ size) / (size.sum() + TINY) / (size + TINY), 1)
    return unit_power(scipy.fft.ifft(spectrum)[: len(x)])


def _symbol_line(x: Samples, lag: int) -> tuple[float, float]:
    """The rate at which the echo at `lag` comes and goes, and that line's power over its neighbours'."""
    product = x[lag:] * x[:-lag].conj()
    along = (product * np.exp(-1j * np.angle(product.sum())).astype(np.complex64)).real
    blocks = min(len(along), max(24 * len(along) // lag, 256))
    along, step = block_means(along - along.mean(), blocks), len(along) / blocks
    line = strongest_line(along, step / (lag * (1 + _PREFIX[1])), step / (lag * (1 + _PREFIX[0])))
    return line.frequency / step, line.prominence


def _has_clicks(signal: Baseband) -> bool:
    """Whether the power just outside the band comes in regular clicks, far apart for the band's width."""
    x = signal.samples[signal.extent][:_MOST_SAMPLES]
    outside = x - low_passed(x, 0.75 * signal.width)
    if energy(outside) < 1e-6 * energy(x):
        return False
    squares = power(outside)
    lines = spectral_lines(squares - squares.mean(), 4 / len(x), signal.width / _FEWEST_CARRIERS, 3)
    first, *others = sorted(line.frequency for line in lines)
    are_harmonics = all(abs(each / first - round(each / first)) < 0.05 for each in others)
    return are_harmonics and min(line.prominence for line in lines) > 10
