"""Experiment configs: the defaults, finding a config file, and overriding its settings."""

import ast
import difflib
import fnmatch
import json
import math
import os
import runpy
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import flax.traverse_util
from ml_collections import ConfigDict

from drsn_jax.datasets.labelled import FileSettings
from drsn_jax.errors import InputError, look_up
from drsn_jax.models import specs
from drsn_jax.models.catalogue import NETWORKS, network_class
from drsn_jax.models.preprocessing import PREPARATIONS
from drsn_jax.models.units import THRESHOLDS, UNITS
from drsn_jax.plugins.registry import name_of, register_definitions
from drsn_jax.signals.catalogue import FAMILIES
from drsn_jax.signals.noise import NOISES
from drsn_jax.signals.pulses import WAVEFORMS
from drsn_jax.training.optimizer import OptimizerSettings

# A wheel holds the configs inside the package, and a checkout holds them beside it.
_PACKAGE = Path(__file__).parent
CONFIG_FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"

# What a run that began before these keys existed did.
EARLIER_BEHAVIOUR = {"keep_unknown": False, "files.split": "random", "files.add_noise": False}
NOISE_KEYS = ("noise", "data.snr_db", "data.train_snr_db")

# The groups of keys whose `name` chooses a class, which has the others as its fields.
_GROUPS: dict[str, Callable[[str], type]] = {
    "network": network_class,
    "signals": lambda name: look_up(FAMILIES, name, "signal family"),
    "preparation": lambda name: look_up(PREPARATIONS, name, "preparation"),
}
# The keys that take a user's code in place of a name, with the names that are ours.
_CODE_KEYS: dict[str, Mapping[str, Any]] = {
    "network.name": NETWORKS,
    "network.unit": UNITS,
    "network.threshold": THRESHOLDS,
    "noise": NOISES,
    "signals.classes": WAVEFORMS,
}
_GENERATOR_KEYS = ("signals.*", "data.*_per_cell", "data.fresh", "data.favoured")
_UNIT_KEYS = ("network.*threshold", "network.shortcut", "network.width")
_TRAINING_KEYS = ("epochs", "batch_size", "precision", "keep", "calibrate", "data.pieces", "optimizer.*")


def base_config(
    noise: str = "gaussian", *, network: str = "backbone", signals: str = "radar_pulses", preparation: str = "rows"
) -> ConfigDict:
    """The protocol of Zhang et al. It is locked, so a misspelt key is an error. `docs/training.md` lists the keys."""
    settings = {
        "seed": 0,
        "noise": noise,
        "epochs": 160,
        "batch_size": 128,
        "precision": "float32",
        "keep": "last",
        "calibrate": False,
        "unknown_log_odds": 0.0,
        "network": _group("network", network),
        "signals": _group("signals", signals),
        "preparation": _group("preparation", preparation),
        "optimizer": specs.settings_of(OptimizerSettings),
        "start_from": "",
        "add": False,
        "keep_unknown": True,
        "files": specs.settings_of(FileSettings),
        "fingerprint": "",
        "data": {
            "snr_db": FAMILIES[signals].usual_snr_db,
            "train_snr_db": (),
            "train_per_cell": 240,
            "validation_per_cell": 60,
            "test_per_cell": 100,
            "fresh": False,
            "pieces": 1,
            "favoured": "",
        },
    }
    return ConfigDict(settings).lock()


def paper_network_config(noise: str, variant: str) -> ConfigDict:
    """The paper's network in one noise: its literal protocol for the variant `paper`, and our training otherwise."""
    config = base_config(noise)
    if look_up({"": True, "paper": False}, variant, "variant (the text after the colon)"):
        config.data.fresh = True
        config.optimizer.update(learning_rate=0.01, drop_at=(0.75, 0.9375), drop_by=(0.1, 0.1), l2=1e-5)
    return config


def load_config(name: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """Load a shipped config by name, or a config file by path; `:variant` may follow either.

    `overrides` maps dotted keys, such as `optimizer.l2`, to values or to their text.
    """
    path, variant = split_config_name(name)
    overrides = overrides or {}
    if path.suffix != ".py":
        path = look_up({file.stem: file for file in sorted(CONFIG_FOLDER.glob("*.py"))}, str(path), "config")
    if not path.is_file():
        raise InputError(f"There is no config file {path}; check the path, or give a name such as laplacian.")
    try:
        namespace = runpy.run_path(str(path))
        register_definitions(namespace)
        get_config = namespace["get_config"]
        config = get_config(variant) if variant else get_config()
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} did not give a config from get_config({variant}): {error!r}") from error
    if not isinstance(config, ConfigDict):
        raise InputError(f"get_config in {path} must return the config that base_config gave it.")
    config = with_overrides(config, overrides)
    return without_unused(config, keep=overrides) if is_shipped(name) else config


def is_shipped(name: str | os.PathLike[str]) -> bool:
    path, _ = split_config_name(name)
    return path.suffix != ".py" or path.resolve().parent == CONFIG_FOLDER.resolve()


def split_config_name(name: str | os.PathLike[str]) -> tuple[Path, str]:
    stem, _, variant = Path(name).name.partition(":")
    return Path(name).parent / stem, variant


