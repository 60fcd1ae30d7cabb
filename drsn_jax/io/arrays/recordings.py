"""Recordings in files of named arrays."""

import dataclasses
from pathlib import Path

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.io import time_axis
from drsn_jax.io.arrays.array_file import ArrayFile
from drsn_jax.io.recording import MOST_COLUMNS, Hints, Recording, axis_of_time
from drsn_jax.io.stored import Stored

TIME_NAMES = ("t", "time", "times", "time_s")
CENTRE_NAMES = {f"{centre}_{unit}" for centre in ("centre", "center") for unit in ("freq", "frequency", "frequency_hz")}
CENTRE_NAMES |= {"fc", "inputcenter"}

_TIMES_CHECKED = 4096


def read_array_recording(path: Path, hints: Hints) -> Recording:
    file = ArrayFile(path)
    name, times = samples_and_times(file, hints.variable)
    stored = file.arrays[name]
    if starts_with_times(stored):
        times, stored = _columns(stored, 0, 1), _columns(stored, 1, stored.shape[1])
    recording = _laid_out(path, name, stored)
    rate = hints.sample_rate_hz or file.sample_rate_hz(name)
    if rate is None and times and times.dtype.kind in "iuf" and times.size == recording.length > 1:
        seconds = times.whole().ravel()
        if not time_axis.counts_rows(seconds):
            rate = time_axis.rate_from_times(seconds, str(path))
            recording = dataclasses.replace(recording, first_time_s=float(seconds[0]))
    # Beside a real signal, `fc` is the carrier that is already in it.
    centre = file.number(CENTRE_NAMES, name) if recording.is_complex or recording.may_be_iq else None
    centre = centre if hints.centre_frequency_hz is None else hints.centre_frequency_hz
    return dataclasses.replace(recording, sample_rate_hz=rate, centre_frequency_hz=centre)


def samples_and_times(file: ArrayFile, variable: str | None) -> tuple[str, Stored | None]:
    """The name of the array of samples, and the array of their times if there is one."""
    time = file.find(TIME_NAMES) if len(file.arrays) > 1 else None
    name = file.signal_name(variable, besides=[time])
    return name, file.arrays[time] if time and time != name else None


def starts_with_times(stored: Stored) -> bool:
    """True for a narrow table whose first column rises evenly."""
    is_table = len(stored.shape) == 2 and 1 < stored.shape[1] <= MOST_COLUMNS < stored.shape[0]
    return (
        is_table
        and stored.dtype.kind == "f"
        and time_axis.looks_like_time(stored[:: stored.shape[0] // _TIMES_CHECKED + 1, :1].ravel())
    )


def _columns(stored: Stored, first: int, end: int) -> Stored:
    return Stored((stored.shape[0], end - first), stored.dtype, lambda index: stored[index[:1]][:, first:end])


def _laid_out(path: Path, name: str, stored: Stored) -> Recording:
    """Take `[time]`, a table, or three axes with one channel, or I and Q, on either of the last two."""
    shape = stored.shape
    paired = len(shape) == 3 and 2 in shape[1:] and stored.dtype.kind != "c"
    has_rows = len(shape) == 3 and max(shape[1:]) > 2 and (paired or 1 in shape[1:])
    if not stored.is_numeric or not (len(shape) in (1, 2) or has_rows):
        raise InputError(
            f"{name} in {path} is {stored.dtype.name}{list(shape)}, not samples; name another with `variable`."
        )
    axis = axis_of_time(shape)

    def fetch(start: int, stop: int) -> np.ndarray:
        block = np.moveaxis(stored[(*[slice(None)] * axis, slice(start, stop))], axis, -1)
        return block[:, 0] + 1j * block[:, 1] if paired else block.reshape(-1, block.shape[-1])

    return Recording(
        str(path),
        f"the array {name}",
        fetch,
        channels=stored.size // max(shape[axis], 1) // (1 + paired),
        length=shape[axis],
        is_complex=paired or stored.dtype.kind == "c",
        may_be_iq=axis == 0 and shape[1:] == (2,) and stored.dtype.kind != "c",
    )
