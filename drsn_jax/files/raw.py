"""Samples with no header, little-endian, with I and Q interleaved where complex."""

from pathlib import Path

import numpy as np

from drsn_jax.errors import InputError, look_up
from drsn_jax.files.recording import Hints, Recording

_NUMBERS = {"u8": "u1", "s8": "i1", "u16": "<u2", "s16": "<i2", "s32": "<i4", "f32": "<f4", "f64": "<f8"}
SAMPLE_TYPES = {prefix + name: np.dtype(code) for prefix in ("c", "") for name, code in _NUMBERS.items()}
RAW_SUFFIXES = {f".{name}": name for name in SAMPLE_TYPES if name.startswith("c")} | {
    ".cfile": "cf32",
    ".fc32": "cf32",
    ".sc16": "cs16",
    ".sc8": "cs8",
}

_SIGNATURES = {
    b"RIFF": ".wav",
    b"RF64": ".wav",
    b"\x1f\x8b\x08\x00": ".gz",
    b"\x1f\x8b\x08\x08": ".gz",
    b"\xfd7zXZ": ".xz",
    b"fLaC": ".flac",
    b"\x93NUMPY": ".npy",
    b"\x89HDF": ".h5",
    b"MATLAB": ".mat",
    b"PK\x03\x04": ".npz",
}


def read_raw(path: Path, hints: Hints) -> Recording:
    """Integers are scaled to [-1, 1]. A last sample that is cut short is dropped."""
    with path.open("rb") as file:
        head = file.read(8)
    for signature, suffix in _SIGNATURES.items():
        if head.startswith(signature):
            raise InputError(
                f"{path} starts like a {suffix} file, not like raw samples; unpack it, or rename it to end in {suffix}."
            )
    sample_type = hints.sample_type or RAW_SUFFIXES.get(path.suffix.lower())
    if sample_type is None:
        raise InputError(
            f"{path} does not say its sample type; if it is raw, pass --sample-type cu8, cs8, cs16 or cf32."
        )
    number = look_up(SAMPLE_TYPES, sample_type.lower(), "sample type")
    parts = 2 if sample_type.lower().startswith("c") else 1

    def fetch(start: int, stop: int) -> np.ndarray:
        stored = np.fromfile(path, number, (stop - start) * parts, offset=start * parts * number.itemsize)
        with np.errstate(over="ignore", invalid="ignore"):  # What is not finite is reported later.
            values = stored.astype(np.float32, copy=False)
        if number.kind == "u":
            values -= np.iinfo(number).max / 2
            values /= np.iinfo(number).max / 2
        elif number.kind == "i":
            values /= -np.iinfo(number).min
        return (values.view(np.complex64) if parts == 2 else values)[None]

    return Recording(
        str(path), f"raw {sample_type}", fetch, 1, path.stat().st_size // (parts * number.itemsize), parts == 2
    )
