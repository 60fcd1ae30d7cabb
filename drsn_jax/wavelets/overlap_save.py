"""Transforming one long record in overlapping blocks, with the same result as if it were whole."""

import sys
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Array

from drsn_jax._runtime.chunking import CHUNK_SAMPLES, adoptable
from drsn_jax._runtime.threads import map_in_threads, with_jax_settings
from drsn_jax.wavelets.filters import filter_bank

_LEAST_BLOCKS = 4  # Fewer do not repay the copying.
_LEAST_HOP_MARGINS = 8  # So that the overlap adds at most a quarter to the work.


class OverlapSave:
    """The blocks of a record, for `level` levels of `wavelet` with symmetric edges.

    All have one size and start on a multiple of `2**level`, so their coefficients line up with the whole record's.
    The edges reach no further into a block than its margin, which is dropped.
    """

    def __init__(self, length: int, wavelet: str, level: int) -> None:
        self._margin = len(filter_bank(wavelet).dec_lo) * 2 ** (level + 1)
        self._hop = max(CHUNK_SAMPLES - CHUNK_SAMPLES % 2**level, _LEAST_HOP_MARGINS * self._margin)
        self._last_start = length - (self._hop + 2 * self._margin + length % 2**level)

    @property
    def are_worthwhile(self) -> bool:
        return self._last_start >= (_LEAST_BLOCKS - 1) * self._hop

    def map(
        self,
        function: Callable[[list[np.ndarray]], Sequence[Array]],
        arrays: Sequence[np.ndarray],
        halvings_in: Sequence[int],
        halvings_out: Sequence[int],
    ) -> list[np.ndarray]:
        """`function(arrays)`. The halvings say how often each array and result is downsampled from the record."""
        last = self._last_start

        def results(start: int) -> Sequence[Array]:
            pairs = zip(arrays, halvings_in, strict=True)
            return function([array[start >> shift : len(array) - ((last - start) >> shift)] for array, shift in pairs])

        first = results(0)
        wholes = [
            adoptable((len(part) + (last >> shift),), part.dtype)
            for part, shift in zip(first, halvings_out, strict=True)
        ]

        def fill(start: int) -> None:
            low = start + self._margin if start else 0
            high = start + self._margin + self._hop if start < last else sys.maxsize
            start = min(start, last)
            for whole, part, shift in zip(wholes, results(start) if start else first, halvings_out, strict=True):
                whole[low >> shift : high >> shift] = np.asarray(part)[(low - start) >> shift : (high - start) >> shift]

        list(map_in_threads(with_jax_settings(fill), range(0, last + self._hop, self._hop)))
        return wholes
