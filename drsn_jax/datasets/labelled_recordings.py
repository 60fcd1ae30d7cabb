"""Labelled rows cut from recordings: a folder for each class, or SigMF annotations."""

import collections
import functools
import itertools
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drsn_jax.datasets.labelled import FileSettings, LabelledSignals
from drsn_jax.datasets.labels import encode_labels
from drsn_jax.errors import InputError
from drsn_jax.files.formats import READERS, read_recording
from drsn_jax.files.raw import RAW_SUFFIXES
from drsn_jax.files.recording import Recording
from drsn_jax.files.stored import Stored
from drsn_jax.rows import Rows, window_starts, zero_filled

LONGEST_DEFAULT_ROW = 4096

_STRETCHES = 8  # A class with too few signals to split is split along time, into so many stretches of each.
_NOTES = ("readme", "license", "licence", "notes", "thumbs", "desktop")


class _Span(NamedTuple):
    path: Path
    channel: int
    start: int
    stop: int
    label: str
    source: tuple[object, ...]


def data_files(folder: Path) -> list[Path]:
    """All but hidden files, notes and the data halves of SigMF pairs."""

    def wanted(path: Path) -> bool:
        hidden = any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        return path.is_file() and not hidden and path.stem.lower() not in _NOTES and path.suffix != ".sigmf-data"

    return sorted(filter(wanted, folder.rglob("*")))


def read_labelled_recordings(path: Path, settings: FileSettings) -> LabelledSignals:
    """Rows from one signal share a group, so that none is tested on a neighbour of what it was trained on."""

    @functools.lru_cache(maxsize=64)
    def opened(file: Path) -> Recording:
        return read_recording(
            file,
            sample_type=None if file.suffix.lower() in READERS else settings.sample_type or None,
            sample_rate_hz=settings.sample_rate_hz or None,
            variable=settings.variable or None,
        )

    spans: list[_Span] = []
    kinds: dict[tuple[bool, float | None], Path] = {}
    for file, label in _labelled_files(path, settings):
        spans += _spans(file, opened(file), label)
        kinds[opened(file).is_complex, opened(file).sample_rate_hz] = file
    if not spans:
        raise InputError(
            f"{path} has no labelled signals; give a folder for each class, or SigMF with core:label annotations."
        )
    if len(kinds) > 1:
        first, second = (opened(file) for file in itertools.islice(kinds.values(), 2))
        raise InputError(f"The files differ in kind or rate; convert them to one. Read {first}, and {second}.")

    length = settings.length or min(
        statistics.median_high(span.stop - span.start for span in spans), LONGEST_DEFAULT_ROW
    )
    rows = list(_rows(spans, length))

    def read(start: int, stop: int) -> Rows:
        signals = []
        for (file, first, last), same in itertools.groupby(
            rows[start:stop], lambda row: (row.path, row.start, row.stop)
        ):
            block = opened(file).read(first, last)
            signals += [zero_filled(block[row.channel], length) for row in same]
        return np.stack(signals)

    names = [name.strip() for name in settings.class_names.split(",") if name.strip()]
    classes, labels = encode_labels(Stored.of(np.array([row.label for row in rows])), names)
    numbers: dict[object, int] = {}
    groups = np.array([numbers.setdefault(row.source, len(numbers)) for row in rows])
    return LabelledSignals(read, classes, labels, np.full(len(rows), np.nan), groups, next(iter(kinds))[1])


def _labelled_files(path: Path, settings: FileSettings) -> Iterator[tuple[Path, str | None]]:
    """Each file with its folder's name, or with None if its annotations hold the labels."""
    for file in data_files(path) if path.is_dir() else [path]:
        if file != path and file.parent != path:
            if (
                file.suffix.lower() in READERS.keys() | RAW_SUFFIXES.keys() | {".bin", ".raw", ".dat", ".iq"}
                or settings.sample_type
            ):
                yield file, file.relative_to(path).parts[0]
        elif file.suffix.lower().startswith(".sigmf"):
            yield file, None


def _spans(file: Path, recording: Recording, label: str | None) -> Iterator[_Span]:
    channels = range(recording.channels)
    if label is not None:
        # An array's rows are separate signals, but a capture's channels heard the same one.
        rows = recording.reading.startswith("the array")
        yield from (_Span(file, k, 0, recording.length, label, (file, k * rows)) for k in channels)
        return
    reached, source = -1, 0
    for start, stop, name in sorted(recording.annotations):
        if not 0 <= start < min(stop, recording.length):
            raise InputError(f"The annotation {name!r} at sample {start} lies outside {file}; correct or remove it.")
        source, reached = (source if start < reached else start), max(reached, stop)  # Overlapping ones share samples.
        yield from (_Span(file, k, start, min(stop, recording.length), name, (file, source)) for k in channels)


def _rows(spans: Sequence[_Span], length: int) -> Iterator[_Span]:
    sources = collections.Counter(label for label, _ in {(span.label, span.source) for span in spans})
    for span in spans:
        samples, few = span.stop - span.start, sources[span.label] < 3
        starts: Sequence[int] = (
            range(0, max(samples - length, 0) + 1, length) if few else window_starts(samples, length)
        )
        for index, offset in enumerate(starts):
            source = (*span.source, index * _STRETCHES // len(starts)) if few else span.source
            yield span._replace(
                start=span.start + offset, stop=min(span.start + offset + length, span.stop), source=source
            )
