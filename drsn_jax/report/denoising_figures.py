"""Figures of wavelet denoising."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from drsn_jax.report.signal_figures import draw_waveform, label_frequency, label_time
from drsn_jax.report.style import panels, styled
from drsn_jax.wavelets import cwt

MOST_DRAWN_SAMPLES = 2**15


@styled
def before_and_after(noisy: np.ndarray, quiet: np.ndarray, sample_rate_hz: float | None) -> Figure:
    """Both signals, or their starts if they are long, above their Morlet scalograms on one colour scale."""
    both, rate = np.stack([noisy[:MOST_DRAWN_SAMPLES], quiet[:MOST_DRAWN_SAMPLES]]), sample_rate_hz or 1
    length = both.shape[1]
    scales = np.geomspace(2, max(min(length / 8, 512), 4), 96)
    coefficients, frequencies = cwt(both, scales, sampling_period=1 / rate)
    sizes = np.abs(coefficients)
    if np.iscomplexobj(both):  # Negative frequencies fold onto positive ones.
        sizes = np.hypot(sizes, np.abs(cwt(both.conj(), scales)[0]))
    starts = np.arange(0, length, max(length // 1024, 1))
    sizes = np.maximum.reduceat(sizes, starts, axis=-1)
    figure, axes = panels(4, height=2.4, sharex=True, sharey="row")
    for index, title in enumerate(("before", "after")):
        draw_waveform(axes[index], both[index], sample_rate_hz)
        axes[index].set_title(title + f", the first {length:,} samples" * (length < len(noisy)))
        below = axes[2 + index]
        below.pcolormesh(
            starts / rate, frequencies, sizes[:, index], shading="nearest", vmin=0, vmax=sizes.max(), rasterized=True
        )
        below.set_yscale("log")
        below.grid(visible=False)
        below.minorticks_off()
        below.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        below.yaxis.set_major_formatter("{x:g}")
        label_time(below, sample_rate_hz)
    label_frequency(axes[2], sample_rate_hz)
    return figure
