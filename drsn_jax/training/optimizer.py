"""Adam, with the paper's stepped learning rate or a cosine one."""

import dataclasses
import itertools
import math

import jax
import numpy as np
import optax

from drsn_jax.errors import InputError, look_up
from drsn_jax.models.network import Variables

WARM_UP_SHARE = 0.03


@dataclasses.dataclass(frozen=True)
class OptimizerSettings:
    """The defaults are the paper's.

    Attributes:
        schedule: `piecewise`, or `cosine` (a short warm-up, then decay to zero).
        learning_rate: The first rate, or the cosine's peak.
        drop_at: When a piecewise rate drops, as shares of the run, so that the drops move with the epoch count.
        drop_by: The factor of each drop.
        l2: The penalty `l2 * sum(kernel**2)`, as Keras defines it.
        weight_decay: Decoupled decay of the kernels, as in AdamW.
    """

    schedule: str = "piecewise"
    learning_rate: float = 0.1
    drop_at: tuple[float, ...] = (0.25, 0.5, 0.75)
    drop_by: tuple[float, ...] = (0.1, 0.1, 0.5)
    l2: float = 1e-4
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        if not self.learning_rate > 0 or not min(self.l2, self.weight_decay) >= 0:
            raise InputError("optimizer.learning_rate must be above zero, and l2 and weight_decay not below it.")
        in_order = all(a < b for a, b in itertools.pairwise((0, *self.drop_at, 1)))
        if not in_order or len(self.drop_at) != len(self.drop_by) or min(self.drop_by, default=1) <= 0:
            raise InputError("optimizer.drop_at must rise from 0 to 1, with a factor above zero in drop_by for each.")


def _piecewise(settings: OptimizerSettings, steps: int) -> optax.Schedule:
    drops: dict[int, float] = {}
    for share, factor in zip(settings.drop_at, settings.drop_by, strict=True):
        step = round(share * steps)
        drops[step] = drops.get(step, 1.0) * factor  # In a very short run, two drops can meet.
    return optax.piecewise_constant_schedule(settings.learning_rate, drops)


def _cosine(settings: OptimizerSettings, steps: int) -> optax.Schedule:
    return optax.warmup_cosine_decay_schedule(0.0, settings.learning_rate, math.floor(WARM_UP_SHARE * steps), steps)


def make_schedule(settings: OptimizerSettings, steps: int) -> optax.Schedule:
    """The learning rate at each step of a run of `steps`."""
    return look_up({"piecewise": _piecewise, "cosine": _cosine}, settings.schedule, "schedule")(settings, steps)


def make_optimizer(settings: OptimizerSettings, steps: int, params: Variables) -> optax.GradientTransformation:
    """For `params` as one flat vector, which takes a few operations where a tree takes hundreds."""
    leaves = jax.tree.leaves_with_path(params)
    is_kernel = np.repeat(
        np.array([path[-1].key == "kernel" for path, _ in leaves], np.float32), [leaf.size for _, leaf in leaves]
    )

    def decay(rate: float) -> optax.GradientTransformation:
        """`optax.add_decayed_weights` masks whole leaves, and here there is only one."""
        return optax.stateless(lambda updates, flat: updates + rate * is_kernel * flat)

    return optax.chain(
        decay(2 * settings.l2),
        optax.scale_by_adam(),
        decay(settings.weight_decay),
        optax.scale_by_learning_rate(make_schedule(settings, steps)),
    )
