"""A user's labelled signals, before they are split."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float, Int

from drsn_jax.errors import InputError
from drsn_jax.io.rows import Rows

MAX_CLASSES = 1000
MAX_ROW_SAMPLES = 2**17
MAX_ROWS = 20_000_000
SPLIT_RULES = ("neighbours", "random")

RowNumbers = Int[np.ndarray, " row"]

_LONGEST_READ_GAP = 16  # Reading so many unwanted rows costs less than a second read.
_MOST_READ_ROWS = 256  # Bounds the memory that those unwanted rows take.


def refuse_too_large(rows: int, samples: int = 0) -> None:
    """Refuse a data set past the limits, from the sizes that its files declare and before anything is read."""
    if rows > MAX_ROWS:
        raise InputError(f"{rows:,} rows exceed the limit of {MAX_ROWS:,}; train on a part, or on longer rows.")
    if samples > MAX_ROW_SAMPLES:
        raise InputError(f"Rows of {samples} samples exceed the limit of {MAX_ROW_SAMPLES}; cut them shorter.")


@dataclasses.dataclass(frozen=True)
class FileSettings:
    """Where a user's signals are, and what their files do not say. Empty or zero means: find it in the files.

    Attributes:
        path: A file of arrays, an annotated SigMF recording, or a folder of those or of one folder for each class.
        variable, labels, snr: The names of the arrays of signals, labels and SNRs in decibels.
        group: The name of an array of keys; rows that share a key stay on one side of the split.
        class_names: Separated by commas, for integer or one-hot labels.
        sample_type, sample_rate_hz: As in `read_recording`.
        length: Recordings are cut into rows of this many samples.
        validation_share, test_share: Of each class.
        split: `neighbours` keeps rows that may come from one recording on one side; `random` shuffles them.
            Anything else names the array that gives each row's part.
        add_noise: Add the config's `noise` to the rows, at its `data.snr_db`.
        augment: Shift training rows a little in time, and turn complex ones by a random phase.
    """

    path: str = ""
    variable: str = ""
    labels: str = ""
    snr: str = ""
    group: str = ""
    class_names: str = ""
    sample_type: str = ""
    sample_rate_hz: float = 0.0
    length: int = 0
    validation_share: float = 0.15
    test_share: float = 0.15
    split: str = "neighbours"
    add_noise: bool = False
    augment: bool = True

    def __post_init__(self) -> None:
        if self.length < 0:
            raise InputError(f"A row cannot have {self.length} samples; check `config.files.length`.")
        if not (min(self.validation_share, self.test_share) > 0 and self.validation_share + self.test_share < 1):
            raise InputError("files.validation_share and files.test_share must be above 0, and add up to less than 1.")

    @property
    def classes(self) -> list[str]:
        return [name.strip() for name in self.class_names.rstrip(", ").split(",")] if self.class_names else []

    def refuse_unused(self, *names: str, reason: str) -> None:
        for name in names:
            if getattr(self, name):
                raise InputError(f"`config.files.{name}` does nothing here, because {reason}; leave it out.")


@dataclasses.dataclass(frozen=True)
class LabelledSignals:
    """Labelled rows, which are read only when they are needed.

    Attributes:
        read: Gives the rows from its first argument up to its second.
        groups: Rows that share a key stay on one side of the split. None if every row stands alone.
        sources: Rows that share a key may have been cut, in order, from one recording. None if `groups` says all.
        parts: Where the user fixed the split: 0 for a training row, 1 for validation and 2 for test.
        origins: For rows that were cut from recordings: each one's file, channel and first sample.
    """

    read: Callable[[int, int], Rows]
    classes: tuple[str, ...]
    labels: Int[np.ndarray, " row"]
    snr_db: Float[np.ndarray, " row"]
    groups: np.ndarray | None
    sample_rate_hz: float | None
    sources: np.ndarray | None = None
    parts: Int[np.ndarray, " row"] | None = None
    origins: Sequence[tuple[str, int, int]] = ()

    def read_rows(self, rows: RowNumbers) -> Rows:
        """The rows of these rising numbers. Those that lie close together are read in one go."""
        breaks = np.flatnonzero((np.diff(rows) > _LONGEST_READ_GAP) | (np.diff(rows // _MOST_READ_ROWS) > 0)) + 1
        return np.concatenate([self.read(run[0], run[-1] + 1)[run - run[0]] for run in np.split(rows, breaks)])

    def take(self, rows: RowNumbers) -> "LabelledSignals":
        """A data set of these rising rows alone, with no fixed split."""
        groups, sources = (None if keys is None else keys[rows] for keys in (self.groups, self.sources))
        return LabelledSignals(
            lambda start, stop: self.read_rows(rows[start:stop]),
            self.classes,
            self.labels[rows],
            self.snr_db[rows],
            groups,
            self.sample_rate_hz,
            sources,
        )

    def at_most(self, count: int) -> RowNumbers:
        """Up to `count` rows of each class, evenly spaced."""
        by_class = [np.flatnonzero(self.labels == label) for label in np.unique(self.labels)]
        return np.sort(np.concatenate([evenly_spaced(rows, count) for rows in by_class]))


def evenly_spaced(rows: RowNumbers, most: int) -> RowNumbers:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]
