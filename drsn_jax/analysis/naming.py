"""From the samples of one signal alone to its name and parameters."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Inexact

from drsn_jax.models.classifier import Classifier
from drsn_jax.signals.taxonomy import FAMILY_OF, UNKNOWN

Windows = Sequence[Inexact[np.ndarray, " time"]]


@dataclasses.dataclass(frozen=True)
class Naming:
    """What a signal is. Rates are in cycles per sample of the windows that were named."""

    label: str
    confidence: float
    probabilities: dict[str, float]
    symbol_rate: float | None = None
    tone_spacing: float | None = None
    chirp_rate: float | None = None
    chips: int | None = None
    explained: float | None = None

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
        }


def name_signals(model: Classifier, signals: Sequence[Windows], classes: Sequence[str] | None = None) -> list[Naming]:
    """Name each signal, given whole as one window or, if it is very long, as a few. `classes` narrows the choice."""
    model = model.narrowed(classes)
    answers = iter(model.predict_each([window for windows in signals for window in windows]))
    by_signal = (np.array([next(answers) for _ in windows]).reshape(-1, len(model.classes)) for windows in signals)
    return [Naming(*pool_predictions(model.classes, probabilities)) for probabilities in by_signal]


def pool_predictions(
    classes: tuple[str, ...], windows: Float[np.ndarray, "window classes"]
) -> tuple[str, float, dict[str, float]]:
    """The label, its confidence and all probabilities, from the normalised geometric mean over a signal's windows.

    Windows share their errors, so their evidence does not add up. With no window, or where no class stands out, the
    label is `unknown`.
    """
    mean = np.exp(np.log(np.maximum(windows, 1e-12, dtype=float)).sum(axis=0) / max(len(windows), 1))
    values = (mean / mean.sum()).tolist()
    best = max(values)
    undecided = not len(windows) or (len(values) > 1 and best == min(values))
    label = UNKNOWN if undecided else classes[values.index(best)]
    return label, best if len(windows) else 0.0, dict(zip(classes, values, strict=True))
