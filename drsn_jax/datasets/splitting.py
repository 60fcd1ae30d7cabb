"""A seeded, stratified split into training, validation and test rows."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from drsn_jax.datasets.labelled import FileSettings, LabelledSignals, RowNumbers
from drsn_jax.errors import InputError

TRAIN, VALIDATION, TEST = PARTS = range(3)
PART_NAMES = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("validation", "val", "valid"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}

_MOST_GRID_LEVELS = 64
_FILLED_GRID_SHARE = 0.9


class Split(NamedTuple):
    """Each part's row numbers, in ascending order."""

    train: RowNumbers
    validation: RowNumbers
    test: RowNumbers


def split_rows(rng: np.random.Generator, data: LabelledSignals, settings: FileSettings) -> Split:
    """Split the rows so that each group stays in one part, and every class that occurs is in every part."""
    if data.parts is not None:
        return _as_fixed(rng, data, settings)
    counts = np.bincount(data.labels, minlength=len(data.classes))
    shares = [settings.validation_share, settings.test_share]
    held_out = np.maximum(np.round(np.outer(shares, counts)), counts > 0).astype(int)
    targets = np.vstack([counts - held_out.sum(axis=0), held_out])
    if (scarce := (counts > 0) & (targets[TRAIN] < 1)).any():
        name, count = data.classes[scarce.argmax()], counts[scarce.argmax()]
        raise InputError(f"The class {name!r} has {count} signals, too few to train, validate and test on; add more.")
    if data.sources is not None and settings.split == "neighbours":
        part = _keeping_neighbours(rng, data, data.sources, targets)
    elif data.groups is not None:
        part = _by_group(rng, data.labels, np.unique(data.groups, return_inverse=True)[1], targets)
    else:
        part = np.empty(len(data.labels), int)
        in_random_order = np.lexsort((rng.random(len(part)), data.labels))
        part[in_random_order] = np.repeat(np.tile(PARTS, len(counts)), targets.T.ravel())
    split = Split(*(np.flatnonzero(part == index) for index in PARTS))
    for rows in split:
        if missing := set(np.flatnonzero(counts)) - set(data.labels[rows]):
            raise InputError(
                f"The class {data.classes[min(missing)]!r} lies in too few groups to be trained on, validated and "
                "tested apart; use finer groups, or add more."
            )
    return split


def split_table(data: LabelledSignals, split: Split) -> tuple[list[str], Iterator[list[Any]]]:
    """The header and the rows of a record of which row went where."""
    parts = np.repeat(PARTS, list(map(len, split)))[np.argsort(np.concatenate(split))]
    rows = (
        [row, Split._fields[part], data.classes[label], *(data.origins[row] if data.origins else ())]
        for row, (part, label) in enumerate(zip(parts.tolist(), data.labels.tolist(), strict=True))
    )
    return ["row", "part", "class", *(("file", "channel", "first_sample") if data.origins else ())], rows


def _as_fixed(rng: np.random.Generator, data: LabelledSignals, settings: FileSettings) -> Split:
    """The user's own split. If it has no validation rows, some of its training rows become those."""
    split = Split(*(np.flatnonzero(data.parts == part) for part in PARTS))
    shares = ["test_share", *["validation_share"] * bool(len(split.validation))]
    if settings.split == "random" or any(getattr(settings, key) != getattr(FileSettings, key) for key in shares):
        raise InputError("These data fix their own split; leave `config.files.split` and the shares as they are.")
    if not (len(split.train) and len(split.test)):
        raise InputError("A fixed split needs rows to train on and rows to test on; mark some of each.")
    if untrained := set(data.labels) - set(data.labels[split.train]):
        raise InputError(f"The class {data.classes[min(untrained)]!r} has no training rows; add some, or remove it.")
    if len(split.validation):
        return split
    half = settings.validation_share / 2
    halves = dataclasses.replace(settings, validation_share=half, test_share=half)
    kept, *held_out = split_rows(rng, data.take(split.train), halves)
    return Split(split.train[kept], split.train[np.sort(np.concatenate(held_out))], split.test)


def _by_group(rng: np.random.Generator, labels: np.ndarray, groups: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Give each group, in random order, to the part that is furthest from its share of that group's classes."""
    members = np.split(labels[np.argsort(groups)], np.cumsum(np.bincount(groups))[:-1])
    filled, part = np.zeros_like(targets), np.empty(len(members), int)
    for group in rng.permutation(len(members)):
        counts = np.bincount(members[group], minlength=targets.shape[1])
        lacking = (filled[:, counts > 0] == 0).any(axis=1)
        part[group] = lacking.argmax() if lacking.any() else np.argmin(filled / np.maximum(targets, 1) @ counts)
        filled[part[group]] += counts
    return part[groups]


def _keeping_neighbours(
    rng: np.random.Generator, data: LabelledSignals, sources: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Split each class into three contiguous blocks: test, then validation, then training.

    Rows that were cut from one recording resemble each other whatever their label. They stay next to each other, and
    the validation block separates the test rows from any that were trained on.
    """
    count = len(data.labels)
    groups = np.arange(count) if data.groups is None else data.groups
    place, part = np.empty(count), np.empty(count, int)
    for rows in _rows_of_each(_strata(data)):
        place[rows] = _positions(rng, sources[rows], groups[rows])
    for rows in _rows_of_each(data.labels):
        _, unit, sizes = np.unique(place[rows], return_inverse=True, return_counts=True)
        wanted, ends = targets[:, data.labels[rows[0]]], np.cumsum(sizes)
        # Each cut is at the boundary nearest to its target that leaves every part something.
        last_test = min(np.abs(ends - wanted[TEST]).argmin(), len(ends) - 3)
        last_validation = np.abs(ends - wanted[TEST] - wanted[VALIDATION]).argmin()
        last_validation = min(max(last_validation, last_test + 1), len(ends) - 2)
        part[rows] = np.select([unit <= last_test, unit <= last_validation], [TEST, VALIDATION], TRAIN)
    return part


def _positions(rng: np.random.Generator, sources: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row's position from 0 to 1 in its class. Rows that must stay together share one.

    Whole sources go in random order, if there are enough to fill the parts. If not, the groups keep the file's order.
    """
    _, unit, sizes = np.unique(sources, return_inverse=True, return_counts=True)
    if len(sizes) >= len(PARTS) and 2 * sizes.max() <= len(sources):
        order = rng.permutation(len(sizes))
    else:
        _, unit, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        order = np.arange(len(sizes))[:: rng.choice([1, -1])]
    places = np.empty(len(sizes))
    places[order] = (np.cumsum(sizes[order]) - rng.random() * sizes[order]) / len(sources)
    return places[unit]


def _strata(data: LabelledSignals) -> np.ndarray:
    """Each row's stratum: its class and, where the classes share a grid of SNRs, its SNR too."""
    levels, level = np.unique(data.snr_db, return_inverse=True)
    cells = data.labels * len(levels) + level
    filled_share = len(np.unique(cells)) / (len(np.unique(data.labels)) * len(levels))
    return cells if len(levels) <= _MOST_GRID_LEVELS and filled_share >= _FILLED_GRID_SHARE else data.labels


def _rows_of_each(keys: np.ndarray) -> list[RowNumbers]:
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
