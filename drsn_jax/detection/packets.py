"""Telling the pulses of one on-off keyed packet from those of a radar's train, by their timing alone."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from drsn_jax.detection.box import Box

LEAST_PULSES = 6
LONGEST_PAUSE = 20  # Inside a packet, in lengths of its usual pulse.

_MOST_KEYED_CYCLES = 64  # A pulse that holds more cycles of its band is modulated, and so a signal by itself.
_LONGEST_CYCLE = 8  # Pulses, in a radar's pattern.
_LEAST_CYCLES = 8  # A short message may repeat a pattern of widths by chance.
_LEAST_DUTY, _INVERTED_DUTY = 0.2, 0.75
_KEYED_RATIO = 1.5  # Of a message's long pulses to its short ones, at least.
_SAME = 0.15  # Lengths within this share of each other are one value.

Lengths = Float[np.ndarray, " pulse"]


def may_be_keyed(pulse: Box) -> bool:
    return pulse.is_plain or pulse.width * pulse.duration < _MOST_KEYED_CYCLES


def is_packet(pulses: Sequence[Box]) -> bool:
    """True if the widths and gaps of a run of pulses carry a message.

    A radar's go round in a short cycle, or its pulses are alike and its gaps are jittered or stretched by a miss.
    """
    if len(pulses) < 2 or sum(map(may_be_keyed, pulses)) <= len(pulses) / 2:
        return False
    starts, stops = np.array([(pulse.start, pulse.stop) for pulse in pulses], float).T
    widths, gaps = stops - starts, np.maximum(starts[1:] - stops[:-1], 1)
    duty, (short, long) = widths.sum() / (stops[-1] - starts[0]), np.quantile(widths, [0.08, 0.92])
    if len(pulses) < LEAST_PULSES:  # Then only a carrier with a few brief pauses is a message.
        return duty > _INVERTED_DUTY and long > _KEYED_RATIO * short
    if long < _KEYED_RATIO * short:
        is_keyed_by_position = _share_on_levels(gaps, 1) < 0.9 < _share_on_levels(gaps, 3, apart=True)
        return is_keyed_by_position and not _repeats(gaps, 2.5) and not _has_misses(np.diff(starts))
    if duty < _LEAST_DUTY or (_repeats(widths, _LEAST_CYCLES) and _repeats(gaps, _LEAST_CYCLES)):
        return False
    # Two radars on one carrier have two widths, and gaps of any length.
    return _share_on_levels(widths, 2) < 0.9 or _share_on_levels(gaps, 4) > 0.75


def _share_on_levels(lengths: Lengths, count: int, *, apart: bool = False) -> float:
    """The share of the lengths that the `count` commonest values explain. Values `apart` have none between them."""
    left, explained = np.sort(np.log(lengths)), 0
    for _ in range(count):
        if len(left):
            ends = np.searchsorted(left, left + 1.5 * _SAME)
            first = int((ends - np.arange(len(left))).argmax())
            explained += ends[first] - first
            middle = (left[first] + left[ends[first] - 1]) / 2
            left = left[np.abs(left - middle) > (2.2 if apart else 0.75) * _SAME + 1e-9]
    return explained / len(lengths)


def _repeats(lengths: Lengths, least_cycles: float) -> bool:
    logs, periods = np.log(lengths), range(1, min(int((len(lengths) + 1) / least_cycles), _LONGEST_CYCLE) + 1)
    return any(np.mean(np.abs(logs[period:] - logs[:-period]) < _SAME) > 0.9 for period in periods)


def _has_misses(intervals: Lengths) -> bool:
    """True if most intervals are the shortest, and the rest are whole multiples of it."""
    multiples = intervals / np.median(intervals)
    return bool(np.mean(multiples < 1.1) > 0.65 and (np.abs(multiples - np.round(multiples)) < 0.1).all())
