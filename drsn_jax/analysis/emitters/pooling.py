"""Naming an emitter from the evidence of all of its signals."""

import collections
from collections.abc import Sequence

import numpy as np

from drsn_jax.analysis.emitters.descriptors import SURE
from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.signals.taxonomy import FAMILY_OF, UNKNOWN

_MOST_POOLED = 1024
_PROBABILITY_FLOOR = 1e-3  # No single signal, which may be a stray or a collision, can rule a class out.
_ERROR_CORRELATION = 0.3  # An emitter repeats one waveform, so a model's errors on it do not all average out.
_MIN_VOTES = 0.1  # The share of the signals that must bear a name by themselves.


def pool_labels(signals: Sequence[NamedSignal]) -> tuple[str, float]:
    """The label and its confidence, from the sum of the signals' log probabilities.

    A weak signal is often `unknown`, and still leans to its class, so only the named classes compete. The winner, or
    else its family, must also have been given to some signals alone: pooling never makes up a name.
    """
    signals = signals[:: -(-len(signals) // _MOST_POOLED)]
    classes = [name for name in signals[0].probabilities if name != UNKNOWN]
    if len(signals) == 1 or not classes:
        return signals[0].label, signals[0].confidence
    probabilities = np.array([[signal.probabilities.get(name, 0) for name in classes] for signal in signals])
    independent = len(signals) / (1 + (len(signals) - 1) * _ERROR_CORRELATION)
    odds = np.exp(independent * np.log(probabilities + _PROBABILITY_FLOOR).mean(axis=0))
    pooled = dict(zip(classes, (odds / odds.sum()).tolist(), strict=True))
    best = max(pooled, key=pooled.__getitem__)
    votes = collections.Counter(signal.label for signal in signals)
    for label in (best, FAMILY_OF.get(best, best), votes.most_common(1)[0][0]):
        names = {label, *(name for name in classes if FAMILY_OF.get(name) == label)}
        if label != UNKNOWN and sum(votes[name] for name in names) >= _MIN_VOTES * len(signals):
            agreeing = {*names, UNKNOWN, FAMILY_OF.get(label)}
            dissent = np.mean([signal.confidence >= SURE and signal.label not in agreeing for signal in signals])
            return label, sum(pooled.get(name, 0) for name in names) * (1 - float(dissent))
    return UNKNOWN, float(np.mean([signal.confidence * (signal.label == UNKNOWN) for signal in signals]))
