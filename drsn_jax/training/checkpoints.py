"""Orbax checkpoints of NumPy arrays, which any number of devices can resume from."""

import errno
import logging
import shutil
import zlib
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from drsn_jax.errors import InputError
from drsn_jax.outputs import written_whole
from drsn_jax.training.progress import Progress
from drsn_jax.training.step import TrainState

FORMAT_VERSION = 1
KEPT = 2

_SPARE_BYTES = 2**21

_log = logging.getLogger("drsn_jax")


def save_checkpoint(folder: Path, progress: Progress) -> None:
    """Add `folder/EPOCH`, and only then drop the oldest."""
    if not progress.epochs_done or (folder / str(progress.epochs_done)).exists():
        return
    arrays = _as_tree(progress)
    tree = {**arrays, "format_version": np.array(FORMAT_VERSION), "checksum": _checksum(arrays)}
    with written_whole(folder.resolve() / str(progress.epochs_done)) as draft:
        full = OSError(errno.ENOSPC, "No room for a checkpoint; free some, and repeat the command to resume")
        # Orbax meets a full disk with pages of errors from its threads, so look first.
        if shutil.disk_usage(draft.parent).free < sum(leaf.nbytes for leaf in jax.tree.leaves(tree)) + _SPARE_BYTES:
            raise full
        try:
            _checkpointer().save(draft, tree)
        except ValueError as error:  # How TensorStore reports a failed write.
            raise full from error
    for old in _newest_first(folder)[KEPT:]:
        shutil.rmtree(old)


def restore_checkpoint(folder: Path, fresh: Progress) -> Progress:
    """The newest checkpoint that is intact, or `fresh` if there is none. Damaged ones are renamed, not deleted."""
    for path in _newest_first(folder):
        arrays = _read(path, _as_tree(fresh))
        if arrays is not None:
            optimizer_state = jax.tree.unflatten(jax.tree.structure(fresh.state.optimizer_state), arrays["optimizer"])
            return Progress(TrainState(arrays["variables"], optimizer_state), arrays["best"], arrays["history"])
        aside = path.with_name(f"{path.name}-damaged-{len(list(folder.iterdir()))}")
        _log.warning(
            "The checkpoint %s is damaged; it is now %s, and the run resumes from before it.", path, aside.name
        )
        path.rename(aside)
    return fresh


def _read(path: Path, like: dict[str, Any]) -> dict[str, Any] | None:
    try:
        tree = _checkpointer().restore(path.resolve(), like | {"format_version": np.array(0), "checksum": np.array(0)})
    except Exception:  # noqa: BLE001  Damage surfaces as whatever Orbax's storage layers raise.
        return None
    version, checksum = tree.pop("format_version"), tree.pop("checksum")
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has checkpoint format {version}, from a newer drsn-jax; upgrade to resume it.")
    return tree if checksum == _checksum(tree) else None


def _as_tree(progress: Progress) -> dict[str, Any]:
    return {
        "variables": progress.state.variables,
        "optimizer": [np.asarray(leaf) for leaf in jax.tree.leaves(progress.state.optimizer_state)],
        "best": progress.best_variables,
        "history": progress.history,
    }


def _checksum(tree: dict[str, Any]) -> np.ndarray:
    return np.array(zlib.crc32(b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(tree))))


def _newest_first(folder: Path) -> list[Path]:
    return sorted((path for path in folder.glob("*") if path.name.isdigit()), key=lambda path: -int(path.name))


def _checkpointer() -> ocp.Checkpointer:
    """The classic API, which the older Orbax of the `onnx` extra has too. A process acts alone, without barriers."""
    alone = ocp.options.MultiprocessingOptions(primary_host=jax.process_index(), active_processes={jax.process_index()})
    return ocp.Checkpointer(ocp.StandardCheckpointHandler(multiprocessing_options=alone), multiprocessing_options=alone)
