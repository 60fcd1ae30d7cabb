"""Teaching `general` one waveform from five examples: `python -m benchmarks.teaching [MODEL] [WAVEFORM ...]`.

Each row runs `drsn train --data DIR --from MODEL --add`. The first starts with an empty compilation cache.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.signal

import drsn_jax as drsn
from benchmarks.new_waveforms import WAVEFORMS, examples
from drsn_jax.experiment.run_folder import RunFolder
from drsn_jax.report.tables import Table, percent
from drsn_jax.report.terminal import print_table

TAUGHT, TESTED = 5, 200


def noises(rng: np.random.Generator, count: int) -> list[np.ndarray]:
    """White, band-limited and impulsive noise, in turn."""
    white = rng.normal(size=(count, 3000, 2)) @ [1, 1j]
    kinds = [
        lambda x: x,
        lambda x: scipy.signal.lfilter(scipy.signal.firwin(65, rng.uniform(0.1, 0.6)), 1, x),
        lambda x: x * np.abs(rng.standard_t(2, len(x))),
    ]
    return [np.complex64(kinds[index % len(kinds)](x)) for index, x in enumerate(white)]


def share_named(model: drsn.Classifier, signals: list[np.ndarray], name: str) -> str:
    return percent(float(np.mean(model.predict_each(signals).argmax(axis=1) == model.classes.index(name))))


def main(origin: str = "general", *names: str) -> None:
    rng, rows = np.random.default_rng(2027), []
    noise = noises(rng, TESTED)
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"XDG_CACHE_HOME": scratch}
        environment.pop("JAX_COMPILATION_CACHE_DIR", None)
        for name in names or WAVEFORMS:
            data, run = Path(scratch) / name, RunFolder(Path(scratch) / f"{name}-run")
            (data / name).mkdir(parents=True)
            for number, signal in enumerate(examples(rng, name, TAUGHT)):
                np.save(data / name / f"{number}.npy", signal)
            command = ["train", "--data", str(data), "--from", origin, "--add", "--workdir", str(run.path)]
            started = time.perf_counter()
            subprocess.run([sys.executable, "-m", "drsn_jax", *command], env=environment, check=True)
            seconds, model = time.perf_counter() - started, run.classifier
            kept = [
                percent(np.divide(*run.metrics["replay"][f"its own classes, {when}"])) for when in ("before", "now")
            ]
            new = share_named(model, examples(rng, name, TESTED), name)
            rows.append([name, new, *kept, share_named(model, noise, "unknown"), f"{seconds:.0f}"])
    header = ["waveform", "named", "old classes, before", "after", "noise is unknown", "seconds"]
    print_table(Table(f"Accuracy after {TAUGHT} examples, %", header, rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
