"""Tables on standard output, and progress on standard error."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import rich.cells
import rich.console
import rich.progress

if TYPE_CHECKING:
    from drsn_jax.report.tables import Table

_WIDEST_FIGURE = 24  # In characters.
_LOG_LINE_SECONDS = 10.0
_MAX_COUNTED_STEPS = 10**5  # A bar with more shows a percentage.
_REFRESHES_PER_SECOND, _SPEED_WINDOW_SECONDS = 2, 600
_log = logging.getLogger("drsn_jax")


def print_table(table: "Table") -> None:
    """Print plain aligned text, so that no figure is cut short and users' text is never read as markup."""
    header, *rows = ([printable(cell) for cell in row] for row in (table.header, *table.rows))
    widths = [max(map(rich.cells.cell_len, column)) for column in zip(header, *rows, strict=True)]
    print(printable(table.title))
    for row in (header, ["-" * width for width in widths], *rows) if header else ():
        print(_aligned(row, widths))
    print()


def row_printer(least_widths: Mapping[str, int]) -> Callable[[Mapping[str, str]], None]:
    """A function that prints a table's rows one by one, given by heading. The header comes with the first."""
    widths = [max(len(heading), width) for heading, width in least_widths.items()]
    pending = [list(least_widths), ["-" * width for width in widths]]

    def print_row(cells: Mapping[str, str]) -> None:
        for row in (*pending, [printable(cells[heading]) for heading in least_widths]):
            print(_aligned(row, widths), flush=True)
        pending.clear()

    return print_row


def printable(text: str) -> str:
    """Spell out what a terminal would obey, such as an escape code."""
    return text if text.isprintable() else repr(text)[1:-1]


def _aligned(row: Sequence[str], widths: Sequence[int]) -> str:
    """The first cell and wide columns of text to the left, and figures to the right."""
    cells = []
    for column, (cell, width) in enumerate(zip(row, widths, strict=True)):
        space = " " * (width - rich.cells.cell_len(cell))
        cells.append(cell + space if column == 0 or width > _WIDEST_FIGURE else space + cell)
    return "  ".join(cells).rstrip()


@contextlib.contextmanager
def progress_bar(
    title: str, total: int, *, done: int = 0, hidden: bool = False
) -> Iterator[Callable[[int, str], None]]:
    """Yield `advance(steps, note)`. A log file, which cannot redraw a bar, gets a line every few seconds.

    `hidden` is for a command that prints as it goes, whose lines a bar would take over.
    """
    console = rich.console.Console(stderr=True)
    columns = (
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(bar_width=None),
        rich.progress.MofNCompleteColumn() if total < _MAX_COUNTED_STEPS else rich.progress.TaskProgressColumn(),
        rich.progress.TextColumn("{task.fields[note]}", markup=False),
        rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    draws = (console.is_terminal or console.is_jupyter) and not hidden
    with rich.progress.Progress(
        *columns,
        console=console,
        disable=not draws,
        refresh_per_second=_REFRESHES_PER_SECOND,
        speed_estimate_period=_SPEED_WINDOW_SECONDS,
    ) as bar:
        task = bar.add_task(printable(title), total=total, completed=done, note="")
        logged_at = time.monotonic()

        def advance(steps: int, note: str) -> None:
            nonlocal logged_at
            bar.update(task, advance=steps, note=printable(note))
            if not (draws or hidden) and time.monotonic() - logged_at > _LOG_LINE_SECONDS:
                logged_at, state = time.monotonic(), bar.tasks[0]
                left = "" if state.time_remaining is None else f"  {state.time_remaining:.0f} s left"
                _log.info("%s %d/%d  %s%s", title, state.completed, total, note, left)

        yield advance
