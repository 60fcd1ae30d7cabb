"""Linear modulations: find the symbol clock, take a sample of each symbol, and see which constellation they follow."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.fft
from jaxtyping import Complex, Float

from drsn_jax.analysis.fitting.baseband import Baseband, explained_share
from drsn_jax.analysis.fitting.constellations import Demodulation, demodulate
from drsn_jax.analysis.fitting.fit import UNDECIDED, Fit, Samples, Verdict, ramp
from drsn_jax.analysis.fitting.spectra import (
    Line,
    fft_size,
    interpolated,
    kurtosis,
    moving_mean,
    phasor,
    power,
    randomness,
    resized,
    spectral_lines,
    strongest_line,
    symbol_times,
    tone,
    unwrapped_turns,
)

CLEAR_LINE = 18.0  # Noise alone has a line so prominent in about one search in ten thousand.
FEWEST_SYMBOLS = 24

_MOST_CYCLES = 1500  # Of the band, so about as many symbols. They tell 256-QAM from its neighbours.
_EQUALISER_REACH = 5  # Half symbols on each side.
_PULSE_REACH = 4  # Symbols on each side, in the fitted waveform.
_MOST_COUNTED = 400  # Symbols' errors are not all independent, so more of them count as so many.
_CLEAR_STRUCTURE = (12.0, 40.0)  # In nats over any smooth cloud of points: from a doubt to a proof.


class _Clock(NamedTuple):
    """Symbols' times. Offset QPSK comes with its carrier's turns, since its Q lags I by half a symbol."""

    line: Line
    times: Float[np.ndarray, " symbol"]
    offset_carrier: Float[np.ndarray, " time"] | None = None


def fit_linear(signal: Baseband, proposed: dict[str, float]) -> Verdict:
    """Fits by constellation. `proposed` gives the order in which to try them."""
    x = signal.samples[signal.extent]
    middle, width = signal.band(0.8)
    if has_carrier := abs((carrier := strongest_line(x[:4096])).amplitude) ** 2 > 0.3:
        middle, width = carrier.frequency, max(width, signal.band(0.9)[1])
    x = x[: round(_MOST_CYCLES / width)]
    if len(x) * width < FEWEST_SYMBOLS / 2:
        return UNDECIDED
    # At eight samples for each cycle of the band, straight lines join the samples and no product aliases.
    size = fft_size(len(x) + 8 / width)
    spectrum = resized(scipy.fft.fft(x * tone(-middle, len(x)), size), fft_size(8 * width * size))
    step = size / len(spectrum)
    count, width = int(len(x) / step), width * step
    frequency = scipy.fft.fftfreq(len(spectrum)).astype(np.float32)
    is_gaussian = 1.88 < kurtosis(signal.in_band[signal.extent]) < 2.2 and not has_carrier
    no_symbols = Verdict(-ramp(count * width, 200, 400) * is_gaussian, {})
    found: list[tuple[float, _Clock, Demodulation]] = []
    for clock in _clocks(spectrum, frequency, width, count):
        # In a long signal, a real clock's line is never faint.
        if len(clock.times) < FEWEST_SYMBOLS or clock.line.prominence < min(
            len(clock.times) / (40 if is_gaussian else 100), CLEAR_LINE / 2
        ):
            continue
        rate = clock.line.frequency
        filtered = scipy.fft.ifft(spectrum * _matched_filter(frequency / rate, signal.width * step / rate))[:count]
        best = demodulate(_around_symbols(filtered, clock), proposed, has_carrier)
        found.append((best.structure + min(clock.line.prominence, CLEAR_LINE), clock, best))
        if best.structure > _CLEAR_STRUCTURE[1] or (clock.line.prominence > 3 * CLEAR_LINE and len(found) > 1):
            break
    if not found:
        return no_symbols
    _, clock, best = max(found, key=lambda each: each[0])
    has_line = clock.line.prominence > CLEAR_LINE
    if not best.log_likelihoods or (not has_line and best.structure < _CLEAR_STRUCTURE[0]):
        return no_symbols
    # Filtered FSK has a clock line too, but its envelope is no steadier at the symbols than between them.
    support = max(ramp(best.structure, *_CLEAR_STRUCTURE), 0.95 * has_line * ramp(best.eye, 0.1, 0.2))
    explained = _explained(scipy.fft.ifft(spectrum)[:count], clock, best)
    rate = (len(clock.times) - 1) / (clock.times[-1] - clock.times[0]) / step
    reliable = has_line or best.structure > _CLEAR_STRUCTURE[1]
    weight = min(_MOST_COUNTED / len(clock.times), 1)
    fits = {
        name: Fit(weight * value, explained, float(rate) if reliable else None, symbols=best.symbols)
        for name, value in best.log_likelihoods.items()
    }
    proof = ramp(best.structure, *_CLEAR_STRUCTURE) or ramp(clock.line.prominence, CLEAR_LINE, 2 * CLEAR_LINE) * ramp(
        kurtosis(signal.in_band[signal.extent]), 1.2, 1.35
    )
    return Verdict(support, fits, proof * ramp(explained, 0.85, 0.93) * ramp(randomness(best.decided), 0.4, 0.6))


def _clocks(spectrum: Samples, frequency: np.ndarray, width: float, count: int) -> Iterator[_Clock]:
    """Possible clocks, the likeliest first.

    The envelope's line comes from the band's two edges beating, so the signal is weighted toward them. The slope of
    the signal peaks between symbols, even where rectangular symbols leave the envelope flat.
    """
    place = frequency / width
    gain = np.clip(4 - 3 * np.abs(place), 0, 1)
    slope = power(scipy.fft.ifft(spectrum * (gain * np.clip(place, -0.6, 0.6)))[:count])
    slope -= slope.mean()
    lines = spectral_lines(slope, 0.5 * width, 2.2 * width, 3)

    def clock(line: Line) -> _Clock:
        memory = max(len(slope) * line.frequency * 150 / line.prominence, 128)
        times = symbol_times(slope, line.frequency, memory) + 0.5 / line.frequency
        return _Clock(line, times[times < count - 1])

    yield clock(lines[0])
    if offset := _offset_clock(scipy.fft.ifft(spectrum * gain)[:count], width):
        yield offset
    yield from (clock(line) for line in lines[1:] if line.prominence > CLEAR_LINE or count * width < 200)


def _offset_clock(x: Samples, width: float) -> _Clock | None:
    """The square of offset QPSK has two lines, a symbol rate to each side of twice the carrier."""
    squares = x * x
    low, high = strongest_line(squares, -1.7 * width, -0.6 * width), strongest_line(squares, 0.6 * width, 1.7 * width)
    rate = (high.frequency - low.frequency) / 2
    if min(low.prominence, high.prominence) < CLEAR_LINE or abs(high.frequency + low.frequency) > rate / 2:
        return None
    length = max(len(x) * 100 / min(low.prominence, high.prominence), 64 / rate)
    index = np.arange(len(x))
    below, above = (
        each.frequency * index + unwrapped_turns(moving_mean(squares * tone(-each.frequency, len(x)), length))
        for each in (low, high)
    )
    clock = (above - below) / 2
    times = np.interp(np.arange(math.ceil(clock[0]), clock[-1] - 1), clock, index)
    return _Clock(Line(rate, 0.0, CLEAR_LINE / 2), times, (above + below) / 4)


def _matched_filter(frequency: Float[np.ndarray, " bin"], width: float) -> Float[np.ndarray, " bin"]:
    """A root-raised cosine for a signal whose 95% band is `width`, all in units of the symbol rate."""
    roll_off = min(max(0.3 + 2.2 * (width - 1.02), 0.2), 1.0)
    return np.cos(np.float32(np.pi / 2) * np.clip((np.abs(frequency) - 0.5) / roll_off + 0.5, 0, 1))


def _around_symbols(x: Samples, clock: _Clock) -> Complex[np.ndarray, "symbol tap"]:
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


def _explained(x: Samples, clock: _Clock, best: Demodulation) -> float:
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
