"""What the columns of a text table mean: time, an index, I and Q, or channels."""

import dataclasses
import re
from pathlib import Path

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.files.array_recordings import rate_from_times
from drsn_jax.files.recording import Hints, Recording
from drsn_jax.files.text_table import TextTable, read_table

_SECONDS = {"s": 1.0, "sec": 1.0, "second": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "ps": 1e-12}
_SECONDS |= {"millisecond": 1e-3, "milliseconds": 1e-3, "microsecond": 1e-6, "microseconds": 1e-6, "nanoseconds": 1e-9}
_HERTZ = {"k": 1e3, "m": 1e6, "g": 1e9}
_TIME_WORDS = {"time", "times", "t", "timestamp", "zeit", "temps"}
_INDEX_WORDS = {"index", "idx", "sequence", "n", "no", "number", "point"}
_IQ_WORDS = (({"i", "real", "re", "inphase"}), ({"q", "imag", "im", "imaginary", "quadrature"}))
_RATE_SETTING = re.compile(r"sampl\w* ?(rate|freq\w*)|^fs\b")
_STEP_SETTING = re.compile(r"increment|sampl\w* ?(interval|period)|delta ?t\b|^dt\b")


def read_csv(path: Path, hints: Hints) -> Recording:
    table = read_table(path)
    words = [_words(table, column) for column in table.columns]
    channels, rate, notes = list(range(len(words))), hints.sample_rate_hz, []
    for column, values in enumerate(table.values.T):
        # Without a name, only what comes before all the samples can be a time or an index.
        leads = column == channels[0] and "time" not in notes
        role = _named_role(values, words[column]) or (_role_by_values(values, words[column]) if leads else None)
        if not role or role in notes or len(channels) == 1:
            continue
        channels.remove(column)
        notes.append(role)
        if role == "time" and not rate:
            unit = next((_SECONDS[word] for word in words[column] if word in _SECONDS), 1.0)
            rate = rate_from_times(values * unit, str(path))
    if hints.variable:
        channels = [column for column in channels if set(_split(hints.variable)) <= set(words[column])]
        if not channels:
            raise InputError(f"{path} has no column named {hints.variable!r}; use --channel to choose by number.")
    samples = table.values[:, channels].T
    in_phase, quadrature = (
        [k for k, column in enumerate(channels) if names & set(words[column])] for names in _IQ_WORDS
    )
    if len(in_phase) == len(quadrature) > 0 and in_phase != quadrature:
        samples = samples[in_phase] + 1j * samples[quadrature]
        notes.append("I and Q")
    reading = "a text table" + (f" with columns for {', '.join(notes)}" if notes else "")
    return dataclasses.replace(Recording.of(samples, rate or _stated_rate(table.header), str(path)), reading=reading)


def _split(text: str) -> list[str]:
    # A micro sign from a legacy encoding arrives as the replacement character.
    return re.findall(r"[a-z]+|\d+", re.sub("[\u00b5\u03bc\ufffd]", "u", text.lower()).replace("in-phase", "inphase"))


def _words(table: TextTable, column: int) -> list[str]:
    """From the column's name and unit, in the last two header rows that span the table."""
    rows = [
        row for row in table.header[-2:] if len(row) > table.columns[-1] and any(row[table.columns[0] + 1 :] or row)
    ]
    return [word for row in rows for word in _split(row[column])]


def _named_role(values: np.ndarray, words: list[str]) -> str | None:
    """Whether a column's name makes it `time` or `an index`. `T` and `S` name many things, so those must also rise."""
    timed = (_TIME_WORDS | _SECONDS.keys()) & set(words)
    if len(values) > 1 and timed and (timed - {"t", "s"} or (np.diff(values) >= 0).all()):
        return "an index" if {"sample", "samples"} & set(words) else "time"
    return "an index" if _INDEX_WORDS & set(words) and (np.diff(values) == 1).all() else None


def _role_by_values(values: np.ndarray, words: list[str]) -> str | None:
    steps = np.diff(values)
    if len(steps) < 3 or _IQ_WORDS[0] & set(words):
        return None
    if (steps == 1).all() and values[0] % 1 == 0:
        return "an index"
    return "time" if (np.abs(steps - steps.mean()) < steps.mean() / 2).all() else None


def _stated_rate(header: list[list[str]]) -> float | None:
    """A setting's value stands in its own cell, in the next one, or in the one below."""
    for row, below in zip(header, [*header[1:], []], strict=False):
        for index, cell in enumerate(row):
            name = cell.lower().replace("_", " ").lstrip("#% ")
            setting = _RATE_SETTING.search(name) or _STEP_SETTING.search(name)
            for text in (
                [name[setting.end() :], *row[index + 1 : index + 2], *below[index : index + 1]] if setting else []
            ):
                number = re.fullmatch(r"[^\d]*?[:=\s]?(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?) ?([^\d]*)", text.lower())
                if number and (value := float(number[1].replace(",", "."))) > 0:
                    units = _split(f"{number[2]} {name}")
                    if _STEP_SETTING.search(name):
                        return float(
                            f"{1 / value / next((_SECONDS[unit] for unit in units if unit in _SECONDS), 1):.7g}"
                        )
                    return value * next(
                        (_HERTZ[unit[0]] for unit in units if re.fullmatch("[kmg](hz|sa?|sps)", unit)), 1
                    )
    return None
