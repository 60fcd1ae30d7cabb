"""The networks that a new method is usually compared with. Each takes real or I/Q rows."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.models.layers import Conv, NormRelu, batch_first, batch_last
from drsn_jax.models.network import Inputs, Inspection, Network

_POSITION_BASE = 10_000  # The longest wavelength of the position code, as in the original transformer.
_MLP_RATIO = 2
_POWER_FLOOR = 1e-6  # Keeps the gradient of a magnitude finite at zero.


class CnnLstm(Network):
    """Convolutions that each halve the length, then an LSTM whose outputs are averaged over time.

    Attributes:
        stages: The channels of each convolution.
        width: Of their kernels.
        hidden: The size of the LSTM's state.
    """

    stages: tuple[int, ...] = (16, 32, 32, 32)
    width: int = 5
    hidden: int = 32

    @nn.compact
    def inspect(self, x: Inputs, train: bool = False) -> Inspection:
        y = batch_last(x)
        for features in self.stages:
            y = NormRelu()(Conv(features, self.width, 2)(y), train)
        pooled = jnp.mean(nn.RNN(nn.OptimizedLSTMCell(self.hidden))(batch_first(y)), axis=1)  # type: ignore[arg-type]
        return Inspection(nn.Dense(self.num_classes, name="head")(pooled), pooled)


class Transformer(Network):
    """A pre-norm transformer encoder on half-overlapping patches, with a sinusoidal position code and mean pooling.

    Attributes:
        hop: Samples from one patch to the next.
        hidden: The size of a token.
        layers, heads: Of self-attention.
    """

    hop: int = 16
    hidden: int = 32
    layers: int = 2
    heads: int = 4

    @nn.compact
    def inspect(self, x: Inputs, train: bool = False) -> Inspection:
        if self.hidden % self.heads:
            raise InputError(f"{self.heads} heads do not divide a token of {self.hidden}; change network.hidden.")
        y = nn.Dense(self.hidden)(_frames(x, 2 * self.hop, self.hop))
        index = np.arange(self.hidden)
        angles = np.arange(y.shape[1])[:, None] * _POSITION_BASE ** (-(index - index % 2) / self.hidden)
        y += np.float32(np.sin(angles + np.pi / 2 * (index % 2)))
        for _ in range(self.layers):
            y += nn.MultiHeadDotProductAttention(self.heads)(nn.LayerNorm()(y))
            y += nn.Dense(self.hidden)(nn.gelu(nn.Dense(_MLP_RATIO * self.hidden)(nn.LayerNorm()(y))))
        pooled = nn.LayerNorm()(y).mean(axis=1)
        return Inspection(nn.Dense(self.num_classes, name="head")(pooled), pooled)


class SpectrogramCnn(Network):
    """Two-dimensional convolutions on the magnitude of a short-time Fourier transform, with a Hann window.

    Attributes:
        span, hop: Samples in a frame, and from one frame to the next.
        stages: The channels of each 3 by 3 convolution, which halves both axes.
    """

    span: int = 64
    hop: int = 16
    stages: tuple[int, ...] = (16, 32, 48)

    @nn.compact
    def inspect(self, x: Inputs, train: bool = False) -> Inspection:
        is_complex, t = x.shape[2] == 2, np.arange(self.span)
        bins = t - self.span // 2 if is_complex else t[: self.span // 2 + 1]
        window = np.sin(np.pi * (t + 0.5) / self.span) ** 2
        dft = (window / np.linalg.norm(window))[:, None] * np.exp(-2j * np.pi * np.outer(t, bins) / self.span)
        # As a real matrix product on interleaved I and Q, since export formats have no FFT.
        dft = np.stack([dft, 1j * dft][: x.shape[2]], axis=1).reshape(-1, len(bins))
        frames = _frames(x, self.span, self.hop)
        y = jnp.sqrt(sum((frames @ np.float32(part)) ** 2 for part in (dft.real, dft.imag)) + _POWER_FLOOR)[..., None]
        for features in self.stages:
            y = nn.Conv(features, (3, 3), strides=2)(y)
            y = batch_first(NormRelu()(batch_last(y.reshape(y.shape[0], -1, features)), train)).reshape(y.shape)
        pooled = y.mean(axis=(1, 2))
        return Inspection(nn.Dense(self.num_classes, name="head")(pooled), pooled)


def _frames(x: Inputs, span: int, hop: int) -> Inputs:
    """`[batch, frame, span * channels]`. The end is zero-filled to a whole frame."""
    batch, length, channels = x.shape
    count = max(-(-(length - span) // hop), 0) + 1
    padded = jnp.pad(x, ((0, 0), (0, max((count - 1) * hop + span - length, 0)), (0, 0)))
    return padded[:, hop * np.arange(count)[:, None] + np.arange(span)].reshape(batch, count, span * channels)
