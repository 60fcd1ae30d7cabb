"""What a fit returns."""

import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float

Samples = Complex[np.ndarray, " time"]
Probabilities = dict[str, float]

LONG_SHOT = 0.03  # The probability from the network below which a group gets a first look and no more.


@dataclasses.dataclass(frozen=True)
class Fit:
    """One class's formula, fitted. Rates are in cycles per sample, and None where they were not measured reliably.

    Attributes:
        log_likelihood: In nats, and comparable only with the other fits of its `Verdict`.
        explained: The share of the power above the noise that the fitted waveform accounts for.
        waveform: The fitted waveform, for each sample that was fitted.
        symbols: The received constellation points, at unit power.
    """

    log_likelihood: float = 0.0
    explained: float | None = None
    symbol_rate: float | None = None
    tone_spacing: float | None = None
    chirp_rate: float | None = None
    chips: int | None = None
    waveform: Samples | None = None
    symbols: Samples | None = None


class Verdict(NamedTuple):
    """What the samples say about a group of classes that share a formula.

    Attributes:
        support: From -1, the group is contradicted, through 0, the samples cannot tell, to 1, it is confirmed.
        fits: By class, or by family for an order that has no class. Empty if the members cannot be told apart.
        proof: How much of the support stands where the network proposes something else. Speech and other signals
            that repeat can be fitted as symbols too.
        symbol_rate: One that holds for any member, even one that was not fitted.
    """

    support: float
    fits: dict[str, Fit]
    proof: float = 1.0
    symbol_rate: float | None = None


UNDECIDED = Verdict(0.0, {})


@dataclasses.dataclass(frozen=True)
class Evidence:
    """A few hundred numbers to draw, which show why a signal got its name.

    Attributes:
        points: The received constellation points, if it has any.
        quantity: What the two traces hold: `frequency`, in cycles per sample, or relative `amplitude`.
        start, step: Where the traces' values lie, in samples of the signal's first window.
    """

    points: Samples | None
    quantity: str
    start: float
    step: float
    measured: Float[np.ndarray, " value"]
    fitted: Float[np.ndarray, " value"] | None

    def in_samples_of(self, decimation: float) -> "Evidence":
        """For a file that has `decimation` samples for each of the window's."""
        scale = 1 / decimation if self.quantity == "frequency" else 1
        fitted = None if self.fitted is None else self.fitted * scale
        place = self.start * decimation, self.step * decimation
        return Evidence(self.points, self.quantity, *place, self.measured * scale, fitted)


def ramp(value: float, low: float, high: float) -> float:
    """Zero at `low`, one at `high`, and level beyond them: a threshold without a step."""
    return min(max(float(value - low) / (high - low), 0.0), 1.0)
