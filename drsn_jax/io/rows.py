"""Arrays as users lay them out, turned into rows of real or complex samples."""

from typing import Any

import numpy as np
from jaxtyping import Inexact

from drsn_jax.errors import InputError

Rows = Inexact[np.ndarray, "row time"]


def as_rows(array: Any, *, first_row: int = 0) -> Rows:
    """Take `[time]`, `[row, time]`, or three axes with one channel, or I and Q, on either of the last two.

    `first_row` numbers the rows in messages, where `array` is a part of something larger.
    """
    try:
        array = np.asarray(array)
    except ValueError as error:
        raise InputError("The signals have different lengths; give one length at a time.") from error
    if array.dtype.kind not in "iufc":
        raise InputError(f"Signals must be numbers, not {array.dtype}.")
    while array.ndim > 3 and 1 in array.shape[1:]:  # As image layers want them.
        array = array.squeeze(array.shape.index(1, 1))
    if array.ndim == 3 and array.shape[1] < array.shape[2]:
        array = array.swapaxes(1, 2)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    elif array.ndim == 3 and array.shape[2] == 2 and array.dtype.kind != "c":
        array = np.ascontiguousarray(single_precision(array)).view(np.complex64)[..., 0]
    if array.ndim not in (1, 2) or array.shape[-1] == 0:
        raise InputError(
            f"Signals must be [row, time], or have I and Q on a third axis; these rows are {array.shape[1:]}."
        )
    rows = single_precision(np.atleast_2d(array))
    if (position := first_non_finite(rows)) is not None:
        raise InputError(
            f"Row {first_row + position[0]} has {rows[position]} at sample {position[1]} (counting from 0); "
            "remove or replace values that are not finite."
        )
    return rows


def window_starts(samples: int, length: int, most: int | None = None) -> list[int]:
    """Where to take windows of `length` to cover a signal evenly. A single window is centred."""
    count = min(max(round(samples / length), 1), most or samples)
    spare = max(samples - length, 0)
    return [spare // 2] if count == 1 else [spare * index // (count - 1) for index in range(count)]


def power_of_four(count: int) -> int:
    """Round `count` up to a power of four, so that arrays of many sizes share a few compilations."""
    return 4 ** -(-max(count - 1, 0).bit_length() // 2)


def zero_filled(signal: np.ndarray, length: int) -> np.ndarray:
    return np.pad(signal[:length], (0, max(length - len(signal), 0)))


def single_precision(array: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):  # What overflows is reported as not finite.
        return array.astype(np.complex64 if array.dtype.kind == "c" else np.float32, copy=False)


def first_non_finite(array: np.ndarray) -> tuple[int, ...] | None:
    """The index of the first NaN or infinity, if there is one."""
    if array.dtype.kind == "c" and array.flags.forc and np.isfinite(array.ravel("K").view(array.real.dtype)).all():
        return None  # NumPy tests real numbers several times faster than complex ones.
    finite = np.isfinite(array)
    return None if finite.all() else tuple(map(int, np.unravel_index(finite.argmin(), array.shape)))
