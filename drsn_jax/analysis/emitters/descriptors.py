"""Pulse descriptor words: the measurements that deinterleaving uses, as arrays."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.signals.taxonomy import UNKNOWN

Indices = Int[np.ndarray, " member"]

DURATION, BANDWIDTH, CARRIER, LEVEL = range(4)
SURE = 0.9

# How far one emitter's signals may lie from each other: in log duration, log bandwidth, bandwidths and decibels.
_TOLERANCES = np.array([0.35, 0.6, 0.5, 8.0])
_EDGE_SAMPLES = 24  # Added to durations, because a short pulse's edges are no surer than a long one's.
_SKIRT_CYCLES = 4  # Over the duration, added to bandwidths: noise decides how many of a pulse's sidelobes are counted.
_WIDE_QUANTILE = 0.9
_SIGMAS_PER_MAD = 1.48  # A Gaussian's standard deviation over its median absolute deviation.
_ERROR_SIGMAS = 4
_ERROR_SHARES = (0.04, 0.25)  # The least and the most timing error, in durations.
_ROUNDING_SAMPLES = 2


@dataclasses.dataclass(frozen=True)
class Descriptors:
    """Signals of one channel, in order of time. A group of them is a sorted array of indices.

    Attributes:
        features: Columns `DURATION` and `BANDWIDTH` as logarithms, `CARRIER` in cycles per sample, `LEVEL` in decibels.
        kinds: A number for each label and direction of sweep; 0 for `unknown`.
        families: A number for each family; 0 where it is not sure.
    """

    starts: Float[np.ndarray, " signal"]
    durations: Float[np.ndarray, " signal"]
    features: Float[np.ndarray, "signal 4"]
    kinds: Int[np.ndarray, " signal"]
    families: Int[np.ndarray, " signal"]

    @classmethod
    def of(cls, signals: Sequence[NamedSignal]) -> "Descriptors":
        starts, durations = np.array([(arrival(signal), signal.stop - signal.start) for signal in signals], float).T
        is_named = np.array([signal.label != UNKNOWN for signal in signals])
        is_sure = is_named & [signal.confidence >= SURE for signal in signals]
        kinds = _numbered([f"{signal.label} {(signal.chirp_rate_cycles or 0) < 0}" for signal in signals])
        families = _numbered([signal.family or signal.label for signal in signals])
        return cls(starts, durations, features_of(signals), kinds * is_named, families * is_sure)

    def tolerances(self, group: Indices) -> Float[np.ndarray, " 4"]:
        """For each feature, how far apart two signals of one emitter in `group` may be."""
        # The wide signals decide, or a carrier split that suits the narrow ones would cut through them.
        widest = np.exp(np.sort(self.features[group, BANDWIDTH])[int(_WIDE_QUANTILE * len(group))])
        return _TOLERANCES * [1, 1, widest, 1]

    def timing_error(self, group: Indices) -> float:
        """How wrong a gap between two starts may be. A duration has two edges too, so their scatter shows it."""
        durations = self.durations[group]
        usual = np.median(durations)
        sigma = _SIGMAS_PER_MAD * np.median(np.abs(durations - usual))
        return float(np.clip(_ERROR_SIGMAS * sigma, *np.multiply(_ERROR_SHARES, usual))) + _ROUNDING_SAMPLES

    def of_usual_duration(self, group: Indices) -> Indices:
        """Without the signals whose edges are wrong, as those of two pulses that collided are."""
        durations = self.durations[group]
        return group[np.abs(durations - np.median(durations)) <= self.timing_error(group)]


def arrival(signal: NamedSignal) -> int:
    """The start in samples, counting those that a receiver lost between a file's captures, as `start_s` does."""
    if signal.start_s is None or not signal.duration_s:
        return signal.start
    return round(signal.start_s / signal.duration_s * (signal.stop - signal.start))


def features_of(signals: Sequence[NamedSignal]) -> Float[np.ndarray, "signal 4"]:
    rows = [(each.stop - each.start, each.bandwidth_cycles, each.centre_cycles, each.snr_db) for each in signals]
    duration, bandwidth, carrier, level = np.array(rows, float).T
    shape = np.log([duration + _EDGE_SAMPLES, bandwidth + _SKIRT_CYCLES / duration])
    return np.column_stack([*shape, carrier, level])


def _numbered(names: Sequence[str]) -> Int[np.ndarray, " signal"]:
    return np.unique(names, return_inverse=True)[1] + 1
