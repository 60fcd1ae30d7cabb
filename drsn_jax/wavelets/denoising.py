"""Denoising: by spectrograms, or by thresholding wavelet coefficients."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Num

from drsn_jax._runtime.chunking import adoptable, adopted, by_rows, is_eager_on_cpu
from drsn_jax.dsp.thresholds import blended_threshold, hard_threshold, soft_threshold
from drsn_jax.errors import InputError, look_up
from drsn_jax.wavelets.discrete import Band, checked_level, dwt_max_level, wavedec, waverec
from drsn_jax.wavelets.overlap_save import OverlapSave
from drsn_jax.wavelets.packets import packet_decompose, packet_reconstruct
from drsn_jax.wavelets.rules import noise_level, select_threshold
from drsn_jax.wavelets.samples import Samples, checked
from drsn_jax.wavelets.sparse import sparse_filter
from drsn_jax.wavelets.spectrogram import floor_rms, shrink_spectrograms

DEFAULT_LEVEL = 7
METHODS = ("spectrogram", "levels", "packets", "sparse")
NOISE_ESTIMATES = ("floor", "once", "per_band")

Thresholds = Float[Array, "*batch 1"]


def denoise(
    data: Num[ArrayLike, "*batch time"],
    wavelet: str | None = None,
    level: int | None = None,
    *,
    rule: str | None = None,
    threshold: str | None = None,
    noise: str | Float[ArrayLike, ""] | None = None,
    method: str | None = None,
    mode: str | None = None,
    strength: Float[ArrayLike, ""] = 1.0,
    hardness: Float[ArrayLike, ""] = 2.0,
    iterations: int = 20,
) -> Samples:
    """Remove noise from real or complex rows, each by its own noise level. The shape stays the same.

    By default it shrinks spectrograms, and a row that shows no noise floor below its signal comes back unchanged.
    Any setting of the wavelet methods chooses those, and naming a `rule` gives Donoho and Johnstone's own recipe.

    Args:
        data: Samples. Runs of zeros are taken as fill, and stay zero under the spectrogram method.
        wavelet: A name that `filter_bank` knows; `db9` by default.
        level: By default 7, or as many as the length allows.
        rule: `heuristic` (the default), `sure`, `minimax` or `fixed` (universal).
        threshold: `soft` (the default), `hard` or `blended`.
        noise: How its level is found. `floor`, the default, looks for white noise anywhere in time and frequency.
            `once`, the default with a named rule, takes the top half of the band for noise. `per_band` suits
            coloured noise under a sparse signal. A number is the noise's known RMS.
        method: `spectrogram`; or with wavelets `levels`, `packets`, or `sparse` for iterative shrinkage.
        mode: `symmetric` (the default) or `periodization`.
        strength: Multiplies every threshold. It may be traced, and so learned.
        hardness: Of the blended threshold. It may be traced too.
        iterations: Of the sparse method.
    """
    x = checked(data)
    noise = ("once" if rule else "floor") if noise is None else noise
    estimate, noise_rms = (noise, None) if isinstance(noise, str) else ("floor", noise)
    look_up(dict.fromkeys(NOISE_ESTIMATES), estimate, "noise estimate")
    for name, value in {"strength": strength, "hardness": hardness, "noise": noise_rms}.items():
        if value is not None and not isinstance(value, jax.core.Tracer) and not 0 <= np.asarray(value) < np.inf:
            raise InputError(f"`{name}` must be finite, and not below zero.")
    named = {"wavelet": wavelet, "level": level, "rule": rule, "threshold": threshold, "mode": mode}
    given = {name: value for name, value in named.items() if value is not None}
    for_wavelets = [*given, *["noise"] * (estimate != "floor")]
    method = ("levels" if for_wavelets else "spectrogram") if method is None else method
    look_up(dict.fromkeys(METHODS), method, "method")
    if method == "spectrogram":
        if for_wavelets:
            raise InputError(f"`{for_wavelets[0]}` is for wavelets; leave it out, or choose another `method`.")
        return shrink_spectrograms(x, strength, noise_rms)
    settings = _Settings(x.shape[-1], method, estimate, iterations)._replace(**given)  # type: ignore[arg-type]
    if level is None:
        level = min(DEFAULT_LEVEL, max(dwt_max_level(settings.length, settings.wavelet), 1))
    if checked_level(settings.length, settings.wavelet, int(level)) < 1 or iterations < 1:
        raise InputError("Denoising needs at least one level and one iteration.")
    rms = floor_rms(x) if estimate == "floor" and noise_rms is None else noise_rms
    return _threshold_wavelets(settings._replace(level=int(level)), x, rms, (strength, hardness))


class _Settings(NamedTuple):
    length: int
    method: str
    noise: str
    iterations: int
    wavelet: str = "db9"
    level: int = DEFAULT_LEVEL
    rule: str = "heuristic"
    threshold: str = "soft"
    mode: str = "symmetric"

    def shrink(self, hardness: Array) -> Callable[[Band, Array], Band]:
        functions: dict[str, Callable[[Band, Array], Band]] = {
            "soft": soft_threshold,
            "hard": hard_threshold,
            "blended": functools.partial(blended_threshold, hardness=hardness),
        }
        return look_up(functions, self.threshold, "threshold function")


def _threshold_wavelets(settings: _Settings, x: Any, noise_rms: Any, factors: tuple[Any, Any]) -> Samples:
    """`noise_rms` is None if the settings read the noise from the bands."""
    parts = 1 + jnp.iscomplexobj(x)  # Thresholds are in units of the noise in each of I and Q.
    sigmas = None if noise_rms is None else jnp.broadcast_to(noise_rms / parts**0.5, x.shape[:-1])[..., None]
    blocks = OverlapSave(settings.length, settings.wavelet, settings.level)
    # The other methods and edges tie each sample to the whole record.
    is_local = (settings.method, settings.mode) == ("levels", "symmetric")
    if not (is_local and blocks.are_worthwhile and is_eager_on_cpu(x, sigmas, factors)):
        return by_rows(functools.partial(_denoise_rows, settings), (x, sigmas), factors, row_samples=settings.length)
    x, (strength, hardness) = np.asarray(x), factors
    halvings = [settings.level, *range(settings.level, 0, -1)]

    def denoised(row: tuple[int, ...]) -> np.ndarray:
        bands = blocks.map(lambda parts: _decomposed(settings, *parts), [x[row]], [0], halvings)
        details = list(map(adopted, bands[1:]))
        taus = _thresholds(settings, details, details[-1], None if sigmas is None else sigmas[row][0], strength)
        (samples,) = blocks.map(lambda parts: [_restored(settings, parts, taus, hardness)], bands, halvings, [0])
        return samples[: settings.length]

    rows = list(np.ndindex(x.shape[:-1]))
    if len(rows) == 1:
        return adopted(denoised(rows[0]).reshape(x.shape))
    result = adoptable(x.shape, x.dtype)
    for row in rows:
        result[row] = denoised(row)
    return adopted(result)


@functools.partial(jax.jit, static_argnums=0)
def _denoise_rows(
    settings: _Settings, first_row: int, rows: tuple[Samples, Any], factors: tuple[Array, Array]
) -> Samples:
    return _denoise(settings, *rows, *factors)


def _denoise(settings: _Settings, x: Samples, sigma: Any, strength: Array, hardness: Array) -> Samples:
    wavelet, level, mode = settings.wavelet, settings.level, settings.mode
    if settings.method == "packets":
        packets = packet_decompose(x, wavelet, mode, level)
        lowest, others = packets[..., :1, :], packets[..., 1:, :]
        (tau,) = _thresholds(settings, [others], wavedec(x, wavelet, mode, 1)[1][..., None, :], sigma, strength)
        packets = jnp.concatenate([lowest, settings.shrink(hardness)(others, tau)], axis=-2)
        return packet_reconstruct(packets, wavelet, mode, length=settings.length)
    bands = _decomposed(settings, x)
    taus = _thresholds(settings, bands[1:], bands[-1], None if sigma is None else sigma[..., 0], strength)
    if settings.method == "sparse":
        return sparse_filter(x, wavelet, level, taus, settings.shrink(hardness), iterations=settings.iterations)
    return _restored(settings, bands, taus, hardness)[..., : settings.length]


@functools.partial(jax.jit, static_argnums=0)
def _decomposed(settings: _Settings, x: Samples) -> list[Band]:
    return wavedec(x, settings.wavelet, settings.mode, settings.level)


@functools.partial(jax.jit, static_argnums=0)
def _thresholds(
    settings: _Settings, details: list[Band], finest: Band, sigma: Any, strength: Array
) -> list[Thresholds]:
    if settings.noise == "once":
        sigma = noise_level(finest)
    sigmas = map(noise_level, details) if settings.noise == "per_band" else [sigma] * len(details)
    return [
        strength * select_threshold(band, settings.rule, length=settings.length, sigma=each)[..., None]
        for band, each in zip(details, sigmas, strict=True)
    ]


@functools.partial(jax.jit, static_argnums=0)
def _restored(settings: _Settings, bands: list[Band], taus: list[Thresholds], hardness: Array) -> Samples:
    return waverec([bands[0], *map(settings.shrink(hardness), bands[1:], taus)], settings.wavelet, settings.mode)
