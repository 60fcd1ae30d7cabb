"""A run's folder: reading its settings and results, and locking it for one process."""

import contextlib
import csv
import dataclasses
import functools
import json
import logging
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import filelock
import flax.traverse_util
import numpy as np
from ml_collections import ConfigDict

from drsn_jax.config import EARLIER_BEHAVIOUR, flat_settings, flattened, stray_settings, unused_keys, with_overrides
from drsn_jax.datasets.fingerprint import fingerprint
from drsn_jax.datasets.from_files import read_labelled
from drsn_jax.datasets.labelled import FileSettings, LabelledSignals
from drsn_jax.datasets.splitting import Split, split_table
from drsn_jax.errors import InputError
from drsn_jax.evaluation.scores import Scores
from drsn_jax.io.outputs import discard_drafts, write_csv, write_json
from drsn_jax.models.classifier import Classifier
from drsn_jax.models.store import load_classifier, shipped_names

FORMAT_VERSION = 1

# Files may move, or be named from another folder; their fingerprint stands for them.
_MAY_CHANGE = ("format_version", "files.path", "start_from")

_log = logging.getLogger("drsn_jax")


@dataclasses.dataclass(frozen=True)
class RunFolder:
    """`config.json` is written first and `metrics.json` last, so the two tell a run's state."""

    path: Path

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def started(self) -> bool:
        return (self.path / "config.json").is_file()

    @property
    def finished(self) -> bool:
        return (self.path / "metrics.json").is_file()

    @property
    def metrics(self) -> dict[str, Any]:
        return self._read("metrics.json")

    @property
    def scores(self) -> Scores:
        """The scores on the test set."""
        return Scores.from_json(self.metrics["test"])

    @property
    def classifier(self) -> Classifier:
        return load_classifier(self.path)

    @functools.cached_property
    def settings(self) -> dict[str, Any]:
        """The run's config, by dotted key."""
        return flat_settings(self._read("config.json"))

    @property
    def config(self) -> ConfigDict:
        return ConfigDict(flax.traverse_util.unflatten_dict(self.settings, sep="."))

    @property
    def split(self) -> Split:
        """The numbers of the user's rows that were trained, validated and tested on."""
        if not (self.path / "split.csv").is_file():
            raise InputError(f"{self.path} has no record of a split; give `data` that it was not trained on.")
        with (self.path / "split.csv").open(newline="", encoding="utf-8") as file:
            parts = np.array([row["part"] for row in csv.DictReader(file)])
        return Split(*(np.flatnonzero(parts == name) for name in Split._fields))

    def record_split(self, data: LabelledSignals, split: Split) -> None:
        write_csv(self.path / "split.csv", *split_table(data, split))

    def was_trained_on(self, path: Path) -> bool:
        return bool(self.settings["files.path"]) and self.settings["fingerprint"].startswith(fingerprint(path))

    def test_signals(self, path: Path, *, whole: bool) -> LabelledSignals:
        """The test rows of the run's own data, which now lie at `path`."""
        if not (path.exists() and self.was_trained_on(path)):
            raise InputError(f"The data that {self.path} was trained on are not at {path}; give `data`.")
        settings = FileSettings(**self.config.files.to_dict() | {"path": str(path)})
        return read_labelled(settings, whole=whole).take(self.split.test)

    @property
    def begun_by_earlier_version(self) -> bool:
        return self.started and not EARLIER_BEHAVIOUR.keys() <= flattened(self._read("config.json")).keys()

    def as_begun(self, config: ConfigDict) -> ConfigDict:
        """`config`, changed so that a run that an earlier version began goes on as it would have."""
        saved, wanted = flattened(self._read("config.json")) if self.started else {}, flattened(config.to_dict())
        earlier: dict[str, Any] = {key: value for key, value in EARLIER_BEHAVIOUR.items() if key not in saved}
        if changed := [key for key in earlier if earlier[key] != wanted[key] and key not in unused_keys(config)]:
            kept = ", ".join(f"{key}={earlier[key]}" for key in changed)
            _log.info("An earlier version began %s, which keeps its settings: %s.", self.path, kept)
        # Shipped weights change with the version, and the checkpoint holds all that the run took from them.
        if saved.get("start_from") == config.start_from in shipped_names() and any(self.checkpoints.glob("*")):
            *of_data, _ = config.fingerprint.split("-")
            earlier["fingerprint"] = "-".join([*of_data, saved["fingerprint"].split("-")[-1]])
        return with_overrides(config, earlier)

    def refuse_other_run(self, config: ConfigDict, named: Collection[str] = ()) -> None:
        """Stop if the folder holds anything but a run of `config`, of whose keys the user set those `named`."""
        if not self.started:
            if self.path.is_file() or any(not entry.name.startswith(".") for entry in self.path.glob("*")):
                raise InputError(f"{self.path} holds other files; choose a new or empty `workdir`.")
            return
        saved, wanted = self.settings, flat_settings(config.to_dict())
        irrelevant = unused_keys(config).keys() - {"fingerprint", *stray_settings(config, named)}
        for key in [*wanted, *saved]:
            if key not in (*_MAY_CHANGE, *irrelevant) and saved.get(key) != wanted.get(key):
                if key == "fingerprint":
                    raise InputError(f"{self.path} holds a run on other data or weights; choose another `workdir`.")
                raise InputError(
                    f"{self.path} holds a run with {key}={saved.get(key)}, not {wanted.get(key)}; "
                    "choose another `workdir`, or repeat that run's settings."
                )

    @contextlib.contextmanager
    def claimed(self, config: ConfigDict) -> Iterator[None]:
        """Hold the folder for a run of `config`. The system frees the lock if the process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout as error:
            raise InputError(
                f"Another process is training in {self.path}; wait, or choose another `workdir`."
            ) from error
        with held:
            self.refuse_other_run(config)
            for folder in (self.path, self.checkpoints):
                discard_drafts(folder)
            if not self.started:
                write_json(self.path / "config.json", {"format_version": FORMAT_VERSION, **config.to_dict()})
            yield

    def _read(self, name: str) -> dict[str, Any]:
        try:
            saved = json.loads((self.path / name).read_text(encoding="utf-8"))
            newer = saved["format_version"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.path / name} is damaged or not a run's; choose another `workdir`.") from error
        if newer:
            raise InputError(
                f"{self.path} has run format {saved['format_version']}, from a newer drsn-jax; upgrade it."
            )
        return saved
