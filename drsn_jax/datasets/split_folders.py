"""A split that the user fixed with folders: `train`, `test` and perhaps `validation`, each a data set of recordings."""

import dataclasses
from pathlib import Path

import numpy as np

from drsn_jax.datasets.labelled import FileSettings, LabelledSignals
from drsn_jax.datasets.labelled_recordings import read_labelled_recordings
from drsn_jax.datasets.splitting import PART_NAMES, TRAIN
from drsn_jax.errors import InputError
from drsn_jax.io.rows import Rows


def split_folders(path: Path) -> list[Path]:
    """The folders in `path`, training first, if each is named after a part. Otherwise none."""
    entries = path.iterdir() if path.is_dir() else ()
    folders = sorted(entry for entry in entries if entry.is_dir() and not entry.name.startswith((".", "__MACOSX")))
    if not all(folder.name.lower() in PART_NAMES for folder in folders):
        return []
    return sorted(folders, key=lambda folder: PART_NAMES[folder.name.lower()])


def read_split_folders(folders: list[Path], settings: FileSettings, *, whole: bool) -> LabelledSignals:
    """Rows are as long as the first folder's."""
    first = read_labelled_recordings(folders[TRAIN], settings, whole=whole)
    sample = first.read(0, 1)
    alike = dataclasses.replace(settings, length=sample.size)
    sets = [first, *(read_labelled_recordings(folder, alike, whole=whole) for folder in folders[1:])]
    for folder, each in zip(folders, sets, strict=True):
        if (each.read(0, 1).dtype, each.sample_rate_hz) != (sample.dtype, first.sample_rate_hz):
            raise InputError(f"The files in {folder} and {folders[0]} differ in kind or rate; convert them to one.")
    classes = tuple(dict.fromkeys(name for each in sets for name in each.classes))
    counts = [len(each.labels) for each in sets]
    starts = np.cumsum([0, *counts[:-1]])

    def read(start: int, stop: int) -> Rows:
        spans = [
            np.clip([start - offset, stop - offset], 0, count) for offset, count in zip(starts, counts, strict=True)
        ]
        return np.concatenate([each.read(*span) for each, span in zip(sets, spans, strict=True) if span[0] < span[1]])

    def joined(field: str) -> np.ndarray:
        return np.concatenate([getattr(each, field) + offset for each, offset in zip(sets, starts, strict=True)])

    return LabelledSignals(
        read,
        classes,
        labels=np.concatenate([np.array([classes.index(name) for name in each.classes])[each.labels] for each in sets]),
        snr_db=np.full(sum(counts), np.nan),
        groups=joined("groups"),
        sample_rate_hz=first.sample_rate_hz,
        sources=joined("sources"),
        parts=np.repeat([PART_NAMES[folder.name.lower()] for folder in folders], counts),
        origins=[origin for each in sets for origin in each.origins],
    )
