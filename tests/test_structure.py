"""The package's layers, as `docs/architecture.md` describes them."""

import ast
import graphlib
import subprocess
import sys

from conftest import ROOT


def imports():
    """For each module, the package's own modules that it imports, at the top or inside a function."""
    names = {path: ".".join(path.relative_to(ROOT).with_suffix("").parts) for path in (ROOT / "drsn_jax").rglob("*.py")}
    known, found = set(names.values()), {}
    for path, name in names.items():
        nodes = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        targets = {
            target for node in nodes for alias in node.names for target in (node.module, f"{node.module}.{alias.name}")
        }
        found[name] = targets & known
    return found


def test_no_modules_or_folders_import_each_other():
    modules, folders = imports(), {}
    for name, targets in modules.items():
        own = name.split(".")[1]
        folders.setdefault(own, set()).update({target.split(".")[1] for target in targets} - {own})
    for graph in (modules, folders):
        assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)


def test_classifying_loads_no_training_and_importing_changes_no_setting():
    script = """
import sys, jax
before = dict(jax.config.values)
import drsn_jax as drsn
drsn.classify, drsn.read_recording, drsn.load_classifier("radar7")
print([name for name in ("drsn_jax.training", "optax", "orbax", "matplotlib", "scipy.signal") if name in sys.modules])
drsn.train, drsn.snr_sweep
print([name for name, value in before.items() if jax.config.values[name] != value])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["[]", "[]"]
