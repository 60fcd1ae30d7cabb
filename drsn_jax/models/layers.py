"""Layers on activations laid out as `[channel, time, batch]`.

With 4 to 16 channels, the usual channels-last layout leaves vector registers mostly empty. With the batch last, every
operation runs along it, and a shift in time moves whole rows. Parameters have the names and shapes of `flax.linen`'s.
"""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from drsn_jax._runtime.gpu_options import prefers_plain_sum
from drsn_jax.errors import look_up
from drsn_jax.models.initialisers import INITIALISERS
from drsn_jax.models.shards import mean_over_shards

Activations = Float[Array, "channel time batch"]
PerChannel = Float[Array, " channel"]


@dataclasses.dataclass(frozen=True)
class LayerStyle:
    """What the paper leaves open about its layers.

    Attributes:
        initialiser: A name in `INITIALISERS`, for kernels.
        padding: `same` pads as Keras does; `causal` puts all the zeros first.
        momentum: Of batch normalisation's running statistics.
        epsilon: Added to batch normalisation's variance.
    """

    initialiser: str = "he"
    padding: str = "same"
    momentum: float = 0.9
    epsilon: float = 1e-3


def batch_last(x: Float[Array, "batch time channel"]) -> Activations:
    return x.transpose(2, 1, 0)


def batch_first(x: Activations) -> Float[Array, "batch time channel"]:
    return x.transpose(2, 1, 0)


class Dense(nn.Module):
    """Mix the channels, which come first."""

    features: int
    style: LayerStyle = LayerStyle()

    @nn.compact
    def __call__(self, x: Float[Array, "channel *rest"]) -> Float[Array, "features *rest"]:
        kernel, bias = _weights(self, self.style, (len(x), self.features))
        return mix(kernel.T, x) + bias.reshape(-1, *[1] * (x.ndim - 1))


class Conv(nn.Module):
    """A convolution in time, as one matrix product."""

    features: int
    width: int = 3
    stride: int = 1
    style: LayerStyle = LayerStyle()

    @nn.compact
    def __call__(self, x: Activations) -> Activations:
        channels, length, _ = x.shape
        kernel, bias = _weights(self, self.style, (self.width, channels, self.features))
        outputs = -(-length // self.stride)
        span = (outputs - 1) * self.stride + 1
        zeros = max(span + self.width - 1 - length, 0)
        before = look_up({"same": zeros // 2, "causal": zeros}, self.style.padding, "padding")

        def tap(x: Activations, k: int) -> Activations:
            padded = jnp.pad(x, ((0, 0), (before, zeros - before), (0, 0)))
            return jax.lax.slice_in_dim(padded, k, k + span, self.stride, axis=1)

        if self.stride > 1 or channels < self.features or prefers_plain_sum(kernel.size):
            taps = jnp.concatenate([tap(x, k) for k in range(self.width)])
            return mix(kernel.reshape(-1, self.features).T, taps) + _spread(bias)
        # Multiplying before shifting leaves only `x` to keep for the gradient, and both of the gradient's products
        # then share one stack of taps. That is as fast as a gradient written by hand.
        products = mix(kernel.transpose(0, 2, 1).reshape(-1, channels), x)
        # The bias comes first. Added last, it leads XLA to keep the products too, and a step outgrows the cache.
        return sum((tap(part, k) for k, part in enumerate(jnp.split(products, self.width))), _spread(bias))


class NormRelu(nn.Module):
    """Batch normalisation, then ReLU (Zhang et al., equations 8 to 12).

    Training uses a gradient of its own, and so has reverse mode only. Evaluation has both modes.
    """

    style: LayerStyle = LayerStyle()

    @nn.compact
    def __call__(self, x: Activations, train: bool) -> Activations:
        shape = (len(x),)
        scale = self.param("scale", nn.initializers.ones, shape)
        bias = self.param("bias", nn.initializers.zeros, shape)
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, shape)
        running_var = self.variable("batch_stats", "var", jnp.ones, shape)
        if not train:
            inverse_std = jax.lax.rsqrt(running_var.value + self.style.epsilon)
            return nn.relu(_normalise(x, running_mean.value, inverse_std, scale, bias))
        mean, var = _moments(jax.lax.stop_gradient(x))
        if not self.is_initializing():
            running_mean.value += (1 - self.style.momentum) * (mean - running_mean.value)
            running_var.value += (1 - self.style.momentum) * (var - running_var.value)
        return _batch_norm_relu(x, mean, jax.lax.rsqrt(var + self.style.epsilon), scale, bias)


def _weights(layer: nn.Module, style: LayerStyle, shape: tuple[int, ...]) -> tuple[Array, PerChannel]:
    kernel = layer.param("kernel", look_up(INITIALISERS, style.initialiser, "initialiser"), shape)
    return kernel, layer.param("bias", nn.initializers.zeros, shape[-1:])


def mix(matrix: Float[Array, "features channel"], x: Float[Array, "channel *rest"]) -> Float[Array, "features *rest"]:
    """The matrix product over the channel axis."""
    if prefers_plain_sum(matrix.size):
        return (matrix.reshape(*matrix.shape, *[1] * (x.ndim - 1)) * x).sum(axis=1)
    # As `tensordot` or `einsum`, the gradient would copy the activations into another order, at twice the cost.
    return (matrix @ x.reshape(len(x), -1)).reshape(-1, *x.shape[1:])


def _spread(values: PerChannel) -> Float[Array, "channel 1 1"]:
    return values[:, None, None]


def _moments(x: Activations) -> tuple[PerChannel, PerChannel]:
    mean, mean_square = mean_over_shards((x.mean(axis=(1, 2)), (x * x).mean(axis=(1, 2))))
    return mean, jnp.maximum(mean_square - mean * mean, 0)


def _normalise(
    x: Activations, mean: PerChannel, inverse_std: PerChannel, scale: PerChannel, bias: PerChannel
) -> Activations:
    gain = scale * inverse_std
    return x * _spread(gain) + _spread(bias - mean * gain)


@jax.custom_vjp
def _batch_norm_relu(
    x: Activations, mean: PerChannel, inverse_std: PerChannel, scale: PerChannel, bias: PerChannel
) -> Activations:
    """`mean` and `inverse_std` must be those of `x`: the gradient for `x` includes the path through them."""
    return nn.relu(_normalise(x, mean, inverse_std, scale, bias))


def _batch_norm_relu_backward(
    inputs: tuple[Array, ...], cotangent: Activations
) -> tuple[Activations, None, None, PerChannel, PerChannel]:
    """Two sums and one pass over `x`. With automatic differentiation, the paper's epoch takes about 11% longer."""
    x, mean, inverse_std, scale, _ = inputs
    count = x[0].size
    passed = jnp.where(_normalise(*inputs) > 0, cotangent, 0)
    d_bias = passed.sum(axis=(1, 2))
    d_scale = ((passed * x).sum(axis=(1, 2)) - mean * d_bias) * inverse_std
    gain = scale * inverse_std
    slope, offset = mean_over_shards((gain * inverse_std * d_scale / count, gain * d_bias / count))
    d_x = passed * _spread(gain) - x * _spread(slope) + _spread(slope * mean - offset)
    return d_x, None, None, d_scale, d_bias


_batch_norm_relu.defvjp(lambda *inputs: (_batch_norm_relu(*inputs), inputs), _batch_norm_relu_backward)
