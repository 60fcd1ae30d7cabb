"""Finding the level of white noise in a spectrogram, wherever the signal lies, and telling when there is none to see.

The quietest part of a spectrogram is only an upper bound on the noise. It may be the signal's own sidelobes, or a
signal that fills the band, and removing those costs up to 40 dB. So it counts as noise only if it is as flat as noise,
ends sharply where the signal begins, and something stands well above it.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Complex, Float, Inexact

from drsn_jax.dsp.power import power
from drsn_jax.dsp.stft import frames, hann, stft

Cells = Float[Array, "row frame bin"]
PerRow = Float[Array, " row"]

BRIEF_FRAME, FLOOR_FRAME = 32, 128  # Samples.
NEIGHBOURS = 3  # Bins that are averaged, over three frames, to tell a cell of signal from one of noise.
BLOCK = 16  # So many equal samples are fill, or a squelch, and hold no noise.
TINY_POWER = 1e-15  # Of samples that peak at one. It is below their rounding, and its square does not underflow.

_WHOLE_FRAME = 0.9  # The share of a frame that must be free of fill.
_LEAST_COVERAGE = 0.01
_FLOOR_BINS = 7  # Averaged, over three frames. Noise then has a variance of 0.09 times its squared mean.
_EXCISION = 2.2  # Times the floor: an average above this is signal. Noise alone exceeds it once in 500.
_EXCISION_ROUNDS = 3
# The next five were chosen on 35,000 random signals of 16 kinds, to refuse most sidelobes and fewest narrow signals.
_SHOULDERS = ((6, 0.55), (50, 0.085))  # Cells up to so many times the floor add this weight to its roughness.
_DOUBT = 0.55  # Added to the roughness, over the root of the number of cells.
_MOST_ROUGHNESS = 0.272
_MOST_DIP = 1.7  # The floor over the harmonic mean of short frames' quiet cells. Noise gives 1.2.
_LEAST_CONTRAST = 16  # The strongest cells over the floor. A flat signal with an echo or slow fading stays below it.
_MOST_DRIFT = 2  # A segment whose floor is so far above the record's lowest may be full of signal.


class Spectrogram(NamedTuple):
    """An STFT, and the share of each frame's window that lies on samples and not on fill."""

    spectra: Complex[Array, "row frame bin"]
    coverage: Float[Array, "row frame 1"]

    @classmethod
    def of(cls, x: Inexact[Array, "row time"], live: Float[Array, "row block"], size: int) -> "Spectrogram":
        """`live` is the share of each block that is not fill."""
        weights = (hann(size) ** 2 / sum(hann(size) ** 2)).reshape(-1, BLOCK).sum(axis=1).astype(live.dtype)
        return cls(stft(x, size), (frames(live, size // BLOCK) * weights).sum(axis=-1, keepdims=True))

    def mean_power(self, bins: int, where: Bool[Array, "row frame 1"] | bool = True) -> Cells:
        """Of each cell's neighbourhood, three frames by `bins`, as if the frames were full of samples."""
        count = self.spectra.shape[-1]
        padded = jnp.pad(sum_of_three(power(self.spectra) * where), ((0, 0), (0, 0), (bins // 2, bins // 2)))
        totals = sum(padded[..., first : first + count] for first in range(bins))
        per_bin = (1 / np.convolve(np.ones(count), np.ones(bins), "same")).astype(padded.dtype)
        return totals * per_bin * (1 / jnp.maximum(sum_of_three(self.coverage * where), _LEAST_COVERAGE)) + TINY_POWER


def sum_of_three(values: Float[Array, "*batch frame bin"]) -> Float[Array, "*batch frame bin"]:
    """Each frame and its two neighbours."""
    padded = jnp.pad(values, [(0, 0)] * (values.ndim - 2) + [(1, 1), (0, 0)])
    return padded[..., :-2, :] + values + padded[..., 2:, :]


def is_fill(blocks: Inexact[Array, "row block sample"]) -> Bool[Array, "row block sample"]:
    """Marks blocks of equal samples, and the zeros next to them."""
    constant = (blocks == blocks[..., :1]).all(axis=-1, keepdims=True)
    return constant | sum_of_three(constant) & (blocks == 0)


def floor_power(spectrogram: Spectrogram, brief: Spectrogram) -> PerRow:
    """The power of each row's white noise, by consecutive mean excision, or zero if it shows no floor.

    The frames are of `FLOOR_FRAME` and `BRIEF_FRAME` samples.
    """
    whole = spectrogram.coverage > _WHOLE_FRAME
    means = spectrogram.mean_power(_FLOOR_BINS, whole)
    total = functools.partial(_total, marked=whole)
    # The harmonic mean starts near the quietest cells, however loud the others are.
    level = means.shape[2] * total(whole) / (total(1 / means) + TINY_POWER)
    for _ in range(_EXCISION_ROUNDS):
        in_floor = means < _EXCISION * level
        count = jnp.maximum(total(in_floor), 1)
        level = total(means * in_floor) / count + TINY_POWER
    ratios = means / level
    # Sidelobes slope, which adds variance, and climb slowly, which leaves many cells on shoulders just above the floor.
    shoulders = sum(weight * (ratios < top) for top, weight in _SHOULDERS)
    roughness = total(jnp.where(in_floor, (ratios - 1) ** 2, shoulders)) / count + _DOUBT / jnp.sqrt(count)
    # White noise never pauses, but the sidelobes of a keyed signal do, between its edges.
    ratios, whole = brief.mean_power(NEIGHBOURS) / level, brief.coverage > _WHOLE_FRAME
    dips = _total((ratios < _EXCISION) / ratios, whole) > _MOST_DIP * (_total(ratios < _EXCISION, whole) + 1)
    return jnp.where((roughness < _MOST_ROUGHNESS) & ~dips, level, 0)[:, 0, 0]


def _total(values: Array, marked: Bool[Array, "row frame 1"]) -> Float[Array, "row 1 1"]:
    """The sum over the cells of the marked frames."""
    return ((values * 1.0).sum(axis=2, keepdims=True) * marked).sum(axis=1, keepdims=True)


def is_noise(
    floors: Float[Array, "*batch segment"], peaks: Float[Array, "*batch segment"]
) -> Bool[Array, "*batch segment"]:
    """Which segments of a record have a floor that is noise. Both arguments are amplitudes, which cannot overflow."""
    lowest = floors.min(axis=-1, keepdims=True, where=floors > 0, initial=jnp.inf)
    has_signal = peaks.max(axis=-1, keepdims=True) > _LEAST_CONTRAST**0.5 * lowest
    return has_signal & (floors > 0) & (floors < _MOST_DRIFT**0.5 * lowest)
