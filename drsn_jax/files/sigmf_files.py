"""SigMF pairs and archives."""

import json
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.files.recording import Annotation, Block, Hints, Recording
from drsn_jax.files.stored import existing_file, reading, refuse_oversized
from drsn_jax.outputs import write_json, written_whole

SIGMF_SUFFIXES = (".sigmf-meta", ".sigmf-data", ".sigmf")
GENERATOR = "drsn-jax classify"
Metadata = dict[str, Any]

_MAX_METADATA_BYTES = 2**28


def read_sigmf(path: Path, hints: Hints) -> Recording:
    with reading(path, "a SigMF recording"):
        file = open_sigmf(path)
        fields, channels = file.get_global_info(), int(file.num_channels)
        frequencies = {capture["core:frequency"] for capture in file.get_captures() if "core:frequency" in capture}
        retuned = ", retuned between captures, so that frequencies are relative" if len(frequencies) > 1 else ""
        centre = frequencies.pop() if len(frequencies) == 1 else None
        return Recording(
            str(path),
            f"SigMF {fields['core:datatype']}{retuned}",
            lambda start, stop: np.reshape(file.read_samples(start, stop - start), (stop - start, channels)).T,
            channels,
            int(file.sample_count),
            file.is_complex_data,
            sample_rate_hz=float(fields["core:sample_rate"]) if "core:sample_rate" in fields else None,
            centre_frequency_hz=None if centre is None else float(centre),
            annotations=tuple(_annotations(file)),
        )


def _annotations(file: Any) -> Iterator[Annotation]:
    """The labelled ones, but not our own: a model's guesses must not pass for the truth."""
    first = file.get_global_field("core:offset", 0)
    ends = [*(capture["core:sample_start"] for capture in file.get_captures()), first + file.sample_count]
    for each in file.get_annotations():
        label, start = each.get("core:label") or each.get("core:description"), int(each["core:sample_start"])
        if label and each.get("core:generator") != GENERATOR:
            count = each.get("core:sample_count", min((end for end in ends if end > start), default=start) - start)
            yield Annotation(start - first, start - first + int(count), str(label))


def pair_of(path: Path) -> tuple[Path, Path]:
    """The metadata file and the data file, from either."""
    meta, metadata = _metadata(path)
    with reading(meta, "SigMF metadata"):
        # Only a name counts, so that metadata cannot point outside its own folder.
        named = metadata["global"].get("core:dataset")
        return meta, existing_file(meta.with_name(Path(named).name) if named else meta.with_suffix(".sigmf-data"))


def _metadata(path: Path) -> tuple[Path, Metadata]:
    meta = existing_file(path if path.suffix.lower() == ".sigmf-meta" else path.with_suffix(".sigmf-meta"))
    refuse_oversized(meta.stat().st_size, str(meta), "check that it is metadata", _MAX_METADATA_BYTES)
    with reading(meta, "SigMF metadata"):
        return meta, json.loads(meta.read_text(encoding="utf-8-sig"))


def open_sigmf(path: Path) -> Any:
    """The library's view of a recording. A data file that is cut off keeps its whole samples."""
    from sigmf import sigmffile

    with warnings.catch_warnings(action="ignore"):
        if path.suffix.lower() == ".sigmf":
            return sigmffile.fromarchive(path, skip_checksum=True)
        file, data = sigmffile.SigMFFile(metadata=_metadata(path)[1]), pair_of(path)[1]
        header, *later = [capture.get("core:header_bytes", 0) for capture in file.get_captures()] or [0]
        if any(later):
            raise InputError(f"{path} has headers between its captures; convert it to a conforming SigMF data file.")
        size = data.stat().st_size - header - file.get_global_field("core:trailing_bytes", 0)
        size -= size % (file.get_sample_size() * file.num_channels)
        file.set_data_file(data, skip_checksum=True, offset=header, size_bytes=size)
        return file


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
    """Write a pair. The library's own writer empties the old file before it knows that the new one is sound."""
    with written_whole(path.with_suffix(".sigmf-data")) as draft, draft.open("wb") as data:
        for block in blocks:
            data.write(block.T.astype("<c8" if np.iscomplexobj(block) else "<f4").tobytes())
    write_json(path.with_suffix(".sigmf-meta"), metadata)
