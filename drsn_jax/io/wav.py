"""WAV, RF64 and Wave64. The chunks are walked here, because libsndfile refuses or misreads what recorders leave."""

import dataclasses
import io
import logging
import math
import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from drsn_jax.io.interleaved import Encoding, InterleavedFile
from drsn_jax.io.recording import Hints, Recording
from drsn_jax.io.refusals import reading

# SpectraVue, HDSDR and SDR# start their `auxi` chunk with two Windows times and the tuned frequency.
AUXI = struct.Struct("<32sI")
_YEARS = range(1900, 2201)

# By the format's tag and the bytes of a number: libsndfile's name for it, and its type. libsndfile decodes the void.
_PCM, _FLOAT, _A_LAW, _MU_LAW, _EXTENSIBLE = 1, 3, 6, 7, 0xFFFE
_SUBTYPES = {
    **{(_PCM, 1): ("PCM_U8", "u1"), (_PCM, 2): ("PCM_16", "<i2"), (_PCM, 3): ("PCM_24", "V3")},
    **{(_PCM, 4): ("PCM_32", "<i4"), (_FLOAT, 4): ("FLOAT", "<f4"), (_FLOAT, 8): ("DOUBLE", "<f8")},
    **{(_A_LAW, 1): ("ALAW", "V1"), (_MU_LAW, 1): ("ULAW", "V1")},
}
# The tag, channels, rate, bytes a second, bytes a frame and bits a number; then the true tag of an extensible format.
_FORMAT = struct.Struct("<HHIIHH8xH")
_SIZES_64 = struct.Struct("<QQ")  # Of the file and of its samples, in RF64's `ds64` chunk.
_RIFF_HEADER_BYTES, _CHUNK_HEADER_BYTES = 12, 8
_CHUNK = re.compile(rb"(\x00?)([A-Za-z_][\w ]{3})(.{4})", re.DOTALL)  # A chunk of odd size should be padded.
_INFO_TAG = re.compile(rb"(I[A-Z]{3}).{4}([^\0]*)", re.DOTALL)
_APPENDED = (b"ID3", b"TAG", b"APET", b"RIFF")  # Tags, or another file.
# Sizes that agree end a file, unless they cover less than this share of it. Some recorders, such as Python's `wave`,
# state the size of their first block and correct it when they close the file. If they die first, the samples go on.
_FIRST_BLOCK_SHARE = 1 / 16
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
    file_bytes = path.stat().st_size
    with reading(path, "a WAV file"), path.open("rb") as file:
        chunks, stated_bytes = _chunks(file, file_bytes)
        notes = tuple((each.name, _content(file, each)) for each in chunks if _is_note(each, file_bytes))
        recording, fault = _plain_samples(path, file, chunks, stated_bytes) or _through_libsndfile(path)
    if fault and recording.length:
        logging.getLogger("drsn_jax").warning("%s %s; %s samples are read.", path, fault, f"{recording.length:,}")
    centre = next((AUXI.unpack_from(content)[1] for name, content in notes if is_tuning(name, content)), 0)
    return dataclasses.replace(
        recording, centre_frequency_hz=float(centre) or None, may_be_iq=recording.channels == 2, wav_chunks=notes
    )


def _plain_samples(
    path: Path, file: IO[bytes], chunks: Sequence[_Chunk], stated_bytes: int
) -> tuple[Recording, str | None] | None:
    """The samples of a RIFF or RF64 file and what is wrong with it, unless they are compressed."""
    by_name = {chunk.name: chunk for chunk in reversed(chunks)}
    if not by_name.keys() >= {b"fmt ", b"data"}:
        return None
    form = _content(file, by_name[b"fmt "]).ljust(_FORMAT.size, b"\0")
    tag, channels, rate, second_bytes, frame_bytes, bits, true_tag = _FORMAT.unpack_from(form)
    kind = _SUBTYPES.get((true_tag if tag == _EXTENSIBLE else tag, math.ceil(bits / 8)))
    if not (kind and channels) or (bits, frame_bytes) == (24, 4 * channels):  # Only the samples show how those lie.
        return None
    runs, fault = _sample_runs(file, chunks, stated_bytes, path.stat().st_size)
    samples = InterleavedFile(path, Encoding(np.dtype(kind[1]), is_complex=False, channels=channels), runs)
    if (second_bytes, frame_bytes) != (rate * samples.encoding.frame_bytes, samples.encoding.frame_bytes):
        fault = fault or "has a header that contradicts itself about the rate or the size of a sample"
    recording = samples.recording(path, f"WAV {kind[0]}", sample_rate_hz=float(rate) or None)
    if samples.encoding.number.kind != "V":
        return recording, fault
    layout = {"format": "RAW", "subtype": kind[0], "endian": "LITTLE", "channels": channels, "samplerate": 1}

    def fetch(start: int, stop: int) -> np.ndarray:
        return _decoded(path, io.BytesIO(samples.frames(start, stop).data), **layout)

    return dataclasses.replace(recording, fetch=fetch), fault


def _through_libsndfile(path: Path) -> tuple[Recording, str | None]:
    import soundfile

    def fetch(start: int, stop: int) -> np.ndarray:
        return _decoded(path, path, start=start, stop=stop)

    info = soundfile.info(path)
    kind, rate = f"{info.format} {info.subtype}", float(info.samplerate)
    fault = "is cut off, or its header contradicts itself" if "should be" in info.extra_info else None
    return Recording(str(path), kind, fetch, info.channels, info.frames, False, rate), fault


def _decoded(path: Path, source: Path | io.BytesIO, **options: Any) -> np.ndarray:
    import soundfile

    with reading(path, "a WAV file"):
        return soundfile.read(source, dtype="float32", always_2d=True, **options)[0].T


def is_tuning(name: bytes, content: bytes) -> bool:
    """True for an `auxi` chunk that starts with a year. SDR Console puts XML there instead."""
    return name == b"auxi" and len(content) >= AUXI.size and _number(content[:2]) in _YEARS


def info_tags(chunks: Sequence[tuple[bytes, bytes]]) -> dict[str, str]:
    """The text of each tag in the `INFO` lists, such as `INAM` for the title."""
    lists = (content.removeprefix(b"INFO") for _, content in chunks if content.startswith(b"INFO"))
    return {tag.decode(): text.decode(errors="replace") for each in lists for tag, text in _INFO_TAG.findall(each)}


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
    is_closed = is_whole and any(runs) and file_bytes < min(end / _FIRST_BLOCK_SHARE, _OVERFLOWING_BYTES)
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
