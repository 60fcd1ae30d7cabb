"""Pulses as SigMF annotations, in a new recording that keeps the user's own."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.io.outputs import write_json
from drsn_jax.io.recording import Recording
from drsn_jax.io.sigmf_files import GENERATOR, SIGMF_SUFFIXES, float_metadata, write_sigmf
from drsn_jax.io.sigmf_metadata import open_sigmf

_ABOUT_THE_OLD_BYTES = ("core:sha512", "core:dataset", "core:trailing_bytes", "core:header_bytes")


def write_annotated(path: Path, source: Path, recording: Recording, pulses: Sequence[NamedSignal]) -> None:
    """Beside a SigMF pair, the new metadata refer to its data file. Elsewhere the samples are copied, as floats."""
    metadata = float_metadata(recording)
    data_file = None
    if source.suffix.lower() in SIGMF_SUFFIXES:
        old = open_sigmf(source)
        floats, metadata = metadata["global"], old.metadata
        metadata["global"].setdefault("core:version", floats["core:version"])
        if source.suffix.lower() != ".sigmf" and source.resolve().parent == path.resolve().parent:
            data_file = metadata["global"]["core:dataset"] = old.data_file.name
        else:
            for fields in (metadata["global"], *metadata["captures"]):
                for key in _ABOUT_THE_OLD_BYTES:
                    fields.pop(key, None)
            metadata["global"] |= {key: floats[key] for key in ("core:datatype", "core:num_channels")}
    ours = [_annotation(pulse, metadata["global"].get("core:offset", 0), recording.channels) for pulse in pulses]
    metadata["annotations"] = sorted([*metadata["annotations"], *ours], key=lambda each: each["core:sample_start"])
    if data_file:
        write_json(path, metadata)
    else:
        write_sigmf(path, metadata, recording.blocks())


def _annotation(pulse: NamedSignal, first_index: int, channels: int) -> dict[str, Any]:
    fields = {
        "core:sample_start": first_index + pulse.start,
        "core:sample_count": pulse.stop - pulse.start,
        "core:label": pulse.label,
        "core:generator": GENERATOR,
        "core:comment": f"confidence {pulse.confidence:.3f}, SNR {pulse.snr_db:.1f} dB"
        + f", channel {pulse.channel}" * (channels > 1),
    }
    if pulse.centre_frequency_hz is not None and pulse.bandwidth_hz is not None:
        fields["core:freq_lower_edge"] = pulse.centre_frequency_hz - pulse.bandwidth_hz / 2
        fields["core:freq_upper_edge"] = pulse.centre_frequency_hz + pulse.bandwidth_hz / 2
    return fields
