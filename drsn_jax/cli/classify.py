"""`drsn classify`."""

import argparse
import json
from pathlib import Path

from drsn_jax.cli.runtime import start_jax


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path)
    parser.add_argument("--model", required=True, help="a run folder or a model folder")
    parser.add_argument(
        "--pulses", action="store_true", required=True, help="each row of the file is one pulse, already cut"
    )
    parser.add_argument("--variable", help="the array to read, where the file has several")
    parser.add_argument("--json", action="store_true", help="print a JSON list instead of a table")


def run(options: argparse.Namespace) -> None:
    start_jax()
    from drsn_jax.model_store import load_classifier
    from drsn_jax.recordings.cut_pulses import classify_rows
    from drsn_jax.report.tables import Table, percent
    from drsn_jax.report.terminal import print_table

    pulses = classify_rows(options.file, load_classifier(options.model), variable=options.variable)
    if options.json:
        print(json.dumps([vars(pulse) for pulse in pulses]))
    else:
        rows = [[str(pulse.channel), pulse.label, percent(pulse.confidence)] for pulse in pulses]
        print_table(Table(f"{len(pulses)} pulses", ["row", "label", "confidence, %"], rows))
