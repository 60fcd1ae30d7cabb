"""Filtering in the frequency domain, with cut-offs that may be traced. Frequencies are in cycles per sample."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float, Inexact

_ORDER = 8
_DEEP_STOPBAND = 100  # Cut-offs from the centre. Further out, the response's power would overflow.


def band_gain(
    frequency: Float[Array, " bin"], width: Float[ArrayLike, ""], order: Float[ArrayLike, ""] = _ORDER
) -> Float[Array, " bin"]:
    """The magnitude response of a Butterworth filter that passes `width` around zero frequency."""
    cutoffs = jnp.abs(frequency - jnp.round(frequency)) * 2 / width
    return jax.lax.rsqrt(1 + jnp.minimum(cutoffs, _DEEP_STOPBAND) ** (2 * order))


def band_pass(
    signal: Complex[Array, " time"],
    centre: Float[ArrayLike, ""],
    width: Float[ArrayLike, ""],
    order: Float[ArrayLike, ""] = _ORDER,
) -> Complex[Array, " time"]:
    """Keep `width` around `centre`, with no delay."""
    return filtered(signal, band_gain(filter_frequencies(signal) - centre, width, order))


def filter_frequencies(signal: Complex[Array, " time"]) -> Float[Array, " bin"]:
    """Where `filtered` needs its response. There are two bins a sample, so that the end does not wrap to the start."""
    return jnp.fft.fftfreq(2 * len(signal))


def filtered(signal: Complex[Array, " time"], response: Inexact[Array, " bin"]) -> Complex[Array, " time"]:
    """Apply a frequency response that is given at `filter_frequencies`."""
    return jnp.fft.ifft(jnp.fft.fft(signal, len(response)) * response)[: len(signal)]
