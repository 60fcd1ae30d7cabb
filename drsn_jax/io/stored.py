"""Arrays that stay in their file until a part is asked for."""

import dataclasses
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from drsn_jax.io.refusals import refuse_oversized

COMPLEX_PARTS = (("i", "q"), ("r", "i"), ("real", "imag"), ("re", "im"))


@dataclasses.dataclass(frozen=True, eq=False)
class Stored:
    """An array in a file.

    Attributes:
        read: Takes a tuple of slices.
        fill: The value that the file declares to stand for a missing one.
        attribute_of: The name of the dataset or group, if this is one of its attributes.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[tuple[Any, ...]], np.ndarray]
    fill: np.ndarray | None = None
    attribute_of: str | None = None

    @classmethod
    def of(cls, array: np.ndarray) -> "Stored":
        return cls(array.shape, array.dtype, array.__getitem__)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_numeric(self) -> bool:
        return self.dtype.kind in "iufc"

    def __getitem__(self, index: Any) -> np.ndarray:
        slices = index if isinstance(index, tuple) else (index,)
        lengths = (len(range(*part.indices(length))) for part, length in zip(slices, self.shape, strict=False))
        size = math.prod(lengths) * math.prod(self.shape[len(slices) :])
        refuse_oversized(size * self.dtype.itemsize, f"Reading an array of shape {list(self.shape)}", "split it")
        with np.errstate(all="ignore"):  # What is not finite is reported later, with its position.
            return np.asarray(self.read(slices))

    def fields(self, name: str) -> dict[str, "Stored"]:
        """The array under `name`. A compound becomes complex if it holds two parts, and `name/field` otherwise."""
        fields = list(self.dtype.names or ())
        if tuple(field.lower() for field in fields) in COMPLEX_PARTS:
            return {name: self._viewed(np.dtype(np.complex64), lambda pairs: pairs[fields[0]] + 1j * pairs[fields[1]])}
        views = {f"{name}/{field}": self._viewed(self.dtype[field], operator.itemgetter(field)) for field in fields}
        return views or {name: self}

    def _viewed(self, kind: np.dtype, view: Callable[[np.ndarray], np.ndarray]) -> "Stored":
        fill = None if self.fill is None else np.asarray(view(self.fill))
        return Stored(self.shape + kind.shape, kind.base, lambda index: view(self[index]), fill)

    def first(self, count: int) -> np.ndarray:
        """So many values from the start of the longest axis."""
        longest = int(np.argmax(self.shape))
        return self[tuple(slice(count if axis == longest else 1) for axis in range(len(self.shape)))].ravel()

    def whole(self) -> np.ndarray:
        return self[()]
