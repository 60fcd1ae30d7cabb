"""Where a text table's rows start and end.

A line beside them is a header, a setting, a footer or a damaged row. A damaged row counts as one of the rows, so that
the parser reports it. `nearby` always holds sound rows, the nearest first.
"""

import collections
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.io.recording import MOST_COLUMNS
from drsn_jax.io.text.layout import NUMBER, Layout, is_comment, opens_quote
from drsn_jax.io.text.settings import names_a_setting, words_of
from drsn_jax.io.time_axis import FEWEST_TIMES, looks_like_time

_EARLY_ROWS, _NEARBY_ROWS = 12, 40
_MOST_COUNTING_SAMPLES = 3  # A first row of more numbers that count from 0 is no coincidence.

# What settings, summaries and the heads of numbered columns are called.
_LABEL = re.compile(
    r"t|time|axis|index|sampl\w+|rate|fs|freq\w*|channels?|interval|increment|dt|points|length"
    r"|gain|offset|scale|trigger|delay|probe|baud|bandwidth"
    r"|total|sum|count|mean|average|avg|median|min(imum)?|max(imum)?|std(ev)?|rms|summe|mittelwert|moyenne"
)
_NO_VALUE = re.compile(
    r"#?n[/.]?a\.?|#[a-z/0]+[!?]|[-+]?1\.#\w+|[-+.?]{1,2}|\*+|\0+|null|none|nil|nat|missing|no ?data|invalid|err(or)?"
    r"|[-+]?(over|under) ?(flow|load|range)?|ovf|ovld|clip(ped)?",
    re.IGNORECASE,
)
_DATE_OR_TIME = re.compile(r"(\d{1,4}([-./])\d\d?\2\d{2,4})?[ T]?(\d\d?:\d\d[-+\d:.Z]*)?")
_WORD_OR_RULE = re.compile(r"[^\W\d]{3}|[-=*_`]{3}|\x1a")
_CLOSING = re.compile(r"\S\s+\S|^\W*(end|eof|done|stop)|[-=_`]{3}|\x1a", re.IGNORECASE)
_FULL_EXPONENT = re.compile(r"e[-+]\d\d\W*$", re.IGNORECASE)


def first_row(path: Path, head: Mapping[int, str], layout: Layout) -> int:
    """The number of the first row's line, given the file's first lines by number."""
    numbers, lines = [*head], [*head.values()]
    if not (rows := _rows(lines, layout)):
        raise InputError(f"The first {len(head)} lines of {path} lack numbers that its last have; fill or remove them.")
    first, nearby = rows[0], [lines[row] for row in rows[:_NEARBY_ROWS]]
    _refuse_ended_columns(path, nearby[:_EARLY_ROWS], layout)
    above = lines[first - 1] if first else ""
    if above and not _numbers_the_columns(above, layout) and _is_damaged(above, nearby, layout):
        return numbers[first - 1]
    has_header, where = bool(above) and _is_full(above, layout), f"Line {numbers[first]} of {path}"
    is_header = len(nearby) > 1 and _is_header_of_numbers(where, lines[first], nearby[1:], layout, has_header)
    return numbers[first + is_header]


def _is_header_of_numbers(where: str, line: str, nearby: Sequence[str], layout: Layout, has_header: bool) -> bool:
    """True if a first row such as `0,1` or `1,2` numbers the columns."""
    from_zero, cells = _numbers_the_columns(line, layout), [cell for row in nearby for cell in layout.cells(row)]
    if from_zero and len(layout.columns) > _MOST_COUNTING_SAMPLES:
        return True
    if has_header or looks_like_time(_first_column([line, *nearby[: FEWEST_TIMES - 1]], layout)):
        return False
    if layout.width == 1:  # What writes all of a double's digits writes a zero sample as 0.0.
        return line.strip() == "0" and any(re.search(r"[1-9]\.?\d{15}", cell) for cell in cells)
    if not any(map(_is_whole, cells)):
        return from_zero or _numbers_the_columns(line, layout, start=1)
    if from_zero:
        raise InputError(f"{where} could number the columns or be a row; add a header of names.")
    return False


def last_row(tail: Mapping[int, str], layout: Layout) -> int:
    """The number of the last row's line. A row that is cut short, as by a recorder that died, is left out."""
    numbers, lines = [*tail], [*tail.values()]
    rows = _rows(lines, layout)
    nearby = [lines[row] for row in reversed(rows)]
    if _lost_its_exponent(nearby[0], nearby[1:], layout):
        return numbers[rows[-2]]

    def is_damaged(line: str) -> bool:
        # Under a lone column, any single word could stand for a sample.
        has_words = (_WORD_OR_RULE if layout.width > 1 else _CLOSING).search(line)
        could_be_footer = has_words or layout.numeric(line) or is_comment(line)
        return not _is_cut_short(line, layout) and (not could_be_footer or _is_damaged(line, nearby, layout))

    return next((number for number in numbers[rows[-1] + 1 :] if is_damaged(tail[number])), numbers[rows[-1]])


def is_time_alone(line: str, layout: Layout) -> bool:
    return layout.numeric(line) == layout.columns[:1] and len(_filled(line, layout)) == 1 and not opens_quote(line)


