"""The first paper's tables, from finished runs. Accuracies are in per cent."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from drsn_jax.evaluation.comparison import Method
from drsn_jax.experiment.reproduce.shrinkage_runs import NETWORK_NAMES, ROW_FORMATS, VARIATIONS, ShrinkageRun
from drsn_jax.experiment.run_folder import RunFolder
from drsn_jax.report.comparison_tables import gain_cells
from drsn_jax.report.tables import Table
from drsn_jax.signals.noise import PAPER_NOISES

# Zhang et al., Tables 4 to 9.
PUBLISHED_ACCURACY = {
    "gaussian": {"drsn": 92.25, "resnet": 91.26, "convnet": 86.34},
    "laplacian": {"drsn": 96.18, "resnet": 94.49, "convnet": 89.86},
    "poisson": {"drsn": 99.94, "resnet": 99.61, "convnet": 93.63},
    "cauchy": {"drsn": 99.88, "resnet": 99.71, "convnet": 81.67},
}
PUBLISHED_COST = {"drsn": (12_215, 2.56), "resnet": (8_855, 1.57), "convnet": (8_855, 1.55)}
PUBLISHED_BY_RATE = {460: (96.45, 405.63), 512: (97.11, 409.50), 1024: (99.05, 417.22)}


@dataclasses.dataclass(frozen=True)
class Results:
    """The run folders of a reproduction. Keyword arguments are the fields of `ShrinkageRun`."""

    root: Path
    seeds: int

    def run(self, noise: str, **which: Any) -> RunFolder:
        return RunFolder(self.root / ShrinkageRun(noise, **which).name)

    def method(self, noise: str, **which: Any) -> Method:
        return Method({seed: self.run(noise, seed=seed, **which).scores for seed in range(self.seeds)})

    def by_seed(self, noise: str, metric: str = "test_accuracy", **which: Any) -> Float[np.ndarray, " seed"]:
        return 100 * np.array([self.run(noise, seed=seed, **which).metrics[metric] for seed in range(self.seeds)])


def accuracy_comparison(results: Results) -> Table:
    rows = []
    for noise in PAPER_NOISES:
        for unit, name in NETWORK_NAMES.items():
            ours = _spread(results.by_seed(noise, literal=False)) if unit == "drsn" else ""
            published = PUBLISHED_ACCURACY[noise][unit.removesuffix("_relu")]
            rows.append([f"{noise}, {name}", f"{published:.2f}", _spread(results.by_seed(noise, unit=unit)), ours])
    title = f"Tables 4 to 7: test accuracy, %, as mean ± standard deviation over {results.seeds} seed(s)"
    return Table(title, ["noise, network", "paper", "ours, literal protocol", "ours, default training"], rows)


def threshold_benefit(results: Results) -> Table:
    rows = []
    for noise in PAPER_NOISES:
        published = PUBLISHED_ACCURACY[noise]["drsn"] - PUBLISHED_ACCURACY[noise]["resnet"]
        for unit in ("resnet", "resnet_relu"):
            gain = results.method(noise).gain_over(results.method(noise, unit=unit))
            rows.append([f"{noise}, {NETWORK_NAMES[unit]}", f"{published:+.2f}", *gain_cells(gain)])
    title = "The DRSN's gain in points under the literal protocol, paired by seed, with Student's 95% interval"
    return Table(title, ["noise, rival", "paper", "ours", "interval", "does the DRSN win?"], rows)


def cost_comparison(results: Results) -> Table:
    rows = []
    for unit, (size, seconds) in PUBLISHED_COST.items():
        metrics = [results.run(noise, unit=unit).metrics for noise in PAPER_NOISES]
        ours = np.median([each["seconds_per_epoch"] for each in metrics])
        sizes = f"{size:,}", f"{metrics[0]['parameters_with_statistics']:,}"
        rows.append([NETWORK_NAMES[unit], *sizes, f"{seconds:.2f}", f"{ours:.2f}"])
    header = ["network", "size, paper", "size, ours", "s/epoch, paper", "s/epoch, ours"]
    return Table("Table 8: size and time. The paper used an RTX 2060; our runs shared the machine", header, rows)


def rate_comparison(results: Results) -> Table:
    rows = []
    for name, (rate, length) in ROW_FORMATS.items():
        metrics = [results.run(noise, rate_mhz=rate, length=length).metrics for noise in PAPER_NOISES]
        accuracy = 100 * np.mean([each["test_accuracy"] for each in metrics])
        seconds = np.mean([each["seconds_per_epoch"] * len(each["history"]["seconds"]) for each in metrics])
        published, published_seconds = PUBLISHED_BY_RATE[rate]
        rows.append([name, f"{published:.2f}", f"{accuracy:.2f}", f"{published_seconds:.0f}", f"{seconds:.0f}"])
    header = ["sample rate", "accuracy, paper", "accuracy, ours", "seconds, paper", "seconds, ours"]
    return Table("Table 9: the DRSN by sample rate, as the mean over the four noises; one seed", header, rows)


def variation_comparison(results: Results) -> Table:
    published = PUBLISHED_ACCURACY["gaussian"]["drsn"]
    validation, test = (results.by_seed("gaussian", metric) for metric in ("validation_accuracy", "test_accuracy"))
    rows = [["none (all seeds)", _spread(validation), _spread(test), f"{test.mean() - published:+.2f}"]]
    for name, (description, _) in VARIATIONS.items():
        if (run := results.run("gaussian", variation=name)).finished:
            scores = [100 * run.metrics[metric] for metric in ("validation_accuracy", "test_accuracy")]
            rows.append([description, *(f"{score:.2f}" for score in scores), f"{scores[1] - published:+.2f}"])
    title = "What the paper leaves open, one change and one seed at a time: the literal protocol in Gaussian noise, %"
    return Table(title, ["change", "validation", "test", "test minus the paper's"], rows)


def _spread(values: Float[np.ndarray, " seed"]) -> str:
    return f"{values.mean():.2f}" + (f" ± {values.std(ddof=1):.2f}" if len(values) > 1 else "")
