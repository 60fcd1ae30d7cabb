"""The families that a config or a saved model can name."""

from drsn_jax.signals.captures import Captures
from drsn_jax.signals.family import Family
from drsn_jax.signals.modulations import Modulations
from drsn_jax.signals.pulses import RadarPulses

FAMILIES: dict[str, type[Family]] = {
    "radar_pulses": RadarPulses,
    "modulations": Modulations,
    "captures": Captures,
}
