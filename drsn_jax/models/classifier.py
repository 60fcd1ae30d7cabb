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
from drsn_jax.models.network import Inputs, Inspection, Network, Variables, count_values
from drsn_jax.models.preprocessing import Channels, Preparation, RowFormat, as_channels, rows_in
from drsn_jax.signals.family import Family
from drsn_jax.signals.taxonomy import UNKNOWN

AnyRows = TypeVar("AnyRows", np.ndarray, Array)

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
        family, noises: The signals that it was trained on, if they were generated.
        temperature: Divides the logits, to calibrate confidence.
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

    def __post_init__(self) -> None:
        for name in ("temperature", "sample_rate_hz"):
            value = getattr(self, name)
            if isinstance(value, int | float | np.floating) and not 0 < value < math.inf:  # A traced one passes.
                raise InputError(f"A model's {name} must be above zero, not {value}.")

    @property
    def row_length(self) -> int | None:
        """The length that rows must have. None if the model takes whole signals of any length, rate and kind."""
        return None if self.preparation.whole_signals else self.length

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
        return self._predict_rows(rows, rows.shape[1])

    def predict_each(self, signals: Sequence[np.ndarray] | Rows) -> Float[np.ndarray, "batch classes"]:
        """`predict` for a list of signals. Their lengths may differ if `row_length` is None."""
        if any(np.ndim(signal) != 1 for signal in signals):
            raise InputError("predict_each takes a list of signals, each with one axis; give an array to predict.")
        by_length: dict[int, dict[int, np.ndarray]] = collections.defaultdict(dict)
        for number, signal in enumerate(signals):
            (row,) = self.checked(as_rows(signal, first_row=number))
            by_length[self.preparation.padded_length(len(row))][number] = row
        probabilities = np.empty((len(signals), len(self.classes)), np.float32)
        for length, rows in by_length.items():
            probabilities[list(rows)] = self._predict_rows(list(rows.values()), length)
        return probabilities

    def with_classes(self, classes: Sequence[str]) -> "Classifier":
        """The same model under a last layer for `classes`. One that it knew keeps its weights; a new one gets zeros."""
        columns = np.array([[known == name for name in classes] for known in self.classes], np.float32)
        head = {name: np.asarray(weights) @ columns for name, weights in self.variables["params"]["head"].items()}
        variables = {**self.variables, "params": {**self.variables["params"], "head": head}}
        network = self.network.clone(num_classes=len(classes))
        return self.replace(network=network, variables=variables, classes=tuple(classes))

    def favouring(self, name: str, log_odds: float) -> "Classifier":
        """The model with the odds of one class multiplied by `exp(log_odds)`, as if that class were more common."""
        look_up(dict.fromkeys(self.classes), name, "class")
        head = self.variables["params"]["head"]
        bias = head["bias"] + np.float32(log_odds * self.temperature) * (np.array(self.classes) == name)
        params = {**self.variables["params"], "head": {**head, "bias": bias}}
        return self.replace(variables={**self.variables, "params": params})

    def narrowed(self, classes: Sequence[str] | None) -> "Classifier":
        """The model choosing among some of its classes only. Their names may be in any letter case."""
        if not classes:
            return self
        classes = classes.split(",") if isinstance(classes, str) else classes
        family: Any = self.family
        known = {name.casefold(): name for name in self.classes}
        chosen = tuple(dict.fromkeys(look_up(known, name.casefold(), "class") for name in classes))
        return self.with_classes(chosen).replace(family=family and dataclasses.replace(family, classes=chosen))

    def checked(self, rows: AnyRows) -> AnyRows:
        """Return `rows` if they are of the kind that this model knows."""
        if rows.ndim != 2:
            raise InputError(f"This takes signals as [batch, time], not {list(rows.shape)}; reshape them.")
        model = RowFormat(self.length, self.is_complex, self.sample_rate_hz)
        self.preparation.check(model, len(rows), RowFormat(rows.shape[1], np.iscomplexobj(rows)))
        return rows

    def _predict_rows(self, rows: Sequence[np.ndarray] | Rows, longest: int) -> Float[np.ndarray, "batch classes"]:
        """In compiled calls of one shape, side by side on the cores."""
        length = self.preparation.padded_length(longest)
        count = self.preparation.rows_per_call(len(rows), length, self._block_rows(length))

        def part(start: int) -> np.ndarray:
            block = np.zeros((count, length), np.complex64 if self.is_complex else np.float32)
            return np.asarray(_probabilities(self, _filled(block, rows[start : start + count])))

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
        return jax.lax.map(function, blocks).reshape(-1, len(self.classes))[: len(rows)]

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


def _filled(block: Rows, rows: Sequence[np.ndarray] | Rows) -> Rows:
    """Copy `rows` into the top left of `block`."""
    if isinstance(rows, np.ndarray):
        block[: len(rows), : rows.shape[1]] = rows
    else:
        for target, row in zip(block, rows, strict=False):
            target[: len(row)] = row
    return block
