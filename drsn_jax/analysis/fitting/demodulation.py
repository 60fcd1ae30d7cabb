"""Which constellation a row of symbols follows: equalisation, carrier recovery and the likelihood of each."""

import math
from typing import NamedTuple

import numpy as np
import scipy.special
from jaxtyping import Complex

from drsn_jax.analysis.fitting.constellation_tables import OUTLIERS, Constellation, constellations
from drsn_jax.analysis.fitting.fit import Samples
from drsn_jax.analysis.fitting.spectra import (
    TINY,
    energy,
    kurtosis,
    moving_sum,
    phasor,
    power,
    strongest_line,
    tone,
    unit_power,
    unwrapped_turns,
)
from drsn_jax.signals.constellations import TURNS_PER_SYMBOL
from drsn_jax.signals.taxonomy import FAMILY_OF

Taps = Complex[np.ndarray, "symbol tap"]

# Separations: the distance between points, in deviations of the noise along one axis.
_RESOLVED = 2.9  # Below this, decisions are too often wrong to learn from.
_CLEAN = 9.0  # One round of learning is enough.

_SETTLED = 0.25, 30.0  # Nats of structure for each symbol, and in all, that leave no room for another constellation.
_COHERENT = 10.0  # A carrier's line over the noise. Chance gives this in about one search in a hundred.
_SYMBOLS_PER_TAP = 12
_GAIN_MEMORY = 48  # Symbols.
_RING_WIDTH = 0.08
_PARTLY_REAL, _REAL = 0.15, 0.7  # The mean of the symbols' squares, which is one if they lie along a line.
_DENSE = 128  # Points. Such a constellation is always tried, since it stands for all that cannot be resolved.


class Demodulation(NamedTuple):
    """The likeliest constellation's symbols, and every constellation's log-likelihood against Gaussian noise.

    Attributes:
        structure: How much likelier the best is, in nats, than a cloud, a ring or a line with no points in it.
        is_settled: Whether its points are so plain that no more symbols and no other clock could change the answer.
        eye: How much steadier the envelope is at the symbols than between them, in kurtosis.
        symbols, decided, carrier: As received, the nearest points, and the rotation that was taken off.
    """

    log_likelihoods: dict[str, float]
    structure: float
    is_settled: bool
    eye: float
    symbols: Samples
    decided: Samples
    carrier: Samples


class _Trial(NamedTuple):
    log_likelihood: float
    separation: float
    symbols: Samples
    carrier: Samples
    constellation: Constellation


class _Equaliser(NamedTuple):
    """Least squares, pulled a little toward no change, which leaves alone the frequencies that hold no signal."""

    taps: Taps
    inverse: Complex[np.ndarray, "tap symbol"]

    @classmethod
    def of(cls, taps: Taps) -> "_Equaliser":
        adjoint = taps.conj().T
        ridge = 1e-3 * len(taps) * np.eye(len(adjoint), dtype=np.float32)
        return cls(taps, np.linalg.inv(adjoint @ taps + ridge) @ adjoint)

    def nearest_to(self, wanted: Samples) -> Samples:
        return self.taps @ (self.inverse @ wanted)


