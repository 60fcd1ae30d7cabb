"""Emitters of a stream that may never end, in bounded memory."""

import collections
import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from drsn_jax.analysis.emitters.deinterleaving import Profile, deinterleave, slot_bonus
from drsn_jax.analysis.emitters.descriptors import Descriptors, arrival, features_of
from drsn_jax.analysis.emitters.emitter import Emitter, describe_emitter, timing_of, with_emitter
from drsn_jax.analysis.emitters.timing import IRREGULAR, Timing, fills_a_slot
from drsn_jax.analysis.named_signal import NamedSignal

MAX_TRACKS = 256

_HELD_SIGNALS = 2048  # Beyond so many in a channel, each track keeps an even share.
_MIN_HELD_PER_TRACK = 32
_REGROUP_GROWTH = 0.25  # The held signals are sorted anew when this share of them is new.
_MAX_RIVALS = 4


@dataclasses.dataclass
class _Track:
    """An emitter's latest signals. `first` and `forgotten` are what is kept of its earlier ones."""

    signals: list[NamedSignal]
    first: NamedSignal
    profile: Profile
    timing: Timing = IRREGULAR
    timing_error: float = 0.0
    forgotten: int = 0

    @classmethod
    def of(cls, signals: list[NamedSignal]) -> "_Track":
        descriptors, members = Descriptors.of(signals), np.arange(len(signals))
        profile = Profile.of(descriptors, members)
        return cls(signals, signals[0], profile, timing_of(signals), descriptors.timing_error(members))

    def bonus(self, signal: NamedSignal) -> float:
        starts = np.sort([arrival(each) for each in self.signals[-_MIN_HELD_PER_TRACK:]])
        is_due = fills_a_slot(np.array([arrival(signal)]), starts, self.timing, self.timing_error)[0]
        return slot_bonus(self.timing) * is_due


class EmitterTracker:
    """Gives each signal an emitter at once, from what came before it.

    A signal joins the known emitter that it resembles and that is due a pulse, or starts a new one. Now and then the
    latest signals are deinterleaved as a file's are, which parts twins and joins a hopping emitter's carriers from
    then on. Each emitter keeps the number that most of its signals had.
    """

    def __init__(self, numbers: Iterator[int] | None = None) -> None:
        self._numbers = numbers or itertools.count(1)
        self._tracks: dict[int, dict[int, _Track]] = collections.defaultdict(dict)  # By channel, then by number.
        self._new_signals: collections.Counter[int] = collections.Counter()

    def assign(self, signal: NamedSignal) -> NamedSignal:
        """The signal with its `emitter`, and that emitter's interval as far as it is known."""
        tracks = self._tracks[signal.channel]
        if (number := _best_match(tracks, signal)) is None:
            number = next(self._numbers)
            tracks[number] = _Track.of([signal])
        else:
            tracks[number].signals.append(signal)
        signal = with_emitter(signal, number, tracks[number].timing)
        self._new_signals[signal.channel] += 1
        if self._new_signals[signal.channel] > _REGROUP_GROWTH * sum(len(track.signals) for track in tracks.values()):
            self._regroup(signal.channel)
        return signal

    def emitters(self) -> list[Emitter]:
        """The emitters that are remembered: all of their signals are counted, and the latest are measured."""
        for channel in list(+self._new_signals):
            self._regroup(channel)
        tracks = {number: track for each in self._tracks.values() for number, track in each.items()}
        return [
            dataclasses.replace(
                describe_emitter(number, track.signals),
                count=track.forgotten + len(track.signals),
                start=track.first.start,
                start_s=track.first.start_s,
            )
            for number, track in sorted(tracks.items())
        ]

    def _regroup(self, channel: int) -> None:
        old, new = self._tracks[channel], {}
        held = [(signal, number) for number, track in old.items() for signal in track.signals]
        signals, numbers = zip(*sorted(held, key=lambda pair: pair[0].start), strict=True)
        heirs: dict[int, collections.Counter[int]] = collections.defaultdict(collections.Counter)
        for group in sorted(deinterleave(Descriptors.of(signals)), key=len, reverse=True):
            votes = collections.Counter(numbers[index] for index in group)
            number = next((each for each, _ in votes.most_common() if each not in new), None) or next(self._numbers)
            new[number] = _Track.of([signals[index] for index in group])
            for former, count in votes.items():
                heirs[former][number] = count
        for former, track in old.items():
            if track.forgotten:
                heir = new[heirs[former].most_common(1)[0][0]]
                heir.forgotten += track.forgotten
                heir.first = min(heir.first, track.first, key=lambda signal: signal.start)
        self._tracks[channel], self._new_signals[channel] = _trimmed(new), 0


def _best_match(tracks: dict[int, _Track], signal: NamedSignal) -> int | None:
    if not tracks:
        return None
    numbers: Sequence[int] = list(tracks)
    profiles = Profile(*map(np.array, zip(*(track.profile for track in tracks.values()), strict=True)))
    distances = profiles.distance(features_of([signal]))
    rivals = np.argsort(distances)[:_MAX_RIVALS]
    cost, number = min((distances[index] - tracks[numbers[index]].bonus(signal), numbers[index]) for index in rivals)
    return number if cost < 1 else None


def _trimmed(tracks: dict[int, _Track]) -> dict[int, _Track]:
    """Forget old signals, and whole emitters beyond `MAX_TRACKS`: those heard only once, then the longest silent."""

    def worth(number: int) -> tuple[bool, int]:
        return len(tracks[number].signals) > 1, tracks[number].signals[-1].start

    kept = {number: tracks[number] for number in sorted(tracks, key=worth)[-MAX_TRACKS:]}
    if sum(len(track.signals) for track in kept.values()) <= _HELD_SIGNALS:
        return kept
    share = max(_HELD_SIGNALS // len(kept), _MIN_HELD_PER_TRACK)
    for track in kept.values():
        track.forgotten += max(len(track.signals) - share, 0)
        del track.signals[:-share]
    return kept
