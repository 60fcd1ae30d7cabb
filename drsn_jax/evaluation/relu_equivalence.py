"""When a soft threshold with a bias is a ReLU (Zhang et al., section 5).

`soft_threshold(x + bias, tau)` zeroes `[-tau - bias, tau - bias]`. If no feature lies below that interval, its lower
arm is never used, and what is left is `relu(x + bias - tau)`. The converse fails, since a ReLU has no lower arm.
"""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float


def equals_biased_relu(x: Float[ArrayLike, "*shape"], tau: float, bias: float) -> Bool[Array, ""]:
    """Equation 20: whether `soft_threshold(x + bias, tau)` equals `relu(x + bias - tau)` on all of `x`.

    The paper's inequality is strict, but the two also agree at equality.
    """
    return -tau - bias <= jnp.min(x)


def equals_relu(x: Float[ArrayLike, "*shape"], tau: float, bias: float) -> Bool[Array, ""]:
    """Equation 19, under which `soft_threshold(x + bias, tau)` equals `relu(x)`: `bias = tau >= -min(x) / 2`."""
    return (bias == tau) & equals_biased_relu(x, tau, bias)
