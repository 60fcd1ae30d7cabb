"""The one container that training and testing read, whatever the source."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import NamedTuple

from jaxtyping import Array, Float, Inexact, Int, PRNGKeyArray

from drsn_jax.datasets.labelled import LabelledSignals
from drsn_jax.datasets.splitting import Split
from drsn_jax.signals.family import Family

# About how many samples are in memory at once. One epoch of the paper fits.
CHUNK_SAMPLES = 2**23


class Examples(NamedTuple):
    """Rows of signals with their labels. An unknown SNR is NaN."""

    signals: Inexact[Array, "row time"]
    labels: Int[Array, " row"]
    snr_db: Float[Array, " row"]


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Three splits, each read in chunks so that none has to fit in memory.

    Attributes:
        classes: Names, in the order of the labels.
        length: Samples in a row.
        is_complex: Whether rows are I/Q.
        train: Gives one epoch's chunks from that epoch's key. All have `chunk_rows` rows.
        chunks_per_epoch, chunk_rows: The size of an epoch.
        validation, test: Give the same chunks at every call.
        sample_rate_hz: None where it is unknown or does not matter.
        family: What generated the signals, if anything did.
        repeats_one_chunk: Every epoch is the same single chunk.
        source: A user's rows and their split, if the data set was made from those.
    """

    classes: tuple[str, ...]
    length: int
    is_complex: bool
    train: Callable[[PRNGKeyArray], Iterator[Examples]]
    chunks_per_epoch: int
    chunk_rows: int
    validation: Callable[[], Iterator[Examples]]
    test: Callable[[], Iterator[Examples]]
    sample_rate_hz: float | None = None
    family: Family | None = None
    repeats_one_chunk: bool = False
    source: tuple[LabelledSignals, Split] | None = None
