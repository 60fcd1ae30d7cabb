"""Raw samples from standard input or a named pipe, as a recording that is read once, from its start."""

import contextlib
import dataclasses
import logging
import math
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.io.raw import RAW_SUFFIXES, raw_encoding, refuse_other_formats
from drsn_jax.io.recording import Block, Recording

STANDARD_INPUT = Path("-")
BUFFER_BYTES = 2**26  # Fourteen seconds of an RTL-SDR's 2.4 million samples a second.

_ENDLESS = 2**62
_READ_BYTES, _HEAD_BYTES = 2**20, 4096
_BLOCK_SECONDS, _BLOCK_SAMPLES = 0.05, 2**16  # A block is no longer than either, because it must be whole to be used.
_LATE_SECONDS, _CAUGHT_UP_SECONDS = 2.0, 0.5
_POLL_SECONDS = 0.1
_GRACE_SECONDS = 3.0  # After an interruption, for what is still in the buffer.
_log = logging.getLogger("drsn_jax")


def is_live(path: Path) -> bool:
    return path == STANDARD_INPUT or path.is_fifo() or path.is_char_device()


class Pipe:
    """Reads ahead in a thread of its own, so that a radio need not wait while a block is analysed.

    Nothing is dropped here: when the buffer is full, the writer has to wait.

    Attributes:
        received: The bytes read so far.
        is_interrupted: Whether the user ended it.
        was_full: Whether the writer has had to wait since this was last cleared.
    """

    def __init__(self, path: Path) -> None:
        self._descriptor = os.dup(0) if path == STANDARD_INPUT else os.open(path, os.O_RDONLY)
        if os.isatty(self._descriptor):
            os.close(self._descriptor)
            raise InputError("The input is a terminal; pipe samples in, or name a file.")
        # Linux's own 64 KiB would fill while the thread waits for Python's lock.
        with contextlib.suppress(ImportError, AttributeError, OSError):
            import fcntl

            fcntl.fcntl(self._descriptor, fcntl.F_SETPIPE_SZ, _READ_BYTES)
        self.received, self._buffer, self._changed = 0, bytearray(), threading.Condition()
        self.is_interrupted, self._has_ended, self._began = False, False, 0.0
        self.was_full = False
        self._error: OSError | None = None
        threading.Thread(target=self._fill, daemon=True).start()

    def end(self) -> None:
        """Read no more; what has arrived is still handed out."""
        self._has_ended = True

    def interrupt(self) -> None:
        """End it for a user who is waiting. This takes no lock, so a signal handler may call it."""
        self.is_interrupted = self._has_ended = True

    @property
    def _is_full(self) -> bool:
        return len(self._buffer) >= BUFFER_BYTES

    @property
    def seconds_open(self) -> float:
        """Since the first byte came."""
        return time.monotonic() - self._began

    def take(self, start: int, stop: int) -> bytearray:
        """Wait for the bytes in `[start, stop)`, or as many as there will be. Those before `start` are let go."""
        with self._changed:
            while True:
                if (spent := start - (self.received - len(self._buffer))) < 0:
                    raise InputError("A pipe can be read only once, from its start; save the samples to a file.")
                del self._buffer[:spent]
                self._changed.notify_all()
                if self._error:
                    raise self._error
                if self.received >= stop or self._has_ended:
                    return self._buffer[: stop - start]
                self._changed.wait(_POLL_SECONDS)

    def _fill(self) -> None:
        try:
            while chunk := os.read(self._descriptor, _READ_BYTES):
                with self._changed:
                    if self._has_ended:
                        return
                    self._began = self._began or time.monotonic()
                    self._buffer += chunk
                    self.received += len(chunk)
                    self._changed.notify_all()
                    while self._is_full and not self._has_ended:
                        self.was_full = True
                        self._changed.wait(_POLL_SECONDS)
        except OSError as error:
            self._error = error
        finally:
            self.end()
            os.close(self._descriptor)


