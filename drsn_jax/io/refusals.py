"""Refusing, in one line, a file that is absent, too large or damaged."""

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path

from drsn_jax.errors import InputError

# What may be read into memory at once. Formats that are read in parts have no limit.
MAX_LOADED_BYTES = 2**32

_LONGEST_CAUSE = 160


def refuse_oversized(
    size_bytes: int,
    what: str,
    remedy: str = "split it, or save it as .npy or HDF5, which are read in parts",
    limit: int = MAX_LOADED_BYTES,
) -> None:
    if size_bytes > limit:
        raise InputError(
            f"{what} would take {size_bytes / 2**30:.1f} GiB of memory, and the limit is {limit / 2**30:g}; {remedy}."
        )


def existing_file(path: Path) -> Path:
    """Return `path`, or say why it is not a file with something in it."""
    if not path.is_file():
        raise InputError(f"{path} is {'a folder, not a file' if path.is_dir() else 'not there'}; check the path.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty; record or copy it again.")
    return path


@contextlib.contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Report whatever a format's library raises on a bad file as a fault of that file."""
    try:
        yield
    except (InputError, PermissionError):
        raise
    except Exception as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
            raise InputError(f"{path} is damaged, or needs more memory than is free; check it, or split it.") from error
        cause = (str(error).splitlines() or [type(error).__name__])[0][:_LONGEST_CAUSE].rstrip(".")
        raise InputError(
            f"{path} is damaged, cut off or not {kind} ({cause}); check its type, or copy it again."
        ) from error
