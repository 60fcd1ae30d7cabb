"""Samples with no header: little-endian, with I and Q interleaved where complex."""

import re
from pathlib import Path

import numpy as np
import webencodings

from drsn_jax.errors import InputError, look_up
from drsn_jax.io.interleaved import Encoding, InterleavedFile
from drsn_jax.io.recording import Hints, Recording

_NUMBERS = {"u8": "u1", "s8": "i1", "u16": "<u2", "s16": "<i2", "s32": "<i4", "f32": "<f4", "f64": "<f8"}
_ENCODINGS = {
    prefix + name: Encoding(np.dtype(code), is_complex=bool(prefix), symmetric=True)
    for prefix in ("c", "")
    for name, code in _NUMBERS.items()
}
_PORTAPACK_SUFFIXES = {".c8": "cs8", ".c16": "cs16"}
RAW_SUFFIXES = {
    **{f".c{name}": f"c{name}" for name in _NUMBERS},
    **{".cfile": "cf32", ".fc32": "cf32", ".sc16": "cs16", ".sc8": "cs8"},  # GNU Radio and UHD.
    # Universal Radio Hacker counts the bits of I and Q together.
    **{".complex": "cf32", ".complex16s": "cs8", ".complex16u": "cu8", ".complex32s": "cs16", ".complex32u": "cu16"},
    **_PORTAPACK_SUFFIXES,
}

_HEAD_BYTES, _FEWEST_TEXT_BYTES = 4096, 12
_MOST_UNDECODABLE = 0.1  # Text in a legacy encoding has about this share of accented letters.
_MARKUP = re.compile(r"\s*<(!doctype|html|head|body|script|\?xml|!--)", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
_SIGNATURES = {
    (b"RIFF", b"RF64"): "a WAV file; rename it to end in .wav",
    (b"\x93NUMPY",): "a NumPy file; rename it to end in .npy",
    (b"\x89HDF",): "an HDF5 file; rename it to end in .h5",
    (b"MATLAB",): "a MAT file; rename it to end in .mat",
    (b"PK\x03\x04",): "a zip archive; unpack it, or rename it to end in .npz if NumPy wrote it",
    (b"\x1f\x8b\x08\x00", b"\x1f\x8b\x08\x08", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "a compressed file; unpack it",
    (b"fLaC", b"OggS"): "compressed audio; convert it to WAV",
    (b"%PDF-", b"\x89PNG\r\n", b"\xff\xd8\xff\xe0\x00\x10JFIF"): "a document or a picture; get the samples themselves",
}
_PORTAPACK_SETTING = re.compile(r'\b(sample_rate|center_frequency) *= *"?(\d{1,12})(?![\w.,])')


def raw_encoding(sample_type: str) -> Encoding:
    """The encoding that a name such as `cu8` or `f32` stands for."""
    return look_up(_ENCODINGS, sample_type.lower(), "sample type")


def read_raw(path: Path, hints: Hints) -> Recording:
    refuse_other_formats(_head(path), path)
    sample_type = hints.sample_type or RAW_SUFFIXES.get(path.suffix.lower())
    if sample_type is None:
        raise InputError(
            f"{path} does not say its sample type; if it is raw, pass `sample_type` cu8, cs8, cs16 or cf32."
        )
    samples = InterleavedFile(path, raw_encoding(sample_type), [range(path.stat().st_size)])
    if not (notes := portapack_notes(path)):
        return samples.recording(path, f"raw {sample_type}")
    settings = {name: float(value) for name, value in _PORTAPACK_SETTING.findall(_text(_head(notes)).lower())}
    return samples.recording(
        path,
        f"raw {sample_type}, described by {notes.name}",
        sample_rate_hz=settings.get("sample_rate") or None,
        centre_frequency_hz=settings.get("center_frequency") or None,
    )


def portapack_notes(path: Path) -> Path | None:
    """The `.TXT` beside a `.C8` or `.C16`, in which PortaPack gives the rate and the centre frequency."""
    return _sibling(path, ".txt") if path.suffix.lower() in _PORTAPACK_SUFFIXES else None


def is_portapack_notes(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and any(_sibling(path, suffix) for suffix in _PORTAPACK_SUFFIXES)


def _sibling(path: Path, suffix: str) -> Path | None:
    return next(filter(Path.is_file, map(path.with_suffix, (suffix.upper(), suffix))), None)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _text(head: bytes) -> str:
    return webencodings.decode(head, "utf-8")[0]


def _is_text(head: bytes) -> bool:
    """True for a web page in any encoding, or for words in UTF-8 or UTF-16 with no control characters among them."""
    text = _text(head[:_HEAD_BYTES])
    is_decodable = text.count("\N{REPLACEMENT CHARACTER}") < _MOST_UNDECODABLE * len(text)
    has_words = re.search(r'[ \n]|^(<\w|\{")', text) and len(head) >= _FEWEST_TEXT_BYTES
    return bool(_MARKUP.match(text) or (is_decodable and has_words and not _CONTROL.search(text)))


def refuse_other_formats(head: bytes, name: str | Path) -> None:
    """Any bytes would pass for samples, so refuse a file or a stream whose first bytes are plainly something else."""
    kind = next((kind for signatures, kind in _SIGNATURES.items() if head.startswith(signatures)), None)
    if not kind and _is_text(head):
        kind = "text, such as a web page; download it again, or rename it to end in .csv if it is a table"
    if kind:
        raise InputError(f"{name} does not start like raw samples, but like {kind}.")
