"""Accuracy against SNR, on fresh signals, as one compiled program."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Inexact, Int, PRNGKeyArray

from drsn_jax._runtime.fft_jit import jit_with_ffts
from drsn_jax._runtime.threads import map_in_threads, with_jax_settings
from drsn_jax.datasets.from_files import read_labelled, with_row_length
from drsn_jax.datasets.in_memory import Arrays, MemoryArrays
from drsn_jax.datasets.labelled import FileSettings, LabelledSignals
from drsn_jax.errors import InputError
from drsn_jax.evaluation.data_sweep import sweep_data
from drsn_jax.evaluation.scores import Scores
from drsn_jax.models.classifier import Classifier
from drsn_jax.signals.family import Family, Signals, apply_channel, draw_every_class
from drsn_jax.signals.noise import NoiseKind, noise_shares, with_noise

MAX_SNRS = 1000
MAX_COUNT = 10**8
MAX_SNR_DB = 200
USUAL_COUNT = 200
USUAL_DATA_SNR_DB = (-10, -5, 0, 5, 10, 15, 20)

_SAMPLES_PER_ROUND = 2**19
_CALLS = 16  # The rounds are shared out in so many calls, since one call leaves all cores but one idle.


def snr_sweep(
    key: PRNGKeyArray,
    model: Classifier,
    *,
    noise: NoiseKind = "gaussian",
    snr_db: Float[ArrayLike, " snr"] | Sequence[float] | None = None,
    count: int | None = None,
    data: Arrays | str | os.PathLike[str] | LabelledSignals | None = None,
) -> Scores:
    """Score `model` at each SNR, on new generated signals or on your own. Memory does not grow with `count`.

    Args:
        key: Draws the signals and the noise.
        model: Its signals are those that it was trained on; `model.replace(family=...)` chooses others.
        noise: As in `add_noise`.
        snr_db: By default the family's usual ones, or -10 to 20 dB with `data`.
        count: Signals of each class at each SNR: by default 200, or all of `data`.
        data: Labelled signals, as `train` takes them, to add the noise to. Leave out those that were trained on.
    """
    if data is not None:
        snrs = checked_snrs(USUAL_DATA_SNR_DB if snr_db is None else snr_db, 1 if count is None else count)
        return sweep_data(key, model, labelled_for(model, data), noise, snrs, count)
    family, count = family_of(model), USUAL_COUNT if count is None else count
    snrs = checked_snrs(family.usual_snr_db if snr_db is None else snr_db, count)
    shares = tuple(noise_shares(noise).items())
    per_round = max(_SAMPLES_PER_ROUND // (len(snrs) * len(family.classes) * model.length), 1)

    rounds = -(-count // per_round)

    def some_rounds(first: int) -> np.ndarray:
        return np.asarray(_confusion(key, model, snrs, count, first, min(first + step, rounds), shares, per_round))

    step = -(-rounds // _CALLS)
    confusion = np.sum(list(map_in_threads(with_jax_settings(some_rounds), range(0, rounds, step))), axis=0)
    return Scores(model.classes, snrs, confusion)


def noise_matrix(
    key: PRNGKeyArray,
    models: Mapping[str, Classifier],
    noises: Sequence[str],
    *,
    snr_db: Sequence[float] | None = None,
    count: int | None = None,
) -> dict[str, dict[str, Scores]]:
    """A sweep of each model in each noise, as `result[model][noise]`. All models see the same signals."""
    for noise in noises:
        noise_shares(noise)
    return {
        name: {noise: snr_sweep(key, model, noise=noise, snr_db=snr_db, count=count) for noise in noises}
        for name, model in models.items()
    }


def labelled_for(model: Classifier, data: Arrays | str | os.PathLike[str] | LabelledSignals) -> LabelledSignals:
    """`data` as rows that `model` takes."""
    if isinstance(data, LabelledSignals):
        return data
    if not isinstance(data, str | os.PathLike):
        return read_labelled(FileSettings(), whole=True, arrays=MemoryArrays(data))
    return read_labelled(with_row_length(FileSettings(os.fspath(data)), model.row_length), whole=not model.row_length)


def family_of(model: Classifier) -> Family:
    if model.family is None or not set(model.family.classes) <= set(model.classes):
        raise InputError("This model learned from files, so no new signals can be drawn for it; give `data`.")
    return model.family


def checked_snrs(snr_db: Float[ArrayLike, " snr"] | Sequence[float], count: int) -> Float[np.ndarray, " snr"]:
    snrs = np.atleast_1d(np.asarray(snr_db, float))
    if snrs.ndim != 1 or not 1 <= len(snrs) <= MAX_SNRS or not (np.abs(snrs) <= MAX_SNR_DB).all():
        raise InputError(f"Give a list of 1 to {MAX_SNRS} SNRs, each from -{MAX_SNR_DB} to {MAX_SNR_DB} dB.")
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"The count must be from 1 to {MAX_COUNT:,}, not {count}.")
    return snrs


@jit_with_ffts(static_argnames=("shares", "per_round"))
def _confusion(
    key: PRNGKeyArray,
    model: Classifier,
    snr_db: Float[Array, " snr"],
    count: Int[Array, ""],
    first_round: Int[Array, ""],
    end_round: Int[Array, ""],
    shares: tuple[tuple[Any, float], ...],
    per_round: int,
) -> Int[Array, "snr true predicted"]:
    family, classes = family_of(model), len(model.classes)

    def noisy(key: PRNGKeyArray, snr_db: Float[Array, ""]) -> Inexact[Array, "classes per_round time"]:
        clean_key, noise_key = jax.random.split(key)

        def add(signals: Signals, where: Array | None) -> Signals:
            return with_noise(noise_key, signals, dict(shares), snr_db, signal_power=1.0, where=where)

        return apply_channel(clean_key, family, *draw_every_class(clean_key, family, per_round), add)

    def add_round(index: Int[Array, ""], confusion: Int[Array, "snr true predicted"]) -> Array:
        signals = jax.vmap(noisy)(jax.random.split(jax.random.fold_in(key, index), len(snr_db)), snr_db)
        answers = model.logits(signals.reshape(-1, signals.shape[-1])).argmax(axis=1).reshape(signals.shape[:-1])
        counted = index * per_round + jnp.arange(per_round) < count
        tallies = jax.nn.one_hot(jnp.where(counted, answers, -1), classes, dtype=int).sum(axis=2)
        return confusion.at[:, np.array([model.classes.index(name) for name in family.classes])].add(tallies)

    return jax.lax.fori_loop(first_round, end_round, add_round, jnp.zeros((len(snr_db), classes, classes), int))
