"""Boxes that are by-products of a stronger signal: its sidebands, key clicks, image and clipping harmonics.

A by-product is on only while its source is. How much weaker it must also be depends on where it lies, and on how
easily a stranger could have fallen inside the source's time by chance.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np

from drsn_jax.detection.box import Box, BoxIndex
from drsn_jax.detection.cfar import FAINT_ENERGY
from drsn_jax.detection.spectrogram import FRAME_SIZES, Spectrogram, edge_blur, resolving_band
from drsn_jax.detection.spur_kinds import COINCIDENT_DB, SpurKind, spur_kinds

_FAINT_RANGE_DB = 20.0  # What is barely found may be any ripple of a far stronger signal's skirt.
_COINCIDENCE = 0.01  # A chance this small is as good as none.
_SAME_LENGTH = 0.2  # The chance that a stranger also lasts as long as the source.
_MOST_SOURCES = 4
_CLEAR_SNR = 8.0  # In its own band.
_STRAY_SHARE = 0.1  # Of a by-product's energy, which may seem to lie outside its source's time.
_IN_BAND_SHARE, _IN_SKIRT_SHARE = 1 / 20, 1 / 300  # Of the source's energy, for a sideband to widen either.
_AFTERGLOW_RATIO, _AFTERGLOW_SNR = 500.0, 30.0  # In power, below the source and above the noise.
_BLIP_RATIO = 1000.0  # In energy, below the source.


def without_spurs(
    boxes: Sequence[Box], spectrograms: list[Spectrogram], length: int, dynamic_range_db: Callable[[Box], float]
) -> tuple[list[Box], list[Box]]:
    """The signals, and the images and harmonics, which channels must keep clear of. Sidebands join their signal.

    `dynamic_range_db` says how far below a source the receiver's distortion lies, during a box.
    """
    index = BoxIndex(sorted(boxes, key=lambda box: -box.power))
    signals: dict[Box, Box] = {}  # Each as it was grown, and with its sidebands.
    products, is_signal = [], np.zeros(len(boxes), bool)
    energies = index.power * (index.stop - index.start)
    for place, box in enumerate(index.boxes):
        blur, density = edge_blur(box), spectrograms[0].noise_density(box)
        sources = index.where(is_signal & index.on_with(box, blur))
        sources.sort(key=lambda source: -source.power * (box.shared_time(source) + blur))
        for source in sources[:_MOST_SOURCES]:
            spells = index.where(is_signal & index.in_band_of(source))  # A keyed source may be in several boxes.
            kind = _kind_of_spur(box, source, spells, spectrograms, length, dynamic_range_db)
            if kind and not _is_also_seen_alone(box, source, index):
                if kind.is_sideband:
                    signals[source] = _with_sideband(signals[source], box)
                else:
                    products.append(box)
                break
        else:
            reach = length if box.energy < FAINT_ENERGY * density else FRAME_SIZES[-1]
            near = index.where(is_signal & index.on_with(box, reach) & (energies > _AFTERGLOW_RATIO * box.energy))
            if all(_is_also_seen_alone(box, each, index) for each in near if _is_afterglow(box, each, density)):
                signals[box], is_signal[place] = box, True
    return list(signals.values()), products


def _kind_of_spur(
    box: Box,
    source: Box,
    spells: Sequence[Box],
    spectrograms: list[Spectrogram],
    length: int,
    dynamic_range_db: Callable[[Box], float],
) -> SpurKind | None:
    """The first kind that the box is weak enough to be. `spells` are the boxes in the source's band."""
    blur, density = edge_blur(box), spectrograms[0].noise_density(box)
    energy = sum(spell.energy for spell in spells if box.shared_time(spell) > -blur)
    if energy < 2 * box.energy or not _is_on_only_with(box, spells, spectrograms):
        return None
    doubt = 1 - math.log(max(_chance(box, spells, length), _COINCIDENCE)) / math.log(_COINCIDENCE)
    range_db = min(dynamic_range_db(box), _FAINT_RANGE_DB if box.energy < FAINT_ENERGY * density else math.inf)
    # What a steady source makes far from itself starts or stops with it, unless it is too faint to be seen whole.
    is_clear = box.power > _CLEAR_SNR * density * box.width and box.duration > FRAME_SIZES[-1]
    from_an_edge = min(min(abs(box.start - each.start), abs(box.stop - each.stop)) for each in spells)
    anywhere = SpurKind(range_db, min(COINCIDENT_DB, range_db), is_sideband=False)
    for kind in (*spur_kinds(box, source, spectrograms, near_only=is_clear and from_an_edge > 2 * blur), anywhere):
        least_db = kind.db_if_coincident + doubt * (kind.db_if_always_on - kind.db_if_coincident)
        if source.power > box.power * 10 ** (least_db / 10):
            return kind
    return None


