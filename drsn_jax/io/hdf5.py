"""HDF5. Attributes are named `owner@name`."""

from pathlib import Path
from typing import Any

import numpy as np

from drsn_jax.io.stored import Stored, reading


def open_hdf5(path: Path) -> dict[str, Stored]:
    import h5py

    arrays: dict[str, Stored] = {}

    def visit(name: str, item: Any) -> None:
        def read(index: tuple[slice, ...]) -> np.ndarray:
            with reading(path, "an HDF5 file"):
                return np.asarray(item[index[: item.ndim]])[(*[slice(None)] * item.ndim, *index[item.ndim :])]

        # A dataset kept in other files could name any file on the machine.
        if isinstance(item, h5py.Dataset) and item.shape is not None and not (item.external or item.is_virtual):
            # The type may have axes of its own, and a name that is not UTF-8 comes as bytes.
            arrays.update(Stored(item.shape + item.dtype.shape, item.dtype.base, read).fields(str(name)))
        arrays.update({f"{name}@{key}": Stored.of(np.asarray(value)) for key, value in item.attrs.items()})

    with reading(path, "an HDF5 file"):
        file = h5py.File(path, "r")  # It closes when its last dataset is dropped.
        visit("", file)
        file.visititems(visit)
    return arrays
