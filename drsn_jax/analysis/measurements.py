"""A detected signal's place and measurements, in the units of its file."""

import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import Any

from drsn_jax.analysis.emitters.emitter import assign_emitters
from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.detection.box import wrapped
from drsn_jax.detection.settings import DetectorSettings
from drsn_jax.detection.stream import find_signals
from drsn_jax.detection.tracking import Found
from drsn_jax.errors import InputError
from drsn_jax.io.recording import Recording

MAX_SIGNALS = 2_000_000


@dataclasses.dataclass(frozen=True)
class Detection:
    """A signal's place and measurements. What needs the sample rate is None without it.

    Attributes:
        start, stop: Samples from the start of the file; `stop` is the first after the signal.
        snr_db: Against the noise of the file's whole band, once its spikes are limited.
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


def detect(
    recording: Recording,
    *,
    settings: DetectorSettings | None = None,
    on_progress: Callable[[int], None] = lambda samples: None,
) -> list[Detection]:
    """Find and measure each pulse, packet or burst once, in order of time, with no model."""
    batches = find_signals(checked(recording, "detect"), settings or DetectorSettings(), on_progress)
    unnamed = (
        NamedSignal(label="", confidence=0.0, probabilities={}, **measurements(recording, channel, found))
        for batch in batches
        for channel, found in batch
    )
    names = [field.name for field in dataclasses.fields(Detection)]
    return [Detection(*(getattr(each, name) for name in names)) for each in with_emitters(unnamed, recording.name)]


def with_emitters(signals: Iterable[NamedSignal], source: str, first_number: int = 1) -> list[NamedSignal]:
    """All the signals of a stream, in order of time, each with its emitter and that emitter's interval."""
    gathered = []
    for signal in signals:
        gathered.append(signal)
        if len(gathered) > MAX_SIGNALS:
            raise InputError(f"{source} has over {MAX_SIGNALS:,} signals; take a part with `length`.")
    gathered.sort(key=lambda each: (each.start, each.channel, each.centre_cycles))
    return assign_emitters(gathered, first_number)


def checked(recording: Recording, caller: str) -> Recording:
    if not isinstance(recording, Recording):
        raise InputError(
            f"{caller} takes a Recording; get one from read_recording(path) or Recording.of(samples, rate)."
        )
    return recording


def measurements(recording: Recording, channel: int, found: Found) -> dict[str, Any]:
    """The fields that `Detection` and `NamedSignal` share."""
    step, rate = recording.decimation, recording.file_rate_hz
    start, stop = recording.in_file(found.box.start), recording.in_file(found.box.stop)
    centre, width = found.energy.band
    centre, width = wrapped(recording.shift + centre / step), width / step
    # A selected band holds only a part of the file's noise. A real file has the other half at negative frequencies.
    noise_share = (2 if recording.file_is_real else 1) / step
    return {
        "channel": recording.first_channel + channel,
        "start": start,
        "stop": stop,
        "snr_db": found.energy.snr_db + 10 * math.log10(noise_share),
        "centre_cycles": centre,
        "bandwidth_cycles": width,
        "start_s": recording.seconds_at(start),
        "duration_s": rate and (stop - start) / rate,
        "centre_frequency_hz": recording.hertz_at(centre, start),
        "bandwidth_hz": rate and width * rate,
    }
