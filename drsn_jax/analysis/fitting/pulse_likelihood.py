"""How well each candidate waveform accounts for a pulse, once a receiver's echoes, filter and drift are allowed for."""

import math

import numpy as np
import scipy.fft

from drsn_jax.analysis.fitting.fit import Samples
from drsn_jax.analysis.fitting.spectra import TINY, block_means, energy, fft_size, power, rolled, zero_padded

_IMPERFECTION = 0.2  # The usual size of an echo, a filter's slope or a drift, against the pulse itself.


def matched_energy(x: Samples, waveform: Samples) -> float:
    return abs(np.vdot(waveform, x)) ** 2 / energy(waveform)


def weighed(x: Samples, waveforms: dict[str, Samples], width: float) -> dict[str, tuple[Samples, float]]:
    """Each waveform through the channel that suits it best, and its log-likelihood against noise alone."""
    leader = max(waveforms.values(), key=lambda each: matched_energy(x, each))
    noise = max(energy(x) - matched_energy(x, leader), 0) / len(x) + 1e-6
    fitted = {name: _through_channel(x, each, noise, width) for name, each in waveforms.items()}
    leader, most = max(fitted.values(), key=lambda each: each[1])
    noise, values = _noise_under(x - leader, leader)
    # The noise's level is not known, so the likelihood goes with the log of the energy that each fit leaves.
    total = noise * values + most
    return {name: (each, -values * math.log(1 - gained / total)) for name, (each, gained) in fitted.items()}


def _noise_under(residual: Samples, waveform: Samples) -> tuple[float, float]:
    """The noise's power a sample in the waveform's own time and band, and how many independent values measure it."""
    first, last = np.flatnonzero(waveform)[[0, -1]] if waveform.any() else (0, len(waveform))
    residual, waveform = residual[first : last + 1], waveform[first : last + 1]
    size = fft_size(max(len(residual), 2))
    cells = max(min(size // 64, 32), 1)
    # Half a cell's turn puts a tone at zero frequency in the middle of one.
    spectra = power(scipy.fft.fft([residual, waveform], size))
    noise, weights = (block_means(rolled(each, size // cells // 2), cells).astype(float) + TINY for each in spectra)
    weights /= weights.sum()
    return float(noise @ weights) / len(residual) + 1e-6, len(residual) / cells / float(weights @ weights)


def _through_channel(x: Samples, waveform: Samples, noise: float, width: float) -> tuple[Samples, float]:
    """The waveform with the echoes, the filter and the drift that bring it nearest to `x`, and the energy that gains.

    Each is held back as a prior of its usual size would, so that in a weak pulse they fit no noise.
    """
    delay, place = max(round(0.4 / width), 1), np.linspace(-1, 1, len(x), dtype=np.float32)
    delay = min(delay, max(len(x) // 64, 1))
    padded = zero_padded(waveform, 2 * delay, 2 * delay)
    echoes = [padded[shift * delay :][: len(x)] - waveform for shift in (0, 1, 3, 4)]
    columns = np.stack([waveform, *echoes, waveform * place * 1.7, waveform * (3.3 * place**2 - 1.1)])
    gram, matches = columns.conj() @ columns.T, columns.conj() @ x
    level = abs(matches[0] / (gram[0, 0] + TINY)) ** 2 + TINY
    prior = np.diag([1e-6] + [noise / (level * _IMPERFECTION**2) + 1e-5 * gram[0, 0].real] * (len(columns) - 1))
    weights = np.linalg.solve(gram + prior, matches)
    return weights.astype(np.complex64) @ columns, float(np.vdot(matches, weights).real)
