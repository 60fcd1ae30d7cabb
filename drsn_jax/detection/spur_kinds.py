"""What a weaker box could be to a stronger one, by its place in frequency."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from drsn_jax.detection.box import Box, wrapped
from drsn_jax.detection.spectrogram import FRAME_SIZES, Spectrogram, Spectrum, resolving_span


class SpurKind(NamedTuple):
    """The least dB below its source: if any stranger would be on with that source, and if hardly one would."""

    db_if_always_on: float
    db_if_coincident: float
    is_sideband: bool


_SKIRT = SpurKind(3, 3, True)  # No valley parts it from the source.
_NEAR_LINE = SpurKind(10, 3, True)
_PREAMBLE_LINE = SpurKind(15, 12, True)  # Alternating bits make lines at odd multiples of half their rate.
_MIRRORED_LINE = SpurKind(5, -3, True)
_MIRRORED_SHAPE = SpurKind(12, 8, True)
_MIRRORED_POWER = SpurKind(20, 10, True)
_SIDELOBE = SpurKind(10, 6, True)  # Inside the source's skirt, and no stronger than sharp keying makes it.
_BRIEF_SIDELOBE = SpurKind(70, 10, True)  # As weak, but too brief to show in the skirt, as a phase code's are.
HARMONIC = SpurKind(24, 6, False)
COINCIDENT_DB = 22.0  # For a box anywhere else. Beside a source that is always on, the dynamic range applies.

# Multiples of a carrier. I/Q imbalance gives -1, and clipping I and Q apart gives -3, 5, -7 and so on.
_COMPLEX_HARMONICS, _REAL_HARMONICS = (-1, -3, 5, -7, 9), (2, 3, 5, 7)
_LEAST_IMAGE_RATIO = 60.0  # Even a poor receiver's image is this much weaker.
_PICTURE, _MIRROR_CORRELATION = 6, 0.7  # Cells along each side of a coarse picture, and how alike two must be.
_SIDELOBE_SHARE = 0.15  # Sidelobes fall with the square of their distance, from this share at one width.
_SKIRT_RIPPLE = 20.0  # A sidelobe's density, over that of the skirt beside it.
_LINE_BINS = 8  # A box that is narrower is an unmodulated tone.
_MOST_VALLEY_STEPS = 24


def spur_kinds(box: Box, source: Box, spectrograms: list[Spectrogram], *, near_only: bool) -> Iterator[SpurKind]:
    """With `near_only`, what lies far from the source needs a mirror image of its own shape."""
    spectrogram, gap = resolving_span(spectrograms, box.duration), -box.shared_band(source)
    excess = _Excess.during(box, spectrogram)
    main = np.maximum(excess.values[bins := spectrogram.bins(source.low, source.high)], 0)
    own_power = min(excess.density(box.centre, box.width) * box.width, 4 * box.power)
    if main.sum() <= max(own_power * spectrogram.size, 0):
        return  # While the box is on, the source itself is pausing.
    carrier = source.centre + float(main @ wrapped(spectrogram.frequencies[bins] - source.centre) / main.sum())
    mirror = 2 * carrier - source.centre - source.offset_of(box)
    is_in_band = spectrogram.is_complex or box.width < mirror < 0.5 - box.width
    has_mirror = is_in_band and abs(wrapped(mirror - box.centre)) > box.width  # Half a band away, it is its own.
    is_line, is_near = box.width * spectrogram.size < _LINE_BINS, gap < source.width / 2
    if not _has_valley(box, source, excess):
        yield _SKIRT
    if is_line and is_near and box.width < source.width / 4:
        yield _NEAR_LINE
    if is_line and gap < 2 * source.width and box.width < source.width / 4:
        yield _PREAMBLE_LINE
    if has_mirror and _is_mirrored(box, carrier, spectrogram):
        yield _MIRRORED_LINE if is_line else _MIRRORED_SHAPE
    if near_only and not is_near:
        return
    yield from _sidelobes(box, source, excess)
    if has_mirror and _has_mirrored_power(box, source, mirror, excess):
        yield _MIRRORED_POWER
    if is_harmonic(box, source, carrier, spectrogram.is_complex):
        yield HARMONIC


def is_harmonic(box: Box, source: Box, carrier: float, is_complex: bool) -> bool:
    """True if the box holds a multiple of the carrier, and is no wider or stronger than that harmonic can be."""
    for order in _COMPLEX_HARMONICS if is_complex else _REAL_HARMONICS:
        place, width = wrapped(order * carrier), abs(order) * source.width
        apart = abs(wrapped((place if is_complex else abs(place)) - box.centre))
        least_ratio = _LEAST_IMAGE_RATIO if order == -1 else order**2 / 2  # A square wave's fall with their order.
        is_there = apart < min(width, box.width + source.width) / 2 and box.width < 2 * width + 2 / box.duration
        if is_there and source.power > least_ratio * box.power:
            return True
    return False


class _Excess(NamedTuple):
    """The power density above the noise during a span."""

    values: Spectrum
    spectrogram: Spectrogram

    @classmethod
    def during(cls, box: Box, spectrogram: Spectrogram) -> "_Excess":
        return cls((spectrogram.spectrum(box.start, box.stop) - 1) * spectrogram.floor, spectrogram)

    def density(self, centre: float, width: float) -> float:
        band = self.values[self.spectrogram.bins(centre - width / 2, centre + width / 2)]
        return float(band.sum()) / len(band)


def _has_valley(box: Box, source: Box, excess: _Excess) -> bool:
    """True if the density falls to half of the box's somewhere between the two."""
    gap, size = -box.shared_band(source), excess.spectrogram.size
    if gap < 1 / max(size, FRAME_SIZES[1]):
        return False
    step, side = max(box.width / 2, 2 / size, gap / _MOST_VALLEY_STEPS), math.copysign(1, source.offset_of(box))
    places = (source.centre + side * (source.width / 2 + step * (k + 0.5)) for k in range(max(round(gap / step), 1)))
    own = excess.density(box.centre, box.width)
    return any(excess.density(place, min(step, gap)) <= own / 2 for place in places)


