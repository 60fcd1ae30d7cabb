"""Signals that the detector sees in pieces, or not at all, and that a model with a class for noise can vouch for.

The detector needs a floor to compare with, and ends a signal at a pause. So a file that is one cut pulse has none, or
several, and slow on-off keying is a run of tones.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.detection.detect import Detection, measure
from drsn_jax.io.recording import Recording
from drsn_jax.signals.waveforms.catalogue import BURST_WAVEFORMS, PULSE_WAVEFORMS

SURE = 0.9
LEAST_KEYED_PIECES = 10

_LONGEST_PAUSE = 8  # In lengths of the longer tone beside it.
_LONGEST_CYCLE = 8
_LONGEST_CUT_PULSE = 2**17
_CODED = PULSE_WAVEFORMS.keys() - {"cw"}
_KEYED = {"ook", "ask4"}
_TONE_LIKE = {"cw", "am_dsb", "am_ssb", "unknown"}


def joined(
    recording: Recording, pulses: Sequence[NamedSignal], name: Callable[[Detection], NamedSignal], wanted: Sequence[str]
) -> list[NamedSignal]:
    """`pulses`, with each group that `name` is sure is one signal, of a `wanted` class, replaced by that signal."""
    kept = {id(pulse): pulse for pulse in pulses}
    for channel in range(recording.first_channel, recording.first_channel + recording.channels):
        own = [pulse for pulse in pulses if pulse.channel == channel]
        for pieces, start, stop, labels in (*_as_one_signal(recording, own), *_keyed_runs(own)):
            if all(id(piece) in kept for piece in pieces):
                whole = name(measure(recording, channel, start, stop))
                if whole.label in labels.intersection(wanted) and whole.confidence >= SURE:
                    for piece in pieces:
                        del kept[id(piece)]
                    kept[id(whole)] = whole
    return sorted(kept.values(), key=lambda pulse: (pulse.start, pulse.channel))


Candidate = tuple[Sequence[NamedSignal], int, int, set[str]]


def _as_one_signal(recording: Recording, pulses: Sequence[NamedSignal]) -> Iterator[Candidate]:
    start, stop = recording.in_file(0), recording.in_file(recording.length)
    passing = [pulse for pulse in pulses if pulse.stop - pulse.start < 0.9 * (stop - start)]
    if not pulses:
        yield pulses, start, stop, (_CODED | BURST_WAVEFORMS.keys()) - _TONE_LIKE
    is_named = any(pulse.label in _CODED and pulse.confidence >= SURE for pulse in passing)
    if len(passing) < len(pulses) > 1 and recording.length <= _LONGEST_CUT_PULSE and not is_named:
        yield pulses, start, stop, _CODED


def _keyed_runs(pulses: Sequence[NamedSignal]) -> Iterator[Candidate]:
    """Tones on one frequency, close together. Their lengths differ, as a message's do."""

    def follows(one: NamedSignal, other: NamedSignal) -> bool:
        longer = max(one, other, key=lambda pulse: pulse.stop - pulse.start)
        reach = (longer.stop - longer.start) * (1 if longer.label in _KEYED else _LONGEST_PAUSE)
        apart = abs((one.centre_cycles or 0) - (other.centre_cycles or 0))
        return 0 <= other.start - one.stop <= reach and apart <= (one.bandwidth_cycles or 0) + (
            other.bandwidth_cycles or 0
        )

    breaks = [index for index in range(1, len(pulses)) if not follows(pulses[index - 1], pulses[index])]
    for first, last in itertools.pairwise([0, *breaks, len(pulses)]):
        run = pulses[first:last]
        labels = [pulse.label for pulse in run]
        least = 2 if _KEYED.intersection(labels) else LEAST_KEYED_PIECES
        if len(run) >= least and np.isin(labels, [*_TONE_LIKE, *_KEYED]).mean() > 0.7:
            short, long = np.quantile([pulse.stop - pulse.start for pulse in run], [0.15, 0.85])
            if long > 1.5 * short and not _repeats(run):
                yield run, run[0].start, run[-1].stop, _KEYED


def _repeats(run: Sequence[NamedSignal]) -> bool:
    """Whether the lengths go round in a short cycle, as a radar's do and a message's do not."""
    sizes = np.log([pulse.stop - pulse.start for pulse in run])
    periods = range(1, min(len(run) // 3, _LONGEST_CYCLE) + 1)
    return any(np.mean(np.abs(sizes[period:] - sizes[:-period]) < 0.2) > 0.9 for period in periods)
