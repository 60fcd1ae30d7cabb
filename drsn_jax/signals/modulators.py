"""Modulators at complex baseband. Time is in symbols, so any rate and timing, whole or not, is the same code."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float, PRNGKeyArray

from drsn_jax.dsp.oscillators import cos_turns, phasor, sin_turns, sinc
from drsn_jax.signals.draws import uniform

Time = Float[Array, " time"]
Baseband = Complex[Array, " time"]

PULSE_REACH = 6  # Symbols on each side of a pulse's centre.
_GAUSSIAN_REACH = 3  # Enough for a bandwidth-time product of 0.15.
MESSAGE_TONES = 16
MESSAGE_BAND = (0.05, 0.5)  # In turns per symbol. The top is the band of a digital signal at the same rate.


def symbol_time(length: int, samples_per_symbol: Float[ArrayLike, ""], start: Float[ArrayLike, ""]) -> Time:
    """Each sample's time in symbols.

    The division comes last so that XLA computes it once. It would repeat a final sum for each use, rounded in different
    ways, and a sample on a symbol's edge would then fall in one symbol here and in the next there.
    """
    return (jnp.arange(length) + start * samples_per_symbol) / samples_per_symbol


def root_raised_cosine(t: Float[Array, "*shape"], roll_off: Float[ArrayLike, ""]) -> Float[Array, "*shape"]:
    """The pulse of unit energy, in a form whose only singularities are those of sinc."""
    edge = roll_off * t
    skirts = sinc(edge + 0.25) * cos_turns(t / 2 + 0.125) + sinc(edge - 0.25) * cos_turns(t / 2 - 0.125)
    return (1 - roll_off) * sinc((1 - roll_off) * t) + roll_off * skirts


def raised_cosine(t: Float[Array, "*shape"], roll_off: Float[ArrayLike, ""]) -> Float[Array, "*shape"]:
    """The pulse that leaves a matched filter, with a peak of one."""
    return sinc(t) * math.pi / 4 * (sinc(roll_off * t + 0.5) + sinc(roll_off * t - 0.5))


def gaussian_pulse(t: Float[Array, "*shape"], bandwidth_time: Float[ArrayLike, ""]) -> Float[Array, "*shape"]:
    """A rectangle of one symbol through a Gaussian filter. A large product leaves it a rectangle."""
    scale = math.sqrt(2) * _gaussian_sigma(bandwidth_time)
    return (jax.lax.erf((t + 0.5) / scale) - jax.lax.erf((t - 0.5) / scale)) / 2


def _gaussian_sigma(bandwidth_time: Float[ArrayLike, ""]) -> Float[Array, ""]:
    return math.sqrt(math.log(2)) / (math.tau * jnp.asarray(bandwidth_time))


def neighbours(symbols: Array, t: Time, reach: int) -> tuple[Array, Float[Array, "neighbour time"]]:
    """The symbols around each time, and how long after each one's centre it is. Symbol `k` is centred on `t = k`."""
    index = jnp.floor(t).astype(int) + jnp.arange(1 - reach, reach + 1)[:, None]
    return jnp.take(symbols, index, mode="clip"), t - index


def linear(symbols: Array, t: Time, pulse: Callable[[Array], Array]) -> Baseband:
    """Constellation points under the shaping `pulse`."""
    near, delay = neighbours(symbols, t, PULSE_REACH)
    weights = pulse(delay)
    return jax.lax.complex((near.real * weights).sum(axis=0), (near.imag * weights).sum(axis=0))


def fsk_turns(frequencies: Float[Array, " symbol"], t: Time) -> Time:
    """The continuous phase of tones given in turns per symbol."""
    index = jnp.floor(t + 0.5).astype(int)
    before = (jnp.cumsum(frequencies) - frequencies) % 1
    return jnp.take(before, index, mode="clip") + jnp.take(frequencies, index, mode="clip") * (t + 0.5 - index)


def gaussian_fsk_turns(frequencies: Float[Array, " symbol"], t: Time, bandwidth_time: Float[ArrayLike, ""]) -> Time:
    """The same through a Gaussian filter, which rounds the corner in the phase at each change of tone."""
    changes, delay = neighbours(jnp.diff(frequencies, append=frequencies[-1:]), t - 0.5, _GAUSSIAN_REACH)
    sigma = _gaussian_sigma(bandwidth_time)
    away = jnp.abs(delay) / sigma
    rounding = jnp.exp(-(away**2) / 2) / math.sqrt(math.tau) - away * (1 - jax.lax.erf(away / math.sqrt(2))) / 2
    return fsk_turns(frequencies, t) + sigma * (changes * rounding).sum(axis=0)


class Message(NamedTuple):
    """An analogue message of unit power: random tones, whose Hilbert transform and integral have closed forms."""

    frequencies: Float[Array, "tone 1"]
    phases: Float[Array, "tone 1"]
    amplitudes: Float[Array, "tone 1"]

    @classmethod
    def draw(cls, key: PRNGKeyArray) -> "Message":
        frequency, phase, size = jax.random.uniform(key, (3, MESSAGE_TONES, 1))
        return cls(uniform(*MESSAGE_BAND, frequency), phase, size * jax.lax.rsqrt(jnp.sum(size**2) / 2))

    def analytic(self, t: Time) -> Baseband:
        """The message itself is the real part."""

        def add(parts: tuple[Time, Time], tone: Message) -> tuple[tuple[Time, Time], None]:
            turns = tone.frequencies * t + tone.phases
            return (parts[0] + tone.amplitudes * cos_turns(turns), parts[1] + tone.amplitudes * sin_turns(turns)), None

        # As a sum over an axis, XLA would work out `t` again for every tone.
        return jax.lax.complex(*jax.lax.scan(add, (jnp.zeros_like(t), jnp.zeros_like(t)), self)[0])

    def integral(self, t: Time) -> Time:
        return (self.amplitudes / (math.tau * self.frequencies) * sin_turns(self.frequencies * t + self.phases)).sum(0)


def am_dsb(audio: Time, depth: Float[ArrayLike, ""]) -> Baseband:
    """Both sidebands and the carrier. The message's peak moves the envelope by `depth`."""
    return 1 + depth * audio / jnp.abs(audio).max() + 0j


def am_ssb(message: Message, t: Time, upper: Array) -> Baseband:
    analytic = message.analytic(t)
    return jnp.where(upper, analytic, analytic.conj())


def fm(message: Message, t: Time, deviation: Float[ArrayLike, ""]) -> Baseband:
    """`deviation` is the root-mean-square frequency, in turns per symbol."""
    return phasor(deviation * message.integral(t))
