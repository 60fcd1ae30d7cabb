"""Weak pulses found, false alarms in noise, and the detector's speed: `python -m benchmarks.detection [PART ...]`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np

import drsn_jax as drsn
from drsn_jax.datasets.generated_recording import generate_recording
from drsn_jax.report.tables import Table, percent
from drsn_jax.report.terminal import print_table
from drsn_jax.signals.noise import PAPER_NOISES, stationary_noise

SNR_DB = (-9, -6, -3, 0, 3)
COUNT_BY_LENGTH = {128: 30, 512: 30, 2048: 15}  # Of each class.
NOISE_BLOCKS, NOISE_SAMPLES = 5, 2**22
SIZES = ((10**7, 10), (10**8, 10), (10**7, 100), (10**7, 1000))  # Samples, and pulses among them.

# A process of its own, so that its peak memory is the detector's. `getrusage` would count the parent's too.
_TIMED = """
import re, sys, time
import drsn_jax as drsn
detect, recording = drsn.detect, drsn.read_recording(sys.argv[1])
start = time.perf_counter()
found, seconds = len(detect(recording)), time.perf_counter() - start
print(found, seconds, int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1e3)
"""


def share_found(noise: str, length: int, snr_db: float) -> float:
    """A pulse counts if a detection covers half of it, and is at most three times as long."""
    family = drsn.RadarPulses(duration_s=length / 512e6)
    made = generate_recording(
        jax.random.key(2027), family, count=COUNT_BY_LENGTH[length], noise=noise, snr_db=snr_db, interval=8 * length
    )
    found = np.array([(each.start, each.stop) for each in drsn.detect(drsn.Recording.of(made.samples))]).reshape(
        -1, 1, 2
    )
    truth = np.array([each[:2] for each in made.annotations])
    shared = np.minimum(found[..., 1], truth[:, 1]) - np.maximum(found[..., 0], truth[:, 0])
    return float(np.mean(((shared >= length / 2) & (np.diff(found)[..., 0] <= 3 * length)).any(axis=0)))


def false_per_million(noise: str, kind: str) -> float:
    draw = jax.jit(lambda key: stationary_noise(key, np.zeros(NOISE_SAMPLES, kind), noise))
    keys = jax.random.split(jax.random.key(2027), NOISE_BLOCKS)
    return (
        sum(len(drsn.detect(drsn.Recording.of(np.asarray(draw(key))))) for key in keys)
        / NOISE_BLOCKS
        / NOISE_SAMPLES
        * 1e6
    )


def speed_row(samples: int, pulses: int) -> list[str]:
    """Chirps of 2,000 samples at 17 dB on random carriers, in an eight-bit file."""
    rng, size = np.random.default_rng(2027), samples // pulses
    noise, sweep = rng.normal(0, 5, 2 * size).astype(np.float32), np.arange(-1000, 1000) ** 2 / 40_000
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder) / "sparse.cs8").open("wb") as file:
            for carrier in rng.uniform(-0.4, 0.4, pulses):
                x = (noise * rng.choice(np.float32([-1, 1]), len(noise))).view(np.complex64)
                x[size // 2 :][:2000] += 50 * np.exp(2j * np.pi * (carrier * np.arange(2000) + sweep))
                file.write(np.round(x.view(np.float32)).astype(np.int8))
        found, seconds, peak = map(float, subprocess.check_output([sys.executable, "-c", _TIMED, path]).split())
    return [
        f"{samples:,}",
        str(pulses),
        f"{found:.0f}",
        f"{seconds:.2f}",
        f"{samples / seconds / 1e6:.1f}",
        f"{peak:.0f}",
    ]


def speed() -> None:
    columns = ["samples", "pulses", "found", "seconds", "million samples a second", "peak MB"]
    print_table(Table("Speed", columns, [speed_row(*size) for size in SIZES]))


def weak() -> None:
    rows = [
        [f"{noise}, {length}", *(percent(share_found(noise, length, snr_db)) for snr_db in SNR_DB)]
        for noise in PAPER_NOISES
        for length in COUNT_BY_LENGTH
    ]
    print_table(Table("Pulses found, %", ["noise, samples", *(f"{snr_db} dB" for snr_db in SNR_DB)], rows))


def false_alarms() -> None:
    rows = [
        [noise, *(f"{false_per_million(noise, kind):.2f}" for kind in ("float32", "complex64"))]
        for noise in PAPER_NOISES
    ]
    print_table(Table("False pulses in a million samples of noise", ["noise", "real", "complex"], rows))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (weak, false_alarms, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
