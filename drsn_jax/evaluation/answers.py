"""A model's answers on a split of a data set."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from drsn_jax.datasets.dataset import Examples
from drsn_jax.evaluation.scores import Z_95, Scores
from drsn_jax.models.classifier import Classifier


class Answers(NamedTuple):
    probabilities: Float[np.ndarray, "row classes"]
    labels: Int[np.ndarray, " row"]
    snr_db: Float[np.ndarray, " row"]

    @property
    def are_right(self) -> Bool[np.ndarray, " row"]:
        return self.probabilities.argmax(axis=1) == self.labels

    def scores(self, classes: tuple[str, ...]) -> Scores:
        return Scores.tally(classes, self.labels, self.probabilities.argmax(axis=1), self.snr_db)

    def clearly_beat(self, other: "Answers") -> bool:
        """True if these are right on more of the same rows than chance explains, by McNemar's test at 95%."""
        gains = self.are_right.astype(int) - other.are_right
        return bool(gains.sum() > Z_95 * np.sqrt(np.count_nonzero(gains)))


def answer(model: Classifier, chunks: Iterable[Examples]) -> Answers:
    parts = [(model.predict(chunk.signals), chunk.labels, chunk.snr_db) for chunk in chunks]
    return Answers(*map(np.concatenate, zip(*parts, strict=True)))
