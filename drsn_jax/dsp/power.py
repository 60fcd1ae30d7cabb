"""Measuring a signal's power, and scaling it."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact

Channels = Float[Array, "*batch channel time"]  # I and Q apart, because export formats have no complex numbers.

TINY = 1e-30  # A power that keeps a division or a logarithm of silence finite.


def power(signal: Inexact[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The squared magnitude, without a square root on the way."""
    return signal.real**2 + signal.imag**2 if jnp.iscomplexobj(signal) else signal**2


def unit_power(signal: Inexact[Array, "*batch time"], where: Array | None = None) -> Inexact[Array, "*batch time"]:
    """Scale each row to a mean square of one, over the samples that `where` marks. Silence stays silent."""
    return _over_rms(signal, jnp.mean(power(signal), axis=-1, keepdims=True, where=where))


def as_channels(signals: Inexact[Array, "*batch time"]) -> Channels:
    """One channel for real samples, and two for I and Q."""
    return jnp.stack([signals.real, signals.imag] if jnp.iscomplexobj(signals) else [signals], axis=-2)


def channel_power(x: Channels) -> Float[Array, "*batch 1 time"]:
    """`power`, of samples whose I and Q are apart."""
    return x * x if x.shape[-2] == 1 else x[..., :1, :] ** 2 + x[..., 1:, :] ** 2


def scaled_to_peak(x: Channels) -> Channels:
    """Each row with a largest value of one. Silence stays silent."""
    peak = jnp.abs(x).max(axis=(-2, -1), keepdims=True)
    return x / jnp.where(peak > 0, peak, 1)


def scaled_to_rms(x: Channels) -> Channels:
    """`unit_power`, of samples whose I and Q are apart."""
    return _over_rms(x, channel_power(x).mean(axis=-1, keepdims=True))


def _over_rms(x: Array, mean_square: Array) -> Array:
    return x * jax.lax.rsqrt(jnp.where(mean_square > 0, mean_square, 1))
