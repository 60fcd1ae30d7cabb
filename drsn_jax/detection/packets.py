"""Telling the pulses of one on-off keyed packet from those of a radar's train, by their timing alone."""

import itertools
import math
import statistics
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from drsn_jax.detection.box import Box

_LEAST_PULSES = 6
_PAUSE_WIDTHS, _PAUSE_PERIODS = 20, 8  # The longest pause inside a packet, in its usual pulses and periods.
_LONGEST_WAIT = 2**19  # Samples.
_MOST_KEYED_CYCLES = 150  # Of its band, in a pulse. A cheap oscillator chirps, so this leaves it some room.
_KEYED_SHARE = 0.4
_LONGEST_CYCLE = 8  # Pulses, in a radar's pattern.
_LEAST_CYCLES = 8  # A short message may repeat a pattern of widths by chance.
_LEAST_DUTY, _INVERTED_DUTY = 0.15, 0.75
_GAP_LEVELS = 4
_RUN_LENGTH_DUTY = 0.33  # A message of many widths is on for about half of its time.
_LONG_DUTY = 0.3  # A message's long pulses fill this much of the time until the next, and a radar's less.
_KEYED_RATIO = 1.4  # Of a message's long pulses to its short ones, at least.
_LEAST_POSITIONS, _LONGEST_POSITION = 9, 16  # Intervals in a message, and their usual length in pulses.
_ODD_SHARE = 0.05  # Of the widths at each extreme, which may be fragments or collisions.
_LEAST_SYMBOL_SHARE = 0.08  # Of a message, for its rarer symbol.
_MOST, _NEARLY_ALL = 0.75, 0.9
_EXACT = 0.04  # A transmitter's clock keeps each of a message's intervals within this share.
_SAME = 0.15  # Lengths within this share of each other are one value.

Lengths = Float[np.ndarray, " pulse"]


def _may_be_keyed(pulse: Box) -> bool:
    """True unless the pulse is modulated, and so a signal by itself."""
    return pulse.is_plain or pulse.width * pulse.duration < _MOST_KEYED_CYCLES


def longest_pause(pulses: Sequence[Box]) -> float:
    """How long after these pulses another may come and still belong to their packet."""
    keyed = [pulse for pulse in pulses if _may_be_keyed(pulse)]
    if not keyed:
        return 0
    periods = [later.start - pulse.start for pulse, later in itertools.pairwise(keyed)]
    by_period = _PAUSE_PERIODS * statistics.median(periods) if len(keyed) >= _LEAST_PULSES else math.inf
    return min(_PAUSE_WIDTHS * statistics.median(pulse.duration for pulse in keyed), by_period, _LONGEST_WAIT)


def _are_keyed(pulses: Sequence[Box]) -> bool:
    """True if enough of the time goes to pulses that may be keyed."""
    keyed = sum(pulse.duration for pulse in pulses if _may_be_keyed(pulse))
    return keyed > _KEYED_SHARE * sum(pulse.duration for pulse in pulses)


def is_packet(pulses: Sequence[Box]) -> bool:
    """True if the widths and gaps of a run of pulses carry a message.

    A radar's go round in a short cycle, or its pulses are alike and its gaps are jittered or stretched by a miss.
    """
    if len(pulses) < 2 or not _are_keyed(pulses):
        return False
    starts, stops = np.array([(pulse.start, pulse.stop) for pulse in pulses], float).T
    widths, gaps = stops - starts, np.maximum(starts[1:] - stops[:-1], 1)
    duty = widths.sum() / (stops[-1] - starts[0])
    odd = math.ceil(_ODD_SHARE * len(widths)) if len(widths) >= _LEAST_PULSES else 0
    short, long = np.sort(widths)[[odd, -1 - odd]]
    if len(pulses) < _LEAST_PULSES:  # Then only a carrier with a few brief pauses is a message.
        return duty > _INVERTED_DUTY and long > _KEYED_RATIO * short
    if long < _KEYED_RATIO * short:
        return _is_keyed_by_position(np.diff(starts).astype(float), float(long)) and not _repeats(gaps, 2.5)
    if _repeats(widths, _LEAST_CYCLES) and _repeats(gaps, _LEAST_CYCLES):
        return False
    usual = float(np.median(widths))
    if long < _KEYED_RATIO * usual and not _is_one_level(widths[widths < usual / _KEYED_RATIO], len(widths)):
        return False  # Repeats of one pulse or burst, some of which were cut short.
    # Radars on one carrier have several widths too, but they are seldom on, and their gaps have any length.
    levels = min(max(len(gaps) // 3, 2), _GAP_LEVELS)
    has_gap_levels = _share_on_levels(gaps, levels) > _MOST
    if has_gap_levels and np.mean([pulse.is_plain for pulse in pulses]) > _MOST:
        return bool(duty > _LEAST_DUTY)
    is_long = widths > long / _KEYED_RATIO
    long_duty = np.median(widths[is_long] / (widths + np.append(gaps, gaps[-1]))[is_long])
    if _share_on_levels(widths, 2) < _NEARLY_ALL:
        return bool(duty > _RUN_LENGTH_DUTY and long_duty > _LONG_DUTY)
    return bool(has_gap_levels and duty > _LEAST_DUTY and long_duty > _LONG_DUTY)


def _is_one_level(lengths: Lengths, among: int) -> bool:
    """True if the lengths are many and alike enough to stand for a symbol."""
    return len(lengths) >= max(2, _LEAST_SYMBOL_SHARE * among) and _share_on_levels(lengths, 1) > _MOST


def _is_keyed_by_position(intervals: Lengths, width: float) -> bool:
    """True if intervals take a few exact values. Jitter spreads them, and misses make rare multiples of one."""
    first, two, three = (_share_on_levels(intervals, count, _EXACT) for count in (1, 2, 3))
    has_two_values = two - first > max(_LEAST_SYMBOL_SHARE, 1.5 / len(intervals))
    is_enough = len(intervals) >= _LEAST_POSITIONS and np.median(intervals) < _LONGEST_POSITION * width
    return bool(is_enough and has_two_values and three > _NEARLY_ALL and not _has_misses(intervals))


def _share_on_levels(lengths: Lengths, count: int, spread: float = 1.5 * _SAME) -> float:
    """The share of the lengths that the `count` commonest values explain, each of which may `spread` by a share."""
    left, explained = np.sort(np.log(lengths)), 0
    for _ in range(count):
        if len(left):
            ends = np.searchsorted(left, left + spread)
            first = int((ends - np.arange(len(left))).argmax())
            explained += ends[first] - first
            middle = (left[first] + left[ends[first] - 1]) / 2
            left = left[np.abs(left - middle) > spread / 2 + 1e-9]
    return explained / len(lengths)


def _repeats(lengths: Lengths, least_cycles: float) -> bool:
    logs, periods = np.log(lengths), range(1, min(int((len(lengths) + 1) / least_cycles), _LONGEST_CYCLE) + 1)
    return any(np.mean(np.abs(logs[period:] - logs[:-period]) < _SAME) > _NEARLY_ALL for period in periods)


def _has_misses(intervals: Lengths) -> bool:
    """True if most intervals are the shortest, and the rest are whole multiples of it."""
    multiples = intervals / np.median(intervals)
    return bool(np.mean(multiples < 1.1) > 0.65 and (np.abs(multiples - np.round(multiples)) < 0.1).all())
