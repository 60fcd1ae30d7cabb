"""The phase and frequency codes of pulse compression, as the literature defines them. Phases are in turns.

Orders may be traced, so that one compiled program draws codes of every length.
"""

import functools
import itertools
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

Chips = Int[Array, "*shape"]
Turns = Float[Array, "*shape"]
Order = Int[ArrayLike, ""]

BARKER_CODES = (
    (1, 1, 1, -1, -1, 1, -1),
    (1, 1, 1, -1, -1, -1, 1, -1, -1, 1, -1),
    (1, 1, 1, 1, 1, -1, -1, 1, 1, -1, 1, -1, 1),
)


def frank(chip: Chips, order: Order) -> Turns:
    """`order` frequency steps of `order` chips each, starting from zero frequency."""
    return (chip // order) * (chip % order) / order


def p1(chip: Chips, order: Order) -> Turns:
    """Frank's steps, centred on zero frequency, with a phase that counts from the start of the pulse."""
    return (2 * (chip // order) + 1 - order) * chip / (2 * order)


def p2(chip: Chips, order: Order) -> Turns:
    """Centred steps, each with a phase that counts from its own middle. The order must be even."""
    return -(2 * (chip % order) + 1 - order) * (2 * (chip // order) + 1 - order) / (4 * order)


def p3(chip: Chips, length: Order) -> Turns:
    """A linear sweep from zero frequency, sampled once a chip."""
    return chip**2 / (2 * length)


def p4(chip: Chips, length: Order) -> Turns:
    """A linear sweep centred on zero frequency, sampled once a chip."""
    return chip * (chip - length) / (2 * length)


def t1(progress: Turns, segments: Order, first: Order = 0, origin: Float[ArrayLike, "..."] = 0.0) -> Turns:
    """Before `quantised`: steps of one cycle a segment, from zero frequency. `progress` runs from 0 to 1.

    Some transmitters count segments from a `first` of 1, or a segment's time from an `origin` other than its start.
    """
    segment = jnp.floor(progress * segments)
    return (progress * segments - segment - origin) * (segment + first)


def t2(progress: Turns, segments: Order, first: Order = 0, origin: Float[ArrayLike, "..."] = 0.0) -> Turns:
    """Before `quantised`: the same steps, centred on zero frequency."""
    segment = jnp.floor(progress * segments)
    return (progress * segments - segment - origin) * (2 * (segment + first) + 1 - segments) / 2


def t3(progress: Turns, time_bandwidth: Float[ArrayLike, ""]) -> Turns:
    """Before `quantised`: a linear sweep from zero frequency."""
    return time_bandwidth * progress**2 / 2


def t4(progress: Turns, time_bandwidth: Float[ArrayLike, ""]) -> Turns:
    """Before `quantised`: a linear sweep centred on zero frequency."""
    return time_bandwidth * progress * (progress - 1) / 2


ROUNDINGS: tuple[Callable[[Array], Array], ...] = (jnp.floor, jnp.trunc, jnp.round, jnp.ceil)


def quantised(turns: Turns, states: Order, rounding: Order) -> Turns:
    """A polytime code's phase, in `states` steps of a turn. `rounding` indexes `ROUNDINGS`: transmitters differ."""
    return (
        jnp.select([rounding == k for k in range(len(ROUNDINGS))], [each(turns * states) for each in ROUNDINGS])
        / states
    )


def is_costas(hops: Int[np.ndarray, "*batch hop"]) -> np.ndarray:
    """Whether no two pairs of hops are the same distance apart in both time and frequency."""
    shifts = (np.sort(hops[..., lag:] - hops[..., :-lag]) for lag in range(1, hops.shape[-1] - 1))
    return np.all([(np.diff(each) != 0).all(axis=-1) for each in shifts], axis=0)


@functools.cache
def costas_codes() -> dict[int, Int[np.ndarray, "code hop"]]:
    """By length: every code of 3 to 8 hops, and Welch's codes of 9 to 16."""
    codes = {}
    for length in range(3, 9):
        orders = np.array(list(itertools.permutations(range(length))))
        codes[length] = orders[is_costas(orders)]
    for prime in (11, 13, 17):
        powers = np.array([[pow(root, k, prime) - 1 for k in range(prime - 1)] for root in range(2, prime)])
        primitive = powers[(np.sort(powers) == np.arange(prime - 1)).all(axis=1)]
        codes[prime - 2] = primitive[:, 1:] - 1  # Without the corner.
        codes[prime - 1] = np.vstack([np.roll(primitive, shift, axis=1) for shift in range(prime - 1)])
    return codes
