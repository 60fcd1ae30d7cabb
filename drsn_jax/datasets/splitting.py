"""A seeded, stratified split into training, validation and test rows."""

import numpy as np
from jaxtyping import Int

from drsn_jax.datasets.labelled import LabelledSignals
from drsn_jax.errors import InputError

RowNumbers = Int[np.ndarray, " row"]


def split_rows(
    rng: np.random.Generator, data: LabelledSignals, validation_share: float, test_share: float
) -> tuple[RowNumbers, RowNumbers, RowNumbers]:
    """Rising row numbers of each part. A group stays together, and every class that occurs is in every part."""
    counts = np.bincount(data.labels, minlength=len(data.classes))
    held_out = np.maximum(np.round(np.outer([validation_share, test_share], counts)), counts > 0).astype(int)
    targets = np.vstack([counts - held_out.sum(axis=0), held_out])
    if (scarce := (counts > 0) & (targets[0] < 1)).any():
        name, count = data.classes[scarce.argmax()], counts[scarce.argmax()]
        raise InputError(f"The class {name!r} has {count} signals, too few to train, validate and test on; add more.")
    if data.groups is None:
        part = np.empty(len(data.labels), int)
        part[np.lexsort((rng.random(len(part)), data.labels))] = np.repeat(
            np.tile(range(3), len(counts)), targets.T.ravel()
        )
    else:
        part = _by_group(rng, data.labels, np.unique(data.groups, return_inverse=True)[1], targets)
    train, validation, test = (np.flatnonzero(part == index) for index in range(3))
    for rows in (validation, test):
        if missing := set(np.flatnonzero(counts)) - set(data.labels[rows]):
            raise InputError(
                f"The class {data.classes[min(missing)]!r} lies in too few groups to be trained on, validated and "
                "tested apart; use finer groups, or add more."
            )
    return train, validation, test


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
