"""Repeated sweeps: FMCW, whose sweeps are all alike, and chirp spread spectrum, whose sweeps are shifted by data."""

import dataclasses
import math

import numpy as np
import scipy.fft

from drsn_jax.analysis.fitting.baseband import Baseband, explained_share
from drsn_jax.analysis.fitting.chirp_rate import coarse_rates, concentrations, peak_heights, refined_rate
from drsn_jax.analysis.fitting.fit import UNDECIDED, Fit, Samples, Verdict, ramp
from drsn_jax.analysis.fitting.spectra import (
    CLEAR_LINE,
    TINY,
    block_means,
    fft_size,
    interpolated,
    moving_sum,
    phasor,
    power,
    strongest_line,
    tone,
)

_MOST_SAMPLES = 2**17
_SWEEPS_FITTED = 24
_FIRST_CYCLES = 12  # Of the band, in the first and shortest segments.
_FEWEST_SWEEPS = 1.6
_LEAST_PRODUCT = 10  # Of a sweep's duration and its band.
_MOST_RATE_ERROR = 0.004  # One standard deviation, as a share of the chirp rate.
_DIFFERENT = 8.0  # In nats, between the two classes where the samples leave no doubt.
_LONGEST_PREAMBLE = 12  # Sweeps. Fewer than these that are all alike may still be followed by data.
_GAUSSIAN_KURTOSIS = (1.9, 2.1)


def fit_sweeps(signal: Baseband) -> Verdict:
    """Confirmed if one rate turns the signal into tones, and sweeps its band several times over."""
    whole, width = signal.in_band[signal.extent][:_MOST_SAMPLES], signal.width / 0.95
    if len(whole) * width < _FEWEST_SWEEPS * _LEAST_PRODUCT:
        return UNDECIDED
    if _GAUSSIAN_KURTOSIS[0] < signal.kurtosis < _GAUSSIAN_KURTOSIS[1]:
        return Verdict(-ramp(len(whole) * width, 300, 1000) / 2, {})
    rate = _sweep_rate(whole, width)
    duration = width / (abs(rate) + TINY)
    if not _LEAST_PRODUCT / width < duration < len(whole) / _FEWEST_SWEEPS:
        return Verdict(-ramp(signal.kurtosis, 1.3, 1.2) / 2, {})
    # Over half a sweep, one tone should hold most of the energy, in one direction or, if it turns, the other.
    x, half = whole[: round(_SWEEPS_FITTED * duration)], max(round(duration / 2), 4)
    shares = concentrations(x, rate * np.array([1, -1, 0.4, -0.4, 0]), half)
    swept, control = shares[:2].max(axis=0).sum(), shares[2:].max(axis=0).sum()
    # The kurtosis says what share of the power a steady envelope has, whatever the band of the noise.
    held = swept / math.sqrt(max(2 - signal.kurtosis, 0.1))
    support = ramp(held, 0.45, 0.6) * ramp(swept / control, 1.2, 1.5) * ramp(len(x) * width * (swept - control), 10, 30)
    if not support:
        return Verdict(-ramp(held, 0.45, 0.3), {})
    waveform, against = _synthesised(x, rate, half)
    explained = explained_share(signal.samples[signal.extent][: len(x)], waveform, width)
    exact = _exact_rate(whole[: 8 * len(x)], rate, half) if support > 0.5 else None
    # A sweep that runs both ways has no sign.
    fit = Fit(0.0, explained, chirp_rate=exact and (abs(exact) if against > 0.3 else exact))
    fit = dataclasses.replace(fit, waveform=signal.placed(waveform))
    shifted = ramp(_unlike_share(whole[: 8 * len(x)], duration), 0.06, 0.14)
    alike = (1 - shifted) * ramp(len(whole) / duration, 0, 2 * _LONGEST_PREAMBLE)
    symbol_rate = _symbol_rate(whole[: 8 * len(x)], exact, width) if exact and shifted else None
    fits = {
        "fmcw": dataclasses.replace(fit, log_likelihood=_DIFFERENT * alike),
        "css": dataclasses.replace(fit, log_likelihood=_DIFFERENT * shifted, symbol_rate=symbol_rate),
    }
    return Verdict(support, fits, ramp(duration * width, 16, 28))


def _sweep_rate(x: Samples, width: float) -> float:
    """Double the segments, refining the rate, for as long as a sweep outlasts them."""
    segment = max(round(_FIRST_CYCLES / width), 8)
    (rate,) = coarse_rates(x[: 48 * segment], width**2 / _LEAST_PRODUCT, segment)
    while True:
        rate = refined_rate(x[: 32 * segment], rate, segment)
        if 2 * segment > min(0.8 * width / (abs(rate) + TINY), len(x)):
            return rate
        segment *= 2


def _exact_rate(x: Samples, rate: float, segment: int) -> float | None:
    """From the overlapping segments in which no sweep ends. None if they disagree too much."""
    rows = np.lib.stride_tricks.sliding_window_view(x, segment)[:: max(segment // 4, 1)]
    rows = rows[: max(_MOST_SAMPLES // 4 // segment, 16)]
    time, step = np.arange(segment) - (segment - 1) / 2, 1 / segment**2
    for _ in range(2):
        heights = peak_heights(rows * phasor(-0.5 * rate * time**2))
        rows = rows[heights >= 0.97 * np.quantile(heights, 0.9)]
        near = phasor(-0.5 * (rate + step * np.array([[-1], [0], [1]])) * time**2)
        before, peak, after = peak_heights(near[:, None] * rows, padding=4)
        bend = float((2 * peak - before - after).mean()) + TINY
        offsets = step * (after - before) / (2 * bend)
        rate += float(np.clip(offsets.mean(), -2 * step, 2 * step))
    error = float(offsets.std()) / math.sqrt(max(len(rows) / 2 - 0.5, 0.1))  # Neighbours overlap.
    return rate if error < _MOST_RATE_ERROR * abs(rate) else None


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


def _unlike_share(x: Samples, duration: float) -> float:
    """The share of the signal that differs from itself a period earlier. A period is a sweep or a few."""
    echo = np.abs(scipy.fft.ifft(power(scipy.fft.fft(x, fft_size(len(x) + 3 * duration))))[: len(x)])
    first = round(0.7 * duration)
    lag = first + int(echo[first : max(min(round(3 * duration), len(x) - first // 2), first + 1)].argmax())
    # Each sweep may start at a phase of its own, so the likeness is taken in parts.
    product = x[lag:] * x[:-lag].conj()
    parts = max(round(min(4, duration / 24) * len(product) / duration), 1)
    weights = block_means(np.abs(product), parts) + TINY
    likeness = np.abs(block_means(product, parts)) / weights
    return float(weights @ (likeness < 0.45 * likeness.max()) / weights.sum())


def _symbol_rate(x: Samples, rate: float, width: float) -> float | None:
    """From the jumps in frequency between symbols. Over one cycle of the band, a sweep's wrap does not show."""
    times, expected = np.arange(len(x) - math.ceil(1 / width)), abs(rate) / width
    span = max(round(0.25 / expected), 2)
    turning = moving_sum(interpolated(x, times + 1 / width) * x[times].conj() * tone(-rate / width, len(times)), span)
    jumps = np.abs(turning[span:] - turning[:-span])
    line = strongest_line(jumps - jumps.mean(), 0.85 * expected, 1.15 * expected)
    return line.frequency if line.prominence > CLEAR_LINE / 2 and len(x) * expected > 6 else None
