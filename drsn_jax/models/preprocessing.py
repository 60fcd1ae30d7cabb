"""From signals as a user has them to a network's input. Training, classifying and export all use this one path."""

import dataclasses
from collections.abc import Callable
from typing import ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact, PRNGKeyArray

from drsn_jax.errors import look_up
from drsn_jax.io.rows import power_of_four
from drsn_jax.models.baseband import BasebandSignal, to_baseband
from drsn_jax.models.features import signal_features, window_features
from drsn_jax.wavelets import denoise

# I and Q are two channels, because export formats have no complex numbers.
Channels = Float[Array, "*batch channel time"]
Inputs = Float[Array, "*batch time channel"]
Logits = Float[Array, "batch classes"]

SMALLEST_ROW = 4096
MOST_WINDOWS = 16


def as_channels(signals: Inexact[Array, "*batch time"]) -> Channels:
    return jnp.stack([signals.real, signals.imag] if jnp.iscomplexobj(signals) else [signals], axis=-2)


@dataclasses.dataclass(frozen=True)
class Preparation:
    """Remove each row's level and offset, so that volts and ADC counts look the same.

    Attributes:
        centre: Subtract the offset of real rows. Complex rows keep theirs, which is their carrier.
        level: What is scaled to one: the `rms` or the `peak`.
    """

    centre: bool = True
    level: str = "rms"

    takes_any_signal: ClassVar[bool] = False

    def __call__(self, signals: Inexact[Array, "*batch time"]) -> Inputs:
        return self.of_channels(as_channels(signals))

    def of_channels(self, x: Channels) -> Inputs:
        x = _by_peak(x)  # First, so that no square overflows or vanishes.
        if self.centre and x.shape[-2] == 1:
            x = x - self.offset(x)
        return look_up({"rms": _by_rms, "peak": _by_peak}, self.level, "level")(self.clean(x)).swapaxes(-1, -2)

    def for_training(self, key: PRNGKeyArray, signals: Inexact[Array, "batch time"]) -> Inputs:
        return self(signals)

    def logits(self, network: Callable[[Inputs], Logits], x: Channels) -> Logits:
        return network(self.of_channels(x))

    def offset(self, x: Channels) -> Float[Array, "*batch 1 1"]:
        return x.mean(axis=-1, keepdims=True)

    def clean(self, x: Channels) -> Channels:
        """A subclass's own step, before the level is set."""
        return x


@dataclasses.dataclass(frozen=True)
class SpikePreparation(Preparation):
    """Limit spikes, which takes most of the power out of impulsive noise and costs Gaussian noise almost nothing.

    Attributes:
        limit: Where magnitudes level off, in units of their geometric mean, which spikes hardly move.
    """

    limit: float = 3.5

    def offset(self, x: Channels) -> Float[Array, "*batch 1 1"]:
        """Spikes drag the mean along, so weight each sample by its nearness, as a median does."""
        offset = super().offset(x)
        for _ in range(3):
            weights = 1 / (jnp.abs(x - offset) + _typical_magnitude(x - offset))
            offset = (weights * x).sum(axis=-1, keepdims=True) / weights.sum(axis=-1, keepdims=True)
        return offset

    def clean(self, x: Channels) -> Channels:
        size = jnp.sqrt(_power(x) + 1e-20)
        return x / size * jnp.tanh(size / (self.limit * _typical_magnitude(x)))


@dataclasses.dataclass(frozen=True)
class WaveletPreparation(Preparation):
    """Denoise each row. The settings are those of `wavelets.denoise`."""

    wavelet: str = "db9"
    levels: int = 7
    rule: str = "sure"
    threshold: str = "soft"
    method: str = "levels"

    def clean(self, x: Channels) -> Channels:
        rows = x[..., 0, :] if x.shape[-2] == 1 else jax.lax.complex(x[..., 0, :], x[..., 1, :])
        rows = denoise(rows, self.wavelet, self.levels, rule=self.rule, threshold=self.threshold, method=self.method)
        return as_channels(rows)


