"""Writing a conforming SigMF pair, which keeps all that the recording's own metadata say."""

import bisect
import copy
import hashlib
import json
import math
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from drsn_jax.io.interleaved import Encoding, InterleavedFile
from drsn_jax.io.outputs import written_whole
from drsn_jax.io.recording import Annotation, Recording
from drsn_jax.io.sigmf.metadata import Metadata
from drsn_jax.io.sigmf.reader import EDGES, EDGES_IN_CYCLES, edge_offsets_hz, located_annotations
from drsn_jax.io.wav import info_tags

NAMESPACE = "drsn"

_VERSION, _NAMESPACE_VERSION, _UNKNOWN_VERSION = "1.2.0", "1.0.0", "0.0.0"
_HIGHEST_HZ = 1e12  # That the schema allows.
_WAV_TAGS = {"INAM": "core:description", "IART": "core:author", "ISFT": "core:recorder"}
_ABOUT_THE_OLD_FILE = ("core:dataset", "core:metadata_only", "core:trailing_bytes", "core:header_bytes")


def write_sigmf(path: Path, recording: Recording, annotations: Iterable[Metadata] = ()) -> None:
    """Write the samples, in the type that their file has or else as floats, and add `annotations` to their own.

    `annotations` count samples as `annotation_fields` does. Neither half takes its name until both are written.
    """
    encoding, blocks = _stored(recording)
    metadata = _of_whole_file(recording)
    if recording.is_part:
        _crop(metadata, recording)
    metadata["global"] |= {"core:version": _VERSION, "core:datatype": _datatype(encoding)}
    metadata["global"]["core:num_channels"] = recording.channels
    checksum = hashlib.sha512() if metadata["global"].pop("core:sha512", None) else None
    _set_aside_invalid_fields(metadata)
    first = metadata["global"].get("core:offset", 0)
    added = (each | {"core:sample_start": first + each["core:sample_start"]} for each in annotations)
    metadata["annotations"] = sorted([*metadata["annotations"], *added], key=lambda each: each["core:sample_start"])
    _declare_extensions(metadata)
    with written_whole(path) as meta, written_whole(path.with_suffix(".sigmf-data")) as data:
        with data.open("wb") as file:
            for block in blocks:
                file.write(block.data)
                if checksum:
                    checksum.update(block.data)
        if checksum:
            metadata["global"]["core:sha512"] = checksum.hexdigest()
        meta.write_text(json.dumps(metadata, indent=2, default=np.generic.item) + "\n", encoding="utf-8")


def annotation_fields(annotation: Annotation, recording: Recording) -> Metadata:
    """An annotation as SigMF has it, with its edges at the radio frequency of its capture."""
    start, stop, label, band_cycles = annotation
    fields: Metadata = {"core:sample_start": start, "core:sample_count": stop - start, "core:label": label}
    if not band_cycles:
        return fields
    edges = [recording.hertz_at(edge, start) for edge in band_cycles]
    if all(edge is not None and abs(edge) <= _HIGHEST_HZ for edge in edges):
        return fields | dict(zip(EDGES, edges, strict=True))
    return fields | dict(zip(EDGES_IN_CYCLES, band_cycles, strict=True))


def _stored(recording: Recording) -> tuple[Encoding, Iterator[np.ndarray]]:
    """The encoding to write, and the bytes, a block at a time."""
    samples = recording.fetch
    if isinstance(samples, InterleavedFile) and not samples.encoding.bits:
        return samples.encoding, (samples.frames(*span) for span in recording.block_spans())
    kind = "<c8" if recording.is_complex else "<f4"
    floats = Encoding(np.dtype("<f4"), recording.is_complex)
    return floats, (np.ascontiguousarray(block.T, kind).view(np.uint8) for block in recording.blocks())


def _datatype(encoding: Encoding) -> str:
    number = encoding.number
    order = {"<": "_le", ">": "_be", "|": ""}[number.str[0]]
    return f"{'c' if encoding.is_complex else 'r'}{number.kind}{8 * number.itemsize}{order}"


def _of_whole_file(recording: Recording) -> Metadata:
    """The metadata of the file that the recording is or is a part of, with the rate and centre that it was read at."""
    metadata = copy.deepcopy(recording.sigmf) or {"global": _wav_tags(recording), "captures": [], "annotations": []}
    fields, first = metadata["global"], metadata["global"].get("core:offset", 0)
    if not metadata["captures"] or metadata["captures"][0]["core:sample_start"] > first:
        metadata["captures"].insert(0, {"core:sample_start": first})
    rate, old_rate = recording.file_rate_hz, fields.get("core:sample_rate")
    scale = rate / old_rate if rate and old_rate else 1.0
    for each, capture, _ in located_annotations(metadata, 0):  # Their edges stay on the same signals.
        old, new = capture.get("core:frequency", 0), recording.tuning_hz(each["core:sample_start"] - first)
        new = old if new is None else new
        if (scale, new) != (1, old) and (offsets := edge_offsets_hz(each, capture)):
            each.update(zip(EDGES, (new + scale * hz for hz in offsets), strict=True))
    for each in metadata["captures"]:
        if (centre := recording.tuning_hz(each["core:sample_start"] - first)) is not None:
            each["core:frequency"] = centre
    if rate:
        fields["core:sample_rate"] = rate
    if not recording.sigmf:
        metadata["annotations"] = [annotation_fields(each, recording) for each in recording.annotations]
    for holder in (fields, *metadata["captures"]):
        for key in _ABOUT_THE_OLD_FILE:
            holder.pop(key, None)
    return metadata


