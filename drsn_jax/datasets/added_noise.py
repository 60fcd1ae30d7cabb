"""A user's data set with noise added. The SNR is of each row as it was recorded, over the noise that is added."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact, Int, PRNGKeyArray

from drsn_jax.datasets.dataset import Dataset, Examples
from drsn_jax.dsp.power import power
from drsn_jax.signals.noise import noise_shares, with_noise

Shares = tuple[tuple[Any, float], ...]  # A mixture of noises, as `jit` can hash it.

_log = logging.getLogger("drsn_jax")


def with_added_noise(
    key: PRNGKeyArray, dataset: Dataset, noises: Sequence[str], snr_db: Sequence[float], train_snr_db: Sequence[float]
) -> Dataset:
    """Training rows get new noise in every epoch. A held-out row gets one noise at one SNR, so it is counted once."""
    _log.info("Adding %s noise at %g to %g dB.", ", ".join(dict.fromkeys(noises)), min(snr_db), max(snr_db))
    mixtures = tuple(tuple(noise_shares(noise).items()) for noise in noises)

    def noisy(key: PRNGKeyArray, chunks: Iterator[Examples], snrs: Sequence[float]) -> Iterator[Examples]:
        for index, (signals, labels, _) in enumerate(chunks):
            order_key, noise_key = jax.random.split(jax.random.fold_in(key, index))
            # Each class's rows, in random order, take the SNRs and then the noises in turn.
            shuffled = np.asarray(jax.random.permutation(order_key, max(len(labels), len(snrs) * len(noises))))
            turn = np.argsort(np.lexsort((shuffled[: len(labels)], labels))) + shuffled[0]
            levels, kinds = np.array(snrs, np.float32)[turn % len(snrs)], turn // len(snrs) % len(noises)
            yield Examples(add_to_rows(noise_key, signals, mixtures, kinds, levels), labels, jnp.asarray(levels))

    def train(key: PRNGKeyArray) -> Iterator[Examples]:
        rows_key, noise_key = jax.random.split(key)
        return noisy(noise_key, dataset.train(rows_key), train_snr_db)

    def held_out(key: PRNGKeyArray, read: Callable[[], Iterator[Examples]]) -> Callable[[], Iterator[Examples]]:
        return lambda: noisy(key, read(), snr_db)

    validation, test = map(held_out, jax.random.split(key), (dataset.validation, dataset.test))
    return dataclasses.replace(dataset, train=train, validation=validation, test=test)


@functools.partial(jax.jit, static_argnames="noises")
def add_to_rows(
    key: PRNGKeyArray,
    signals: Inexact[Array, "row time"],
    noises: tuple[Shares, ...],
    kinds: Int[Array, " row"],
    snr_db: Float[Array, " row"],
) -> Inexact[Array, "row time"]:
    """Add `noises[kinds[k]]` to row `k`. Zero fill stays zero, and a real row's offset does not count as signal."""
    inside = jnp.cumsum(signals[:, ::-1] != 0, axis=1)[:, ::-1] > 0
    inside = inside.at[:, 0].set(True)
    offset = 0 if jnp.iscomplexobj(signals) else signals.mean(axis=1, keepdims=True, where=inside) * inside
    peak = jnp.maximum(jnp.abs(signals).max(axis=1, keepdims=True), jnp.finfo(signals.dtype).tiny)
    x = (signals - offset) / peak  # So that no square overflows or vanishes.
    reference = power(x).mean(axis=1, where=inside)
    for noise in dict.fromkeys(noises):
        chosen = jnp.array([each == noise for each in noises])[kinds, None]
        signals = jnp.where(
            chosen,
            with_noise(key, x, dict(noise), snr_db, signal_power=reference, where=inside) * peak + offset,
            signals,
        )
    return signals
