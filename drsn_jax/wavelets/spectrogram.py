"""Denoising by shrinking spectrograms, which suits a signal anywhere in the band.

Wavelet packets leak a strong carrier into many other packets, and cannot tell its frequency from its mirror image.
Windowed Fourier atoms do neither. Short frames suit edges and long ones suit tones, so three sizes each give an
estimate, and these are blended from moment to moment by their estimated errors.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact

from drsn_jax._runtime.chunking import adopted, by_rows, is_eager_on_cpu
from drsn_jax._runtime.fft_jit import jit_with_ffts
from drsn_jax.dsp.power import power
from drsn_jax.dsp.stft import frames, hann, istft, overlap_add
from drsn_jax.wavelets.noise_floor import (
    BLOCK,
    BRIEF_FRAME,
    FLOOR_FRAME,
    NEIGHBOURS,
    TINY_POWER,
    Spectrogram,
    floor_power,
    is_fill,
    is_noise,
    sum_of_three,
)
from drsn_jax.wavelets.samples import Samples

FRAME_SIZES = (BRIEF_FRAME, FLOOR_FRAME, 512)
SEGMENT = 2**15  # A longer record is cut into segments of so many samples, each with its own noise floor.

_MARGIN = 1024  # The samples on each side that a segment's result depends on.
_WORKING_COPIES = 4  # A row needs about so many times the cache that a wavelet transform of it does.
_OWN_SHARE = 1 / 4.5  # Of a cell in its neighbourhood, whose nine cells overlap.
_THRESHOLD = 2.5  # Times the noise's power. A neighbourhood below it is removed whole.
_LEAST_COVERED = 1 / 3  # A frame with fewer samples shows only their abrupt edge.
_BLEND_BLOCKS = 8  # The estimates' weights change over frames of so many blocks.
_TEMPERATURE = 4  # Of the exponential weights, in noise variances (Leung and Barron, 2006).


_WithMargins = tuple[Samples, list[Samples]]


class _Segments(NamedTuple):
    """Denoised samples, with the amplitudes of the noise floor and of the strongest cells."""

    samples: Inexact[Array, "*batch segment time"]
    floors: Float[Array, "*batch segment 1"]
    peaks: Float[Array, "*batch segment 1"]


def shrink_spectrograms(x: Samples | np.ndarray, strength: Any, noise_rms: Any = None) -> Samples:
    """Remove white noise from each row. Without `noise_rms`, whatever shows no noise floor stays as it is."""
    xp: Any = np if is_eager_on_cpu(x, strength, noise_rms) else jnp  # NumPy slices without copying or compiling.
    segments, result = _by_segments(xp, _shrink_rows, x, (strength, noise_rms))
    samples = xp.asarray(result.samples)
    if noise_rms is None:
        samples = xp.where(xp.asarray(_is_noise(result)), samples, segments)
    return adopted(samples.reshape(*x.shape[:-1], samples.shape[-2] * samples.shape[-1])[..., : x.shape[-1]])


def floor_rms(x: Samples | np.ndarray) -> Float[Array, "*batch"]:
    """The amplitude of each row's white noise, or zero if it shows no floor with a signal above it."""
    _, result = _by_segments(np if is_eager_on_cpu(x) else jnp, _measure_rows, x, None)
    found = _is_noise(result)
    return (result.floors * found).sum(axis=(-2, -1)) / jnp.maximum(found.sum(axis=(-2, -1)), 1)


@jax.jit
def _is_noise(result: _Segments) -> Array:
    return is_noise(result.floors[..., 0], result.peaks[..., 0])[..., None]


def _by_segments(xp: Any, function: Callable[..., _Segments], x: Any, shared: Any) -> tuple[Samples, _Segments]:
    """The segments, and `function` of each with its margins. A short record is one segment, with no margins."""
    segments, margins = xp.asarray(x)[..., None, :], []
    if x.shape[-1] > SEGMENT:
        padding = [(0, 0)] * (x.ndim - 1) + [(SEGMENT, SEGMENT + -x.shape[-1] % SEGMENT)]
        padded = xp.pad(x, padding).reshape(*x.shape[:-1], -1, SEGMENT)
        segments, margins = padded[..., 1:-1, :], [padded[..., :-2, -_MARGIN:], padded[..., 2:, :_MARGIN]]
    return segments, by_rows(function, (segments, margins), shared, row_samples=_WORKING_COPIES * segments.shape[-1])


