"""Keeping compiled programs on disk, so that a command compiles only on its first run."""

import contextlib
import functools
import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

_DAMAGED = re.compile(r"Error reading persistent compilation cache entry for '([\w.-]+)'")


def use_compilation_cache() -> None:
    """In the folder that the user gave JAX, or else in a private one."""
    import jax

    if jax.config.jax_compilation_cache_dir is None and (folder := _private_folder()):  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if getattr(warnings.showwarning, "func", None) is not _drop_damaged:
        warnings.showwarning = functools.partial(_drop_damaged, warnings.showwarning)
    warnings.filterwarnings("always", _DAMAGED.pattern)


def _drop_damaged(show: Callable[..., None], message: Warning | str, *details: Any, **keywords: Any) -> None:
    """JAX warns of an entry that is cut off, compiles it again, and stores the result only if the entry has gone.

    The warning names the program, not the file, so all of that program's entries go.
    """
    import jax

    if damaged := _DAMAGED.match(str(message)):
        with contextlib.suppress(OSError):
            for entry in Path(jax.config.jax_compilation_cache_dir).glob(f"{damaged[1]}-*-cache"):  # type: ignore[attr-defined]
                entry.unlink(missing_ok=True)
            return
    show(message, *details, **keywords)


def _private_folder() -> Path | None:
    """Cached programs are executed, so the folder must be the user's alone."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "drsn-jax"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return None
    status = folder.stat()
    return folder if os.name == "nt" or (status.st_uid == os.getuid() and not status.st_mode & 0o022) else None
