"""WAV, RF64 and Wave64."""

import dataclasses
import io
import re
from pathlib import Path
from typing import IO, Any

import numpy as np

from drsn_jax.io.recording import Hints, Recording
from drsn_jax.io.stored import reading

_CHUNK = re.compile(rb"(\x00?)([A-Za-z_][\w ]{3})(.{4})", re.DOTALL)  # A chunk of odd size should be padded.
_MOST_CHUNKS = 1000
_UNKNOWN_SIZE = 2**32 - 1


def read_wav(path: Path, hints: Hints) -> Recording:
    import soundfile

    with reading(path, "a WAV file"), path.open("rb") as file:
        info, (chunks, end) = soundfile.info(path), _chunks(file, path.stat().st_size)
        # SpectraVue, HDSDR and SDR# put the tuned frequency after two times. SDR Console puts XML there instead.
        auxi = _content(file, chunks.get(b"auxi"))
        centre = _number(auxi[32:36]) if auxi[1:2] == b"\x07" else 0
        frame_bytes = _number(_content(file, chunks.get(b"fmt "))[12:14])
        file.seek(end)
        rest = file.read(9)

    def fetch(start: int, stop: int) -> np.ndarray:
        with reading(path, "a WAV file"):
            return soundfile.read(path, start=start, stop=stop, dtype="float32", always_2d=True)[0].T

    recording = Recording(
        str(path),
        f"{info.format}, {info.subtype_info.lower()}",
        fetch,
        info.channels,
        info.frames,
        is_complex=False,
        sample_rate_hz=float(info.samplerate),
        centre_frequency_hz=float(centre) or None,
        may_be_iq=info.channels == 2,
    )
    samples_go_on = list(chunks)[-1:] == [b"data"] and len(rest) > 8 and not rest.startswith((b"ID3", b"TAG"))
    return (
        _recovered(recording, path, info, chunks[b"data"], frame_bytes) if samples_go_on and frame_bytes else recording
    )


def _chunks(file: IO[bytes], file_bytes: int) -> tuple[dict[bytes, int], int]:
    """Where the content of each RIFF or RF64 chunk starts, and where the last one ends."""
    head, end = file.read(12), 12
    stated_bytes = 0 if _number(head[4:8]) == _UNKNOWN_SIZE else 8 + _number(head[4:8])
    chunks: dict[bytes, int] = {}
    for _ in range(_MOST_CHUNKS if head.startswith((b"RIFF", b"RF64")) else 0):
        file.seek(end)
        if not (chunk := _CHUNK.match(file.read(9))):
            break
        start, size = end + chunk.end(), _number(chunk[3])
        if chunk[2] == b"data" and b"ds64" in chunks:
            size = _number(_content(file, chunks[b"ds64"])[8:16])
        if b"data" in chunks and start + size > max(file_bytes, stated_bytes):
            break  # Samples that only look like a name.
        chunks.setdefault(chunk[2], start)
        end = min(start + size, file_bytes)
    return chunks, end


def _content(file: IO[bytes], start: int | None) -> bytes:
    """As much of a chunk as we use."""
    if start is None:
        return b""
    file.seek(start)
    return file.read(36)


def _number(content: bytes) -> int:
    return int.from_bytes(content, "little")


def _recovered(recording: Recording, path: Path, info: Any, offset: int, frame_bytes: int) -> Recording:
    """A recorder that died never wrote the last size, so the samples run to the end of the file."""
    import soundfile

    layout = {"samplerate": info.samplerate, "channels": info.channels, "subtype": info.subtype, "endian": "LITTLE"}

    def fetch(start: int, stop: int) -> np.ndarray:
        with reading(path, "a WAV file"):
            raw = np.fromfile(path, np.uint8, (stop - start) * frame_bytes, offset=offset + start * frame_bytes)
            samples, _ = soundfile.read(io.BytesIO(raw.data), format="RAW", dtype="float32", always_2d=True, **layout)
        return samples.T

    return dataclasses.replace(recording, fetch=fetch, length=(path.stat().st_size - offset) // frame_bytes)
