"""MAT files, v4 to v7.3. A struct's fields are `struct/field`."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from drsn_jax.io.hdf5 import open_hdf5
from drsn_jax.io.mat_tags import count_values
from drsn_jax.io.stored import MAX_LOADED_BYTES, Stored, reading, refuse_oversized

# A v7.3 variable of more values than this stays in the file.
_MOST_LOADED_VALUES = 2**22


def open_mat(path: Path) -> dict[str, Stored]:
    import pymatreader
    import scipy.io

    with reading(path, "a MAT file"), warnings.catch_warnings(action="ignore"):
        if (version := scipy.io.matlab.matfile_version(path, appendmat=False)[0]) < 2:
            size = 8 * count_values(path, MAX_LOADED_BYTES // 8) if version else path.stat().st_size
            refuse_oversized(size, str(path))
            return dict(_flattened(pymatreader.read_mat(path)))
        stored = open_hdf5(path)
        large = {name for name, array in stored.items() if array.size > _MOST_LOADED_VALUES and "/" not in name}
        refuse_oversized(sum(8 * array.size for name, array in stored.items() if name not in large), str(path))
        # pymatreader takes the bytes of complex integers for floats.
        complexes = {name for name, array in stored.items() if array.dtype.kind == "c" and not name.startswith("#")}
        return (
            dict(_flattened(pymatreader.read_mat(path, ignore_fields=[*large, *complexes])))
            | {name: Stored.of(stored[name].whole().T.squeeze()) for name in sorted(complexes - large)}
            | {name: _transposed(stored[name]) for name in sorted(large)}
        )


def _flattened(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Stored]]:
    for name, value in variables.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}/")
        elif not name.startswith("__"):
            try:
                array = np.asarray(value)
            except ValueError:  # Cells of different shapes.
                array = np.full(len(value), None)
            yield prefix + name, Stored.of(array)


def _transposed(array: Stored) -> Stored:
    """MATLAB stores its axes in reverse order."""

    def read(index: tuple[slice, ...]) -> np.ndarray:
        return array[(*index, *[slice(None)] * (len(array.shape) - len(index)))[::-1]].T

    return Stored(array.shape[::-1], array.dtype, read)
