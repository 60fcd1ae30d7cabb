"""Keeping a CPU's cores busy with independent pieces of work. JAX and NumPy release Python's lock while they run."""

import concurrent.futures
import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8  # Each holds a piece in memory.


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def with_jax_settings(function: Callable[[Item], Result]) -> Callable[[Item], Result]:
    """`function` under the caller's settings, which JAX keeps for each thread."""
    import jax

    settings = [jax.enable_x64, jax.default_device, jax.default_matmul_precision, jax.threefry_partitionable]
    values = [setting.value for setting in settings]

    def call(item: Item) -> Result:
        with contextlib.ExitStack() as stack:
            for setting, value in zip(settings, values, strict=True):
                stack.enter_context(setting(value))
            return function(item)

    return call


def map_in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order. After an error or an interrupt, what has not started is dropped."""
    pool = concurrent.futures.ThreadPoolExecutor(min(core_count(), _MOST_THREADS))
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)


def start_compiling(jitted: Any, *arguments: Any) -> Callable[[], object]:
    """Compile on another core, and return the function that waits for it. An error is left for the call to raise.

    Beside the drawing of data, the train step's compilation hides a third of the work before the first epoch.
    """
    pool = concurrent.futures.ThreadPoolExecutor(1)
    compiled = pool.submit(with_jax_settings(lambda given: jitted.lower(*given).compile()), arguments)
    pool.shutdown(wait=False)
    return compiled.exception
