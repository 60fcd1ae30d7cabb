"""Figures that set several runs side by side."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from drsn_jax.report.accuracy_figures import History, draw_history
from drsn_jax.report.style import legend_beside, panels, styled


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
