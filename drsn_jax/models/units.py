"""The building units of Zhang et al., Table 3. To add one, subclass `Unit` and list it in `UNITS`."""

from collections.abc import Callable

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from drsn_jax.dsp.thresholds import blended_threshold, hard_threshold, soft_threshold
from drsn_jax.errors import look_up
from drsn_jax.models.layers import Activations, Conv, Dense, LayerStyle, NormRelu, batch_first, batch_last
from drsn_jax.plugins.registry import find

Thresholds = Float[Array, "channel 1 batch"]
ThresholdFn = Callable[[Array, Array], Array]

THRESHOLDS: dict[str, ThresholdFn] = {"soft": soft_threshold, "hard": hard_threshold, "blended": blended_threshold}


class ThresholdGate(nn.Module):
    """Choose each example's thresholds, as a learned share of its mean magnitudes (equations 13 to 15)."""

    shared: bool = False
    style: LayerStyle = LayerStyle()

    @nn.compact
    def __call__(self, x: Activations, train: bool) -> Thresholds:
        magnitude = jnp.abs(x).mean(axis=1, keepdims=True)
        hidden = NormRelu(self.style, name="norm")(Dense(len(x), self.style, name="dense1")(magnitude), train)
        if self.shared:
            magnitude = magnitude.mean(axis=0, keepdims=True)
        return nn.sigmoid(Dense(len(magnitude), self.style, name="dense2")(hidden)) * magnitude


class Unit(nn.Module):
    """Twice batch normalisation, ReLU and convolution; a subclass's `finish` takes it from there.

    Attributes:
        features: Output channels.
        stride: Of the first convolution.
        width: Of both kernels.
        shared_threshold: One threshold for all channels, in units that have thresholds.
        shortcut: How a shortcut follows a stride: `subsample` or `average`. New channels are zeros.
        threshold: An elementwise function `threshold(x, tau)`, or its name, in units that have thresholds.
    """

    features: int
    stride: int = 1
    width: int = 3
    shared_threshold: bool = False
    shortcut: str = "subsample"
    style: LayerStyle = LayerStyle()
    threshold: str | ThresholdFn = "soft"

    def __call__(self, x: Float[Array, "batch time channel"], train: bool = False) -> Float[Array, "batch t features"]:
        return batch_first(self.transform(batch_last(x), train)[0])

    @nn.compact
    def transform(self, x: Activations, train: bool) -> tuple[Activations, Thresholds | None]:
        """The unit in the layers' own layout, and the thresholds that it chose."""
        y = NormRelu(self.style, name="norm1")(x, train)
        y = Conv(self.features, self.width, self.stride, self.style, name="conv1")(y)
        y = NormRelu(self.style, name="norm2")(y, train)
        y = Conv(self.features, self.width, 1, self.style, name="conv2")(y)
        return self.finish(x, y, train)

    @nn.nowrap
    def finish(self, x: Activations, y: Activations, train: bool) -> tuple[Activations, Thresholds | None]:
        """Combine the input `x` with the convolutions' output `y`."""
        raise NotImplementedError

    @nn.nowrap
    def carry(self, x: Activations) -> Activations:
        """The shortcut, which has no parameters unless the unit narrows."""
        if self.stride > 1:
            x = look_up({"subsample": _subsample, "average": _average}, self.shortcut, "shortcut")(x, self.stride)
        if len(x) > self.features:
            return Dense(self.features, self.style, name="projection")(x)
        return jnp.pad(x, ((0, self.features - len(x)), (0, 0), (0, 0)))


class RSBU(Unit):
    """The residual shrinkage building unit: a learned soft threshold on the residual, plus the shortcut."""

    @nn.nowrap
    def finish(self, x: Activations, y: Activations, train: bool) -> tuple[Activations, Thresholds]:
        tau = ThresholdGate(self.shared_threshold, self.style, name="gate")(y, train)
        return find(THRESHOLDS, self.threshold, "threshold")(y, tau) + self.carry(x), tau


class ResidualUnit(Unit):
    """The RSBU without its threshold."""

    @nn.nowrap
    def finish(self, x: Activations, y: Activations, train: bool) -> tuple[Activations, None]:
        return y + self.carry(x), None


class ResidualReluUnit(Unit):
    """The RSBU with a ReLU in its threshold's place: the other reading of the paper's ResNet."""

    @nn.nowrap
    def finish(self, x: Activations, y: Activations, train: bool) -> tuple[Activations, None]:
        return nn.relu(y) + self.carry(x), None


class PlainUnit(Unit):
    """The convolutions alone."""

    @nn.nowrap
    def finish(self, x: Activations, y: Activations, train: bool) -> tuple[Activations, None]:
        return y, None


UNITS: dict[str, type[Unit]] = {
    "drsn": RSBU,
    "resnet": ResidualUnit,
    "resnet_relu": ResidualReluUnit,
    "convnet": PlainUnit,
}


def _subsample(x: Activations, stride: int) -> Activations:
    return x[:, ::stride]


def _average(x: Activations, stride: int) -> Activations:
    x = jnp.pad(x, ((0, 0), (0, -x.shape[1] % stride), (0, 0)), mode="edge")
    return x.reshape(len(x), -1, stride, x.shape[2]).mean(axis=2)