@dataclasses.dataclass(frozen=True)
class ViewPreparation:
    """Remove the carrier, rate, duration and level of real or complex rows of any length. Zeros may fill a row's end.

    A signal with too many symbols for one view has several windows. Training sees a random one, `of_channels` gives
    the middle one, and `logits` takes the mean over windows that cover the signal.
    """

    takes_any_signal: ClassVar[bool] = True

    def __call__(self, signals: Inexact[Array, "batch time"]) -> Inputs:
        return self.of_channels(as_channels(signals))

    def of_channels(self, x: Channels) -> Inputs:
        signals = _focused(x)
        return _views(signals, jax.vmap(signal_features)(signals), jnp.full(x.shape[0], 0.5))

    def for_training(self, key: PRNGKeyArray, signals: Inexact[Array, "batch time"]) -> Inputs:
        focused = _focused(as_channels(signals))
        places = jnp.clip(jax.random.uniform(key, (len(signals),), minval=-0.2, maxval=1.2), 0, 1)
        # One degenerate row among millions must not end the run.
        return jnp.nan_to_num(_views(focused, jax.vmap(signal_features)(focused), places), posinf=0, neginf=0)

    def logits(self, network: Callable[[Inputs], Logits], x: Channels) -> Logits:
        """Windows of one signal share their errors, so their evidence is averaged, not added up."""
        signals = _focused(x)
        wholes, counts = jax.vmap(signal_features)(signals), jnp.clip(jnp.ceil(signals.windows - 0.15), 1, MOST_WINDOWS)

        @jax.jit
        def share(index: Array) -> Logits:
            places = jnp.where(counts > 1, jnp.minimum(index / jnp.maximum(counts - 1, 1), 1), 0.5)
            return network(_views(signals, wholes, places)) * ((index < counts) * signals.varies / counts)[:, None]

        def add(total: Logits, index: Array) -> tuple[Logits, None]:
            return jax.lax.cond(index < counts.max(), lambda: total + share(index), lambda: total), None

        indices = jnp.arange(MOST_WINDOWS)
        return jax.lax.scan(add, jnp.zeros(jax.eval_shape(share, indices[0]).shape), indices)[0]


def row_size(samples: int) -> int:
    """What `ViewPreparation` fills a row to: a power of four, so that all lengths share a few compilations."""
    return max(power_of_four(samples), SMALLEST_ROW)


def _focused(x: Channels) -> BasebandSignal:
    x = jnp.pad(_by_peak(x), ((0, 0), (0, 2 - x.shape[1]), (0, row_size(x.shape[2]) - x.shape[2])))
    return jax.vmap(to_baseband)(jax.lax.complex(x[:, 0], x[:, 1]))


def _views(signals: BasebandSignal, wholes: Inputs, places: Float[Array, " batch"]) -> Inputs:
    return jnp.concatenate([jax.vmap(window_features)(signals, places), wholes], axis=-1)


AnyPreparation = Preparation | ViewPreparation

PREPARATIONS: dict[str, type[AnyPreparation]] = {
    "rows": Preparation,
    "spikes": SpikePreparation,
    "wavelet": WaveletPreparation,
    "views": ViewPreparation,
}


def _power(x: Channels) -> Float[Array, "*batch 1 time"]:
    return x * x if x.shape[-2] == 1 else x[..., :1, :] ** 2 + x[..., 1:, :] ** 2


def _by_peak(x: Channels) -> Channels:
    peak = jnp.abs(x).max(axis=(-2, -1), keepdims=True)
    return x / jnp.where(peak > 0, peak, 1)


def _by_rms(x: Channels) -> Channels:
    mean_square = _power(x).mean(axis=-1, keepdims=True)
    return x * jax.lax.rsqrt(jnp.where(mean_square > 0, mean_square, 1))


def _typical_magnitude(x: Channels) -> Float[Array, "*batch 1 1"]:
    """The geometric mean. Its floor keeps zero fill and coarse quantisation from pulling it to nothing."""
    floor = (0.02 * jnp.abs(x).mean(axis=(-2, -1), keepdims=True)) ** 2 + 1e-30
    return jnp.exp(jnp.log(_power(x) + floor).mean(axis=-1, keepdims=True) / 2)
