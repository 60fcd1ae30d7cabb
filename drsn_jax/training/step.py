"""The train step and validation of one run, as pure functions."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, Int, PRNGKeyArray

from drsn_jax._runtime.uncompiled import pruned
from drsn_jax.models.network import Inputs, Network, Variables, count_values
from drsn_jax.models.shards import mean_over_shards, sum_over_shards
from drsn_jax.training.optimizer import OptimizerSettings, make_optimizer

_Flat = tuple[Array, Array, optax.OptState]

PADDING_LABEL = -1
MATMUL_PRECISIONS = {"float32": "float32", "tensorfloat32": "tensorfloat32", "bfloat16": "BF16_BF16_F32"}


@dataclasses.dataclass(frozen=True)
class Recipe:
    """Everything that the compiled step depends on. Runs that share a recipe can train together.

    Attributes:
        precision: Of the matrix products' inputs while training. Weights, sums and evaluation stay in float32.
    """

    network: Network
    optimizer_settings: OptimizerSettings
    epochs: int
    steps_per_epoch: int
    batch_size: int
    precision: str = "float32"

    def optimizer(self, params: Variables) -> optax.GradientTransformation:
        return make_optimizer(self.optimizer_settings, self.epochs * self.steps_per_epoch, params)


class TrainState(NamedTuple):
    variables: Variables
    optimizer_state: optax.OptState


class Batches(NamedTuple):
    """Several steps' input. Rows labelled `PADDING_LABEL` only fill the last batch of a validation set."""

    inputs: Float[Array, "step batch time channel"]
    labels: Int[Array, "step batch"]


class Totals(NamedTuple):
    """Sums over examples. The loss is the cross-entropy, without the L2 penalty."""

    loss: Float[Array, ""]
    correct: Int[Array, ""]
    examples: Int[Array, ""]


def initial_state(recipe: Recipe, key: PRNGKeyArray, inputs: jax.ShapeDtypeStruct) -> TrainState:
    """New weights, drawn an operation at a time: one program for all would take long to compile."""
    variables = {"batch_stats": {}, **_initialiser(recipe.network, inputs)(key)}
    flat = np.zeros(count_values(variables["params"]), np.float32)
    return TrainState(variables, recipe.optimizer(variables["params"]).init(flat))


@functools.lru_cache(maxsize=4)
def _initialiser(network: Network, inputs: jax.ShapeDtypeStruct) -> Callable[[PRNGKeyArray], Variables]:
    return pruned(lambda key: network.init(key, jnp.zeros(inputs.shape, inputs.dtype)), jax.random.key(0))


def gradients(
    recipe: Recipe, variables: Variables, inputs: Inputs, labels: Int[Array, " batch"]
) -> tuple[Variables, tuple[Variables, Totals]]:
    """The gradient of the mean loss on a batch or a device's shard of it, the new running statistics and the totals."""

    def mean_loss(params: Variables) -> tuple[Float[Array, ""], tuple[Variables, Totals]]:
        logits, changed = recipe.network.apply(
            {**variables, "params": params}, inputs, train=True, mutable=["batch_stats"]
        )
        totals = _score(logits, labels)
        return totals.loss / len(labels), (changed.get("batch_stats", {}), totals)

    with jax.default_matmul_precision(MATMUL_PRECISIONS[recipe.precision]):
        return jax.grad(mean_loss, has_aux=True)(variables["params"])


def train_steps(recipe: Recipe, state: TrainState, batches: Batches) -> tuple[TrainState, Totals]:
    """Many updates in one call, which spares each the dispatch and the mapping of fresh scratch memory.

    Between steps, the weights and the statistics are one vector each. That spares a GPU a third of its kernels.
    """
    params, as_params = ravel_pytree(state.variables["params"])
    statistics, as_statistics = ravel_pytree(state.variables["batch_stats"])
    optimizer = recipe.optimizer(state.variables["params"])

    def variables(params: Array, statistics: Array) -> Variables:
        return {"params": as_params(params), "batch_stats": as_statistics(statistics)}

    def step(carry: _Flat, batch: Batches) -> tuple[_Flat, Totals]:
        params, statistics, optimizer_state = carry
        slopes, (changed, totals) = gradients(recipe, variables(params, statistics), *batch)
        updates, optimizer_state = optimizer.update(mean_over_shards(ravel_pytree(slopes)[0]), optimizer_state, params)
        return (params + updates, ravel_pytree(changed)[0], optimizer_state), totals

    (params, statistics, optimizer_state), totals = jax.lax.scan(
        step, (params, statistics, state.optimizer_state), batches
    )
    return TrainState(variables(params, statistics), optimizer_state), sum_over_shards(jax.tree.map(jnp.sum, totals))


def validate(recipe: Recipe, variables: Variables, batches: Batches) -> Totals:
    def score(batch: Batches) -> Totals:
        return _score(jnp.asarray(recipe.network.apply(variables, batch.inputs)), batch.labels)

    with jax.default_matmul_precision("float32"):
        return sum_over_shards(jax.tree.map(jnp.sum, jax.lax.map(score, batches)))


def _score(logits: Float[Array, "batch classes"], labels: Int[Array, " batch"]) -> Totals:
    # The padding label's one-hot row is all zeros, so it adds nothing.
    loss = -jnp.sum(jax.nn.one_hot(labels, logits.shape[-1]) * jax.nn.log_softmax(logits))
    return Totals(loss, jnp.sum(logits.argmax(axis=-1) == labels), jnp.sum(labels != PADDING_LABEL))
