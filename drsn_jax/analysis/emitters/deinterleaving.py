"""Sorting one channel's signals into emitters.

Measurements propose and timing decides. Signals are clustered by duration and carrier, which are measured best, and
each cluster is searched for pulse trains. What forms no complete train is searched again with the carrier left out,
which finds emitters that hop. Strays then fill the trains' empty slots, and the rest are irregular emitters.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from drsn_jax.analysis.emitters.clustering import cluster
from drsn_jax.analysis.emitters.descriptors import BANDWIDTH, CARRIER, DURATION, LEVEL, Descriptors, Indices
from drsn_jax.analysis.emitters.jittered_pair import split_jittered_pair
from drsn_jax.analysis.emitters.timing import (
    MIN_JITTERED_PULSES,
    MIN_PULSES,
    Timing,
    fills_a_slot,
    find_periodic_train,
    fit_jitter,
    fit_timing,
)

_SHAPE = (DURATION, BANDWIDTH)
_MAX_TRAINS = 8  # In one cluster.
_COMPLETE_FILL = 0.7  # A train with more gaps may be one carrier of an emitter that hops.
_MINOR_SHARE = 0.2  # A smaller part of a group is taken for errors of measurement.
_MAJOR_SHARE = 0.75  # A train with this share of a cluster's pulses, or of another train's, explains them.
_WHOLE_SHARE = 0.9  # One with this share leaves nothing else to look for.
_SAME_INTERVAL = 0.02
_HOPPED_SHARE = 0.4  # Of an emitter's pulses that are off its usual carrier. Two carriers give a half.
_MIN_HOPPING_FILL, _MIN_FILL_GAIN = 0.5, 0.15  # For a train that hops to replace the trains of its single carriers.
# What a split by measurement or label must explain, against timing alone: less where that is in doubt, and else more.
_DOUBTFUL_MARGIN, _SURE_MARGIN = 0.85, 1.05
_PERIODIC_SLOT_BONUS, _JITTERED_SLOT_BONUS = 3.0, 0.3
_MINOR_BONUS = 1.0  # More, for a signal that has few like it to form an emitter with.
_REACH_FRAMES = 4  # How far beyond a train's ends a pulse, or a train on another carrier, may continue it.
_LEVEL_WEIGHT = 0.25  # Antennas turn and paths fade, so level says less than the other features.


class Train(NamedTuple):
    members: Indices
    timing: Timing


class Profile(NamedTuple):
    """An emitter's typical features, and the weight of a difference in each."""

    centre: Float[np.ndarray, "*emitter 4"]
    weights: Float[np.ndarray, "*emitter 4"]

    @classmethod
    def of(cls, signals: Descriptors, members: Indices) -> "Profile":
        weights = np.array([1, 1, not hops(signals, members), _LEVEL_WEIGHT]) / signals.tolerances(members)
        return cls(np.median(signals.features[members], axis=0), weights)

    def distance(self, features: Float[np.ndarray, "*signal 4"]) -> np.ndarray:
        """In tolerances: below one, the signal could be this emitter's."""
        return np.linalg.norm((features - self.centre) * self.weights, axis=-1)


def hops(signals: Descriptors, members: Indices) -> bool:
    """Whether an emitter changes its carrier."""
    carriers = signals.features[members, CARRIER]
    is_off = np.abs(carriers - np.median(carriers)) > signals.tolerances(members)[CARRIER] / 2
    return bool(is_off.mean() > _HOPPED_SHARE)


def slot_bonus(timing: Timing) -> float:
    """How many more tolerances off a signal may be if it arrives when it is due. Jitter leaves wide slots."""
    return _PERIODIC_SLOT_BONUS if timing.frame else _JITTERED_SLOT_BONUS


def deinterleave(signals: Descriptors) -> list[Indices]:
    """The signals of each emitter. Every signal is in exactly one group."""
    everything = np.arange(len(signals.starts))
    clusters = cluster(signals, everything, (DURATION, CARRIER))
    trains = [train for group in clusters for train in _trains_in(signals, group)]
    # A train that hops within one cluster may have more carriers outside it, however complete it looks.
    settled = [train for train in trains if _is_complete(train) and not hops(signals, train.members)]
    for features, compact in ((_SHAPE, False), ((*_SHAPE, LEVEL), True), ((DURATION,), False)):
        trains = _with_hopping_trains(signals, trains, settled, features, compact=compact)
        settled = list(filter(_is_complete, trains))
    trains = list(_join_carriers(signals, trains))
    owners = _owners(len(everything), [train.members for train in trains])
    _adopt_strays(signals, trains, owners, clusters)
    strays = np.flatnonzero(owners < 0)
    return [*groups_by(owners[owners >= 0], everything[owners >= 0]), *_irregular_emitters(signals, strays)]


