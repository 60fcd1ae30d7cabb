"""One signal, one box: joining the parts of a sweep, the tones of FSK and the lines of a comb, as they were grown."""

from collections.abc import Callable, Sequence

import numpy as np

from drsn_jax.detection.box import Box, wrapped
from drsn_jax.detection.growth import BRIDGED_CYCLES, NULL_SHARE
from drsn_jax.detection.spectrogram import FRAME_SIZES, Spectrogram, resolving_band

LIKE_POWER = 3.0

_LINE_CYCLES = 8  # A box with fewer cycles of its band in its length is an unmodulated tone.
_WEAK_SNR = 3.0  # In its own band. Growth may stop anywhere in a signal that is weaker.
_MOST_HOP = 60  # In widths of the tones: no transmitter keys tones that lie farther apart.
_LEAST_TURNS = 8
_WIDEST_BLUR = 0.03  # Cycles per sample.


def groups(boxes: Sequence[Box], belong_together: Callable[[Box, Box], bool], reach: int) -> list[list[Box]]:
    """Connected components, among pairs of boxes that are no more than `reach` samples apart."""
    boxes = sorted(boxes, key=lambda box: box.start)
    group_of = {box: [box] for box in boxes}
    earlier: list[Box] = []
    for box in boxes:
        earlier = [other for other in earlier if other.stop + reach >= box.start]
        for other in earlier:
            if group_of[other] is not group_of[box] and belong_together(other, box):
                group_of[other] += (joining := group_of[box])
                group_of.update(dict.fromkeys(joining, group_of[other]))
        earlier.append(box)
    return list({id(group): group for group in group_of.values()}.values())


def are_one_signal(first: Box, second: Box, others: Sequence[Box], spectrograms: list[Spectrogram]) -> bool:
    """Edges are good to about a frame here."""
    if first.power_ratio(second) > 4 * LIKE_POWER or -first.shared_time(second) > 4 * max(
        first.duration, second.duration
    ):
        return False
    return (
        _are_fragments(first, second, others, spectrograms)
        or _are_lines_of_a_comb(first, second, others)
        or _take_turns(first, second, spectrograms)
    )


def _are_fragments(first: Box, second: Box, others: Sequence[Box], spectrograms: list[Spectrogram]) -> bool:
    """Growth stops short in a weak signal, at a bend of a sweep, at a null, and where a stronger signal crosses."""
    narrower, shorter = min(first.width, second.width), min(first.duration, second.duration)
    pause, gap = -first.shared_time(second), -first.shared_band(second)
    time_blur, band_blur = min(4 / narrower, FRAME_SIZES[-1]), min(3 / min(shorter, FRAME_SIZES[-1]), _WIDEST_BLUR)
    if gap > band_blur + NULL_SHARE * narrower:
        return False
    if gap < -0.6 * max(first.width, second.width):  # In one band.
        between = first.during(min(first.stop, second.stop), max(first.start, second.start))
        crossing = (
            other for other in others if other not in (first, second) and between.shared_band(other) > -band_blur
        )
        uncovered = pause - sum(max(between.shared_time(other), 0) for other in crossing)
        return uncovered < time_blur and first.power_ratio(second) < 2 * LIKE_POWER
    if -pause > 0.8 * max(first.duration, second.duration):  # Side by side.
        return True
    if max(box.power / (spectrograms[0].noise_density(box) * box.width) for box in (first, second)) < _WEAK_SNR:
        return pause < (shorter if gap < 0 else time_blur)
    is_end_to_end = pause > -shorter / 2 and gap < band_blur
    return pause < time_blur and (is_end_to_end or gap < 0) and first.power_ratio(second) < 2 * LIKE_POWER


def _is_line(box: Box) -> bool:
    return box.width * min(box.duration, FRAME_SIZES[-1]) < _LINE_CYCLES


def _are_lines_of_a_comb(first: Box, second: Box, others: Sequence[Box]) -> bool:
    """Lines that start and stop together, with a third at the same spacing: a periodic signal."""
    tolerance = min(3 / min(first.width, second.width), 0.35 * first.duration)

    def is_alongside(box: Box) -> bool:
        return _is_line(box) and abs(box.start - first.start) < tolerance and abs(box.stop - first.stop) < tolerance

    spacing = first.offset_of(second)
    return (
        is_alongside(first)
        and is_alongside(second)
        and any(
            abs(wrapped(other.centre - place)) < max(first.width / 2, 1.5 / FRAME_SIZES[-1]) and is_alongside(other)
            for other in others
            for place in (first.centre - spacing, second.centre + spacing)
            if other not in (first, second)
        )
    )


def _take_turns(first: Box, second: Box, spectrograms: list[Spectrogram]) -> bool:
    """True if, many times over, one is on while the other is off, as the tones of FSK are."""
    apart = abs(first.offset_of(second))
    if first.shared_time(second) < 0.4 * max(first.duration, second.duration) or first.shared_band(second) > 0:
        return False
    if apart > _MOST_HOP * max(first.width, second.width):
        return False
    spectrogram = resolving_band(spectrograms, max(apart / 1.3, min(first.width, second.width) / BRIDGED_CYCLES))
    start, stop = max(first.start, second.start), min(first.stop, second.stop)
    one, other = (spectrogram.power(box.during(start, stop)).astype(float) for box in (first, second))
    if len(one) < 2 * _LEAST_TURNS or min(one.mean(), other.mean(), one.std(), other.std()) <= 0:
        return False
    coincidence = np.mean(one * other) / (one.mean() * other.mean())  # One for strangers, and zero for perfect turns.
    correlation = (coincidence - 1) * one.mean() * other.mean() / (one.std() * other.std())
    # Envelopes that change slowly agree by chance more often, so the count is of changes and not of frames.
    turns = min(np.count_nonzero(np.diff(each > each.mean())) for each in (one, other))
    is_clear = turns >= _LEAST_TURNS and correlation < -min(4 / np.sqrt(turns), 0.85)
    return bool(is_clear and (coincidence < 0.6 or correlation < -0.3))
