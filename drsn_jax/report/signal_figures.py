"""Figures of signals in time and frequency."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from drsn_jax.report.style import panels, styled

MOST_EXAMPLES = 12
_MOST_POINTS = 2048


@styled
def example_signals(signals: Mapping[str, np.ndarray], sample_rate_hz: float | None) -> Figure:
    shown = list(signals.items())[:MOST_EXAMPLES]
    figure, axes = panels(2 * len(shown), height=1.35, sharex=True)
    for (title, signal), left, right in zip(shown, axes[::2], axes[1::2], strict=True):
        draw_waveform(left, signal, sample_rate_hz)
        left.set_title(title, loc="left")
        _draw_spectrogram(right, signal, sample_rate_hz)
    for bottom in axes[-2:]:
        label_time(bottom, sample_rate_hz)
    return figure


def draw_waveform(axes: Axes, signal: np.ndarray, sample_rate_hz: float | None) -> None:
    """I and Q, or the one real part. A long signal is drawn as the band between its extremes."""
    step = math.ceil(len(signal) / _MOST_POINTS)
    starts = np.arange(0, len(signal), step)
    for part in (signal.real, signal.imag) if np.iscomplexobj(signal) else (signal,):
        time = starts / (sample_rate_hz or 1)
        if step == 1:
            axes.plot(time, part, linewidth=0.6)
        else:
            axes.fill_between(time, np.minimum.reduceat(part, starts), np.maximum.reduceat(part, starts), alpha=0.7)


def label_time(axes: Axes, sample_rate_hz: float | None) -> None:
    axes.set_xlabel("time" if sample_rate_hz else "sample")
    if sample_rate_hz:
        axes.xaxis.set_major_formatter(EngFormatter("s"))
        axes.locator_params(axis="x", nbins=5)


def label_frequency(axes: Axes, sample_rate_hz: float | None) -> None:
    if sample_rate_hz:
        axes.yaxis.set_major_formatter(EngFormatter("Hz"))
    else:
        axes.set_ylabel("cycles/sample")


def _draw_spectrogram(axes: Axes, signal: np.ndarray, sample_rate_hz: float | None) -> None:
    width = max(2 * math.isqrt(len(signal)), 4)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(signal, width // 2), width)[:: max(len(signal) // 128, 1)]
    spectra = np.fft.fftshift(np.fft.fft(frames * np.hanning(width), 2 * width), axes=1)
    lowest, rate = (-0.5 if np.iscomplexobj(signal) else 0), sample_rate_hz or 1
    image = np.abs(spectra if lowest else spectra[:, width:]).T
    axes.imshow(image, origin="lower", aspect="auto", extent=(0, len(signal) / rate, lowest * rate, rate / 2))
    axes.grid(visible=False)
    label_frequency(axes, sample_rate_hz)
