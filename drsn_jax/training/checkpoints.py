"""Orbax checkpoints of NumPy arrays, which any number of devices can resume from.

Orbax reads its folder's path as a glob pattern, so it works in a temporary folder, and we copy to and from the run's.
"""

import errno
import json
import logging
import shutil
import tempfile
import zlib
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from drsn_jax.errors import InputError
from drsn_jax.io.outputs import written_whole
from drsn_jax.training.progress import Progress
from drsn_jax.training.step import TrainState

FORMAT_VERSION = 1
KEPT = 2

_CONTENTS = "contents.json"
_SCRATCH_NAME = "checkpoint"
_SPARE_BYTES = 2**21

_log = logging.getLogger("drsn_jax")


def save_checkpoint(folder: Path, progress: Progress) -> None:
    """Add `folder/EPOCH`, and only then drop the oldest."""
    if not progress.epochs_done or (folder / str(progress.epochs_done)).exists():
        return
    tree = _as_tree(progress)
    with written_whole(folder.resolve() / str(progress.epochs_done)) as draft, tempfile.TemporaryDirectory() as scratch:
        full = OSError(errno.ENOSPC, "No room for a checkpoint; free some, and repeat the command to resume")
        # Orbax meets a full disk with pages of errors from its threads, so look first.
        if shutil.disk_usage(draft.parent).free < sum(leaf.nbytes for leaf in jax.tree.leaves(tree)) + _SPARE_BYTES:
            raise full
        try:
            _checkpointer().save(Path(scratch) / _SCRATCH_NAME, args=ocp.args.StandardSave(tree))
        except ValueError as error:  # How TensorStore reports a failed write.
            raise full from error
        shutil.copytree(Path(scratch) / _SCRATCH_NAME, draft)
        _list_contents(draft)
    for old in _newest_first(folder)[KEPT:]:
        shutil.rmtree(old)


def restore_checkpoint(folder: Path, fresh: Progress) -> Progress:
    """The newest checkpoint that is intact, or `fresh` if there is none. Damaged ones are renamed, not deleted."""
    for path in _newest_first(folder):
        if _is_intact(path):
            arrays = _read(path, _as_tree(fresh))
            optimizer_state = jax.tree.unflatten(jax.tree.structure(fresh.state.optimizer_state), arrays["optimizer"])
            return Progress(TrainState(arrays["variables"], optimizer_state), arrays["best"], arrays["history"])
        aside = path.with_name(f"{path.name}-damaged-{len(list(folder.iterdir()))}")
        _log.warning(
            "The checkpoint %s is damaged; it is now %s, and the run resumes from before it.", path, aside.name
        )
        path.rename(aside)
    return fresh


def _read(path: Path, like: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(path, Path(scratch) / _SCRATCH_NAME)
        # Where version 0.1 let Orbax see a path with brackets, the one process's part was never merged into the top.
        if not (copy / "manifest.ocdbt").exists():
            shutil.copytree(path / "ocdbt.process_0", copy, dirs_exist_ok=True)
        try:
            return _checkpointer().restore(copy, args=ocp.args.StandardRestore(like))
        except ValueError as error:
            raise InputError(
                f"{path} holds the weights of another network; restore its code, or choose another `workdir`."
            ) from error


def _is_intact(path: Path) -> bool:
    """Orbax meets a damaged file with pages of errors from its threads, or with wrong numbers, so look first."""
    try:
        contents = json.loads((path / _CONTENTS).read_text())
        if (version := contents["format_version"]) <= FORMAT_VERSION:
            return all(_checksum(path / name) == checksum for name, checksum in contents["crc32"].items())
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return False
    raise InputError(f"{path} has checkpoint format {version}, from a newer drsn-jax; upgrade to resume it.")


def _list_contents(path: Path) -> None:
    files = sorted(filter(Path.is_file, path.rglob("*")))
    checksums = {file.relative_to(path).as_posix(): _checksum(file) for file in files}
    (path / _CONTENTS).write_text(json.dumps({"format_version": FORMAT_VERSION, "crc32": checksums}, indent=2) + "\n")


def _checksum(file: Path) -> int:
    return zlib.crc32(file.read_bytes())


def _as_tree(progress: Progress) -> dict[str, Any]:
    return {
        "variables": progress.state.variables,
        "optimizer": [np.asarray(leaf) for leaf in jax.tree.leaves(progress.state.optimizer_state)],
        "best": progress.best_variables,
        "history": progress.history,
    }


def _newest_first(folder: Path) -> list[Path]:
    return sorted((path for path in folder.glob("*") if path.name.isdigit()), key=lambda path: -int(path.name))


def _checkpointer() -> ocp.Checkpointer:
    """The classic API, which the older Orbax of the `onnx` extra has too. A process acts alone, without barriers."""
    alone = ocp.options.MultiprocessingOptions(primary_host=jax.process_index(), active_processes={jax.process_index()})
    return ocp.Checkpointer(ocp.StandardCheckpointHandler(multiprocessing_options=alone), multiprocessing_options=alone)
