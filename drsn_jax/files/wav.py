"""WAV, RF64 and Wave64."""

import dataclasses
import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from drsn_jax.files.recording import Hints, Recording
from drsn_jax.files.stored import reading

# SpectraVue, HDSDR and SDR# put the tuned frequency in an `auxi` chunk, after its size and two times.
_AUXI = re.compile(rb"auxi.{4}.\x07.{30}(.{4})", re.DOTALL)
_HEADER = re.compile(rb"RIFF.*?fmt .{16}(..).*?data(.{4})", re.DOTALL)
_CHUNK = re.compile(rb"\x00?([A-Za-z][\w ]{3})(.{4})", re.DOTALL)


def read_wav(path: Path, hints: Hints) -> Recording:
    import soundfile

    with reading(path, "a WAV file"), path.open("rb") as file:
        info, head = soundfile.info(path), file.read(1024)

    def fetch(start: int, stop: int) -> np.ndarray:
        with reading(path, "a WAV file"):
            return soundfile.read(path, start=start, stop=stop, dtype="float32", always_2d=True)[0].T

    auxi = _AUXI.search(head)
    recording = Recording(
        str(path),
        f"{info.format}, {info.subtype_info.lower()}",
        fetch,
        info.channels,
        info.frames,
        is_complex=False,
        sample_rate_hz=float(info.samplerate),
        centre_frequency_hz=float(int.from_bytes(auxi[1], "little")) if auxi else None,
        may_be_iq=info.channels == 2,
    )
    if (header := _HEADER.match(head)) and _samples_go_on(path, header.end() + int.from_bytes(header[2], "little")):
        return _recovered(recording, path, info, header.end(), max(int.from_bytes(header[1], "little"), 1))
    return recording


def _samples_go_on(path: Path, stated_end: int) -> bool:
    """Whether what follows the stated end of the samples is more of them, and not another chunk."""
    left = path.stat().st_size - stated_end
    with path.open("rb") as file:
        file.seek(stated_end)
        after = file.read(9)
    chunk = _CHUNK.match(after)
    return (
        left > 8
        and not after.startswith((b"ID3", b"TAG"))
        and not (chunk and int.from_bytes(chunk[2], "little") <= left)
    )


def _recovered(recording: Recording, path: Path, info: Any, offset: int, frame_bytes: int) -> Recording:
    """A recorder that died never wrote the last size, so the samples run to the end of the file."""
    import soundfile

    layout = {"samplerate": info.samplerate, "channels": info.channels, "subtype": info.subtype, "endian": "LITTLE"}

    def fetch(start: int, stop: int) -> np.ndarray:
        with reading(path, "a WAV file"):
            raw = np.fromfile(path, np.uint8, (stop - start) * frame_bytes, offset=offset + start * frame_bytes)
            return soundfile.read(io.BytesIO(raw.tobytes()), format="RAW", dtype="float32", always_2d=True, **layout)[
                0
            ].T

    return dataclasses.replace(recording, fetch=fetch, length=(path.stat().st_size - offset) // frame_bytes)
