"""The JAX settings that the command makes. The library makes none."""

import contextlib
import ctypes
import functools
import math
import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path

from drsn_jax._runtime.gpu_options import WITHOUT_TUNING
from drsn_jax._runtime.threads import core_count
from drsn_jax.errors import InputError

_NARROW_CHANNELS = 16


def start_jax(*, runs_at_once: int = 1) -> None:
    """Turn on the compilation cache, and give each core a CPU device of its own if there are runs to fill them."""
    compile_quickly_for_gpus()
    import jax

    if jax.config.jax_compilation_cache_dir is None and (folder := _private_cache()):  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    _trim_after_compiling()
    cores = core_count()
    chosen = "JAX_NUM_CPU_DEVICES" in os.environ or "device_count" in os.environ.get("XLA_FLAGS", "")
    if min(runs_at_once, cores) > 1 and not chosen:
        with contextlib.suppress(RuntimeError):  # A file of --import has already computed with JAX.
            jax.config.update("jax_num_cpu_devices", min(runs_at_once, cores))


def compile_quickly_for_gpus() -> None:
    """For every program, not the train step alone. The user's own flags come last, and so they win."""
    flags = " ".join(f"--{name}={str(value).lower()}" for name, value in WITHOUT_TUNING.items())
    if flags not in os.environ.get("XLA_FLAGS", ""):
        os.environ["XLA_FLAGS"] = f"{flags} {os.environ.get('XLA_FLAGS', '')}"


def join_hosts(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """The first process listens on the coordinator's address alone, not on every interface."""
    import jax

    if not re.fullmatch(r".+:\d{1,5}", coordinator or "") or not 0 <= (process_id or 0) < (processes or math.inf):
        raise InputError("Several hosts need --coordinator HOST:PORT, and a --process-id from 0 to --processes less 1.")
    try:
        jax.distributed.initialize(coordinator, processes, process_id, coordinator_bind_address=coordinator)
    except ValueError as error:
        raise InputError("No cluster says how many processes there are; give --processes and --process-id.") from error


def suit_threads_to(stages: Sequence[int]) -> None:
    """Give a narrow network one CPU thread. This must come before JAX's first computation.

    Its step is a thousand operations of microseconds each. Passing them between cores sometimes gains a fifth, and
    sometimes doubles the time.
    """
    if stages and max(stages) <= _NARROW_CHANNELS:
        os.environ.setdefault("PJRT_NPROC", "1")


@functools.cache
def _trim_after_compiling() -> None:
    """glibc would keep what the compiler's threads have freed, which is a third of a training run's memory."""
    import jax

    def trim(event: str, duration_secs: float, **details: str | int) -> None:
        if event.endswith("backend_compile_duration") and duration_secs > 0.5 and platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)

    jax.monitoring.register_event_duration_secs_listener(trim)


def _private_cache() -> Path | None:
    """Cached programs are executed, so the folder must be the user's alone."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "drsn-jax"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return None
    status = folder.stat()
    return folder if os.name == "nt" or (status.st_uid == os.getuid() and not status.st_mode & 0o022) else None
