"""Crowded captures: the signals found and named, and the boxes that are extra. `python -m benchmarks.scenes`.

`--torchsig FILE` adds the scenes that `benchmarks/torchsig_scenes.py` wrote, and `--captures FOLDER` a folder of real
captures with an `expected.json`. `--figures FOLDER` draws each of the captures, and the first scene of each kind.
"""

import argparse
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import jax
import numpy as np

import drsn_jax as drsn
from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.datasets.generated_recording import scene_recording
from drsn_jax.io.recording import Annotation
from drsn_jax.report.overview import Overview
from drsn_jax.report.page import write_figure
from drsn_jax.report.recording_figure import boxed_spectrogram
from drsn_jax.report.tables import Table, percent
from drsn_jax.report.terminal import print_table
from drsn_jax.signals.scenes import EIGHT_BIT_RECEIVER

SEED = 2027
KINDS = {"15 to 30 dB": {}, "10 to 45 dB, eight bits": {"snr_db": (10, 45), "receiver": EIGHT_BIT_RECEIVER}}


def matches(truth: Sequence[Annotation], found: Sequence[NamedSignal]) -> dict[int, Annotation]:
    """Each signal's box, by its place in `found`: one that shares half of both lengths, and is centred in its band."""
    matched: dict[int, Annotation] = {}
    for signal in truth:
        for place, box in enumerate(found):
            shared = min(signal.stop, box.stop) - max(signal.start, box.start)
            is_in_time = 2 * shared >= max(signal.stop - signal.start, box.stop - box.start)
            if (
                place not in matched
                and is_in_time
                and signal.band_cycles[0] <= box.centre_cycles <= signal.band_cycles[1]
            ):
                matched[place] = signal
                break
    return matched


def scores(scenes: Iterable[tuple[Sequence[Annotation], Sequence[NamedSignal]]]) -> list[str]:
    """The count of signals, and as shares of it those found, those named rightly and the extra boxes."""
    counts = np.zeros(4)
    for truth, found in scenes:
        matched = matches(truth, found)
        named = sum(getattr(found[place], "label", None) == signal.label for place, signal in matched.items())
        counts += len(truth), len(matched), named, len(found) - len(matched)
    return [f"{counts[0]:,.0f}", *(percent(each / counts[0]) for each in counts[1:])]


def classified(recording: drsn.Recording, figure: Path | None) -> list[NamedSignal]:
    signals = drsn.classify(recording)
    if figure:
        overview = Overview(recording)
        for block in recording.blocks():
            overview.add(block)
        write_figure(figure, boxed_spectrogram(overview, signals, drsn.describe_emitters(signals)))
    return signals


def own_scenes(count: int, figures: Path | None) -> list[list[str]]:
    rows = []
    for number, (name, settings) in enumerate(KINDS.items()):
        keys = jax.random.split(jax.random.key(SEED + number), count)
        recordings = (scene_recording(drsn.draw_scene(key, **settings)) for key in keys)
        results = (
            (each.annotations, classified(each, figures / f"scene_{number}.png" if figures and not k else None))
            for k, each in enumerate(recordings)
        )
        rows.append([f"Six emitters, {name}", *scores(results)])
    return rows


def torchsig_scenes(path: Path) -> list[str]:
    stored = np.load(path)
    boxes = stored["boxes"]
    count, found, _, extra = scores(
        (
            [Annotation(start, stop, "", (low, high)) for _, start, stop, low, high in boxes[boxes[:, 0] == number]],
            drsn.detect(drsn.Recording.of(samples)),
        )
        for number, samples in enumerate(stored["samples"])
    )
    return ["TorchSig's wideband scenes", count, found, "", extra]


def captures(folder: Path, figures: Path | None) -> Table:
    rows = []
    for entry in json.loads((folder / "expected.json").read_text())["files"]:
        signals = classified(drsn.read_recording(folder / entry["file"]), figures and figures / f"{entry['file']}.png")
        labels = ", ".join(
            f"{count} {name}" for name, count in zip(*np.unique_counts([each.label for each in signals]), strict=True)
        )
        rows.append([entry["file"], " to ".join(map(str, entry["packets"] or [])), "/".join(entry["labels"]), labels])
    return Table("Real captures", ["file", "packets", "truth", "rows"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=30, help="of each kind")
    for name in ("--torchsig", "--captures", "--figures"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    if options.captures:
        print_table(captures(options.captures, options.figures))
    rows = own_scenes(options.scenes, options.figures) if options.scenes else []
    rows += [torchsig_scenes(options.torchsig)] if options.torchsig else []
    print_table(Table("Crowded scenes", ["scenes", "signals", "found, %", "named, %", "extra, %"], rows))


if __name__ == "__main__":
    main()
