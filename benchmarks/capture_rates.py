"""Symbol and chirp rates in real captures: `python -m benchmarks.capture_rates FOLDER [URH.json [MODEL]]`.

The folder's `expected.json` lists `files`, each with its `file`, `sample_type`, and true `symbol_rate` or `chirp_rate`
in cycles per sample. `urh_rates.py` writes the peer's answers.
"""

import json
import sys
from pathlib import Path

import drsn_jax as drsn
from drsn_jax.report.tables import Table
from drsn_jax.report.terminal import print_table


def error(value: float | None, true: float) -> str:
    return "null" if value is None else f"{100 * (value / true - 1):+.2f}"


def main(folder: str, peer: str = "", name: str = "general") -> None:
    model, urh, rows = drsn.load_classifier(name), json.loads(Path(peer).read_text()) if peer else {}, []
    for capture in json.loads((Path(folder) / "expected.json").read_text())["files"]:
        key = "chirp_rate" if capture.get("chirp_rate") else "symbol_rate"
        if true := capture[key]:
            recording = drsn.read_recording(Path(folder) / capture["file"], sample_type=capture["sample_type"])
            signals = drsn.classify(recording, model)
            given = [each for each in signals if getattr(each, f"{key}_cycles")]
            # The file's answer is that of the signal with the most energy, among those that have one.
            given.sort(key=lambda each: -(each.stop - each.start) * 10 ** (each.snr_db / 10))
            rates = [getattr(each, f"{key}_cycles") for each in given]
            wrong = sum(abs(rate / true - 1) > 0.03 for rate in rates)
            ours = error(rates[0] if rates else None, true)
            theirs = error(urh[capture["file"]], true) if capture["file"] in urh else ""
            rows.append([capture["file"], key, ours, theirs, f"{len(signals)}, {len(rates)}, {wrong}"])
    print_table(Table("Errors, %", ["file", "of", "drsn", "URH", "signals, with a rate, over 3% out"], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