def _sidelobes(box: Box, source: Box, excess: _Excess) -> Iterator[SpurKind]:
    offset = source.offset_of(box)
    # A line holds the power of a good part of its lobe.
    if box.power * offset**2 >= _SIDELOBE_SHARE * source.power * source.width * max(box.width, source.width / 3):
        return
    inward = excess.density(box.centre - math.copysign(box.width, offset), box.width)
    if -box.shared_band(source) < source.skirt and excess.density(box.centre, box.width) < _SKIRT_RIPPLE * inward:
        yield _SIDELOBE
    if box.duration < 0.8 * source.duration:
        yield _BRIEF_SIDELOBE


def _has_mirrored_power(box: Box, source: Box, mirror: float, excess: _Excess) -> bool:
    """A phase code's sidelobes are mirrored in time too, so this compares the source's whole span."""
    whole = _Excess.during(source, excess.spectrogram)
    here, there = whole.density(box.centre, box.width), whole.density(mirror, box.width)
    expected = excess.density(box.centre, box.width) * box.duration / source.duration
    return here / 3 < there < 3 * here and here > expected / 2


def _is_mirrored(box: Box, carrier: float, spectrogram: Spectrogram) -> bool:
    """Compare a coarse picture of the box and its surroundings with the one across the carrier."""
    reach = 0.8 * box.width + 3 / spectrogram.size
    cells = spectrogram.cells[spectrogram.frames(box.start - box.duration / 2, box.stop + box.duration / 2)]
    bins = spectrogram.bins(box.centre - reach, box.centre + reach)
    mirrored = (round(2 * (carrier - spectrogram.frequencies[0]) * spectrogram.size) - bins) % cells.shape[1]
    own, twin = cells[:, bins] - 1, cells[:, mirrored] - 1
    if not own.sum() / 2 < twin.sum() < 2 * own.sum():
        return False
    rows, columns = (np.unique(np.arange(_PICTURE) * count // _PICTURE) for count in own.shape)
    own, twin = (
        np.sqrt(np.maximum(np.add.reduceat(np.add.reduceat(each, rows), columns, axis=1), 0)).ravel()
        for each in (own, twin)
    )
    own, twin = own - own.mean(), twin - twin.mean()
    return bool(own @ twin > _MIRROR_CORRELATION * np.sqrt((own @ own) * (twin @ twin)))
