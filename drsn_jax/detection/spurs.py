"""Boxes that are by-products of a stronger signal: its sidebands, key clicks, image and clipping harmonics.

A by-product is on only while its source is. How much weaker it must also be depends on where it lies, and on how
easily a stranger could have fallen inside the source's time by chance.
"""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from drsn_jax.detection.box import Box, BoxIndex, wrapped
from drsn_jax.detection.cfar import FAINT_ENERGY
from drsn_jax.detection.spectrogram import FRAME_SIZES, Spectrogram, edge_blur, resolving_band, resolving_span


class _Kind(NamedTuple):
    """The least dB below its source, if any stranger would be on with that source, and if hardly one would."""

    db_if_always_on: float
    db_if_coincident: float
    is_sideband: bool


_SKIRT = _Kind(3, 3, True)  # No valley parts it from the source.
_NEAR_LINE = _Kind(10, 3, True)
_MIRRORED_LINE = _Kind(5, -3, True)
_MIRRORED_SHAPE = _Kind(12, 8, True)
_MIRRORED_POWER = _Kind(20, 10, True)
_SIDELOBE = _Kind(10, 6, True)  # Inside the source's skirt, and no stronger than sharp keying makes it.
_BRIEF_SIDELOBE = _Kind(70, 10, True)  # As weak, but too brief to show in the skirt, as a phase code's are.
_HARMONIC = _Kind(24, 6, False)
_COINCIDENT_DB = 22.0  # For a box anywhere else. Beside a source that is always on, the dynamic range applies.
_FAINT_RANGE_DB = 20.0  # What is barely found may be any ripple of a far stronger signal's skirt.
_LEAK_DB = 13.0
_COINCIDENCE = 0.01
_SAME_LENGTH = 0.2  # The chance that a stranger also lasts as long as the source.

# Multiples of a carrier. I/Q imbalance gives -1, and clipping I and Q apart gives -3, 5, -7 and so on.
_COMPLEX_HARMONICS, _REAL_HARMONICS = (-1, -3, 5, -7, 9), (2, 3, 5, 7)
_LEAST_IMAGE_RATIO = 60.0  # Even a poor receiver's image is this much weaker.
_PICTURE, _MIRROR_CORRELATION = 6, 0.7  # Cells along each side of a coarse picture, and how alike two must be.
_MOST_SOURCES = 4
_CLEAR_SNR = 8.0  # In its own band.
_SKIRT_RIPPLE = 20.0
_SIDELOBE_SHARE = 0.15  # Sidelobes fall with the square of their distance, from this share at one width.
_LINE_CYCLES = 8  # Bins. A box that is narrower is an unmodulated tone.
_STRAY_SHARE = 0.1  # Of a by-product's energy, which may seem to lie outside its source's time.
_IN_BAND_SHARE, _IN_SKIRT_SHARE = 1 / 20, 1 / 300  # Of the source's energy, for a sideband to widen either.
_AFTERGLOW_RATIO, _AFTERGLOW_SNR, _BLIP_RATIO = 500.0, 30.0, 1000.0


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
        is_faint = box.energy < FAINT_ENERGY * density
        stronger = is_signal & (index.power > box.power)
        sources = index.where(stronger & index.on_with(box, blur))
        sources.sort(key=lambda source: -source.power * (box.shared_time(source) + blur))
        for source in sources[:_MOST_SOURCES]:
            spells = index.where(stronger & index.in_band_of(source))  # A keyed source may be in several boxes.
            energy = sum(spell.energy for spell in spells if box.shared_time(spell) > -blur)
            if energy < 2 * box.energy or not _is_on_only_with(box, spells, spectrograms):
                continue
            doubt = 1 - math.log(max(_chance(box, spells, length), _COINCIDENCE)) / math.log(_COINCIDENCE)
            weaker_db = 10 * math.log10(source.power / box.power)
            range_db = min(dynamic_range_db(box), _FAINT_RANGE_DB if is_faint else math.inf)
            anywhere = _Kind(range_db, min(_COINCIDENT_DB, range_db), False)
            # What a steady source makes far from itself starts or stops with it, unless too faint to be seen whole.
            is_clear = box.power > _CLEAR_SNR * density * box.width and box.duration > FRAME_SIZES[-1]
            comes_and_goes = is_clear and all(
                min(abs(box.start - each.start), abs(box.stop - each.stop)) > 2 * blur for each in spells
            )
            fits = (
                kind
                for kind in (*_kinds(box, source, spectrograms, near_only=comes_and_goes), anywhere)
                if weaker_db > kind.db_if_coincident + doubt * (kind.db_if_always_on - kind.db_if_coincident)
            )
            if (kind := next(fits, None)) and not _is_also_seen_alone(box, source, index):
                if kind.is_sideband:
                    signals[source] = _with_sideband(signals[source], box)
                else:
                    products.append(box)
                break
        else:
            reach = length if is_faint else FRAME_SIZES[-1]
            near = index.where(is_signal & index.on_with(box, reach) & (energies > _AFTERGLOW_RATIO * box.energy))
            if not any(
                _is_afterglow(box, each, density) and not _is_also_seen_alone(box, each, index) for each in near
            ):
                signals[box], is_signal[place] = box, True
    return list(signals.values()), products


