"""Adding a user's classes to a trained model, from as few as three examples of each.

The network stays frozen. Only the new classes' weights in its last layer are solved for, against the features that it
remembers of the old classes, so the odds among the old classes do not change.
"""

import dataclasses
import math
from collections.abc import Iterator

import jax
import numpy as np
import scipy.special
from ml_collections import ConfigDict

from drsn_jax.datasets.augmentation import with_random_channel
from drsn_jax.datasets.from_files import numpy_rng, read_and_split, with_row_length
from drsn_jax.datasets.labelled import FileSettings, LabelledSignals, RowNumbers
from drsn_jax.errors import InputError
from drsn_jax.evaluation.answers import Answers
from drsn_jax.experiment.finish import replay_counts, save_results
from drsn_jax.experiment.plan import check_limits, refuse_odds_without_unknown
from drsn_jax.experiment.replay import forgotten_classes, is_held_out, with_recalled_classes
from drsn_jax.experiment.run_folder import RunFolder
from drsn_jax.io.arrays import ArrayFile
from drsn_jax.models.baseband import SHORTEST_SIGNAL
from drsn_jax.models.classifier import Classifier
from drsn_jax.models.memory import LabelledFeatures
from drsn_jax.models.store import load_classifier
from drsn_jax.signals.taxonomy import UNKNOWN
from drsn_jax.training.last_layer import head_logits, with_fitted_head

ROWS_PER_CLASS = 200  # A class with fewer examples is augmented up to this many.
MOST_EXAMPLES = 1000  # The most examples of a class that are learned from, and that are tested on.

_SAMPLES_PER_CLASS = 2**23  # Long examples get fewer augmented copies.


def teach(config: ConfigDict, folder: RunFolder, arrays: ArrayFile | None, *, report: bool) -> None:
    """Write a run whose model has the classes of `config.start_from`, and those of `config.files`.

    The test scores are those of a fit that the validation and test rows were left out of. Examples are scarce, so
    the saved model is then fitted on them all, unless the user fixed the split.
    """
    check_limits(config)
    origin = load_classifier(config.start_from)
    _refuse_forgetful(origin)
    refuse_odds_without_unknown(config, origin.classes)
    data_key, augment_key, replay_key = jax.random.split(jax.random.key(config.seed), 3)
    settings = with_row_length(FileSettings(**config.files.to_dict()), origin.row_length)
    data, split = read_and_split(data_key, settings, whole=not origin.row_length, arrays=arrays)
    origin.checked(data.read(0, 1))
    origin.check_rate(data.sample_rate_hz, config.files.path)
    known = {name.casefold(): name for name in origin.classes}
    names = [known.get(name.casefold(), name) for name in data.classes]
    classes = list(dict.fromkeys([*origin.classes, *names]))
    taught = [classes.index(name) for name in names]
    data = dataclasses.replace(data, classes=tuple(classes), labels=np.array(taught)[data.labels])
    is_fixed = data.parts is not None
    held_out = split.test if is_fixed else np.union1d(split.validation, split.test)
    parts = np.setdiff1d(np.arange(len(data.labels)), held_out), held_out
    train_rows, test_rows = (rows[data.take(rows).at_most(MOST_EXAMPLES)] for rows in parts)

    with folder.claimed(config):
        folder.record_split(data, split)
        origin = with_recalled_classes(replay_key, origin)
        model, checks = origin.with_classes(classes), is_held_out(len(origin.remembered.labels))
        kept = origin.remembered.take(~checks)
        test_signals = list(_signals(origin, data, test_rows))
        training, testing = (
            _augmented_features(key, origin, data, rows, config.files.augment)
            for key, rows in zip(jax.random.split(augment_key), (train_rows, test_rows), strict=True)
        )
        everything = training if is_fixed else LabelledFeatures.joined([training, testing])
        trial, model = (with_fitted_head(model, examples, kept, taught) for examples in (training, everything))
        if config.unknown_log_odds:
            trial, model = (each.favouring(UNKNOWN, config.unknown_log_odds) for each in (trial, model))
        probabilities = scipy.special.softmax(head_logits(trial, origin.features_each(test_signals)), axis=1)
        test = Answers(probabilities, data.labels[test_rows], data.snr_db[test_rows])
        metrics = {"replay": replay_counts(model, origin.remembered.take(checks), origin)}
        examples = dict(zip([model.classes[label] for label in test.labels], test_signals, strict=True))
        model = model.remembering(everything)
        save_results(config, folder, model, test, metrics, examples if report else None, data.sample_rate_hz)()


def _refuse_forgetful(model: Classifier) -> None:
    """A class can be kept only if the model's generator draws it, or the model remembers examples of it."""
    for name in forgotten_classes(model):
        if not (model.family and name in model.family.classes):
            raise InputError(
                f"The model holds no examples of its class {name!r}, so `add` could not keep it; "
                "train that model again with this version, or train on all the classes together."
            )


def _signals(model: Classifier, data: LabelledSignals, rows: RowNumbers) -> Iterator[np.ndarray]:
    """The rows' signals, without their zero fill if the model takes any length."""
    for row in rows:
        (signal,) = data.read(row, row + 1)
        yield signal[: model.row_length or max(len(np.trim_zeros(signal, "b")), SHORTEST_SIGNAL)]


def _augmented_features(
    key: jax.Array, model: Classifier, data: LabelledSignals, rows: RowNumbers, augment: bool
) -> LabelledFeatures:
    """The features of each row and, in a class with few rows, of several augmented copies of each."""
    rng, shortest, parts = numpy_rng(key), model.row_length or SHORTEST_SIGNAL, []
    for label in np.unique(data.labels[rows]):
        signals = list(_signals(model, data, rows[data.labels[rows] == label]))
        wanted = min(ROWS_PER_CLASS / np.sum(data.labels == label), _SAMPLES_PER_CLASS / sum(map(len, signals)))
        originals = signals * (math.ceil(wanted) - 1) * augment
        signals += [with_random_channel(rng, x, (shortest, model.preparation.padded_length(len(x)))) for x in originals]
        parts.append(LabelledFeatures(model.features_each(signals), np.full(len(signals), label)))
    return LabelledFeatures.joined(parts)
