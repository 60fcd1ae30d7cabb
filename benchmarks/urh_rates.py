"""Write Universal Radio Hacker's symbol rate for each capture, as JSON, for `benchmarks/capture_rates.py`.

    python benchmarks/urh_rates.py FOLDER > urh.json

Run it in an environment of its own, with `pip install urh==2.10.0`. It imports nothing of drsn-jax.
"""

import json
import sys
from pathlib import Path

import numpy as np
from urh.ainterpretation import AutoInterpretation
from urh.signalprocessing.IQArray import IQArray
from urh.signalprocessing.Signal import Signal

TYPES = {"cu8": np.uint8, "cs8": np.int8, "cs16": np.int16, "cf32": np.float32}


def samples(path: Path, sample_type: str | None) -> IQArray:
    if sample_type is None:
        return Signal(str(path), "").iq_array
    values = IQArray(np.fromfile(path, TYPES[sample_type]))
    return IQArray(values.convert_to(np.int8)) if sample_type == "cu8" else values  # As it opens such a file itself.


def main(folder: str) -> None:
    rates = {}
    for capture in json.loads((Path(folder) / "expected.json").read_text())["files"]:
        if capture["symbol_rate"]:
            estimate = AutoInterpretation.estimate(samples(Path(folder) / capture["file"], capture["sample_type"]))
            rates[capture["file"]] = estimate and 1 / estimate["bit_length"]
    print(json.dumps(rates))


if __name__ == "__main__":
    main(*sys.argv[1:])