def without_echoes(
    tracks: Sequence[list[Box]], is_complex: bool, dynamic_range_db: Callable[[Box], float]
) -> list[list[Box]]:
    """With exact edges: drop each pulse that another track holds too, or that starts and stops with a far stronger."""
    tracks = sorted(tracks, key=lambda track: -sum(pulse.energy for pulse in track))
    index = BoxIndex(pulse for track in tracks for pulse in track)
    ranks = np.repeat(np.arange(len(tracks)), [len(track) for track in tracks])

    def is_echo(pulse: Box, source: Box) -> bool:
        slack = min(edge_blur(pulse) / 2, 0.2 * pulse.duration)
        has_its_edges = abs(source.start - pulse.start) < slack and abs(source.stop - pulse.stop) < slack
        from_an_edge = min(pulse.start - source.start, source.stop - pulse.stop)
        is_click = pulse.duration < source.duration / 4 and from_an_edge < pulse.duration
        if pulse.shared_band(source) > (0 if has_its_edges or is_click else pulse.width / 2):
            return is_click or pulse.shared_time(source) > 0.7 * pulse.duration
        weaker_db = 10 * math.log10(source.power / pulse.power)
        if weaker_db > _LEAK_DB and pulse.shared_band(source) > -1 / pulse.duration:  # Its channel let the source in.
            return pulse.shared_time(source) > pulse.duration / 3
        if has_its_edges and pulse.start > 0:
            is_harmonic = _is_harmonic(pulse, source, source.centre, is_complex)
            if weaker_db > (_HARMONIC.db_if_coincident if is_harmonic else _COINCIDENT_DB):
                return True
        return pulse.shared_time(source) > 0.7 * max(pulse.duration, source.duration) and weaker_db > dynamic_range_db(
            pulse
        )

    def sources(pulse: Box, rank: int) -> list[Box]:
        return index.where((ranks < rank) & index.on_with(pulse) & (index.power > pulse.power / 2))

    return [
        [pulse for pulse in track if not any(is_echo(pulse, source) for source in sources(pulse, rank))]
        for rank, track in enumerate(tracks)
    ]


def _chance(box: Box, spells: Sequence[Box], length: int) -> float:
    """That a stranger of the box's length lies inside one of the spells, or as near to a spell's edge as it does."""
    slack = min(edge_blur(box), 0.1 * box.duration + FRAME_SIZES[0])
    places = length - box.duration + 2 * slack
    # Pauses that the box cannot show do not count.
    starts, stops = np.sort([(spell.start, spell.stop) for spell in spells], axis=0).T
    ends = np.flatnonzero(starts[1:] - stops[:-1] > max(2 * edge_blur(box), _STRAY_SHARE * box.duration))
    lengths = stops[np.append(ends, -1)] - starts[np.append(0, ends + 1)]
    inside = float(np.maximum(lengths - box.duration + 2 * slack, 0).sum())
    shared_edges = (box.start > slack and np.abs(starts - box.start).min() < slack) * 1 + (
        box.stop < length - slack and np.abs(stops - box.stop).min() < slack
    )
    on_edges = (places, 4 * slack * len(spells), 2 * slack * len(spells) * _SAME_LENGTH)[shared_edges]
    return min(inside, on_edges, places) / places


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


