import dataclasses
import re
import threading

import jax
import numpy as np
import optax
import pytest
from conftest import TINY
from linen_twin import Twin
from test_models import assert_close, noise, random_variables

import drsn_jax as drsn
from drsn_jax.config import load_config
from drsn_jax.experiment.plan import make_plan
from drsn_jax.training.devices import CompiledTrainer
from drsn_jax.training.loop import Run, train_epochs
from drsn_jax.training.optimizer import OptimizerSettings, make_optimizer, make_schedule
from drsn_jax.training.step import PADDING_LABEL, Batches, Recipe, TrainState

NETWORK = drsn.DRSN(7, stages=(4, 8), units_per_stage=1)
RECIPE = Recipe(NETWORK, OptimizerSettings(), epochs=4, steps_per_epoch=10, batch_size=16)
BATCHES = Batches(
    noise(1, 16, 32, 1) * np.linspace(0.2, 3, 16, dtype="float32")[:, None, None], np.arange(16)[None] % 7
)


class GradientRecipe(Recipe):
    """A step subtracts the gradient itself. Adam would hide a wrong scale."""

    def optimizer(self, params):
        return optax.sgd(1.0)


def one_step(devices, batches):
    recipe = GradientRecipe(**{field.name: getattr(RECIPE, field.name) for field in dataclasses.fields(RECIPE)})
    variables = random_variables(NETWORK, BATCHES.inputs[0])
    trainer = CompiledTrainer(recipe, len(batches), devices)
    state = trainer.place([TrainState(variables, optax.sgd(1.0).init(0.0))] * len(batches))
    return trainer.fetch(trainer.train_steps(state, trainer.place_batches(batches)))()


@pytest.mark.parametrize("device_count", [1, 2])
def test_a_step_has_the_twins_gradients_and_statistics_on_any_device_count(device_count):
    variables = random_variables(NETWORK, BATCHES.inputs[0])

    def loss(params):
        logits, statistics = Twin("drsn", (4, 8), 1).apply(
            {**variables, "params": params}, BATCHES.inputs[0], True, mutable=["batch_stats"]
        )
        return optax.softmax_cross_entropy_with_integer_labels(logits, BATCHES.labels[0]).mean(), statistics

    with jax.default_matmul_precision("float32"):
        (expected_loss, statistics), gradients = jax.jit(jax.value_and_grad(loss, has_aux=True))(variables["params"])
    ((state, totals),) = one_step(jax.devices("cpu")[:device_count], [BATCHES])
    assert_close(jax.tree.map(np.subtract, variables["params"], state.variables["params"]), gradients, 2e-5)
    assert_close(state.variables["batch_stats"], statistics["batch_stats"], 2e-5)
    assert (totals.examples, totals.loss / 16) == (16, pytest.approx(float(expected_loss), rel=1e-4))


@pytest.mark.parametrize("device_count", [1, 2], ids=["vmap", "one per device"])
def test_runs_trained_together_equal_runs_trained_apart(device_count):
    batches = [BATCHES, BATCHES._replace(labels=BATCHES.labels[:, ::-1])]
    apart = [one_step(jax.devices()[:1], [each])[0] for each in batches]
    assert_close(one_step(jax.devices()[:device_count], batches), apart, 2e-5)


@pytest.mark.cpu_only
@pytest.mark.parametrize("runs", [1, 2], ids=["a split batch", "a run on each device"])
def test_cpu_devices_never_have_to_meet_while_more_work_is_launched(runs):
    """That can deadlock, but too rarely to test for directly."""
    trainer, variables = CompiledTrainer(RECIPE, runs, jax.devices()), random_variables(NETWORK, BATCHES.inputs[0])
    arguments = trainer.place([variables] * runs), trainer.place_batches([BATCHES] * runs)
    totals = trainer.validate(*arguments)
    trainer.fetch(totals)
    if runs == 1:
        assert totals.loss.is_ready()
    else:
        for program in trainer.validate.lower(*arguments), trainer._packed.lower(totals):
            assert not re.search("all-gather|all-reduce|collective", program.compile().as_text())


def test_fetching_keeps_64_bit_numbers():
    tree = {"count": np.int64(2**40), "mean": np.array([0.1, 0.2]), "weights": np.float32([3, 4, 5])}
    with jax.enable_x64():
        trainer = CompiledTrainer(RECIPE, 1, jax.devices())
        np.testing.assert_equal(trainer.fetch(trainer.place([tree]))(), [tree])


def test_validation_ignores_padding():
    trainer, variables = CompiledTrainer(RECIPE, 1, jax.devices()), random_variables(NETWORK, BATCHES.inputs[0])
    labels = np.where(np.arange(16) < 5, BATCHES.labels, PADDING_LABEL)
    (totals,) = trainer.fetch(
        trainer.validate(trainer.place([variables]), trainer.place_batches([Batches(BATCHES.inputs, labels)]))
    )()
    logits = jax.jit(NETWORK.apply)(variables, BATCHES.inputs[0, :5])
    assert totals.examples == 5
    assert totals.correct == np.sum(logits.argmax(axis=1) == labels[0, :5])
    assert_close(totals.loss, optax.softmax_cross_entropy_with_integer_labels(logits, labels[0, :5]).sum(), 2e-3)


@pytest.mark.parametrize("epochs", [160, 20])
def test_the_papers_schedule_moves_with_the_epoch_count(epochs):
    schedule, quarter = make_schedule(OptimizerSettings(), epochs * 91), epochs * 91 // 4
    steps = [0, quarter - 1, quarter, 2 * quarter - 1, 2 * quarter, 3 * quarter - 1, 3 * quarter]
    np.testing.assert_allclose([schedule(step) for step in steps], [0.1, 0.1, 0.01, 0.01, 1e-3, 1e-3, 5e-4], 1e-5)


def test_l2_is_a_penalty_on_kernels_alone():
    params = {"layer": {"bias": noise(2), "kernel": noise(3, 2)}}
    flat, gradients = np.append(*params["layer"].values()), np.full(8, 1e-4, "float32")
    penalised = gradients + 2e-4 * flat * (np.arange(8) >= 2)
    ours, adam = make_optimizer(OptimizerSettings(), 100, params), optax.adam(0.1)
    assert_close(ours.update(gradients, ours.init(flat), flat)[0], adam.update(penalised, adam.init(flat))[0])


def test_the_step_is_compiled_once_while_the_data_is_drawn():
    plan, compiled = make_plan(load_config("laplacian", TINY | {"optimizer.l2": 1.25e-4})), []
    caller = threading.get_ident()

    def count(event, duration_secs, fun_name="", **_):
        if event.endswith("backend_compile_duration") and "mapped" in fun_name:
            compiled.append(threading.get_ident() == caller)

    jax.monitoring.register_event_duration_secs_listener(count)
    try:
        next(train_epochs(plan.recipe, [Run(plan.train_key, plan.feed, plan.start())]))
    finally:
        jax.monitoring.unregister_event_duration_listener(count)
    assert sorted(compiled) == [False, True]  # The step in its own thread, and validation in this one.
