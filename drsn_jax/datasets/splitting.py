"""A seeded, stratified split into training, validation and test rows."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from drsn_jax.datasets.labelled import FileSettings, LabelledSignals
from drsn_jax.errors import InputError

RowNumbers = Int[np.ndarray, " row"]

TRAIN, VALIDATION, TEST = PARTS = range(3)

_MOST_GRID_LEVELS = 64
_FILLED_GRID_SHARE = 0.9


class Split(NamedTuple):
    """Rising row numbers."""

    train: RowNumbers
    validation: RowNumbers
    test: RowNumbers


def split_rows(rng: np.random.Generator, data: LabelledSignals, settings: FileSettings) -> Split:
    """A group stays together, and every class that occurs is in every part."""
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
    """Line each class up, and cut the line twice: test, then validation, then training.

    Rows that were cut from one recording resemble each other whatever their label. They are neighbours in the line,
    and the validation rows stand between the test rows and any that were trained on.
    """
    count = len(data.labels)
    groups = np.arange(count) if data.groups is None else data.groups
    place, part = np.empty(count), np.empty(count, int)
    for rows in _rows_of_each(_strata(data)):
        place[rows] = _places_in_line(rng, sources[rows], groups[rows])
    for rows in _rows_of_each(data.labels):
        _, unit, sizes = np.unique(place[rows], return_inverse=True, return_counts=True)
        wanted, ends = targets[:, data.labels[rows[0]]], np.cumsum(sizes)
        # Each cut is at the boundary nearest to its target that leaves every part something.
        last_test = min(np.abs(ends - wanted[TEST]).argmin(), len(ends) - 3)
        last_validation = np.abs(ends - wanted[TEST] - wanted[VALIDATION]).argmin()
        last_validation = min(max(last_validation, last_test + 1), len(ends) - 2)
        part[rows] = np.select([unit <= last_test, unit <= last_validation], [TEST, VALIDATION], TRAIN)
    return part


def _places_in_line(rng: np.random.Generator, sources: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """From 0 to 1, and equal for rows that must stay together.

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
    """The class; and the SNR too where the classes share a grid of them, so that each part has every SNR."""
    levels, level = np.unique(data.snr_db, return_inverse=True)
    cells = data.labels * len(levels) + level
    filled_share = len(np.unique(cells)) / (len(np.unique(data.labels)) * len(levels))
    return cells if len(levels) <= _MOST_GRID_LEVELS and filled_share >= _FILLED_GRID_SHARE else data.labels


def _rows_of_each(keys: np.ndarray) -> list[RowNumbers]:
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
