"""Running a model over many rows in calls of a few shapes, since each new shape costs a compilation."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float
from numpy.typing import DTypeLike

from drsn_jax._runtime.threads import map_in_threads, with_jax_settings
from drsn_jax.io.rows import Rows

AnyRows = Sequence[np.ndarray] | Rows
Outputs = Float[np.ndarray, "row output"]


def rows_in(samples: int, length: int) -> int:
    """How many rows of `length` fit in `samples`, rounded down to a power of two."""
    return 1 << (max(samples // length, 1).bit_length() - 1)


def in_calls(function: Callable[[AnyRows], np.ndarray], rows: AnyRows, count: int) -> Outputs:
    """`function` of `count` rows at a time, side by side on the cores. Results for rows that it adds are dropped."""
    parts = [rows[start : start + count] for start in range(0, len(rows), count)]
    results = map_in_threads(with_jax_settings(function), parts) if len(parts) > 1 else [function(rows)]
    return np.concatenate(list(results))[: len(rows)]


def zero_filled_block(rows: AnyRows, shape: tuple[int, int], dtype: DTypeLike) -> Rows:
    """The rows in the top left of an array of zeros."""
    block: Rows = np.zeros(shape, dtype)
    if isinstance(rows, np.ndarray):
        block[: len(rows), : rows.shape[1]] = rows
    else:
        for target, row in zip(block, rows, strict=False):
            target[: len(row)] = row
    return block
