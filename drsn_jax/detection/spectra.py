"""A block's power in time and frequency.

Detection runs on NumPy: its arrays differ in length every time, and so nothing has to be compiled.
"""

import functools

import numpy as np
import scipy.fft
from jaxtyping import Bool, Float, Inexact

Samples = Inexact[np.ndarray, " time"]
Cells = Float[np.ndarray, "frame bin"]
Spectrum = Float[np.ndarray, " bin"]


def power(x: Samples) -> Float[np.ndarray, " time"]:
    return np.square(np.abs(x))


def frequencies(size: int, is_complex: bool) -> Spectrum:
    """Of the bins of `spectrogram`, rising, in cycles per sample."""
    return np.arange(-size // 2, size // 2) / size if is_complex else np.arange(1, size // 2) / size


def floor_frequencies(floor: Spectrum, is_complex: bool) -> Spectrum:
    return frequencies(frame_size(floor, is_complex), is_complex)


def frame_size(floor: Spectrum, is_complex: bool) -> int:
    return len(floor) if is_complex else 2 * len(floor) + 2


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
