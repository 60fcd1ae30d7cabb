"""The sample rate that a column of times gives, in a table or an array."""

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.io.rows import first_non_finite

_MOST_BEND = 0.02  # How far rounded times may lie from a straight line, as a share of their span.
FEWEST_TIMES = 4


def counts_rows(values: np.ndarray) -> bool:
    """True for whole numbers that rise by one."""
    return bool(len(values) > 1 and values[0] % 1 == 0 and (np.diff(values) == 1).all())


def looks_like_time(values: np.ndarray) -> bool:
    """True if the values rise along a straight line, give or take rounding."""
    if len(values) < FEWEST_TIMES or np.iscomplexobj(values) or not values[-1] > values[0]:
        return False
    line = np.linspace(values[0], values[-1], len(values))
    return bool((np.diff(values) >= 0).all() and np.abs(values - line).max() < _MOST_BEND * np.ptp(line))


def rate_from_times(seconds: np.ndarray, where: str) -> float:
    """The rate of evenly spaced times, taken from their whole span, because single steps are rounded."""
    if (position := first_non_finite(seconds)) is not None:
        raise InputError(f"The time of sample {position[0]} of {where} is {seconds[position]}; repair it.")
    seconds = seconds.astype(float)
    step = (seconds[-1] - seconds[0]) / (len(seconds) - 1)
    if (uneven := ~(np.abs(np.diff(seconds) - step) < step / 2)).any():
        raise InputError(
            f"The times of {where} are not evenly spaced after sample {uneven.argmax()}; "
            "if only rounding made them so, pass `sample_rate_hz`."
        )
    return rate_from_step(step)


def rate_from_step(seconds: float) -> float:
    """One over the step, to the seven digits that a step is usually saved with."""
    return float(f"{1 / float(seconds):.7g}") if seconds else np.inf
