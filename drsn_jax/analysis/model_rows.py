"""For a model that knows one kind, rate and length of row: from a detected signal to such rows."""

import math
from fractions import Fraction

import numpy as np

from drsn_jax.detection.channeliser import band_passed
from drsn_jax.detection.tracking import Found
from drsn_jax.errors import InputError
from drsn_jax.io.recording import Recording
from drsn_jax.io.rows import Rows, window_starts, zero_filled
from drsn_jax.models.classifier import Classifier

MOST_WINDOWS = 16

_LEAST_SAMPLES_PER_ROW = 16
_MOST_SAMPLES_PER_ROW = 2**24
_DURATION_TOLERANCE = 1.6
_FILTER_REACH = 16


def rate_ratio(model: Classifier, recording: Recording) -> Fraction:
    """The model's samples for each of the recording's, or the reason why the model cannot read it."""
    ratio = 1.0
    if model.sample_rate_hz:
        tied = f"This model is tied to a rate of {model.sample_rate_hz:,.10g} Hz"
        if not recording.sample_rate_hz:
            raise InputError(f"{tied}, and {recording.name} does not say its own; pass `sample_rate_hz`.")
        ratio = model.sample_rate_hz / recording.sample_rate_hz
        if not _LEAST_SAMPLES_PER_ROW <= model.length / ratio <= _MOST_SAMPLES_PER_ROW:
            raise InputError(
                f"{tied}: one of its signals lasts {model.length / ratio:.3g} samples of {recording.name}, "
                "which cannot be resampled to that; choose a model for this kind of signal."
            )
    if recording.is_complex and not model.is_complex:
        if not model.sample_rate_hz or recording.centre_frequency_hz is None:
            raise InputError(
                f"This model takes real samples on a carrier, and {recording.name} is I/Q; "
                + (
                    "pass `centre_frequency_hz` to put it on one."
                    if model.sample_rate_hz
                    else "choose a model for I/Q."
                )
            )
        if abs(recording.centre_frequency_hz) >= model.sample_rate_hz / 2:
            raise InputError(
                f"This model hears up to {model.sample_rate_hz / 2:,.0f} Hz, and {recording.name} is centred on "
                f"{recording.centre_frequency_hz:,.0f} Hz; pass a lower `centre_frequency_hz`, or choose another model."
            )
    return Fraction(ratio).limit_denominator(max(200, math.ceil(200 / ratio)))


def model_rows(model: Classifier, recording: Recording, found: Found, ratio: Fraction) -> Rows:
    """Windows spread over the signal. There are none if the model's pulses all have a duration unlike this one's."""
    if found.band:
        found = found._replace(raw=found.raw._replace(samples=band_passed(found.raw.samples, found.band)))
    start, stop = max(found.box.start - found.raw.first, 0), found.box.stop - found.raw.first
    duration_s = model.family and model.family.duration_s
    if duration_s and recording.sample_rate_hz:
        size = round(duration_s * recording.sample_rate_hz)
        if not 1 / _DURATION_TOLERANCE < found.box.duration / size < _DURATION_TOLERANCE:
            return np.empty((0, model.length), np.float32)
        # The duration is known, so only the middle has to be measured, which halves the error.
        start = max((start + stop - size) // 2, 0)
        stop = start + size
    size = math.ceil(model.length / ratio)
    starts = [start + offset for offset in window_starts(stop - start, size, MOST_WINDOWS)]
    return np.stack([_row(model, recording, found, first, min(first + size, stop), ratio) for first in starts])


def _row(model: Classifier, recording: Recording, found: Found, start: int, stop: int, ratio: Fraction) -> np.ndarray:
    if ratio == 1 and model.is_complex == recording.is_complex:
        x = found.raw.samples[start:stop]
        return zero_filled(x if model.is_complex else x - x.mean(), model.length)
    import scipy.signal

    first = max(start - math.ceil(_FILTER_REACH * max(float(1 / ratio), 1)), 0)
    x = found.raw.samples[first : stop + start - first]
    x = x if recording.is_complex else x - x.mean()
    if model.is_complex and not recording.is_complex:
        x = scipy.signal.hilbert(x) * np.exp(-2j * np.pi * found.energy.band[0] * np.arange(len(x)))
    x = scipy.signal.resample_poly(x, ratio.numerator, ratio.denominator)
    if recording.is_complex and not model.is_complex:
        x = (x * np.exp(2j * np.pi * recording.centre_hz / (model.sample_rate_hz or 1) * np.arange(len(x)))).real
    return zero_filled(x[max(round((start - first) * ratio), 0) : round((stop - first) * ratio)], model.length)
