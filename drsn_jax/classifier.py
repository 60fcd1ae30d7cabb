"""A network with its weights, class names and input preparation, used as one."""

import concurrent.futures
from typing import Any

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact

from drsn_jax.errors import InputError
from drsn_jax.models.network import Inspection, Network, Variables
from drsn_jax.preparation import Preparation
from drsn_jax.rows import Rows, as_rows
from drsn_jax.signals.family import Family

UNKNOWN = "unknown"

# The network sees about this many samples at once, which keeps its activations in a CPU's cache.
_BLOCK_SAMPLES = 2**16
_BLOCKS_PER_CALL = 16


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

    network: Network = _static()
    variables: Variables
    classes: tuple[str, ...] = _static()
    preparation: Preparation = _static()
    length: int = _static()
    is_complex: bool = _static(default=False)
    sample_rate_hz: float | None = _static(default=None)
    family: Family | None = _static(default=None)
    noises: tuple[str, ...] = _static(default=())
    temperature: float = 1.0

    def inspect(self, signals: Inexact[Array, "batch time"]) -> Inspection:
        """Logits, pooled features and thresholds. Traceable, and differentiable in both modes."""
        seen: Any = self.network.apply(self.variables, self.preparation(signals), method="inspect")
        return seen._replace(logits=seen.logits / self.temperature)

    def logits(self, signals: Inexact[Array, "batch time"]) -> Float[Array, "batch classes"]:
        """Traceable, and in blocks, so that a large batch needs little more memory than its signals."""
        block = self._block_rows
        if len(signals) <= block:
            return self.inspect(signals).logits
        blocks = jnp.pad(signals, ((0, -len(signals) % block), (0, 0))).reshape(-1, block, signals.shape[1])
        return jax.lax.map(lambda rows: self.inspect(rows).logits, blocks).reshape(-1, len(self.classes))[
            : len(signals)
        ]

    def predict(self, signals: Any) -> Float[np.ndarray, "batch classes"]:
        """Class probabilities for rows of samples, at any scale. A constant row gets equal probabilities."""
        rows = self.checked(as_rows(signals))
        size = min(self._block_rows * _BLOCKS_PER_CALL, _bucket(len(rows)))

        def part(start: int) -> np.ndarray:
            return np.asarray(_probabilities(self, _filled(rows[start : start + size], size)))

        if len(rows) <= size:
            return part(0)[: len(rows)]
        # One call leaves a second core idle.
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            return np.concatenate(list(pool.map(part, range(0, len(rows), size))))[: len(rows)]

    def labels(self, probabilities: Float[np.ndarray, "batch classes"]) -> list[str]:
        """The most probable class of each row, or `unknown` where none stands out at all."""
        return [UNKNOWN if len(row) > 1 and np.ptp(row) == 0 else self.classes[row.argmax()] for row in probabilities]

    def checked(self, rows: Rows) -> Rows:
        """Return `rows` if they are of the kind that this model knows."""
        if rows.shape[1] != self.length:
            rate = f" at {self.sample_rate_hz:g} Hz" if self.sample_rate_hz else ""
            remedy = "transpose them" if len(rows) == self.length else "cut, zero-fill or resample them"
            raise InputError(f"This model takes rows of {self.length} samples{rate}, not {rows.shape[1]}; {remedy}.")
        if np.iscomplexobj(rows) != self.is_complex:
            wanted, given = ("complex", "real") if self.is_complex else ("real", "complex")
            raise InputError(f"This model takes {wanted} samples, and these are {given}; choose another model.")
        return rows

    @property
    def _block_rows(self) -> int:
        return 1 << (max(_BLOCK_SAMPLES // self.length, 16).bit_length() - 1)


@jax.jit
def _probabilities(model: Classifier, rows: Inexact[Array, "batch time"]) -> Float[Array, "batch classes"]:
    constant = jnp.all(rows == rows[:, :1], axis=1, keepdims=True)
    return jax.nn.softmax(jnp.where(constant, 0, model.logits(rows)))


def _bucket(count: int) -> int:
    """The next power of four, so that batches of many sizes share a few compilations."""
    return 4 ** -(-max(count - 1, 0).bit_length() // 2)


def _filled(rows: Rows, size: int) -> Rows:
    return rows if len(rows) == size else np.pad(rows, ((0, size - len(rows)), (0, 0)))