@jit_with_ffts()
def _measure_rows(first_row: int, rows: _WithMargins, _: None) -> _Segments:
    result = _shrink(rows, 1.0, None)
    return result._replace(samples=result.samples[:, :0])  # The compiler then leaves the shrinking out.


@jit_with_ffts()
def _shrink_rows(first_row: int, rows: _WithMargins, settings: tuple[Any, Any]) -> _Segments:
    return _shrink(rows, *settings)


def _shrink(rows: _WithMargins, strength: Any, noise_rms: Any) -> _Segments:
    segments, margins = rows
    x = jnp.hstack([margins[0], segments, margins[1]]) if margins else segments
    x = jnp.pad(x, ((0, 0), (0, -x.shape[1] % BLOCK)))
    peak = jax.lax.stop_gradient(jnp.maximum(jnp.abs(x.real), jnp.abs(x.imag)).max(axis=1, keepdims=True))
    scale = jnp.where(peak > 0, peak, 1)  # So that no square overflows or vanishes.
    blocks = x.reshape(len(x), -1, BLOCK)
    fill = is_fill(blocks)
    live = 1 - fill.mean(axis=2, dtype=scale.dtype)
    spectrograms = {size: Spectrogram.of(x * (1 / scale), live, size) for size in FRAME_SIZES}
    if noise_rms is None:
        noise = floor_power(spectrograms[FLOOR_FRAME], spectrograms[BRIEF_FRAME])[:, None]
    else:
        noise = (noise_rms / scale) ** 2
    estimates = [_estimate_noise(each, size, live, noise, strength) for size, each in spectrograms.items()]
    weights = _blend_weights(jnp.stack([each.risk for each in estimates]), noise / (1 + jnp.iscomplexobj(x)))
    removed = sum(weight[..., None] * each.noise for weight, each in zip(weights, estimates, strict=True))
    start = _MARGIN if margins else 0
    denoised = blocks - scale[..., None] * jnp.where(fill, 0, removed)
    denoised = denoised.reshape(x.shape)[:, start : start + segments.shape[1]]
    strongest = jnp.hstack([each.strongest for each in estimates]).max(axis=1, keepdims=True)
    return _Segments(denoised, scale * jnp.sqrt(noise + TINY_POWER) * (noise > 0), scale * jnp.sqrt(strongest))


class _Estimate(NamedTuple):
    """The noise as one frame size sees it, Stein's estimate of its error less a constant, and the strongest cells."""

    noise: Inexact[Array, "row block sample"]
    risk: Float[Array, "row block"]
    strongest: Float[Array, "row frame"]


def _estimate_noise(
    spectrogram: Spectrogram, size: int, live: Float[Array, "row block"], noise: Float[Array, "row 1"], strength: Any
) -> _Estimate:
    means, (rows, blocks) = spectrogram.mean_power(NEIGHBOURS), live.shape
    threshold = (_THRESHOLD * strength**2 * noise)[..., None]
    # The share that is removed falls faster than a Wiener filter's, which spares the signal if the floor is too high.
    share = (threshold / jnp.maximum(means, threshold)) ** 2
    estimate = istft(spectrogram.spectra * share, size, blocks * BLOCK).reshape(rows, blocks, BLOCK)
    # A cell raises its own neighbourhood's mean, and so less of a change in it is removed.
    divergence = jnp.where(means > threshold, share * (1 - 2 * _OWN_SHARE), 1).mean(axis=2, keepdims=True)
    divergence = overlap_add(divergence * hann(size // BLOCK).astype(live.dtype), blocks)
    risk = live * (power(estimate).sum(axis=2) - 2 * noise * BLOCK * divergence)
    return _Estimate(estimate, risk, means.max(axis=2) * (spectrogram.coverage[..., 0] > _LEAST_COVERED))


def _blend_weights(
    risks: Float[Array, "size row block"], variance: Float[Array, "row 1"]
) -> Float[Array, "size row block"]:
    """Exponential weights, from the risks summed over the neighbouring frames."""
    fade = hann(_BLEND_BLOCKS).astype(risks.dtype)
    nearby = sum_of_three((frames(risks, _BLEND_BLOCKS) * fade).sum(axis=-1, keepdims=True))
    weights = jax.nn.softmax(-nearby / (_TEMPERATURE * variance[..., None] + TINY_POWER), axis=0)
    return overlap_add(weights * fade, risks.shape[-1])
