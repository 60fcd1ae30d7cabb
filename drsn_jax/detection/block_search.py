"""The signals in one block of one channel, with their exact edges and measurements."""

import itertools
from collections.abc import Iterator

import numpy as np

from drsn_jax.detection import spectra
from drsn_jax.detection.conditioning import without_lines
from drsn_jax.detection.measurement import band_above, find_edges, measure_band, steady_edges
from drsn_jax.detection.scan import COARSE, HOP, Scan, background, scan_block
from drsn_jax.detection.spans import Span, Step, touching
from drsn_jax.detection.spectra import Samples

SHORTEST_PULSE = 48  # Anything shorter is a spike.
WEAKEST_STEADY_DB = -18.0  # Receivers have weaker tones of their own.
MARGIN = 2**14  # Blocks overlap by this much, so that a pulse on a boundary is seen whole.

_LEAST_DROPOUT, _LEAST_LIVE = 1024, 8192
_STEADY_GAP = 0.1  # In cycles per sample. Steady lines that lie closer are one signal, as FSK's are.
_WIDEST_LINES = 0.05  # Of the band.
_CLICK = 256
_LEAST_STEP = 3.0


def search_block(samples: Samples, passband: float) -> tuple[list[Span], list[Step]]:
    """Powers are in the file's own units, so that those of different blocks can be compared."""
    spans, steps = [], []
    for start, stop in _between_dropouts(samples):
        scan = scan_block(samples[start:stop], passband)
        spans += [span.moved(start) for span in _signals(scan, passband)]
        steps += [step._replace(place=start + step.place) for step in _steps(scan)]
    return spans, steps


def _signals(scan: Scan, passband: float) -> list[Span]:
    """Strong carriers would hide other signals and spoil their measurements, so the search is repeated without them."""
    steady = list(_steady_spans(scan, passband))
    strongest = max((span.band.power for span in steady), default=0)
    carriers = [span for span in steady if span.band.power > max(span.band.noise_power / 2, strongest / 100)]
    if not carriers or scan.steady.mean() > _WIDEST_LINES:
        # What is far weaker than a steady signal is likely its image or a spur.
        return [*(span for span in steady if span.band.power > strongest / 100), *_transient_spans(scan, passband)]
    axis = spectra.floor_frequencies(scan.floor, np.iscomplexobj(scan.samples))
    near = np.any([np.abs(axis - np.clip(axis, *span.band[:2])) < _WIDEST_LINES for span in carriers], axis=0)
    excess = np.where(scan.steady & near, scan.floor / _background(scan, passband), 1)
    rest = scan_block(without_lines(scan.samples, excess), passband)
    edges = [edge for carrier in carriers for edge in carrier[:2]]  # Each leaves a click behind.
    return carriers + [
        span._replace(band=span.band.scaled(scan.peak**2))
        for span in (*_steady_spans(rest, passband), *_transient_spans(rest, passband))
        if span.steady or not any(span.start - _CLICK <= edge <= span.stop + _CLICK for edge in edges)
    ]


def _between_dropouts(samples: Samples) -> list[tuple[int, int]]:
    """Part long live stretches from runs of zeros, which would pass for the floor. For short bursts, they are."""
    changes = np.flatnonzero(np.diff(samples == 0, prepend=False, append=False)).reshape(-1, 2)
    dropouts = changes[changes[:, 1] - changes[:, 0] >= _LEAST_DROPOUT]
    live = np.concatenate([[0], dropouts.ravel(), [len(samples)]]).reshape(-1, 2)
    cuts = sorted({0, len(samples), *live[live[:, 1] - live[:, 0] >= _LEAST_LIVE].ravel().tolist()})
    return [(start, stop) for start, stop in itertools.pairwise(cuts) if samples[start:stop].any()]


def _transient_spans(scan: Scan, passband: float) -> Iterator[Span]:
    length, whole_band = len(scan.samples), passband if np.iscomplexobj(scan.samples) else 0.5

    def measured(start: int, stop: int) -> Span:
        return Span(start, stop, measure_band(scan.samples, start, stop, scan.floor_at((start + stop) // 2)))

    hops = np.flatnonzero(np.diff(scan.loud, prepend=False, append=False))
    places = np.select([hops == 0, hops == len(scan.loud)], [0, length], hops * HOP + HOP // 2).reshape(-1, 2).tolist()
    fences = [0, *((left[1] + right[0]) // 2 for left, right in itertools.pairwise(places)), length]
    parts = []
    for index, (start, stop) in enumerate(places):
        reach = min(max(stop - start, 8 * COARSE), MARGIN)
        bounds = max(start - reach, fences[index]), min(stop + reach, fences[index + 1])
        parts.append(measured(*find_edges(scan.samples, start, stop, bounds, scan.floor_at((start + stop) // 2))))
    for group in touching(parts):
        start, stop, band, _ = group[0] if len(group) == 1 else measured(group[0].start, group[-1].stop)
        is_swell_of_noise = band.high - band.low > 0.75 * whole_band and band.power < 0.4 * band.noise_power
        if stop - start >= SHORTEST_PULSE and not is_swell_of_noise:
            yield Span(start, stop, band.scaled(scan.peak**2))


def _steady_spans(scan: Scan, passband: float) -> Iterator[Span]:
    is_complex = np.iscomplexobj(scan.samples)
    axis, bins = spectra.floor_frequencies(scan.floor, is_complex), np.flatnonzero(scan.steady)
    flat = np.full_like(scan.floor, _background(scan, passband))
    for own in np.split(bins, np.flatnonzero(np.diff(axis[bins]) > _STEADY_GAP) + 1) if len(bins) else []:
        band = band_above(np.where(np.isin(np.arange(len(axis)), own), scan.floor, flat), flat, axis, len(scan.gain))
        if band.power > band.noise_power * 10 ** (WEAKEST_STEADY_DB / 10):
            yield Span(*steady_edges(scan.samples, band), band.scaled(scan.peak**2), steady=True)


def _background(scan: Scan, passband: float) -> float:
    is_complex = np.iscomplexobj(scan.samples)
    used = spectra.in_passband(spectra.frame_size(scan.floor, is_complex), is_complex, passband)
    return background(scan.floor, used) + 1e-14


def _steps(scan: Scan) -> Iterator[Step]:
    for place in HOP * (1 + np.flatnonzero(np.abs(np.diff(np.log(scan.gain))) > np.log(_LEAST_STEP))):
        first = max(int(place) - MARGIN // 2, 0)
        powers = spectra.power(scan.samples[first : place + MARGIN // 2]) * scan.peak**2
        before, after = float(powers[: MARGIN // 8].mean()), float(powers[-MARGIN // 8 :].mean())
        rising = np.cumsum(np.sign(powers - np.sqrt(before * after))) * np.sign(after - before)
        yield Step(first + int(rising.argmin()) + 1, before, after)
