"""Labelled rows cut from recordings: a folder for each class, or SigMF annotations."""

import collections
import functools
import itertools
import statistics
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drsn_jax.datasets.annotated import annotated_signals, read_band
from drsn_jax.datasets.labelled import MAX_ROW_SAMPLES, FileSettings, LabelledSignals, refuse_too_large
from drsn_jax.datasets.labels import encode_labels
from drsn_jax.detection.channeliser import Channel
from drsn_jax.errors import InputError
from drsn_jax.io.arrays import ARRAY_READERS
from drsn_jax.io.formats import READERS, is_companion, read_recording, source_files
from drsn_jax.io.raw import RAW_SUFFIXES
from drsn_jax.io.recording import MOST_COLUMNS, Recording
from drsn_jax.io.rows import Rows, window_starts, zero_filled
from drsn_jax.io.stored import Stored

LONGEST_DEFAULT_ROW = 4096

_STRETCHES = 8  # A class with too few signals to split is split along time, into so many stretches of each.
_SAMPLE_SUFFIXES = {*READERS, *RAW_SUFFIXES, ".bin", ".raw", ".dat", ".iq"}
_NOTES = ("readme", "license", "licence", "notes", "thumbs", "desktop")


class _Span(NamedTuple):
    path: Path
    channel: int
    start: int
    stop: int
    label: str
    source: tuple[object, ...]
    band: Channel | None = None


def data_files(folder: Path) -> list[Path]:
    """All but hidden files, notes and files that only accompany a recording."""

    def wanted(path: Path) -> bool:
        hidden = any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        return path.is_file() and not hidden and path.stem.lower() not in _NOTES and not is_companion(path)

    # Each entry is searched on its own, so that a class's folder may be a link.
    return sorted(path for entry in folder.iterdir() for path in (entry, *entry.rglob("*")) if wanted(path))


def read_labelled_recordings(path: Path, settings: FileSettings, *, whole: bool = False) -> LabelledSignals:
    """Rows from one signal share a group, so that none is tested on a neighbour of what it was trained on.

    `whole` is for a model that will see signals whole: by default, a row is then as long as the longest signal.
    """
    settings.refuse_unused("labels", "snr", "group", reason="recordings are labelled by folder or by annotation")

    @functools.lru_cache(maxsize=64)
    def opened(file: Path) -> Recording:
        read = functools.partial(
            read_recording,
            file,
            sample_type=None if file.suffix.lower() in READERS else settings.sample_type or None,
            sample_rate_hz=settings.sample_rate_hz or None,
            variable=settings.variable or None,
        )
        recording = read()
        # As among labelled rows, an axis of two in an array holds I and Q.
        return read(iq=True) if recording.channels == 2 and file.suffix.lower() in ARRAY_READERS else recording

    spans: list[_Span] = []
    users: dict[Path, Path] = {}
    kinds: dict[tuple[bool, float | None], Path] = {}
    for file, label in _labelled_files(path, settings):
        refuse_too_large(len(spans) + opened(file).channels * (1 if label else len(opened(file).annotations)))
        found = list(_spans(file, opened(file), label))
        if found and (twin := users.setdefault(source_files(file)[-1].resolve(), file)) != file:
            raise InputError(f"{twin} and {file} share their samples, which would be tested on too; keep one of them.")
        spans += found
        kinds[opened(file).is_complex, opened(file).sample_rate_hz] = file
    if not spans:
        raise InputError(
            f"{path} has no labelled signals; give a folder for each class, or SigMF with core:label annotations."
        )
    if all(file.suffix.lower() in READERS for file in users.values()):
        settings.refuse_unused("sample_type", reason="every file states its own")
    if not any(file.suffix.lower() in ARRAY_READERS for file in users.values()):
        settings.refuse_unused("variable", reason="no file holds named arrays")
    if len(kinds) > 1:
        first, second = (opened(file) for file in itertools.islice(kinds.values(), 2))
        raise InputError(f"The files differ in kind or rate; convert them to one. Read {first}, and {second}.")

    sizes = [span.stop - span.start for span in spans]
    usual = min(max(sizes), MAX_ROW_SAMPLES) if whole else min(statistics.median_high(sizes), LONGEST_DEFAULT_ROW)
    length = settings.length or usual
    refuse_too_large(sum(max((span.stop - span.start) // length, 1) for span in spans), length)
    rows = list(_rows(spans, length))

    def read(start: int, stop: int) -> Rows:
        signals = []
        place = attrgetter("path", "start", "stop", "band")
        for (file, first, last, band), same in itertools.groupby(rows[start:stop], place):
            block = read_band(opened(file), first, last, band)
            signals += [zero_filled(block[row.channel], length) for row in same]
        return np.stack(signals)

    classes, labels = encode_labels(Stored.of(np.array([row.label for row in rows])), settings.classes)
    groups, files = _numbered(row.source for row in rows), _numbered(row.path for row in rows)
    snr_db, origins = np.full(len(rows), np.nan), [(str(row.path), row.channel, row.start) for row in rows]
    return LabelledSignals(read, classes, labels, snr_db, groups, next(iter(kinds))[1], files, origins=origins)


def _numbered(keys: Iterable[object]) -> np.ndarray:
    """Each key's number, in order of first appearance."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _labelled_files(path: Path, settings: FileSettings) -> Iterator[tuple[Path, str | None]]:
    """Each file with its folder's name, or with None if its annotations hold the labels."""
    by_folder = collections.defaultdict(list)
    for file in data_files(path) if path.is_dir() else [path]:
        if file != path and file.parent != path:
            by_folder[file.relative_to(path).parts[0]].append(file)
        elif file.suffix.lower().startswith(".sigmf"):
            yield file, None
    if by_folder and all(name.lower().startswith(("train", "val", "test")) for name in by_folder):
        raise InputError(f"The folders in {path} look like splits, not classes; name them train, validation and test.")
    for label, files in by_folder.items():
        readable = [file for file in files if file.suffix.lower() in _SAMPLE_SUFFIXES or settings.sample_type]
        if not readable:
            raise InputError(
                f"{path / label} holds no file of samples, only such as {files[0].name}; convert or move them."
            )
        yield from ((file, label) for file in readable)


def _spans(file: Path, recording: Recording, label: str | None) -> Iterator[_Span]:
    channels = range(recording.channels)
    if label is not None:
        # Many rows are separate signals, but a capture's few channels heard the same one.
        apart = file.suffix.lower() in ARRAY_READERS or recording.channels > MOST_COLUMNS
        yield from (_Span(file, k, 0, recording.length, label, (file, k * apart)) for k in channels)
        return
    for number, (start, stop, name, band) in enumerate(annotated_signals(file, recording)):
        yield from (_Span(file, k, start, stop, name, (file, number), band) for k in channels)


def _rows(spans: Sequence[_Span], length: int) -> Iterator[_Span]:
    sources = collections.Counter(label for label, _ in {(span.label, span.source) for span in spans})
    for span in spans:
        samples, few = span.stop - span.start, sources[span.label] < 3
        starts = list(range(0, max(samples - length, 0) + 1, length)) if few else window_starts(samples, length)
        for index, offset in enumerate(starts):
            start = span.start + offset
            source = (*span.source, index * _STRETCHES // len(starts)) if few else span.source
            yield span._replace(start=start, stop=min(start + length, span.stop), source=source)
