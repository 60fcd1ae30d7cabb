"""Limiting spikes by the geometric mean of the magnitude, which they hardly move."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Complex, Float

from drsn_jax.dsp.power import TINY, Channels, channel_power, power

_BLOCK = 16  # Samples that share a local limit.
_LOG_FLOOR = 0.02  # Of the mean magnitude. It keeps zero fill and coarse quantisation from pulling a level to nothing.


def typical_magnitude(x: Channels) -> Float[Array, "*batch 1 1"]:
    """The geometric mean over each row."""
    logs = _log_power(channel_power(x), jnp.abs(x).mean(axis=(-2, -1), keepdims=True))
    return jnp.exp(logs.mean(axis=-1, keepdims=True) / 2)


def soft_limit(x: Channels, limit: float) -> Channels:
    """Compress magnitudes with `tanh`, so that they level off at `limit` times the row's typical one."""
    size = jnp.sqrt(channel_power(x) + 1e-20)
    return x / size * jnp.tanh(size / (limit * typical_magnitude(x)))


def local_limit(
    row: Complex[Array, " time"], inside: Bool[Array, " time"], limit: Float[ArrayLike, ""]
) -> Complex[Array, " time"]:
    """Clip magnitudes at `limit` times the typical one nearby, which a pulse lifts. `inside` leaves out zero fill."""
    squares = power(row)
    # A zero counts as the converter's least step. Else the limit would wander in quiet noise, and modulate its offset.
    counted = jnp.maximum(squares, squares.min(where=squares > 0, initial=1))
    logs = _log_power(counted, jnp.sqrt(squares + TINY).mean(where=inside))
    usual = logs.mean(where=inside)
    blocks = jnp.where(inside, logs, usual).reshape(-1, _BLOCK).mean(axis=1)
    level = jnp.maximum(jnp.maximum(jnp.roll(blocks, 1), jnp.roll(blocks, -1)), jnp.maximum(blocks, usual))
    return row * jax.lax.rsqrt(jnp.maximum(squares / (jnp.repeat(jnp.exp(level), _BLOCK) * limit**2), 1))


def _log_power(squares: Array, mean_magnitude: Array) -> Array:
    return jnp.log(squares + (_LOG_FLOOR * mean_magnitude) ** 2 + TINY)
