"""The seven radar pulses of Zhang et al., Table 2. Times are in microseconds and frequencies in megahertz.

A waveform is a phase law and the ranges of its parameters. The generator draws from those ranges, and the Bayes
classifier and the fit integrate over them. To add a class, add a law and a row of `WAVEFORMS`.
"""

import dataclasses
import functools
from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from drsn_jax.dsp.oscillators import cos_turns
from drsn_jax.dsp.power import unit_power
from drsn_jax.errors import InputError, look_up
from drsn_jax.plugins.registry import find
from drsn_jax.signals.codes import BARKER_CODES
from drsn_jax.signals.family import Bernoulli, Parameters, Uniform, draw_labelled

BARKER_13 = BARKER_CODES[-1]
CHIPS = len(BARKER_13)
TOP_FREQUENCY_HZ = 230e6
MAX_PULSE_SAMPLES = 2**16

Phases = Float[Array, "tone time"]


class Clock(NamedTuple):
    """Each sample's time, and the share of the pulse that has passed."""

    t_us: Float[np.ndarray, " time"]
    progress: Float[np.ndarray, " time"]

    @property
    def chip(self) -> Int[np.ndarray, " time"]:
        return np.floor(self.progress * CHIPS + 1e-9).astype(int)


class Waveform(NamedTuple):
    """`law(clock, **parameters)` gives the phase, in turns, of each tone. Each tone starts at a uniform phase."""

    law: Callable[..., Phases]
    ranges: dict[str, Uniform | Bernoulli]


def _namespace(carrier_mhz: Array) -> ModuleType:
    """NumPy for the fit, which gives its own arrays and must compile nothing. JAX for the rest."""
    return np if isinstance(carrier_mhz, np.ndarray) else jnp


def _tone(clock: Clock, carrier_mhz: Array) -> Phases:
    return (carrier_mhz * clock.t_us)[None]


def _sweep(clock: Clock, carrier_mhz: Array, bandwidth_mhz: Array, downward: Array | bool, *, exponent: int) -> Phases:
    """Upward the frequency is `carrier + bandwidth * progress**exponent`; downward it mirrors that in the same band."""
    rise = clock.progress**exponent / (exponent + 1)
    return (clock.t_us * (carrier_mhz + bandwidth_mhz * _namespace(carrier_mhz).where(downward, 1 - rise, rise)))[None]


def _folded_sweep(clock: Clock, carrier_mhz: Array, bandwidth_mhz: Array, downward: Array, *, exponent: int) -> Phases:
    """Another reading of the paper: a down-sweep starts at the carrier and passes through zero frequency."""
    return _sweep(clock, carrier_mhz, bandwidth_mhz * (1 - 2 * downward), False, exponent=exponent)


def _barker_turns(clock: Clock) -> Float[np.ndarray, " time"]:
    return (1 - np.take(BARKER_13, clock.chip)) / 4


def _barker(clock: Clock, carrier_mhz: Array) -> Phases:
    return _tone(clock, carrier_mhz) + _barker_turns(clock)


def _barker_lfm(clock: Clock, carrier_mhz: Array, bandwidth_mhz: Array) -> Phases:
    return _sweep(clock, carrier_mhz, bandwidth_mhz, False, exponent=1) + _barker_turns(clock)


def _frequency_coding(clock: Clock, carrier_mhz: Array, high_mhz: Array, code: Array) -> Phases:
    return _tone(clock, _namespace(carrier_mhz).where(code[clock.chip], high_mhz, carrier_mhz))


def _frequency_diversity(clock: Clock, carrier_mhz: Array, middle_mhz: Array, high_mhz: Array) -> Phases:
    tones = [_tone(clock, frequency) for frequency in (carrier_mhz, middle_mhz, high_mhz)]
    return _namespace(carrier_mhz).concatenate(tones)


