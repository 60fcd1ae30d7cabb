"""Boxes that are by-products of a stronger signal: its sidebands, key clicks, image and clipping harmonics."""

import bisect
import dataclasses
from collections.abc import Sequence

import numpy as np

from drsn_jax.detection.box import Box, wrapped
from drsn_jax.detection.spectrogram import FRAME_SIZES, Spectrogram, resolving_band, resolving_span

# Multiples of a carrier. I/Q imbalance gives -1, and clipping I and Q apart gives -3, 5, -7 and so on.
_COMPLEX_HARMONICS, _REAL_HARMONICS = (-1, -3, 5, -7, 9), (2, 3, 5, 7)
# How many times weaker than its source each kind of spur is, at least.
_SIDEBAND, _HARMONIC, _SAME_EDGES = 4.0, 8.0, 150.0
_AFTERGLOW, _FAINT_SNR = 500.0, 3.0
_PICTURE, _MIRROR_CORRELATION = 6, 0.7  # Cells along each side of a coarse picture.
_MOST_SOURCES = 6
_NEAR_SIDEBAND = 300.0  # One that is stronger than this is part of the signal, and widens its channel.


def without_spurs(
    boxes: Sequence[Box], spectrograms: list[Spectrogram], length: int, dynamic_range: float
) -> tuple[list[Box], list[Box]]:
    """The signals, and the images and harmonics, which channels must keep clear of. Sidebands join their signal."""
    signals: list[Box] = []
    products = []
    for box in sorted(boxes, key=lambda box: -box.power):
        blur = _blur(box)
        stronger = [other for other in signals if other.power > 2 * box.power and box.shared_time(other) > -blur]
        for source in sorted(stronger, key=lambda other: -other.power * (box.shared_time(other) + blur))[
            :_MOST_SOURCES
        ]:
            # A keyed source may be in several boxes.
            spells = [other for other in stronger if other.shared_band(source) > -source.width]
            if not _is_on_only_with(box, spells, spectrograms):
                continue
            if _is_sideband(box, source, spectrograms):
                signals[signals.index(source)] = _with_sideband(source, box)
                break
            if source.power > dynamic_range * box.power or _is_product(box, source, spells, spectrograms, length):
                products.append(box)
                break
        else:
            if not any(_is_afterglow(box, source, spectrograms) for source in signals):
                signals.append(box)
    return signals, products


def without_echoes(tracks: Sequence[list[Box]], is_complex: bool) -> list[list[Box]]:
    """Drop each pulse that starts and stops with a far stronger one, or with its harmonic's source."""
    pulses = sorted((pulse for track in tracks for pulse in track), key=lambda pulse: pulse.start)
    starts = [pulse.start for pulse in pulses]

    def is_echo(pulse: Box) -> bool:
        slack = min(_blur(pulse) / 2, 0.2 * pulse.duration)
        near = pulses[bisect.bisect_left(starts, pulse.start - slack) : bisect.bisect(starts, pulse.start + slack)]
        return pulse.start > 0 and any(
            abs(source.stop - pulse.stop) < slack
            and source.power > pulse.power * (_HARMONIC if _is_harmonic(pulse, source, is_complex) else _SAME_EDGES)
            for source in near
        )

    return [[pulse for pulse in track if not is_echo(pulse)] for track in tracks]


def _is_afterglow(box: Box, source: Box, spectrograms: list[Spectrogram]) -> bool:
    """True for what is left as a receiver recovers from a far stronger signal: a tail, or something faint nearby."""
    if source.power < _AFTERGLOW * box.power:
        return False
    is_tail = box.shared_band(source) > 0 and box.shared_time(source) > -_blur(box)
    is_near = box.shared_time(source) > -min(source.duration, FRAME_SIZES[-1])
    return is_tail or (is_near and box.power < _FAINT_SNR * spectrograms[0].noise_density(box) * box.width)


def _blur(box: Box) -> float:
    """How far a box's edges may be off, in samples: about a frame of the resolution that it was grown in."""
    return min(4 / box.width, FRAME_SIZES[-1]) + FRAME_SIZES[0]


def _is_on_only_with(box: Box, spells: Sequence[Box], spectrograms: list[Spectrogram]) -> bool:
    """True if nearly all of the box's frames that hold something lie in one of the `spells`."""
    spectrogram = resolving_band(spectrograms, box.width)
    frames = spectrogram.frames(box.start, box.stop)
    times = (np.arange(frames.start, frames.stop) + 1) * spectrogram.hop
    covered = np.zeros(len(times), bool)
    for spell in spells:
        blur = max(_blur(box), _blur(spell) / 2)
        covered |= (times > spell.start - blur) & (times < spell.stop + blur)
    if covered.all() or not covered.any():
        return bool(covered.any())
    # Against the box's own power, so that the source's leakage into it does not count for more.
    held = np.minimum(spectrogram.power(box), 4 * box.power)
    return bool(held[~covered].sum() < 0.15 * held.sum())


