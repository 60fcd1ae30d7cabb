"""Turning a uniform draw from 0 to 1 into a setting. Limits may be traced."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray


def uniform_draws(key: PRNGKeyArray, count: int) -> Float[Array, " count"]:
    """One call for all of a signal's settings compiles and runs sooner than one for each."""
    return jax.random.uniform(key, (count,))


def uniform(low: ArrayLike, high: ArrayLike, draw: Array) -> Array:
    return jnp.subtract(high, low) * draw + low


def log_uniform(low: ArrayLike, high: ArrayLike, draw: Array) -> Array:
    """Evenly on a logarithmic scale, and never below `low`."""
    return jnp.maximum(jnp.divide(high, low), 1) ** draw * low


def sometimes(share: float, draw: Array) -> Array:
    """Zero, except in `share` of the draws, where it is uniform from 0 to 1."""
    return jnp.maximum(draw + share - 1, 0) / share


def one_of(options: Sequence[object] | Array, draw: Array) -> Array:
    """Each option is as likely as the next."""
    return jnp.asarray(options)[(draw * len(options)).astype(int)]


def choose(odds: Mapping[Any, float], draw: Array, most: ArrayLike = np.inf) -> Array:
    """One of the numbers in `odds`, as often as its value there says. Those above `most` are left out.

    The odds need not add up to one. If all numbers are above `most`, it is the first.
    """
    options = jnp.asarray(list(odds))
    return options[_index(np.array(list(odds.values())) * (options <= most), draw)]


def choose_variant(odds: Mapping[str, float], draw: Array) -> dict[str, Array]:
    """`choose` among names, as a flag for each name. Exactly one is true."""
    index = _index(np.array(list(odds.values())), draw)
    return {name: index == position for position, name in enumerate(odds)}


def select_variant(chosen: Mapping[str, Array], **values: ArrayLike) -> Array:
    """The value under the name that `choose_variant` chose. `values` has one for every name."""
    return jnp.select(list(chosen.values()), [values[name] for name in chosen])


def _index(weights: Array | np.ndarray, draw: Array) -> Array:
    edges = weights.cumsum()
    return jnp.argmax(draw * edges[-1] < edges)
