"""Cases on files made for the purpose: reading them from Python, and the `drsn` command from start to exit."""

import atexit
import itertools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import drsn_jax as drsn
from benchmarks.cases import Work
from benchmarks.twins import in_numpy

_SAMPLES_PER_PULSE = 10**6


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


def on_data_set(count: int, name: str, *arguments: str) -> Work:
    """The command `name` on a generated file of `49 * count` pulses."""
    path = _folder() / "pulses.npz"
    command("generate", path, "--count", count)()
    return command(name, path, *arguments)


def _capture(samples: int) -> Path:
    """16-bit I/Q, with a tone of 512 samples in every million of noise."""
    path, block = _folder() / "capture.cs16", np.random.default_rng(0).normal(0, 300, (_SAMPLES_PER_PULSE, 2))
    block[5000:5512] += 1200 * np.cos(np.arange(512)[:, None] / 4 - np.arange(2) * np.pi / 2)
    with path.open("wb") as file:
        file.writelines(itertools.repeat(block.astype("<i2").tobytes(), samples // _SAMPLES_PER_PULSE))
    return path


def classify_capture(samples: int) -> Work:
    return command("classify", _capture(samples))


def detection(samples: int) -> Work:
    path = _capture(samples)
    return lambda: drsn.detect(drsn.read_recording(path))


def raw_reading(samples: int, *, ours: bool) -> Work:
    path = _capture(samples)
    if ours:
        return lambda: drsn.read_recording(path).samples
    return lambda: (np.fromfile(path, "<i2") * np.float32(2**-15)).view(np.complex64)


def text_reading(rows: int, *, ours: bool) -> Work:
    path, values = _folder() / "scope.csv", np.random.default_rng(0).normal(size=(rows, 2))
    np.savetxt(path, np.column_stack([np.arange(rows) * 1e-9, values]), "%.7e", ",", header="time,ch1,ch2", comments="")
    return (
        (lambda: drsn.read_recording(path).samples) if ours else (lambda: np.loadtxt(path, delimiter=",", skiprows=1))
    )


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