def _is_sideband(box: Box, source: Box, spectrograms: list[Spectrogram]) -> bool:
    """True if no valley parts the box from the source, or if it has a mirror image on the source's other side."""
    spectrogram = resolving_span(spectrograms, box.duration)
    excess = (spectrogram.spectrum(box.start, box.stop) - 1) * spectrogram.floor

    def density(low: float, high: float) -> float:
        return float(excess[spectrogram.bins(low, high)].mean())

    own, offset = density(box.low, box.high), source.offset_of(box)
    main = np.maximum(excess[bins := spectrogram.bins(source.low, source.high)], 0)
    if main.sum() <= max(_SIDEBAND * min(own * box.width, 4 * box.power) * spectrogram.size, 0):
        return False
    inner, outer = source.width / 2, abs(offset) - box.width / 2
    steps = np.linspace(
        inner, outer, int(np.clip((outer - inner) / max(box.width / 2, 2 / spectrogram.size), 1, 24)) + 1
    )
    between = (sorted(source.centre + np.sign(offset) * steps[k : k + 2]) for k in range(len(steps) - 1))
    if outer - inner < 1 / max(spectrogram.size, FRAME_SIZES[1]) or all(density(*band) > own / 2 for band in between):
        return True
    carrier = source.centre + float(main @ wrapped(spectrogram.frequencies[bins] - source.centre) / main.sum())
    return _is_mirrored(box, carrier, spectrogram)


def _is_mirrored(box: Box, carrier: float, spectrogram: Spectrogram) -> bool:
    """Compare a coarse picture of the box and its surroundings with the one across the carrier."""
    reach = 0.8 * box.width + 3 / spectrogram.size
    if not spectrogram.is_complex and not reach < 2 * carrier - box.centre < 0.5 - reach:
        return False
    cells = spectrogram.cells[spectrogram.frames(box.start - box.duration / 2, box.stop + box.duration / 2)]
    bins = spectrogram.bins(box.centre - reach, box.centre + reach)
    mirrored = (round(2 * (carrier - spectrogram.frequencies[0]) * spectrogram.size) - bins) % cells.shape[1]
    rows, columns = (np.unique(np.arange(_PICTURE) * count // _PICTURE) for count in (len(cells), len(bins)))
    own, twin = (
        np.add.reduceat(np.add.reduceat(cells[:, each] - 1, rows), columns, axis=1).ravel() for each in (bins, mirrored)
    )
    if not own.sum() / 3 < twin.sum() < 3 * own.sum():
        return False
    own, twin = (np.sqrt(np.maximum(each, 0)) for each in (own, twin))
    own, twin = own - own.mean(), twin - twin.mean()
    return bool(own @ twin > _MIRROR_CORRELATION * np.sqrt((own @ own) * (twin @ twin)))


def _is_product(box: Box, source: Box, spells: Sequence[Box], spectrograms: list[Spectrogram], length: int) -> bool:
    """True if the box comes and goes with the source, and lies on a harmonic or is far weaker."""
    blur = min(max(_blur(box), _blur(source)), 0.25 * box.duration)
    starts = any(abs(box.start - each.start) < blur for each in spells)
    stops = any(abs(box.stop - each.stop) < blur for each in spells)
    true_edges = [starts and box.start > 0, stops and box.stop < length].count(True)
    ratio = source.power / box.power
    if true_edges and ratio > _SAME_EDGES * (1 if true_edges == 2 else 10):
        return True
    # A faint harmonic shows only now and then, and one of a source that never stops shares no edge.
    is_faint = box.power < _FAINT_SNR * spectrograms[0].noise_density(box) * box.width
    least = _HARMONIC if true_edges == 2 else _SAME_EDGES / 2 if (starts and stops) or is_faint else 10 * _SAME_EDGES
    return ratio > least and _is_harmonic(box, source, spectrograms[0].is_complex)


def _is_harmonic(box: Box, source: Box, is_complex: bool) -> bool:
    for order in _COMPLEX_HARMONICS if is_complex else _REAL_HARMONICS:
        place, width = wrapped(order * source.centre), abs(order) * source.width
        apart = abs(wrapped((place if is_complex else abs(place)) - box.centre))
        if apart < min(width, box.width + source.width) / 2 and box.width < 2 * width + 2 / box.duration:
            return True
    return False


def _with_sideband(source: Box, sideband: Box) -> Box:
    if sideband.power * sideband.duration * _NEAR_SIDEBAND < source.power * source.duration:
        return source
    reach = abs(source.offset_of(sideband)) + (sideband.width - source.width) / 2
    return dataclasses.replace(source, skirt=max(source.skirt, reach))
