"""The JAX settings that the command makes. The library makes none."""

import contextlib
import ctypes
import functools
import gc
import logging
import math
import os
import platform
import re
import socket
from collections.abc import Iterator, Sequence

from drsn_jax._runtime.compilation_cache import use_compilation_cache
from drsn_jax._runtime.gpu_options import WITHOUT_TUNING
from drsn_jax._runtime.threads import core_count
from drsn_jax.errors import InputError

_NARROW_CHANNELS = 16
_BIND_ADDRESS = "JAX_COORDINATOR_BIND_ADDRESS"

_log = logging.getLogger("drsn_jax")


def start_jax(*, runs_at_once: int = 1) -> None:
    """Turn on the compilation cache, and give each core a CPU device of its own if there are runs to fill them."""
    compile_quickly_for_gpus()
    import jax

    use_compilation_cache()
    _trim_after_compiling()
    cores = core_count()
    chosen = "JAX_NUM_CPU_DEVICES" in os.environ or "device_count" in os.environ.get("XLA_FLAGS", "")
    if min(runs_at_once, cores) > 1 and not chosen:
        with contextlib.suppress(RuntimeError):  # A file of --import has already computed with JAX.
            jax.config.update("jax_num_cpu_devices", min(runs_at_once, cores))


@contextlib.contextmanager
def rare_garbage_collection() -> Iterator[None]:
    """For a whole process. Importing and tracing make many objects, nearly all of which stay.

    Searching them would take 8% of the time of the imports, and another 3% for each full search, as at exit.
    """
    gc.set_threshold(10_000, 10, 50)
    yield
    gc.freeze()


def compile_quickly_for_gpus() -> None:
    """For every program, not the train step alone. The user's own flags come last, and so they win."""
    flags = " ".join(f"--{name}={str(value).lower()}" for name, value in WITHOUT_TUNING.items())
    if flags not in os.environ.get("XLA_FLAGS", ""):
        os.environ["XLA_FLAGS"] = f"{flags} {os.environ.get('XLA_FLAGS', '')}"


def join_hosts(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """The first process listens on the coordinator's address alone, or on `JAX_COORDINATOR_BIND_ADDRESS`."""
    import jax

    if not re.fullmatch(r".+:\d{1,5}", coordinator or "") or not 0 <= (process_id or 0) < (processes or math.inf):
        raise InputError("Several hosts need --coordinator HOST:PORT, and a --process-id from 0 to --processes less 1.")
    (host, port), address = str(coordinator).rsplit(":", 1), os.environ.get(_BIND_ADDRESS)
    if not process_id and not address and _is_alias_of_loopback(host):
        _log.info("Other hosts cannot reach %s, a loopback name here; set %s=ADDRESS:%s.", host, _BIND_ADDRESS, port)
    try:
        jax.distributed.initialize(coordinator, processes, process_id, coordinator_bind_address=address or coordinator)
    except ValueError as error:
        raise InputError("No cluster says how many processes there are; give --processes and --process-id.") from error


def _is_alias_of_loopback(host: str) -> bool:
    """Debian and others map a host's own name to 127.0.1.1."""
    try:
        return not re.match(r"localhost$|127\.", host) and socket.gethostbyname(host).startswith("127.")
    except (OSError, UnicodeError):
        return False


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
