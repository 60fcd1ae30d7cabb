"""Recordings in files of named arrays."""

import dataclasses
from pathlib import Path

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.files import time_axis
from drsn_jax.files.arrays import ArrayFile
from drsn_jax.files.recording import MOST_COLUMNS, Hints, Recording
from drsn_jax.files.stored import Stored

TIME_NAMES = ("t", "time", "times", "time_s")
CENTRE_NAMES = {f"{centre}_{unit}" for centre in ("centre", "center") for unit in ("freq", "frequency", "frequency_hz")}
CENTRE_NAMES |= {"fc", "inputcenter"}


def read_array_recording(path: Path, hints: Hints) -> Recording:
    file = ArrayFile(path)
    time = file.find(TIME_NAMES) if len(file.arrays) > 1 else None
    name = file.signal_name(hints.variable, besides=[time])
    stored, times = file.arrays[name], file.arrays[time] if time and time != name else None
    if _starts_with_times(stored):
        times, stored = _columns(stored, 0, 1), _columns(stored, 1, stored.shape[1])
    recording = _laid_out(path, name, stored)
    rate = hints.sample_rate_hz or file.sample_rate_hz(name)
    if rate is None and times and times.dtype.kind in "iuf" and times.size == recording.length > 1:
        seconds = times.whole().ravel()
        rate = None if time_axis.counts_rows(seconds) else time_axis.rate_from_times(seconds, str(path))
    # Beside a real signal, `fc` is the carrier that is already in it.
    centre = file.number(CENTRE_NAMES, name) if recording.is_complex or recording.may_be_iq else None
    return dataclasses.replace(recording, sample_rate_hz=rate, centre_frequency_hz=centre)


def in_layout_of(path: Path, samples: np.ndarray) -> np.ndarray:
    """`[channel, time]` samples, laid out as in the `.npy` file that they were read from."""
    (stored,) = ArrayFile(path).arrays.values()
    if np.iscomplexobj(samples) and stored.dtype.kind != "c":
        samples = np.stack([samples.real, samples.imag], axis=1)
    if samples.size != stored.size:
        return samples.squeeze()
    return np.moveaxis(samples, -1, _time_axis(stored.shape)).reshape(stored.shape)


def _starts_with_times(stored: Stored) -> bool:
    is_table = len(stored.shape) == 2 and 1 < stored.shape[1] <= MOST_COLUMNS < stored.shape[0]
    return (
        is_table
        and stored.dtype.kind == "f"
        and time_axis.looks_like_time(stored[:: stored.shape[0] // 4096 + 1, :1].ravel())
    )


def _columns(stored: Stored, first: int, end: int) -> Stored:
    return Stored((stored.shape[0], end - first), stored.dtype, lambda index: stored[index[:1]][:, first:end])


def _time_axis(shape: tuple[int, ...]) -> int:
    if len(shape) == 3:
        return 1 if shape[1] > shape[2] else 2
    return 0 if len(shape) == 1 or shape[1] <= MOST_COLUMNS < shape[0] or shape[1] == 1 else 1


def _laid_out(path: Path, name: str, stored: Stored) -> Recording:
    shape = stored.shape
    paired = len(shape) == 3 and 2 in shape[1:] and stored.dtype.kind != "c"
    if not stored.is_numeric or not (len(shape) in (1, 2) or paired or (1 in shape[1:3] and len(shape) == 3)):
        raise InputError(
            f"{name} in {path} is {stored.dtype.name}{list(shape)}, not samples; name another with --variable."
        )
    axis = _time_axis(shape)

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
