"""The sample rate and centre frequency that a text table's header states. To add a maker, add its words below."""

import re
from pathlib import Path

from drsn_jax.errors import InputError
from drsn_jax.io.time_axis import DURATIONS, HERTZ, rate_from_step, size_of_unit

# In lower case, with spaces for underscores. Rohde & Schwarz says `Ch1_Clock`; Keysight, `XDelta` and `InputCenter`.
_RATE = r"sampl\w*? ?(rate|freq(uency)?)|^fs\b|^ch\d+ clock"
_STEP = r"increment|(sampl\w*|time) ?(interval|period|step)|delta ?[tx]\b|^(dt|[xt] ?inc|x ?delta|hresolution)\b"
_CENTRE = r"cent(er|re) ?freq(uency)?|^input ?center"
_VALUE = re.compile(r"(?P<before>\D*?)(?P<number>[-+]?\d*[.,]?\d+(e[-+]?\d+)?)\.? ?(?P<unit>\D*)")
_THOUSANDS = re.compile(r"(?<![\d.])[1-9]\d{0,2},\d{3}(?![\deE])")  # 48,000 is 48 in half the world.


def stated_rate(path: Path, header: list[list[str]]) -> float | None:
    if rate := _setting(path, header, _RATE, HERTZ, "sample_rate_hz"):
        return rate
    return (step := _setting(path, header, _STEP, DURATIONS, "sample_rate_hz")) and rate_from_step(step)


def stated_centre(path: Path, header: list[list[str]]) -> float | None:
    return _setting(path, header, _CENTRE, HERTZ, "centre_frequency_hz")


def _setting(path: Path, header: list[list[str]], names: str, units: dict[str, float], argument: str) -> float | None:
    """A setting's value stands in its own cell, in the next one, or in the one below. Its unit may have a cell too."""
    for row, below in zip(header, [*header[1:], []], strict=False):
        for index, cell in enumerate(row):
            name = cell.lower().replace("_", " ").lstrip("#% ")
            if not (setting := re.search(names, name)):
                continue
            own, beside, unit, further = name[setting.end() :], *[*row[index + 1 : index + 4], "", "", ""][:3]
            if _THOUSANDS.search(f"{own},{beside},{unit}"):
                return None
            unit *= not further  # Or it names the next setting.
            for text in (own, f"{own} {beside} {unit}", f"{own} {beside}", " ".join([own, *below[index : index + 1]])):
                if (found := _VALUE.fullmatch(text.lower())) and (value := float(found["number"].replace(",", "."))):
                    if size := size_of_unit(f"{found['before']}[{found['unit'].strip(' ()[]')}]", units):
                        return value * size
                    raise InputError(f"{path} gives {cell} in an unknown unit, {text.strip()!r}; pass `{argument}`.")
    return None
