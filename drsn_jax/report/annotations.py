"""Signals as SigMF annotations, in a new recording that keeps the user's own."""

import math
from collections.abc import Sequence
from pathlib import Path

from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.io.recording import Annotation, Recording
from drsn_jax.io.sigmf.metadata import Metadata
from drsn_jax.io.sigmf.reader import GENERATOR
from drsn_jax.io.sigmf.writer import NAMESPACE, annotation_fields, write_sigmf
from drsn_jax.report.records import as_record

# SigMF's own fields say these, or they are too long to repeat for every signal.
_NOT_REPEATED = {"start", "stop", "start_s", "duration_s", "label", "file", "probabilities"}
_NOT_REPEATED |= {"centre_cycles", "bandwidth_cycles", "centre_frequency_hz", "bandwidth_hz"}


def write_annotated(path: Path, recording: Recording, signals: Sequence[NamedSignal]) -> None:
    """Write a copy of the whole `recording`, with an annotation for each signal."""
    write_sigmf(path, recording, [_annotation(signal, recording) for signal in signals])


def _annotation(signal: NamedSignal, recording: Recording) -> Metadata:
    """Viewers show the label and the comment. Every other measurement is a field in our namespace."""
    band = None
    if signal.centre_cycles is not None and signal.bandwidth_cycles is not None:
        band = signal.centre_cycles - signal.bandwidth_cycles / 2, signal.centre_cycles + signal.bandwidth_cycles / 2
    remarks = [f"confidence {signal.confidence:.3f}"]
    remarks += [] if signal.snr_db is None else [f"SNR {signal.snr_db:.1f} dB"]
    remarks += [] if signal.emitter is None else [f"emitter {signal.emitter}"]
    remarks += [f"channel {signal.channel}"] * (recording.channels > 1)
    measured = {
        f"{NAMESPACE}:{name}": value
        for name, value in as_record(signal).items()
        if name not in _NOT_REPEATED and value is not None and (isinstance(value, str) or math.isfinite(value))
    }
    fields = annotation_fields(Annotation(signal.start, signal.stop, signal.label, band), recording)
    return fields | {"core:generator": GENERATOR, "core:comment": ", ".join(remarks)} | measured
