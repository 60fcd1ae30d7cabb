"""The energy test at a constant false-alarm rate: does a tile of time and frequency hold more than noise would?"""

import functools
from collections.abc import Iterator

import numpy as np
import scipy.special
from jaxtyping import Float

from drsn_jax.detection.box import Box
from drsn_jax.detection.spectrogram import Spectrogram

LEAST_EXCESS = 0.25  # A real receiver's floor wanders, so a smaller rise never counts.

# Tiles overlap by half. These are their lengths in frames, for each frame size, and their widths are powers of two.
_TILE_FRAMES = {32: (4, 8, 16, 32, 128), 128: (4, 8, 32, 128), 512: (4, 16, 64), 2048: (2, 8, 32, 128)}
_LEAST_BINS = 2
_MOST_CELLS = 4096  # A larger tile could only find a rise below `LEAST_EXCESS`.
# The correlation of the powers of neighbouring cells under a Hann window, across frequency and in time.
_BIN_CORRELATION, _FRAME_CORRELATION = 0.47, 0.03

_START, _STOP, _LOW, _HIGH, _MEAN, _LEAST_MEAN = range(6)
Tiles = Float[np.ndarray, "6 tile"]


class Hits:
    """The tiles that passed the test, handed out from the densest down."""

    def __init__(self, spectrograms: list[Spectrogram], false_alarm_rate: float, floor_samples: int) -> None:
        self._pending = [
            (spectrogram, np.hstack(tiles))
            for spectrogram in spectrograms
            if (tiles := list(_hit_tiles(spectrogram, false_alarm_rate, floor_samples)))
        ]

    def pop(self) -> tuple[Spectrogram, Box] | None:
        """The densest tile that still passes, now that other signals have been erased from the spectrograms."""
        while self._pending:
            spectrogram, tiles = max(self._pending, key=lambda each: each[1][_MEAN].max())
            best = int(tiles[_MEAN].argmax())
            start, stop, low, high, _, least_mean = tiles[:, best].tolist()
            box = Box(int(start), int(stop), low, high)
            if spectrogram.envelope(box).mean() > least_mean:
                return spectrogram, box
            self.discard(box)
        return None

    def discard(self, box: Box) -> None:
        """Forget the tiles that touch `box`."""
        kept = []
        for spectrogram, tiles in self._pending:
            apart = (tiles[_LOW] + tiles[_HIGH]) / 2 - box.centre
            beside = 2 * np.abs(apart - np.round(apart)) >= box.width + tiles[_HIGH] - tiles[_LOW]
            clear = beside | (tiles[_STOP] <= box.start) | (tiles[_START] >= box.stop)
            if clear.any():
                kept.append((spectrogram, tiles if clear.all() else tiles[:, clear]))
        self._pending = kept

    def weigh_again(self, start: int, stop: int) -> None:
        """After cells in a span were turned down, estimate the means of its smallest tiles anew, all at once."""
        for spectrogram, tiles in self._pending:
            frames, bins = (tiles[_STOP] - tiles[_START]) / spectrogram.hop, (tiles[_HIGH] - tiles[_LOW])
            shape = _TILE_FRAMES[spectrogram.size][0], _LEAST_BINS
            is_smallest = frames * bins * spectrogram.size < 1.5 * shape[0] * shape[1]
            inside = np.flatnonzero(is_smallest & (tiles[_START] < stop) & (tiles[_STOP] > start))
            first = (tiles[_START, inside] / spectrogram.hop).astype(int)
            lowest = ((tiles[_LOW, inside] - spectrogram.frequencies[0]) * spectrogram.size + 1).astype(int)
            cells = (spectrogram.cells[first + k, lowest + j] for k, j in np.ndindex(shape))
            tiles[_MEAN, inside] = sum(cells) / (shape[0] * shape[1])
        passing = ((each, tiles[:, tiles[_MEAN] > tiles[_LEAST_MEAN]]) for each, tiles in self._pending)
        self._pending = [(each, tiles) for each, tiles in passing if tiles.size]


def _hit_tiles(spectrogram: Spectrogram, false_alarm_rate: float, floor_samples: int) -> Iterator[Tiles]:
    """From small tiles to large. A tile that passes counts as noise in larger ones, so a strong signal hits once."""
    size, hop = spectrogram.size, spectrogram.hop
    halves, half = spectrogram.cells, 1
    for frames in _TILE_FRAMES[size]:
        merged, count = frames // 2 // half, len(spectrogram.cells) // (frames // 2)
        if count < 2:
            return
        if half == 1 and frames == _TILE_FRAMES[size][0]:  # With time last, every sum runs along whole rows.
            halves = sum(halves[k : count * merged : merged] for k in range(merged)).T.copy()  # type: ignore[union-attr]
        else:
            halves = sum(halves[:, k : count * merged : merged] for k in range(merged))  # type: ignore[assignment]
        half, bins = frames // 2, _LEAST_BINS
        sums = halves[:, :-1] + halves[:, 1:]
        while len(sums) > 1 and frames * bins <= _MOST_CELLS:
            tiles = sums[:-1] + sums[1:]
            threshold = _threshold(size, frames, bins, false_alarm_rate, max(floor_samples.bit_length() - 1, 0))
            if tiles.max() > threshold:
                rows, columns = np.divmod(np.flatnonzero(tiles > threshold), tiles.shape[1])
                start, low = (columns * half + 0.5) * hop, spectrogram.frequencies[0] + (rows * bins // 2 - 0.5) / size
                means, least = tiles[rows, columns] / (frames * bins), np.full(len(rows), threshold / (frames * bins))
                yield np.array([start, start + frames * hop, low, low + bins / size, means, least], np.float32)
                for shift in (0, 1):
                    sums[rows + shift, columns] = frames * bins / 2
                for row, column in np.ndindex(bins, 2) if bins == _LEAST_BINS else ():
                    halves[rows + row, columns + column] = half
                tiles = sums[:-1] + sums[1:]
            sums, bins = tiles[::2], 2 * bins


@functools.cache
def _threshold(size: int, frames: int, bins: int, false_alarm_rate: float, log2_floor_samples: int) -> float:
    """For the sum of a tile's cells: a gamma law, widened for their overlap and for the error of the floor."""
    cells = frames * bins
    floor_error = min(frames * size / 2 / 2**log2_floor_samples, 1) * min(bins * 128 / size, 1)
    spread = (1 + 2 * _BIN_CORRELATION * (1 - 1 / bins)) * (1 + 2 * _FRAME_CORRELATION) * (1 + 2 * floor_error)
    tiles_per_sample = 8 / cells  # Two cells to a sample, and each in four tiles.
    quantile = float(scipy.special.gammainccinv(cells / spread, min(false_alarm_rate / tiles_per_sample, 0.5)))
    return max(quantile * spread, cells * (1 + LEAST_EXCESS))
