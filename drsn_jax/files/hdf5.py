"""HDF5. A compound's fields are `dataset/field`, and attributes are `owner@name`."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from drsn_jax.files.stored import Stored, reading

_COMPLEX_FIELDS = (("r", "i"), ("real", "imag"), ("re", "im"), ("i", "q"))


def open_hdf5(path: Path) -> dict[str, Stored]:
    import h5py

    arrays: dict[str, Stored] = {}

    def visit(name: str, item: Any) -> None:
        # A dataset kept in other files could name any file on the machine.
        if isinstance(item, h5py.Dataset) and item.shape is not None and not (item.external or item.is_virtual):
            arrays.update(_views(path, name, item))
        arrays.update({f"{name}@{key}": Stored.of(np.asarray(value)) for key, value in item.attrs.items()})

    with reading(path, "an HDF5 file"):
        file = h5py.File(path, "r")  # It closes when its last dataset is dropped.
        visit("", file)
        file.visititems(visit)
    return arrays


def _views(path: Path, name: str, dataset: Any) -> Iterator[tuple[str, Stored]]:
    fields: list[str] = list(dataset.dtype.names or ())

    def read(index: tuple[slice, ...], field: str | None = None) -> np.ndarray:
        with reading(path, "an HDF5 file"):
            return (dataset.fields(field) if field else dataset)[index]

    def read_complex(index: tuple[slice, ...]) -> np.ndarray:
        pairs = read(index)
        return pairs[fields[0]] + np.complex64(1j) * pairs[fields[1]]

    if tuple(field.lower() for field in fields) in _COMPLEX_FIELDS:
        yield name, Stored(dataset.shape, np.dtype(np.complex64), read_complex)
    elif fields:
        for field in fields:
            kind = dataset.dtype[field]
            yield f"{name}/{field}", Stored(dataset.shape + kind.shape, kind.base, functools.partial(read, field=field))
    else:
        yield name, Stored(dataset.shape, dataset.dtype, read)
