"""Naming the signals in a recording: detect, cut, prepare, classify."""

import dataclasses
import logging
import os
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from drsn_jax.analysis.joining import joined
from drsn_jax.analysis.model_rows import model_rows, rate_ratio
from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.analysis.naming import name_signals
from drsn_jax.detection.cutting import cut_out
from drsn_jax.detection.detect import Detection, detect
from drsn_jax.errors import InputError
from drsn_jax.io.recording import Recording
from drsn_jax.models.classifier import Classifier
from drsn_jax.models.store import DEFAULT_MODEL, load_classifier
from drsn_jax.signals.taxonomy import UNKNOWN

Cut = tuple[Detection, list[np.ndarray]]

_PULSES_AT_ONCE, _SAMPLES_AT_ONCE = 256, 2**22
_log = logging.getLogger("drsn_jax")


def classify(
    recording: Recording,
    model: Classifier | str | os.PathLike[str] = DEFAULT_MODEL,
    *,
    classes: Sequence[str] | None = None,
    on_progress: Callable[[int], None] = lambda samples: None,
) -> list[NamedSignal]:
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
    whole = load_classifier(model)
    chosen = whole.narrowed(classes)
    if chosen.row_length:
        return _by_fixed_model(recording, chosen, on_progress)

    def named(model: Classifier, found: Sequence[Detection]) -> list[NamedSignal]:
        return _named(model, zip(found, cut_out(recording, found), strict=True))

    pulses = named(whole, detect(recording, on_progress=on_progress))
    if UNKNOWN in whole.classes:
        pulses = joined(recording, pulses, lambda found: named(whole, [found])[0], chosen.classes)
    if not classes:
        return pulses
    fields = [field.name for field in dataclasses.fields(Detection)]
    return named(chosen, [Detection(**{name: getattr(pulse, name) for name in fields}) for pulse in pulses])


def classify_stream(
    recording: Recording,
    model: Classifier | str | os.PathLike[str] = DEFAULT_MODEL,
    *,
    classes: Sequence[str] | None = None,
    on_progress: Callable[[int], None] = lambda samples: None,
) -> Iterator[NamedSignal]:
    """The signals of `classify`, one at a time."""
    yield from classify(recording, model, classes=classes, on_progress=on_progress)


def _by_fixed_model(recording: Recording, model: Classifier, on_progress: Callable[[int], None]) -> list[NamedSignal]:
    ratio, found = rate_ratio(model, recording), detect(recording, on_progress=on_progress)
    pulses = _named(model, ((each, list(model_rows(model, recording, each, ratio))) for each in found))
    if (unfit := sum(not pulse.confidence for pulse in pulses)) and model.family:
        _log.info(
            "%d signals are unknown, because this model knows only pulses of %g s.", unfit, model.family.duration_s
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


def _named(model: Classifier, cuts: Iterator[Cut]) -> list[NamedSignal]:
    pulses = []
    for part in _in_parts(cuts):
        for (found, _), naming in zip(part, name_signals(model, [rows for _, rows in part]), strict=True):
            pulses.append(NamedSignal(**vars(found), **naming.fields(1, None)))
    return pulses
