"""A random link from a transmitter to a recording: every effect of `receiver`, in the order of a real chain."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from drsn_jax.dsp.filters import band_pass
from drsn_jax.dsp.oscillators import cos_turns, phasor
from drsn_jax.dsp.power import power, unit_power
from drsn_jax.signals import receiver
from drsn_jax.signals.channel import carrier_offset
from drsn_jax.signals.draws import log_uniform, sometimes
from drsn_jax.signals.modulators import Baseband

REAL_SHARE = 0.35  # Of the signals that fit in half the band.
LOOSE_SHARE = 0.4
LONGEST_MARGIN = 2.0  # On each side, in lengths of the signal.


class Arrival(NamedTuple):
    """A signal at the antenna: the samples that will be recorded, and how the receiver is tuned."""

    signal: Baseband
    recorded: Bool[Array, " time"]
    carrier: Float[Array, ""]
    bandwidth: Float[Array, ""]
    is_real: Bool[Array, ""]
    is_empty: Bool[Array, ""]


def arrive(key: PRNGKeyArray, clean: Baseband, samples: Array, bandwidth: Array) -> Arrival:
    """All that comes before the noise. The signal keeps unit power while it lasts."""
    send_key, cut_key, tune_key = jax.random.split(key, 3)
    inside = jnp.arange(len(clean)) < samples
    signal = unit_power(_through_the_air(send_key, clean, samples, bandwidth), inside)

    loose, before, after, clock = jax.random.uniform(cut_key, (4,))
    errors = jnp.stack([before, after])
    margins = jnp.where(loose < LOOSE_SHARE, LONGEST_MARGIN * errors**3, 0.05 * errors - 0.02) * samples
    margins = jnp.where(loose > 0.8, 0, margins)
    margins *= jnp.minimum((len(clean) - samples) / jnp.maximum(margins.sum(), 1e-3), 1)
    signal = receiver.miscut(signal, margins[0], 2e-3 * (clock - 0.5))

    real, kind, place, phase = jax.random.uniform(tune_key, (4,))
    is_real, room = (real < REAL_SHARE) & (bandwidth < 0.46), jnp.maximum(0.5 - bandwidth / 2, 0)
    mean = jnp.abs(clean.mean(where=inside))
    # A steady level at zero frequency is a receiver's offset, so a tone whose edges are cut off keeps away from there.
    near = jnp.where((mean > 0.995) & (margins.max() < 0.03 * samples), 2 / samples, 0)
    near += sometimes(0.6, place) * 0.2 * bandwidth
    carrier = jnp.where(kind < 0.25, near * jnp.sign(phase - 0.5), room * (2 * place - 1))
    lowest = jnp.maximum(0.45 * bandwidth, 4 / samples)
    carrier = jnp.where(is_real, lowest + (0.5 - 2 * lowest) * place ** jnp.where(kind < 0.5, 3, 1), carrier)
    # A binary code or BPSK can also be recorded as it is: real, with no carrier.
    is_video = is_real & (kind > 0.85) & (jnp.abs(clean.imag).max() < 1e-3) & (mean < 0.5)
    carrier = jnp.where(is_video, 0, carrier)
    signal = jnp.where(is_video, signal * 0.5**0.5, carrier_offset(signal, carrier, 1e3 * phase % 1))
    recorded = jnp.arange(len(clean)) < samples + margins.sum()
    return Arrival(signal * recorded, recorded, carrier, bandwidth, is_real, ~clean.any())


def _through_the_air(key: PRNGKeyArray, signal: Baseband, samples: Array, bandwidth: Array) -> Baseband:
    phase_key, echo_key, key = jax.random.split(key, 3)
    rise, cutoff, tilt, droop, wander, drift, fade, rate, phase = jax.random.uniform(key, (9,))
    progress, product = jnp.arange(len(signal)) / samples, samples * bandwidth
    signal = receiver.with_rise_time(signal, 0.04 * samples * sometimes(0.6, rise) ** 2, samples)
    signal = band_pass(signal, 0.0, jnp.maximum(bandwidth, 24 / samples) * log_uniform(1.4, 60, cutoff))
    signal = receiver.uneven_passband(signal, 8 * (tilt - 0.5) * droop, 4 * sometimes(0.5, droop), bandwidth)
    delay, gain, turns = jax.random.uniform(echo_key, (3, 2))
    delays = jnp.minimum(log_uniform(0.03, 2, delay) / bandwidth, 0.03 * samples)
    signal = receiver.multipath(signal, delays, 0.4 * sometimes(0.5, gain) ** 2 * phasor(turns))
    # The more symbols a burst has, the longer its oscillators and its path have to wander.
    age = jnp.maximum(product / 150, 1)
    signal = receiver.phase_noise(phase_key, signal, 0.06 * wander**3 * jnp.sqrt(age / samples))
    fading = 0.35 * sometimes(0.4, fade) ** 2 * cos_turns(0.7 * rate * age**0.5 * progress + phase)
    return signal * jnp.exp(fading) * phasor(0.8 * (drift - 0.5) ** 3 * age**2 * (progress - 0.5) ** 2)


def record(key: PRNGKeyArray, arrival: Arrival) -> Baseband:
    """All that comes after the noise, which `arrival.signal` now holds. A real recording has no imaginary part."""
    offset_key, key = jax.random.split(key)
    cutoff, shift, gain, skew, spur, spur_place, scale, bits = jax.random.uniform(key, (8,))
    signal, recorded, carrier, bandwidth, is_real, is_empty = arrival
    index, length = jnp.arange(len(signal)), recorded.sum()

    # A channel filter around the signal, or the converter's own around the middle of the band, or neither.
    needed = jnp.maximum(1.6 * bandwidth, 48 / length)
    channel, whole = log_uniform(needed, 1, cutoff / 0.2), jnp.maximum(0.7 + 0.3 * shift, 2 * jnp.abs(carrier) + needed)
    centre = jnp.where(cutoff < 0.2, carrier + (channel - needed) * (shift - 0.5), 0)
    signal = band_pass(signal, centre, jnp.select([cutoff < 0.2, cutoff < 0.45], [channel, whole], 9))
    level = jnp.sqrt(power(signal).mean(where=recorded))
    tone = log_uniform(0.02, 0.25, sometimes(0.25, spur)) * (spur > 0.75) * phasor((spur_place - 0.5) * index)
    signal += jnp.where(is_empty, 0, jnp.minimum(level, 1)) * tone
    signal = jnp.where(
        is_real, 2**0.5 * signal.real, receiver.iq_imbalance(signal, 1.6 * (gain - 0.5), (skew - 0.5) / 50)
    )

    signal += level * _offset(offset_key, len(signal), length, is_empty)
    signal = unit_power(jnp.where(is_real, signal.real, signal), recorded)
    full_scale = log_uniform(1.5, 12, scale) * jnp.where(is_real, 1.3, 1)
    signal = receiver.digitised(signal, full_scale, jnp.floor(log_uniform(5, 15, jnp.sqrt(bits))))
    return jnp.where(is_real, signal.real, signal) * recorded


def _offset(key: PRNGKeyArray, size: int, length: Array, is_empty: Array) -> Baseband:
    """A DC offset that creeps, flickers or jumps. With no signal to set the gain by, it may tower over the noise."""
    walk_key, key = jax.random.split(key)
    steady, turns, unsteady, jumpy, memory = jax.random.uniform(key, (5,))
    steps = jax.random.normal(walk_key, (size,), jnp.complex64)
    steps *= jnp.where(jumpy < 0.3, power(steps) ** 4, 1)
    frequency = jnp.fft.fftfreq(size)
    walk = jnp.fft.ifft(jnp.fft.fft(steps) * jnp.reciprocal(log_uniform(0.2, 4, memory) / length + 1j * frequency))
    inside = jnp.arange(size) < length
    creep = unit_power(walk - walk.mean(where=inside), inside)
    most_steady, most_unsteady = jnp.where(is_empty, 60, 0.5), jnp.where(is_empty, 2, 0.1)
    strengths = (
        log_uniform(0.003, most_steady, sometimes(0.6, steady)),
        log_uniform(0.01, most_unsteady, sometimes(0.5, unsteady) ** 0.5),
    )
    return strengths[0] * phasor(turns) + strengths[1] * (unsteady > 0.5) * creep
