"""Estimating the noise, and the four rules for choosing a threshold (Donoho and Johnstone).

Complex coefficients are thresholded by magnitude, so that the result does not depend on the carrier's phase. Their
fixed thresholds are those that noise exceeds as rarely as it exceeds the real ones.
"""

import math
import statistics
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Num

from drsn_jax.errors import look_up
from drsn_jax.signals.oscillators import power
from drsn_jax.wavelets.discrete import Band
from drsn_jax.wavelets.samples import as_samples

PerBand = Float[Array, "*batch"]

SURE_CANDIDATES = 24

_MEDIAN_OF_MAGNITUDE = statistics.NormalDist().inv_cdf(0.75)


def noise_level(band: Num[ArrayLike, "*batch coefficient"]) -> PerBand:
    """The noise's standard deviation, in each of I and Q if complex, from the median magnitude."""
    x = as_samples(band)
    parts = jnp.concatenate([x.real, x.imag], axis=-1) if jnp.iscomplexobj(x) else x
    return _median(jnp.abs(parts)) / _MEDIAN_OF_MAGNITUDE


def select_threshold(band: Num[ArrayLike, "*batch coefficient"], rule: str, *, length: int | None = None) -> PerBand:
    """The threshold for coefficients whose noise level is one.

    The `fixed` and `minimax` rules depend on `length` alone: that of the whole signal, by default the band's.
    """
    x = as_samples(band)
    return jnp.broadcast_to(look_up(RULES, rule, "threshold rule")(x, length or x.shape[-1]), x.shape[:-1])


def _fixed(band: Band, length: int) -> float:
    """The universal threshold, which noise alone is unlikely to reach anywhere."""
    return _as_rare(math.sqrt(2 * math.log(length)), band)


def _minimax(band: Band, length: int) -> float:
    """The usual straight-line fit to the thresholds that minimise the worst risk."""
    return _as_rare(0.3936 + 0.1829 * math.log2(length), band) if length > 32 else 0.0


def _sure(band: Band, length: int) -> PerBand:
    """The threshold that minimises Stein's unbiased estimate of the soft threshold's risk.

    A short band tries each of its magnitudes. A long one tries even steps up to its universal threshold, which is as
    good, because the risk is flat near its minimum, and spares a sort that would cost more than the whole transform.
    """
    size = jnp.sqrt(jnp.maximum(power(band), 1e-20))
    if band.shape[-1] <= SURE_CANDIDATES:
        candidates = jnp.moveaxis(size, -1, 0)
    else:
        steps = jnp.linspace(0, _fixed(band, band.shape[-1]), SURE_CANDIDATES)
        candidates = jnp.broadcast_to(steps.reshape(-1, *[1] * (band.ndim - 1)), (len(steps), *band.shape[:-1]))
    inverse = 1 / size

    def risk(tau: Float[Array, "*batch 1"]) -> PerBand:
        # Shrinking a complex magnitude also narrows the noise across it.
        divergence = 2 - tau * inverse if jnp.iscomplexobj(band) else 1
        return jnp.where(size > tau, tau**2 + 2 * divergence, size**2).sum(axis=-1)

    return jnp.take_along_axis(candidates, jax.lax.map(risk, candidates[..., None]).argmin(axis=0)[None], axis=0)[0]


def _heuristic(band: Band, length: int) -> PerBand:
    """SURE, up to the band's universal threshold, which also serves where there is too little signal for SURE."""
    count, universal = band.shape[-1], _fixed(band, band.shape[-1])
    excess = power(band).mean(axis=-1) / (1 + jnp.iscomplexobj(band)) - 1
    sparse = excess < math.log2(count) ** 1.5 / math.sqrt(count)
    return jnp.where(sparse, universal, jnp.minimum(_sure(band, length), universal))


RULES: dict[str, Callable[[Band, int], PerBand | float]] = {
    "fixed": _fixed,
    "sure": _sure,
    "heuristic": _heuristic,
    "minimax": _minimax,
}


def _as_rare(threshold: float, band: Band) -> float:
    return math.sqrt(-2 * math.log(math.erfc(threshold / math.sqrt(2)))) if jnp.iscomplexobj(band) else threshold


@jax.custom_jvp
def _median(values: Float[Array, "*batch count"]) -> PerBand:
    """Exact, for values of at least zero, found bit by bit: on a CPU, XLA counts far faster than it sorts."""
    return jnp.add(*_middle_values(values))[..., 0] / 2


@_median.defjvp
def _median_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    middle = _middle_values(*primals)
    slopes = [
        jnp.take_along_axis(*tangents, jnp.abs(primals[0] - each).argmin(-1, keepdims=True), -1) for each in middle
    ]
    return (middle[0] + middle[1])[..., 0] / 2, (slopes[0] + slopes[1])[..., 0] / 2


@jax.jit
def _middle_values(values: Float[Array, "*batch count"]) -> tuple[Float[Array, "*batch 1"], Float[Array, "*batch 1"]]:
    count, width = values.shape[-1], 8 * values.itemsize

    def count_where(condition: Array) -> Array:
        return condition.sum(axis=-1, keepdims=True, dtype=jnp.float32 if count < 2**24 else jnp.int32)

    def try_bit(bits: Array, bit: Array) -> tuple[Array, None]:
        """As integers, the bits of positive floats are in the floats' own order."""
        too_high = count_where(values < (bits | bit).view(values.dtype)) > (count - 1) // 2
        return jnp.where(too_high, bits, bits | bit), None

    bits = jnp.zeros_like(values[..., :1], f"int{width}")
    lower = jax.lax.scan(try_bit, bits, 1 << jnp.arange(width - 1, dtype=bits.dtype)[::-1])[0].view(values.dtype)
    next_up = jnp.where(values > lower, values, jnp.inf).min(axis=-1, keepdims=True)
    return lower, jnp.where(count_where(values <= lower) > count // 2, lower, next_up)
