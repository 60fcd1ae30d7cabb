"""The energy test: is there more in a tile of time and frequency than noise would put there?"""

import functools
import math
from typing import NamedTuple

import numpy as np
import scipy.special
from jaxtyping import Bool

from drsn_jax.detection.spectra import Cells

FALSE_ALARM_RATE = 1e-10  # For each sample and shape of tile, if the noise were Gaussian.
LEAST_EXCESS = 0.25  # A real receiver's floor wanders, so a smaller rise never counts.

_LEAST_TILES, _MOST_UNSTEADINESS = 200, 2.5
_NORMAL_1_TO_12 = 1.15  # Standard deviations between those percentiles.

# The correlation of the powers of neighbouring cells under a Hann window, across frequency and in time.
_BIN_CORRELATION, _FRAME_CORRELATION = 0.47, 0.03


class Scale(NamedTuple):
    """Tiles that are `frames` long, in a spectrogram of frames of `size` samples."""

    size: int
    frames: int


# From short to long, so that a strong pulse is taken out before a long tile could join it to its neighbours.
SHORT_SCALES = (Scale(64, 4), Scale(64, 8), Scale(64, 16), Scale(64, 64))
LONG_SCALES = (Scale(1024, 4), Scale(64, 256), Scale(1024, 16), Scale(1024, 64))


def loud_frames(whitened: Cells, taken: Bool[np.ndarray, " frame"], scale: Scale) -> Bool[np.ndarray, " frame"]:
    """The frames of every tile, of any width, that holds too much energy. Frames already `taken` count as noise."""
    half, width = scale.frames // 2, whitened.shape[1]
    count = len(whitened) // half
    loud = np.zeros(len(whitened), bool)
    if count < 2:
        return loud
    free = ~taken[: count * half].reshape(count, half)
    halves = np.einsum("cf,cfb->cb", free.astype(np.float32), whitened[: count * half].reshape(count, half, width))
    halves += half - free.sum(axis=1, keepdims=True, dtype=np.float32)
    sums = np.ascontiguousarray((halves[:-1] + halves[1:]).T)
    floor_share = round(scale.frames / max(int(np.sum(~taken)), scale.frames), 2)
    totals = sums.sum(axis=0)
    margin = _unsteadiness(totals[free[:-1].all(axis=1) & free[1:].all(axis=1)], scale.frames * width)
    hit, bins = totals > margin * _threshold(scale, width, width, floor_share), 2
    while len(sums) > 1:
        hit |= (sums[:-1] + sums[1:]).max(axis=0) > margin * _threshold(scale, bins, width, floor_share)
        sums, bins = sums[:-1:2] + sums[1::2], 2 * bins
    loud[: count * half] = np.repeat(np.append(hit, False) | np.append(False, hit), half)
    return loud


def _unsteadiness(totals: np.ndarray, cells: int) -> float:
    """How much to raise the thresholds where the noise's power varies more than Gaussian noise's would.

    The spread is read from the quietest tiles, where pulses do not reach. In Gaussian noise its square is 2 / cells.
    """
    if len(totals) < _LEAST_TILES:
        return 1.0
    low, high = np.log(np.quantile(totals, [0.01, 0.12]) + 1e-20)
    extra_variance = ((high - low) / _NORMAL_1_TO_12) ** 2 - 3.5 / cells
    return min(math.exp(6 * math.sqrt(max(extra_variance, 0))), _MOST_UNSTEADINESS)


@functools.cache
def _threshold(scale: Scale, bins: int, width: int, floor_share: float) -> float:
    """For the sum of a tile's cells: a gamma law, widened for their overlap and for the error of the floor."""
    spread = (1 + 2 * _BIN_CORRELATION * (1 - 1 / bins)) * (1 + 2 * _FRAME_CORRELATION) * (1 + 2 * floor_share)
    cells, tiles_per_sample = scale.frames * bins, (2 * width / bins - 1) / (scale.frames * scale.size / 4)
    quantile = float(scipy.special.gammainccinv(cells / spread, FALSE_ALARM_RATE / tiles_per_sample))
    return max(quantile * spread, cells * (1 + LEAST_EXCESS))
