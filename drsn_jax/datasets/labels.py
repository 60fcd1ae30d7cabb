"""Labels as people store them (names, integers or one-hot rows), turned into class names and indices."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from drsn_jax.datasets.labelled import MAX_CLASSES, refuse_too_large
from drsn_jax.errors import InputError
from drsn_jax.io.stored import Stored

Encoded = tuple[tuple[str, ...], Int[np.ndarray, " row"]]

_ROWS_AT_ONCE = 2**16
_LABELS, _NAMES = "`config.files.labels`", "`config.files.class_names`"  # As messages name them.


def as_text(values: np.ndarray, what: str) -> np.ndarray:
    """Strings without the padding that fixed-width formats add."""
    is_mixed = values.dtype.hasobject and {type(value) for value in values.flat} not in ({str}, {bytes})
    if is_mixed or values.dtype.kind not in "iufbSUO":
        raise InputError(
            f"The {what} are not plain names or whole numbers; save them as such (in MATLAB, with cellstr or double)."
        )
    distinct, index = np.unique(values.ravel(), return_inverse=True)
    names = [(value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip() for value in distinct]
    return np.array(names, dtype=str)[index]


def encode_labels(stored: Stored, names: Sequence[str] = ()) -> Encoded:
    """The class names, and each row's index into them.

    Classes keep the order of `names`. Without those, one-hot columns keep their order and other labels are sorted.
    """
    refuse_too_large(max(stored.shape, default=1))
    if "" in names:
        raise InputError(f"Class {names.index('')} (counting from 0) has an empty name; check {_NAMES}.")
    if len(stored.shape) == 2 and min(stored.shape) > 1 and stored.dtype.kind in "iufb":
        classes, labels = _from_one_hot(stored, names)
    elif not stored.size or max(stored.shape, default=1) != stored.size:
        raise InputError(f"Labels of shape {list(stored.shape)} are not one for each row; name others with {_LABELS}.")
    elif stored.dtype.kind in "iufb":
        classes, labels = _from_integers(stored.whole().ravel().astype(float), names)
    else:
        classes, labels = _from_text(as_text(stored.whole(), "labels"), names)
    if len(classes) > MAX_CLASSES:
        raise InputError(f"The labels name {len(classes)} classes, over {MAX_CLASSES}; check {_LABELS}.")
    seen: dict[str, str] = {}
    for name in classes:
        if name.casefold() in seen:
            raise InputError(
                f"The labels {seen[name.casefold()]!r} and {name!r} look like one class; spell them alike."
            )
        seen[name.casefold()] = name
    return classes, labels


def _from_one_hot(stored: Stored, names: Sequence[str]) -> Encoded:
    if min(stored.shape) > MAX_CLASSES:
        raise InputError(f"Labels of shape {list(stored.shape)} name over {MAX_CLASSES} classes; check {_LABELS}.")
    if stored.shape[0] < stored.shape[1]:
        stored = Stored.of(stored.whole().T)
    count, width = stored.shape
    if names and len(names) != width:
        raise InputError(f"There are {len(names)} class names for {width} one-hot columns; check {_NAMES}.")
    labels = []
    for first in range(0, count, _ROWS_AT_ONCE):
        rows = stored[first : first + _ROWS_AT_ONCE]
        if (wrong := ((rows == 1).sum(axis=1) != 1) | ((rows != 0).sum(axis=1) != 1)).any():
            raise InputError(
                f"Row {first + wrong.argmax()} of the labels is not one-hot; give each row exactly one class."
            )
        labels.append(rows.argmax(axis=1))
    return tuple(names or map(str, range(width))), np.concatenate(labels)


def _from_integers(values: np.ndarray, names: Sequence[str]) -> Encoded:
    if (wrong := ~np.isfinite(values) | (values != np.round(values))).any():
        raise InputError(
            f"The label of row {wrong.argmax()} is {values[wrong.argmax()]}, not a whole number; check {_LABELS}."
        )
    distinct, labels = np.unique(values, return_inverse=True)
    if not names:
        return tuple(f"{value:.0f}" for value in distinct), labels
    # They count from 0, or from 1 as in MATLAB.
    firsts = [first for first in (0, 1) if first <= distinct[0] and distinct[-1] < first + len(names)]
    if len(firsts) != 1:
        raise InputError(
            f"Labels from {distinct[0]:g} to {distinct[-1]:g} do not fit {len(names)} class names in just one way; "
            "store the names themselves as labels."
        )
    return tuple(names), values.astype(int) - firsts[0]


def _from_text(values: np.ndarray, names: Sequence[str]) -> Encoded:
    distinct, labels = np.unique(values, return_inverse=True)
    if (missing := np.isin(distinct, ("", "nan"))).any():  # An empty cell is "nan" once pandas has made it text.
        raise InputError(f"Row {missing[labels].argmax()} has an empty label; label it or remove it.")
    classes = tuple(names or distinct.tolist())
    order = {name: index for index, name in enumerate(classes)}
    if stray := [name for name in distinct.tolist() if name not in order]:
        raise InputError(f"The label {stray[0]!r} is not among the class names; add it, or check {_NAMES}.")
    return classes, np.array([order[name] for name in distinct])[labels]
