"""From a tile that passed the energy test to the box around its signal.

Signals are taken from the densest down. Each grows in frequency and time by turns, to where it has fallen well below
its own level, and is then erased with its skirts. So a strong signal's leakage cannot join it to a weak neighbour.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from drsn_jax.detection.box import Box, BoxIndex
from drsn_jax.detection.cfar import Hits
from drsn_jax.detection.masking import erase, reach_of
from drsn_jax.detection.spectrogram import Spectrogram, edge_blur, resolving_band, resolving_span

# A pause does not end a box if it is shorter than this many cycles of the band, and samples: keying makes such pauses.
_BRIDGED_CYCLES, _LONGEST_BRIDGE = 12, 1024

NULL_SHARE = 0.1  # A dip in a spectrum that is narrower than this share of its sides is a null, and no guard band.
_EDGE_SHARE = 1 / 16  # Of a strong signal's density, where its box ends.
_CLEAR_NATS = 7.0  # The evidence against a signal that ends its growth.
_MOST_TURNS = 12
_CELL_DOF = 0.5  # Independent values in a cell: neighbours under a Hann window are correlated.


def grow_boxes(spectrograms: list[Spectrogram], hits: Hits, length: int) -> list[Box]:
    """A box for every hit that no other box explains. `length` is the segment's. The spectrograms end as they were."""
    boxes: list[Box] = []
    originals = []
    for found_in, tile in hits:
        box = _with_power(spectrograms, _grown(spectrograms, found_in, tile, length))
        hits.discard(box)
        originals += [(cells := each.cells[reach_of(each, box)], cells.copy()) for each in spectrograms]
        boxes.append(dataclasses.replace(box, skirt=erase(spectrograms, box)))
    for cells, original in reversed(originals):
        cells[:] = original
    # Erasing a skirt also turns down what stands on it, so power is measured again.
    index, order = BoxIndex(boxes), np.arange(len(boxes))
    return [
        _with_power(spectrograms, box, index.where((order < place) & index.on_with(box, edge_blur(box))))
        for place, box in enumerate(boxes)
    ]


def _with_power(spectrograms: list[Spectrogram], box: Box, others: Sequence[Box] = ()) -> Box:
    """The power in the box, without the cells of `others`."""
    near = [other for other in others if box.shared_band(other) > -box.width]
    # A neighbour leaks in across frequency in short frames, and across time in long ones.
    views = [resolving_band(spectrograms, box.width), *([resolving_span(spectrograms, box.duration)] if near else [])]
    return dataclasses.replace(box, power=max(min(each.mean_power(box, near) for each in views), box.power, 1e-30))


def decision_level(snr: float) -> float:
    """The power, over the noise's, at which a Gaussian sample is as likely with a signal as without it."""
    return (1 + snr) * math.log1p(snr) / snr


