"""Fine-tuning `radar7` on new waveforms, against training from scratch: `python -m benchmarks.fine_tuning`."""

import tempfile
from pathlib import Path

import numpy as np

import drsn_jax as drsn
from drsn_jax.config import with_overrides
from drsn_jax.experiment.resolve import resolve_config
from drsn_jax.report.tables import Table, percent
from drsn_jax.report.terminal import print_table

EXAMPLES_PER_CLASS, TEST_PER_CLASS, SEEDS = 20, 400, 3
T = np.arange(512) / 512

# Each law gives the frequency over the pulse, as a share of its band.
LAWS = {
    "triangle": lambda: np.abs(2 * T - 1),
    "sine": lambda: (1 + np.sin(4 * np.pi * T)) / 2,
    "steps": lambda: np.floor(4 * T) / 3,
    "costas": lambda: np.array([3, 6, 0, 5, 4, 1, 2])[(7 * T).astype(int)] / 6,
    "sawtooth": lambda: 2 * T % 1,
}


def pulses(rng: np.random.Generator, per_class: int) -> tuple[np.ndarray, np.ndarray]:
    """In Gaussian noise, from -4 to 4 dB."""
    names = np.repeat(list(LAWS), per_class)
    carrier, band, phase, snr_db = rng.uniform([20, 60, 0, -4], [60, 160, 1, 4], (len(names), 1, 4)).transpose(2, 0, 1)
    turns = np.cumsum(carrier + band * np.array([LAWS[name]() for name in names]), axis=1) / 512 + phase
    return np.sqrt(2) * np.cos(2 * np.pi * turns) + rng.normal(size=turns.shape) * 10 ** (-snr_db / 20), names


def main() -> None:
    test, truth = pulses(np.random.default_rng(2027), TEST_PER_CLASS)
    scores: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(SEEDS):
            path = Path(scratch) / f"{seed}.npz"
            x, names = pulses(np.random.default_rng(seed), EXAMPLES_PER_CLASS)
            np.savez(path, x=x, label=names)
            tuned, _ = resolve_config(None, path, "radar7", {"seed": seed})
            configs = {
                "fine-tuned from radar7": tuned,
                "the same network, from scratch": with_overrides(tuned, {"start_from": ""}),
                "the default network, from scratch": resolve_config(None, path, None, {"seed": seed})[0],
            }
            for name, config in configs.items():
                model = drsn.train_together({Path(scratch) / f"{name} {seed}": config}, reports=False)[0].classifier
                answers = np.array(model.classes)[model.predict(test).argmax(axis=1)]
                scores.setdefault(name, []).append(percent(float(np.mean(answers == truth))))
    rows = [[name, *row] for name, row in scores.items()]
    print_table(Table("Accuracy on new pulses, %", ["start", *(f"seed {seed}" for seed in range(SEEDS))], rows))


if __name__ == "__main__":
    main()
