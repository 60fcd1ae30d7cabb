"""Teach an earlier `general` the generator's newer classes on a CPU, without losing the ones that it has.

    python -m scripts.extend_general EARLIER_MODEL WORKDIR

It writes `WORKDIR/model` as it goes, and resumes when it is run again. `configs/general.py` trains from nothing on a
GPU. This gets by with a small share of its signals:

- The stem and the first stage, which are most of the arithmetic, stay as they are and see each signal once.
- A new class starts from the last layer of a similar old one.
- Radar pulses, which have not changed, are also trained toward the earlier model's probabilities (distillation).
- Making a signal costs more than learning from it, so each is used several times.
- Kernels are updated by Muon.
"""

import argparse
import functools
import shutil
import time
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray

import drsn_jax as drsn
from drsn_jax._runtime.fft_jit import jit_with_ffts
from drsn_jax.models.backbone import Backbone
from drsn_jax.models.layers import Activations, batch_first
from drsn_jax.models.network import Variables
from drsn_jax.models.store import save_classifier
from drsn_jax.signals.family import Parameters, Signals, draw_class
from drsn_jax.signals.noise import with_noise
from drsn_jax.signals.taxonomy import FAMILY_OF, UNKNOWN
from drsn_jax.signals.waveforms.catalogue import PULSE_WAVEFORMS

SIMILAR_TO = {
    "ask4": ("ask",),
    "bpsk": ("pam4", "pam8", "am_dsb_sc"),
    "psk8": ("pi4_qpsk", "psk16", "psk"),
    "qam16": ("qam32", "qam64", "qam256", "apsk16", "apsk32", "qam"),
    "fsk4": ("fsk8", "fsk"),
    "am_ssb": ("nrz",),
    UNKNOWN: ("ofdm", "fmcw", "css"),
}
NEW_CLASS_PRIOR, UNKNOWN_PRIOR = 0.4, 4.0  # Beside 1 for each earlier class, since those are the common ones.
EARLIER_UNKNOWN_LOG_ODDS = 3.0  # What the earlier model's config added after training.
# Added after training, and chosen on validation signals: the least that leave 99% of noise unnamed, and that keep the
# earlier classes' accuracy where a new order of the same family is as likely.
UNKNOWN_LOG_ODDS, NEW_ORDER_LOG_ODDS = 2.0, -1.0
OFDM_LOG_ODDS = 1.0  # It looks like noise, and so loses most to `unknown`. This much named no more noise.
TEMPERATURE = 0.9  # The mean over windows leaves confidence a little under accuracy.

BLOCK = 32  # Signals of one class that are generated together.
BLOCKS_PER_ROUND = {UNKNOWN: 18, "fsk2": 6, "ook": 5, "ofdm": 6, "qam16": 4, "fm": 4, "am_ssb": 4, "nrz": 3, "fsk4": 4}
PULSE_BLOCKS, EARLIER_BURST_BLOCKS, NEW_BURST_BLOCKS = 2, 3, 2
LONG = drsn.Captures(shortest=4096, length=16384, classes=("css", "fmcw", "lfm", "nlfm", "fm", "ook", UNKNOWN))
NOISE_ODDS = {"gaussian": 11, "laplacian": 1, "poisson": 1, "cauchy": 2, "gaussian+cauchy_geometric": 1}
PULSE_SNR_DB = (-10, -7, -5, -3, -1, 0, 0, 1, 2, 4, 6, 9, 12, 16, 22, 35)
BURST_SNR_DB = (-9, -4, 0, 2, 5, 8, 10, 11, 13, 15, 18, 21, 24, 28, 32, 40)
USED_AFTER_ROUNDS = (0, 2, 5, 9)

FROZEN_UNITS = 2
BATCH = (4, 64)  # Gradients are added up over parts that fit the cache.
SAVE_EVERY = 8  # Rounds.
LEARNING_RATE, WARM_UP_STEPS, DECAY_SHARE = 1e-3, 40, 0.7
TEACHER_SHARE = 0.6


