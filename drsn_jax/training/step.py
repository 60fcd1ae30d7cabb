"""The train step and validation of one run, as pure functions."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from drsn_jax.models.network import Inputs, Network, Variables
from drsn_jax.models.shards import mean_over_shards, sum_over_shards
from drsn_jax.training.optimizer import OptimizerSettings, make_optimizer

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

    @property
    def optimizer(self) -> optax.GradientTransformation:
        return make_optimizer(self.optimizer_settings, self.epochs * self.steps_per_epoch)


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
    # Compiling all of `init` would take longer than twenty epochs.
    variables = {"batch_stats": {}, **recipe.network.lazy_init(key, inputs)}
    return TrainState(variables, jax.jit(recipe.optimizer.init)(variables["params"]))


def train_step(
    recipe: Recipe, state: TrainState, inputs: Inputs, labels: Int[Array, " batch"]
) -> tuple[TrainState, Totals]:
    """One update, on a whole batch or on this device's shard of it."""

    def mean_loss(params: Variables) -> tuple[Float[Array, ""], tuple[Variables, Totals]]:
        variables = {**state.variables, "params": params}
        logits, statistics = recipe.network.apply(variables, inputs, train=True, mutable=["batch_stats"])
        totals = _score(logits, labels)
        return totals.loss / len(labels), (statistics, totals)

    params = state.variables["params"]
    with jax.default_matmul_precision(MATMUL_PRECISIONS[recipe.precision]):
        gradients, (statistics, totals) = jax.grad(mean_loss, has_aux=True)(params)
    updates, optimizer_state = recipe.optimizer.update(mean_over_shards(gradients), state.optimizer_state, params)
    variables = {**state.variables, **statistics, "params": optax.apply_updates(params, updates)}
    return TrainState(variables, optimizer_state), totals


def train_steps(recipe: Recipe, state: TrainState, batches: Batches) -> tuple[TrainState, Totals]:
    """Many updates in one call, which spares each the dispatch and the mapping of fresh scratch memory."""
    state, totals = jax.lax.scan(lambda state, batch: train_step(recipe, state, *batch), state, batches)
    return state, sum_over_shards(jax.tree.map(jnp.sum, totals))


def validate(recipe: Recipe, variables: Variables, batches: Batches) -> Totals:
    def score(batch: Batches) -> Totals:
        return _score(jnp.asarray(recipe.network.apply(variables, batch.inputs)), batch.labels)

    return sum_over_shards(jax.tree.map(jnp.sum, jax.lax.map(score, batches)))


def _score(logits: Float[Array, "batch classes"], labels: Int[Array, " batch"]) -> Totals:
    # The padding label's one-hot row is all zeros, so it adds nothing.
    loss = -jnp.sum(jax.nn.one_hot(labels, logits.shape[-1]) * jax.nn.log_softmax(logits))
    return Totals(loss, jnp.sum(logits.argmax(axis=-1) == labels), jnp.sum(labels != PADDING_LABEL))
