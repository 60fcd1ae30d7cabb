"""Exact t-SNE (van der Maaten and Hinton, 2008), for the few hundred points of a figure."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

_STEPS, _EARLY_STEPS, _EXAGGERATION = 750, 250, 12.0
# The usual settings of the descent.
_EARLY_MOMENTUM, _MOMENTUM, _LEAST_RATE, _START_SPREAD = 0.5, 0.8, 50, 1e-4
_BISECTIONS, _FIRST_LOG_STEP = 24, 16


@jax.jit
def tsne(key: PRNGKeyArray, points: Float[Array, "point feature"], perplexity: float = 30.0) -> Float[Array, "point 2"]:
    """A map of `points` that keeps neighbours together. Time and memory grow with the square of their number."""
    conditional = neighbour_probabilities(points, perplexity)
    affinity = (conditional + conditional.T) / (2 * len(points))
    rate = max(len(points) / _EXAGGERATION, _LEAST_RATE)

    def descend(step: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        places, velocity = state
        early = step < _EARLY_STEPS
        across = [column[:, None] - column for column in places.T]
        closeness = (1 - jnp.eye(len(points))) / (1 + across[0] ** 2 + across[1] ** 2)
        pull = (jnp.where(early, _EXAGGERATION, 1) * affinity - closeness / closeness.sum()) * closeness
        gradient = 4 * jnp.stack([(pull * each).sum(axis=1) for each in across], axis=1)
        velocity = jnp.where(early, _EARLY_MOMENTUM, _MOMENTUM) * velocity - jnp.where(early, rate / 4, rate) * gradient
        return places + velocity, velocity

    start = _START_SPREAD * jax.random.normal(key, (len(points), 2))
    return jax.lax.fori_loop(0, _STEPS, descend, (start, jnp.zeros_like(start)))[0]


def neighbour_probabilities(points: Float[Array, "point feature"], perplexity: float) -> Float[Array, "point point"]:
    """Each point's Gaussian over the others, with its width found by bisection to give `perplexity`."""
    distances = jnp.sum((points[:, None] - points) ** 2, axis=-1)
    distances /= distances.mean()

    def given(log_precision: Array) -> Array:
        return jax.nn.softmax(-jnp.exp(log_precision) * distances, where=~jnp.eye(len(points), dtype=bool))

    def refine(step: Array, log_precision: Array) -> Array:
        entropy = jax.scipy.special.entr(given(log_precision)).sum(axis=1, keepdims=True)
        return log_precision + jnp.sign(entropy - jnp.log(perplexity)) * _FIRST_LOG_STEP * 0.5**step

    return given(jax.lax.fori_loop(0, _BISECTIONS, refine, jnp.zeros((len(points), 1))))
