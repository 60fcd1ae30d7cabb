"""Samples of interleaved radars in Gaussian noise of unit power, in NumPy alone, with the truth about each pulse."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Int

from drsn_jax.analysis.named_signal import NamedSignal

KINDS = ("cw", "lfm", "nlfm", "barker", "frank", "costas")
PATTERNS = ("fixed", "staggered", "jittered")
INTERVAL, DURATION = (6000, 30_000), (200, 1000)  # Samples, drawn uniformly in the logarithm.
BANDWIDTH, CARRIER, SNR_DB = (0.02, 0.08), (-0.42, 0.42), (3.0, 20.0)
STAGGER_LEVELS, STAGGER_STEP = (2, 5), (0.04, 0.16)  # The step between levels is a share of the interval.
JITTER, MISSED = (0.05, 0.2), (0.0, 0.15)
HOP_CARRIERS = (4, 16, 256)
SCAN_DB, SCAN_SAMPLES = 4.0, 700_000
ODDS = {"shares a carrier": 0.25, "twin": 0.25, "hops": 0.2, "scans": 0.3, "jitters about a grid": 0.5}

_BARKER = np.array([1, 1, 1, 1, 1, -1, -1, 1, 1, -1, 1, -1, 1])
_COSTAS = np.array([3, 2, 6, 4, 5, 1]) - 3.5  # The powers of 3, modulo 7.
_FRANK_ORDER = 6


@dataclasses.dataclass(frozen=True)
class Radar:
    """Times are in samples and frequencies in cycles per sample. The SNR counts the noise of the whole band.

    Attributes:
        levels: The intervals, in turn.
        jitter: The most that an interval is off, as a share of it.
        keeps_grid: Whether each pulse is jittered about its own due time, or else from the pulse before it.
        carriers: One is drawn for each pulse.
    """

    kind: str
    duration: int
    bandwidth: float
    carriers: tuple[float, ...]
    snr_db: float
    levels: tuple[float, ...]
    jitter: float = 0.0
    keeps_grid: bool = False
    missed: float = 0.0
    scan_db: float = 0.0

    @property
    def pattern(self) -> str:
        return "jittered" if self.jitter else "staggered" if len(self.levels) > 1 else "fixed"


class Pulse(NamedTuple):
    start: int
    stop: int
    carrier: float
    bandwidth: float
    radar: int


def draw_radars(rng: np.random.Generator, count: int) -> list[Radar]:
    """A twin differs from the radar before it in nothing but its timing."""

    def log_uniform(ends: tuple[float, float]) -> float:
        return float(np.exp(rng.uniform(*np.log(ends))))

    def happens(event: str) -> bool:
        return bool(rng.random() < ODDS[event])

    radars: list[Radar] = []
    for _ in range(count):
        pattern = rng.choice(PATTERNS)
        places = rng.permutation(rng.integers(*STAGGER_LEVELS, endpoint=True) if pattern == "staggered" else 1)
        levels = log_uniform(INTERVAL) * (1 + rng.uniform(*STAGGER_STEP) * (places - places.mean()))
        timing = {"levels": tuple(levels), "jitter": rng.uniform(*JITTER) * (pattern == "jittered")}
        radar = Radar(
            kind=str(rng.choice(KINDS)),
            duration=round(log_uniform(DURATION)),
            bandwidth=log_uniform(BANDWIDTH),
            carriers=tuple(rng.uniform(*CARRIER, rng.choice(HOP_CARRIERS) if happens("hops") else 1)),
            snr_db=rng.uniform(*SNR_DB),
            levels=(),
            scan_db=SCAN_DB * happens("scans"),
        )
        if len(radars) % 2 and happens("twin"):
            radar = radars[-1]
        elif radars and happens("shares a carrier"):
            radar = dataclasses.replace(radar, carriers=radars[-1].carriers[:1])
        keeps_grid, missed = happens("jitters about a grid"), rng.uniform(*MISSED)
        radars.append(dataclasses.replace(radar, **timing, keeps_grid=keeps_grid, missed=missed))
    return radars


def draw_samples(
    rng: np.random.Generator, radars: Sequence[Radar], length: int
) -> tuple[Complex[np.ndarray, " time"], list[Pulse]]:
    """Pulses that meet are added. Each has a phase of its own."""
    samples, pulses = rng.standard_normal(2 * length, np.float32).view(np.complex64) * np.float32(0.5**0.5), []
    for number, radar in enumerate(radars):
        (shape, bandwidth), scan_phase, time = _waveform(radar), rng.random(), np.arange(radar.duration)
        for start in _starts(rng, radar, length).tolist():
            carrier = radar.carriers[rng.integers(len(radar.carriers))]
            level_db = radar.snr_db + radar.scan_db * np.sin(2 * np.pi * (scan_phase + start / SCAN_SAMPLES))
            on_carrier = shape * np.exp(2j * np.pi * (carrier * time + rng.random()))
            samples[start : start + radar.duration] += 10 ** (level_db / 20) * on_carrier
            pulses.append(Pulse(start, start + radar.duration, carrier, bandwidth, number))
    return samples, sorted(pulses)


def sources(signals: Sequence[NamedSignal], pulses: Sequence[Pulse]) -> Int[np.ndarray, " signal"]:
    """For each signal, the radar of the pulse that it is, or -1. It must share over half of their joint span."""
    starts, stops, carriers, bandwidths, radars = np.array(pulses).T
    owners, is_free = np.full(len(signals), -1), np.ones(len(pulses), bool)
    for at, signal in enumerate(signals):
        shared = np.minimum(stops, signal.stop) - np.maximum(starts, signal.start)
        share = shared / (np.maximum(stops, signal.stop) - np.minimum(starts, signal.start))
        distance = np.abs(carriers - signal.centre_cycles) / (bandwidths + signal.bandwidth_cycles)
        merit = np.where(is_free & (share > 0.5) & (distance < 0.5), share - distance, -np.inf)
        if np.isfinite(merit[best := merit.argmax()]):
            owners[at], is_free[best] = radars[best], False
    return owners


def _starts(rng: np.random.Generator, radar: Radar, length: int) -> Int[np.ndarray, " pulse"]:
    gaps = np.resize(radar.levels, 2 * int(length / min(radar.levels)))
    offsets = radar.jitter * gaps * rng.uniform(-1, 1, len(gaps))
    starts = np.cumsum(gaps) + (offsets / 2 if radar.keeps_grid else np.cumsum(offsets)) - rng.uniform(0, gaps[0])
    is_sent = (starts >= 0) & (starts < length - radar.duration) & (rng.random(len(gaps)) >= radar.missed)
    return starts[is_sent].astype(int)


def _waveform(radar: Radar) -> tuple[Complex[np.ndarray, " time"], float]:
    """A pulse of unit power, and its width. A phase code's follows from its chips, and a tone's from its length."""
    progress = np.arange(radar.duration) / radar.duration

    def chips(values: np.ndarray) -> np.ndarray:
        return values[(progress * len(values)).astype(int)]

    if radar.kind in ("cw", "barker", "frank"):
        frank = np.exp(2j * np.pi * np.outer(*[np.arange(_FRANK_ORDER)] * 2).ravel() / _FRANK_ORDER)
        code = {"cw": np.ones(1), "barker": _BARKER, "frank": frank}[radar.kind]
        return chips(code).astype(complex), 2 * len(code) / radar.duration
    if radar.kind == "costas":
        frequency = chips(_COSTAS) * len(_COSTAS) / radar.duration
    else:
        curved = np.tan(2.4 * (progress - 0.5)) / (2 * np.tan(1.2))
        frequency = radar.bandwidth * (progress - 0.5 if radar.kind == "lfm" else curved)
    return np.exp(2j * np.pi * np.cumsum(frequency)), float(np.ptp(frequency))