class Rows(NamedTuple):
    activations: np.ndarray  # Out of the frozen units.
    targets: np.ndarray


class Top(Backbone):
    """The units that learn, as a network of their own."""

    @nn.nowrap
    def stem(self, x: Activations, train: bool) -> Activations:
        return x


def top_of(model: drsn.Classifier) -> tuple[Top, Variables]:
    whole: Any = model.network
    top = Top(len(model.classes), stages=whole.stages[1:], units_per_stage=whole.units_per_stage)
    names = _top_names(model)
    return top, {
        kind: {own: layers[name] for name, own in names.items() if name in layers}
        for kind, layers in model.variables.items()
    }


def with_top(model: drsn.Classifier, top: Variables) -> drsn.Classifier:
    names = _top_names(model)
    return model.replace(
        variables={
            kind: {name: top[kind][names[name]] if name in names else layer for name, layer in layers.items()}
            for kind, layers in model.variables.items()
        }
    )


def _top_names(model: drsn.Classifier) -> dict[str, str]:
    units = range(FROZEN_UNITS, sum(name.startswith("unit") for name in model.variables["params"]))
    return {f"unit{index}": f"unit{index - FROZEN_UNITS}" for index in units} | {"norm": "norm", "head": "head"}


def extended(earlier: drsn.Classifier) -> drsn.Classifier:
    family = drsn.Captures()
    source = {new: old for old, names in SIMILAR_TO.items() for new in names}
    model = earlier.with_classes([source.get(name, name) for name in family.classes])
    model = model.replace(classes=family.classes, family=family, temperature=1.0)
    return functools.reduce(lambda model, name: model.favouring(name, -2.0), source, model)


@jit_with_ffts(static_argnums=1)
def _features(
    key: PRNGKeyArray, family: drsn.Captures, model: drsn.Classifier, clean: Signals, truth: Parameters, *noise: Array
) -> Array:
    link_key, noise_key, window_key = jax.random.split(key, 3)
    kind, snr_db = noise

    def add_noise(signals: Signals, where: Array | None) -> Signals:
        add = functools.partial(with_noise, noise_key, signals, snr_db=snr_db, signal_power=1.0, where=where)
        return jax.lax.switch(kind, [functools.partial(add, name) for name in NOISE_ODDS])

    received = family.receive(link_key, clean, truth, add_noise)
    return model.preparation.for_training(window_key, received)


@jax.jit
def _frozen_part(model: drsn.Classifier, features: Array) -> Array:
    _, seen = model.network.apply(model.variables, features, capture_intermediates=lambda _, name: name == "transform")
    ((activations, _),) = seen["intermediates"][f"unit{FROZEN_UNITS - 1}"]["transform"]
    return batch_first(activations).astype(jnp.float16)


@jax.jit
def _probabilities(model: drsn.Classifier, activations: Array) -> Array:
    top, variables = top_of(model)
    return jax.nn.softmax(jnp.asarray(top.apply(variables, activations.astype(jnp.float32))) / model.temperature)


def blocks_per_round(name: str, earlier: drsn.Classifier) -> int:
    usual = EARLIER_BURST_BLOCKS if name in earlier.classes else NEW_BURST_BLOCKS
    return BLOCKS_PER_ROUND.get(name, PULSE_BLOCKS if name in PULSE_WAVEFORMS else usual)


