"""Training in several processes, joined by `jax.distributed`. All take every step, and the first alone writes."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental.multihost_utils import broadcast_one_to_all

from drsn_jax.errors import InputError

Tree = TypeVar("Tree")


def is_writer() -> bool:
    return jax.process_index() == 0


def by_writer(action: Callable[[], Tree], like: Any = None) -> Tree:
    """Run `action` in the first process. The others get its arrays, shaped as `like`, or share its failure."""
    if jax.process_count() == 1:
        return action()
    try:
        result = action() if is_writer() else like
    except Exception:
        broadcast_one_to_all(np.int32(1))
        raise
    if broadcast_one_to_all(np.int32(0)):
        raise InputError("The first process stopped; its message gives the cause.")
    shared = broadcast_one_to_all(result)
    return result if is_writer() else jax.tree.map(np.array, shared)
