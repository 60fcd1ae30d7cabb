"""Finding the signals in a recording of any size, a block at a time."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from drsn_jax._runtime.threads import map_in_threads
from drsn_jax.detection.block_search import MARGIN, search_block
from drsn_jax.detection.conditioning import over_peak
from drsn_jax.detection.measurement import measure_band
from drsn_jax.detection.repetition import repetition_intervals
from drsn_jax.detection.scan import COARSE
from drsn_jax.detection.spans import Span, Step, between_steps, settled
from drsn_jax.detection.spectra import spectrogram
from drsn_jax.errors import InputError
from drsn_jax.io.recording import Recording

BLOCK_SAMPLES = 2**19
SHORTEST_RECORDING = 128
MAX_CHANNELS = 64
MAX_DETECTIONS = 2_000_000


@dataclasses.dataclass(frozen=True)
class Detection:
    """A signal's place and measurements. What needs the sample rate is None without it.

    Attributes:
        start, stop: Samples from the start of the file; `stop` is the first after the signal.
        snr_db: Against the noise of the whole sampled band, once its spikes are limited.
        centre_cycles, bandwidth_cycles: In cycles per sample of the file, of the band that holds 95% of the power.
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
    spans: list[list[Span]] = [[] for _ in range(recording.channels)]
    steps: list[list[Step]] = [[] for _ in range(recording.channels)]
    searches = map_in_threads(lambda block: _search(recording, *block), blocks)
    for (start, stop), found in zip(blocks, searches, strict=True):
        for channel, (more_spans, more_steps) in enumerate(found):
            spans[channel] += more_spans
            steps[channel] += more_steps
        if sum(map(len, spans)) > MAX_DETECTIONS:
            raise InputError(f"{recording.name} has over {MAX_DETECTIONS:,} pulses; take a part with --duration.")
        on_progress(stop - start)
    detections: list[Detection] = []
    for channel in range(recording.channels):
        wide = between_steps(steps[channel], -recording.passband / 2 * recording.is_complex, recording.passband / 2)
        detections += _described(recording, channel, settled([*spans[channel], *wide]))
    return sorted(detections, key=lambda each: (each.start, each.channel))


def measure(recording: Recording, channel: int, start: int, stop: int) -> Detection:
    """Describe a stretch, given by its place in the file, as one signal. Its own quietest frequencies are the floor."""
    first, last = ((each - recording.first_sample) // recording.decimation for each in (start, stop))
    block = recording.read(first, min(last, first + BLOCK_SAMPLES))
    samples, peak = over_peak(block[channel - recording.first_channel])
    spectrum = spectrogram(samples, COARSE).mean(axis=0)
    band = measure_band(samples, 0, len(samples), np.full_like(spectrum, np.quantile(spectrum, 0.1)))
    return next(_described(recording, channel - recording.first_channel, [Span(first, last, band.scaled(peak**2))]))


def _search(recording: Recording, start: int, stop: int) -> list[tuple[list[Span], list[Step]]]:
    """For each channel, what touches `[start, stop)`."""
    first, found = max(start - MARGIN, 0), []
    for samples in recording.read(first, stop + MARGIN):
        spans, steps = search_block(samples, recording.passband)
        spans = [span.moved(first) for span in spans if span.start < stop - first and span.stop > start - first]
        found.append(
            (spans, [step._replace(place=first + step.place) for step in steps if start <= first + step.place < stop])
        )
    return found


def _described(recording: Recording, channel: int, spans: Sequence[Span]) -> Iterator[Detection]:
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
            centre_cycles=recording.shift + centre / step,
            bandwidth_cycles=width / step,
            repetition_interval=interval,
            start_s=seconds(recording.in_file(start)),
            duration_s=seconds((stop - start) * step),
            centre_frequency_hz=rate and recording.centre_hz + centre * rate,
            bandwidth_hz=rate and width * rate,
            repetition_interval_s=seconds(interval),
        )
