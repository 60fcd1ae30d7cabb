"""The first paper's part of the report."""

from collections.abc import Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from drsn_jax.datasets.synthetic import draw_grid
from drsn_jax.evaluation.bayes import bayes_limit
from drsn_jax.evaluation.embedding import tsne
from drsn_jax.evaluation.scores import Scores
from drsn_jax.evaluation.sweep import noise_matrix
from drsn_jax.evaluation.threshold_study import study_thresholds
from drsn_jax.experiment.reproduce import shrinkage_tables as tables
from drsn_jax.experiment.reproduce.shrinkage_runs import NETWORK_NAMES, ROW_FORMATS, shrinkage_runs
from drsn_jax.experiment.runner import train_together
from drsn_jax.models.classifier import Classifier
from drsn_jax.report.accuracy_figures import accuracy_by_class, accuracy_curves
from drsn_jax.report.comparison_figures import feature_maps, learning_curves, seeds_against_published
from drsn_jax.report.page import Block, Heading, Picture
from drsn_jax.report.tables import curve_table, matrix_table
from drsn_jax.report.threshold_figures import soft_threshold_against_relu, threshold_blocks
from drsn_jax.signals.noise import NOISES, PAPER_NOISES
from drsn_jax.signals.pulses import RadarPulses


def shrinkage_paper(root: Path, *, seeds: int, quick: bool) -> Iterator[Block]:
    """Train what is missing under `root`, then measure and draw."""
    train_together({root / run.name: run.config(quick) for run in shrinkage_runs(seeds, quick)}, reports=False)
    results, key, count = tables.Results(root, seeds), jax.random.key(0), 10 if quick else 100
    first = {noise: results.run(noise) for noise in PAPER_NOISES}
    limit = bayes_limit(key, np.arange(-16, 5, 2), count=count if quick else 300)

    yield Heading("Zhang et al. (2021): the deep residual shrinkage network")
    yield (
        "The literal protocol is the paper's. Our default training changes the rates and the weight decay, and "
        "draws fresh pulses for every epoch. Figures of one run show the first seed under the literal protocol."
    )
    yield tables.accuracy_comparison(results)
    yield tables.threshold_benefit(results)
    yield tables.variation_comparison(results)
    yield tables.cost_comparison(results)
    yield tables.rate_comparison(results)
    histories = {noise: run.metrics["history"] for noise, run in first.items()}
    yield Picture(learning_curves(histories), "Figure 5: accuracy by epoch.")
    on_grid = {"gaussian": limit.at(first["gaussian"].scores.snr_db)}
    by_class = accuracy_by_class({noise: run.scores for noise, run in first.items()}, on_grid)
    yield Picture(by_class, "Figure 6: test accuracy by class.")
    yield _feature_maps({noise: run.classifier for noise, run in first.items()}, count)
    yield _model_comparison(results)
    by_rate = {
        name: Scores.pooled([results.run(noise, rate_mhz=rate, length=length).scores for noise in PAPER_NOISES])
        for name, (rate, length) in ROW_FORMATS.items()
    }
    yield Picture(accuracy_curves({"": by_rate}), "Figure 9: test accuracy by sample rate, over the four noises.")
    yield Picture(soft_threshold_against_relu(), "Figures 2 and 10 to 14: the soft threshold against ReLU.")

    yield Heading("Beyond the first paper")
    ours = {f"trained in {noise}": results.run(noise, literal=False).classifier for noise in PAPER_NOISES}
    matrix = noise_matrix(key, ours, list(NOISES), count=count)
    yield matrix_table("The DRSN with default training, by the noise tested on: accuracy from -8 to 4 dB, %", matrix)
    yield Picture(accuracy_curves(matrix, {"trained in gaussian": on_grid["gaussian"]}), "The same, against SNR.")
    yield curve_table(
        "The best possible accuracy in Gaussian noise, %, with 95% intervals", {"Bayes classifier": limit}
    )
    yield Heading("The thresholds of the DRSN with default training in Gaussian noise")
    yield from threshold_blocks(
        {noise: study_thresholds(key, ours["trained in gaussian"], noise) for noise in PAPER_NOISES}
    )


def _feature_maps(models: dict[str, Classifier], count: int) -> Picture:
    key, family, maps = jax.random.key(0), RadarPulses(), {}
    for noise, model in models.items():
        examples = draw_grid(key, family, (noise,), jnp.array([4.0]), count)
        features = jax.jit(Classifier.inspect)(model, examples.signals).features
        maps[noise] = np.asarray(tsne(key, features, min(30.0, count / 2)))
    figure = feature_maps(maps, np.asarray(examples.labels), family.classes)
    return Picture(figure, "Figure 7: t-SNE of the pooled features at 4 dB.")


def _model_comparison(results: tables.Results) -> Picture:
    ours = {
        noise: {name: results.by_seed(noise, unit=unit) for unit, name in NETWORK_NAMES.items()}
        for noise in PAPER_NOISES
    }
    published = {
        noise: {NETWORK_NAMES[unit]: accuracy for unit, accuracy in row.items()}
        for noise, row in tables.PUBLISHED_ACCURACY.items()
    }
    return Picture(
        seeds_against_published(ours, published), "Figure 8: the networks compared, with a dot for each seed."
    )
