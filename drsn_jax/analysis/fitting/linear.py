"""Linear modulations: find the symbol clock, take a sample of each symbol, and see which constellation they follow."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.fft
from jaxtyping import Complex, Float

from drsn_jax.analysis.fitting.baseband import Baseband, explained_share
from drsn_jax.analysis.fitting.clocks import Clock, mean_rate, offset_clock, symbol_times
from drsn_jax.analysis.fitting.demodulation import Demodulation, demodulate
from drsn_jax.analysis.fitting.fit import LONG_SHOT, UNDECIDED, Fit, Probabilities, Samples, Verdict, ramp
from drsn_jax.analysis.fitting.spectra import (
    CLEAR_LINE,
    Line,
    energy,
    fft_size,
    interpolated,
    middle_part,
    phasor,
    power,
    randomness,
    resized,
    spectral_lines,
    strongest_line,
    tone,
)

FEWEST_SYMBOLS = 24

_CYCLES = (300, 3000)  # Of the band, so about as many symbols: for a first look, and to tell dense constellations.
_OVERSAMPLING = 8  # Samples for each cycle of the band. Straight lines then join them, and no product aliases.
_CARRIER_SHARE = 0.22  # Of the power. Unipolar keying has half or more in its carrier, less the noise.
_EQUALISER_REACH = 5  # Half symbols on each side.
_PULSE_REACH = 4  # Symbols on each side, in the fitted waveform.
_MOST_COUNTED = 600  # Symbols' errors are not all independent, so more of them count as so many.
_CLEAR_STRUCTURE = (12.0, 40.0)  # In nats over any smooth cloud of points: from a doubt to a proof.
_UNRESOLVED_WEIGHT = 0.3  # Where no points show, likelihoods differ as much by a slip of the carrier as by the order.
_OPEN_EYE = (0.1, 0.2)
_GAUSSIAN_KURTOSIS = (1.88, 2.2, 3.2)  # Complex noise has 2, and real noise on a carrier 3.
_WORSE_THAN_SMOOTH = -0.25  # In nats a symbol. Points that the noise hides fit about as well as a smooth cloud does.


class _Stretch(NamedTuple):
    """The spectrum of `length` samples, each `step` of the signal's, with a band of `width` around zero."""

    spectrum: Samples
    frequency: Float[np.ndarray, " bin"]
    length: int
    step: float
    width: float

    def filtered(self, gain: np.ndarray | float) -> Samples:
        return scipy.fft.ifft(self.spectrum * gain)[: self.length]


class _Reading(NamedTuple):
    stretch: _Stretch
    clock: Clock
    symbols: Demodulation

    @property
    def has_points(self) -> bool:
        return self.symbols.structure > _CLEAR_STRUCTURE[1]

    @property
    def may_be_harmonic(self) -> bool:
        """Whether the envelope has a line at a half or a third of this clock's rate too."""
        envelope, rate = power(self.stretch.filtered(1.0)), self.clock.line.frequency
        envelope -= envelope.mean()
        reach = 1 / len(envelope)
        lines = (strongest_line(envelope, rate / factor - reach, rate / factor + reach) for factor in (2, 3))
        return any(line.prominence > CLEAR_LINE for line in lines)

    @property
    def merit(self) -> float:
        return self.symbols.structure + min(self.clock.line.prominence, CLEAR_LINE)


def fit_linear(signal: Baseband, proposed: Probabilities) -> Verdict:
    """Confirmed by a clock, and by symbols that keep to points. `proposed` gives the order in which to try those."""
    x = signal.samples[signal.extent]
    middle, width = signal.band(0.8)
    sample = middle_part(signal.in_band[signal.extent], round(_CYCLES[0] / signal.width))
    carrier = strongest_line(sample)
    if has_carrier := carrier.amplitude**2 > _CARRIER_SHARE * energy(sample) / len(sample):
        middle, width = carrier.frequency, max(width, signal.band(0.9)[1])
    if len(x) * width < FEWEST_SYMBOLS / 2:
        return UNDECIDED
    may_pause = proposed.get("ook", 0) > LONG_SHOT  # Pauses raise the kurtosis too.
    highest = _GAUSSIAN_KURTOSIS[1 if may_pause else 2]
    is_gaussian = _GAUSSIAN_KURTOSIS[0] < signal.kurtosis < highest and not has_carrier
    best = None
    for cycles in _CYCLES if len(x) * width > 1.5 * _CYCLES[0] else _CYCLES[1:]:
        stretch = _stretch(middle_part(x, round(cycles / width)), middle, width)
        reading = _best_reading(stretch, signal.width * stretch.step, proposed, has_carrier, is_gaussian)
        # A drifting carrier blurs in a long look the points that a short one has shown.
        if not (best and best.has_points) or (reading and reading.has_points):
            best = reading
        has_line = best is not None and best.clock.line.prominence > CLEAR_LINE
        if (best and best.symbols.is_settled) or (sum(proposed.values()) < LONG_SHOT and not has_line):
            break
    if not best or not best.symbols.log_likelihoods or not (has_line or best.symbols.structure > _CLEAR_STRUCTURE[0]):
        return Verdict(-ramp(len(x) * width, 200, 400) * is_gaussian, {})
    stretch, clock, symbols = best
    is_plausible = symbols.structure > _WORSE_THAN_SMOOTH * len(clock.times)
    has_points = ramp(symbols.structure, *_CLEAR_STRUCTURE)
    # Filtered FSK has a clock line too, but its envelope is no steadier at the symbols than between them.
    support = max(has_points, 0.95 * (has_line and is_plausible) * ramp(symbols.eye, *_OPEN_EYE))
    if clock.offset_carrier is not None:  # With a steady envelope, offset QPSK is minimum-shift keying.
        support *= ramp(signal.kurtosis - 2 / (1 + signal.snr), 1.05, 1.1)
    explained = _explained(stretch.filtered(1.0), clock, symbols)
    # Symbols that keep to points, or an open eye, show that the line is the clock itself.
    is_timed = symbols.is_settled or (has_line and (support > 0.5 or not best.may_be_harmonic))
    rate = mean_rate(clock.times) / stretch.step if is_timed else None
    weight = min(_MOST_COUNTED / len(clock.times), 1) * max(has_points, _UNRESOLVED_WEIGHT)
    fits = {
        name: Fit(weight * value, explained, rate, symbols=symbols.symbols)
        for name, value in symbols.log_likelihoods.items()
    }
    has_clock = ramp(clock.line.prominence, CLEAR_LINE, 2 * CLEAR_LINE) * ramp(signal.kurtosis, 1.1, 1.2)
    is_data = ramp(explained, 0.85, 0.93) * ramp(randomness(symbols.decided), 0.4, 0.6)
    return Verdict(support, fits, max(has_points, has_clock) * is_data, rate)


