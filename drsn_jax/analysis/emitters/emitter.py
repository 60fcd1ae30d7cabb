"""Giving each signal its emitter, and describing the emitters."""

import collections
import dataclasses
import statistics
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from drsn_jax.analysis.emitters.deinterleaving import deinterleave, hops
from drsn_jax.analysis.emitters.descriptors import Descriptors
from drsn_jax.analysis.emitters.pooling import pool_labels
from drsn_jax.analysis.emitters.timing import IRREGULAR, MIN_PULSES, Timing, fit_timing
from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.errors import InputError
from drsn_jax.signals.taxonomy import FAMILY_OF

_MEASURED = ("duration_s", "snr_db", "centre_cycles", "centre_frequency_hz", "bandwidth_cycles", "bandwidth_hz")
_FITTED = (
    *("symbol_rate_cycles", "symbol_rate_hz", "tone_spacing_cycles", "tone_spacing_hz"),
    *("chirp_rate_cycles", "chirp_rate_hz_per_s", "chips", "explained"),
)


@dataclasses.dataclass(frozen=True)
class Emitter:
    """One transmitter. Fields that a `NamedSignal` also has are the medians over its signals.

    Attributes:
        label, confidence: From the evidence of all of its signals.
        pattern: `fixed`, `staggered`, `jittered` or `irregular`.
        repetition_interval: The mean, in samples, with missed pulses allowed for. None if irregular.
        intervals: A stagger's levels, in samples and in their order, from the shortest.
        hops: Whether it changes its carrier.
        start, stop: Of its first and its last signal.
        duration: Of one signal, in samples.
    """

    emitter: int
    label: str
    confidence: float
    family: str | None
    count: int
    pattern: str
    repetition_interval: float | None
    repetition_interval_s: float | None
    intervals: tuple[float, ...] | None
    intervals_s: tuple[float, ...] | None
    hops: bool
    channel: int
    start: int
    stop: int
    start_s: float | None
    duration: int
    duration_s: float | None
    snr_db: float
    centre_cycles: float
    centre_frequency_hz: float | None
    bandwidth_cycles: float
    bandwidth_hz: float | None
    symbol_rate_cycles: float | None
    symbol_rate_hz: float | None
    tone_spacing_cycles: float | None
    tone_spacing_hz: float | None
    chirp_rate_cycles: float | None
    chirp_rate_hz_per_s: float | None
    chips: int | None
    explained: float | None
    file: str | None


def assign_emitters(signals: Iterable[NamedSignal], first_number: int = 1) -> list[NamedSignal]:
    """The signals, in the same order, with `emitter` and their emitter's repetition interval filled in.

    Emitters are numbered in order of appearance. Each file and each channel has its own.
    """
    signals = list(signals)
    groups = [
        [places[index] for index in group]
        for places in _places_by(signals, lambda signal: (signal.file, signal.channel))
        for group in deinterleave(Descriptors.of([signals[place] for place in places]))
    ]
    for number, places in enumerate(sorted(groups, key=min), first_number):
        timing = timing_of([signals[place] for place in places])
        for place in places:
            signals[place] = with_emitter(signals[place], number, timing)
    return signals


def describe_emitters(signals: Iterable[NamedSignal]) -> list[Emitter]:
    """An `Emitter` for each transmitter among the signals that `classify` found, in order of their numbers."""
    signals = list(signals)
    if any(signal.emitter is None for signal in signals):
        signals = assign_emitters(signals)
    groups = _places_by(signals, lambda signal: (signal.file, signal.emitter))
    found = (describe_emitter(signals[places[0]].emitter or 0, [signals[at] for at in places]) for places in groups)
    return sorted(found, key=lambda emitter: emitter.emitter)


def timing_of(signals: Sequence[NamedSignal]) -> Timing:
    """The pattern of one emitter's signals, given in order of time."""
    if len(signals) < MIN_PULSES:
        return IRREGULAR
    descriptors = Descriptors.of(signals)
    return fit_timing(descriptors.starts, descriptors.timing_error(np.arange(len(signals))))


def with_emitter(signal: NamedSignal, number: int, timing: Timing) -> NamedSignal:
    interval = timing.interval
    return dataclasses.replace(
        signal, emitter=number, repetition_interval=interval, repetition_interval_s=_seconds(interval, signal)
    )


def _places_by(signals: Sequence[NamedSignal], key: Callable[[NamedSignal], Hashable]) -> list[list[int]]:
    """The places in `signals` that share a key, each list in order of time."""
    if any(signal.centre_cycles is None for signal in signals):
        raise InputError("Cut pulses have no times or carriers to tell emitters by; classify a whole recording.")
    places = collections.defaultdict(list)
    for place in sorted(range(len(signals)), key=lambda place: signals[place].start):
        places[key(signals[place])].append(place)
    return list(places.values())


def _seconds(samples: float | None, signal: NamedSignal) -> float | None:
    return samples and signal.duration_s and samples * signal.duration_s / (signal.stop - signal.start)


def describe_emitter(number: int, signals: Sequence[NamedSignal]) -> Emitter:
    """Sum up one emitter's signals, given in order of time."""
    first, timing, (label, confidence) = signals[0], timing_of(signals), pool_labels(signals)
    sample_s = _seconds(1, first)
    # A rate means something only under the name that it was fitted for.
    named = [signal for signal in signals if label in (signal.label, signal.family)]

    def median(name: str, among: Sequence[NamedSignal]) -> Any:
        values = [value for signal in among if (value := getattr(signal, name)) is not None]
        return statistics.median_low(values) if values else None

    return Emitter(
        emitter=number,
        label=label,
        confidence=confidence,
        family=FAMILY_OF.get(label),
        count=len(signals),
        pattern=timing.pattern,
        repetition_interval=timing.interval,
        repetition_interval_s=_seconds(timing.interval, first),
        intervals=timing.levels,
        intervals_s=tuple(level * sample_s for level in timing.levels) if timing.levels and sample_s else None,
        hops=len(signals) >= MIN_PULSES and hops(Descriptors.of(signals), np.arange(len(signals))),
        channel=first.channel,
        start=first.start,
        stop=max(signal.stop for signal in signals),
        start_s=first.start_s,
        duration=statistics.median_low(signal.stop - signal.start for signal in signals),
        file=first.file,
        **{name: median(name, signals) for name in _MEASURED},
        **{name: median(name, named) for name in _FITTED},
    )
