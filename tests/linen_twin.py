"""The paper's networks in plain `flax.linen`, with the product's parameter names."""

import functools

import flax.linen as nn
import jax.numpy as jnp

Norm = functools.partial(nn.BatchNorm, momentum=0.9, epsilon=1e-3)


class Gate(nn.Module):
    shared: bool

    @nn.compact
    def __call__(self, x, train):
        magnitude = jnp.abs(x).mean(axis=1)
        hidden = nn.relu(Norm(not train, name="norm")(nn.Dense(x.shape[-1], name="dense1")(magnitude)))
        share = nn.sigmoid(nn.Dense(1 if self.shared else x.shape[-1], name="dense2")(hidden))
        return share * (magnitude.mean(axis=1, keepdims=True) if self.shared else magnitude)


class TwinUnit(nn.Module):
    kind: str
    features: int
    stride: int
    shared: bool = False

    @nn.compact
    def __call__(self, x, train):
        y = nn.Conv(self.features, (3,), self.stride, name="conv1")(nn.relu(Norm(not train, name="norm1")(x)))
        y = nn.Conv(self.features, (3,), name="conv2")(nn.relu(Norm(not train, name="norm2")(y)))
        if self.kind == "convnet":
            return y
        if self.kind == "drsn":
            y = jnp.sign(y) * jnp.maximum(jnp.abs(y) - Gate(self.shared, name="gate")(y, train)[:, None], 0)
        if self.kind == "resnet_relu":
            y = nn.relu(y)
        return y + jnp.pad(x[:, :: self.stride], ((0, 0), (0, 0), (0, self.features - x.shape[-1])))


class Twin(nn.Module):
    kind: str
    stages: tuple
    units_per_stage: int
    shared: bool = False

    @nn.compact
    def __call__(self, x, train=False):
        x = nn.Conv(self.stages[0], (3,), 2, name="stem")(x)
        for stage, features in enumerate(self.stages):
            for k in range(self.units_per_stage):
                name = f"unit{stage * self.units_per_stage + k}"
                x = TwinUnit(self.kind, features, 1 if k else 2, self.shared, name=name)(x, train)
        return nn.Dense(7, name="head")(nn.relu(Norm(not train, name="norm")(x)).mean(axis=1))
