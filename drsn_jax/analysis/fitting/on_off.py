"""On-off keying, from the lengths of its pulses and gaps. They hold where the carrier drifts and packets pause."""

import numpy as np
from jaxtyping import Bool, Float

from drsn_jax.analysis.fitting.baseband import Baseband, explained_share, tracked_gain
from drsn_jax.analysis.fitting.fit import UNDECIDED, Fit, Samples, Verdict, ramp
from drsn_jax.analysis.fitting.spectra import TINY, interpolated, low_passed, moving_mean, strongest_line, tone

_FEWEST_RUNS = 7
_LONGEST_RUN = 8.5  # In units. A longer gap may be a pause between packets, of any length.
_MOST_ERROR = 0.17  # The root mean square of how far runs are from whole units. Unrelated lengths give 0.29.
_MOST_MISFIT = 0.06  # The mean of that, for the runs of one unit.
_MOST_BIAS = 0.35  # The part of a unit by which a transmitter may stretch its pulses at the cost of its gaps.
_MOST_LEAK = 0.45  # The level between pulses, over theirs. Noise counts too.
_SAME_LENGTH = 0.08
_SHORTEST_RUNS = ((1, 1), (1, 2), (2, 1), (1, 3), (3, 1), (1, 4), (4, 1))  # The shortest pulse and gap, in units.

Envelope = Float[np.ndarray, " time"]
Runs = Float[np.ndarray, " run"]


