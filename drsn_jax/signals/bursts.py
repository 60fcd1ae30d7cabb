"""Radio bursts at complex baseband, as laws like those of `coded_pulses`, and signals that belong to no class."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from drsn_jax.dsp.filters import band_pass
from drsn_jax.dsp.oscillators import cos_turns, phasor
from drsn_jax.signals import modulators
from drsn_jax.signals.coded_pulses import Product, WaveformFn
from drsn_jax.signals.constellations import CONSTELLATIONS, FSK_TONES
from drsn_jax.signals.draws import log_uniform, one_of, sometimes
from drsn_jax.signals.modulators import PULSE_REACH, Baseband, Message, Time
from drsn_jax.signals.taxonomy import UNKNOWN

LEAST_SYMBOLS = 32

_TONES = 32
_LEAST_PATTERNED = 160  # Shorter bursts are random throughout.


class _Stream(NamedTuple):
    symbols: Int[Array, " symbol"]
    t: Time


def _symbol_count(most: Array, draw: Array) -> Array:
    """Long bursts are the common ones."""
    return log_uniform(LEAST_SYMBOLS, most, jnp.sqrt(draw))


def _stream(key: PRNGKeyArray, progress: Time, count: Array, levels: Int[Array, ""] | int) -> _Stream:
    """`count` random symbols. A long burst may have two stretches of preamble, flags or idling, and a line code."""
    symbol_key, key = jax.random.split(key)
    code, timing, patterned, *stretches = jax.random.uniform(key, (9,))
    index = jnp.arange(len(progress) // 2 + 4 * PULSE_REACH)
    random, long = jax.random.randint(symbol_key, index.shape, 0, levels), count >= _LEAST_PATTERNED
    symbols, most = random, jnp.where(long & (patterned < 0.4), jnp.where(levels == 2, 0.45, 0.2) * count, 0)
    for half, (place, extent, pattern) in enumerate((stretches[:3], stretches[3:])):
        length = most * jnp.minimum(1.6 * extent, 1)
        first = half * count / 2 + place * (count / 2 - length)
        flags = [index // 8 % 2, (index % 8 == 0).astype(int)]
        patterns = [index % 2 * (levels - 1), *flags, index * 0 + random[0], random[index % 8], random[index % 16]]
        symbols = jnp.where((index >= first) & (index < first + length), one_of(patterns, pattern), symbols)
    manchester, pulse_width = symbols[index // 2] ^ index % 2, (index % 3 <= symbols[index // 3]).astype(int)
    sparse = symbols & jnp.roll(random, 997)
    coded = one_of([symbols] * 14 + [manchester, manchester, pulse_width, sparse], code)
    t = modulators.symbol_time(len(progress), 1 / ((progress[1] - progress[0]) * count), PULSE_REACH + timing)
    return _Stream(jnp.where(long & (levels == 2), coded, symbols), t)


def _linear(name: str) -> WaveformFn:
    """Root-raised-cosine, raised-cosine, smoothed or rectangular symbols. Some QPSK is offset."""

    def law(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> tuple[Baseband, Product]:
        stream_key, key = jax.random.split(key)
        size, kind, sharpness, offset = jax.random.uniform(key, (4,))
        roll_off, is_smooth = 0.15 + 0.85 * sharpness**2, kind < (0.35 if name == "ook" else 0.7)
        band = jnp.where(is_smooth, 1 + roll_off / 2, 1.6)
        count = _symbol_count(max_time_bandwidth / jnp.maximum(band, 1.2), size)
        symbols, t = _stream(stream_key, progress, count, len(CONSTELLATIONS[name]))

        def pulse(delay: Array) -> Array:
            cosine = jnp.where(
                kind < 0.1, modulators.raised_cosine(delay, roll_off), modulators.root_raised_cosine(delay, roll_off)
            )
            return jnp.where(is_smooth, cosine, modulators.gaussian_pulse(delay, log_uniform(0.5, 20, sharpness)))

        points = jnp.asarray(CONSTELLATIONS[name])[symbols]
        signal = modulators.linear(points, t, pulse)
        if name == "qpsk":
            late = modulators.linear(points, t + jnp.where(offset < 0.15, 0.5, 0), pulse)
            signal = jax.lax.complex(signal.real, late.imag)
        return signal, band * count

    return law


def _tone_keyed(
    key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product, tones: Array | int
) -> tuple[Baseband, Product]:
    """A quarter is minimum-shift keying, and over half is Gaussian. A few switch between free oscillators."""
    stream_key, key = jax.random.split(key)
    size, kind, spacing, smoothing = jax.random.uniform(key, (4,))
    widest = jnp.minimum((max_time_bandwidth / LEAST_SYMBOLS - 1) / (tones - 1), 12)
    index = one_of(
        [0.5, log_uniform(0.25, 1, spacing), log_uniform(0.5, 2, spacing), log_uniform(0.8, widest, spacing)], kind
    )
    index = jnp.minimum(index, widest)
    band = index * (tones - 1) + 1
    count = _symbol_count(max_time_bandwidth / band, size)
    symbols, t = _stream(stream_key, progress, count, tones)
    frequencies = index * (symbols - (tones - 1) / 2)
    smooth = modulators.gaussian_fsk_turns(
        frequencies, t, jnp.where(smoothing < 0.6, log_uniform(0.3, 2, smoothing), 50)
    )
    free = jnp.take(frequencies, jnp.floor(t + 0.5).astype(int), mode="clip") * t
    return phasor(jnp.where((smoothing > 0.85) & (index > 1), free, smooth)), band * count


def _fsk(name: str) -> WaveformFn:
    return lambda key, progress, max_time_bandwidth: _tone_keyed(key, progress, max_time_bandwidth, FSK_TONES[name])


def _message(key: PRNGKeyArray, least_tones: int) -> Message:
    """Random tones or a voice's harmonics, up to half a cycle for each unit of time, weaker toward the top."""
    tone_key, key = jax.random.split(key)
    frequency, phase, size = jax.random.uniform(tone_key, (3, _TONES, 1))
    many, voiced, tilt = jax.random.uniform(key, (3,))
    count, rank = jnp.round(log_uniform(least_tones, _TONES, jnp.sqrt(many))), jnp.arange(_TONES)[:, None]
    frequency = jnp.where(voiced < 0.3, 0.5 * (rank + 1) / count, 0.05 + 0.45 * frequency)
    frequency = frequency * 0.5 / jnp.where(rank < count, frequency, 0).max()
    size = jnp.where(rank < count, (0.1 + size) * frequency**-tilt, 0)
    return Message(frequency, phase, size * jax.lax.rsqrt(jnp.sum(size**2) / 2))


