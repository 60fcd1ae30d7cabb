"""Which constellation a row of symbols follows: carrier recovery, equalisation and the likelihood of each."""

import functools
import math
from typing import NamedTuple

import numpy as np
import scipy.special
from jaxtyping import Complex, Float

from drsn_jax.analysis.fitting.fit import Samples
from drsn_jax.analysis.fitting.spectra import (
    TINY,
    energy,
    kurtosis,
    moving_mean,
    moving_sum,
    phasor,
    power,
    strongest_line,
    tone,
    unit_power,
    unwrapped_turns,
)
from drsn_jax.signals.constellations import CONSTELLATIONS, OTHER_CONSTELLATIONS, TURNS_PER_SYMBOL

Taps = Complex[np.ndarray, "symbol tap"]

_HARMONICS = (1, 2, 4, 8, 12, 16, 28, 32, 64)
_RADII = np.linspace(0, 2, 65)
_OUTLIERS = 0.01  # The share of symbols that may lie anywhere, such as those of a header or a click.
_RING_WIDTH = 0.08
_CLEAN = 9.0  # Points this many deviations of the noise apart leave no room for a denser constellation.
_RESOLVED = 2.8  # Below this, decisions are too often wrong to learn from.
_SYMBOLS_PER_TAP = 12
_RARE = 2.0  # Nats against the best of a family's orders that have no class.


class _Constellation(NamedTuple):
    """Points of unit power, and what finds their carrier.

    Attributes:
        harmonic: The power of the phase that takes the modulation off best.
        weights: By `_RADII`, the conjugate of that power's mean, which says how far to trust a symbol.
        rotations: The turns of the constellation that the harmonic cannot tell apart, though they differ.
    """

    name: str
    points: Samples
    distance: float
    kurtosis: float
    harmonic: int
    weights: Complex[np.ndarray, " radius"]
    rotations: Samples


class Demodulation(NamedTuple):
    """The likeliest constellation's symbols, and every constellation's log-likelihood against Gaussian noise.

    Attributes:
        structure: How much likelier the best is, in nats, than a cloud, a ring or a line with no points in it.
        eye: How much steadier the envelope is at the symbols than between them, in kurtosis.
        symbols, decided, carrier: As received, the nearest points, and the rotation that was taken off.
    """

    log_likelihoods: dict[str, float]
    structure: float
    eye: float
    symbols: Samples
    decided: Samples
    carrier: Samples


class _Trial(NamedTuple):
    log_likelihood: float
    separation: float
    symbols: Samples
    nearest: np.ndarray
    carrier: Samples
    constellation: _Constellation


@functools.cache
def _constellations() -> list[_Constellation]:
    others = [(family, points) for family, each in OTHER_CONSTELLATIONS.items() for points in each]
    return [
        _described(name, unit_power(points.astype(np.complex64))) for name, points in [*CONSTELLATIONS.items(), *others]
    ]


