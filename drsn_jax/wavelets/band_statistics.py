"""Sums and the median over a band of any length, in memory that does not grow with it."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from drsn_jax.wavelets.discrete import Band

_BLOCK = 2**14  # Coefficients. So many stay in the cache, and with one thread.


def by_blocks(function: Callable[[Band], Array], band: Band) -> Float[Array, "block ..."]:
    """The stacked results for blocks that together make up each row."""
    whole_blocks = (band.shape[-1] - 1) // _BLOCK
    last = function(band[..., whole_blocks * _BLOCK :])[None]
    if not whole_blocks:
        return last
    starts = jnp.arange(whole_blocks) * _BLOCK
    results = jax.lax.map(lambda start: function(jax.lax.dynamic_slice_in_dim(band, start, _BLOCK, -1)), starts)
    return jnp.concatenate([results, last])


@jax.custom_jvp
def median_magnitude(band: Band) -> Float[Array, "*batch"]:
    """The exact median, of I and Q together if complex, by radix selection: a CPU counts faster than XLA sorts."""
    return jnp.add(*_middle_magnitudes(band))[..., 0] / 2


@median_magnitude.defjvp
def _median_jvp(primals: tuple[Band], tangents: tuple[Band]) -> tuple[Array, Array]:
    middle = _middle_magnitudes(*primals)
    values, changes = jax.jvp(lambda band: jnp.concatenate(_magnitudes(band), axis=-1), primals, tangents)
    slopes = [jnp.take_along_axis(changes, jnp.abs(values - each).argmin(-1, keepdims=True), -1) for each in middle]
    return (middle[0] + middle[1])[..., 0] / 2, (slopes[0] + slopes[1])[..., 0] / 2


def _magnitudes(band: Band) -> list[Float[Array, "*batch coefficient"]]:
    return [jnp.abs(band.real), jnp.abs(band.imag)] if jnp.iscomplexobj(band) else [jnp.abs(band)]


@jax.jit
def _middle_magnitudes(band: Band) -> tuple[Float[Array, "*batch 1"], Float[Array, "*batch 1"]]:
    count, real = band.shape[-1] * (1 + jnp.iscomplexobj(band)), jnp.finfo(band.dtype)

    def of_each_block(function: Callable[[Array], Array]) -> Float[Array, "block part *batch 1"]:
        return by_blocks(lambda block: jnp.stack([function(part)[..., None] for part in _magnitudes(block)]), band)

    def count_where(condition: Callable[[Array], Array]) -> Array:
        # Floats add up faster, and a block is too short to round them.
        return of_each_block(lambda values: condition(values).sum(-1, jnp.float32)).astype(int).sum(axis=(0, 1))

    def try_bit(bits: Array, bit: Array) -> tuple[Array, None]:
        """As integers, the bits of positive floats are in the floats' own order."""
        too_high = count_where(lambda values: values < (bits | bit).view(real.dtype)) > (count - 1) // 2
        return jnp.where(too_high, bits, bits | bit), None

    bits = jnp.zeros((*band.shape[:-1], 1), f"int{real.bits}")
    lower = jax.lax.scan(try_bit, bits, 1 << jnp.arange(real.bits - 1, dtype=bits.dtype)[::-1])[0].view(real.dtype)
    next_up = of_each_block(lambda values: jnp.where(values > lower, values, jnp.inf).min(axis=-1)).min(axis=(0, 1))
    return lower, jnp.where(count_where(lambda values: values <= lower) > count // 2, lower, next_up)
