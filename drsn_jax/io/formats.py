"""`read_recording`: choosing the reader. To add a format, write its reader and list it in `READERS`."""

import dataclasses
import math
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.io.arrays.array_file import ARRAY_READERS, refuse_pickle
from drsn_jax.io.arrays.recordings import read_array_recording
from drsn_jax.io.file_names import NameFacts, facts_in_name
from drsn_jax.io.raw import RAW_SUFFIXES, is_portapack_notes, portapack_notes, read_raw
from drsn_jax.io.recording import Hints, Recording
from drsn_jax.io.refusals import existing_file
from drsn_jax.io.sdrangel import read_sdriq
from drsn_jax.io.sigmf.metadata import meta_file, open_sigmf
from drsn_jax.io.sigmf.reader import SIGMF_SUFFIXES, read_sigmf
from drsn_jax.io.stereo import as_iq, carry_one_real_signal
from drsn_jax.io.text.columns import read_csv
from drsn_jax.io.text.table import TEXT_SUFFIXES
from drsn_jax.io.wav import read_wav

# Any other file is raw.
READERS: dict[str, Callable[[Path, Hints], Recording]] = {
    **dict.fromkeys(SIGMF_SUFFIXES, read_sigmf),
    **dict.fromkeys((".wav", ".wave", ".rf64", ".w64"), read_wav),
    **dict.fromkeys(TEXT_SUFFIXES, read_csv),
    **dict.fromkeys(ARRAY_READERS, read_array_recording),
    ".sdriq": read_sdriq,
}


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

    What neither gives is taken from the file's name, if that fits the whole pattern of a radio program.

    Args:
        path: SigMF, WAV, raw samples, `.sdriq`, `.npy`, `.npz`, MAT, HDF5 or CSV.
        sample_type: Of a raw file, such as `cu8`, `cs8`, `cs16` or `cf32`. It is never guessed.
        sample_rate_hz, centre_frequency_hz: Replace the file's own.
        variable: The array or column to read, where there are several. It may be a pattern, such as `X*_DE_time`.
        iq: Whether two real channels are I and Q. By default those of a stereo WAV, a `[time, 2]` array or a table of
            two unnamed columns are, unless they carry one real signal.
    """
    file = existing_file(Path(path))
    refuse_pickle(file)
    if file.suffix.lower() == ".sigmf-collection":
        raise InputError(f"{file} only lists recordings; give their .sigmf-meta files, or their folder.")
    reader, named = READERS.get(file.suffix.lower(), read_raw), facts_in_name(file)
    if sample_type and reader is not read_raw:
        raise InputError(f"{file} says its own sample type; leave out `sample_type`, or rename it if it is raw.")
    if sample_rate_hz is not None and not 0 < sample_rate_hz < math.inf:
        raise InputError(f"`sample_rate_hz` must be a positive number, not {sample_rate_hz}.")
    hints = Hints(sample_type or named.sample_type, sample_rate_hz, centre_frequency_hz, variable, iq)
    with np.errstate(all="ignore"):  # What is not finite is reported, with its position.
        recording = reader(file, hints)
    if recording.length < 1 or recording.channels < 1:
        raise InputError(f"{file} holds no samples; record or copy it again.")
    if sample_rate_hz is not None:
        recording = dataclasses.replace(recording, sample_rate_hz=sample_rate_hz)
    if centre_frequency_hz is not None:
        captures = tuple(capture._replace(centre_frequency_hz=None) for capture in recording.captures)
        recording = dataclasses.replace(recording, centre_frequency_hz=centre_frequency_hz, captures=captures)
    recording = _with_facts_in_name(recording, named)
    if iq is None and recording.may_be_iq:
        # Clean BPSK that rests at 45 degrees looks just the same, so the user is told.
        if not named.program and carry_one_real_signal(recording):
            note = "its two channels holding one real signal and so not taken as I and Q (`iq=True` does that)"
            return dataclasses.replace(recording, reading=f"{recording.reading}, {note}")
        iq = True
    return as_iq(recording) if iq and not recording.is_complex else recording


def _with_facts_in_name(recording: Recording, named: NameFacts) -> Recording:
    words = {"sample_rate_hz": "rate", "centre_frequency_hz": "centre"}
    facts = {key: getattr(named, key) for key in words if getattr(recording, key) is None}
    if not (facts := {key: value for key, value in facts.items() if value is not None}):
        return recording
    reading = f"{recording.reading}, with the {' and '.join(map(words.__getitem__, facts))} in its {named.program} name"
    return dataclasses.replace(recording, reading=reading, **facts)


def source_files(path: Path) -> list[Path]:
    """Every file that reading `path` reads. The last holds the samples."""
    if path.suffix.lower() in (".sigmf-meta", ".sigmf-data"):
        return [meta_file(path), open_sigmf(path).data_file]
    return [*filter(None, [portapack_notes(path)]), path]


def is_companion(path: Path) -> bool:
    """True for a file that belongs to another recording, and that a search of a folder should pass over."""
    return path.suffix.lower() in (".sigmf-data", ".sigmf-collection") or is_portapack_notes(path)


def holds_samples(path: Path) -> bool:
    """True if a search of a folder should take this file: its name is enough for `read_recording` to open it."""
    is_known = path.suffix.lower() in READERS | RAW_SUFFIXES or facts_in_name(path).program is not None
    return is_known and not is_companion(path)
