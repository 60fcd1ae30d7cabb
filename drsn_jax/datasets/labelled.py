"""A user's labelled signals, before they are split."""

import dataclasses
from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int

from drsn_jax.errors import InputError, look_up
from drsn_jax.io.rows import Rows

MAX_CLASSES = 1000
MAX_ROW_SAMPLES = 2**17
MAX_ROWS = 20_000_000


def refuse_too_large(rows: int, samples: int = 0) -> None:
    """From the sizes that files claim, before anything is read."""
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
        look_up(dict.fromkeys(("neighbours", "random")), self.split, "value of files.split")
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
    """

    read: Callable[[int, int], Rows]
    classes: tuple[str, ...]
    labels: Int[np.ndarray, " row"]
    snr_db: Float[np.ndarray, " row"]
    groups: np.ndarray | None
    sample_rate_hz: float | None
    sources: np.ndarray | None = None
