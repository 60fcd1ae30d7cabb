"""Naming the signals in a recording as it streams by: detect, cut out, name."""

import logging
import math
import os
from collections.abc import Callable, Iterator, Sequence

from drsn_jax.analysis.measurements import checked, measurements, with_emitters
from drsn_jax.analysis.model_rows import model_rows, rate_ratio
from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.analysis.naming import Windows, name_signals
from drsn_jax.detection.settings import DetectorSettings
from drsn_jax.detection.stream import find_signals
from drsn_jax.detection.tracking import Found
from drsn_jax.io.recording import Block, Recording
from drsn_jax.io.rows import zero_filled
from drsn_jax.models.baseband import SHORTEST_SIGNAL
from drsn_jax.models.classifier import Classifier
from drsn_jax.models.store import DEFAULT_MODEL, load_classifier
from drsn_jax.signals.taxonomy import UNKNOWN

Model = Classifier | str | os.PathLike[str]

# A recording in which nothing stood out is reported as one signal only if the model is this sure of a name, and that
# name is not one that an offset or band-limited noise could earn.
_SURE = 0.9
_NOISE_LIKE = frozenset({UNKNOWN, "cw", "am_dsb", "am_ssb", "am_dsb_sc", "analogue", "tone"})
_log = logging.getLogger("drsn_jax")


def classify(
    recording: Recording,
    model: Model = DEFAULT_MODEL,
    *,
    classes: Sequence[str] | None = None,
    settings: DetectorSettings | None = None,
    fit: bool = True,
    on_progress: Callable[[int], None] = lambda samples: None,
) -> list[NamedSignal]:
    """Find, measure and name each pulse, packet or burst, in order of time, and group them into emitters.

    Args:
        recording: From `read_recording`, `select` or `Recording.of`.
        model: A classifier, or what `load_classifier` takes.
        classes: Choose among these only.
        settings: The detector's.
        fit: Check each name, and measure rates, by fitting its waveform. Without that, the network alone answers.
        on_progress: Told how many more samples have been searched.
    """
    stream = classify_stream(recording, model, classes=classes, settings=settings, fit=fit, on_progress=on_progress)
    return with_emitters(stream, checked(recording, "classify").name)


def classify_stream(
    recording: Recording,
    model: Model = DEFAULT_MODEL,
    *,
    classes: Sequence[str] | None = None,
    settings: DetectorSettings | None = None,
    fit: bool = True,
    evidence: bool = False,
    on_progress: Callable[[int], None] = lambda samples: None,
    on_block: Callable[[Block], None] = lambda block: None,
) -> Iterator[NamedSignal]:
    """The signals of `classify`, without emitters, each soon after its end, in one pass with flat memory.

    With `evidence`, a signal keeps what its fit saw. `on_block` is given each block as it is read, in another thread.
    """
    model = load_classifier(model)
    chosen = model.narrowed(classes).classes
    ratio = rate_ratio(model, checked(recording, "classify_stream")) if model.row_length else None

    def windows(found: Found) -> Windows:
        if ratio is not None:
            return list(model_rows(model, recording, found, ratio))
        return [zero_filled(found.cut.samples, max(len(found.cut.samples), SHORTEST_SIGNAL))]

    can_vouch, unfit = ratio is None and UNKNOWN in model.classes, 0
    for batch in find_signals(recording, settings or DetectorSettings(), on_progress, on_block, or_whole=can_vouch):
        signals = [windows(found) for _, found in batch]
        unfit += sum(not each for each in signals)
        namings = name_signals(model, signals, classes, fit=fit, evidence=evidence)
        for (channel, found), naming in zip(batch, namings, strict=True):
            if math.isinf(found.box.power):
                (free,) = name_signals(model, [windows(found)], fit=fit) if classes else (naming,)
                if free.label in _NOISE_LIKE or free.confidence < _SURE or (classes and free.label not in chosen):
                    continue
            step = recording.decimation * (found.cut.step if ratio is None else 1 / float(ratio))
            yield NamedSignal(**measurements(recording, channel, found), **naming.fields(step, recording.file_rate_hz))
    if unfit and model.family:
        _log.info(
            "%d signals are unknown, because this model knows only pulses of %g s.", unfit, model.family.duration_s
        )
