"""A shrinkage network for the views of `ViewPreparation`."""

import flax.linen as nn
import jax.numpy as jnp

from drsn_jax.models.backbone import Backbone
from drsn_jax.models.layers import Activations, Conv, Dense

_EPSILON = 1e-4  # Keeps the gradient of a magnitude finite at zero.


class ViewNetwork(Backbone):
    """The backbone with a stem that keeps every step, and adds the magnitudes of learned pairs of filters.

    Attributes:
        filters: How many pairs. A pair's magnitude can ignore the carrier's phase, which takes many ReLUs to learn.
    """

    stages: tuple[int, ...] = (128, 128, 160, 224)
    units_per_stage: int = 2
    filters: int = 128

    @property
    def strides(self) -> tuple[int, ...]:
        return (1, *super().strides[1:])

    @nn.nowrap
    def stem(self, x: Activations, train: bool) -> Activations:
        responses = Conv(self.stages[0] + 2 * self.filters, 3, 1, self.style, name="filters")(x)
        direct, in_phase, quadrature = jnp.split(responses, [self.stages[0], self.stages[0] + self.filters])
        magnitudes = jnp.sqrt(in_phase**2 + quadrature**2 + _EPSILON)
        return direct + Dense(self.stages[0], self.style, name="stem")(magnitudes - magnitudes.mean(axis=0))