def _described(name: str, points: Samples) -> _Constellation:
    radius, turns = np.abs(points), np.angle(points) / math.tau
    near = np.exp(-(((_RADII[:, None] - radius) / 0.1) ** 2)) + TINY
    means = {m: near @ (phasor(-m * turns) * np.minimum(radius, 1) ** 2) / near.sum(axis=1) for m in _HARMONICS}
    # Noise blurs a high harmonic, so it has to be much the stronger.
    harmonic = max(means, key=lambda m: np.interp(radius, _RADII, power(means[m])).mean() / m**0.75)

    def is_symmetric(order: int) -> bool:
        return bool(np.abs(points[:16, None] * np.exp(2j * np.pi / order) - points).min(axis=1).max() < 1e-3)

    symmetry = max(order for order in _HARMONICS if harmonic % order == 0 and is_symmetric(order))
    distance = float(np.partition(np.abs(points - points[radius.argmin()]), 1)[1])
    rotations = phasor(np.arange(harmonic // symmetry) / harmonic)
    return _Constellation(
        name, points, distance, kurtosis(points), harmonic, means[harmonic].astype(np.complex64), rotations
    )


def demodulate(taps: Taps, proposed: dict[str, float], has_carrier: bool) -> Demodulation:
    """`taps` holds the samples around each symbol, with the symbol's own in the middle."""
    taps = taps / math.sqrt(energy(taps[:, taps.shape[1] // 2]) / len(taps))
    between = taps[:, taps.shape[1] // 2 + 1]
    reach = min(taps.shape[1], len(taps) // _SYMBOLS_PER_TAP) // 2
    taps = np.ascontiguousarray(taps[:, taps.shape[1] // 2 - reach : taps.shape[1] // 2 + reach + 1])
    adjoint = taps.conj().T
    # Least squares, pulled a little toward no equaliser, which leaves alone the frequencies that hold no signal.
    inverse = np.linalg.inv(adjoint @ taps + 1e-3 * len(taps) * np.eye(len(adjoint), dtype=np.float32)) @ adjoint
    y = taps[:, reach] if has_carrier else _blindly_equalised(taps, inverse)
    measured, trials = kurtosis(y), []
    is_real = has_carrier or strongest_line(y * y).amplitude > 0.4
    for each in sorted(_constellations(), key=lambda each: (-proposed.get(each.name, 0), len(each.points))):
        # Noise only moves the kurtosis toward two, and no more points can be told apart than there are symbols.
        if (each.harmonic == 1) != has_carrier or (
            is_real and each.harmonic > 2 and not has_carrier and measured < 1.9 and each.name not in ("qpsk", "psk8")
        ):
            continue
        if min(each.kurtosis, 2) > measured + 0.1 + 2 / math.sqrt(len(y)) or len(each.points) > 2 * len(y):
            continue
        if trial := _tried(y, taps, inverse, each):
            trials.append(trial)
            if trial.separation > _CLEAN and _uses_all_points(trial):
                break
    if not trials:
        return Demodulation({}, 0.0, 0.0, y, y, np.ones_like(y))
    trials.sort(key=lambda trial: trial.log_likelihood)
    best = trials[-1]
    structure = best.log_likelihood - _smooth_log_likelihood(unit_power(best.symbols))
    log_likelihoods = {
        each.constellation.name: each.log_likelihood - _RARE * (each.constellation.name not in CONSTELLATIONS)
        for each in trials
    }
    return Demodulation(
        log_likelihoods,
        structure,
        kurtosis(between) - measured,
        best.symbols,
        best.constellation.points[best.nearest],
        best.carrier,
    )


def _blindly_equalised(taps: Taps, inverse: np.ndarray) -> Samples:
    """By least kurtosis, after Shalvi and Weinstein, unless that gains no more than its taps would by chance."""
    plain = y = taps[:, taps.shape[1] // 2]
    for _ in range(4):
        y = unit_power(taps @ (inverse @ (y * (2.6 - np.minimum(power(y), 3)))))
    before, after = kurtosis(plain), kurtosis(y)
    return y if before - after > 3 * (after - 0.98) * taps.shape[1] / len(y) and before < 1.95 else plain


def _tried(y: Samples, taps: Taps, inverse: np.ndarray, constellation: _Constellation) -> _Trial | None:
    """Recover the carrier as if the symbols were of this constellation, and learn from good decisions."""
    name, points, _, _, harmonic, weights, rotations = constellation
    count, turning = len(y), TURNS_PER_SYMBOL.get(name, 0.0)
    radius = np.minimum(np.abs(y) * ((len(_RADII) - 1) / _RADII[-1]) + 0.5, len(_RADII) - 1).astype(int)
    bare = weights[radius] * phasor(harmonic * (np.angle(y) / math.tau - turning * np.arange(count)))
    line = strongest_line(bare, *np.clip(np.array([-1, 1]) * harmonic * (0.04 + 1 / math.sqrt(count)), -0.5, 0.5))
    coherence = count * line.amplitude**2 * count / energy(bare)
    if coherence < 6 and harmonic < 64 and len(points) < 256:
        return None
    # Follow the phase over as few symbols as give it a signal-to-noise ratio of about 17 dB.
    memory = max(50 * count / max(coherence, 1), 24)
    slow = unwrapped_turns(moving_sum(bare * tone(-line.frequency, count), memory)) / harmonic
    carrier = phasor((turning + line.frequency / harmonic) * np.arange(count) + slow)
    options = y * carrier.conj() * rotations[:, None].conj()
    chosen = (
        0
        if len(rotations) == 1
        else int(np.argmin([_distances(each[:256], points).min(axis=0).sum() for each in options]))
    )
    carrier, symbols = carrier * rotations[chosen], options[chosen]
    trial = _scored(symbols, carrier, constellation)
    if trial.separation > _RESOLVED:
        nearest = trial.nearest
        for _ in range(1 if trial.separation > _CLEAN else 4):
            decided = points[nearest]
            y = y + taps @ (inverse @ (decided * carrier - y))
            gain = moving_mean(y * (decided * carrier).conj(), 48) / (moving_mean(power(decided), 48) + 0.01)
            gain *= (np.abs(gain) + TINY) ** -0.5 if len(points) > 8 else 1
            symbols, carrier = y * carrier.conj() / (gain + 1e-6), carrier * gain / (np.abs(gain) + TINY)
            nearest = _distances(symbols, points).argmin(axis=0)
        learnt = _scored(symbols, carrier, constellation, has_unit_power=False)
        # Each number that was learnt from the decisions buys likelihood, even from noise.
        cost = 2.0 * (len(inverse) + count / 48)
        trial = max(trial, learnt._replace(log_likelihood=learnt.log_likelihood - cost), key=lambda each: each[0])
    # QPSK that turns by an eighth a symbol is QPSK on another carrier. The middle of the band tells which it is.
    off_centre = line.frequency / harmonic / (0.012 + 0.35 / math.sqrt(count))
    return trial._replace(log_likelihood=trial.log_likelihood - (harmonic > 1) * min(off_centre**2 / 2, 12))


def _distances(symbols: Samples, points: Samples) -> Float[np.ndarray, "point symbol"]:
    """Squared, as one product of matrices."""
    left = np.stack([-2 * points.real, -2 * points.imag, power(points), np.ones(len(points), np.float32)], axis=1)
    return left @ np.stack([symbols.real, symbols.imag, np.ones(len(symbols), np.float32), power(symbols)])


def _scored(symbols: Samples, carrier: Samples, constellation: _Constellation, has_unit_power: bool = True) -> _Trial:
    """The likelihood of a mixture of Gaussians at the points, at the noise that suits it best."""
    points = constellation.points
    distances = _distances(symbols, points)
    nearest = distances.argmin(axis=0)
    errors = distances[nearest, np.arange(len(symbols))]
    noise = float(np.minimum(errors, 8 * errors.mean()).mean()) + 1e-5
    level = energy(symbols) / len(symbols)
    gaussian = np.exp(-power(symbols) / level) / level + TINY
    best = (-math.inf, noise)
    # Decisions understate the noise where the points' clouds overlap, so it is raised for as long as that helps.
    while noise < 1:
        if noise > 0.02 and has_unit_power:
            distances = _distances(symbols, points * math.sqrt(1 - noise))
        density = np.exp(np.maximum(distances * np.float32(-1 / noise), -60)).mean(axis=0) / noise
        value = float(np.log((1 - _OUTLIERS) * density / gaussian + _OUTLIERS).sum())
        if value < best[0]:
            break
        best = (value, noise)
        if constellation.distance**2 > 16 * noise:
            break
        noise *= 1.45 if len(points) <= 64 else 2.2
    return _Trial(
        max(best[0], -len(symbols)),
        constellation.distance / math.sqrt(best[1] / 2),
        symbols,
        nearest,
        carrier,
        constellation,
    )


def _uses_all_points(trial: _Trial) -> bool:
    """Otherwise a sparser constellation may lie within this one."""
    shares = np.bincount(trial.nearest) / len(trial.nearest)
    return len(trial.constellation.points) == 2 or 1 / float(shares @ shares) > 0.6 * len(trial.constellation.points)


def _smooth_log_likelihood(symbols: Samples) -> float:
    """Against Gaussian noise, of the best model without points: rings, as FM has, or a line, as AM has."""
    radius = np.abs(symbols)
    noise = 1 - math.sqrt(min(max(2 - kurtosis(symbols), 0), 0.9999))
    ring = math.sqrt(1 - noise)
    rice = np.log(scipy.special.i0e(2 * radius * ring / noise) / noise) - (radius - ring) ** 2 / noise + radius**2
    line = -0.5 * math.log(4 * float(symbols.real.var()) * float(symbols.imag.var()) + TINY)
    rings = np.bincount((np.minimum(radius, 2.4) / _RING_WIDTH).astype(int))
    densities = (rings + 0.5) / len(symbols) / ((2 * np.arange(len(rings)) + 1) * _RING_WIDTH**2)
    any_rings = float(rings @ np.log(densities)) + len(symbols) - np.count_nonzero(rings) / 2
    return max(float(np.logaddexp(rice, math.log(_OUTLIERS)).sum()), any_rings, len(symbols) * line, 0.0)
