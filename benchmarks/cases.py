"""Each case sets something up and returns the work to time. It runs in a process of its own."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from benchmarks.twins import in_numpy
from drsn_jax._runtime.startup import suit_threads_to
from drsn_jax._runtime.threads import core_count

if TYPE_CHECKING:
    from drsn_jax.models.classifier import Classifier

Work = Callable[[], object]

SWEEP_SNR_DB = np.arange(-8, 5, 2)


# The time steps, channels and classes of each network that is timed by its steps alone.
NETWORK_SHAPES = {"cnn": (100, 2, 11), "filter_bank": (512, 1, 7), "views": (128, 148, 29)}
STEPS = 10


def _paper_split() -> tuple[tuple[np.ndarray, ...], ...]:
    return tuple(in_numpy.noisy_pulses(np.random.default_rng(count), count, -2) for count in (1680, 420))


def _rows(count: int, length: int = 512) -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.sin(np.arange(length, dtype=np.float32) / 9) + rng.standard_normal((count, length), np.float32)


def _untrained_drsn() -> "Classifier":
    from drsn_jax.config import load_config
    from drsn_jax.experiment.plan import make_plan

    plan = make_plan(load_config("gaussian"))
    return plan.classifier(plan.start().state.variables)


def our_epoch(config: str, *, as_command: bool = True, runs: int = 1, devices: int = 1) -> Work:
    """One epoch of each of `runs` seeds, with validation, on the threads that `drsn train` or `drsn.train` uses."""
    import jax

    from drsn_jax.config import load_config
    from drsn_jax.experiment.plan import make_plan
    from drsn_jax.training.loop import Run, train_epochs

    jax.config.update("jax_num_cpu_devices", devices)
    if as_command and runs == 1:
        suit_threads_to(load_config(config).network.get("stages", ()))
    plans = [make_plan(load_config(config, {"seed": seed})) for seed in range(runs)]
    return train_epochs(plans[0].recipe, [Run(plan.train_key, plan.feed, plan.start()) for plan in plans]).__next__


def torch_epoch(*, compiled: bool, threads: int = 0) -> Work:
    from benchmarks.twins import in_torch

    in_torch.torch.set_num_threads(threads or core_count())
    return in_torch.epoch("backbone", *((x[:, None], labels) for x, labels in _paper_split()), compiled)


def epoch_arithmetic() -> Work:
    """As many multiplications as the convolutions of the paper's epoch have, in large products on every core."""
    units = [(4, 4, 128)] * 4 + [(4, 8, 64)] + [(8, 8, 64)] * 3 + [(8, 16, 32)] + [(16, 16, 32)] * 3
    forward = 3 * 4 * 256 + sum(3 * (inputs + features) * features * steps for inputs, features, steps in units)
    size = round((forward * (3 * 91 * 128 + 2940)) ** (1 / 3))  # A gradient costs two more products.
    return functools.partial(np.matmul, _rows(size, size), _rows(size, size))


def _random_batches(network: str) -> tuple[np.ndarray, np.ndarray]:
    length, channels, classes = NETWORK_SHAPES[network]
    return _rows(STEPS * 128 * channels, length).reshape(-1, channels, length), np.arange(STEPS * 128) % classes


def our_steps(network: str) -> Work:
    import jax

    from drsn_jax.models.catalogue import NETWORKS
    from drsn_jax.training.devices import CompiledTrainer
    from drsn_jax.training.optimizer import OptimizerSettings
    from drsn_jax.training.step import Batches, Recipe, initial_state

    length, channels, classes = NETWORK_SHAPES[network]
    recipe = Recipe(NETWORKS[network](classes), OptimizerSettings(learning_rate=1e-3), 100, STEPS, 128)
    trainer, (x, labels) = CompiledTrainer(recipe, 1, jax.devices()), _random_batches(network)
    batches = trainer.place_batches(
        [Batches(x.swapaxes(1, 2).reshape(STEPS, 128, length, -1), labels.reshape(STEPS, -1))]
    )
    state = trainer.place(
        [initial_state(recipe, jax.random.key(0), jax.ShapeDtypeStruct((1, length, channels), "float32"))]
    )

    def steps() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(trainer.train_steps(state, batches))

    return steps


