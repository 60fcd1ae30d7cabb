"""Frequency sweeps: single pulses, a continuous radar's train, and chirp spread spectrum."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from drsn_jax.dsp.oscillators import phasor
from drsn_jax.signals import codes
from drsn_jax.signals.draws import choose_variant, log_uniform, one_of, select_variant, sometimes, uniform_draws
from drsn_jax.signals.modulators import Time
from drsn_jax.signals.waveforms.interface import SWEEP_ROOM, Drawn, Product

LEAST_LFM_PRODUCT, LEAST_NLFM_PRODUCT = 8, 24
FMCW_SWEEPS, CSS_SWEEPS = (2, 100), (4, 100)
LEAST_SWEEP_PRODUCT = 14
WHOLE_SWEEPS_SHARE = 0.5  # The rest start and end in the middle of a sweep.
FMCW_ODDS = {"sawtooth": 0.5, "triangle": 0.3, "flyback": 0.1, "blanked": 0.1}
LONGEST_RETURN = 0.25  # The share of a period that a flyback or a blank takes.
CSS_ODDS = {"shifted": 0.8, "up_or_down": 0.2}
PREAMBLE_SHARE, LONGEST_PREAMBLE = 0.5, 12  # In sweeps, and at most half of the burst.
DOWN_SWEEPS = 2  # End a preamble, as in LoRa.


def lfm(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    product = log_uniform(LEAST_LFM_PRODUCT, SWEEP_ROOM * max_time_bandwidth, uniform_draws(key, 1)[0])
    return phasor(codes.t4(progress, product)), product


def nlfm(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    size, law, shape = uniform_draws(key, 3)
    product = log_uniform(LEAST_NLFM_PRODUCT, SWEEP_ROOM * max_time_bandwidth, size)
    return phasor(product * one_of(codes.nlfm_turns(progress, shape), law)), product


def _sweep_clock(
    draws: Array, progress: Time, max_time_bandwidth: Product, sweeps: tuple[int, int]
) -> tuple[Array, Time, Array, Product]:
    """Each sample's sweep and its place in it from 0 to 1, the number of sweeps, and one sweep's product."""
    many, size, start = draws
    room = SWEEP_ROOM * max_time_bandwidth
    count = jnp.floor(log_uniform(sweeps[0], jnp.minimum(room / LEAST_SWEEP_PRODUCT, sweeps[1]), many))
    t = progress * count + sometimes(1 - WHOLE_SWEEPS_SHARE, start)
    return t.astype(int), t % 1, count, log_uniform(LEAST_SWEEP_PRODUCT, room / count, jnp.sqrt(size))


def _swept(frequency: Time, progress: Time, product: Product) -> Drawn:
    """`frequency` runs from 0 to 1 across the band."""
    return phasor(jnp.cumsum(frequency - 0.5) * product * (progress[1] - progress[0])), product


def fmcw(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    """Equal sweeps, one after another."""
    draws = uniform_draws(key, 5)
    sweep, place, count, product = _sweep_clock(draws[:3], progress, max_time_bandwidth, FMCW_SWEEPS)
    shape, back = choose_variant(FMCW_ODDS, draws[3]), LONGEST_RETURN * (1 - draws[4])
    ramp = jnp.minimum(place / (1 - back), (1 - place) / back)
    triangle = jnp.where(sweep % 2, 1 - place, place)
    frequency = select_variant(shape, sawtooth=place, triangle=triangle, flyback=ramp, blanked=ramp)
    signal, product = _swept(frequency, progress, count * product)
    return signal * ~(shape["blanked"] & (place > 1 - back)), product


def css(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    """Sweeps that carry data in a cyclic shift, as LoRa's do, or in their direction."""
    data_key, key = jax.random.split(key)
    draws = uniform_draws(key, 5)
    sweep, place, count, product = _sweep_clock(draws[:3], progress, max_time_bandwidth, CSS_SWEEPS)
    data = uniform_draws(data_key, CSS_SWEEPS[1] + 1)[sweep]
    preamble = jnp.floor(jnp.minimum(count / 2, LONGEST_PREAMBLE) * sometimes(PREAMBLE_SHARE, draws[3]) ** 0.5)
    is_down = (preamble > DOWN_SWEEPS) & (sweep >= preamble) & (sweep < preamble + DOWN_SWEEPS)
    frequency = select_variant(
        choose_variant(CSS_ODDS, draws[4]),
        shifted=jnp.where(is_down, 1 - place, (place + data * (sweep >= preamble)) % 1),
        up_or_down=jnp.where(data < 0.5, place, 1 - place),
    )
    return _swept(frequency, progress, count * product)
