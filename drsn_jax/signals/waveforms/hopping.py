"""Pulses that hop in frequency: Costas codes, and any other order of tones."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from drsn_jax.dsp.oscillators import phasor
from drsn_jax.signals import codes
from drsn_jax.signals.draws import choose, choose_variant, log_uniform, one_of, select_variant, sometimes, uniform_draws
from drsn_jax.signals.modulators import Time, fsk_turns, symbol_time
from drsn_jax.signals.waveforms.interface import SWEEP_ROOM, Drawn, Product, sample_count
from drsn_jax.signals.waveforms.phase_codes import CHIP_BAND, chips_sent

HOPS = range(4, 17)
COSTAS_LENGTH_ODDS = {3: 1, 4: 2, 5: 2, 6: 2, 7: 2, 8: 1, 9: 1, 10: 1, 11: 1, 12: 1, 15: 1, 16: 1}
TONE_COUNT_ODDS = {2: 2, 3: 1, 4: 1, 5: 1, 6: 1, 7: 1, 8: 1}
ALWAYS_CHANGING_SHARE = 0.5  # Of the codes change tone at every hop.
WIDENED_SHARE, WIDEST_SPACING = 0.8, 40  # The rest have their tones one cycle a hop apart.
PHASE_ODDS = {"continuous": 1, "free_oscillators": 1, "restarted": 1}


def costas(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    draws = uniform_draws(key, 6)
    count = choose(COSTAS_LENGTH_ODDS, draws[0], most=jnp.sqrt(max_time_bandwidth))
    tones = one_of(jnp.asarray(_costas_table())[count], draws[1]).astype(int)
    return _hopping(progress, tones, count, max_time_bandwidth, draws[2:])


def frequency_coding(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    """Random tones with at least one change. None has each of its tones just once, as a Costas code does."""
    tone_key, key = jax.random.split(key)
    draws, hop = uniform_draws(key, 8), jnp.arange(max(HOPS))
    length, size, changing, place = draws[:4]
    count = one_of(HOPS, length**0.7)  # Longer codes are the more common.
    tone_count = choose(TONE_COUNT_ODDS, size, most=max_time_bandwidth / count)
    must_change = (changing < ALWAYS_CHANGING_SHARE) | (hop == 1 + (place * (count - 1)).astype(int))
    steps = must_change + (uniform_draws(tone_key, len(hop)) * (tone_count - must_change)).astype(int)
    tones = jnp.cumsum(steps) % tone_count
    tones -= tones.min(where=hop < count, initial=len(hop))
    is_permutation = jnp.sum(1 << tones, where=hop < count) == (1 << count) - 1
    tones = jnp.where(is_permutation & (hop == count - 1), tones[0], tones)
    return _hopping(progress, tones, count, max_time_bandwidth, draws[4:])


def _hopping(
    progress: Time, tones: Int[Array, " hop"], count: Array, max_time_bandwidth: Product, draws: Float[Array, " 4"]
) -> Drawn:
    """The first `count` of `tones`, one after another."""
    size, cut, kind, phase = draws
    span = tones.max(where=jnp.arange(len(tones)) < count, initial=0)
    widest = jnp.minimum(SWEEP_ROOM * max_time_bandwidth / (count * (span + 1)), WIDEST_SPACING)
    spacing = log_uniform(1, widest, sometimes(WIDENED_SHARE, size))
    t = symbol_time(len(progress), sample_count(progress) / chips_sent(count, cut), -0.5)
    frequencies, hop = spacing * (tones - span / 2), jnp.clip(jnp.floor(t + 0.5), 0, count - 1).astype(int)
    turns = select_variant(
        choose_variant(PHASE_ODDS, kind),
        continuous=fsk_turns(frequencies, t),
        free_oscillators=frequencies[hop] * t,
        restarted=frequencies[hop] * (t - hop) + phase * hop,
    )
    return phasor(turns), count * (spacing * span + CHIP_BAND)


@functools.cache
def _costas_table() -> Int[np.ndarray, "length code hop"]:
    """By length, each length's codes repeated to the same count."""
    by_length = codes.costas_codes()
    table = np.zeros((max(HOPS) + 1, max(map(len, by_length.values())), max(HOPS)), np.int8)
    for length, each in by_length.items():
        table[length, :, :length] = np.resize(each, (table.shape[1], length))
    return table