def _spoken(key: PRNGKeyArray, message: Message, t: Time) -> Baseband:
    """Half of the messages swell and fade, and half glide in pitch, as speech does."""
    draws = jax.random.uniform(key, (8,))
    rates = log_uniform(0.002, 0.03, draws[:3])
    waves = cos_turns(rates[:, None] * t + draws[3:6, None])
    glide = 0.15 * sometimes(0.5, draws[7]) * waves[0] / (2 * jnp.pi * rates[0])
    return message.analytic(t + glide) * jnp.exp(0.8 * sometimes(0.5, draws[6]) * waves.sum(axis=0))


def _analogue(name: str) -> WaveformFn:
    def law(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> tuple[Baseband, Product]:
        message_key, swell_key, key = jax.random.split(key, 3)
        size, strength = jax.random.uniform(key, (2,))
        deviation = log_uniform(0.1, jnp.minimum(max_time_bandwidth / LEAST_SYMBOLS / 4 - 0.2, 3), strength)
        band = 4 * deviation + 0.7 if name == "fm" else jnp.array(0.5 if name == "am_ssb" else 1.0)
        count = (
            _symbol_count(max_time_bandwidth, size) / 0.5
            if name == "am_ssb"
            else _symbol_count(max_time_bandwidth / band, size)
        )
        t = progress * count
        audio = _spoken(swell_key, _message(message_key, 5 if name == "am_ssb" else 1), t)
        if name == "am_ssb":
            return audio * phasor(-t / 4), band * count
        if name == "am_dsb":
            return 1 + (0.3 + 0.7 * strength) * audio.real / jnp.abs(audio.real).max() + 0j, band * count
        frequency = deviation * audio.real * jax.lax.rsqrt(jnp.mean(audio.real**2))
        return phasor(jnp.cumsum(frequency) * (t[1] - t[0])), band * count

    return law


def _unknown(key: PRNGKeyArray, progress: Time, max_time_bandwidth: Product) -> tuple[Baseband, Product]:
    """Nothing at all, spikes, noise in a band, keying among many tones, or a train of shifted chirps."""
    noise_key, spike_key, tone_key, chirp_key, key = jax.random.split(key, 5)
    kind, size, density = jax.random.uniform(key, (3,))
    product, samples = log_uniform(48, 1.5 * max_time_bandwidth, size), 1 / (progress[1] - progress[0])
    noise = jax.random.normal(noise_key, progress.shape, jnp.complex64)
    spikes = noise * (jax.random.uniform(spike_key, progress.shape) < log_uniform(0.003, 0.1, density))
    banded = band_pass(noise, 0.0, product / samples)
    keyed, keyed_product = _tone_keyed(tone_key, progress, max_time_bandwidth, one_of([16, 32, 64], density))
    chirps = jnp.floor(log_uniform(4, product / 12, density))
    shift = jnp.take(jax.random.uniform(chirp_key, (512,)), (progress * chirps).astype(int), mode="clip")
    train = phasor(jnp.cumsum((progress * chirps + shift) % 1 - 0.5) * product / 1.5 / samples)
    keyed = jnp.where(max_time_bandwidth > 600, keyed, banded)  # Else its tones are too close to tell apart.
    options = [0 * noise] * 11 + [spikes] + [banded] * 5 + [keyed, train, train]
    return one_of(options, kind), one_of([product] * 17 + [jnp.maximum(keyed_product, product), product, product], kind)


BURST_WAVEFORMS: dict[str, WaveformFn] = {
    **{name: _linear(name) for name in ("ook", "ask4", "bpsk", "qpsk", "psk8", "qam16")},
    **{name: _fsk(name) for name in ("fsk2", "fsk4")},
    **{name: _analogue(name) for name in ("am_dsb", "am_ssb", "fm")},
    UNKNOWN: _unknown,
}
