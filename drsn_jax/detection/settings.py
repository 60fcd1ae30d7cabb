"""What a user may want to change about the detector."""

import dataclasses
import math

from drsn_jax.errors import InputError

_NATS_TRIALS = 4.0  # A tail probability is this much below the exponential of the log-likelihood ratio.


@dataclasses.dataclass(frozen=True)
class DetectorSettings:
    """Each has its unit in its name, or is a plain ratio.

    Attributes:
        false_alarms_per_sample: In Gaussian noise. It sets the tiles' threshold, and that of their confirmation.
        shortest_samples: Anything shorter is a spike.
        dynamic_range_db: While one signal is on, another that has this much less power is taken for its distortion.
        weakest_steady_db: The SNR below which a tone that never stops is taken for the receiver's own.
    """

    false_alarms_per_sample: float = 3e-8
    shortest_samples: int = 12
    dynamic_range_db: float = 70.0
    weakest_steady_db: float = -10.0

    @property
    def least_nats(self) -> float:
        """The log-likelihood ratio that confirms a box. Noise reaches it at about the false-alarm rate."""
        return -math.log(_NATS_TRIALS * self.false_alarms_per_sample)

    def __post_init__(self) -> None:
        if not 0 < self.false_alarms_per_sample <= 1e-4:
            raise InputError("`false_alarms_per_sample` must be above 0 and at most 1e-4.")
        if not (self.shortest_samples >= 1 and self.dynamic_range_db > 0):
            raise InputError("`shortest_samples` and `dynamic_range_db` must be above 0.")
