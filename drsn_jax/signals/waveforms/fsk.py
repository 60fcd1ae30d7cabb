"""Frequency-shift keying: abrupt or shaped, from minimum-shift keying to wide tones. Frequencies are per symbol."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from drsn_jax.dsp.oscillators import phasor
from drsn_jax.signals import modulators, receiver
from drsn_jax.signals.constellations import FSK_TONES, OTHER_FSK_TONES
from drsn_jax.signals.draws import choose_variant, log_uniform, one_of, select_variant, sometimes, uniform_draws
from drsn_jax.signals.modulators import Time
from drsn_jax.signals.waveforms.interface import Drawn, Product, WaveformFn
from drsn_jax.signals.waveforms.symbols import LEAST_SYMBOLS, NARROWEST_BAND, symbol_count, symbol_stream

INDEX_ODDS = {"minimum_shift": 0.22, "narrow": 0.33, "usual": 0.23, "wide": 0.22}
NARROW_SPAN = 0.25  # The least index, times the number of tones.
USUAL_INDEX, WIDE_INDEX = (0.5, 2.0), (0.8, 12.0)
SHAPING_ODDS = {"gaussian": 0.5, "root_raised_cosine": 0.1, "abrupt": 0.27, "free_oscillators": 0.13}
BANDWIDTH_TIME = (0.15, 1.2)
ROLL_OFF = 0.2  # As in DMR, P25 and NXDN.
TWIST_SHARE, MOST_TWIST_DB = 0.2, 7.0  # Between the outer tones, as pre-emphasis leaves it in AFSK.
ALTERNATING_SHARE = 0.03  # Of binary bursts with distinct tones, are a wake-up preamble and nothing else.

_ABRUPT_BANDWIDTH_TIME = 50


def fsk_burst(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product, orders: Sequence[int]) -> Drawn:
    """Keying among one of `orders` evenly spaced tones."""
    stream_key, key = jax.random.split(key)
    size, kind, spacing, shape, smoothing, which, twist, alternating = uniform_draws(key, 8)
    tones = one_of(orders, which)
    widest = jnp.minimum((max_time_bandwidth / LEAST_SYMBOLS - 1) / (tones - 1), WIDE_INDEX[1])
    index = select_variant(
        choose_variant(INDEX_ODDS, kind),
        minimum_shift=0.5,
        narrow=log_uniform(NARROW_SPAN / tones, 1, spacing),
        usual=log_uniform(*USUAL_INDEX, spacing),
        wide=log_uniform(WIDE_INDEX[0], widest, spacing),
    )
    index = jnp.minimum(index, widest)
    span = index * (tones - 1)
    count = symbol_count(max_time_bandwidth / jnp.maximum(span + 1, NARROWEST_BAND), size)
    symbols, t = symbol_stream(stream_key, progress, count, tones)
    only_preamble = (alternating < ALTERNATING_SHARE) & (tones == 2) & (index >= 0.5)
    frequencies = index * (jnp.where(only_preamble, jnp.arange(len(symbols)) % 2, symbols) - (tones - 1) / 2)

    shaping = choose_variant(SHAPING_ODDS, shape)
    bandwidth_time = jnp.where(shaping["gaussian"], log_uniform(*BANDWIDTH_TIME, smoothing), _ABRUPT_BANDWIDTH_TIME)
    continuous = modulators.gaussian_fsk_turns(frequencies, t, bandwidth_time)
    shaped = modulators.linear(frequencies, t, functools.partial(modulators.root_raised_cosine, roll_off=ROLL_OFF))
    tone = jnp.take(frequencies, jnp.floor(t + 0.5).astype(int), mode="clip")
    turns = select_variant(
        shaping,
        gaussian=continuous,
        root_raised_cosine=jnp.cumsum(shaped.real) * (t[1] - t[0]),
        abrupt=continuous,
        free_oscillators=jnp.where(index > 1, tone * t, continuous),
    )
    # Through a filter, so that the level changes as smoothly as the frequency does.
    twist_db, band = MOST_TWIST_DB * sometimes(TWIST_SHARE, twist), (span + 1) * (t[1] - t[0])
    return receiver.uneven_passband(phasor(turns), twist_db * (span + 1) / jnp.maximum(span, 1), 0.0, band), (
        span + 1
    ) * count


FSK_WAVEFORMS: dict[str, WaveformFn] = {
    **{name: functools.partial(fsk_burst, orders=[tones]) for name, tones in FSK_TONES.items()},
    "fsk": functools.partial(fsk_burst, orders=OTHER_FSK_TONES),
}
