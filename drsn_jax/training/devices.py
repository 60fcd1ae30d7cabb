"""Spreading runs and their batches over devices, with `shard_map`.

Every array has a leading axis of runs, often of length one. Runs go to separate devices as far as they divide evenly,
and `vmap` joins those that share one. The devices left over split each batch. Gradients and batch statistics are
averaged over those, so the result does not depend on the device count.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from drsn_jax.models.shards import BATCH_AXIS
from drsn_jax.training.step import Batches, Recipe, train_steps, validate

Tree = TypeVar("Tree")

_BY_RUN = PartitionSpec("run")
_BY_BATCH = PartitionSpec("run", None, BATCH_AXIS)


class CompiledTrainer:
    """`train_steps` and `validate` for `runs` runs at once, on as many of `devices` as divide the work evenly."""

    def __init__(self, recipe: Recipe, runs: int, devices: Sequence[Any]) -> None:
        groups = math.gcd(runs, len(devices))
        shards = max(n for n in range(1, len(devices) // groups + 1) if recipe.batch_size % n == 0)
        self._mesh = Mesh(np.array(devices[: groups * shards]).reshape(groups, shards), ("run", BATCH_AXIS))
        # The sums over shards are written out in the step, so JAX must not add its own.
        spread = functools.partial(
            jax.shard_map, mesh=self._mesh, in_specs=(_BY_RUN, _BY_BATCH), out_specs=_BY_RUN, check_vma=False
        )
        self.train_steps = jax.jit(spread(_for_each_run(functools.partial(train_steps, recipe))), donate_argnums=0)
        self.validate = jax.jit(spread(_for_each_run(functools.partial(validate, recipe))))
        self._gather = jax.jit(lambda tree: tree, out_shardings=NamedSharding(self._mesh, PartitionSpec()))

    def place(self, trees: Sequence[Tree]) -> Tree:
        """Stack one tree for each run, and put it on the devices."""
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
        return jax.device_put(stacked, NamedSharding(self._mesh, _BY_RUN))

    def place_batches(self, batches: Sequence[Batches]) -> Batches:
        return jax.device_put(_stack(batches), NamedSharding(self._mesh, _BY_BATCH))

    def fetch(self, tree: Tree) -> list[Tree]:
        """Undo `place`. The NumPy arrays are copies, which outlive the donated buffers."""
        whole = self._gather(tree) if jax.process_count() > 1 else tree
        leaves, structure = jax.tree.flatten(jax.tree.map(np.array, jax.device_get(whole)))
        return [jax.tree.unflatten(structure, run) for run in zip(*leaves, strict=True)]


def _for_each_run(function: Callable[..., Any]) -> Callable[..., Any]:
    def mapped(*arguments: Any) -> Any:
        if len(jax.tree.leaves(arguments)[0]) > 1:
            return jax.vmap(function)(*arguments)
        # Even over a single run, `vmap` would choose slower matrix products.
        return jax.tree.map(lambda leaf: leaf[None], function(*jax.tree.map(lambda leaf: leaf[0], arguments)))

    return mapped


@jax.jit
def _stack(batches: Sequence[Batches]) -> Batches:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *batches)
