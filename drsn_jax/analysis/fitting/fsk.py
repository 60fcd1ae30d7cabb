"""Frequency-shift keying: find the clock in the changes of frequency, and count the tones."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.fft
from jaxtyping import Float

from drsn_jax.analysis.fitting.baseband import Baseband, explained_share, tracked_gain
from drsn_jax.analysis.fitting.fit import UNDECIDED, Fit, Samples, Verdict, ramp
from drsn_jax.analysis.fitting.linear import CLEAR_LINE, FEWEST_SYMBOLS
from drsn_jax.analysis.fitting.spectra import (
    TINY,
    Line,
    fft_size,
    kurtosis,
    low_passed,
    moving_mean,
    moving_sum,
    phasor,
    power,
    randomness,
    resized,
    spectral_lines,
    symbol_times,
    unit_power,
)
from drsn_jax.signals.constellations import FSK_TONES, OTHER_FSK_TONES

_MOST_CYCLES = 2000  # Of the band.
_MOST_COUNTED = 300
_ORDERS = {**{tones: name for name, tones in FSK_TONES.items()}, OTHER_FSK_TONES[0]: "fsk"}
# Ways to read a symbol's tone: the part of the symbol to average over, and how much of its neighbours to take off.
_PARTS = np.array([1.0, 0.5])
_LEAKS = np.array([-0.1, 0.0, 0.06, 0.12, 0.18, 0.24, 0.3])
_OUTLIERS = 0.02
_CLEAR_STRUCTURE = (15.0, 45.0)  # In nats over frequencies with no levels in them.


class _Tones(NamedTuple):
    """One count of tones, fitted to a row of symbols. Its log-likelihood is against a Gaussian spread."""

    log_likelihood: float
    order: int
    levels: Float[np.ndarray, " symbol"]
    separation: float


class _Reading(NamedTuple):
    line: Line
    times: Float[np.ndarray, " symbol"]
    frequencies: Float[np.ndarray, " symbol"]
    orders: list[_Tones]
    structure: float


def fit_fsk(signal: Baseband) -> Verdict:
    """Confirmed by a steady envelope, a clock, and frequencies that keep to evenly spaced levels."""
    width = signal.band(0.98)[1]
    x = signal.samples[signal.extent][: round(_MOST_CYCLES / width)]
    step = 1.0
    if width > 0.3:  # Three samples a cycle at least, so that the clock's line does not alias.
        size = fft_size(len(x))
        step = size / fft_size(size * width / 0.3)
        x = unit_power(scipy.fft.ifft(resized(scipy.fft.fft(x, size), round(size / step)))[: int(len(x) / step)])
    y = low_passed(x, max(1.1 * width * step, 16 / len(x)))
    squares = power(y)
    is_on = moving_mean(squares, 12 / (width * step)) > 0.3 * squares.mean()
    steadiness = kurtosis(y[is_on])
    if steadiness > 1.85:
        return Verdict(-ramp(len(x) * width * step, 100, 300), {})
    turning = y[1:] * y[:-1].conj() * is_on[1:]
    readings = []
    for line, times in _clocks(turning, is_on[1:]):
        times = times[is_on[times.astype(int)]]
        if len(times) >= FEWEST_SYMBOLS / 2:
            readings.append(_read(turning, line, times))
            if (
                readings[-1].orders[0].separation > 5.5
                and line.prominence > CLEAR_LINE / 2
                and readings[-1].structure > 5
            ):
                break
    if not readings:
        return UNDECIDED
    best = max(
        readings, key=lambda each: each.structure / len(each.times) + 0.02 * min(each.line.prominence, CLEAR_LINE)
    )
    has_line, top = best.line.prominence > CLEAR_LINE, best.orders[0]
    if not has_line and best.structure < _CLEAR_STRUCTURE[0]:
        return UNDECIDED
    rate = best.line.frequency
    spacing, waveform = _synthesised(x, best, top)
    explained = explained_share(x, waveform * is_on, width * step)
    support = max(ramp(best.structure, *_CLEAR_STRUCTURE), 0.8 * ramp(best.line.prominence, CLEAR_LINE, 3 * CLEAR_LINE))
    # A pattern that only repeats, as a preamble does, is also FM by a tone.
    proof = ramp(steadiness, 1.35, 1.15) * ramp(explained, 0.7, 0.85) * ramp(randomness(top.levels), 0.3, 0.5)
    weight = min(_MOST_COUNTED / len(best.times), 1) * ramp(top.separation, 1.5, 3.5)
    reliable = has_line or best.structure > _CLEAR_STRUCTURE[1]
    on_own_axis = signal.placed(waveform[(np.arange(int(len(x) * step)) / step).astype(int)])
    fits = {
        _ORDERS[each.order]: Fit(
            weight * each.log_likelihood,
            explained if each is top else None,
            rate / step if reliable else None,
            spacing / step if reliable and each is top and top.separation > 3.5 else None,
            waveform=on_own_axis if each is top else None,
        )
        for each in best.orders
    }
    return Verdict(support, fits, proof)


def _clocks(turning: Samples, is_on: np.ndarray) -> Iterator[tuple[Line, Float[np.ndarray, " symbol"]]]:
    """Possible clocks, each with the middles of its symbols.

    The band says little of the rate, since the tones may be far apart. The spectrum of the frequency itself does: half
    of its power lies below a quarter of the rate for random data, and below half of the rate for a preamble.
    """
    frequency = np.angle(moving_sum(turning, 3)) * is_on
    frequency = (frequency - frequency.sum() / is_on.sum()) * is_on
    size = fft_size(len(frequency))
    below = np.cumsum(power(scipy.fft.rfft(frequency, size)[3:]))
    typical = (3 + np.searchsorted(below, below[-1] / 2)) / size
    found = []
    for scale in (1.0, 0.4, 2.5):
        span = max(round(scale * 0.11 / typical), 1)
        smooth = moving_sum(turning, span)
        change = np.zeros(len(turning), np.float32)
        change[span // 2 : span // 2 - span] = np.angle(smooth[span:] * smooth[:-span].conj()) ** 2
        change = np.minimum(change, 6 * change.mean())
        change -= moving_mean(change, 12 * span + 12)
        low, high = max(1.5 * typical / scale, 8 / len(change)), min(7 * typical / scale, 0.5)
        for line in spectral_lines(change, min(low, high / 2), high, 1):
            if any(abs(line.frequency / other - 1) < 0.02 for other in found):
                continue
            if line.prominence > CLEAR_LINE / 3:
                found.append(line.frequency)
                memory = max(len(change) * line.frequency * 100 / line.prominence, 48)
                times = symbol_times(change, line.frequency, memory) + 0.5 / line.frequency + span % 2 / 2
                yield line, times[times < len(change) - 0.5 / line.frequency]


def _read(turning: Samples, line: Line, times: Float[np.ndarray, " symbol"]) -> _Reading:
    """Each count of tones, by the way of reading the symbols that suits it best. The likeliest comes first."""
    steps = np.angle(turning) / math.tau
    if (period := 1 / line.frequency) > 12:  # Smoothing first keeps noise from slipping whole turns.
        steps = np.angle(moving_sum(turning, period / 4)) / math.tau
    phase = np.concatenate([[0], np.cumsum(steps, dtype=float)])
    ends = times + _PARTS[:, None, None] * period * np.array([[-0.5], [0.5]])
    means = np.diff(np.interp(ends, np.arange(len(phase)), phase), axis=1)[:, 0] / (_PARTS[:, None] * period)
    centred = means - means.mean(axis=1, keepdims=True)
    beside = np.zeros_like(centred)
    beside[:, 1:] += centred[:, :-1]
    beside[:, :-1] += centred[:, 1:]
    rows = (centred[:, None] - _LEAKS[:, None] * beside[:, None]).reshape(-1, len(times)).astype(np.float32)
    rows /= rows.std(axis=1, keepdims=True) + TINY
    ranked = np.sort(rows, axis=1)
    orders: list[_Tones] = []
    for order in _ORDERS:
        if 3 * order <= len(times):
            orders.append(_levels(rows, ranked, order))
            if orders[-1].separation > 8:
                break
    orders.sort(key=lambda each: -each.log_likelihood)
    # Evenly spread frequencies gain 0.18 nats a symbol on a Gaussian, and those of a sine a little more.
    return _Reading(line, times, means[0], orders, orders[0].log_likelihood - 0.2 * len(times))


def _levels(rows: Float[np.ndarray, "row symbol"], ranked: np.ndarray, order: int) -> _Tones:
    """Evenly spaced levels in each row of unit variance, for the row in which they are the sharpest."""
    count = rows.shape[1]
    outer = min(count // (3 * order), count // 8)
    low, spacing = ranked[:, outer, None], (ranked[:, -1 - outer, None] - ranked[:, outer, None]) / (order - 1) + TINY
    for _ in range(3):
        levels = np.clip(np.rint((rows - low) / spacing), 0, order - 1)
        centred = levels - levels.mean(axis=1, keepdims=True)
        spacing = (centred * rows).sum(axis=1, keepdims=True) / ((centred**2).sum(axis=1, keepdims=True) + TINY) + 1e-6
        low = (rows - spacing * levels).mean(axis=1, keepdims=True)
    errors = ((rows - low) / spacing - levels) ** 2
    variances = np.minimum(errors, 0.3).mean(axis=1)
    row = int(variances.argmin())
    scale, place = float(spacing[row, 0]), (rows[row] - low[row]) / spacing[row]
    deviations = math.sqrt(variances[row] + 1e-4) * np.array([0.7, 1, 1.4, 2.2], np.float32)[:, None]
    distances = (place - np.arange(order, dtype=np.float32)[:, None, None]) / deviations
    density = np.exp(-np.minimum(distances**2 / 2, 60)).mean(axis=0) / (deviations * scale)
    values = np.log((1 - _OUTLIERS) * density * np.exp(np.minimum(rows[row] ** 2 / 2, 8)) + _OUTLIERS).sum(axis=1)
    return _Tones(float(values.max()), order, levels[row], 1 / float(deviations[values.argmax(), 0]))


def _synthesised(x: Samples, reading: _Reading, tones: _Tones) -> tuple[float, Samples]:
    """The tones' spacing, with what a symbol leaks into its neighbours, and the waveform of the decided tones."""
    levels, period = tones.levels - tones.levels.mean(), 1 / reading.line.frequency
    beside = np.convolve(levels, [1, 0, 1], "same")
    design = np.stack([np.ones(len(levels)), levels, beside], axis=1)
    # A preamble's neighbours are always its opposite, so a little ridge prefers no leak.
    carrier, own, leak = np.linalg.solve(design.T @ design + np.diag([0, TINY, 0.5]), design.T @ reading.frequencies)
    spacing = float(own + 2 * leak)
    index = np.searchsorted((reading.times[1:] + reading.times[:-1]) / 2, np.arange(len(x)) - 0.5)
    # A rectangle smoothed over this part of a symbol leaks an eighth of that part into each neighbour.
    frequency = moving_mean(levels[index] * spacing, period * min(8 * max(leak, 0) / (spacing + TINY), 1.5))
    waveform = phasor(np.cumsum(frequency + carrier))
    # Tones far apart often come from separate oscillators, so each symbol has a phase of its own.
    return spacing, tracked_gain(x, waveform, period * (3 if spacing * period * (tones.order - 1) < 1.5 else 0.7))
