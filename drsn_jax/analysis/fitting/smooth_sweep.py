"""A pulse whose frequency follows any smooth curve: a polynomial phase, found on ever longer blocks."""

import functools
import math

import numpy as np
from jaxtyping import Float
from numpy.polynomial import legendre

from drsn_jax.analysis.fitting.chirp_rate import peak_heights
from drsn_jax.analysis.fitting.fit import Samples
from drsn_jax.analysis.fitting.spectra import block_means, phasor, unwrapped_turns

_KNOTS = 48
_LEAST_PRODUCT = 5  # Of the duration and the sweep. Less is the drift of a tone.
_NEARLY_ALL = 0.96  # Of the amplitude that the free curve matches.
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


def described_sweep(x: Samples, turns: Float[np.ndarray, " time"]) -> tuple[str, float]:
    """The plainest class that does for the smooth phase of `x`, and its mean rate of sweep, by least squares."""
    count, time = len(x), np.arange(len(x))
    at_knots = np.interp((np.arange(_KNOTS) + 0.5) * count / _KNOTS - 0.5, time, turns)
    rate = 12 * float(_projection(_KNOTS, 2)[2] @ at_knots) / count**2
    frequency = np.diff(at_knots) * _KNOTS / count
    bend = float((frequency - rate * count * np.arange(_KNOTS - 1) / _KNOTS)[1:-1].std()) * count
    product = abs(rate) * count**2
    # A polynomial swings at its ends if those hold only noise, so the plainer formulas are tried as well.
    enough = _NEARLY_ALL * abs(np.vdot(phasor(turns), x))
    if math.hypot(product, 4 * bend) < _LEAST_PRODUCT or peak_heights(x) > enough:
        return "cw", rate
    is_straight = bend < max(_CURVED * product, 0.5) or peak_heights(x * phasor(-rate * time**2 / 2)) > enough
    return "lfm" if is_straight else "nlfm", rate