def draw_round(number: int, teacher: drsn.Classifier, classes: tuple[str, ...]) -> Rows:
    """The same signals for the same `number`."""
    rng, usual = np.random.default_rng(number), drsn.Captures()
    blocks = [(usual, name) for name in classes for _ in range(blocks_per_round(name, teacher))]
    blocks += [(LONG, name) for name in LONG.classes]
    odds, columns = np.array(list(NOISE_ODDS.values())), [classes.index(name) for name in teacher.classes]
    parts = []
    for family, name in blocks:
        draw_key, link_key = (jax.random.key(seed) for seed in rng.integers(2**31, size=2))
        snr_db = rng.choice(PULSE_SNR_DB if name in PULSE_WAVEFORMS else BURST_SNR_DB, BLOCK)
        noise = np.int32(rng.choice(len(odds), p=odds / odds.sum())), np.float32(snr_db + rng.uniform(-1, 1, BLOCK))
        features = _features(link_key, family, teacher, *draw_class(draw_key, family, name, BLOCK), *noise)
        activations = np.asarray(_frozen_part(teacher, features))
        targets = np.eye(len(classes), dtype=np.float32)[np.full(BLOCK, classes.index(name))]
        if name in PULSE_WAVEFORMS:
            targets *= 1 - TEACHER_SHARE
            targets[:, columns] += TEACHER_SHARE * np.asarray(_probabilities(teacher, activations))
        parts.append(Rows(activations, targets))
    return Rows(*map(np.concatenate, zip(*parts, strict=True)))


def make_optimizer(steps: int) -> optax.GradientTransformation:
    def rate(step: Array) -> Array:
        return LEARNING_RATE * jnp.minimum(jnp.minimum(step / WARM_UP_STEPS, (1 - step / steps) / DECAY_SHARE), 1)

    def matrices(params: Any) -> Any:
        kernel = optax.contrib.MuonDimensionNumbers((0, 1), 2)
        return jax.tree.map(lambda leaf: kernel if leaf.ndim == 3 else None, params)

    return optax.contrib.muon(rate, beta=0.9, muon_weight_dimension_numbers=matrices, consistent_rms=0.2)


def make_step(model: drsn.Classifier, earlier: drsn.Classifier, optimizer: optax.GradientTransformation) -> Any:
    """The loss is the cross-entropy of the classes plus that of their families, under the classes' priors."""
    names = model.classes
    priors = [UNKNOWN_PRIOR if name == UNKNOWN else 1 if name in earlier.classes else NEW_CLASS_PRIOR for name in names]
    oversampling = np.log([blocks_per_round(name, earlier) + LONG.classes.count(name) for name in names])
    oversampling -= np.log(priors)
    families = np.array([FAMILY_OF.get(name, name) for name in names])
    members = np.float32(families[:, None] == np.unique(families))
    top, _ = top_of(model)

    def loss(params: Any, statistics: Any, rows: Rows) -> tuple[Array, Any]:
        variables = {"params": params, "batch_stats": statistics}
        logits, changed = top.apply(variables, jnp.float32(rows.activations), train=True, mutable=["batch_stats"])
        logs = jax.nn.log_softmax(logits + oversampling)
        by_family = (rows.targets @ members) * jnp.log(jnp.exp(logs) @ members + 1e-9)
        return -((rows.targets * logs).sum() + by_family.sum()) / np.prod(BATCH), changed["batch_stats"]

    @jax.jit
    def step(state: Any, batch: Rows) -> tuple[Any, Array]:
        variables, optimizer_state = state
        params = variables["params"]

        def add(carried: Any, rows: Rows) -> tuple[Any, Array]:
            (value, statistics), slopes = jax.value_and_grad(loss, has_aux=True)(params, carried[0], rows)
            return (statistics, optax.tree.add(carried[1], slopes)), value

        start = variables["batch_stats"], optax.tree.zeros_like(params)
        (statistics, slopes), values = jax.lax.scan(add, start, batch)
        updates, optimizer_state = optimizer.update(slopes, optimizer_state, params)
        variables = {"params": optax.apply_updates(params, updates), "batch_stats": statistics}
        return (variables, optimizer_state), values.sum()

    return step


