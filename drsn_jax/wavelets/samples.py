"""Checking what the transforms are given."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Inexact, Num

from drsn_jax.errors import InputError
from drsn_jax.io.rows import first_non_finite

Samples = Inexact[Array, "*batch time"]


def as_samples(data: Num[ArrayLike, "*batch time"]) -> Samples:
    """A floating-point array. Values are checked unless they are being traced."""
    return jnp.asarray(checked(data))


def checked(data: Num[ArrayLike, "*batch time"]) -> Samples | np.ndarray:
    """The same, but a NumPy array stays where it is."""
    x = data if isinstance(data, np.ndarray) else jnp.asarray(data)
    if x.ndim == 0 or x.shape[-1] == 0:
        raise InputError(f"An array of shape {x.shape} has no samples on its last axis, which is time.")
    x = x.astype(jnp.result_type(jax.dtypes.canonicalize_dtype(x.dtype), jnp.float32), copy=False)
    if not isinstance(x, jax.core.Tracer) and (position := first_non_finite(np.asarray(x))) is not None:
        raise InputError(f"Sample {list(position)} is {x[position]}; remove or replace values that are not finite.")
    return x
