"""Figures that set several runs side by side."""

from collections.abc import Mapping, Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from drsn_jax.evaluation.comparison import Comparison
from drsn_jax.report.accuracy_figures import History, draw_history, finish_snr_axes
from drsn_jax.report.style import legend_beside, panels, styled
from drsn_jax.report.terminal import printable


@styled
def method_curves(comparisons: Mapping[str, Comparison]) -> Figure:
    """A panel for each test: each method's accuracy against SNR or, where no SNRs are known, a dot for each seed."""
    figure, all_axes = panels(len(comparisons), height=3.6)
    names = list(dict.fromkeys(name for each in comparisons.values() for name in each.methods))
    styles = dict(zip(names, mpl.rcParams["axes.prop_cycle"](), strict=False))  # Each keeps its look in every panel.
    for axes, (title, (methods, limit)) in zip(all_axes, comparisons.items(), strict=True):
        curves = {name: method.accuracy_by_snr for name, method in methods.items()}
        if min(map(len, curves.values())) > 1:
            for name, curve in curves.items():
                mean, low, high = 100 * np.array(list(curve.values())).T
                axes.plot(list(curve), mean, marker="o", label=f" {printable(name)}", **styles[name])
                axes.fill_between(list(curve), low, high, color=styles[name]["color"], alpha=0.15, linewidth=0)
            finish_snr_axes(axes, printable(title), limit)
        else:
            for row, (name, method) in enumerate(methods.items()):
                accuracies = [100 * run.overall for run in method.scores_by_seed.values()]
                axes.plot(accuracies, [row] * len(accuracies), "o", color=styles[name]["color"])
            axes.set_yticks(range(len(methods)), list(map(printable, methods)))
            axes.set(title=printable(title), xlabel="test accuracy, %", ylim=(len(methods) - 0.5, -0.5))
    entries = {line.get_label(): line for axes in all_axes for line in axes.get_legend_handles_labels()[0]}
    if entries:
        figure.legend(list(entries.values()), list(map(str, entries)), loc="outside right center")
    return figure


@styled
def learning_curves(histories: Mapping[str, History]) -> Figure:
    figure, all_axes = panels(len(histories), height=2.6)
    for axes, (title, history) in zip(all_axes, histories.items(), strict=True):
        draw_history(axes, history, "accuracy")
        axes.set_title(title)
    legend_beside(figure, all_axes[0])
    return figure


@styled
def feature_maps(maps: Mapping[str, np.ndarray], labels: np.ndarray, classes: Sequence[str]) -> Figure:
    figure, all_axes = panels(len(maps), height=3.2)
    for axes, (title, places) in zip(all_axes, maps.items(), strict=True):
        for label, name in enumerate(classes):
            axes.plot(*places[labels == label].T, "o", markersize=2.5, label=name)
        axes.set(title=title, xticks=[], yticks=[])
    legend_beside(figure, all_axes[0])
    return figure


@styled
def seeds_against_published(
    ours: Mapping[str, Mapping[str, np.ndarray]], published: Mapping[str, Mapping[str, float]]
) -> Figure:
    """A panel for each noise, with each network's accuracy in per cent: a dot for each seed, a cross for the paper."""
    figure, all_axes = panels(len(ours), height=2.2, sharey=True)
    for axes, (noise, networks) in zip(all_axes, ours.items(), strict=True):
        rows = {name: row for row, name in enumerate(networks)}
        axes.plot(*np.array([(seed, rows[name]) for name in rows for seed in networks[name]]).T, "o", label="ours")
        axes.plot(list(published[noise].values()), [rows[name] for name in published[noise]], "x", ms=7, label="paper")
        axes.set_yticks(range(len(rows)), list(rows))
        axes.set(title=noise, xlabel="test accuracy, %", ylim=(len(rows) - 0.5, -0.5))
    legend_beside(figure, all_axes[0])
    return figure
