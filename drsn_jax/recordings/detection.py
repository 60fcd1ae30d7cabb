"""Finding the signals in a recording of any size, a block at a time."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.files.recording import Recording
from drsn_jax.recordings import spectra
from drsn_jax.recordings.measurement import Band, band_above, find_edges, measure_band
from drsn_jax.recordings.repetition import repetition_intervals
from drsn_jax.recordings.scan import COARSE, HOP, STEADY_RISE, Scan, background, scan_block
from drsn_jax.threads import map_in_threads

BLOCK_SAMPLES = 2**19
SHORTEST_RECORDING = 128
SHORTEST_PULSE = 48  # Anything shorter is a spike.
WEAKEST_STEADY_DB = -18.0  # Receivers have weaker tones of their own.
MAX_CHANNELS = 64
MAX_DETECTIONS = 2_000_000

_MARGIN = 2**14  # Blocks overlap by this much, so that a pulse on a boundary is seen whole.
_LEAST_GAP = 48
_LEAST_GAP_EVIDENCE = 30  # In nats. A dip in a weak signal that is less clear than this does not end it.
_BURST_RISE = 2.0  # A burst this much stronger than a steady band shows that the band is only a receiver's noise.


@dataclasses.dataclass(frozen=True)
class Detection:
    """A signal's place and measurements. What needs the sample rate is None without it.

    Attributes:
        start, stop: Samples from the start of the file; `stop` is the first after the signal.
        snr_db: Against the noise of the whole sampled band, once its spikes are limited.
        centre_cycles, bandwidth_cycles: In cycles per sample, of the band that holds 95% of the power.
        centre_frequency_hz: On the air if the recording's own centre is known, and relative to it otherwise.
        repetition_interval: In samples, if the signal is one of a regular train.
    """

    channel: int
    start: int
    stop: int
    snr_db: float
    centre_cycles: float
    bandwidth_cycles: float
    repetition_interval: float | None
    start_s: float | None
    duration_s: float | None
    centre_frequency_hz: float | None
    bandwidth_hz: float | None
    repetition_interval_s: float | None


class _Span(NamedTuple):
    start: int
    stop: int
    band: Band
    steady: bool = False


def detect(recording: Recording, *, on_progress: Callable[[int], None] = lambda samples: None) -> list[Detection]:
    """Find each pulse or burst once, in order of time. Signals that overlap in time are one, unless one is steady."""
    if recording.length < SHORTEST_RECORDING:
        raise InputError(
            f"{recording.name} has {recording.length} samples; finding pulses takes {SHORTEST_RECORDING} or more."
        )
    if recording.channels > MAX_CHANNELS:
        raise InputError(
            f"{recording.name} has {recording.channels} channels; if its rows are cut pulses, pass --pulses."
        )
    count = math.ceil(recording.length / BLOCK_SAMPLES * max(recording.channels / 8, 1))
    blocks = list(itertools.pairwise(recording.length * index // count for index in range(count + 1)))
    spans: list[list[_Span]] = [[] for _ in range(recording.channels)]
    for (start, stop), found in zip(
        blocks, map_in_threads(lambda core: _search(recording, *core), blocks), strict=True
    ):
        for so_far, more in zip(spans, found, strict=True):
            so_far += more
        if sum(map(len, spans)) > MAX_DETECTIONS:
            raise InputError(f"{recording.name} has over {MAX_DETECTIONS:,} pulses; take a part with --duration.")
        on_progress(stop - start)
    found_all = (
        each for channel, found in enumerate(spans) for each in _described(recording, channel, _settled(found))
    )
    return sorted(found_all, key=lambda each: (each.start, each.channel))


def _search(recording: Recording, start: int, stop: int) -> list[list[_Span]]:
    """For each channel, the signals that touch `[start, stop)`."""
    first = max(start - _MARGIN, 0)
    found = []
    for samples in recording.read(first, stop + _MARGIN):
        scan = scan_block(samples, recording.passband)
        spans = [
            span._replace(start=first + span.start, stop=first + span.stop) for span in _spans(scan, recording.passband)
        ]
        found.append([span for span in spans if span.start < stop and span.stop > start])
    return found


def _spans(scan: Scan, passband: float) -> Iterator[_Span]:
    """Powers come out in the file's own units, so that spans from different blocks can be compared."""
    samples, is_complex = scan.samples, np.iscomplexobj(scan.samples)
    whole_band = passband if is_complex else 0.5

    def read(start: int, stop: int) -> np.ndarray:
        return scan.samples[start:stop]

    def floor_at(start: int, stop: int) -> np.ndarray:
        return scan.floor * scan.gain[min((start + stop) // 2 // HOP, len(scan.gain) - 1)]

    def in_file_units(band: Band) -> Band:
        return Band(band.low, band.high, *(each * scan.peak**2 for each in band[2:]))

    changes = np.flatnonzero(np.diff(scan.loud, prepend=False, append=False)).reshape(-1, 2)
    rough = [
        (int(a) * HOP + HOP // 2 * bool(a), len(samples) if b == len(scan.loud) else int(b) * HOP + HOP // 2)
        for a, b in changes
    ]
    fences = [0, *((left[1] + right[0]) // 2 for left, right in itertools.pairwise(rough)), len(samples)]
    parts = []
    for index, (start, stop) in enumerate(rough):
        reach = min(max(stop - start, 8 * COARSE), _MARGIN)
        bounds = max(start - reach, fences[index]), min(stop + reach, fences[index + 1])
        start, stop = find_edges(read, start, stop, bounds, floor_at(start, stop))
        parts.append(_Span(start, stop, measure_band(read, start, stop, floor_at(start, stop))))
    for group in _touching(parts):
        start, stop = group[0].start, group[-1].stop
        band = group[0].band if len(group) == 1 else measure_band(read, start, stop, floor_at(start, stop))
        is_swell_of_noise = band.high - band.low > 0.75 * whole_band and band.power < 0.4 * band.noise_power
        if stop - start >= SHORTEST_PULSE and not is_swell_of_noise:
            yield _Span(start, stop, in_file_units(band))
    if scan.steady.any():
        size = len(scan.floor) if is_complex else 2 * len(scan.floor) + 2
        level = background(scan.floor, spectra.in_passband(size, is_complex, passband))
        spectrum = np.where(scan.steady, scan.floor, level)
        band = band_above(
            spectrum, np.full_like(spectrum, level), spectra.frequencies(size, is_complex), len(scan.gain)
        )
        if band.power > band.noise_power * 10 ** (WEAKEST_STEADY_DB / 10):
            yield _Span(0, len(samples), in_file_units(band), steady=True)


def _settled(spans: Sequence[_Span]) -> list[_Span]:
    """Join what the blocks saw, and decide whether a steady band is a signal or the noise under one."""
    transients = _joined([span for span in spans if not span.steady])
    kept = []
    for steady in _joined([span for span in spans if span.steady]):
        inside = {span for span in transients if _overlap(span, steady)}
        if not any(span.band.power > _BURST_RISE * steady.band.power for span in inside):
            # They are its own fading or keying, or its ends, in blocks that it only partly fills.
            transients = [span for span in transients if span not in inside]
            kept += _joined([steady, *inside])
        elif ends := {span for span in inside if span.start < steady.start or span.stop > steady.stop}:
            transients = [span for span in transients if span not in ends]
            kept += _joined([steady, *ends])
    return [*transients, *_joined(kept)]


def _overlap(span: _Span, steady: _Span) -> bool:
    """Whether `span` lies mostly on the spectrum of `steady`, while that lasts."""
    in_time = span.start <= steady.stop and steady.start <= span.stop
    shared = min(span.band.high, steady.band.high) - max(span.band.low, steady.band.low)
    on_skirt = span.band.floor_level > STEADY_RISE * steady.band.floor_level
    return in_time and (on_skirt or shared > (span.band.high - span.band.low) / 3)


def _joined(spans: Sequence[_Span]) -> list[_Span]:
    """Merge spans that touch. The longest part of each lends its measurements."""
    return [
        max(group, key=lambda span: span.stop - span.start)._replace(
            start=group[0].start, stop=max(span.stop for span in group)
        )
        for group in _touching(spans)
    ]


def _touching(spans: Sequence[_Span]) -> list[list[_Span]]:
    groups: list[list[_Span]] = []
    last = None
    for span in sorted(spans):
        if last and span.start - last.stop < max(_LEAST_GAP, min(_unclear_gap(last), _unclear_gap(span))):
            groups[-1].append(span)
        else:
            groups.append([span])
        last = span if last is None or span.stop > last.stop else last
    return groups


def _unclear_gap(span: _Span) -> float:
    """The longest pause that noise could fake in this signal."""
    band = span.band
    ways_to_listen = (band.high - band.low, band.power / band.noise_in_band), (0.5, band.power / band.noise_power)
    evidence_per_sample = max(width * (math.log1p(snr) - snr / (1 + snr)) for width, snr in ways_to_listen)
    return min(_LEAST_GAP_EVIDENCE / (evidence_per_sample + 1e-12), 2 * (span.stop - span.start))


def _described(recording: Recording, channel: int, spans: Sequence[_Span]) -> Iterator[Detection]:
    step, rate = recording.decimation, recording.sample_rate_hz

    def seconds(samples_in_file: float | None) -> float | None:
        return samples_in_file / step / rate if rate and samples_in_file is not None else None

    intervals = repetition_intervals(np.array([(span.start * step, span.stop * step) for span in spans]).reshape(-1, 2))
    for (start, stop, band, _), interval in zip(spans, intervals, strict=True):
        centre, width = (band.low + band.high) / 2, band.high - band.low
        yield Detection(
            channel=recording.first_channel + channel,
            start=recording.in_file(start),
            stop=recording.in_file(stop),
            snr_db=10 * math.log10(band.power / band.noise_power),
            centre_cycles=centre,
            bandwidth_cycles=width,
            repetition_interval=interval,
            start_s=seconds(recording.in_file(start)),
            duration_s=seconds((stop - start) * step),
            centre_frequency_hz=rate and recording.centre_hz + centre * rate,
            bandwidth_hz=rate and width * rate,
            repetition_interval_s=seconds(interval),
        )
