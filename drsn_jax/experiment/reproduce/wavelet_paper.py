"""The second paper's part of the report."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from drsn_jax.config import load_config
from drsn_jax.evaluation.scores import wilson_interval
from drsn_jax.experiment.runner import train_together
from drsn_jax.report.accuracy_figures import accuracy_by_class, accuracy_curves
from drsn_jax.report.denoising_figures import before_and_after
from drsn_jax.report.page import Block, Heading, Picture
from drsn_jax.report.tables import Table, curve_table, percent
from drsn_jax.signals.family import draw_every_class
from drsn_jax.signals.modulations import Modulations
from drsn_jax.signals.noise import with_noise
from drsn_jax.wavelets import denoise, dwt_max_level
from drsn_jax.wavelets.rules import RULES

PUBLISHED_ACCURACY = 0.972
HIGH_SNR_DB = 10
PAPERS_MODEL = "CNN, the paper's denoiser"
# Variants of the config `wavelet_cnn`.
MODELS = {PAPERS_MODEL: "paper", "CNN, our denoiser": "", "CNN, raw": "raw", "DRSN, raw": "drsn"}

_WAVELETS, _LEVELS, _SNR_DB = ("haar", "db4", "db9", "db16", "sym8", "coif3"), (1, 2, 3, 5, 7), (0, 10, 20)
_QUICK = {"epochs": 1, "data.train_per_cell": 1, "data.validation_per_cell": 1, "data.test_per_cell": 2}


class _Trial:
    """Records of every class, and the SNR that a denoiser gains on them."""

    def __init__(self, per_class: int) -> None:
        clean_key, noise_key = jax.random.split(jax.random.key(0))
        self.family = Modulations()
        self.clean = np.asarray(draw_every_class(clean_key, self.family, per_class)[0])
        self.noisy = {snr: np.asarray(with_noise(noise_key, self.clean, "gaussian", snr)) for snr in _SNR_DB}

    def gain_db(self, snr_db: int, **settings: Any) -> float:
        errors = np.mean(np.abs(denoise(self.noisy[snr_db], **settings) - self.clean) ** 2, axis=-1)
        return float(np.mean(-10 * np.log10(errors) - snr_db))


def wavelet_paper(root: Path, *, quick: bool) -> Iterator[Block]:
    """Train what is missing under `root`, then measure and draw."""
    configs = {
        root / f"modulations-{variant or 'wavelet'}": load_config(f"wavelet_cnn:{variant}", _QUICK if quick else {})
        for variant in MODELS.values()
    }
    scores = {name: run.scores for name, run in zip(MODELS, train_together(configs, reports=False), strict=True)}
    trial = _Trial(1 if quick else 12)

    yield Heading("Gao (2024): wavelet denoising before a CNN")
    yield "The paper names neither its classes nor its data, so its figure and ours are not from the same test."
    rows = []
    for name, each in scores.items():
        high = each.at(each.snr_db[each.snr_db >= HIGH_SNR_DB])
        low_end, high_end = wilson_interval(high.correct.sum(), high.counts.sum())
        published = percent(PUBLISHED_ACCURACY) if name == PAPERS_MODEL else ""
        rows.append(
            [name, published, percent(high.overall), f"{percent(low_end)}-{percent(high_end)}", percent(each.overall)]
        )
    header = ["model", "paper", f"ours, {HIGH_SNR_DB} dB and above", "95% interval", "ours, all SNRs"]
    yield Table("Test accuracy over the eleven modulations, %", header, rows)
    yield Picture(accuracy_curves({"": scores}), "Fixed denoisers against none, and against a learned threshold.")
    yield curve_table("The same, %, with 95% intervals", scores)
    yield Picture(accuracy_by_class({"": scores[PAPERS_MODEL]}), "The paper's model, by class.")
    yield from _by_wavelet(trial, ("db9",) if quick else _WAVELETS, (1, 7) if quick else _LEVELS)
    yield _by_rule(trial, quick)
    example = trial.noisy[0][trial.family.classes.index("qpsk"), 0]
    quiet = np.asarray(denoise(example, rule="heuristic"))
    yield Picture(before_and_after(example[:512], quiet[:512], 8000), "QPSK at 0 dB, denoised.")


def _by_wavelet(trial: _Trial, names: tuple[str, ...], levels: tuple[int, ...]) -> Iterator[Block]:
    cells = [(name, level) for name in names for level in levels if level <= dwt_max_level(trial.family.length, name)]
    gains = {(name, level): trial.gain_db(0, wavelet=name, level=level, rule="sure") for name, level in cells}
    rows = [
        [name, *(f"{gains[name, level]:.2f}" if (name, level) in gains else "" for level in levels)] for name in names
    ]
    yield Table("SNR gained at 0 dB by wavelet and level, in dB (SURE, soft)", ["wavelet", *map(str, levels)], rows)
    (name, level), best = max(gains.items(), key=lambda item: item[1])
    yield (
        f"The paper finds db9 at 7 levels best. Here it gains {gains['db9', 7]:.2f} dB, and the best, "
        f"{name} at {level} levels, gains {best:.2f} dB."
    )


def _by_rule(trial: _Trial, quick: bool) -> Table:
    trials = [{"rule": rule, "threshold": function} for rule in RULES for function in ("soft", "blended", "hard")]
    trials += [
        {"rule": "heuristic", **other} for other in ({"noise": "per_band"}, {"method": "packets"}, {"method": "sparse"})
    ]
    trials += [{"method": "spectrogram"}]
    rows = [
        [", ".join(settings.values()), *(f"{trial.gain_db(snr, **settings):.2f}" for snr in _SNR_DB)]
        for settings in (trials[::6] if quick else trials)
    ]
    title = "SNR gained by db9 at 7 levels, in dB; soft unless named; the last row is our default"
    return Table(title, ["rule, threshold", *(f"at {snr} dB" for snr in _SNR_DB)], rows)
