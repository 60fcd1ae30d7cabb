"""Frequency-shift keying: find the clock in the changes of frequency, and count the tones."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.fft
from jaxtyping import Bool, Float

from drsn_jax.analysis.fitting.baseband import Baseband, explained_share, tracked_gain
from drsn_jax.analysis.fitting.clocks import offset_clock, symbol_times
from drsn_jax.analysis.fitting.fit import LONG_SHOT, UNDECIDED, Fit, Probabilities, Samples, Verdict, ramp
from drsn_jax.analysis.fitting.fsk_levels import Tones, count_tones
from drsn_jax.analysis.fitting.spectra import (
    CLEAR_LINE,
    TINY,
    Line,
    block_means,
    fft_size,
    kurtosis,
    low_pass_gain,
    moving_mean,
    moving_sum,
    phasor,
    power,
    randomness,
    resized,
    spectral_lines,
    strongest_line,
    tone,
)
from drsn_jax.signals.constellations import FSK_TONES, OTHER_FSK_TONES

_ORDERS = {**{tones: name for name, tones in FSK_TONES.items()}, OTHER_FSK_TONES[0]: "fsk"}
_CYCLES = (600, 6000)  # Of the band: for a first look, and for a weak signal or one that begins with a long preamble.
_WIDEST_BAND = 0.38  # In cycles a sample, so that the clock's line does not alias.
_LEAST_SPAN = 0.15  # Of the tones, in symbol rates. Less is the wobble of a plain tone.
_FEWEST_SYMBOLS, _SHORT_PACKET = 12, 400
_MOST_COUNTED = 300  # Symbols' errors are not all independent, so more of them count as so many.
_CLEAR_STRUCTURE = (10.0, 30.0)  # In nats over frequencies with no levels in them: from a doubt to a proof.
_RESOLVED, _PLAIN = 3.8, 5.0  # Separations of the tones, in deviations of the noise.
_UNSTEADY = 1.9  # A kurtosis that a steady envelope has only under noise 3 dB stronger than itself.
_CLICKING = 1.3  # From this kurtosis, noise slips whole turns of the phase, which pulls the tones together.
_CHANGE_SPAN = 0.44  # In symbols: the time over which a change of frequency is measured.
_TIME_SCALES = (1.0, 0.4, 2.5)  # Guesses at a symbol's length, against the one that random data would give.

Times = Float[np.ndarray, " symbol"]


class _Stretch(NamedTuple):
    """Samples, each `step` of the signal's, and those in its band with the turn from each to the next."""

    x: Samples
    filtered: Samples
    step: float
    turning: Samples
    is_on: Bool[np.ndarray, " time"]
    kurtosis: float


class _Reading(NamedTuple):
    line: Line
    times: Times
    orders: list[Tones]

    @property
    def has_levels(self) -> bool:
        """Plain enough to vouch for the clock. A wrong clock finds a few levels in shaped data too."""
        top, is_faint = self.orders[0], self.line.prominence < CLEAR_LINE / 2
        least = max(_CLEAR_STRUCTURE[0], 0.12 * len(self.times) * is_faint)
        return top.structure > least and top.separation > _RESOLVED and top.uses_all_tones

    @property
    def merit(self) -> float:
        return self.orders[0].structure / len(self.times) + 0.02 * min(self.line.prominence, CLEAR_LINE)


