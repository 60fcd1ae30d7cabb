"""Deinterleaving and pooled naming, from samples: `python -m benchmarks.emitters [four] [crowded] [pooled]`.

`crowded` needs scikit-learn, for HDBSCAN.
"""

import dataclasses
import itertools
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.optimize

import drsn_jax as drsn
from benchmarks.radar_scenes import KINDS, Radar, draw_radars, draw_samples, sources
from drsn_jax._runtime.startup import start_jax
from drsn_jax.analysis.emitters.descriptors import Descriptors
from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.report.tables import Table, percent
from drsn_jax.report.terminal import print_table

SEED, SCENE_SAMPLES = 2027, 2**20
SCENES_BY_RADARS = {4: 25, 10: 5, 20: 3}
INTERVAL_ERROR = 0.04
MIN_CLUSTER_SIZES = (5, 10, 20, 40)
POOLED_PULSES, POOLED_DURATION, POOLED_INTERVAL, POOLED_BANDWIDTH = 30, 512, 8000, 0.05
POOLED_SNR_DB, POOLED_TRIALS, NAMED_SHARE = range(-12, -1, 2), 3, 0.9


class Scene(NamedTuple):
    """`truth` has each signal's radar, or -1 for one that is no single pulse. `sent` counts the pulses."""

    radars: list[Radar]
    sent: int
    signals: list[NamedSignal]
    truth: np.ndarray


def classified(rng: np.random.Generator, radars: list[Radar], length: int, *, fit: bool) -> Scene:
    samples, pulses = draw_samples(rng, radars, length)
    signals = drsn.classify(drsn.Recording.of(samples), fit=fit)
    return Scene(radars, len(pulses), signals, sources(signals, pulses))


def scenes(count: int) -> Iterator[Scene]:
    for number in range(SCENES_BY_RADARS[count]):
        rng = np.random.default_rng([SEED, count, number])
        yield classified(rng, draw_radars(rng, count), SCENE_SAMPLES, fit=False)


def tally(scene: Scene) -> tuple[int, int, int, int, int]:
    """Pulses sent, found, and with their own emitter; radars, and those with the right pattern and interval.

    Radars and emitters are paired one to one.
    """
    emitters, is_pulse = drsn.describe_emitters(scene.signals), scene.truth >= 0
    shared = np.zeros((len(scene.radars), len(emitters)), int)
    np.add.at(shared, (scene.truth[is_pulse], numbers(scene)[is_pulse] - 1), 1)
    pairs = scipy.optimize.linear_sum_assignment(shared, maximize=True)
    right = sum(
        emitters[column].pattern == scene.radars[row].pattern
        and abs(emitters[column].repetition_interval / np.mean(scene.radars[row].levels) - 1) <= INTERVAL_ERROR
        for row, column in zip(*pairs, strict=True)
    )
    return scene.sent, is_pulse.sum(), shared[pairs].sum(), len(scene.radars), right


def numbers(scene: Scene) -> np.ndarray:
    return np.array([signal.emitter for signal in scene.signals])


def tally_cells(all_scenes: Sequence[Scene]) -> dict[str, str]:
    sent, found, own, radars, right = np.sum([tally(scene) for scene in all_scenes], axis=0)
    return {
        "radars": f"{len(all_scenes[0].radars)}, in {len(all_scenes)} scenes",
        "pulses": f"{sent:,}",
        "found, %": percent(found / sent),
        "own emitter, % of found": percent(own / found),
        "% of sent": percent(own / sent),
        "pattern and interval, %": percent(right / radars),
    }


def hdbscan_groups(scene: Scene) -> Iterator[np.ndarray]:
    """One grouping for each setting: two scalings, with and without the label, and noise as one group or as many."""
    from sklearn.cluster import HDBSCAN

    signals = Descriptors.of(scene.signals)
    kinds = np.eye(signals.kinds.max() + 1)[signals.kinds]
    scales = signals.features.std(axis=0), signals.tolerances(np.arange(len(kinds)))
    for scale, label_weight, size in itertools.product(scales, (0, 1), MIN_CLUSTER_SIZES):
        points = np.hstack([signals.features / scale, label_weight * kinds])
        groups = HDBSCAN(min_cluster_size=size, copy=True).fit_predict(points)
        yield groups
        yield np.where(groups < 0, -1 - np.arange(len(groups)), groups)


def v_measures(scene: Scene) -> list[float]:
    """Ours, then HDBSCAN's under each setting."""
    from sklearn.metrics import v_measure_score

    is_pulse = scene.truth >= 0
    return [v_measure_score(scene.truth[is_pulse], each[is_pulse]) for each in (numbers(scene), *hdbscan_groups(scene))]


def four() -> Table:
    cells = tally_cells(list(scenes(4)))
    return Table("Four radars", list(cells), [list(cells.values())])


def crowded() -> Table:
    """HDBSCAN gets the setting that suits these very scenes best."""
    rows = []
    for count in (10, 20):
        all_scenes = list(scenes(count))
        ours, *theirs = np.mean([v_measures(scene) for scene in all_scenes], axis=0)
        rows.append(tally_cells(all_scenes) | {"V-measure": f"{ours:.3f}", "HDBSCAN's": f"{max(theirs):.3f}"})
    return Table("Many radars", list(rows[0]), [list(row.values()) for row in rows])


def named_shares(snr_db: float) -> np.ndarray:
    """Of the pulses sent, the shares found and named; and the share of radars whose busiest emitter is named."""
    shares = []
    for (index, kind), trial in itertools.product(enumerate(KINDS), range(POOLED_TRIALS)):
        rng = np.random.default_rng([SEED, index, trial])
        radar = Radar(kind, POOLED_DURATION, POOLED_BANDWIDTH, (), snr_db, (POOLED_INTERVAL,))
        radar = dataclasses.replace(radar, carriers=draw_radars(rng, 1)[0].carriers[:1])
        scene = classified(rng, [radar], POOLED_PULSES * POOLED_INTERVAL, fit=True)
        labels = [signal.label for signal, source in zip(scene.signals, scene.truth, strict=True) if source >= 0]
        busiest = max(drsn.describe_emitters(scene.signals), key=lambda emitter: emitter.count, default=None)
        shares.append(
            [len(labels) / scene.sent, labels.count(kind) / scene.sent, bool(busiest and busiest.label == kind)]
        )
    return np.mean(shares, axis=0)


def crossing(shares: np.ndarray) -> str:
    """The SNR above which the share stays at `NAMED_SHARE` or more."""
    lowest_from_here = np.minimum.accumulate(shares[::-1])[::-1]
    if not lowest_from_here[0] < NAMED_SHARE <= lowest_from_here[-1]:
        return "out of range"
    at = np.searchsorted(lowest_from_here, NAMED_SHARE)
    return f"{np.interp(NAMED_SHARE, shares[at - 1 : at + 1], POOLED_SNR_DB[at - 1 : at + 1]):.1f} dB"


def pooled() -> Table:
    columns = np.transpose([named_shares(snr_db) for snr_db in POOLED_SNR_DB])
    names = "pulse found", "pulse named", f"emitter of {POOLED_PULSES} named"
    rows = [[name, *map(percent, shares), crossing(shares)] for name, shares in zip(names, columns, strict=True)]
    return Table("Pooled evidence, %", ["", *(f"{snr_db} dB" for snr_db in POOLED_SNR_DB), "90% at"], rows)


def main() -> None:
    start_jax()
    parts = {part.__name__: part for part in (four, crowded, pooled)}
    for name in sys.argv[1:] or parts:
        print_table(parts[name]())


if __name__ == "__main__":
    main()
