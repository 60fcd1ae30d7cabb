"""A copy of a NumPy file with new samples, laid out as the old ones were and among the same other arrays."""

import shutil
import zipfile
from pathlib import Path

import numpy as np

from drsn_jax.io.arrays.array_file import RATE_NAMES, STEP_NAMES, ArrayFile
from drsn_jax.io.arrays.recordings import CENTRE_NAMES, samples_and_times, starts_with_times
from drsn_jax.io.outputs import written_whole
from drsn_jax.io.recording import axis_of_time
from drsn_jax.io.refusals import reading
from drsn_jax.io.stored import Stored
from drsn_jax.io.writers import write_array

NUMPY_SUFFIXES = (".npy", ".npz")


def write_copy(
    source: Path,
    path: Path,
    samples: np.ndarray,
    *,
    variable: str | None,
    sample_rate_hz: float | None,
    centre_frequency_hz: float | None,
) -> None:
    """Copy `source`, with `samples` (`[channel, time]`) for those that `read_recording` finds with these keywords."""
    file = ArrayFile(source)
    name, _ = samples_and_times(file, variable)
    array = _in_layout_of(file.arrays[name], samples)
    if source.suffix.lower() == ".npy":
        write_array(path, array)
        return
    parts = file.parts.get(name)
    new = dict(zip(parts, (array.real, array.imag), strict=True)) if parts else {name: array}
    for key, value, spellings in (
        ("sample_rate_hz", sample_rate_hz, RATE_NAMES),
        ("centre_frequency_hz", centre_frequency_hz, CENTRE_NAMES),
    ):
        if value is not None:
            new[file.find(spellings) or key] = np.array(value)
    if sample_rate_hz and (step := file.find(STEP_NAMES)):  # It would contradict the new rate.
        new[step] = np.array(1 / sample_rate_hz)
    _write_npz(source, path, {f"{key}.npy": values for key, values in new.items()})


def _write_npz(source: Path, path: Path, new: dict[str, np.ndarray]) -> None:
    with zipfile.ZipFile(source) as old, written_whole(path) as draft, zipfile.ZipFile(draft, "w") as copy:
        with reading(source, "a .npz file"):
            if damaged := old.testzip():
                raise ValueError(f"{damaged} fails its checksum")
        for name in dict.fromkeys([*old.namelist(), *new]):
            with copy.open(name, "w", force_zip64=True) as member:
                if name in new:
                    np.save(member, new[name])
                else:
                    shutil.copyfileobj(old.open(name), member)  # As bytes, so that a pickle stays shut.


def _in_layout_of(stored: Stored, samples: np.ndarray) -> np.ndarray:
    if np.iscomplexobj(samples) and stored.dtype.kind != "c":
        samples = np.stack([samples.real, samples.imag], axis=1)
    if starts_with_times(stored):
        return np.column_stack([stored[:, :1], samples.reshape(-1, stored.shape[0]).T])
    axis = axis_of_time(stored.shape)
    return np.moveaxis(samples.reshape(*stored.shape[:axis], *stored.shape[axis + 1 :], -1), -1, axis)
