"""On-off keying, from the lengths of its pulses and gaps. They hold where the carrier drifts and packets pause."""

import numpy as np
from jaxtyping import Bool, Float

from drsn_jax.analysis.fitting.baseband import Baseband, explained_share, tracked_gain
from drsn_jax.analysis.fitting.fit import UNDECIDED, Fit, Verdict, ramp
from drsn_jax.analysis.fitting.spectra import TINY, moving_mean, strongest_line, tone

_FEWEST_RUNS = 7
_LONGEST_RUN = 8.5  # In units. A longer gap may be a pause between packets, of any length.
_MOST_ERROR = 0.11  # The root mean square of how far runs are from whole units. Unrelated lengths give 0.29.
_MOST_BIAS = 0.35  # The part of a unit by which a transmitter may stretch its pulses at the cost of its gaps.

Envelope = Float[np.ndarray, " time"]


def fit_on_off(signal: Baseband) -> Verdict:
    """Confirmed by an envelope of two levels, one of them off, whose runs are whole multiples of one unit of time."""
    x = signal.in_band[signal.extent]
    envelope = np.abs(x)
    is_on, edges = _sliced(envelope)
    for _ in range(2):  # Noise splits runs, so smooth over a part of a short one, as weighted by time.
        runs = np.sort(np.diff(edges))
        if len(runs) < _FEWEST_RUNS:
            return UNDECIDED
        short = runs[np.searchsorted(np.cumsum(runs), 0.04 * runs[: -len(runs) // 10].sum())]
        envelope = moving_mean(np.abs(x), short / 2)
        is_on, edges = _sliced(envelope)
    if len(edges) <= _FEWEST_RUNS:
        return UNDECIDED
    runs, middles = np.diff(edges), ((edges[1:] + edges[:-1]) / 2).round().astype(int)
    levels, run_is_on = envelope[middles], is_on[middles]
    if run_is_on.all() or not run_is_on.any():
        return UNDECIDED
    on, off = levels[run_is_on], levels[~run_is_on]
    if np.median(off) > 0.45 * np.median(on):
        return UNDECIDED
    unit = _unit(runs, run_is_on)
    keyed = moving_mean(is_on.astype(np.float32), 0.5 / signal.width) * tone(strongest_line(x).frequency, len(x))
    waveform = tracked_gain(x, keyed, unit or short)
    fit = Fit(
        0.0,
        explained_share(signal.samples[signal.extent], waveform, signal.width),
        unit and 1 / unit,
        waveform=signal.placed(waveform),
    )
    # Four levels, sliced in the middle, spread by a quarter of the distance between the two halves.
    spread = np.sqrt((on.var() + off.var()) / 2) / (on.mean() - off.mean())
    varied = np.std(runs) > 0.2 * np.mean(runs)  # Else it may be a tone's modulation, or two tones beating.
    return Verdict(
        bool(unit and varied) * ramp(spread, 0.21, 0.15) * ramp(len(runs), 6, 20),
        {"ook": fit},
        ramp(fit.explained or 0, 0.9, 0.95),
    )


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


def _unit(runs: Float[np.ndarray, " run"], is_on: Bool[np.ndarray, " run"]) -> float | None:
    """The longest unit of which nearly all runs are multiples, if there is one."""

    def shortest(lengths: np.ndarray) -> float:
        low = np.sort(lengths)[len(lengths) // 10]
        return float(np.mean(lengths[(lengths >= 0.7 * low) & (lengths <= 1.35 * low)]))

    pulse, gap, sign = shortest(runs[is_on]), shortest(runs[~is_on]), np.where(is_on, 1.0, -1.0)
    # The shortest pulse and the shortest gap are each a few units, and one of them is a single one.
    for units_on, units_off in ((1, 1), (1, 2), (2, 1), (1, 3), (3, 1), (1, 4), (4, 1)):
        unit = (pulse + gap) / (units_on + units_off)
        bias = pulse - units_on * unit
        if abs(bias) > _MOST_BIAS * unit:
            continue
        for _ in range(2):
            units = (runs - sign * bias) / unit
            counts, usable = np.maximum(units.round(), 1), units < _LONGEST_RUN
            good = usable & (np.abs(units - counts) < 0.3)
            design = np.stack([counts[good], sign[good]], axis=1)
            unit, bias = np.linalg.solve(design.T @ design + np.diag([TINY, 1e-3]), design.T @ runs[good])
            if not unit > 0:
                return None
        errors = (runs - sign * bias)[good] / unit - counts[good]
        if (
            good.sum() >= max(0.9 * usable.sum(), 0.7 * len(runs), _FEWEST_RUNS)
            and np.sqrt(np.mean(errors**2)) < _MOST_ERROR
        ):
            return float(unit)
    return None
