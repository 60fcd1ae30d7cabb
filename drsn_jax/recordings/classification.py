"""Naming the signals in a recording: detect, cut, prepare, classify."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from drsn_jax.classifier import Classifier
from drsn_jax.errors import InputError
from drsn_jax.files.recording import Recording
from drsn_jax.model_store import DEFAULT_MODEL, load_classifier
from drsn_jax.recordings.cutting import cut_out
from drsn_jax.recordings.detection import Detection, detect
from drsn_jax.recordings.fitting import model_rows, rate_ratio
from drsn_jax.recordings.pulse import Pulse, verdict

Cut = tuple[Detection, list[np.ndarray]]

_PULSES_AT_ONCE, _SAMPLES_AT_ONCE = 256, 2**22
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
    ratio = None if chosen.preparation.takes_any_signal else rate_ratio(chosen, recording)
    found = detect(recording, on_progress=on_progress)
    if ratio is None:
        cuts = zip(found, cut_out(recording, found), strict=True)
    else:
        cuts = ((each, list(model_rows(chosen, recording, each, ratio))) for each in found)  # type: ignore[assignment]
    pulses = [pulse for part in _in_parts(cuts) for pulse in _named(chosen, part)]
    if (unfit := sum(not pulse.confidence for pulse in pulses)) and chosen.family:
        _log.info(
            "%d signals are unknown, because this model knows only pulses of %g s.", unfit, chosen.family.duration_s
        )
    return pulses


def _in_parts(cuts: Iterator[Cut]) -> Iterator[list[Cut]]:
    part, samples = [], 0
    for cut in cuts:
        part.append(cut)
        samples += sum(map(len, cut[1]))
        if samples >= _SAMPLES_AT_ONCE or len(part) == _PULSES_AT_ONCE:
            yield part
            part, samples = [], 0
    yield part


def _named(model: Classifier, cuts: Sequence[Cut]) -> Iterator[Pulse]:
    answers = iter(model.predict_each([row for _, rows in cuts for row in rows]))
    for found, rows in cuts:
        windows = np.array([next(answers) for _ in rows]).reshape(-1, len(model.classes))
        label, confidence, probabilities = verdict(model.classes, windows)
        yield Pulse(**vars(found), label=label, confidence=confidence, probabilities=probabilities)
