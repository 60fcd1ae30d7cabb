"""Replay: showing a model signals of its old classes while it learns new ones, so that it does not forget them."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact, Int, PRNGKeyArray

from drsn_jax._runtime.fft_jit import jit_with_ffts
from drsn_jax._runtime.threads import map_in_threads, with_jax_settings
from drsn_jax.datasets.dataset import Dataset
from drsn_jax.datasets.labelled import evenly_spaced
from drsn_jax.models.classifier import Classifier
from drsn_jax.models.memory import LabelledFeatures
from drsn_jax.models.preprocessing import Preparation
from drsn_jax.signals.family import Family, Parameters, Signals, apply_channel, draw_class
from drsn_jax.signals.noise import with_noise
from drsn_jax.signals.taxonomy import FAMILY_OF, UNKNOWN
from drsn_jax.training.batching import Feed
from drsn_jax.training.step import Batches

RECALLED_ROWS = 6400  # Generated for a model's memory, over all its classes.
REPLAYED_ROWS = 2400  # Generated for fine-tuning.
HELD_OUT_EVERY = 4  # One in so many of those rows checks what the model kept, and is not learned from.
REPLAYED_SHARE = 1 / 3  # Of each batch, in fine-tuning.
UNKNOWN_SHARES = 4  # Noise comes in many kinds, so it gets the rows of several classes.
HIGHEST_SNR_DB = 30.0

_BLOCK = 32  # Rows that are drawn or prepared in one call.


def draw_signals(
    key: PRNGKeyArray, model: Classifier, names: Sequence[str], rows: int
) -> tuple[Inexact[np.ndarray, "row time"], np.ndarray]:
    """About `rows` new signals from the generator that trained `model`, and each one's name among `names`."""
    family: Any = model.family
    shares = [*names, *[UNKNOWN] * (UNKNOWN_SHARES - 1) * (UNKNOWN in names)]
    blocks = shares * max(round(rows / _BLOCK / len(shares)), 1)
    noises, rng = model.noises or ("gaussian",), np.random.default_rng(np.asarray(jax.random.key_data(key)))
    kinds = rng.integers(len(noises), size=len(blocks)) * rng.integers(2, size=len(blocks))  # Half get the first.
    snr_db = rng.uniform(min(family.usual_snr_db), HIGHEST_SNR_DB, (len(blocks), _BLOCK)).astype(np.float32)

    def draw(index: int) -> np.ndarray:
        block_key = jax.random.fold_in(key, index)
        clean, truth = draw_class(block_key, family, blocks[index], _BLOCK)
        return np.asarray(_received(block_key, family, noises, clean, truth, kinds[index], snr_db[index]))

    first = draw(0)  # Alone, so that the channel compiles once. The classes then compile side by side.
    others = map_in_threads(with_jax_settings(draw), range(1, len(blocks)))
    return np.concatenate([first, *others]), np.repeat(blocks, _BLOCK)


@jit_with_ffts(static_argnums=(1, 2))
def _received(
    key: PRNGKeyArray,
    family: Family,
    noises: tuple[str, ...],
    clean: Signals,
    truth: Parameters,
    kind: Int[Array, ""],
    snr_db: Float[Array, " row"],
) -> Signals:
    def add_noise(signals: Signals, where: Array | None) -> Signals:
        noise_key = jax.random.fold_in(key, len(signals))  # The rows' own keys are those before it.
        add = functools.partial(with_noise, noise_key, signals, snr_db=snr_db, signal_power=1.0, where=where)
        return jax.lax.switch(kind, [functools.partial(add, noise) for noise in noises])

    return apply_channel(key, family, clean, truth, add_noise)


def forgotten_classes(model: Classifier) -> list[str]:
    """Those of which the model's memory holds no rows."""
    return [name for label, name in enumerate(model.classes) if label not in model.remembered.labels]


