"""A spectrogram of a whole recording that is small enough to draw."""

import itertools
import math

import numpy as np
from jaxtyping import Float

from drsn_jax.detection.spectra import spectrogram
from drsn_jax.io.recording import Recording

COLUMNS = 1200

_MOST_SAMPLES_AT_ONCE = 2**20


def overview(recording: Recording, frame: int) -> Float[np.ndarray, "channel bin column"]:
    """Power in decibels, from frames of about `frame` samples.

    A column keeps the peak of its frames, so that a short pulse in a long recording still shows.
    """
    size = int(np.clip(2 ** round(math.log2(frame)), 32, 512))
    count = min(COLUMNS, max(recording.length // (size // 4), 1))
    columns = []
    for start, stop in itertools.pairwise(recording.length * index // count for index in range(count + 1)):
        peaks = []
        for first in range(start, stop, _MOST_SAMPLES_AT_ONCE):
            block = recording.read(first - size // 2, min(first + _MOST_SAMPLES_AT_ONCE, stop) + size // 2)
            peaks.append([spectrogram(samples, size).max(axis=0) for samples in block])
        columns.append(np.max(peaks, axis=0))
    return 10 * np.log10(np.stack(columns, axis=-1) + 1e-37)
