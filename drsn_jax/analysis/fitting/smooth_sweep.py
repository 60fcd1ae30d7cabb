"""A pulse whose frequency follows any smooth curve: a polynomial phase, found on ever longer blocks."""

import functools
import math

import numpy as np
from jaxtyping import Float
from numpy.polynomial import legendre

from drsn_jax.analysis.fitting.fit import Samples
from drsn_jax.analysis.fitting.spectra import block_means, phasor, unwrapped_turns

_KNOTS = 48
_CURVED = 0.02  # The root mean square of a frequency's distance from a line, as a share of the sweep, if it is NLFM.


@functools.cache
def _projection(knots: int, degree: int) -> Float[np.ndarray, "coefficient knot"]:
    return np.linalg.pinv(legendre.legvander((2 * np.arange(knots) + 1) / knots - 1, degree))


def smooth_phase(x: Samples, degree: int) -> Float[np.ndarray, " time"]:
    """In turns. The first curve comes from neighbouring samples, and each leaves a narrower signal to average more."""
    knots = min(_KNOTS, len(x) // 3)
    degree = min(degree, knots // 3)
    basis = legendre.legvander((2 * np.arange(len(x)) + 1) / len(x) - 1, degree)
    turns, blocks = np.zeros(len(x)), len(x)
    while True:
        rest = block_means(x * phasor(-turns), blocks)
        turning = unwrapped_turns(block_means(rest[1:] * rest[:-1].conj(), knots))
        turns += np.cumsum(basis[:, :-1] @ (_projection(knots, degree - 1) @ turning)) * blocks / len(x)
        if blocks <= 3 * knots:
            break
        blocks = max(blocks // 4, 3 * knots)
    return turns + basis @ (_projection(knots, degree) @ unwrapped_turns(block_means(x * phasor(-turns), knots)))


def described_sweep(turns: Float[np.ndarray, " time"]) -> tuple[str, float]:
    """The class that a smooth phase belongs to, and its mean rate of sweep, by least squares on the phase."""
    knots = min(_KNOTS, len(turns) // 3)
    rate = (
        12
        * float(
            _projection(_KNOTS, 2)[2]
            @ np.interp((np.arange(_KNOTS) + 0.5) * len(turns) / _KNOTS - 0.5, np.arange(len(turns)), turns)
        )
        / len(turns) ** 2
    )
    frequency = block_means(np.diff(turns), knots)
    bend = (frequency - rate * len(turns) * (np.arange(knots) / knots))[1:-1].std() * len(turns)
    product = abs(rate) * len(turns) ** 2
    if math.hypot(product, 4 * bend) < 5:
        return "cw", rate
    return "nlfm" if bend > max(_CURVED * product, 0.5) else "lfm", rate
