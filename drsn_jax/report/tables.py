"""Tables of results, ready for a terminal or a page."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from drsn_jax.evaluation.scores import Scores


class Table(NamedTuple):
    """The first column names the row."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def percent(share: float, digits: int = 1) -> str:
    return "" if math.isnan(share) else f"{100 * share:.{digits}f}"


def accuracy_table(scores: Scores, title: str = "Test accuracy, %") -> Table:
    """A row for each class and a column for each SNR, or the other way round if that is narrower."""
    known = np.flatnonzero(np.isfinite(scores.snr_db))

    def with_totals(cells: np.ndarray) -> np.ndarray:
        by_class = np.vstack([cells[known], cells.sum(axis=0)])
        return np.column_stack([by_class, by_class.sum(axis=1)])

    counts = with_totals(scores.counts)
    shares = with_totals(scores.correct) / np.where(counts > 0, counts, np.nan)
    snrs, classes = [*(f"{snr:g} dB" for snr in scores.snr_db[known]), "all"], [*scores.classes, "all"]
    tall = len(snrs) > max(len(classes), 12)
    header, names, cells = (["SNR", *classes], snrs, shares) if tall else (["class", *snrs], classes, shares.T)
    return Table(title, header, [[name, *map(percent, row)] for name, row in zip(names, cells, strict=True)])


def matrix_table(title: str, matrix: Mapping[str, Mapping[str, Scores]]) -> Table:
    """Overall accuracy, with a row for each model and a column for each noise."""
    rows = [[name, *(percent(scores.overall, 2) for scores in row.values())] for name, row in matrix.items()]
    return Table(title, ["model", *next(iter(matrix.values()))], rows)


def curve_table(title: str, curves: Mapping[str, Scores]) -> Table:
    """A row for each SNR and a column for each curve, with 95% intervals. The curves share their SNRs."""
    columns = [
        [
            f"{percent(mean)} ({percent(low)}-{percent(high)})"
            for mean, (low, high) in zip(each.accuracy, each.interval, strict=True)
        ]
        for each in curves.values()
    ]
    snrs = [f"{snr:g}" for snr in next(iter(curves.values())).snr_db]
    return Table(title, ["SNR, dB", *curves], list(zip(snrs, *columns, strict=True)))
