"""The DRSN against its controls and the usual baselines, on the same signals and for as many steps."""

from collections.abc import Iterator
from pathlib import Path

from drsn_jax.config import load_config
from drsn_jax.experiment.compare import compare
from drsn_jax.experiment.runner import train_together
from drsn_jax.report.comparison_figures import method_curves
from drsn_jax.report.comparison_tables import comparison_table
from drsn_jax.report.page import Block, Heading, Picture

# Variants of the config `baselines`. Gains are over the first.
METHODS = ("resnet", "drsn", "resnet_relu", "convnet", "cnn_lstm", "transformer", "spectrogram_cnn")

_QUICK = {"epochs": 3, "data.train_per_cell": 60, "data.validation_per_cell": 10, "data.test_per_cell": 20}


def baselines(root: Path, *, seeds: int, quick: bool) -> Iterator[Block]:
    """Train what is missing under `root`, then compare."""
    configs = {
        root / "baselines" / f"{method}-seed{seed}": load_config(
            f"baselines:{method}", {"seed": seed} | (_QUICK if quick else {})
        )
        for method in METHODS
        for seed in range(seeds)
    }
    comparisons = compare(*(run.path for run in train_together(configs, reports=False)))
    yield Heading("The DRSN, its controls and the baselines")
    yield comparison_table(comparisons)
    yield Picture(method_curves(comparisons), "Test accuracy against SNR: the mean over seeds, with its 95% interval.")
