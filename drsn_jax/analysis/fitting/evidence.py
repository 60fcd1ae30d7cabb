"""Thinning a signal and its fit to a few hundred numbers for a page to draw."""

import math

import numpy as np
from jaxtyping import Float

from drsn_jax.analysis.fitting.baseband import Baseband
from drsn_jax.analysis.fitting.fit import Evidence, Fit, Samples
from drsn_jax.analysis.fitting.spectra import block_means

_MOST_POINTS, _MOST_VALUES = 512, 256
_SYMBOLS_DRAWN = 64  # More would blur into each other.
_BY_AMPLITUDE = ("ask", "psk", "qam", "ofdm", "binary_code", "tone")


def evidence_for(signal: Baseband, fit: Fit, family: str | None) -> Evidence:
    """The envelope, for families that it shows best, or else the frequency, against time."""
    start, stop = signal.extent.start, signal.extent.stop
    if fit.symbol_rate and not fit.chips:
        stop = min(stop, start + round(_SYMBOLS_DRAWN / fit.symbol_rate))
    if fit.waveform is not None:
        stop = max(min(stop, len(fit.waveform)), start + 2)
    count, by_amplitude = min(stop - start - 1, _MOST_VALUES), family in _BY_AMPLITUDE

    def trace(x: Samples) -> Float[np.ndarray, " value"]:
        x = x[start:stop]
        if by_amplitude:
            return block_means(np.abs(x), count).astype(np.float32)
        turns = np.angle(block_means(x[1:] * x[:-1].conj(), count)) / math.tau
        return (signal.centre + turns / signal.step).astype(np.float32)

    step = (stop - start) / count * signal.step
    return Evidence(
        None if fit.symbols is None else fit.symbols[:_MOST_POINTS].copy(),
        "amplitude" if by_amplitude else "frequency",
        start * signal.step + step / 2,
        step,
        trace(signal.in_band),
        None if fit.waveform is None or len(fit.waveform) < stop else trace(fit.waveform),
    )
