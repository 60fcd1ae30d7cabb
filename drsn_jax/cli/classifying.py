"""The work of `drsn classify`: from each input to the outputs that were asked for. It loads JAX."""

import argparse
import contextlib
import dataclasses
import itertools
import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from drsn_jax.analysis.classification import classify_stream
from drsn_jax.analysis.cut_pulses import classify_rows
from drsn_jax.analysis.emitters.emitter import Emitter, describe_emitters
from drsn_jax.analysis.emitters.tracking import EmitterTracker
from drsn_jax.analysis.measurements import MAX_SIGNALS, with_emitters
from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.cli.reading import open_recording, select_part
from drsn_jax.errors import look_up
from drsn_jax.io.live import LiveRecording
from drsn_jax.io.outputs import write_text
from drsn_jax.io.recording import Recording
from drsn_jax.models.store import DEFAULT_MODEL, load_classifier
from drsn_jax.report.annotations import write_annotated
from drsn_jax.report.overview import Overview
from drsn_jax.report.records import as_record, write_records
from drsn_jax.report.signal_tables import LIVE_COLUMNS, emitter_summary, signal_cells, terminal_tables
from drsn_jax.report.terminal import print_table, progress_bar, row_printer
from drsn_jax.signals.taxonomy import FAMILY_OF, UNKNOWN

Row = TypeVar("Row", NamedSignal, Emitter)

_log = logging.getLogger("drsn_jax")


