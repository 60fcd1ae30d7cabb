"""Fitting the paper's seven pulses, whose duration and ranges are known: the Bayes classifier at an unknown SNR.

A `match` is a correlation with a template of unit energy, in standard deviations of the noise. A pulse of `strength`
such deviations makes the samples `I0(strength * match) * exp(-strength**2 / 2)` times as likely as noise does.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.special
from jaxtyping import Complex, Float

from drsn_jax.analysis.fitting.baseband import explained_share, without_spikes
from drsn_jax.analysis.fitting.fit import Fit, ramp
from drsn_jax.analysis.fitting.spectra import TINY, energy, kurtosis, peak_offset, phasor, zero_padded
from drsn_jax.signals.family import Uniform
from drsn_jax.signals.pulses import CHIPS, WAVEFORMS, RadarPulses

STRONG = 9.0  # A match at which the parameters are reliable: -8 dB over 512 samples.

_CARRIER_STEP, _SWEEP_STEP = 0.25, 1.25  # In cycles over the pulse. Half a step loses about 5% of the energy.
_CARRIER_MARGIN, _MARGIN_WEIGHT = 6.0, 0.02  # A pulse that was cut early or late seems to be on another carrier.
_SHIFTS, _SHIFT_PRIOR = (-0.05, -0.025, 0.025, 0.05), 0.02  # In pulse lengths.
_PHASES, _FREE_PHASE_PRIOR = 12, 0.05
_BLOCKS_PER_CYCLE = 2.8  # Of the range of carriers. A carrier at the end of its own range then loses 2% of its energy.
_LIKELIEST_TONES = 64
_WEAKEST = 4.5  # Below this strength a pulse cannot be told from noise, so it is not worth a share of the prior.
_SHORTLIST = 1e-3
_LARGEST_SEARCH = 8192e-6  # Samples times seconds. The paper's pulses have a sixteenth of that.
_MOST_NATS = 60.0
_NETWORK_WEIGHT = 0.35  # The fit is all but optimal in Gaussian noise. The network adds what it knows of other noises.
_LEAST_EXPLAINED = 0.45
_SPIKY_KURTOSIS = 3.7  # Gaussian noise has 3, and there a limiter would only lose signal.

Row = Float[np.ndarray, " time"]


class _Search(NamedTuple):
    """One class, searched: its best match, the log of its mean likelihood at a strength, and its best fit."""

    match: float
    log_likelihood: Callable[[float], float]
    fit: Callable[[], Fit]


def can_fit(family: RadarPulses, classes: Sequence[str]) -> bool:
    """Whether every class has a formula, and the pulses are short enough for a search over all of their ranges."""
    return set(classes) <= set(WAVEFORMS) and len(family.clock.t_us) * family.duration_s <= _LARGEST_SEARCH


def paper_posterior(
    row: Row, family: RadarPulses, network: dict[str, float]
) -> tuple[dict[str, float], dict[str, Fit], float]:
    """The classes' probabilities given a pulse, their fits, and the log-likelihood of a pulse against noise alone."""
    fits = _fits(row, family, network)
    values = np.array([fits[name].log_likelihood if name in fits else -np.inf for name in network])
    against_noise = float(np.logaddexp.reduce(values) - math.log(len(values)))
    # In a strong pulse, what the formulas lack outweighs the noise, so the network counts for more.
    scale = _MOST_NATS / max(values.max(), _MOST_NATS)
    logits = scale * values + (1 - (1 - _NETWORK_WEIGHT) * scale) * np.log(np.array(list(network.values())) + 1e-9)
    probabilities = dict(zip(network, scipy.special.softmax(logits).tolist(), strict=True))
    explained = max(fit.explained or 0 for fit in fits.values())
    if explained < _LEAST_EXPLAINED * ramp(against_noise, 0, _MOST_NATS / 2):
        against_noise = -against_noise  # Something is there, but it is none of these pulses.
    return probabilities, fits, against_noise


def _fits(row: Row, family: RadarPulses, proposed: dict[str, float]) -> dict[str, Fit]:
    """With log-likelihoods against noise alone. A strong pulse is tried as the likely classes only."""
    x = row[: len(family.clock.t_us)].astype(float) / np.abs(row).max()
    x -= np.median(x)
    x = without_spikes(x) if kurtosis(x) > _SPIKY_KURTOSIS else x
    x = ((x - x.mean()) / (x.std() + TINY)).astype(np.float32)
    first = max(proposed, key=proposed.__getitem__)
    searches = {first: _search(x, family, first)}
    clear = searches[first].match > STRONG
    for name, probability in proposed.items():
        if name != first and (probability > _SHORTLIST or not clear):
            searches[name] = _search(x, family, name)
    best = max(search.match for search in searches.values())
    # The noise is what the best fit leaves, and a match overstates a weak pulse's strength by the noise in it.
    strength = max(math.sqrt(max(best**2 - 2, 0)), _WEAKEST) / max(1 - best**2 / len(x), 0.02)

    def log_likelihood(search: _Search) -> float:
        return search.log_likelihood(strength) - strength**2 * max(1 - best**2 / len(x), 0.02) / 2

    scores = {name: log_likelihood(search) for name, search in searches.items()}
    fits = {name: Fit(score) for name, score in scores.items()}
    if best > _WEAKEST and (
        max(scores, key=scores.__getitem__) != first or (_fitted(searches[first]).explained or 1) < 0.8
    ):
        for shift in _SHIFTS:
            moved = _search(np.roll(x, round(shift * len(x))), family, first)
            if (score := log_likelihood(moved) + math.log(_SHIFT_PRIOR)) > scores[first]:
                scores[first], searches[first] = score, moved
    for name, score in scores.items():
        fit = _fitted(searches[name]) if score > max(scores.values()) - 10 or name == first else fits[name]
        fits[name] = dataclasses.replace(fit, log_likelihood=score)
    return fits


