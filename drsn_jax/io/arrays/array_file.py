"""The arrays of one file, and choosing the one that is meant."""

import contextlib
import fnmatch
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.io.arrays.hdf5 import open_hdf5
from drsn_jax.io.arrays.matlab import open_mat
from drsn_jax.io.arrays.missing import missing_as_zero
from drsn_jax.io.arrays.numpy_files import PICKLE_REMEDY, open_npy, open_npz
from drsn_jax.io.refusals import existing_file
from drsn_jax.io.stored import COMPLEX_PARTS, Stored
from drsn_jax.io.time_axis import counts_rows, rate_from_step

ARRAY_READERS: dict[str, Callable[[Path], dict[str, Stored]]] = {
    ".npy": open_npy,
    ".npz": open_npz,
    ".mat": open_mat,
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".he5"), open_hdf5),
}
RATE_NAMES = ("sample_rate_hz", "sample_rate", "samplerate", "samp_rate", "sampling_rate", "samples_per_second", "fs")
STEP_NAMES = ("dt", "xinc", "xdelta", "tinterval", "sample_interval")
SIGNAL_NAMES = ("x", "iq", "signals", "signal", "samples", "pulses", "data", "rf_data")

_PICKLE_SUFFIXES = (".pkl", ".pickle", ".p", ".pt", ".pth", ".joblib")
_MOST_LISTED = 12
_COUNTER_ROWS = 32  # So many rows tell a loop's counter from samples.


