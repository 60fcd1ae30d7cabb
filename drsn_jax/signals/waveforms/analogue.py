"""AM and FM of tones, of a voice's harmonics or of noise. A message reaches half a cycle for each unit of time."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from drsn_jax.dsp.oscillators import cos_turns, phasor
from drsn_jax.dsp.power import unit_power
from drsn_jax.signals import modulators
from drsn_jax.signals.draws import log_uniform, sometimes, uniform, uniform_draws
from drsn_jax.signals.modulators import MESSAGE_BAND, Baseband, Message, Time
from drsn_jax.signals.waveforms.interface import Drawn, Product, WaveformFn
from drsn_jax.signals.waveforms.symbols import LEAST_SYMBOLS, symbol_count

MOST_TONES = 32
LEAST_SSB_TONES = 5  # Fewer would be `cw` or `frequency_diversity`.
LEAST_DSB_SC_TONES = 2
VOICED_SHARE = 0.3
NOISE_SHARE = 0.35  # Except in a single sideband, which would be band-limited noise.
SWELL_SHARE, MOST_SWELL = 0.5, 0.8  # In nepers, for each of three slow waves.
GLIDE_SHARE, MOST_GLIDE = 0.5, 0.15  # As a share of the pitch.
SYLLABLE_RATE = (0.002, 0.03)
AM_DEPTH = (0.3, 1.0)
OVERMODULATED_SHARE, MOST_OVERMODULATION = 0.12, 3.0  # The factor on the depth, as with a reduced carrier.
FM_DEVIATION = (0.1, 3.0)  # The root mean square.


def _tones(key: PRNGKeyArray, least: int) -> Message:
    """Random tones or a voice's harmonics, weaker toward the top."""
    tone_key, key = jax.random.split(key)
    frequency, phase, size = jax.random.uniform(tone_key, (3, MOST_TONES, 1))
    many, voiced, tilt = uniform_draws(key, 3)
    count, rank = jnp.round(log_uniform(least, MOST_TONES, jnp.sqrt(many))), jnp.arange(MOST_TONES)[:, None]
    frequency = jnp.where(voiced < VOICED_SHARE, rank + 1, uniform(*MESSAGE_BAND, frequency))
    frequency *= MESSAGE_BAND[1] / frequency.max(where=rank < count, initial=0)
    size = jnp.where(rank < count, uniform(0.1, 1.1, size) * frequency**-tilt, 0)
    return Message(frequency, phase, size * jax.lax.rsqrt(jnp.sum(size**2) / 2))


def _noise(key: PRNGKeyArray, t: Time) -> Baseband:
    """Gaussian noise in the message's band, as an analytic signal. It is flat, or falls with frequency."""
    noise_key, key = jax.random.split(key)
    tilt, lowest = sometimes(0.5, uniform_draws(key, 2))
    frequency = jnp.arange(1, len(t) + 1) / len(t) / (t[1] - t[0])
    inside = (frequency > MESSAGE_BAND[0] * lowest) & (frequency < MESSAGE_BAND[1])
    gain = inside * (frequency + MESSAGE_BAND[0]) ** -tilt
    return 2**0.5 * unit_power(jnp.fft.ifft(jnp.roll(jax.random.normal(noise_key, t.shape, jnp.complex64) * gain, 1)))


def _audio(key: PRNGKeyArray, t: Time, least_tones: int = 1, noise_share: float = NOISE_SHARE) -> Baseband:
    """An analytic message, which may swell and fade, and glide in pitch, as speech does."""
    tone_key, noise_key, key = jax.random.split(key, 3)
    draws = uniform_draws(key, 9)
    rates, (swell, glide, noisy) = log_uniform(*SYLLABLE_RATE, draws[:3]), draws[6:]
    waves = cos_turns(rates[:, None] * t + draws[3:6, None])
    late = MOST_GLIDE * sometimes(GLIDE_SHARE, glide) * waves[0] / (2 * jnp.pi * rates[0])
    audio = jnp.where(noisy < noise_share, _noise(noise_key, t), _tones(tone_key, least_tones).analytic(t + late))
    return audio * jnp.exp(MOST_SWELL * sometimes(SWELL_SHARE, swell) * waves.sum(axis=0))


def _duration(key: PRNGKeyArray, most: Array) -> Array:
    return symbol_count(most, jax.random.uniform(key))


def am_dsb(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    audio_key, size_key, key = jax.random.split(key, 3)
    depth, excess = uniform_draws(key, 2)
    units = _duration(size_key, max_time_bandwidth)
    depth = uniform(*AM_DEPTH, depth) * MOST_OVERMODULATION ** sometimes(OVERMODULATED_SHARE, excess)
    return modulators.am_dsb(_audio(audio_key, progress * units).real, depth), units


def am_dsb_sc(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    audio_key, size_key = jax.random.split(key)
    units = _duration(size_key, max_time_bandwidth)
    return _audio(audio_key, progress * units, LEAST_DSB_SC_TONES).real + 0j, units


def am_ssb(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    """The upper sideband, centred on zero frequency."""
    audio_key, size_key = jax.random.split(key)
    product = _duration(size_key, max_time_bandwidth)
    t = progress * product / MESSAGE_BAND[1]
    return _audio(audio_key, t, LEAST_SSB_TONES, noise_share=0) * phasor(-t * MESSAGE_BAND[1] / 2), product


def fm(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> Drawn:
    audio_key, size_key, key = jax.random.split(key, 3)
    widest = jnp.minimum((max_time_bandwidth / LEAST_SYMBOLS - _fm_band(0)) / 4, FM_DEVIATION[1])
    deviation = log_uniform(FM_DEVIATION[0], widest, jax.random.uniform(key))
    units = _duration(size_key, max_time_bandwidth / _fm_band(deviation))
    t = progress * units
    frequency = deviation * unit_power(_audio(audio_key, t).real)
    return phasor(jnp.cumsum(frequency) * (t[1] - t[0])), _fm_band(deviation) * units


def _fm_band(deviation: Array | float) -> Array | float:
    """Carson's rule, for peaks of twice the deviation and a message that is weak toward its top."""
    return 4 * deviation + 0.7


ANALOGUE_WAVEFORMS: dict[str, WaveformFn] = {"am_dsb": am_dsb, "am_dsb_sc": am_dsb_sc, "am_ssb": am_ssb, "fm": fm}
