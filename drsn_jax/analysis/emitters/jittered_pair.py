"""Parting two jittered trains that differ in nothing but their mean interval, by the Viterbi algorithm.

A state says which train sent the latest pulse, and how many pulses ago the other one sent its last.
"""

import itertools

import numpy as np
from jaxtyping import Bool, Float

from drsn_jax.analysis.emitters.timing import Mask, Times, fit_jitter

MIN_PAIR_PULSES = 32

_MAX_RUN = 12  # Of one train's pulses in a row.
_TRIAL_PULSES = 96
_RATIOS = np.geomspace(1.1, 3.5, 16)  # Of the two intervals.
_FILLS = (0.97, 0.85)
_TRIAL_JITTER, _MIN_JITTER = 0.11, 0.02  # Standard deviations over the mean.
_MISS_PROBABILITY, _STRAY_PROBABILITY = 0.12, 0.003
# In log likelihood over Poisson arrivals. Uniformly drawn gaps gain 0.31 a pulse, and the search itself gains a little.
_MIN_GAIN_PER_PULSE, _MIN_GAIN = 0.33, 9


def split_jittered_pair(times: Times) -> Mask | None:
    """Which pulses are the first train's, or None if two jittered trains do not explain them."""
    if len(times) < MIN_PAIR_PULSES:
        return None
    trial = times[:_TRIAL_PULSES]
    mean_gap = float(np.mean(np.diff(trial)))
    # The two rates add up to the rate of all pulses.
    intervals = np.array([(f * (1 + 1 / r), f * (1 + r)) for r, f in itertools.product(_RATIOS, _FILLS)]) * mean_gap
    jitters = np.full((1, 2), _TRIAL_JITTER)
    for part in (trial, trial, times):
        log_likelihood, is_first = _viterbi(part, intervals, jitters)
        timings = [fit_jitter(part[mask], 0) for mask in (is_first, ~is_first)]
        if not all(timing.interval for timing in timings):
            return None
        intervals = np.array([[timing.interval for timing in timings]])
        jitters = np.array([[max(timing.jitter, _MIN_JITTER) for timing in timings]])
    at_random = -np.log(np.mean(np.diff(times))) - 1
    return is_first if log_likelihood > len(times) * (at_random + _MIN_GAIN_PER_PULSE) + _MIN_GAIN else None


def _viterbi(
    times: Times, intervals: Float[np.ndarray, "guess 2"], jitters: Float[np.ndarray, "1 2"]
) -> tuple[float, Bool[np.ndarray, " pulse"]]:
    """The likeliest assignment under the best guess at the two intervals, and its log likelihood."""
    earlier = np.arange(len(times))[:, None] - np.arange(1, _MAX_RUN + 2)
    gaps = (times[:, None] - times[np.maximum(earlier, 0)])[:, None, None]
    means, widths = intervals[..., None], (intervals * jitters)[..., None]
    density = _STRAY_PROBABILITY / means
    for count in (1, 2, 3):
        spread = widths * np.sqrt(count)
        bell = np.exp(-0.5 * ((gaps - count * means) / spread) ** 2) / (np.sqrt(2 * np.pi) * spread)
        density = density + (1 - _MISS_PROBABILITY) * _MISS_PROBABILITY ** (count - 1) * bell
    # By pulse, guess, train and how many pulses back that train's previous one is. A first pulse may come at any time.
    scores = np.log(np.where(earlier[:, None, None] < 0, 1 / means, density))
    best = np.full((len(intervals), 2, _MAX_RUN), -np.inf)
    best[:, :, 0], runs_before = 0, np.zeros((len(times), len(intervals), 2), int)
    for pulse in range(1, len(times)):
        switching = best[:, ::-1] + scores[pulse, ..., 1:]
        runs_before[pulse] = switching.argmax(axis=2)
        best = np.concatenate([switching.max(axis=2, keepdims=True), best[..., :-1] + scores[pulse, ..., :1]], axis=2)
    guess, train, run = map(int, np.unravel_index(best.argmax(), best.shape))
    is_first = np.zeros(len(times), bool)
    for pulse in reversed(range(len(times))):
        is_first[pulse] = train == 0
        train, run = (train, run - 1) if run else (1 - train, int(runs_before[pulse, guess, train]))
    return float(best.max()), is_first
