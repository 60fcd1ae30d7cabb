"""Samples that a file declares missing, as HDF5 does with a fill value."""

import numpy as np

from drsn_jax.io.recording import axis_of_time
from drsn_jax.io.stored import Stored

# An integer may equal the fill value by chance, so only a run of at least so many is a gap.
_SHORTEST_INTEGER_GAP = 9


def missing_as_zero(stored: Stored) -> Stored:
    """The same samples, with zeros for those that hold the fill value."""
    fill = stored.fill
    if fill is None or fill.ndim or not stored.is_numeric or not fill:
        return stored
    run, axis = _SHORTEST_INTEGER_GAP if stored.dtype.kind in "iu" else 1, axis_of_time(stored.shape)

    def read(index: tuple[slice, ...]) -> np.ndarray:
        slices = [*index, *[slice(None)] * (len(stored.shape) - len(index))]
        start, stop, step = slices[axis].indices(stored.shape[axis])
        margin = run - 1 if step == 1 else 0  # A gap may reach only a little way into the part that is read.
        slices[axis] = slice(first := max(start - margin, 0), stop + margin, step)
        values = stored[tuple(slices)]
        missing = np.isnan(values) if np.isnan(fill) else values == fill
        if run > 1 and missing.any():
            from scipy.ndimage import maximum_filter1d, minimum_filter1d

            missing = maximum_filter1d(minimum_filter1d(missing, run, axis, mode="constant"), run, axis)
        return np.where(missing, 0, values)[(*[slice(None)] * axis, slice(start - first, stop - first))]

    return Stored(stored.shape, stored.dtype, read)
