"""Erasing a signal from the spectrograms, with the key clicks, sidelobes and window leakage around it."""

import numpy as np

from drsn_jax.detection.box import Box, wrapped
from drsn_jax.detection.spectrogram import Spectrogram, Spectrum, resolving_span

_MARGIN = np.float32(3)  # A skirt is turned down this much further than its mean, to cover its ups and downs.
_STRIP_GROWTH = 1.35  # Each strip of a skirt reaches this much farther from the box than the one before.
_LEAST_STRIP_CELLS = 24


def erase(spectrograms: list[Spectrogram], box: Box) -> float:
    """Set the box to the noise's level, turn down its skirts, and say how far they stood above the noise."""
    finest = resolving_span(spectrograms, box.duration)
    spectrum = finest.spectrum(box.start, box.stop)
    skirt = _skirt(finest, spectrum, box)
    for spectrogram in spectrograms:
        cells = spectrogram.cells[reach_of(spectrogram, box)]
        beyond = np.abs(wrapped(spectrogram.frequencies - box.centre)) - box.width / 2
        outside = beyond > 1 / spectrogram.size
        # Frames longer than the signal dilute it.
        own_skirt = np.interp(spectrogram.frequencies, finest.frequencies, skirt) * outside
        own_skirt *= min(2 * box.duration / spectrogram.size, 1)
        leakage = _leakage(spectrogram, box, beyond) * outside
        mask = np.maximum(own_skirt, leakage).astype(np.float32)
        if mask.max() > 0.2:
            # Clicks come and go. Each frame's height is read where the skirt is all that there is.
            alone = (own_skirt > 0.2) & (
                np.interp(spectrogram.frequencies, finest.frequencies, spectrum) < 2 + 3 * mask
            )
            weights = (alone / (1 + mask)).astype(np.float32)
            heights = np.maximum((cells @ weights - weights.sum()) / (weights @ mask + np.float32(1e-9)), 1)
            cells /= 1 + np.outer(heights * _MARGIN, mask)
        cells[:, ~outside] = 1
    return int(np.count_nonzero(skirt > 1)) / finest.size / 2


def reach_of(spectrogram: Spectrogram, box: Box) -> slice:
    """The frames that `erase` changes."""
    return spectrogram.frames(box.start - 1.5 * spectrogram.hop, box.stop + 1.5 * spectrogram.hop)


def _skirt(spectrogram: Spectrogram, spectrum: Spectrum, box: Box) -> Spectrum:
    """The part of `spectrum` above the noise that falls steadily away from the box. A valley ends it."""
    offset = wrapped(spectrogram.frequencies - box.centre)
    beyond = np.maximum((np.abs(offset) - box.width / 2) * spectrogram.size, 0)
    first = max(_LEAST_STRIP_CELLS * spectrogram.hop / box.duration, 2) / (_STRIP_GROWTH - 1)
    place = np.log1p(beyond / min(first, 12)) / np.log(_STRIP_GROWTH)
    skirt = np.zeros_like(spectrum)
    for side in (offset < 0, offset > 0):
        bins = np.flatnonzero(side & (beyond > 0))
        if len(bins):
            strips = place[bins].astype(int)
            counts = np.bincount(strips)
            means = np.where(counts, np.bincount(strips, spectrum[bins]) / np.maximum(counts, 1), spectrum.max())
            falling = np.log(np.maximum(np.minimum.accumulate(means), 1))
            skirt[bins] = np.expm1(np.interp(place[bins], np.arange(len(means)) + 0.5, falling))
    return skirt


def _leakage(spectrogram: Spectrogram, box: Box, beyond: Spectrum) -> Spectrum:
    """What a Hann window lets out of the box, over the floor. Its sidelobes fall with the sixth power."""
    bins = np.maximum(beyond * spectrogram.size, 1.01)
    density = box.power * min(spectrogram.size, 1 / box.width)
    return density * np.minimum(1 / (np.pi * bins * (bins**2 - 1)), 0.4) ** 2 / spectrogram.floor
