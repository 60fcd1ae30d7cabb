"""The points of each linear modulation and the tones of each FSK. The generator sends them and the fit looks for them.

Points are not scaled to any power. APSK rings have the ratios of DVB-S2 (ETSI EN 302 307) at code rate 3/4.
"""

import math

import numpy as np
from jaxtyping import Complex, Float

Points = Complex[np.ndarray, " point"]


def pam(order: int) -> Float[np.ndarray, " point"]:
    """Bipolar levels: the odd numbers around zero."""
    return np.arange(1.0 - order, order, 2)


def psk(order: int, offset: float = 0.0) -> Points:
    """`offset` turns the ring by that share of the step between two points."""
    return np.exp(2j * np.pi * (np.arange(order) + offset) / order)


def rectangular_qam(columns: int, rows: int) -> Points:
    return (pam(columns)[:, None] + 1j * pam(rows)).ravel()


def cross_qam(order: int) -> Points:
    """For 32, 128, 512 and so on: a square without its corners, each a sixth of its side wide."""
    side = math.isqrt(order * 9 // 8)
    square = rectangular_qam(side, side)
    return square[np.minimum(np.abs(square.real), np.abs(square.imag)) < 2 * side / 3]


def apsk(*rings: tuple[int, float, float]) -> Points:
    """Each ring is a count of points, a radius and an offset as in `psk`."""
    return np.concatenate([radius * psk(count, offset) for count, radius, offset in rings])


CONSTELLATIONS = {
    "ook": np.arange(2.0),
    "ask4": np.arange(4.0),
    "bpsk": np.array([1.0, -1.0]),
    "qpsk": psk(4, 0.5),
    "psk8": psk(8),
    "qam16": rectangular_qam(4, 4),
    "pam4": pam(4),
    "pam8": pam(8),
    "psk16": psk(16),
    "pi4_qpsk": psk(4, 0.5),
    "qam32": cross_qam(32),
    "qam64": rectangular_qam(8, 8),
    "qam256": rectangular_qam(16, 16),
    "apsk16": apsk((4, 1, 0.5), (12, 2.85, 0.5)),
    "apsk32": apsk((4, 1, 0.5), (12, 2.84, 0.5), (16, 5.27, 0)),
}
TURNS_PER_SYMBOL = {"pi4_qpsk": 1 / 8}  # How far the whole constellation turns from one symbol to the next.
FSK_TONES = {"fsk2": 2, "fsk4": 4, "fsk8": 8}

# Orders that have no class of their own, and take their family's name.
OTHER_CONSTELLATIONS = {
    "ask": (pam(16), pam(32), pam(64), np.arange(8.0), np.arange(16.0)),
    "psk": (psk(32), psk(64)),
    "qam": (
        rectangular_qam(4, 2),
        rectangular_qam(8, 4),
        cross_qam(128),
        cross_qam(512),
        rectangular_qam(32, 32),
        apsk((4, 1, 0.5), (12, 2.4, 0.5), (20, 4.3, 0.5), (28, 7, 0.5)),
    ),
}
OTHER_FSK_TONES = (16, 32, 64)
