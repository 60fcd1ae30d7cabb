"""From signals as a user has them to a network's input. Training, classifying and export all use this one path."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact, PRNGKeyArray

from drsn_jax.errors import InputError, look_up
from drsn_jax.io.rows import power_of_four
from drsn_jax.models.baseband import LONGEST_SIGNAL, SHORTEST_SIGNAL, BasebandSignal, to_baseband
from drsn_jax.models.features import signal_features, window_features
from drsn_jax.wavelets import denoise

# I and Q are two channels, because export formats have no complex numbers.
Channels = Float[Array, "*batch channel time"]
Inputs = Float[Array, "*batch time channel"]
Logits = Float[Array, "batch classes"]

RAW_SAMPLES = "raw samples, at any scale"
SMALLEST_ROW = 4096
MOST_WINDOWS = 16

_CALL_SAMPLES = 2**18  # Enough work to repay the dispatch of one compiled call.
_OFFSET_ITERATIONS = 3
_END_WINDOW_ODDS = 0.2  # Of training on a signal's first window, or on its last, against one anywhere in it.
_UNCOVERED_WINDOWS = 0.15  # A remainder of less than this gets no window of its own.


class RowFormat(NamedTuple):
    """The length, kind and, if it is known, rate of some rows."""

    length: int
    is_complex: bool
    sample_rate_hz: float | None = None


class OnnxInput(NamedTuple):
    """Where an ONNX export starts.

    Attributes:
        name, description: Of the exported graph's input.
        remaining: The steps that the graph still holds. None if its input is the network's own.
    """

    name: str
    description: str
    remaining: "Preparation | None"


def as_channels(signals: Inexact[Array, "*batch time"]) -> Channels:
    return jnp.stack([signals.real, signals.imag] if jnp.iscomplexobj(signals) else [signals], axis=-2)


class Preparation(abc.ABC):
    """Everything that depends on how a model reads signals. To add one, subclass this and list it in `PREPARATIONS`.

    The defaults suit a model that takes only rows like those it was trained on.

    Attributes:
        whole_signals: It locates the signal in a row by itself, so signals need no cutting or resampling to fit it.
    """

    whole_signals: ClassVar[bool] = False

    def __call__(self, signals: Inexact[Array, "*batch time"]) -> Inputs:
        return self.of_channels(as_channels(signals))

    @abc.abstractmethod
    def of_channels(self, x: Channels) -> Inputs:
        """The network's input for each row."""

    def for_training(self, key: PRNGKeyArray, signals: Inexact[Array, "batch time"]) -> Inputs:
        return self(signals)

    def logits(self, network: Callable[[Inputs], Logits], x: Channels) -> Logits:
        return network(self.of_channels(x))

    def model_format(self, trained_on: RowFormat, pieces: int = 1) -> RowFormat:
        """The rows that a model takes once trained on these, each cut into `pieces`. Refuses what it cannot learn."""
        if pieces > trained_on.length:
            raise InputError(f"Rows of {trained_on.length} samples have no {pieces} pieces; lower data.pieces.")
        return trained_on

    def check(self, model: RowFormat, count: int, given: RowFormat) -> None:
        """Refuse `count` rows that a model of this format cannot take."""
        if given.length != model.length:
            rate = f" at {model.sample_rate_hz:g} Hz" if model.sample_rate_hz else ""
            remedy = "transpose them" if count == model.length else "cut, zero-fill or resample them"
            raise InputError(f"This model takes rows of {model.length} samples{rate}, not {given.length}; {remedy}.")
        if given.is_complex != model.is_complex:
            wanted, other = ("complex", "real") if model.is_complex else ("real", "complex")
            raise InputError(f"This model takes {wanted} samples, and these are {other}; choose another model.")

    def padded_length(self, samples: int) -> int:
        """The length to which a row is zero-filled before it is prepared."""
        return samples

    def rows_per_call(self, count: int, length: int, block_rows: int) -> int:
        """How many of `count` rows one compiled call takes. Each different answer costs a compilation."""
        return min(max(block_rows, rows_in(_CALL_SAMPLES, length)), power_of_four(count))

    def onnx_input(self) -> OnnxInput:
        return OnnxInput("samples", RAW_SAMPLES, self)


