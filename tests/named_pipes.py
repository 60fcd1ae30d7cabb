"""Named pipes that a thread writes to."""

import contextlib
import os
import threading


def piped(path, data):
    """Make `path` a named pipe that gives `data` once, in writes that end within samples."""

    def write():
        with contextlib.suppress(BrokenPipeError), path.open("wb", buffering=0) as pipe:
            for start in range(0, len(data), 30_001):
                pipe.write(data[start : start + 30_001])

    os.mkfifo(path)
    threading.Thread(target=write, daemon=True).start()
    return path
