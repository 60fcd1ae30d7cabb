"""Pulse repetition intervals (PRI): finding periodic trains among arrival times, and naming a train's pattern.

A fixed or staggered train repeats exactly after one frame. Candidate frames are the peaks of the histogram of time
differences, and a sequence search confirms each (Mardia, "New techniques for the deinterleaving of repetitive
sequences", 1989). All times are in samples, sorted.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

Times = Float[np.ndarray, " pulse"]
Mask = Bool[np.ndarray, " pulse"]

MIN_PULSES = 4
MIN_JITTERED_PULSES = 8

_MAX_LAG = 32  # The most pulses, of all interleaved trains together, in one frame.
_MAX_ANCHORS = 512  # Pulses whose differences enter the histogram.
_MAX_CANDIDATES = 48
_BACKGROUND_WIDTH = 10  # A peak is compared with this many times its own width.
_SEARCH_FRAMES = 4  # On each side of a pulse.
_MIN_SUPPORT = 0.35  # The share of those frames that must hold a pulse.
_MIN_RECURRENCE, _MIN_RECURRENCE_ALONE = 0.45, 0.15  # Among other pulses, chance alignments come near the first.
_WHOLE_SHARE = 0.75  # A periodic train that holds this share of the pulses gives them all its pattern.
_MAX_STAGGER_RATIO = 1.95  # Two fixed trains with a common multiple always have gaps that differ twofold.
_MIN_GROWTH = 1.15  # In pulses, for a longer frame to replace a shorter one.
_MIN_FRAMES_AMONG_OTHERS = 5  # Among other pulses, fewer line up by chance.
_FOLDED_FRAMES = 16
_CLOCK_ERROR = 0.002  # Of an interval. Were it of a frame, jitter would pass for a stagger of many levels.
_MAX_ERROR = 0.05  # The most that a pulse may be off, in frames.
_MIN_JITTER, _MAX_JITTER = 0.005, 0.2  # Standard deviations over the mean; a uniform +-30% has 0.17.
_SHORTEST_GAP, _LONGEST_GAP = 0.6, 1.5  # Of a jittered train with no pulse missed, in mean intervals.
_MAX_SHORT_SHARE, _MIN_JITTERED_FILL = 0.1, 0.5  # Of such a train's gaps: too short, and with no pulse missed.
_FIRST_GUESS_QUANTILE = 0.4  # Of the gaps. Missed pulses lengthen some, so the median is too long.
_REFINEMENTS = 3
_PEAK_SIGMAS = 3
_BETTER_SHARE, _BETTER_SIGMAS = 0.1, 2.5  # By which a multiple of a frame must recur better to replace it.
_FULLER = 0.25  # In fill, for a wide stagger to replace a train that holds only some of its pulses.


class Timing(NamedTuple):
    """A train's pattern.

    Attributes:
        interval: The mean, with missed pulses allowed for.
        levels: A stagger's intervals, in their order, from the shortest.
        fill: The share of gaps in which no pulse was missed.
        jitter: The standard deviation of the intervals over their mean.
    """

    pattern: Literal["fixed", "staggered", "jittered", "irregular"]
    interval: float | None = None
    levels: tuple[float, ...] | None = None
    fill: float = 0.0
    jitter: float = 0.0

    @property
    def frame(self) -> float | None:
        """The time after which a fixed or staggered train repeats."""
        return sum(self.levels) if self.levels else self.interval if self.pattern == "fixed" else None


IRREGULAR = Timing("irregular")


def fit_timing(times: Times, error: float) -> Timing:
    """The pattern of one emitter's pulses. A measured gap may be wrong by `error`."""
    members, timing = find_periodic_train(times, error)
    if not timing.frame or members.mean() < _WHOLE_SHARE:
        return fit_jitter(times, error)
    # These are all one emitter's pulses, so two are enough to show a level whose others were missed.
    tolerance = _tolerance(timing.frame, _with_clock_error(error, times))
    recurs = _support(times, times, timing.frame, tolerance, 2 * _SEARCH_FRAMES)[0] > 0
    return max(timing, _periodic_timing(times[recurs], timing.frame, tolerance), key=lambda each: each.fill)


