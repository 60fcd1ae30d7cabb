"""`read_recording`: choosing the reader. To add a format, write its reader and list it in `READERS`."""

import dataclasses
import math
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.io.array_recordings import read_array_recording
from drsn_jax.io.arrays import ARRAY_READERS, refuse_pickle
from drsn_jax.io.csv_files import read_csv
from drsn_jax.io.raw import read_raw
from drsn_jax.io.recording import Hints, Recording
from drsn_jax.io.sigmf_files import SIGMF_SUFFIXES, read_sigmf
from drsn_jax.io.sigmf_metadata import meta_file, open_sigmf
from drsn_jax.io.stored import existing_file
from drsn_jax.io.text_table import TEXT_SUFFIXES
from drsn_jax.io.wav import read_wav

READERS: dict[str, Callable[[Path, Hints], Recording]] = {
    **dict.fromkeys(SIGMF_SUFFIXES, read_sigmf),
    **dict.fromkeys((".wav", ".wave", ".rf64", ".w64"), read_wav),
    **dict.fromkeys(TEXT_SUFFIXES, read_csv),
    **dict.fromkeys(ARRAY_READERS, read_array_recording),
}

_SAME_SIGNAL_CORRELATION = 0.99


def read_recording(
    path: str | os.PathLike[str],
    *,
    sample_type: str | None = None,
    sample_rate_hz: float | None = None,
    centre_frequency_hz: float | None = None,
    variable: str | None = None,
    iq: bool | None = None,
) -> Recording:
    """Open a recording by its suffix. The keywords are for what the file does not say, or says wrongly.

    Args:
        path: SigMF, WAV, raw samples, `.npy`, `.npz`, MAT, HDF5 or CSV.
        sample_type: Of a raw file, such as `cu8`, `cs8`, `cs16` or `cf32`. It is never guessed.
        sample_rate_hz, centre_frequency_hz: Replace the file's own.
        variable: The array or column to read, where there are several.
        iq: Whether two real channels are I and Q. By default those of a stereo WAV or a `[time, 2]` array are,
            unless they carry the same signal.
    """
    file = existing_file(Path(path))
    refuse_pickle(file)
    reader = READERS.get(file.suffix.lower(), read_raw)
    if sample_type and reader is not read_raw:
        raise InputError(f"{file} says its own sample type; leave out --sample-type, or rename it if it is raw.")
    with np.errstate(all="ignore"):  # What is not finite is reported, with its position.
        recording = reader(file, Hints(sample_type, sample_rate_hz, variable, iq))
    if recording.length < 1 or recording.channels < 1:
        raise InputError(f"{file} holds no samples; record or copy it again.")
    rate = recording.sample_rate_hz if sample_rate_hz is None else sample_rate_hz
    centre = recording.centre_frequency_hz if centre_frequency_hz is None else centre_frequency_hz
    if (rate is not None and not 0 < rate < math.inf) or not math.isfinite(centre or 0):
        raise InputError(
            f"{file} cannot have a rate of {rate} Hz and a centre of {centre}; pass --sample-rate and --centre."
        )
    recording = dataclasses.replace(recording, sample_rate_hz=rate, centre_frequency_hz=centre)
    if iq is None and recording.may_be_iq:
        # Clean BPSK that rests at 45 degrees looks just the same, so the user is told.
        if _carry_the_same_signal(recording):
            note = "its two channels alike and so not taken as I and Q (--iq does that)"
            return dataclasses.replace(recording, reading=f"{recording.reading}, {note}")
        iq = True
    return _as_iq(recording) if iq and not recording.is_complex else recording


def source_files(path: Path) -> list[Path]:
    """Every file that reading `path` reads. The last holds the samples."""
    return [meta_file(path), open_sigmf(path).data_file] if path.suffix.lower() in SIGMF_SUFFIXES[:2] else [path]


def _carry_the_same_signal(recording: Recording) -> bool:
    starts = range(0, recording.length, max(recording.length // 32, 4096))
    left, right = np.hstack([recording.read(start, start + 4096) for start in starts]).astype(float)
    left, right = left - left.mean(), right - right.mean()
    return bool(left @ right > _SAME_SIGNAL_CORRELATION * np.linalg.norm(left) * np.linalg.norm(right))


def _as_iq(recording: Recording) -> Recording:
    if recording.channels != 2:
        raise InputError(f"I and Q need two channels, and {recording.name} has {recording.channels}; leave out --iq.")

    def fetch(start: int, stop: int) -> np.ndarray:
        return np.ascontiguousarray(recording.read(start, stop).T).view(np.complex64).T

    reading = f"{recording.reading}, its two channels taken as I and Q"
    return dataclasses.replace(recording, reading=reading, fetch=fetch, channels=1, is_complex=True, may_be_iq=False)
