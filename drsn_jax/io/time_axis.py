"""Units of time and frequency, and the sample rate of a column of times."""

import re

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.io.rows import first_non_finite

_SMALL = {"": 1.0, "m": 1e-3, "milli": 1e-3, "u": 1e-6, "micro": 1e-6, "n": 1e-9, "nano": 1e-9, "p": 1e-12}
_LARGE = {"": 1.0, "k": 1e3, "kilo": 1e3, "m": 1e6, "mega": 1e6, "g": 1e9, "giga": 1e9}
_SECOND = ("s", "sec", "secs", "second", "seconds", "seconde", "secondes", "sekunde", "sekunden")
_PER_SECOND = ("", "hz", "hertz", "s", "sa", "sps", "samp", "sample", "samples", "pts")
SECONDS = {prefix + unit: size for prefix, size in _SMALL.items() for unit in _SECOND}
DURATIONS = SECONDS | {"min": 60.0, "minute": 60.0, "minutes": 60.0, "h": 3600.0, "hour": 3600.0, "hours": 3600.0}
HERTZ = {prefix + unit: size for prefix, size in _LARGE.items() for unit in _PER_SECOND}

_MOST_BEND = 0.02  # How far rounded times may lie from a straight line, as a share of their span.
_FEWEST_TIMES = 4


def words_of(text: str) -> list[str]:
    """Lower-case words. A micro sign becomes `u`, even as the replacement character that a legacy encoding leaves."""
    spaced = re.sub(r"(?<=[a-z]{3})(?=[A-Z])", " ", re.sub("[\u00b5\u03bc\u039c\ufffd]", "u", text))
    return re.findall(r"[a-z]+|\d+", spaced.lower().replace("in-phase", "inphase"))


def size_of_unit(text: str, units: dict[str, float]) -> float | None:
    """The size of the unit in `text`, or 1 if it has none. None if its brackets hold some other unit."""
    if bracketed := " ".join(re.findall(r"[(\[]([^)\]]*)", text)).strip():
        return None if re.search("/(?!s)", bracketed.lower()) else units.get(next(iter(words_of(bracketed)), "?"))
    return next((units[word] for word in words_of(text) if word in units), 1.0)


def counts_rows(values: np.ndarray) -> bool:
    return bool(len(values) > 1 and values[0] % 1 == 0 and (np.diff(values) == 1).all())


def looks_like_time(values: np.ndarray) -> bool:
    """Whether the values rise along a straight line, give or take rounding."""
    if len(values) < _FEWEST_TIMES or np.iscomplexobj(values) or not values[-1] > values[0]:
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
    return float(f"{1 / float(seconds):.7g}") if seconds else np.inf
