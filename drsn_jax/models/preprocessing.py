"""From signals as a user has them to a network's input. Training, classifying and export all use this one path."""

import abc
import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Float, Inexact, Int, PRNGKeyArray

from drsn_jax._runtime.fft_jit import jit_with_ffts
from drsn_jax._runtime.threads import core_count
from drsn_jax.dsp.offsets import robust_offset
from drsn_jax.dsp.power import Channels, as_channels, scaled_to_peak, scaled_to_rms
from drsn_jax.dsp.spikes import soft_limit
from drsn_jax.errors import InputError, look_up
from drsn_jax.io.rows import power_of_four
from drsn_jax.models.baseband import LONGEST_SIGNAL, SHORTEST_SIGNAL, BasebandSignal, to_baseband
from drsn_jax.models.batching import AnyRows, Outputs, in_calls, rows_in, zero_filled_block
from drsn_jax.models.features import Features, Window, network_input, signal_features, window_at
from drsn_jax.wavelets import denoise

Inputs = Float[Array, "*batch time channel"]
Logits = Float[Array, "batch classes"]

RAW_SAMPLES = "raw samples, at any scale"
SMALLEST_ROW = 4096
MOST_WINDOWS = 16

_CALL_SAMPLES = 2**18  # Enough work to repay the dispatch of one compiled call.
_CALL_WINDOWS = 8
_THREAD_SIGNALS = (_CALL_WINDOWS, 32)  # The fewest and the most that a thread takes at a time.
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


