"""The look that all figures share, applied without touching Matplotlib's global settings."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#555555")
_SETTINGS: Any = {
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":", "-."]) * cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.titlesize": 10,
    "grid.color": "#e6eaef",
    "font.size": 9,
    "legend.frameon": False,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # TrueType. Journals refuse the default, Type 3.
    "text.parse_math": False,  # A class name with dollar signs is still text.
}


def styled(draw: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @functools.wraps(draw)
    def in_style(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with mpl.rc_context(_SETTINGS):
            return draw(*args, **kwargs)

    return in_style


def panels(count: int, *, columns: int = 2, height: float = 3.0, **sharing: Any) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, in reading order."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(9 if columns > 1 else 7, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def legend_beside(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside right center", ncols=-(-len(labels) // 18) or 1)
