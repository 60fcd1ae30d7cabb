"""MAT files, v4 to v7.3. A struct's fields are `struct/field`."""

import math
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from drsn_jax.files.hdf5 import open_hdf5
from drsn_jax.files.stored import Stored, reading, refuse_oversized

# A v7.3 variable of more values than this stays in the file.
_MOST_LOADED_VALUES = 2**22


def open_mat(path: Path) -> dict[str, Stored]:
    import pymatreader
    import scipy.io

    with reading(path, "a MAT file"), warnings.catch_warnings(action="ignore"):
        if scipy.io.matlab.matfile_version(path, appendmat=False)[0] < 2:
            refuse_oversized(
                sum(8 * math.prod(shape) for _, shape, _ in scipy.io.whosmat(path, appendmat=False)), str(path)
            )
            return dict(_flattened(pymatreader.read_mat(path)))
        stored = open_hdf5(path)
        refuse_oversized(sum(8 * array.size for name, array in stored.items() if "/" in name), f"The structs in {path}")
        large = {
            name: _transposed(array)
            for name, array in stored.items()
            if array.size > _MOST_LOADED_VALUES and "/" not in name
        }
        return dict(_flattened(pymatreader.read_mat(path, ignore_fields=list(large)))) | large


def _flattened(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Stored]]:
    for name, value in variables.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}/")
        elif not name.startswith("__"):
            ragged = isinstance(value, list) and len({np.shape(item) for item in value}) > 1
            yield prefix + name, Stored.of(np.full(len(value), None) if ragged else np.asarray(value))


def _transposed(array: Stored) -> Stored:
    """MATLAB stores its axes in reverse order."""

    def read(index: tuple[slice, ...]) -> np.ndarray:
        return array[(*index, *[slice(None)] * (len(array.shape) - len(index)))[::-1]].T

    return Stored(array.shape[::-1], array.dtype, read)
