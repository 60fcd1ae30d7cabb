"""The pulses in one segment of one channel, and the noise floor under them."""

import dataclasses
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from drsn_jax.detection.artefacts import (
    clipping_distortion_db,
    is_birdie,
    is_offset_change,
    is_own_tone,
    with_steadiness,
    without_interference,
)
from drsn_jax.detection.box import Box, BoxIndex, bounding_box
from drsn_jax.detection.cfar import Hits
from drsn_jax.detection.comodulation import comodulation_links, turn_links
from drsn_jax.detection.conditioning import Samples, clipped_share, condition
from drsn_jax.detection.echoes import without_echoes
from drsn_jax.detection.edges import find_pulses
from drsn_jax.detection.growth import grow_boxes
from drsn_jax.detection.merging import fragment_links, groups, hop_links, sideband_links
from drsn_jax.detection.noise_floor import FLOOR_SIZE, NoiseFloor, beneath_weak_signals, noise_floor
from drsn_jax.detection.settings import DetectorSettings
from drsn_jax.detection.spectrogram import FRAME_SIZES, Cells, Spectrogram, stft_power
from drsn_jax.detection.spurs import without_spurs

_FEW_PULSES, _SHORT_PULSE = 10, 256  # In a box, and in samples.


class Search(NamedTuple):
    """Powers are those of `samples`, which lack the offset and the spikes; times `scale` they are in the file's units.

    Attributes:
        tracks: The pulses of each box, in order of time. A signal without pauses is one pulse.
        spurs: What is there but is no signal, such as an image or a receiver's own tone.
    """

    samples: Samples
    scale: float
    floor: NoiseFloor
    tracks: list[list[Box]]
    spurs: list[Box]


def search(raw: Samples, passband: float, settings: DetectorSettings) -> Search:
    """Find the pulses in `raw`, whose noise fills the middle `passband` of the band."""
    segment = condition(raw)
    x = segment.samples
    floor = noise_floor(segment, cells := stft_power(x, FLOOR_SIZE), passband)
    spectrograms = [
        _whitened(cells if size == FLOOR_SIZE else stft_power(x, size), size, floor)
        for size in FRAME_SIZES
        if 2 * size <= len(x)
    ]
    hits = Hits(spectrograms, settings.false_alarms_per_sample, floor.frames * FLOOR_SIZE // 2)
    grown = [with_steadiness(box, spectrograms, floor) for box in grow_boxes(spectrograms, hits, len(x))]
    strongest = max((box.power for box in grown), default=0)
    grown = [box for box in grown if not is_birdie(box, strongest, floor.power)]

    def dynamic_range_db(box: Box) -> float:
        if box.power < segment.rounding_power:
            return 0  # A coarse converter's rounding follows the signal.
        clipped = clipped_share(raw[box.start : box.stop], segment.rails)
        return min(settings.dynamic_range_db, clipping_distortion_db(clipped))

    boxes, spurs = _whole_signals(grown, spectrograms, x, floor, dynamic_range_db)
    spurs += (artefacts := [box for box in boxes if is_own_tone(box, floor, len(x), settings)])
    boxes = [box for box in boxes if box not in artefacts]
    floor = beneath_weak_signals(floor, boxes, spectrograms[1]) if len(spectrograms) > 1 else floor
    tracks = without_echoes(_tracks(x, boxes, spurs, floor, settings), floor.is_complex, dynamic_range_db)
    tracks = [
        [each for each in track if not is_offset_change(each, x, floor, boxes)]
        for track in without_interference(tracks, x, floor, segment.is_impulsive)
    ]
    return Search(x, segment.scale, floor, [track for track in tracks if track], spurs)


def _whitened(cells: Cells, size: int, floor: NoiseFloor) -> Spectrogram:
    density = floor.in_frames_of(size)
    weights = 1 / density
    if not floor.is_complex:
        weights[[0, -1]] /= 2  # These two bins are real, and so their power swings twice as far.
    cells *= weights
    if floor.gain.max() > 1:
        cells /= floor.gain_at((np.arange(len(cells)) + 1) * (size // 2))[:, None]
    return Spectrogram(cells, density, size, floor.is_complex)


def _whole_signals(
    boxes: list[Box], spectrograms: list[Spectrogram], x: Samples, floor: NoiseFloor, range_db: Callable[[Box], float]
) -> tuple[list[Box], list[Box]]:
    """Drop spurs and merge parts by turns: a merged signal may explain a spur that its parts did not."""
    spurs: list[Box] = []
    while True:
        boxes, products = without_spurs(boxes, spectrograms, len(x), range_db)
        spurs += products
        index = BoxIndex(boxes)
        merged = groups(
            index, [*fragment_links(index, floor), *turn_links(index, spectrograms), *comodulation_links(index, x)]
        )
        if len(merged) == len(boxes):
            return boxes, spurs
        boxes = [bounding_box(group, circular=floor.is_complex) for group in merged]


def _runs(pulses: list[Box]) -> list[list[Box]]:
    """A narrow box may bridge a few pulses that lie far apart. Each may be a part of another signal."""
    runs = [pulses[:1]] if pulses else []
    for last, pulse in itertools.pairwise(pulses):
        if len(pulses) <= _FEW_PULSES and pulse.start - last.stop > 2 * max(
            last.duration, pulse.duration, _SHORT_PULSE
        ):
            runs.append([])
        runs[-1].append(pulse)
    return runs


def _tracks(
    x: Samples, boxes: list[Box], spurs: list[Box], floor: NoiseFloor, settings: DetectorSettings
) -> list[list[Box]]:
    """Each box's pulses. Boxes whose pulses turn out to be hops of one signal are joined, and timed again."""
    everything = BoxIndex([*boxes, *spurs])

    def pulses_of(box: Box, parts: list[Box]) -> list[Box]:
        neighbours = [other for other in everything.where(everything.on_with(box)) if other not in parts]
        return find_pulses(x, box, neighbours, floor.under(box), settings)

    def with_gain(box: Box) -> Box:
        return dataclasses.replace(box, power=box.power * float(floor.gain_at((box.start + box.stop) // 2)))

    found = [(box, run) for box in boxes for run in _runs(pulses_of(with_gain(box), [box]))]
    # With exact edges, which tell an emitter's repeats from one another's neighbours better.
    index = BoxIndex(bounding_box(run, circular=floor.is_complex) for _, run in found)
    grown = {exact: box for exact, (box, _) in zip(index.boxes, found, strict=True)}
    pulses = {exact: run for exact, (_, run) in zip(index.boxes, found, strict=True)}
    hops = hop_links(index, pulses, floor)

    def timed_again(group: list[Box]) -> list[Box]:
        whole = bounding_box(group, circular=floor.is_complex)
        return pulses_of(whole, [grown[each] for each in group]) or [whole]  # A wide channel may lose weak hops.

    joined = groups(index, [*hops, *sideband_links(index, floor)], sure=[link for link in hops if hops[link] > 1])
    return [timed_again(group) if len(group) > 1 else pulses[group[0]] for group in joined]
