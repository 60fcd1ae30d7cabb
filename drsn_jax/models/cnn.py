"""The convolutional network of Gao, section 2.2."""

import flax.linen as nn

from drsn_jax.errors import InputError
from drsn_jax.models.layers import Conv, Dense, batch_last
from drsn_jax.models.network import Inputs, Inspection, Network

_STRIDES = (1, 2, 2)


class WindowCNN(Network):
    """Three convolutions and a dense layer read each window. A record's logits are the mean over its whole windows.

    Attributes:
        filters: Of the three convolutions.
        width: Of their kernels.
        dense: Neurons in the dense layer; the paper gives both 128 and 256.
        window: Samples in a window.
    """

    filters: tuple[int, ...] = (64, 256, 512)
    width: int = 3
    dense: int = 128
    window: int = 100

    @nn.compact
    def inspect(self, x: Inputs, train: bool = False) -> Inspection:
        batch, length, channels = x.shape
        if not 1 <= self.window <= length or len(self.filters) != len(_STRIDES):
            raise InputError(f"The CNN needs three filter counts, and a window that fits in {length} samples.")
        windows = length // self.window
        y = batch_last(x[:, : windows * self.window].reshape(batch * windows, self.window, channels))
        for index, (features, stride) in enumerate(zip(self.filters, _STRIDES, strict=True)):
            y = nn.relu(Conv(features, self.width, stride, name=f"conv{index}")(y))
        y = nn.relu(Dense(self.dense, name="dense")(y.reshape(y.shape[0] * y.shape[1], batch * windows)))
        pooled = y.reshape(self.dense, batch, windows).mean(axis=2)
        return Inspection(Dense(self.num_classes, name="head")(pooled).T, pooled.T)
