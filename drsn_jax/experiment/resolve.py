"""Putting a run's config together from a base, a user's data, a model to start from and overrides."""

import logging
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import flax.linen as nn
from ml_collections import ConfigDict

from drsn_jax.config import (
    NOISE_KEYS,
    is_shipped,
    load_config,
    split_config_name,
    stray_settings,
    with_overrides,
    without_unused,
)
from drsn_jax.datasets.fingerprint import fingerprint
from drsn_jax.datasets.in_memory import MemoryArrays
from drsn_jax.errors import InputError
from drsn_jax.experiment.fine_tuning import with_architecture_of
from drsn_jax.models.catalogue import describe_network
from drsn_jax.models.store import find_model, load_classifier
from drsn_jax.plugins.registry import name_of

Name = str | os.PathLike[str]

_LONGEST_FOLDER_NAME = 200
_log = logging.getLogger("drsn_jax")


def with_fingerprint(config: ConfigDict, arrays: MemoryArrays | None = None) -> ConfigDict:
    """The config, tied to the present contents of its data and of the model that it starts from."""
    prints = [arrays.fingerprint() if arrays else fingerprint(Path(config.files.path))] if config.files.path else []
    prints += [fingerprint(find_model(config.start_from))] if config.start_from else []
    return with_overrides(config, {"fingerprint": "-".join(prints)})


def with_noise_if_named(config: ConfigDict, named: Collection[str]) -> ConfigDict:
    """Set `files.add_noise` if the user named a noise or an SNR beside their own data."""
    asks = config.files.path and "files.add_noise" not in named and any(key in named for key in NOISE_KEYS)
    return with_overrides(config, {"files.add_noise": True}) if asks else config


def with_network(config: ConfigDict, network: Any) -> ConfigDict:
    """The config with `network`: a linen module, or a class or function that makes one from `num_classes`."""
    module = network if isinstance(network, nn.Module) else network(num_classes=2) if callable(network) else None
    if not isinstance(module, nn.Module):
        raise InputError("`network` must be a flax.linen.Module with a field num_classes, or the name of one.")
    spec = {key: value for key, value in describe_network(module).items() if key != "num_classes"}
    return ConfigDict(config.to_dict() | {"network": spec}).lock()


def resolve_config(
    config: ConfigDict | Name | None,
    data: Name | None,
    start_from: Name | None,
    overrides: Mapping[str, Any],
    network: Any = None,
) -> tuple[ConfigDict, Path]:
    """The config, and the run folder that is named after what went into it."""
    if config is None and data is None:
        raise InputError("Say what to train on, with `config` or `data`.")
    if not isinstance(config, ConfigDict):
        path, variant = split_config_name(config or "")
        base = load_config(config or ("own_data:fine_tune" if start_from else "own_data"))
        names = [path.stem, variant]
    else:
        base, names = config, ["custom"]
    sources = {"files.path": data, "start_from": start_from}
    base = with_overrides(base, {key: value for key, value in sources.items() if value})
    origin = overrides.get("start_from") or base.start_from
    if origin and network is not None:
        raise InputError("The model of `start_from` brings its own network; leave `network` out.")
    if network is not None:
        base = (
            with_overrides(base, {"network.name": network}) if isinstance(network, str) else with_network(base, network)
        )
        names.append(base.network.name)
    if origin:
        base = with_architecture_of(load_classifier(origin), base)
    settings = with_noise_if_named(with_overrides(base, overrides), overrides)
    if not isinstance(config, ConfigDict) and is_shipped(config or "own_data"):
        if config and data and (dropped := stray_settings(settings).keys() - overrides.keys()):
            _log.info("The config's %s do not apply to your own data.", ", ".join(sorted(dropped)))
        settings = without_unused(settings, keep=overrides)

    names += [
        Path(data).resolve().stem if data else "",
        f"from-{Path(start_from).resolve().name}" if start_from else "",
    ]
    names += [
        "add" if key == "add" and settings.add else f"{key.rpartition('.')[2]}={Path(_as_text(value)).name}"
        for key, value in sorted(overrides.items())
    ]
    return settings, Path("runs") / "-".join(filter(None, names))[:_LONGEST_FOLDER_NAME]


def _as_text(value: Any) -> str:
    """Code goes by its name, since its text holds an address that changes from one process to the next."""
    if isinstance(value, tuple | list) and any(map(callable, value)):
        return ",".join(map(_as_text, value))
    return name_of({}, value) if callable(value) else str(value)