class Preparation(abc.ABC):
    """Everything that depends on how a model reads signals. To add one, subclass this and list it in `PREPARATIONS`.

    The defaults suit a model that takes only rows like those it was trained on.

    Attributes:
        whole_signals: It locates the signal in a row by itself, so signals need no cutting or resampling to fit it.
        row_type: Rows are promoted to this. If it is complex, real rows need no compilation of their own.
    """

    whole_signals: ClassVar[bool] = False
    row_type: ClassVar[type] = np.float32

    def __call__(self, signals: Inexact[Array, "*batch time"]) -> Inputs:
        return self.of_channels(as_channels(signals))

    @abc.abstractmethod
    def of_channels(self, x: Channels) -> Inputs:
        """The network's input for each row."""

    def for_training(self, key: PRNGKeyArray, signals: Inexact[Array, "batch time"]) -> Inputs:
        return self(signals)

    def logits(self, network: Callable[[Inputs], Logits], x: Channels) -> Logits:
        """The network's output for each row, or zeros for a constant row, which is no evidence. Traceable."""
        spread = (x.max(axis=2) - x.min(axis=2)).max(axis=1, keepdims=True)
        return jnp.where(spread > 0, network(self.of_channels(x)), 0)

    @jit_with_ffts(static_argnums=(0, 3))
    def blockwise(self, network: Partial, rows: Inexact[Array, "batch time"], block_samples: int) -> Logits:
        """`logits` as a loop over blocks of rows, which needs little more memory than the rows do. Traceable."""
        size = rows_in(block_samples, rows.shape[1])
        if len(rows) <= size:
            return self.logits(network, as_channels(rows))
        blocks = jnp.pad(rows, ((0, -len(rows) % size), (0, 0))).reshape(-1, size, rows.shape[1])
        outputs = jax.lax.map(lambda block: self.logits(network, as_channels(block)), blocks)
        return jax.lax.collapse(outputs, 0, 2)[: len(rows)]

    def run(self, network: Partial, rows: AnyRows, block_samples: int) -> Outputs:
        """`logits` for checked NumPy rows of one length, in compiled calls of one shape."""
        length, dtype = self.padded_length(len(rows[0])), np.result_type(rows[0], self.row_type)
        count = self.rows_per_call(len(rows), length, block_samples)

        def call(part: AnyRows) -> np.ndarray:
            return np.asarray(self.blockwise(network, zero_filled_block(part, (count, length), dtype), block_samples))

        return in_calls(call, rows, count)

    def run_each(self, network: Partial, signals: AnyRows, block_samples: int) -> Outputs:
        """`run` for signals of any lengths that `check` lets through."""
        return self.run(network, signals, block_samples)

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

    def rows_per_call(self, count: int, length: int, block_samples: int) -> int:
        """How many of `count` rows one compiled call takes. Each different answer costs a compilation."""
        return min(rows_in(max(block_samples, _CALL_SAMPLES), length), power_of_four(count))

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
        x = scaled_to_peak(x)  # First, so that no square overflows or vanishes.
        if self.centre and x.shape[-2] == 1:
            x = x - self.offset(x)
        scaled = look_up({"rms": scaled_to_rms, "peak": scaled_to_peak}, self.level, "level")
        return scaled(self.clean(x)).swapaxes(-1, -2)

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
        return robust_offset(x)

    def clean(self, x: Channels) -> Channels:
        return soft_limit(x, self.limit)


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

    A signal with too many symbols for one window has several. Training sees a random one, `of_channels` gives the
    middle one, and `logits` takes the mean over windows that cover the signal.
    """

    whole_signals: ClassVar[bool] = True
    row_type: ClassVar[type] = np.complex64

    def of_channels(self, x: Channels) -> Inputs:
        return _inputs(*jax.vmap(_located)(x), jnp.full(x.shape[0], 0.5))

    def for_training(self, key: PRNGKeyArray, signals: Inexact[Array, "batch time"]) -> Inputs:
        places = jax.random.uniform(key, (len(signals),), minval=-_END_WINDOW_ODDS, maxval=1 + _END_WINDOW_ODDS)
        inputs = _inputs(*jax.vmap(_located)(as_channels(signals)), jnp.clip(places, 0, 1))
        return jnp.nan_to_num(inputs, posinf=0, neginf=0)  # One degenerate row among millions must not end the run.

    def logits(self, network: Callable[[Inputs], Logits], x: Channels) -> Logits:
        """Windows of one signal share their errors, so their evidence is averaged, not added up."""
        signals, wholes = jax.vmap(_located)(x)
        counts = _window_count(signals)

        @jax.jit
        def share(index: Array) -> Logits:
            weights = (index < counts) / jnp.maximum(counts, 1)
            return network(_inputs(signals, wholes, _place(index, counts))) * weights[:, None]

        def add(total: Logits, index: Array) -> tuple[Logits, None]:
            return jax.lax.cond(index < counts.max(), lambda: total + share(index), lambda: total), None

        indices = jnp.arange(MOST_WINDOWS)
        return jax.lax.scan(add, jnp.zeros(jax.eval_shape(share, indices[0]).shape), indices)[0]

    def run_each(self, network: Partial, signals: AnyRows, block_samples: int) -> Outputs:
        """Cut each signal's windows, and pack those of several signals into calls of one shape.

        No signal then waits for the windows of a longer one, and the network is compiled once for all lengths.
        """
        share = math.ceil(len(signals) / core_count())
        return in_calls(functools.partial(_mean_outputs, network), signals, int(np.clip(share, *_THREAD_SIGNALS)))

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

    def rows_per_call(self, count: int, length: int, block_samples: int) -> int:
        """A power of 16, since these programs take seconds to compile."""
        return min(rows_in(block_samples, length), 16 ** (count.bit_length() // 3))

    def onnx_input(self) -> OnnxInput:
        return OnnxInput("views", "the views that model.preparation(x) gives", None)


def row_size(samples: int) -> int:
    """What `ViewPreparation` fills a row to: a power of four, so that all lengths share a few compilations."""
    return max(power_of_four(samples), SMALLEST_ROW)


def _located(x: Float[Array, "channel time"]) -> tuple[BasebandSignal, Features]:
    x = jnp.pad(scaled_to_peak(x), ((0, 2 - len(x)), (0, row_size(x.shape[1]) - x.shape[1])))
    signal = to_baseband(jax.lax.complex(x[0], x[1]))
    return signal, signal_features(signal)


def _window_count(signal: BasebandSignal) -> Int[Array, "*batch"]:
    """None for a constant row."""
    return jnp.clip(jnp.ceil(signal.windows - _UNCOVERED_WINDOWS), 1, MOST_WINDOWS).astype(int) * signal.varies


def _place(index: Array, count: Array) -> Array:
    """Windows are spread evenly, and a single one is in the middle."""
    return jnp.where(count > 1, jnp.minimum(index / jnp.maximum(count - 1, 1), 1), 0.5)


def _inputs(signals: BasebandSignal, wholes: Inputs, places: Float[Array, " batch"]) -> Inputs:
    return jax.vmap(network_input)(jax.vmap(window_at)(signals, places), wholes)


def _mean_outputs(network: Partial, signals: AnyRows) -> Outputs:
    rows = (zero_filled_block([signal], (1, row_size(len(signal))), np.complex64)[0] for signal in signals)
    windows, wholes, counts = jax.tree.map(lambda *parts: np.stack(parts), *map(_windows, rows))
    # A constant signal has no window, but it sends one of zeros, so that there is always a call to give the shape.
    owners, indices = np.nonzero(np.arange(MOST_WINDOWS) < np.maximum(counts, 1)[:, None])
    calls = np.resize(np.arange(len(owners)), (math.ceil(len(owners) / _CALL_WINDOWS), _CALL_WINDOWS))
    outputs = np.concatenate(
        [
            _window_outputs(network, Window(*(part[owners[at], indices[at]] for part in windows)), wholes[owners[at]])
            for at in calls
        ]
    )
    totals = np.add.reduceat(outputs[: len(owners)], np.flatnonzero(indices == 0))
    return np.where(counts[:, None] > 0, totals / np.maximum(counts, 1, dtype=np.float32)[:, None], 0)


@jit_with_ffts()
def _windows(row: Inexact[Array, " time"]) -> tuple[Window, Features, Int[Array, ""]]:
    """Room for `MOST_WINDOWS` windows, the features of the whole signal, and how many of the windows are filled."""
    signal, whole = _located(as_channels(row))
    count = _window_count(signal)
    window = jax.jit(lambda index: window_at(signal, _place(index, count)))
    empty = jax.tree.map(lambda part: jnp.zeros((MOST_WINDOWS, *part.shape), part.dtype), window.eval_shape(count))

    def fill(index: Array, windows: Window) -> Window:
        return jax.tree.map(lambda parts, part: parts.at[index].set(part), windows, window(index))

    return jax.lax.fori_loop(jnp.zeros_like(count), count, fill, empty), whole, count


@jit_with_ffts()
def _window_outputs(network: Partial, windows: Window, wholes: Inputs) -> Logits:
    return network(jax.vmap(network_input)(windows, wholes))


PREPARATIONS: dict[str, type[Preparation]] = {
    "rows": RowPreparation,
    "spikes": SpikePreparation,
    "wavelet": WaveletPreparation,
    "views": ViewPreparation,
}
