"""Conditioning a block of samples, and its power in time and frequency.

Detection runs on NumPy: its arrays differ in length every time, and so nothing has to be compiled.
"""

import functools

import numpy as np
import scipy.fft
from jaxtyping import Bool, Float, Inexact

Samples = Inexact[np.ndarray, " time"]
Cells = Float[np.ndarray, "frame bin"]
Spectrum = Float[np.ndarray, " bin"]

# Limits on a sample's magnitude, as multiples of the geometric mean around it. Gaussian noise hardly reaches the
# gentle one, and noise that does so in more than `IMPULSIVE_SHARE` of its samples gets the firm one.
_LIMITS = {"real": (8.0, 3.0), "complex": (4.0, 2.0)}
IMPULSIVE_SHARE = 0.002

_NEIGHBOURHOOD = 32
_CLEAR_RISE = (1.2, 2.8)  # In the logarithm of the power around a sample: for the calmest noise, and the wildest.
_GROUPS_IN_MEDIAN = 15


def power(x: Samples) -> Float[np.ndarray, " time"]:
    return np.square(np.abs(x))


def over_peak(x: Samples) -> tuple[Samples, float]:
    """`x` over its peak, and that peak. Squares then neither overflow nor vanish."""
    values = np.ascontiguousarray(x).view(np.float32)
    peak = max(float(values.max()), -float(values.min())) or 1.0
    return (values / np.float32(peak)).view(x.dtype), peak


def without_offset(x: Samples) -> tuple[Samples, float]:
    """`x` over its peak, less the receiver's DC offset: a median, which neither spikes nor bursts move far."""
    x, peak = over_peak(x)
    width = min(len(x), 256)
    means = x[: len(x) - len(x) % width].reshape(-1, width).mean(axis=1)
    x -= np.median(means.real) + 1j * np.median(means.imag) if np.iscomplexobj(x) else np.median(means)
    return x, peak


def limit_spikes(x: Samples) -> tuple[Samples, bool]:
    """Limit samples that tower over the noise, unless their neighbours do so too, and say if the noise is impulsive."""
    squares = np.pad(power(x), (0, -len(x) % _NEIGHBOURHOOD), mode="symmetric").reshape(-1, _NEIGHBOURHOOD)
    squares += 0.02 * np.median(squares[:: max(len(squares) // 128, 1)]) or 1e-14  # Quantisation gives zeros.
    logs = np.log(squares).mean(axis=1)
    around, slow = np.pad(logs, 1, mode="edge"), slow_level(logs, 64)
    louder = np.maximum(around[:-2], around[2:])  # Its neighbour keeps a pulse's edge from passing for a spike.
    low, high = np.quantile(logs - slow, [0.05, 0.35])  # Below the median, where pulses do not reach.
    in_pulse = (logs + louder) / 2 > slow + np.clip(4 * (high - low), *_CLEAR_RISE)
    # One limit for all the noise keeps its power steady, which the energy test relies on.
    level = np.exp(np.where(in_pulse, np.maximum(logs, louder), slow))[:, None]
    room = np.divide(level, squares, out=squares).ravel()[: len(x)]
    gentle, firm = _LIMITS["complex" if np.iscomplexobj(x) else "real"]
    impulsive = bool(np.count_nonzero(room < gentle**-2) > IMPULSIVE_SHARE * len(x))
    room *= (firm if impulsive else gentle) ** 2
    return x * np.sqrt(np.minimum(room, 1, out=room), out=room), impulsive


def slow_level(values: Float[np.ndarray, " step"], group: int) -> Float[np.ndarray, " step"]:
    """A running median of the medians of groups. It follows a drift or a step, and ignores pulses."""
    count = len(values) // group
    if count < _GROUPS_IN_MEDIAN:
        return np.full_like(values, np.median(values))
    medians = np.pad(
        np.median(values[: count * group].reshape(count, group), axis=1), _GROUPS_IN_MEDIAN // 2 + 1, "reflect"
    )
    smooth = np.median(np.lib.stride_tricks.sliding_window_view(medians, _GROUPS_IN_MEDIAN), axis=1)
    highest = np.maximum.reduce([smooth[:-2], smooth[1:-1], smooth[2:]])  # A step lies somewhere inside its group.
    return np.pad(np.repeat(highest, group), (0, len(values) % group), mode="edge")


def frequencies(size: int, is_complex: bool) -> Spectrum:
    """Of the bins of `spectrogram`, rising, in cycles per sample."""
    return np.arange(-size // 2, size // 2) / size if is_complex else np.arange(1, size // 2) / size


def in_passband(size: int, is_complex: bool, passband: float) -> Bool[np.ndarray, " bin"]:
    return np.abs(frequencies(size, is_complex)) <= passband / 2


def spectrogram(x: Samples, size: int) -> Cells:
    """Hann frames that overlap by half. White noise of unit power gives cells that are exponential, with mean one."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(x, (0, max(size - len(x), 0))), size)[:: size // 2]
    windowed = frames * _window(size, np.iscomplexobj(x))
    return power(scipy.fft.fft(windowed, overwrite_x=True) if np.iscomplexobj(x) else scipy.fft.rfft(windowed)[:, 1:-1])


@functools.cache
def _window(size: int, is_complex: bool) -> np.ndarray:
    hann = np.hanning(size + 1)[:-1]
    hann *= (-1) ** np.arange(size) if is_complex else 1  # Alternating signs put zero frequency in the middle.
    return (hann / np.linalg.norm(hann)).astype(np.float32)