def fit_fsk(signal: Baseband, proposed: Probabilities) -> Verdict:
    """Confirmed by a steady envelope, a clock, and frequencies that keep to evenly spaced levels."""
    width, whole = min(signal.span(0.98), 1), signal.samples[signal.extent]
    # With a small index the clock lies in the band's skirts, which are worth their noise in a strong signal.
    passband = width * (1.1 + 0.7 * ramp(math.log10(signal.snr + TINY), 1.2, 2.4))
    known_rate = None
    for cycles in _CYCLES if len(whole) * width > 1.5 * _CYCLES[0] else _CYCLES[1:]:
        stretch = _stretch(whole[: round(cycles / width)], width, passband)
        best = _best_reading(stretch, signal.band(0.8)[1]) if stretch.kurtosis < _UNSTEADY else None
        if best and known_rate:  # A pattern that repeats has lines that outshine the clock's.
            best = max(
                best, _read_at(stretch, known_rate * stretch.step) or best, key=lambda each: each.orders[0].structure
            )
        if best and best.has_levels:
            known_rate = best.line.frequency / stretch.step
            if randomness(best.orders[0].levels) > 0.6:
                break
        if sum(proposed.values()) < LONG_SHOT and not (best and best.line.prominence > CLEAR_LINE):
            break
    if not best:
        return Verdict(-ramp(len(whole) * width, 100, 300) * (stretch.kurtosis >= _UNSTEADY), {})
    has_line, top = best.line.prominence > CLEAR_LINE, best.orders[0]
    if not (has_line or best.has_levels) or top.spacing * top.order < _LEAST_SPAN * best.line.frequency:
        return UNDECIDED
    step, rate = stretch.step, best.line.frequency
    waveform = _synthesised(stretch.x, best)
    explained = explained_share(stretch.x, waveform * stretch.is_on, width * step)
    has_levels = ramp(top.structure, *_CLEAR_STRUCTURE) * ramp(top.separation, 3, _PLAIN)
    has_clock = ramp(best.line.prominence, CLEAR_LINE, 3 * CLEAR_LINE) * ramp(explained, 0.6, 0.85)
    support = max(has_levels * ramp(explained, 0.25, 0.5), 0.8 * has_clock)
    # A pattern that only repeats, as a preamble does, is also FM by a tone.
    proof = ramp(stretch.kurtosis, 1.35, 1.15) * ramp(explained, 0.7, 0.85) * ramp(randomness(top.levels), 0.3, 0.5)
    weight = min(_MOST_COUNTED / len(best.times), 1) * ramp(top.separation, 2.5, _PLAIN)
    symbol_rate = rate / step
    spacing = top.spacing / step if best.has_levels and stretch.kurtosis < _CLICKING else None
    placed = signal.placed(waveform[(np.arange(int(len(waveform) * step)) / step).astype(int)])
    fits = {_ORDERS[each.order]: Fit(weight * each.structure, symbol_rate=symbol_rate) for each in best.orders}
    fits[_ORDERS[top.order]] = Fit(weight * top.structure, explained, symbol_rate, spacing, waveform=placed)
    return Verdict(support, fits, proof, symbol_rate)


def _stretch(x: Samples, width: float, passband: float) -> _Stretch:
    size = fft_size(len(x) + 4 / passband)
    count = fft_size(size * passband / _WIDEST_BAND) if passband > _WIDEST_BAND else size
    spectrum, step = resized(scipy.fft.fft(x, size), count) * (count / size), size / count
    x, y = scipy.fft.ifft([spectrum, spectrum * low_pass_gain(count, passband * step)])[:, : int(len(x) / step)]
    squares = power(y)
    is_on = moving_mean(squares, 12 / (width * step)) > 0.3 * squares.mean()
    return _Stretch(x, y, step, y[1:] * y[:-1].conj() * is_on[1:], is_on, kurtosis(y[is_on]))


def _best_reading(stretch: _Stretch, width: float) -> _Reading | None:
    readings: list[_Reading] = []
    for clocks in (_clocks(stretch.turning, stretch.is_on[1:]), _weak_clocks(stretch.filtered, width * stretch.step)):
        for line, times in clocks:
            if reading := _read_where_on(stretch, line, times):
                if reading.has_levels:
                    return reading
                readings.append(reading)
        if any(each.line.prominence > CLEAR_LINE for each in readings):
            break
    return max(readings, key=lambda each: (each.line.prominence > CLEAR_LINE, each.merit), default=None)


def _read_at(stretch: _Stretch, rate: float) -> _Reading | None:
    """With the clock that a shorter look has found."""
    span = max(round(_CHANGE_SPAN / rate), 1)
    change = _changes(stretch.turning, span)
    line = strongest_line(change, 0.99 * rate, 1.01 * rate)
    return _read_where_on(stretch, line, _middles(change, line, span))


def _read_where_on(stretch: _Stretch, line: Line, times: Times) -> _Reading | None:
    times = times[stretch.is_on[times.astype(int)]]
    return _read(stretch.turning, line, times) if len(times) >= _FEWEST_SYMBOLS else None


