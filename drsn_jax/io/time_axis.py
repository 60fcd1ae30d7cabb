"""A sample rate from what files say about time: a column of times, or a setting with its unit."""

import re

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.io.rows import first_non_finite

_SMALL = {"": 1.0, "m": 1e-3, "milli": 1e-3, "u": 1e-6, "micro": 1e-6, "n": 1e-9, "nano": 1e-9, "p": 1e-12}
SECONDS = {prefix + unit: size for prefix, size in _SMALL.items() for unit in ("s", "sec", "secs", "second", "seconds")}
_LARGE = {"k": 1e3, "m": 1e6, "g": 1e9}
_HERTZ = {prefix + unit: size for prefix, size in _LARGE.items() for unit in ("hz", "s", "sa", "sps")}

_RATE_SETTING = re.compile(r"sampl\w* ?(rate|freq\w*)|^fs\b")
_STEP_SETTING = re.compile(
    r"increment|(sampl\w*|time) ?(interval|period|step)|delta ?[tx]\b|^(dt|[xt] ?inc|x ?delta|hresolution)\b"
)
_VALUE = re.compile(r"\D*?(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?) ?(\D*)")


def words_of(text: str) -> list[str]:
    """Lower-case words. A micro sign becomes `u`, even as the replacement character that a legacy encoding leaves."""
    spaced = re.sub(r"(?<=[a-z]{3})(?=[A-Z])", " ", re.sub("[\u00b5\u03bc\ufffd]", "u", text))
    return re.findall(r"[a-z]+|\d+", spaced.lower().replace("in-phase", "inphase"))


def seconds_in(words: list[str]) -> float:
    return next((SECONDS[word] for word in words if word in SECONDS), 1.0)


def counts_rows(values: np.ndarray) -> bool:
    return bool(len(values) > 1 and values[0] % 1 == 0 and (np.diff(values) == 1).all())


def looks_like_time(values: np.ndarray) -> bool:
    """Whether the values rise along a straight line, give or take rounding."""
    if len(values) < 4 or np.iscomplexobj(values) or not values[-1] > values[0]:
        return False
    line = np.linspace(values[0], values[-1], len(values))
    return bool((np.diff(values) >= 0).all() and np.abs(values - line).max() < 0.02 * (values[-1] - values[0]))


def rate_from_times(seconds: np.ndarray, where: str) -> float:
    """From the whole span, because single steps are rounded."""
    if (position := first_non_finite(seconds)) is not None:
        raise InputError(f"The time of sample {position[0]} of {where} is {seconds[position]}; repair it.")
    seconds = seconds.astype(float)
    step = (seconds[-1] - seconds[0]) / (len(seconds) - 1)
    if (uneven := ~(np.abs(np.diff(seconds) - step) < step / 2)).any():
        raise InputError(
            f"The times of {where} are not evenly spaced after sample {uneven.argmax()}; "
            "if only rounding made them so, pass --sample-rate."
        )
    return rate_from_step(step)


def rate_from_step(seconds: float) -> float:
    return float(f"{1 / float(seconds):.7g}") if seconds else np.inf


def stated_rate(header: list[list[str]]) -> float | None:
    """A setting's value stands in its own cell, in the next ones, or in the one below."""
    for row, below in zip(header, [*header[1:], []], strict=False):
        for index, cell in enumerate(row):
            name = cell.lower().replace("_", " ").lstrip("#% ")
            if not (setting := _RATE_SETTING.search(name) or _STEP_SETTING.search(name)):
                continue
            rest = [name[setting.end() :], *row[index + 1 : index + 3]]
            if re.search(r"(?<![\d.])[1-9]\d{0,2},\d{3}(?!\d)", ",".join(rest)):
                return None  # 48,000 is 48 in half the world.
            for text in (rest[0], " ".join(rest[1:]), *rest[1:2], *below[index : index + 1]):
                if (found := _VALUE.fullmatch(text.lower())) and (value := float(found[1].replace(",", "."))):
                    units = words_of(f"{found[2]} {name}")
                    if setting.re is _STEP_SETTING:
                        return rate_from_step(value * seconds_in(units))
                    return value * next((_HERTZ[unit] for unit in units if unit in _HERTZ), 1)
    return None
