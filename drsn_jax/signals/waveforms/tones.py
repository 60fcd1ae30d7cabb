"""Pulses of steady tones."""

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from drsn_jax.dsp.oscillators import phasor
from drsn_jax.signals.draws import log_uniform, uniform, uniform_draws
from drsn_jax.signals.modulators import Time
from drsn_jax.signals.waveforms.interface import SWEEP_ROOM, Drawn, Product

TONE_PRODUCT = 2.0  # The main lobe of a rectangle.
LEAST_DIVERSITY_PRODUCT = 12
MIDDLE_TONE = (-0.3, 0.3)  # Where the outer tones are at -1/2 and 1/2.
TONE_AMPLITUDE = (0.8, 1.0)


def cw(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    return jnp.ones_like(progress) + 0j, jnp.array(TONE_PRODUCT)


def frequency_diversity(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    """Three tones at once."""
    draws = uniform_draws(key, 8)
    (size, middle), amplitudes, phases = draws[:2], draws[2:5, None], draws[5:, None]
    product = log_uniform(LEAST_DIVERSITY_PRODUCT, SWEEP_ROOM * max_time_bandwidth, size)
    frequencies = product * jnp.array([-0.5, uniform(*MIDDLE_TONE, middle), 0.5])
    tones = uniform(*TONE_AMPLITUDE, amplitudes) * phasor(frequencies[:, None] * progress + phases)
    return tones.sum(axis=0), product + TONE_PRODUCT
