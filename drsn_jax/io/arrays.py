"""Files of named arrays, and choosing the array that is meant."""

import contextlib
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.io.hdf5 import open_hdf5
from drsn_jax.io.matlab import open_mat
from drsn_jax.io.numpy_files import PICKLE_REMEDY, open_npy, open_npz
from drsn_jax.io.stored import COMPLEX_PARTS, Stored, existing_file
from drsn_jax.io.time_axis import rate_from_step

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


class ArrayFile:
    """The arrays of one file, by name."""

    def __init__(self, path: Path) -> None:
        refuse_pickle(existing_file(path))
        if path.suffix.lower() not in ARRAY_READERS:
            raise InputError(f"{path} is not a file of arrays; give one of {', '.join(ARRAY_READERS)}.")
        self.path = path
        self.arrays = ARRAY_READERS[path.suffix.lower()](path)
        self._whole_signal: str | None = None
        for names in COMPLEX_PARTS:
            self._join_parts(*(self.find([name]) for name in names))

    def _join_parts(self, first: str | None, second: str | None) -> None:
        """Two arrays such as `I` and `Q` are one complex signal."""
        if first and second:
            real, imaginary = self.arrays[first], self.arrays[second]
            if real.shape == imaginary.shape and real.size > 1 and real.is_numeric and imaginary.is_numeric:
                self._whole_signal = f"{first}+j{second}"
                self.arrays[self._whole_signal] = Stored(
                    real.shape, np.dtype(np.complex64), lambda index: real[index] + 1j * imaginary[index]
                )

    def find(self, usual_names: Collection[str], wanted: str | None = None, flag: str = "") -> str | None:
        """The name `wanted`, or else the only one whose last part is a usual name in any letter case."""
        if wanted:
            if wanted.strip("/") not in self.arrays:
                raise InputError(f"{self.path} has no array {wanted!r}; it holds {self.contents}.")
            return wanted.strip("/")
        found = [name for name in self.arrays if _last_part(name) in usual_names]
        if len(found) > 1 and flag:
            raise self.ambiguous(f"which of {' and '.join(found[:3])} is meant", flag)
        return found[0] if len(found) == 1 else None

    def signal_name(self, wanted: str | None = None, *, besides: Sequence[str | None] = ()) -> str:
        """The array of samples: the one `wanted`, the one with a usual name, or the only one that could be it."""
        if wanted:
            return str(self.find((), wanted))
        if self._whole_signal:
            return self._whole_signal
        numeric = [name for name, array in self.arrays.items() if array.is_numeric and array.size > 1]
        numeric = [name for name in numeric if name not in besides and "@" not in name]
        usual = [name for name in numeric if _last_part(name) in SIGNAL_NAMES]
        for candidates in (usual, numeric):
            if len(candidates) == 1:
                return candidates[0]
        if numeric:
            raise self.ambiguous("which array holds the samples", "--variable")
        for array in self.arrays.values():
            if array.dtype.hasobject:
                array.whole()  # Says so if it is a pickle.
        raise InputError(f"{self.path} has no array of two or more numbers; it holds {self.contents}.")

    def number(self, usual_names: Collection[str], of: str = "") -> float | None:
        """The one value of the scalars with these names that lie nearest to the array `of`, and are not another's."""
        values: dict[int, set[float]] = {}
        for name, array in self.arrays.items():
            owner = name.rpartition("@" if "@" in name else "/")[0]
            is_anothers = "@" in name and not f"{of}/".startswith(f"{owner}/".lstrip("/"))
            if _last_part(name) in usual_names and array.size == 1 and not is_anothers:
                with contextlib.suppress(ValueError, TypeError):  # Some files hold numbers as text.
                    nearness = len(owner) if f"{of}/".startswith(f"{owner}/".lstrip("/")) else -1
                    values.setdefault(nearness, set()).add(float(array.whole().item()))
        nearest = values[max(values)] if values else set()
        return nearest.pop() if len(nearest) == 1 else None

    def sample_rate_hz(self, of: str) -> float | None:
        """As a rate, as the time between samples, or as Digital RF's fraction."""
        numerator, denominator = (self.number([f"sample_rate_{part}"], of) for part in ("numerator", "denominator"))
        if numerator and denominator:
            return numerator / denominator
        step = self.number(STEP_NAMES, of)
        return self.number(RATE_NAMES, of) or (rate_from_step(step) if step else None)

    def ambiguous(self, question: str, flag: str) -> InputError:
        return InputError(f"{self.path} does not say {question}; it holds {self.contents}. Name one with {flag}.")

    @property
    def contents(self) -> str:
        listed = [
            f"{name} {array.dtype.name}{list(array.shape)}" for name, array in self.arrays.items() if "@" not in name
        ]
        more = f" and {len(listed) - _MOST_LISTED} more" if len(listed) > _MOST_LISTED else ""
        return ", ".join(listed[:_MOST_LISTED]) + more or "nothing"


def _last_part(name: str) -> str:
    return name.replace("@", "/").rpartition("/")[2].lower()


def refuse_pickle(path: Path) -> None:
    if path.suffix.lower() in _PICKLE_SUFFIXES:
        raise InputError(f"{path} is a pickle, {PICKLE_REMEDY}")
