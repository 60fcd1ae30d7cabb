"""How kernels start. The values are those of Flax's initialisers of the same names."""

import functools
import math

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from drsn_jax.io.rows import power_of_four

_TRUNCATED_STD = np.float32(0.87962566)  # Of a unit normal, cut at two.
_LEAST_DRAWS = 1024


def _truncated_normal(gain: float, key: PRNGKeyArray, shape: tuple[int, ...]) -> Float[Array, "*inputs features"]:
    """Of variance `gain` over the fan-in. A draw compiles for half a second in each shape, so kernels share a few."""
    size = math.prod(shape)
    draws = jax.random.truncated_normal(key, -2, 2, (max(power_of_four(size), _LEAST_DRAWS),))
    return draws[:size].reshape(shape) * (np.sqrt(np.float32(gain / math.prod(shape[:-1]))) / _TRUNCATED_STD)


INITIALISERS = {
    "he": functools.partial(_truncated_normal, 2.0),
    "glorot": nn.initializers.glorot_uniform(),
    "lecun": functools.partial(_truncated_normal, 1.0),
}
