"""A hash of a run's input files, so that it never resumes on data that have changed."""

import hashlib
from pathlib import Path

from drsn_jax.datasets.labelled_recordings import data_files
from drsn_jax.io.formats import source_files
from drsn_jax.io.refusals import existing_file

DIGITS = 16

_BLOCK_BYTES, _MOST_BLOCKS = 2**16, 1024


def fingerprint(path: Path) -> str:
    """Hash a file or a folder. Files of up to 64 MiB are read whole, and larger ones in evenly spaced blocks."""
    digest = hashlib.sha256()
    named = data_files(path) if path.is_dir() else [path]
    for file in sorted({part for each in named for part in source_files(each)}):
        size = existing_file(file).stat().st_size
        digest.update(f"{file.relative_to(path) if path.is_dir() else file.suffix} {size}".encode(errors="replace"))
        with file.open("rb") as content:
            for offset in [*range(0, size, max(size // _MOST_BLOCKS, _BLOCK_BYTES)), max(size - _BLOCK_BYTES, 0)]:
                content.seek(offset)
                digest.update(content.read(_BLOCK_BYTES))
    return digest.hexdigest()[:DIGITS]
