"""A user's files as a data set: split, shuffled, augmented, and streamed if large."""

import dataclasses
import logging
import math
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from drsn_jax.datasets.augmentation import augmented
from drsn_jax.datasets.dataset import CHUNK_SAMPLES, Dataset, Examples
from drsn_jax.datasets.labelled import SPLIT_RULES, FileSettings, LabelledSignals, RowNumbers
from drsn_jax.datasets.labelled_arrays import read_labelled_arrays
from drsn_jax.datasets.labelled_recordings import read_labelled_recordings
from drsn_jax.datasets.split_folders import read_split_folders, split_folders
from drsn_jax.datasets.splitting import Split, split_rows
from drsn_jax.errors import look_up
from drsn_jax.io.arrays import ArrayFile
from drsn_jax.io.rows import Rows
from drsn_jax.io.sigmf.reader import SIGMF_SUFFIXES

MOST_KEPT_BYTES = 2**28
LEAST_STEPS_PER_EPOCH = 20  # A small data set repeats, differently augmented, to fill them.

_RUNS_PER_CHUNK = 256
_LONGEST_LISTING = 300
_log = logging.getLogger("drsn_jax")


def holds_recordings(path: Path) -> bool:
    """True for a folder or a SigMF recording. Anything else is a file of arrays, whose rows are cut already."""
    return path.is_dir() or path.suffix.lower() in SIGMF_SUFFIXES


def with_row_length(settings: FileSettings, length: int | None) -> FileSettings:
    """The settings, with recordings cut to a model's `length` unless they name another."""
    if length and not settings.length and holds_recordings(Path(settings.path)):
        return dataclasses.replace(settings, length=length)
    return settings


def read_labelled(settings: FileSettings, *, whole: bool, arrays: ArrayFile | None = None) -> LabelledSignals:
    """The rows at `settings.path`, or those of `arrays`. With `whole`, recordings are not cut into shorter rows."""
    path = Path(settings.path)
    if arrays or not holds_recordings(path):
        return read_labelled_arrays(arrays or path, settings)
    look_up(dict.fromkeys(SPLIT_RULES), settings.split, "split for recordings")
    if folders := split_folders(path):
        return read_split_folders(folders, settings, whole=whole)
    return read_labelled_recordings(path, settings, whole=whole)


def read_and_split(
    key: PRNGKeyArray, settings: FileSettings, *, whole: bool, arrays: ArrayFile | None = None
) -> tuple[LabelledSignals, Split]:
    data = read_labelled(settings, whole=whole, arrays=arrays)
    sample = data.read(0, 1)
    split = split_rows(numpy_rng(key), data, settings)
    kind = "complex" if np.iscomplexobj(sample) else "real"
    _log.info("Read %s: the classes %s.", settings.path, textwrap.shorten(", ".join(data.classes), _LONGEST_LISTING))
    _log.info("Of its %s rows of %d samples, %d train, %d validate and %d test.", kind, sample.size, *map(len, split))
    return data, split


def dataset_from_files(
    key: PRNGKeyArray, settings: FileSettings, batch_size: int, *, whole: bool = False, arrays: ArrayFile | None = None
) -> Dataset:
    """Read and split a user's data. With `whole`, signals are neither cut into shorter rows nor shifted."""
    data, split = read_and_split(key, settings, whole=whole, arrays=arrays)
    train_rows, validation_rows, test_rows = split
    sample = data.read(0, 1)
    most_rows = max(CHUNK_SAMPLES * np.float32().nbytes // sample.nbytes, batch_size)
    streams = sample.nbytes * len(data.labels) > MOST_KEPT_BYTES
    take = data.read_rows if streams else _preloaded(data, most_rows)
    epoch_rows = max(len(train_rows), LEAST_STEPS_PER_EPOCH * batch_size)
    chunks = math.ceil(epoch_rows / most_rows)
    chunk_rows = math.ceil(epoch_rows / chunks / batch_size) * batch_size

    def examples(rows: RowNumbers) -> Examples:
        return Examples(*map(jnp.asarray, (take(rows), data.labels[rows], data.snr_db[rows])))

    def train(key: PRNGKeyArray) -> Iterator[Examples]:
        # Consecutive rows are read far faster than scattered ones, and many such runs still mix a sorted file well.
        run = max(chunk_rows // _RUNS_PER_CHUNK, 1) if streams else 1
        rng = numpy_rng(key)
        runs = np.resize(np.roll(train_rows, rng.integers(run)), (math.ceil(len(train_rows) / run), run))
        for index, rows in enumerate(np.resize(rng.permutation(runs), (chunks, chunk_rows))):
            chunk = examples(np.sort(rows))
            if settings.augment:
                chunk = chunk._replace(signals=augmented(jax.random.fold_in(key, index), chunk.signals, not whole))
            yield chunk

    def in_order(rows: RowNumbers) -> Callable[[], Iterator[Examples]]:
        return lambda: (examples(rows[first : first + most_rows]) for first in range(0, len(rows), most_rows))

    return Dataset(
        classes=data.classes,
        length=sample.size,
        is_complex=np.iscomplexobj(sample),
        train=train,
        chunks_per_epoch=chunks,
        chunk_rows=chunk_rows,
        validation=in_order(validation_rows),
        test=in_order(test_rows),
        sample_rate_hz=data.sample_rate_hz,
        source=(data, split),
    )


def numpy_rng(key: PRNGKeyArray) -> np.random.Generator:
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))


def _preloaded(data: LabelledSignals, most_rows: int) -> Callable[[RowNumbers], Rows]:
    count = len(data.labels)
    rows = np.concatenate([data.read(first, min(first + most_rows, count)) for first in range(0, count, most_rows)])
    return lambda numbers: rows[numbers]
