"""Wavelet packets: every band is split again, so all end up equally wide."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Inexact, Int, Num

from drsn_jax.errors import InputError, look_up
from drsn_jax.wavelets.discrete import band_length, checked_level, dwt, idwt
from drsn_jax.wavelets.samples import Samples, as_samples

Packets = Inexact[Array, "*batch packet coefficient"]


def packet_decompose(
    data: Num[ArrayLike, "*batch time"],
    wavelet: str,
    mode: str = "symmetric",
    level: int | None = None,
    *,
    order: str = "natural",
) -> Packets:
    """The `2**level` packets, as PyWavelets' `WaveletPacket.get_level` lists them in `natural` or `freq` order."""
    packets = as_samples(data)[..., None, :]
    for _ in range(checked_level(packets.shape[-1], wavelet, level)):
        halves = jnp.stack(dwt(packets, wavelet, mode), axis=-2)
        packets = halves.reshape(*halves.shape[:-3], 2 * halves.shape[-3], halves.shape[-1])
    return packets if order == "natural" else packets[..., _positions(packets.shape[-2], order), :]


def packet_reconstruct(
    packets: Packets, wavelet: str, mode: str = "symmetric", *, length: int, order: str = "natural"
) -> Samples:
    """Undo `packet_decompose` of a signal of `length` samples."""
    count, lengths = packets.shape[-2], [length]
    for _ in range(count.bit_length() - 1):
        lengths.append(band_length(lengths[-1], wavelet, mode))
    if count.bit_count() != 1 or lengths[-1] != packets.shape[-1]:
        raise InputError(f"Packets of shape {packets.shape[-2:]} are not from {length} samples of {wavelet}, {mode}.")
    packets = as_samples(packets if order == "natural" else packets[..., _positions(count, order).argsort(), :])
    for parent_length in reversed(lengths[:-1]):
        packets = idwt(packets[..., ::2, :], packets[..., 1::2, :], wavelet, mode)[..., :parent_length]
    return packets[..., 0, :]


def _positions(count: int, order: str) -> Int[np.ndarray, " packet"]:
    """Downsampling mirrors each high band, so frequency order is a Gray code."""
    natural = np.arange(count)
    return look_up({"natural": natural, "freq": natural ^ (natural >> 1)}, order, "packet order")
