"""A signal with its place, measurements and name: one row of what `classify` reports."""

import dataclasses
from typing import Any


@dataclasses.dataclass(frozen=True)
class NamedSignal:
    """A `Detection` and its `Naming`. A field is None where it does not apply or was not measured reliably.

    Fields in `_cycles` are per sample of the file. Their twins in hertz and seconds need the sample rate.
    `evidence` holds what the fit saw, for the page, and is in no table.
    """

    channel: int
    start: int
    stop: int
    label: str
    confidence: float
    probabilities: dict[str, float]
    snr_db: float | None = None
    centre_cycles: float | None = None
    bandwidth_cycles: float | None = None
    repetition_interval: float | None = None
    start_s: float | None = None
    duration_s: float | None = None
    centre_frequency_hz: float | None = None
    bandwidth_hz: float | None = None
    repetition_interval_s: float | None = None
    family: str | None = None
    symbol_rate_cycles: float | None = None
    symbol_rate_hz: float | None = None
    tone_spacing_cycles: float | None = None
    tone_spacing_hz: float | None = None
    chirp_rate_cycles: float | None = None
    chirp_rate_hz_per_s: float | None = None
    chips: int | None = None
    explained: float | None = None
    emitter: int | None = None
    file: str | None = None
    evidence: Any = dataclasses.field(default=None, repr=False, compare=False)
