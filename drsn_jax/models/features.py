"""What the network sees of a signal in focus: one window of it in several forms, beside a spectrogram of the whole."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from drsn_jax.dsp.oscillators import phasor
from drsn_jax.dsp.power import power, unit_power
from drsn_jax.dsp.resampling import sampled_at
from drsn_jax.models.baseband import WINDOW, BasebandSignal, Scalar
from drsn_jax.signals.modulators import Baseband

STEPS = 128  # Along the network's time axis. Each holds eight samples of each form.
BINS = 32

_REACH = 3
_FINE = 4 * WINDOW

Features = Float[Array, "step feature"]


def signal_features(signal: BasebandSignal) -> Features:
    """A spectrogram whose frames and bins span the signal and its band, and how large both are."""
    step = jnp.minimum(1 / (1.6 * signal.width), signal.length / 48)
    taps = np.arange(BINS) - (BINS - 1) / 2
    middles = (signal.start + signal.length * (np.arange(STEPS)[:, None] + 0.5) / STEPS).astype(int)
    frames = sampled_at(signal.narrow, jnp.broadcast_to(taps * step, (STEPS, BINS)), origin=middles, reach=_REACH)
    sigma = jnp.clip(0.45 * jnp.sqrt(signal.length / step), 2, 7)
    image = unit_power(_magnitude(jnp.fft.fft(frames * jnp.exp(-((taps / sigma) ** 2) / 2))).ravel())
    # Past the sizes met in training, longer is no different.
    sizes = [jnp.log(jnp.minimum(signal.length * signal.width, 1000)) / 2 - 2, jnp.log(jnp.minimum(signal.windows, 2))]
    facts = jnp.stack([*sizes, 4 * signal.offset_share**2])
    return jnp.hstack([image.reshape(STEPS, BINS) - 0.5, jnp.broadcast_to(facts, (STEPS, len(facts)))])


def window_features(signal: BasebandSignal, place: Scalar) -> Features:
    """The window at `place`, from 0 for the first to 1 for the last."""
    spare = signal.length - WINDOW * signal.step
    origin, times = (signal.start + place * spare).astype(int), (np.arange(WINDOW) + 0.5) * signal.step - 0.5
    wide, narrow = (unit_power(sampled_at(x, times, origin=origin, reach=_REACH)) for x in (signal.wide, signal.narrow))
    lag = jnp.clip(jnp.round(0.35 / (signal.width * signal.step)), 1, 32).astype(int)
    turning = narrow * jnp.roll(narrow, lag).conj()
    waves = [wide, narrow, _dechirped(wide, narrow), turning / jnp.sqrt(_magnitude(turning))]
    # Raised to the power of its phase states, a keyed signal has a line. Its envelope has one at the symbol rate.
    size = _magnitude(narrow)
    heading = narrow / size
    raised = jnp.stack([wide, size * heading**2, size * heading**4, size * heading**8, size - size.mean() + 0j])
    spectra = jnp.log(0.05 + _magnitude(unit_power(jnp.fft.fftshift(jnp.fft.fft(raised), axes=1))))
    forms = [part for wave in waves for part in (wave.real, wave.imag)]
    forms += [2 * (_magnitude(wide) - 0.9), *(spectra + 1)]
    position = 2 * (place * spare + times[:: WINDOW // STEPS, None]) / signal.length - 1
    return jnp.hstack([jnp.stack(forms, axis=1).reshape(STEPS, -1), position])


def _dechirped(wide: Baseband, narrow: Baseband) -> Baseband:
    """`wide` without its best linear sweep, carrier and phase. What is left tells a sweep from codes that mimic one."""
    t, lag = np.arange(WINDOW) / WINDOW - 0.5, WINDOW // 4
    sweep = _strongest_line(narrow[lag:] * narrow[:-lag].conj()) * WINDOW / lag
    straight = wide * phasor(-sweep * t**2 / 2)
    level = straight * phasor(-_strongest_line(straight) * t)
    return level * level.sum().conj() / _magnitude(level.sum())


def _strongest_line(x: Baseband) -> Scalar:
    """In cycles a window."""
    return jnp.fft.fftfreq(_FINE, 1 / WINDOW)[power(jnp.fft.fft(x, _FINE)).argmax()]


def _magnitude(x: Array) -> Array:
    return jnp.sqrt(power(x) + 1e-12)
