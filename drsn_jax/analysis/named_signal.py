"""A named pulse."""

import dataclasses

import numpy as np
from jaxtyping import Float

from drsn_jax.signals.taxonomy import UNKNOWN


@dataclasses.dataclass(frozen=True)
class NamedSignal:
    """A `Detection` and the model's answer. Pulses that came already cut have no measurements."""

    channel: int
    start: int
    stop: int
    label: str
    confidence: float
    probabilities: dict[str, float]
    snr_db: float | None = None
    centre_cycles: float | None = None
    bandwidth_cycles: float | None = None
    repetition_interval: float | None = None
    start_s: float | None = None
    duration_s: float | None = None
    centre_frequency_hz: float | None = None
    bandwidth_hz: float | None = None
    repetition_interval_s: float | None = None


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
