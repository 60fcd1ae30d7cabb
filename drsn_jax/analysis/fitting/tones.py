"""Pulses of plain tones: one after another, as in Costas and other hopping codes, or three at once."""

import math
from typing import NamedTuple

import numpy as np
import scipy.fft
from jaxtyping import Float

from drsn_jax.analysis.fitting.chirp_rate import peak_heights
from drsn_jax.analysis.fitting.fit import Samples
from drsn_jax.analysis.fitting.pulse_clues import Clues
from drsn_jax.analysis.fitting.spectra import energy, fft_size, peak_offset, phasor, spectral_lines, tone
from drsn_jax.signals.codes import is_costas

HOP_COUNTS = range(3, 17)
DIVERSE_TONES = 3

_SAME_TONE = 0.3  # In cycles over a hop.
_LEAST_GAIN = 0.005  # The share of the energy that a further hop must explain, however weak the noise.


class Hops(NamedTuple):
    """A hopping code: the edges of its hops, in samples, and their frequencies."""

    edges: Float[np.ndarray, " edge"]
    frequencies: Float[np.ndarray, " hop"]

    def waveform(self, x: Samples) -> Samples:
        """With the gain and phase of `x` in each hop."""
        count, time = len(self.frequencies), np.arange(len(x))
        hop = np.searchsorted(self.edges, time, "right")
        tones = phasor(np.pad(self.frequencies, 1)[hop] * time) * ((hop > 0) & (hop <= count))
        product = x * tones.conj()
        sums = np.bincount(hop, product.real) + 1j * np.bincount(hop, product.imag)
        gains = sums / np.maximum(np.bincount(hop), 1)
        return tones * _levelled(gains, np.abs(gains[1 : count + 1]).mean()).astype(np.complex64)[hop]


def _levelled(gains: Samples, level: float) -> Samples:
    """Within 2 dB of one level, as a transmitter sends its tones. Free gains would fit speech."""
    return gains * np.clip(np.abs(gains), 0.8 * level, 1.25 * level) / (np.abs(gains) + 1e-12)


def hop_cost(count: int, cycles: float) -> float:
    """In nats, for choosing each hop's tone, gain and phase in a pulse that lasts so many cycles of its band."""
    return 8 + count * (math.log(max(cycles / count, 2)) + 2.2)


