"""Stretches of a recording that hold a signal, and joining those that belong together."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from drsn_jax.detection.measurement import Band
from drsn_jax.detection.scan import STEADY_RISE

_LEAST_GAP = 48
_LEAST_GAP_EVIDENCE = 30  # In nats. A dip in a weak signal that is less clear than this does not end it.
_DRIFT = 0.01  # In cycles per sample: how far a steady signal may move from block to block.
_BURST_RISE = 2.0  # A burst this much stronger than a steady band shows that the band is only a receiver's noise.


class Span(NamedTuple):
    """A `steady` signal lasted a whole block, and so was found in the floor's spectrum, not by coming and going."""

    start: int
    stop: int
    band: Band
    steady: bool = False

    def moved(self, samples: int) -> "Span":
        return self._replace(start=self.start + samples, stop=self.stop + samples)


class Step(NamedTuple):
    """A sudden change in the power of the whole band."""

    place: int
    before: float
    after: float


def between_steps(steps: Sequence[Step], low: float, high: float) -> Iterator[Span]:
    """A floor that jumps up and drops back in a later block is a long, wide burst."""
    for rise, drop in itertools.pairwise(sorted(steps)):
        if rise.after > rise.before and drop.after < drop.before:
            band = Band(low, high, rise.after - rise.before, rise.before, rise.before, rise.before)
            yield Span(rise.place, drop.place, band, steady=True)


def settled(spans: Sequence[Span]) -> list[Span]:
    """Join what the blocks saw, and decide whether a steady band is a signal or the noise under one."""
    transients = _joined([span for span in spans if not span.steady])
    kept = []
    for steady in _joined_by_band([span for span in spans if span.steady]):
        inside = {span for span in transients if _overlap(span, steady)}
        if not any(span.band.power > _BURST_RISE * steady.band.power for span in inside):
            # They are its own fading or keying, or its ends, in blocks that it only partly fills.
            transients = [span for span in transients if span not in inside]
            kept += _joined([steady, *inside])
        elif ends := {span for span in inside if span.start < steady.start or span.stop > steady.stop}:
            transients = [span for span in transients if span not in ends]
            kept += _joined([steady, *ends])
    return [*transients, *_joined_by_band(kept)]


def _overlap(span: Span, steady: Span) -> bool:
    """Whether `span` lies mostly on the spectrum of `steady`, while that lasts."""
    in_time = span.start <= steady.stop and steady.start <= span.stop
    shared = min(span.band.high, steady.band.high) - max(span.band.low, steady.band.low)
    on_skirt = span.band.floor_level > STEADY_RISE * steady.band.floor_level
    return in_time and (on_skirt or shared > (span.band.high - span.band.low) / 3)


def _joined_by_band(spans: Sequence[Span]) -> list[Span]:
    """Steady signals on separate frequencies stay separate."""
    groups: list[list[Span]] = []
    top = -math.inf
    for span in sorted(spans, key=lambda span: span.band.low):
        if span.band.low > top + _DRIFT:
            groups.append([])
        groups[-1].append(span)
        top = max(top, span.band.high)
    return [span for group in groups for span in _joined(group)]


def _joined(spans: Sequence[Span]) -> list[Span]:
    """Merge spans that touch. The longest part of each lends its measurements."""
    return [
        max(group, key=lambda span: span.stop - span.start)._replace(
            start=group[0].start, stop=max(span.stop for span in group)
        )
        for group in touching(spans)
    ]


def touching(spans: Sequence[Span]) -> list[list[Span]]:
    groups: list[list[Span]] = []
    last = None
    for span in sorted(spans):
        if last and span.start - last.stop < max(_LEAST_GAP, min(_unclear_gap(last), _unclear_gap(span))):
            groups[-1].append(span)
        else:
            groups.append([span])
        last = span if last is None or span.stop > last.stop else last
    return groups


def _unclear_gap(span: Span) -> float:
    """The longest pause that noise could fake in this signal."""
    band = span.band
    ways_to_listen = (band.high - band.low, band.power / band.noise_in_band), (0.5, band.power / band.noise_power)
    evidence_per_sample = max(width * (math.log1p(snr) - snr / (1 + snr)) for width, snr in ways_to_listen)
    return min(_LEAST_GAP_EVIDENCE / (evidence_per_sample + 1e-12), 2 * (span.stop - span.start))
