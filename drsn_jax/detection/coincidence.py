"""Boxes on different frequencies that their exact edges show to be one signal: hops of a code, or tones of a chord."""

from collections.abc import Mapping, Sequence

from drsn_jax.detection.box import Box
from drsn_jax.detection.merging import LIKE_POWER
from drsn_jax.detection.noise_floor import NoiseFloor

_TRIED_PULSES = 8
_FAINT_ENERGY = 120.0  # Over the noise's density. What has less is barely found, and may be a part of something.
_EDGE_NATS = 12.0  # An edge is good to the time in which the signal gathers this much energy, over the noise's density.


def coincide(first: Box, second: Box, pulses: Mapping[Box, Sequence[Box]], floor: NoiseFloor) -> bool:
    """True if the two boxes' `pulses` meet more often than chance brings about."""
    fewer, more = sorted((pulses[first], pulses[second]), key=len)
    if (
        first.shared_time(second) < -min(first.duration, second.duration)
        or fewer[0].power_ratio(more[0]) > 3 * LIKE_POWER
    ):
        return False
    fewer, density = fewer[:_TRIED_PULSES], floor.under(fewer[0])
    near = [
        each
        for each in more
        if fewer[0].start - each.duration < each.stop and each.start < fewer[-1].stop + each.duration
    ]
    meetings = sum(_meet(one, other, density) for one in fewer for other in near)
    # A box of many pulses has many edges, one of which may meet a stranger's.
    is_often = meetings > len(fewer) / 3 and meetings >= min(len(more) / 3, 2)
    return is_often and not _stands_alone(first, second, pulses) and not _stands_alone(second, first, pulses)


def _meet(first: Box, second: Box, noise_density: float) -> bool:
    weaker, shorter = min(first.power, second.power), min(first.duration, second.duration)
    shared, ratio = first.shared_time(second), first.power_ratio(second)
    if min(each.power * each.duration for each in (first, second)) < _FAINT_ENERGY * noise_density:
        return shared > -shorter and max(first.duration, second.duration) < 16 * shorter and ratio < 2 * LIKE_POWER
    tolerance = min(4 + 0.04 * shorter + _EDGE_NATS * noise_density / weaker, shorter / 2)
    hands_over = abs(shared) < min(tolerance, 4 + 0.5 / min(first.width, second.width)) and ratio < 2
    together = max(abs(first.start - second.start), abs(first.stop - second.stop)) < 2 * tolerance
    is_chord = together and first.is_plain and second.is_plain and first.start > 0 and ratio < LIKE_POWER
    is_seen_twice = first.shared_band(second) > 0 and shared > 0.7 * shorter and ratio < LIKE_POWER
    return hands_over or is_chord or is_seen_twice


def _stands_alone(box: Box, partner: Box, pulses: Mapping[Box, Sequence[Box]]) -> bool:
    """True if the same emitter sends this pulse at other times, mostly with nothing like `partner` beside it."""
    own = pulses[box][0]
    twins = [
        other
        for other, (pulse, *_) in pulses.items()
        if other is not box
        and abs(pulse.duration - own.duration) < 0.08 * own.duration
        and abs(box.offset_of(other)) < min(box.width, other.width) / 4
        and pulse.power_ratio(own) < 1.5
    ][:_TRIED_PULSES]
    accompanied = sum(
        any(
            other is not twin
            and partner.shared_band(other) > 0
            and twin.shared_time(other) > -0.25 * twin.duration
            and abs(other.start - twin.start - partner.start + box.start) < 0.25 * max(twin.duration, partner.duration)
            for other in pulses
        )
        for twin in twins
    )
    return len(twins) >= 2 and accompanied < len(twins) / 2
