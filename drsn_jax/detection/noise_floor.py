"""The noise under the signals: a density for each frequency, times a gain that changes slowly or in steps."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
import scipy.fft
from jaxtyping import Bool, Float

from drsn_jax.detection.box import Box
from drsn_jax.detection.conditioning import Conditioned, Samples, power, quantile
from drsn_jax.detection.spectrogram import Cells, Spectrogram, Spectrum, frequencies

FLOOR_SIZE = 128  # Samples in a frame of the spectrogram that the floor is read from.
GAIN_BLOCK = 2048  # Samples that share a gain.
GAIN_BLOCKS = 15  # A rise of the whole band that lasts this many blocks is a change of gain, and a shorter one a burst.

_FRAMES_IN_BLOCK = 2 * GAIN_BLOCK // FLOOR_SIZE
_QUIET_BINS, _LEAST_QUIET_BINS = 0.25, 16  # The share of the bins that the gain is read from, and their least count.
_BURST_RISE = 6.0
_LEAST_GAIN_CHANGE = 1.3
_LEAST_STEP, MOST_GAIN_STEP = 2.0, 30.0  # In power. Noise that jumps by more is a burst, if it ends.
_STOPBAND = 0.1  # Of the mean density.
_LEAST_DROPOUT = 64  # In frames. Silence between live stretches this long is missing data, and no quiet noise.
# Bins this far below the mean floor hold leakage, or the distortion of limiting, and no noise of their own.
_DYNAMIC_RANGE, _LIMITED_RANGE = 0.01, 0.4
# A hump in the floor is a steady signal if it is narrower than a share of the band and stands a ratio above its sides.
_HUMPS = ((0.06, 2.5), (0.35, 2.5), (0.8, 4.0))
_GAUSSIAN_KURTOSIS, _NOISE_LIKE_KURTOSIS = 2.0, 0.92  # Of complex samples, and the share of it that noise exceeds.
_WEAK_SNR = 4.0


@dataclasses.dataclass(frozen=True)
class NoiseFloor:
    """White noise of unit power has a density of one.

    Attributes:
        density: In the bins of `FLOOR_SIZE`, at a gain of one.
        gain: In power, for each `GAIN_BLOCK`.
        frames: How many frames the density was averaged over.
    """

    density: Spectrum
    gain: Float[np.ndarray, " block"]
    frames: int
    is_complex: bool

    def at(self, frequency: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
        place = (frequency + 0.5) % 1 - 0.5 if self.is_complex else frequency
        return np.interp(place, frequencies(FLOOR_SIZE, self.is_complex), self.density)

    @property
    def power(self) -> float:
        """Of all the noise, at a gain of one. Of real samples, as for a box, only positive frequencies count."""
        return float(self.density.mean()) / (1 if self.is_complex else 2)

    def under(self, box: Box) -> float:
        """The density in a box."""
        gain = max(self.gain_at(box.start), self.gain_at(box.stop))
        return float(self.at(np.array([box.low, box.centre, box.centre, box.high])).mean() * gain)

    def gain_at(self, sample: np.ndarray | int) -> np.ndarray:
        return self.gain[np.minimum(sample // GAIN_BLOCK, len(self.gain) - 1)]

    def in_frames_of(self, size: int) -> Spectrum:
        """Shorter frames smear a filter's edge more. Longer ones see it sharper than it was measured."""
        if size < FLOOR_SIZE:
            return (_leakage(size, self.is_complex) @ self.density).astype(np.float32)
        axis = frequencies(size, self.is_complex)
        spread = 0.5 / FLOOR_SIZE if size > FLOOR_SIZE else 0
        return np.maximum(self.at(axis - spread), self.at(axis + spread)).astype(np.float32)


