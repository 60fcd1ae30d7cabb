"""Threshold functions, shared by the shrinkage unit and the wavelet denoiser.

Each takes real or complex `x` and a threshold `tau >= 0` that broadcasts against it. Complex values keep their phase.
Derivatives of every order, in both arguments, are finite everywhere; on the kink they are those of the zeroed side.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Inexact, Num


def soft_threshold(x: Num[ArrayLike, "*shape"], tau: Float[ArrayLike, "*#shape"]) -> Inexact[Array, "*shape"]:
    """Move `x` toward zero by `tau`, and zero what is smaller (Zhang et al., equations 6 and 18)."""
    x = jnp.asarray(x)
    if jnp.iscomplexobj(x):
        return _shrink(x, tau, lambda ratio: 1 - ratio)
    # Selections differentiate faster than `clip`, which splits ties. In this order, NaN stays NaN.
    return jnp.where(x > tau, x - tau, jnp.where(x >= -jnp.asarray(tau), 0, x + tau))


def hard_threshold(x: Num[ArrayLike, "*shape"], tau: Float[ArrayLike, "*#shape"]) -> Inexact[Array, "*shape"]:
    """Zero what is no larger than `tau`, and keep the rest as it is."""
    x = jnp.asarray(x)
    return jnp.where(jnp.abs(x) <= tau, 0.0, x)


def blended_threshold(
    x: Num[ArrayLike, "*shape"], tau: Float[ArrayLike, "*#shape"], *, hardness: Float[ArrayLike, "*#shape"] = 2.0
) -> Inexact[Array, "*shape"]:
    """Move `x` toward zero by `tau * exp(-hardness * (1 - tau / |x|))`, and zero what is smaller than `tau`.

    It is continuous and odd. A hardness of 0 is the soft threshold, and it tends to the hard one as the hardness
    grows. This formula is our substitute for the one that Gao describes.
    """
    return _shrink(jnp.asarray(x), tau, lambda ratio: 1 - ratio * jnp.exp(hardness * (ratio - 1)))


def _shrink(
    x: Num[Array, "*shape"], tau: Float[ArrayLike, "*#shape"], gain: Callable[[Array], Array]
) -> Inexact[Array, "*shape"]:
    """Multiply what exceeds `tau` by `gain(tau / |x|)`."""
    zeroed = jnp.abs(x) <= tau
    # The branch that `where` drops is still differentiated, so it must not divide by zero.
    ratio = jnp.where(zeroed, 0, tau) / jnp.abs(jnp.where(zeroed, 1, x))
    return jnp.where(zeroed, 0, x * gain(ratio))
