"""Give a model folder the `memory.npz` from which `drsn train --add` keeps its classes.

    python -m scripts.remember_classes drsn_jax/shipped/general

Run it whenever the shipped weights change. Without it, every user's first `--add` compiles the whole generator.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import jax

import drsn_jax as drsn
from drsn_jax.experiment.replay import with_recalled_classes

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    model = with_recalled_classes(jax.random.key(0), drsn.load_classifier(folder).replace(memory=None))
    with tempfile.TemporaryDirectory() as scratch:
        drsn.save_classifier(model, Path(scratch) / "model")
        shutil.copy(Path(scratch) / "model" / "memory.npz", folder)
