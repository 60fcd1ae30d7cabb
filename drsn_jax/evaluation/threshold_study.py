"""Every threshold analysis of one model, as the arrays that a page shows."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Inexact, PRNGKeyArray

from drsn_jax.datasets.synthetic import draw_grid
from drsn_jax.evaluation import threshold_analysis as analysis
from drsn_jax.evaluation.sweep import family_of
from drsn_jax.models.classifier import Classifier

SCALES = (0, 0.25, 0.5, 0.75, 0.9, 1, 1.1, 1.25, 1.5, 2, 3, 4)
_SIGNALS_PER_NOISE = 1000
_MOST_PROFILE_SIGNALS = 32  # For each class and SNR.


class NoiseStudy(NamedTuple):
    """The results in one noise. `gradient_size` is the mean magnitude of the gradient for a unit's thresholds."""

    profile: analysis.ThresholdProfile
    gradient_size: Float[np.ndarray, " unit"]
    accuracy_by_scale: Float[np.ndarray, " scale"]
    example_name: str
    example: Inexact[np.ndarray, " time"]
    example_saliency: Float[np.ndarray, " time"]


def study_thresholds(key: PRNGKeyArray, model: Classifier, noise: str) -> NoiseStudy:
    """Run every analysis in one noise. The example is the first class at the highest of the usual SNRs."""
    family = family_of(model)
    snr_db = jnp.array(family.usual_snr_db)
    per_cell = max(_SIGNALS_PER_NOISE // (len(snr_db) * len(family.classes)), 1)
    profile = analysis.threshold_profile(key, model, noise=noise, count=min(2 * per_cell, _MOST_PROFILE_SIGNALS))
    signals, labels, snrs = jax.device_get(draw_grid(key, family, (noise,), snr_db, per_cell))
    labels = np.array([model.classes.index(name) for name in family.classes])[labels]
    row = snrs.argmax()
    return NoiseStudy(
        profile,
        np.array([np.abs(unit).mean() for unit in analysis.threshold_gradients(model, signals, labels)]),
        analysis.accuracy_by_threshold_scale(model, signals, labels, SCALES),
        f"{model.classes[labels[row]]}, {snrs[row]:g} dB",
        signals[row],
        np.asarray(analysis.saliency(model, signals[row], labels[row : row + 1])[0]),
    )
