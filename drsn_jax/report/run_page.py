"""A run's `report.html`."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from drsn_jax.evaluation.scores import Scores
from drsn_jax.report.accuracy_figures import accuracy_by_class, confusion_matrix, training_curves
from drsn_jax.report.page import Block, Heading, Picture, render_page
from drsn_jax.report.signal_figures import example_signals
from drsn_jax.report.tables import Table, accuracy_table, replay_table, score_sentence
from drsn_jax.report.terminal import printable

_LONGEST_VALUE = 50


def run_page(
    name: str,
    metrics: Mapping[str, Any],
    settings: Mapping[str, Any],
    examples: Mapping[str, np.ndarray],
    sample_rate_hz: float | None,
    limit: Scores | None = None,
) -> str:
    scores = Scores.from_json(metrics["test"])
    scores = dataclasses.replace(scores, classes=tuple(map(printable, scores.classes)))  # SVG forbids control codes.
    examples = {printable(title): signal for title, signal in examples.items()}

    def blocks() -> Iterator[Block]:
        yield f"Test accuracy {score_sentence(scores)}. The network has {metrics['parameters']:,} trainable parameters."
        yield Heading("Accuracy")
        if np.isfinite(scores.snr_db).sum() > 1:
            yield Picture(accuracy_by_class({"": scores}, {"": limit}), "Test accuracy against SNR, by class.")
        yield accuracy_table(scores)
        yield Picture(confusion_matrix(scores), "The confusion matrix of the whole test set.")
        if "replay" in metrics:
            yield replay_table(metrics["replay"])
        yield Heading("Training")
        if "history" in metrics:
            yield f"An epoch took {metrics['seconds_per_epoch']:.2f} s on {metrics['devices']}."
            yield Picture(training_curves(metrics["history"]), "Loss, without the L2 penalty, and accuracy by epoch.")
        else:
            yield (
                "The network was frozen, and the added classes' weights were solved for. The scores above are from a "
                "fit that left the test signals out. Unless the data fixed their split, "
                "the saved model then learned from those too."
            )
        yield Heading("Examples")
        yield Picture(example_signals(examples, sample_rate_hz), "Test signals in time (left) and frequency (right).")
        yield Heading("Config")
        yield Table(
            "The settings that this run used",
            ["key", "value"],
            [[key, _brief(value)] for key, value in settings.items()],
        )

    return render_page(f"Run {name}", blocks())


def _brief(value: Any) -> str:
    return (
        f"{value[0]}, ..., {value[-1]}" if isinstance(value, list) and len(str(value)) > _LONGEST_VALUE else str(value)
    )
