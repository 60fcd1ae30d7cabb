"""Orthogonal filter banks."""

import functools
import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from drsn_jax.errors import InputError

Filter = Float[np.ndarray, " tap"]

_FACTORISED = {"haar": 1} | {f"db{order}": order for order in range(1, 21)}


class FilterBank(NamedTuple):
    dec_lo: Filter
    dec_hi: Filter
    rec_lo: Filter
    rec_hi: Filter


@functools.cache
def filter_bank(wavelet: str) -> FilterBank:
    """`db1` to `db20` are factorised here. Longer ones, symlets and coiflets come from PyWavelets' tables."""
    name = str(wavelet).lower()
    low = daubechies(_FACTORISED[name]) if name in _FACTORISED else _tabulated(name)
    high = low[::-1] * (-1) ** np.arange(len(low))
    return FilterBank(low[::-1], high[::-1], low, high)


def daubechies(order: int) -> Filter:
    """The scaling filter with `order` vanishing moments, by spectral factorisation (Gao, section 2.1).

    Its squared response is `2 cos(w/2)**(2 order) P(sin(w/2)**2)`, where `P(y)` is the sum over `k < order` of
    `C(order - 1 + k, k) y**k`. Each root of `P` gives a pair of zeros, `z` and `1 / z`; we keep the inner one.
    """
    # In terms of 4y the coefficients are of like size, which keeps the roots accurate.
    roots = np.roots([math.comb(order - 1 + k, k) / 4**k for k in reversed(range(order))]).astype(complex) / 4
    centre = 1 - 2 * roots
    zeros = centre + np.sqrt(centre**2 - 1)
    zeros = np.concatenate([np.where(np.abs(zeros) < 1, zeros, 1 / zeros), -np.ones(order)])
    # Multiplying the factors on the unit circle avoids the cancellation of expanding them.
    delay = np.exp(-2j * np.pi * np.fft.fftfreq(2 * order))
    taps = np.fft.ifft(np.prod(1 - np.outer(zeros, delay), axis=0)).real
    return taps * math.sqrt(2) / taps.sum()


def _tabulated(name: str) -> Filter:
    import pywt

    if not any(name in pywt.wavelist(family) for family in ("db", "sym", "coif")):
        raise InputError(f"Unknown wavelet {name!r}; choose haar, db1 to db38, sym2 to sym20 or coif1 to coif17.")
    return np.array(pywt.Wavelet(name).rec_lo)
