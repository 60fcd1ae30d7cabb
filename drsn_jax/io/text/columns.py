"""What the columns of a text table mean: time, an index, I and Q, or channels."""

import dataclasses
from pathlib import Path

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.io import time_axis
from drsn_jax.io.recording import MOST_COLUMNS, Hints, Recording
from drsn_jax.io.text.layout import NUMBER
from drsn_jax.io.text.settings import DURATIONS, SECONDS, size_of_unit, stated_centre, stated_rate, words_of
from drsn_jax.io.text.table import TextTable, read_table

_TIME, _INDEX = "time", "an index"
_TIME_WORDS = {"time", "times", "t", "timestamp", "zeit", "temps", *SECONDS}
_INDEX_WORDS = {"index", "idx", "sequence", "n", "no", "number", "point", "sample", "samples"}
_VAGUE_WORDS = {"x", "axis", "column", "col", "var", "unnamed"}
_IQ_WORDS = dict.fromkeys(("i", "real", "re", "inphase"), "I")
_IQ_WORDS |= dict.fromkeys(("q", "imag", "im", "imaginary", "quadrature"), "Q")


def read_csv(path: Path, hints: Hints) -> Recording:
    table = read_table(path)
    titles = _titles(table)
    names = list(map(words_of, titles))
    roles = _roles(table, names)
    rate, first_time = hints.sample_rate_hz, 0.0
    if not rate:
        rate, first_time = _rate_and_first_time(path, table, titles, roles)
    if _INDEX in roles:
        _refuse_gaps(table.values[:, roles.index(_INDEX)].real, path)
    notes = [f"a column for {role}" for role in dict.fromkeys(filter(None, roles))]

    channels = [column for column, role in enumerate(roles) if role is None]
    if hints.variable:
        channels = [column for column in channels if set(words_of(hints.variable)) <= set(names[column])]
        if not channels:
            raise InputError(f"{path} has no column named {hints.variable!r}; choose one by number with `channel`.")
    # The last such word decides, as in `I/Q Analyzer_Q`.
    parts = {column: _IQ_WORDS[word] for column in channels for word in names[column] if word in _IQ_WORDS}
    in_phase, quadrature = ([column for column in parts if parts[column] == part] for part in "IQ")
    samples = table.values[:, channels].T
    is_named = any(word not in _VAGUE_WORDS and not word.isdigit() for each in channels for word in names[each])
    if len(in_phase) == len(quadrature) > 0 and hints.iq is not False:
        samples = (table.values[:, in_phase] + 1j * table.values[:, quadrature]).T
        notes += ["columns for I and Q"] + ["the others left out"] * (len(channels) > len(parts))
    elif len(channels) > MOST_COLUMNS and _TIME not in roles:
        samples = samples.T
        notes.append("a channel in each row")
    # Two columns beside a time are an oscilloscope's channels.
    may_be_iq = len(channels) == 2 and not (is_named or _TIME in roles or np.iscomplexobj(samples))
    needs_centre = hints.centre_frequency_hz is None and (may_be_iq or np.iscomplexobj(samples))
    lines = f"a text table on lines {table.lines[0]:,} to {table.lines[-1]:,}"
    return dataclasses.replace(
        Recording.of(samples, rate, str(path)),
        reading=f"{lines}, with {', '.join(notes)}" if notes else lines,
        centre_frequency_hz=stated_centre(path, table.header) if needs_centre else None,
        may_be_iq=may_be_iq,
        channel_names=tuple(titles[each] for each in channels) * (is_named and len(channels) == len(samples)),
        first_time_s=first_time,
    )


def _rate_and_first_time(
    path: Path, table: TextTable, titles: list[str], roles: list[str | None]
) -> tuple[float | None, float]:
    """From the column of times. The header's rate stands in if there is none, or if it may only count the rows."""
    if _TIME not in roles:
        return stated_rate(path, table.header), 0.0
    title, times = titles[roles.index(_TIME)], table.values[:, roles.index(_TIME)].real
    if not (unit := size_of_unit(title, DURATIONS)):
        raise InputError(f"{path} gives its times in an unknown unit, {title!r}; pass `sample_rate_hz`.")
    if unit == 1 and time_axis.counts_rows(times) and (rate := stated_rate(path, table.header)):
        return rate, float(times[0] / rate)
    return time_axis.rate_from_times(times * unit, str(path)), float(times[0] * unit)


def _refuse_gaps(index: np.ndarray, path: Path) -> None:
    if len(jumps := index[:-1][np.diff(index) != np.median(np.diff(index))]):
        raise InputError(f"The index of {path} jumps after {jumps[0]:.0f}; restore the rows, or remove that column.")


def _is_setting(row: list[str]) -> bool:
    """True for a name and its number, but not for an oscilloscope's column heads, such as `x-axis,1`."""
    cells = list(filter(None, row))
    is_pair = len(cells) == 2 and bool(NUMBER.fullmatch(cells[1]))
    return is_pair and not set(words_of(cells[0])) <= _TIME_WORDS | _INDEX_WORDS | _VAGUE_WORDS


def _titles(table: TextTable) -> list[str]:
    """Each column's name and unit, from the last two header rows. A setting's row is neither."""
    if len(table.columns) == 2 and ["".join(row[:2]) for row in table.header[-1:]] == ["Y"]:
        return ["I", "Q"]  # Keysight's 89600 heads both so.
    rows = [row for row in table.header[-2:] if len(row) > table.columns[-1]]
    # Words that neither touch the table nor match its width are its title.
    is_title = rows and rows[-1] is not table.header[-1] and any(rows[-1][table.columns[-1] + 1 :])
    if rows and (is_title or _is_setting(rows[-1])):
        rows = []
    rows = [row for row in rows[:-1] if not any(cell.lstrip("+-.")[:1].isdigit() for cell in row)] + rows[-1:]
    named = [row for row in rows if len(table.columns) == 1 or any(row[table.columns[0] + 1 :])]
    return [" ".join(row[column] for row in named).strip() for column in table.columns]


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
    """The role that a column's name gives it, if its values agree: many things are called `T`, `S` or `samples`."""
    timed, rises = name & _TIME_WORDS, len(values) > 1 and (np.diff(values) >= 0).all()
    if name & _INDEX_WORDS and rises and (values % 1 == 0).all() and not name & SECONDS.keys():
        return _INDEX
    is_numbered = any(map(str.isdigit, name))
    return _TIME if len(values) > 1 and timed and ((rises and not is_numbered) or timed - {"t", "s"}) else None
