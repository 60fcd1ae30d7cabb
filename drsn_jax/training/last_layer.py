"""Solving for a network's last layer on fixed features: a convex problem that takes seconds."""

from collections.abc import Sequence

import numpy as np
import scipy.optimize
import scipy.special
from jaxtyping import Float

from drsn_jax.models.classifier import Classifier
from drsn_jax.models.memory import LabelledFeatures

# Both were chosen on validation examples of `benchmarks.new_waveforms`, where a factor of ten moves a point at most.
L2 = 3e-3  # On the weights of standardised features.
NEW_WEIGHT = 1.0  # Of the user's examples in the loss, against 1 for all that the model must keep.

_MOST_ITERATIONS = 300
_SPREAD_FLOOR = 0.01  # Keeps the weight of a feature that the kept rows never vary finite.


def head_logits(model: Classifier, features: Float[np.ndarray, "row features"]) -> Float[np.ndarray, "row classes"]:
    return (features @ model.head["kernel"] + model.head["bias"]) / model.temperature


def with_fitted_head(
    model: Classifier, new: LabelledFeatures, kept: LabelledFeatures, free: Sequence[int]
) -> Classifier:
    """Change the weights of the `free` classes alone, to name the `new` rows and still name the `kept` ones.

    This is multinomial logistic regression. The other classes' logits stay as they are, and so do the odds among them.
    """
    features, labels = LabelledFeatures.joined([new, kept])
    class_sizes = np.bincount(new.labels)
    new_weights = NEW_WEIGHT / np.count_nonzero(class_sizes) / class_sizes[new.labels]
    weights = np.concatenate([new_weights, np.full(len(kept.labels), 1 / len(kept.labels))])
    mean, spread = kept.features.mean(axis=0), kept.features.std(axis=0)
    spread = spread + _SPREAD_FLOOR * features.std()
    inputs = np.column_stack([(features - mean) / spread, np.ones(len(features))])
    logits, columns = head_logits(model, features), list(free)
    is_target = labels[:, None] == np.array(columns)
    # The classes that stay fixed count only through the sum of their odds.
    fixed = scipy.special.logsumexp(np.delete(logits, columns, axis=1), axis=1, keepdims=True)
    is_target = np.column_stack([is_target, ~is_target.any(axis=1)])

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        change = flat.reshape(inputs.shape[1], len(columns))
        log_p = scipy.special.log_softmax(np.hstack([logits[:, columns] + inputs @ change, fixed]), axis=1)
        gradient = inputs.T @ (weights[:, None] * (np.exp(log_p) - is_target)[:, :-1])
        gradient[:-1] += 2 * L2 * change[:-1]
        return -weights @ log_p[is_target] + L2 * np.sum(change[:-1] ** 2), gradient.ravel()

    start = np.zeros(inputs.shape[1] * len(columns))
    solution = scipy.optimize.minimize(
        loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": _MOST_ITERATIONS}
    )
    change = solution.x.reshape(-1, len(columns)) * model.temperature
    kernel, bias = model.head["kernel"], model.head["bias"]
    kernel[:, columns] += change[:-1] / spread[:, None]
    bias[columns] += change[-1] - (mean / spread) @ change[:-1]
    return model.with_head(kernel=kernel, bias=bias)
