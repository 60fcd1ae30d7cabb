"""The table of `drsn compare`, as text for people and as numbers for a CSV file."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from drsn_jax.evaluation.comparison import Comparison, Estimate, Method
from drsn_jax.report.tables import Table, interval, percent

BAYES_LIMIT = "Bayes limit"
CSV_HEADER = (
    *("test", "method", "parameters", "seeds", "signals"),
    *("accuracy", "low_95", "high_95", "gain", "gain_low_95", "gain_high_95"),
)


class _Row(NamedTuple):
    test: str
    method: str
    parameters: int | None
    seeds: int | None
    signals: int
    accuracy: Estimate
    gain: Estimate


def comparison_table(comparisons: Mapping[str, Comparison]) -> Table:
    """A row for each method. If there are several tests, each row names its own."""
    rows = [
        [
            f"{row.test}: {row.method}" if len(comparisons) > 1 else row.method,
            *("" if count is None else f"{count:,}" for count in (row.parameters, row.seeds, row.signals)),
            percent(row.accuracy.mean, 2),
            interval(row.accuracy[1:], 2),
            *gain_cells(row.gain),
        ]
        for row in _rows(comparisons)
    ]
    where = next(iter(comparisons)) if len(comparisons) == 1 else "each test"
    header = ["method", "parameters", "seeds", "signals", "accuracy", "95% interval", "gain", "95% interval", "better?"]
    return Table(f"Accuracy in {where}, %, and the gain over the first method, paired by seed", header, rows)


def gain_cells(gain: Estimate) -> tuple[str, str, str]:
    """The mean gain in points, its interval, and whether that shows a method to be better."""
    if math.isnan(gain.mean):
        return "", "", ""
    if math.isnan(gain.low):
        return f"{100 * gain.mean:+.2f}", "", "needs more seeds"
    verdict = "yes" if gain.low > 0 else "no, worse" if gain.high < 0 else "not shown"
    return f"{100 * gain.mean:+.2f}", f"{100 * gain.low:+.2f} to {100 * gain.high:+.2f}", verdict


def csv_rows(comparisons: Mapping[str, Comparison]) -> Iterator[list[Any]]:
    """Accuracies and gains are shares, not per cent."""
    for *facts, accuracy, gain in _rows(comparisons):
        yield [*facts, *(None if math.isnan(value) else float(value) for value in (*accuracy, *gain))]


def _rows(comparisons: Mapping[str, Comparison]) -> Iterator[_Row]:
    for test, (methods, limit) in comparisons.items():
        first = next(iter(methods.values()))
        for name, method in methods.items():
            runs, gain = method.scores_by_seed.values(), Estimate() if method is first else method.gain_over(first)
            yield _Row(test, name, method.parameters, len(runs), sum(run.total for run in runs), method.accuracy, gain)
        if limit:
            yield _Row(test, BAYES_LIMIT, None, None, limit.total, Method({0: limit}).accuracy, Estimate())
