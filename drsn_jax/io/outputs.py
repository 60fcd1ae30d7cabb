"""Writing files whole or not at all."""

import contextlib
import csv
import errno
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from drsn_jax.errors import InputError

_DRAFT_PREFIX = ".partial-"


def refuse_existing(*paths: Path | None, overwrite: bool = False) -> None:
    """Stop before any work is done if an output is already there."""
    places = [path.resolve() for path in filter(None, paths)]
    for path in filter(None, paths):
        if places.count(path.resolve()) > 1:
            raise InputError(f"Two outputs are both named {path}; give each its own name.")
        if path.exists() and (path.is_dir() or not overwrite):
            remedy = "" if path.is_dir() else ", or pass `overwrite=True`"
            raise InputError(f"{path} already exists; choose another name{remedy}.")


def refuse_input(sources: Sequence[Path], *paths: Path | None) -> None:
    """Refuse an output that is one of the inputs, even where overwriting is allowed."""
    for path in filter(None, paths):
        if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
            raise InputError(f"{path} is the input, which is never changed; choose another name.")


@contextlib.contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which takes the name `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=_DRAFT_PREFIX) as scratch:
            draft = Path(scratch) / path.name
            yield draft
            for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
                with file.open("rb+") as handle:
                    os.fsync(handle.fileno())  # Or a power cut could leave the new name on an empty file.
            draft.replace(path)
    except OSError as error:
        if error.filename and _DRAFT_PREFIX not in str(error.filename):
            raise
        # A failed write names no file, or the scratch one.
        raise OSError(error.errno or errno.EIO, error.strerror or str(error), str(path)) from error


def discard_drafts(folder: Path) -> None:
    """Remove what a killed process left half written. Nobody else may be writing to `folder`."""
    for draft in folder.glob(f"{_DRAFT_PREFIX}*"):
        shutil.rmtree(draft)


def write_text(path: Path, text: str) -> None:
    with written_whole(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2) + "\n")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with written_whole(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(kept_as_text, header))
        writer.writerows(map(kept_as_text, row) for row in rows)


def kept_as_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    runs = isinstance(cell, str) and cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r", "\n"))
    return f"'{cell}" if runs else cell