class ArrayFile:
    """The arrays of one file, by name. `parts` names the halves of each joined one, such as `I+jQ`."""

    def __init__(self, path: Path) -> None:
        refuse_pickle(existing_file(path))
        if path.suffix.lower() not in ARRAY_READERS:
            raise InputError(f"{path} is not a file of arrays; give one of {', '.join(ARRAY_READERS)}.")
        self.path = path
        self.arrays = ARRAY_READERS[path.suffix.lower()](path)
        self.parts: dict[str, tuple[str, str]] = {}
        for names in COMPLEX_PARTS:
            self._join_parts(*(self.find([name]) for name in names))

    def _join_parts(self, first: str | None, second: str | None) -> None:
        """Two real arrays of one shape, such as `I` and `Q`, are one complex signal, unless one only counts rows."""
        if not (first and second):
            return
        pair = real, imaginary = self.arrays[first], self.arrays[second]
        is_pair = (
            real.shape == imaginary.shape and real.size > 1 and {real.dtype.kind, imaginary.dtype.kind} <= {*"iuf"}
        )
        if is_pair and not any(part.size > _COUNTER_ROWS and counts_rows(part.first(_COUNTER_ROWS)) for part in pair):
            self.parts[f"{first}+j{second}"] = first, second
            self.arrays[f"{first}+j{second}"] = Stored(
                real.shape, np.dtype(np.complex64), lambda index: real[index] + 1j * imaginary[index]
            )

    def find(self, usual_names: Collection[str], wanted: str | None = None, argument: str = "") -> str | None:
        """The array whose name is or matches `wanted`, or else the only one with a usual name in any letter case.

        If several have usual names, the error asks for `argument`. With no `argument`, none is found.
        """
        if wanted and wanted.strip("/") in self.arrays:
            return wanted.strip("/")
        if wanted:
            found = self._distinct([name for name in self._datasets if fnmatch.fnmatchcase(name, wanted.strip("/"))])
            if not found:
                raise InputError(f"{self.path} has no array {wanted!r}; it holds {self.contents}.")
        else:
            found = self._distinct([name for name in self.arrays if self._last_part(name) in usual_names])
        if len(found) > 1 and argument:
            raise self.ambiguous(f"which of {' and '.join(found[:3])} is meant", argument)
        return found[0] if len(found) == 1 else None

    def signal_name(self, wanted: str | None = None, *, besides: Sequence[str | None] = ()) -> str:
        """The array of samples: the one `wanted`, the one with a usual name, or the only one that could be it.

        From then on, its missing samples read as zero.
        """
        name = str(self.find((), wanted, "`variable`")) if wanted else self._only_signal(besides)
        old, new = self.arrays[name], missing_as_zero(self.arrays[name])
        self.arrays |= {alias: new for alias, array in self.arrays.items() if array is old}
        return name

    def _only_signal(self, besides: Sequence[str | None]) -> str:
        others = [self.arrays[name] for name in besides if name]
        numeric = [name for name, array in self._datasets.items() if array.is_numeric and array.size > 1]
        numeric = [name for name in numeric if self.arrays[name] not in others]
        usual = [name for name in numeric if self._last_part(name) in SIGNAL_NAMES or name in self.parts]
        # In a workspace, `r` and `i` may as well be what was received and an index.
        if any(self._last_part(first) == "r" for first, _ in self.parts.values()):
            halves = {half for pair in self.parts.values() for half in pair}
            shapes = {self.arrays[name].shape for name in self.parts}
            usual += [name for name in numeric if name not in halves and self.arrays[name].shape in shapes]
        if len(candidates := self._distinct(usual or numeric)) == 1:
            return candidates[0]
        if candidates:
            raise self.ambiguous("which array holds the samples", "`variable`")
        for array in self.arrays.values():
            if array.dtype.hasobject:
                array.whole()  # Says so if it is a pickle.
        raise InputError(f"{self.path} has no array of two or more numbers; it holds {self.contents}.")

    def number(self, usual_names: Collection[str], of: str = "") -> float | None:
        """The value of the scalar with a usual name that lies nearest to the array `of`, unless the nearest disagree.

        An attribute counts only if it belongs to that array or to a group above it.
        """
        paths = [f"{name}/" for name, array in self.arrays.items() if array is self.arrays.get(of)] or [f"{of}/"]
        values: dict[int, set[float]] = {}
        for name, array in self.arrays.items():
            if array.size != 1 or self._last_part(name) not in usual_names:
                continue
            owner = name.rpartition("/")[0] if array.attribute_of is None else array.attribute_of
            is_above = not owner or any(path.startswith(f"{owner}/") for path in paths)
            if is_above or array.attribute_of is None:
                with contextlib.suppress(ValueError, TypeError):  # Some files hold numbers as text.
                    values.setdefault(len(owner) if is_above else -1, set()).add(float(array.whole().item()))
        nearest = values[max(values)] if values else set()
        return nearest.pop() if len(nearest) == 1 else None

    def sample_rate_hz(self, of: str) -> float | None:
        """The rate of the array `of`, given as such, as the time between samples, or as Digital RF's fraction."""
        numerator, denominator = (self.number([f"sample_rate_{part}"], of) for part in ("numerator", "denominator"))
        if numerator and denominator:
            return numerator / denominator
        step = self.number(STEP_NAMES, of)
        return self.number(RATE_NAMES, of) or (rate_from_step(step) if step else None)

    def ambiguous(self, question: str, argument: str) -> InputError:
        return InputError(f"{self.path} does not say {question}; it holds {self.contents}. Name one with {argument}.")

    @property
    def contents(self) -> str:
        listed = [f"{name} {array.dtype.name}{list(array.shape)}" for name, array in self._datasets.items()]
        more = f" and {len(listed) - _MOST_LISTED} more" if len(listed) > _MOST_LISTED else ""
        return ", ".join(listed[:_MOST_LISTED]) + more or "nothing"

    @property
    def _datasets(self) -> dict[str, Stored]:
        return {name: array for name, array in self.arrays.items() if array.attribute_of is None}

    def _distinct(self, names: Sequence[str]) -> list[str]:
        """One name for each array, as a link gives it a second."""
        return list({self.arrays[name]: name for name in names}.values())

    def _last_part(self, name: str) -> str:
        owner = self.arrays[name].attribute_of
        return (name.rpartition("/")[2] if owner is None else name.removeprefix(f"{owner}@")).lower()


def refuse_pickle(path: Path) -> None:
    if path.suffix.lower() in _PICKLE_SUFFIXES:
        raise InputError(f"{path} is a pickle, {PICKLE_REMEDY}")