def noise_floor(segment: Conditioned, cells: Cells, passband: float) -> NoiseFloor:
    """`cells` are the segment's, in frames of `FLOOR_SIZE`. The noise fills the middle `passband` of the band."""
    is_complex = np.iscomplexobj(segment.samples)
    axis = frequencies(FLOOR_SIZE, is_complex)
    used = np.abs(axis) <= passband / 2
    mean = np.full(len(cells), 1 / len(cells), np.float32) @ cells
    least = max(segment.rounding_power, 1e-10 * float(mean.mean()), 1e-30)

    def density_of(frames: np.ndarray, gain: Float[np.ndarray, " frame"]) -> tuple[Spectrum, int]:
        density, count = _quiet_mean(cells, np.flatnonzero(frames), gain)
        density = np.maximum(density, least)
        density[used] = _without_steady_signals(density[used], segment.samples, axis[used])
        density[~used] = np.maximum(density[~used], density[used].max())
        least_share = _LIMITED_RANGE if segment.is_impulsive else _DYNAMIC_RANGE
        return np.maximum(density, least_share * density.mean()), count

    live = _not_dropped_out(cells @ np.ones(len(axis), np.float32))
    density, count = density_of(live, np.ones(len(cells), np.float32))
    weights = _quiet_bin_weights(mean, density, used)
    level = np.maximum(cells @ weights, least * weights.sum())
    # Bursts that fill the band may leave only short gaps. In plain noise, this keeps every frame.
    paired = _in_blocks(np.where(live, np.maximum(level, np.roll(level, 1)), np.inf))
    lowest = _spread_to_neighbours(opening(paired.min(axis=1), GAIN_BLOCKS))
    quiet = (paired <= _BURST_RISE * lowest[:, None]).ravel()[: len(cells)] & live
    gain = _gain(level, quiet)
    if not _is_gain(frame_gain := np.repeat(gain, _FRAMES_IN_BLOCK)[: len(cells)], cells, density, segment.samples):
        quiet = live & (frame_gain < _LEAST_STEP)
        gain = np.where(gain < _LEAST_STEP, gain, 1)
    if gain.max() > 1 or quiet.sum() < live.sum() / 2:
        density, count = density_of(quiet, np.repeat(gain, _FRAMES_IN_BLOCK))
    return NoiseFloor(density, gain, count, is_complex)


def beneath_weak_signals(floor: NoiseFloor, boxes: Sequence[Box], spectrogram: Spectrogram) -> NoiseFloor:
    """A long, weak signal passes for noise and lifts the floor. Read its band again from outside its span."""
    density, frames = floor.density.copy(), len(spectrogram.cells)
    for box in boxes:
        span, bins = spectrogram.frames(box.start, box.stop), spectrogram.bins(box.low, box.high)
        if 1 / 8 < (span.stop - span.start) / frames < 5 / 6 and box.power < _WEAK_SNR * floor.under(box) * box.width:
            outside = np.delete(spectrogram.cells[:, bins].mean(axis=1), span)
            density[bins] = floor.density[bins] * np.clip(outside.mean(), 1 / _WEAK_SNR, 1)
    return dataclasses.replace(floor, density=density)


