"""Tables of results, ready for a terminal or a page."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from drsn_jax.evaluation.scores import Scores, wilson_interval

_MOST_SNR_COLUMNS = 12


class Table(NamedTuple):
    """The first column names the row."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def percent(share: float, digits: int = 1) -> str:
    return "" if math.isnan(share) else f"{100 * share:.{digits}f}"


def interval(ends: Sequence[float] | np.ndarray, digits: int = 1) -> str:
    return "-".join(percent(end, digits) for end in ends)


def score_sentence(scores: Scores) -> str:
    """The overall accuracy, with the count and the interval that say how far to trust it."""
    low, high = scores.overall_interval
    return f"{scores.overall:.2%} on {scores.total:,} signals (95% interval {low:.2%} to {high:.2%})"


def accuracy_table(scores: Scores, title: str = "Test accuracy, %") -> Table:
    """A row for each class and a column for each SNR, or the other way round if that is narrower.

    The margins give the count and the 95% interval of each row's and each column's total.
    """
    known, tested = np.flatnonzero(np.isfinite(scores.snr_db)), np.flatnonzero(scores.counts.any(axis=0))

    def with_totals(cells: np.ndarray) -> np.ndarray:
        by_class = np.vstack([cells[known], cells.sum(axis=0)])[:, tested]
        return np.column_stack([by_class, by_class.sum(axis=1)])

    correct, counts = with_totals(scores.correct), with_totals(scores.counts)
    corner, names = "SNR", [*(f"{snr:g} dB" for snr in scores.snr_db[known]), "all"]
    columns = [*(scores.classes[label] for label in tested), "all"]
    if len(names) <= max(len(columns), _MOST_SNR_COLUMNS):
        corner, names, columns, correct, counts = "class", columns, names, correct.T, counts.T
    shares, ends = correct / np.where(counts > 0, counts, np.nan), wilson_interval(correct, counts)
    rows = [[name, *map(percent, shares[k]), interval(ends[k, -1]), str(counts[k, -1])] for k, name in enumerate(names)]
    if len(columns) > 1:
        margins = {"95% from": map(percent, ends[-1, :, 0]), "95% to": map(percent, ends[-1, :, 1])}
        rows += [[name, *cells, "", ""] for name, cells in (margins | {"signals": map(str, counts[-1])}).items()]
    return Table(title, [corner, *columns, "95% interval", "signals"], rows)


def runs_table(title: str, runs: Mapping[str, Scores]) -> Table:
    return _counts_table(title, "run", {name: (each.correct.sum(), each.total) for name, each in runs.items()})


def replay_table(counts: Mapping[str, Sequence[int]]) -> Table:
    return _counts_table("What the model kept, on signals that it did not learn from now", "signals of", counts)


def _counts_table(title: str, corner: str, counts: Mapping[str, Sequence[int]]) -> Table:
    """From each row's number of right answers, and its number of signals."""
    rows = [
        [name, percent(right / total, 2), interval(wilson_interval(right, total), 2), str(total)]
        for name, (right, total) in counts.items()
    ]
    return Table(title, [corner, "accuracy, %", "95% interval", "signals"], rows)


def matrix_table(title: str, matrix: Mapping[str, Mapping[str, Scores]]) -> Table:
    """Overall accuracy with its 95% interval, with a row for each model and a column for each noise."""
    rows = [
        [
            name,
            *(f"{percent(each.overall, 2)} ({interval(each.overall_interval)})" for each in row.values()),
            _count_range([each.total for each in row.values()]),
        ]
        for name, row in matrix.items()
    ]
    return Table(title, ["model", *next(iter(matrix.values())), "signals"], rows)


def curve_table(title: str, curves: Mapping[str, Scores]) -> Table:
    """A row for each SNR and a column for each curve, with 95% intervals. The curves share their SNRs."""
    columns = [
        [f"{percent(mean)} ({interval(ends)})" for mean, ends in zip(each.accuracy, each.interval, strict=True)]
        for each in curves.values()
    ]
    snrs = [f"{snr:g}" for snr in next(iter(curves.values())).snr_db]
    counts = map(_count_range, zip(*(each.counts.sum(axis=1) for each in curves.values()), strict=True))
    return Table(title, ["SNR, dB", *curves, "signals"], list(zip(snrs, *columns, counts, strict=True)))


def _count_range(counts: Sequence[int]) -> str:
    return "-".join(map(str, sorted({min(counts), max(counts)})))
