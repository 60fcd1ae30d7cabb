"""Confusion matrices by SNR, and the accuracies and intervals that are computed from them."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import ArrayLike, Float, Int

Z_95 = 1.959964
MAX_SNR_LEVELS = 64


def wilson_interval(correct: ArrayLike, count: ArrayLike) -> Float[np.ndarray, "*shape 2"]:
    """Wilson's 95% interval for a proportion, which is accurate near 0 and 1 too."""
    hits, trials = np.asarray(correct, float), np.asarray(count, float)
    half = Z_95 * np.sqrt(hits * (trials - hits) / np.maximum(trials, 1) + Z_95**2 / 4)
    ends = (hits + Z_95**2 / 2)[..., None] + half[..., None] * [-1, 1]
    return np.clip(ends / (trials + Z_95**2)[..., None], 0, 1)


@dataclasses.dataclass(frozen=True)
class Scores:
    """A confusion matrix for each SNR. Signals of unknown SNR count under NaN; a class with no signal scores NaN."""

    classes: tuple[str, ...]
    snr_db: Float[np.ndarray, " snr"]
    confusion: Int[np.ndarray, "snr true predicted"]

    @classmethod
    def tally(cls, classes: tuple[str, ...], labels: np.ndarray, answers: np.ndarray, snr_db: np.ndarray) -> "Scores":
        """Count the answers. SNRs that take many distinct values are rounded to whole decibels or coarser."""
        levels, index = np.unique(np.round(snr_db.astype(float), 3), return_inverse=True)
        step = 1
        while len(levels) > MAX_SNR_LEVELS:
            levels, index = np.unique(np.round(snr_db.astype(float) / step) * step + 0.0, return_inverse=True)
            step *= 2
        confusion = np.zeros((len(levels), len(classes), len(classes)), int)
        np.add.at(confusion, (index, labels, answers), 1)
        return cls(classes, levels, confusion)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Scores":
        return cls(tuple(saved["classes"]), np.array(saved["snr_db"], float), np.array(saved["confusion"]))

    @classmethod
    def pooled(cls, parts: Sequence["Scores"]) -> "Scores":
        """The sum of scores over the same classes and SNRs."""
        return cls(parts[0].classes, parts[0].snr_db, np.sum([part.confusion for part in parts], axis=0))

    def at(self, snr_db: ArrayLike | Sequence[float]) -> "Scores":
        """The scores at some of the SNRs."""
        kept = np.isin(self.snr_db, snr_db)
        return Scores(self.classes, self.snr_db[kept], self.confusion[kept])

    def to_json(self) -> dict[str, Any]:
        snr_db = [snr if np.isfinite(snr) else None for snr in self.snr_db.tolist()]
        return {"classes": list(self.classes), "snr_db": snr_db, "confusion": self.confusion.tolist()}

    @property
    def correct(self) -> Int[np.ndarray, "snr classes"]:
        return self.confusion.diagonal(axis1=1, axis2=2)

    @property
    def counts(self) -> Int[np.ndarray, "snr classes"]:
        return self.confusion.sum(axis=2)

    @property
    def total(self) -> int:
        """How many signals were scored."""
        return int(self.confusion.sum())

    @property
    def overall(self) -> float:
        return float(self.correct.sum() / self.total)

    @property
    def overall_interval(self) -> Float[np.ndarray, " 2"]:
        return wilson_interval(self.correct.sum(), self.total)

    @property
    def accuracy(self) -> Float[np.ndarray, " snr"]:
        return self.correct.sum(axis=1) / self.counts.sum(axis=1)

    @property
    def interval(self) -> Float[np.ndarray, "snr 2"]:
        return wilson_interval(self.correct.sum(axis=1), self.counts.sum(axis=1))

    @property
    def accuracy_by_class(self) -> Float[np.ndarray, "snr classes"]:
        return self.correct / np.where(self.counts > 0, self.counts, np.nan)

    @property
    def interval_by_class(self) -> Float[np.ndarray, "snr classes 2"]:
        return wilson_interval(self.correct, self.counts)
