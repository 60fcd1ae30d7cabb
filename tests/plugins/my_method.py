"""A user's file, for `drsn --import`."""

import flax.linen as nn
import jax
import jax.numpy as jnp


class Mine(nn.Module):
    num_classes: int
    width: int = 100  # Past the limit that our own key of this name has.
    activation: object = jnp.abs

    @nn.compact
    def __call__(self, x, train=False):
        y = self.activation(nn.Dense(self.width)(x.reshape(len(x), -1)))
        y = nn.Dropout(0.2, deterministic=not train)(nn.BatchNorm(not train, momentum=0.8)(y))
        return nn.Dense(self.num_classes, name="head")(y)


class MyUnit(nn.Module):
    features: int
    stride: int

    @nn.compact
    def __call__(self, x, train=False):
        return nn.Dropout(0.1, deterministic=not train)(nn.Conv(self.features, (3,), self.stride)(x))


def garrote(x, tau):
    return jnp.where(jnp.abs(x) > tau, x - tau**2 / jnp.where(x == 0, 1, x), 0)


def uniform_noise(key, shape):
    return jax.random.uniform(key, shape, minval=-1)


def high_tone(key, t):
    return jnp.cos(2 * jnp.pi * (200e6 * t + jax.random.uniform(key)))
