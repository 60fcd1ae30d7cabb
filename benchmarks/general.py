"""`general` on its own generator's signals and on those of a second one: `python -m benchmarks.general [MODEL]`."""

import sys

import jax
import numpy as np

import drsn_jax as drsn
from drsn_jax.datasets.synthetic import draw_grid
from drsn_jax.evaluation.calibration import calibration_error
from drsn_jax.report.tables import Table, percent
from drsn_jax.report.terminal import print_table
from drsn_jax.signals.noise import PAPER_NOISES
from tests import second_generator

SNR_DB = (-10, -5, 0, 5, 10, 15, 20)
GROUPS = {"radar": (second_generator.RADAR, 0), "modulations": (second_generator.MODULATIONS, 10)}
PER_CLASS, ROUNDS, REJECTIONS = 10, 3, 1000
SEED = 20_270


def own_signals(model: drsn.Classifier, noise: str, index: int) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    key = jax.random.fold_in(jax.random.key(SEED), index)
    signals, labels, snr_db = jax.device_get(draw_grid(key, model.family, (noise,), np.float32(SNR_DB), PER_CLASS))
    return list(signals), labels, snr_db


def second_signals(model: drsn.Classifier, noise: str, index: int) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    rng = np.random.default_rng([SEED, index])
    cells = [(label, snr_db) for label in range(len(model.classes) - 1) for snr_db in SNR_DB] * PER_CLASS
    return [second_generator.capture(rng, model.classes[k], snr, noise) for k, snr in cells], *np.array(cells).T


def main(name: str = "general") -> None:
    model = drsn.load_classifier(name)
    for source in (own_signals, second_signals):
        rows, confusion = [], np.zeros((len(model.classes),) * 2, int)
        for number, noise in enumerate(PAPER_NOISES):
            drawn = (source(model, noise, number * ROUNDS + index) for index in range(ROUNDS))
            parts = [(model.predict_each(signals), labels, snr_db) for signals, labels, snr_db in drawn]
            probabilities, labels, snr_db = map(np.concatenate, zip(*parts, strict=True))
            right = probabilities.argmax(axis=1) == labels
            for group, (names, least_db) in GROUPS.items():
                own = np.isin(np.array(model.classes)[labels], names)
                counted = own & (snr_db >= least_db)
                curve = [right[own & (snr_db == snr)].mean() for snr in SNR_DB]
                named = own & (probabilities.argmax(axis=1) != model.classes.index("unknown"))
                error = calibration_error(probabilities[named], labels[named])
                rows.append([f"{group}, {noise}", *map(percent, [*curve, right[counted].mean(), error])])
                np.add.at(confusion, (labels[counted], probabilities[counted].argmax(axis=1)), 1)
        header = ["classes, noise", *(f"{snr} dB" for snr in SNR_DB), "from 0 or 10 dB", "calibration error, if named"]
        print_table(Table(f"Accuracy on {source.__name__.replace('_', ' ')}, %", header, sorted(rows)))
        print_table(_commonest_mistakes(model.classes, confusion))

    rng, rows = np.random.default_rng(SEED), []
    for family in ("noise", "ofdm"):
        drawn = (
            [second_generator.capture(rng, family, 10, noise) for _ in range(REJECTIONS)] for noise in PAPER_NOISES
        )
        answers = (model.predict_each(signals).argmax(axis=1) for signals in drawn)
        rows.append([family, *(percent(np.mean(each == model.classes.index("unknown"))) for each in answers)])
    print_table(Table("Answered unknown, %", ["signal", *PAPER_NOISES], rows))


def _commonest_mistakes(classes: tuple[str, ...], confusion: np.ndarray) -> Table:
    shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1) * (1 - np.eye(len(classes)))
    worst = zip(*np.unravel_index(np.argsort(-shares, axis=None)[:8], shares.shape), strict=True)
    rows = [[classes[true], classes[answer], percent(shares[true, answer])] for true, answer in worst]
    return Table("The commonest mistakes from 0 or 10 dB", ["true", "answer", "% of the true class"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
