"""WAV, RF64 and Wave64. libsndfile reads the format; the chunks are walked here, because recorders bend their rules."""

import io
import logging
import re
import struct
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from drsn_jax.io.interleaved import Encoding, InterleavedFile
from drsn_jax.io.recording import Hints, Recording
from drsn_jax.io.stored import reading

# SpectraVue, HDSDR and SDR# start their `auxi` chunk with two Windows times and the tuned frequency.
AUXI = struct.Struct("<32sI")

# By libsndfile's subtype. It decodes those of type void.
_NUMBERS = {"PCM_U8": "u1", "PCM_16": "<i2", "PCM_32": "<i4", "FLOAT": "<f4", "DOUBLE": "<f8"}
_NUMBERS |= {"PCM_24": "V3", "ULAW": "V1", "ALAW": "V1"}
_FORMAT = struct.Struct("<8xIH")  # Bytes a second and bytes a frame, in the `fmt ` chunk.
_SIZES_64 = struct.Struct("<QQ")  # Of the file and of its samples, in RF64's `ds64` chunk.
_RIFF_HEADER_BYTES, _CHUNK_HEADER_BYTES = 12, 8
_CHUNK = re.compile(rb"(\x00?)([A-Za-z_][\w ]{3})(.{4})", re.DOTALL)  # A chunk of odd size should be padded.
_APPENDED = (b"ID3", b"TAG", b"APET", b"RIFF")  # Tags, or another file.
_UNKNOWN_SIZE = 2**32 - 1
_OVERFLOWING_BYTES = 2**31 - 2**16  # From here on, a recorder's 32-bit sizes may have stuck or wrapped.
# Beyond the first thousand, chunks must be this large on average, which bounds the time that the walk takes.
_SMALL_CHUNKS, _MEAN_CHUNK_BYTES = 1000, 64
_ABOUT_THE_SAMPLES = (b"fmt ", b"data", b"fact", b"ds64", b"PEAK", b"JUNK", b"PAD ", b"FLLR", b"kiwi")
_MOST_NOTE_BYTES = 2**20


class _Chunk(NamedTuple):
    """`start` and `stop` bound its content. `stop` is as stated, and may lie past the end of the file."""

    name: bytes
    start: int
    stop: int


def read_wav(path: Path, hints: Hints) -> Recording:
    import soundfile

    with reading(path, "a WAV file"), path.open("rb") as file:
        info, (chunks, stated_bytes) = soundfile.info(path), _chunks(file, path.stat().st_size)
        notes = [(each.name, _content(file, each)) for each in chunks if _is_note(each, path.stat().st_size)]
        if info.subtype in _NUMBERS and any(chunk.name == b"data" for chunk in chunks):
            runs, fault = _sample_runs(file, chunks, stated_bytes, path.stat().st_size)
            samples = InterleavedFile(path, Encoding(np.dtype(_NUMBERS[info.subtype]), False, info.channels), runs)
            fetch, length = _decoder(samples, info), samples.length
            stated = next(_FORMAT.unpack_from(_content(file, each)) for each in chunks if each.name == b"fmt ")
            if stated != (info.samplerate * samples.encoding.frame_bytes, samples.encoding.frame_bytes):
                fault = fault or "has a header that contradicts itself about the rate or the size of a sample"
        else:
            fetch, length = _libsndfile_reader(path), info.frames
            fault = "is cut off, or its header contradicts itself" if "should be" in info.extra_info else None
    if fault:
        logging.getLogger("drsn_jax").warning("%s %s; %s samples are read.", path, fault, f"{length:,}")
    centres = [AUXI.unpack_from(content)[1] for name, content in notes if is_tuning(name, content)]
    return Recording(
        str(path),
        f"{info.format}, {info.subtype_info.lower()}",
        fetch,
        info.channels,
        length,
        is_complex=False,
        sample_rate_hz=hints.sample_rate_hz or float(info.samplerate),
        centre_frequency_hz=float(centres[0]) if centres and centres[0] else None,
        may_be_iq=info.channels == 2,
        wav_chunks=tuple(notes),
    )


def is_tuning(name: bytes, content: bytes) -> bool:
    """True for an `auxi` chunk that starts with a year. SDR Console puts XML there instead."""
    return name == b"auxi" and len(content) >= AUXI.size and 1900 <= _number(content[:2]) <= 2200


