"""A radio's stream through `drsn classify -`: how late its lines are, and its memory. Linux only.

`python -m benchmarks.live [--seconds 30] [--busy 1] [--flat-out] [--no-fit]`
"""

import argparse
import concurrent.futures
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np

from drsn_jax._runtime.startup import start_jax
from drsn_jax.report.tables import Table
from drsn_jax.report.terminal import print_table
from drsn_jax.signals.scenes import draw_scene

RATE_HZ, SAMPLE_BYTES = 2_400_000, 2
SCENE_SAMPLES, WRITE_SAMPLES = 2**18, 2**15
STEPS_PER_SIGMA = 8  # Of the converter, in the noise's amplitude.
PARTS = 5  # Of the stream, each with a row.


def one_round(busy: float) -> bytes:
    """A crowded scene of six emitters as cu8, then noise, so that the scene fills the share `busy` of the time."""
    scene = np.asarray(draw_scene(jax.random.key(2027), length=SCENE_SAMPLES).samples, np.complex64).view(np.float32)
    quiet = np.random.default_rng(2027).standard_normal(2 * round(SCENE_SAMPLES * (1 / busy - 1)), np.float32)
    values = np.concatenate([scene, quiet * np.float32(0.5**0.5)])
    return np.clip(values * STEPS_PER_SIGMA + 128, 0, 255).astype(np.uint8).tobytes()


def feed(process: subprocess.Popen[bytes], data: bytes, seconds: float, began: float, flat_out: bool) -> None:
    """Write `data` round and round, each part no sooner than a radio would have it."""
    size, looped = WRITE_SAMPLES * SAMPLE_BYTES, memoryview(2 * data)
    with process.stdin as pipe:
        for sample in range(0, round(seconds * RATE_HZ), WRITE_SAMPLES):
            time.sleep(0 if flat_out else max(began + (sample + WRITE_SAMPLES) / RATE_HZ - time.monotonic(), 0))
            pipe.write(looped[sample * SAMPLE_BYTES % len(data) :][:size])
            pipe.flush()


def megabytes(process: subprocess.Popen[bytes]) -> float:
    found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else np.nan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="the stream's length")
    parser.add_argument("--busy", type=float, default=1, help="the share of the time that is crowded")
    parser.add_argument("--flat-out", action="store_true", help="write as fast as it is read")
    options, flags = parser.parse_known_args()
    start_jax()
    data = one_round(options.busy)
    command = ["-m", "drsn_jax", "classify", "-", "--sample-type=cu8", f"--sample-rate={RATE_HZ}", "--jsonl", *flags]
    process = subprocess.Popen([sys.executable, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with concurrent.futures.ThreadPoolExecutor(1) as writer, process:
        began = time.monotonic()
        writer.submit(feed, process, data, options.seconds, began, options.flat_out)
        lines = [
            (json.loads(x)["stop"] / RATE_HZ, time.monotonic() - began, megabytes(process)) for x in process.stdout
        ]
    rows = [
        [
            f"{ends.min():.0f} to {ends.max():.0f}",
            f"{len(ends) / np.ptp(ends):.0f}",
            f"{np.ptp(ends) * RATE_HZ / np.ptp(printed) / 1e6:.2f}",
            *("" if options.flat_out else f"{late:.2f}" for late in np.quantile(printed - ends, [0.5, 1])),
            f"{np.nanmax(memory):.0f}",
        ]
        for ends, printed, memory in map(np.transpose, np.array_split(lines, PARTS))
    ]
    header = ["stream, s", "signals a second", "million samples a second", "late, s: median", "most", "memory, MB"]
    print_table(Table("From the command's start", header, rows))


if __name__ == "__main__":
    main()
