"""Cutting detections out of a recording, for a model that takes any signal."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.fft

from drsn_jax.detection.detect import Detection
from drsn_jax.io.recording import Recording
from drsn_jax.io.rows import window_starts
from drsn_jax.models.baseband import LONGEST_SIGNAL, SHORTEST_SIGNAL

MARGIN_SHARE = 0.06  # Of a signal's length, on each side. A detector's edges are never exact.

_MOST_PIECES, _PIECE_SAMPLES = 4, 2**20  # Of a signal that is too long for one row.
_SURROUNDING_SAMPLES = 4096


def cut_out(recording: Recording, detections: Sequence[Detection]) -> Iterator[list[np.ndarray]]:
    """For each detection, its samples as one row, or as a few pieces if it is very long."""
    places = np.array([(each.start, each.stop, each.channel) for each in detections]).reshape(-1, 3)
    places[:, :2] = (places[:, :2] - recording.first_sample) // recording.decimation
    # Only a steady signal overlaps others, and it is far longer than they are.
    longest = np.argsort(places[:, 0] - places[:, 1])[:64].tolist()
    for index, (start, stop, channel) in enumerate(places.tolist()):
        others = [
            detections[other]
            for other in longest
            if other != index and places[other, 2] == channel and places[other, 0] < stop and start < places[other, 1]
        ]
        margin = max(round(MARGIN_SHARE * (stop - start)), SHORTEST_SIGNAL // 2)
        first, last = max(start - margin, 0), min(stop + margin, recording.length)
        size = last - first if last - first <= LONGEST_SIGNAL else _PIECE_SAMPLES
        row = channel - recording.first_channel
        offset = _offset(recording, row, first, last)
        pieces = (
            recording.read(first + at, first + at + size)[row] for at in window_starts(last - first, size, _MOST_PIECES)
        )
        yield [_without(recording, piece - offset, others, detections[index]) for piece in pieces]


def _offset(recording: Recording, row: int, first: int, last: int) -> np.ndarray:
    """The receiver's offset, from both sides of the signal. It cannot be told from a signal that fills the file."""
    before = recording.read(first - _SURROUNDING_SAMPLES, first)[row] if first else []
    after = recording.read(last, last + _SURROUNDING_SAMPLES)[row] if last < recording.length else []
    around = np.concatenate([before, after, [0]])
    level = np.median(around.real) + 1j * np.median(around.imag) if recording.is_complex else np.median(around)
    return np.asarray(level * (len(around) > SHORTEST_SIGNAL), np.complex64 if recording.is_complex else np.float32)


def _without(recording: Recording, samples: np.ndarray, others: Sequence[Detection], own: Detection) -> np.ndarray:
    """Take out the bands of the signals that are on at the same time, and none of this one's own."""
    if not others:
        return samples
    axis = np.fft.fftfreq(len(samples))
    in_file = (axis if recording.is_complex else np.abs(axis)) / recording.decimation + recording.shift

    def band(found: Detection, widths: float) -> np.ndarray:
        return np.abs(in_file - found.centre_cycles) < widths * found.bandwidth_cycles + 8 / len(samples)

    kept = band(own, 0.6) | ~np.any([band(other, 1.5) for other in others], axis=0)
    filtered = scipy.fft.ifft(scipy.fft.fft(samples) * kept)
    return filtered if recording.is_complex else filtered.real