def demodulate(taps: Taps, proposed: dict[str, float], has_carrier: bool) -> Demodulation:
    """`taps` holds the samples around each symbol, with its own in the middle. The `proposed` are tried first."""
    count, middle = len(taps), taps.shape[1] // 2
    taps = taps / math.sqrt(energy(taps[:, middle]) / count)
    reach = min(taps.shape[1], count // _SYMBOLS_PER_TAP) // 2
    equaliser = _Equaliser.of(np.ascontiguousarray(taps[:, middle - reach : middle + reach + 1]))
    y = taps[:, middle]
    realness = 1.0 if has_carrier else _realness(y)
    if realness < _PARTLY_REAL + 3 / math.sqrt(count):  # Blind equalisation turns real symbols into complex ones.
        y = _blindly_equalised(y, equaliser)
    measured = kurtosis(y)
    eye = kurtosis(taps[:, middle + 1]) - measured
    log_likelihoods: dict[str, float] = {}
    best, structure, is_settled = None, 0.0, False
    for each in sorted(constellations(), key=lambda each: (-proposed.get(each.name, 0), len(each.points))):
        # Noise only moves the kurtosis toward two.
        if (each.harmonic == 1) != has_carrier or min(each.kurtosis, 2) > measured + 0.1 + 2 / math.sqrt(count):
            continue
        if (realness > _REAL and each.harmonic > 2) or not (trial := _tried(y, equaliser, each)):
            continue
        log_likelihoods[each.name] = max(trial.log_likelihood, log_likelihoods.get(each.name, -math.inf))
        if best is None or trial.log_likelihood > best.log_likelihood:
            best, structure = trial, trial.log_likelihood - _smooth_log_likelihood(unit_power(trial.symbols))
            if is_settled := structure > max(_SETTLED[0] * count, _SETTLED[1]) and _uses_all_points(trial):
                break
    if best is None:
        return Demodulation({}, 0.0, False, eye, y, y, np.ones_like(y))
    decided = best.constellation.nearest(best.symbols)
    if FAMILY_OF[best.constellation.name] == "qam" and _is_lopsided(best.symbols - decided):
        log_likelihoods["qam"] = best.log_likelihood + _SETTLED[1]
    return Demodulation(log_likelihoods, structure, is_settled, eye, best.symbols, decided, best.carrier)


def _realness(y: Samples) -> float:
    """From a line in the squares or, since that does not outlast a drift, from the turn between neighbours."""
    turning = y[1:] * y[:-1].conj()
    return max(abs(turning @ turning) / energy(turning), strongest_line(y * y).amplitude)


def _blindly_equalised(plain: Samples, equaliser: _Equaliser) -> Samples:
    """By least kurtosis, after Shalvi and Weinstein, unless that gains no more than its taps would by chance."""
    y = plain
    for _ in range(4):
        y = unit_power(equaliser.nearest_to(y * (2.6 - np.minimum(power(y), 3))))
    before, after = kurtosis(plain), kurtosis(y)
    by_chance = 3 * (after - 0.98) * len(equaliser.inverse) / len(y)
    return y if before - after > by_chance and before < 1.95 else plain


def _tried(y: Samples, equaliser: _Equaliser, constellation: Constellation) -> _Trial | None:
    """Recover the carrier as if the symbols were of this constellation. None if it has no carrier then."""
    count, harmonic, turning = len(y), constellation.harmonic, TURNS_PER_SYMBOL.get(constellation.name, 0.0)
    index = np.arange(count)
    bare = constellation.carrier_weights(y) * phasor(harmonic * (np.angle(y) / math.tau - turning * index))
    reach = min(harmonic * (0.04 + 1 / math.sqrt(count)), 0.5)
    line = strongest_line(bare, -reach, reach)
    coherence = (count * line.amplitude) ** 2 / energy(bare)
    if coherence < min(_COHERENT, count / 6) and len(constellation.points) < _DENSE and harmonic < 64:
        return None
    # Follow the phase over as few symbols as give it 17 dB over the noise, or 23 dB where points are close.
    memory = max(count / max(coherence, 1) * (200 if len(constellation.points) > 16 else 50), 24)
    slow = unwrapped_turns(moving_sum(bare * tone(-line.frequency, count), memory)) / harmonic
    carrier = phasor((turning + line.frequency / harmonic) * index + slow)
    options = (_scored(y * (carrier * turn).conj(), carrier * turn, constellation) for turn in constellation.rotations)
    trial = max(options, key=lambda each: each.log_likelihood)
    if trial.separation > _RESOLVED:
        trial = max(trial, _learnt(y, equaliser, trial), key=lambda each: each.log_likelihood)
    # QPSK that turns by an eighth a symbol is QPSK on another carrier. The middle of the band tells which it is.
    off_centre = line.frequency / harmonic / (0.012 + 0.35 / math.sqrt(count))
    doubt = min(off_centre**2 / 2, 12) if len(constellation.points) == 4 == harmonic else 0
    return trial._replace(log_likelihood=trial.log_likelihood - doubt)


def _learnt(y: Samples, equaliser: _Equaliser, trial: _Trial) -> _Trial:
    """With the equaliser, the gain and the phase taught by the decisions."""
    _, separation, symbols, carrier, constellation = trial
    for _ in range(1 if separation > _CLEAN else 3):
        decided = constellation.nearest(symbols)
        sent = decided * carrier
        y = y + equaliser.nearest_to(sent - y)
        gain = moving_sum(y * sent.conj(), _GAIN_MEMORY) / (moving_sum(power(decided), _GAIN_MEMORY) + 0.5) + 1e-6
        size = np.abs(gain)
        carrier = carrier * (gain / size)
        symbols = y * carrier.conj() / (size if len(constellation.points) <= 8 else size.mean())
    noise = energy(symbols - decided) / len(y)
    learnt = _scored(symbols / math.sqrt(1 + noise), carrier, constellation)
    # Each number that was learnt from the decisions buys likelihood, even from noise.
    return learnt._replace(log_likelihood=learnt.log_likelihood - 2 * (len(equaliser.inverse) + len(y) / _GAIN_MEMORY))


def _scored(symbols: Samples, carrier: Samples, constellation: Constellation) -> _Trial:
    log_likelihood, noise = constellation.log_likelihood(symbols)
    return _Trial(log_likelihood, constellation.distance * math.sqrt(2 / noise - 2), symbols, carrier, constellation)


def _is_lopsided(errors: Samples) -> bool:
    """Whether the errors lie along one axis, which then has more levels than the constellation gave it."""
    return abs(errors @ errors) > (0.4 + 3 / math.sqrt(len(errors))) * energy(errors)


def _uses_all_points(trial: _Trial) -> bool:
    """Otherwise a sparser constellation may lie within this one."""
    points, count = len(trial.constellation.points), len(trial.symbols)
    shares = np.unique(trial.constellation.nearest(trial.symbols).round(3), return_counts=True)[1] / count
    return points == 2 or float(shares @ shares) < (1 / points + 1 / count) / 0.72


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
    return max(float(np.logaddexp(rice, math.log(OUTLIERS)).sum()), any_rings, len(symbols) * line, 0.0)
