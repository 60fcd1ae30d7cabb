"""How many evenly spaced tones a row of symbols keeps to, though each symbol leaks into its neighbours."""

import math
from typing import NamedTuple

import numpy as np
import scipy.fft
from jaxtyping import Float

from drsn_jax.analysis.fitting.spectra import TINY, energy

Row = Float[np.ndarray, " symbol"]

# What a Gaussian filter or a receiver's takes from alternating symbols. Root-raised-cosine pulses add a little.
_LOSSES = np.array([-0.3, 0, 0.2, 0.35, 0.5, 0.6, 0.7, 0.78, 0.85], np.float32)[:, None]
_OUTLIERS = 0.02
_WIDENINGS = np.array([0.8, 1, 1.3, 2], np.float32)[:, None]  # Decisions understate noise that reaches the next level.
_EVEN_SPREAD = 0.2  # The nats a symbol that evenly spread frequencies gain on a Gaussian. A sine's gain a little more.
_UNRIVALLED = 7.0  # A separation that no other count of tones can beat.


class Tones(NamedTuple):
    """One count of tones, fitted. Frequencies are in the row's own unit.

    Attributes:
        structure: The log-likelihood against a frequency that wanders with no levels in it.
        separation: The spacing, in deviations of the noise.
        levels: Each symbol's tone, in spacings from `centre`.
        leak: The share of a symbol that goes to each of its neighbours.
    """

    order: int
    structure: float
    separation: float
    levels: Row
    centre: float
    spacing: float
    leak: float

    @property
    def uses_all_tones(self) -> bool:
        counts = np.bincount(np.rint(self.levels + (self.order - 1) / 2).astype(int))
        return int(np.count_nonzero(counts > 0.2 * len(self.levels) / self.order)) > 0.8 * self.order


def count_tones(means: Row, middles: Row, orders: list[int]) -> list[Tones]:
    """The likeliest first, from each symbol's mean frequency over all of it and over its middle half."""
    count, both = len(means), np.stack([means - means.mean(), middles - middles.mean()]).astype(np.float32)
    responses = 1 - _LOSSES * np.sin(np.arange(count) * np.float32(math.pi / 2 / count)) ** 2
    rows = scipy.fft.idct(scipy.fft.dct(both)[:, None] / responses).reshape(-1, count)
    ranked, found = np.sort(rows, axis=1), []
    for order in orders:
        if 3 * order <= count:
            found.append(_fitted(means, _first_levels(rows, ranked, order), order))
            if found[-1].separation > _UNRIVALLED:
                break
    return sorted(found, key=lambda each: -each.structure)


def _first_levels(rows: Float[np.ndarray, "row symbol"], ranked: np.ndarray, order: int) -> Row:
    """From the equalised row in which evenly spaced levels are the sharpest. Rows have a mean of zero."""
    count, top = rows.shape[1], (order - 1) / 2
    outer = min(count // (3 * order), count // 8)
    low, high = ranked[:, outer, None], ranked[:, -1 - outer, None]
    place = (rows - (low + high) / 2) * ((order - 1) / (high - low + 1e-9))
    for _ in range(2):
        levels = _sliced(place, top)
        mean = levels.mean(axis=1, keepdims=True)
        covariance = (levels * rows).mean(axis=1, keepdims=True)
        place = mean + rows * (levels.var(axis=1, keepdims=True) / (covariance + 1e-9))
    levels = _sliced(place, top)
    return levels[(np.minimum((place - levels) ** 2, 0.3).mean(axis=1) / (levels.var(axis=1) + 1e-9)).argmin()]


def _sliced(place: np.ndarray, top: float) -> np.ndarray:
    return np.minimum(np.maximum(np.rint(place + top), 0), 2 * top) - top


def _fitted(means: Row, levels: Row, order: int) -> Tones:
    """Take off what the decided neighbours leak, and decide again."""
    count, top = len(means), (order - 1) / 2
    for _ in range(2):
        padded = np.concatenate([[0, 0], levels, [0, 0]])
        design = np.stack([np.ones(count), levels, padded[1:-3] + padded[3:-1], padded[:-4] + padded[4:]])
        # A preamble's neighbours are always its opposite, so a little ridge prefers no leak.
        centre, own, near, far = np.linalg.solve(design @ design.T + np.diag([1e-6, 1e-6, 0.5, 2]), design @ means)
        own = max(own, 1e-9)
        place = (means - centre - near * design[2] - far * design[3]) / own
        levels = _sliced(place, top)
    deviations = math.sqrt(np.minimum((place - levels) ** 2, 0.3).mean() + 1e-4) * _WIDENINGS
    # Only the two nearest tones matter.
    errors = np.stack([place - levels, place - _sliced(levels + np.sign(place - levels), top)]).astype(np.float32)
    errors[1, errors[1] == errors[0]] = order
    density = np.exp(-np.minimum((errors[:, None] / deviations) ** 2 / 2, 60)).sum(axis=0) / (order * deviations)
    wandering = _innovation(means) / own * math.exp(0.5 - _EVEN_SPREAD)
    values = np.log((1 - _OUTLIERS) * density * wandering + _OUTLIERS / 2).sum(axis=1)
    spacing = max(own + 2 * (near + far), own / 2)
    separation = 1 / float(deviations[values.argmax(), 0])
    return Tones(order, float(values.max()), separation, levels, float(centre), float(spacing), float(near / spacing))


def _innovation(means: Row) -> float:
    """The deviation of what the previous symbol does not predict. Alternation counts as data, not as prediction."""
    centred = means - means.mean()
    likeness = max(float(centred[1:] @ centred[:-1]) / energy(centred), 0)
    return math.sqrt(energy(centred) / len(means) * (1 - likeness**2)) + TINY
