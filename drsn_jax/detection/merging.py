"""One signal, one box: joining the parts that were grown apart, such as those of a sweep or the hops of a code."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from drsn_jax.detection.box import Box, BoxIndex, wrapped
from drsn_jax.detection.cfar import FAINT_ENERGY
from drsn_jax.detection.growth import NULL_SHARE
from drsn_jax.detection.noise_floor import NoiseFloor
from drsn_jax.detection.spectrogram import FRAME_SIZES, LINE_WIDTH, edge_blur

Link = tuple[Box, Box]

_LIKE_POWER = 3.0
_WEAK_SNR = 3.0  # In its own band. Growth may stop anywhere in a signal that is weaker.
_WIDEST_BLUR = 0.03  # Cycles per sample.
_SCRAP_RATIO = 16.0
_LONGEST_CROSSING = 2**13  # Samples.
_MOST_HOP_CYCLES = 100  # Of its band, in a hop or a run of hops.
_LINE_GAP = 0.08  # Cycles per sample, from a signal to a line of its own.
_SIDELOBE_RATIO, _SIDEBAND_RANGE = 12.0, 1000.0
_EXACT_SAMPLES = 12
_BOTH_FAINT = 3.0  # Times the faint energy. Neither is then clear enough to show that it stands alone.
_LIKE_LENGTH, _SAME_SPAN = 4, 0.7
_EDGE_LINE_GAP = 0.15  # Of the wider band.
_TRIED_PULSES = 8
_EDGE_NATS = 12.0  # An edge is good to the time in which the signal gathers this much energy, over the noise's density.


def groups(index: BoxIndex, links: Iterable[Link], sure: Iterable[Link] = ()) -> list[list[Box]]:
    """Connected components. One of the `links` is put down to chance if either pulse mostly comes with no link."""
    links, sure = _without_bridges(links), set(sure)
    linked = {box for link in (*links, *sure) for box in link}

    twins = {box: index.twins_of(box) for box in linked}

    def stands_alone(box: Box) -> bool:
        return sum(twin not in linked for twin in twins[box]) >= max(len(twins[box]) / 2, 2)

    def is_chance(one: Box, other: Box) -> bool:
        if one.shared_band(other) > min(one.width, other.width) / 2 or not (stands_alone(one) or stands_alone(other)):
            return False
        shorter, longer = sorted((one.duration, other.duration))
        both_repeat = bool(twins[one] and twins[other])
        return longer > _LIKE_LENGTH * shorter or (both_repeat and one.shared_time(other) < _SAME_SPAN * longer)

    group_of = {box: [box] for box in index.boxes}
    links = [link for link in links if not is_chance(*link)]
    for one, other in (*links, *sure):
        if group_of[one] is not group_of[other] and not _encloses_a_stranger(one, other, index):
            kept, joining = sorted((group_of[one], group_of[other]), key=len, reverse=True)
            kept += joining
            group_of.update(dict.fromkeys(joining, kept))
    return list({id(group): group for group in group_of.values()}.values())


def _encloses_a_stranger(one: Box, other: Box, index: BoxIndex) -> bool:
    """True if something stronger lies in the band between the two. One box could not hold them without it."""
    gap, offset = -one.shared_band(other), one.offset_of(other)
    if gap <= 0:
        return False
    middle = one.centre + math.copysign(one.width + gap, offset) / 2
    shared = np.minimum(index.stop, max(one.stop, other.stop)) - np.maximum(index.start, min(one.start, other.start))
    is_between = np.abs(wrapped(index.centre - middle)) < gap / 2
    return bool((is_between & (shared * index.power > max(one.energy, other.energy))).any())


def _without_bridges(links: Iterable[Link]) -> list[Link]:
    """A scrap, such as a click, may touch two large signals. It joins only the one that is most like it in power."""
    kept, homes = [], {}
    for link in sorted(links, key=lambda link: -link[0].power_ratio(link[1])):
        small, large = sorted(link, key=lambda box: box.energy)
        if large.energy > _SCRAP_RATIO * small.energy:
            homes[small] = link
        else:
            kept.append(link)
    return [*homes.values(), *kept]


def fragment_links(index: BoxIndex, floor: NoiseFloor) -> list[Link]:
    """Growth stops short in a weak signal, at a bend of a sweep, at a null, and where a stronger signal crosses."""
    return links_between(
        index,
        lambda box: (
            index.in_band_of(box, _WIDEST_BLUR + NULL_SHARE * box.width) & index.on_with(box, _LONGEST_CROSSING)
        ),
        lambda one, other: _are_fragments(one, other, index, floor),
    )


def hop_links(index: BoxIndex, pulses: Mapping[Box, Sequence[Box]], floor: NoiseFloor) -> dict[Link, int]:
    """Boxes whose exact edges meet, and how often they do: hops of a code, or the tones of a chord."""

    @functools.cache
    def meetings(one: Box, other: Box) -> int:
        fewer, more = sorted((pulses[one], pulses[other]), key=len)
        # One tone of a short FSK pulse may show its chips while the other shows only its span.
        longer = max(one.duration, other.duration)
        if one.shared_time(other) > 0 and max(one.energy, other.energy) < _BOTH_FAINT * FAINT_ENERGY * floor.under(one):
            return 2 * _meetings(fewer, more, floor)  # Their likeness to other pulses says little.
        is_keyed_pair = len(more) > 1 and _SAME_SPAN * longer < one.shared_time(other) and longer < FRAME_SIZES[-1]
        return _meetings(fewer, more, floor) or int(is_keyed_pair and one.power_ratio(other) < _LIKE_POWER)

    links = links_between(index, lambda box: index.on_with(box, min(box.duration, FRAME_SIZES[-1])), meetings)
    return {link: meetings(*link) for link in links}


def sideband_links(index: BoxIndex, floor: NoiseFloor) -> list[Link]:
    """Boxes with exact edges: a weaker one that starts or stops with a close neighbour, and lies inside its time."""
    return links_between(
        index,
        lambda box: index.on_with(box) & index.in_band_of(box, max(_LINE_GAP, box.width / 2, box.skirt)),
        lambda one, other: _is_sideband(other, one, floor.under(other)),
        weakest=1 / _SIDEBAND_RANGE,
    )


def _is_sideband(box: Box, source: Box, noise_density: float) -> bool:
    tolerance = min(8 + _EDGE_NATS * noise_density / box.power + 0.2 / box.width, 0.05 * box.duration)
    starts, stops = box.start > 0 and abs(box.start - source.start) < tolerance, abs(box.stop - source.stop) < tolerance
    if not (starts or (stops and source.start > 0)) or box.shared_time(source) < 0.8 * box.duration:
        return False
    gap = -box.shared_band(source)
    if box.width < LINE_WIDTH:  # A preamble's lines end early.
        return gap < _LINE_GAP
    is_sidelobe = source.power > _SIDELOBE_RATIO * box.power and gap < min(source.skirt, 3 * source.width)
    return is_sidelobe or (starts and stops and gap < 0.4 * max(box.width, source.width))


def links_between(
    index: BoxIndex, near: Callable, belong_together: Callable[[Box, Box], int], weakest: float = 1 / 12
) -> list[Link]:
    """Each pair is tried from its stronger box, if the other has at least the share `weakest` of its power."""
    return [
        (box, other)
        for box in index.boxes
        for other in index.where((index.power <= box.power) & (index.power > box.power * weakest) & near(box))
        if other is not box and belong_together(box, other)
    ]


def _are_fragments(first: Box, second: Box, index: BoxIndex, floor: NoiseFloor) -> bool:
    narrower, shorter = min(first.width, second.width), min(first.duration, second.duration)
    pause, gap = -first.shared_time(second), -first.shared_band(second)
    time_blur = max(edge_blur(first), edge_blur(second))
    band_blur = min(3 / min(shorter, FRAME_SIZES[-1]), _WIDEST_BLUR)
    is_alike = first.power_ratio(second) < 2 * _LIKE_POWER
    if pause > max(time_blur, 4 * max(first.duration, second.duration)):
        return False
    wider, is_inside = max(first.width, second.width), -pause > 0.9 * shorter
    if is_inside and narrower < wider / 5 and gap < _EDGE_LINE_GAP * wider and first.power_ratio(second) < _LIKE_POWER:
        return True  # A run of alternating bits makes a line at the edge of the band.
    is_weak = min(box.power / (floor.under(box) * box.width) for box in (first, second)) < _WEAK_SNR
    if gap > band_blur + NULL_SHARE * (wider if is_weak else narrower):
        return False
    if gap < -0.6 * wider:  # In one band.
        between = first.during(min(first.stop, second.stop), max(first.start, second.start))
        crossing = index.where(index.on_with(between) & index.in_band_of(between, band_blur)) if pause > 0 else []
        hidden = sum(between.shared_time(other) for other in crossing if other.power > first.power)
        return pause - hidden < time_blur and is_alike
    if -pause > 0.8 * max(first.duration, second.duration):  # Side by side.
        return True
    if is_weak:
        return pause < (shorter if gap < 0 else time_blur)
    is_end_to_end = pause > -shorter / 2 and gap < band_blur
    return pause < time_blur and (is_end_to_end or gap < 0) and is_alike


def _meetings(fewer: Sequence[Box], more: Sequence[Box], floor: NoiseFloor) -> int:
    """How often two boxes' pulses meet, or zero if that is no more than chance brings about."""
    fewer, density = fewer[:_TRIED_PULSES], floor.under(fewer[0])
    start, stop = fewer[0].start, fewer[-1].stop
    near = [each for each in more if start - each.duration < each.stop and each.start < stop + each.duration]
    meetings = sum(_meet(one, other, density) for one in fewer for other in near)
    # A box of many pulses has many edges, one of which may meet a stranger's.
    return meetings if meetings > len(fewer) / 3 and meetings >= min(len(more) / 3, 2) else 0