def find_periodic_train(times: Times, error: float) -> tuple[Mask, Timing]:
    """The fixed or staggered train with the shortest frame, among other pulses. The mask is empty if there is none.

    Some of a stagger's pulses may be evenly spaced, so a longer frame wins if it holds them in a plausible stagger.
    """
    best, timing = np.zeros(len(times), bool), IRREGULAR
    if len(times) < MIN_PULSES:
        return best, timing
    error = _with_clock_error(error, times)
    for frame in _candidate_frames(times, error):
        tolerance = _tolerance(frame, error)
        hits, slots = _support(times, times, frame, tolerance, _SEARCH_FRAMES)
        members = hits >= np.maximum(2, _MIN_SUPPORT * slots)
        if members.sum() < max(MIN_PULSES, _MIN_GROWTH * best.sum()):
            continue
        hits, slots = _support(times, times[members], frame, tolerance, 2 * _SEARCH_FRAMES)
        members = hits >= np.maximum(2, _MIN_SUPPORT / 2 * slots)
        is_alone, recurrence = members.mean() >= _WHOLE_SHARE, _frame_recurrence(times[members], frame, tolerance)
        if recurrence < (_MIN_RECURRENCE_ALONE if is_alone else _MIN_RECURRENCE):
            continue
        found = _periodic_timing(times[members], frame, tolerance)
        by_chance = max(_MIN_FRAMES_AMONG_OTHERS * len(found.levels or [1]), np.log2(len(times)) + 1)
        # Only a missed pulse keeps another from recurring, so a full train that seldom recurs is a jittered one.
        if recurrence < _WHOLE_SHARE * found.fill or (members.sum() < by_chance and not is_alone):
            continue
        is_narrow_stagger = found.levels and max(found.levels) < _MAX_STAGGER_RATIO * min(found.levels)
        if not best.any() or is_narrow_stagger or found.fill > timing.fill + _FULLER:
            best, timing = members, found
        if _MIN_GROWTH * best.mean() > 1:
            break
    return best, timing


def fit_jitter(times: Times, error: float) -> Timing:
    """A train whose gaps scatter about one interval, or a multiple of it where pulses were missed."""
    gaps = np.diff(times)
    if len(times) < MIN_JITTERED_PULSES:
        return IRREGULAR
    if (interval := float(np.quantile(gaps, _FIRST_GUESS_QUANTILE, method="lower"))) <= 0:
        return IRREGULAR
    for _ in range(_REFINEMENTS):
        single = gaps[(gaps > _SHORTEST_GAP * interval) & (gaps < _LONGEST_GAP * interval)]
        interval = float(single.mean())
    too_short, fill = np.mean(gaps <= _SHORTEST_GAP * interval), len(single) / len(gaps)
    if too_short > _MAX_SHORT_SHARE or fill < _MIN_JITTERED_FILL or single.std() > _MAX_JITTER * interval:
        return IRREGULAR
    multiples = np.round(gaps / interval)
    counted = (multiples >= 1) & (multiples <= 2)  # After more misses, the jitter hides how many they were.
    interval = float(gaps[counted].sum() / multiples[counted].sum())
    is_steady = single.std() < max(_MIN_JITTER * interval, _tolerance(interval, _with_clock_error(error, times)) / 2)
    return Timing("fixed" if is_steady else "jittered", interval, fill=fill, jitter=float(single.std()) / interval)


def fills_a_slot(times: Times, train: Times, timing: Timing, error: float) -> Mask:
    """Whether each of `times` falls where `train` is due a pulse and has none."""
    if timing.interval is None:
        return np.zeros(len(times), bool)
    distance = np.abs(times - train[_nearest(train, times)])
    is_free = distance > _SHORTEST_GAP * min(timing.levels or [timing.interval])
    if frame := timing.frame:
        tolerance = 2 * _tolerance(frame, error + _CLOCK_ERROR * timing.interval)
        return is_free & (_support(times, train, frame, tolerance, _SEARCH_FRAMES)[0] > 0)
    return is_free & (distance < _LONGEST_GAP * timing.interval)


def _with_clock_error(error: float, times: Times) -> float:
    return error + _CLOCK_ERROR * float(np.median(np.diff(times)))


def _tolerance(frame: float, error: float) -> float:
    return min(error, _MAX_ERROR * frame)


def _nearest(times: Times, targets: np.ndarray) -> np.ndarray:
    return np.searchsorted((times[1:] + times[:-1]) / 2, targets)