def torch_steps(network: str, *, compiled: bool) -> Work:
    from benchmarks.twins import in_torch

    x, labels = _random_batches(network)
    return in_torch.epoch(network, (x, labels), (x[:0], labels[:0]), compiled)


def keras_epoch(*, xla: bool) -> Work:
    from benchmarks.twins import in_keras

    return in_keras.epoch(*_paper_split(), xla)


def our_prediction(count: int, model: str = "") -> Work:
    import drsn_jax as drsn

    return functools.partial((drsn.load_classifier(model) if model else _untrained_drsn()).predict, _rows(count))


def torch_prediction(count: int, batch: int = 256) -> Work:
    from benchmarks.twins import in_torch

    return functools.partial(in_torch.predictor(min(count, batch)), _rows(count))


def onnx_prediction(count: int) -> Work:
    from benchmarks.twins import in_torch

    return functools.partial(in_torch.onnx_predictor(min(count, 256)), _rows(count))


def keras_prediction(count: int) -> Work:
    from benchmarks.twins import in_keras

    return functools.partial(in_keras.predictor(min(count, 256)), _rows(count))


def our_sweep(count: int) -> Work:
    import jax

    import drsn_jax as drsn

    return functools.partial(drsn.snr_sweep, jax.random.key(0), _untrained_drsn(), snr_db=SWEEP_SNR_DB, count=count)


def looped_sweep(count: int) -> Work:
    """A Python loop over the SNRs, with each part compiled."""
    import jax

    import drsn_jax as drsn

    model, labels, add_noise = _untrained_drsn(), np.arange(7 * count) % 7, jax.jit(drsn.add_noise, static_argnums=2)

    def accuracy(index: int) -> float:
        clean_key, noise_key = jax.random.split(jax.random.key(index))
        noisy = add_noise(noise_key, drsn.radar_pulses(clean_key, labels), "gaussian", SWEEP_SNR_DB[index])
        return float(np.mean(model.predict(noisy).argmax(axis=1) == labels))

    return lambda: [accuracy(index) for index in range(len(SWEEP_SNR_DB))]


def torch_sweep(count: int) -> Work:
    from benchmarks.twins import in_torch

    predict, rng = in_torch.predictor(256), np.random.default_rng(0)

    def accuracy(snr_db: float) -> float:
        noisy, labels = in_numpy.noisy_pulses(rng, count, snr_db)
        return float(np.mean(predict(noisy).argmax(axis=1) == labels))

    return lambda: [accuracy(snr_db) for snr_db in SWEEP_SNR_DB]


def our_generation(per_class: int) -> Work:
    import jax

    import drsn_jax as drsn

    (clean_key, noise_key), labels = jax.random.split(jax.random.key(0)), np.arange(7 * per_class) % 7
    return lambda: drsn.add_noise(noise_key, drsn.radar_pulses(clean_key, labels), "gaussian", 0).block_until_ready()


def numpy_generation(per_class: int) -> Work:
    return functools.partial(in_numpy.noisy_pulses, np.random.default_rng(0), per_class, 0)


def our_denoising(count: int, length: int, rule: str | None) -> Work:
    from drsn_jax.wavelets import denoise

    x = _rows(count, length)
    return lambda: np.asarray(denoise(x, rule=rule))


def pywavelets_denoising(count: int, length: int, rule: str | None) -> Work:
    """Without a rule, by packets: PyWavelets needs those to denoise a signal anywhere in the band."""
    x = _rows(count, length)
    return lambda: in_numpy.denoise(x, rule) if rule else in_numpy.denoise_packets(x)
