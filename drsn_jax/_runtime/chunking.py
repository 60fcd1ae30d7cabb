"""Working through a large array in chunks, on all of a CPU's cores.

XLA maps fresh memory for every large call, which takes longer than light arithmetic on it. Chunks stay in the cache.
Wavelet denoising of 1,024 rows of 4,096 samples is 2.6 times as fast so.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from drsn_jax._runtime.threads import map_in_threads, with_jax_settings

CHUNK_SAMPLES = 2**18

_ALIGNMENT = 64  # In bytes. JAX takes over memory so aligned without a copy.


def is_eager_on_cpu(*arguments: Any) -> bool:
    """Whether a call with these would run now, on a CPU. An accelerator and a trace take no chunks."""
    # Inside `jit`, even an operation on constants is traced.
    is_traced = any(isinstance(leaf, jax.core.Tracer) for leaf in (*jax.tree.leaves(arguments), jnp.negative(0)))
    return jax.default_backend() == "cpu" and not is_traced


def by_rows(function: Callable[[int, Any, Any], Any], arrays: Any, shared: Any, *, row_samples: int) -> Any:
    """Join the results of `function(first_row, rows, shared)`, which must treat each row on its own.

    Each of `arrays` is `[*batch, columns]`, with batch axes that broadcast. In `rows`, those are one axis.
    """
    batch = jnp.broadcast_shapes(*(np.shape(array)[:-1] for array in jax.tree.leaves(arrays)))
    count, size = math.prod(batch), max(CHUNK_SAMPLES // max(row_samples, 1), 1)
    splits = is_eager_on_cpu(arrays, shared) and count >= 2 * size

    def flat(array: Any) -> Any:
        columns = np.shape(array)[-1]
        return (np if splits else jnp).broadcast_to(array, (*batch, columns)).reshape(count, columns)

    rows = jax.tree.map(flat, arrays)
    if not splits:
        return jax.tree.map(lambda whole: whole.reshape(*batch, whole.shape[-1]), function(0, rows, shared))

    def chunk(start: int) -> Any:
        return function(start, jax.tree.map(lambda array: array[start : start + size], rows), shared)

    first = chunk(0)
    results = jax.tree.map(lambda part: adoptable((count, part.shape[-1]), part.dtype), first)

    def fill(start: int) -> None:
        start = min(start, count - size)  # The last chunk overlaps, so that all have one shape.
        for result, part in zip(*map(jax.tree.leaves, (results, chunk(start) if start else first)), strict=True):
            result[start : start + size] = part

    list(map_in_threads(with_jax_settings(fill), range(0, count, size)))
    return jax.tree.map(lambda result: adopted(result.reshape(*batch, result.shape[-1])), results)


def row_keys(key: PRNGKeyArray, first_row: int, count: int) -> PRNGKeyArray:
    """A key for each row, so that random draws do not depend on where the chunks are cut."""
    return jax.vmap(jax.random.fold_in, (None, 0))(key, first_row + jnp.arange(count))


def adoptable(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An empty array that JAX can take over without a copy, which saves a third of that denoising's time."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % _ALIGNMENT :][:size].view(dtype).reshape(shape)


def adopted(array: np.ndarray) -> Array:
    """The array as JAX's own. The caller must not write to it again."""
    return jax.device_put(array, may_alias=True)
