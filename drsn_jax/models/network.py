"""What every network offers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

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

    @nn.nowrap
    def apply(self, variables: Variables, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        """As Flax's. In training without `rngs`, layers such as dropout get a key that is derived from the batch."""
        if kwargs.get("train") is True and args and "rngs" not in kwargs:
            kwargs["rngs"] = {"params": _key_of(args[0])}  # Every stream falls back on this one.
        return super().apply(variables, *args, **kwargs)

    @nn.nowrap
    def with_head(self, num_classes: int) -> "Network":
        """The network with a last dense layer, named `head`, for so many classes."""
        return self.clone(num_classes=num_classes)


def _key_of(batch: Inputs) -> PRNGKeyArray:
    """A hash of the rows and their order. It differs by step, seed and device, and is the same in a resumed run."""
    words = jax.lax.bitcast_convert_type(jnp.asarray(batch, jnp.float32), jnp.uint32).sum(axis=(1, 2), dtype=jnp.uint32)
    odd = 2 * jnp.arange(len(words), dtype=jnp.uint32) + 1
    return jax.random.fold_in(jax.random.key(0), (words * odd).sum(dtype=jnp.uint32))


def count_values(variables: Variables) -> int:
    """How many numbers the arrays hold. The paper counts all variables; `variables["params"]` are the trainable."""
    return sum(leaf.size for leaf in jax.tree.leaves(variables))
