"""Measurements of interleaved radars as a detector would report them, with their truth. No samples are made."""

import dataclasses
from typing import NamedTuple

import numpy as np
import scipy.optimize

from drsn_jax.analysis.emitters.emitter import describe_emitters
from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.signals.taxonomy import FAMILY_OF

CLASSES = ("cw", "lfm", "nlfm", "barker", "costas", "frank", "unknown")


@dataclasses.dataclass(frozen=True)
class Radar:
    """Times are in samples. `levels` are the intervals in turn, and `carriers` are drawn from at random."""

    levels: tuple = (10_000,)
    jitter: float = 0.0
    carriers: tuple = (0.1,)
    duration: float = 400
    bandwidth: float = 0.03
    snr_db: float = 15
    scan_db: float = 0
    label: str = "lfm"
    missed: float = 0.1

    @property
    def pattern(self):
        return "jittered" if self.jitter else "staggered" if len(self.levels) > 1 else "fixed"


def random_radars(rng, count):
    """One in five shares the previous one's carrier, one in five is its twin in all but timing, and one in six hops."""
    radars = []
    for _ in range(count):
        interval, pattern = np.exp(rng.uniform(np.log(8000), np.log(30_000))), rng.integers(3)
        levels = interval * (rng.permutation(np.linspace(0.7, 1.3, 9))[: rng.integers(2, 6)] if pattern == 1 else 1)
        timing = {"levels": tuple(np.atleast_1d(levels)), "jitter": rng.uniform(0.05, 0.25) * (pattern == 2)}
        label, duration = rng.choice(CLASSES[:-1]), np.exp(rng.uniform(np.log(150), np.log(1200)))
        radar = Radar(
            carriers=tuple(rng.uniform(-0.4, 0.4, rng.choice([3, 8, 200]) if rng.random() < 1 / 6 else 1)),
            duration=duration,
            bandwidth=3 / duration if label == "cw" else np.exp(rng.uniform(np.log(0.02), np.log(0.12))),
            snr_db=rng.uniform(3, 25),
            scan_db=rng.choice([0, 0, 5]),
            label=str(label),
            missed=rng.uniform(0, 0.2),
        )
        relation = rng.random() if radars else 1
        if relation < 0.4:
            radar = radars[-1] if relation < 0.2 else dataclasses.replace(radar, carriers=radars[-1].carriers[:1])
        radars.append(dataclasses.replace(radar, **timing))
    return radars


def pulse_list(rng, radars, length=1_000_000, false_share=0.0):
    """Signals in order of time, and each one's radar; -1 is a false alarm."""
    rows = []
    for number, radar in enumerate(radars):
        count = int(2 * length / np.mean(radar.levels))
        gaps = np.resize(radar.levels, count) * (1 + radar.jitter * rng.uniform(-1, 1, count))
        starts, phase = np.cumsum(gaps) - rng.uniform(0, gaps[0]), rng.uniform(0, 2 * np.pi)
        for start in starts[(starts < length) & (rng.random(count) >= radar.missed)]:
            snr_db = radar.snr_db + radar.scan_db * np.sin(phase + 9 * start / length)
            rows.append((_measured(rng, radar, start, rng.choice(radar.carriers), snr_db), number))
    for _ in range(round(false_share * len(rows))):
        noise = Radar(duration=rng.uniform(50, 1500), bandwidth=rng.uniform(0.005, 0.1), label="unknown")
        rows.append((_measured(rng, noise, rng.uniform(0, length), rng.uniform(-0.45, 0.45), 0), -1))
    rows.sort(key=lambda row: row[0].start)
    return [signal for signal, _ in rows], np.array([number for _, number in rows])


class Score(NamedTuple):
    with_own_emitter: float
    timing_right: float


def score_emitters(signals, truth, radars):
    """Radars and emitters are paired one to one. Timing is right with the pattern, and the interval within 4%."""
    emitters, is_real = describe_emitters(signals), truth >= 0
    columns = np.searchsorted([emitter.emitter for emitter in emitters], [signal.emitter for signal in signals])
    shared = np.zeros((len(radars), len(emitters)), int)
    np.add.at(shared, (truth[is_real], columns[is_real]), 1)
    pairs = scipy.optimize.linear_sum_assignment(shared, maximize=True)
    right = [
        emitters[column].pattern == radars[row].pattern
        and abs(emitters[column].repetition_interval / np.mean(radars[row].levels) - 1) <= 0.04
        for row, column in zip(*pairs, strict=True)
    ]
    return Score(shared[pairs].sum() / is_real.sum(), sum(right) / len(radars))


def _measured(rng, radar, start, carrier, snr_db):
    """Errors grow as the SNR falls, and one pulse in thirty is measured five times worse."""
    error = (0.3 + 10 ** (-snr_db / 20)) * (5 if rng.random() < 1 / 30 else 1)
    edges = np.array([start, start + radar.duration]) + rng.normal(0, error * (3 + 0.02 * radar.duration), 2)
    logits = rng.normal(size=len(CLASSES)) + (np.array(CLASSES) == radar.label) * min(2.5 / error, 9)
    probabilities = np.exp(logits) / np.exp(logits).sum()
    label = CLASSES[probabilities.argmax()]
    return NamedSignal(
        0,
        round(edges[0]),
        round(max(edges[1], edges[0] + 16)),
        label,
        float(probabilities.max()),
        dict(zip(CLASSES, probabilities.tolist(), strict=True)),
        snr_db=snr_db + rng.normal(0, 0.4 + 0.5 * error),
        centre_cycles=carrier + rng.normal(0, 0.05 * error * radar.bandwidth),
        bandwidth_cycles=radar.bandwidth * np.exp(rng.normal(0, 0.1 * error)),
        family=FAMILY_OF.get(label),
    )