def _fitted(search: _Search) -> Fit:
    fit = search.fit()
    return fit if search.match > STRONG else Fit(explained=fit.explained, waveform=fit.waveform)


def _search(x: Row, family: RadarPulses, name: str) -> _Search:
    return (_coded if "code" in family.waveform(name).ranges else _steady)(x, family, name)


@functools.lru_cache(maxsize=32)
def _carriers(family: RadarPulses, span: Uniform) -> tuple[np.ndarray, np.ndarray, Complex[np.ndarray, "time carrier"]]:
    """A grid of frequencies in megahertz, their prior, and their conjugate tones, scaled to give a match."""
    cycle = 1e-6 / family.duration_s
    mhz = np.arange(span.low - _CARRIER_MARGIN * cycle, span.high + _CARRIER_MARGIN * cycle, _CARRIER_STEP * cycle)
    prior = np.where(np.abs(mhz - (span.low + span.high) / 2) <= (span.high - span.low + cycle) / 2, 1, _MARGIN_WEIGHT)
    t_us = family.clock.t_us
    return mhz, prior / prior.sum(), phasor(-np.outer(t_us, mhz)) * math.sqrt(2 / len(t_us))


def _carrier_ranges(family: RadarPulses, name: str) -> dict[str, Uniform]:
    ranges = family.waveform(name).ranges
    return {key: span for key, span in ranges.items() if isinstance(span, Uniform) and key != "bandwidth_mhz"}


@functools.lru_cache(maxsize=32)
def _modulations(family: RadarPulses, name: str) -> tuple[np.ndarray, Complex[np.ndarray, "template time"]]:
    """The class's sweeps in megahertz, negative if downward, and their conjugate waveforms on a carrier of zero."""
    law, ranges = family.waveform(name)
    axes = {key: np.zeros(1) for key in _carrier_ranges(family, name)}
    if "downward" in ranges:
        axes["downward"] = np.array([False, True])
    if isinstance(span := ranges.get("bandwidth_mhz"), Uniform):
        axes["bandwidth_mhz"] = np.arange(span.low, span.high + 1e-9, _SWEEP_STEP * 1e-6 / family.duration_s)
    grid = {
        key: np.array(values)[:, None]
        for key, values in zip(axes, zip(*itertools.product(*axes.values()), strict=True), strict=True)
    }
    sweeps = grid.get("bandwidth_mhz", np.zeros(1)) * np.where(grid.get("downward", False), -1, 1)
    return sweeps.ravel(), phasor(-np.asarray(law(family.clock, **grid)[0]))


@functools.lru_cache(maxsize=32)
def _correlator(
    family: RadarPulses, name: str, span: Uniform
) -> Callable[[Row], Complex[np.ndarray, "template carrier"]]:
    """Correlation with each modulation on each carrier.

    With the modulation and the middle carrier taken off, the rest turns slowly. So blocks are summed first.
    """
    _, modulations = _modulations(family, name)
    mhz, _, _ = _carriers(family, span)
    t_us, middle = family.clock.t_us, mhz.mean()
    size = max(int(len(t_us) / (_BLOCKS_PER_CYCLE * np.ptp(mhz) * 1e6 * family.duration_s)), 1)
    padding = -len(t_us) % size
    templates = np.pad((modulations * phasor(-middle * t_us)).T, ((0, padding), (0, 0)))
    templates = np.ascontiguousarray(templates).view(np.float32).reshape(-1, size, 2 * len(modulations))
    block_us = (np.arange(len(templates)) * size + (size - 1) / 2) * t_us[1]
    offsets = phasor(-np.outer(block_us, mhz - middle)) * math.sqrt(2 / len(t_us))

    def correlate(x: Row) -> np.ndarray:
        sums = zero_padded(x, 0, padding).reshape(-1, 1, size) @ templates
        return sums[:, 0].view(np.complex64).T @ offsets

    return correlate


