"""The impairments of a random link, in the order of a real chain. `Captures(impairments=...)` switches each one on.

Each is a function of a key, the signal and its `Link`. Its keyword arguments are its ranges and odds: a `share` is
how many of the signals meet it. To add one, write such a function and list it in one of the two tables at the end.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from drsn_jax.dsp.filters import band_pass
from drsn_jax.dsp.oscillators import cos_turns, phasor
from drsn_jax.dsp.power import power, unit_power
from drsn_jax.signals import receiver
from drsn_jax.signals.channel import carrier_offset
from drsn_jax.signals.draws import choose_variant, log_uniform, select_variant, sometimes, uniform, uniform_draws
from drsn_jax.signals.modulators import Baseband

Range = tuple[float, float]

LEAST_FILTER_CYCLES = 24  # In the signal's duration. A narrower filter would smear a plain pulse's edges.
STEADY_PRODUCT = 150  # Past this time-bandwidth product, oscillators and the path have longer to wander.
RECEIVE_FILTER_ODDS = {"channel": 0.15, "converter": 0.27, "none": 0.58}


class Link(NamedTuple):
    """What is known of a signal and of how it is recorded. Times are in samples, and frequencies in cycles per sample.

    Attributes:
        samples, bandwidth: Of the signal.
        recorded: The samples that are kept.
        carrier: Where the receiver finds the signal.
        tuning_error: Where the signal lands when the receiver, or a channeliser, aims to put it at zero frequency.
        is_real, is_empty, is_channelised: The recording has no Q; holds no signal; is filtered out of a wider one.
    """

    samples: Float[Array, ""]
    bandwidth: Float[Array, ""]
    recorded: Bool[Array, " time"]
    carrier: Float[Array, ""]
    tuning_error: Float[Array, ""]
    is_real: Bool[Array, ""]
    is_empty: Bool[Array, ""]
    is_channelised: Bool[Array, ""]

    @property
    def age(self) -> Float[Array, ""]:
        return jnp.maximum(self.samples * self.bandwidth / STEADY_PRODUCT, 1)

    @property
    def progress(self) -> Float[Array, " time"]:
        return jnp.arange(len(self.recorded)) / self.samples

    def level(self, signal: Baseband) -> Float[Array, ""]:
        return jnp.sqrt(power(signal).mean(where=self.recorded))


def rise_time(key: PRNGKeyArray, signal: Baseband, link: Link, share: float = 0.6, longest: float = 0.04) -> Baseband:
    rise = longest * link.samples * sometimes(share, jax.random.uniform(key)) ** 2
    return receiver.with_rise_time(signal, rise, link.samples)


def transmit_filter(key: PRNGKeyArray, signal: Baseband, link: Link, bandwidths: Range = (1.4, 60)) -> Baseband:
    band = jnp.maximum(link.bandwidth, LEAST_FILTER_CYCLES / link.samples)
    return band_pass(signal, 0.0, band * log_uniform(*bandwidths, jax.random.uniform(key)))


def uneven_passband(key: PRNGKeyArray, signal: Baseband, link: Link, most_db: float = 4) -> Baseband:
    """A tilt, and in half of the signals a droop at both ends of the band."""
    tilt, strength = uniform_draws(key, 2)
    tilt_db, droop_db = uniform(-most_db, most_db, tilt) * strength, most_db * sometimes(0.5, strength)
    return receiver.uneven_passband(signal, tilt_db, droop_db, link.bandwidth)


def multipath(
    key: PRNGKeyArray,
    signal: Baseband,
    link: Link,
    share: float = 0.5,
    strongest: float = 0.4,
    delay_cycles: Range = (0.03, 2),
    latest: float = 0.03,
) -> Baseband:
    """Two echoes, each in `share` of the signals, and at most the share `latest` of the signal late."""
    delay, gain, turns = jax.random.uniform(key, (3, 2))
    delays = jnp.minimum(log_uniform(*delay_cycles, delay) / link.bandwidth, latest * link.samples)
    return receiver.multipath(signal, delays, strongest * sometimes(share, gain) ** 2 * phasor(turns))


def phase_noise(
    key: PRNGKeyArray,
    signal: Baseband,
    link: Link,
    most_turns: float = 0.06,
    unsteady_share: float = 0.1,
    unsteady_turns: float = 0.4,
) -> Baseband:
    """A random walk of the phase. Some long signals come from an unsteady oscillator, as a small satellite's do."""
    walk_key, key = jax.random.split(key)
    size, unsteady = uniform_draws(key, 2)
    turns = most_turns * size**3 + unsteady_turns * sometimes(unsteady_share, unsteady) * (1 - 1 / link.age)
    return receiver.phase_noise(walk_key, signal, turns * jnp.sqrt(link.age / link.samples))


