"""Samples with no header, little-endian, with I and Q interleaved where complex."""

from pathlib import Path

import numpy as np

from drsn_jax.errors import InputError, look_up
from drsn_jax.io.recording import Hints, Recording

_NUMBERS = {"u8": "u1", "s8": "i1", "u16": "<u2", "s16": "<i2", "s32": "<i4", "f32": "<f4", "f64": "<f8"}
SAMPLE_TYPES = {prefix + name: np.dtype(code) for prefix in ("c", "") for name, code in _NUMBERS.items()}
RAW_SUFFIXES = {f".{name}": name for name in SAMPLE_TYPES if name.startswith("c")} | {
    ".cfile": "cf32",
    ".fc32": "cf32",
    ".sc16": "cs16",
    ".sc8": "cs8",
}

_SIGNATURES = {
    (b"RIFF", b"RF64"): "a WAV file; rename it to end in .wav",
    (b"\x93NUMPY",): "a NumPy file; rename it to end in .npy",
    (b"\x89HDF",): "an HDF5 file; rename it to end in .h5",
    (b"MATLAB",): "a MAT file; rename it to end in .mat",
    (b"PK\x03\x04",): "a zip archive; unpack it, or rename it to end in .npz if NumPy wrote it",
    (b"\x1f\x8b\x08\x00", b"\x1f\x8b\x08\x08", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "a compressed file; unpack it",
    (b"fLaC", b"OggS"): "compressed audio; convert it to WAV",
}


def read_raw(path: Path, hints: Hints) -> Recording:
    """Integers are scaled to [-1, 1]. A last sample that is cut short is dropped."""
    with path.open("rb") as file:
        head = file.read(8)
    for signatures, kind in _SIGNATURES.items():
        if head.startswith(signatures):
            raise InputError(f"{path} does not start like raw samples, but like {kind}.")
    sample_type = hints.sample_type or RAW_SUFFIXES.get(path.suffix.lower())
    if sample_type is None:
        raise InputError(
            f"{path} does not say its sample type; if it is raw, pass --sample-type cu8, cs8, cs16 or cf32."
        )
    number = look_up(SAMPLE_TYPES, sample_type.lower(), "sample type")
    parts = 2 if sample_type.lower().startswith("c") else 1

    def fetch(start: int, stop: int) -> np.ndarray:
        stored = np.fromfile(path, number, (stop - start) * parts, offset=start * parts * number.itemsize)
        if number.kind == "u":
            values = np.subtract(stored, np.iinfo(number).max / 2, dtype=np.float32)
            values /= np.iinfo(number).max / 2
        elif number.kind == "i":
            values = np.multiply(stored, -1 / np.iinfo(number).min, dtype=np.float32)
        else:
            values = stored.astype(np.float32, copy=False)
        return (values.view(np.complex64) if parts == 2 else values)[None]

    return Recording(
        str(path), f"raw {sample_type}", fetch, 1, path.stat().st_size // (parts * number.itemsize), parts == 2
    )
