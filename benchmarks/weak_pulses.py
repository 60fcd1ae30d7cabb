"""What the fit adds on weak radar pulses: `python -m benchmarks.weak_pulses [PART ...]`.

The parts are `general`, on the package's generator; `rows`, on another's pulses of 256 samples; and `radar7`, beside
the Bayes limit. All are in Gaussian noise, and `unknown` or a family's name is a miss.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
import scipy.signal

import drsn_jax as drsn
from drsn_jax.analysis.cut_pulses import classify_rows
from drsn_jax.datasets.synthetic import draw_grid
from drsn_jax.report.tables import Table, percent
from drsn_jax.report.terminal import print_table
from tests import second_generator

SEED = 20_272
ROW_CLASSES = ("lfm", "barker", "costas", "frank", "p1", "p2", "p3", "p4", "t1", "t2", "t3", "t4")
ROW_SAMPLES, ROW_BAND = 256, 0.8
# The Bayes classifier's accuracy by SNR in dB, from docs/results.md.
BAYES_LIMIT = {-16: 0.463, -14: 0.659, -12: 0.897, -10: 0.982, -8: 0.999}


def accuracies(model: str, rows: np.ndarray, names: np.ndarray) -> list[float]:
    """Of the network alone and with the fit, as `classify --pulses` answers for a file of these rows."""
    classifier = drsn.load_classifier(model)
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder) / "rows.npy", rows)
        answers = [classify_rows(path, classifier, fit=fit) for fit in (False, True)]
    return [float(np.mean([pulse.label for pulse in each] == names)) for each in answers]


def drawn(
    family: drsn.Captures | drsn.RadarPulses, snr_db: tuple[int, ...], count: int
) -> list[tuple[np.ndarray, ...]]:
    """For each SNR, `count` rows of each class, and their names."""
    grid = draw_grid(jax.random.key(SEED), family, ("gaussian",), np.float32(snr_db), count)
    rows, labels, snrs = jax.device_get(grid)
    return [(rows[snrs == snr], np.array(family.classes)[labels[snrs == snr]]) for snr in snr_db]


def print_general(model: str = "general", snr_db: tuple[int, ...] = (-5, 0), count: int = 10) -> None:
    parts = zip(snr_db, drawn(drsn.Captures(classes=second_generator.RADAR), snr_db, count), strict=True)
    rows = [[f"{snr} dB", *map(percent, accuracies(model, *part))] for snr, part in parts]
    print_table(Table("Radar classes of the generator, %", ["SNR", "network", "with the fit"], rows))


def short_pulse(rng: np.random.Generator, name: str) -> np.ndarray:
    """One that fills its row, on any carrier that keeps its main lobe in the band, with an echo."""
    while True:
        bench = second_generator.Bench(rng, radar=True)
        x, width_hz = second_generator.BUILDERS[name](rng, bench, name)
        if (width := width_hz / bench.awg_hz * len(x) / ROW_SAMPLES) < ROW_BAND and len(x) > ROW_SAMPLES:
            break
    x = scipy.signal.resample(x, ROW_SAMPLES)
    x = x + 0.15 * second_generator.cis(rng.random()) * np.roll(x, 1)
    x = x * second_generator.cis((ROW_BAND - width) * rng.uniform(-0.5, 0.5) * np.arange(ROW_SAMPLES))
    return x / np.sqrt(second_generator.power(x))


def print_rows(model: str = "general", snr_db: tuple[int, ...] = (-6, 0, 10), count: int = 8) -> None:
    rng, names, rows = np.random.default_rng(SEED), np.repeat(ROW_CLASSES, count), []
    for snr in snr_db:
        noise = rng.normal(size=(len(names), ROW_SAMPLES, 2)) @ [1, 1j] * np.sqrt(10 ** (-snr / 10) / 2)
        pulses = np.complex64([short_pulse(rng, name) for name in names] + noise)
        rows.append([f"{snr} dB", *map(percent, accuracies(model, pulses, names))])
    print_table(Table("Simulated pulses of 256 samples in 12 classes, %", ["SNR", "network", "with the fit"], rows))


def print_radar7(snr_db: tuple[int, ...] = (-14, -12, -10), count: int = 60) -> None:
    family, rows = drsn.RadarPulses(), []

    def bayes_snr(accuracy: float) -> float:
        return float(np.interp(accuracy, list(BAYES_LIMIT.values()), list(BAYES_LIMIT)))

    for snr, (pulses, names) in zip(snr_db, drawn(family, snr_db, count), strict=True):
        scores = accuracies("radar7", pulses, names)
        gaps = [f"{snr - bayes_snr(score):.1f}" for score in scores]
        rows.append([f"{snr} dB", *map(percent, [*scores, BAYES_LIMIT[snr]]), *gaps])
    header = ["SNR", "network", "with the fit", "Bayes", "network's gap, dB", "fit's gap, dB"]
    print_table(Table("radar7, %", header, rows))


PARTS: dict[str, Callable[[], None]] = {"general": print_general, "rows": print_rows, "radar7": print_radar7}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
