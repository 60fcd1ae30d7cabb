"""What a text table's header says: units, the sample rate and the centre. To add a maker, add its words below."""

import re
from pathlib import Path

from drsn_jax.errors import InputError
from drsn_jax.io.time_axis import rate_from_step

_SMALL = {"": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12}
_SMALL |= {"milli": 1e-3, "micro": 1e-6, "nano": 1e-9, "pico": 1e-12}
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
_NUMBER = r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?"
_VALUE = re.compile(rf"(?P<before>\D*?)(?P<number>{_NUMBER})\.? ?(?P<unit>\D*?)( \(.*\d.*\))?")  # A remark may follow.
# A channel's name, or a space between thousands.
_NOT_OF_THE_VALUE = re.compile(r"\bch(annel)? ?\d+\b(?![.,])|(?<=\d) (?=\d{3}\b)", re.IGNORECASE)
_THOUSANDS = re.compile(r"(?<![\d.])[1-9]\d{0,2},\d{3}(?![\deE])")  # 48,000 is 48 in half the world.


def words_of(text: str) -> list[str]:
    """Lower-case words. A micro sign becomes `u`, even as the replacement character that a legacy encoding leaves."""
    spaced = re.sub(r"(?<=[a-z]{3})(?=[A-Z])", " ", re.sub("[\u00b5\u03bc\u039c\ufffd]", "u", text))
    return re.findall(r"[a-z]+|\d+", spaced.lower().replace("in-phase", "inphase"))


def size_of_unit(text: str, units: dict[str, float]) -> float | None:
    """The size of the unit in `text`, or 1 if it has none. None if its brackets hold some other unit."""
    if bracketed := " ".join(re.findall(r"[(\[]([^)\]]*)", text)).strip():
        is_per_other_unit = re.search(r"(/|\bper\b) ?+(?!s)", bracketed.lower())
        return None if is_per_other_unit else units.get(next(iter(words_of(bracketed)), "?"))
    return next((units[word] for word in words_of(text) if word in units), 1.0)


def names_a_setting(cell: str) -> bool:
    return bool(re.search(f"{_RATE}|{_STEP}|{_CENTRE}", _plain(cell)))


def stated_rate(path: Path, header: list[list[str]]) -> float | None:
    if rate := _setting(path, header, _RATE, _HERTZ, "sample_rate_hz"):
        return rate
    return (step := _setting(path, header, _STEP, DURATIONS, "sample_rate_hz")) and rate_from_step(step)


def stated_centre(path: Path, header: list[list[str]]) -> float | None:
    return _setting(path, header, _CENTRE, _HERTZ, "centre_frequency_hz")


def _setting(path: Path, header: list[list[str]], names: str, units: dict[str, float], argument: str) -> float | None:
    """The value of the first setting whose name matches `names`, in hertz or seconds."""
    for row, below in zip(header, [*header[1:], []], strict=False):
        for index, cell in enumerate(row):
            if not (name := re.search(names, _plain(cell))):
                continue
            rest = name.string[name.end() :]
            if _THOUSANDS.search(",".join([rest, *row[index + 1 : index + 3]])):
                return None
            text = _value_text(rest, row[index + 1 :], below[index:], units)
            if (found := _VALUE.fullmatch(_plain(text))) and (value := float(found["number"].replace(",", "."))):
                if size := size_of_unit(f"{found['before']}[{found['unit'].strip(' ()[]')}]", units):
                    return value * size
                raise InputError(f"{path} gives {cell} in an unknown unit, {text!r}; pass `{argument}`.")
    return None


def _value_text(rest: str, beside: list[str], below: list[str], units: dict[str, float]) -> str:
    """A value stands in the `rest` of its name's cell, in the next cell, or in the one below."""
    own, value, unit, further, under = (
        _NOT_OF_THE_VALUE.sub("", _spaced(cell)).strip(": ")
        for cell in (rest, *[*beside, "", "", ""][:3], *[*below, ""][:1])
    )
    if any(map(str.isdigit, own)):
        return own
    if not re.match(_NUMBER, value):
        return f"{own} {under}".strip() if re.match(_NUMBER, under) else ""
    # The cell after a bare number holds its unit, unless it names the next setting.
    is_name = further and (re.match(_NUMBER, further) or not size_of_unit(f"[{unit}]", units))
    has_unit_cell = re.fullmatch(_NUMBER, value.lower()) and not (is_name or any(map(str.isdigit, unit)))
    return " ".join([own, value, unit if has_unit_cell else ""]).strip()


def _spaced(cell: str) -> str:
    return " ".join(cell.replace("_", " ").split())


def _plain(cell: str) -> str:
    return _spaced(cell).lower().lstrip("#% ")