@dataclasses.dataclass(frozen=True)
class RowPreparation(Preparation):
    """Remove each row's level and offset, so that volts and ADC counts look the same.

    Attributes:
        centre: Subtract the offset of real rows. Complex rows keep theirs, which is their carrier.
        level: What is scaled to one: the `rms` or the `peak`.
    """

    centre: bool = True
    level: str = "rms"

    def of_channels(self, x: Channels) -> Inputs:
        x = _by_peak(x)  # First, so that no square overflows or vanishes.
        if self.centre and x.shape[-2] == 1:
            x = x - self.offset(x)
        return look_up({"rms": _by_rms, "peak": _by_peak}, self.level, "level")(self.clean(x)).swapaxes(-1, -2)

    def offset(self, x: Channels) -> Float[Array, "*batch 1 1"]:
        return x.mean(axis=-1, keepdims=True)

    def clean(self, x: Channels) -> Channels:
        """A subclass's own step, before the level is set."""
        return x


@dataclasses.dataclass(frozen=True)
class SpikePreparation(RowPreparation):
    """Limit spikes, which takes most of the power out of impulsive noise and costs Gaussian noise almost nothing.

    Attributes:
        limit: Where magnitudes level off, in units of their geometric mean, which spikes hardly move.
    """

    limit: float = 3.5

    def offset(self, x: Channels) -> Float[Array, "*batch 1 1"]:
        """Spikes drag the mean along, so weight each sample by its nearness, as a median does."""
        offset = super().offset(x)
        for _ in range(_OFFSET_ITERATIONS):
            weights = 1 / (jnp.abs(x - offset) + _typical_magnitude(x - offset))
            offset = (weights * x).sum(axis=-1, keepdims=True) / weights.sum(axis=-1, keepdims=True)
        return offset

    def clean(self, x: Channels) -> Channels:
        size = jnp.sqrt(_power(x) + 1e-20)
        return x / size * jnp.tanh(size / (self.limit * _typical_magnitude(x)))


@dataclasses.dataclass(frozen=True)
class WaveletPreparation(RowPreparation):
    """Denoise each row. The settings are those of `wavelets.denoise`."""

    wavelet: str = "db9"
    levels: int = 7
    rule: str = "sure"
    threshold: str = "soft"
    method: str = "levels"
    hardness: float = 2.0

    @property
    def _settings(self) -> dict[str, Any]:
        return {"rule": self.rule, "threshold": self.threshold, "method": self.method, "hardness": self.hardness}

    def clean(self, x: Channels) -> Channels:
        rows = x[..., 0, :] if x.shape[-2] == 1 else jax.lax.complex(x[..., 0, :], x[..., 1, :])
        return as_channels(denoise(rows, self.wavelet, self.levels, **self._settings))

    def onnx_input(self) -> OnnxInput:
        keywords = ", ".join(f"{name}={value!r}" for name, value in self._settings.items())
        description = f"samples after drsn_jax.wavelets.denoise(x, {self.wavelet!r}, {self.levels}, {keywords})"
        return OnnxInput("samples", description, RowPreparation(centre=False, level=self.level))


