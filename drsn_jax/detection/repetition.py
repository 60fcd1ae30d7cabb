"""The repetition interval of a regular train of pulses."""

import numpy as np
from jaxtyping import Int

LEAST_PULSES = 4
REGULAR_SHARE = 0.8  # Of the gaps, which must be whole multiples of the interval.

_LIKE_DURATION = 1.5


def repetition_intervals(spans: Int[np.ndarray, "pulse 2"]) -> list[float | None]:
    """For each pulse's start and stop, its train's interval in samples. Pulses of like duration may form one train."""
    durations = spans[:, 1] - spans[:, 0]
    order = np.argsort(durations)
    intervals: list[float | None] = [None] * len(spans)
    for group in np.split(order, np.flatnonzero(durations[order][1:] > _LIKE_DURATION * durations[order][:-1]) + 1):
        if len(group) >= LEAST_PULSES:
            interval = _interval(np.sort(spans[group, 0]), float(np.median(durations[group])))
            for index in group:
                intervals[index] = interval
    return intervals


def _interval(starts: Int[np.ndarray, " pulse"], duration: float) -> float | None:
    """A missed pulse leaves a gap of two intervals, which still counts."""
    gaps = np.diff(starts)
    usual = max(float(np.quantile(gaps, 0.4, method="lower")), 1)
    multiples = np.round(gaps / usual)
    # Starts are known to a part of the pulse's duration.
    regular = (multiples >= 1) & (np.abs(gaps - multiples * usual) <= min(0.15 * duration + 0.01 * usual, 0.05 * usual))
    return float(gaps[regular].sum() / multiples[regular].sum()) if regular.mean() >= REGULAR_SHARE else None
