"""Scanning one block of one channel: its noise floor, the spans that stand out from it, and any steady signal."""

import dataclasses
import math

import numpy as np
from jaxtyping import Bool, Float

from drsn_jax.detection import conditioning, spectra
from drsn_jax.detection.spectra import Cells, Samples, Spectrum
from drsn_jax.detection.tiles import LONG_SCALES, SHORT_SCALES, Scale, loud_frames

COARSE, FINE = 64, 1024  # Samples in a frame.
HOP = COARSE // 2
STEADY_RISE = 4.0  # How far a steady signal must stand above the quietest fifth of the band.

# Bins this far below the mean floor hold leakage, or the distortion of limiting, and no noise of their own.
_DYNAMIC_RANGE, _LIMITED_RANGE = 1e-3, 0.4
_GAIN_STEP = 2  # Frames that overlap add little.
_FLICKER_CORNER = 0.03  # Cycles per sample. Below it, a receiver's own noise may rise as 1 / f toward its DC spike.
_ABRUPT = math.log(1.5)
_LEAST_FRAMES = 12

Mask = Bool[np.ndarray, " frame"]


@dataclasses.dataclass(frozen=True)
class Scan:
    """Powers are those of `samples`.

    Attributes:
        samples: The block over its `peak`, without its offset and spikes.
        loud: Which hops hold something that comes and goes.
        floor: The mean spectrum of the other hops, as fine as their number allows, at a gain of one.
        gain: The noise's level at each hop.
        steady: Which bins of `floor` hold a signal that is always there.
    """

    samples: Samples
    peak: float
    loud: Mask
    floor: Spectrum
    gain: Float[np.ndarray, " frame"]
    steady: Bool[np.ndarray, " bin"]

    def floor_at(self, sample: int) -> Spectrum:
        return self.floor * self.gain[min(sample // HOP, len(self.gain) - 1)]


def scan_block(block: Samples, passband: float = 1.0) -> Scan:
    x, peak = conditioning.without_offset(block)
    x, impulsive = conditioning.limit_spikes(x)
    x, limited_peak = conditioning.over_peak(x)  # The first peak may have been a spike.
    least_share = _LIMITED_RANGE if impulsive else _DYNAMIC_RANGE
    used = {size: spectra.in_passband(size, np.iscomplexobj(x), passband) for size in (COARSE, FINE)}
    cells = {size: spectra.spectrogram(x, size) for size in (COARSE, FINE)}
    gain = _gain(cells[COARSE][:, used[COARSE]] if passband < 1 else cells[COARSE], _LIMITED_RANGE * impulsive)
    cells[COARSE] /= gain[:, None]
    cells[FINE] /= _for_frames(gain, FINE, len(cells[FINE])).mean(axis=1, keepdims=True)

    def touched(size: int, loud: Mask) -> Mask:
        return _for_frames(loud, size, len(cells[size])).max(axis=1)

    def quiet_floor(size: int, loud: Mask) -> Spectrum | None:
        return _typical_spectrum(cells[size], np.flatnonzero(~touched(size, loud)))

    def search(floors: dict[int, Spectrum | None], scales: tuple[Scale, ...]) -> Mask:
        whitened = {
            size: _whitened(cells[size], floor, used[size], least_share)
            for size, floor in floors.items()
            if floor is not None
        }
        loud = np.zeros(len(gain), bool)
        for scale in scales:
            if (size := scale.size) in whitened:
                hits = loud_frames(whitened[size], touched(size, loud), scale)
                hops = np.pad(np.repeat(hits, size // COARSE), (size // COARSE // 2, 0))[: len(loud)]
                loud[: len(hops)] |= hops
        return loud

    # A low quantile finds the floor even among many pulses, but roughly. It only serves to set them aside.
    sample = cells[COARSE][:: 1 + 2 * (len(gain) // 4096)]
    share = float(np.clip(60 / len(sample), 0.04, 0.2))
    rough = np.quantile(sample, share, axis=0).astype(np.float32) / -math.log1p(-share)
    loud = search({COARSE: rough * np.float32(1 + 2.7 / math.sqrt(share * len(sample)))}, SHORT_SCALES[::2])
    floors = {size: quiet_floor(size, loud) for size in (COARSE, FINE)}
    if floors[COARSE] is not None:
        loud = search(floors, SHORT_SCALES + LONG_SCALES)
    # A train too dense to leave a fine frame quiet has a coarse floor only.
    size, floor = next(((s, f) for s in (FINE, COARSE) if (f := quiet_floor(s, loud)) is not None), (COARSE, None))
    if floor is None:
        floor = cells[COARSE].mean(axis=0) if loud.mean() < 0.5 else rough
    frames = max(int(np.sum(~loud)) * COARSE // size, 1)
    return Scan(x, peak * limited_peak, loud, floor, gain, _steady_bins(floor, size, used[size], frames))


def _typical_spectrum(cells: Cells, quiet: np.ndarray) -> Spectrum | None:
    """The median of the means of stretches of the `quiet` frames, which a weak signal in a few does not raise."""
    if len(quiet) < _LEAST_FRAMES:
        return None
    stretches = np.array_split(quiet, int(np.clip(len(quiet) // 32, 1, 9)))
    return np.median([cells[frames].mean(axis=0) for frames in stretches], axis=0)


def background(floor: Spectrum, used: Bool[np.ndarray, " bin"]) -> float:
    """The level under a steady signal: that of the quietest fifth of the band."""
    return float(np.quantile(floor[used], 0.22))


def _steady_bins(floor: Spectrum, size: int, used: Bool[np.ndarray, " bin"], frames: int) -> Bool[np.ndarray, " bin"]:
    distance = np.abs(spectra.frequencies(size, len(floor) == size))
    rise = max(STEADY_RISE, 1 + 10 / math.sqrt(frames) + 20 / frames) * (1 + _FLICKER_CORNER / (distance + 1e-9))
    steady = used & (floor > rise * background(floor, used)) & (floor > _DYNAMIC_RANGE * floor.mean() + 1e-12)
    return steady & (distance > 1.5 / size + 2 / FINE)


def _gain(cells: Cells, least_share: float) -> Float[np.ndarray, " frame"]:
    """The noise's level over time, from each frame's quiet bins, which only a very wide signal touches."""
    sample = cells[::_GAIN_STEP] + np.float32(1e-20)
    usual = np.median(sample[:: 1 + len(sample) // 256], axis=0)
    noisy = usual >= least_share * usual.mean()
    sample = np.sort(sample[:, noisy] / usual[noisy], axis=1)
    levels = conditioning.slow_level(sample[:, : sample.shape[1] // 3 + 1].mean(axis=1), 64 // _GAIN_STEP)
    # A level that jumps up and later drops back is a wide burst, and no change in the noise.
    steps = np.diff(np.log(levels))
    for rise in np.flatnonzero(steps > _ABRUPT):
        if len(drops := np.flatnonzero(steps[rise:] < -_ABRUPT)):
            levels[rise : rise + drops[0] + 1] = np.median(levels[: rise + 1][-512:])
    return np.repeat(levels / np.median(levels), _GAIN_STEP)[: len(cells)]


def _for_frames(by_hop: np.ndarray, size: int, count: int) -> np.ndarray:
    """For each of `count` frames of `size` samples, the values of the hops that it covers."""
    span = 2 * size // COARSE - 1
    filled = np.pad(by_hop, (0, max(span - len(by_hop), 0)), mode="edge")
    return np.lib.stride_tricks.sliding_window_view(filled, span)[:: size // COARSE][:count]


def _whitened(cells: Cells, floor: Spectrum, used: Bool[np.ndarray, " bin"], least_share: float) -> Cells:
    first, last = np.flatnonzero(used)[[0, -1]]
    weights = 1 / np.maximum(floor, np.float32(least_share * floor.mean() + 1e-12))
    return cells[:, first : last + 1] * weights[first : last + 1]