def _kinds(box: Box, source: Box, spectrograms: list[Spectrogram], *, near_only: bool) -> Iterator[_Kind]:
    """What the box could be to the source, by its place in frequency."""
    spectrogram, offset = resolving_span(spectrograms, box.duration), source.offset_of(box)
    excess = (spectrogram.spectrum(box.start, box.stop) - 1) * spectrogram.floor

    def density(centre: float, width: float) -> float:
        band = excess[spectrogram.bins(centre - width / 2, centre + width / 2)]
        return float(band.sum()) / len(band)

    own, gap = density(box.centre, box.width), -box.shared_band(source)
    main = np.maximum(excess[bins := spectrogram.bins(source.low, source.high)], 0)
    # While the box is on, the source itself may be pausing.
    if (strength := float(main.sum())) > max(min(own * box.width, 4 * box.power) * spectrogram.size, 0):
        step = max(box.width / 2, 2 / spectrogram.size, gap / 24)
        between = (source.width / 2 + step * (k + 0.5) for k in range(max(round(gap / step), 1)))
        if gap < 1 / max(spectrogram.size, FRAME_SIZES[1]) or all(
            density(source.centre + math.copysign(each, offset), min(step, gap)) > own / 2 for each in between
        ):
            yield _SKIRT
        is_line = box.width * spectrogram.size < _LINE_CYCLES
        if is_line and gap < source.width / 2 and box.width < source.width / 4:
            yield _NEAR_LINE
        is_plausible = not near_only or gap < source.width / 2
        if is_plausible and box.power * offset**2 < _SIDELOBE_SHARE * source.power * source.width * max(
            box.width, source.width / 3
        ):
            if gap < source.skirt and own < _SKIRT_RIPPLE * density(
                box.centre - math.copysign(box.width, offset), box.width
            ):
                yield _SIDELOBE
            if box.duration < 0.8 * source.duration:
                yield _BRIEF_SIDELOBE
        carrier = source.centre + float(main @ wrapped(spectrogram.frequencies[bins] - source.centre)) / strength
        mirror = 2 * carrier - (source.centre + offset)
        if spectrogram.is_complex or box.width < mirror < 0.5 - box.width:
            if _is_mirrored(box, carrier, spectrogram):
                yield _MIRRORED_LINE if is_line else _MIRRORED_SHAPE
            # A phase code's sidelobes are mirrored in time too, so this takes the source's whole span.
            whole = (spectrogram.spectrum(source.start, source.stop) - 1) * spectrogram.floor
            here, there = (
                whole[spectrogram.bins(centre - box.width / 2, centre + box.width / 2)].mean()
                for centre in (box.centre, mirror)
            )
            if is_plausible and here / 3 < there < 3 * here and here > own * box.duration / source.duration / 2:
                yield _MIRRORED_POWER
        if is_plausible and _is_harmonic(box, source, carrier, spectrogram.is_complex):
            yield _HARMONIC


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


def _is_harmonic(box: Box, source: Box, carrier: float, is_complex: bool) -> bool:
    """True if the box holds a multiple of the carrier, and is no wider or stronger than that harmonic can be."""
    for order in _COMPLEX_HARMONICS if is_complex else _REAL_HARMONICS:
        place, width = wrapped(order * carrier), abs(order) * source.width
        apart = abs(wrapped((place if is_complex else abs(place)) - box.centre))
        least_ratio = _LEAST_IMAGE_RATIO if order == -1 else order**2 / 2  # A square wave's fall with their order.
        is_there = apart < min(width, box.width + source.width) / 2 and box.width < 2 * width + 2 / box.duration
        if is_there and source.power > least_ratio * box.power:
            return True
    return False


def _is_afterglow(box: Box, source: Box, noise_density: float) -> bool:
    """True for what is left around a far stronger signal: a tail as the receiver recovers, or a blip in its band."""
    pause, shared_band = -box.shared_time(source), box.shared_band(source)
    if shared_band > box.width / 2 and box.energy < min(FAINT_ENERGY * noise_density, source.energy / _BLIP_RATIO):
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
