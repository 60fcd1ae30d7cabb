"""Radar pulses at complex baseband, over the orders and variants that transmitters use.

A law takes the share of the pulse that has passed, and gives the signal with its time-bandwidth product. Any pulse may
be reversed in time or conjugated, and may lose the end of its last chip.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from drsn_jax.errors import InputError, look_up
from drsn_jax.signals import codes
from drsn_jax.signals.family import Parameters, Uniform, draw_parameters
from drsn_jax.signals.modulators import Baseband, Time, fsk_turns, symbol_time
from drsn_jax.signals.oscillators import cos_turns, phasor, unit_power
from drsn_jax.signals.receiver import through_receiver

LARGEST_PRODUCT = 128  # Of duration and bandwidth.
MOST_HOPS = 16

Draws = Float[Array, " 4"]  # Uniform from 0 to 1.
Law = Callable[[Time, Draws, PRNGKeyArray], tuple[Baseband, Array]]


def _one_of(options: Sequence[object] | np.ndarray, draw: Array) -> Array:
    return jnp.asarray(options)[(draw * len(options)).astype(int)]


def _between(low: float, high: float, draw: Array) -> Array:
    """Evenly on a logarithmic scale."""
    return low * (high / low) ** draw


def _chip(progress: Time, count: Array, cut: Array) -> Array:
    """Half of the pulses lose up to half of their last chip."""
    return jnp.clip(jnp.floor(progress * (count - jnp.maximum(cut - 0.5, 0))), 0, count - 1).astype(int)


def _cw(progress: Time, draws: Draws, key: PRNGKeyArray) -> tuple[Baseband, Array]:
    return jnp.ones_like(progress) + 0j, jnp.ones(())


def _lfm(progress: Time, draws: Draws, key: PRNGKeyArray) -> tuple[Baseband, Array]:
    product = _between(10, LARGEST_PRODUCT, draws[0])
    return phasor(codes.t4(progress, product)), product


def _nlfm(progress: Time, draws: Draws, key: PRNGKeyArray) -> tuple[Baseband, Array]:
    """Each phase is the integral of a frequency law that runs from -1/2 to 1/2."""
    product, centred = _between(24, LARGEST_PRODUCT, draws[0]), progress - 0.5
    bend, ratio = 0.36 + 0.08 * draws[2], 2 + 2 * draws[2]
    laws = [
        progress**3 / 3 - progress / 2,  # Quadratic.
        -jnp.log(cos_turns(bend * centred)) / (4 * np.pi * bend * jnp.tan(np.pi * bend)),  # Tangent.
        -cos_turns(centred / 2) / (2 * np.pi),  # Half a sine.
        (jnp.log1p(ratio * progress) * (1 + ratio) / ratio - progress) / ratio - progress / 2,  # Hyperbolic.
    ]
    return phasor(product * _one_of(laws, draws[1])), product


def _barker(progress: Time, draws: Draws, key: PRNGKeyArray) -> tuple[Baseband, Array]:
    length = _one_of([len(code) for code in codes.BARKER_CODES], draws[0])
    code = _one_of([np.resize(code, MOST_HOPS) for code in codes.BARKER_CODES], draws[0])
    return code[_chip(progress, length, draws[3])] + 0j, length * 1.0


def _barker_lfm(progress: Time, draws: Draws, key: PRNGKeyArray) -> tuple[Baseband, Array]:
    product = _between(40, LARGEST_PRODUCT, draws[1])
    return _barker(progress, draws, key)[0] * phasor(codes.t4(progress, product)), product


def _polyphase(code: Callable[..., Array], orders: Sequence[int], exponent: int) -> Law:
    def law(progress: Time, draws: Draws, key: PRNGKeyArray) -> tuple[Baseband, Array]:
        order = _one_of(orders, draws[0])
        return phasor(code(_chip(progress, order**exponent, draws[3]), order)), order**exponent * 1.0

    return law


def _polytime(code: Callable[..., Array], sizes: Sequence[float], exponent: int) -> Law:
    """Mostly with two phase states. Time counts from up to a hundredth of the pulse before its start."""

    def law(progress: Time, draws: Draws, key: PRNGKeyArray) -> tuple[Baseband, Array]:
        size, states = _one_of(sizes, draws[0]), _one_of([2, 2, 2, 2, 3, 4], draws[1])
        late = jnp.minimum(progress + 0.01 * draws[3], 1 - 1e-6)
        turns = codes.quantised(code(late, size), states, _one_of(range(len(codes.ROUNDINGS)), draws[2]))
        return phasor(turns), size**exponent * 1.0

    return law


def _hopping(progress: Time, tones: Array, count: Array, spacing: Array, cut: Array) -> tuple[Baseband, Array]:
    """`spacing` is in cycles for each hop."""
    span = jnp.where(jnp.arange(MOST_HOPS) < count, tones, 0).max()
    t = symbol_time(len(progress), 1 / ((progress[1] - progress[0]) * (count - jnp.maximum(cut - 0.5, 0))), -0.5)
    return phasor(fsk_turns(spacing * (tones - span / 2), t)), count * spacing * (span + 1)


@functools.cache
def _costas_table() -> tuple[np.ndarray, np.ndarray]:
    """The codes and their lengths. Each length is as likely as any other."""
    by_length = codes.costas_codes()
    rows = [np.resize(np.pad(each, ((0, 0), (0, MOST_HOPS - n))), (200, MOST_HOPS)) for n, each in by_length.items()]
    return np.vstack(rows), np.repeat(list(by_length), 200)


def _costas(progress: Time, draws: Draws, key: PRNGKeyArray) -> tuple[Baseband, Array]:
    tones, count = (_one_of(column, draws[0]) for column in _costas_table())
    spacing = jnp.maximum(_between(1, 8, draws[1]).clip(max=LARGEST_PRODUCT / count**2), 1)
    return _hopping(progress, tones, count, spacing, draws[3])


def _frequency_coding(progress: Time, draws: Draws, key: PRNGKeyArray) -> tuple[Baseband, Array]:
    """More hops than tones, so a tone repeats and it is never a Costas code. The first two hops differ."""
    tone_count = _one_of(range(2, 9), draws[0])
    count = tone_count + 1 + jnp.floor(draws[2] * (MOST_HOPS - tone_count)).astype(int)
    tones = jax.random.randint(key, (MOST_HOPS,), 0, tone_count)
    tones = tones.at[1].set((tones[0] + 1 + tones[1] % (tone_count - 1)) % tone_count)
    spacing = jnp.maximum(_between(1, 12, draws[1]).clip(max=LARGEST_PRODUCT / count / tone_count), 1)
    return _hopping(progress, tones, count, spacing, draws[3])


def _frequency_diversity(progress: Time, draws: Draws, key: PRNGKeyArray) -> tuple[Baseband, Array]:
    product = _between(20, LARGEST_PRODUCT, draws[0])
    frequencies = product * jnp.array([-0.5, 0.3 * (draws[1] - 0.5), 0.5])
    return phasor(frequencies[:, None] * progress + jax.random.uniform(key, (3, 1))).sum(axis=0), product


LAWS: dict[str, Law] = {
    "barker": _barker,
    "barker_lfm": _barker_lfm,
    "frequency_coding": _frequency_coding,
    "frequency_diversity": _frequency_diversity,
    "lfm": _lfm,
    "nlfm": _nlfm,
    "cw": _cw,
    "costas": _costas,
    "frank": _polyphase(codes.frank, range(4, 11), 2),
    "p1": _polyphase(codes.p1, range(4, 11), 2),
    "p2": _polyphase(codes.p2, (4, 6, 8, 10), 2),
    "p3": _polyphase(codes.p3, range(16, 101), 1),
    "p4": _polyphase(codes.p4, range(16, 101), 1),
    "t1": _polytime(codes.t1, range(4, 9), 2),
    "t2": _polytime(codes.t2, range(4, 9), 2),
    "t3": _polytime(codes.t3, np.geomspace(12, 100, 64).tolist(), 1),
    "t4": _polytime(codes.t4, np.geomspace(12, 100, 64).tolist(), 1),
}


@dataclasses.dataclass(frozen=True)
class CodedPulses:
    """Seventeen kinds of radar pulse as I/Q rows of unit power, each filling its row.

    Attributes:
        length: Samples in a row; at least 512, so that the widest pulse fits in the band.
        receiver: Pass each pulse through a random receiver.
    """

    length: int = 1024
    receiver: bool = True
    classes: tuple[str, ...] = tuple(LAWS)

    sample_rate_hz = duration_s = None
    usual_snr_db = tuple(map(float, range(-10, 11, 2)))

    def __post_init__(self) -> None:
        if not 512 <= self.length <= 2**16:
            raise InputError(f"Coded pulses need rows of 512 to {2**16} samples, not {self.length}.")

    def draw(self, key: PRNGKeyArray, name: str) -> tuple[Baseband, Parameters]:
        """One pulse of the class `name`, and its true parameters."""
        draw_key, law_key, variant_key, receiver_key = jax.random.split(key, 4)
        progress = (jnp.arange(self.length) + 0.5) / self.length
        pulse, product = look_up(LAWS, name, "pulse class")(progress, jax.random.uniform(draw_key, (4,)), law_key)
        coins = draw_parameters(variant_key, dict.fromkeys(("reversed", "conjugated", "phase_turns"), Uniform(0, 1)))
        truth = coins | {variant: coins[variant] < 0.5 for variant in ("reversed", "conjugated")}
        pulse = jnp.where(truth["reversed"], pulse[::-1], pulse)
        pulse = unit_power(jnp.where(truth["conjugated"], pulse.conj(), pulse) * phasor(truth["phase_turns"]))
        return through_receiver(receiver_key, pulse) if self.receiver else pulse, truth | {"time_bandwidth": product}
