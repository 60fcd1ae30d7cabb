"""Radar pulses at complex baseband, over the orders and variants that transmitters use.

A law takes the share of the pulse that has passed, and the largest product of duration and bandwidth that there is room
for. It gives the signal and its own product, where the bandwidth is about that of the main lobe.
"""

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from drsn_jax.dsp.oscillators import cos_turns, phasor
from drsn_jax.signals import codes
from drsn_jax.signals.draws import log_uniform, one_of, sometimes, up_to
from drsn_jax.signals.modulators import Baseband, Time, fsk_turns, symbol_time

MOST_HOPS = 16
CHIP_BAND = 1.5  # In cycles a chip.
SWEEP_ROOM = 1.35  # A sweep has no sidelobes to speak of, so it may fill more of the band than a code.

Product = Float[Array, ""]
WaveformFn = Callable[[PRNGKeyArray, Time, Product], tuple[Baseband, Product]]


def _draws(key: PRNGKeyArray, count: int) -> Float[Array, " count"]:
    return jax.random.uniform(key, (count,))


def _sent(count: Array, draw: Array) -> Array:
    """How many chips or hops are sent: a third of the pulses lose some or all of their last one."""
    return count - sometimes(1 / 3, draw) * jnp.minimum(count / 16, 1)


def _chip(progress: Time, count: Array, draw: Array) -> Array:
    return jnp.clip(jnp.floor(progress * _sent(count, draw)), 0, count - 1).astype(int)