def fading(
    key: PRNGKeyArray, signal: Baseband, link: Link, share: float = 0.4, nepers: float = 0.35, cycles: float = 0.7
) -> Baseband:
    depth, rate, phase = uniform_draws(key, 3)
    wave = cos_turns(cycles * rate * jnp.sqrt(link.age) * link.progress + phase)
    return signal * jnp.exp(nepers * sometimes(share, depth) ** 2 * wave)


def drift(key: PRNGKeyArray, signal: Baseband, link: Link, most_turns: float = 0.025) -> Baseband:
    """A steady change of frequency, which moves the phase at the signal's ends."""
    turns = most_turns * uniform(-1, 1, jax.random.uniform(key)) ** 3 * link.age**2
    return signal * phasor(turns * (2 * link.progress - 1) ** 2)


def receive_filter(
    key: PRNGKeyArray, signal: Baseband, link: Link, bandwidths: float = 1.6, converter: Range = (0.7, 1)
) -> Baseband:
    """A channel filter around the signal, or the converter's own around the middle of the band, or neither."""
    kind, size, shift = uniform_draws(key, 3)
    variant = choose_variant(RECEIVE_FILTER_ODDS, kind)
    needed = jnp.maximum(bandwidths * link.bandwidth, 2 * LEAST_FILTER_CYCLES / link.recorded.sum())
    channel = log_uniform(needed, 1, size)
    whole = jnp.maximum(uniform(*converter, size), 2 * jnp.abs(link.carrier) + needed)
    centre = jnp.where(variant["channel"], link.carrier + (channel - needed) * (shift - 0.5), 0)
    return band_pass(signal, centre, select_variant(variant, channel=channel, converter=whole, none=jnp.inf))


def spur(key: PRNGKeyArray, signal: Baseband, link: Link, share: float = 0.25, size: Range = (0.02, 0.25)) -> Baseband:
    """A weak tone. On noise alone it would be a signal, so there is none."""
    present, strength, place = uniform_draws(key, 3)
    amplitude = log_uniform(*size, strength) * jnp.minimum(link.level(signal), 1) * (present < share) * ~link.is_empty
    return signal + amplitude * phasor((place - 0.5) * jnp.arange(len(signal)))


def iq_imbalance(
    key: PRNGKeyArray, signal: Baseband, link: Link, most_db: float = 0.8, most_turns: float = 0.01
) -> Baseband:
    gain, skew = uniform(-1, 1, uniform_draws(key, 2)) * ~link.is_real
    return receiver.iq_imbalance(signal, most_db * gain, most_turns * skew)


def dc_offset(
    key: PRNGKeyArray, signal: Baseband, link: Link, share: float = 0.6, size: Range = (0.003, 0.5), alone: float = 60
) -> Baseband:
    """With no signal to set the gain by, it may be `alone` times the noise. It is removed before channelising."""
    strength, turns = uniform_draws(key, 2)
    amplitude = log_uniform(size[0], jnp.where(link.is_empty, alone, size[1]), sometimes(share, strength))
    return signal + link.level(signal) * amplitude * phasor(turns) * ~link.is_channelised