@dataclasses.dataclass(frozen=True)
class ViewPreparation(Preparation):
    """Remove the carrier, rate, duration and level of real or complex rows of any length. Zeros may fill a row's end.

    A signal with too many symbols for one view has several windows. Training sees a random one, `of_channels` gives
    the middle one, and `logits` takes the mean over windows that cover the signal.
    """

    whole_signals: ClassVar[bool] = True

    def of_channels(self, x: Channels) -> Inputs:
        signals = _at_baseband(x)
        return _views(signals, jax.vmap(signal_features)(signals), jnp.full(x.shape[0], 0.5))

    def for_training(self, key: PRNGKeyArray, signals: Inexact[Array, "batch time"]) -> Inputs:
        baseband = _at_baseband(as_channels(signals))
        places = jax.random.uniform(key, (len(signals),), minval=-_END_WINDOW_ODDS, maxval=1 + _END_WINDOW_ODDS)
        places = jnp.clip(places, 0, 1)
        # One degenerate row among millions must not end the run.
        return jnp.nan_to_num(_views(baseband, jax.vmap(signal_features)(baseband), places), posinf=0, neginf=0)

    def logits(self, network: Callable[[Inputs], Logits], x: Channels) -> Logits:
        """Windows of one signal share their errors, so their evidence is averaged, not added up."""
        signals = _at_baseband(x)
        wholes = jax.vmap(signal_features)(signals)
        counts = jnp.clip(jnp.ceil(signals.windows - _UNCOVERED_WINDOWS), 1, MOST_WINDOWS)

        @jax.jit
        def share(index: Array) -> Logits:
            places = jnp.where(counts > 1, jnp.minimum(index / jnp.maximum(counts - 1, 1), 1), 0.5)
            return network(_views(signals, wholes, places)) * ((index < counts) * signals.varies / counts)[:, None]

        def add(total: Logits, index: Array) -> tuple[Logits, None]:
            return jax.lax.cond(index < counts.max(), lambda: total + share(index), lambda: total), None

        indices = jnp.arange(MOST_WINDOWS)
        return jax.lax.scan(add, jnp.zeros(jax.eval_shape(share, indices[0]).shape), indices)[0]

    def model_format(self, trained_on: RowFormat, pieces: int = 1) -> RowFormat:
        if trained_on.length < SHORTEST_SIGNAL:
            raise InputError(
                f"This model takes rows of {SHORTEST_SIGNAL} samples or more, not {trained_on.length}; choose another."
            )
        if pieces > 1:
            raise InputError("The preparation views chooses its own windows; leave data.pieces at 1.")
        return RowFormat(trained_on.length, is_complex=True)

    def check(self, model: RowFormat, count: int, given: RowFormat) -> None:
        if not SHORTEST_SIGNAL <= given.length <= LONGEST_SIGNAL:
            raise InputError(
                f"This model takes rows of {SHORTEST_SIGNAL} to {LONGEST_SIGNAL:,} samples, not {given.length:,}; "
                "check which axis is time."
            )

    def padded_length(self, samples: int) -> int:
        return row_size(samples)

    def rows_per_call(self, count: int, length: int, block_rows: int) -> int:
        """A power of 16, since these programs take seconds to compile."""
        return min(block_rows, 16 ** (count.bit_length() // 3))

    def onnx_input(self) -> OnnxInput:
        return OnnxInput("views", "the views that model.preparation(x) gives", None)


def rows_in(samples: int, length: int) -> int:
    """How many rows of `length` fit in `samples`, rounded down to a power of two."""
    return 1 << (max(samples // length, 1).bit_length() - 1)


def row_size(samples: int) -> int:
    """What `ViewPreparation` fills a row to: a power of four, so that all lengths share a few compilations."""
    return max(power_of_four(samples), SMALLEST_ROW)


def _at_baseband(x: Channels) -> BasebandSignal:
    x = jnp.pad(_by_peak(x), ((0, 0), (0, 2 - x.shape[1]), (0, row_size(x.shape[2]) - x.shape[2])))
    return jax.vmap(to_baseband)(jax.lax.complex(x[:, 0], x[:, 1]))


def _views(signals: BasebandSignal, wholes: Inputs, places: Float[Array, " batch"]) -> Inputs:
    return jnp.concatenate([jax.vmap(window_features)(signals, places), wholes], axis=-1)


PREPARATIONS: dict[str, type[Preparation]] = {
    "rows": RowPreparation,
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
