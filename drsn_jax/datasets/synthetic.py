"""Generated data sets: every class at every SNR in every noise, equally often."""

import functools
import math
from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from drsn_jax.datasets.dataset import CHUNK_SAMPLES, Dataset, Examples
from drsn_jax.noise import add_noise
from drsn_jax.signals.family import Family, draw_every_class, signal_shape


@functools.partial(jax.jit, static_argnames=("family", "noises", "per_cell"))
def draw_grid(
    key: PRNGKeyArray, family: Family, noises: tuple[str, ...], snr_db: Float[Array, " snr"], per_cell: int
) -> Examples:
    """`per_cell` noisy signals for each class, noise and SNR, in that order."""
    clean_key, *noise_keys = jax.random.split(key, 1 + len(noises))
    shape = (len(family.classes), len(noises), len(snr_db), per_cell)
    clean = draw_every_class(clean_key, family, math.prod(shape[1:])).reshape(*shape, -1)
    noisy = [
        add_noise(noise_keys[k], clean[:, k], noise, snr_db[:, None], signal_power=1.0)
        for k, noise in enumerate(noises)
    ]
    labels, _, snr_index, _ = jnp.indices(shape).reshape(4, -1)
    return Examples(jnp.stack(noisy, axis=1).reshape(len(labels), -1), labels, snr_db[snr_index])


def synthetic_dataset(
    key: PRNGKeyArray,
    family: Family,
    noises: Sequence[str],
    *,
    snr_db: Sequence[float],
    train_snr_db: Sequence[float],
    per_cell: tuple[int, int, int],
    fresh: bool,
) -> Dataset:
    """Draw training, validation and test signals from separate keys.

    Args:
        key: Fixes the validation and test sets, and the training set unless it is `fresh`.
        family: The signals.
        noises: Each gets an equal share of the rows. Repeat one to weight it in training.
        snr_db: The SNRs for validation and testing.
        train_snr_db: The SNRs for training. Repeat one to weight it.
        per_cell: Training, validation and test rows for each class, noise and SNR, rounded up to fill equal chunks.
        fresh: Draw new training signals in every epoch.
    """
    train_key, validation_key, test_key = jax.random.split(key, 3)
    signal = signal_shape(family)

    distinct = tuple(dict.fromkeys(noises))

    def plan(noises: Sequence[str], snrs: Sequence[float], count: int) -> tuple[int, int]:
        """How many chunks, and how many rows of each cell are in one."""
        cell_limit = max(CHUNK_SAMPLES // (len(family.classes) * len(noises) * len(snrs) * signal.size), 1)
        chunks = math.ceil(count / cell_limit)
        return chunks, math.ceil(count / chunks)

    def draw(key: PRNGKeyArray, noises: Sequence[str], snrs: Sequence[float], count: int) -> Iterator[Examples]:
        chunks, chunk_count = plan(noises, snrs, count)
        for chunk_key in jax.random.split(key, chunks):
            yield draw_grid(chunk_key, family, tuple(noises), jnp.array(snrs, float), chunk_count)

    train_chunks, train_count = plan(noises, train_snr_db, per_cell[0])
    kept = functools.cache(lambda: list(draw(train_key, noises, train_snr_db, per_cell[0])))

    def train(epoch_key: PRNGKeyArray) -> Iterator[Examples]:
        if train_chunks == 1 and not fresh:
            return iter(kept())
        return draw(epoch_key if fresh else train_key, noises, train_snr_db, per_cell[0])

    return Dataset(
        classes=family.classes,
        length=signal.size,
        is_complex=jnp.iscomplexobj(signal),
        train=train,
        chunks_per_epoch=train_chunks,
        chunk_rows=train_count * len(family.classes) * len(noises) * len(train_snr_db),
        validation=lambda: draw(validation_key, distinct, snr_db, per_cell[1]),
        test=lambda: draw(test_key, distinct, snr_db, per_cell[2]),
        sample_rate_hz=family.sample_rate_hz,
        family=family,
    )