def _chance(box: Box, spells: Sequence[Box], length: int) -> float:
    """That a stranger of the box's length lies inside one of the spells, or as near to a spell's edge as it does."""
    slack = min(edge_blur(box), 0.1 * box.duration + FRAME_SIZES[0])
    places = length - box.duration + 2 * slack
    # Pauses that the box cannot show do not count.
    starts, stops = np.sort([(spell.start, spell.stop) for spell in spells], axis=0).T
    ends = np.flatnonzero(starts[1:] - stops[:-1] > max(2 * edge_blur(box), _STRAY_SHARE * box.duration))
    lengths = stops[np.append(ends, -1)] - starts[np.append(0, ends + 1)]
    inside = float(np.maximum(lengths - box.duration + 2 * slack, 0).sum())
    shares_start = box.start > slack and np.abs(starts - box.start).min() < slack
    shares_stop = box.stop < length - slack and np.abs(stops - box.stop).min() < slack
    at_edges = 2 * slack * len(spells) * (_SAME_LENGTH if shares_start and shares_stop else 2)
    return min(inside, at_edges if shares_start or shares_stop else places, places) / places


def _is_on_only_with(box: Box, spells: Sequence[Box], spectrograms: list[Spectrogram]) -> bool:
    """True if nearly all of the box's energy comes during the spells."""
    blur = edge_blur(box)
    spans = [
        (spell.start - reach, spell.stop + reach)
        for spell in spells
        if box.shared_time(spell) > -(reach := max(blur, edge_blur(spell) / 2))
    ]
    if any(start <= box.start and box.stop <= stop for start, stop in spans):
        return True
    spectrogram = resolving_band(spectrograms, box.width)
    frames = spectrogram.frames(box.start, box.stop)
    times = (np.arange(frames.start, frames.stop) + 1) * spectrogram.hop
    covered = np.zeros(len(times), bool)
    for start, stop in spans:
        covered |= (times > start) & (times < stop)
    # Against the box's own power, so that the source's leakage into it does not count for more.
    held = np.minimum(spectrogram.power(box), 4 * box.power)
    return bool(covered.any() and held[~covered].sum() <= _STRAY_SHARE * held.sum())


def _is_also_seen_alone(box: Box, source: Box, index: BoxIndex) -> bool:
    """True if the same pulse comes at another time, while the source's band holds nothing much stronger."""
    if box.shared_band(source) > box.width / 2:
        return False
    is_source = index.in_band_of(source) & (index.power > 2 * box.power)
    twins = index.twins_of(box, edge_blur(box) / 2)
    return any(not (is_source & index.on_with(twin, edge_blur(twin) - twin.duration / 2)).any() for twin in twins)


def _is_afterglow(box: Box, source: Box, noise_density: float) -> bool:
    """True for what is left around a far stronger signal: a tail as the receiver recovers, or a blip in its band."""
    pause, shared_band = -box.shared_time(source), box.shared_band(source)
    if shared_band > min(box.width, source.width) / 2 and box.energy < min(
        FAINT_ENERGY * noise_density, source.energy / _BLIP_RATIO
    ):
        return True
    if source.power < _AFTERGLOW_RATIO * box.power or box.duration > source.duration or pause < -box.duration / 2:
        return False
    reach = min(source.duration, FRAME_SIZES[-1]) if box.power < _AFTERGLOW_SNR * noise_density else edge_blur(box)
    return pause < reach and shared_band > -source.skirt


def _with_sideband(source: Box, sideband: Box) -> Box:
    share = sideband.energy / source.energy
    centre = source.centre + source.offset_of(sideband)
    low, high = min(source.low, centre - sideband.width / 2), max(source.high, centre + sideband.width / 2)
    if share > _IN_BAND_SHARE and high - low < 1:
        return source.in_band(low, high)
    reach = max(source.low - low, high - source.high) if share > _IN_SKIRT_SHARE else 0
    return dataclasses.replace(source, skirt=max(source.skirt, reach))
