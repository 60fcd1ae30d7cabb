"""A model's answers on a split of a data set."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from drsn_jax.datasets.dataset import Examples
from drsn_jax.evaluation.scores import Scores
from drsn_jax.models.classifier import Classifier


class Answers(NamedTuple):
    probabilities: Float[np.ndarray, "row classes"]
    labels: Int[np.ndarray, " row"]
    snr_db: Float[np.ndarray, " row"]

    def scores(self, classes: tuple[str, ...]) -> Scores:
        return Scores.tally(classes, self.labels, self.probabilities.argmax(axis=1), self.snr_db)


def answer(model: Classifier, chunks: Iterable[Examples]) -> Answers:
    parts = [(model.predict(chunk.signals), chunk.labels, chunk.snr_db) for chunk in chunks]
    return Answers(*map(np.concatenate, zip(*parts, strict=True)))
