"""Figures of training and accuracy."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from drsn_jax.evaluation.scores import Scores
from drsn_jax.report.style import legend_beside, panels, styled

History = Mapping[str, Sequence[float]]
Limits = Mapping[str, Scores | None]

_MOST_NUMBERED_CLASSES = 14


def draw_history(axes: Axes, history: History, metric: str) -> None:
    scale, label = (100, "accuracy, %") if metric == "accuracy" else (1, "cross-entropy")
    epochs = np.arange(len(history[metric])) + 1
    for name, key in (("training", metric), ("validation", f"validation_{metric}")):
        axes.plot(epochs, scale * np.array(history[key]), label=name, marker="o" if len(epochs) < 20 else "")
    axes.set(xlabel="epoch", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


@styled
def training_curves(history: History) -> Figure:
    figure, (left, right) = panels(2)
    draw_history(left, history, "loss")
    draw_history(right, history, "accuracy")
    right.legend()
    return figure


@styled
def accuracy_by_class(scores_by_title: Mapping[str, Scores], limits: Limits | None = None) -> Figure:
    """A panel for each title, with the Bayes limit in those that `limits` names."""
    figure, all_axes = panels(len(scores_by_title), height=3.6 if len(scores_by_title) == 1 else 3)
    for axes, (title, scores) in zip(all_axes, scores_by_title.items(), strict=True):
        for name, accuracy in zip(scores.classes, scores.accuracy_by_class.T, strict=True):
            axes.plot(scores.snr_db, 100 * accuracy, marker="o", linewidth=1, label=f" {name}")
        axes.plot(scores.snr_db, 100 * scores.accuracy, "k-", linewidth=2, label=" all")
        finish_snr_axes(axes, title, (limits or {}).get(title))
    legend_beside(figure, max(all_axes, key=lambda axes: len(axes.lines)))
    return figure


@styled
def accuracy_curves(curves: Mapping[str, Mapping[str, Scores]], limits: Limits | None = None) -> Figure:
    """A panel for each outer key, and in it a line with its 95% interval for each inner key."""
    figure, all_axes = panels(len(curves), height=3.6 if len(curves) == 1 else 3)
    for axes, (title, lines) in zip(all_axes, curves.items(), strict=True):
        for name, scores in lines.items():
            (line,) = axes.plot(scores.snr_db, 100 * scores.accuracy, marker="o", label=f" {name}")
            axes.fill_between(scores.snr_db, *100 * scores.interval.T, color=line.get_color(), alpha=0.2, linewidth=0)
        finish_snr_axes(axes, title, (limits or {}).get(title))
    legend_beside(figure, max(all_axes, key=lambda axes: len(axes.lines)))
    return figure


def finish_snr_axes(axes: Axes, title: str, limit: Scores | None) -> None:
    if limit is not None:
        axes.plot(limit.snr_db, 100 * limit.accuracy, "k--", linewidth=1.2, label=" Bayes limit, Gaussian")
    axes.set(title=title, xlabel="SNR, dB", ylabel="accuracy, %")


@styled
def confusion_matrix(scores: Scores) -> Figure:
    counts = scores.confusion.sum(axis=0)
    shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure, (axes,) = panels(1, height=5 if len(counts) <= _MOST_NUMBERED_CLASSES else 6.5)
    figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=100), label="% of the true class", shrink=0.8)
    axes.set_xticks(range(len(counts)), scores.classes, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(counts)), scores.classes)
    axes.set(xlabel="answer", ylabel="true class")
    axes.grid(visible=False)
    if len(counts) <= _MOST_NUMBERED_CLASSES:
        for row, column in zip(*np.nonzero(counts), strict=True):
            colour = "white" if shares[row, column] > 55 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
    return figure
