"""A network with its weights, class names and input preparation, used as one."""

import collections
import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact

from drsn_jax._runtime.fft_jit import jit_with_ffts
from drsn_jax._runtime.threads import map_in_threads, with_jax_settings
from drsn_jax.errors import InputError, look_up
from drsn_jax.io.rows import Rows, as_rows
from drsn_jax.models.memory import LabelledFeatures, Memory, body_checksum
from drsn_jax.models.network import Inputs, Inspection, Network, Variables, count_values
from drsn_jax.models.preprocessing import Channels, Preparation, RowFormat, as_channels, rows_in
from drsn_jax.signals.family import Family
from drsn_jax.signals.taxonomy import UNKNOWN

AnyRows = TypeVar("AnyRows", np.ndarray, Array)
_Compiled = Callable[["Classifier", Rows], Array]

# How many samples the network sees at once. On a CPU they stay in the cache, yet repay fetching the weights.
_CPU_BLOCK_SAMPLES = (2**14, 2**16)
_ACCELERATOR_BLOCK_SAMPLES = 2**22
_CERTAIN_LOGIT = np.float32(30)


def _static(**default: Any) -> Any:
    return flax.struct.field(pytree_node=False, **default)


class Classifier(flax.struct.PyTreeNode):
    """A trained model. It is a pytree, so it can be an argument of a jitted function.

    Attributes:
        classes: Names, in the order of the probabilities.
        length, is_complex: The rows that it was trained on.
        sample_rate_hz: The rate that it is tied to, if any.
        family, noises: The signals that it was trained on, if any were generated.
        temperature: Divides the logits, to calibrate confidence.
        memory: The features of some signals of each class, which adding a class needs.
    """

    variables: Variables
    network: Network = _static()
    classes: tuple[str, ...] = _static()
    preparation: Preparation = _static()
    length: int = _static()
    is_complex: bool = _static(default=False)
    sample_rate_hz: float | None = _static(default=None)
    family: Family | None = _static(default=None)
    noises: tuple[str, ...] = _static(default=())
    temperature: float = 1.0
    memory: Memory | None = _static(default=None)

    def __post_init__(self) -> None:
        for name in ("temperature", "sample_rate_hz"):
            value = getattr(self, name)
            if isinstance(value, int | float | np.floating) and not 0 < value < math.inf:  # A traced one passes.
                raise InputError(f"A model's {name} must be above zero, not {value}.")

    @property
    def row_length(self) -> int | None:
        """The length that rows must have. None if the model takes whole signals of any length, rate and kind."""
        return None if self.preparation.whole_signals else self.length

    @property
    def head(self) -> dict[str, np.ndarray]:
        """The last layer's `kernel` and `bias`. For a network that has none, those that change nothing."""
        count = len(self.classes)
        identity = {"kernel": np.eye(count, dtype=np.float32), "bias": np.zeros(count, np.float32)}
        return {name: np.array(weights) for name, weights in self.variables["params"].get("head", identity).items()}

    @functools.cached_property
    def remembered(self) -> LabelledFeatures:
        """The rows in `memory`; none if the weights have changed since they were computed."""
        if self.memory and self.memory.checksum == body_checksum(self.variables):
            return self.memory.rows
        return LabelledFeatures(np.empty((0, len(self.head["kernel"])), np.float32), np.empty(0, int))

    def remembering(self, rows: LabelledFeatures) -> "Classifier":
        """The model with `rows` added to its memory."""
        rows = LabelledFeatures.joined([self.remembered, rows])
        return self.replace(memory=Memory(rows, body_checksum(self.variables)))

    def inspect(self, signals: Inexact[Array, "batch time"]) -> Inspection:
        """Logits, pooled features and thresholds, of the middle window if there are several. Traceable."""
        return self.inspect_prepared(self.preparation(signals))

    def inspect_prepared(self, inputs: Inputs) -> Inspection:
        with jax.default_matmul_precision("float32"):  # By default a GPU would round the operands to ten bits.
            seen: Any = self.network.apply(self.variables, inputs, method="inspect")
        return seen._replace(logits=seen.logits / self.temperature)

    def logits(self, signals: Inexact[Array, "batch time"]) -> Float[Array, "batch classes"]:
        """Traceable and differentiable. It works in blocks, so a batch needs little more memory than its signals."""
        return self._in_blocks(lambda rows: self._logits_of_channels(as_channels(rows)), self.checked(signals))

    def probabilities_of_channels(self, x: Channels) -> Float[Array, "batch classes"]:
        """The whole model in real numbers, as it is exported."""
        spread = (x.max(axis=2) - x.min(axis=2)).max(axis=1, keepdims=True)
        logits = self._logits_of_channels(x)
        has_evidence = (spread > 0) & (jnp.abs(logits).max(axis=1, keepdims=True) != 0)
        return jax.nn.softmax(jnp.where(has_evidence, logits, _CERTAIN_LOGIT * (np.array(self.classes) == UNKNOWN)))

    def predict(self, signals: Any) -> Float[np.ndarray, "batch classes"]:
        """Class probabilities for rows of samples, at any scale.

        A constant row is `unknown` or, if the model has no such class, gets equal probabilities.
        """
        if isinstance(signals, jax.core.Tracer):
            return _probabilities(self, self.checked(jnp.asarray(signals)))
        rows = self.checked(as_rows(signals))
        return self._in_calls(_probabilities, rows, rows.shape[1])

    def predict_each(self, signals: Sequence[np.ndarray] | Rows) -> Float[np.ndarray, "batch classes"]:
        """`predict` for a list of signals. Their lengths may differ if `row_length` is None."""
        return self._for_each(_probabilities, signals, len(self.classes))

    def features_each(self, signals: Sequence[np.ndarray] | Rows) -> Float[np.ndarray, "batch features"]:
        """What the last layer gets for each signal: its pooled features, averaged over its windows."""
        return self._for_each(_features, signals, len(self.head["kernel"]))

    def with_head(self, **weights: np.ndarray | Array) -> "Classifier":
        """The model with another `kernel` or `bias` in its last layer."""
        head = {**self.head, **weights}
        variables = {**self.variables, "params": {**self.variables["params"], "head": head}}
        return self.replace(variables=variables, network=self.network.with_head(len(head["bias"])))

    def with_classes(self, classes: Sequence[str]) -> "Classifier":
        """The same model under a last layer for `classes`. One that it knew keeps its weights; a new one gets zeros."""
        columns = np.array([[known == name for name in classes] for known in self.classes], np.float32)
        head = {name: weights @ columns for name, weights in self.head.items()}
        memory = self.memory
        if memory:
            rows = memory.rows.take(columns.any(axis=1)[memory.rows.labels])
            memory = Memory(rows._replace(labels=columns.argmax(axis=1)[rows.labels]), memory.checksum)
        return self.with_head(**head).replace(classes=tuple(classes), memory=memory)

    def favouring(self, name: str, log_odds: float) -> "Classifier":
        """The model with the odds of one class multiplied by `exp(log_odds)`, as if that class were more common."""
        look_up(dict.fromkeys(self.classes), name, "class")
        rise = np.float32(log_odds * self.temperature) * (np.array(self.classes) == name)
        return self.with_head(bias=self.head["bias"] + rise)

    def narrowed(self, classes: Sequence[str] | None) -> "Classifier":
        """The model choosing among some of its classes only. Their names may be in any letter case."""
        if not classes:
            return self
        classes = classes.split(",") if isinstance(classes, str) else classes
        family: Any = self.family
        known = {name.casefold(): name for name in self.classes}
        chosen = tuple(dict.fromkeys(look_up(known, name.casefold(), "class") for name in classes))
        generated = tuple(name for name in chosen if family and name in family.classes)
        family = dataclasses.replace(family, classes=generated) if generated else None
        return self.with_classes(chosen).replace(family=family)

    def checked(self, rows: AnyRows) -> AnyRows:
        """Return `rows` if they are of the kind that this model knows."""
        if rows.ndim != 2:
            raise InputError(f"This takes signals as [batch, time], not {list(rows.shape)}; reshape them.")
        model = RowFormat(self.length, self.is_complex, self.sample_rate_hz)
        self.preparation.check(model, len(rows), RowFormat(rows.shape[1], np.iscomplexobj(rows)))
        return rows

    def check_rate(self, sample_rate_hz: float | None, source: object) -> None:
        """Refuse the rows of `source` if their rate is known, and is not the one that this model is tied to."""
        if sample_rate_hz and not math.isclose(sample_rate_hz, self.sample_rate_hz or sample_rate_hz, rel_tol=1e-3):
            raise InputError(
                f"This model is tied to a rate of {self.sample_rate_hz:,.10g} Hz, "
                f"and {source} has {sample_rate_hz:,.10g} Hz; resample its rows, or choose another model."
            )

    def _for_each(self, function: _Compiled, signals: Sequence[np.ndarray] | Rows, width: int) -> np.ndarray:
        """Signals that are zero-filled to one length share their calls."""
        if any(np.ndim(signal) != 1 for signal in signals):
            raise InputError("predict_each takes a list of signals, each with one axis; give an array to predict.")
        by_length: dict[int, dict[int, np.ndarray]] = collections.defaultdict(dict)
        for number, signal in enumerate(signals):
            (row,) = self.checked(as_rows(signal, first_row=number))
            by_length[self.preparation.padded_length(len(row))][number] = row
        results = np.empty((len(signals), width), np.float32)
        for length, rows in by_length.items():
            results[list(rows)] = self._in_calls(function, list(rows.values()), length)
        return results

    def _in_calls(self, function: _Compiled, rows: Sequence[np.ndarray] | Rows, longest: int) -> np.ndarray:
        """In compiled calls of one shape, side by side on the cores."""
        length = self.preparation.padded_length(longest)
        count = self.preparation.rows_per_call(len(rows), length, self._block_rows(length))

        def part(start: int) -> np.ndarray:
            block = np.zeros((count, length), np.complex64 if self.is_complex else np.float32)
            return np.asarray(function(self, _filled(block, rows[start : start + count])))

        if len(rows) <= count:
            return part(0)[: len(rows)]
        return np.concatenate(list(map_in_threads(with_jax_settings(part), range(0, len(rows), count))))[: len(rows)]

    def _logits_of_channels(self, x: Channels) -> Float[Array, "batch classes"]:
        return self.preparation.logits(lambda inputs: _logits_of_prepared(self, inputs), x)

    def _in_blocks(self, function: Callable[[Array], Array], rows: Inexact[Array, "batch time"]) -> Array:
        size = self._block_rows(rows.shape[1])
        if len(rows) <= size:
            return function(rows)
        blocks = jnp.pad(rows, ((0, -len(rows) % size), (0, 0))).reshape(-1, size, rows.shape[1])
        return jax.lax.collapse(jax.lax.map(function, blocks), 0, 2)[: len(rows)]

    def _block_rows(self, length: int) -> int:
        if jax.default_backend() != "cpu":
            return rows_in(_ACCELERATOR_BLOCK_SAMPLES, length)
        return rows_in(self._cpu_block_samples, length)

    @functools.cached_property
    def _cpu_block_samples(self) -> int:
        return int(np.clip(count_values(self.variables), *_CPU_BLOCK_SAMPLES))


@jax.jit
def _logits_of_prepared(model: Classifier, inputs: Inputs) -> Float[Array, "batch classes"]:
    """Under a `jit` of its own, the network is traced once for rows of every size."""
    return model.inspect_prepared(inputs).logits


@jit_with_ffts()
def _probabilities(model: Classifier, rows: Inexact[Array, "batch time"]) -> Float[Array, "batch classes"]:
    return model._in_blocks(lambda block: model.probabilities_of_channels(as_channels(block)), rows)


@jit_with_ffts()
def _features(model: Classifier, rows: Inexact[Array, "batch time"]) -> Float[Array, "batch features"]:
    def of_block(block: Array) -> Array:
        return model.preparation.logits(lambda inputs: model.inspect_prepared(inputs).features, as_channels(block))

    return model._in_blocks(of_block, rows)


def _filled(block: Rows, rows: Sequence[np.ndarray] | Rows) -> Rows:
    """Copy `rows` into the top left of `block`."""
    if isinstance(rows, np.ndarray):
        block[: len(rows), : rows.shape[1]] = rows
    else:
        for target, row in zip(block, rows, strict=False):
            target[: len(row)] = row
    return block
