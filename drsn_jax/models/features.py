"""What the network sees of a signal at baseband: one window in several forms, beside a spectrogram of the whole.

Each feature is shifted and scaled to lie around zero with a spread near one. Saved models depend on those numbers.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, Int

from drsn_jax.dsp.oscillators import phasor
from drsn_jax.dsp.power import power, unit_power
from drsn_jax.dsp.resampling import sampled_at
from drsn_jax.models.baseband import WINDOW, Baseband, BasebandSignal, Scalar

STEPS = 128  # Along the network's time axis. Each holds eight samples of each form.
BINS = 32

_REACH = 3  # Of the interpolation, in samples a side.
_SPECTROGRAM_BANDS, _LEAST_SPECTROGRAM_SAMPLES = 1.6, 48  # Its sample rate in bands, and its samples over the signal.
_TAPER_SCALE, _TAPER_LIMITS = 0.45, (2, 7)  # Its Gaussian window's deviation, over the root of those samples.
_MOST_CYCLES, _MOST_WINDOWS = 1000, 2  # Past these sizes, which training met, longer is no different.
_LAG_CYCLES, _MOST_LAG = 0.35, 32  # The frequency discriminator's delay: in cycles of the band, and at most in samples.
_SPECTRUM_FLOOR = 0.05
_FINE_BINS = 4 * WINDOW

Features = Float[Array, "step feature"]


class Window(NamedTuple):
    """Part of a signal, resampled. Its shapes do not depend on the row's size.

    Attributes:
        lag: Of the frequency discriminator, in samples.
        position: Of each step in the signal, from -1 to 1.
    """

    wide: Complex[Array, " sample"]
    narrow: Complex[Array, " sample"]
    lag: Int[Array, ""]
    position: Float[Array, "step 1"]


def signal_features(signal: BasebandSignal) -> Features:
    """A spectrogram whose frames and bins span the signal and its band, and how large both are."""
    step = jnp.minimum(1 / (_SPECTROGRAM_BANDS * signal.width), signal.length / _LEAST_SPECTROGRAM_SAMPLES)
    taps = np.arange(BINS) - (BINS - 1) / 2
    middles = (signal.start + signal.length * (np.arange(STEPS)[:, None] + 0.5) / STEPS).astype(int)
    frames = sampled_at(signal.narrow, taps * step, origin=middles, reach=_REACH)
    sigma = jnp.clip(_TAPER_SCALE * jnp.sqrt(signal.length / step), *_TAPER_LIMITS)
    image = unit_power(_magnitude(jnp.fft.fft(frames * jnp.exp(-((taps / sigma) ** 2) / 2))).ravel())
    cycles, windows = (
        jnp.minimum(signal.length * signal.width, _MOST_CYCLES),
        jnp.minimum(signal.windows, _MOST_WINDOWS),
    )
    facts = jnp.stack([jnp.log(cycles) / 2 - 2, jnp.log(windows), 4 * signal.offset_share**2])
    return jnp.hstack([image.reshape(STEPS, BINS) - 0.5, jnp.broadcast_to(facts, (STEPS, len(facts)))])


def window_at(signal: BasebandSignal, place: Scalar) -> Window:
    """`place` runs from 0 for the first window to 1 for the last."""
    spare = signal.length - WINDOW * signal.step
    origin, times = (signal.start + place * spare).astype(int), (np.arange(WINDOW) + 0.5) * signal.step - 0.5
    wide, narrow = (sampled_at(x, times, origin=origin, reach=_REACH) for x in (signal.wide, signal.narrow))
    lag = jnp.clip(jnp.round(_LAG_CYCLES / (signal.width * signal.step)), 1, _MOST_LAG).astype(int)
    return Window(wide, narrow, lag, 2 * (place * spare + times[:: WINDOW // STEPS, None]) / signal.length - 1)


def network_input(window: Window, whole: Features) -> Features:
    """The window's waveforms, envelope and spectra, beside the `signal_features` of its signal."""
    wide, narrow = unit_power(window.wide), unit_power(window.narrow)
    phase_change = narrow * jnp.roll(narrow, window.lag).conj()
    waves = [wide, narrow, _dechirped(wide, narrow), phase_change / jnp.sqrt(_magnitude(phase_change))]
    # Raised to the power of its phase states, a keyed signal has a line. Its envelope has one at the symbol rate.
    envelope = _magnitude(narrow)
    phase = narrow / envelope
    raised = jnp.stack([wide, *(envelope * phase**order for order in (2, 4, 8)), envelope - envelope.mean() + 0j])
    spectra = jnp.log(_SPECTRUM_FLOOR + _magnitude(unit_power(jnp.fft.fftshift(jnp.fft.fft(raised), axes=1))))
    forms = [part for wave in waves for part in (wave.real, wave.imag)]
    forms += [2 * (_magnitude(wide) - 0.9), *(spectra + 1)]
    return jnp.hstack([jnp.stack(forms, axis=1).reshape(STEPS, -1), window.position, whole])


def _dechirped(wide: Baseband, narrow: Baseband) -> Baseband:
    """`wide` without its best linear sweep, carrier and phase. What is left tells a sweep from codes that mimic one."""
    t, lag = np.arange(WINDOW) / WINDOW - 0.5, WINDOW // 4
    sweep = _strongest_line(narrow[lag:] * narrow[:-lag].conj()) * WINDOW / lag
    tone = wide * phasor(-sweep * t**2 / 2)
    level = tone * phasor(-_strongest_line(tone) * t)
    return level * level.sum().conj() / _magnitude(level.sum())


def _strongest_line(x: Baseband) -> Scalar:
    """The frequency of the spectrum's peak, in cycles a window."""
    return jnp.fft.fftfreq(_FINE_BINS, 1 / WINDOW)[power(jnp.fft.fft(x, _FINE_BINS)).argmax()]


def _magnitude(x: Array) -> Array:
    """Never zero, so that it can divide and has a gradient."""
    return jnp.sqrt(power(x) + 1e-12)
