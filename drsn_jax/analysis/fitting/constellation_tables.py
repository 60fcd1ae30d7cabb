"""What the demodulator looks up about each constellation: how to find its carrier, and how likely each symbol is.

With tables over the plane, 1024-QAM costs no more to try than BPSK. Each is built when it is first needed.
"""

import dataclasses
import functools
import math

import numpy as np
from jaxtyping import Complex, Float, Int

from drsn_jax.analysis.fitting.fit import Samples
from drsn_jax.analysis.fitting.spectra import TINY, energy, kurtosis, phasor, power, unit_power, vertex
from drsn_jax.signals.constellations import CONSTELLATIONS, OTHER_CONSTELLATIONS

OUTLIERS = 0.01  # The share of symbols that may lie anywhere, such as those of a header or a click.

_HARMONICS = (1, 2, 4, 8, 12, 16, 28, 32, 64)
_CELL, _REACH = 0.02, 100  # A cell's side at unit power, and the cells from the origin to the table's edge.
_ALONG = ((np.arange(-_REACH, _REACH) + 0.5) * _CELL).astype(np.float32)
_ACROSS = _ALONG[_REACH:]  # Every constellation is its own mirror image, so half of the plane serves.
_LEAST_NOISE, _NOISE_RATIO = 5e-4, 1.5
_NOISES = _LEAST_NOISE * _NOISE_RATIO ** np.arange(19)  # As shares of the power: from 33 dB down to -5 dB.
_RING_BLUR = 0.1


@dataclasses.dataclass(frozen=True, eq=False)
class Constellation:
    """Points of unit power. `name` is a class or, for an order that has none, a family."""

    name: str
    points: Samples

    @functools.cached_property
    def distance(self) -> float:
        """Between neighbouring points."""
        return float(np.partition(np.abs(self.points - self.points[np.abs(self.points).argmin()]), 1)[1])

    @functools.cached_property
    def kurtosis(self) -> float:
        return kurtosis(self.points)

    @functools.cached_property
    def harmonic(self) -> int:
        """The multiple of the phase that takes the modulation off best. Noise blurs a high one the more."""
        rings = _ring_of(self.points)
        return max(_HARMONICS, key=lambda each: power(self._ring_means(each)[rings]).mean() / each**0.75)

    @functools.cached_property
    def rotations(self) -> Samples:
        """The turns that the harmonic cannot tell apart, though they move the points."""

        def is_symmetric(order: int) -> bool:
            turned = self.points[:16, None] * np.exp(2j * np.pi / order)
            return bool(np.abs(turned - self.points).min(axis=1).max() < 1e-3)

        symmetry = max(order for order in _HARMONICS if self.harmonic % order == 0 and is_symmetric(order))
        return phasor(np.arange(self.harmonic // symmetry) / self.harmonic)

    def carrier_weights(self, symbols: Samples) -> Samples:
        """For each symbol, the conjugate of the harmonic's mean on its ring, which says how far to trust it."""
        return self._weights[_ring_of(symbols)]

    def nearest(self, symbols: Samples) -> Samples:
        points = self._nearest[_cell_of(symbols)]
        return np.where(symbols.imag < 0, points.conj(), points)

    def log_likelihood(self, symbols: Samples) -> tuple[float, float]:
        """Against Gaussian noise, at the likeliest share of noise in symbols of about unit power; and that share."""
        count, level = len(symbols), energy(symbols) / len(symbols)
        by_noise = np.ones(count, np.float32) @ self._log_ratios.take(_cell_of(symbols), axis=0)
        place, value = vertex(by_noise)
        return value + count * (math.log(level) + 1 - level), _LEAST_NOISE * _NOISE_RATIO**place

    def _ring_means(self, harmonic: int) -> Complex[np.ndarray, " ring"]:
        radius = np.abs(self.points)
        near = np.exp(-(((_ACROSS[:, None] - radius).astype(float) / _RING_BLUR) ** 2)) + TINY
        bare = phasor(-harmonic * np.angle(self.points) / math.tau) * np.minimum(radius, 1) ** 2
        return (near @ bare / near.sum(axis=1)).astype(np.complex64)

    @functools.cached_property
    def _weights(self) -> Complex[np.ndarray, " ring"]:
        return self._ring_means(self.harmonic)

    @functools.cached_property
    def _nearest(self) -> Complex[np.ndarray, " cell"]:
        across = (_ACROSS[:, None] - self.points.imag) ** 2
        return np.concatenate([self.points[((x - self.points.real) ** 2 + across).argmin(axis=1)] for x in _ALONG])

    @functools.cached_property
    def _log_ratios(self) -> Float[np.ndarray, "cell noise"]:
        """A Gaussian around a point is a product of two, so the sum over points is a product of matrices."""
        tables = []
        for noise in _NOISES.tolist():
            points = self.points * math.sqrt(1 - noise)
            along, across = (
                np.exp(axis[:, None] ** 2 - np.minimum((axis[:, None] - part) ** 2 / noise, 30))
                for axis, part in ((_ALONG, points.real), (_ACROSS, points.imag))
            )
            tables.append(np.log((1 - OUTLIERS) / (len(points) * noise) * along @ across.T + OUTLIERS).ravel())
        return np.stack(tables, axis=1)


@functools.cache
def constellations() -> list[Constellation]:
    others = [(family, points) for family, each in OTHER_CONSTELLATIONS.items() for points in each]
    named = [*CONSTELLATIONS.items(), *others]
    return [Constellation(name, unit_power(points.astype(np.complex64))) for name, points in named]


def _ring_of(symbols: Samples) -> Int[np.ndarray, " symbol"]:
    return np.minimum(np.abs(symbols) / _CELL, _REACH - 1).astype(int)


def _cell_of(symbols: Samples) -> Int[np.ndarray, " symbol"]:
    along = np.minimum(np.maximum(symbols.real / _CELL + _REACH, 0), 2 * _REACH - 1).astype(int)
    return along * _REACH + np.minimum(np.abs(symbols.imag) / _CELL, _REACH - 1).astype(int)
