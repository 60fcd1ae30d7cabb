"""From a data set's chunks to batches for the compiled step, on the device."""

import dataclasses
import functools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from drsn_jax._runtime.fft_jit import jit_with_ffts
from drsn_jax.datasets.dataset import Dataset, Examples
from drsn_jax.models.preprocessing import Preparation
from drsn_jax.training.step import PADDING_LABEL, Batches


@dataclasses.dataclass(frozen=True)
class Feed:
    """A data set, prepared and batched. An epoch depends on its key alone, so a resumed run sees the same batches.

    Training cuts each prepared row into `pieces` examples, which suits long records of a steady signal.
    """

    dataset: Dataset
    preparation: Preparation
    batch_size: int
    pieces: int = 1

    @property
    def steps_per_epoch(self) -> int:
        return self.dataset.chunks_per_epoch * (self.dataset.chunk_rows * self.pieces // self.batch_size)

    @functools.cached_property
    def input_shape(self) -> jax.ShapeDtypeStruct:
        """Of a batch of one, as the network takes it."""
        row = jax.ShapeDtypeStruct((1, self.dataset.length), jnp.complex64 if self.dataset.is_complex else jnp.float32)
        return jax.eval_shape(self.preparation, row)

    def train(self, key: PRNGKeyArray) -> Iterator[Batches]:
        data_key, order_key = jax.random.split(key)
        chunks = self._only_chunk if self.dataset.repeats_one_chunk else self._prepared_chunks(data_key)
        for index, (inputs, labels) in enumerate(chunks):
            yield _shuffled(jax.random.fold_in(order_key, index), inputs, labels, self.pieces)

    @functools.cached_property
    def _only_chunk(self) -> list[tuple[Array, Array]]:
        return list(self._prepared_chunks(jax.random.key(0)))

    def _prepared_chunks(self, key: PRNGKeyArray) -> Iterator[tuple[Array, Array]]:
        for index, chunk in enumerate(self.dataset.train(key)):
            yield _prepared(key, index, chunk.signals, self.preparation, self.batch_size), chunk.labels

    def validation(self) -> Iterator[Batches]:
        return (_padded(chunk, self.preparation, self.batch_size) for chunk in self.dataset.validation())


@jit_with_ffts(static_argnames=("preparation", "batch_size"))
def _prepared(key: PRNGKeyArray, index: int, signals: Array, preparation: Preparation, batch_size: int) -> Array:
    batches = _in_batches(signals, batch_size)
    keys = jax.random.split(jax.random.fold_in(key, ~index), len(batches))  # The chunks have the keys from zero up.
    return jax.lax.map(lambda batch: preparation.for_training(*batch), (keys, batches))


@functools.partial(jax.jit, static_argnames="pieces")
def _shuffled(key: PRNGKeyArray, inputs: Array, labels: Array, pieces: int) -> Batches:
    """Whole batches in random order; the few rows left over change from epoch to epoch."""
    _, batch_size, length, channels = inputs.shape
    inputs = inputs[:, :, : length - length % pieces].reshape(-1, length // pieces, channels)
    rows = len(labels) * pieces
    order = jax.random.permutation(key, rows)[: rows - rows % batch_size].reshape(-1, batch_size)
    return Batches(inputs[order], labels[order // pieces])


@jit_with_ffts(static_argnames=("preparation", "batch_size"))
def _padded(chunk: Examples, preparation: Preparation, batch_size: int) -> Batches:
    labels = _in_batches(chunk.labels, batch_size, PADDING_LABEL)
    return Batches(jax.lax.map(preparation, _in_batches(chunk.signals, batch_size)), labels)


def _in_batches(rows: Array, batch_size: int, filler: int = 0) -> Array:
    """Prepared batch by batch, the intermediate arrays stay in the cache."""
    widths = [(0, -len(rows) % batch_size)] + [(0, 0)] * (rows.ndim - 1)
    return jnp.pad(rows, widths, constant_values=filler).reshape(-1, batch_size, *rows.shape[1:])
