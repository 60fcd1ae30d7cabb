"""What a model keeps of its training signals, so that a class can be added later without forgetting the others."""

import dataclasses
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import flax.traverse_util
import numpy as np
from jaxtyping import Float, Int

from drsn_jax.models.network import Variables


class LabelledFeatures(NamedTuple):
    """The inputs of a network's last layer, with their classes."""

    features: Float[np.ndarray, "row features"]
    labels: Int[np.ndarray, " row"]

    @classmethod
    def joined(cls, parts: Sequence["LabelledFeatures"]) -> "LabelledFeatures":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> "LabelledFeatures":
        return LabelledFeatures(self.features[rows], self.labels[rows])


@dataclasses.dataclass(frozen=True)
class Memory:
    """Features are valid only for the weights that computed them, whose `checksum` they carry.

    All memories compare equal. Inference does not read them, so `jit` must not compile anew for each.
    """

    rows: LabelledFeatures = dataclasses.field(compare=False)
    checksum: int = dataclasses.field(compare=False)


def body_checksum(variables: Variables) -> int:
    """Of all the weights and statistics before the last layer."""
    checksum = 0
    for path, values in sorted(flax.traverse_util.flatten_dict(variables).items()):
        if path[1] != "head":
            checksum = zlib.crc32(np.ascontiguousarray(values).data, checksum)
    return checksum