def with_overrides(config: ConfigDict, overrides: Mapping[str, Any]) -> ConfigDict:
    """A copy of `config` with some dotted keys changed. A group that gets another `name` gets that one's keys."""
    nested = config.to_dict()
    for group, find_class in _GROUPS.items():
        current = nested[group]["name"]
        name = _converted(f"{group}.name", overrides.get(f"{group}.name", current), current)
        if name != current:
            inherited = nested[group] if issubclass(find_class(name), find_class(current)) else {}
            nested[group] = _group(group, name) | inherited
    settings = flax.traverse_util.flatten_dict(nested, sep=".")
    for key, value in overrides.items():
        if key not in settings:
            leaves = {known.rpartition(".")[2]: known for known in settings} | {known: known for known in settings}
            nearest = difflib.get_close_matches(key, leaves, n=1)
            hint = f"did you mean {leaves[nearest[0]]}?" if nearest else f"choose from {', '.join(settings)}."
            raise InputError(f"The config has no key {key!r}; {hint}")
        settings[key] = _converted(key, value, settings[key])
    return ConfigDict(flax.traverse_util.unflatten_dict(settings, sep=".")).lock()


def flat_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings by dotted key, as JSON values. A key that an earlier version lacked behaves as it did then."""
    return _defaults(settings) | EARLIER_BEHAVIOUR | flattened(settings)


def flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(flax.traverse_util.flatten_dict(settings, sep=".")))


def unused_keys(config: ConfigDict) -> dict[str, str]:
    """Each key that a run of `config` would not read, with the reason. A new key that only some runs read goes here."""
    has_files, is_ours = bool(config.files.path), config.network.name in NETWORKS
    unit = config.network.get("unit", "drsn") if is_ours else "drsn"
    rules = [
        (True, ["fingerprint"], "it is computed from the data"),
        (not has_files, ["files.*", "add", "keep_unknown"], "there is no `data`"),
        (not config.start_from, ["add", "keep_unknown"], "there is no `start_from`"),
        (has_files, _GENERATOR_KEYS, "`data` replaces the generated signals"),
        (has_files and not config.files.add_noise, NOISE_KEYS, "files.add_noise is false"),
        (config.start_from, ["network.initialiser", "network.sweep"], "the weights come from `start_from`"),
        (config.optimizer.schedule == "cosine", ["optimizer.drop_*"], "the schedule is cosine"),
        (unit in ("resnet", "resnet_relu", "convnet"), ["network.*threshold"], f"{unit} has no threshold"),
        (unit not in UNITS, _UNIT_KEYS, f"{unit} is given only its features and stride"),
        (config.preparation.get("threshold") != "blended", ["preparation.hardness"], "the threshold is not blended"),
        (unit == "convnet", ["network.shortcut"], "convnet has no shortcut"),
        (
            config.add and config.start_from,
            [*_TRAINING_KEYS, *NOISE_KEYS, "files.add_noise", "keep_unknown", "network.*", "preparation.*"],
            "`add` keeps the network as it is, and solves for the new classes' weights",
        ),
    ]
    keys = flattened(config.to_dict())
    return {
        key: reason
        for applies, patterns, reason in rules
        if applies
        for pattern in patterns
        for key in fnmatch.filter(keys, pattern)
    }


def stray_settings(config: ConfigDict, named: Collection[str] = ()) -> dict[str, str]:
    """The unused keys that somebody set: those `named`, and those that differ from their defaults."""
    settings, defaults = flattened(config.to_dict()), _defaults(config.to_dict())
    not_by_hand = ("fingerprint", *(("network.", "preparation.") if config.start_from else ()))
    return {
        key: reason
        for key, reason in unused_keys(config).items()
        if key in named or (settings[key] != defaults.get(key) and not key.startswith(not_by_hand))
    }


def refuse_stray_settings(config: ConfigDict, named: Collection[str] = ()) -> None:
    for key, reason in stray_settings(config, named).items():
        raise InputError(f"`config.{key}` does nothing here, because {reason}; leave it at its default.")


def without_unused(config: ConfigDict, keep: Collection[str] = ()) -> ConfigDict:
    """Reset the settings of a shipped config that the user's changes have made unused, except those in `keep`."""
    defaults = _defaults(config.to_dict())
    stray = stray_settings(config).keys() - set(keep)
    return with_overrides(config, {key: value for key, value in defaults.items() if key in stray})


def _group(group: str, name: str) -> specs.Spec:
    return {"name": name, **specs.settings_of(_GROUPS[group](name))}


def _defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The default of each key. A user's network has none, so that a run's settings can be read without its code."""
    names = {group: settings[group]["name"] for group in _GROUPS}
    is_ours = names["network"] in NETWORKS
    defaults = base_config(**names | ({} if is_ours else {"network": "backbone"})).to_dict()
    return flattened(defaults if is_ours else defaults | {"network": {}})


def _converted(key: str, value: Any, current: Any) -> Any:
    """`value` in the type of `current`."""
    given = value
    if callable(value) and key in _CODE_KEYS:
        value = name_of(_CODE_KEYS[key], value)
    if isinstance(value, str) and not isinstance(current, str):
        value = _parsed(value)
    if isinstance(current, tuple):
        items = value if isinstance(value, tuple | list | range) else (value,)
        return tuple(_converted(key, item, current[0] if current else 0.0) for item in items)
    if isinstance(current, str) and isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(current, float) and type(value) is int:
        return float(value)
    if type(value) is not type(current) or (isinstance(value, float) and not math.isfinite(value)):
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}.get(type(current), "text")
        raise InputError(f"The config key {key} takes {wanted}, not {given!r}.")
    return value


def _parsed(text: str) -> Any:
    try:
        return ast.literal_eval(text.capitalize() if text.lower() in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return tuple(text.split(",")) if "," in text else text
