"""A model folder: `model.json`, `weights.npz` and perhaps `memory.npz`. Nothing is pickled, and none needs Orbax."""

import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import flax.errors
import flax.traverse_util
import jax
import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.io.outputs import refuse_existing, write_json, written_whole
from drsn_jax.models import specs
from drsn_jax.models.catalogue import build_network, describe_network, uses_own_code
from drsn_jax.models.classifier import Classifier
from drsn_jax.models.memory import LabelledFeatures, Memory
from drsn_jax.models.preprocessing import PREPARATIONS
from drsn_jax.signals.catalogue import FAMILIES

FORMAT_VERSION = 1
DEFAULT_MODEL = "general"
SHIPPED = Path(__file__).parents[1] / "shipped"

_PROBE_TOLERANCE = 0.01  # Far above the rounding of another processor.
_LARGEST_HALF = float(np.finfo(np.float16).max)


def save_classifier(model: Classifier, folder: str | os.PathLike[str]) -> None:
    """Write `model` to a new folder."""
    refuse_existing(Path(folder))
    weights: dict[str, Any] = flax.traverse_util.flatten_dict(model.variables, sep="/")
    with written_whole(Path(folder)) as draft:
        probe = {"probe": _probe(model).tolist()} if uses_own_code(model.network) else {}
        write_json(draft / "model.json", describe_classifier(model) | probe)
        np.savez(draft / "weights.npz", **weights)
        if model.memory and len(model.remembered.labels):
            features, labels = model.remembered
            features = features.clip(-_LARGEST_HALF, _LARGEST_HALF).astype(np.float16)
            np.savez(draft / "memory.npz", features=features, labels=labels, checksum=model.memory.checksum)


def describe_classifier(model: Classifier) -> specs.Spec:
    return {
        "format_version": FORMAT_VERSION,
        "classes": model.classes,
        "length": model.length,
        "is_complex": model.is_complex,
        "sample_rate_hz": model.sample_rate_hz,
        "temperature": float(model.temperature),
        "preparation": specs.describe(PREPARATIONS, model.preparation),
        "network": describe_network(model.network),
        "signals": specs.describe(FAMILIES, model.family) if model.family else None,
        "noises": model.noises,
    }


def load_classifier(model: str | os.PathLike[str] | Classifier) -> Classifier:
    """Open a shipped model by name, a run folder or a model folder."""
    if isinstance(model, Classifier):
        return model
    folder = find_model(model)
    try:
        return _read(folder)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"The model in {folder} is damaged ({error!r}); copy or train it again.") from error


def shipped_names() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob("*/model.json"))


def find_model(model: str | os.PathLike[str]) -> Path:
    """A shipped name wins over a folder of the same name, which `./` reaches."""
    shipped = shipped_names()
    if model in shipped:
        return SHIPPED / model
    for folder in (Path(model), Path(model) / "model"):
        if (folder / "model.json").is_file():
            return folder
    if (Path(model) / "config.json").is_file():
        raise InputError(f"The run in {model} has not finished; repeat its training command to resume it.")
    raise InputError(f"There is no model at {model}; give {', '.join([*shipped, 'a run folder'])} or a model folder.")


def _read(folder: Path) -> Classifier:
    saved = json.loads((folder / "model.json").read_text(encoding="utf-8"))
    if saved["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder} has model format {saved['format_version']}, from a newer drsn-jax; upgrade it.")
    with np.load(folder / "weights.npz", allow_pickle=False) as weights:
        variables = flax.traverse_util.unflatten_dict(dict(weights), sep="/")
    network = build_network(saved["network"])
    if network.num_classes != len(saved["classes"]):
        raise ValueError(f"{len(saved['classes'])} names for {network.num_classes} classes")
    model = Classifier(
        network=network,
        variables=jax.device_put(variables),
        classes=tuple(saved["classes"]),
        preparation=specs.build(PREPARATIONS, saved["preparation"], "preparation"),
        length=saved["length"],
        is_complex=saved["is_complex"],
        sample_rate_hz=saved["sample_rate_hz"],
        family=saved["signals"] and specs.build(FAMILIES, saved["signals"], "signal family"),
        noises=tuple(saved["noises"]),
        temperature=saved["temperature"],
        memory=_read_memory(folder / "memory.npz", len(saved["classes"])),
    )
    if "probe" in saved:
        _refuse_changed_code(model, np.array(saved["probe"]), folder)
    return model


def _probe(model: Classifier) -> np.ndarray:
    """The network's features for a fixed input. A user's code is not saved, and these show whether it is the same."""
    row = jax.ShapeDtypeStruct((1, model.length), np.complex64 if model.is_complex else np.float32)
    shape = jax.eval_shape(model.preparation, row).shape
    chirp = np.sin(np.arange(np.prod(shape)) ** 1.5).astype(np.float32).reshape(shape)
    return np.asarray(jax.jit(Classifier.inspect_prepared)(model, chirp).features[0])


def _refuse_changed_code(model: Classifier, saved: np.ndarray, folder: Path) -> None:
    try:
        is_same = np.linalg.norm(_probe(model) - saved) <= _PROBE_TOLERANCE * np.linalg.norm(saved)
    except (flax.errors.FlaxError, ValueError):
        is_same = False
    if not is_same:
        raise InputError(
            f"Your code computes something else than when the model in {folder} was saved; "
            "use the version that trained it, or train again in another folder."
        )


def _read_memory(path: Path, classes: int) -> Memory | None:
    if not path.exists():
        return None
    with np.load(path, allow_pickle=False) as arrays:
        rows = LabelledFeatures(arrays["features"].astype(np.float32), arrays["labels"])
        return Memory(rows.take(rows.labels < classes), int(arrays["checksum"]))
