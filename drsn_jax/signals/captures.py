"""Every radar class and modulation as a receiver records it: at any carrier, rate and length, tightly cut or not."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from drsn_jax.dsp.power import unit_power
from drsn_jax.errors import InputError, look_up
from drsn_jax.signals import link
from drsn_jax.signals.draws import log_uniform
from drsn_jax.signals.family import AddNoise, Parameters, Signals
from drsn_jax.signals.modulators import Baseband
from drsn_jax.signals.waveforms.catalogue import PULSE_WAVEFORMS, WAVEFORMS

WIDEST_BAND = 0.6  # In cycles per sample.
VARIANT_SHARE = 0.3  # Of the signals are conjugated, and as many are reversed.
# How often a waveform that is real is recorded as it is, with no carrier. BPSK that was would be `nrz`.
VIDEO_SHARE = dict.fromkeys(PULSE_WAVEFORMS, 0.05) | {"nrz": 1.0, "unknown": 1.0}
MIN_CAPTURE_SAMPLES, MAX_CAPTURE_SAMPLES = 128, 2**16

_ROUNDING, _UNIPOLAR_MEAN = 1e-3, 0.5


@dataclasses.dataclass(frozen=True)
class Captures:
    """Complex rows that end in zeros. A real recording is one with no imaginary part.

    Attributes:
        shortest, length: The fewest and the most samples in a signal. Bursts lean toward the most.
        impairments: Those that are switched on, from `link.IMPAIRMENTS`. Each strikes at a random strength.
    """

    shortest: int = MIN_CAPTURE_SAMPLES
    length: int = 4096
    classes: tuple[str, ...] = tuple(WAVEFORMS)
    impairments: tuple[str, ...] = link.IMPAIRMENTS

    sample_rate_hz = duration_s = None
    usual_snr_db = (-10.0, -8.0, -6.0, -4.0, -2.0, 0.0, 2.0, 4.0, 6.0, 8.0, 10.0, 15.0, 20.0)

    def __post_init__(self) -> None:
        if not MIN_CAPTURE_SAMPLES <= self.shortest <= self.length <= MAX_CAPTURE_SAMPLES:
            raise InputError(
                f"Captures need {MIN_CAPTURE_SAMPLES} <= signals.shortest <= signals.length <= {MAX_CAPTURE_SAMPLES}."
            )
        for name in self.impairments:
            look_up(dict.fromkeys(link.IMPAIRMENTS), name, "impairment")

    def draw(self, key: PRNGKeyArray, name: str) -> tuple[Baseband, Parameters]:
        """One clean signal at baseband, with unit power while it lasts, and its true parameters."""
        waveform_key, key = jax.random.split(key)
        size, reverse, conjugate, video = jax.random.uniform(key, (4,))
        size = size if name in PULSE_WAVEFORMS else jnp.sqrt(size)
        samples, index = jnp.round(log_uniform(self.shortest, self.length, size)), jnp.arange(self.length)
        # Past its end, the waveform would run out of its range.
        progress = jnp.minimum((index + 0.5) / samples, 1 - 1e-6)
        signal, product = look_up(WAVEFORMS, name, "class")(waveform_key, progress, WIDEST_BAND * samples)
        signal = jnp.where(reverse < VARIANT_SHARE, signal[jnp.maximum(samples.astype(int) - 1 - index, 0)], signal)
        signal = jnp.where(conjugate < VARIANT_SHARE, signal.conj(), signal) * (index < samples)
        signal = unit_power(signal, index < samples)
        truth = {
            "samples": samples,
            "bandwidth_cycles": jnp.minimum(product / samples, 1),
            "reversed": reverse < VARIANT_SHARE,
            "conjugated": conjugate < VARIANT_SHARE,
            "video": (video < VIDEO_SHARE.get(name, 0)) & _is_bipolar(signal, index < samples),
        }
        return signal, truth

    def receive(self, key: PRNGKeyArray, clean: Signals, truth: Parameters, add_noise: AddNoise) -> Signals:
        """Each signal through a link of its own. The SNR counts the whole sampled band, while the signal lasts."""
        rows = clean.reshape(-1, self.length)
        send_keys, record_keys = jax.random.split(key, (2, len(rows)))
        facts = (truth[name].ravel() for name in ("samples", "bandwidth_cycles", "video"))
        sent, links = jax.vmap(functools.partial(link.arrive, impairments=self.impairments))(send_keys, rows, *facts)
        noisy = add_noise(sent.reshape(clean.shape), links.recorded.reshape(clean.shape)).reshape(rows.shape)
        record = functools.partial(link.record, impairments=self.impairments)
        return jax.vmap(record)(record_keys, noisy, links).reshape(clean.shape)


def _is_bipolar(signal: Baseband, inside: Array) -> Array:
    """Whether a signal of unit power is real, and mostly not a steady level."""
    return (
        signal.any() & (jnp.abs(signal.imag).max() < _ROUNDING) & (jnp.abs(signal.mean(where=inside)) < _UNIPOLAR_MEAN)
    )
