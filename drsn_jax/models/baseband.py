"""Finding the signal in a row that ends in zeros: its band, and its start and end.

The row's size is fixed and all else is traced, so one compiled program serves every length up to that size.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from drsn_jax.dsp.filters import band_gain
from drsn_jax.dsp.power import power
from drsn_jax.signals.modulators import Baseband

SHORTEST_SIGNAL, LONGEST_SIGNAL = 32, 2**22
WINDOW = 1024  # Samples in a view.
OVERSAMPLING = 3.0  # A view has at least so many samples for each cycle of the band.
OCCUPIED_SHARE = 0.9

_BLOCK = 16  # Samples that share a limit on spikes.
_FLOOR_BANDS = 32
_CLEAR_SIGMAS = 3.7
_LINE_WEIGHT = 0.02
_LEAST_CYCLES = 8  # A band with fewer, in the whole row, may be the creeping of the offset itself.
_MOST_RISE = 8  # Over the mean power, so that one peak does not pass for the whole signal.

Scalar = Float[Array, ""]
Spectrum = Float[Array, " bin"]


class BasebandSignal(NamedTuple):
    """A signal with its band moved to zero frequency. Times are in the row's samples.

    Attributes:
        wide, narrow: Filtered to all that a view can hold, and to the band.
        start, length: Where the signal lies.
        width: Of the band, in cycles per sample.
        step: Between a view's samples. It stretches the signal to one view, unless that would cut into the band.
        offset_share: How much of the row's power is its mean.
        varies: Whether the row is neither a constant nor too short to tell.
    """

    wide: Baseband
    narrow: Baseband
    start: Scalar
    length: Scalar
    width: Scalar
    step: Scalar
    offset_share: Scalar
    varies: Bool[Array, ""]

    @property
    def windows(self) -> Scalar:
        """How many views it takes to cover the signal."""
        return self.length / (self.step * WINDOW)


def to_baseband(row: Baseband) -> BasebandSignal:
    """`row` has a peak of one, and a size that is a power of four. It is real if it has no imaginary part."""
    index, is_real = jnp.arange(len(row)), ~row.imag.any()
    count = jnp.where(row != 0, index + 1, 1).max()
    inside = index < count
    varies = (row != row[0]).any(where=inside) & (count >= SHORTEST_SIGNAL)
    row = _without_spikes(row - jnp.where(is_real, row.mean(where=inside), 0) * inside, inside, is_real)
    mean = row.mean(where=inside)
    varying = jnp.fft.fft((row - mean) * inside)
    frequency = jnp.fft.fftfreq(len(row))
    in_band = ~is_real | (frequency > 0)
    centre, width, clear_power = _band(power(varying), in_band, count)

    # The mean stays out of the search for the band, since it may be the receiver's, but it may also be the signal's.
    is_offset = is_real | (_is_foreign(mean, row - mean, inside, clear_power) & (width * count > _LEAST_CYCLES))
    row, mean = (row - mean * is_offset) * inside, mean * ~is_offset
    spectrum = jnp.roll(jnp.fft.fft(row) * in_band, -centre)
    narrow = jnp.fft.ifft(spectrum * band_gain(frequency, jnp.maximum(1.5 * width, 24 / count)))
    start, length = _extent(power(narrow), inside)
    step = jnp.minimum(length / WINDOW, jnp.maximum(1 / (OVERSAMPLING * width), 0.8))
    wide = jnp.fft.ifft(spectrum * band_gain(frequency, 0.9 / step))
    offset_share = power(mean) / (power(row).mean(where=inside) + 1e-30)
    return BasebandSignal(wide, narrow, start, length, width, step, offset_share, varies)


def _without_spikes(row: Baseband, inside: Bool[Array, " time"], is_real: Array) -> Baseband:
    """Limit each magnitude by the geometric mean near it, which spikes hardly move and a pulse lifts."""
    squares = power(row)
    # A zero counts as the converter's least step. Else the limit would wander in quiet noise, and modulate its offset.
    counted = jnp.maximum(squares, squares.min(where=squares > 0, initial=1))
    logs = jnp.log(counted + (0.02 * jnp.sqrt(squares + 1e-30).mean(where=inside)) ** 2 + 1e-30)
    usual = logs.mean(where=inside)
    blocks = jnp.where(inside, logs, usual).reshape(-1, _BLOCK).mean(axis=1)
    level = jnp.maximum(jnp.maximum(jnp.roll(blocks, 1), jnp.roll(blocks, -1)), jnp.maximum(blocks, usual))
    limit = jnp.repeat(jnp.exp(level), _BLOCK) * jnp.where(is_real, 3.5, 2.6) ** 2
    return row * jax.lax.rsqrt(jnp.maximum(squares / limit, 1))


def _is_foreign(mean: Array, rest: Baseband, inside: Bool[Array, " time"], clear_power: Scalar) -> Bool[Array, ""]:
    """Whether a large mean is no carrier of the signal. A carrier's sidebands move along it or across it, not round."""
    rest_power = power(rest).mean(where=inside)
    aligned = jnp.abs(jnp.mean(((rest * mean.conj()) ** 2).real, where=inside)) / (power(mean) + 1e-30)
    return (power(mean) > 0.4 * rest_power) & (clear_power > 0.25 * rest_power) & (aligned < 0.4 * clear_power)


