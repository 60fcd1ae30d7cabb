"""A closer look at a span that stood out: its exact edges, its band and its SNR."""

from typing import NamedTuple

import numpy as np
import scipy.fft

from drsn_jax.detection import spectra
from drsn_jax.detection.scan import COARSE, FINE
from drsn_jax.detection.spectra import Samples, Spectrum

OCCUPIED_SHARE = 0.95

_MOST_SAMPLES = 2**15  # Of each part of a long signal that is looked at.
_LEAST_RAW_EXCESS = 0.3  # A signal weaker than this, against all the noise, is filtered to its band first.
_SKIRT = 1 / (1 + np.arange(-48, 49) ** 2)  # How cutting a span out spreads a steady line, in one frame.
_EDGE_LEVEL = 1 / 16  # Where a strong pulse is taken to start and stop, as a share of its power.


class Band(NamedTuple):
    """The edges, in cycles per sample, that hold `OCCUPIED_SHARE` of a signal's power; that power, and the noise's.

    `floor_level` is the median of the floor between the edges, on the scale of `noise_power`.
    """

    low: float
    high: float
    power: float
    noise_power: float
    noise_in_band: float
    floor_level: float

    def scaled(self, factor: float) -> "Band":
        return Band(self.low, self.high, *(factor * each for each in self[2:]))


def measure_band(samples: Samples, start: int, stop: int, floor: Spectrum) -> Band:
    """Compare the span's spectrum with the `floor`."""
    length = stop - start
    pieces = range(start, stop - _MOST_SAMPLES + 1, max(length // 4, _MOST_SAMPLES))
    parts = [samples[first : first + _MOST_SAMPLES] for first in pieces] or [samples[start:stop]]
    size = int(np.clip(1 << (length // 3).bit_length(), COARSE, FINE))
    # Zeros on both sides give the ends of a sweep the same weight as its middle.
    sums = [spectra.spectrogram(np.pad(part, (size // 2, size)), size).sum(axis=0) for part in parts]
    frames = sum(map(len, parts)) / (size // 2)
    is_complex = np.iscomplexobj(parts[0])
    axis = spectra.frequencies(size, is_complex)
    noise = _at_resolution(floor, size, is_complex)
    return band_above(np.sum(sums, axis=0) / frames, noise, axis, frames)


def _at_resolution(floor: Spectrum, size: int, is_complex: bool) -> Spectrum:
    """The floor as frames of `size` samples would show it: a shorter window spreads each line wider."""
    own_size = spectra.frame_size(floor, is_complex)
    if own_size > size:
        offsets = np.arange(-3 * own_size // size, 3 * own_size // size + 1) * size / own_size
        response = (np.sinc(offsets) + (np.sinc(offsets - 1) + np.sinc(offsets + 1)) / 2) ** 2
        extended = np.pad(floor, len(response) // 2, "wrap" if is_complex else "edge")
        floor = np.convolve(extended, response / response.sum(), "valid")
    return np.interp(spectra.frequencies(size, is_complex), spectra.frequencies(own_size, is_complex), floor)


def band_above(spectrum: Spectrum, noise: Spectrum, axis: Spectrum, frames: float) -> Band:
    excess = spectrum - noise
    # Only bins that stand out with their neighbours count, or noise would stretch the band.
    leakage = np.convolve(np.pad(noise, len(_SKIRT) // 2), _SKIRT, "valid") / frames
    rise = np.convolve(excess / (noise + leakage + 1e-30), [0.25, 0.5, 0.25], "same")
    # A steady signal in the floor has ups and downs of its own, so over one the rise must be larger.
    least_rise = np.maximum(3 / np.sqrt(frames), noise > 4 * np.median(noise))
    clear = np.maximum(excess, 0) * (rise >= np.minimum(least_rise, rise.max() / 2))
    total = np.cumsum(np.pad(clear + 1e-30, (1, 0)), dtype=float)
    edges = np.append(axis, 2 * axis[-1] - axis[-2]) - (axis[1] - axis[0]) / 2
    low, high = np.interp(total[-1] * (0.5 + np.array([-0.5, 0.5]) * OCCUPIED_SHARE), total, edges)
    inside = (edges[1:] >= low) & (edges[:-1] <= high)
    signal_power = max(excess.mean(), clear.mean() * OCCUPIED_SHARE, 1e-30)
    noise_powers = 1e-14 + np.array([noise.mean(), (noise * inside).mean(), np.median(noise[inside])])
    return Band(*map(float, (low, high, signal_power, *noise_powers)))


def find_edges(samples: Samples, start: int, stop: int, bounds: tuple[int, int], floor: Spectrum) -> tuple[int, int]:
    """The likeliest places, within `bounds`, where the power steps up and down again."""
    band = measure_band(samples, start, stop, floor)
    is_weak = band.power < _LEAST_RAW_EXCESS * band.noise_power
    noise = band.noise_in_band if is_weak else band.noise_power
    excess = max(band.power / noise, 0.1)
    # Gaussian samples are as likely with the signal as without it at the first of these.
    level = noise * max((1 + excess) * np.log1p(excess) / excess, excess * _EDGE_LEVEL)

    def evidence(first: int, last: int) -> np.ndarray:
        x = samples[first:last]
        scores = np.minimum(spectra.power(_filtered(x, band) if is_weak else x) / level, 4) - 1
        return np.append(0, np.cumsum(scores, dtype=float))

    if stop - start > 2 * _MOST_SAMPLES:
        head, tail = evidence(bounds[0], start + _MOST_SAMPLES), evidence(stop - _MOST_SAMPLES, bounds[1])
        return bounds[0] + int(head.argmin()), stop - _MOST_SAMPLES + int(tail.argmax())
    total = evidence(*bounds)
    last = int((total - np.minimum.accumulate(total)).argmax())
    first = int(total[: last + 1].argmin())
    # A burst with pauses must not shrink to its longest stretch: what the tiles heard at its ends stays in.
    slack = max((stop - start) // 4, 2 * COARSE)
    first = int(total[: min(first, start - bounds[0] + slack) + 1].argmin())
    latest = max(last, stop - bounds[0] - slack)
    last = latest + int(total[latest:].argmax())
    return (bounds[0] + first, bounds[0] + last) if last > first else (start, stop)


def steady_edges(samples: Samples, band: Band) -> tuple[int, int]:
    """Where a signal that is nearly always there starts and stops. A pause at an end must be long and clear."""
    level = max(3 * band.noise_in_band, band.power / 64)

    def silence(x: Samples) -> int:
        evidence = np.cumsum(np.minimum(spectra.power(_filtered(x, band)) / level, 4) - 1, dtype=float)
        place = int(evidence.argmin())
        return place if place > max(FINE // 2, 16 / (band.high - band.low)) and evidence[place] < -place / 2 else 0

    if band.power < 10 * band.noise_in_band:
        return 0, len(samples)
    part = min(len(samples) // 4, _MOST_SAMPLES)
    return silence(samples[:part]), len(samples) - silence(samples[: -part - 1 : -1].conj())


def _filtered(x: Samples, band: Band) -> Samples:
    axis, size = np.fft.fftfreq(len(x)), len(x)
    axis = axis if np.iscomplexobj(x) else np.abs(axis)
    reach = max(band.high - band.low, 1 / size) / 2 + 0.5 / size
    return scipy.fft.ifft(scipy.fft.fft(x) * (np.abs(axis - (band.low + band.high) / 2) <= reach))