def with_settled_statistics(model: drsn.Classifier, rows: Rows) -> drsn.Classifier:
    """Batch normalisation's statistics over many batches, where training leaves those of the last ten."""
    order = np.random.default_rng(0).permutation(len(rows.targets))
    found = [_statistics(model, rows.activations[batch.ravel()]) for batch in _batches(order)]
    return with_top(model, top_of(model)[1] | jax.tree.map(lambda *each: np.mean(each, axis=0), *found))


@jax.jit
def _statistics(model: drsn.Classifier, activations: Array) -> Any:
    top, variables = top_of(model)
    return top.clone(momentum=0.0).apply(variables, jnp.float32(activations), train=True, mutable=["batch_stats"])[1]


def with_final_odds(model: drsn.Classifier) -> drsn.Classifier:
    orders = [name for old, names in SIMILAR_TO.items() for name in names if old != UNKNOWN]
    changes = {UNKNOWN: UNKNOWN_LOG_ODDS, "ofdm": OFDM_LOG_ODDS} | dict.fromkeys(orders, NEW_ORDER_LOG_ODDS)
    for name, log_odds in changes.items():
        model = model.favouring(name, log_odds)
    return model.replace(temperature=TEMPERATURE)


def _batches(order: np.ndarray) -> np.ndarray:
    return order[: len(order) - len(order) % np.prod(BATCH)].reshape(-1, *BATCH)


def _save(path: Path, arrays: Any) -> None:
    np.savez(path.with_name("draft.npz"), *jax.tree.leaves(arrays))
    path.with_name("draft.npz").replace(path)


def _load(path: Path) -> list[np.ndarray]:
    with np.load(path) as saved:
        return list(saved.values())


def train(earlier: drsn.Classifier, workdir: Path, rounds: int) -> None:
    model, teacher = extended(earlier), earlier.favouring(UNKNOWN, -EARLIER_UNKNOWN_LOG_ODDS)
    rows_per_round = BLOCK * (sum(blocks_per_round(name, earlier) for name in model.classes) + len(LONG.classes))
    uses = sum(max(rounds - wait, 0) for wait in USED_AFTER_ROUNDS)
    optimizer, (_, variables) = make_optimizer(uses * rows_per_round // np.prod(BATCH)), top_of(model)
    step, state = make_step(model, earlier, optimizer), (variables, optimizer.init(variables["params"]))
    workdir.mkdir(parents=True, exist_ok=True)
    first = 0
    if (workdir / "state.npz").exists():
        first, state = jax.tree.unflatten(jax.tree.structure((first, state)), _load(workdir / "state.npz"))
    for number in range(first, rounds):
        began = time.monotonic()
        fresh = draw_round(number, teacher, model.classes)
        _save(workdir / f"round{number}.npz", fresh)
        used = [_load(workdir / f"round{number - wait}.npz") for wait in USED_AFTER_ROUNDS if wait <= number]
        rows, generated, losses = Rows(*map(np.concatenate, zip(*used, strict=True))), time.monotonic(), []
        for batch in _batches(np.random.default_rng(number).permutation(len(rows.targets))):
            state, value = step(state, Rows(rows.activations[batch], rows.targets[batch]))
            losses.append(float(value))
        _save(workdir / "state.npz", (number + 1, state))
        (workdir / f"round{number - max(USED_AFTER_ROUNDS)}.npz").unlink(missing_ok=True)
        if (number + 1) % SAVE_EVERY == 0 or number + 1 == rounds:
            shutil.rmtree(workdir / "model", ignore_errors=True)
            trained = with_settled_statistics(with_top(model, state[0]), fresh)
            save_classifier(with_final_odds(trained), workdir / "model")
        seconds = f"{generated - began:.0f} s to generate, {time.monotonic() - generated:.0f} s to learn"
        print(f"Round {number + 1} of {rounds}: loss {np.mean(losses):.3f}, {seconds}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("earlier")
    parser.add_argument("workdir", type=Path)
    parser.add_argument("--rounds", type=int, default=58)
    given = parser.parse_args()
    train(drsn.load_classifier(given.earlier), given.workdir, given.rounds)
