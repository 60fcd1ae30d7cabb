"""The continuous transform with a complex Morlet wavelet."""

import math
import re
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float, Num

from drsn_jax.errors import InputError
from drsn_jax.wavelets.samples import as_samples

_REACH = 4.5  # Times the root of B. The envelope is then below float32's rounding.
_MOST_CYCLES_SQUARED = 50  # B C^2. Above it, the complex error function overflows.


def cwt(
    data: Num[ArrayLike, "*batch time"],
    scales: Float[np.ndarray, " scale"] | Sequence[float],
    wavelet: str = "cmor1.5-1.0",
    sampling_period: float = 1.0,
) -> tuple[Complex[Array, "scale *batch time"], Float[np.ndarray, " scale"]]:
    """Coefficients, and the frequency of each scale. `scales` are in samples, and cannot be traced.

    `cmorB-C` is `exp(-t**2 / B) exp(2 pi j C t) / sqrt(pi B)`. As in PyWavelets, it is integrated over each sample;
    here the integral is exact, where PyWavelets reads it from a table.
    """
    import scipy.fft
    import scipy.special

    x, widths = as_samples(data), np.atleast_1d(np.asarray(scales, float))
    named = re.fullmatch(r"cmor(\d*\.?\d+)-(\d*\.?\d+)", wavelet)
    if not named or not 0 < float(named[1]) * float(named[2]) ** 2 <= _MOST_CYCLES_SQUARED:
        raise InputError(
            f"Unknown continuous wavelet {wavelet!r}; write cmorB-C, as in cmor1.5-1.0, "
            f"with B C^2 up to {_MOST_CYCLES_SQUARED}."
        )
    if widths.ndim != 1 or not widths.size or not np.all((widths > 0) & np.isfinite(widths)):
        raise InputError("Give a list of scales above zero.")
    bandwidth, centre = float(named[1]), float(named[2])
    reach = min(math.ceil(_REACH * math.sqrt(bandwidth) * widths.max()) + 1, x.shape[-1])
    # The edges of each sample's interval, from late to early, because a convolution reverses its kernel.
    edges = np.arange(reach + 1, -reach - 1, -1) / widths[:, None] / math.sqrt(bandwidth)
    turn = math.pi * centre * math.sqrt(bandwidth)
    kernels = -np.sqrt(widths)[:, None] * np.diff(scipy.special.erf(edges + 1j * turn)) * math.exp(-(turn**2)) / 2
    size = scipy.fft.next_fast_len(x.shape[-1] + 2 * reach)
    responses = jnp.fft.fft(kernels, size).reshape(len(widths), *[1] * (x.ndim - 1), size)
    coefficients = jnp.fft.ifft(responses * jnp.fft.fft(x, size))[..., reach : reach + x.shape[-1]]
    return coefficients, centre / widths / sampling_period
