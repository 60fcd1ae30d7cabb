"""One pass over a recording's blocks. They are cut again into fixed segments, so their own size changes nothing."""

import concurrent.futures
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from drsn_jax._runtime.threads import core_count
from drsn_jax.detection.search import Search, search
from drsn_jax.detection.settings import DetectorSettings
from drsn_jax.detection.tracking import LONGEST_HELD, Found, Tracker
from drsn_jax.errors import InputError
from drsn_jax.io.recording import Block, Recording

SEGMENT_SAMPLES = 2**18
OVERLAP = 2**14  # On each side of a segment, so that a pulse on a boundary is seen whole.
SHORTEST_RECORDING = 128
MAX_CHANNELS = 64

_MOST_THREADS = 8  # Each holds a segment and its spectrograms.


class _Segment(NamedTuple):
    """`block` begins at `first`. Of it, `[start, stop)` is the segment's own, and the rest is overlap."""

    block: Block
    first: int
    start: int
    stop: int
    is_last: bool


_Searched = tuple[_Segment, list[Search]]


def find_signals(
    recording: Recording,
    settings: DetectorSettings,
    on_progress: Callable[[int], None],
    on_block: Callable[[Block], None] = lambda block: None,
    *,
    or_whole: bool = False,
) -> Iterator[list[tuple[int, Found]]]:
    """After each segment, the signals that have ended, each with its channel.

    With `or_whole`, a channel in which nothing stood out gives its last samples as one signal of infinite power. A
    signal that fills the time and the band has no floor to stand out from, and only a model can vouch for it.
    """
    if recording.channels > MAX_CHANNELS:
        raise InputError(
            f"{recording.name} has {recording.channels} channels; if its rows are cut pulses, pass `pulses`."
        )
    longest_held = max(LONGEST_HELD // recording.channels, 2 * SEGMENT_SAMPLES)
    trackers = [Tracker(recording.is_complex, longest_held) for _ in range(recording.channels)]
    silent = set(range(recording.channels))
    for (block, first, start, stop, is_last), searches in _searched(recording, settings, on_block):
        found = [
            (channel, each)
            for channel, tracker in enumerate(trackers)
            for each in tracker.add(searches[channel], block[channel], first, start, stop, is_last)
        ]
        silent -= {channel for channel, _ in found}
        on_progress(stop - start)
        yield found + [(channel, trackers[channel].whole()) for channel in sorted(silent) if is_last and or_whole]


def _segments(blocks: Iterable[Block], name: str, on_block: Callable[[Block], None]) -> Iterator[_Segment]:
    """Segments of one size, whatever the blocks' own."""
    parts: list[Block] = []
    first = start = held = 0
    for block in blocks:
        on_block(block)
        parts.append(block)
        held += block.shape[1]
        # A short rest would show too little of the floor, so it goes with the segment before it.
        while first + held >= start + SEGMENT_SAMPLES + 2 * OVERLAP:
            stop, size = start + SEGMENT_SAMPLES, start + SEGMENT_SAMPLES + OVERLAP - first
            yield _Segment(_taken(parts, size), first, start, stop, is_last=False)
            parts = _without_first(parts, size - 2 * OVERLAP)
            first, start, held = stop - OVERLAP, stop, held - (size - 2 * OVERLAP)
    if first + held < SHORTEST_RECORDING:
        raise InputError(f"{name} has {held} samples; finding signals takes {SHORTEST_RECORDING} or more.")
    yield _Segment(_taken(parts, held), first, start, first + held, is_last=True)


def _taken(parts: list[Block], stop: int) -> Block:
    """A copy, so that a segment does not keep a far larger block alive."""
    ends = np.cumsum([part.shape[1] for part in parts]).tolist()
    return np.hstack(
        [
            part[:, : stop - end + part.shape[1]]
            for part, end in zip(parts, ends, strict=True)
            if end - part.shape[1] < stop
        ]
    )


def _without_first(parts: list[Block], count: int) -> list[Block]:
    while count >= parts[0].shape[1]:
        count -= parts.pop(0).shape[1]
    return [parts[0][:, count:], *parts[1:]]


def _searched(
    recording: Recording, settings: DetectorSettings, on_block: Callable[[Block], None]
) -> Iterator[_Searched]:
    """In order. A thread reads ahead, so a finished segment never waits for the next block of a slow stream."""
    threads = min(core_count(), _MOST_THREADS)
    pool = concurrent.futures.ThreadPoolExecutor(threads)
    ahead: queue.SimpleQueue[concurrent.futures.Future[_Searched]] = queue.SimpleQueue()
    room, is_over = threading.Semaphore(max(2 * threads // recording.channels, 2)), threading.Event()

    def searched(segment: _Segment) -> _Searched:
        return segment, [search(row, recording.passband, settings) for row in segment.block]

    def read_ahead() -> None:
        try:
            for segment in _segments(recording.blocks(), recording.name, on_block):
                room.acquire()
                if is_over.is_set():
                    return
                ahead.put(pool.submit(searched, segment))
        except BaseException as error:  # noqa: BLE001  (it is raised again in the caller's thread)
            failed: concurrent.futures.Future[_Searched] = concurrent.futures.Future()
            failed.set_exception(error)
            ahead.put(failed)

    threading.Thread(target=read_ahead, daemon=True).start()
    try:
        while not (result := ahead.get().result())[0].is_last:
            room.release()
            yield result
        yield result
    finally:
        is_over.set()
        room.release()
        pool.shutdown(cancel_futures=True)
