"""Estimating the noise, and the four rules for choosing a threshold (Donoho and Johnstone).

Complex coefficients are thresholded by magnitude, so that the result does not depend on the carrier's phase. Their
fixed thresholds are those that noise exceeds as rarely as it exceeds the real ones.
"""

import math
import statistics
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Num

from drsn_jax.dsp.power import power
from drsn_jax.errors import look_up
from drsn_jax.wavelets.band_statistics import by_blocks, median_magnitude
from drsn_jax.wavelets.discrete import Band
from drsn_jax.wavelets.samples import as_samples

PerBand = Float[Array, "*batch"]

SURE_CANDIDATES = 24

_MEDIAN_OF_MAGNITUDE = statistics.NormalDist().inv_cdf(0.75)


class _Scaled(NamedTuple):
    """A band in units of its noise level. The division waits for each block, so that it needs no memory."""

    band: Band
    sigma: Float[Array, "*batch 1"]

    @property
    def coefficients(self) -> int:
        return self.band.shape[-1]

    @property
    def is_complex(self) -> bool:
        return jnp.iscomplexobj(self.band)

    def total(self, of_powers: Callable[[Float[Array, "*batch block"]], Array]) -> Array:
        return by_blocks(lambda block: of_powers(power(block / self.sigma)), self.band).sum(axis=0)


def noise_level(band: Num[ArrayLike, "*batch coefficient"]) -> PerBand:
    """The noise's standard deviation, in each of I and Q if complex, from the median magnitude."""
    return median_magnitude(as_samples(band)) / _MEDIAN_OF_MAGNITUDE


def select_threshold(
    band: Num[ArrayLike, "*batch coefficient"],
    rule: str,
    *,
    length: int | None = None,
    sigma: Float[ArrayLike, "*#batch"] = 1.0,
) -> PerBand:
    """The threshold for coefficients whose noise level is `sigma`.

    The `fixed` and `minimax` rules depend on `length` alone: that of the whole signal, by default the band's.
    """
    x, sigma = as_samples(band), jnp.asarray(sigma)
    scaled = _Scaled(x, jnp.where(sigma > 0, sigma, 1)[..., None])
    return jnp.broadcast_to(sigma * look_up(RULES, rule, "threshold rule")(scaled, length or x.shape[-1]), x.shape[:-1])


def _fixed(x: _Scaled, length: int) -> float:
    """The universal threshold, which noise alone is unlikely to reach anywhere."""
    return _at_equal_false_alarms(math.sqrt(2 * math.log(length)), x)


def _minimax(x: _Scaled, length: int) -> float:
    """The usual straight-line fit to the thresholds that minimise the worst risk."""
    return _at_equal_false_alarms(0.3936 + 0.1829 * math.log2(length), x) if length > 32 else 0.0


def _sure(x: _Scaled, length: int) -> PerBand:
    """The threshold that minimises Stein's unbiased estimate of the soft threshold's risk.

    A short band tries each of its magnitudes. A long one tries even steps up to its universal threshold, which is as
    good, because the risk is flat near its minimum, and spares a sort that would cost more than the whole transform.
    """

    def magnitudes(powers: Array) -> Array:
        return jnp.sqrt(jnp.maximum(powers, 1e-20))

    if x.coefficients <= SURE_CANDIDATES:
        candidates = jnp.moveaxis(magnitudes(power(x.band / x.sigma)), -1, 0)
    else:
        steps = jnp.linspace(0, _fixed(x, x.coefficients), SURE_CANDIDATES)
        candidates = jnp.broadcast_to(steps.reshape(-1, *[1] * (x.band.ndim - 1)), (len(steps), *x.band.shape[:-1]))

    def risks(powers: Array) -> Float[Array, "candidate *batch"]:
        size = magnitudes(powers)
        inverse = 1 / size

        def risk(tau: Float[Array, "*batch 1"]) -> PerBand:
            # Shrinking a complex magnitude also narrows the noise across it.
            divergence = 2 - tau * inverse if x.is_complex else 1
            return jnp.where(size > tau, tau**2 + 2 * divergence, size**2).sum(axis=-1)

        return jax.lax.map(risk, candidates[..., None])

    return jnp.take_along_axis(candidates, x.total(risks).argmin(axis=0)[None], axis=0)[0]


def _heuristic(x: _Scaled, length: int) -> PerBand:
    """SURE, up to the band's universal threshold, which also serves where there is too little signal for SURE."""
    universal = _fixed(x, x.coefficients)
    excess = x.total(lambda powers: powers.sum(axis=-1)) / x.coefficients / (1 + x.is_complex) - 1
    sparse = excess < math.log2(x.coefficients) ** 1.5 / math.sqrt(x.coefficients)
    # The finest bands hold most of the coefficients, and often only noise.
    sure = jax.lax.cond(sparse.all(), lambda: jnp.zeros_like(excess), lambda: _sure(x, length).astype(excess.dtype))
    return jnp.where(sparse, universal, jnp.minimum(sure, universal))


RULES: dict[str, Callable[[_Scaled, int], PerBand | float]] = {
    "fixed": _fixed,
    "sure": _sure,
    "heuristic": _heuristic,
    "minimax": _minimax,
}


def _at_equal_false_alarms(threshold: float, x: _Scaled) -> float:
    """For a complex band, the magnitude that noise exceeds as rarely as real noise exceeds `threshold`."""
    return math.sqrt(-2 * math.log(math.erfc(threshold / math.sqrt(2)))) if x.is_complex else threshold
