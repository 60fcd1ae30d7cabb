"""A named pulse."""

import dataclasses

import numpy as np
from jaxtyping import Float

UNKNOWN = "unknown"


@dataclasses.dataclass(frozen=True)
class Pulse:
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


def verdict(
    classes: tuple[str, ...], probabilities: Float[np.ndarray, " classes"]
) -> tuple[str, float, dict[str, float]]:
    """The label, its confidence and all probabilities. Where none stands out, the label is `unknown`."""
    values = probabilities.tolist()
    best = max(values)
    undecided = len(values) > 1 and best == min(values)
    return UNKNOWN if undecided else classes[values.index(best)], best, dict(zip(classes, values, strict=True))