class Classifying:
    """One model, loaded once, and the rows of all inputs so far."""

    def __init__(self, options: argparse.Namespace, *, has_several_inputs: bool) -> None:
        self._options, self._has_several_inputs = options, has_several_inputs
        self._by_emitter = options.by == "emitter"
        self._needs_all = any((options.csv, options.sigmf, options.html, options.figure, options.json))
        self._model = load_classifier(options.model or DEFAULT_MODEL)
        self._classes = self._model.narrowed(options.classes).classes
        families = [FAMILY_OF[name] for name in self._classes if name in FAMILY_OF]
        labels = {name.casefold(): name for name in (*self._classes, *families, UNKNOWN)}
        self._labels = {look_up(labels, name.casefold(), "label") for name in options.label or ()}
        self._rows: list[NamedSignal | Emitter] = []
        self._last_number, self._numbers_in_lines = 0, itertools.count(1)

    def add_file(self, path: Path) -> None:
        options = self._options
        if options.pulses:
            reading = {"variable": options.variable, "sample_rate_hz": options.sample_rate}
            pulses = classify_rows(path, self._model, classes=options.classes, fit=options.fit, **reading)
            self._report(path, list(_from_file(path, pulses)), [])
            return
        whole, part = open_recording(options, path)
        overview = Overview(part) if options.html or options.figure else None
        with progress_bar("Searching", part.length, hidden=options.jsonl) as advance:
            stream = self._search(path, part, overview, lambda samples: advance(samples, ""))
            if prints_lines := options.jsonl and not self._by_emitter:
                stream = self._tracked(stream, EmitterTracker(self._numbers_in_lines), prints_lines=True)
            signals, emitters = self._gather(stream, part, keeps=self._needs_all or not prints_lines)
        if options.sigmf:
            write_annotated(options.sigmf, whole, self._shown(signals))
        self._draw(overview, signals, emitters)
        self._report(path, signals, emitters, are_printed=prints_lines)

    def add_pipe(self, path: Path, whole: LiveRecording) -> None:
        """Print each signal as it ends, and the emitters when the pipe does."""
        options, part = self._options, select_part(self._options, whole)
        overview = Overview(part) if options.html or options.figure else None
        _log.info("Reading %s. Ctrl-C ends it.", whole)
        tracker, prints_lines = EmitterTracker(), not (options.json or self._by_emitter)
        stream = self._search(path, part, overview, lambda samples: None)
        if prints_lines or not self._needs_all:
            stream = self._tracked(stream, tracker, prints_lines=prints_lines)
        signals, emitters = self._gather(_while_they_fit(stream) if self._needs_all else stream, part, self._needs_all)
        self._draw(overview, signals, emitters)
        if prints_lines:
            with contextlib.redirect_stdout(sys.stderr if options.jsonl else sys.stdout):
                print()
                print_table(emitter_summary(self._shown(tracker.emitters())))
        self._report(path, signals, emitters if self._needs_all else tracker.emitters(), are_printed=prints_lines)

    def finish(self) -> None:
        """Write what covers all inputs."""
        if self._options.csv:
            write_records(self._options.csv, Emitter if self._by_emitter else NamedSignal, self._rows, self._classes)
        if self._options.json:
            print(json.dumps([as_record(row) for row in self._rows]))
        sys.stdout.flush()

    def _shown(self, rows: Iterable[Row]) -> list[Row]:
        sure = (row for row in rows if row.confidence >= self._options.min_confidence)
        return [row for row in sure if not self._labels or self._labels & {row.label, row.family}]

    def _search(
        self, path: Path, part: Recording, overview: Overview | None, on_progress: Callable[[int], None]
    ) -> Iterator[NamedSignal]:
        options = self._options
        stream = classify_stream(
            part,
            self._model,
            classes=options.classes,
            fit=options.fit,
            evidence=bool(options.html),
            on_progress=on_progress,
            on_block=overview.add if overview else lambda block: None,
        )
        return _from_file(path, stream)

    def _tracked(
        self, stream: Iterable[NamedSignal], tracker: EmitterTracker, *, prints_lines: bool
    ) -> Iterator[NamedSignal]:
        """Each signal with its emitter as far as that is known, and printed at once if `prints_lines`."""
        print_row = row_printer(LIVE_COLUMNS)
        for signal in map(tracker.assign, stream):
            if prints_lines and self._shown([signal]):
                _print_json_line(signal) if self._options.jsonl else print_row(signal_cells(signal))
            yield signal

    def _gather(
        self, stream: Iterable[NamedSignal], part: Recording, keeps: bool
    ) -> tuple[list[NamedSignal], list[Emitter]]:
        """Run the stream to its end. Unless it `keeps` the signals, an endless one takes bounded memory."""
        signals = with_emitters((signal for signal in stream if keeps), part.name, self._last_number + 1)
        emitters = describe_emitters(signals)
        self._last_number += len(emitters)
        return signals, emitters

    def _report(
        self, path: Path, signals: list[NamedSignal], emitters: list[Emitter], *, are_printed: bool = False
    ) -> None:
        options, signals, emitters = self._options, self._shown(signals), self._shown(emitters)
        rows = emitters if self._by_emitter else signals
        if options.csv or options.json:
            self._rows += rows
        if options.json or are_printed:
            return
        if options.jsonl:
            for row in rows:
                _print_json_line(row)
            return
        # A reader that has seen enough, as `head` has, must not cost the user their CSV file.
        with contextlib.suppress(BrokenPipeError) if options.csv else contextlib.nullcontext():
            for table in terminal_tables(signals, emitters, options.by):
                print_table(table._replace(title=f"{path}: {table.title}") if self._has_several_inputs else table)

    def _draw(self, overview: Overview | None, signals: list[NamedSignal], emitters: list[Emitter]) -> None:
        signals = self._shown(signals)
        numbers = {signal.emitter for signal in signals}
        emitters = [emitter for emitter in emitters if emitter.emitter in numbers]
        if overview and self._options.html:
            from drsn_jax.report.explorer.page import explorer_page

            write_text(self._options.html, explorer_page(overview, signals, emitters))
        if overview and self._options.figure:
            from drsn_jax.report.page import write_figure
            from drsn_jax.report.recording_figure import boxed_spectrogram

            write_figure(self._options.figure, boxed_spectrogram(overview, signals, emitters))


def _from_file(path: Path, signals: Iterable[NamedSignal]) -> Iterator[NamedSignal]:
    name = str(path).encode(errors="backslashreplace").decode()  # A name's bytes need not be UTF-8.
    return (dataclasses.replace(signal, file=name) for signal in signals)


def _while_they_fit(signals: Iterator[NamedSignal]) -> Iterator[NamedSignal]:
    """A pipe cannot be read again, so at the limit it is ended and its outputs are written, not refused."""
    yield from itertools.islice(signals, MAX_SIGNALS)
    if next(signals, None):
        _log.warning("Stopped at %s signals, the most that one output holds. --jsonl has no limit.", f"{MAX_SIGNALS:,}")


def _print_json_line(row: NamedSignal | Emitter) -> None:
    print(json.dumps(as_record(row)), flush=True)