_SWEEP_RANGES: dict[str, Uniform | Bernoulli] = {
    "carrier_mhz": Uniform(20, 30),
    "bandwidth_mhz": Uniform(50, 200),
    "downward": Bernoulli(),
}
WAVEFORMS = {
    "barker": Waveform(_barker, {"carrier_mhz": Uniform(10, 30)}),
    "barker_lfm": Waveform(_barker_lfm, {"carrier_mhz": Uniform(10, 30), "bandwidth_mhz": Uniform(100, 200)}),
    "frequency_coding": Waveform(
        _frequency_coding, {"carrier_mhz": Uniform(10, 20), "high_mhz": Uniform(100, 200), "code": Bernoulli((CHIPS,))}
    ),
    "frequency_diversity": Waveform(
        _frequency_diversity,
        {"carrier_mhz": Uniform(10, 20), "middle_mhz": Uniform(50, 60), "high_mhz": Uniform(90, 100)},
    ),
    "lfm": Waveform(functools.partial(_sweep, exponent=1), _SWEEP_RANGES),
    "nlfm": Waveform(functools.partial(_sweep, exponent=2), _SWEEP_RANGES),
    "cw": Waveform(_tone, {"carrier_mhz": Uniform(10, 30)}),
}
_FOLDED = {
    "lfm": Waveform(functools.partial(_folded_sweep, exponent=1), _SWEEP_RANGES),
    "nlfm": Waveform(functools.partial(_folded_sweep, exponent=2), _SWEEP_RANGES),
}
RADAR_CLASSES = ("barker", "barker_lfm", "frequency_coding", "frequency_diversity", "lfm", "nlfm", "cw")  # The paper's.


@dataclasses.dataclass(frozen=True)
class RadarPulses:
    """The paper's pulses: real, with unit power while they last.

    Attributes:
        sample_rate_hz: At least twice the top frequency of 230 MHz.
        duration_s: How long a pulse lasts. Codes and sweeps stretch to fill it.
        length: Samples in a row, zero-filled after the pulse. 0 fits the pulse.
        fold_down_sweeps: Let down-sweeps pass through zero frequency, another reading of the paper.
        classes: The names in `WAVEFORMS` to use, in the order of their labels. One may instead name a user's
            function `waveform(key, t)`, which gives a pulse's samples at the times `t`, in seconds.
    """

    sample_rate_hz: float = 512e6
    duration_s: float = 1e-6
    length: int = 0
    fold_down_sweeps: bool = False
    classes: tuple[str, ...] = RADAR_CLASSES

    usual_snr_db = (-8.0, -6.0, -4.0, -2.0, 0.0, 2.0, 4.0)

    def __post_init__(self) -> None:
        if not self.sample_rate_hz >= 2 * TOP_FREQUENCY_HZ:
            raise InputError(f"Pulses reach 230 MHz and alias at {self.sample_rate_hz:g} Hz; use 460e6 or more.")
        if not CHIPS <= self.sample_rate_hz * self.duration_s <= MAX_PULSE_SAMPLES:
            raise InputError(f"A pulse takes {CHIPS} to {MAX_PULSE_SAMPLES} samples; change its duration or the rate.")
        if self.length and not len(self.clock.t_us) <= self.length <= MAX_PULSE_SAMPLES:
            raise InputError(
                f"A length of {self.length} does not suit a pulse of {len(self.clock.t_us)} samples; "
                f"use {len(self.clock.t_us)} to {MAX_PULSE_SAMPLES}, or change the duration."
            )

    @property
    def clock(self) -> Clock:
        index = np.arange(round(self.sample_rate_hz * self.duration_s))
        return Clock(index * 1e6 / self.sample_rate_hz, index / len(index))

    def waveform(self, name: str) -> Waveform:
        return look_up(WAVEFORMS | _FOLDED if self.fold_down_sweeps else WAVEFORMS, name, "pulse class")

    def draw(self, key: PRNGKeyArray, name: str) -> tuple[Float[Array, " time"], Parameters]:
        """One pulse of the class `name`, and its true parameters."""
        if callable(own := find(WAVEFORMS, name, "pulse class")):
            pulse = unit_power(jnp.real(own(key, jnp.asarray(self.clock.t_us * 1e-6))) * 1.0)
            return jnp.pad(pulse, (0, max(self.length - len(pulse), 0))), {}
        law, ranges = self.waveform(name)
        phase_key, *keys = jax.random.split(key, 1 + len(ranges))
        parameters = {field: ranges[field].draw(field_key) for field, field_key in zip(ranges, keys, strict=True)}
        turns = law(self.clock, **parameters)
        start = jax.random.uniform(phase_key, (len(turns), 1))
        pulse = unit_power(sum(cos_turns(turns + start), jnp.zeros(())))
        return jnp.pad(pulse, (0, max(self.length - len(pulse), 0))), parameters | {"phase_turns": start[0, 0]}


def radar_pulses(
    key: PRNGKeyArray,
    labels: Int[ArrayLike, "*batch"],
    *,
    sample_rate_hz: float = 512e6,
    duration_s: float = 1e-6,
    length: int = 0,
) -> Float[Array, "*batch time"]:
    """One clean pulse for each label, an index into `RADAR_CLASSES`. The settings are those of `RadarPulses`."""
    return draw_labelled(key, RadarPulses(sample_rate_hz, duration_s, length), labels)
