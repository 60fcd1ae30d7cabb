"""A network in plain linen, made to look like one of ours."""

import inspect
from typing import Any

import flax.linen as nn
import jax

from drsn_jax.models.network import Inputs, Inspection, Network


class PlainNetwork(Network):
    """Wraps a module that maps `[batch, time, channels]` to logits. Its `train` argument is optional.

    Attributes:
        body: The module. Its variables lie under `body`.
        has_head: The body's logits pass through one more dense layer. That is how the classes of a trained model are
            changed, since we cannot tell which of the body's layers is its last.
    """

    body: nn.Module
    has_head: bool = False

    @nn.compact
    def inspect(self, x: Inputs, train: bool = False) -> Inspection:
        takes_train = "train" in inspect.signature(type(self.body).__call__).parameters
        mode: dict[str, Any] = {"train": train} if takes_train else {}
        if jax.export.is_symbolic_dim(x.shape[0]):  # An export leaves the batch size open, where `len(x)` would fail.
            body, variables = self.body.unbind()
            logits: Any = jax.vmap(lambda row: body.apply(variables, row[None], **mode)[0])(x)
        else:
            logits = self.body(x, **mode)
        return Inspection(nn.Dense(self.num_classes, name="head")(logits) if self.has_head else logits, logits)

    @nn.nowrap
    def with_head(self, num_classes: int) -> "PlainNetwork":
        return self.clone(num_classes=num_classes, has_head=True)
