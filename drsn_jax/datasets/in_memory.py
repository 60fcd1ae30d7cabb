"""Labelled signals that are given as arrays. They are read exactly as a file of the same arrays would be."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from drsn_jax.datasets.fingerprint import DIGITS
from drsn_jax.errors import InputError
from drsn_jax.io.arrays import ArrayFile
from drsn_jax.io.rows import zero_filled
from drsn_jax.io.stored import Stored

IN_MEMORY = "in-memory"  # What `files.path` says of them.

# `(x, labels)`, `(x, labels, snr_db)`, or a mapping with the names that a file would have.
Arrays = Sequence[Any] | Mapping[str, Any]


class MemoryArrays(ArrayFile):
    def __init__(self, data: Arrays) -> None:
        if not isinstance(data, Mapping):
            if not isinstance(data, tuple | list) or len(data) not in (2, 3):
                raise InputError("`data` must be a path, (x, labels), (x, labels, snr_db) or a mapping of arrays.")
            data = dict(zip(("x", "labels", "snr_db"), data, strict=False))
        self.path, self.parts = Path(IN_MEMORY), {}
        self._values = {name: _as_array(values) for name, values in data.items()}
        self.arrays = {name: Stored.of(values) for name, values in self._values.items()}

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for name, values in sorted(self._values.items()):
            digest.update(f"{name} {values.dtype} {values.shape}".encode())
            digest.update(np.ascontiguousarray(values.astype(str) if values.dtype.hasobject else values).data)
        return digest.hexdigest()[:DIGITS]


def _as_array(values: Any) -> np.ndarray:
    """A list of signals whose lengths differ is zero-filled to the longest."""
    if isinstance(values, list | tuple) and values and all(np.ndim(each) == 1 for each in values):
        longest = max(map(len, values))
        return np.stack([zero_filled(np.asarray(each), longest) for each in values])
    return np.asarray(values)