def _rows(lines: Sequence[str], layout: Layout) -> list[int]:
    """The places of the lines with all their numbers, less settings and totals, which their first cell names."""
    rows = [index for index, line in enumerate(lines) if layout.is_data(line)]
    signs: list[Callable[[str], bool]] = [lambda cell: cell[:1].isalpha(), _is_label]
    for is_name in signs * (layout.columns[0] == 1):
        plain = [row for row in rows if not is_name(layout.cells(lines[row])[0])]
        if len(plain) > len(rows) / 2:
            return plain
    return rows


def _refuse_ended_columns(path: Path, early: Sequence[str], layout: Layout) -> None:
    """Refuse a column that only the first rows have, unless it holds settings, each after its name."""
    counts = collections.Counter(
        column
        for row in early
        for cells in [layout.cells(row)]
        for column in set(layout.numeric(row)) - set(layout.columns)
        if not column or NUMBER.fullmatch(cells[column - 1]) or not cells[column - 1][:1].isalpha()
    )
    if ended := [column for column, count in counts.items() if count > len(early) / 2]:
        raise InputError(f"Column {min(ended) + 1} of {path} ends before the others; fill it or remove it.")


def _is_damaged(line: str, nearby: Sequence[str], layout: Layout) -> bool:
    leading = layout.columns[0]
    is_named = is_comment(line) or any(map(_is_label, layout.cells(line)[max(leading - 1, 0) : leading + 1]))
    if is_named or _goes_on_with_times(line, nearby, layout):
        return False
    has_no_values = _is_full(line, layout) and all(map(_NO_VALUE.fullmatch, _filled(line, layout)))
    return has_no_values or _has_like_numbers(line, nearby, layout) or _is_garbled(line, layout)


def _goes_on_with_times(line: str, nearby: Sequence[str], layout: Layout) -> bool:
    """True for a lone time that continues the others, as some oscilloscopes write around the samples."""
    if not is_time_alone(line, layout):
        return False
    steps = np.diff(_first_column([line, *nearby], layout))
    return len(steps) > 2 and abs(np.sign(steps).sum()) == len(steps)


def _has_like_numbers(line: str, nearby: Sequence[str], layout: Layout) -> bool:
    """True if its numbers look like the rows'. A whole number beside fractions is a setting or a title."""
    cells, numeric = layout.cells(line), set(layout.numeric(line)) & set(layout.columns)
    is_full = _is_full(line, layout)
    if is_full and layout.columns[0] in numeric:
        return True
    rows, compared = map(layout.cells, nearby if numeric else ()), numeric if is_full else layout.columns
    forms = {_is_whole(row[column]) for row in rows for column in compared}
    return any(cells[column] == "0" or _is_whole(cells[column]) in forms for column in numeric)


def _is_garbled(line: str, layout: Layout) -> bool:
    """True if it has no words, but something that is nearly a number."""
    cells = _filled(line, layout)
    odd = [cell for cell in cells if not NUMBER.fullmatch(cell) and not _DATE_OR_TIME.fullmatch(cell)]
    nearly = any(re.search(r"\d[.,]\d" if len(cells) > 1 else r"\d[.,]\d|^[-+.]?\d", cell) for cell in odd)
    return (nearly or opens_quote(line)) and not re.search(r"[^\W\d]{2}", line)


def _is_cut_short(line: str, layout: Layout) -> bool:
    *whole, last = layout.cells(line)
    sound = {column for column in layout.columns if column < len(whole)} <= set(layout.numeric(line))
    starts_number = any(NUMBER.fullmatch(last + ending) for ending in ("0", "0j", "j"))
    is_short = len(whole) <= layout.columns[-1] and (starts_number or len(whole) not in layout.columns)
    is_one_sample = len(layout.columns) <= MOST_COLUMNS  # In a wide table, it is a whole channel or pulse.
    return not line.endswith("\n") and sound and is_short and is_one_sample and not opens_quote(line)


def _lost_its_exponent(line: str, nearby: Sequence[str], layout: Layout) -> bool:
    """True if the file ends inside the last number's exponent, which leaves a valid number of the wrong size."""
    others_have_one = len(nearby) >= _EARLY_ROWS and all(map(_FULL_EXPONENT.search, nearby))
    is_cut = not line.endswith("\n") and not _FULL_EXPONENT.search(line) and layout.cells(line)[-1] != "0"
    return others_have_one and is_cut and len(layout.columns) <= MOST_COLUMNS


def _numbers_the_columns(line: str, layout: Layout, start: int = 0) -> bool:
    """True for a header such as `0,1,2`, or `,0,1` above an index, which pandas writes for unnamed columns."""
    cells = layout.cells(line)
    numbers = cells[not cells[0] : layout.columns[-1] + 1]
    return len(cells) > layout.columns[-1] > 0 and numbers == [str(start + number) for number in range(len(numbers))]


def _is_label(cell: str) -> bool:
    return cell.endswith((":", "=")) or names_a_setting(cell) or any(map(_LABEL.fullmatch, words_of(cell)))


def _is_whole(number: str) -> bool:
    return number.lstrip("+-").isdigit()


def _is_full(line: str, layout: Layout) -> bool:
    return len(layout.cells(line)) > layout.columns[-1]


def _filled(line: str, layout: Layout) -> list[str]:
    return list(filter(None, layout.cells(line)))


def _first_column(rows: Sequence[str], layout: Layout) -> np.ndarray:
    cells = (layout.cells(row)[layout.columns[0]] for row in rows)
    return np.array([complex(re.sub(r"i\b", "j", cell.replace(",", "."), flags=re.IGNORECASE)).real for cell in cells])
