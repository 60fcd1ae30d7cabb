"""What must get no name: nothing at all, and noise of every colour. The link adds a receiver's offset and converter."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from drsn_jax.dsp.filters import band_gain, band_pass
from drsn_jax.dsp.oscillators import phasor
from drsn_jax.signals import receiver
from drsn_jax.signals.draws import choose_variant, log_uniform, select_variant, sometimes, uniform, uniform_draws
from drsn_jax.signals.modulators import Baseband, Time
from drsn_jax.signals.waveforms.interface import Drawn, Product, sample_count

NOISE_ODDS = {"nothing": 8, "spikes": 1, "ringing": 1, "band_limited": 5, "coloured": 3, "discriminator": 2.5}
LEAST_PRODUCT, WIDEST = 40, 1.5  # The widest band is this many times the room for a signal.
SPIKE_DENSITY = (0.003, 0.1)
SPIKES_PER_CYCLE = (0.01, 0.3)  # Of the band that they ring in.
FILTER_ORDER = (1.0, 40.0)  # From a resonance to a brick wall.
COLOUR_EXPONENT = (0.25, 1.1)  # Of the amplitude: 0.5 is pink and 1 is brown.
COLOUR_CORNER = (0.002, 0.1)  # As a share of the band.
ONE_SIDED_SHARE = 0.5  # Of coloured noise comes from a real recording.
REAL_SHARE = 0.45  # Of one-sided noise stays real. The rest is its analytic signal.
IF_WIDTH = (0.15, 1.0)  # Before an FM discriminator, in cycles per sample.
CARRIER_SHARE, STRONGEST_CARRIER = 0.4, 4.0  # An unmodulated carrier in that noise leaves clicks, and then a hiss.
DE_EMPHASIS_SHARE = 0.4
CLIPPED_SHARE, CLIP_LEVEL = 0.35, (0.4, 2.0)  # Of one-sided noise, as too loud a sound card's; in its own level.


def unknown(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    noise_key, spike_key, discriminator_key, key = jax.random.split(key, 4)
    kind, size, density, steepness, corner, sided, real, clipped = uniform_draws(key, 8)
    variant = choose_variant(NOISE_ODDS, kind)
    product = log_uniform(LEAST_PRODUCT, WIDEST * max_time_bandwidth, jnp.sqrt(size))
    band, frequency = product / sample_count(progress), jnp.fft.fftfreq(len(progress))
    noise, chance = jax.random.normal(noise_key, progress.shape, jnp.complex64), uniform_draws(spike_key, len(progress))
    source = select_variant(
        variant,
        nothing=0,
        spikes=noise * (chance < log_uniform(*SPIKE_DENSITY, density)),
        ringing=noise * (chance < band * log_uniform(*SPIKES_PER_CYCLE, density)),
        band_limited=noise,
        coloured=noise,
        discriminator=_discriminator_noise(discriminator_key, noise, band),
    )
    gain = band_gain(frequency, band, log_uniform(*FILTER_ORDER, steepness**0.7))
    colour = jnp.hypot(frequency, band * log_uniform(*COLOUR_CORNER, corner)) ** -uniform(*COLOUR_EXPONENT, density)
    gain = jnp.where(variant["spikes"], 1, gain * jnp.where(variant["coloured"], colour, 1))
    signal = jnp.fft.ifft(jnp.fft.fft(source) * gain)

    one_sided = variant["discriminator"] | (variant["coloured"] & (sided < ONE_SIDED_SHARE))
    limit = signal.real.std() * log_uniform(*CLIP_LEVEL, clipped / CLIPPED_SHARE)
    audio = jnp.where(clipped < CLIPPED_SHARE, jnp.clip(signal.real, -limit, limit), signal.real)
    sideband = receiver.analytic(audio) * phasor(-band / 4 * jnp.arange(len(signal)))
    is_sideband = one_sided & (real >= REAL_SHARE)
    signal = jnp.where(is_sideband, sideband, jnp.where(one_sided, audio, signal))
    return signal, jnp.where(is_sideband, product / 2, product)


def _discriminator_noise(key: PRNGKeyArray, noise: Baseband, audio_band: Array) -> Array:
    """The frequency of filtered noise, which is what an FM receiver plays with its squelch open."""
    width, carrier, emphasis = uniform_draws(key, 3)
    if_width = log_uniform(jnp.maximum(IF_WIDTH[0], audio_band / 2), IF_WIDTH[1], width)
    level = STRONGEST_CARRIER * sometimes(CARRIER_SHARE, carrier) * jnp.sqrt(if_width)
    received = band_pass(noise, 0.0, if_width) + level
    audio = jnp.angle(received * jnp.roll(received, 1).conj())
    corner = jnp.where(emphasis < DE_EMPHASIS_SHARE, audio_band / 8, 1)
    return jnp.fft.ifft(jnp.fft.fft(audio) / (1 + 1j * jnp.fft.fftfreq(len(audio)) / corner)).real
