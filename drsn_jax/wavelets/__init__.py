"""Batched, differentiable wavelet transforms and denoising, with PyWavelets' names and order. Time is the last axis."""

from drsn_jax.wavelets.continuous import cwt
from drsn_jax.wavelets.denoising import denoise
from drsn_jax.wavelets.discrete import dwt, dwt_max_level, idwt, wavedec, waverec
from drsn_jax.wavelets.filters import daubechies, filter_bank
from drsn_jax.wavelets.packets import packet_decompose, packet_reconstruct
from drsn_jax.wavelets.rules import noise_level, select_threshold

__all__ = [
    "cwt",
    "daubechies",
    "denoise",
    "dwt",
    "dwt_max_level",
    "filter_bank",
    "idwt",
    "noise_level",
    "packet_decompose",
    "packet_reconstruct",
    "select_threshold",
    "wavedec",
    "waverec",
]