def search_hops(clues: Clues, x: Samples, tries: int) -> Hops:
    """The count of hops and the edges that leave the most energy in one tone for each hop.

    `x` is the pulse at its full rate from `clues.first` on, since a tone that is seldom used may lie outside its band.
    """
    rng = np.random.default_rng(tries)
    first = np.column_stack([clues.likeliest_edges, clues.edges(rng.random((2, tries - 1)))]) * clues.step
    cycles = clues.width * len(clues.x)
    energies = {count: _hop_energies(x, first, count) for count in HOP_COUNTS if count < len(x) / 4}
    most = max(each.max() for each in energies.values())
    noise = (energy(x) - most) / len(x)

    def worth(count: int, explained: float) -> float:
        return explained * (1 - _LEAST_GAIN * count) - noise * hop_cost(count, cycles)

    found = []
    for count in sorted(energies, key=lambda count: -worth(count, energies[count].max()))[
        : 2 if clues.is_strong else 3
    ]:
        edges, explained = first[:, [energies[count].argmax()]], energies[count].max()
        for reach in (0.3, 0.12, 0.04):  # In hops. The first or the last hop may have been cut short.
            tried = edges + reach * np.diff(edges, axis=0) / count * np.array(
                [[-2, -1, 1, 0, 0, 0, -1, 1], [0, 0, 0, -1, 1, 2, -1, 1]]
            )
            values = _hop_energies(x, tried, count)
            if values.max() > explained:
                edges, explained = tried[:, [values.argmax()]], values.max()
        found.append((worth(count, explained), count, edges))
    _, count, edges = max(found, key=lambda each: each[0])
    hops = _measured(x, edges, count)
    for parts in (4, 3, 2):  # Hops that are cut into equal parts fit a little better, but change tone no more often.
        if count % parts == 0 and count // parts in HOP_COUNTS:
            spread = np.ptp(hops.frequencies.reshape(-1, parts), axis=1).max()
            if spread * (hops.edges[1] - hops.edges[0]) < _SAME_TONE:
                return _measured(x, edges, count // parts)
    return hops


def _measured(x: Samples, edges: Float[np.ndarray, "2 1"], count: int) -> Hops:
    rows = _hop_rows(x, edges, count)[0]
    spectra = np.abs(scipy.fft.fft(rows, fft_size(4 * rows.shape[1])))
    best, size = spectra.argmax(axis=1), spectra.shape[1]
    place = best + peak_offset(*(spectra[np.arange(count), (best + side) % size] for side in (-1, 0, 1)))
    return Hops(np.linspace(edges[0, 0], edges[1, 0], count + 1), (place / size + 0.5) % 1 - 0.5)


def _hop_rows(x: Samples, edges: Float[np.ndarray, "2 candidate"], count: int) -> np.ndarray:
    """`[candidate, hop, time]`, zero-filled."""
    bounds = np.ceil(edges[0, :, None] + np.diff(edges, axis=0).T * np.arange(count + 1) / count).astype(int)
    index = bounds[:, :-1, None] + np.arange(max(np.diff(bounds).max(), 2))
    return x.take(index, mode="clip") * ((index < np.minimum(bounds[:, 1:, None], len(x))) & (index >= 0))


def _hop_energies(x: Samples, edges: Float[np.ndarray, "2 candidate"], count: int) -> Float[np.ndarray, " candidate"]:
    rows = _hop_rows(x, edges, count)
    return (peak_heights(rows) ** 2 / np.maximum(np.count_nonzero(rows, axis=2), 1)).sum(axis=1)


def hop_code(hops: Hops) -> tuple[bool, float | None]:
    """Whether the hops are a Costas code, and the spacing of their tones if those lie on an even grid."""
    frequencies, hop = hops.frequencies - hops.frequencies.min(), hops.edges[1] - hops.edges[0]
    span = float(frequencies.max())
    # The coarsest grid that all tones lie on, within a part of what a hop resolves.
    for steps in range(1, max(min(len(frequencies) + 4, round(span * hop * 1.4)), 1) + 1):
        code = np.rint(frequencies * steps / (span + 1e-12))
        centred = code - code.mean()
        spacing = float(centred @ frequencies / (centred @ centred + 1e-12))
        errors = frequencies - frequencies.mean() - spacing * centred
        if span * hop > 0.5 and np.abs(errors).max() < min(0.3 * spacing, 0.3 / hop + 0.02 * spacing):
            is_permutation = (np.sort(code) == np.arange(len(code))).all()
            return bool(is_permutation and is_costas(code.astype(int))), spacing
    gaps = np.diff(np.sort(frequencies))
    return bool(gaps.min() > 0.4 * gaps.mean() and is_costas(frequencies.argsort().argsort())), None


def diverse_tones(x: Samples, start: float, stop: float) -> tuple[Samples, float | None]:
    """The three strongest tones at one level, and their spacing if it is even."""
    inside = (np.arange(len(x)) >= start) & (np.arange(len(x)) < stop)
    frequencies = np.sort([line.frequency for line in spectral_lines(x[inside], -0.5, 0.5, DIVERSE_TONES)])
    tones = np.stack([tone(frequency, len(x)) for frequency in frequencies]) * inside
    gains = tones.conj() @ x / inside.sum()
    gains = _levelled(gains, np.abs(gains).mean())
    low, high = np.diff(frequencies)
    return (gains @ tones).astype(np.complex64), float(low + high) / 2 if abs(high - low) < 0.04 * (
        high + low
    ) else None
