"""A spectrogram of a whole recording that is small enough to draw, gathered from its blocks as they pass."""

from typing import NamedTuple

import numpy as np
import scipy.fft
from jaxtyping import Float

from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.io.recording import Block, Recording

MAX_COLUMNS, MAX_CHANNELS = 8192, 8

# Bright enough to stand out on a grey spectrogram.
_EMITTER_COLOURS = (
    *("#ffb000", "#3fc5ff", "#ff5c8a", "#3ddc84", "#b58cff", "#f5f04a"),
    *("#ff7a33", "#26e0d0", "#ff8af0", "#a4d633", "#5c85ff", "#d9a884"),
)
_FRAME_SIZES = (64, 128, 256, 512)
_COLUMNS_PER_BIN = 16  # At most, while frames can grow. Time is what a reader zooms into most.
_FLOOR_QUANTILE, _DYNAMIC_RANGE_DB = 0.4, 70
_TINY = 1e-37  # Keeps the logarithm of silence finite.


def emitter_colour(number: int) -> str:
    return _EMITTER_COLOURS[(number - 1) % len(_EMITTER_COLOURS)]


class Extent(NamedTuple):
    """Edges in seconds and hertz, or in samples and cycles per sample if the rate is unknown."""

    start: float
    stop: float
    low: float
    high: float


class Overview:
    """A spectrogram of at most `MAX_COLUMNS`. Each keeps the peak of its frames, so that a short pulse still shows.

    The length need not be known: whenever the columns run out, each pair of them becomes one.
    """

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        fitting = (size for size in _FRAME_SIZES if recording.length // (size // 2) <= _COLUMNS_PER_BIN * size)
        self._size = next(fitting, _FRAME_SIZES[-1])
        channels, bins = min(recording.channels, MAX_CHANNELS), self._size if recording.is_complex else self._size // 2
        self._peaks = np.zeros((channels, MAX_COLUMNS, bins), np.float32)
        self._tail = np.zeros((channels, self._size // 4), np.float32)  # This centres each frame on its own hop.
        self._frames, self._frames_per_column = 0, 1

    def add(self, block: Block) -> None:
        """Take in the recording's next samples."""
        samples, hop = np.hstack([self._tail, block[:MAX_CHANNELS]]), self._size // 2
        count = max(samples.shape[1] // hop - 1, 0)
        self._tail = samples[:, count * hop :].copy()
        if not count:
            return
        while self._frames + count > MAX_COLUMNS * self._frames_per_column:
            halved = np.maximum(self._peaks[:, ::2], self._peaks[:, 1::2])
            self._peaks = np.concatenate([halved, np.zeros_like(halved)], axis=1)
            self._frames_per_column *= 2
        frames = np.lib.stride_tricks.sliding_window_view(samples, self._size, axis=1)[:, ::hop]
        spectra = np.abs(scipy.fft.fft(frames * np.hanning(self._size).astype(np.float32))[..., : self._peaks.shape[2]])
        columns, firsts = np.unique((self._frames + np.arange(count)) // self._frames_per_column, return_index=True)
        self._peaks[:, columns] = np.maximum(self._peaks[:, columns], np.maximum.reduceat(spectra, firsts, axis=1))
        self._frames += count

    def brightness(self, max_columns: int = MAX_COLUMNS) -> Float[np.ndarray, "channel bin column"]:
        """Decibels, scaled from 0 at the noise to 1 at the peak, with frequency rising along the bins."""
        peaks = self._peaks[:, : self._columns]
        peaks = np.maximum.reduceat(peaks, np.unique(np.arange(max_columns) * self._columns // max_columns), axis=1)
        decibels = 20 * np.log10((np.fft.fftshift(peaks, axes=2) if self.recording.is_complex else peaks) + _TINY)
        top = decibels.max(axis=(1, 2), keepdims=True)
        floor = np.maximum(np.quantile(decibels, _FLOOR_QUANTILE, axis=(1, 2), keepdims=True), top - _DYNAMIC_RANGE_DB)
        return np.clip((decibels - floor) / np.maximum(top - floor, 1), 0, 1).transpose(0, 2, 1)

    @property
    def extent(self) -> Extent:
        recording, samples = self.recording, self._columns * self._frames_per_column * self._size // 2
        low, high = (np.array([-0.5 * recording.is_complex, 0.5]) - 0.5 / self._size) / recording.decimation
        return self._place(
            recording.first_sample, recording.in_file(samples), recording.shift + low, recording.shift + high
        )

    def box(self, signal: NamedSignal) -> Extent:
        centre, half = signal.centre_cycles or 0, (signal.bandwidth_cycles or 0) / 2
        return self._place(signal.start, signal.stop, centre - half, centre + half)

    def _place(self, start: float, stop: float, low: float, high: float) -> Extent:
        """Where samples of the file, and cycles per sample of it, lie on the axes."""
        recording = self.recording
        if not recording.sample_rate_hz:
            return Extent(start, stop, low, high)
        rate = recording.sample_rate_hz * recording.decimation
        zero = recording.centre_hz - recording.shift * rate
        return Extent(start / rate, stop / rate, zero + low * rate, zero + high * rate)

    @property
    def _columns(self) -> int:
        return max(-(-self._frames // self._frames_per_column), 1)