def opening(values: Float[np.ndarray, " step"], size: int) -> Float[np.ndarray, " step"]:
    """Cut off every hump narrower than `size`, and keep slopes and steps: a running minimum, then a running maximum."""
    reach = min(size // 2, len(values) - 1)
    windows = functools.partial(np.lib.stride_tricks.sliding_window_view, window_shape=2 * reach + 1)
    return windows(windows(np.pad(values, 2 * reach, "symmetric")).min(axis=1)).max(axis=1)


def _quiet_bin_weights(mean: Spectrum, density: Spectrum, used: Bool[np.ndarray, " bin"]) -> Spectrum:
    """They average the bins that hold the least signal, each over its floor. A filter's stopband holds no noise."""
    holds_noise = used & (density > _STOPBAND * density[used].mean())
    rise = np.where(holds_noise, mean / density, np.inf)
    count = int(holds_noise.sum())
    chosen = np.argsort(rise, kind="stable")[: max(int(_QUIET_BINS * count), min(count, _LEAST_QUIET_BINS))]
    weights = np.zeros_like(mean)
    weights[chosen] = 1 / (density[chosen] * len(chosen))
    return weights


def _not_dropped_out(level: Float[np.ndarray, " frame"]) -> Bool[np.ndarray, " frame"]:
    live = level > 1e-7 * level.mean()
    stretches = np.diff(np.flatnonzero(np.diff(live, prepend=False, append=False)))[::2]
    if live.all() or not live.any() or np.median(stretches) < _LEAST_DROPOUT:
        return np.ones_like(live)
    return live & np.roll(live, 2) & np.roll(live, -2)


def _in_blocks(by_frame: np.ndarray) -> np.ndarray:
    return np.pad(by_frame, (0, -len(by_frame) % _FRAMES_IN_BLOCK), "symmetric").reshape(-1, _FRAMES_IN_BLOCK)


def _spread_to_neighbours(by_block: Float[np.ndarray, " block"]) -> Float[np.ndarray, " block"]:
    """A step lies somewhere inside its block, so the higher side counts there."""
    padded = np.pad(by_block, 1, "edge")
    return np.maximum(by_block, np.maximum(padded[:-2], padded[2:]))


def _gain(level: Float[np.ndarray, " frame"], quiet: Bool[np.ndarray, " frame"]) -> Float[np.ndarray, " block"]:
    counts, sums = _in_blocks(quiet).sum(axis=1), _in_blocks(level * quiet).sum(axis=1)
    known = np.flatnonzero(counts >= _FRAMES_IN_BLOCK // 4)
    if len(known) < GAIN_BLOCKS:
        return np.ones(len(counts), np.float32)
    blocks = np.interp(np.arange(len(counts)), known, sums[known] / counts[known]).astype(np.float32)
    # The closing first fills single blocks that are low by chance.
    gain = _spread_to_neighbours(opening(-opening(-blocks, 3), GAIN_BLOCKS))
    return gain / gain.min() if gain.max() > _LEAST_GAIN_CHANGE * gain.min() else np.ones_like(gain)


def _is_gain(gain: Float[np.ndarray, " frame"], cells: Cells, density: Spectrum, x: Samples) -> bool:
    """False if a long rise of the quietest bins is a wide signal: it has a shape of its own, or is no noise."""
    raised = gain >= _LEAST_STEP
    if not raised.any():
        return True
    high, low = (cells[frames][:: frames.sum() // 512 + 1] for frames in (raised, ~raised))
    rises = np.sort((high.mean(axis=0) / (low.mean(axis=0) + 1e-30))[density > _STOPBAND * density.mean()])
    rise = quantile(rises, 0.5)
    if np.mean(np.abs(np.log(rises / rise + 1e-30)) < 0.3) < 0.8:  # Then a quarter of the bins must agree on a gain.
        quarter = max(len(rises) // 4, min(4, len(rises) - 1))
        return bool((rises[quarter:] < 1.25 * rises[: len(rises) - quarter]).any())
    samples = x[: len(gain) * FLOOR_SIZE // 2].reshape(len(gain), -1)[gain > gain.max() / 1.5]
    return rise < MOST_GAIN_STEP and is_noise_like(samples[:: len(samples) // 256 + 1].ravel())


def is_noise_like(x: Samples) -> bool:
    """True unless the envelope is steadier than Gaussian noise's, as that of most signals is: a test of kurtosis."""
    return kurtosis(x) > _NOISE_LIKE_KURTOSIS


def kurtosis(x: Samples) -> float:
    """Over that of Gaussian noise."""
    squares = power(x) / (np.abs(x).max() ** 2 + 1e-30)
    gaussian = _GAUSSIAN_KURTOSIS + (not np.iscomplexobj(x))
    return float(np.mean(squares**2) / (gaussian * squares.mean() ** 2 + 1e-30))


def _quiet_mean(cells: Cells, quiet: np.ndarray, gain: Float[np.ndarray, " frame"]) -> tuple[Spectrum, int]:
    """For each bin, the mean over the stretches of the `quiet` frames in which that bin holds only noise."""
    group = int(np.clip(len(quiet) // 16, 1, _FRAMES_IN_BLOCK))
    quiet = quiet[: len(quiet) - len(quiet) % group]
    kept = cells[: len(quiet)] if quiet[-1] == len(quiet) - 1 else cells[quiet]
    weights = (1 / (group * gain[quiet])).reshape(-1, 1, group)
    means = (weights @ kept.reshape(-1, group, cells.shape[1]))[:, 0]
    # The mean of `group` cells is nearly log-normal. Its 15th percentile is a sigma low, and 3.5 more keep all noise.
    is_noise = means <= np.sort(means, axis=0)[len(means) * 15 // 100] * np.exp(4.5 / group**0.5)
    density = (means * is_noise).sum(axis=0) / is_noise.sum(axis=0)
    # With few frames a bin's own mean is rough, so it leans on its neighbours'.
    reach = min(round(200 / len(quiet)), 4)
    if reach:
        near = np.lib.stride_tricks.sliding_window_view(np.pad(density, reach, "symmetric"), 2 * reach + 1)
        density = np.median(near, axis=1)
    return density, len(quiet) * (1 + reach)


def _without_steady_signals(density: Spectrum, x: Samples, axis: Spectrum) -> Spectrum:
    """Level each hump, unless it is the receiver's own passband."""
    levelled = density.copy()
    for share, ratio in _HUMPS:
        sides = opening(levelled, max(int(share * len(density)), 7))
        edges = np.flatnonzero(np.diff(levelled > 1.2 * sides, prepend=False, append=False)).reshape(-1, 2)
        for hump in (slice(*each) for each in edges):
            height = levelled[hump] / sides[hump]
            if height.max() > ratio:
                top = np.flatnonzero(levelled[hump] > levelled[hump].max() / 10)[[0, -1]] + hump.start
                others = density > levelled  # Narrower signals, found before, must not sway the test.
                if share == _HUMPS[0][0] or not _is_passband(x, axis, top, others):
                    levelled[hump] = sides[hump]
    return levelled


def _is_passband(x: Samples, axis: Spectrum, edges: np.ndarray, left_out: Bool[np.ndarray, " bin"]) -> bool:
    """True if a band lies around zero frequency and, at its quietest, holds Gaussian noise.

    Keyed and modulated signals have a steadier envelope than noise, and so a lower kurtosis.
    """
    low, high = axis[edges]
    if (abs(low + high) > 0.25 * (high - low)) if np.iscomplexobj(x) else (low > 0.3 * high):
        return False
    size = min(1 << (len(x).bit_length() - 1), GAIN_BLOCK)
    fine = np.fft.fftfreq(size)
    inside = np.flatnonzero((low <= fine) & (fine <= high) & (np.interp(fine, axis, left_out) < 0.5))
    if len(inside) < 8:
        return True
    blocks = x[: len(x) - len(x) % size].reshape(-1, size)
    spectra = np.zeros_like(blocks[:: len(blocks) // 64 + 1], np.complex64)
    spectra[:, inside] = scipy.fft.fft(blocks[:: len(blocks) // 64 + 1])[:, inside]
    squares = power(scipy.fft.ifft(spectra[np.argsort(power(spectra).sum(axis=1))[: len(spectra) // 4 + 1]]))
    squares /= squares.mean(axis=1, keepdims=True) + 1e-30
    return bool(
        np.mean(squares**2) > _NOISE_LIKE_KURTOSIS * _GAUSSIAN_KURTOSIS - 4 / np.sqrt(len(squares) * len(inside))
    )


@functools.cache
def _leakage(size: int, is_complex: bool) -> Float[np.ndarray, "bin floor_bin"]:
    """How much of each of the floor's bins a Hann window of `size` samples lets into each of its own."""
    apart = frequencies(size, is_complex)[:, None] - frequencies(FLOOR_SIZE, is_complex)
    bins = ((apart + 0.5) % 1 - 0.5) * size
    response = (np.sinc(bins) + (np.sinc(bins - 1) + np.sinc(bins + 1)) / 2) ** 2
    return response / response.sum(axis=1, keepdims=True)
