"""Writing samples, in the format that a name's suffix asks for, with all the metadata that it has a place for."""

import csv
import logging
import struct
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from drsn_jax.errors import InputError, look_up
from drsn_jax.io.outputs import kept_as_text, written_whole
from drsn_jax.io.recording import Recording
from drsn_jax.io.sigmf.writer import write_sigmf
from drsn_jax.io.wav import AUXI, info_tags, is_tuning

_MOST_WAV_CHANNELS = 1024
_MOST_WAV_RATE_HZ = 2**29  # Above it, the bytes a second of I/Q overflow their field.
_MOST_RIFF_BYTES = 2**32 - 2**14  # With room for the header.
_RF64_SIZE_OFFSET = 20
_AUXI_BYTES = 164  # As SpectraVue writes it.
_NO_TIMES = 2 * struct.pack("<8H", 1970, 1, 4, 1, 0, 0, 0, 0)  # Thursday, 1 January 1970, as Windows has it.


def writer_for(path: Path) -> Callable[[Path, Recording], None]:
    writers = {".npy": _npy, ".npz": _npz, ".csv": _csv, ".wav": _wav, ".cf32": _cf32, ".sigmf-meta": write_sigmf}
    return look_up(writers, path.suffix.lower(), "output format")


def files_of(path: Path) -> list[Path]:
    """Every file that writing `path` writes."""
    return [path, path.with_suffix(".sigmf-data")] if path.suffix.lower() == ".sigmf-meta" else [path]


def write_array(path: Path, array: np.ndarray) -> None:
    with written_whole(path) as draft, draft.open("wb") as file:
        # Given a real file, NumPy writes through C and misses a disk that fills on the last block.
        np.save(SimpleNamespace(write=file.write), array)


def _say_what_is_left_out(path: Path, recording: Recording, *, has_rate: bool, has_centre: bool) -> None:
    left_out = {
        "sample rate": recording.sample_rate_hz and not has_rate,
        "centre frequency": recording.centre_frequency_hz and not has_centre,
        "annotations": recording.annotations,
        "other metadata": recording.sigmf or (info_tags(recording.wav_chunks) and path.suffix.lower() != ".wav"),
    }
    if names := " or the ".join(filter(left_out.get, left_out)):
        logging.getLogger("drsn_jax").info("%s has no place for the %s; a .sigmf-meta file has.", path, names)


def _columns(block: np.ndarray) -> np.ndarray:
    """`[time, channel]` in real numbers, with I and Q side by side."""
    return np.ascontiguousarray(block.T).view(np.float32)


def _squeezed(recording: Recording) -> np.ndarray:
    return recording.samples[0] if recording.channels == 1 else recording.samples


def _npy(path: Path, recording: Recording) -> None:
    write_array(path, _squeezed(recording))
    _say_what_is_left_out(path, recording, has_rate=False, has_centre=False)


def _npz(path: Path, recording: Recording) -> None:
    facts = {"sample_rate_hz": recording.sample_rate_hz, "centre_frequency_hz": recording.centre_frequency_hz}
    known = {name: value for name, value in facts.items() if value is not None}
    with written_whole(path) as draft, draft.open("wb") as file:
        np.savez(file, x=_squeezed(recording), allow_pickle=False, **known)
    _say_what_is_left_out(path, recording, has_rate=True, has_centre=True)


def _cf32(path: Path, recording: Recording) -> None:
    if not recording.is_complex or recording.channels > 1:
        raise InputError("A .cf32 file holds one complex channel; write .sigmf-meta or .npy instead.")
    with written_whole(path) as draft, draft.open("wb") as file:
        file.writelines(block.astype("<c8").tobytes() for block in recording.blocks())
    _say_what_is_left_out(path, recording, has_rate=False, has_centre=False)


def _csv(path: Path, recording: Recording) -> None:
    """The times and the columns' names are those of the file that was read, if it had any."""
    parts = ("I", "Q") if recording.is_complex else ("channel",)
    names = [f"{part} {channel}" for channel in range(recording.channels) for part in parts]
    if not recording.is_complex and len(recording.channel_names) == len(names):
        names = list(map(kept_as_text, recording.channel_names))
    rate = recording.sample_rate_hz
    first_time = recording.first_time_s + (recording.seconds_at(recording.first_sample) or 0) if rate else 0
    # Times that start from a clock's reading need all of a double's digits.
    formats = ["%.17g" if abs(first_time) > recording.length / (rate or 1) else "%.14g"] + ["%.9g"] * len(names)
    with written_whole(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        if recording.centre_frequency_hz and recording.is_complex:
            file.write(f"# Centre frequency (Hz),{recording.centre_frequency_hz:.14g}\n")
        csv.writer(file, lineterminator="\n").writerow(["time (s)" if rate else "index", *names])
        for start, stop in recording.block_spans():
            times = first_time + np.arange(start, stop) / (rate or 1)
            np.savetxt(file, np.column_stack([times, _columns(recording.read(start, stop))]), formats, ",")
    _say_what_is_left_out(path, recording, has_rate=True, has_centre=recording.is_complex)


def _wav(path: Path, recording: Recording) -> None:
    import soundfile

    rate = recording.sample_rate_hz or 0
    if not 1 <= rate < _MOST_WAV_RATE_HZ or rate % 1:
        raise InputError(f"WAV cannot hold a rate of {recording.sample_rate_hz} Hz; write .sigmf-meta or .npy instead.")
    width = recording.channels * (1 + recording.is_complex)
    if width > _MOST_WAV_CHANNELS:
        raise InputError(f"WAV cannot hold {width} channels; write .sigmf-meta or .npy instead.")
    centre = round(recording.centre_frequency_hz or 0)
    has_centre = 0 < centre < 2**32
    chunks = _wav_chunks(recording, centre if has_centre else None)
    is_large = np.float32().nbytes * width * recording.length + len(chunks) > _MOST_RIFF_BYTES
    with written_whole(path) as draft:
        try:
            with soundfile.SoundFile(
                draft, "w", int(rate), width, "FLOAT", format="RF64" if is_large else "WAV"
            ) as wav:
                for block in recording.blocks():
                    wav.write(_columns(block))
        except (soundfile.LibsndfileError, AssertionError) as error:  # How soundfile reports a short write.
            raise OSError("the disk is full, or failed") from error
        with draft.open("r+b") as file:  # libsndfile has no way to add a chunk from Python.
            size = file.seek(0, 2) + file.write(chunks) - len(b"RIFFsize")
            file.seek(_RF64_SIZE_OFFSET if is_large else len(b"RIFF"))
            file.write(struct.pack("<Q" if is_large else "<I", size))
    _say_what_is_left_out(path, recording, has_rate=True, has_centre=has_centre)


def _wav_chunks(recording: Recording, centre_hz: int | None) -> bytes:
    """The source's own chunks, and one for the centre frequency. Of a part, only the title and the like still hold."""
    is_moved = recording.first_sample or recording.is_band
    kept = [(name, content) for name, content in recording.wav_chunks if not is_moved or content.startswith(b"INFO")]
    tuning = next((content for name, content in kept if is_tuning(name, content)), _NO_TIMES.ljust(_AUXI_BYTES, b"\0"))
    kept = [chunk for chunk in kept if not is_tuning(*chunk)]
    if centre_hz:
        kept.append((b"auxi", AUXI.pack(AUXI.unpack_from(tuning)[0], centre_hz) + tuning[AUXI.size :]))
    return b"".join(name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2) for name, body in kept)
