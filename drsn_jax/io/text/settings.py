"""What a text table's header says: units, the sample rate and the centre. To add a maker, add its words below."""

import re
from pathlib import Path

from drsn_jax.errors import InputError
from drsn_jax.io.time_axis import rate_from_step

_SMALL = {"": 1.0, "m": 1e-3, "milli": 1e-3, "u": 1e-6, "micro": 1e-6, "n": 1e-9, "nano": 1e-9, "p": 1e-12}
_LARGE = {"": 1.0, "k": 1e3, "kilo": 1e3, "m": 1e6, "mega": 1e6, "g": 1e9, "giga": 1e9}
_SECOND = ("s", "sec", "secs", "second", "seconds", "seconde", "secondes", "sekunde", "sekunden")
_PER_SECOND = ("", "hz", "hertz", "s", "sa", "sps", "samp", "sample", "samples", "pts")
SECONDS = {prefix + unit: size for prefix, size in _SMALL.items() for unit in _SECOND}
DURATIONS = SECONDS | {"min": 60.0, "minute": 60.0, "minutes": 60.0, "h": 3600.0, "hour": 3600.0, "hours": 3600.0}
_HERTZ = {prefix + unit: size for prefix, size in _LARGE.items() for unit in _PER_SECOND}

# In lower case, with spaces for underscores. Rohde & Schwarz says `Ch1_Clock`; Keysight, `XDelta` and `InputCenter`.
_RATE = r"sampl\w*? ?(rate|freq(uency)?)|^fs\b|^ch\d+ clock"
_STEP = r"increment|(sampl\w*|time) ?(interval|period|step)|delta ?[tx]\b|^(dt|[xt] ?inc|x ?delta|hresolution)\b"
_CENTRE = r"cent(er|re) ?freq(uency)?|^input ?center"
_VALUE = re.compile(r"(?P<before>\D*?)(?P<number>[-+]?\d*[.,]?\d+(e[-+]?\d+)?)\.? ?(?P<unit>\D*)")
_THOUSANDS = re.compile(r"(?<![\d.])[1-9]\d{0,2},\d{3}(?![\deE])")  # 48,000 is 48 in half the world.


def words_of(text: str) -> list[str]:
    """Lower-case words. A micro sign becomes `u`, even as the replacement character that a legacy encoding leaves."""
    spaced = re.sub(r"(?<=[a-z]{3})(?=[A-Z])", " ", re.sub("[\u00b5\u03bc\u039c\ufffd]", "u", text))
    return re.findall(r"[a-z]+|\d+", spaced.lower().replace("in-phase", "inphase"))


def size_of_unit(text: str, units: dict[str, float]) -> float | None:
    """The size of the unit in `text`, or 1 if it has none. None if its brackets hold some other unit."""
    if bracketed := " ".join(re.findall(r"[(\[]([^)\]]*)", text)).strip():
        return None if re.search("/(?!s)", bracketed.lower()) else units.get(next(iter(words_of(bracketed)), "?"))
    return next((units[word] for word in words_of(text) if word in units), 1.0)


def stated_rate(path: Path, header: list[list[str]]) -> float | None:
    if rate := _setting(path, header, _RATE, _HERTZ, "sample_rate_hz"):
        return rate
    return (step := _setting(path, header, _STEP, DURATIONS, "sample_rate_hz")) and rate_from_step(step)


def stated_centre(path: Path, header: list[list[str]]) -> float | None:
    return _setting(path, header, _CENTRE, _HERTZ, "centre_frequency_hz")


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
