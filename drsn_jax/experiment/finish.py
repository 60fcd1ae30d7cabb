"""The end of a run: calibrate, test, and write the model, the report and the metrics."""

import functools
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from drsn_jax.config import flat_settings, unused_keys
from drsn_jax.datasets.dataset import Dataset
from drsn_jax.evaluation.answers import answer
from drsn_jax.evaluation.bayes import limit_for
from drsn_jax.evaluation.calibration import calibration_error, fit_temperature
from drsn_jax.evaluation.scores import Scores
from drsn_jax.experiment.plan import Plan
from drsn_jax.experiment.run_folder import FORMAT_VERSION, RunFolder
from drsn_jax.io.outputs import write_json, write_text
from drsn_jax.models.classifier import Classifier
from drsn_jax.models.network import count_values
from drsn_jax.models.store import save_classifier
from drsn_jax.report.run_page import run_page
from drsn_jax.signals.taxonomy import UNKNOWN
from drsn_jax.training.progress import Progress


def conclude(
    plan: Plan, folder: RunFolder, progress: Progress, *, resumed_from_epoch: int, report: bool
) -> Callable[[], None]:
    """Test and save the model. What is returned writes the rest; it runs no model, so another process may call it."""
    dataset, model = plan.feed.dataset, plan.classifier(progress)
    validation = answer(model, dataset.validation())
    if plan.config.calibrate:
        model = model.replace(temperature=fit_temperature(validation.probabilities, validation.labels))
    if plan.config.unknown_log_odds:
        model = model.favouring(UNKNOWN, plan.config.unknown_log_odds)
    test = answer(model, dataset.test())
    scores = test.scores(model.classes)
    metrics = {
        "format_version": FORMAT_VERSION,
        "validation_accuracy": validation.scores(model.classes).overall,
        "calibration_error": calibration_error(test.probabilities, test.labels),
        "resumed_from_epoch": resumed_from_epoch,
        **_summary(model, scores, progress),
    }
    if not (folder.path / "model").exists():  # If it does, the run died after saving these same weights.
        save_classifier(model, folder.path / "model")
    page = None
    if report:
        unused = unused_keys(plan.config)
        settings = {key: value for key, value in flat_settings(plan.config.to_dict()).items() if key not in unused}
        limit = limit_for(model.family, model.noises, scores.snr_db, count=min(scores.counts.min(), 20))
        examples = _clearest_examples(dataset)
        page = functools.partial(run_page, folder.path.name, metrics, settings, examples, dataset.sample_rate_hz, limit)
    return functools.partial(_write_results, folder.path, metrics, page)


def _write_results(folder: Path, metrics: dict[str, Any], page: Callable[[], str] | None) -> None:
    if page:
        write_text(folder / "report.html", page())
    write_json(folder / "metrics.json", metrics)


def _summary(model: Classifier, scores: Scores, progress: Progress) -> dict[str, Any]:
    seconds = progress.curves["seconds"]
    by_snr = zip(scores.snr_db.tolist(), scores.accuracy.tolist(), strict=True)
    return {
        "test_accuracy": scores.overall,
        "test_count": scores.total,
        "test_interval": scores.overall_interval.tolist(),
        "accuracy_by_snr": {f"{snr:g}": accuracy for snr, accuracy in by_snr if np.isfinite(snr)},
        "parameters": count_values(model.variables["params"]),
        "parameters_with_statistics": count_values(model.variables),
        "seconds_per_epoch": statistics.median(seconds[1:] or seconds),
        "devices": f"{jax.device_count()} x {jax.devices()[0].device_kind}",
        "test": scores.to_json(),
        "history": progress.curves,
    }


def _clearest_examples(dataset: Dataset) -> dict[str, np.ndarray]:
    """For each class, the signal of the highest SNR in the first chunk of the test set."""
    signals, labels, snr_db = map(np.asarray, next(dataset.test()))
    rows = {labels[row]: row for row in np.argsort(snr_db, kind="stable")}
    return {
        dataset.classes[label] + (f", {snr_db[row]:.0f} dB" if np.isfinite(snr_db[row]) else ""): (
            np.trim_zeros(signals[row], "b") if signals[row].any() else signals[row]
        )
        for label, row in sorted(rows.items())
    }
