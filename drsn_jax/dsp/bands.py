"""Estimating the band that a signal occupies, from the periodogram of a zero-filled row."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from drsn_jax.dsp.oscillators import phasor
from drsn_jax.dsp.power import TINY, power

OCCUPIED_SHARE = 0.9

_FLOOR_BANDS = 32  # The noise floor is the lower quartile of so many equal parts of the spectrum.
_QUARTILE_SIGMAS = -0.62  # How far that quartile lies from the mean in pure noise.
_LEAST_FLOOR = 1e-4  # Of the mean power, so that sidelobes far below a clean signal do not widen its band.
_CLEAR_SIGMAS, _FLOOR_DOUBT = 3.7, 1.1  # A bin holds signal above this quantile of the noise, times this.
_LINE_CELLS, _LINE_WEIGHT = 3, 0.02  # The half width of the strongest line, and the share of its power that counts.
_FLAT_WEIGHT = 1e-3  # Spread over all bins, so that the band is all of them where nothing stands out.
_COMPACT = 0.4  # The squared length of the circular mean, above which a band may lie across the spectrum's ends.
_LEAST_BINS = 16  # In the most smoothed spectrum.
_SMOOTHED_CELLS = 2.5  # Independent values in a weighted mean of three neighbours.
_ENOUGH_EXCESS = 0.7  # Of the most that any smoothing shows.

Spectrum = Float[Array, " bin"]


def occupied_band(
    periodogram: Spectrum, in_band: Bool[Array, " bin"], count: Int[Array, ""]
) -> tuple[Int[Array, ""], Float[Array, ""], Float[Array, ""]]:
    """The central bin, the width in cycles per sample and the power of what stands above the noise.

    `count` samples come before the fill, and only the bins `in_band` are searched.
    """
    size, bins = len(periodogram), jnp.arange(len(periodogram))
    cell = size / count  # Zero fill makes so many neighbouring bins move together.
    bands = jnp.sort(periodogram.reshape(_FLOOR_BANDS, -1).mean(axis=1))
    quartile = bands[_FLOOR_BANDS // 4] / _gamma_quantile(count / _FLOOR_BANDS, _QUARTILE_SIGMAS)
    floor = quartile + _LEAST_FLOOR * bands.mean() + TINY
    ratio = jnp.where(in_band, periodogram / floor, 1)
    # A carrier can hold nearly all of the power. Turned down, it leaves the band to its sidebands.
    at_line = jnp.abs((bins - ratio.argmax() + size // 2) % size - size // 2) < _LINE_CELLS * cell
    ratio = jnp.where(at_line, 1 + (ratio - 1) * _LINE_WEIGHT, ratio)
    weights = _excess_over_noise(ratio, cell) + _FLAT_WEIGHT * in_band / size

    resultant = jnp.sum(weights * phasor(bins / size)) / weights.sum()
    middle = jnp.where(power(resultant) > _COMPACT, jnp.angle(resultant) / (2 * jnp.pi) * size, 0).astype(int)
    shares = jnp.cumsum(jnp.roll(weights, size // 2 - middle)) / weights.sum()
    low, high = (jnp.sum(shares < 0.5 + side * OCCUPIED_SHARE / 2) for side in (-1, 1))
    width = jnp.maximum((high - low) / size, 2 / count)  # No narrower than a tone's main lobe.
    return middle + (low + high - size) // 2, width, weights.mean() * floor / count


def _excess_over_noise(ratio: Spectrum, cell: Float[Array, ""]) -> Spectrum:
    """What clearly exceeds the noise, under the least smoothing that shows most of it."""
    found = []
    for merged in (4**k for k in range(len(ratio).bit_length()) if len(ratio) // 4**k >= _LEAST_BINS):
        means = ratio.reshape(-1, merged).mean(axis=1)
        smooth = (jnp.roll(means, 1) + 2 * means + jnp.roll(means, -1)) / 4
        threshold = _FLOOR_DOUBT * _gamma_quantile(jnp.maximum(_SMOOTHED_CELLS * merged / cell, 1), _CLEAR_SIGMAS)
        found.append(jnp.where(smooth > threshold, jnp.maximum(means - 1, 0), 0))
    totals = jnp.stack([excess.mean() for excess in found])
    chosen = jnp.argmax(totals >= _ENOUGH_EXCESS * totals.max())
    spread = [jnp.repeat(excess * (k == chosen), len(ratio) // len(excess)) for k, excess in enumerate(found)]
    return sum(spread[1:], spread[0])


def _gamma_quantile(count: Array, sigmas: float) -> Float[Array, ""]:
    """A quantile of the mean of `count` unit exponentials, by the approximation of Wilson and Hilferty."""
    return (1 - 1 / (9 * count) + sigmas / (3 * jnp.sqrt(count))) ** 3
