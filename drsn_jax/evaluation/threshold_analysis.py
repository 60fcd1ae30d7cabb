"""What a trained network's thresholds do. Each unit's gate is intercepted, so the networks carry no probes."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Inexact, Int, PRNGKeyArray

from drsn_jax._runtime.fft_jit import jit_with_ffts
from drsn_jax.datasets.synthetic import draw_grid
from drsn_jax.errors import InputError
from drsn_jax.evaluation.sweep import checked_snrs, family_of
from drsn_jax.io.rows import as_rows
from drsn_jax.models.classifier import Classifier
from drsn_jax.models.units import ThresholdGate, Thresholds

Signals = Inexact[Array, "batch time"]


class ThresholdProfile(NamedTuple):
    """Means over signals and channels: each unit's threshold, and the share of its values that this zeroes."""

    snr_db: Float[np.ndarray, " snr"]
    thresholds: Float[np.ndarray, "snr unit"]
    zeroed: Float[np.ndarray, "snr unit"]


def threshold_profile(
    key: PRNGKeyArray, model: Classifier, *, noise: str, snr_db: Sequence[float] | None = None, count: int = 32
) -> ThresholdProfile:
    """Measure the thresholds on `count` new signals of each class at each SNR."""
    family = family_of(model)
    snrs = checked_snrs(family.usual_snr_db if snr_db is None else snr_db, count)
    means = np.stack([_means(model, draw_grid(key, family, (noise,), jnp.array([snr]), count).signals) for snr in snrs])
    return ThresholdProfile(snrs, means[..., 0], means[..., 1])


def threshold_gradients(
    model: Classifier, signals: ArrayLike, labels: Int[ArrayLike, " batch"]
) -> list[Float[Array, "batch channel"]]:
    """For each unit, the gradient of each signal's cross-entropy with respect to that signal's thresholds."""
    return _threshold_gradients(model, model.checked(as_rows(signals)), jnp.asarray(labels))


def accuracy_by_threshold_scale(
    model: Classifier, signals: ArrayLike, labels: Int[ArrayLike, " batch"], scales: Sequence[float]
) -> Float[np.ndarray, " scale"]:
    """Accuracy with every threshold multiplied by each scale. At 0 the network is a ResNet with the same weights."""
    rows = model.checked(as_rows(signals))
    return np.array([np.mean(_scaled_answers(model, rows, float(scale)) == np.asarray(labels)) for scale in scales])


def saliency(model: Classifier, signals: ArrayLike, labels: Int[ArrayLike, " batch"]) -> Float[Array, "batch time"]:
    """How strongly each sample moves the logit of its row's label: the magnitude of the gradient."""
    return _saliency(model, model.checked(as_rows(signals)), jnp.asarray(labels))


def _logits_with(
    model: Classifier, signals: Signals, change: Callable[[int, Thresholds, Array], Thresholds]
) -> Float[Array, "batch classes"]:
    """Run the model with `change(unit, thresholds, values)` in place of each unit's thresholds."""
    units = 0

    def intercept(method: Callable[..., Any], args: Any, kwargs: Any, context: nn.module.InterceptorContext) -> Any:
        nonlocal units
        result = method(*args, **kwargs)
        if not (isinstance(context.module, ThresholdGate) and context.method_name == "__call__"):
            return result
        units += 1
        return change(units - 1, result, args[0])

    with nn.intercept_methods(intercept):
        logits = model.inspect(signals).logits
    if not units:
        raise InputError("This model has no thresholds; choose one whose network.unit is drsn.")
    return logits


@jit_with_ffts()
def _means(model: Classifier, signals: Signals) -> Float[Array, "unit 2"]:
    seen = []

    def record(_: int, tau: Thresholds, values: Array) -> Thresholds:
        seen.append([tau.mean(), jnp.mean(jnp.abs(values) <= tau)])
        return tau

    _logits_with(model, signals, record)
    return jnp.array(seen)


@jit_with_ffts()
def _threshold_gradients(model: Classifier, signals: Signals, labels: Int[Array, " batch"]) -> list[Array]:
    def loss(offsets: list[Array]) -> Float[Array, ""]:
        logits = _logits_with(model, signals, lambda unit, tau, _: tau + offsets[unit].T[:, None])
        return -_of_labels(jax.nn.log_softmax(logits), labels)

    return jax.grad(loss)([jnp.zeros_like(tau) for tau in model.inspect(signals).thresholds])


@jit_with_ffts()
def _scaled_answers(model: Classifier, signals: Signals, scale: float) -> Int[Array, " batch"]:
    return _logits_with(model, signals, lambda _, tau, __: scale * tau).argmax(axis=1)


@jit_with_ffts()
def _saliency(model: Classifier, signals: Signals, labels: Int[Array, " batch"]) -> Float[Array, "batch time"]:
    return jnp.abs(jax.grad(lambda signals: _of_labels(model.logits(signals), labels))(signals))


def _of_labels(scores: Float[Array, "batch classes"], labels: Int[Array, " batch"]) -> Float[Array, ""]:
    """Rows do not meet in evaluation, so the gradient of this sum holds each row's own gradient."""
    return jnp.take_along_axis(scores, labels[:, None], axis=1).sum()
