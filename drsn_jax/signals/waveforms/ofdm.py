"""OFDM with a cyclic prefix, at any sample rate.

An FFT's size cannot be traced. So the symbols are made at a few fixed sizes, with the spare carriers left empty, and
each sample is interpolated from its symbol's cycle.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, PRNGKeyArray

from drsn_jax.dsp.resampling import sampled_at
from drsn_jax.signals.constellations import CONSTELLATIONS
from drsn_jax.signals.draws import choose, log_uniform, one_of, sometimes, uniform_draws
from drsn_jax.signals.modulators import Time
from drsn_jax.signals.waveforms.interface import SWEEP_ROOM, Drawn, Product

CARRIERS = (16, 1024)
LEAST_SYMBOLS = 3
PREFIX_ODDS = {1 / 4: 4, 1 / 8: 2, 1 / 14: 1, 1 / 16: 1, 1 / 32: 0.5, 0.0: 1}  # As a share of the useful time.
CARRIER_MODULATIONS = ("bpsk", "qpsk", "qam16", "qam64")
DC_NULL_SHARE = 0.7
PILOT_SHARE, PILOT_STEP = 0.5, 14
PREAMBLE_SHARE = 0.35  # As in Wi-Fi: two symbols on every fourth carrier, then a known symbol twice.
MID_SYMBOL_SHARE = 0.5  # Of the bursts start inside a symbol.

_TABLE_CARRIERS = (128, 1024)
_OVERSAMPLING, _REACH = 2, 4


def ofdm(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    data_key, key = jax.random.split(key)
    many, size, prefix_draw, start = uniform_draws(key, 4)
    prefix = choose(PREFIX_ODDS, prefix_draw)
    room = SWEEP_ROOM * max_time_bandwidth / (1 + prefix)
    half = jnp.floor(log_uniform(CARRIERS[0], jnp.minimum(room / LEAST_SYMBOLS, CARRIERS[1] - 1), many**1.5) / 2)
    carriers = 2 * half + 1
    count = log_uniform(LEAST_SYMBOLS, room / carriers, jnp.sqrt(size))
    t = progress * count + sometimes(MID_SYMBOL_SHARE, start)
    place = (t % 1 * (1 + prefix) - prefix) % 1

    signal = jnp.zeros_like(progress) + 0j
    for least, most in zip((CARRIERS[0], *_TABLE_CARRIERS), _TABLE_CARRIERS, strict=False):
        cycles = _cycles(data_key, math.ceil(len(progress) / least) + 1, most, half)
        wrapped = jnp.pad(cycles, ((0, 0), (_REACH, _REACH)), mode="wrap")
        origin = t.astype(int) * wrapped.shape[1] + _REACH
        samples = sampled_at(wrapped.ravel(), place * cycles.shape[1], origin=origin, reach=_REACH)
        signal = jnp.where(carriers > least, samples, signal)
    return signal, carriers * count * (1 + prefix)


def _cycles(key: PRNGKeyArray, symbols: int, size: int, half: Array) -> Complex[Array, "symbol time"]:
    """The useful time of each symbol, on the carriers from `-half` to `half`."""
    data_key, key = jax.random.split(key)
    modulation, null, pilots, preamble = uniform_draws(key, 4)
    tables = [CONSTELLATIONS[name] / np.std(CONSTELLATIONS[name]) + 0j for name in CARRIER_MODULATIONS]
    points = one_of([np.resize(table, 64) for table in tables], modulation)
    grid = points[jax.random.randint(data_key, (symbols, size), 0, len(points))]
    carrier, symbol = np.fft.fftfreq(size, 1 / size), np.arange(symbols)[:, None]
    known = jnp.sign(grid[0].real)
    grid = jnp.where((pilots < PILOT_SHARE) & (carrier % PILOT_STEP == PILOT_STEP // 2), jnp.sign(grid.real), grid)
    training = jnp.where(symbol < 2, 2 * known * (carrier % 4 == 0), known)
    grid = jnp.where((preamble < PREAMBLE_SHARE) & (symbol < 4), training, grid)
    grid *= (np.abs(carrier) <= half) & ((carrier != 0) | (null >= DC_NULL_SHARE))
    empty = jnp.zeros((symbols, (_OVERSAMPLING - 1) * size))
    return jnp.fft.ifft(jnp.hstack([grid[:, : size // 2], empty, grid[:, size // 2 :]]))
