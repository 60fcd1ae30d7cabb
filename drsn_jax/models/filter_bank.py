"""A shrinkage network behind a learned bank of matched filters."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from drsn_jax.dsp.oscillators import cos_turns, sin_turns
from drsn_jax.models.backbone import Backbone
from drsn_jax.models.layers import Activations, Dense, mix

_R3_STEPS = (0.8191725, 0.6710436, 0.5497005)  # Their multiples fill a cube evenly (the R3 sequence).
_LEAST_WIDTH, _WIDTH_RANGE = 0.2, 0.3  # Of a filter's Gaussian window, as shares of the span.
_EPSILON = 1e-6  # Keeps the gradient of a magnitude finite at zero.


class FilterBankNetwork(Backbone):
    """The backbone with another stem: quadrature filters, their magnitudes, and a mix of those into channels.

    A filter adds up its span of a signal in phase, which lifts the signal out of the noise before any nonlinearity,
    and its magnitude does not depend on the carrier's phase. The filters start as windowed chirps.

    Attributes:
        filters: How many quadrature pairs.
        span: Samples in a filter.
        hop: Samples between the places where the filters are applied.
        sweep: The most that a filter's frequency moves over its span at the start of training, in cycles per sample.
    """

    stages: tuple[int, ...] = (96, 96, 96)
    units_per_stage: int = 1
    filters: int = 384
    span: int = 160
    hop: int = 32
    sweep: float = 0.16

    @property
    def strides(self) -> tuple[int, ...]:
        return (1, *super().strides[1:])  # The hop has shortened the signal enough.

    @nn.nowrap
    def stem(self, x: Activations, train: bool) -> Activations:
        channels, length, batch = x.shape
        count = max(length // self.hop - 1, 1)
        zeros = max((count - 1) * self.hop + self.span - length, 0)
        padded = jnp.pad(x, ((0, 0), (zeros // 2, zeros - zeros // 2), (0, 0)))
        frames = padded[:, np.arange(self.span)[:, None] + self.hop * np.arange(count)].reshape(-1, count, batch)
        in_phase, quadrature = (mix(part, frames) for part in self.param("chirps", self._chirps, channels))
        magnitudes = jnp.sqrt(in_phase**2 + quadrature**2 + _EPSILON)
        # Magnitudes share a large mean, which would slow the learning of their differences.
        return Dense(self.stages[0], self.style, name="stem")(magnitudes - magnitudes.mean(axis=0))

    @nn.nowrap
    def _chirps(self, key: PRNGKeyArray, channels: int) -> Float[Array, "2 filter channel_tap"]:
        """The first filters, evenly spread over frequency, sweep and width. For I/Q, a pair is one complex filter."""
        steps = np.array(_R3_STEPS)[:, None, None]
        frequency, sweep, width = (jax.random.uniform(key, (3, 1, 1)) + steps * np.arange(self.filters)[:, None]) % 1
        t = np.arange(self.span) - (self.span - 1) / 2
        frequency = frequency - 0.5 if channels == 2 else frequency / 2
        turns = t * (frequency + self.sweep * (sweep - 0.5) * t / self.span)
        window = jnp.exp(-((t / self.span / (_LEAST_WIDTH + _WIDTH_RANGE * width)) ** 2))
        window /= jnp.linalg.norm(window, axis=1, keepdims=True)
        cos, sin = window * cos_turns(turns), window * sin_turns(turns)
        if channels == 2:
            return jnp.stack([jnp.hstack([cos, sin]), jnp.hstack([-sin, cos])])
        return jnp.tile(jnp.stack([cos, sin]), channels)
