"""Signals and emitters as JSON objects and as rows of a CSV file."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drsn_jax.analysis.emitters.emitter import Emitter
from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.io.outputs import write_csv


def as_record(row: NamedSignal | Emitter) -> dict[str, Any]:
    """The fields that go into JSON: all but the evidence, which is only for drawing."""
    return {name: value for name, value in vars(row).items() if name != "evidence"}


def write_records(
    path: Path, kind: type[NamedSignal] | type[Emitter], rows: Sequence[NamedSignal | Emitter], classes: Sequence[str]
) -> None:
    """Write a CSV file. A signal's probabilities get a column each, and a stagger's levels share one."""
    names = [field.name for field in dataclasses.fields(kind) if field.name not in ("probabilities", "evidence")]
    classes = classes if kind is NamedSignal else ()

    def cells(row: Any) -> list[Any]:
        values = (getattr(row, name) for name in names)
        joined = [" ".join(map(str, value)) if isinstance(value, tuple) else value for value in values]
        return [*joined, *(row.probabilities.get(name) for name in classes)]

    write_csv(path, [*names, *(f"p({name})" for name in classes)], map(cells, rows))
