"""Adding a user's classes to a trained model, from as few as three examples of each.

The network stays frozen. Only the new classes' weights in its last layer are solved for, against the features that it
remembers of the old classes, so the odds among the old classes do not change.
"""

import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
import scipy.special
from ml_collections import ConfigDict

from drsn_jax.datasets.augmentation import augmented, recorded_anew
from drsn_jax.datasets.from_files import holds_recordings, numpy_rng, read_and_split
from drsn_jax.datasets.labelled import FileSettings, LabelledSignals
from drsn_jax.datasets.splitting import RowNumbers
from drsn_jax.errors import InputError
from drsn_jax.evaluation.answers import Answers
from drsn_jax.experiment.finish import replay_counts, save_results
from drsn_jax.experiment.plan import check_limits, refuse_odds_without_unknown
from drsn_jax.experiment.replay import evenly_spaced, forgotten_classes, is_held_out, with_recalled_classes
from drsn_jax.experiment.run_folder import RunFolder
from drsn_jax.models.baseband import SHORTEST_SIGNAL
from drsn_jax.models.classifier import Classifier
from drsn_jax.models.memory import LabelledFeatures
from drsn_jax.models.store import load_classifier
from drsn_jax.signals.taxonomy import UNKNOWN
from drsn_jax.training.last_layer import head_logits, with_fitted_head

ROWS_PER_CLASS = 200  # A class with fewer examples is augmented up to this many.
MOST_EXAMPLES = 1000  # Of a class are learned from, and as many are tested on.

_SAMPLES_PER_CLASS = 2**23  # Long examples get fewer augmented copies.


def teach(config: ConfigDict, folder: RunFolder, *, report: bool) -> None:
    """Write a run whose model has the classes of `config.start_from`, and those of `config.files`.

    The test scores are those of a fit that the validation and test rows were left out of. Examples are scarce, so
    the saved model is then fitted on them all.
    """
    check_limits(config)
    origin = load_classifier(config.start_from)
    _refuse_forgetful(origin)
    refuse_odds_without_unknown(config, origin.classes)
    data_key, augment_key, replay_key = jax.random.split(jax.random.key(config.seed), 3)
    data, (train_rows, *held_out) = read_and_split(
        data_key, _file_settings(config, origin), whole=not origin.row_length
    )
    origin.checked(data.read(0, 1))
    origin.check_rate(data.sample_rate_hz, config.files.path)
    known = {name.casefold(): name for name in origin.classes}
    names = [known.get(name.casefold(), name) for name in data.classes]
    classes = list(dict.fromkeys([*origin.classes, *names]))
    taught = [classes.index(name) for name in names]
    data = dataclasses.replace(data, labels=np.array(taught)[data.labels])
    train_rows, test_rows = (_at_most(data, rows) for rows in (train_rows, np.sort(np.concatenate(held_out))))

    with folder.claimed(config):
        origin = with_recalled_classes(replay_key, origin)
        model, checks = origin.with_classes(classes), is_held_out(len(origin.remembered.labels))
        kept = origin.remembered.take(~checks)
        test_signals = list(_signals(origin, data, test_rows))
        training, testing = (
            _augmented_features(key, origin, data, rows, config.files.augment)
            for key, rows in zip(jax.random.split(augment_key), (train_rows, test_rows), strict=True)
        )
        everything = LabelledFeatures.joined([training, testing])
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


def _file_settings(config: ConfigDict, model: Classifier) -> FileSettings:
    settings = FileSettings(**config.files.to_dict())
    if model.row_length and not settings.length and holds_recordings(Path(settings.path)):
        return dataclasses.replace(settings, length=model.row_length)
    return settings


def _at_most(data: LabelledSignals, rows: RowNumbers) -> RowNumbers:
    labels = data.labels[rows]
    return np.sort(np.concatenate([evenly_spaced(rows[labels == label], MOST_EXAMPLES) for label in np.unique(labels)]))


def _signals(model: Classifier, data: LabelledSignals, rows: RowNumbers) -> Iterator[np.ndarray]:
    """Without their zero fill, if the model takes any length."""
    for row in rows:
        (signal,) = data.read(row, row + 1)
        yield signal[: model.row_length or max(len(np.trim_zeros(signal, "b")), SHORTEST_SIGNAL)]


def _augmented_features(
    key: jax.Array, model: Classifier, data: LabelledSignals, rows: RowNumbers, augment: bool
) -> LabelledFeatures:
    """Of each row as it is and, in a class with few rows, of several copies as other receivers would record them."""
    rng, parts = numpy_rng(key), []
    for label in np.unique(data.labels[rows]):
        signals = list(_signals(model, data, rows[data.labels[rows] == label]))
        wanted = min(ROWS_PER_CLASS / np.sum(data.labels == label), _SAMPLES_PER_CLASS / sum(map(len, signals)))
        originals = signals * (math.ceil(wanted) - 1) * augment
        if model.row_length and originals:
            signals += list(np.asarray(augmented(jax.random.fold_in(key, label), np.stack(originals))))
        else:
            signals += [
                recorded_anew(rng, x, (SHORTEST_SIGNAL, model.preparation.padded_length(len(x)))) for x in originals
            ]
        parts.append(LabelledFeatures(model.features_each(signals), np.full(len(signals), label)))
    return LabelledFeatures.joined(parts)