def _stretch(x: Samples, middle: float, width: float) -> _Stretch:
    size = fft_size(len(x) + 8 / width)
    spectrum = resized(scipy.fft.fft(x * tone(-middle, len(x)), size), fft_size(_OVERSAMPLING * width * size))
    step = size / len(spectrum)
    frequency = scipy.fft.fftfreq(len(spectrum)).astype(np.float32)
    return _Stretch(spectrum, frequency, int(len(x) / step), step, width * step)


def _best_reading(
    stretch: _Stretch, occupied: float, proposed: Probabilities, has_carrier: bool, is_gaussian: bool
) -> _Reading | None:
    readings: list[_Reading] = []
    for clock in _clocks(stretch):
        # In a long signal, a real clock's line is never faint.
        faintest = min(len(clock.times) / (40 if is_gaussian else 100), CLEAR_LINE / 2)
        if len(clock.times) < FEWEST_SYMBOLS or clock.line.prominence < faintest:
            continue
        rate = clock.line.frequency
        filtered = stretch.filtered(_matched_filter(stretch.frequency / rate, occupied / rate))
        readings.append(_Reading(stretch, clock, demodulate(_around_symbols(filtered, clock), proposed, has_carrier)))
        if readings[-1].symbols.is_settled or clock.line.prominence > 3 * CLEAR_LINE:
            break
    return max(readings, key=lambda each: each.merit, default=None)


def _clocks(stretch: _Stretch) -> Iterator[Clock]:
    """Possible clocks, the likeliest first.

    The envelope's line comes from the band's two edges beating, so the signal is weighted toward them. The slope of
    the signal peaks between symbols, even where rectangular symbols leave the envelope flat.
    """
    width, count, place = stretch.width, stretch.length, stretch.frequency / stretch.width
    gain = np.clip(4 - 3 * np.abs(place), 0, 1)
    slope = power(stretch.filtered(gain * np.clip(place, -0.6, 0.6)))
    slope -= slope.mean()
    lines = spectral_lines(slope, 0.5 * width, 2.2 * width, 3)

    def clock(line: Line) -> Clock:
        memory = max(count * line.frequency * 400 / line.prominence, 128)
        times = symbol_times(slope, line.frequency, memory) + 0.5 / line.frequency
        return Clock(line, times[times < count - 1])

    yield clock(lines[0])
    if offset := offset_clock(stretch.filtered(gain), width):
        yield offset
    yield from (clock(line) for line in lines[1:] if line.prominence > CLEAR_LINE or count * width < 200)


def _matched_filter(frequency: Float[np.ndarray, " bin"], width: float) -> Float[np.ndarray, " bin"]:
    """A root-raised cosine for a signal whose 95% band is `width`, all in units of the symbol rate."""
    roll_off = min(max(0.3 + 2.2 * (width - 1.02), 0.2), 1.0)
    return np.cos(np.float32(np.pi / 2) * np.clip((np.abs(frequency) - 0.5) / roll_off + 0.5, 0, 1))


def _around_symbols(x: Samples, clock: Clock) -> Complex[np.ndarray, "symbol tap"]:
    """For each symbol, the samples around it at half a symbol apart, which an equaliser combines."""
    half = 0.5 / clock.line.frequency
    times = np.stack([clock.times, clock.times + half], axis=1).ravel()
    if clock.offset_carrier is None:
        halves = interpolated(x, times)
    else:
        x = x * phasor(-clock.offset_carrier)
        halves = interpolated(x, times).real + 1j * interpolated(x, times + half).imag
    padded = np.pad(halves, _EQUALISER_REACH)
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * _EQUALISER_REACH + 1)[::2]


def _explained(x: Samples, clock: Clock, best: Demodulation) -> float:
    """By the decided symbols under the pulse that fits best, at four samples a symbol."""
    reach = min(_PULSE_REACH, len(clock.times) // 16)
    times = clock.times[:, None] + (np.arange(4) - 1.5) / (4 * clock.line.frequency)
    sent = best.decided * best.carrier
    if clock.offset_carrier is None:
        parts = [sent]
    else:
        x, parts = x * phasor(-clock.offset_carrier), [sent.real + np.complex64(0), sent.imag + np.complex64(0)]
    near = np.hstack([np.lib.stride_tricks.sliding_window_view(np.pad(each, reach), 2 * reach + 1) for each in parts])
    received, adjoint = interpolated(x, times), near.conj().T
    pulse = np.linalg.solve(adjoint @ near + 1e-3 * np.eye(len(adjoint), dtype=np.float32), adjoint @ received)
    return explained_share(received.ravel(), (near @ pulse).ravel(), 0.3)