def groups_by(keys: np.ndarray, indices: Indices) -> list[Indices]:
    order = np.argsort(keys, kind="stable")
    return np.split(indices[order], np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def _owners(count: int, groups: Sequence[Indices]) -> np.ndarray:
    """For each signal, the number of its group, or -1."""
    owners = np.full(count, -1)
    for number, group in enumerate(groups):
        owners[group] = number
    return owners


def _trains_in(signals: Descriptors, group: Indices) -> list[Train]:
    """The trains in a cluster. Bandwidth, level and label divide it where that explains the timing better."""
    if len(group) < MIN_PULSES:
        return []
    best = _split_by_timing(signals, group)
    if len(best) == 1 and best[0].timing.pattern != "staggered" and len(best[0].members) > _WHOLE_SHARE * len(group):
        return best
    # Timing alone takes two radars with one interval for a stagger, and swaps jittered ones where they cross.
    is_doubtful = any(train.timing.pattern != "fixed" for train in best)
    named = group[signals.kinds[group] > 0]
    by_measurement = [cluster(signals, group, features) for features in ((*_SHAPE, CARRIER), (LEVEL,))]
    for parts in (*by_measurement, groups_by(signals.kinds[named], named)):
        if len(parts) > 1:
            trains = [train for part in parts for train in _split_by_timing(signals, part)]
            is_simple = len(trains) == max(len(best), 2) and not any(train.timing.levels for train in trains)
            margin = _DOUBTFUL_MARGIN if is_doubtful and is_simple else _SURE_MARGIN
            if _interleave(trains) and _explained(trains) >= margin * _explained(best):
                best, is_doubtful = trains, False
    return best


def _explained(trains: Sequence[Train]) -> float:
    return sum(len(train.members) * train.timing.fill for train in trains)


def _interleave(trains: Sequence[Train]) -> bool:
    """Whether several trains run at once. Trains that take turns are one emitter's modes, or its antenna's lobes."""
    if len(trains) < 2:
        return False
    sizes = [len(train.members) for train in trains]
    owners = np.repeat(np.arange(len(trains)), sizes)[np.argsort(np.concatenate([train.members for train in trains]))]
    return bool(np.count_nonzero(np.diff(owners)) > (sum(sizes) - max(sizes)) / 2)


def _split_by_timing(signals: Descriptors, group: Indices) -> list[Train]:
    """Take out periodic trains one by one. What is left may be a jittered one, or two."""
    if len(group) < MIN_PULSES:
        return []
    error, rest = signals.timing_error(group), group
    trains: list[Train] = []
    while len(rest) >= MIN_PULSES and len(trains) < _MAX_TRAINS:
        is_periodic, timing = find_periodic_train(signals.starts[rest], error)
        periodic, jittered = Train(rest[is_periodic], timing), _jittered_train(signals, rest, error)
        train = jittered if _explained([periodic]) < _MAJOR_SHARE * _explained([jittered]) else periodic
        if not len(train.members):
            break
        trains.append(train)
        rest = np.setdiff1d(rest, train.members, assume_unique=True)
    usual = signals.of_usual_duration(rest) if len(rest) else rest
    if (is_first := split_jittered_pair(signals.starts[usual])) is not None:
        trains += [Train(part, fit_jitter(signals.starts[part], error)) for part in (usual[is_first], usual[~is_first])]
        rest = np.setdiff1d(rest, usual, assume_unique=True)
    if len(trains) > 1 and not _interleave(trains):
        main = max(trains, key=lambda train: len(train.members))
        return [Train(np.setdiff1d(group, rest), main.timing)]
    return trains


def _jittered_train(signals: Descriptors, group: Indices, error: float) -> Train:
    """All of `group` or, since strays between its pulses hide a jittered train, those of the usual duration."""
    if not (timing := fit_jitter(signals.starts[group], error)).interval:
        group = signals.of_usual_duration(group)
        timing = fit_jitter(signals.starts[group], error)
    return Train(group, timing)


def _is_complete(train: Train) -> bool:
    return train.timing.fill >= _COMPLETE_FILL and len(train.members) >= MIN_JITTERED_PULSES


def _with_hopping_trains(
    signals: Descriptors, trains: list[Train], settled: list[Train], features: Sequence[int], *, compact: bool
) -> list[Train]:
    """Search what is in no `settled` train again, clustered by `features` alone. A fuller train replaces its parts."""
    count = len(signals.starts)
    loose = np.flatnonzero(_owners(count, [train.members for train in settled]) < 0)
    fills, is_taken = np.zeros(count), np.zeros(count, bool)
    for train in trains:
        fills[train.members] = train.timing.fill
    found = []
    for group in cluster(signals, loose, features, compact=compact):
        for train in _trains_in(signals, group):
            is_sure = len(train.members) >= MIN_JITTERED_PULSES or _is_short_hopper(signals, train, group)
            if is_sure and train.timing.fill > max(_MIN_HOPPING_FILL, fills[train.members].mean() + _MIN_FILL_GAIN):
                found.append(train)
                is_taken[train.members] = True
    kept = [train for train in trains if 2 * is_taken[train.members].sum() < len(train.members)]
    return [*found, *(Train(members[~is_taken[members]], timing) for members, timing in kept)]


def _is_short_hopper(signals: Descriptors, train: Train, group: Indices) -> bool:
    """Whether a few evenly spaced pulses are one emitter's.

    Among many unrelated signals they may be so by chance, and on few carriers they may be radars that take turns.
    """
    carriers = len(cluster(signals, train.members, (CARRIER,)))
    return len(train.members) >= _MAJOR_SHARE * len(group) and 2 * carriers > len(train.members)


def _join_carriers(signals: Descriptors, trains: list[Train]) -> Iterator[Train]:
    """Join complete trains of one shape and interval that are one emitter stepping through its carriers.

    It may stay on each for a while, or visit three or more in turn. Two trains that alternate are taken for two radars.
    """
    by_first = {int(train.members[len(train.members) // 2]): train for train in trains}
    for group in cluster(signals, np.array(sorted(by_first), int), (*_SHAPE, LEVEL)):
        alike = sorted((by_first[first] for first in group), key=lambda train: train.timing.interval or 0)
        steps = np.diff(np.log([train.timing.interval or 1 for train in alike]))
        for first, last in itertools.pairwise([0, *np.flatnonzero(steps > _SAME_INTERVAL) + 1, len(alike)]):
            yield from _joined(signals, alike[first:last])


def _joined(signals: Descriptors, parts: list[Train]) -> list[Train]:
    if len(parts) < 2:
        return parts
    members = np.sort(np.concatenate([part.members for part in parts]))
    timing = fit_timing(signals.starts[members], signals.timing_error(members))
    if _interleave(parts):
        is_one = len(parts) > 2 and timing.pattern == "fixed"
    else:
        switches = np.flatnonzero(np.diff(_owners(len(signals.starts), [part.members for part in parts])[members]))
        is_one = bool(np.median(np.diff(signals.starts[members])[switches]) < _REACH_FRAMES * (timing.interval or 0))
    return [Train(members, timing)] if is_one else parts


def _adopt_strays(signals: Descriptors, trains: list[Train], owners: np.ndarray, clusters: list[Indices]) -> None:
    """Give a signal that is in no train to one whose empty slot it fills, or that holds nearly all of its cluster."""
    is_minor = np.zeros(len(owners), bool)
    for group in clusters:
        is_minor[group] = np.mean(owners[group] < 0) < _MINOR_SHARE or len(group) < MIN_PULSES
    strays = np.flatnonzero(owners < 0)
    times, costs = signals.starts[strays], np.ones(len(strays))
    for number, (members, timing) in enumerate(trains):
        own, reach = signals.starts[members], _REACH_FRAMES * (timing.frame or timing.interval or 0)
        near = np.arange(*np.searchsorted(times, [own[0] - reach, own[-1] + reach]))
        # Where two pulses collided, the signal starts with one of them and stops with the other.
        by_stop = times[near] + signals.durations[strays[near]] - np.median(signals.durations[members])
        error = signals.timing_error(members)
        is_due = fills_a_slot(times[near], own, timing, error) | fills_a_slot(by_stop, own, timing, error)
        bonus = is_due * slot_bonus(timing) + np.where(is_minor[strays[near]], is_due * _MINOR_BONUS, is_due - 1)
        cost = Profile.of(signals, members).distance(signals.features[strays[near]]) - bonus
        better = cost < costs[near]
        costs[near[better]], owners[strays[near[better]]] = cost[better], number


def _irregular_emitters(signals: Descriptors, strays: Indices) -> Iterator[Indices]:
    """Signals with no rhythm belong together if they are alike, and not surely of different families."""
    for group in cluster(signals, strays, (*_SHAPE, CARRIER, LEVEL), compact=True) if len(strays) else ():
        families = signals.families[group]
        tally = np.bincount(families, minlength=2)
        tally[0] = 0
        is_major = tally >= max(_MINOR_SHARE * len(group), 1)
        yield from groups_by(np.where(is_major[families], families, tally.argmax()), group)
