"""Putting a run's config together from a base, a user's data, a model to start from and overrides."""

import logging
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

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
from drsn_jax.errors import InputError
from drsn_jax.experiment.fine_tuning import with_architecture_of
from drsn_jax.models.store import find_model, load_classifier

Name = str | os.PathLike[str]

_LONGEST_FOLDER_NAME = 200
_log = logging.getLogger("drsn_jax")


def with_fingerprint(config: ConfigDict) -> ConfigDict:
    """The config, tied to the present contents of its data and of the model that it starts from."""
    inputs = [Path(config.files.path)] if config.files.path else []
    inputs += [find_model(config.start_from)] if config.start_from else []
    return with_overrides(config, {"fingerprint": "-".join(map(fingerprint, inputs))})


def with_noise_if_named(config: ConfigDict, named: Collection[str]) -> ConfigDict:
    """Naming a noise or an SNR beside one's own data asks for that noise to be added."""
    asks = config.files.path and "files.add_noise" not in named and any(key in named for key in NOISE_KEYS)
    return with_overrides(config, {"files.add_noise": True}) if asks else config


def resolve_config(
    config: ConfigDict | Name | None, data: Name | None, start_from: Name | None, overrides: Mapping[str, Any]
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
        "add" if key == "add" and settings.add else f"{key.rpartition('.')[2]}={Path(str(value)).name}"
        for key, value in sorted(overrides.items())
    ]
    return settings, Path("runs") / "-".join(filter(None, names))[:_LONGEST_FOLDER_NAME]
