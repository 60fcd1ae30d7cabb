"""Clustering by measurements: cut one feature at a time, at gaps and at valleys of its density.

Sorting is all that it takes, so the time grows as n log n. Each feature keeps its own unit, and the carrier's unit can
follow each group's bandwidth, which no single metric for all signals allows.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from drsn_jax.analysis.emitters.descriptors import Descriptors, Indices

Sorted = Float[np.ndarray, " member"]

_WINDOWS = np.array([1 / 8, 1 / 4, 1 / 2])  # Half-widths in which density is counted, in tolerances.
_MIN_PEAK = 5
_VALLEY_DEPTH = 3  # The lower peak over the valley.
_VALLEY_SIGMAS = 4.4
_MAX_SPREAD = 2  # In tolerances.


def cluster(signals: Descriptors, group: Indices, features: Sequence[int], *, compact: bool = False) -> list[Indices]:
    """Split `group` until none of `features` has a gap or a valley.

    With `compact`, a group that is spread too widely for one emitter is also cut, at its widest inner gap.
    """
    done, pending = [], [group]
    while pending:
        group = pending.pop()
        parts = _split(signals, group, features, compact) if len(group) > 1 else []
        pending += parts
        done += [] if parts else [group]
    return done


def _split(signals: Descriptors, group: Indices, features: Sequence[int], compact: bool) -> list[Indices]:
    scaled = (signals.features[group] / signals.tolerances(group))[:, features].T
    orders = np.argsort(scaled, axis=1)
    columns = np.take_along_axis(scaled, orders, axis=1)
    for order, values in zip(orders, columns, strict=True):
        if len(cuts := np.flatnonzero(np.diff(values) > 1) + 1):
            return [np.sort(part) for part in np.split(group[order], cuts)]
    for find_cut in (_deepest_valley, _widest_gap)[: 1 + compact]:
        (merit, cut), column = max((find_cut(values), column) for column, values in enumerate(columns))
        if merit > 0:
            return [np.sort(part) for part in np.split(group[orders[column]], [cut])]
    return []


def _deepest_valley(values: Sorted) -> tuple[float, int]:
    """The share of the density that is gone in the clearest valley, or 0 if there is none; and where to cut."""
    if len(values) < 2 * _MIN_PEAK:
        return 0, 0

    def counts(places: Sorted) -> np.ndarray:
        reach = _WINDOWS[:, None]
        return np.searchsorted(values, places + reach) - np.searchsorted(values, places - reach)

    density, valleys = counts(values), counts((values[1:] + values[:-1]) / 2)
    left, right = np.maximum.accumulate(density, axis=1), np.maximum.accumulate(density[:, ::-1], axis=1)[:, ::-1]
    peaks = np.minimum(left[:, :-1], right[:, 1:])
    # The square root of a Poisson count has a standard deviation of one half.
    is_clear = (2 * (np.sqrt(peaks) - np.sqrt(valleys)) > _VALLEY_SIGMAS) & (peaks > _VALLEY_DEPTH * valleys)
    depths = np.where(is_clear, 1 - (valleys + 1) / (peaks + 1), 0).max(axis=0)
    return float(depths.max()), int(depths.argmax()) + 1


def _widest_gap(values: Sorted) -> tuple[float, int]:
    """By how much the values, less their outer tenths, spread too far; and where to cut."""
    outer = len(values) // 10
    inner = values[outer : len(values) - outer]
    return float(inner[-1] - inner[0]) - _MAX_SPREAD, outer + int(np.diff(inner).argmax()) + 1
