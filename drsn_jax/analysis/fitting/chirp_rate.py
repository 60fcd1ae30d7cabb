"""The rate of the strongest linear sweep in a signal, from coarse to fine."""

import numpy as np
import scipy.fft
from jaxtyping import Float

from drsn_jax.analysis.fitting.fit import Samples
from drsn_jax.analysis.fitting.spectra import energy, fft_size, peak_offset, phasor, vertex

_RATE_STEP = 1.5  # In cycles over a segment, across its length. Half a step loses 3% of the energy.
_NEIGHBOURS = np.arange(-3, 4)


def peak_heights(rows: np.ndarray, padding: float = 1.7) -> Float[np.ndarray, "*batch"]:
    """The largest magnitude in each row's spectrum, interpolated between bins."""
    spectra = np.abs(scipy.fft.fft(rows, fft_size(padding * rows.shape[-1])))
    best, size = spectra.argmax(axis=-1), spectra.shape[-1]
    starts = np.arange(0, spectra.size, size).reshape(rows.shape[:-1])
    before, peak, after = (spectra.take(starts + (best + side) % size) for side in (-1, 0, 1))
    return peak + peak_offset(before, peak, after) * (after - before) / 4


def concentrations(x: Samples, rates: Float[np.ndarray, " rate"], segment: int) -> Float[np.ndarray, "rate segment"]:
    """The share of all the energy that lies in the strongest tone of each segment, once each rate is taken off."""
    count = max(round(len(x) / segment), 1)
    segment = min(segment, len(x) // count)
    rows = x[(len(x) - count * segment) // 2 :][: count * segment].reshape(count, segment)
    chirps = phasor(-0.5 * rates[:, None] * (np.arange(segment) - segment / 2) ** 2)
    return (peak_heights(chirps[:, None] * rows) ** 2) / (segment * energy(rows.ravel()))


def coarse_rates(x: Samples, fastest: float, segment: int, count: int = 1) -> list[float]:
    """The best few rates up to `fastest` in either direction, as segments of this length resolve them."""
    step = _RATE_STEP / segment**2
    rates = step * np.arange(-np.ceil(fastest / step), np.ceil(fastest / step) + 1)
    shares, found = concentrations(x, rates, segment).sum(axis=1), []
    for _ in range(count):
        found.append(float(rates[best := int(shares.argmax())]))
        shares[max(best - 2, 0) : best + 3] = 0
    return found


def refined_rate(x: Samples, rate: float, segment: int) -> float:
    """The best rate near one that was found on segments half as long."""
    step = _RATE_STEP / segment**2
    place, _ = vertex(concentrations(x, rate + step * _NEIGHBOURS, segment).sum(axis=1))
    return rate + step * (_NEIGHBOURS[0] + place)


def pulse_rates(x: Samples, fastest: float, budget: int, count: int = 1) -> list[float]:
    """The rates of sweeps that last all of `x`. About `budget` are tried first, on shorter segments."""
    halvings = max(int(np.ceil(np.log2(2 * fastest * len(x) ** 2 / (_RATE_STEP * budget) + 1e-9) / 2)), 0)
    rates = coarse_rates(x, fastest, len(x) >> halvings, count)
    for halving in reversed(range(max(halvings, 1))):
        rates = [refined_rate(x, rate, len(x) >> halving) for rate in rates]
    return rates
