"""Estimating a DC offset, and telling it from a carrier at zero frequency."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Complex, Float

from drsn_jax.dsp.power import TINY, power
from drsn_jax.dsp.spikes import typical_magnitude

_ITERATIONS = 3
_LARGE_MEAN, _CLEAR_SIGNAL = 0.4, 0.25  # Powers, as shares of all that is not the mean.
_MOST_ALIGNED = 0.4  # Of the signal's power.


def robust_offset(x: Float[Array, "*batch 1 time"]) -> Float[Array, "*batch 1 1"]:
    """The offset of real rows with spikes. Samples are weighted by their nearness to it, as in a median."""
    offset = x.mean(axis=-1, keepdims=True)
    for _ in range(_ITERATIONS):
        weights = 1 / (jnp.abs(x - offset) + typical_magnitude(x - offset))
        offset = (weights * x).sum(axis=-1, keepdims=True) / weights.sum(axis=-1, keepdims=True)
    return offset


def is_receiver_offset(
    mean: Complex[Array, ""], rest: Complex[Array, " time"], inside: Bool[Array, " time"], signal_power: Array
) -> Bool[Array, ""]:
    """True if a large mean is the receiver's DC offset, not an AM or PM carrier.

    A carrier's sidebands stay in phase or in quadrature with it, so their square has a mean. An unrelated signal's has
    none. `rest` is the row less its mean, and `signal_power` is the part of its power that stands above the noise.
    """
    rest_power = power(rest).mean(where=inside)
    aligned = jnp.abs(jnp.mean(((rest * mean.conj()) ** 2).real, where=inside)) / (power(mean) + TINY)
    is_large, is_clear = power(mean) > _LARGE_MEAN * rest_power, signal_power > _CLEAR_SIGNAL * rest_power
    return is_large & is_clear & (aligned < _MOST_ALIGNED * signal_power)
