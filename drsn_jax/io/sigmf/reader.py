"""Reading the samples, captures and annotations of SigMF pairs and archives."""

import bisect
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.io.interleaved import Encoding, InterleavedFile
from drsn_jax.io.recording import Annotation, Capture, Hints, Recording
from drsn_jax.io.sigmf.metadata import Metadata, Source, open_sigmf

SIGMF_SUFFIXES = (".sigmf-meta", ".sigmf-data", ".sigmf")
GENERATOR = "drsn-jax classify"
EDGES = ("core:freq_lower_edge", "core:freq_upper_edge")
# Where there is no rate, our own files give the edges in cycles per sample.
EDGES_IN_CYCLES = ("drsn:lower_edge_cycles", "drsn:upper_edge_cycles")

_DATATYPE = re.compile(r"(?P<parts>[cr])(?P<kind>f(?=32|64)|[iu](?!64))(?P<bits>8|16|32|64)(?P<order>_le|_be)?")


def read_sigmf(path: Path, hints: Hints) -> Recording:
    source = open_sigmf(path)
    fields = source.metadata["global"]
    datatype, channels = fields.get("core:datatype", ""), fields.get("core:num_channels", 1)
    if not (found := _DATATYPE.fullmatch(datatype)):
        raise InputError(f"In {path}, core:datatype is {datatype!r:.40}; give a type such as cf32_le, ci16_le or cu8.")
    if not channels:
        raise InputError(f"In {path}, core:num_channels is 0; repair it.")
    number = np.dtype(f"{'>' if found['order'] == '_be' else '<'}{found['kind']}{int(found['bits']) // 8}")
    encoding = Encoding(number, found["parts"] == "c", channels)
    samples = InterleavedFile(source.data_file, encoding, _runs(source, encoding.frame_bytes))
    frequencies = {each["core:frequency"] for each in source.metadata["captures"] if "core:frequency" in each}
    is_retuned = len(frequencies) > 1
    captures = tuple(_captures(source.metadata, is_retuned))
    lost = captures[-1].lost if captures else 0
    notes = [f"SigMF {datatype}", "retuned between captures" * is_retuned, f"{lost:,} samples lost" * (lost > 0)]
    return samples.recording(
        path,
        ", ".join(filter(None, notes)),
        sample_rate_hz=hints.sample_rate_hz or fields.get("core:sample_rate"),
        centre_frequency_hz=frequencies.pop() if len(frequencies) == 1 else None,
        annotations=tuple(_annotations(source.metadata, samples.length, hints.sample_rate_hz)),
        captures=captures,
        sigmf=source.metadata,
    )


def _runs(source: Source, frame_bytes: int) -> list[range]:
    """The bytes of the dataset, less the headers of its captures and its trailer."""
    fields = source.metadata["global"]
    end = source.span.stop - fields.get("core:trailing_bytes", 0)
    runs, position, sample = [], source.span.start, 0
    for capture in source.metadata["captures"]:
        start = max(capture["core:sample_start"] - fields.get("core:offset", 0), 0)
        if (header := capture.get("core:header_bytes", 0)) and position + (start - sample) * frame_bytes < end:
            runs.append(range(position, position + (start - sample) * frame_bytes))
            position, sample = runs[-1].stop + header, start
    return [*runs, range(position, max(end, position))]


def _captures(metadata: Metadata, is_retuned: bool) -> Iterator[Capture]:
    """`core:global_index` counts the receiver's samples, so where it gains on `core:sample_start`, some were lost."""
    lost, ahead = 0, None
    for each in metadata["captures"]:
        start = each["core:sample_start"]
        if "core:global_index" in each or ahead is None:
            before, ahead = ahead, each.get("core:global_index", start) - start
            lost += 0 if before is None else max(ahead - before, 0)  # A counter that starts again tells nothing.
        centre = each.get("core:frequency") if is_retuned else None
        yield Capture(start - metadata["global"].get("core:offset", 0), lost, centre)


def _annotations(metadata: Metadata, length: int, given_rate_hz: float | None) -> Iterator[Annotation]:
    """The labelled ones, but not our own: a model's guesses must not pass for the truth."""
    first, rate = metadata["global"].get("core:offset", 0), metadata["global"].get("core:sample_rate") or given_rate_hz
    for each, capture, stop in located_annotations(metadata, first + length):
        if (label := each.get("core:label") or each.get("core:description")) and each.get(
            "core:generator"
        ) != GENERATOR:
            offsets = edge_offsets_hz(each, capture)
            band = (offsets[0] / rate, offsets[1] / rate) if offsets and rate else _pair(each, EDGES_IN_CYCLES)
            yield Annotation(each["core:sample_start"] - first, stop - first, label, band)


def located_annotations(metadata: Metadata, end: int) -> Iterator[tuple[Metadata, Metadata, int]]:
    """Each annotation, its capture and its stop. With no count, it lasts as long as its capture, or until `end`."""
    starts = [capture["core:sample_start"] for capture in metadata["captures"]]
    for each in metadata["annotations"]:
        following = bisect.bisect(starts, start := each["core:sample_start"])
        stop = start + each.get("core:sample_count", min([end, *starts[following : following + 1]]) - start)
        yield each, metadata["captures"][following - 1] if following else {}, stop


def edge_offsets_hz(annotation: Metadata, capture: Metadata) -> tuple[float, float] | None:
    """An annotation's edges, from its capture's centre. SigMF gives them at RF, but some programs at baseband."""
    if not (edges := _pair(annotation, EDGES)):
        return None
    zero = min(capture.get("core:frequency", 0.0), 0.0, key=lambda hz: abs(sum(edges) / 2 - hz))
    return edges[0] - zero, edges[1] - zero


def _pair(fields: Metadata, keys: tuple[str, str]) -> tuple[float, float] | None:
    return (fields[keys[0]], fields[keys[1]]) if fields.keys() >= set(keys) else None
