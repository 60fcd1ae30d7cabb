"""Naming the signals in a recording: detect, cut, prepare, classify."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from jaxtyping import Float

from drsn_jax.classifier import Classifier
from drsn_jax.errors import InputError
from drsn_jax.files.recording import Recording
from drsn_jax.model_store import DEFAULT_MODEL, load_classifier
from drsn_jax.recordings.detection import Detection, detect
from drsn_jax.recordings.fitting import model_rows, rate_ratio
from drsn_jax.recordings.pulse import UNKNOWN, Pulse, verdict

_PULSES_AT_ONCE = 256
_log = logging.getLogger("drsn_jax")


def classify(
    recording: Recording,
    model: Classifier | str | os.PathLike[str] = DEFAULT_MODEL,
    *,
    classes: Sequence[str] | None = None,
    on_progress: Callable[[int], None] = lambda samples: None,
) -> list[Pulse]:
    """Find, measure and name each pulse or burst, in order of time.

    Args:
        recording: From `read_recording`, `select` or `Recording.of`.
        model: A classifier, or what `load_classifier` takes.
        classes: Choose among these only.
        on_progress: Told how many more samples have been searched.
    """
    if not isinstance(recording, Recording):
        raise InputError(
            "classify takes a Recording; get one from read_recording(path) or Recording.of(samples, rate)."
        )
    chosen = load_classifier(model).narrowed(classes)
    ratio = rate_ratio(chosen, recording)

    def named(part: Sequence[Detection]) -> Iterator[Pulse]:
        rows = [model_rows(chosen, recording, found, ratio) for found in part]
        ends = np.cumsum([len(each) for each in rows])
        answers = np.split(chosen.predict(np.concatenate(rows)), ends[:-1])
        for found, windows in zip(part, answers, strict=True):
            label, confidence, probabilities = verdict(chosen.classes, _pooled(windows))
            if not len(windows):
                label, confidence = UNKNOWN, 0.0
            yield Pulse(**vars(found), label=label, confidence=confidence, probabilities=probabilities)

    found = detect(recording, on_progress=on_progress)
    parts = (found[first : first + _PULSES_AT_ONCE] for first in range(0, len(found), _PULSES_AT_ONCE))
    pulses = [pulse for part in parts for pulse in named(part)]
    if (unfit := sum(not pulse.confidence for pulse in pulses)) and chosen.family:
        _log.info(
            "%d signals are unknown, because this model knows only pulses of %g s.", unfit, chosen.family.duration_s
        )
    return pulses


def _pooled(windows: Float[np.ndarray, "window classes"]) -> Float[np.ndarray, " classes"]:
    """The normalised geometric mean. Windows of one signal share their errors, so their evidence does not add up."""
    mean = np.exp(np.log(np.maximum(windows, 1e-12, dtype=float)).sum(axis=0) / max(len(windows), 1))
    return mean / mean.sum()
