"""A recording's annotated signals, each parted from those that are on at the same time as `classify` parts them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from drsn_jax.detection.box import Box, BoxIndex, bounding_box
from drsn_jax.detection.channeliser import Channel, band_passed
from drsn_jax.detection.cutting import isolating_channel
from drsn_jax.errors import InputError
from drsn_jax.io.recording import Block, Recording

_FILTER_ROOM = 4096  # Samples on each side of a row, in which the filter settles.
_TOUCHING = 0.25  # Of the narrower band. Boxes are drawn loosely, so neighbours may overlap by this much.


def annotated_signals(file: Path, recording: Recording) -> Iterator[tuple[int, int, str, Channel | None]]:
    """Each signal's start, stop and label, and the band to filter it to if it is not alone."""
    labels = _disjoint(file, recording)
    index = BoxIndex(labels)
    for box, label in labels.items():
        others = [other for other in index.where(index.on_with(box)) if other is not box]
        yield box.start, box.stop, label, isolating_channel(box, others, recording.is_complex)


def read_band(recording: Recording, start: int, stop: int, band: Channel | None) -> Block:
    """The samples of `[start, stop)`, through `band` if there is one."""
    if band is None:
        return recording.read(start, stop)
    first = max(start - _FILTER_ROOM, 0)
    block = recording.read(first, stop + _FILTER_ROOM)
    return np.stack([band_passed(samples, band)[start - first : stop - first] for samples in block])


def _disjoint(file: Path, recording: Recording) -> dict[Box, str]:
    """Annotations that share time and band are merged, so that no signal can land on both sides of a split."""
    labels: dict[Box, str] = {}
    still_on: list[Box] = []
    for start, stop, label, band in sorted(recording.annotations, key=lambda each: each[:3]):
        if not 0 <= start < min(stop, recording.length):
            raise InputError(f"The annotation {label!r} at sample {start} lies outside {file}; correct or remove it.")
        low, high = band if band and band[0] < band[1] else (-0.5, 0.5)
        box = Box(start, min(stop, recording.length), low, high, power=1.0)
        still_on = [other for other in still_on if other.stop > start]
        for other in [each for each in still_on if box.shared_band(each) > _TOUCHING * min(box.width, each.width)]:
            if (theirs := labels.pop(other)) != label:
                raise InputError(
                    f"In {file}, {theirs!r} and {label!r} overlap at sample {start} and would share rows; trim them "
                    "apart, or give each its own band with core:freq_lower_edge and core:freq_upper_edge."
                )
            still_on.remove(other)
            box = bounding_box([other, box])
        labels[box] = label
        still_on.append(box)
    return dict(sorted(labels.items(), key=lambda each: each[0].start))
