"""The eleven modulations of our reading of Gao: I/Q records at 8 kHz."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Int, PRNGKeyArray

from drsn_jax.dsp.oscillators import phasor
from drsn_jax.dsp.power import unit_power
from drsn_jax.errors import InputError, look_up
from drsn_jax.signals import modulators
from drsn_jax.signals.channel import carrier_offset, rician_fading
from drsn_jax.signals.constellations import CONSTELLATIONS, FSK_TONES
from drsn_jax.signals.family import Parameters, Uniform, draw_labelled, draw_parameters
from drsn_jax.signals.modulators import PULSE_REACH, Baseband, Message, Time

MODULATION_CLASSES = ("ook", "ask4", "bpsk", "qpsk", "psk8", "qam16", "fsk2", "fsk4", "am_dsb", "am_ssb", "fm")
MAX_RECORD_SAMPLES = 2**18

SHORTEST_SYMBOL, LONGEST_SYMBOL = 4, 16


@dataclasses.dataclass(frozen=True)
class Modulations:
    """Records of unit power, with a random symbol rate, timing, phase, carrier offset and fading.

    Attributes:
        length: Samples in a record. Seven levels of db9 need 2,176.
        offset_hz: The most that the carrier is off.
        rician_k_db, doppler_hz: The fading's K factor, and the most Doppler spread.
    """

    sample_rate_hz: float = 8000.0
    length: int = 4096
    offset_hz: float = 5.0
    rician_k_db: float = 10.0
    doppler_hz: float = 2.0
    classes: tuple[str, ...] = MODULATION_CLASSES

    duration_s = None
    usual_snr_db = tuple(map(float, range(-10, 21, 2)))

    def __post_init__(self) -> None:
        if not LONGEST_SYMBOL <= self.length <= MAX_RECORD_SAMPLES or not self.sample_rate_hz > 0:
            raise InputError(f"A record needs {LONGEST_SYMBOL} to {MAX_RECORD_SAMPLES} samples, at a rate above zero.")

    def draw(self, key: PRNGKeyArray, name: str) -> tuple[Baseband, Parameters]:
        """One record of the class `name`, and its true parameters."""
        link_key, source_key, fading_key = jax.random.split(key, 3)
        ranges = {
            "samples_per_symbol": Uniform(SHORTEST_SYMBOL, LONGEST_SYMBOL),
            "timing_symbols": Uniform(PULSE_REACH, PULSE_REACH + 1),
            "phase_turns": Uniform(0, 1),
            "offset_hz": Uniform(-self.offset_hz, self.offset_hz),
            "doppler_hz": Uniform(0, self.doppler_hz),
        }
        link = draw_parameters(link_key, ranges)
        t = modulators.symbol_time(self.length, link["samples_per_symbol"], link["timing_symbols"])
        signal, source = modulate(source_key, name, t, self.length // SHORTEST_SYMBOL + 2 * PULSE_REACH + 2)
        signal = carrier_offset(signal, link["offset_hz"] / self.sample_rate_hz, link["phase_turns"])
        signal = rician_fading(fading_key, signal, self.rician_k_db, link["doppler_hz"] / self.sample_rate_hz)
        return unit_power(signal), link | source


def modulate(key: PRNGKeyArray, name: str, t: Time, symbol_count: int) -> tuple[Baseband, Parameters]:
    """Random symbols or a random message under the modulation `name`, at times `t` in symbols."""
    look_up(dict.fromkeys(MODULATION_CLASSES), name, "modulation")
    content_key, setting_key = jax.random.split(key)
    if name in CONSTELLATIONS:
        symbols = jax.random.randint(content_key, (symbol_count,), 0, len(CONSTELLATIONS[name]))
        roll_off = Uniform(0.25, 0.5).draw(setting_key)
        pulse = functools.partial(modulators.root_raised_cosine, roll_off=roll_off)
        signal = modulators.linear(jnp.asarray(CONSTELLATIONS[name])[symbols], t, pulse)
        return signal, {"symbols": symbols, "roll_off": roll_off}
    if name in FSK_TONES:
        symbols = jax.random.randint(content_key, (symbol_count,), 0, FSK_TONES[name])
        spacing = Uniform(0.5, 1).draw(setting_key)
        signal = phasor(modulators.fsk_turns(spacing * (symbols - (FSK_TONES[name] - 1) / 2), t))
        return signal, {"symbols": symbols, "modulation_index": spacing}
    message = Message.draw(content_key)
    tones = {f"message_{field}": values[:, 0] for field, values in message._asdict().items()}
    if name == "am_dsb":
        depth = Uniform(0.5, 1).draw(setting_key)
        return modulators.am_dsb(message.analytic(t).real, depth), tones | {"depth": depth}
    if name == "am_ssb":
        upper = jax.random.bernoulli(setting_key)
        return modulators.am_ssb(message, t, upper), tones | {"upper": upper}
    deviation = Uniform(0.2, 0.5).draw(setting_key)
    return modulators.fm(message, t, deviation), tones | {"deviation": deviation}


def modulated_records(
    key: PRNGKeyArray, labels: Int[ArrayLike, "*batch"], *, length: int = 4096
) -> Complex[Array, "*batch time"]:
    """One record, faded but free of additive noise, for each label, an index into `MODULATION_CLASSES`."""
    return draw_labelled(key, Modulations(length=length), labels)
