"""Timing one case in a fresh process, so that start-up and peak memory are its own."""

import concurrent.futures
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.cases import Work

_LEAST_REPEATS, _LEAST_SECONDS, _LONG_SECONDS = 3, 3.0, 15.0


class Measurement(NamedTuple):
    """`first` is imports, set-up, compilation and one call; `seconds` is the median of the calls after that."""

    first: float
    seconds: float
    megabytes: float


def measure(case: Callable[[], Work], *, is_command: bool) -> Measurement:
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure_here, case, is_command).result()


def _measure_here(case: Callable[[], Work], is_command: bool) -> Measurement:
    def timed(work: Work) -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    started = time.perf_counter()
    work = case()
    set_up, first = time.perf_counter() - started, timed(work)
    times = [first] if is_command and first > _LONG_SECONDS else []
    while not times or (times[0] < _LONG_SECONDS and (len(times) < _LEAST_REPEATS or sum(times) < _LEAST_SECONDS)):
        times.append(timed(work))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN if is_command else resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return Measurement(first + (0 if is_command else set_up), statistics.median(times), megabytes)
