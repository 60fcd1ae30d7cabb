"""Accuracy against SNR, on fresh signals, as one compiled program."""

from collections.abc import Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Inexact, Int, PRNGKeyArray

from drsn_jax._runtime.fft_jit import jit_with_ffts
from drsn_jax._runtime.threads import map_in_threads, with_jax_settings
from drsn_jax.errors import InputError
from drsn_jax.evaluation.scores import Scores
from drsn_jax.models.classifier import Classifier
from drsn_jax.signals.family import Family, Signals, apply_channel, draw_every_class
from drsn_jax.signals.noise import noise_shares, with_noise

MAX_SNRS = 1000
MAX_COUNT = 10**8

_SAMPLES_PER_ROUND = 2**19
_PIECES = 16  # The rounds are shared out in so many calls, since one call leaves all cores but one idle.


def snr_sweep(
    key: PRNGKeyArray,
    model: Classifier,
    *,
    noise: str | Mapping[str, float] = "gaussian",
    snr_db: Float[ArrayLike, " snr"] | Sequence[float] | None = None,
    count: int = 200,
) -> Scores:
    """Score `model` on `count` new signals of each class at each SNR. Memory does not grow with `count`.

    The signals are those that the model was trained on; `model.replace(family=...)` chooses others.
    `noise` is as in `add_noise`, and the SNRs default to the family's usual ones.
    """
    family = family_of(model)
    snrs = checked_snrs(family.usual_snr_db if snr_db is None else snr_db, count)
    shares = tuple(noise_shares(noise).items())
    per_round = max(_SAMPLES_PER_ROUND // (len(snrs) * len(family.classes) * model.length), 1)

    rounds = -(-count // per_round)

    def some_rounds(first: int) -> np.ndarray:
        return np.asarray(_confusion(key, model, snrs, count, first, min(first + step, rounds), shares, per_round))

    step = -(-rounds // _PIECES)
    confusion = np.sum(list(map_in_threads(with_jax_settings(some_rounds), range(0, rounds, step))), axis=0)
    return Scores(model.classes, snrs, confusion)


def noise_matrix(
    key: PRNGKeyArray,
    models: Mapping[str, Classifier],
    noises: Sequence[str],
    *,
    snr_db: Sequence[float] | None = None,
    count: int = 200,
) -> dict[str, dict[str, Scores]]:
    """A sweep of each model in each noise, as `result[model][noise]`. All models see the same signals."""
    for noise in noises:
        noise_shares(noise)
    return {
        name: {noise: snr_sweep(key, model, noise=noise, snr_db=snr_db, count=count) for noise in noises}
        for name, model in models.items()
    }


def family_of(model: Classifier) -> Family:
    if model.family is None or not set(model.family.classes) <= set(model.classes):
        raise InputError("This model learned from files, so no new signals can be drawn for it; see its report.html.")
    return model.family


def checked_snrs(snr_db: Float[ArrayLike, " snr"] | Sequence[float], count: int) -> Float[np.ndarray, " snr"]:
    snrs = np.atleast_1d(np.asarray(snr_db, float))
    if snrs.ndim != 1 or not 1 <= len(snrs) <= MAX_SNRS or not (np.abs(snrs) <= 200).all():
        raise InputError(f"Give a list of 1 to {MAX_SNRS} SNRs, each from -200 to 200 dB.")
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
    shares: tuple[tuple[str, float], ...],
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
