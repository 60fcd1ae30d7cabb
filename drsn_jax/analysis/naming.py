"""From the samples of one signal alone to its name and parameters: the network proposes, and the fit settles."""

import collections
import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Inexact

from drsn_jax.analysis.fitting import paper_pulses
from drsn_jax.analysis.fitting.baseband import to_baseband
from drsn_jax.analysis.fitting.evidence import evidence_for
from drsn_jax.analysis.fitting.fit import Evidence, Fit, Probabilities
from drsn_jax.analysis.fitting.posterior import fitted_posterior
from drsn_jax.models.classifier import Classifier
from drsn_jax.signals.pulses import RadarPulses
from drsn_jax.signals.taxonomy import FAMILY_OF, UNKNOWN

Windows = Sequence[Inexact[np.ndarray, " time"]]

# The odds that a doubtful row holds one of the paper's pulses and not noise alone. Under 1% of noise is then named.
PULSE_ODDS = 0.04

_CLEAR_SHARE = 0.6  # Of its family's probability, which a class needs to be the label.
_LEAST_CONFIDENCE = 0.3  # A likeliest family with less is only a guess.


@dataclasses.dataclass(frozen=True)
class Naming:
    """What a signal is. Rates are in cycles per sample of the windows that were named.

    Attributes:
        label: A class, a family where the order cannot be told or has no class, or `unknown`.
        probabilities: Of the model's classes, after the fit.
        pulse_log_likelihood: For a model of the paper's pulses, which has no class for noise: of a pulse against noise.
    """

    label: str
    confidence: float
    probabilities: dict[str, float]
    symbol_rate: float | None = None
    tone_spacing: float | None = None
    chirp_rate: float | None = None
    chips: int | None = None
    explained: float | None = None
    evidence: Evidence | None = dataclasses.field(default=None, compare=False, repr=False)
    pulse_log_likelihood: float | None = None

    def fields(self, decimation: float, sample_rate_hz: float | None) -> dict[str, Any]:
        """As `NamedSignal` has them, where a window's sample is `decimation` samples of a file at `sample_rate_hz`."""

        def in_file(value: float | None, rate: float | None, exponent: int = 1) -> float | None:
            return None if value is None or not rate else value * (rate / decimation) ** exponent

        return {
            "label": self.label,
            "confidence": self.confidence,
            "probabilities": self.probabilities,
            "family": FAMILY_OF.get(self.label),
            "symbol_rate_cycles": in_file(self.symbol_rate, 1),
            "symbol_rate_hz": in_file(self.symbol_rate, sample_rate_hz),
            "tone_spacing_cycles": in_file(self.tone_spacing, 1),
            "tone_spacing_hz": in_file(self.tone_spacing, sample_rate_hz),
            "chirp_rate_cycles": in_file(self.chirp_rate, 1, exponent=2),
            "chirp_rate_hz_per_s": in_file(self.chirp_rate, sample_rate_hz, exponent=2),
            "chips": self.chips,
            "explained": self.explained,
            "evidence": self.evidence and self.evidence.in_samples_of(decimation),
        }


