"""What real transmitters and receivers do to a complex signal of about unit power.

Times are in samples, and frequencies in cycles per sample.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float, PRNGKeyArray

from drsn_jax.dsp.filters import filter_frequencies, filtered
from drsn_jax.dsp.oscillators import phasor, sin_turns
from drsn_jax.dsp.resampling import sampled_at
from drsn_jax.signals.channel import Scalar
from drsn_jax.signals.modulators import Baseband


def miscut(signal: Baseband, early: Scalar, clock_error: Scalar = 0.0) -> Baseband:
    """As cut `early` samples before its start, by a clock that is slow by the share `clock_error`."""
    return sampled_at(signal, (jnp.arange(len(signal)) - early) * (1 + clock_error), reach=4)


def with_rise_time(signal: Baseband, rise: Scalar, length: Scalar) -> Baseband:
    """Raised-cosine edges at both ends of the first `length` samples."""
    middles = jnp.arange(len(signal)) + 0.5
    return signal * sin_turns(jnp.clip(jnp.minimum(middles, length - middles) / jnp.maximum(rise, 0.5), 0, 1) / 4) ** 2


def multipath(signal: Baseband, delays: Float[ArrayLike, " echo"], gains: Complex[ArrayLike, " echo"]) -> Baseband:
    """The direct path and its echoes."""
    echoes = jnp.asarray(gains)[:, None] * phasor(-jnp.outer(delays, filter_frequencies(signal)))
    return filtered(signal, 1 + echoes.sum(axis=0))


def uneven_passband(signal: Baseband, tilt_db: Scalar, droop_db: Scalar, width: Scalar = 1.0) -> Baseband:
    """The top of a band `width` wide gains `tilt_db` over the bottom, and both ends lose `droop_db`."""
    place = jnp.clip(filter_frequencies(signal) / width, -0.5, 0.5)
    return filtered(signal, 10 ** ((tilt_db * place - droop_db * (2 * place) ** 2) / 20))


def ac_coupled(signal: Baseband, corner: Scalar) -> Baseband:
    """Through a series capacitor: a high-pass filter of the first order."""
    frequency = 1j * filter_frequencies(signal) + 1e-12  # So that a corner of zero passes everything.
    return filtered(signal, frequency / (frequency + corner))


def analytic(signal: Float[Array, " time"]) -> Baseband:
    """The real signal with its Hilbert transform as the imaginary part."""
    return filtered(signal, 1 + jnp.sign(filter_frequencies(signal)))


def phase_noise(key: PRNGKeyArray, signal: Baseband, step_turns: Scalar) -> Baseband:
    """A random walk of the phase, with a standard deviation of `step_turns` at each sample."""
    return signal * phasor(jnp.cumsum(jax.random.normal(key, signal.shape)) * step_turns)


def iq_imbalance(signal: Baseband, gain_db: Scalar, skew_turns: Scalar) -> Baseband:
    """Q is `gain_db` stronger than I, and `skew_turns` away from a right angle to it."""
    return jax.lax.complex(signal.real, 10 ** (gain_db / 20) * (signal * phasor(skew_turns)).imag)


def digitised(signal: Baseband, full_scale: Scalar, bits: Scalar) -> Baseband:
    """I and Q, clipped at `full_scale` and rounded to `2**bits` levels."""
    half = 2.0 ** (bits - 1)
    parts = (
        jnp.clip(jnp.floor(part / full_scale * half), -half, half - 1) + 0.5 for part in (signal.real, signal.imag)
    )
    return jax.lax.complex(*parts) * full_scale / half
