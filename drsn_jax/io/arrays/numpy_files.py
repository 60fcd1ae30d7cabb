"""`.npy` and `.npz`."""

import functools
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.io.refusals import reading, refuse_oversized
from drsn_jax.io.stored import Stored

PICKLE_REMEDY = (
    "which can run any code when opened; if you trust it, load it yourself and save plain arrays with "
    "np.savez('data.npz', x=signals, label=np.array(labels, dtype=str))."
)


def open_npy(path: Path) -> dict[str, Stored]:
    with reading(path, "a .npy file"):
        with path.open("rb") as file:
            _, dtype = _header(file)
        if dtype.hasobject:
            raise InputError(f"{path} holds a pickle, {PICKLE_REMEDY}")
        mapped = np.load(path, mmap_mode="r")  # Fails now if the file is cut off.
    # A mapping that is made anew for each read does not pile up in the process's memory.
    stored = Stored(mapped.shape, mapped.dtype, lambda index: np.array(np.load(path, mmap_mode="r")[index]))
    return stored.fields(path.stem)


def open_npz(path: Path) -> dict[str, Stored]:
    with reading(path, "a .npz file"), zipfile.ZipFile(path) as archive:
        headers = {name: _header(archive.open(name)) for name in archive.namelist() if name.endswith(".npy")}
    members = (_member(path, name, *header).fields(name.removesuffix(".npy")) for name, header in headers.items())
    return {name: array for member in members for name, array in member.items()}


def _member(path: Path, name: str, shape: tuple[int, ...], dtype: np.dtype) -> Stored:
    @functools.cache
    def load() -> np.ndarray:
        if dtype.hasobject:
            raise InputError(f"{name.removesuffix('.npy')!r} in {path} is a pickle, {PICKLE_REMEDY}")
        refuse_oversized(stored.size * dtype.itemsize, f"{name} in {path}")
        with reading(path, "a .npz file"), np.load(path, allow_pickle=False) as archive:
            return archive[name].view(dtype)  # NumPy has no public reader of headers with UTF-8 field names.

    def read(index: tuple[Any, ...]) -> np.ndarray:
        return load()[index]

    stored = Stored(shape, dtype, read)
    return stored


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    first_version = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype
