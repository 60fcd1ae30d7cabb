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
from jaxtyping import Array

from drsn_jax._runtime.gpu_options import FOR_TRAINING
from drsn_jax.errors import InputError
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
        if jax.process_count() > 1 and groups * shards < len(devices):
            raise InputError(f"Across hosts, batch_size must be a multiple of {len(devices) // groups}; change it.")
        self._mesh = Mesh(np.array(devices[: groups * shards]).reshape(groups, shards), ("run", BATCH_AXIS))
        jit = functools.partial(jax.jit, compiler_options=FOR_TRAINING if devices[0].platform == "gpu" else None)
        # The sums over shards are written out in the step, so JAX must not add its own.
        spread = functools.partial(
            jax.shard_map, mesh=self._mesh, in_specs=(_BY_RUN, _BY_BATCH), out_specs=_BY_RUN, check_vma=False
        )
        self.train_steps = jit(spread(_for_each_run(functools.partial(train_steps, recipe))), donate_argnums=0)
        self.validate = jit(spread(_for_each_run(functools.partial(validate, recipe))))
        gathers = jax.process_count() > 1 and groups > 1  # One host reads its devices without that.
        self._packed = jit(_packed, out_shardings=NamedSharding(self._mesh, PartitionSpec() if gathers else _BY_RUN))
        # A CPU device holds a thread while it waits for the others, and so does a launch into a full queue. Together
        # they can take every thread for good, so nothing is launched while devices have yet to meet.
        self._runs_ahead = devices[0].platform != "cpu" or not (gathers or shards > 1)

    def place(self, trees: Sequence[Tree]) -> Tree:
        """Stack one tree for each run, and put it on the devices."""
        return self._put(jax.tree.map(lambda *leaves: np.stack(leaves), *trees), _BY_RUN)

    def place_batches(self, batches: Sequence[Batches]) -> Batches:
        return self._put(_stack(batches), _BY_BATCH)

    def like_batches(self, shape: tuple[int, ...]) -> Any:
        """What `place_batches` gives for inputs of this shape, without the data."""
        placed = functools.partial(jax.ShapeDtypeStruct, sharding=NamedSharding(self._mesh, _BY_BATCH))
        return Batches(placed(shape, jnp.float32), placed(shape[:3], jnp.int32))  # type: ignore[arg-type]

    def fetch(self, tree: Tree) -> Callable[[], list[Tree]]:
        """Start to undo `place`, in one transfer. The function waits for it, and `tree` may be donated meanwhile."""
        packed = self._packed(tree)
        if not self._runs_ahead:
            packed.block_until_ready()
        leaves, structure = jax.tree.flatten(tree)
        kinds = [(leaf.dtype, leaf.shape[1:]) for leaf in leaves]
        ends = np.cumsum([math.prod(shape) * dtype.itemsize // 4 for dtype, shape in kinds])

        def unpacked(words: np.ndarray) -> Tree:
            parts = zip(np.split(words, ends[:-1]), kinds, strict=True)
            return jax.tree.unflatten(structure, [part.view(dtype).reshape(shape) for part, (dtype, shape) in parts])

        return lambda: list(map(unpacked, np.array(packed)))

    def _put(self, tree: Tree, spec: PartitionSpec) -> Tree:
        sharding = NamedSharding(self._mesh, spec)
        if jax.process_count() == 1:
            return jax.device_put(tree, sharding)
        # Every process has the whole array, and keeps its own shards of it.
        return jax.tree.map(lambda leaf: jax.make_array_from_callback(leaf.shape, sharding, leaf.__getitem__), tree)


def _packed(tree: Any) -> Array:
    """Each run's numbers as one row of 32-bit words."""
    words = [jax.lax.bitcast_convert_type(leaf, jnp.int32) for leaf in jax.tree.leaves(tree)]
    return jnp.hstack([leaf.reshape(len(leaf), -1) for leaf in words])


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
