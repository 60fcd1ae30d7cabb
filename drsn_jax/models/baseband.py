"""Moving the signal in a zero-filled row to baseband, and finding its band, start and end.

The row's size is fixed and all else is traced, so one compiled program serves every length up to that size.
Saved models were trained on what this gives, so its numbers, and those that it uses in `dsp`, must stay as they are.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Complex, Float

from drsn_jax.dsp.bands import occupied_band
from drsn_jax.dsp.edges import signal_extent
from drsn_jax.dsp.filters import band_gain
from drsn_jax.dsp.offsets import is_receiver_offset
from drsn_jax.dsp.power import TINY, power
from drsn_jax.dsp.spikes import local_limit

SHORTEST_SIGNAL, LONGEST_SIGNAL = 32, 2**22
WINDOW = 1024  # Samples in a window, after resampling.

_OVERSAMPLING = 3.0  # A window's samples for each cycle of the band.
_FINEST_STEP = 0.8  # In the row's samples. Finer windows of a long signal would show nothing more.
_REAL_LIMIT, _COMPLEX_LIMIT = 3.5, 2.6  # Spikes are clipped at so many times the typical magnitude.
_LEAST_CYCLES = 8  # A band with fewer, in the whole row, may be the drift of the offset itself.
_NARROW_BANDS, _NARROW_CYCLES = 1.5, 24  # The narrow filter's width: in bands, and at least in cycles a row.
_WIDE_SHARE = 0.9  # The wide filter's width, of the window's sample rate.

Scalar = Float[Array, ""]
Baseband = Complex[Array, " time"]


class BasebandSignal(NamedTuple):
    """A signal with its band moved to zero frequency. Times are in the row's samples.

    Attributes:
        wide, narrow: Filtered to all that a window can hold, and to the band.
        start, length: Where the signal lies.
        width: Of the band, in cycles per sample.
        step: Between a window's samples. The signal fills one window, unless that would undersample its band.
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
        """How many windows it takes to cover the signal."""
        return self.length / (self.step * WINDOW)


def to_baseband(row: Baseband) -> BasebandSignal:
    """`row` has a peak of one, and a size that is a power of four. It is real if it has no imaginary part."""
    index, is_real = jnp.arange(len(row)), ~row.imag.any()
    count = jnp.where(row != 0, index + 1, 1).max()
    inside = index < count
    varies = (row != row[0]).any(where=inside) & (count >= SHORTEST_SIGNAL)
    row -= jnp.where(is_real, row.mean(where=inside), 0) * inside
    row = local_limit(row, inside, jnp.where(is_real, _REAL_LIMIT, _COMPLEX_LIMIT))
    mean, frequency = row.mean(where=inside), jnp.fft.fftfreq(len(row))
    in_band = ~is_real | (frequency > 0)
    # The mean stays out of the search for the band, since it may be the receiver's, but it may also be the signal's.
    centre, width, signal_power = occupied_band(power(jnp.fft.fft((row - mean) * inside)), in_band, count)
    is_offset = is_real | (is_receiver_offset(mean, row - mean, inside, signal_power) & (width * count > _LEAST_CYCLES))
    row, mean = (row - mean * is_offset) * inside, mean * ~is_offset
    spectrum = jnp.roll(jnp.fft.fft(row) * in_band, -centre)
    narrow = jnp.fft.ifft(spectrum * band_gain(frequency, jnp.maximum(_NARROW_BANDS * width, _NARROW_CYCLES / count)))
    start, length = signal_extent(power(narrow), inside)
    step = jnp.minimum(length / WINDOW, jnp.maximum(1 / (_OVERSAMPLING * width), _FINEST_STEP))
    wide = jnp.fft.ifft(spectrum * band_gain(frequency, _WIDE_SHARE / step))
    offset_share = power(mean) / (power(row).mean(where=inside) + TINY)
    return BasebandSignal(wide, narrow, start, length, width, step, offset_share, varies)
