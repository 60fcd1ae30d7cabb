"""HDF5. Attributes are named `owner@name`, and a linked dataset has each of its names."""

import dataclasses
import posixpath
from pathlib import Path
from typing import Any

import numpy as np

from drsn_jax.io.refusals import reading
from drsn_jax.io.stored import Stored

_MOST_LINK_HOPS = 16  # As in the HDF5 library.


def open_hdf5(path: Path) -> dict[str, Stored]:
    import h5py

    arrays: dict[str, Stored] = {}
    targets: dict[str, str] = {}
    first_names: dict[Any, str] = {}

    def add(name: str, item: Any) -> None:
        # A dataset kept in other files could name any file on the machine.
        if isinstance(item, h5py.Dataset) and item.shape is not None and not (item.external or item.is_virtual):
            arrays.update(_dataset(path, item).fields(name))
        for key, value in item.attrs.items():
            arrays[f"{name}@{key}"] = dataclasses.replace(Stored.of(np.asarray(value)), attribute_of=name)

    def visit(name: bytes, kind: int) -> None:
        text = name.decode(errors="replace")
        if kind == h5py.h5l.TYPE_SOFT:
            target = file.id.links.get_val(name).decode(errors="replace")
            targets[text] = posixpath.normpath(posixpath.join("/", posixpath.dirname(text), target)).strip("/")
        elif kind == h5py.h5l.TYPE_HARD and (first := first_names.setdefault(file[name], text)) != text:
            targets[text] = first
        elif kind == h5py.h5l.TYPE_HARD:
            add(text, file[name])

    with reading(path, "an HDF5 file"):
        file = h5py.File(path, "r")  # It closes when its last dataset is dropped.
        add("", file)
        file.id.links.visit(lambda name, link: visit(name, link.type), info=True)
    return arrays | _linked(arrays, targets)


def _dataset(path: Path, dataset: Any) -> Stored:
    import h5py

    def read(index: tuple[slice, ...]) -> np.ndarray:  # The type may have axes of its own.
        with reading(path, "an HDF5 file"):
            values = np.asarray(dataset[index[: dataset.ndim]])
        return values[(*[slice(None)] * dataset.ndim, *index[dataset.ndim :])]

    is_declared = dataset.id.get_create_plist().fill_value_defined() == h5py.h5d.FILL_VALUE_USER_DEFINED
    fill = np.asarray(dataset.fillvalue) if is_declared and not dataset.dtype.hasobject else None
    return Stored(dataset.shape + dataset.dtype.shape, dataset.dtype.base, read, fill)


def _linked(arrays: dict[str, Stored], targets: dict[str, str]) -> dict[str, Stored]:
    """The arrays under their links' names. Links are followed by name, so that none leads to another file."""
    within: dict[str, list[str]] = {}
    for name, array in arrays.items():
        for owner in (name, *_parents(name)) if array.attribute_of is None else ():
            within.setdefault(owner, []).append(name)
    linked: dict[str, Stored] = {}
    for link, target in targets.items():
        for _ in range(_MOST_LINK_HOPS):
            if hop := next((each for each in (target, *_parents(target)) if each in targets), None):
                target = targets[hop] + target.removeprefix(hop)
        linked |= {link + name.removeprefix(target): arrays[name] for name in within.get(target, [])}
    return linked


def _parents(name: str) -> list[str]:
    return [name[:index] for index, character in enumerate(name) if character == "/"]
