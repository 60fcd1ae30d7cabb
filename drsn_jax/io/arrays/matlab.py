"""MAT files, v4 to v7.3. A struct's fields are `struct/field`."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from drsn_jax.io.arrays.hdf5 import open_hdf5
from drsn_jax.io.arrays.mat_tags import count_values
from drsn_jax.io.refusals import MAX_LOADED_BYTES, reading, refuse_oversized
from drsn_jax.io.stored import Stored

# A v7.3 variable or field of more values than this stays in the file.
_MOST_LOADED_VALUES = 2**22


def open_mat(path: Path) -> dict[str, Stored]:
    import pymatreader
    import scipy.io

    with reading(path, "a MAT file"), warnings.catch_warnings(action="ignore"):
        if (version := scipy.io.matlab.matfile_version(path, appendmat=False)[0]) < 2:
            size = 8 * count_values(path, MAX_LOADED_BYTES // 8) if version else path.stat().st_size
            refuse_oversized(size, str(path))
            return dict(_flattened(pymatreader.read_mat(path)))
        stored = {name: array for name, array in open_hdf5(path).items() if array.attribute_of is None}
        # pymatreader skips a field by its own name, in every struct. The cells in `#refs#` have no names.
        fields = {name: name.rpartition("/")[2] for name in stored if not name.startswith("#")}
        large = {name for name in fields if stored[name].size > _MOST_LOADED_VALUES}
        refuse_oversized(sum(8 * array.size for name, array in stored.items() if name not in large), str(path))
        # It would take the bytes of complex integers for floats.
        skipped = {field for name, field in fields.items() if name in large or stored[name].dtype.kind == "c"}
        return dict(_flattened(pymatreader.read_mat(path, ignore_fields=list(skipped)))) | {
            name: _transposed(stored[name]) if name in large else Stored.of(stored[name].whole().T.squeeze())
            for name, field in fields.items()
            if field in skipped
        }


def _flattened(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Stored]]:
    """Each variable, and each field of a struct, as an array."""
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
    """The array as MATLAB shows it: the file has its axes in reverse order."""

    def read(index: tuple[slice, ...]) -> np.ndarray:
        return array[(*index, *[slice(None)] * (len(array.shape) - len(index)))[::-1]].T

    return Stored(array.shape[::-1], array.dtype, read)
