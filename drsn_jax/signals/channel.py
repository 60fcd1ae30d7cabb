"""What the path from transmitter to receiver does to a complex signal. Frequencies are in cycles per sample."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Float, PRNGKeyArray

from drsn_jax.dsp.oscillators import cos_turns, phasor, sin_turns
from drsn_jax.signals.modulators import Baseband

Scalar = Float[ArrayLike, ""]

_SCATTERERS = 8


def carrier_offset(signal: Baseband, frequency: Scalar, phase_turns: Scalar = 0.0) -> Baseband:
    return signal * phasor(frequency * jnp.arange(signal.shape[-1]) + phase_turns)


def rician_fading(key: PRNGKeyArray, signal: Baseband, k_db: Scalar, doppler: Scalar) -> Baseband:
    """Multiplicative noise of unit mean power: a direct path, `k_db` above scattered ones from all directions."""
    direction, phase = jax.random.uniform(key, (2, _SCATTERERS, 1))
    turns = doppler * cos_turns(direction) * jnp.arange(signal.shape[-1]) + phase
    scattered = jax.lax.complex(cos_turns(turns).sum(axis=0), sin_turns(turns).sum(axis=0)) / math.sqrt(_SCATTERERS)
    k = 10 ** (k_db / 10)
    return signal * (jnp.sqrt(k) + scattered) / jnp.sqrt(k + 1)
