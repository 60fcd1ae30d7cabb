"""Methods compared over seeds: means and paired differences, with Student's 95% intervals."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy.special

from drsn_jax.evaluation.scores import Scores, wilson_interval


class Estimate(NamedTuple):
    """A mean and its 95% interval. The ends are NaN where the values are too few to give one."""

    mean: float = math.nan
    low: float = math.nan
    high: float = math.nan


def student_estimate(values: Sequence[float] | np.ndarray) -> Estimate:
    if len(values) < 2:
        return Estimate(*map(float, values))
    mean, error = float(np.mean(values)), np.std(values, ddof=1) / math.sqrt(len(values))
    half = float(scipy.special.stdtrit(len(values) - 1, 0.975) * error)
    return Estimate(mean, mean - half, mean + half)


def accuracy_estimate(correct: Sequence[int], counts: Sequence[int]) -> Estimate:
    """From each seed's test. The interval is never narrower than Wilson's, which the test sets' size alone sets."""
    mean, low, high = student_estimate(np.divide(correct, counts))
    least_low, least_high = wilson_interval(sum(correct), sum(counts))
    return Estimate(mean, max(np.fmin(low, least_low), 0), min(np.fmax(high, least_high), 1))


@dataclasses.dataclass(frozen=True)
class Method:
    """The runs of one config. Those of another method with the same seed were tested on the same signals."""

    scores_by_seed: Mapping[int, Scores]
    parameters: int | None = None

    @property
    def accuracy(self) -> Estimate:
        runs = self.scores_by_seed.values()
        return accuracy_estimate([each.correct.sum() for each in runs], [each.total for each in runs])

    @property
    def accuracy_by_snr(self) -> dict[float, Estimate]:
        """At each known SNR, over the seeds that were tested at it."""
        runs = self.scores_by_seed.values()
        levels = sorted({snr for each in runs for snr in each.snr_db.tolist() if math.isfinite(snr)})
        cells = {snr: [each.at([snr]) for each in runs if snr in each.snr_db] for snr in levels}
        return {
            snr: accuracy_estimate([each.correct.sum() for each in cell], [each.total for each in cell])
            for snr, cell in cells.items()
        }

    def gain_over(self, other: "Method") -> Estimate:
        """Paired by seed, over the seeds that both have."""
        ours, theirs = self.scores_by_seed, other.scores_by_seed
        return student_estimate([ours[seed].overall - theirs[seed].overall for seed in ours.keys() & theirs.keys()])


class Comparison(NamedTuple):
    """Methods that took the same test, by name. Gains are over the first. `limit` is the Bayes classifier's score."""

    methods: dict[str, Method]
    limit: Scores | None = None