def _candidate_frames(times: Times, error: float) -> Iterator[float]:
    """The time differences that recur more often than their neighbours, from the shortest."""
    anchors = np.unique(np.linspace(0, len(times) - 2, _MAX_ANCHORS).astype(int))
    later = anchors[:, None] + np.arange(1, _MAX_LAG + 1)
    lags = np.sort((times[later % len(times)] - times[anchors, None])[later < len(times)])
    lags = lags[lags > 0]
    widths = np.minimum(error, _MAX_ERROR * lags)
    low, high = np.searchsorted(lags, lags - widths), np.searchsorted(lags, lags + widths, "right")
    counts, reach = high - low, _BACKGROUND_WIDTH * widths
    around = np.searchsorted(lags, lags + reach) - np.searchsorted(lags, lags - reach)
    background = np.maximum(around - counts, 0) / (_BACKGROUND_WIDTH - 1)
    is_peak = counts >= background + _PEAK_SIGMAS * np.sqrt(background) + MIN_PULSES - 1
    excess = np.where(is_peak, counts - background, 0)
    frames: list[float] = []
    while len(frames) < _MAX_CANDIDATES and excess.any():
        # Of equal peaks the first is taken, so a long fixed train keeps its own interval among its multiples.
        peak = int(excess.argmax())
        frames.append(float(lags[low[peak] : high[peak]].mean()))
        excess[low[low[peak]] : high[high[peak] - 1]] = 0
    for frame in sorted(frames):
        for _ in range(_REFINEMENTS):  # A window that was off the peak's centre moves onto it.
            near = lags[np.abs(lags - frame) <= _tolerance(frame, error)]
            frame = float(near.mean()) if len(near) else frame
        yield frame


def _support(times: Times, train: Times, frame: float, tolerance: float, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """For each time, how many of the `reach` frames before and after it hold a pulse of `train`, and how many could."""
    steps = np.arange(1, reach + 1)
    due = times + frame * np.concatenate([-steps, steps])[:, None]
    hits = np.abs(train[_nearest(train, due)] - due) <= tolerance
    return hits.sum(axis=0), ((due >= train[0] - tolerance) & (due <= train[-1] + tolerance)).sum(axis=0)


def _recurrence(times: Times, lag: float, tolerance: float) -> tuple[float, int]:
    """The share of pulses that have another one `lag` later, and how many had the time for it."""
    due = times[times + lag <= times[-1] + tolerance] + lag
    return float(np.sum(np.abs(times[_nearest(times, due)] - due) <= tolerance)) / max(len(due), 1), len(due)


def _frame_recurrence(times: Times, frame: float, tolerance: float) -> float:
    """The recurrence after `frame`, or 0 for one level of a stagger, whose pulses recur better after a multiple."""
    share, count = _recurrence(times, frame, tolerance) if len(times) >= MIN_PULSES else (0, 0)
    if count < max(MIN_PULSES - 1, len(times) / 2):
        return 0
    for multiple in range(2, 2 * _SEARCH_FRAMES + 1):
        better, trials = _recurrence(times, multiple * frame, tolerance)
        mean = (share + better) / 2
        sigma = np.sqrt(mean * (1 - mean) / max(trials, 1))
        if trials >= count / 2 and better - share > _BETTER_SHARE + _BETTER_SIGMAS * sigma:
            return 0
    return share


def _periodic_timing(times: Times, frame: float, tolerance: float) -> Timing:
    """Fold the busiest run of frames onto one. Each place in it where pulses gather starts a level."""
    lags = times[_nearest(times, times + frame)] - times
    frame = float(lags[np.abs(lags - frame) <= tolerance].mean())
    ends = np.searchsorted(times, times + _FOLDED_FRAMES * frame)
    first = int((ends - np.arange(len(times))).argmax())
    phases = np.sort((times[first : ends[first]] - times[first]) % frame)
    phases = np.sort((phases - phases[np.diff(phases, prepend=phases[-1] - frame).argmax()]) % frame)
    gatherings = np.split(phases, np.flatnonzero(np.diff(phases) > 2 * tolerance) + 1)
    places = [each.mean() for each in gatherings if len(each) > _MIN_SUPPORT / 2 * max(map(len, gatherings))]
    levels = np.diff(places, append=places[0] + frame)
    fill = float(np.mean(np.abs(np.diff(times)[:, None] - levels).min(axis=1) <= 2 * tolerance))
    if np.ptp(levels) <= tolerance:
        return Timing("fixed", frame / len(levels), fill=fill)
    return Timing("staggered", frame / len(levels), tuple(np.roll(levels, -int(levels.argmin())).tolist()), fill)
