"""A segment's power in time and frequency.

Detection runs on NumPy: its arrays differ in length every time, and so nothing has to be compiled.
"""

import dataclasses
import functools
import math
from collections.abc import Sequence

import numpy as np
import scipy.fft
from jaxtyping import Float, Int

from drsn_jax.detection.box import Box, wrapped
from drsn_jax.detection.conditioning import Samples, power

FRAME_SIZES = (32, 128, 512, 2048)
LINE_WIDTH = 5 / FRAME_SIZES[-1]  # Cycles per sample. A narrower box holds a spectral line.

_CACHED_VALUES = 2**17  # Transformed at a time, so that they stay in the processor's cache.

Cells = Float[np.ndarray, "frame bin"]
Spectrum = Float[np.ndarray, " bin"]


def stft_power(x: Samples, size: int) -> Cells:
    """Hann frames that overlap by half. White noise of unit power gives cells that are exponential, with mean one."""
    x = np.ascontiguousarray(np.pad(x, (0, size - len(x))) if len(x) < size else x)
    is_complex, count = np.iscomplexobj(x), 2 * len(x) // size - 1
    values, width = x.view(x.real.dtype), size * (1 + is_complex)
    strides = (width // 2 * values.itemsize, values.itemsize)
    frames = np.lib.stride_tricks.as_strided(values, (count, width), strides)
    cells = np.empty((count, len(frequencies(size, is_complex))), np.float32)
    transform, rows = scipy.fft.fft if is_complex else scipy.fft.rfft, _CACHED_VALUES // width
    for first in range(0, count, rows):
        windowed = frames[first : first + rows] * _window(size, is_complex)
        power(transform(windowed.view(x.dtype), overwrite_x=True), out=cells[first : first + rows])
    return cells


@functools.cache
def frequencies(size: int, is_complex: bool) -> Spectrum:
    """Of the bins of `stft_power`, rising, in cycles per sample."""
    return np.arange(-size // 2, size // 2) / size if is_complex else np.arange(size // 2 + 1) / size


@functools.cache
def _window(size: int, is_complex: bool) -> Float[np.ndarray, " value"]:
    hann = np.hanning(size + 1)[:-1]
    hann /= np.linalg.norm(hann)
    # Alternating signs put zero frequency in the middle.
    return np.repeat(hann * (-1) ** np.arange(size), 2).astype(np.float32) if is_complex else hann.astype(np.float32)


@dataclasses.dataclass(frozen=True)
class Spectrogram:
    """One resolution of a segment. Frame `k` is centred on sample `(k + 1) * hop`.

    Attributes:
        cells: Power over the noise floor, so noise has a mean of one.
        floor: The noise's power density in each bin.
    """

    cells: Cells
    floor: Spectrum
    size: int
    is_complex: bool

    @property
    def hop(self) -> int:
        return self.size // 2

    @property
    def frequencies(self) -> Spectrum:
        return frequencies(self.size, self.is_complex)

    def frames(self, start: float, stop: float) -> slice:
        """Those centred in a span, and at least the nearest."""
        first = min(max(round(start / self.hop - 0.51), 0), len(self.cells) - 1)
        return slice(first, min(max(round(stop / self.hop - 0.51), first + 1), len(self.cells)))

    def bins(self, low: float, high: float) -> Int[np.ndarray, " bin"]:
        """Those centred in a band, and at least the nearest."""
        first = math.floor(low * self.size + 0.99)
        count = min(max(math.floor(high * self.size + 0.99) - first, 1), self.size)
        if self.is_complex:
            return np.arange(first + self.hop, first + self.hop + count) % self.size
        return np.arange(min(max(first, 0), self.hop), max(min(first + count, self.hop + 1), 1))

    def spectrum(self, start: float, stop: float) -> Spectrum:
        """The mean over a span, relative to the floor."""
        cells = self.cells[self.frames(start, stop)]
        return np.full(len(cells), 1 / len(cells), np.float32) @ cells

    def envelope(self, box: Box) -> Float[np.ndarray, " frame"]:
        """The mean over the box's band in each of its frames, relative to the floor."""
        bins, cells = self.bins(box.low, box.high), self.cells[self.frames(box.start, box.stop)]
        cells = cells[:, bins[0] : bins[-1] + 1] if bins[0] <= bins[-1] else cells[:, bins]
        return cells @ np.full(len(bins), 1 / len(bins), np.float32)

    def noise_density(self, box: Box) -> float:
        return float(self.floor[self.bins(box.low, box.high)].mean())

    def power(self, box: Box) -> Float[np.ndarray, " frame"]:
        """Above the noise, in the box's band, in each of its frames. Of real samples, the positive frequencies'."""
        bins = self.bins(box.low, box.high)
        weights = np.zeros(len(self.floor), np.float32)
        weights[bins] = self.floor[bins] / self.size
        return self.cells[self.frames(box.start, box.stop)] @ weights - weights.sum()

    def mean_power(self, box: Box, left_out: Sequence[Box]) -> float:
        """Of `power`, where the cells of the boxes `left_out` count as noise."""
        bins, frames = self.bins(box.low, box.high), self.frames(box.start, box.stop)
        excess = self.cells[frames, bins] - 1
        for other in left_out:
            theirs = self.frames(other.start - self.hop, other.stop + self.hop)
            inside = np.abs(wrapped(self.frequencies[bins] - other.centre)) < other.width / 2 + 1 / self.size
            excess[max(theirs.start - frames.start, 0) : max(theirs.stop - frames.start, 0), inside] = 0
        return float(excess.sum(axis=0) @ self.floor[bins]) / (self.size * len(excess))


def edge_blur(box: Box) -> float:
    """How far a grown box's start and stop may be off, in samples: about a frame of the resolution that it took."""
    return min(4 / box.width, FRAME_SIZES[-1]) + FRAME_SIZES[0]


def resolving_band(spectrograms: list[Spectrogram], width: float) -> Spectrogram:
    """The one with the shortest frames that gives a band two bins."""
    return next((each for each in spectrograms if each.size * width >= 2), spectrograms[-1])


def resolving_span(spectrograms: list[Spectrogram], duration: float) -> Spectrogram:
    """The one with the finest bins that gives a span three frames."""
    return next((each for each in reversed(spectrograms) if 3 * each.hop <= duration), spectrograms[0])