def _grown(spectrograms: list[Spectrogram], found_in: Spectrogram, tile: Box, length: int) -> Box:
    box = _grown_in_frequency(found_in, tile, tile, from_peak=True)
    box = _grown_in_time(found_in, box, length, from_peak=True)
    last_growth = 0
    for turn in range(_MOST_TURNS):
        # Any part of a sweep fills its own box, so the band is read from a longer span. That doubles it each turn.
        ahead = max(box.duration // 8, last_growth if turn >= 2 else 0)
        span = box.during(max(box.start - ahead, 0), min(box.stop + ahead, length))
        finest = resolving_span(spectrograms, box.duration)
        # A strong signal that was first seen in short frames may be far narrower than their bins.
        is_blurred = not turn and finest.size > found_in.size and found_in.envelope(tile).mean() > 1 / _EDGE_SHARE**2
        wider = _grown_in_frequency(finest, box, span, from_peak=is_blurred)
        longer = _grown_in_time(resolving_band(spectrograms, wider.width), wider, length)
        has_settled = longer.duration < 1.03 * box.duration and (turn > 0 or abs(longer.width / box.width - 1) < 0.03)
        box, last_growth = longer, longer.duration - box.duration
        if has_settled:
            break
    return box


def _grown_in_frequency(spectrogram: Spectrogram, box: Box, span: Box, *, from_peak: bool = False) -> Box:
    frames, bins = spectrogram.frames(span.start, span.stop), spectrogram.bins(box.low, box.high)
    spectrum = spectrogram.spectrum(span.start, span.stop)
    # A complex spectrum is a circle. It is cut open opposite the box.
    shift = (int(bins[0]) - (len(spectrum) - len(bins)) // 2) * spectrogram.is_complex
    first = int(bins[0]) - shift
    spectrum = np.roll(spectrum, -shift) if shift else spectrum
    dof = _CELL_DOF * (frames.stop - frames.start)
    first, last = _extent(spectrum, first, first + len(bins), dof, NULL_SHARE * len(bins), from_peak)
    low, high = ((shift + each - 0.5) / spectrogram.size - 0.5 * spectrogram.is_complex for each in (first, last))
    if not from_peak:
        turns = round((low + high) / 2 - box.centre)
        low, high = min(low - turns, box.low), max(high - turns, box.high)
    if not spectrogram.is_complex:
        return box.in_band(max(low, 0.0), min(high, 0.5))
    return box.in_band(low, high) if high - low < 1 else box.in_band(-0.5, 0.5)


def _grown_in_time(spectrogram: Spectrogram, box: Box, length: int, *, from_peak: bool = False) -> Box:
    hop, pause = spectrogram.hop, min(_BRIDGED_CYCLES / box.width, _LONGEST_BRIDGE)
    dof = max(_CELL_DOF * box.width * spectrogram.size, 1)
    while True:
        reach = 4 * (box.duration + int(pause))
        seen, own = spectrogram.frames(box.start - reach, box.stop + reach), spectrogram.frames(box.start, box.stop)
        envelope = spectrogram.envelope(box.during(box.start - reach, box.stop + reach))
        bridged = 0 if from_peak else pause / hop
        first, last = _extent(envelope, own.start - seen.start, own.stop - seen.start, dof, bridged, from_peak)
        first, last = first + seen.start, last + seen.start
        start = int((first + 0.5) * hop) if first else 0
        stop = int((last + 0.5) * hop) if last < len(spectrogram.cells) else length
        grown = box.during(start, stop) if from_peak else box.during(min(start, box.start), max(stop, box.stop))
        if from_peak or max(box.start - grown.start, grown.stop - box.stop) < reach / 2:
            return grown
        box = grown


def _extent(
    profile: Float[np.ndarray, " step"], first: int, last: int, dof: float, bridged: float, from_peak: bool
) -> tuple[int, int]:
    """Extend `[first, last)` both ways while the evidence for the signal keeps growing (an X-drop search).

    Each value of `profile` is a mean of `dof` independent powers over the noise. A dip of `bridged` steps is crossed.
    """
    excess = np.maximum(profile[first:last] - 1, 0)
    # The seed was picked for being high, so the signal may well be weaker than it seems.
    snr = max(float(excess.mean()) / 2, 0.3)
    while_on = float(excess @ excess) / (float(excess.sum()) + 1e-30)
    level = max(decision_level(snr), 1 + _EDGE_SHARE * while_on)
    nats = dof * min(level * snr / (1 + snr), -math.log(_EDGE_SHARE))
    patience = max(_CLEAR_NATS / nats, bridged * (1 - 1 / level))
    scores = np.minimum(profile / level, 1 / _EDGE_SHARE) - 1
    if from_peak:
        first += int(excess.argmax())
        last = first + 1
    return first - _reach(scores[:first][::-1], patience), last + _reach(scores[last:], patience)


def _reach(scores: Float[np.ndarray, " step"], patience: float) -> int:
    """How many steps give the highest total, before it has dropped by `patience` from its best."""
    total = np.concatenate([[0], np.cumsum(scores)])
    gives_up = np.maximum.accumulate(total) - total > patience
    return int(total[: gives_up.argmax() or len(total)].argmax())
