"""Small estimators that the fits share: oscillators, smoothing, resampling and spectral lines."""

import functools
import math
from typing import NamedTuple

import numpy as np
import scipy.fft
from jaxtyping import Complex, Float, Inexact

from drsn_jax.analysis.fitting.fit import Samples

TINY = 1e-20
CLEAR_LINE = 18.0  # Noise alone has a line so prominent in about one search in ten thousand.
_LINE_NEIGHBOURS = 24  # Bins on each side of a line that give the level around it.


def phasor(turns: Float[np.ndarray, "*shape"]) -> Complex[np.ndarray, "*shape"]:
    """`exp(2 pi j turns)` in single precision, whose sine and cosine are vectorised."""
    angle = (turns - np.rint(turns)).astype(np.float32, copy=False) * np.float32(math.tau)
    result = np.empty(angle.shape, np.complex64)
    result.real, result.imag = np.cos(angle), np.sin(angle)
    return result


def tone(frequency: float, length: int) -> Samples:
    return phasor(frequency * np.arange(length))


def power(x: Inexact[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    return np.abs(x) ** 2


def energy(x: Inexact[np.ndarray, " time"]) -> float:
    return float(np.vdot(x, x).real) + TINY


def unit_power(x: Samples) -> Samples:
    return x * math.sqrt(len(x) / energy(x))


@functools.lru_cache(maxsize=4096)
def fft_size(least: float) -> int:
    """A size with small factors."""
    return scipy.fft.next_fast_len(max(math.ceil(least), 1), real=True)


def moving_sum(x: Inexact[np.ndarray, " time"], length: float) -> Inexact[np.ndarray, " time"]:
    """Centred on each sample, over the odd number of samples nearest to `length`."""
    half = min(int(length / 2), len(x))
    total = np.zeros(len(x) + 2 * half + 1, np.result_type(x, np.float64))
    total[half + 1 : half + 1 + len(x)] = x
    total.cumsum(out=total)
    return (total[2 * half + 1 :] - total[: len(x)]).astype(x.dtype, copy=False)


def moving_mean(x: Inexact[np.ndarray, " time"], length: float) -> Inexact[np.ndarray, " time"]:
    index, half = np.arange(len(x), dtype=np.float32), np.float32(int(length / 2))
    return moving_sum(x, length) / (np.minimum(index, half) + np.minimum(index[::-1], half) + 1)


def block_means(x: Inexact[np.ndarray, " time"], blocks: int) -> Inexact[np.ndarray, " block"]:
    """Over `blocks` stretches, whose lengths differ by one sample at most."""
    edges = np.arange(0, len(x) * blocks + 1, len(x)) // blocks
    return np.add.reduceat(x, edges[:-1]) / (edges[1:] - edges[:-1]).astype(np.float32)


def rolled(x: Inexact[np.ndarray, " bin"], shift: int) -> Inexact[np.ndarray, " bin"]:
    """As `np.roll`, at a quarter of its overhead."""
    cut = -shift % len(x)
    return np.concatenate([x[cut:], x[:cut]])


def zero_padded(x: Samples, before: int, after: int) -> Samples:
    """As `np.pad`, which takes ten times as long on a short pulse."""
    return np.concatenate([np.zeros(before, x.dtype), x, np.zeros(after, x.dtype)])


def resized(spectrum: Complex[np.ndarray, "*batch bin"], size: int) -> Complex[np.ndarray, "*batch size"]:
    """The spectrum of the same stretch of time at `size` samples: cropped or zero-filled around zero frequency."""
    kept = min(spectrum.shape[-1], size)
    result = np.zeros((*spectrum.shape[:-1], size), np.complex64)
    result[..., : (kept + 1) // 2] = spectrum[..., : (kept + 1) // 2]
    result[..., size - kept // 2 :] = spectrum[..., spectrum.shape[-1] - kept // 2 :]
    return result


def low_pass_gain(size: int, width: float) -> Float[np.ndarray, " size"]:
    """Flat over `width` around zero frequency, and falling to nothing at one and a half times that."""
    bins = np.arange(size, dtype=np.float32)
    return np.minimum(np.maximum(3 - np.minimum(bins, size - bins) * (4 / (width * size)), 0), 1)


def low_passed(x: Samples, width: float) -> Samples:
    size = fft_size(len(x) + min(4 / width, len(x)))
    return scipy.fft.ifft(scipy.fft.fft(x, size) * low_pass_gain(size, width))[: len(x)]


def peak_offset(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    """How far the top of a parabola through three values lies from the middle one."""
    return (after - before) / np.maximum(2 * (2 * peak - before - after), 2 * np.abs(after - before) + TINY)


def vertex(values: Float[np.ndarray, " value"]) -> tuple[float, float]:
    """The place and the height of the largest value, by a parabola through it and its neighbours if it has two."""
    best = int(values.argmax())
    if not 0 < best < len(values) - 1:
        return best, float(values[best])
    before, peak, after = values[best - 1 : best + 2].tolist()
    offset = (after - before) / max(2 * (2 * peak - before - after), TINY)
    return best + offset, peak + offset * (after - before) / 4


class Line(NamedTuple):
    """A spectral line. Its `prominence` is its power over that of the bins around it."""

    frequency: float
    amplitude: float
    prominence: float


def strongest_line(x: Inexact[np.ndarray, " time"], low: float = -0.5, high: float = 0.5) -> Line:
    """The highest peak of the periodogram between two frequencies."""
    return spectral_lines(x, low, high, 1)[0]


def spectral_lines(x: Inexact[np.ndarray, " time"], low: float, high: float, count: int) -> list[Line]:
    """The `count` highest peaks of the periodogram between two frequencies, the highest first."""
    size = fft_size(2 * len(x))
    spectrum = np.abs(scipy.fft.fft(x, size))
    first, reach = math.floor(low * size), 2 * _LINE_NEIGHBOURS
    searched = spectrum.take(np.arange(first, max(math.ceil(high * size), first + 1)), mode="wrap")
    lines = []
    for _ in range(count):
        best = int(searched.argmax())
        near = spectrum.take(np.arange(first + best - reach, first + best + reach + 1), mode="wrap")
        peak, level = float(near[reach]), float(np.partition(near, reach)[reach])
        frequency = (first + best - 1 + vertex(near[reach - 1 : reach + 2])[0]) / size
        # The median of an exponential distribution is its mean times ln 2.
        lines.append(Line(frequency, peak / len(x), (peak**2 + TINY) * math.log(2) / (level**2 + TINY)))
        searched[max(best - 3, 0) : best + 4] = 0
    return lines


def kurtosis(x: Samples) -> float:
    """The fourth moment over the square of the second: 1 for a constant envelope and 2 for Gaussian noise."""
    squares = power(x)
    return len(x) * energy(squares) / (float(squares.sum()) ** 2 + TINY)


def randomness(symbols: Inexact[np.ndarray, " symbol"]) -> float:
    """Near one for data, and near zero for a sequence that is much like itself at some lag."""
    centred = symbols - symbols.mean()
    echo = np.abs(scipy.fft.ifft(power(scipy.fft.fft(centred, fft_size(2 * len(centred))))))
    return 1 - float(echo[1 : len(centred) // 2 + 2].max() / (echo[0] + TINY))


def interpolated(x: Samples, times: Float[np.ndarray, "*shape"]) -> Complex[np.ndarray, "*shape"]:
    """Along straight lines, which serves where `x` is well oversampled."""
    times = np.clip(times, 0, len(x) - 1.001)
    whole = times.astype(int)
    before = x[whole]
    return before + (x[whole + 1] - before) * (times - whole).astype(np.float32)


def middle_part(x: Samples, length: int) -> Samples:
    """Away from the start, where a preamble would hide the data."""
    return x[max(len(x) - length, 0) // 2 :][:length]


def unwrapped_turns(x: Samples) -> Float[np.ndarray, " time"]:
    """The phase of `x`, without its jumps of a whole turn."""
    return np.cumsum(np.angle(np.concatenate([x[:1], x[1:] * x[:-1].conj()])), dtype=float) / math.tau