def name_signals(
    model: Classifier,
    signals: Sequence[Windows] | Inexact[np.ndarray, "signal window time"],
    classes: Sequence[str] | None = None,
    *,
    fit: bool = True,
    evidence: bool = False,
    pulse_odds: float = PULSE_ODDS,
) -> list[Naming]:
    """Name each signal, given whole as one window or, if it is very long, as a few. Each is named on its own.

    Args:
        model: The whole model, not a narrowed one.
        signals: The network reads every window, and the fit the first.
        classes: Choose among these only. The label is then a family or `unknown` only if that is one of them.
        fit: False gives the network's answers alone, and no parameters.
        evidence: Add a few hundred numbers to draw.
        pulse_odds: For a model of the paper's pulses, the odds of a pulse against noise alone, before the samples.
    """
    chosen = model.narrowed(classes)
    answers = iter(chosen.predict_each([window for windows in signals for window in windows]))
    namings = []
    for windows in signals:
        network = _pooled(chosen.classes, np.array([next(answers) for _ in windows]).reshape(-1, len(chosen.classes)))
        if not len(windows):
            naming = Naming(UNKNOWN, 0.0, network)
        elif fit and model.row_length is None:
            naming = fitted_naming(windows[0], network, evidence=evidence, is_forced=bool(classes))
        elif fit and isinstance(model.family, RadarPulses) and paper_pulses.can_fit(model.family, chosen.classes):
            naming = _by_paper_formula(windows[len(windows) // 2], model.family, network, evidence)
            naming = naming if classes else unless_noise(naming, pulse_odds)
        else:
            naming = Naming(*choose_label(network, families=False), network)
        namings.append(naming)
    return namings


def choose_label(probabilities: Mapping[str, float], families: bool = True) -> tuple[str, float]:
    """The label and its confidence: the likeliest family's clear member, or else the family. A tie is `unknown`."""
    best = max(probabilities, key=probabilities.__getitem__)
    if len(probabilities) > 1 and probabilities[best] == min(probabilities.values()):
        return UNKNOWN, probabilities[best]
    if not families:
        return best, probabilities[best]
    totals: dict[str, float] = collections.defaultdict(float)
    for name, value in probabilities.items():
        totals[FAMILY_OF.get(name, name)] += value
    family = max(totals, key=totals.__getitem__)
    if totals[family] < _LEAST_CONFIDENCE and UNKNOWN in probabilities:
        return UNKNOWN, probabilities[UNKNOWN]
    best = max((name for name in probabilities if FAMILY_OF.get(name, name) == family), key=probabilities.__getitem__)
    if best != family and probabilities[best] >= _CLEAR_SHARE * totals[family]:
        return best, probabilities[best]
    return family, min(totals[family], 1.0)


def unless_noise(naming: Naming, pulse_odds: float) -> Naming:
    """`unknown` if noise alone is likelier than a pulse. The probabilities stay those among the pulses."""
    if naming.pulse_log_likelihood is None:
        return naming
    noise = 1 / (1 + pulse_odds * math.exp(min(naming.pulse_log_likelihood, 100)))
    if noise > 0.5:
        return Naming(UNKNOWN, noise, naming.probabilities, pulse_log_likelihood=naming.pulse_log_likelihood)
    return dataclasses.replace(naming, confidence=naming.confidence * (1 - noise))


def _pooled(classes: tuple[str, ...], windows: Float[np.ndarray, "window classes"]) -> Probabilities:
    """The normalised geometric mean. Windows share their errors, so their evidence does not add up."""
    mean = np.exp(np.log(np.maximum(windows, 1e-12, dtype=float)).sum(axis=0) / max(len(windows), 1))
    return dict(zip(classes, (mean / mean.sum()).tolist(), strict=True))


def fitted_naming(
    window: Inexact[np.ndarray, " time"], network: Probabilities, *, evidence: bool = False, is_forced: bool = False
) -> Naming:
    """One signal, from its samples and the network's answer. With `is_forced`, the label is one of the network's."""
    signal = to_baseband(window)
    if signal is None:
        return Naming(*choose_label(network, families=False), network)
    posterior, fits = fitted_posterior(signal, network)
    probabilities = _among(posterior, tuple(network), is_forced)
    label, confidence = (
        choose_label(probabilities, families=False) if is_forced else choose_label(_named(posterior, network))
    )
    members = [name for name in fits if label in (name, FAMILY_OF[name])]
    likeliest = max(members, key=lambda name: posterior.get(name, 0), default=UNKNOWN)
    fit = fits.get(likeliest, Fit())
    if label != likeliest:  # What depends on the order or the code is not known either.
        fit = dataclasses.replace(
            fit, chips=None, tone_spacing=None, symbol_rate=None if fit.chips else fit.symbol_rate
        )
    shown = evidence_for(signal, fit, FAMILY_OF.get(label)) if evidence else None
    return _with_fit(Naming(label, confidence, probabilities, evidence=shown), fit, signal.step)


def _named(posterior: Probabilities, network: Probabilities) -> Probabilities:
    """A class that the fit knows and the model does not counts for its family."""
    named: Probabilities = collections.defaultdict(float)
    for name, value in posterior.items():
        named[name if name in network else FAMILY_OF.get(name, name)] += value
    return named


def _among(posterior: Probabilities, classes: tuple[str, ...], is_forced: bool) -> Probabilities:
    """Over the model's own classes. Any other's probability goes to its family's class, or to `unknown`."""
    kept = {name: posterior.get(name, 0.0) + 1e-30 for name in classes}
    for name in posterior.keys() - kept.keys():
        if (heir := FAMILY_OF[name] if FAMILY_OF.get(name) in kept else UNKNOWN) in kept and not is_forced:
            kept[heir] += posterior[name]
    total = sum(kept.values())
    return {name: value / total for name, value in kept.items()}


def _by_paper_formula(row: np.ndarray, family: RadarPulses, network: Probabilities, evidence: bool) -> Naming:
    if (row == row[0]).all():
        return Naming(*choose_label(network, families=False), network)
    probabilities, fits, log_likelihood = paper_pulses.paper_posterior(row, family, network)
    label, confidence = choose_label(probabilities, families=False)
    fit, signal = fits.get(label, Fit()), to_baseband(row) if evidence else None
    shown = None if signal is None else evidence_for(signal, Fit(), FAMILY_OF.get(label))
    return _with_fit(
        Naming(label, confidence, probabilities, evidence=shown, pulse_log_likelihood=log_likelihood), fit, 1.0
    )


def _with_fit(naming: Naming, fit: Fit, step: float) -> Naming:
    """`step` is the length of a fitted sample, in the window's own."""
    return dataclasses.replace(
        naming,
        symbol_rate=fit.symbol_rate and float(fit.symbol_rate / step),
        tone_spacing=fit.tone_spacing and float(fit.tone_spacing / step),
        chirp_rate=fit.chirp_rate and float(fit.chirp_rate / step**2),
        chips=fit.chips,
        explained=fit.explained,
    )
