"""Figures of what thresholds do."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from drsn_jax.dsp.thresholds import soft_threshold
from drsn_jax.evaluation.relu_equivalence import equals_biased_relu, equals_relu
from drsn_jax.evaluation.threshold_study import SCALES, NoiseStudy
from drsn_jax.report.page import Block, Picture
from drsn_jax.report.signal_figures import draw_waveform
from drsn_jax.report.style import COLOURS, legend_beside, panels, styled
from drsn_jax.report.tables import Table, percent


def threshold_blocks(studies: Mapping[str, NoiseStudy]) -> Iterator[Block]:
    yield Picture(
        _profiles(studies), "Each unit's mean threshold (left) and the share of values that it zeroes (right)."
    )
    yield Picture(_sensitivity(studies), "The loss's gradient with respect to the thresholds, and scaling them all.")
    rows = [[noise, *map(percent, study.accuracy_by_scale)] for noise, study in studies.items()]
    yield Table("Accuracy, %, with every threshold scaled", ["noise", *(f"x{scale:g}" for scale in SCALES)], rows)
    yield Picture(_saliency(studies), "A signal (left), and the gradient of its class's logit by sample (right).")


@styled
def _profiles(studies: Mapping[str, NoiseStudy]) -> Figure:
    figure, all_axes = panels(2 * len(studies), height=2, sharex=True)
    profiles = [study.profile for study in studies.values()]
    for column, (field, scale, label) in enumerate([("thresholds", 1, "threshold"), ("zeroed", 100, "zeroed, %")]):
        values = scale * np.array([getattr(profile, field) for profile in profiles])
        for axes, noise, profile, cells in zip(all_axes[column::2], studies, profiles, values, strict=True):
            units = np.arange(cells.shape[1]) + 1
            mesh = axes.pcolormesh(units, profile.snr_db, cells, shading="nearest", vmin=0, vmax=values.max())
            axes.set(title=noise, ylabel="SNR, dB", xticks=units)
            axes.grid(visible=False)
        axes.set_xlabel("unit")
        figure.colorbar(mesh, ax=all_axes[column::2], label=label, location="bottom", aspect=40)
    return figure


@styled
def _sensitivity(studies: Mapping[str, NoiseStudy]) -> Figure:
    figure, (left, right) = panels(2)
    for noise, study in studies.items():
        left.plot(np.arange(len(study.gradient_size)) + 1, study.gradient_size, marker="o", label=noise)
        right.plot(SCALES, 100 * study.accuracy_by_scale, marker="o")
    left.set(xlabel="unit", ylabel="mean |d loss / d threshold|", ylim=0)
    left.xaxis.set_major_locator(MaxNLocator(integer=True))
    right.set(xlabel="scale of the thresholds", ylabel="accuracy, %")
    legend_beside(figure, left)
    return figure


@styled
def _saliency(studies: Mapping[str, NoiseStudy]) -> Figure:
    figure, axes = panels(2 * len(studies), height=1.5, sharex=True)
    for (noise, study), left, right in zip(studies.items(), axes[::2], axes[1::2], strict=True):
        draw_waveform(left, study.example, None)
        left.set_title(f"{study.example_name}, {noise}", loc="left")
        right.plot(study.example_saliency, linewidth=0.6, color=COLOURS[3])
    for bottom in axes[-2:]:
        bottom.set_xlabel("sample")
    return figure


@styled
def soft_threshold_against_relu() -> Figure:
    """The cases of the paper's section 5, on features from -3 to 3."""
    x = np.linspace(-3, 3, 241)
    # The threshold and its bias, then the ReLU's bias.
    cases = {"Figures 2, 10, 11": (1, 0, 0), "Figures 12, 13": (1, 0.5, 0.5), "Figure 14, equation 19": (1.6, 1.6, 0)}
    cases |= {"Equation 19 fails": (1, 1, 0), "Equation 20": (1.2, 2, 0.8), "Equation 20 fails": (0.4, 1.2, 0.8)}
    figure, all_axes = panels(len(cases), columns=3, height=2.4, sharex=True, sharey=True)
    for axes, (name, (tau, bias, relu_bias)) in zip(all_axes, cases.items(), strict=True):
        same = equals_relu(x, tau, bias) if relu_bias == 0 else equals_biased_relu(x, tau, bias)
        axes.axvspan(-tau - bias, tau - bias, color=COLOURS[0], alpha=0.1, linewidth=0, label="zeroed")
        axes.plot(x, soft_threshold(x + bias, tau), linewidth=2.5, label="soft threshold")
        axes.plot(x, np.maximum(x + relu_bias, 0), "--", label="ReLU")
        axes.set(title=f"{name}\nthreshold {tau}, bias {bias}: {'equal' if same else 'different'}", xlim=(-3, 3))
    legend_beside(figure, all_axes[0])
    return figure
