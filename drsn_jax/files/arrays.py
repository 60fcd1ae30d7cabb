"""Files of named arrays, and choosing the array that is meant."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from drsn_jax.errors import InputError
from drsn_jax.files.hdf5 import open_hdf5
from drsn_jax.files.matlab import open_mat
from drsn_jax.files.numpy_files import PICKLE_REMEDY, open_npy, open_npz
from drsn_jax.files.stored import Stored, existing_file

ARRAY_READERS: dict[str, Callable[[Path], dict[str, Stored]]] = {
    ".npy": open_npy,
    ".npz": open_npz,
    ".mat": open_mat,
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".he5"), open_hdf5),
}
RATE_NAMES = ("sample_rate_hz", "sample_rate", "samplerate", "samp_rate", "sampling_rate", "samples_per_second", "fs")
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
        self.arrays: Mapping[str, Stored] = ARRAY_READERS[path.suffix.lower()](path)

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

    def number(self, usual_names: Collection[str]) -> float | None:
        """The one value that the scalars and attributes of these names agree on."""
        scalars = [array for name, array in self.arrays.items() if _last_part(name) in usual_names and array.size == 1]
        values = {float(array.whole().item()) for array in scalars if array.dtype.kind in "iuf"}
        return values.pop() if len(values) == 1 else None

    @property
    def sample_rate_hz(self) -> float | None:
        """Digital RF gives it as a fraction."""
        numerator, denominator = self.number(["sample_rate_numerator"]), self.number(["sample_rate_denominator"])
        return numerator / denominator if numerator and denominator else self.number(RATE_NAMES)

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
