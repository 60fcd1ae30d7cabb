"""The phase and frequency codes of pulse compression, as the literature defines them. Phases are in turns.

Orders may be traced, so that one compiled program draws codes of every length. The fit calls the same formulas on
NumPy arrays, which they keep as such.
"""

import functools
import itertools
from typing import Any, TypeAlias

import numpy as np
from jaxtyping import Int

# Arrays of JAX or of NumPy, which broadcast against each other.
Chips: TypeAlias = Any
Turns: TypeAlias = Any
Order: TypeAlias = Any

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


def t1(progress: Turns, segments: Order, first: Order = 0, origin: Turns = 0.0) -> Turns:
    """Before `quantised`: steps of one cycle a segment, from zero frequency. `progress` runs from 0 to 1.

    Some transmitters count segments from a `first` of 1, or a segment's time from an `origin` other than its start.
    """
    segment = progress.__array_namespace__().floor(progress * segments)
    return (progress * segments - segment - origin) * (segment + first)


def t2(progress: Turns, segments: Order, first: Order = 0, origin: Turns = 0.0) -> Turns:
    """Before `quantised`: the same steps, centred on zero frequency."""
    segment = progress.__array_namespace__().floor(progress * segments)
    return (progress * segments - segment - origin) * (2 * (segment + first) + 1 - segments) / 2


def t3(progress: Turns, time_bandwidth: Turns) -> Turns:
    """Before `quantised`: a linear sweep from zero frequency."""
    return time_bandwidth * progress**2 / 2


def t4(progress: Turns, time_bandwidth: Turns) -> Turns:
    """Before `quantised`: a linear sweep centred on zero frequency."""
    return time_bandwidth * progress * (progress - 1) / 2


ROUNDINGS = ("floor", "trunc", "round", "ceil")


def quantised(turns: Turns, states: Order, rounding: Order) -> Turns:
    """A polytime code's phase, in `states` steps of a turn. `rounding` indexes `ROUNDINGS`: transmitters differ."""
    xp = turns.__array_namespace__()
    if isinstance(rounding, int):
        return getattr(xp, ROUNDINGS[rounding])(turns * states) / states
    steps = [getattr(xp, name)(turns * states) for name in ROUNDINGS]
    return xp.select([rounding == k for k in range(len(steps))], steps) / states


def nlfm_turns(progress: Turns, shape: Turns) -> list[Turns]:
    """The integrals of frequency laws that run from -1/2 to 1/2. `shape`, from 0 to 1, sets how far they bend."""
    xp = progress.__array_namespace__()
    centred, bend, ratio = progress - 0.5, np.pi * (0.36 + 0.1 * shape), 2 + 3 * shape
    ripple, cubic = 0.08 + 0.07 * shape, 0.5 + 0.5 * shape
    return [
        progress**3 / 3 - progress / 2,  # Quadratic.
        -xp.log(xp.cos(2 * bend * centred)) / (4 * bend * xp.tan(bend)),  # Tangent.
        -xp.cos(np.pi * centred) / (2 * np.pi),  # Half a sine.
        (xp.log1p(ratio * progress) * (1 + ratio) / ratio - progress) / ratio - progress / 2,  # Hyperbolic.
        centred**2 / 2 + ripple * xp.cos(2 * np.pi * centred) / (2 * np.pi),  # The first term of a Taylor weighting.
        (1 - cubic) * centred**2 / 2 + cubic * centred**4,  # Cubic.
        (xp.expm1(ratio * progress) / ratio - progress) / xp.expm1(ratio) - progress / 2,  # Exponential.
    ]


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
