"""Turning a uniform draw from 0 to 1 into a setting. Limits may be traced."""

from collections.abc import Sequence

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike


def one_of(options: Sequence[object] | Array, draw: Array) -> Array:
    """Repeat an option to make it likelier."""
    return jnp.asarray(options)[(draw * len(options)).astype(int)]


def up_to(options: Sequence[float], most: ArrayLike, draw: Array) -> Array:
    """One of the rising `options` that do not exceed `most`, or the first if all do."""
    allowed = jnp.asarray(options) <= most
    return jnp.asarray(options)[(draw * allowed.sum()).astype(int)]


def log_uniform(low: ArrayLike, high: ArrayLike, draw: Array) -> Array:
    """Evenly on a logarithmic scale, and never below `low`."""
    return jnp.maximum(jnp.divide(high, low), 1) ** draw * low


def sometimes(share: float, draw: Array) -> Array:
    """Zero, except in `share` of the draws, where it is uniform from 0 to 1."""
    return jnp.maximum(draw + share - 1, 0) / share
