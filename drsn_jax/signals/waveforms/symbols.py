"""The data that a burst carries: random symbols, with the preambles and line codes of real packets."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Int, PRNGKeyArray

from drsn_jax.signals.draws import choose_variant, log_uniform, one_of, select_variant, uniform, uniform_draws
from drsn_jax.signals.modulators import PULSE_REACH, Time, symbol_time
from drsn_jax.signals.waveforms.interface import sample_count

LEAST_SYMBOLS = 32
NARROWEST_BAND = 1.2  # The room that a symbol is given, in cycles, which leaves it two samples at least.
LEAST_PATTERNED = 160  # Shorter bursts have no flags or idling, which would make them look like radar codes.
LEAST_CODED = 80  # Likewise for a preamble and a line code.
PATTERNED_SHARE = 0.4
LONGEST_PATTERN = {"binary": 0.45, "multilevel": 0.2}  # As a share of the burst.
PREAMBLE_SHARE = 0.2  # Of binary bursts.
PREAMBLE_LENGTH = (0.1, 0.75)  # As a share of the burst.
LINE_CODE_ODDS = {"plain": 13, "manchester": 3, "pulse_width": 1, "sparse": 1}

_UNRELATED_SHIFT = 997  # Symbols this far apart serve as a second random stream.


class SymbolStream(NamedTuple):
    symbols: Int[Array, " symbol"]
    t: Time  # Each sample's time, in symbols.


def symbol_count(most: ArrayLike, draw: Array) -> Array:
    """From `LEAST_SYMBOLS` to `most`. Long bursts are the common ones."""
    return log_uniform(LEAST_SYMBOLS, most, jnp.sqrt(draw))


def symbol_stream(key: PRNGKeyArray, progress: Time, count: Array, levels: Int[ArrayLike, ""]) -> SymbolStream:
    """`count` symbols from 0 to `levels - 1`, and the spare ones that a shaping pulse reaches."""
    symbol_key, pattern_key, key = jax.random.split(key, 3)
    code, timing, has_preamble, preamble = uniform_draws(key, 4)
    index = jnp.arange(len(progress) // 2 + 4 * PULSE_REACH)
    random = jax.random.randint(symbol_key, index.shape, 0, levels)
    symbols = _with_patterns(pattern_key, random, count, levels)
    coded = select_variant(
        choose_variant(LINE_CODE_ODDS, code),
        plain=symbols,
        manchester=symbols[index // 2] ^ index % 2,
        pulse_width=(index % 3 <= symbols[index // 3]).astype(int),
        sparse=symbols & jnp.roll(random, _UNRELATED_SHIFT),
    )
    in_preamble = (has_preamble < PREAMBLE_SHARE) & (index < count * uniform(*PREAMBLE_LENGTH, preamble))
    symbols = jnp.where((count >= LEAST_CODED) & (levels == 2), jnp.where(in_preamble, index % 2, coded), symbols)
    return SymbolStream(symbols, symbol_time(len(progress), sample_count(progress) / count, PULSE_REACH + timing))


def _with_patterns(key: PRNGKeyArray, random: Array, count: Array, levels: Int[ArrayLike, ""]) -> Array:
    """Some bursts get a stretch in each half that alternates, holds flags, idles or repeats a word."""
    patterned, *stretches = uniform_draws(key, 7)
    index, symbols = jnp.arange(len(random)), random
    longest = jnp.where(levels == 2, LONGEST_PATTERN["binary"], LONGEST_PATTERN["multilevel"]) * count
    longest *= (count >= LEAST_PATTERNED) & (patterned < PATTERNED_SHARE)
    flags, words = [index // 8 % 2, (index % 8 == 0).astype(int)], [random[index % size] for size in (1, 8, 16)]
    patterns = [index % 2 * (levels - 1), *flags, *words]
    for half, (place, extent, pattern) in enumerate((stretches[:3], stretches[3:])):
        length = jnp.minimum(uniform(0, 1.6, extent), 1) * longest  # Many are of the full length.
        first = half * count / 2 + place * (count / 2 - length)
        symbols = jnp.where((index >= first) & (index < first + length), one_of(patterns, pattern), symbols)
    return symbols
