"""Writing a generated data set: noisy and clean pairs, with each signal's true parameters."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from drsn_jax._runtime.fft_jit import jit_with_ffts
from drsn_jax.datasets.dataset import CHUNK_SAMPLES
from drsn_jax.io.outputs import written_whole
from drsn_jax.io.refusals import refuse_oversized
from drsn_jax.signals.family import Family, Parameters, Signals, apply_channel, draw_class, signal_shape
from drsn_jax.signals.noise import noise_shares, with_noise

FORMAT_VERSION = 1
DATASET_SUFFIXES = (".npz", ".h5", ".hdf5")

_PART_SAMPLES = CHUNK_SAMPLES // 4  # A part holds clean and noisy rows, which may be complex.

Columns = dict[str, np.ndarray]


def write_dataset(
    path: Path, key: PRNGKeyArray, family: Family, *, noises: Sequence[str], snr_db: Sequence[float], count: int
) -> int:
    """Write `count` rows for each class, noise and SNR, and return the number of rows. HDF5 is written in parts."""
    for noise in noises:
        noise_shares(noise)
    total, signal = count * len(family.classes) * len(noises) * len(snr_db), signal_shape(family)
    facts: dict[str, Any] = {"drsn_format_version": FORMAT_VERSION, "classes": np.array(family.classes)}
    facts |= {"sample_rate_hz": family.sample_rate_hz} if family.sample_rate_hz else {}
    parts = _parts(key, family, noises, np.asarray(snr_db, np.float32), count)
    with written_whole(path) as draft:
        if path.suffix.lower() == ".npz":
            refuse_oversized(2 * total * signal.size * signal.dtype.itemsize, str(path), "write .h5 instead")
            whole = jax.tree.map(lambda *columns: np.concatenate(columns), *parts)
            with draft.open("wb") as file:
                np.savez(file, **whole, **facts)
        else:
            _write_hdf5(draft, parts, total, facts)
    return total


def _parts(
    key: PRNGKeyArray, family: Family, noises: Sequence[str], snr_db: np.ndarray, count: int
) -> Iterator[Columns]:
    """The data set's columns, some rows at a time. A parameter that a class does not have is NaN."""
    shapes = {
        name: value.shape
        for label in family.classes
        for name, value in jax.eval_shape(lambda label=label: family.draw(key, label)[1]).items()
    }
    rows = count * len(snr_db)
    size = min(rows, max(_PART_SAMPLES // signal_shape(family).size, 1))
    for index, (label, noise, first) in enumerate(itertools.product(family.classes, noises, range(0, rows, size))):
        clean_key, noise_key = jax.random.split(jax.random.fold_in(key, index))
        clean, truth = draw_class(clean_key, family, label, size)
        snrs = snr_db.take((first + np.arange(size)) // count, mode="clip")
        columns = {
            "x": _noisy(noise_key, family, clean, truth, noise, snrs),
            "clean": clean,
            "label": np.full(size, label, np.array(family.classes).dtype),
            "noise": np.full(size, noise, np.array(noises).dtype),
            "snr_db": snrs,
            **{
                f"true_{name}": np.float32(truth.get(name, jnp.full((size, *shape), np.nan)))
                for name, shape in shapes.items()
            },
        }
        yield {name: np.asarray(column)[: rows - first] for name, column in columns.items()}


@jit_with_ffts(static_argnames=("family", "noise"))
def _noisy(
    key: PRNGKeyArray, family: Family, clean: Signals, truth: Parameters, noise: str, snr_db: np.ndarray
) -> Signals:
    def add(signals: Signals, where: Array | None) -> Signals:
        return with_noise(key, signals, noise, snr_db, signal_power=1.0, where=where)

    return apply_channel(key, family, clean, truth, add)


def _write_hdf5(path: Path, parts: Iterator[Columns], total: int, facts: dict[str, Any]) -> None:
    import h5py

    def storable(values: Any) -> np.ndarray:
        array = np.asarray(values)
        return array.astype(f"S{array.itemsize // np.dtype('U1').itemsize}") if array.dtype.kind == "U" else array

    # HDF5's own file driver crashes on a full disk.
    with path.open("w+b") as raw, h5py.File(raw, "w") as file:
        file.attrs.update({name: storable(value) for name, value in facts.items()})
        first = 0
        for part in parts:
            for name, column in zip(part, map(storable, part.values()), strict=True):
                file.require_dataset(name, (total, *column.shape[1:]), column.dtype)[first : first + len(column)] = (
                    column
                )
            first += len(part["x"])
