"""Sums over a batch that `shard_map` has split along `BATCH_AXIS`. Anywhere else they change nothing."""

from typing import TypeVar

import jax

BATCH_AXIS = "batch"

Tree = TypeVar("Tree")


def sum_over_shards(tree: Tree) -> Tree:
    return jax.lax.psum(tree, BATCH_AXIS) if _is_split() else tree


def mean_over_shards(tree: Tree) -> Tree:
    return jax.lax.pmean(tree, BATCH_AXIS) if _is_split() else tree


def _is_split() -> bool:
    mesh = jax.sharding.get_abstract_mesh()
    return BATCH_AXIS in mesh.manual_axes and mesh.shape[BATCH_AXIS] > 1
