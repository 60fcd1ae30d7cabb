"""From each segment's pulses to whole signals: joining them across segments and into packets, then cutting them out."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from drsn_jax.detection.artefacts import LONG_SWELL, is_birdie, share_of_band
from drsn_jax.detection.box import Box, bounding_box
from drsn_jax.detection.channeliser import Channel
from drsn_jax.detection.conditioning import Samples
from drsn_jax.detection.cutting import MARGIN_SHARE, Cut, Energy, cut_box, energy_of, isolating_channel, middle_of
from drsn_jax.detection.history import History, Segment
from drsn_jax.detection.noise_floor import is_noise_like
from drsn_jax.detection.packets import is_packet, longest_pause
from drsn_jax.detection.search import Search

LONGEST_HELD = 2**21  # Samples. Of a longer signal only the spectrum is kept, and its end is what gets cut out.

_LONGEST_PREAMBLE = 256  # Pulses. A run that is still regular after so many is a train, and is reported as it goes.
_LIKE_POWER = 4.0
_RECENT_PULSES = 16
_MOST_DRIFT = 0.02  # Cycles per sample, from one pulse of a packet to the next.
_RAW_MARGIN = 2**12


class Found(NamedTuple):
    """A signal that has ended. `raw` is the recording itself around the cut, and `band` parts it from others."""

    box: Box
    energy: Energy
    cut: Cut
    raw: Cut
    band: Channel | None


@dataclasses.dataclass(eq=False)
class _Track:
    """Pulses in one band that are not yet reported, and the energy of what has left the history, up to `measured`."""

    pulses: list[Box]
    latest: Box
    patience: float = 0
    energy: Energy | None = None
    measured: int = 0


class Tracker:
    """One channel of a stream. Places count from the stream's start, and powers are in the file's units."""

    def __init__(self, is_complex: bool, longest_held: int = LONGEST_HELD) -> None:
        self._is_complex, self._longest_held = is_complex, longest_held
        self._history = History()
        self._tracks: list[_Track] = []
        self._recent: list[Box] = []  # Every pulse and spur that a cut may have to keep clear of.
        self._strongest = 0.0

    def add(self, search: Search, raw: Samples, first: int, start: int, stop: int, is_last: bool) -> Iterator[Found]:
        """The signals that have ended, given the search of `raw`, which begins at `first`, for `[start, stop)`."""
        segment = Segment(first, start, stop, raw, search.samples, search.scale, search.floor)
        self._history.append(segment)
        tracks = [own for track in search.tracks if (own := _in_stream(track, segment))]
        self._strongest = max([self._strongest, *(pulse.power for track in tracks for pulse in track)])
        noise = search.floor.power * search.scale**2
        tracks = [track for track in tracks if not all(is_birdie(pulse, self._strongest, noise) for pulse in track)]
        tracks += self._bursts_taken_for_the_floor(segment, tracks)
        self._link(tracks, start)
        self._recent += [*(pulse for track in tracks for pulse in track), *_in_stream(search.spurs, segment)]
        ended = [each for track in self._tracks for each in self._ended(track, stop, is_last)]
        self._tracks = [track for track in self._tracks if track.pulses]
        spans = np.array([(each.start, each.stop) for each in self._recent]).reshape(-1, 2)
        for box, track in sorted(ended, key=lambda each: each[0].start):
            if not self._is_gain_step(box, is_last and box.stop == stop):
                yield self._found(box, track, spans)
        for track in self._tracks:
            self._set_aside(track, stop, spans)
        oldest = min([stop, *(max(track.pulses[0].start, track.measured) for track in self._tracks)])
        self._history.forget_before(oldest - _RAW_MARGIN - round(MARGIN_SHARE * (stop - oldest)))
        self._recent = [each for each in self._recent if each.stop > self._history.start]

    def whole(self) -> Found:
        """All that is still held, as if it were one signal."""
        box = Box(self._history.start, self._history.stop, -0.5 * self._is_complex, 0.5, np.inf)
        return self._found(box, None, np.empty((0, 2)))

    def _link(self, boxes: list[list[Box]], boundary: int) -> None:
        """Give each pulse, in order of time, to the track of its box, or else to the best match, or to a new track."""
        followed: dict[int, _Track] = {}
        live = list(self._tracks)
        pulses = ((pulse, number) for number, box in enumerate(boxes) for pulse in box)
        for pulse, number in sorted(pulses, key=lambda each: (each[0].start, -each[0].power)):
            if (track := followed.get(number)) is None or track.latest.stop > pulse.start:
                live = [each for each in live if each.latest.stop + each.patience >= pulse.start]
                track = max(live, key=lambda each: _match(each, pulse, boundary), default=None)
                if track is None or _match(track, pulse, boundary) <= 0:
                    self._tracks.append(track := _Track([], pulse))
            followed[number], track.latest = track, pulse
            if track.pulses and track.pulses[-1].stop >= pulse.start:
                pulse = bounding_box([track.pulses.pop(), pulse], circular=self._is_complex)
            track.pulses.append(pulse)
            track.patience = longest_pause(track.pulses[-_RECENT_PULSES:])
            live += [track] * (track not in live)

    def _ended(self, track: _Track, now: int, is_last: bool) -> Iterator[tuple[Box, _Track | None]]:
        """Take from the track each run of pulses that no later pulse can join."""
        pause = longest_pause(track.pulses)
        runs = [[track.pulses[0]]]
        for pulse in track.pulses[1:]:
            if pulse.start - runs[-1][-1].stop > pause:
                runs.append([])
            runs[-1].append(pulse)
        track.pulses = [] if is_last or now - runs[-1][-1].stop > pause else runs.pop()
        if len(track.pulses) > _LONGEST_PREAMBLE or (track.pulses and now - track.pulses[0].start > self._longest_held):
            if not is_packet(track.pulses):
                runs += [[pulse] for pulse in track.pulses[:-1]]
                track.pulses = track.pulses[-1:]
            elif now - track.pulses[0].start > self._longest_held:
                track.pulses = [
                    bounding_box(track.pulses, circular=self._is_complex).during(track.pulses[0].start, now)
                ]
        for run in runs:
            for box in [bounding_box(run, circular=self._is_complex)] if is_packet(run) else run:
                yield box, dataclasses.replace(track) if track.energy else None
                track.energy, track.measured = None, 0

    def _set_aside(self, track: _Track, now: int, spans: np.ndarray) -> None:
        """Measure the older half of a signal that is getting too long to hold."""
        pulse = track.pulses[0]
        start = max(pulse.start, track.measured)
        if now - start > self._longest_held and pulse.stop > (stop := start + self._longest_held // 2):
            track.energy, track.measured = self._found(pulse.during(pulse.start, stop), track, spans).energy, stop

    def _found(self, box: Box, track: _Track | None, spans: np.ndarray) -> Found:
        held = box.during(max(box.start, track.measured if track else 0, self._history.start), box.stop)
        reach = MARGIN_SHARE * held.duration + _RAW_MARGIN
        near = np.flatnonzero((spans[:, 0] < held.stop + reach) & (spans[:, 1] > held.start - reach))
        neighbours = [other for other in map(self._recent.__getitem__, near) if not _is_part_of(other, box)]
        segment, bounds = self._history.at((held.start + held.stop) // 2), (self._history.start, self._history.stop)
        cut, channel = cut_box(
            lambda start, stop: self._history.read(start, stop, segment.scale),
            bounds,
            held,
            neighbours,
            self._is_complex,
        )
        gain = float(segment.floor.gain_at((held.start + held.stop) // 2 - segment.first))
        relative = dataclasses.replace(held, power=held.power / segment.scale**2)
        energy = energy_of(cut, channel, relative, lambda at: segment.floor.at(at) * gain, segment.floor.power * gain)
        energy = Energy(energy.frequencies, energy.cumulative * segment.scale**2, energy.noise * segment.scale**2)
        first, last = max(held.start - _RAW_MARGIN, bounds[0]), min(held.stop + _RAW_MARGIN, bounds[1])
        raw = Cut(self._history.read(first, last, None), first, 1, 0.0)
        energy = track.energy.plus(energy) if track and track.energy else energy
        return Found(box, energy, middle_of(cut), raw, isolating_channel(held, neighbours, self._is_complex))

    def _bursts_taken_for_the_floor(self, segment: Segment, tracks: list[list[Box]]) -> list[list[Box]]:
        """A burst that fills the band and a segment is that segment's floor. It goes on while the floor is as high."""
        level = segment.floor.power * float(segment.floor.gain.min()) * segment.scale**2
        return [
            [track.latest.during(segment.start, segment.stop)]
            for track in self._tracks
            if track.latest.stop == segment.start
            and share_of_band(track.latest, self._is_complex) > 0.75
            and track.latest.power < 2 * level
            and not any(each[0].start == segment.start and each[0].power > track.latest.power / 2 for each in tracks)
        ]

    def _is_gain_step(self, box: Box, reaches_the_end: bool) -> bool:
        """True for noise over the whole band that is there from the stream's start or stays to its end."""
        if (
            share_of_band(box, self._is_complex) < 0.9
            or box.duration < LONG_SWELL
            or (box.start > 0) != reaches_the_end
        ):
            return False
        segment = self._history.at(box.stop - 1)
        return is_noise_like(self._history.read(max(box.start, segment.start), box.stop, segment.scale))


