"""Starting from a trained model, with new classes."""

import jax
import numpy as np
from ml_collections import ConfigDict

from drsn_jax.errors import InputError
from drsn_jax.models.classifier import Classifier
from drsn_jax.models.network import Variables
from drsn_jax.models.preprocessing import RowFormat
from drsn_jax.models.store import describe_classifier


def with_architecture_of(model: Classifier, config: ConfigDict) -> ConfigDict:
    described = describe_classifier(model)
    del described["network"]["num_classes"]
    return ConfigDict(config.to_dict() | {part: described[part] for part in ("network", "preparation")}).lock()


def inherited_variables(model: Classifier, fresh: Variables, classes: tuple[str, ...], rows: RowFormat) -> Variables:
    """The model's weights, under a last layer for `classes`."""
    if model.is_complex != rows.is_complex:
        knows, given = ("complex", "real") if model.is_complex else ("real", "complex")
        raise InputError(f"The model to start from takes {knows} samples, and the data are {given}; choose another.")
    inherited = {"batch_stats": {}, **jax.device_get(model.with_classes(classes).variables)}
    if jax.tree.map(np.shape, inherited) != jax.tree.map(np.shape, fresh):
        raise InputError("The network's settings differ from those of the model to start from; leave them as they are.")
    return inherited
