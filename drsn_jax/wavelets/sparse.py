"""Filtering under a sparsity constraint, by fast iterative shrinkage (Beck and Teboulle's FISTA).

In one orthogonal basis the answer would be a single soft threshold. Here the dictionary holds the basis at several
shifts, so a feature can be matched by few coefficients wherever it falls.
"""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array

from drsn_jax.wavelets.discrete import Band, wavedec, waverec
from drsn_jax.wavelets.samples import Samples

SHIFTS = 4

_MARGIN_COEFFICIENTS = 4  # Of the coarsest band, on each side.


def sparse_filter(
    x: Samples,
    wavelet: str,
    level: int,
    thresholds: list[Array],
    shrink: Callable[[Band, Array], Band],
    *,
    iterations: int,
    shifts: int = SHIFTS,
) -> Samples:
    """With a soft `shrink`, minimise half the squared error plus each detail band's threshold times its L1 norm."""
    # The transform is orthogonal only where it is periodic and the length halves evenly. Margins hide the seam.
    length, margin = x.shape[-1], min(x.shape[-1], _MARGIN_COEFFICIENTS << level)
    padding = [(0, 0)] * (x.ndim - 1) + [(margin, margin + -(length + 2 * margin) % (1 << level))]
    target = jnp.pad(x, padding, mode="symmetric")

    def analyse(signal: Samples) -> list[Band]:
        shifted = jnp.stack([jnp.roll(signal, -shift, axis=-1) for shift in range(shifts)])
        return wavedec(shifted / math.sqrt(shifts), wavelet, "periodization", level)

    def synthesise(bands: list[Band]) -> Samples:
        shifted = waverec(bands, wavelet, "periodization") / math.sqrt(shifts)
        return sum((jnp.roll(shifted[shift], shift, axis=-1) for shift in range(1, shifts)), shifted[0])

    def iterate(step: Array, state: tuple[list[Band], list[Band]]) -> tuple[list[Band], list[Band]]:
        bands, earlier = state
        ahead = jax.tree.map(lambda now, before: now + step / (step + 3) * (now - before), bands, earlier)
        # The dictionary is a tight frame, so a whole gradient step is stable.
        approximation, *details = jax.tree.map(jnp.add, ahead, analyse(target - synthesise(ahead)))
        shrunk = [shrink(band, tau / math.sqrt(shifts)) for band, tau in zip(details, thresholds, strict=True)]
        return [approximation, *shrunk], bands

    start = analyse(target)
    return synthesise(jax.lax.fori_loop(0, iterations, iterate, (start, start))[0])[..., margin : margin + length]
