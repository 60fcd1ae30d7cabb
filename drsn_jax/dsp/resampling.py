"""Resampling at times that may be traced."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float, Int

from drsn_jax.dsp.oscillators import cos_turns, sinc


def sampled_at(
    signal: Complex[Array, " time"],
    times: Float[Array, "*#shape"],
    *,
    origin: Int[ArrayLike, "*#shape"] = 0,
    reach: int = 8,
) -> Complex[Array, "*shape"]:
    """Interpolate the signal at `origin + times` with a Hann-windowed sinc of `reach` samples a side.

    The signal is zero outside its samples. `origin` is a whole number, so that late times keep their precision.
    """
    whole = jnp.floor(times)
    padded, total = jnp.pad(signal, 1), jnp.zeros(times.shape, signal.dtype)
    for tap in range(1 - reach, reach + 1):
        near = jnp.take(padded, jnp.clip(origin + whole.astype(int) + tap + 1, 0, len(padded) - 1), mode="clip")
        total += near * _windowed_sinc(times - whole - tap, reach)
    return total


@functools.partial(jax.jit, static_argnums=1)  # So that it is traced once, not for each tap.
def _windowed_sinc(delay: Float[Array, "*shape"], reach: int) -> Float[Array, "*shape"]:
    return sinc(delay) * cos_turns(delay / (4 * reach)) ** 2