@dataclasses.dataclass(frozen=True, kw_only=True)
class LiveRecording(Recording):
    """A recording whose end is not known until it comes. `select` works on it, and only `blocks` reads it."""

    pipe: Pipe
    frame_bytes: int

    def blocks(self) -> Iterator[Block]:
        size = max(_BLOCK_SAMPLES // self.decimation, 1)
        size = min(size, math.ceil(_BLOCK_SECONDS * self.sample_rate_hz)) if self.sample_rate_hz else size
        watch = _LagWatch(self.pipe, self.file_rate_hz and self.file_rate_hz * self.frame_bytes)
        deadline = math.inf
        for start in range(0, self.length, size):
            block = self.read(start, start + size)
            received = self.pipe.received // self.frame_bytes
            block = block[:, : max(math.ceil((received - self.first_sample) / self.decimation) - start, 0)]
            if not block.size and not start:
                raise InputError(f"{self.name} ended with no samples to read; check the program that writes to it.")
            if not block.size:
                break
            if time.monotonic() > deadline:
                _log.warning("The last %s samples that came were not analysed.", f"{received - self.in_file(start):,}")
                break
            deadline = min(deadline, time.monotonic() + _GRACE_SECONDS) if self.pipe.is_interrupted else deadline
            watch.check(self.in_file(start + size) * self.frame_bytes)
            yield block
        self.pipe.end()

    def __str__(self) -> str:
        return super().__str__().replace(f" of {self.length:,} samples", "")


def open_live(
    path: Path,
    *,
    sample_type: str | None = None,
    sample_rate_hz: float | None = None,
    centre_frequency_hz: float | None = None,
) -> LiveRecording:
    """Start reading `path`, which is a named pipe or `-` for standard input."""
    name = "standard input" if path == STANDARD_INPUT else str(path)
    if not (sample_type := sample_type or RAW_SUFFIXES.get(path.suffix.lower())):
        raise InputError("A pipe carries raw samples and does not say their type; pass `sample_type`, such as cu8.")
    encoding = raw_encoding(sample_type)
    pipe, size = Pipe(path), encoding.frame_bytes

    def fetch(start: int, stop: int) -> np.ndarray:
        """Zeros follow the last sample, as a band's filter needs; `blocks` cuts them off."""
        data = pipe.take(start * size, stop * size)
        if not start and data:
            refuse_other_formats(bytes(data[:_HEAD_BYTES]), name)
        samples = encoding.decode(data[: len(data) // size * size])
        return np.pad(samples, ((0, 0), (0, stop - start - samples.shape[1])))

    return LiveRecording(
        name,
        f"raw {sample_type}",
        fetch,
        1,
        _ENDLESS,
        encoding.is_complex,
        sample_rate_hz,
        centre_frequency_hz,
        pipe=pipe,
        frame_bytes=size,
    )


class _LagWatch:
    """Says when the analysis falls behind the clock, and when that makes the writer wait."""

    def __init__(self, pipe: Pipe, bytes_per_second: float | None) -> None:
        self._pipe, self._rate = pipe, bytes_per_second
        self._reported_lag, self._has_reported_full = 0.0, False

    def check(self, bytes_done: int) -> None:
        pipe, rate = self._pipe, self._rate
        # A file that is piped in fills the buffer at once, yet is ahead of the clock.
        was_full, pipe.was_full = pipe.was_full, False
        if was_full and not self._has_reported_full and (not rate or pipe.received / rate < pipe.seconds_open):
            self._has_reported_full = True
            _log.warning("The input's buffer is full, so its writer has to wait. A radio loses samples meanwhile.")
        lag = min(pipe.seconds_open, pipe.received / rate) - bytes_done / rate if rate else 0
        if lag > max(_LATE_SECONDS, 2 * self._reported_lag):
            self._reported_lag = lag
            _log.warning("%.1f s behind the input. If this grows, lower the sample rate or pass `fit=False`.", lag)
        elif self._reported_lag and lag < _CAUGHT_UP_SECONDS:
            self._reported_lag, self._has_reported_full = 0.0, False
            _log.warning("Caught up with the input.")