def with_recalled_classes(key: PRNGKeyArray, model: Classifier) -> Classifier:
    """The model, with generated rows in its memory for each class that had none."""
    if not (names := forgotten_classes(model)):
        return model
    signals, drawn = draw_signals(key, model, names, RECALLED_ROWS * len(names) // len(model.classes))
    return model.remembering(LabelledFeatures(model.features_each(signals), labels_among(model.classes, drawn)))


def labels_among(classes: Sequence[str], names: Sequence[str] | np.ndarray) -> Int[np.ndarray, " row"]:
    """Each name's index in `classes`, in any letter case. A name that is not there is `unknown`."""
    numbers = {name.casefold(): number for number, name in enumerate(classes)}
    return np.array([numbers.get(name.casefold(), numbers.get(UNKNOWN)) for name in names], int)


def is_held_out(count: int) -> np.ndarray:
    return np.arange(count) % HELD_OUT_EVERY == HELD_OUT_EVERY - 1


def features_of_some(model: Classifier, dataset: Dataset, per_class: int) -> LabelledFeatures:
    """The features of at most `per_class` training rows of each class, from the first chunk that has that class."""
    parts, seen = [], set[int]()
    for signals, labels, _ in map(jax.device_get, dataset.train(jax.random.key(0))):
        for label in sorted(set(labels.tolist()) - seen):
            rows = evenly_spaced(np.flatnonzero(labels == label), per_class)
            parts.append((signals[rows], labels[rows]))
            seen.add(label)
        if {dataset.classes[label] for label in seen} >= set(dataset.classes) - {UNKNOWN}:
            break
    signals, labels = map(np.concatenate, zip(*parts, strict=True))
    return LabelledFeatures(model.features_each(signals), labels)


def own_rows_in_batch(batch_size: int) -> int:
    return min(round(batch_size * (1 - REPLAYED_SHARE)), batch_size - 1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReplayFeed(Feed):
    """A feed whose batches are filled up to `full_batch` rows with signals from the generator that trained `origin`.

    They are labelled `unknown`, unless the data set has their class. Some also join the validation rows.
    """

    key: PRNGKeyArray
    origin: Classifier
    full_batch: int

    def train(self, key: PRNGKeyArray) -> Iterator[Batches]:
        own_key, replay_key = jax.random.split(key)
        inputs, labels = (part[~self._held_out] for part in (self._inputs, self._drawn[1]))
        for index, own in enumerate(super().train(own_key)):
            shape = (len(own.labels), self.full_batch - self.batch_size)
            rows = np.asarray(jax.random.randint(jax.random.fold_in(replay_key, index), shape, 0, len(labels)))
            yield Batches(jnp.hstack([own.inputs, inputs[rows]]), jnp.hstack([own.labels, labels[rows]]))

    def validation(self) -> Iterator[Batches]:
        yield from Feed(self.dataset, self.preparation, self.full_batch).validation()
        held_out = np.flatnonzero(self._held_out)
        rows = np.resize(held_out, (max(len(held_out) // self.full_batch, 1), self.full_batch))
        yield Batches(jnp.asarray(self._inputs[rows]), jnp.asarray(self._drawn[1][rows]))

    def features(self, model: Classifier, *, held_out: bool) -> LabelledFeatures:
        signals, labels = (part[self._held_out == held_out] for part in self._drawn)
        return LabelledFeatures(model.features_each(signals), labels)

    @functools.cached_property
    def _drawn(self) -> tuple[np.ndarray, np.ndarray]:
        """One class stands for each family, since every class takes seconds to compile."""
        family: Any = self.origin.family
        by_family = {FAMILY_OF.get(name, name): name for name in reversed(family.classes)}
        signals, names = draw_signals(self.key, self.origin, list(by_family.values()), REPLAYED_ROWS)
        return signals, labels_among(self.dataset.classes, names)

    @property
    def _held_out(self) -> np.ndarray:
        return is_held_out(len(self._drawn[1]))

    @functools.cached_property
    def _inputs(self) -> np.ndarray:
        blocks = np.split(self._drawn[0], len(self._drawn[0]) // _BLOCK)
        keys = jax.random.split(self.key, len(blocks))
        return np.concatenate([_for_training(*each, self.preparation) for each in zip(keys, blocks, strict=True)])


@jit_with_ffts(static_argnames="preparation")
def _for_training(key: PRNGKeyArray, signals: np.ndarray, preparation: Preparation) -> Array:
    return preparation.for_training(key, jnp.asarray(signals))
