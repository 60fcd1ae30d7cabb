"""Starting from a trained model, with new classes."""

import dataclasses

import jax
import numpy as np
from ml_collections import ConfigDict

from drsn_jax.datasets.dataset import Dataset
from drsn_jax.errors import InputError
from drsn_jax.experiment.replay import ReplayFeed, features_of_some
from drsn_jax.models.classifier import Classifier
from drsn_jax.models.network import Variables
from drsn_jax.models.preprocessing import RowFormat
from drsn_jax.models.store import describe_classifier
from drsn_jax.signals.taxonomy import UNKNOWN
from drsn_jax.training.batching import Feed
from drsn_jax.training.last_layer import with_fitted_head

_HEAD_ROWS_PER_CLASS = 128


def with_architecture_of(model: Classifier, config: ConfigDict) -> ConfigDict:
    described = describe_classifier(model.with_head())
    del described["network"]["num_classes"]
    return ConfigDict(config.to_dict() | {part: described[part] for part in ("network", "preparation")}).lock()


def with_unknown(dataset: Dataset) -> Dataset:
    """The data set with a class `unknown`, which is empty unless the user has one too."""
    classes = [UNKNOWN if name.casefold() == UNKNOWN else name for name in dataset.classes]
    return dataclasses.replace(dataset, classes=tuple(dict.fromkeys([*classes, UNKNOWN])))


def with_solved_head(model: Classifier, feed: Feed) -> Classifier:
    """With replay, solve for the last layer on the frozen network and the feed's training rows.

    Before fine-tuning, that makes `unknown` right from the first step. After it, the layer catches up with batch
    normalisation's statistics, which the user's classes have moved.
    """
    if not isinstance(feed, ReplayFeed):
        return model
    own = features_of_some(model, feed.dataset, _HEAD_ROWS_PER_CLASS)
    return with_fitted_head(model, own, feed.features(model, held_out=False), range(len(model.classes)))


def inherited_variables(model: Classifier, fresh: Variables, feed: Feed, rows: RowFormat) -> Variables:
    """The model's weights, under a last layer for the feed's classes."""
    if model.is_complex != rows.is_complex:
        knows, given = ("complex", "real") if model.is_complex else ("real", "complex")
        raise InputError(f"The model to start from takes {knows} samples, and the data are {given}; choose another.")
    start = with_solved_head(model.with_classes(feed.dataset.classes).replace(temperature=1.0), feed)
    inherited = {"batch_stats": {}, **jax.device_get(start.variables)}
    if jax.tree.map(np.shape, inherited) != jax.tree.map(np.shape, fresh):
        raise InputError("The network's settings differ from those of the model to start from; leave them as they are.")
    return inherited
