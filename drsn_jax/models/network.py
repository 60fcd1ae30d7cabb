"""What every network offers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
from jaxtyping import Array, Float

Variables = Mapping[str, Any]
Inputs = Float[Array, "batch time channel"]


class Inspection(NamedTuple):
    """A network's answer, the pooled features behind it, and the thresholds of each unit that has any."""

    logits: Float[Array, "batch classes"]
    features: Float[Array, "batch features"]
    thresholds: tuple[Float[Array, "batch channel"], ...] = ()


class Network(nn.Module):
    """Maps `[batch, time, channels]` to logits. `apply(variables, x, method="inspect")` also shows its workings."""

    num_classes: int

    def __call__(self, x: Inputs, train: bool = False) -> Float[Array, "batch classes"]:
        return self.inspect(x, train).logits

    def inspect(self, x: Inputs, train: bool = False) -> Inspection:
        raise NotImplementedError


def count_values(variables: Variables) -> int:
    """How many numbers the arrays hold. The paper counts all variables; `variables["params"]` are the trainable."""
    return sum(leaf.size for leaf in jax.tree.leaves(variables))
