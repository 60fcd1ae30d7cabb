"""The epoch loop, for one run or several at once."""

import dataclasses
import functools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from drsn_jax._runtime.threads import start_compiling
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


_Fetch = Callable[[], list[Any]]


class _Epoch(NamedTuple):
    """Results that may still be on their way: each run's state, and its totals for each chunk."""

    states: _Fetch
    trained: list[_Fetch]
    validated: list[_Fetch]


def fresh_progress(recipe: Recipe, key: PRNGKeyArray, feed: Feed) -> Progress:
    # It is many small operations, which compile far sooner for a CPU.
    with jax.default_device(jax.local_devices(backend="cpu")[0] if _has_cpu() else None):
        key = jax.random.wrap_key_data(jnp.asarray(np.asarray(jax.random.key_data(key))))  # On that device too.
        return Progress.start(jax.device_get(initial_state(recipe, key, feed.input_shape)), recipe.epochs)


def _has_cpu() -> bool:
    return "cpu" in (jax.config.jax_platforms or "cpu")  # type: ignore[attr-defined]


def train_epochs(recipe: Recipe, runs: Sequence[Run], devices: Sequence[Any] = ()) -> Iterator[list[Progress]]:
    """Train runs that are at the same epoch, by default on all devices, and yield their progress after each epoch.

    The next epoch has begun by then, so the devices work while the caller logs and saves.
    """
    if runs[0].progress.epochs_done >= recipe.epochs:
        return
    trainer = _compiled(recipe, len(runs), tuple(devices or jax.devices()))
    progress = [run.progress for run in runs]
    state = trainer.place([each.state for each in progress])
    wait_for_step = start_compiling(trainer.train_steps, state, trainer.like_batches(_chunk_shape(recipe, runs)))
    validation = _validation_batches(trainer, runs)
    trainer.validate.lower(state.variables, next(validation())).compile()
    ended, last_end = None, time.perf_counter()

    def recorded(epoch: _Epoch) -> list[Progress]:
        nonlocal progress, last_end
        scores = np.hstack([_means([fetch() for fetch in part]) for part in (epoch.trained, epoch.validated)])
        _refuse_divergence(scores[:, 0].max(), progress[0].epochs_done)
        states, started, last_end = epoch.states(), last_end, time.perf_counter()
        progress = [
            each.after_epoch(new_state, EpochMetrics(*row, last_end - started))  # type: ignore[call-arg]
            for each, new_state, row in zip(progress, states, scores, strict=True)
        ]
        return progress

    for epoch in range(progress[0].epochs_done, recipe.epochs):
        trained: list[_Fetch] = []
        for chunks in zip(*(run.feed.train(jax.random.fold_in(run.key, epoch)) for run in runs), strict=True):
            _wait_for_last(trained)
            wait_for_step()
            state, totals = trainer.train_steps(state, trainer.place_batches(chunks))
            trained.append(trainer.fetch(totals))
            if ended:
                yield recorded(ended)
                ended = None
        ended = _Epoch(trainer.fetch(state), trained, [])
        for batches in validation():
            _wait_for_last(ended.validated)
            ended.validated.append(trainer.fetch(trainer.validate(state.variables, batches)))
    if ended:
        yield recorded(ended)


def _chunk_shape(recipe: Recipe, runs: Sequence[Run]) -> tuple[int, ...]:
    """Of the inputs of one call: runs, steps, batch, time and channels."""
    feed = runs[0].feed
    steps, (_, length, channels) = feed.steps_per_epoch // feed.dataset.chunks_per_epoch, feed.input_shape.shape
    return len(runs), steps, recipe.batch_size, length // feed.pieces, channels


def _wait_for_last(fetches: Sequence[_Fetch]) -> None:
    """At most two chunks are in memory, however fast they are read."""
    for fetch in fetches[-1:]:
        fetch()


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
            "lower `config.optimizer.learning_rate` and start a new run."
        )
