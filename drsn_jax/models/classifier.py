"""A network with its weights, class names and input preparation, used as one."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Float, Inexact

from drsn_jax.dsp.power import Channels
from drsn_jax.errors import InputError, look_up
from drsn_jax.io.rows import Rows, as_rows
from drsn_jax.models.memory import LabelledFeatures, Memory, body_checksum
from drsn_jax.models.network import Inputs, Inspection, Network, Variables, count_values
from drsn_jax.models.preprocessing import Preparation, RowFormat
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
        return self.preparation.blockwise(
            Partial(_logits_of_prepared, self), self.checked(signals), self._block_samples
        )

    def probabilities_of_channels(self, x: Channels) -> Float[Array, "batch classes"]:
        """The whole model in real numbers, as it is exported."""
        return self._softmax(self.preparation.logits(Partial(_logits_of_prepared, self), x))

    def predict(self, signals: Any) -> Float[np.ndarray, "batch classes"]:
        """Class probabilities for rows of samples, at any scale.

        A constant row is `unknown` or, if the model has no such class, gets equal probabilities.
        """
        if isinstance(signals, jax.core.Tracer):
            return self._softmax(self.logits(jnp.asarray(signals)))
        rows = self.checked(as_rows(signals))
        if not len(rows):
            return self.predict_each([])
        return self._softmax(self.preparation.run(Partial(_logits_of_prepared, self), rows, self._block_samples))

    def predict_each(self, signals: Sequence[np.ndarray] | Rows) -> Float[np.ndarray, "batch classes"]:
        """`predict` for a list of signals. Their lengths may differ if `row_length` is None."""
        return self._softmax(self._for_each(_logits_of_prepared, signals, len(self.classes)))

    def features_each(self, signals: Sequence[np.ndarray] | Rows) -> Float[np.ndarray, "batch features"]:
        """What the last layer gets for each signal: its pooled features, averaged over its windows."""
        return self._for_each(_features_of_prepared, signals, len(self.head["kernel"]))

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
            rows = memory.rows.take(columns[memory.rows.labels].sum(axis=1) > 0)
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

    def _for_each(self, function: Callable[..., Array], signals: Sequence[np.ndarray] | Rows, width: int) -> np.ndarray:
        """`function(self, inputs)` of each signal once prepared, which is `width` numbers."""
        if any(np.ndim(signal) != 1 for signal in signals):
            raise InputError("predict_each takes a list of signals, each with one axis; give an array to predict.")
        rows = [self.checked(as_rows(signal, first_row=number))[0] for number, signal in enumerate(signals)]
        if not rows:
            return np.empty((0, width), np.float32)
        return self.preparation.run_each(Partial(function, self), rows, self._block_samples)

    def _softmax(self, logits: Any) -> Any:
        """In NumPy or in JAX, as `logits` are. A row of zeros is no evidence, and so `unknown`."""
        xp = logits.__array_namespace__()
        has_evidence = xp.abs(logits).max(axis=1, keepdims=True) != 0
        logits = xp.where(has_evidence, logits, _CERTAIN_LOGIT * (np.array(self.classes) == UNKNOWN))
        odds = xp.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    @functools.cached_property
    def _block_samples(self) -> int:
        if jax.default_backend() != "cpu":
            return _ACCELERATOR_BLOCK_SAMPLES
        return int(np.clip(count_values(self.variables), *_CPU_BLOCK_SAMPLES))


@jax.jit
def _logits_of_prepared(model: Classifier, inputs: Inputs) -> Float[Array, "batch classes"]:
    """Under a `jit` of its own, the network is traced once for rows of every size."""
    return model.inspect_prepared(inputs).logits


def _features_of_prepared(model: Classifier, inputs: Inputs) -> Float[Array, "batch features"]:
    return model.inspect_prepared(inputs).features
