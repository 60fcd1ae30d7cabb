"""Symbol clocks: the times of the symbols, from a spectral line at their rate."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from drsn_jax.analysis.fitting.fit import Samples
from drsn_jax.analysis.fitting.spectra import (
    CLEAR_LINE,
    Line,
    block_means,
    moving_mean,
    moving_sum,
    strongest_line,
    tone,
    unwrapped_turns,
)


class Clock(NamedTuple):
    """Symbols' times. Offset QPSK comes with its carrier's turns, since its Q lags I by half a symbol."""

    line: Line
    times: Float[np.ndarray, " symbol"]
    offset_carrier: Float[np.ndarray, " time"] | None = None


def symbol_times(feature: Float[np.ndarray, " time"], rate: float, memory: float) -> Float[np.ndarray, " symbol"]:
    """The times at which a feature with a line at `rate` peaks. They follow the clock over `memory` symbols."""
    blocks = max(min(round(4 * len(feature) * rate / memory), len(feature)), 1)
    line = moving_sum(block_means(feature * tone(-rate, len(feature)), blocks), 7 if blocks > 4 else 2 * blocks)
    places = np.concatenate([[0], (np.arange(blocks) + 0.5) * len(feature) / blocks, [len(feature) - 1]])
    clock = rate * places + np.pad(unwrapped_turns(line), 1, mode="edge")
    return np.interp(np.arange(math.ceil(clock[0]), clock[-1]), clock, places)


def mean_rate(times: Float[np.ndarray, " symbol"]) -> float:
    return (len(times) - 1) / float(times[-1] - times[0])


def offset_clock(x: Samples, width: float) -> Clock | None:
    """The square of offset QPSK has two lines, a symbol rate to each side of twice the carrier. So has that of MSK."""
    squares = x * x
    low, high = strongest_line(squares, -1.7 * width, -0.25 * width), strongest_line(squares, 0.25 * width, 1.7 * width)
    rate = (high.frequency - low.frequency) / 2
    if min(low.prominence, high.prominence) < CLEAR_LINE or abs(high.frequency + low.frequency) > rate / 2:
        return None
    if strongest_line(squares, -rate / 2, rate / 2).amplitude > low.amplitude:  # Real symbols have a third, between.
        return None
    length = max(len(x) * 100 / min(low.prominence, high.prominence), 64 / rate)
    index = np.arange(len(x))
    below, above = (
        each.frequency * index + unwrapped_turns(moving_mean(squares * tone(-each.frequency, len(x)), length))
        for each in (low, high)
    )
    clock = (above - below) / 2
    times = np.interp(np.arange(math.ceil(clock[0]), clock[-1] - 1), clock, index)
    return Clock(Line(rate, 0.0, min(low.prominence, high.prominence)), times, (above + below) / 4)
