"""What can be measured of a pulse before its code is known, to start the search from: its edges and its sweep."""

import functools
import math

import numpy as np
import scipy.fft
from jaxtyping import Float

from drsn_jax.analysis.fitting.baseband import Baseband
from drsn_jax.analysis.fitting.chirp_rate import pulse_rates
from drsn_jax.analysis.fitting.spectra import fft_size, phasor, power, resized, strongest_line, unit_power

_STRONG_KURTOSIS = 1.3  # A steady envelope 7 dB above the noise in its band.
_SEARCH_OVERSAMPLING = 2.6
_FEWEST_SEARCHED = 160
_TIGHT_CUT = 0.03, 3.0  # A pulse often begins within this share of its row's start, which is worth so many nats.


class Clues:
    """A pulse as the search sees it: its surroundings trimmed, at the least rate that holds its band.

    Attributes:
        x: Those samples. They begin at sample `first` of the signal, and each is `step` of the signal's.
        width: Of the band, in cycles per sample of `x`.
        is_strong: Whether the edges and the sweep are plain to see.
    """

    def __init__(self, signal: Baseband) -> None:
        extent, count = signal.extent, len(signal.samples)
        self.is_strong = signal.kurtosis < _STRONG_KURTOSIS
        self._start, self._stop = _edge_probabilities(signal)
        margin = 0.04 * (extent.stop - extent.start) + 2
        self.first = max(int(np.searchsorted(self._start, 0.005) - margin), 0)
        x = signal.samples[self.first : min(int(np.searchsorted(self._stop, 0.995) + margin), count)]
        size, width = fft_size(len(x)), signal.band(0.9)[1]
        kept = min(fft_size(max(_SEARCH_OVERSAMPLING * width * size, _FEWEST_SEARCHED)), size)
        self.step = size / kept
        self.x = unit_power(scipy.fft.ifft(resized(scipy.fft.fft(x, size), kept))[: math.ceil(len(x) / self.step)])
        self.width = width * self.step
        plain = (np.array([extent.start, extent.stop]) - 0.5 - self.first) / self.step
        start, stop = self.likeliest_edges = plain if self.is_strong else self.edges(np.full((2, 1), 0.5))[:, 0]
        self._inside = slice(max(round(start), 0), max(round(stop), round(start) + 8))

    def edges(self, draws: Float[np.ndarray, "2 candidate"]) -> Float[np.ndarray, "2 candidate"]:
        """Starts and stops at these quantiles of their distributions."""
        places = np.stack([np.searchsorted(self._start, draws[0]), np.searchsorted(self._stop, draws[1])])
        return (places - 0.5 - self.first) / self.step

    @functools.cached_property
    def rates(self) -> list[float]:
        """Of the strongest linear sweeps, the strongest first."""
        x = self.x[self._inside]
        budget, count = (24, 1) if self.is_strong else (max(2**17 // len(x), 24), 3 if len(x) < 1024 else 1)
        return pulse_rates(x, min(2 * self.width, 1.3) / len(x), budget, count)

    @functools.cached_property
    def uncoded_rate(self) -> float:
        """Of a sweep under a binary code, which squaring takes off."""
        x = self.x[self._inside]
        return pulse_rates(x * x, 3 * self.width / len(x), 24)[0] / 2

    def vertex(self, rate: float, states: int) -> float:
        """When a sweep that is rounded to so many phase states passes zero frequency.

        Rounding adds a second sweep, `1 - states` times as fast, and the two cross there.
        """
        middle = len(self.x) / 2
        squares = (np.arange(len(self.x)) - middle) ** 2 / 2
        own, other = (strongest_line(self.x * phasor(-k * rate * squares)).frequency for k in (1, 1 - states))
        return middle + ((other - own + 0.5) % 1 - 0.5) / (states * rate)


def _edge_probabilities(signal: Baseband) -> tuple[Float[np.ndarray, " edge"], Float[np.ndarray, " edge"]]:
    """The distribution functions of the pulse's start and of its stop, from the power of each sample."""
    squares, extent = power(signal.in_band), signal.extent
    count, inside = len(squares), extent.stop - extent.start
    on, band = float(squares[extent].mean()) + 1e-9, min(1.3 * max(signal.width, 24 / count), 1)
    off = (squares.sum() - on * inside) / (count - inside) if inside < 0.9 * count else signal.floor * band
    # With the level outside at a twelfth of that inside, the odds turn at half of the amplitude.
    off = min(max(off, on / 12), on / 1.25)
    nats = np.concatenate(
        [[0], np.cumsum(band * (np.minimum(squares, 3 * on) * (1 / off - 1 / on) - math.log(on / off)))]
    )
    place = np.arange(count + 1)
    shortest = max(inside // 4, 8)

    def distribution(log_odds: np.ndarray) -> np.ndarray:
        total = np.cumsum(np.exp(np.maximum(log_odds - log_odds.max(), -50)))
        return total / total[-1]

    share, bonus = _TIGHT_CUT
    to_start, to_stop = bonus * (place < share * count) - nats, bonus * (place > (1 - share) * count) + nats
    # Each edge is weighed with the best choice of the other.
    best_stop = np.maximum.accumulate(to_stop[::-1])[::-1][shortest:]
    best_start = np.maximum.accumulate(to_start)[:-shortest]
    never = np.full(shortest, -np.inf)
    return distribution(to_start + np.concatenate([best_stop, never])), distribution(
        to_stop + np.concatenate([never, best_start])
    )
