"""Recordings in files of named arrays."""

import dataclasses
from pathlib import Path

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.files.arrays import ArrayFile
from drsn_jax.files.recording import Hints, Recording
from drsn_jax.files.stored import Stored
from drsn_jax.rows import first_non_finite

TIME_NAMES = ("t", "time", "times", "time_s")
CENTRE_NAMES = (
    "centre_frequency_hz",
    "center_frequency_hz",
    "centre_frequency",
    "center_frequency",
    "center_freq",
    "fc",
)

# A table with no more columns than this, and more rows, has a channel in each column.
_MOST_COLUMNS = 16


def read_array_recording(path: Path, hints: Hints) -> Recording:
    file = ArrayFile(path)
    in_phase, quadrature, time = file.find(["i"]), file.find(["q"]), file.find(TIME_NAMES)
    if in_phase and quadrature and not hints.variable and file.arrays[in_phase].shape == file.arrays[quadrature].shape:
        real, imaginary = file.arrays[in_phase], file.arrays[quadrature]
        name = f"{in_phase} + j {quadrature}"
        stored = Stored(real.shape, np.dtype(complex), lambda index: real[index] + 1j * imaginary[index])
    else:
        name = file.signal_name(hints.variable, besides=[time] if len(file.arrays) > 1 else [])
        stored = file.arrays[name]
    recording = _laid_out(path, name, stored)
    rate = hints.sample_rate_hz or file.sample_rate_hz
    if (
        rate is None
        and time
        and time != name
        and file.arrays[time].is_numeric
        and file.arrays[time].size == recording.length > 1
    ):
        rate = rate_from_times(file.arrays[time].whole().ravel(), f"{time} in {path}")
    return dataclasses.replace(recording, sample_rate_hz=rate, centre_frequency_hz=file.number(CENTRE_NAMES))


def rate_from_times(seconds: np.ndarray, where: str) -> float:
    """From the whole span, because single steps are rounded."""
    if (position := first_non_finite(seconds)) is not None:
        raise InputError(f"The time of sample {position[0]} of {where} is {seconds[position]}; repair it.")
    step = (float(seconds[-1]) - float(seconds[0])) / (len(seconds) - 1)
    uneven = ~(np.abs(np.diff(seconds) - step) < step / 2)
    if uneven.any():
        raise InputError(
            f"The times of {where} are not evenly spaced after sample {uneven.argmax()}; "
            "if only rounding made them so, pass --sample-rate."
        )
    return float(f"{1 / step:.7g}")


def _laid_out(path: Path, name: str, stored: Stored) -> Recording:
    shape = stored.shape
    paired = len(shape) == 3 and 2 in shape[1:] and stored.dtype.kind != "c"
    if not stored.is_numeric or not (len(shape) in (1, 2) or paired or (1 in shape[1:3] and len(shape) == 3)):
        raise InputError(
            f"{name} in {path} is {stored.dtype.name}{list(shape)}, not samples; name another with --variable."
        )
    if len(shape) == 3:
        time_axis = 1 if shape[1] > shape[2] else 2
    else:
        time_axis = 0 if len(shape) == 1 or shape[1] <= _MOST_COLUMNS < shape[0] or shape[1] == 1 else 1

    def fetch(start: int, stop: int) -> np.ndarray:
        block = np.moveaxis(stored[(*[slice(None)] * time_axis, slice(start, stop))], time_axis, -1)
        return block[:, 0] + 1j * block[:, 1] if paired else block.reshape(-1, block.shape[-1])

    return Recording(
        str(path),
        f"the array {name}",
        fetch,
        channels=stored.size // max(shape[time_axis], 1) // (1 + paired),
        length=shape[time_axis],
        is_complex=paired or stored.dtype.kind == "c",
        may_be_iq=time_axis == 0 and shape[1:] == (2,) and stored.dtype.kind != "c",
    )
