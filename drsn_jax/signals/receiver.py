"""What real transmitters and receivers do to a complex signal of about unit power. Times are in samples."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float, PRNGKeyArray

from drsn_jax.signals.channel import Scalar, carrier_offset
from drsn_jax.signals.family import Uniform, draw_parameters
from drsn_jax.signals.modulators import Baseband
from drsn_jax.signals.oscillators import cos_turns, phasor, sin_turns, unit_power

_INTERPOLATION_REACH = 8

# What `through_receiver` draws from: an ordinary software radio.
RANGES = {
    "clock_error": Uniform(-1e-3, 1e-3),
    "early": Uniform(-0.01, 0.02),
    "late": Uniform(-0.01, 0.02),
    "rise": Uniform(0, 0.02),
    "echo_delay": Uniform(0.5, 4),
    "echo_gain": Uniform(0, 0.25),
    "echo_turns": Uniform(0, 1),
    "carrier": Uniform(-0.05, 0.05),
    "tilt_db": Uniform(-3, 3),
    "droop_db": Uniform(0, 4),
    "wander_turns": Uniform(0, 0.05),
    "gain_db": Uniform(-0.5, 0.5),
    "skew_turns": Uniform(-0.008, 0.008),
    "offset_i": Uniform(-0.05, 0.05),
    "offset_q": Uniform(-0.05, 0.05),
    "full_scale": Uniform(1.2, 6),
    "bits": Uniform(6, 12),
}


def sampled_at(signal: Baseband, times: Float[Array, " time"]) -> Baseband:
    """The signal between its samples, by a windowed sinc, and zero outside them. This gives a clock's offset."""
    index = jnp.floor(times).astype(int) + jnp.arange(1 - _INTERPOLATION_REACH, _INTERPOLATION_REACH + 1)[:, None]
    weights = jnp.sinc(times - index) * cos_turns((times - index) / (4 * _INTERPOLATION_REACH)) ** 2
    inside = (index >= 0) & (index < len(signal))
    return jnp.where(inside, weights * jnp.take(signal, index, mode="clip"), 0).sum(axis=0)


def miscut(signal: Baseband, early: Scalar, late: Scalar) -> Baseband:
    """The row as if cut `early` samples before its start and `late` after its end. Negative values lose signal."""
    length = len(signal)
    return sampled_at(signal, (jnp.arange(length) * (length + early + late) - early * length) / length)


def with_rise_time(signal: Baseband, samples: Scalar) -> Baseband:
    """Raised-cosine edges at both ends."""
    from_edge = jnp.minimum(jnp.arange(len(signal)), jnp.arange(len(signal))[::-1]) + 0.5
    return signal * sin_turns(jnp.minimum(from_edge / jnp.maximum(samples, 0.5), 1) / 4) ** 2


def multipath(signal: Baseband, delays: Float[ArrayLike, " echo"], gains: Complex[ArrayLike, " echo"]) -> Baseband:
    """The direct path and its echoes."""
    frequency = jnp.fft.fftfreq(2 * len(signal))
    return _filtered(signal, 1 + jnp.asarray(gains) @ phasor(-jnp.outer(delays, frequency)))


def uneven_passband(signal: Baseband, tilt_db: Scalar, droop_db: Scalar) -> Baseband:
    """The top of the band gains `tilt_db` over the bottom, and both ends lose `droop_db`."""
    frequency = jnp.fft.fftfreq(2 * len(signal))
    return _filtered(signal, 10 ** ((tilt_db * frequency - droop_db * (2 * frequency) ** 2) / 20))


def phase_noise(key: PRNGKeyArray, signal: Baseband, wander_turns: Scalar) -> Baseband:
    """A random walk of the phase, whose standard deviation over the whole row is `wander_turns`."""
    return signal * phasor(jnp.cumsum(jax.random.normal(key, signal.shape)) * wander_turns / math.sqrt(len(signal)))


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


def through_receiver(key: PRNGKeyArray, signal: Baseband) -> Baseband:
    """Every effect, in the order of a real chain, at strengths from `RANGES`. The result has unit power."""
    setting_key, phase_key = jax.random.split(key)
    drawn, length = draw_parameters(setting_key, RANGES), len(signal)
    signal = with_rise_time(signal, drawn["rise"] * length)
    signal = multipath(signal, drawn["echo_delay"][None], (drawn["echo_gain"] * phasor(drawn["echo_turns"]))[None])
    signal = miscut(signal, drawn["early"] * length, (drawn["late"] + drawn["clock_error"]) * length)
    signal = phase_noise(phase_key, carrier_offset(signal, drawn["carrier"]), drawn["wander_turns"])
    signal = uneven_passband(signal, drawn["tilt_db"], drawn["droop_db"])
    signal = iq_imbalance(signal, drawn["gain_db"], drawn["skew_turns"]) + drawn["offset_i"] + 1j * drawn["offset_q"]
    return unit_power(digitised(signal, drawn["full_scale"], jnp.floor(drawn["bits"])))


def _filtered(signal: Baseband, response: Array) -> Baseband:
    """`response` is over twice the signal's length, so that the end does not wrap around to the start."""
    return jnp.fft.ifft(jnp.fft.fft(signal, len(response)) * response)[: len(signal)]