def _steady(x: Row, family: RadarPulses, name: str) -> _Search:
    """A class of one or more tones, each at a phase of its own, under one modulation."""
    sweeps, modulations = _modulations(family, name)
    spans = _carrier_ranges(family, name).values()
    grids = [_carriers(family, span) for span in spans]
    correlations = [_correlator(family, name, span)(x) for span in spans]
    matches = [np.abs(each) * (1 / math.sqrt(len(grids))) for each in correlations]

    def log_likelihood(strength: float) -> float:
        total = 0.0
        for match, (_, prior, _) in zip(matches, grids, strict=True):
            top = float(match.max())
            cells = np.flatnonzero(match > top - 12 / strength)  # The rest add next to nothing.
            z, columns = strength * match.take(cells).astype(float), cells % len(prior)
            total += strength * top + math.log(
                prior[columns] @ (scipy.special.i0e(z) * np.exp(z - strength * top)) / len(match)
            )
        return total

    @functools.cache
    def fit() -> Fit:
        waveform, sweep = np.zeros(len(x), np.complex64), 0.0
        for correlation, match, (_, _, tones) in zip(correlations, matches, grids, strict=True):
            row, column = np.unravel_index(match.argmax(), match.shape)
            phase = np.exp(1j * np.angle(correlation[row, column]))  # All tones are sent at one level.
            waveform += phase * (modulations[row] * tones[:, column]).conj()
            sweep = sweeps[row]
            if 0 < row < len(match) - 1 and sweeps[row - 1] * sweeps[row + 1] > 0:
                sweep += (sweeps[row + 1] - sweep) * peak_offset(*match[row - 1 : row + 2].max(axis=1))
        chirp_rate = float(sweep) * 1e6 / family.sample_rate_hz / len(x) if name in ("lfm", "barker_lfm") else None
        return _described(x, waveform, is_coded=name.startswith("barker"), chirp_rate=chirp_rate)

    return _Search(sum(float(match.max()) for match in matches), log_likelihood, fit)


def _coded(x: Row, family: RadarPulses, name: str) -> _Search:
    """Each chip is one of two tones. Given their frequencies and phases, the chips are independent."""
    chip = family.clock.chip
    in_chip = (np.arange(CHIPS)[:, None] == chip) * x
    grids = [_carriers(family, span) for span in _carrier_ranges(family, name).values()]
    phases, options = phasor(-np.arange(_PHASES) / _PHASES), []
    for _, prior, tones in grids:
        # In real numbers: each chip's I and Q on each carrier, then their part along each phase.
        parts = (in_chip @ tones.view(np.float32)).reshape(-1, 2)
        by_chip = (parts @ np.stack([phases.real, -phases.imag])).reshape(CHIPS, -1)
        likely = np.argpartition(-np.maximum(by_chip, 0).sum(axis=0), _LIKELIEST_TONES)[:_LIKELIEST_TONES]
        options.append((by_chip[:, likely], *np.divmod(likely, _PHASES), prior[likely // _PHASES]))
    (low, low_tone, low_phase, low_prior), (high, high_tone, high_phase, high_prior) = options
    # The generator's tones share a starting phase, which a shift in time undoes.
    shared = (1 - _FREE_PHASE_PRIOR) * (low_phase[:, None] == high_phase) + _FREE_PHASE_PRIOR / _PHASES
    log_prior = np.log(np.outer(low_prior, high_prior) * shared / _PHASES) - CHIPS * math.log(2)
    difference = high[:, None, :] - low[:, :, None]
    matches = low.sum(axis=0)[:, None] + np.maximum(difference, 0).sum(axis=0)

    def log_likelihood(strength: float) -> float:
        cells = strength * matches + np.log((1 + np.exp(-strength * np.abs(difference))).prod(axis=0)) + log_prior
        return float(cells.max() + np.log(np.exp(cells - cells.max()).sum()))

    @functools.cache
    def fit() -> Fit:
        i, j = np.unravel_index(matches.argmax(), matches.shape)
        is_high = (difference[:, i, j] > 0)[chip]
        if is_high.all():  # A plain tone, far above any of the paper's.
            return Fit(explained=0.0)
        (low_mhz, _, low_tones), (high_mhz, _, high_tones) = grids
        pair = high_tones[:, high_tone[j]] * phases[high_phase[j]], low_tones[:, low_tone[i]] * phases[low_phase[i]]
        spacing = float(high_mhz[high_tone[j]] - low_mhz[low_tone[i]]) * 1e6 / family.sample_rate_hz
        return _described(x, matches[i, j] * np.where(is_high, *pair).conj(), is_coded=True, tone_spacing=spacing)

    # Choosing the better tone for each chip finds some match in noise too.
    return _Search(math.sqrt(max(float(matches.max()) ** 2 - CHIPS, 0)), log_likelihood, fit)


def _described(
    x: Row, waveform: np.ndarray, *, is_coded: bool, chirp_rate: float | None = None, tone_spacing: float | None = None
) -> Fit:
    real = waveform.real * (waveform.real @ x) / energy(waveform.real)
    return Fit(
        explained=explained_share(x, real, 1.0),
        symbol_rate=CHIPS / len(x) if is_coded else None,
        chips=CHIPS if is_coded else None,
        chirp_rate=chirp_rate,
        tone_spacing=tone_spacing,
        waveform=waveform,
    )
