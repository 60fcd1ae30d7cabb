"""The short-time Fourier transform, with Hann windows that overlap by half. Time is the last axis."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, Inexact


def hann(size: int) -> Float[np.ndarray, " sample"]:
    """A Hann window. Two that overlap by half add up to one."""
    return np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2


def frames(x: Inexact[Array, "*batch time"], size: int) -> Inexact[Array, "*batch frame sample"]:
    """Frames that overlap by half, so that each sample is in two. Zeros fill them beyond the ends."""
    hop = size // 2
    padded = jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(hop, hop + -x.shape[-1] % hop)])
    halves = padded.reshape(*x.shape[:-1], -1, 1, hop)
    # A selection, unlike a concatenation, is compiled into one pass with the window that follows it.
    both = jnp.where(np.array([[True], [False]]), halves[..., :-1, :, :], halves[..., 1:, :, :])
    return both.reshape(*x.shape[:-1], -1, size)


def overlap_add(framed: Inexact[Array, "*batch frame sample"], length: int) -> Inexact[Array, "*batch time"]:
    """Add up frames at the places where `frames` took them from `length` samples."""
    hop = framed.shape[-1] // 2
    return (framed[..., 1:, :hop] + framed[..., :-1, hop:]).reshape(*framed.shape[:-2], -1)[..., :length]


def stft(x: Inexact[Array, "*batch time"], size: int) -> Complex[Array, "*batch frame bin"]:
    """One-sided for real samples. It is scaled so that white noise has the same power in a bin as in a sample."""
    windowed = frames(x, size) * _analysis_window(size).astype(x.real.dtype)
    return jnp.fft.fft(windowed) if jnp.iscomplexobj(x) else jnp.fft.rfft(windowed)


def istft(spectra: Complex[Array, "*batch frame bin"], size: int, length: int) -> Inexact[Array, "*batch time"]:
    """The samples whose `stft` is nearest to `spectra` (Griffin and Lim)."""
    framed = jnp.fft.ifft(spectra) if spectra.shape[-1] == size else jnp.fft.irfft(spectra)
    window = _analysis_window(size)
    return overlap_add(
        framed * (window / (window**2 + np.roll(window, size // 2) ** 2)).astype(spectra.real.dtype), length
    )


def _analysis_window(size: int) -> Float[np.ndarray, " sample"]:
    return hann(size) / np.linalg.norm(hann(size))
