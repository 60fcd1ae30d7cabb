"""Every radar class and modulation as a receiver records it: at any carrier, rate and length, tightly cut or not."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from drsn_jax.dsp.power import unit_power
from drsn_jax.errors import InputError, look_up
from drsn_jax.signals import link
from drsn_jax.signals.bursts import BURST_WAVEFORMS
from drsn_jax.signals.coded_pulses import PULSE_WAVEFORMS
from drsn_jax.signals.draws import log_uniform
from drsn_jax.signals.family import AddNoise, Parameters, Signals
from drsn_jax.signals.modulators import Baseband

LAWS = PULSE_WAVEFORMS | BURST_WAVEFORMS
WIDEST_BAND = 0.6  # In cycles per sample.
VARIANT_SHARE = 0.3  # Of the signals are conjugated, and as many are reversed.
MAX_CAPTURE_SAMPLES = 2**16


@dataclasses.dataclass(frozen=True)
class Captures:
    """Complex rows that end in zeros. A real recording is one with no imaginary part.

    Attributes:
        shortest, length: A signal's samples are from the first to the second. Bursts lean toward the second.
    """

    shortest: int = 128
    length: int = 4096
    classes: tuple[str, ...] = tuple(LAWS)

    sample_rate_hz = duration_s = None
    usual_snr_db = (-10.0, -8.0, -6.0, -4.0, -2.0, 0.0, 2.0, 4.0, 6.0, 8.0, 10.0, 15.0, 20.0)

    def __post_init__(self) -> None:
        if not 128 <= self.shortest <= self.length <= MAX_CAPTURE_SAMPLES:
            raise InputError(f"Captures need 128 <= signals.shortest <= signals.length <= {MAX_CAPTURE_SAMPLES}.")

    def draw(self, key: PRNGKeyArray, name: str) -> tuple[Baseband, Parameters]:
        """One clean signal at baseband, with unit power while it lasts, and its true parameters."""
        law_key, key = jax.random.split(key)
        size, reverse, conjugate = jax.random.uniform(key, (3,))
        size = size if name in PULSE_WAVEFORMS else jnp.sqrt(size)
        samples, index = jnp.round(log_uniform(self.shortest, self.length, size)), jnp.arange(self.length)
        # Past its end, the law would run out of its range.
        progress = jnp.minimum((index + 0.5) / samples, 1 - 1e-6)
        signal, product = look_up(LAWS, name, "class")(law_key, progress, WIDEST_BAND * samples)
        signal = jnp.where(reverse < VARIANT_SHARE, signal[jnp.maximum(samples.astype(int) - 1 - index, 0)], signal)
        signal = jnp.where(conjugate < VARIANT_SHARE, signal.conj(), signal) * (index < samples)
        truth = {
            "samples": samples,
            "bandwidth_cycles": jnp.minimum(product / samples, 1),
            "reversed": reverse < VARIANT_SHARE,
            "conjugated": conjugate < VARIANT_SHARE,
        }
        return unit_power(signal, index < samples), truth

    def receive(self, key: PRNGKeyArray, clean: Signals, truth: Parameters, add_noise: AddNoise) -> Signals:
        """Each signal through a link of its own. The SNR counts the whole sampled band, while the signal lasts."""
        rows = clean.reshape(-1, self.length)
        send_keys, record_keys = jax.random.split(key, (2, len(rows)))
        sent = jax.vmap(link.arrive)(send_keys, rows, truth["samples"].ravel(), truth["bandwidth_cycles"].ravel())
        noisy = add_noise(sent.signal.reshape(clean.shape), sent.recorded.reshape(clean.shape))
        return jax.vmap(link.record)(record_keys, sent._replace(signal=noisy.reshape(rows.shape))).reshape(clean.shape)
