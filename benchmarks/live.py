"""A radio's stream through `drsn classify -`: how late its lines are, and its memory. Linux only.

`python -m benchmarks.live [--seconds 30] [--rate 2.4e6] [--signals 30] [--flat-out] [--no-fit]`
"""

import argparse
import concurrent.futures
import itertools
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np

from drsn_jax._runtime.startup import start_jax
from drsn_jax.report.tables import Table
from drsn_jax.report.terminal import print_table
from drsn_jax.signals.scenes import draw_scene

SAMPLE_BYTES = 2
SCENE_SAMPLES, WRITE_SAMPLES = 2**15, 2**15
STEPS_PER_SIGMA = 8  # Of the converter, in the noise's amplitude.
PARTS = 5  # Of the stream, each with a row.


def one_round(samples_per_signal: float) -> bytes:
    """As cu8: a short scene of six emitters that are on at once, and as much noise as gives that rate of signals."""
    samples, emissions = draw_scene(jax.random.key(2027), length=SCENE_SAMPLES)
    pause = max(round(len(emissions) * samples_per_signal) - SCENE_SAMPLES, 0)
    noise = np.random.default_rng(2027).standard_normal(2 * pause, np.float32) * np.float32(0.5**0.5)
    values = np.concatenate([np.asarray(samples, np.complex64).view(np.float32), noise])
    return np.clip(values * STEPS_PER_SIGMA + 128, 0, 255).astype(np.uint8).tobytes()


def feed(process: subprocess.Popen[bytes], data: bytes, options: argparse.Namespace, began: float) -> None:
    """Write `data` round and round, each part no sooner than a radio would have it."""
    size, looped = WRITE_SAMPLES * SAMPLE_BYTES, memoryview(2 * data)
    with process.stdin as pipe:
        for sample in range(0, round(options.seconds * options.rate), WRITE_SAMPLES):
            due = began + (sample + WRITE_SAMPLES) / options.rate
            time.sleep(0 if options.flat_out else max(due - time.monotonic(), 0))
            pipe.write(looped[sample * SAMPLE_BYTES % len(data) :][:size])
            pipe.flush()


def megabytes(process: subprocess.Popen[bytes]) -> float:
    found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else np.nan


def rows(lines: np.ndarray, options: argparse.Namespace) -> Iterator[list[str]]:
    """A row for each part of the stream. A line is its signal's end, the time it was printed, and the memory then."""
    before = np.zeros(3)
    for start, stop in itertools.pairwise(np.linspace(0, options.seconds, PARTS + 1)):
        part = lines[(lines[:, 0] > start) & (lines[:, 0] <= stop)]
        (ends, printed, memory), (streamed, taken, _) = part.T, part[-1] - before
        before = part[-1]
        yield [
            f"{start:g} to {stop:g}",
            f"{len(part) / streamed:.0f}",
            f"{streamed * options.rate / taken / 1e6:.2f}",
            *("" if options.flat_out else f"{late:.2f}" for late in np.quantile(printed - ends, [0.5, 1])),
            f"{np.nanmax(memory):.0f}",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="the stream's length")
    parser.add_argument("--rate", type=float, default=2.4e6, help="samples a second")
    parser.add_argument("--signals", type=float, default=30, help="how many are sent each second")
    parser.add_argument("--flat-out", action="store_true", help="write as fast as it is read")
    options, flags = parser.parse_known_args()
    start_jax()
    data = one_round(options.rate / options.signals)
    command = [sys.executable, "-m", "drsn_jax", "classify", "-", "--sample-type=cu8", f"--sample-rate={options.rate}"]
    process = subprocess.Popen([*command, "--jsonl", *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with concurrent.futures.ThreadPoolExecutor(1) as writer, process:
        began = time.monotonic()
        writer.submit(feed, process, data, options, began)
        ends = (json.loads(line)["stop"] / options.rate for line in process.stdout)
        lines = np.array([(end, time.monotonic() - began, megabytes(process)) for end in ends])
    header = ["stream, s", "signals a second", "million samples a second", "late, s: median", "most", "memory, MB"]
    print_table(Table("From the command's start", header, list(rows(lines, options))))


if __name__ == "__main__":
    main()