def fit_on_off(signal: Baseband) -> Verdict:
    """Confirmed by an envelope of two levels, one of them off, whose runs have few lengths or share a unit of time."""
    # The carrier holds so much of the power that the measured band is too narrow for the edges.
    x = low_passed(signal.samples, 1.6 * signal.width)[signal.extent]
    size = envelope = np.abs(x)
    is_on, edges = _sliced(envelope)
    for _ in range(2):  # Noise splits runs, so smooth over a part of a short one, as weighted by time.
        if len(edges) <= _FEWEST_RUNS:
            return UNDECIDED
        runs = np.sort(np.diff(edges))
        short = runs[np.searchsorted(np.cumsum(runs), 0.04 * runs[: -len(runs) // 10].sum())]
        envelope = moving_mean(size, 0.6 * short)
        is_on, edges = _sliced(envelope)
    runs, middles = np.diff(edges), ((edges[1:] + edges[:-1]) / 2).round().astype(int)
    levels, run_is_on = envelope[middles], is_on[middles]
    on, off = levels[run_is_on], levels[~run_is_on]
    if min(len(on), len(off)) < _FEWEST_RUNS // 2 or np.median(off) > _MOST_LEAK * np.median(on):
        return UNDECIDED
    if _gaps_are_reversals(x, is_on, edges[:-1][~run_is_on], runs[~run_is_on], signal.width):
        return UNDECIDED
    unit = _unit(runs, run_is_on)
    keyed = moving_mean(is_on.astype(np.float32), 0.5 / signal.width) * tone(strongest_line(x).frequency, len(x))
    waveform = tracked_gain(x, keyed, unit or short)
    explained = explained_share(signal.samples[signal.extent], waveform, signal.width)
    fit = Fit(0.0, explained, unit and 1 / unit, waveform=signal.placed(waveform))
    # Four levels, sliced in the middle, spread by a quarter of the distance between the two halves.
    has_two_levels = ramp(np.sqrt((on.var() + off.var()) / 2) / (on.mean() - off.mean()), 0.21, 0.15)
    is_varied = np.std(runs) > 0.2 * np.mean(runs)  # Else it may be a tone's modulation, or two tones beating.
    support = bool(unit and is_varied) * has_two_levels * ramp(len(runs), 6, 20)
    return Verdict(float(support), {"ook": fit}, ramp(explained, 0.9, 0.95))


def _gaps_are_reversals(x: Samples, is_on: Bool[np.ndarray, " time"], starts: Runs, gaps: Runs, width: float) -> bool:
    """Whether most gaps are only the signal passing through zero to the opposite phase, as filtered BPSK does."""
    carrier = np.angle(np.vdot(x[:-1] * is_on[:-1], x[1:]))
    turns = np.angle(interpolated(x, starts + gaps) * interpolated(x, starts).conj()) - carrier * gaps
    return bool(np.mean((gaps * width < 1) & (np.cos(turns) < -0.5)) > 0.5)


def _unit(runs: Runs, is_on: Bool[np.ndarray, " run"]) -> float | None:
    """The shortest unit of time. A code whose lengths share no unit has it in its shortest pulse, or pulse and gap."""
    pulse, gap = _shortest(runs[is_on]), _shortest(runs[~is_on])
    if unit := _common_unit(runs, is_on, pulse, gap):
        return unit
    if len(runs) < 2 * _FEWEST_RUNS or not (_has_few_lengths(runs[is_on]) and _has_few_lengths(runs[~is_on])):
        return None
    return (pulse + gap) / 2 if max(pulse, gap) < 2 * min(pulse, gap) else min(pulse, gap)


def _has_few_lengths(runs: Runs) -> bool:
    """Whether nearly all runs have one of two lengths, as in a pulse-width code of any ratio."""
    rest = np.log(runs[:256] + TINY)
    for _ in range(2):
        if len(rest):
            is_near = np.abs(rest[:, None] - rest) < _SAME_LENGTH
            rest = rest[~is_near[is_near.sum(axis=1).argmax()]]
    return len(rest) <= 0.12 * len(runs[:256])


def _sliced(envelope: Envelope) -> tuple[Bool[np.ndarray, " time"], Float[np.ndarray, " edge"]]:
    """Where the envelope is above the middle of its two levels, and the times at which it crosses that."""
    threshold = float(envelope @ envelope / (envelope.sum() + TINY)) * 0.6
    for _ in range(3):
        is_on = envelope > threshold
        if is_on.all() or not is_on.any():
            break
        threshold = float(envelope[is_on].mean() + envelope[~is_on].mean()) / 2
    before = np.flatnonzero(is_on[1:] != is_on[:-1])
    return is_on, before + np.clip((threshold - envelope[before]) / (envelope[before + 1] - envelope[before]), 0, 1)


def _shortest(runs: Runs) -> float:
    """The mean length of the shortest kind of run."""
    low = np.sort(runs)[len(runs) // 10]
    return float(np.mean(runs[(runs >= 0.7 * low) & (runs <= 1.4 * low)]))


def _common_unit(runs: Runs, is_on: Bool[np.ndarray, " run"], pulse: float, gap: float) -> float | None:
    """The longest unit of which nearly all runs are multiples, if there is one, from the shortest pulse and gap."""
    sign = np.where(is_on, 1.0, -1.0)
    for units_on, units_off in _SHORTEST_RUNS:
        unit = (pulse + gap) / (units_on + units_off)
        bias = pulse - units_on * unit
        if abs(bias) > _MOST_BIAS * unit or unit < 1:
            continue
        for _ in range(2):
            units = (runs - sign * bias) / max(unit, 1)
            counts, usable = np.maximum(units.round(), 1), units < _LONGEST_RUN
            good = usable & (np.abs(units - counts) < 1 / 3)
            design = np.stack([counts[good], sign[good]])
            unit, bias = np.linalg.solve(design @ design.T + 1e-3 * np.eye(2), design @ runs[good])
        if good.sum() < max(0.85 * usable.sum(), 0.7 * len(runs), _FEWEST_RUNS):
            continue
        errors, is_single = (runs - sign * bias)[good] / unit - counts[good], counts[good] == 1
        if np.sqrt(np.mean(errors**2)) < _MOST_ERROR and abs(errors[is_single].sum()) < _MOST_MISFIT * is_single.sum():
            return float(unit)
    return None