def _band(periodogram: Spectrum, in_band: Bool[Array, " bin"], count: Array) -> tuple[Array, Scalar, Scalar]:
    """The central bin, width in cycles per sample and power of what stands above the noise. If nothing does, all."""
    size, bins = len(periodogram), jnp.arange(len(periodogram))
    cell = size / count  # Bins that move together.
    bands = jnp.sort(periodogram.reshape(_FLOOR_BANDS, -1).mean(axis=1))
    floor = bands[_FLOOR_BANDS // 4] / _mean_quantile(count / _FLOOR_BANDS, -0.62) + 1e-4 * bands.mean() + 1e-30
    ratio = jnp.where(in_band, periodogram / floor, 1)
    # A carrier can hold nearly all of the power. Turned down, it leaves the band to its sidebands.
    at_line = jnp.abs(_wrapped(bins - ratio.argmax(), size)) < 3 * cell
    ratio = jnp.where(at_line, 1 + (ratio - 1) * _LINE_WEIGHT, ratio)
    weights = _clear_excess(ratio, cell) + 1e-3 * in_band / size

    # A compact band may lie across the two ends of the spectrum.
    resultant = jnp.sum(weights * jnp.exp(2j * jnp.pi * bins / size)) / weights.sum()
    middle = jnp.where(power(resultant) > 0.4, jnp.angle(resultant) / (2 * jnp.pi) * size, 0).astype(int)
    shares = jnp.cumsum(jnp.roll(weights, size // 2 - middle)) / weights.sum()
    low, high = (jnp.sum(shares < 0.5 + side * OCCUPIED_SHARE / 2) for side in (-1, 1))
    clear_power = weights.mean() * floor / count
    return middle + (low + high - size) // 2, jnp.maximum((high - low) / size, 2 / count), clear_power


def _clear_excess(ratio: Spectrum, cell: Scalar) -> Spectrum:
    """What clearly exceeds the noise, under the least smoothing that shows most of it."""
    found = []
    for merged in (4**k for k in range(16) if len(ratio) // 4**k >= 16):
        means = ratio.reshape(-1, merged).mean(axis=1)
        smooth = (jnp.roll(means, 1) + 2 * means + jnp.roll(means, -1)) / 4
        clear = smooth > 1.1 * _mean_quantile(jnp.maximum(2.5 * merged / cell, 1), _CLEAR_SIGMAS)
        found.append(jnp.where(clear, jnp.maximum(means - 1, 0), 0))
    totals = jnp.stack([excess.mean() for excess in found])
    chosen = jnp.argmax(totals >= 0.7 * totals.max())
    spread = [jnp.repeat(excess * (k == chosen), len(ratio) // len(excess)) for k, excess in enumerate(found)]
    return sum(spread[1:], spread[0])


def _mean_quantile(count: Array, sigmas: float) -> Scalar:
    """Of the mean of `count` unit exponentials, by the approximation of Wilson and Hilferty."""
    return (1 - 1 / (9 * count) + sigmas / (3 * jnp.sqrt(count))) ** 3


def _extent(squares: Float[Array, " time"], inside: Bool[Array, " time"]) -> tuple[Scalar, Scalar]:
    """The stretch that best stands above a third of the signal's own power, with a little on each side."""
    squares = squares * inside / (squares.mean(where=inside) + 1e-30)
    squares = jnp.minimum(squares, _MOST_RISE)
    level = jnp.sum(squares**2) / (3 * squares.sum() + 1e-30) + 1e-30
    total = jnp.cumsum(jnp.where(inside, jnp.minimum(squares / level, 3) - 1, -1))
    last = jnp.argmax(total - jnp.minimum(jax.lax.cummin(total), 0))
    before = jnp.where(jnp.arange(len(total)) <= last, total, jnp.inf)
    first = jnp.where(before.min() < 0, before.argmin() + 1, 0)
    # A signal with long pauses is more than its best stretch: it reaches as far as its strong samples do.
    strong = jnp.cumsum(jnp.maximum(squares - 2 * level, 0))
    has_pauses = strong[last] - strong[first] < 0.6 * strong[-1]
    first = jnp.where(has_pauses, jnp.minimum(first, jnp.sum(strong < 0.01 * strong[-1])), first)
    last = jnp.where(has_pauses, jnp.maximum(last, jnp.sum(strong < 0.99 * strong[-1])), last)
    count = inside.sum()
    # A signal that fills most of its row is taken whole, since a pause near an end may be part of it.
    is_whole = last - first > 0.8 * count
    slack = 0.04 * (last - first) + 4
    start = jnp.where(is_whole, 0, jnp.maximum(first - slack, 0))
    return start, jnp.where(is_whole, count, jnp.minimum(last + slack, count)) - start


def _wrapped(bins: Array, size: int) -> Array:
    return (bins + size // 2) % size - size // 2
