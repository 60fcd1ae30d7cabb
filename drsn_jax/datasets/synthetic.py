"""Generated data sets: every class at every SNR in every noise, equally often."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from drsn_jax._runtime.fft_jit import jit_with_ffts
from drsn_jax.datasets.dataset import CHUNK_SAMPLES, Dataset, Examples
from drsn_jax.errors import look_up
from drsn_jax.signals.family import Family, Parameters, Signals, apply_channel, draw_every_class, signal_shape
from drsn_jax.signals.noise import with_noise


def draw_grid(
    key: PRNGKeyArray, family: Family, noises: tuple[str, ...], snr_db: Float[Array, " snr"], per_cell: int
) -> Examples:
    """`per_cell` noisy signals for each class, noise and SNR, in that order."""
    # The signals take far longer to compile than the noise, so all noises share their program.
    keys, clean, truth = _clean_grid(key, family, len(noises), len(noises) * len(snr_db) * per_cell)
    return _noisy_grid(keys, clean, truth, snr_db, family, noises)


@jit_with_ffts(static_argnums=(1, 2, 3))
def _clean_grid(key: PRNGKeyArray, family: Family, noises: int, count: int) -> tuple[PRNGKeyArray, Signals, Parameters]:
    keys = jax.random.split(key, 1 + noises)
    return keys, *draw_every_class(keys[0], family, count)


@jit_with_ffts(static_argnums=(4, 5), donate_argnames="clean")
def _noisy_grid(
    keys: PRNGKeyArray, clean: Signals, truth: Parameters, snr_db: Array, family: Family, noises: tuple[str, ...]
) -> Examples:
    clean_key, *noise_keys = keys
    shape = (len(clean), len(noises), len(snr_db), clean.shape[1] // (len(noises) * len(snr_db)))

    def noisy(signals: Signals, where: Array | None) -> Signals:
        cells, marked = jax.tree.map(lambda rows: rows.reshape(*shape, -1).swapaxes(0, 1), (signals, where))
        parts = [
            with_noise(
                noise_keys[k],
                cells[k],
                noise,
                snr_db[:, None],
                signal_power=1.0,
                where=None if where is None else marked[k],
            )
            for k, noise in enumerate(noises)
        ]
        return jnp.stack(parts, axis=1).reshape(signals.shape)

    labels, _, snr_index, _ = jnp.indices(shape).reshape(4, -1)
    return Examples(
        apply_channel(clean_key, family, clean, truth, noisy).reshape(len(labels), -1), labels, snr_db[snr_index]
    )


@dataclasses.dataclass(frozen=True)
class _Grid:
    """`count` rows for each class, noise and SNR, rounded up to fill equal chunks."""

    family: Family
    noises: tuple[str, ...]
    snr_db: tuple[float, ...]
    count: int

    @property
    def cells(self) -> int:
        return len(self.family.classes) * len(self.noises) * len(self.snr_db)

    @functools.cached_property
    def chunks(self) -> int:
        return math.ceil(self.count / max(CHUNK_SAMPLES // (self.cells * signal_shape(self.family).size), 1))

    @property
    def per_chunk(self) -> int:
        return math.ceil(self.count / self.chunks)

    def draw(self, key: PRNGKeyArray) -> Iterator[Examples]:
        snr_db = jnp.array(self.snr_db, float)
        for chunk_key in jax.random.split(key, self.chunks):
            yield draw_grid(chunk_key, self.family, self.noises, snr_db, self.per_chunk)


def synthetic_dataset(
    key: PRNGKeyArray,
    family: Family,
    noises: Sequence[str],
    *,
    snr_db: Sequence[float],
    train_snr_db: Sequence[float],
    per_cell: tuple[int, int, int],
    fresh: bool,
    favoured: Sequence[str] = (),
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
        favoured: Each of these classes gets one more share of the training rows.
    """
    train_key, validation_key, test_key = jax.random.split(key, 3)
    signal = signal_shape(family)
    for name in favoured:
        look_up(dict.fromkeys(family.classes), name, "favoured class")
    weighted = dataclasses.replace(family, classes=(*family.classes, *favoured))  # type: ignore[type-var]
    training = _Grid(weighted, tuple(noises), tuple(train_snr_db), per_cell[0])
    held_out = functools.partial(_Grid, family, tuple(dict.fromkeys(noises)), tuple(snr_db))
    labels = jnp.array([family.classes.index(name) for name in weighted.classes])

    def train(epoch_key: PRNGKeyArray) -> Iterator[Examples]:
        chunks = training.draw(epoch_key if fresh else train_key)
        return (chunk._replace(labels=labels[chunk.labels]) if favoured else chunk for chunk in chunks)

    return Dataset(
        classes=family.classes,
        length=signal.size,
        is_complex=jnp.iscomplexobj(signal),
        train=train,
        chunks_per_epoch=training.chunks,
        chunk_rows=training.cells * training.per_chunk,
        validation=lambda: held_out(per_cell[1]).draw(validation_key),
        test=lambda: held_out(per_cell[2]).draw(test_key),
        sample_rate_hz=family.sample_rate_hz,
        family=family,
        repeats_one_chunk=training.chunks == 1 and not fresh,
    )
