"""Pulses that their exact edges show to be another pulse seen again, its key click, or its distortion."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from drsn_jax.detection.box import Box, BoxIndex
from drsn_jax.detection.spectrogram import edge_blur
from drsn_jax.detection.spur_kinds import COINCIDENT_DB, HARMONIC, is_harmonic

_LEAK_DB = 13.0  # A channel that touches a pulse's band lets in this much less of it, or more.
_LONGEST_SPIKE, _SPIKE_CYCLES = 64, 6  # Samples, and cycles of its band. A short tone has fewer.
_INSIDE = 0.7  # Of a pulse's length.


def without_echoes(
    tracks: Sequence[list[Box]], is_complex: bool, dynamic_range_db: Callable[[Box], float]
) -> list[list[Box]]:
    """Each pulse is compared with those of the tracks that have more energy."""
    tracks = sorted(tracks, key=lambda track: -sum(pulse.energy for pulse in track))
    index = BoxIndex(pulse for track in tracks for pulse in track)
    ranks = np.repeat(np.arange(len(tracks)), [len(track) for track in tracks])

    def is_echo(pulse: Box, rank: int) -> bool:
        sources = index.where((ranks < rank) & index.on_with(pulse) & (index.power > pulse.power / 2))
        return any(_is_echo(pulse, source, is_complex, dynamic_range_db) for source in sources)

    return [[pulse for pulse in track if not is_echo(pulse, rank)] for rank, track in enumerate(tracks)]


def _is_echo(pulse: Box, source: Box, is_complex: bool, dynamic_range_db: Callable[[Box], float]) -> bool:
    shared, slack = pulse.shared_time(source), min(edge_blur(pulse) / 2, 0.2 * pulse.duration)
    has_its_edges = abs(source.start - pulse.start) < slack and abs(source.stop - pulse.stop) < slack
    from_an_edge = min(pulse.start - source.start, source.stop - pulse.stop)
    is_click = pulse.duration < source.duration / 4 and from_an_edge < pulse.duration
    # Inside a pulse the limiter lets larger spikes through.
    is_spike = pulse.duration < _LONGEST_SPIKE and (is_click or pulse.width * pulse.duration > _SPIKE_CYCLES)
    if is_spike and pulse.power < source.power and pulse.duration < source.duration / 4:
        return True
    if pulse.shared_band(source) > (0 if has_its_edges or is_click else pulse.width / 2):
        return is_click or shared > _INSIDE * pulse.duration
    weaker_db = 10 * math.log10(source.power / pulse.power)
    if weaker_db > _LEAK_DB and pulse.shared_band(source) > -1 / pulse.duration:
        return shared > pulse.duration / 3
    least_db = HARMONIC.db_if_coincident if is_harmonic(pulse, source, source.centre, is_complex) else COINCIDENT_DB
    if has_its_edges and pulse.start > 0 and weaker_db > least_db:
        return True
    return shared > _INSIDE * max(pulse.duration, source.duration) and weaker_db > dynamic_range_db(pulse)
