"""Cases that time the `drsn` command from start to exit, on files made for the purpose."""

import atexit
import itertools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.cases import Work
from benchmarks.twins import in_numpy

_SAMPLES_PER_PULSE = 2**20


def _folder() -> Path:
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    return folder


def command(*arguments: object) -> Work:
    """`{}` in an argument becomes a new folder at each call."""
    folder, calls = _folder(), itertools.count()

    def run() -> None:
        scratch = str(folder / str(next(calls)))
        words = [str(argument).replace("{}", scratch) for argument in arguments]
        subprocess.run([sys.executable, "-m", "drsn_jax", *words], check=True, stdout=subprocess.DEVNULL)

    return run


def classify_small_recording() -> Work:
    path = _folder() / "small.sigmf-meta"
    command("generate", path)()
    return command("classify", path)


def classify_large_recording(gigabytes: float, sample_type: str) -> Work:
    """A tone of 1 µs in every million samples of noise."""
    path, parts = _folder() / "large.raw", 2 if sample_type.startswith("c") else 1
    block = np.random.default_rng(0).normal(0, 300, (_SAMPLES_PER_PULSE, parts))
    block[5000:5512] += 1200 * np.cos(np.arange(512)[:, None] / 4 - np.arange(parts) * np.pi / 2)
    stored = block.astype("<i2").tobytes()
    with path.open("wb") as file:
        file.writelines(itertools.repeat(stored, round(gigabytes * 1e9 / len(stored))))
    return command("classify", path, "--sample-type", sample_type, "--sample-rate=512M", "--centre=0", "--model=radar7")


def train_on_large_file(gigabytes: float) -> Work:
    """One epoch of a small network, on a file that is sorted by class as RadioML's is."""
    import h5py

    path, per_block = _folder() / "large.h5", 1024
    pulses, _ = in_numpy.noisy_pulses(np.random.default_rng(0), 4 * per_block, 5)
    blocks = pulses.reshape(7, per_block, 1024, 2)
    labels = np.sort(np.arange(round(gigabytes * 1e9 / blocks[0].nbytes)) % 7)
    with h5py.File(path, "w") as file:
        file["Y"] = np.eye(7, dtype=int)[np.repeat(labels, per_block)]
        signals = file.create_dataset("X", (len(labels) * per_block, 1024, 2), "f4")
        for index, label in enumerate(labels):
            signals[index * per_block : (index + 1) * per_block] = blocks[label]
    return command("train", "--data", path, "--workdir={}", "--config.epochs=1", "--config.network.stages=8,16")
