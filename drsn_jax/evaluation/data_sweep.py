"""Accuracy against SNR on a user's own signals, with noise added to them."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int, PRNGKeyArray

from drsn_jax.datasets.added_noise import add_to_rows
from drsn_jax.datasets.dataset import CHUNK_SAMPLES
from drsn_jax.datasets.labelled import LabelledSignals
from drsn_jax.errors import InputError
from drsn_jax.evaluation.scores import Scores
from drsn_jax.models.classifier import Classifier
from drsn_jax.signals.noise import NoiseKind, noise_shares


def sweep_data(
    key: PRNGKeyArray,
    model: Classifier,
    data: LabelledSignals,
    noise: NoiseKind,
    snr_db: Float[np.ndarray, " snr"],
    count: int | None,
) -> Scores:
    """Score each row once at each SNR, or only `count` rows of each class. A row's own noise counts as signal."""
    model.check_rate(data.sample_rate_hz, "`data`")
    data = data.take(data.at_most(count)) if count else data
    labels, shares = _model_labels(model, data), tuple(noise_shares(noise).items())
    size = max(CHUNK_SAMPLES // model.checked(data.read(0, 1)).size, 1)
    confusion = np.zeros((len(snr_db), len(model.classes), len(model.classes)), int)
    for first in range(0, len(labels), size):
        rows = jnp.asarray(data.read(first, min(first + size, len(labels))))
        keys = jax.random.split(jax.random.fold_in(key, first), len(snr_db))
        for index, snr in enumerate(snr_db):
            noisy = add_to_rows(keys[index], rows, (shares,), np.zeros(len(rows), int), np.full(len(rows), snr))
            np.add.at(confusion[index], (labels[first : first + size], model.predict(noisy).argmax(axis=1)), 1)
    return Scores(model.classes, snr_db, confusion)


def _model_labels(model: Classifier, data: LabelledSignals) -> Int[np.ndarray, " row"]:
    """Labels are matched by name. Whole numbers that name no class count through the model's classes."""
    numbers = {name.casefold(): number for number, name in enumerate(model.classes)}
    if not any(name.isdecimal() for name in numbers):
        numbers |= {str(number): number for number in range(len(model.classes))}
    for label in np.unique(data.labels):
        if data.classes[label].casefold() not in numbers:
            raise InputError(f"The model has no class {data.classes[label]!r}; its own are {', '.join(model.classes)}.")
    return np.array([numbers.get(name.casefold(), -1) for name in data.classes])[data.labels]
