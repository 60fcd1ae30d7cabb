"""One backbone for the DRSN and the networks it is compared with (Zhang et al., Figure 4 and Table 3)."""

import functools

import flax.linen as nn

from drsn_jax.models.layers import Activations, Conv, Dense, LayerStyle, NormRelu, batch_first, batch_last
from drsn_jax.models.network import Inputs, Inspection, Network
from drsn_jax.models.units import UNITS, ThresholdFn, Unit
from drsn_jax.plugins.registry import find

_UNIT_FIELDS = ("width", "shared_threshold", "shortcut", "style", "threshold")


class Backbone(Network):
    """A stem, stages of units that each start by halving the length, a mean over time, and a dense layer.

    Attributes:
        unit: A name in `UNITS`, or a linen module of your own or its name. That has the fields `features` and `stride`,
            and `__call__(x, train)` on `[batch, time, channels]`.
        stages: The channels of each stage.
        units_per_stage: How many units a stage has.
        width: Of the units' kernels.
        shared_threshold, shortcut, threshold: As in `Unit`.
        initialiser, padding, momentum, epsilon: As in `LayerStyle`.
    """

    unit: str | type[nn.Module] = "drsn"
    stages: tuple[int, ...] = (4, 8, 16)
    units_per_stage: int = 4
    width: int = 3
    shared_threshold: bool = False
    shortcut: str = "subsample"
    initialiser: str = LayerStyle.initialiser
    padding: str = LayerStyle.padding
    momentum: float = LayerStyle.momentum
    epsilon: float = LayerStyle.epsilon
    threshold: str | ThresholdFn = "soft"

    @property
    def style(self) -> LayerStyle:
        return LayerStyle(self.initialiser, self.padding, self.momentum, self.epsilon)

    @property
    def strides(self) -> tuple[int, ...]:
        return (2, *[1] * (self.units_per_stage - 1)) * len(self.stages)

    @nn.nowrap
    def stem(self, x: Activations, train: bool) -> Activations:
        return Conv(self.stages[0], 3, 2, self.style, name="stem")(x)

    @nn.compact
    def inspect(self, x: Inputs, train: bool = False) -> Inspection:
        unit_type = find(UNITS, self.unit, "unit")
        y, thresholds = self.stem(batch_last(x), train), []
        for index, stride in enumerate(self.strides):
            shape = {"features": self.stages[index // self.units_per_stage], "stride": stride, "name": f"unit{index}"}
            if issubclass(unit_type, Unit):
                shared = {field: getattr(self, field) for field in _UNIT_FIELDS}
                y, tau = unit_type(**shape, **shared).transform(y, train)
                thresholds += [] if tau is None else [tau[:, 0].T]
            else:
                y = batch_last(unit_type(**shape)(batch_first(y), train))
        pooled = NormRelu(self.style, name="norm")(y, train).mean(axis=1)
        return Inspection(Dense(self.num_classes, self.style, name="head")(pooled).T, pooled.T, tuple(thresholds))


DRSN = functools.partial(Backbone, unit="drsn")
ResNet = functools.partial(Backbone, unit="resnet")
ConvNet = functools.partial(Backbone, unit="convnet")
