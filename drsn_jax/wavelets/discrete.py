"""The discrete wavelet transform.

Filtering is a matrix product over blocks of samples. That also does the down- and upsampling.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Inexact, Int, Num

from drsn_jax.errors import InputError, look_up
from drsn_jax.wavelets.filters import Filter, filter_bank
from drsn_jax.wavelets.samples import Samples, as_samples

Band = Inexact[Array, "*batch coefficient"]

_BLOCK = 16  # Coefficients; a block has twice as many samples.
_IS_PERIODIC = {"symmetric": False, "periodization": True}


def dwt_max_level(length: int, wavelet: str) -> int:
    """The deepest level at which some coefficient is free of edge effects."""
    return max((length // (len(filter_bank(wavelet).dec_lo) - 1)).bit_length() - 1, 0)


def checked_level(length: int, wavelet: str, level: int | None) -> int:
    """`level`, by default the deepest, if `length` samples allow it."""
    deepest = dwt_max_level(length, wavelet)
    if level is None:
        return deepest
    if not 0 <= level <= deepest:
        raise InputError(
            f"{length} samples allow 0 to {deepest} levels of {wavelet}, not {level}; "
            "use fewer levels, a shorter wavelet or a longer signal."
        )
    return level


def band_length(length: int, wavelet: str, mode: str) -> int:
    """How many coefficients each band of one `dwt` has."""
    return (length + (1 if look_up(_IS_PERIODIC, mode, "mode") else len(filter_bank(wavelet).dec_lo) - 1)) // 2


def dwt(data: Num[ArrayLike, "*batch time"], wavelet: str, mode: str = "symmetric") -> tuple[Band, Band]:
    """One level: the approximation and the detail."""
    return _analyse(as_samples(data), wavelet, mode)


def idwt(approximation: Band, detail: Band, wavelet: str, mode: str = "symmetric") -> Samples:
    """Undo `dwt`. As in PyWavelets, an odd length comes back with one sample more."""
    if np.shape(approximation) != np.shape(detail):
        raise InputError(f"Bands of shapes {np.shape(approximation)} and {np.shape(detail)} are not from one level.")
    return _synthesise(as_samples(approximation), as_samples(detail), wavelet, mode)


def wavedec(
    data: Num[ArrayLike, "*batch time"], wavelet: str, mode: str = "symmetric", level: int | None = None
) -> list[Band]:
    """`[approximation, coarsest detail, ..., finest detail]`, by default as deep as the length allows."""
    x = as_samples(data)
    look_up(_IS_PERIODIC, mode, "mode")
    return _wavedec(x, wavelet, mode, checked_level(x.shape[-1], wavelet, level))


@functools.partial(jax.jit, static_argnames=("wavelet", "mode", "level"))
def _wavedec(x: Samples, wavelet: str, mode: str, level: int) -> list[Band]:
    bands = [x]
    for _ in range(level):
        bands[:1] = _analyse(bands[0], wavelet, mode)
    return bands


def waverec(coeffs: Sequence[Band], wavelet: str, mode: str = "symmetric") -> Samples:
    """Undo `wavedec`. As in PyWavelets, an odd length comes back with one sample more."""
    return _waverec([as_samples(band) for band in coeffs], wavelet, mode)


@functools.partial(jax.jit, static_argnames=("wavelet", "mode"))
def _waverec(bands: list[Band], wavelet: str, mode: str) -> Samples:
    x = bands[0]
    for detail in bands[1:]:
        x = idwt(x[..., :-1] if x.shape[-1] == detail.shape[-1] + 1 else x, detail, wavelet, mode)
    return x


@functools.partial(jax.jit, static_argnames=("wavelet", "mode"))
def _analyse(x: Samples, wavelet: str, mode: str) -> tuple[Band, Band]:
    bank, count = filter_bank(wavelet), band_length(x.shape[-1], wavelet, mode)
    taps = len(bank.dec_lo)
    if _IS_PERIODIC[mode]:
        x = _padded(_padded(x, 0, x.shape[-1] % 2, "edge"), taps // 2 - 1, taps // 2 - 1, "wrap")
    else:
        x = _padded(x, taps - 2, taps - 1, "symmetric")
    sample, coefficient = np.indices((2 * _BLOCK + taps - 2, _BLOCK))
    frames = _frames(x, 2 * _BLOCK, len(sample), -(-count // _BLOCK))
    low, high = (_filtered(frames, _banded(each, 2 * coefficient + taps - 1 - sample), count) for each in bank[:2])
    return low, high


@functools.partial(jax.jit, static_argnames=("wavelet", "mode"))
def _synthesise(approximation: Band, detail: Band, wavelet: str, mode: str) -> Samples:
    bank, bands = filter_bank(wavelet), [approximation, detail]
    taps = len(bank.rec_lo)
    length, delay = 2 * detail.shape[-1] - taps + 2, taps - 2
    if look_up(_IS_PERIODIC, mode, "mode"):
        bands = [_padded(band, taps // 4, taps // 4, "wrap") for band in bands]
        length, delay = 2 * detail.shape[-1], taps // 2 - 1 + 2 * (taps // 4)
    if length < 1:
        raise InputError(f"Bands of {detail.shape[-1]} coefficients are too short to be from {wavelet} in {mode} mode.")
    coefficient, sample = np.indices((_BLOCK + (delay + 1) // 2, 2 * _BLOCK))
    frames = [_frames(band, _BLOCK, len(sample), -(-length // (2 * _BLOCK))) for band in bands]
    matrix = np.vstack([_banded(each, sample + delay - 2 * coefficient) for each in bank[2:]])
    return _filtered(jnp.concatenate(frames, axis=-1), matrix, length)


def _padded(x: Samples, before: int, after: int, how: Any) -> Samples:
    return jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(before, after)], mode=how)


def _frames(x: Samples, hop: int, width: int, count: int) -> Inexact[Array, "*batch count width"]:
    """Overlapping frames, filled with zeros past the end."""
    spans = -(-width // hop)
    total = (count + spans - 1) * hop
    filled = _padded(x[..., :total], 0, max(total - x.shape[-1], 0), "constant")
    blocks = filled.reshape(*x.shape[:-1], total // hop, hop)
    return jnp.concatenate([blocks[..., k : k + count, : width - k * hop] for k in range(spans)], axis=-1)


def _banded(taps: Filter, index: Int[np.ndarray, "width out"]) -> Float[np.ndarray, "width out"]:
    return np.where((index >= 0) & (index < len(taps)), taps.take(index, mode="clip"), 0)


def _filtered(
    frames: Inexact[Array, "*batch count width"], matrix: Float[np.ndarray, "width out"], length: int
) -> Band:
    if jnp.iscomplexobj(frames):
        return jax.lax.complex(_filtered(frames.real, matrix, length), _filtered(frames.imag, matrix, length))
    # By default a GPU would round the operands to ten bits.
    product = jnp.matmul(frames.reshape(-1, len(matrix)), matrix.astype(frames.dtype), precision="highest")
    return product.reshape(*frames.shape[:-2], frames.shape[-2] * matrix.shape[1])[..., :length]
