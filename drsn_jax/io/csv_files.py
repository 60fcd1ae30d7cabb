"""What the columns of a text table mean: time, an index, I and Q, or channels."""

import dataclasses
from pathlib import Path

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.io import time_axis
from drsn_jax.io.recording import MOST_COLUMNS, Hints, Recording
from drsn_jax.io.text_layout import NUMBER
from drsn_jax.io.text_table import TextTable, read_table
from drsn_jax.io.time_axis import words_of

_TIME, _INDEX = "time", "an index"
_TIME_WORDS = {"time", "times", "t", "timestamp", "zeit", "temps", *time_axis.SECONDS}
_INDEX_WORDS = {"index", "idx", "sequence", "n", "no", "number", "point", "sample", "samples"}
_VAGUE_WORDS = {"x", "axis", "column", "col", "var", "unnamed"}
_IQ_WORDS = {"i", "real", "re", "inphase"}, {"q", "imag", "im", "imaginary", "quadrature"}


def read_csv(path: Path, hints: Hints) -> Recording:
    table = read_table(path)
    names = _names(table)
    roles = _roles(table, names)
    rate = hints.sample_rate_hz
    if not rate and _TIME in roles:
        column = roles.index(_TIME)
        rate = time_axis.rate_from_times(table.values[:, column].real * time_axis.seconds_in(names[column]), str(path))
    if _INDEX in roles:
        _refuse_gaps(table.values[:, roles.index(_INDEX)].real, path)
    notes = [f"a column for {role}" for role in dict.fromkeys(filter(None, roles))]

    channels = [column for column, role in enumerate(roles) if role is None]
    if hints.variable:
        channels = [column for column in channels if set(words_of(hints.variable)) <= set(names[column])]
        if not channels:
            raise InputError(f"{path} has no column named {hints.variable!r}; use --channel to choose by number.")
    in_phase, quadrature = ([column for column in channels if words & set(names[column])] for words in _IQ_WORDS)
    samples = table.values[:, channels].T
    if len(in_phase) == len(quadrature) > 0 and in_phase != quadrature and hints.iq is not False:
        samples = (table.values[:, in_phase] + 1j * table.values[:, quadrature]).T
        notes += ["columns for I and Q"] + ["the others left out"] * (len(channels) > 2 * len(in_phase))
    elif len(channels) > MOST_COLUMNS and _TIME not in roles:
        samples = samples.T
        notes.append("a channel in each row")
    return dataclasses.replace(
        Recording.of(samples, rate or time_axis.stated_rate(table.header), str(path)),
        reading=", with ".join([f"a text table on lines {table.lines[0]:,} to {table.lines[-1]:,}", *notes[:1]])
        + "".join(f", {note}" for note in notes[1:]),
    )


def _refuse_gaps(index: np.ndarray, path: Path) -> None:
    steps = np.diff(index)
    if (uneven := steps != np.median(steps)).any():
        raise InputError(
            f"The index of {path} jumps after {index[uneven.argmax()]:.0f}; restore the rows, or remove that column."
        )


def _is_setting(row: list[str]) -> bool:
    """A name and its number. Oscilloscopes head their columns so too, as in `x-axis,1`."""
    cells = list(filter(None, row))
    is_pair = len(cells) == 2 and bool(NUMBER.fullmatch(cells[1]))
    return is_pair and not set(words_of(cells[0])) <= _TIME_WORDS | _INDEX_WORDS | _VAGUE_WORDS


def _names(table: TextTable) -> list[list[str]]:
    """The words of each column's name and unit, from the last two header rows. A setting's row is neither."""
    rows = [row for row in table.header[-2:] if len(row) > table.columns[-1]]
    if rows and _is_setting(rows[-1]):
        rows = []
    rows = [row for row in rows[:-1] if not any(cell[:1].isdigit() for cell in row)] + rows[-1:]
    named = [row for row in rows if len(table.columns) == 1 or any(row[table.columns[0] + 1 :])]
    return [[word for row in named for word in words_of(row[column])] for column in table.columns]


def _roles(table: TextTable, names: list[list[str]]) -> list[str | None]:
    """For each column: time, an index, or None for samples. At least one holds samples."""
    roles: list[str | None] = []
    first: dict[str | None, int] = {}
    for name, values in zip(names, table.values.T.real, strict=True):
        role = _role_by_name(values, set(name))
        # With no telling name, only what comes before all the samples can be a time or an index.
        leads = None not in first and _TIME not in first
        vague = not name or ((name[0] in _VAGUE_WORDS or name[0].isdigit()) and not name[-1].endswith("hz"))
        if not role and leads and vague:
            is_index_of_pandas = not name and any(names) and time_axis.counts_rows(values)
            if is_index_of_pandas or time_axis.looks_like_time(values):
                role = _INDEX if time_axis.counts_rows(values) else _TIME
        elif not role and _TIME in first and np.array_equal(values, table.values[:, first[_TIME]]):
            role = _TIME  # Channels saved side by side each bring their own.
        first.setdefault(role, len(roles))
        roles.append(role)
    return roles if None in roles else [*roles[:-1], None]


def _role_by_name(values: np.ndarray, name: set[str]) -> str | None:
    """Many things are called `T`, `S` or `samples`, so the values must agree."""
    timed, rises = name & _TIME_WORDS, len(values) > 1 and (np.diff(values) >= 0).all()
    if name & _INDEX_WORDS and rises and (values % 1 == 0).all() and not name & time_axis.SECONDS.keys():
        return _INDEX
    is_numbered = any(map(str.isdigit, name))
    return _TIME if len(values) > 1 and timed and ((rises and not is_numbered) or timed - {"t", "s"}) else None
