"""Barker, polyphase and polytime pulses, over the orders and variants that transmitters use."""

import collections
import functools
from collections.abc import Callable, Mapping

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from drsn_jax.dsp.oscillators import phasor
from drsn_jax.signals import codes
from drsn_jax.signals.draws import (
    choose,
    choose_variant,
    log_uniform,
    one_of,
    select_variant,
    sometimes,
    uniform,
    uniform_draws,
)
from drsn_jax.signals.modulators import Baseband, Time
from drsn_jax.signals.waveforms.interface import Drawn, Product, WaveformFn

CHIP_BAND = 1.5  # In cycles a chip.
ONE_SIDED_BAND = 2.0  # For `t1` and `t3`, whose sweep starts at zero frequency and so has a mirror image.
TRUNCATED_SHARE = 1 / 3  # Of the pulses lose some or all of their last chip.
MOST_TRUNCATION = 1 / 16  # Of the pulse.
LEAST_BARKER_LFM_PRODUCT = 20

ORDER_ODDS = {4: 1, 5: 1, 6: 2, 7: 2, 8: 2, 9: 1, 10: 1, 12: 1, 16: 1}
LENGTH_ODDS = collections.Counter(np.geomspace(16, 256, 96).round().astype(int).tolist())

PHASE_STATE_ODDS = {2: 15, 3: 2, 4: 2, 6: 1}
ROUNDING_ODDS = {"floor": 2, "trunc": 2, "round": 1, "ceil": 1}
START_PHASE_SHARE = 0.5  # Of the transmitters do not start on the edge of a phase state.
MOST_TRUNC_START = 0.1  # In turns. A larger start would hide that `trunc` treats the two signs alike.
SEGMENT_ODDS = {4: 2, 5: 2, 6: 2, 7: 1, 8: 1, 10: 1}
MOST_SEGMENT_TRUNCATION = 0.03
COUNTED_FROM_ONE_SHARE = 0.2
SEGMENT_ORIGIN_ODDS = {"pulse": 0.15, "start": 0.65, "middle": 0.1, "end": 0.1}  # Where a segment's time counts from.
SWEPT_PRODUCT = (12, 400)
SHIFTED_SHARE, MOST_ORIGIN_SHIFT = 0.3, 0.12  # Of the pulse.

Code = Callable[..., Array]


def chips_sent(count: Array, draw: Array) -> Array:
    """How many of `count` chips or hops a pulse holds."""
    return count - sometimes(TRUNCATED_SHARE, draw) * jnp.minimum(count * MOST_TRUNCATION, 1)


def _chip(progress: Time, count: Array, draw: Array) -> Array:
    return jnp.clip(jnp.floor(progress * chips_sent(count, draw)), 0, count - 1).astype(int)


def barker(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    choice, cut = uniform_draws(key, 2)
    lengths = [len(code) for code in codes.BARKER_CODES]
    code, length = (
        one_of([np.resize(code, max(lengths)) for code in codes.BARKER_CODES], choice),
        one_of(lengths, choice),
    )
    return code[_chip(progress, length, cut)] + 0j, CHIP_BAND * length


def barker_lfm(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    code, spread = barker(key, progress, max_time_bandwidth)
    product = log_uniform(LEAST_BARKER_LFM_PRODUCT, max_time_bandwidth, uniform_draws(key, 3)[2])
    return code * phasor(codes.t4(progress, product)), product + spread / 2


def _polyphase(
    code: Code, odds: Mapping[int, float], exponent: int, key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product
) -> Drawn:
    """A code of `order**exponent` chips."""
    size, cut = uniform_draws(key, 2)
    order = choose(odds, size, most=(max_time_bandwidth / CHIP_BAND) ** (1 / exponent))
    return phasor(code(_chip(progress, order**exponent, cut), order)), CHIP_BAND * order**exponent


def _quantised(turns: Time, draws: Float[Array, " 3"]) -> Baseband:
    states = choose(PHASE_STATE_ODDS, draws[0])
    rounding = choose({codes.ROUNDINGS.index(name): odds for name, odds in ROUNDING_ODDS.items()}, draws[1])
    latest_start = jnp.where(rounding == codes.ROUNDINGS.index("trunc"), MOST_TRUNC_START, 1)
    return phasor(codes.quantised(turns + sometimes(START_PHASE_SHARE, draws[2]) * latest_start, states, rounding))


def _stepped_polytime(code: Code, band: float, key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    draws = uniform_draws(key, 7)
    size, cut, origin_kind, first = draws[:4]
    segments = choose(SEGMENT_ODDS, size, most=jnp.sqrt(max_time_bandwidth / band))
    progress *= 1 - MOST_SEGMENT_TRUNCATION * sometimes(TRUNCATED_SHARE, cut)
    origin = select_variant(
        choose_variant(SEGMENT_ORIGIN_ODDS, origin_kind),
        pulse=-jnp.floor(progress * segments),
        start=0,
        middle=0.5,
        end=1,
    )
    return _quantised(code(progress, segments, first < COUNTED_FROM_ONE_SHARE, origin), draws[4:]), band * segments**2


def _swept_polytime(code: Code, band: float, key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    draws = uniform_draws(key, 6)
    size, shifted, shift = draws[:3]
    product = log_uniform(SWEPT_PRODUCT[0], jnp.minimum(max_time_bandwidth / band, SWEPT_PRODUCT[1]), size)
    origin = sometimes(SHIFTED_SHARE, shifted) * uniform(-MOST_ORIGIN_SHIFT, MOST_ORIGIN_SHIFT, shift)
    return _quantised(code(progress - origin, product), draws[3:]), band * product


_EVEN_ORDER_ODDS = {order: odds for order, odds in ORDER_ODDS.items() if order % 2 == 0}

POLYPHASE_WAVEFORMS: dict[str, WaveformFn] = {
    "frank": functools.partial(_polyphase, codes.frank, ORDER_ODDS, 2),
    "p1": functools.partial(_polyphase, codes.p1, ORDER_ODDS, 2),
    "p2": functools.partial(_polyphase, codes.p2, _EVEN_ORDER_ODDS, 2),
    "p3": functools.partial(_polyphase, codes.p3, LENGTH_ODDS, 1),
    "p4": functools.partial(_polyphase, codes.p4, LENGTH_ODDS, 1),
}
POLYTIME_WAVEFORMS: dict[str, WaveformFn] = {
    "t1": functools.partial(_stepped_polytime, codes.t1, ONE_SIDED_BAND),
    "t2": functools.partial(_stepped_polytime, codes.t2, CHIP_BAND),
    "t3": functools.partial(_swept_polytime, codes.t3, ONE_SIDED_BAND),
    "t4": functools.partial(_swept_polytime, codes.t4, CHIP_BAND),
}
