"""Crowded captures: many emitters, each on its own frequency, through a receiver. The noise has unit power."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, PRNGKeyArray

from drsn_jax._runtime.fft_jit import jit_with_ffts
from drsn_jax.dsp.power import unit_power
from drsn_jax.errors import InputError, look_up
from drsn_jax.signals import receiver
from drsn_jax.signals.channel import carrier_offset
from drsn_jax.signals.noise import stationary_noise
from drsn_jax.signals.waveforms.catalogue import PULSE_WAVEFORMS, WAVEFORMS

CLASSES = ("lfm", "barker", "costas", "frank", "cw", "nlfm", "bpsk", "qpsk", "qam16", "fsk2", "fsk4", "ook", "fm")
MAX_SCENE_SAMPLES, MAX_EMITTERS, MAX_SNR_DB = 2**24, 32, 100

PULSE_SAMPLES, BURST_SAMPLES = (512, 2048), (4096, 16384)
PULSE_INTERVAL = (4.0, 16.0)  # In lengths of the pulse.
BURST_PAUSE = (0.2, 2.0)  # In lengths of the burst.
USED_BAND = 0.9  # The emitters share this much of the sampled band, in equal slots.
SLOT_FILL = 0.6  # The widest main lobe, as a share of its slot.
LEAST_CYCLES = 16  # A plain pulse has hardly a band of its own, so its SNR counts this many cycles of its length.


@dataclasses.dataclass(frozen=True)
class Receiver:
    """By default it is ideal. Each impairment has a setting of its own.

    Attributes:
        tilt_db, droop_db: How much the top of the passband gains over the bottom, and how much both ends lose.
        image_db: The level of each signal's mirror image, from I/Q imbalance.
        dc_offset: Over the noise's amplitude.
        headroom_db: From the recording's mean power to full scale, where I and Q clip.
        bits: Of the converter.
    """

    tilt_db: float = 0.0
    droop_db: float = 0.0
    image_db: float | None = None
    dc_offset: complex = 0j
    headroom_db: float = 40.0
    bits: int | None = None

    def __call__(self, signal: Complex[Array, " time"]) -> Complex[Array, " time"]:
        if self.tilt_db or self.droop_db:
            signal = receiver.uneven_passband(signal, self.tilt_db, self.droop_db)
        if self.image_db is not None:
            signal += 10 ** (self.image_db / 20) * signal.conj()
        signal += self.dc_offset
        if self.bits is None:
            return signal
        return receiver.digitised(signal, jnp.std(signal) * 10 ** (self.headroom_db / 20), self.bits)


EIGHT_BIT_RECEIVER = Receiver(tilt_db=6, droop_db=3, image_db=-40, dc_offset=2 - 1j, headroom_db=10, bits=8)

RECEIVERS = {"ideal": Receiver(), "eight_bit": EIGHT_BIT_RECEIVER}


class Emission(NamedTuple):
    """One pulse or burst of a scene. Frequencies are in cycles per sample, and the SNR counts the signal's own band."""

    start: int
    stop: int
    label: str
    centre_cycles: float
    bandwidth_cycles: float
    snr_db: float
    emitter: int


class Scene(NamedTuple):
    samples: Complex[Array, " time"]
    emissions: list[Emission]


def draw_scene(
    key: PRNGKeyArray,
    *,
    length: int = 2**17,
    emitters: int = 6,
    classes: tuple[str, ...] = CLASSES,
    snr_db: tuple[float, float] = (15.0, 30.0),
    noise: str = "gaussian",
    receiver: Receiver = Receiver(),
) -> Scene:
    """Radars repeat one pulse at a fixed interval. Radios send bursts of one waveform, with random pauses.

    The same key gives the same scene. It cannot be traced, since the number of signals depends on it.
    """
    if not BURST_SAMPLES[1] < length <= MAX_SCENE_SAMPLES or not 1 <= emitters <= MAX_EMITTERS:
        raise InputError(
            f"A scene has {BURST_SAMPLES[1] + 1:,} to {MAX_SCENE_SAMPLES:,} samples and 1 to {MAX_EMITTERS} emitters."
        )
    if not all(-MAX_SNR_DB <= each <= MAX_SNR_DB for each in snr_db):
        raise InputError(f"A scene's `snr_db` must lie from -{MAX_SNR_DB} to {MAX_SNR_DB}.")
    class_key, noise_key, *keys = jax.random.split(key, 2 + emitters)
    names = [classes[k % len(classes)] for k in jax.random.permutation(class_key, max(len(classes), emitters)).tolist()]
    clean, emissions, slot = np.zeros(length, np.complex64), [], USED_BAND / emitters
    for number, (name, emitter_key) in enumerate(zip(names, keys, strict=False)):
        waveform_key, setting_key, pause_key = jax.random.split(emitter_key, 3)
        size, level, place, interval, delay = jax.random.uniform(setting_key, (5,)).tolist()
        is_radar = name in PULSE_WAVEFORMS
        shortest, longest = PULSE_SAMPLES if is_radar else BURST_SAMPLES
        samples, snr = round(shortest * (longest / shortest) ** size), float(np.interp(level, (0, 1), snr_db))
        signal, width, centre = _emitted(waveform_key, name, longest, samples, slot, place, number - (emitters - 1) / 2)
        signal = np.asarray(signal)[:samples] * np.float32(np.sqrt(10 ** (snr / 10) * float(width)))
        pauses, turns = np.asarray(jax.random.uniform(pause_key, (2, length // shortest)))
        pauses = (
            np.interp(interval + 0 * pauses, (0, 1), PULSE_INTERVAL) - 1
            if is_radar
            else np.interp(pauses, (0, 1), BURST_PAUSE)
        )
        steps = np.round(samples * (1 + pauses)).astype(int)
        starts = min(round(delay * steps[0]), length - samples) + np.cumsum(steps) - steps[0]
        for start, turn in zip(starts[starts + samples <= length].tolist(), turns, strict=False):
            clean[start : start + samples] += signal * np.exp(2j * np.pi * turn)
            emissions.append(Emission(start, start + samples, name, float(centre), float(width), snr, number))
    return Scene(_received(noise_key, clean, noise, receiver), sorted(emissions))


@jit_with_ffts(static_argnames=("name", "longest"))
def _emitted(
    key: PRNGKeyArray, name: str, longest: int, samples: int, slot: float, place: float, slots_from_centre: float
) -> tuple[Complex[Array, " time"], Array, Array]:
    """A signal of unit power on a carrier in its slot, its width, and that carrier."""
    index = jnp.arange(longest)
    progress = jnp.minimum((index + 0.5) / samples, 1 - 1e-6)
    signal, product = look_up(WAVEFORMS, name, "class")(key, progress, jnp.asarray(SLOT_FILL * slot * samples))
    width = jnp.maximum(product, LEAST_CYCLES) / samples
    centre = slots_from_centre * slot + (place - 0.5) * jnp.maximum(SLOT_FILL * slot - width, 0)
    return carrier_offset(unit_power(signal * (index < samples), index < samples), centre), width, centre


@jit_with_ffts(static_argnames=("noise", "receiver"))
def _received(key: PRNGKeyArray, clean: Complex[Array, " time"], noise: str, receiver: Receiver) -> Array:
    return receiver(clean + stationary_noise(key, jnp.zeros_like(clean), noise))
