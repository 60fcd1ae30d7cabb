"""Telling changed data from the data that a run started on."""

import hashlib
from pathlib import Path

from drsn_jax.datasets.labelled_recordings import data_files
from drsn_jax.io.formats import source_files
from drsn_jax.io.refusals import existing_file

_PIECE_BYTES, _MOST_PIECES = 2**16, 1024


def fingerprint(path: Path) -> str:
    """Of a file or a folder: files of up to 64 MiB count whole, and larger ones by pieces from all over them."""
    digest = hashlib.sha256()
    named = data_files(path) if path.is_dir() else [path]
    for file in sorted({part for each in named for part in source_files(each)}):
        size = existing_file(file).stat().st_size
        digest.update(f"{file.relative_to(path) if path.is_dir() else file.suffix} {size}".encode(errors="replace"))
        with file.open("rb") as content:
            for offset in [*range(0, size, max(size // _MOST_PIECES, _PIECE_BYTES)), max(size - _PIECE_BYTES, 0)]:
                content.seek(offset)
                digest.update(content.read(_PIECE_BYTES))
    return digest.hexdigest()[:16]