def dc_wander(
    key: PRNGKeyArray,
    signal: Baseband,
    link: Link,
    share: float = 0.5,
    size: Range = (0.01, 0.1),
    alone: float = 2,
    jumpy_share: float = 0.3,
    corner: Range = (0.2, 4),
) -> Baseband:
    """An offset that creeps or jumps: a random walk that forgets, with a `corner` in cycles a recording."""
    walk_key, key = jax.random.split(key)
    strength, jumpy, memory = uniform_draws(key, 3)
    steps = jax.random.normal(walk_key, signal.shape, jnp.complex64)
    steps *= jnp.where(jumpy < jumpy_share, power(steps) ** 4, 1)
    response = jnp.reciprocal(log_uniform(*corner, memory) / link.recorded.sum() + 1j * jnp.fft.fftfreq(len(signal)))
    walk = jnp.fft.ifft(jnp.fft.fft(steps) * response)
    amplitude = log_uniform(size[0], jnp.where(link.is_empty, alone, size[1]), sometimes(share, strength) ** 0.5)
    amplitude *= link.level(signal) * (strength > 1 - share) * ~link.is_channelised
    return signal + amplitude * unit_power(walk - walk.mean(where=link.recorded), link.recorded)


def quantisation(
    key: PRNGKeyArray,
    signal: Baseband,
    link: Link,
    headroom: Range = (1.5, 12),
    overdriven_share: float = 0.08,
    overdriven: Range = (0.5, 1.5),
    bits: Range = (5, 15),
    sub_step_share: float = 0.2,
    step: Range = (1, 7),
) -> Baseband:
    """Clipping at `headroom` times the level, and rounding. Some noise is under one `step`, given in its own level."""
    scale, depth, coarse, drive, *offset = uniform_draws(key, 6)
    signal = unit_power(jnp.where(link.is_real, signal.real, signal), link.recorded)
    full_scale = jnp.where(drive < overdriven_share, log_uniform(*overdriven, scale), log_uniform(*headroom, scale))
    full_scale *= jnp.where(link.is_real, 1.3, 1)  # A real carrier has higher peaks.
    fine = receiver.digitised(signal, full_scale, jnp.floor(log_uniform(*bits, jnp.sqrt(depth))))
    steps = signal / log_uniform(*step, depth) + jax.lax.complex(*offset)
    return jnp.where(link.is_empty & (coarse < sub_step_share), receiver.digitised(steps, 128.0, 8), fine)


def channeliser(
    key: PRNGKeyArray,
    signal: Baseband,
    link: Link,
    bandwidths: Range = (1.25, 3.2),
    loose_share: float = 0.25,
    loosest: float = 3,
    order: Range = (3, 16),
    neighbour_share: float = 0.15,
    neighbour_size: Range = (0.03, 0.7),
) -> Baseband:
    """What a detector hands over: the signal's band at zero frequency, sometimes with a neighbour at its edge."""
    neighbour_key, key = jax.random.split(key)
    size, loose, steepness, present, strength, place, spread = uniform_draws(key, 7)
    width = jnp.maximum(link.bandwidth * log_uniform(*bandwidths, size), 2 * LEAST_FILTER_CYCLES / link.recorded.sum())
    width *= loosest ** sometimes(loose_share, loose)
    real = jnp.where(link.is_real, signal.real, signal)
    rest = (real - real.mean(where=link.recorded) * (link.is_empty | link.is_real)) * link.recorded
    centred = carrier_offset(
        jnp.where(link.is_real, receiver.analytic(rest.real), rest), link.tuning_error - link.carrier
    )

    neighbour_width = width * log_uniform(0.02, 0.6, spread)
    away = jnp.sign(place - 0.5) * (width * (0.5 + 0.3 * jnp.abs(place - 0.5)) + neighbour_width / 2)
    neighbour = band_pass(jax.random.normal(neighbour_key, signal.shape, jnp.complex64), away, neighbour_width)
    amplitude = log_uniform(*neighbour_size, strength) * (present < neighbour_share) * (width < 0.6) * ~link.is_empty
    steep = log_uniform(*order, steepness)
    own = band_pass(centred, 0.0, width, steep)
    edge = band_pass(unit_power(neighbour), 0.0, width, steep)
    return jnp.where(link.is_channelised, own + amplitude * link.level(own) * edge, signal)


Impairment = Callable[[PRNGKeyArray, Baseband, Link], Baseband]

BEFORE_NOISE: tuple[Impairment, ...] = (
    rise_time,
    transmit_filter,
    uneven_passband,
    multipath,
    phase_noise,
    fading,
    drift,
)
AFTER_NOISE: tuple[Impairment, ...] = (
    receive_filter,
    spur,
    iq_imbalance,
    dc_offset,
    dc_wander,
    quantisation,
    channeliser,
)