def _wav_tags(recording: Recording) -> Metadata:
    """The title, artist, copyright and so on of a WAV file, as global fields."""
    tags = info_tags(recording.wav_chunks)
    return {_WAV_TAGS.get(tag, f"{NAMESPACE}:original_{tag}"): text for tag, text in tags.items()}


def _crop(metadata: Metadata, part: Recording) -> None:
    """Cut the metadata of the whole file down to the time and the band that were selected, counting from 0 again."""
    first = metadata["global"].pop("core:offset", 0) + part.first_sample
    end, step = first + part.length * part.decimation, part.decimation
    captures, annotations = metadata["captures"], []
    starts = [each["core:sample_start"] for each in captures]

    def placed(sample: int) -> int:
        return math.ceil((min(max(sample, first), end) - first) / step)

    for each, capture, stop in located_annotations(metadata, end):
        start = each["core:sample_start"]
        if start < end and stop > first and _is_in_band(edge_offsets_hz(each, capture), part):
            count = {"core:sample_count": placed(stop) - placed(start)} if "core:sample_count" in each else {}
            annotations.append(each | {"core:sample_start": placed(start)} | count)
    captures = captures[bisect.bisect(starts, first) - 1 : bisect.bisect_left(starts, end)]
    for each in captures:
        skipped = max(first - each["core:sample_start"], 0)
        each["core:sample_start"] = placed(each["core:sample_start"])
        if "core:global_index" in each:
            each["core:global_index"] = (each["core:global_index"] + skipped) // step
        if skipped and (time := _later(each.pop("core:datetime", None), skipped, part.file_rate_hz)):
            each["core:datetime"] = time
        if part.shift and part.file_rate_hz:
            each["core:frequency"] = each.get("core:frequency", 0) + part.shift * part.file_rate_hz
    if part.sample_rate_hz:
        metadata["global"]["core:sample_rate"] = part.sample_rate_hz
    metadata.update(captures=captures, annotations=annotations)


def _is_in_band(offsets_hz: tuple[float, float] | None, part: Recording) -> bool:
    if not offsets_hz or not (rate := part.file_rate_hz) or not part.is_band:
        return True
    reach = part.passband / part.decimation / 2
    return offsets_hz[0] / rate < part.shift + reach and offsets_hz[1] / rate > part.shift - reach


def _later(datetime: object, samples: int, rate_hz: float | None) -> str | None:
    """The time so many samples after `datetime`, if it can be told."""
    try:
        with warnings.catch_warnings(action="ignore"):  # NumPy warns of any time zone, and converts it to UTC.
            time = np.datetime64(str(datetime), "ns") + np.timedelta64(round(1e9 * samples / (rate_hz or 0)), "ns")
    except (ValueError, ArithmeticError):
        return None
    return f"{time}Z"


def _set_aside_invalid_fields(metadata: Metadata) -> None:
    """Move each field that the official schema refuses into our namespace, so that the file is valid and loses none."""
    import jsonschema
    import sigmf.schema

    for key in metadata.keys() - {"global", "captures", "annotations"}:
        metadata["global"][f"{NAMESPACE}:original_{key}"] = metadata.pop(key)
    schema = sigmf.schema.get_schema()
    for part, *place in [list(each.path) for each in jsonschema.Draft202012Validator(schema).iter_errors(metadata)]:
        holder, key = (metadata[part], place[0]) if part == "global" else (metadata[part][place[0]], place[1])
        if key in holder:
            holder[f"{NAMESPACE}:original_{key.removeprefix('core:')}"] = holder.pop(key)


def _declare_extensions(metadata: Metadata) -> None:
    """Every namespace in use must be declared. None is needed to read the samples."""
    fields = metadata["global"]
    keys = {key for holder in (fields, *metadata["captures"], *metadata["annotations"]) for key in holder}
    declared = {"core", *(each["name"] for each in fields.get("core:extensions", []))}
    for name in sorted({key.partition(":")[0] for key in keys if ":" in key} - declared):
        version = _NAMESPACE_VERSION if name == NAMESPACE else _UNKNOWN_VERSION
        fields.setdefault("core:extensions", []).append({"name": name, "version": version, "optional": True})
