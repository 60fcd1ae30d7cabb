"""A random link from a transmitter to a recording: how the signal is cut and tuned, and its impairments in order."""

import zlib
from collections.abc import Collection, Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from drsn_jax.dsp.power import unit_power
from drsn_jax.signals import receiver
from drsn_jax.signals.channel import carrier_offset
from drsn_jax.signals.draws import choose_variant, select_variant, sometimes, uniform, uniform_draws
from drsn_jax.signals.impairments import AFTER_NOISE, BEFORE_NOISE, Impairment, Link
from drsn_jax.signals.modulators import Baseband

# The link's own switches. Without them a signal is cut exactly, complex, and at zero frequency.
_OWN = ("miscut", "clock_error", "carrier", "real_recording")
IMPAIRMENTS = (*(each.__name__ for each in BEFORE_NOISE), *_OWN, *(each.__name__ for each in AFTER_NOISE))

DIRECT_SHARE = 0.12  # Of the signals meet nothing before the noise, as a simulation's do.
CUT_ODDS = {"loose": 0.32, "boxed": 0.2, "tight": 0.3, "exact": 0.18}
# On each side, in lengths of the signal.
LOOSE_MARGIN, BOXED_MARGIN, TIGHT_MARGIN = (0.0, 2.0), (0.02, 0.1), (-0.02, 0.03)
MOST_CLOCK_ERROR = 1e-3
REAL_SHARE, WIDEST_REAL = 0.35, 0.46  # Of the signals that fit in half the band.
TUNED_SHARE = 0.25  # Of complex recordings have the signal near zero frequency.
MISTUNED_SHARE, MOST_TUNING_ERROR = 0.6, 0.2  # In bandwidths.
LOW_CARRIER_SHARE, LOWEST_CARRIER = 0.5, 0.45  # Of real recordings, as with audio tones; in bandwidths.
CHANNELISED_SHARE = 0.35

_STEADY_MEAN = 0.995  # Of a signal of unit power.
_LEAST_OFFSET_CYCLES, _LEAST_REAL_CYCLES = 2, 4  # Of the carrier, in the signal's duration.


def arrive(
    key: PRNGKeyArray,
    clean: Baseband,
    samples: Array,
    bandwidth: Array,
    is_video: Array | bool = False,
    impairments: Collection[str] = IMPAIRMENTS,
) -> tuple[Baseband, Link]:
    """All that comes before the noise. The signal keeps unit power while it lasts.

    `is_video` says that `clean` is real, and is to be recorded as it is, with no carrier.
    """
    air_key, cut_key, tune_key, key = jax.random.split(key, 4)
    direct, clock, phase, channelised = uniform_draws(key, 4)
    index = jnp.arange(len(clean))
    margins = _margins(cut_key, samples, len(clean)) * ("miscut" in impairments)
    mean = jnp.abs(clean.mean(where=index < samples))
    # A steady level at zero frequency is a receiver's offset, so a tone whose edges are cut off keeps away from there.
    is_steady = (mean > _STEADY_MEAN) & (margins.max() < TIGHT_MARGIN[1] * samples)
    carrier, error, is_real = _tuning(tune_key, samples, bandwidth, is_steady, impairments)
    is_video = jnp.logical_and(is_video, "real_recording" in impairments)
    link = Link(
        samples=samples,
        bandwidth=bandwidth,
        recorded=index < samples + margins.sum(),
        carrier=carrier * ~is_video,
        tuning_error=error,
        is_real=is_real | is_video,
        is_empty=~clean.any(),
        is_channelised=(channelised < CHANNELISED_SHARE) & ~is_video & ("channeliser" in impairments),
    )
    signal = jnp.where(direct < DIRECT_SHARE, clean, _apply(air_key, BEFORE_NOISE, impairments, clean, link))
    clock_error = uniform(-MOST_CLOCK_ERROR, MOST_CLOCK_ERROR, clock) * ("clock_error" in impairments)
    signal = receiver.miscut(unit_power(signal, index < samples), margins[0], clock_error)
    # Taking the real part halves the power of the noise, and of any signal but one that is real already.
    tuned = carrier_offset(signal, link.carrier, phase * ("carrier" in impairments))
    return jnp.where(is_video, signal * 0.5**0.5, tuned) * link.recorded, link


def record(key: PRNGKeyArray, noisy: Baseband, link: Link, impairments: Collection[str] = IMPAIRMENTS) -> Baseband:
    """All that comes after the noise. A real recording has no imaginary part, unless it has been channelised."""
    signal = _apply(key, AFTER_NOISE, impairments, noisy, link)
    return jnp.where(link.is_real & ~link.is_channelised, signal.real, signal) * link.recorded


def _apply(
    key: PRNGKeyArray, chain: Sequence[Impairment], switched_on: Collection[str], signal: Baseband, link: Link
) -> Baseband:
    """Each impairment's key comes from its name, so that switching one off leaves the others as they were."""
    for impairment in chain:
        if impairment.__name__ in switched_on:
            signal = impairment(jax.random.fold_in(key, zlib.crc32(impairment.__name__.encode())), signal, link)
    return signal


def _margins(key: PRNGKeyArray, samples: Array, length: int) -> Array:
    """The samples kept before and after the signal, in a row of `length`. A negative margin cuts into the signal."""
    draws = uniform_draws(key, 3)
    margins = samples * select_variant(
        choose_variant(CUT_ODDS, draws[0]),
        loose=uniform(*LOOSE_MARGIN, draws[1:] ** 3),
        boxed=uniform(*BOXED_MARGIN, draws[1:]),
        tight=uniform(*TIGHT_MARGIN, draws[1:]),
        exact=0,
    )
    return margins * jnp.minimum((length - samples) / jnp.maximum(margins.sum(), 1e-3), 1)


def _tuning(
    key: PRNGKeyArray, samples: Array, bandwidth: Array, is_steady: Array, impairments: Collection[str]
) -> tuple[Array, Array, Array]:
    """The carrier, the tuning error, and whether the recording is real."""
    real, kind, place, mistuning, side = uniform_draws(key, 5)
    has_carrier = "carrier" in impairments
    is_real = (real < REAL_SHARE) & (bandwidth < WIDEST_REAL) & has_carrier & ("real_recording" in impairments)
    error = is_steady * _LEAST_OFFSET_CYCLES / samples
    error += MOST_TUNING_ERROR * bandwidth * sometimes(MISTUNED_SHARE, mistuning)
    error *= jnp.sign(side - 0.5) * has_carrier
    anywhere = jnp.maximum(1 - bandwidth, 0) * (place - 0.5) * has_carrier
    lowest = jnp.maximum(LOWEST_CARRIER * bandwidth, _LEAST_REAL_CYCLES / samples)
    positive = uniform(lowest, 0.5 - lowest, place ** jnp.where(kind < LOW_CARRIER_SHARE, 3, 1))
    return jnp.select([is_real, kind < TUNED_SHARE], [positive, error], anywhere), error, is_real
