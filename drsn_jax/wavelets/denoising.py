"""Denoising: decompose, threshold, reconstruct."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Num

from drsn_jax.errors import InputError, look_up
from drsn_jax.threads import map_in_threads
from drsn_jax.thresholds import blended_threshold, hard_threshold, soft_threshold
from drsn_jax.wavelets.discrete import Band, checked_level, dwt_max_level, wavedec, waverec
from drsn_jax.wavelets.packets import packet_decompose, packet_reconstruct
from drsn_jax.wavelets.rules import noise_level, select_threshold
from drsn_jax.wavelets.samples import Samples, checked
from drsn_jax.wavelets.sparse import sparse_filter

DEFAULT_LEVEL = 7
METHODS = ("levels", "packets", "sparse")
NOISE_ESTIMATES = ("once", "per_band")

_BLOCK_SAMPLES = 2**18  # So many at a time stay in a CPU's cache.
_PIECE_SAMPLES = 2**19
_ALIGNMENT = 64  # In bytes. JAX takes over memory so aligned without a copy.


def denoise(
    data: Num[ArrayLike, "*batch time"],
    wavelet: str = "db9",
    level: int | None = None,
    *,
    rule: str = "heuristic",
    threshold: str = "soft",
    noise: str = "once",
    method: str = "levels",
    mode: str = "symmetric",
    strength: Float[ArrayLike, ""] = 1.0,
    hardness: Float[ArrayLike, ""] = 2.0,
    iterations: int = 20,
) -> Samples:
    """Remove noise from real or complex rows, each by its own noise level. The shape stays the same.

    Args:
        data: Samples. The top half of the band should hold little but noise, because the level is read there.
        wavelet: A name that `filter_bank` knows.
        level: By default 7, or as many as the length allows.
        rule: `fixed` (universal), `sure`, `heuristic` or `minimax`.
        threshold: `soft`, `hard` or `blended`.
        noise: `once`, from the finest band, for white noise; or `per_band`, for coloured noise and sparse signals.
        method: `levels`, `packets`, or `sparse` for iterative shrinkage.
        mode: `symmetric` or `periodization`.
        strength: Multiplies every threshold. It may be traced, and so learned.
        hardness: Of the blended threshold. It may be traced too.
        iterations: Of the sparse method.
    """
    x = checked(data)
    level = min(DEFAULT_LEVEL, max(dwt_max_level(x.shape[-1], wavelet), 1)) if level is None else level
    if checked_level(x.shape[-1], wavelet, level) < 1 or iterations < 1:
        raise InputError("Denoising needs at least one level and one iteration.")
    traced = any(isinstance(value, jax.core.Tracer) for value in (strength, hardness))
    if not traced and not all(0 <= np.asarray(value) < np.inf for value in (strength, hardness)):
        raise InputError("The strength and the hardness must be finite, and not below zero.")
    look_up(dict.fromkeys(METHODS), method, "method")
    look_up(dict.fromkeys(NOISE_ESTIMATES), noise, "noise estimate")

    def denoised(rows: Samples | np.ndarray) -> Samples:
        return _denoise(rows, strength, hardness, wavelet, level, rule, threshold, noise, method, mode, iterations)

    if traced or isinstance(x, jax.core.Tracer) or x.ndim < 2 or jax.default_backend() != "cpu":
        return denoised(x)
    return _in_pieces(denoised, x)


def _in_pieces(function: Callable[[Samples | np.ndarray], Samples], x: Samples | np.ndarray) -> Samples:
    """A few rows to a call, on all cores. One large call would map fresh memory for every step, which is slow."""
    rows = np.asarray(x).reshape(-1, x.shape[-1])
    size = max(_PIECE_SAMPLES // x.shape[-1], 1)
    if len(rows) < 2 * size:
        return function(x)
    memory = np.empty(rows.nbytes + _ALIGNMENT, np.uint8)
    result = memory[-memory.ctypes.data % _ALIGNMENT :][: rows.nbytes].view(rows.dtype).reshape(rows.shape)

    def fill(start: int) -> None:
        start = min(start, len(rows) - size)  # The last piece overlaps, so that all have one shape.
        result[start : start + size] = function(rows[start : start + size])

    list(map_in_threads(fill, range(0, len(rows), size)))
    return jax.device_put(result.reshape(x.shape), may_alias=True)


@functools.partial(jax.jit, static_argnums=range(3, 11))
def _denoise(
    x: Samples,
    strength: Array,
    hardness: Array,
    wavelet: str,
    level: int,
    rule: str,
    threshold: str,
    noise: str,
    method: str,
    mode: str,
    iterations: int,
) -> Samples:
    length = x.shape[-1]
    functions: dict[str, Callable[[Band, Array], Band]] = {
        "soft": soft_threshold,
        "hard": hard_threshold,
        "blended": functools.partial(blended_threshold, hardness=hardness),
    }
    shrink = look_up(functions, threshold, "threshold function")

    def thresholds(details: list[Band], finest: Band) -> list[Float[Array, "*batch 1"]]:
        once = noise_level(finest).reshape(*finest.shape[:-1], *[1] * (details[0].ndim - finest.ndim))
        sigmas = [(once if noise == "once" else noise_level(band))[..., None] for band in details]
        return [
            strength * sigma * select_threshold(band / jnp.where(sigma > 0, sigma, 1), rule, length=length)[..., None]
            for band, sigma in zip(details, sigmas, strict=True)
        ]

    def one_block(rows: Samples) -> Samples:
        if method == "packets":
            packets = packet_decompose(rows, wavelet, mode, level)
            (tau,) = thresholds([packets[..., 1:, :]], wavedec(rows, wavelet, mode, 1)[1])
            packets = jnp.concatenate([packets[..., :1, :], shrink(packets[..., 1:, :], tau)], axis=-2)
            return packet_reconstruct(packets, wavelet, mode, length=length)
        approximation, *details = wavedec(rows, wavelet, mode, level)
        taus = thresholds(details, details[-1])
        if method == "sparse":
            return sparse_filter(rows, wavelet, level, taus, shrink, iterations=iterations)
        return waverec([approximation, *map(shrink, details, taus)], wavelet, mode)[..., :length]

    rows = x.reshape(-1, length)
    blocks = 1 if jax.export.is_symbolic_dim(rows.shape[0]) else -(-len(rows) // max(_BLOCK_SAMPLES // length, 1))
    if blocks <= 1:
        return one_block(rows).reshape(x.shape)
    filled = jnp.pad(rows, ((0, -len(rows) % blocks), (0, 0))).reshape(blocks, -1, length)
    return jax.lax.map(one_block, filled).reshape(-1, length)[: len(rows)].reshape(x.shape)
