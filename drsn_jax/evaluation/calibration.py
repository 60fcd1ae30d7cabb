"""The expected calibration error, and temperature scaling, which reduces it."""

import numpy as np
import scipy.optimize
import scipy.special
from jaxtyping import Float, Int

CONFIDENCE_BINS = 15
TEMPERATURE_RANGE = (0.25, 10)


def calibration_error(probabilities: Float[np.ndarray, "row classes"], labels: Int[np.ndarray, " row"]) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy, over equal bins of confidence."""
    confidence = probabilities.max(axis=1)
    bins = np.minimum(confidence * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(int)
    gaps = np.bincount(bins, weights=confidence - (probabilities.argmax(axis=1) == labels))
    return float(np.abs(gaps).sum() / len(labels))


def fit_temperature(probabilities: Float[np.ndarray, "row classes"], labels: Int[np.ndarray, " row"]) -> float:
    """The divisor of the logits that minimises the cross-entropy, within `TEMPERATURE_RANGE`."""
    if (probabilities.argmax(axis=1) == labels).all():
        return 1.0  # With no mistake to learn from, the fit would ask for boundless confidence.
    logits = np.log(np.maximum(probabilities, np.finfo(np.float32).tiny, dtype=float))

    def cross_entropy(temperature: float) -> float:
        return -scipy.special.log_softmax(logits / temperature, axis=1)[np.arange(len(labels)), labels].mean()

    return float(scipy.optimize.minimize_scalar(cross_entropy, bounds=TEMPERATURE_RANGE).x)