def _chunks(file: IO[bytes], file_bytes: int) -> tuple[list[_Chunk], int]:
    """The chunks of a RIFF or RF64 file, and the size that it states for itself (0 if none)."""
    head, position = file.read(_RIFF_HEADER_BYTES), _RIFF_HEADER_BYTES
    if not head.startswith((b"RIFF", b"RF64")):
        return [], 0
    stated_bytes = 0 if _number(head[4:8]) == _UNKNOWN_SIZE else _CHUNK_HEADER_BYTES + _number(head[4:8])
    chunks: list[_Chunk] = []
    data_bytes, has_data = None, False
    while len(chunks) < _SMALL_CHUNKS + position // _MEAN_CHUNK_BYTES and not (has_data and position == stated_bytes):
        file.seek(min(position, file_bytes))
        if not (found := _CHUNK.match(file.read(_CHUNK_HEADER_BYTES + 1))):
            break
        name, start = found[2], position + found.end()
        size = data_bytes if name == b"data" and data_bytes is not None else _number(found[3])
        if has_data and start + size > max(file_bytes, stated_bytes):
            break  # Samples that only look like a name.
        chunks.append(_Chunk(name, start, position := start + size))
        has_data |= name == b"data"
        if name == b"ds64":
            riff_bytes, data_bytes = _SIZES_64.unpack_from(_content(file, chunks[-1]))
            stated_bytes = _CHUNK_HEADER_BYTES + riff_bytes
    return chunks, stated_bytes


def _sample_runs(
    file: IO[bytes], chunks: Sequence[_Chunk], stated_bytes: int, file_bytes: int
) -> tuple[list[range], str | None]:
    """The bytes of the samples (KiwiSDR writes many `data` chunks), and what is wrong with the file, if anything."""
    runs = [range(chunk.start, min(chunk.stop, file_bytes)) for chunk in chunks if chunk.name == b"data"]
    end = chunks[-1].stop
    if end > file_bytes:
        return runs, "is cut off"
    file.seek(end)
    goes_on = file_bytes - end > _CHUNK_HEADER_BYTES and not file.read(4).lstrip(b"\0").startswith(_APPENDED)
    is_whole = stated_bytes - end in (0, 1)
    # Sizes that agree end the file, unless they cover under half of it: some recorders, such as Python's `wave`, state
    # the size of their first block and correct it when they close the file. If they die first, the samples go on.
    is_closed = is_whole and any(runs) and file_bytes < min(2 * end, _OVERFLOWING_BYTES)
    if goes_on and chunks[-1].name == b"data" and not is_closed:
        return [*runs[:-1], range(runs[-1].start, file_bytes)], "was never closed, or its header understates its size"
    if is_whole:
        surplus = file_bytes - stated_bytes
        return runs, f"has {surplus:,} bytes after its end, which are left out" if surplus > 0 else None
    return runs, "is cut off" if stated_bytes > file_bytes else "has a header that contradicts itself about its size"


def _is_note(chunk: _Chunk, file_bytes: int) -> bool:
    """True for a whole chunk that a copy with other samples should keep, such as a title or cue points."""
    return chunk.name not in _ABOUT_THE_SAMPLES and chunk.stop <= min(chunk.start + _MOST_NOTE_BYTES, file_bytes)


def _content(file: IO[bytes], chunk: _Chunk) -> bytes:
    file.seek(chunk.start)
    return file.read(min(chunk.stop - chunk.start, _MOST_NOTE_BYTES))


def _number(content: bytes) -> int:
    return int.from_bytes(content, "little")


def _decoder(samples: InterleavedFile, info: Any) -> Callable[[int, int], np.ndarray]:
    import soundfile

    layout = {"samplerate": info.samplerate, "channels": info.channels, "subtype": info.subtype, "endian": "LITTLE"}

    def through_libsndfile(start: int, stop: int) -> np.ndarray:
        frames = io.BytesIO(samples.frames(start, stop).data)
        return soundfile.read(frames, format="RAW", dtype="float32", always_2d=True, **layout)[0].T

    return through_libsndfile if samples.encoding.number.kind == "V" else samples


def _libsndfile_reader(path: Path) -> Callable[[int, int], np.ndarray]:
    import soundfile

    def fetch(start: int, stop: int) -> np.ndarray:
        with reading(path, "a WAV file"):
            return soundfile.read(path, start=start, stop=stop, dtype="float32", always_2d=True)[0].T

    return fetch
