"""How fast recordings are read, beside the `sigmf` package: `python -m benchmarks.reading`."""

import json
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import sigmf

from drsn_jax.io.formats import read_recording
from drsn_jax.io.recording import Annotation
from drsn_jax.io.sigmf.writer import annotation_fields, write_sigmf

SAMPLES, ANNOTATIONS = 2**25, 10_000
NUMBERS = {"cu8": "u1", "ci8": "i1", "ci16_le": "<i2", "cf32_le": "<f4"}


def seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=3))


def write_pair(path: Path, datatype: str, samples: int) -> None:
    fields = {"core:datatype": datatype, "core:version": "1.2.0", "core:sample_rate": 1e6}
    path.write_text(json.dumps({"global": fields, "captures": [{"core:sample_start": 0}], "annotations": []}))
    values = np.random.default_rng(0).integers(0, 100, 2 * samples, np.uint8)
    values.astype(NUMBERS[datatype]).tofile(path.with_suffix(".sigmf-data"))


def read_ours(path: Path) -> None:
    for _ in read_recording(path).blocks():
        pass


def read_theirs(path: Path) -> None:
    file = sigmf.fromfile(path, skip_checksum=True)
    for start, stop in read_recording(path).block_spans():
        file.read_samples(start, stop - start)


def annotate_ours(path: Path) -> None:
    recording = read_recording(path)
    marks = [annotation_fields(Annotation(k, k + 1, "cw"), recording) for k in range(ANNOTATIONS)]
    write_sigmf(path.with_stem("ours"), recording, marks)


def annotate_theirs(path: Path) -> None:
    file = sigmf.fromfile(path, skip_checksum=True)
    for start in range(ANNOTATIONS):
        file.add_annotation(start, 1, {"core:label": "cw"})
    file.tofile(path.with_stem("theirs"), overwrite=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "capture.sigmf-meta"
        print("| | drsn-jax | `sigmf` |\n| --- | --: | --: |")
        for datatype in NUMBERS:
            write_pair(path, datatype, SAMPLES)
            ours, theirs = (SAMPLES / seconds(partial(read, path)) / 1e6 for read in (read_ours, read_theirs))
            print(f"| Reading `{datatype}`, million samples a second | {ours:,.0f} | {theirs:,.0f} |")
        write_pair(path, "cu8", ANNOTATIONS)
        ours, theirs = seconds(partial(annotate_ours, path)), timeit.timeit(partial(annotate_theirs, path), number=1)
        print(f"| Writing {ANNOTATIONS:,} annotations, seconds | {ours:.2f} | {theirs:.2f} |")


if __name__ == "__main__":
    main()
