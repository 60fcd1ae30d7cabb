"""The package's layers, as `docs/architecture.md` describes them."""

import ast
import graphlib
import re
import subprocess
import sys

import pytest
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


def folder_imports():
    folders = {}
    for name, targets in imports().items():
        own = name.split(".")[1]
        folders.setdefault(own, set()).update({target.split(".")[1] for target in targets} - {own})
    return folders


def reached_from(folder):
    """The folders that one imports, directly or through others."""
    folders, reached, pending = folder_imports(), set(), [folder]
    while pending:
        pending += (new := folders[pending.pop()] - reached)
        reached |= new
    return reached


def test_no_modules_or_folders_import_each_other():
    for graph in (imports(), folder_imports()):
        assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)


@pytest.mark.parametrize(
    ("folder", "allowed"),
    [
        ("dsp", set()),
        ("io", set()),
        ("signals", {"dsp", "plugins"}),
        ("detection", {"dsp", "io"}),  # It knows no model and no class name.
        ("models", {"dsp", "io", "plugins", "signals", "wavelets"}),
        ("analysis", {"datasets", "detection", "dsp", "io", "models", "plugins", "signals", "wavelets"}),
    ],
)
def test_a_folder_reaches_only_the_layers_below_it(folder, allowed):
    assert reached_from(folder) <= allowed | {"errors", "_runtime"}


def test_the_report_runs_no_model():
    assert not folder_imports()["report"] & {"models", "training", "detection"}
    for path in (ROOT / "drsn_jax" / "report").rglob("*.py"):
        assert not re.search(r"\.(predict|predict_each|logits|apply)\(", path.read_text()), path


def test_few_modules_are_loose_and_the_docs_name_every_folder():
    package, page = ROOT / "drsn_jax", (ROOT / "docs" / "architecture.md").read_text()
    assert len(list(package.glob("*.py"))) <= 4
    for folder in {path.parent for path in package.rglob("__init__.py")} - {package}:
        assert f"{folder.name}/" in page, folder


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
