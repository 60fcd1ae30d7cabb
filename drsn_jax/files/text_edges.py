"""Where a text table's rows start and end.

A line beside them is a header, a setting or a footer, or else a damaged row. That counts among the rows, so that it is
reported and not dropped.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.files.recording import MOST_COLUMNS
from drsn_jax.files.text_layout import NUMBER, Layout, is_comment, opens_quote
from drsn_jax.files.text_lines import Line
from drsn_jax.files.time_axis import looks_like_time, words_of

_ROWS_OF_SETTINGS, _NEARBY_ROWS = 12, 40

# What settings, summaries and the heads of numbered columns are called.
_LABEL = re.compile(
    r"time|axis|index|sampl\w+|rate|fs|freq\w*|channels?|interval|increment|dt|points|length"
    r"|total|sum|count|mean|average|avg|median|min(imum)?|max(imum)?|std(ev)?|rms|summe|mittelwert|moyenne"
)
_NO_VALUE = re.compile(
    r"#?n[/.]?a\.?|#[a-z/0]+[!?]|[-+]?1\.#\w+|[-+.?]{1,2}|\*+|\0+|null|none|nil|nat|missing|no ?data|invalid|err(or)?"
    r"|[-+]?(over|under) ?(flow|load|range)?|ovf|ovld",
    re.IGNORECASE,
)
_DATE_TIME_OR_NAME = re.compile(r"(\d{1,4}([-./])\d\d?\2\d{2,4})?[ T]?(\d\d?:\d\d[-+\d:.Z]*)?|[^\W\d]_?\d\d?")
_FOOTER = re.compile(r"[^\W\d]{3}|[-=*_`]{3}|\x1a")
_CLOSING = re.compile(r"\S\s+\S|^\W*(end|eof|done|stop)|[-=_`]{3}|\x1a", re.IGNORECASE)


def first_row(path: Path, head: Sequence[Line], layout: Layout) -> int:
    """Its place in `head`."""
    lines = [line.text for line in head]
    rows = _rows(lines, layout)
    if not rows:
        raise InputError(
            f"The first {len(head)} lines of {path} lack numbers that its last lines have; fill or remove them."
        )
    first, nearby = rows[0], [lines[row] for row in rows[:_NEARBY_ROWS]]
    above = lines[first - 1] if first else ""
    if above and not _numbers_the_columns(above, layout) and _is_damaged(above, nearby, layout):
        return first - 1
    early = [set(layout.numeric(line)) for line in lines[first : first + _ROWS_OF_SETTINGS]]
    if ended := [column for column in set.intersection(*early) - set(layout.columns) if column > layout.columns[0]]:
        raise InputError(f"Column {min(ended) + 1} of {path} ends before the others; fill it or remove it.")
    if len(nearby) < 2 or not _numbers_the_columns(lines[first], layout):
        return first
    if len(layout.columns) > 3:
        return first + 1
    has_header = above and len(layout.cells(above)) > layout.columns[-1]
    if has_header or looks_like_time(_first_column(nearby[:4], layout)):
        return first
    if any(_is_whole(cell) for row in nearby[1:] for cell in layout.cells(row)):
        raise InputError(
            f"Line {head[first].number} of {path} could number the columns or be a row; add a header that names them."
        )
    return first + 1


def last_row(tail: Sequence[Line], layout: Layout) -> int:
    """Its place in `tail`. A last row that is cut short, as by a recorder that died, is left out."""
    lines = [line.text for line in tail]
    rows = _rows(lines, layout)
    nearby = [lines[row] for row in reversed(rows)]

    def is_damaged(line: str) -> bool:
        # Under a lone column, any single word could stand for a sample.
        is_footer = (_FOOTER if layout.width > 1 else _CLOSING).search(line) or layout.numeric(line)
        is_footer = is_footer or is_comment(line)
        return not _is_cut_short(line, layout) and (not is_footer or _is_damaged(line, nearby, layout))

    return next((index for index in range(rows[-1] + 1, len(lines)) if is_damaged(lines[index])), rows[-1])


def is_time_alone(line: str, layout: Layout) -> bool:
    return layout.numeric(line) == layout.columns[:1] and len(list(filter(None, layout.cells(line)))) == 1


def _rows(lines: Sequence[str], layout: Layout) -> list[int]:
    """Where the lines with all their numbers are. Beside a column of text, a setting or a total has them too."""
    rows = [index for index, line in enumerate(lines) if layout.is_data(line)]
    plain = [row for row in rows if layout.columns[0] != 1 or not _is_label(layout.cells(lines[row])[0])]
    return plain if len(plain) > len(rows) / 2 else rows


def _is_damaged(line: str, nearby: Sequence[str], layout: Layout) -> bool:
    """`nearby` has sound rows, the nearest first."""
    cells, leading = layout.cells(line), layout.columns[0]
    filled = list(filter(None, cells))
    if is_comment(line) or any(map(_is_label, cells[max(leading - 1, 0) : leading + 1])):
        return False
    is_full = len(cells) > layout.columns[-1]
    if (is_full and all(map(_NO_VALUE.fullmatch, filled))) or (opens_quote(line) and not _FOOTER.search(line)):
        return True
    if is_time_alone(line, layout):
        steps = np.diff(_first_column([line, *nearby], layout))
        if len(steps) > 2 and abs(np.sign(steps).sum()) == len(steps):
            return False
    if numeric := set(layout.numeric(line)) & set(layout.columns):
        if leading in numeric and is_full:
            return True
        # A count beside a column of fractions is a setting.
        rows = [layout.cells(row) for row in nearby]
        forms = {_is_whole(row[column]) for row in rows for column in (numeric if is_full else layout.columns)}
        return any(cells[column] == "0" or _is_whole(cells[column]) in forms for column in numeric)
    is_garbled = all(re.search(r"\d", cell) and not re.search(r"[^\W\d]{2}", cell) for cell in filled)
    return is_garbled and not all(map(_DATE_TIME_OR_NAME.fullmatch, filled))


def _is_label(cell: str) -> bool:
    return cell.endswith((":", "=")) or any(map(_LABEL.fullmatch, words_of(cell)))


def _is_whole(number: str) -> bool:
    return number.lstrip("+-").isdigit()


def _is_cut_short(line: str, layout: Layout) -> bool:
    """In a wide table, that would lose a whole channel or pulse."""
    *whole, last = layout.cells(line)
    sound = {column for column in layout.columns if column < len(whole)} <= set(layout.numeric(line))
    is_narrow = len(layout.columns) <= MOST_COLUMNS
    starts_number = any(NUMBER.fullmatch(last + ending) for ending in ("0", "0j", "j"))
    is_short = len(whole) <= layout.columns[-1] and (starts_number or len(whole) not in layout.columns)
    return not line.endswith("\n") and sound and is_narrow and is_short


def _numbers_the_columns(line: str, layout: Layout) -> bool:
    """As pandas does, for columns with no names. Above its index, the cell is empty."""
    cells = layout.cells(line)
    numbers = cells[not cells[0] : layout.columns[-1] + 1]
    return len(cells) > layout.columns[-1] > 0 and numbers == [str(number) for number in range(len(numbers))]


def _first_column(rows: Sequence[str], layout: Layout) -> np.ndarray:
    cells = (layout.cells(row)[layout.columns[0]] for row in rows)
    return np.array([complex(re.sub(r"i\b", "j", cell.replace(",", "."), flags=re.IGNORECASE)).real for cell in cells])
