"""What every family of signals offers, and drawing batches from one."""

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Inexact, Int, PRNGKeyArray

from drsn_jax._runtime.chunking import by_rows, row_keys
from drsn_jax._runtime.fft_jit import jit_with_ffts
from drsn_jax.errors import InputError

Parameters = dict[str, Array]
Signals = Inexact[Array, "*batch time"]
# Adds noise to signals of unit power, on the samples that its second argument marks, or on all.
AddNoise = Callable[[Signals, Bool[Array, "*batch time"] | None], Signals]


class Uniform(NamedTuple):
    low: float
    high: float

    def draw(self, key: PRNGKeyArray) -> Float[Array, ""]:
        return jax.random.uniform(key, minval=self.low, maxval=self.high)


class Bernoulli(NamedTuple):
    shape: tuple[int, ...] = ()

    def draw(self, key: PRNGKeyArray) -> Bool[Array, "..."]:
        return jax.random.bernoulli(key, shape=self.shape)


def draw_parameters(key: PRNGKeyArray, ranges: Mapping[str, Uniform]) -> Parameters:
    """One value from each range, all from one draw, which compiles and runs sooner than many."""
    shares = jax.random.uniform(key, (len(ranges),))
    return {name: low + (high - low) * share for (name, (low, high)), share in zip(ranges.items(), shares, strict=True)}


class Family(Protocol):
    """A frozen dataclass of settings that draws one clean signal, of unit power, at a time."""

    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def sample_rate_hz(self) -> float | None: ...

    @property
    def duration_s(self) -> float | None:
        """How long every signal lasts, if that is part of what they are."""

    @property
    def usual_snr_db(self) -> tuple[float, ...]: ...

    def __hash__(self) -> int: ...

    def draw(self, key: PRNGKeyArray, name: str) -> tuple[Inexact[Array, " time"], Parameters]: ...


@runtime_checkable
class Received(Protocol):
    """A family whose signals pass through a channel and a receiver, with the noise added in between."""

    def receive(self, key: PRNGKeyArray, clean: Signals, truth: Parameters, add_noise: AddNoise) -> Signals: ...


def apply_channel(key: PRNGKeyArray, family: Family, clean: Signals, truth: Parameters, add_noise: AddNoise) -> Signals:
    """The family's signals as a classifier gets them. `key` may be the one that drew them."""
    if isinstance(family, Received):
        return family.receive(jax.random.fold_in(key, 2**31), clean, truth, add_noise)
    return add_noise(clean, None)


@jit_with_ffts(static_argnames=("family", "name", "count"))
def draw_class(
    key: PRNGKeyArray, family: Family, name: str, count: int
) -> tuple[Inexact[Array, "count time"], Parameters]:
    """`count` signals of one class, and their true parameters."""
    return jax.vmap(lambda key: family.draw(key, name))(jax.random.split(key, count))


def draw_every_class(
    key: PRNGKeyArray, family: Family, count: int
) -> tuple[Inexact[Array, "classes count time"], Parameters]:
    """`count` signals of each class, and the parameters that all the classes have."""
    keys = jax.random.split(key, len(family.classes))
    drawn = [draw_class(k, family, name, count) for k, name in zip(keys, family.classes, strict=True)]
    common = [name for name in drawn[0][1] if all(name in truth for _, truth in drawn)]
    truths = {name: jnp.stack([truth[name] for _, truth in drawn]) for name in common}
    return jnp.stack([signals for signals, _ in drawn]), truths


@functools.cache
def signal_shape(family: Family) -> jax.ShapeDtypeStruct:
    """The length and type of one of the family's signals."""
    return jax.eval_shape(lambda: family.draw(jax.random.key(0), family.classes[0])[0])


def draw_labelled(key: PRNGKeyArray, family: Family, labels: Int[ArrayLike, "*batch"]) -> Inexact[Array, "*batch time"]:
    """One signal for each label. A traced label that names no class gives a row of NaN."""
    if not isinstance(labels, jax.core.Tracer) and not np.isin(labels, range(len(family.classes))).all():
        raise InputError(f"Labels must be whole numbers from 0 to {len(family.classes) - 1}: {family.classes}.")
    draw = functools.partial(_draw_labelled, family)
    return by_rows(draw, jnp.asarray(labels)[..., None], key, row_samples=signal_shape(family).size)


@jit_with_ffts(static_argnums=0)
def _draw_labelled(
    family: Family, first_row: int, labels: Int[Array, "row 1"], key: PRNGKeyArray
) -> Inexact[Array, "row time"]:
    keys = row_keys(key, first_row, labels.shape[0])
    candidates = [jax.vmap(functools.partial(family.draw, name=name))(keys)[0] for name in family.classes]
    signals = jnp.full_like(candidates[0], jnp.nan)
    for label, candidate in enumerate(candidates):
        signals = jnp.where(labels == label, candidate, signals)
    return signals
