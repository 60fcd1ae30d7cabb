"""The energy test at a constant false-alarm rate: does a tile of time and frequency hold more than noise would?"""

import functools
from collections.abc import Iterator
from typing import Literal

import numpy as np
import scipy.special
from jaxtyping import Bool, Float, Int

from drsn_jax.detection.box import Box
from drsn_jax.detection.spectrogram import Spectrogram

LEAST_EXCESS = 0.25  # A real receiver's floor wanders, so a smaller rise never counts.
FAINT_ENERGY = 120.0  # Over the noise's density. What has less barely passes, and may be a part of something.

# Tiles overlap by half. These are their lengths in frames, for each frame size, and their widths are powers of two.
_TILE_FRAMES = {32: (4, 8, 16, 32, 128), 128: (4, 8, 32, 128), 512: (4, 16, 64), 2048: (2, 8, 32, 128)}
_LEAST_BINS = 2
_MOST_CELLS = 4096  # A larger tile could only find a rise below `LEAST_EXCESS`.
# The correlation of the powers of neighbouring cells under a Hann window, across frequency and in time.
_BIN_CORRELATION, _FRAME_CORRELATION = 0.47, 0.03

_SIZE, _FIRST_FRAME, _FRAMES, _FIRST_BIN, _BINS, _MEAN, _LEAST_MEAN = range(7)
Tiles = Float[np.ndarray, "7 tile"]


class Hits:
    """The tiles that passed the test, handed out from the densest down."""

    def __init__(self, spectrograms: list[Spectrogram], false_alarm_rate: float, floor_samples: int) -> None:
        self._spectrograms = {each.size: each for each in spectrograms}
        found = [tiles for each in spectrograms for tiles in _hit_tiles(each, false_alarm_rate, floor_samples)]
        self._tiles = tiles = np.hstack([np.empty((7, 0)), *found])
        self._mean = tiles[_MEAN]
        self._start = (tiles[_FIRST_FRAME] + 0.5) * tiles[_SIZE] / 2
        self._stop = self._start + tiles[_FRAMES] * tiles[_SIZE] / 2
        self._width = tiles[_BINS] / tiles[_SIZE]
        lowest = -0.5 * any(each.is_complex for each in spectrograms)
        self._centre = lowest + (tiles[_FIRST_BIN] - 0.5) / tiles[_SIZE] + self._width / 2

    def __iter__(self) -> Iterator[tuple[Spectrogram, Box]]:
        """Each tile is weighed again when its turn comes, since others' skirts may have been erased from it."""
        while self._mean.size and self._mean[best := self._mean.argmax()] > 0:
            size, frame, frames, first_bin, bins = map(int, self._tiles[:_MEAN, best].tolist())
            spectrogram, before = self._spectrograms[size], self._mean[best]
            mean = spectrogram.cells[frame : frame + frames, first_bin : first_bin + bins].sum() / (frames * bins)
            passes, is_as_dense = mean > self._tiles[_LEAST_MEAN, best], mean > before / 2
            self._mean[best] = mean if passes and not is_as_dense else 0
            if passes and is_as_dense:
                centre, half = float(self._centre[best]), float(self._width[best]) / 2
                yield spectrogram, Box(int(self._start[best]), int(self._stop[best]), centre - half, centre + half)

    def discard(self, box: Box) -> None:
        """Forget the tiles that touch `box`."""
        near = np.flatnonzero((self._stop > box.start) & (self._start < box.stop))
        apart = self._centre[near] - box.centre
        self._mean[near[2 * np.abs(apart - np.rint(apart)) < box.width + self._width[near]]] = 0


def _hit_tiles(spectrogram: Spectrogram, false_alarm_rate: float, floor_samples: int) -> Iterator[Tiles]:
    """From small tiles to large. A tile that passes counts as noise in larger ones, so a strong signal hits once."""
    size = spectrogram.size
    halves, half = spectrogram.cells, 1
    for frames in _TILE_FRAMES[size]:
        merged, count = frames // 2 // half, len(spectrogram.cells) // (frames // 2)
        if count < 2:
            return
        parts = [halves[k : count * merged : merged] for k in range(merged)]
        halves = functools.reduce(np.add, parts) if merged > 1 else parts[0].copy()
        if halves.shape[1] < len(halves):  # Sums are quick along long rows.
            halves = np.asfortranarray(halves)
        half, bins = frames // 2, _LEAST_BINS
        sums = (halves[:-1] + halves[1:]).T
        while len(sums) > 1 and frames * bins <= _MOST_CELLS:
            tiles = sums[:-1] + sums[1:]
            threshold = _threshold(size, frames, bins, false_alarm_rate, max(floor_samples.bit_length() - 1, 0))
            if tiles.max() > threshold:
                rows, columns = _places(tiles > threshold)
                row, column = _local_peaks(tiles, rows, columns)
                fields = size, column * half, frames, row * bins // 2, bins, tiles[row, column], threshold
                yield np.array(np.broadcast_arrays(*fields), float) / np.array([1] * 5 + [frames * bins] * 2)[:, None]
                for shift in (0, 1):
                    sums[rows + shift, columns] = frames * bins / 2
                for shift, later in np.ndindex(bins, 2) if bins == _LEAST_BINS else ():
                    halves[columns + later, rows + shift] = half
                tiles = sums[:-1] + sums[1:]
            sums, bins = tiles[::2], 2 * bins


def _places(mask: Bool[np.ndarray, "row column"]) -> tuple[Int[np.ndarray, " hit"], ...]:
    """As `np.nonzero`, but ten times as fast, since it reads memory in order."""
    order: Literal["C", "F"] = "F" if np.isfortran(mask) else "C"
    return np.unravel_index(np.flatnonzero(mask.ravel(order)), mask.shape, order)


def _local_peaks(
    tiles: Float[np.ndarray, "row column"], rows: Int[np.ndarray, " hit"], columns: Int[np.ndarray, " hit"]
) -> tuple[Int[np.ndarray, " peak"], Int[np.ndarray, " peak"]]:
    """The hits that no neighbour in frequency or time exceeds. The others would grow into the same boxes."""
    height, width = tiles.shape
    own = tiles[rows, columns]
    peaks = (own >= tiles[np.maximum(rows - 1, 0), columns]) & (own >= tiles[np.minimum(rows + 1, height - 1), columns])
    rows, columns, own = rows[peaks], columns[peaks], own[peaks]
    before, after = np.maximum(columns - 1, 0), np.minimum(columns + 1, width - 1)
    peaks = (own >= tiles[rows, before]) & (own >= tiles[rows, after])
    return rows[peaks], columns[peaks]


@functools.cache
def _threshold(size: int, frames: int, bins: int, false_alarm_rate: float, log2_floor_samples: int) -> float:
    """For the sum of a tile's cells: a gamma law, widened for their overlap and for the error of the floor."""
    cells = frames * bins
    floor_error = min(frames * size / 2 / 2**log2_floor_samples, 1) * min(bins * 128 / size, 1)
    spread = (1 + 2 * _BIN_CORRELATION * (1 - 1 / bins)) * (1 + 2 * _FRAME_CORRELATION) * (1 + 2 * floor_error)
    tiles_per_sample = 8 / cells  # Two cells to a sample, and each in four tiles.
    quantile = float(scipy.special.gammainccinv(cells / spread, min(false_alarm_rate / tiles_per_sample, 0.5)))
    return max(quantile * spread, cells * (1 + LEAST_EXCESS))
