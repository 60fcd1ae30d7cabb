"""Each coded pulse as a function of few numbers, over the generator's own formulas in `signals/codes.py`.

A shape gives the phase, in turns, from the share of the pulse that has passed, the product of duration and sweep, and
draws from 0 to 1 that choose among transmitters' variants. Every polyphase and polytime code steps along a linear
sweep, and its product is that sweep's.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from drsn_jax.signals import codes

Progress = Float[np.ndarray, "candidate time"]
Column = Float[np.ndarray, "candidate 1"]
Draws = Float[np.ndarray, "draw candidate 1"]

DRAWS = 5
POLYTIME_STATES = (2, 2, 2, 2, 2, 3, 4, 6)
MOST_ORIGIN = 0.15  # How far a swept polytime code's zero frequency may lie from its place, in pulse lengths.

_BARKER_LENGTHS = np.array([len(code) for code in codes.BARKER_CODES])
_BARKER_TURNS = np.array([(1 - np.resize(code, _BARKER_LENGTHS.max())) / 4 for code in codes.BARKER_CODES], np.float32)


class Shape(NamedTuple):
    """Attributes:
    turns: The phase.
    cost: In nats, for the many candidates that are tried: the log of their number, roughly.
    products: The least and greatest product or, for a code of whole chips or steps, all of them.
    chips: The code's length, from the product and the draws.
    """

    turns: Callable[[Progress, Column, Draws], Progress]
    cost: float
    products: Sequence[float] | np.ndarray
    chips: Callable[[float, np.ndarray], int] | None = None

    @property
    def is_stepped(self) -> bool:
        return len(self.products) > 2


def choice(options: Sequence[float] | np.ndarray, draw: np.ndarray) -> np.ndarray:
    return np.asarray(options)[(draw * len(options)).astype(int)]


def _barker(progress: Progress, product: Column, draws: Draws) -> Progress:
    which = choice(range(len(_BARKER_LENGTHS)), draws[0])
    chip = (progress * _BARKER_LENGTHS[which].astype(np.float32)).astype(np.int32)
    return _BARKER_TURNS.take(which * _BARKER_TURNS.shape[1] + chip) + codes.t4(progress, product)


def _barker_chips(product: float, draws: np.ndarray) -> int:
    return int(choice(_BARKER_LENGTHS, draws[0]))


def _nlfm(progress: Progress, product: Column, draws: Draws) -> Progress:
    """Each law is tabulated coarsely and interpolated, which costs less than evaluating all of them at every sample."""
    knots = 64
    laws = np.stack(np.broadcast_arrays(*codes.nlfm_turns(np.linspace(0, 1, knots + 1, dtype=np.float32), draws[1])))
    table = laws[choice(range(len(laws)), draws[0, :, 0]), np.arange(len(progress))] * product
    knot = (progress * knots).astype(np.int32)
    index = knot + (knots + 1) * np.arange(len(progress))[:, None]
    before = table.take(index)
    return before + (table.take(index + 1) - before) * (progress * knots - knot.astype(np.float32))


def _polyphase(code: Callable[..., np.ndarray], orders: range, exponent: int, cost: float) -> Shape:
    def turns(progress: Progress, product: Column, draws: Draws) -> Progress:
        table = code(np.arange(round(product.max())), np.rint(product ** (1 / exponent)).astype(int))
        chip = (progress * product).astype(np.int32) + table.shape[1] * np.arange(len(table))[:, None]
        return (table % 1).astype(np.float32).take(chip, mode="clip")

    return Shape(turns, cost, np.array(orders) ** exponent, lambda product, draws: round(product))


def _quantised(turns: Progress, draws: Draws) -> Progress:
    """Half of the transmitters start on the edge of a phase state."""
    states = choice(POLYTIME_STATES, draws[0]).astype(np.float32)
    return codes.quantised(turns + np.maximum(2 * draws[2] - 1, 1e-4) / states, states, codes.ROUNDINGS.index("floor"))


def _stepped_polytime(code: Callable[..., np.ndarray]) -> Shape:
    def turns(progress: Progress, product: Column, draws: Draws) -> Progress:
        segments = np.sqrt(product)
        origin = np.where(
            draws[1] < 0.15, -np.floor(progress * segments), np.float32(choice([0] * 5 + [0.5, 1], draws[1]))
        )
        steps = code(progress, segments, np.float32(draws[3] < 0.2), origin)
        # Rounding toward zero, as some do, moves all negative phases up by one state.
        toward_zero = (draws[4] < 0.3) * (steps < 0) / choice(POLYTIME_STATES, draws[0]).astype(np.float32)
        return _quantised(steps, draws) + toward_zero

    return Shape(turns, 14.0, np.arange(3, 13) ** 2)


def _swept_polytime(code: Callable[..., np.ndarray], vertex: float) -> Shape:
    def turns(progress: Progress, product: Column, draws: Draws) -> Progress:
        # The phase counts from where the frequency is zero, so that a change of product leaves that place alone.
        sweep = code(progress - MOST_ORIGIN * (2 * draws[1] - 1), product) - code(vertex, product)
        return _quantised(sweep, draws)

    return Shape(turns, 15.0, (10, 1000))


VERTICES = {"t3": 0.0, "t4": 0.5}  # Where the sweep under a polytime code passes zero frequency.
SHAPES = {
    "cw": Shape(lambda progress, product, draws: 0 * progress, 5.0, (0, 0)),
    "lfm": Shape(lambda progress, product, draws: codes.t4(progress, product), 8.0, (5, np.inf)),
    "nlfm": Shape(_nlfm, 11.0, (16, np.inf)),
    "barker": Shape(_barker, 9.0, (0, 0), _barker_chips),
    "barker_lfm": Shape(_barker, 13.0, (8, np.inf), _barker_chips),
    "frank": _polyphase(codes.frank, range(3, 21), 2, 12.0),
    "p1": _polyphase(codes.p1, range(3, 21), 2, 11.0),
    # P2 falls as it is defined, and every shape here rises.
    "p2": _polyphase(lambda chip, order: np.negative(codes.p2(chip, order)), range(4, 21, 2), 2, 11.0),
    "p3": _polyphase(codes.p3, range(12, 513), 1, 13.0),
    "p4": _polyphase(codes.p4, range(12, 513), 1, 11.0),
    "t1": _stepped_polytime(codes.t1),
    "t2": _stepped_polytime(codes.t2),
    "t3": _swept_polytime(codes.t3, VERTICES["t3"]),
    "t4": _swept_polytime(codes.t4, VERTICES["t4"]),
}
