"""Measuring a signal's power, and scaling it."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact


def power(signal: Inexact[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The squared magnitude, without a square root on the way."""
    return signal.real**2 + signal.imag**2 if jnp.iscomplexobj(signal) else signal**2


def unit_power(signal: Inexact[Array, "*batch time"], where: Array | None = None) -> Inexact[Array, "*batch time"]:
    """Scale each row to a mean square of one, over the samples that `where` marks. Silence stays silent."""
    mean_square = jnp.mean(power(signal), axis=-1, keepdims=True, where=where)
    return signal * jax.lax.rsqrt(jnp.where(mean_square > 0, mean_square, 1))
