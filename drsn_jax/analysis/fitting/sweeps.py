"""Repeated sweeps: FMCW, whose sweeps are all alike, and chirp spread spectrum, whose sweeps are shifted by data."""

import numpy as np
import scipy.fft

from drsn_jax.analysis.fitting.baseband import Baseband, explained_share
from drsn_jax.analysis.fitting.chirp_rate import coarse_rates, concentrations, refined_rate
from drsn_jax.analysis.fitting.fit import UNDECIDED, Fit, Samples, Verdict, ramp
from drsn_jax.analysis.fitting.spectra import (
    TINY,
    block_means,
    fft_size,
    kurtosis,
    moving_sum,
    peak_offset,
    phasor,
    power,
    strongest_line,
)

_MOST_SAMPLES = 2**14
_FIRST_CYCLES = 6  # Of the band, in the first and shortest segments.
_FEWEST_SWEEPS = 1.6
_LEAST_PRODUCT = 10  # Of a sweep's duration and its band.
_DIFFERENT = 8.0  # In nats, between the two classes where the samples leave no doubt.


def fit_sweeps(signal: Baseband) -> Verdict:
    """Confirmed if one rate turns the signal into tones, and sweeps its band several times over."""
    x, width = signal.in_band[signal.extent][:_MOST_SAMPLES], signal.width / 0.95
    cycles = len(x) * width
    if cycles < _FEWEST_SWEEPS * _LEAST_PRODUCT:
        return UNDECIDED
    if kurtosis(x) > 1.9 and kurtosis(x) < 2.1:
        return Verdict(-ramp(cycles, 300, 1000) / 2, {})
    rate, _ = _sweep_rate(x, width)
    duration = width / (abs(rate) + TINY)
    if not _LEAST_PRODUCT / width < duration < len(x) / _FEWEST_SWEEPS:
        return Verdict(-0.5 if kurtosis(x) < 1.2 else 0.0, {})
    # Over half a sweep, one tone should hold most of the energy, in one direction or, if it turns, the other.
    shares = concentrations(x, rate * np.array([1, -1, 0.4, -0.4, 0]), max(round(duration / 2), 4))
    swept, control = shares[:2].max(axis=0).sum(), shares[2:].max(axis=0).sum()
    # The kurtosis says what share of the power a steady envelope has, whatever the band of the noise.
    steady = np.sqrt(max(2 - kurtosis(x), 0.1))
    support = (
        ramp(swept / steady, 0.45, 0.6)
        * ramp(swept / control, 1.2, 1.5)
        * ramp(len(x) * width * (swept - control), 10, 30)
    )
    if not support:
        return Verdict(-ramp(swept / steady, 0.45, 0.3), {})
    waveform, falling = _synthesised(x, rate, max(round(duration / 2), 4))
    explained = explained_share(signal.samples[signal.extent][: len(x)], waveform, width)
    _, likeness = _repetition(x, duration)
    is_triangle = falling > 0.3
    periodic = 1.0 if is_triangle else ramp(likeness, 0.55, 0.8)
    chirp_rate = (abs(rate) if is_triangle else rate) if support > 0.5 and duration * width > 20 else None
    placed = signal.placed(waveform)
    fmcw = Fit(_DIFFERENT * periodic, explained, chirp_rate=chirp_rate, waveform=placed)
    css = Fit(
        _DIFFERENT * (1 - periodic),
        explained,
        chirp_rate and _symbol_rate(x, rate, duration),
        chirp_rate=chirp_rate,
        waveform=placed,
    )
    return Verdict(support, {"fmcw": fmcw, "css": css}, ramp(duration * width, 16, 28))


def _sweep_rate(x: Samples, width: float) -> tuple[float, int]:
    """Double the segments, refining the rate, for as long as a sweep outlasts them."""
    segment = max(round(_FIRST_CYCLES * 2 / width), 8)
    (rate,) = coarse_rates(x[: 48 * segment], width**2 / _LEAST_PRODUCT, segment)
    while True:
        rate, _ = refined_rate(x[: 32 * segment], rate, segment)
        if 2 * segment > min(0.8 * width / (abs(rate) + TINY), len(x)):
            return rate, segment
        segment *= 2


def _synthesised(x: Samples, rate: float, segment: int) -> tuple[Samples, float]:
    """In each segment the two strongest sweeps, since one may end in it. Also the share that runs against `rate`."""
    rows = np.pad(x, (0, -len(x) % segment)).reshape(-1, segment)
    time, size = np.arange(segment), fft_size(4 * segment)
    chirps = phasor(0.5 * np.array([[rate], [-rate]]) * (time - segment / 2) ** 2)
    fitted, against = np.zeros_like(rows), []
    for _ in range(2):
        rest = rows - fitted
        spectra = np.abs(scipy.fft.fft(rest[:, None] * chirps.conj(), size)).reshape(len(rows), -1)
        direction, place = np.divmod(spectra.argmax(axis=1), size)
        sweep = chirps[direction] * phasor(place[:, None] * time / size)
        # The sweep may last only the first or the last part of the segment.
        total = np.cumsum(rest * sweep.conj(), axis=1)
        parts = np.stack([power(total) / (time + 1), power(total[:, -1:] - total) / (segment - time)], axis=1)
        is_last, cut = np.divmod(parts.reshape(len(rows), -1).argmax(axis=1), segment)
        sweep *= (time <= cut[:, None]) != is_last[:, None]
        fitted += sweep * ((rest * sweep.conj()).sum(axis=1) / (power(sweep).sum(axis=1) + 1e-6))[:, None]
        against.append(direction.mean())
    return fitted.ravel()[: len(x)], float(against[0])


def _repetition(x: Samples, duration: float) -> tuple[float, float]:
    """The lag, of about a sweep or a few, at which the signal is most like itself, and how like, from 0 to 1."""
    echo = np.abs(scipy.fft.ifft(power(scipy.fft.fft(x, fft_size(2 * len(x)))))[: len(x)])
    first = round(0.7 * duration)
    lag = first + int(echo[first : max(min(round(3 * duration), len(x) - first // 2), first + 1)].argmax())
    # Each sweep may start at a phase of its own, so the likeness is taken in parts. The least like of them count.
    product = x[lag:] * x[:-lag].conj()
    parts = max(round(2 * len(product) / duration), 1)
    likeness = np.abs(block_means(product, parts)) / (block_means(np.abs(product), parts) + TINY)
    weights = block_means(np.abs(product), parts)
    return lag + float(peak_offset(*echo[lag - 1 : lag + 2])), float(likeness @ weights / weights.sum())


def _symbol_rate(x: Samples, rate: float, duration: float) -> float | None:
    """From the jumps in frequency where one symbol ends and the next begins."""
    span = max(round(duration / 8), 2)
    tones = x * phasor(-0.5 * rate * np.arange(len(x)) ** 2)
    turning = moving_sum(tones[1:] * tones[:-1].conj(), span)
    jumps = np.abs(np.angle(turning[span:] * turning[:-span].conj()))
    line = strongest_line(jumps - jumps.mean(), 0.8 / duration, 1.25 / duration)
    return line.frequency if line.prominence > 12 and len(x) > 8 * duration else None
