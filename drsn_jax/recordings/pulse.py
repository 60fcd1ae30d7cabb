"""One pulse's place and name."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Pulse:
    """`start` and `stop` count samples from the start of the file, and `stop` is the first sample after the pulse."""

    channel: int
    start: int
    stop: int
    label: str
    confidence: float
    probabilities: dict[str, float]
