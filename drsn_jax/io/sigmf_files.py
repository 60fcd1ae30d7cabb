"""The samples and annotations of SigMF pairs and archives."""

import bisect
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.io.outputs import write_json, written_whole
from drsn_jax.io.recording import Annotation, Block, Hints, Recording
from drsn_jax.io.rows import single_precision
from drsn_jax.io.sigmf_metadata import Metadata, Source, open_sigmf

SIGMF_SUFFIXES = (".sigmf-meta", ".sigmf-data", ".sigmf")
GENERATOR = "drsn-jax classify"

_DATATYPE = re.compile(r"([cr])(f32|f64|[iu](?:8|16|32))(_le|_be)?")


def read_sigmf(path: Path, hints: Hints) -> Recording:
    """A data file that is cut off keeps its whole samples."""
    source = open_sigmf(path)
    fields, captures = source.metadata["global"], source.metadata["captures"]
    datatype, channels = fields.get("core:datatype", ""), fields.get("core:num_channels", 1)
    if not (found := _DATATYPE.fullmatch(datatype)):
        raise InputError(f"In {path}, core:datatype is {datatype!r:.40}; give a type such as cf32_le, ci16_le or cu8.")
    if not channels:
        raise InputError(f"In {path}, core:num_channels is 0; repair it.")
    is_complex, bits = found[1] == "c", int(found[2][1:])
    number = np.dtype(f"{'>' if found[3] == '_be' else '<'}{found[2][0]}{bits // 8}")
    width = channels * (1 + is_complex)
    frame_bytes = width * number.itemsize
    starts, offsets, length = _chunks(source, frame_bytes)

    def fetch(start: int, stop: int) -> np.ndarray:
        parts = []
        for chunk in range(bisect.bisect(starts, start) - 1, max(bisect.bisect_left(starts, stop), 1)):
            first, end = max(start, starts[chunk]), min([stop, *starts[chunk + 1 : chunk + 2]])
            offset = offsets[chunk] + first * frame_bytes
            parts.append(np.fromfile(source.data_file, number, (end - first) * width, offset=offset))
        values = single_precision(np.concatenate(parts) if len(parts) > 1 else parts[0])
        if number.kind != "f":
            values /= 2 ** (bits - 1)
            values -= number.kind == "u"
        return (values.view(np.complex64) if is_complex else values).reshape(-1, channels).T

    frequencies = {capture["core:frequency"] for capture in captures if "core:frequency" in capture}
    retuned = ", retuned between captures, so that frequencies are relative" if len(frequencies) > 1 else ""
    return Recording(
        str(path),
        f"SigMF {datatype}{retuned}",
        fetch,
        channels,
        length,
        is_complex,
        sample_rate_hz=fields.get("core:sample_rate"),
        centre_frequency_hz=frequencies.pop() if len(frequencies) == 1 else None,
        annotations=tuple(_annotations(source.metadata, length)),
    )


def _chunks(source: Source, frame_bytes: int) -> tuple[list[int], list[int], int]:
    """For each run of samples between headers, its first sample and the byte of sample 0; then the count of all."""
    fields = source.metadata["global"]
    end = source.span.stop - fields.get("core:trailing_bytes", 0)
    offsets, offset = {0: source.span.start}, source.span.start
    for capture in source.metadata["captures"]:
        start = max(capture["core:sample_start"] - fields.get("core:offset", 0), 0)
        if (header := capture.get("core:header_bytes", 0)) and offset + start * frame_bytes < end:
            offsets[start] = offset = offset + header
    return list(offsets), list(offsets.values()), max((end - offset) // frame_bytes, max(offsets))


def _annotations(metadata: Metadata, length: int) -> Iterator[Annotation]:
    """The labelled ones, but not our own: a model's guesses must not pass for the truth."""
    first = metadata["global"].get("core:offset", 0)
    captures = [capture["core:sample_start"] - first for capture in metadata["captures"]]
    for each in metadata["annotations"]:
        label, start = each.get("core:label") or each.get("core:description"), each["core:sample_start"] - first
        if label and each.get("core:generator") != GENERATOR:
            following = bisect.bisect(captures, start)
            capture_end = min([length, *captures[following : following + 1]])
            stop = start + each.get("core:sample_count", capture_end - start)
            capture = metadata["captures"][following - 1] if following else {}
            yield Annotation(start, stop, label, _band_cycles(each, capture, metadata["global"]))


def _band_cycles(annotation: Metadata, capture: Metadata, fields: Metadata) -> tuple[float, float] | None:
    """SigMF gives edges at the radio frequency of their capture, but some programs give them at baseband."""
    lower, upper = annotation.get("core:freq_lower_edge"), annotation.get("core:freq_upper_edge")
    if lower is None or upper is None or not (rate := fields.get("core:sample_rate")):
        return None
    centre = min(capture.get("core:frequency", 0.0), 0.0, key=lambda hz: abs((lower + upper) / 2 - hz))
    return (lower - centre) / rate, (upper - centre) / rate


def float_metadata(recording: Recording) -> Metadata:
    """For the samples that `write_sigmf` writes."""
    sample_rate_hz, centre_hz = recording.sample_rate_hz, recording.centre_frequency_hz
    fields = {
        "core:datatype": "cf32_le" if recording.is_complex else "rf32_le",
        "core:num_channels": recording.channels,
    }
    return {
        "global": {"core:version": "1.2.0", **fields}
        | ({"core:sample_rate": sample_rate_hz} if sample_rate_hz else {}),
        "captures": [{"core:sample_start": 0} | ({} if centre_hz is None else {"core:frequency": centre_hz})],
        "annotations": [],
    }


def write_sigmf(path: Path, metadata: Metadata, blocks: Iterable[Block]) -> None:
    """Write a pair. Neither half takes its name until both are written."""
    with (
        written_whole(path.with_suffix(".sigmf-meta")) as meta,
        written_whole(path.with_suffix(".sigmf-data")) as draft,
        draft.open("wb") as data,
    ):
        write_json(meta, metadata)
        for block in blocks:
            data.write(block.T.astype("<c8" if np.iscomplexobj(block) else "<f4").tobytes())
