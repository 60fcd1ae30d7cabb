"""A user's files as a data set: split, shuffled, augmented, and streamed if large."""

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
from drsn_jax.datasets.labelled import FileSettings, LabelledSignals
from drsn_jax.datasets.labelled_arrays import read_labelled_arrays
from drsn_jax.datasets.labelled_recordings import read_labelled_recordings
from drsn_jax.datasets.splitting import RowNumbers, Split, split_rows
from drsn_jax.io.rows import Rows
from drsn_jax.io.sigmf.reader import SIGMF_SUFFIXES

MOST_KEPT_BYTES = 2**28
LEAST_STEPS_PER_EPOCH = 20  # A small data set repeats, differently augmented, to fill them.

_RUNS_PER_CHUNK = 256
_LONGEST_READ_GAP = 16  # Reading so many unwanted rows costs less than a second read.
_LONGEST_LISTING = 300
_log = logging.getLogger("drsn_jax")


def holds_recordings(path: Path) -> bool:
    """If not, it is a file of arrays, whose rows are cut already."""
    return path.is_dir() or path.suffix.lower() in SIGMF_SUFFIXES


def read_and_split(key: PRNGKeyArray, settings: FileSettings, *, whole: bool) -> tuple[LabelledSignals, Split]:
    """`whole` is for a model that finds each signal in its row. Signals are then not cut up."""
    path = Path(settings.path)
    if holds_recordings(path):
        data = read_labelled_recordings(path, settings, whole=whole)
    else:
        data = read_labelled_arrays(path, settings)
    sample = data.read(0, 1)
    split = split_rows(numpy_rng(key), data, settings)
    kind = "complex" if np.iscomplexobj(sample) else "real"
    _log.info("Read %s: the classes %s.", path, textwrap.shorten(", ".join(data.classes), _LONGEST_LISTING))
    _log.info("Of its %s rows of %d samples, %d train, %d validate and %d test.", kind, sample.size, *map(len, split))
    return data, split


def dataset_from_files(key: PRNGKeyArray, settings: FileSettings, batch_size: int, *, whole: bool = False) -> Dataset:
    """`whole` is for a model that finds each signal in its row. Signals are then neither cut up nor shifted."""
    data, (train_rows, validation_rows, test_rows) = read_and_split(key, settings, whole=whole)
    sample = data.read(0, 1)
    most_rows = max(CHUNK_SAMPLES * np.float32().nbytes // sample.nbytes, batch_size)
    streams = sample.nbytes * len(data.labels) > MOST_KEPT_BYTES
    take = _streamed(data, most_rows) if streams else _kept(data, most_rows)
    epoch_rows = max(len(train_rows), LEAST_STEPS_PER_EPOCH * batch_size)
    chunks = math.ceil(epoch_rows / most_rows)
    chunk_rows = math.ceil(epoch_rows / chunks / batch_size) * batch_size

    def examples(rows: RowNumbers) -> Examples:
        return Examples(*map(jnp.asarray, (take(rows), data.labels[rows], data.snr_db[rows])))

    def train(key: PRNGKeyArray) -> Iterator[Examples]:
        # A file gives up runs of neighbours far sooner than single rows. Many runs still mix a sorted file well.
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
    )


def numpy_rng(key: PRNGKeyArray) -> np.random.Generator:
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))


def _kept(data: LabelledSignals, most_rows: int) -> Callable[[RowNumbers], Rows]:
    count = len(data.labels)
    rows = np.concatenate([data.read(first, min(first + most_rows, count)) for first in range(0, count, most_rows)])
    return lambda numbers: rows[numbers]


def _streamed(data: LabelledSignals, most_rows: int) -> Callable[[RowNumbers], Rows]:
    def take(rows: RowNumbers) -> Rows:
        """Rows that lie close together are read in one go."""
        breaks = np.flatnonzero((np.diff(rows) > _LONGEST_READ_GAP) | (np.diff(rows // most_rows) > 0)) + 1
        return np.concatenate([data.read(run[0], run[-1] + 1)[run - run[0]] for run in np.split(rows, breaks)])

    return take
