"""The epoch loop, for one run or several at once."""

import dataclasses
import functools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from drsn_jax.errors import InputError
from drsn_jax.training.batching import Feed
from drsn_jax.training.devices import CompiledTrainer
from drsn_jax.training.progress import EpochMetrics, Progress
from drsn_jax.training.step import Batches, Recipe, Totals, initial_state

# Guessing costs log(classes), a few units. Normalisation can keep a hopeless run finite, far above that.
DIVERGED_LOSS = 1e3
_KEPT_VALIDATION_BYTES = 2**28

_compiled = functools.lru_cache(maxsize=4)(CompiledTrainer)


@dataclasses.dataclass(frozen=True)
class Run:
    """What differs between runs that share a recipe."""

    key: PRNGKeyArray
    feed: Feed
    progress: Progress


def fresh_progress(recipe: Recipe, key: PRNGKeyArray, feed: Feed) -> Progress:
    return Progress.start(jax.device_get(initial_state(recipe, key, feed.input_shape)), recipe.epochs)


def train_epochs(recipe: Recipe, runs: Sequence[Run], devices: Sequence[Any] = ()) -> Iterator[list[Progress]]:
    """Train runs that are at the same epoch, by default on all devices, and yield their progress after each epoch."""
    trainer = _compiled(recipe, len(runs), tuple(devices or jax.devices()))
    progress = [run.progress for run in runs]
    state = trainer.place([each.state for each in progress])
    validation = _validation_batches(trainer, runs)
    for epoch in range(progress[0].epochs_done, recipe.epochs):
        started = time.perf_counter()
        trained: list[Totals] = []
        for chunks in zip(*(run.feed.train(jax.random.fold_in(run.key, epoch)) for run in runs), strict=True):
            jax.block_until_ready(trained[-1:])  # At most two chunks are in memory, however fast they are read.
            state, totals = trainer.train_steps(state, trainer.place_batches(chunks))
            trained.append(totals)
        validated = [trainer.fetch(trainer.validate(state.variables, batches)) for batches in validation()]
        scores = np.hstack([_means([trainer.fetch(totals) for totals in trained]), _means(validated)])
        _refuse_divergence(scores[:, 0].max(), epoch)
        states, seconds = trainer.fetch(state), time.perf_counter() - started
        progress = [
            each.after_epoch(new_state, EpochMetrics(*row, seconds))  # type: ignore[call-arg]
            for each, new_state, row in zip(progress, states, scores, strict=True)
        ]
        yield progress


def _validation_batches(trainer: CompiledTrainer, runs: Sequence[Run]) -> Callable[[], Iterator[Batches]]:
    """Keep the validation set on the devices if it is small, and read it anew each epoch if not."""

    def read() -> Iterator[Batches]:
        return map(trainer.place_batches, zip(*(run.feed.validation() for run in runs), strict=True))

    kept, size = [], 0
    for batches in read():
        kept.append(batches)
        size += batches.inputs.nbytes
        if size > _KEPT_VALIDATION_BYTES * len(runs):
            return read
    return lambda: iter(kept)


def _means(totals: Sequence[Sequence[Totals]]) -> np.ndarray:
    """From the totals of each chunk and run, a row of loss and accuracy for each run."""
    sums = np.array(totals, dtype=float).sum(axis=0)
    return sums[:, :2] / sums[:, 2:]


def _refuse_divergence(loss: float, epoch: int) -> None:
    if not math.isfinite(loss) or loss > DIVERGED_LOSS:
        raise InputError(
            f"The loss diverged to {loss:.3g} in epoch {epoch + 1}; "
            "lower --config.optimizer.learning_rate and start a new run."
        )
