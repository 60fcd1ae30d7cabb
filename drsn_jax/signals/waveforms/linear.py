"""Linear modulations (ASK, PSK and QAM), and baseband data."""

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from drsn_jax.dsp.filters import band_pass
from drsn_jax.dsp.oscillators import phasor
from drsn_jax.signals import modulators, receiver
from drsn_jax.signals.constellations import CONSTELLATIONS, OTHER_CONSTELLATIONS, TURNS_PER_SYMBOL, Points
from drsn_jax.signals.draws import (
    choose_variant,
    log_uniform,
    one_of,
    select_variant,
    sometimes,
    uniform,
    uniform_draws,
)
from drsn_jax.signals.modulators import Time
from drsn_jax.signals.waveforms.interface import Drawn, Product, WaveformFn, sample_count
from drsn_jax.signals.waveforms.symbols import NARROWEST_BAND, symbol_count, symbol_stream

PULSE_ODDS = {"raised_cosine": 0.1, "root_raised_cosine": 0.6, "rectangle": 0.3}
SWITCHED_PULSE_ODDS = {"raised_cosine": 0.1, "root_raised_cosine": 0.25, "rectangle": 0.65}  # For `ook` and `nrz`.
ROLL_OFF = (0.12, 1.0)
RECTANGLE_BANDWIDTH_TIME = (0.5, 20.0)  # Of the Gaussian filter that rounds a rectangle.
RECTANGLE_BAND = 1.6  # In cycles a symbol.
OFFSET_QPSK_SHARE = 0.15

NRZ_REAL_SHARE = 0.4  # The rest is one sideband, as the analytic signal of a real recording is.
NRZ_LOW_PASS = (1.0, 8.0)  # The two-sided width of a receiver's audio filter, in cycles a symbol.
NRZ_COUPLING_SHARE, NRZ_HIGH_PASS = 0.5, 0.04  # The widest notch that AC coupling leaves, in cycles a symbol.


def _shaping(odds: dict[str, float], kind: Array, sharpness: Array) -> tuple[Callable[[Array], Array], Array]:
    """A shaping pulse, and its band in cycles a symbol."""
    shape, roll_off = choose_variant(odds, kind), uniform(*ROLL_OFF, sharpness**2)

    def pulse(delay: Array) -> Array:
        return select_variant(
            shape,
            raised_cosine=modulators.raised_cosine(delay, roll_off),
            root_raised_cosine=modulators.root_raised_cosine(delay, roll_off),
            rectangle=modulators.gaussian_pulse(delay, log_uniform(*RECTANGLE_BANDWIDTH_TIME, sharpness)),
        )

    return pulse, jnp.where(shape["rectangle"], RECTANGLE_BAND, 1 + roll_off / 2)


def linear_burst(
    key: PRNGKeyArray,
    progress: Time,
    max_time_bandwidth: Product,
    constellations: Sequence[Points | np.ndarray],
    *,
    pulse_odds: dict[str, float] = PULSE_ODDS,
    turns_per_symbol: float = 0.0,
    offset_share: float = 0.0,
) -> Drawn:
    """Symbols from one of `constellations`. In `offset_share` of the bursts, Q is half a symbol apart from I."""
    stream_key, key = jax.random.split(key)
    size, kind, sharpness, offset, which = uniform_draws(key, 5)
    pulse, band = _shaping(pulse_odds, kind, sharpness)
    count = symbol_count(max_time_bandwidth / jnp.maximum(band, NARROWEST_BAND), size)
    orders = [len(each) for each in constellations]
    symbols, t = symbol_stream(stream_key, progress, count, one_of(orders, which))
    points = one_of([np.resize(each, max(orders)) for each in constellations], which)[symbols]
    if turns_per_symbol:
        points *= phasor(turns_per_symbol * jnp.arange(len(points)))
    signal = modulators.linear(points, t, pulse)
    if offset_share:
        late = modulators.linear(points, t + jnp.where(offset < offset_share, 0.5, 0), pulse)
        signal = jax.lax.complex(signal.real, late.imag)
    return signal, band * count


def nrz(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    """Two-level data with no carrier, through an FM receiver's audio filters."""
    burst_key, key = jax.random.split(key)
    cutoff, coupling, real = uniform_draws(key, 3)
    levels = [CONSTELLATIONS["bpsk"]]
    data, product = linear_burst(burst_key, progress, max_time_bandwidth, levels, pulse_odds=SWITCHED_PULSE_ODDS)
    band = product / sample_count(progress)
    rate = band / RECTANGLE_BAND
    data = band_pass(data, 0.0, rate * log_uniform(*NRZ_LOW_PASS, cutoff))
    data = receiver.ac_coupled(data, rate * NRZ_HIGH_PASS / 2 * sometimes(NRZ_COUPLING_SHARE, coupling) ** 2).real
    sideband = receiver.analytic(data) * phasor(-band / 4 * jnp.arange(len(data)))
    is_real = real < NRZ_REAL_SHARE
    return jnp.where(is_real, data, sideband), jnp.where(is_real, product, 0.6 * product)


def _of_class(name: str) -> WaveformFn:
    return functools.partial(
        linear_burst,
        constellations=OTHER_CONSTELLATIONS.get(name) or [CONSTELLATIONS[name]],
        pulse_odds=SWITCHED_PULSE_ODDS if name == "ook" else PULSE_ODDS,
        turns_per_symbol=TURNS_PER_SYMBOL.get(name, 0.0),
        offset_share=OFFSET_QPSK_SHARE if name == "qpsk" else 0.0,
    )


LINEAR_WAVEFORMS = {name: _of_class(name) for name in (*CONSTELLATIONS, *OTHER_CONSTELLATIONS)} | {"nrz": nrz}
