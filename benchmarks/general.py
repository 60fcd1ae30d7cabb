"""`general` on its own generator's signals and on a second one's: `python -m benchmarks.general [MODEL [PART ...]]`.

The parts are `own`, `second` and `noise`. Every model gets the same signals.
"""

import sys
from collections.abc import Callable

import jax
import numpy as np

import drsn_jax as drsn
from drsn_jax._runtime.fft_jit import jit_with_ffts
from drsn_jax.analysis.naming import name_signals
from drsn_jax.evaluation.calibration import calibration_error
from drsn_jax.report.tables import Table, percent
from drsn_jax.report.terminal import print_table
from drsn_jax.signals.family import Parameters, apply_channel, draw_class
from drsn_jax.signals.noise import PAPER_NOISES, with_noise
from drsn_jax.signals.taxonomy import UNKNOWN
from drsn_jax.signals.waveforms.catalogue import BURST_WAVEFORMS
from tests import second_generator
from tests.second_generator import MODULATIONS, OTHER_NOISES, RADAR

SNR_DB = (-10, -5, 0, 5, 10, 15, 20)
FURTHER = tuple(name for name in BURST_WAVEFORMS if name not in (*MODULATIONS, UNKNOWN))
GROUPS = {"radar": (RADAR, 0), "modulations": (MODULATIONS, 10), "further": (FURTHER, 10)}  # With the least SNR.
BLOCK, BLOCKS_PER_CLASS = 32, 2  # Of its own signals in each noise, shared among the SNRs.
PER_CLASS = 10  # Of the second generator's, at each SNR in each noise.
PER_NOISE = 300
SEED = 20_270

Signals = tuple[list[np.ndarray], np.ndarray, np.ndarray]  # With their names and SNRs.


def own_signals(noise: str) -> Signals:
    family = drsn.Captures()
    names = family.classes * BLOCKS_PER_CLASS
    keys = jax.random.split(jax.random.fold_in(jax.random.key(SEED), PAPER_NOISES.index(noise)), len(names))
    snr_db = np.resize(np.float32(SNR_DB), (len(names), BLOCK))
    blocks = [
        np.asarray(_received(key, noise, *draw_class(key, family, name, BLOCK), levels))
        for key, name, levels in zip(keys, names, snr_db, strict=True)
    ]
    return list(np.concatenate(blocks)), np.repeat(names, BLOCK), snr_db.ravel()


@jit_with_ffts(static_argnums=1)
def _received(key: jax.Array, noise: str, clean: jax.Array, truth: Parameters, snr_db: jax.Array) -> jax.Array:
    def add_noise(signals: jax.Array, where: jax.Array | None) -> jax.Array:
        return with_noise(jax.random.fold_in(key, BLOCK), signals, noise, snr_db, signal_power=1.0, where=where)

    return apply_channel(key, drsn.Captures(), clean, truth, add_noise)


def second_signals(noise: str) -> Signals:
    rng = np.random.default_rng([SEED, PAPER_NOISES.index(noise)])
    cells = [(name, snr_db) for name in (*RADAR, *MODULATIONS) for snr_db in SNR_DB] * PER_CLASS
    names, snr_db = map(np.array, zip(*cells, strict=True))
    return [second_generator.capture(rng, name, snr, noise) for name, snr in cells], names, snr_db


def print_accuracy(model: drsn.Classifier, source: Callable[[str], Signals]) -> None:
    """Of the network's likeliest class."""
    rows, pairs = [], []
    for noise in PAPER_NOISES:
        signals, names, snr_db = source(noise)
        probabilities = model.predict_each(signals)
        answers = np.array(model.classes)[probabilities.argmax(axis=1)]
        right = answers == names
        for group, (members, least_db) in GROUPS.items():
            if (own := np.isin(names, members)).any():
                counted, named = own & (snr_db >= least_db), own & (answers != UNKNOWN)
                curve = [right[own & (snr_db == snr)].mean() for snr in SNR_DB]
                error = calibration_error(probabilities.max(axis=1)[named, None], np.where(right, 0, 1)[named])
                rows.append([f"{group}, {noise}", *map(percent, [*curve, right[counted].mean(), error])])
                pairs.append(np.stack([names[counted], answers[counted]], axis=1))
    header = ["classes, noise", *(f"{snr} dB" for snr in SNR_DB), "from 0 or 10 dB", "calibration error, if named"]
    print_table(Table(f"Accuracy on {source.__name__.replace('_', ' ')}, %", header, sorted(rows)))
    print_table(_commonest_mistakes(np.concatenate(pairs)))


def print_rejections(model: drsn.Classifier) -> None:
    rng, rows = np.random.default_rng(SEED), []
    for kind in (*PAPER_NOISES, *OTHER_NOISES):
        signals = [[_noise_alone(rng, kind)] for _ in range(PER_NOISE)]
        namings = (name_signals(model, signals, fit=fit) for fit in (False, True))
        rows.append([kind, *(percent(np.mean([n.label == UNKNOWN for n in each])) for each in namings)])
    print_table(Table("Answered unknown, %", ["noise", "network alone", "with the fit"], rows))


def _noise_alone(rng: np.random.Generator, kind: str) -> np.ndarray:
    if kind in OTHER_NOISES:
        return second_generator.other_noise(rng, kind)
    return second_generator.capture(rng, "noise", 0, kind)


def _commonest_mistakes(pairs: np.ndarray, most: int = 16) -> Table:
    """`pairs` holds the true name and the answer for each signal."""
    wrong, counts = np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0, return_counts=True)
    shares = counts / np.array([np.sum(pairs[:, 0] == name) for name in wrong[:, 0]])
    rows = [[*wrong[k], percent(shares[k])] for k in np.argsort(-shares)[:most]]
    return Table("The commonest mistakes from 0 or 10 dB", ["true", "answer", "% of the true class"], rows)


PARTS: dict[str, Callable[[drsn.Classifier], None]] = {
    "own": lambda model: print_accuracy(model, own_signals),
    "second": lambda model: print_accuracy(model, second_signals),
    "noise": print_rejections,
}


def main(name: str = "general", *parts: str) -> None:
    model = drsn.load_classifier(name)
    for part in parts or PARTS:
        PARTS[part](model)


if __name__ == "__main__":
    main(*sys.argv[1:])
