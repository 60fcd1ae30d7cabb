"""Sorting finished runs into tests, methods and seeds, by their settings."""

import collections
import fnmatch
import json
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from drsn_jax.config import unused_keys
from drsn_jax.errors import InputError
from drsn_jax.evaluation.bayes import limit_for
from drsn_jax.evaluation.comparison import Comparison, Method
from drsn_jax.experiment.run_folder import RunFolder
from drsn_jax.models import specs
from drsn_jax.signals.catalogue import FAMILIES

Settings = dict[str, Any]

# These decide which signals a run is tested on. Every other key but the seed is part of its method.
_TEST_KEYS = ("noise", "signals.*", "data.snr_db", "data.test_per_cell", "files.*", "data_fingerprint")
_METHOD_KEYS = ("files.augment",)
_IGNORED_KEYS = ("seed", "format_version", "files.path")
_MOST_KEYS_IN_NAME = 2
_BAYES_LIMIT_ROWS = 100  # For each class and SNR; the limit takes long to compute.

_log = logging.getLogger("drsn_jax")


def compare(*folders: str | os.PathLike[str]) -> dict[str, Comparison]:
    """Compare the finished runs in or under `folders`. There is a comparison for each test that they took.

    Runs whose settings differ only in the seed are one method. Methods keep the order of `folders`.
    """
    tests: dict[str, dict[str, dict[int, RunFolder]]] = collections.defaultdict(lambda: collections.defaultdict(dict))
    for run in (run for folder in folders for run in _finished_runs(Path(folder))):
        test, method = (json.dumps(part, sort_keys=True) for part in _test_and_method(run))
        if (first := tests[test][method].setdefault(run.settings["seed"], run)).path.resolve() != run.path.resolve():
            _log.info("Left out %s, which repeats %s.", run.path, first.path)
    examples = [_first(_first(methods)) for methods in tests.values()]
    titles = _names(list(map(json.loads, tests)), list(map(_test_title, examples)), examples)
    return {title: _comparison(methods) for title, methods in zip(titles, tests.values(), strict=True)}


def _comparison(methods: dict[str, dict[int, RunFolder]]) -> Comparison:
    examples = list(map(_first, methods.values()))
    names = _names(list(map(json.loads, methods)), list(map(_network_title, examples)), examples)
    compared = {
        name: Method({seed: run.scores for seed, run in runs.items()}, _first(runs).metrics["parameters"])
        for name, runs in zip(names, methods.values(), strict=True)
    }
    config, scores = examples[0].config, examples[0].scores
    family = None if config.files.path else specs.build(FAMILIES, config.signals.to_dict(), "signal family")
    count = min(scores.counts.min(), _BAYES_LIMIT_ROWS)
    return Comparison(compared, limit_for(family, [config.noise], scores.snr_db, count=count))


def _finished_runs(folder: Path) -> Iterator[RunFolder]:
    runs = [RunFolder(path.parent) for path in sorted(folder.rglob("config.json"))]
    if not any(run.finished for run in runs):
        raise InputError(f"There is no finished run in {folder}; give run folders, or a folder that holds some.")
    for run in runs:
        if run.finished:
            yield run
        else:
            _log.info("Left out %s, which has not finished.", run.path)


def _test_and_method(run: RunFolder) -> tuple[Settings, Settings]:
    config = run.config
    skipped = {*_IGNORED_KEYS, *unused_keys(config)}
    settings = {key: value for key, value in run.settings.items() if key not in skipped}
    settings["data_fingerprint"] = config.fingerprint.partition("-")[0] if config.files.path else ""
    of_test = {key for pattern in _TEST_KEYS for key in fnmatch.filter(settings, pattern)} - set(_METHOD_KEYS)
    return {key: settings[key] for key in of_test}, {key: settings[key] for key in settings.keys() - of_test}


def _test_title(run: RunFolder) -> str:
    settings = run.settings
    has_noise = bool(settings["files.add_noise"] or not settings["files.path"])
    return ", ".join(filter(None, [Path(settings["files.path"]).name, f"{settings['noise']} noise" * has_noise]))


def _network_title(run: RunFolder) -> str:
    return run.settings["network.unit" if run.settings["network.name"] == "backbone" else "network.name"]


def _names(settings: Sequence[Settings], titles: Sequence[str], runs: Sequence[RunFolder]) -> list[str]:
    """Each title, with what tells it from the others of that title: a key or two, or else its folder."""
    names = []
    for own, title, run in zip(settings, titles, runs, strict=True):
        namesakes = [other for other, same in zip(settings, titles, strict=True) if same == title]
        keys = sorted({key for other in namesakes for key in own | other if own.get(key) != other.get(key)})
        details = [f"{key.rpartition('.')[2]}={own.get(key)}" for key in keys]
        names.append(", ".join([title, *(details if len(keys) <= _MOST_KEYS_IN_NAME else [str(run.path)])]))
    return names


def _first(mapping: dict[Any, Any]) -> Any:
    return next(iter(mapping.values()))
