"""The end of a run: calibrate, test, and write the model, the report and the metrics."""

import functools
import statistics
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from drsn_jax.config import flat_settings, unused_keys
from drsn_jax.datasets.dataset import Dataset
from drsn_jax.evaluation.answers import Answers, answer
from drsn_jax.evaluation.bayes import limit_for
from drsn_jax.evaluation.calibration import calibration_error, fit_temperature
from drsn_jax.experiment.fine_tuning import with_solved_head
from drsn_jax.experiment.plan import Plan
from drsn_jax.experiment.replay import ReplayFeed, features_of_some
from drsn_jax.experiment.run_folder import FORMAT_VERSION, RunFolder
from drsn_jax.io.outputs import write_json, write_text
from drsn_jax.models.classifier import Classifier
from drsn_jax.models.memory import LabelledFeatures
from drsn_jax.models.network import count_values
from drsn_jax.models.store import save_classifier
from drsn_jax.report.run_page import run_page
from drsn_jax.signals.taxonomy import UNKNOWN
from drsn_jax.training.last_layer import head_logits
from drsn_jax.training.progress import Progress

_REMEMBERED_PER_CLASS = 64
_BAYES_LIMIT_ROWS = 20  # For each class and SNR; the limit takes long to compute.


def finish_run(
    plan: Plan, folder: RunFolder, progress: Progress, *, resumed_from_epoch: int, report: bool
) -> Callable[[], None]:
    """Calibrate, test and save the model. What is returned writes the rest, as in `save_results`."""
    config, dataset = plan.config, plan.feed.dataset
    model, validation, kept_epoch = _kept_model(plan, progress)
    if config.calibrate:
        model = model.replace(temperature=fit_temperature(validation.probabilities, validation.labels))
    if config.unknown_log_odds:
        model = model.favouring(UNKNOWN, config.unknown_log_odds)
    if config.files.path:
        model = model.remembering(features_of_some(model, dataset, _REMEMBERED_PER_CLASS))
    seconds = progress.curves["seconds"]
    metrics = {
        "validation_accuracy": validation.scores(model.classes).overall,
        "kept_epoch": kept_epoch,
        "resumed_from_epoch": resumed_from_epoch,
        "seconds_per_epoch": statistics.median(seconds[1:] or seconds),
        "history": progress.curves,
    }
    if isinstance(plan.feed, ReplayFeed):
        replayed = plan.feed.features(model, held_out=True)
        model, metrics["replay"] = model.remembering(replayed), replay_counts(model, replayed)
    examples = _clearest_examples(dataset) if report else None
    return save_results(config, folder, model, answer(model, dataset.test()), metrics, examples, dataset.sample_rate_hz)


def _kept_model(plan: Plan, progress: Progress) -> tuple[Classifier, Answers, int]:
    """The model to save, its answers on validation, and its epoch.

    `keep="best"` goes back to the epoch of the lowest validation loss only if that one is clearly more accurate. On few
    rows, one confident mistake raises a late epoch's loss above that of an early and much worse one.
    """
    model = with_solved_head(plan.classifier(progress.state.variables), plan.feed)
    answers = answer(model, plan.feed.dataset.validation())
    best_epoch = int(np.argmin(progress.curves["validation_loss"])) + 1
    if plan.config.keep == "best" and best_epoch < progress.epochs_done:
        earlier = with_solved_head(plan.classifier(progress.best_variables), plan.feed)
        earlier_answers = answer(earlier, plan.feed.dataset.validation())
        if earlier_answers.clearly_beat(answers):
            return earlier, earlier_answers, best_epoch
    return model, answers, progress.epochs_done


def save_results(
    config: ConfigDict,
    folder: RunFolder,
    model: Classifier,
    test: Answers,
    metrics: Mapping[str, Any],
    examples: Mapping[str, np.ndarray] | None,
    sample_rate_hz: float | None,
) -> Callable[[], None]:
    """Save the model. What is returned writes the metrics, and the report if there are `examples` for it to show.

    That runs no model, so another process may call it.
    """
    scores = test.scores(model.classes)
    by_snr = zip(scores.snr_db.tolist(), scores.accuracy.tolist(), strict=True)
    metrics = {
        "format_version": FORMAT_VERSION,
        "test_accuracy": scores.overall,
        "test_count": scores.total,
        "test_interval": scores.overall_interval.tolist(),
        "accuracy_by_snr": {f"{snr:g}": accuracy for snr, accuracy in by_snr if np.isfinite(snr)},
        "calibration_error": calibration_error(test.probabilities, test.labels),
        "parameters": count_values(model.variables["params"]),
        "parameters_with_statistics": count_values(model.variables),
        "devices": f"{jax.device_count()} x {jax.devices()[0].device_kind}",
        **metrics,
        "test": scores.to_json(),
    }
    if not (folder.path / "model").exists():  # If it does, the run died after saving these same weights.
        save_classifier(model, folder.path / "model")
    page = None
    if examples:
        unused = unused_keys(config)
        settings = {key: value for key, value in flat_settings(config.to_dict()).items() if key not in unused}
        family, count = None if config.files.path else model.family, min(scores.counts.min(), _BAYES_LIMIT_ROWS)
        limit = limit_for(family, model.noises, scores.snr_db, count=count)
        page = functools.partial(run_page, folder.path.name, metrics, settings, examples, sample_rate_hz, limit)
    return functools.partial(_write_results, folder.path, metrics, page)


def replay_counts(model: Classifier, rows: LabelledFeatures, before: Classifier | None = None) -> dict[str, list[int]]:
    """Count right answers and totals on the old classes and on `unknown`; also of the model `before` teaching."""

    def is_right(model: Classifier) -> np.ndarray:
        return head_logits(model, rows.features).argmax(axis=1) == rows.labels

    is_unknown = np.array(model.classes)[rows.labels] == UNKNOWN
    kinds = {"its own classes": ~is_unknown, "noise and other signals, as unknown": is_unknown}
    answers = {"": is_right(model)}
    if before:
        answers = {", before": is_right(before), ", now": answers[""]}
    return {
        kind + when: [int(right[among].sum()), int(among.sum())]
        for kind, among in kinds.items()
        for when, right in answers.items()
        if among.any()
    }


def _write_results(folder: Path, metrics: Mapping[str, Any], page: Callable[[], str] | None) -> None:
    if page:
        write_text(folder / "report.html", page())
    write_json(folder / "metrics.json", metrics)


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