def _weak_clocks(x: Samples, width: float) -> Iterator[tuple[Line, Times]]:
    """Clocks from products of samples, which show where the signal is too weak for its frequency to be read."""
    if clock := offset_clock(x, width):
        rate = clock.line.frequency
        # The square of MSK has lines. So has that of tones that are lines already, as with a whole index.
        if strongest_line(x, 0.35 * rate, 0.65 * rate).prominence < CLEAR_LINE:
            times = (clock.times[:, None] + np.array([0.25, 0.75]) / rate).ravel()
            yield clock.line._replace(frequency=2 * rate), times[times < len(x) - 1]
            return
    lag = min(math.ceil(1 / width), len(x) // 4)
    product = x[lag:] * x[:-lag].conj()
    for line in spectral_lines(product - product.mean(), 0.25 * width, min(2 * width, 0.5), 2):
        halves = np.abs(block_means(product * tone(-line.frequency, len(product)), 2))
        # A line that does not last is a preamble's, at half of the rate.
        if line.prominence > CLEAR_LINE and halves.min() > 0.5 * line.amplitude:
            along = (product * product.mean().conj()).real
            times = symbol_times(along - along.mean(), line.frequency, len(x)) + 0.5 / line.frequency + lag / 2
            yield line, times[times < len(x) - 1]
            return


def _clocks(turning: Samples, is_on: np.ndarray) -> Iterator[tuple[Line, Times]]:
    """Possible clocks, each with the middles of its symbols.

    The band says little of the rate, since the tones may be far apart. The spectrum of the frequency itself does: half
    of its power lies below a quarter of the rate for random data, and below half of the rate for a preamble.
    """
    frequency = np.angle(moving_sum(turning, 3)) * is_on
    frequency = (frequency - frequency.sum() / is_on.sum()) * is_on
    size = fft_size(len(frequency))
    below = np.cumsum(power(scipy.fft.rfft(frequency, size)[3:]))
    typical = (3 + np.searchsorted(below, below[-1] / 2)) / size
    tried: list[float] = []
    for scale in _TIME_SCALES:
        span = max(round(scale * _CHANGE_SPAN / (4 * typical)), 1)
        change = _changes(turning, span)
        low, high = max(1.5 * typical / scale, 8 / len(change)), min(7 * typical / scale, 0.5)
        # In a short packet the line may be faint, and only the levels can tell it from chance.
        is_short = len(change) * typical < _SHORT_PACKET / 4
        for line in spectral_lines(change, min(low, high / 2), high, 2 if is_short else 1):
            is_new = all(abs(line.frequency / other - 1) * len(change) * other > 1 for other in tried)
            if not is_new or line.prominence < CLEAR_LINE / (6 if is_short else 2):
                continue
            tried.append(line.frequency)
            yield line, _middles(change, line, span)


def _changes(turning: Samples, span: int) -> Float[np.ndarray, " time"]:
    """The squared change of frequency over `span` samples, which peaks between symbols."""
    smooth = moving_sum(turning, span)
    change = np.zeros(len(turning), np.float32)
    change[span // 2 : span // 2 - span] = np.angle(smooth[span:] * smooth[:-span].conj()) ** 2
    change = np.minimum(change, 6 * change.mean())
    return change - moving_mean(change, 12 * span + 12)


def _middles(change: Float[np.ndarray, " time"], line: Line, span: int) -> Times:
    memory = max(len(change) * line.frequency * 100 / line.prominence, 48)
    times = symbol_times(change, line.frequency, memory) + 0.5 / line.frequency + span % 2 / 2
    return times[times < len(change) - 0.5 / line.frequency]


def _read(turning: Samples, line: Line, times: Times) -> _Reading:
    """The tones at this clock or, if they change only at every second or third tick, at the slower clock."""
    period = 1 / line.frequency
    # Smoothing first keeps noise from slipping whole turns.
    steps = np.angle(moving_sum(turning, period / 4) if period > 12 else turning) / math.tau
    phase = np.concatenate([[0], np.cumsum(steps, dtype=float)])
    ends = np.interp(times + period * np.array([[-0.5], [-0.25], [0.25], [0.5]]), np.arange(len(phase)), phase)
    means, middles = (ends[3] - ends[0]) / period, (ends[2] - ends[1]) * 2 / period
    changes, ticks = np.diff(middles) ** 2, np.rint(times[1:] / period - times[0] / period % 1).astype(int)
    for factor in (2, 3):
        by_tick = np.bincount(ticks % factor, changes, factor)
        if by_tick.max() > 0.85 * by_tick.sum() and len(times) > factor * _FEWEST_SYMBOLS:
            slower = times[1:][ticks % factor == by_tick.argmax()] + (factor - 1) * period / 2
            return _read(turning, line._replace(frequency=line.frequency / factor), slower[:-1])
    return _Reading(line, times, count_tones(means, middles, list(_ORDERS)))


def _synthesised(x: Samples, reading: _Reading) -> Samples:
    """The waveform of the decided tones."""
    tones, period = reading.orders[0], 1 / reading.line.frequency
    symbol = np.searchsorted((reading.times[1:] + reading.times[:-1]) / 2, np.arange(len(x)) - 0.5)
    # A rectangle smoothed over this part of a symbol leaks an eighth of that part into each neighbour.
    frequency = moving_mean(tones.levels[symbol] * tones.spacing, period * min(8 * max(tones.leak, 0), 1.5))
    # Tones far apart often come from separate oscillators, so each symbol has a phase of its own.
    is_narrow = tones.spacing * period * (tones.order - 1) < 1.5
    return tracked_gain(x, phasor(np.cumsum(frequency + tones.centre)), period * (3 if is_narrow else 0.7))