def _meet(first: Box, second: Box, noise_density: float) -> bool:
    weaker, (shorter, longer) = min(first.power, second.power), sorted((first.duration, second.duration))
    shared, ratio = first.shared_time(second), first.power_ratio(second)
    least, most = sorted(each.energy / (FAINT_ENERGY * noise_density) for each in (first, second))
    if least < 1 or most < _BOTH_FAINT:
        return shared > -longer and longer < 16 * shorter and ratio < 2 * _LIKE_POWER
    tolerance = min(4 + 0.04 * shorter + _EDGE_NATS * noise_density / weaker, shorter / 2)
    hands_over = abs(shared) < min(tolerance, 4 + 0.5 / min(first.width, second.width)) and ratio < 2
    are_hops = [each.width * each.duration < _MOST_HOP_CYCLES for each in (first, second)]
    hands_over &= all(are_hops) or (any(are_hops) and abs(shared) < _EXACT_SAMPLES)
    apart = max(abs(first.start - second.start), abs(first.stop - second.stop))
    are_tones = all(each.is_plain or each.width < LINE_WIDTH for each in (first, second))
    is_chord = are_tones and apart < 2 * tolerance and first.start > 0 and ratio < _LIKE_POWER
    is_seen_twice = first.shared_band(second) > -min(1 / shorter, LINE_WIDTH) and shared > 0 and ratio < _LIKE_POWER
    is_close = first.shared_band(second) > -NULL_SHARE * max(first.width, second.width)
    sweeps_on = is_close and 0 < shared < shorter / 2 and ratio < 1.5
    return hands_over or is_chord or is_seen_twice or sweeps_on
