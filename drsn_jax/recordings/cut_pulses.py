"""Naming pulses that are already cut, one to a row."""

import logging
from pathlib import Path

from drsn_jax.classifier import Classifier
from drsn_jax.datasets.dataset import CHUNK_SAMPLES
from drsn_jax.errors import InputError
from drsn_jax.files.arrays import ArrayFile
from drsn_jax.recordings.pulse import Pulse
from drsn_jax.rows import as_rows

_log = logging.getLogger("drsn_jax")


def classify_rows(path: Path, model: Classifier, *, variable: str | None = None) -> list[Pulse]:
    """Each row of the file is a channel that holds one pulse."""
    file = ArrayFile(path)
    name = file.signal_name(variable)
    stored = file.arrays[name]
    if not stored.size:
        raise InputError(f"{name} in {path} holds no samples.")
    single = len(stored.shape) < 2 or stored.shape[1:] == (1,)
    step = stored.size if single else max(CHUNK_SAMPLES * stored.shape[0] // stored.size, 1)
    pulses: list[Pulse] = []
    for first in range(0, 1 if single else stored.shape[0], step):
        rows = as_rows(stored.whole().ravel() if single else stored[first : first + step], first_row=first)
        probabilities = model.predict(rows)
        for label, row in zip(model.labels(probabilities), probabilities.tolist(), strict=True):
            pulses.append(
                Pulse(len(pulses), 0, rows.shape[1], label, max(row), dict(zip(model.classes, row, strict=True)))
            )
    kind = "complex" if rows.dtype.kind == "c" else "real"
    _log.info("Read %s in %s as %d pulses of %d %s samples.", name, path, len(pulses), rows.shape[1], kind)
    return pulses
