"""Finding where a signal starts and ends in a zero-filled row."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from drsn_jax.dsp.power import TINY

_MOST_RISE = 8  # Over the mean power, so that one peak does not pass for the whole signal.
_THRESHOLD_RATIO = 3  # The signal's own power over the threshold.
_STRONG = 2  # Times the threshold.
_UNBROKEN_SHARE = 0.6  # A best interval that holds less of the strong samples' power is one burst of several.
_TAIL_SHARE = 0.01  # Of that power, left out at each end of a signal with pauses.
_WHOLE_SHARE = 0.8  # A signal that fills more of its row is taken whole, since a pause near an end may be part of it.
_MARGIN_SHARE, _MARGIN_SAMPLES = 0.04, 4


def signal_extent(
    squares: Float[Array, " time"], inside: Bool[Array, " time"]
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """The start and length, with a margin, of the interval whose power most exceeds a threshold (a CUSUM search)."""
    squares = jnp.minimum(squares * inside / (squares.mean(where=inside) + TINY), _MOST_RISE)
    threshold = jnp.sum(squares**2) / (_THRESHOLD_RATIO * squares.sum() + TINY) + TINY
    total = jnp.cumsum(jnp.where(inside, jnp.minimum(squares / threshold, _THRESHOLD_RATIO) - 1, -1))
    last = jnp.argmax(total - jnp.minimum(jax.lax.cummin(total), 0))
    before = jnp.where(jnp.arange(len(total)) <= last, total, jnp.inf)
    first = jnp.where(before.min() < 0, before.argmin() + 1, 0)
    # A signal with long pauses reaches as far as its strong samples do.
    strong = jnp.cumsum(jnp.maximum(squares - _STRONG * threshold, 0))
    has_pauses = strong[last] - strong[first] < _UNBROKEN_SHARE * strong[-1]
    first = jnp.where(has_pauses, jnp.minimum(first, jnp.sum(strong < _TAIL_SHARE * strong[-1])), first)
    last = jnp.where(has_pauses, jnp.maximum(last, jnp.sum(strong < (1 - _TAIL_SHARE) * strong[-1])), last)
    count = inside.sum()
    is_whole, margin = last - first > _WHOLE_SHARE * count, _MARGIN_SHARE * (last - first) + _MARGIN_SAMPLES
    start = jnp.where(is_whole, 0, jnp.maximum(first - margin, 0))
    return start, jnp.where(is_whole, count, jnp.minimum(last + margin, count)) - start