def _cw(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> tuple[Baseband, Product]:
    return jnp.ones_like(progress) + 0j, jnp.array(2.0)


def _lfm(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> tuple[Baseband, Product]:
    product = log_uniform(8, SWEEP_ROOM * max_time_bandwidth, _draws(key, 1)[0])
    return phasor(codes.t4(progress, product)), product


def nlfm_turns(progress: Time, shape: Array) -> Float[Array, "law time"]:
    """The integrals of frequency laws that run from -1/2 to 1/2. `shape`, from 0 to 1, sets how far they bend."""
    centred, bend, ratio = progress - 0.5, 0.36 + 0.1 * shape, 2 + 3 * shape
    ripple, cubic = 0.08 + 0.07 * shape, 0.5 + 0.5 * shape
    return jnp.stack(
        [
            progress**3 / 3 - progress / 2,  # Quadratic.
            -jnp.log(cos_turns(bend * centred)) / (4 * np.pi * bend * jnp.tan(np.pi * bend)),  # Tangent.
            -cos_turns(centred / 2) / (2 * np.pi),  # Half a sine.
            (jnp.log1p(ratio * progress) * (1 + ratio) / ratio - progress) / ratio - progress / 2,  # Hyperbolic.
            centred**2 / 2 + ripple * cos_turns(centred) / (2 * np.pi),  # The first term of a Taylor weighting.
            (1 - cubic) * centred**2 / 2 + cubic * centred**4,  # Cubic.
            (jnp.expm1(ratio * progress) / ratio - progress) / jnp.expm1(ratio) - progress / 2,  # Exponential.
        ]
    )


def _nlfm(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> tuple[Baseband, Product]:
    size, law, shape = _draws(key, 3)
    product = log_uniform(24, SWEEP_ROOM * max_time_bandwidth, size)
    return phasor(product * one_of(list(nlfm_turns(progress, shape)), law)), product


def _barker(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> tuple[Baseband, Product]:
    choice, cut = _draws(key, 2)
    length = one_of([len(code) for code in codes.BARKER_CODES], choice)
    code = one_of([np.resize(code, MOST_HOPS) for code in codes.BARKER_CODES], choice)
    return code[_chip(progress, length, cut)] + 0j, CHIP_BAND * length


def _barker_lfm(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> tuple[Baseband, Product]:
    code, spread = _barker(key, progress, max_time_bandwidth)
    product = log_uniform(20, max_time_bandwidth, _draws(key, 3)[2])
    return code * phasor(codes.t4(progress, product)), product + spread / 2


def _polyphase(code: Callable[..., Array], orders: Sequence[int], exponent: int) -> WaveformFn:
    def law(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> tuple[Baseband, Product]:
        size, cut = _draws(key, 2)
        order = up_to(orders, (max_time_bandwidth / CHIP_BAND) ** (1 / exponent), size)
        return phasor(code(_chip(progress, order**exponent, cut), order)), CHIP_BAND * order**exponent

    return law


def _quantised(turns: Time, draws: Float[Array, " 3"]) -> Baseband:
    """Mostly with two phase states. Half of the transmitters do not start on the edge of a state."""
    states, rounding = one_of([2] * 15 + [3, 3, 4, 4, 6], draws[0]), one_of([0, 0, 1, 1, 2, 3], draws[1])
    return phasor(
        codes.quantised(turns + sometimes(0.5, draws[2]) * jnp.where(rounding == 1, 0.1, 1), states, rounding)
    )


def _stepped_polytime(code: Callable[..., Array], band: float) -> WaveformFn:
    def law(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> tuple[Baseband, Product]:
        draws = _draws(key, 7)
        segments = up_to((4, 4, 5, 5, 6, 6, 7, 8, 10), jnp.sqrt(max_time_bandwidth / band), draws[0])
        late = jnp.minimum(progress * (1 - 0.03 * sometimes(1 / 3, draws[1])), 1 - 1e-6)
        # A segment's time counts from its start, its middle or its end, or from the start of the pulse.
        origin = jnp.where(draws[2] < 0.15, -jnp.floor(late * segments), one_of([0] * 8 + [0.5, 1], draws[2]))
        return _quantised(code(late, segments, draws[3] < 0.2, origin), draws[4:]), band * segments**2

    return law


def _swept_polytime(code: Callable[..., Array], band: float) -> WaveformFn:
    def law(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> tuple[Baseband, Product]:
        draws = _draws(key, 6)
        product = log_uniform(12, jnp.minimum(max_time_bandwidth / band, 400), draws[0])
        origin = 0.24 * sometimes(0.3, draws[1]) * (draws[2] - 0.5)
        return _quantised(code(progress - origin, product), draws[3:]), band * product

    return law


def _hopping(
    progress: Time, tones: Array, count: Array, max_time_bandwidth: Product, draws: Array
) -> tuple[Baseband, Product]:
    """Tones are a cycle a hop apart, or more. The phase is continuous, or each tone's own, or starts anew each hop."""
    span = jnp.where(jnp.arange(MOST_HOPS) < count, tones, 0).max()
    widest = jnp.minimum(SWEEP_ROOM * max_time_bandwidth / (count * (span + 1)), 40)
    spacing = log_uniform(1, widest, sometimes(0.8, draws[0]))
    t = symbol_time(len(progress), 1 / ((progress[1] - progress[0]) * _sent(count, draws[1])), -0.5)
    frequencies, hop = spacing * (tones - span / 2), jnp.clip(jnp.floor(t + 0.5), 0, count - 1).astype(int)
    ways = [fsk_turns(frequencies, t), frequencies[hop] * t, frequencies[hop] * (t - hop) + draws[3] * hop]
    return phasor(one_of(ways, draws[2])), count * (spacing * span + CHIP_BAND)


@functools.cache
def _costas_table() -> np.ndarray:
    """By length, each length's codes repeated to the same count."""
    table = np.zeros((MOST_HOPS + 1, 444, MOST_HOPS), np.int8)
    for length, each in codes.costas_codes().items():
        table[length, :, :length] = np.resize(each, (table.shape[1], length))
    return table


def _costas(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> tuple[Baseband, Product]:
    draws = _draws(key, 6)
    count = up_to(sorted([*codes.costas_codes(), 4, 5, 6, 7]), jnp.sqrt(max_time_bandwidth), draws[0])
    return _hopping(
        progress,
        one_of(jnp.asarray(_costas_table())[count], draws[1]).astype(int),
        count,
        max_time_bandwidth,
        draws[2:],
    )


def _frequency_coding(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> tuple[Baseband, Product]:
    """Half of the codes change tone at every hop. None has each of its tones just once, as a Costas code does."""
    tone_key, key = jax.random.split(key)
    draws, hop = _draws(key, 8), jnp.arange(MOST_HOPS)
    count = one_of(range(4, MOST_HOPS + 1), draws[0] ** 0.7)
    tone_count = up_to((2, 2, 3, 4, 5, 6, 7, 8), max_time_bandwidth / count, draws[1])
    must_change = (draws[2] < 0.5) | (hop == 1 + (draws[3] * (count - 1)).astype(int))
    tones = (
        jnp.cumsum(must_change + (_draws(tone_key, MOST_HOPS) * (tone_count - must_change)).astype(int)) % tone_count
    )
    tones -= tones.min(where=hop < count, initial=MOST_HOPS)
    is_permutation = jnp.sum(1 << tones, where=hop < count) == (1 << count) - 1
    return _hopping(
        progress, jnp.where(is_permutation & (hop == count - 1), tones[0], tones), count, max_time_bandwidth, draws[4:]
    )


def _frequency_diversity(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> tuple[Baseband, Product]:
    """Three tones at once, within 2 dB of each other."""
    draws = _draws(key, 8)
    product = log_uniform(12, SWEEP_ROOM * max_time_bandwidth, draws[0])
    frequencies = product * jnp.array([-0.5, 0.6 * (draws[1] - 0.5), 0.5])
    tones = (0.8 + 0.2 * draws[2:5, None]) * phasor(frequencies[:, None] * progress + draws[5:, None])
    return tones.sum(axis=0), product + 2


_ORDERS = (4, 5, 6, 6, 7, 7, 8, 8, 9, 10, 12, 16)
_LENGTHS = np.geomspace(16, 256, 96).round().astype(int).tolist()

PULSE_WAVEFORMS: dict[str, WaveformFn] = {
    "barker": _barker,
    "barker_lfm": _barker_lfm,
    "frequency_coding": _frequency_coding,
    "frequency_diversity": _frequency_diversity,
    "lfm": _lfm,
    "nlfm": _nlfm,
    "cw": _cw,
    "costas": _costas,
    "frank": _polyphase(codes.frank, _ORDERS, 2),
    "p1": _polyphase(codes.p1, _ORDERS, 2),
    "p2": _polyphase(codes.p2, [order for order in _ORDERS if order % 2 == 0], 2),
    "p3": _polyphase(codes.p3, _LENGTHS, 1),
    "p4": _polyphase(codes.p4, _LENGTHS, 1),
    "t1": _stepped_polytime(codes.t1, 2),
    "t2": _stepped_polytime(codes.t2, CHIP_BAND),
    "t3": _swept_polytime(codes.t3, 2),
    "t4": _swept_polytime(codes.t4, CHIP_BAND),
}
