"""Resampling at times that may be traced."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float, Int

from drsn_jax.dsp.oscillators import cos_turns, sinc


def sampled_at(
    signal: Complex[Array, " time"],
    times: Float[Array, "*shape"],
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
        delay = times - whole - tap
        near = jnp.take(padded, jnp.clip(origin + whole.astype(int) + tap + 1, 0, len(padded) - 1), mode="clip")
        total += near * (sinc(delay) * cos_turns(delay / (4 * reach)) ** 2)
    return total