def _in_stream(boxes: list[Box], segment: Segment) -> list[Box]:
    """The parts that are the segment's own, in the stream's places and units."""
    spans = (
        (max(box.start + segment.first, segment.start), min(box.stop + segment.first, segment.stop)) for box in boxes
    )
    return [
        Box(start, stop, box.low, box.high, box.power * segment.scale**2, box.skirt, box.is_plain, box.is_steady)
        for box, (start, stop) in zip(boxes, spans, strict=True)
        if start < stop
    ]


def _match(track: _Track, pulse: Box, boundary: int) -> float:
    """How well a pulse continues a track, from 1 for the same band down to 0 or less for not at all."""
    last, gap = track.latest, pulse.start - track.latest.stop
    overlap = last.shared_band(pulse) / max(last.width, pulse.width)
    ratio = last.power_ratio(pulse)
    if gap == 0 and pulse.start == boundary:
        return 1 + overlap if overlap > 0 and ratio < _LIKE_POWER**3 else 0
    # Short pulses have wider bands than long ones of the same carrier.
    # A cheap oscillator also drifts by more than that, though within its own key clicks.
    is_in_band = last.shared_band(pulse) > 0.3 * min(last.width, pulse.width) - min(last.skirt, _MOST_DRIFT)
    is_next = (
        is_in_band and ratio < _LIKE_POWER and (gap > 0 or overlap > 0.6 or is_packet(track.pulses[-_RECENT_PULSES:]))
    )
    return max(overlap, 1e-3) if is_next else 0


def _is_part_of(pulse: Box, box: Box) -> bool:
    is_inside = box.start <= pulse.start and pulse.stop <= box.stop and box.shared_band(pulse) > 0.999 * pulse.width
    return (is_inside and pulse.power > box.power / 30) or (box.shared_time(pulse) > 0 and pulse.low == box.low)
