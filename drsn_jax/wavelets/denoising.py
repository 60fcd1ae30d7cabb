"""Denoising: decompose, threshold, reconstruct."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Num

from drsn_jax._runtime.chunking import CHUNK_SAMPLES, adoptable, adopted, by_rows, is_eager_on_cpu
from drsn_jax.dsp.thresholds import blended_threshold, hard_threshold, soft_threshold
from drsn_jax.errors import InputError, look_up
from drsn_jax.wavelets.discrete import Band, checked_level, dwt_max_level, wavedec, waverec
from drsn_jax.wavelets.overlap_save import OverlapSave
from drsn_jax.wavelets.packets import packet_decompose, packet_reconstruct
from drsn_jax.wavelets.rules import noise_level, select_threshold
from drsn_jax.wavelets.samples import Samples, checked
from drsn_jax.wavelets.sparse import sparse_filter

DEFAULT_LEVEL = 7
METHODS = ("levels", "packets", "sparse")
NOISE_ESTIMATES = ("once", "per_band")

Thresholds = Float[Array, "*batch 1"]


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
    level = min(DEFAULT_LEVEL, max(dwt_max_level(x.shape[-1], wavelet), 1)) if level is None else int(level)
    if checked_level(x.shape[-1], wavelet, level) < 1 or iterations < 1:
        raise InputError("Denoising needs at least one level and one iteration.")
    traced = any(isinstance(value, jax.core.Tracer) for value in (strength, hardness))
    if not traced and not all(0 <= np.asarray(value) < np.inf for value in (strength, hardness)):
        raise InputError("The strength and the hardness must be finite, and not below zero.")
    look_up(dict.fromkeys(METHODS), method, "method")
    look_up(dict.fromkeys(NOISE_ESTIMATES), noise, "noise estimate")
    settings = _Settings(wavelet, level, rule, threshold, noise, method, mode, iterations, x.shape[-1])
    stretches = OverlapSave(x.shape[-1], wavelet, level)
    # The other methods and edges tie each sample to the whole record.
    is_local = (method, mode) == ("levels", "symmetric")
    if is_local and stretches.are_worthwhile and is_eager_on_cpu(x, strength, hardness):
        return _denoise_long(settings, stretches, np.asarray(x), strength, hardness)
    return by_rows(functools.partial(_denoise_rows, settings), x, (strength, hardness), row_samples=x.shape[-1])


class _Settings(NamedTuple):
    wavelet: str
    level: int
    rule: str
    threshold: str
    noise: str
    method: str
    mode: str
    iterations: int
    length: int

    def shrink(self, hardness: Array) -> Callable[[Band, Array], Band]:
        functions: dict[str, Callable[[Band, Array], Band]] = {
            "soft": soft_threshold,
            "hard": hard_threshold,
            "blended": functools.partial(blended_threshold, hardness=hardness),
        }
        return look_up(functions, self.threshold, "threshold function")


def _denoise_long(settings: _Settings, stretches: OverlapSave, x: np.ndarray, strength: Any, hardness: Any) -> Samples:
    halvings = [settings.level, *range(settings.level, 0, -1)]

    def denoised(record: np.ndarray) -> np.ndarray:
        bands = stretches.map(lambda parts: _decomposed(settings, *parts), [record], [0], halvings)
        details = list(map(adopted, bands[1:]))
        taus = _thresholds(settings, details, details[-1], strength)
        (samples,) = stretches.map(lambda parts: [_restored(settings, parts, taus, hardness)], bands, halvings, [0])
        return samples[: len(record)]

    if x.size == x.shape[-1]:
        return adopted(denoised(x.ravel()).reshape(x.shape))
    result = adoptable(x.shape, x.dtype)
    for row in np.ndindex(x.shape[:-1]):
        result[row] = denoised(x[row])
    return adopted(result)


@functools.partial(jax.jit, static_argnums=0)
def _denoise_rows(settings: _Settings, first_row: int, rows: Samples, factors: tuple[Array, Array]) -> Samples:
    """In blocks, for the callers that are traced and so cannot take pieces."""
    length = rows.shape[-1]
    blocks = 1 if jax.export.is_symbolic_dim(rows.shape[0]) else -(-len(rows) // max(CHUNK_SAMPLES // length, 1))
    if blocks <= 1:
        return _denoise(settings, rows, *factors)
    filled = jnp.pad(rows, ((0, -len(rows) % blocks), (0, 0))).reshape(blocks, -1, length)
    return jax.lax.map(lambda block: _denoise(settings, block, *factors), filled).reshape(-1, length)[: len(rows)]


def _denoise(settings: _Settings, x: Samples, strength: Array, hardness: Array) -> Samples:
    wavelet, level, mode = settings.wavelet, settings.level, settings.mode
    if settings.method == "packets":
        packets = packet_decompose(x, wavelet, mode, level)
        lowest, others = packets[..., :1, :], packets[..., 1:, :]
        (tau,) = _thresholds(settings, [others], wavedec(x, wavelet, mode, 1)[1][..., None, :], strength)
        packets = jnp.concatenate([lowest, settings.shrink(hardness)(others, tau)], axis=-2)
        return packet_reconstruct(packets, wavelet, mode, length=settings.length)
    bands = _decomposed(settings, x)
    taus = _thresholds(settings, bands[1:], bands[-1], strength)
    if settings.method == "sparse":
        return sparse_filter(x, wavelet, level, taus, settings.shrink(hardness), iterations=settings.iterations)
    return _restored(settings, bands, taus, hardness)[..., : settings.length]


@functools.partial(jax.jit, static_argnums=0)
def _decomposed(settings: _Settings, x: Samples) -> list[Band]:
    return wavedec(x, settings.wavelet, settings.mode, settings.level)


@functools.partial(jax.jit, static_argnums=0)
def _thresholds(settings: _Settings, details: list[Band], finest: Band, strength: Array) -> list[Thresholds]:
    sigmas = [noise_level(finest)] * len(details) if settings.noise == "once" else map(noise_level, details)
    return [
        strength * select_threshold(band, settings.rule, length=settings.length, sigma=sigma)[..., None]
        for band, sigma in zip(details, sigmas, strict=True)
    ]


@functools.partial(jax.jit, static_argnums=0)
def _restored(settings: _Settings, bands: list[Band], taus: list[Thresholds], hardness: Array) -> Samples:
    return waverec([bands[0], *map(settings.shrink(hardness), bands[1:], taus)], settings.wavelet, settings.mode)
