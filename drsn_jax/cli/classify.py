"""`drsn classify`."""

import argparse
import json
import math
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from drsn_jax._runtime.startup import start_jax
from drsn_jax.cli import options as shared
from drsn_jax.cli.reading import FILE_HELP, add_reading_arguments, open_recording
from drsn_jax.errors import InputError
from drsn_jax.io.outputs import refuse_existing, refuse_input, write_csv, write_text

if TYPE_CHECKING:
    from drsn_jax.analysis.named_signal import NamedSignal
    from drsn_jax.io.recording import Recording
    from drsn_jax.models.classifier import Classifier

_RECORDING_FLAGS = ("sample_type", "centre", "iq", "channel", "start", "duration", "band", "sigmf", "html", "figure")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help=f"{shared.MODEL_HELP} (default: general)")
    parser.add_argument("--pulses", action="store_true", help="each row of the file is one pulse, already cut")
    parser.add_argument("--classes", type=shared.names, help="choose among these only, such as lfm,nlfm")
    parser.add_argument("file", metavar="FILE", type=Path, help=FILE_HELP)
    add_reading_arguments(parser)
    outputs = parser.add_argument_group("outputs")
    outputs.add_argument("--json", action="store_true", help="print a JSON list instead of the table")
    outputs.add_argument("--csv", type=Path, help="write the table with every measurement and probability")
    outputs.add_argument("--sigmf", type=_sigmf_path, help="write a new NAME.sigmf-meta with these annotations added")
    outputs.add_argument("--html", type=Path, help="write a page with the spectrogram and its labelled boxes")
    outputs.add_argument("--figure", type=shared.figure_path, help="write that spectrogram as .png, .svg or .pdf")
    shared.add_overwrite(parser)


def run(options: argparse.Namespace) -> None:
    from drsn_jax.io.formats import source_files

    outputs = [options.csv, options.html, options.figure, options.sigmf]
    outputs += [options.sigmf.with_suffix(".sigmf-data")] if options.sigmf else []
    refuse_input(source_files(options.file), *outputs)
    refuse_existing(*outputs, overwrite=options.overwrite)
    start_jax()
    from drsn_jax.models.store import DEFAULT_MODEL, load_classifier
    from drsn_jax.report.pulse_table import pulse_table
    from drsn_jax.report.terminal import print_table

    model = load_classifier(options.model or DEFAULT_MODEL).narrowed(options.classes)
    pulses = (_cut_pulses if options.pulses else _whole_recording)(options, model)
    if options.csv:
        _write_csv(options.csv, pulses, model.classes)
    if options.json:
        print(json.dumps([{k: v for k, v in vars(pulse).items() if k != "evidence"} for pulse in pulses]))
    else:
        print_table(pulse_table(pulses))


def _cut_pulses(options: argparse.Namespace, model: "Classifier") -> list["NamedSignal"]:
    from drsn_jax.analysis.cut_pulses import classify_rows

    if stray := [flag for flag in _RECORDING_FLAGS if getattr(options, flag) is not None]:
        raise InputError(f"--{stray[0].replace('_', '-')} is for whole recordings; leave out either it or --pulses.")
    return classify_rows(options.file, model, variable=options.variable, sample_rate_hz=options.sample_rate)


def _whole_recording(options: argparse.Namespace, model: "Classifier") -> list["NamedSignal"]:
    from drsn_jax.analysis.classification import classify
    from drsn_jax.report.annotations import write_annotated
    from drsn_jax.report.terminal import progress_bar

    whole, part = open_recording(options, options.file)
    with progress_bar("Searching", part.length) as advance:
        pulses = classify(part, model, on_progress=lambda samples: advance(samples, ""))
    if options.sigmf:
        write_annotated(options.sigmf, whole, pulses)
    if options.html or options.figure:
        _draw(options, part, pulses)
    return pulses


def _draw(options: argparse.Namespace, recording: "Recording", pulses: Sequence["NamedSignal"]) -> None:
    from drsn_jax.report.overview import overview
    from drsn_jax.report.page import write_figure
    from drsn_jax.report.recording_page import boxed_spectrogram, recording_page

    usual = statistics.median([pulse.stop - pulse.start for pulse in pulses] or [2**14]) / recording.decimation
    image = overview(recording, round(3 * math.sqrt(usual)))
    if options.html:
        write_text(options.html, recording_page(recording, image, pulses))
    if options.figure:
        write_figure(options.figure, boxed_spectrogram(recording, image, pulses))


def _write_csv(path: Path, pulses: Sequence["NamedSignal"], classes: Sequence[str]) -> None:
    from drsn_jax.analysis.named_signal import NamedSignal

    fields = [name for name in NamedSignal.__dataclass_fields__ if name not in ("probabilities", "evidence")]
    rows = ([*(getattr(pulse, name) for name in fields), *pulse.probabilities.values()] for pulse in pulses)
    write_csv(path, [*fields, *(f"p({name})" for name in classes)], rows)


def _sigmf_path(text: str) -> Path:
    return Path(text if text.endswith(".sigmf-meta") else f"{text}.sigmf-meta")
