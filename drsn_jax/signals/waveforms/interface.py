"""What a waveform function takes and gives.

It takes a key, the share of the signal that has passed at each sample, and the largest time-bandwidth product that
there is room for. It gives the signal and its own product, where the bandwidth is about that of the main lobe.
"""

from collections.abc import Callable

from jaxtyping import Array, Float, PRNGKeyArray

from drsn_jax.signals.modulators import Baseband, Time

SWEEP_ROOM = 1.35  # A sweep or OFDM has no sidelobes to speak of, so it may exceed the largest product by this factor.

Product = Float[Array, ""]
Drawn = tuple[Baseband, Product]
WaveformFn = Callable[[PRNGKeyArray, Time, Product], Drawn]


def sample_count(progress: Time) -> Float[Array, ""]:
    """How many samples the signal lasts."""
    return 1 / (progress[1] - progress[0])
