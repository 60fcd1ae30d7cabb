"""Building the data set, network and optimiser of a config. Every setting is checked here, before any is saved."""

import dataclasses
from collections.abc import Hashable
from typing import Any

import jax
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from drsn_jax.config import flat_settings
from drsn_jax.datasets.added_noise import with_added_noise
from drsn_jax.datasets.dataset import Dataset
from drsn_jax.datasets.from_files import dataset_from_files
from drsn_jax.datasets.labelled import MAX_ROW_SAMPLES, FileSettings
from drsn_jax.datasets.synthetic import synthetic_dataset
from drsn_jax.errors import InputError, look_up
from drsn_jax.experiment.fine_tuning import inherited_variables, with_unknown
from drsn_jax.experiment.replay import ReplayFeed, own_rows_in_batch
from drsn_jax.io.arrays import ArrayFile
from drsn_jax.models import specs
from drsn_jax.models.catalogue import NETWORKS, build_network, uses_own_code
from drsn_jax.models.classifier import Classifier
from drsn_jax.models.network import Network, Variables
from drsn_jax.models.preprocessing import PREPARATIONS, RowFormat
from drsn_jax.models.store import load_classifier
from drsn_jax.signals.catalogue import FAMILIES
from drsn_jax.signals.noise import noise_shares
from drsn_jax.signals.taxonomy import UNKNOWN
from drsn_jax.training.batching import Feed
from drsn_jax.training.loop import fresh_progress
from drsn_jax.training.optimizer import OptimizerSettings
from drsn_jax.training.progress import Progress
from drsn_jax.training.step import MATMUL_PRECISIONS, Recipe

# The least and the most of each setting; the most is far above real use.
LIMITS = {
    "seed": (0, 2**32 - 1),
    "epochs": (1, 100_000),
    "unknown_log_odds": (-20, 20),
    "batch_size": (2, 65_536),
    "data.train_per_cell": (1, 10**6),
    "data.validation_per_cell": (1, 10**5),
    "data.test_per_cell": (1, 10**5),
    "data.snr_db": (-100, 200),
    "data.train_snr_db": (-100, 200),
    "data.pieces": (1, 1024),
    "files.length": (0, MAX_ROW_SAMPLES),
    "files.sample_rate_hz": (0, 1e15),
    "preparation.limit": (0.1, 1e6),
    "network.stages": (1, 4096),
    "network.units_per_stage": (1, 64),
    "network.width": (1, 63),
    "network.momentum": (0, 1),
    "network.epsilon": (1e-12, 1),
    "network.filters": (1, 4096),
    "network.span": (2, 16_384),
    "network.hop": (1, 16_384),
    "network.dense": (1, 4096),
    "network.hidden": (1, 4096),
    "network.layers": (1, 64),
    "network.heads": (1, 64),
    "preparation.hardness": (0, 1e6),
}


@dataclasses.dataclass(frozen=True)
class Plan:
    config: ConfigDict
    recipe: Recipe
    feed: Feed
    row_format: RowFormat
    init_key: PRNGKeyArray
    train_key: PRNGKeyArray

    def start(self) -> Progress:
        fresh = fresh_progress(self.recipe, self.init_key, self.feed)
        if not self.config.start_from:
            return fresh
        origin = load_classifier(self.config.start_from)
        variables = inherited_variables(origin, fresh.state.variables, self.feed, self.row_format)
        return Progress.start(fresh.state._replace(variables=variables), self.recipe.epochs)

    @property
    def shape(self) -> Hashable:
        """Equal for runs that can share one compiled step. Runs on a user's files never do."""
        config = self.config
        return (
            self.recipe,
            self.feed.input_shape,
            str(config.data),
            len(set(_noises(config))),
            self.feed.dataset.chunk_rows,
            id(self) if config.files.path else None,
        )

    def classifier(self, variables: Variables) -> Classifier:
        dataset = self.feed.dataset
        family, noises = dataset.family, tuple(dict.fromkeys(_noises(self.config))) if dataset.family else ()
        if isinstance(self.feed, ReplayFeed):
            family, noises = self.feed.origin.family, self.feed.origin.noises
        return Classifier(
            network=self.recipe.network,
            variables=jax.device_put(variables),
            classes=dataset.classes,
            preparation=self.feed.preparation,
            **self.row_format._asdict(),
            family=family,
            noises=noises,
        )


def make_plan(config: ConfigDict, arrays: ArrayFile | None = None) -> Plan:
    check_limits(config)
    data_key, init_key, train_key = jax.random.split(jax.random.key(config.seed), 3)
    feed = _feed(data_key, config, arrays)
    dataset = feed.dataset
    rows = RowFormat(dataset.length, dataset.is_complex, dataset.sample_rate_hz)
    row_format = feed.preparation.model_format(rows, config.data.pieces)
    if len(dataset.classes) < 2:
        raise InputError(f"The only class is {dataset.classes[0]!r}, and training needs two; add another.")
    refuse_odds_without_unknown(config, dataset.classes)
    if not feed.steps_per_epoch:
        raise InputError(
            f"A batch of {config.batch_size} exceeds the {dataset.chunk_rows} rows at hand; lower batch_size."
        )
    network = build_network({**config.network.to_dict(), "num_classes": len(dataset.classes)})
    if uses_own_code(network):
        _check_network(network, feed.input_shape)
    optimizer = OptimizerSettings(**config.optimizer.to_dict())
    recipe = Recipe(network, optimizer, config.epochs, feed.steps_per_epoch, config.batch_size, config.precision)
    return Plan(config, recipe, feed, row_format, init_key, train_key)


def refuse_odds_without_unknown(config: ConfigDict, classes: tuple[str, ...]) -> None:
    if config.unknown_log_odds and UNKNOWN not in classes:
        raise InputError("There is no class unknown; set `config.unknown_log_odds` to 0.")


def _check_network(network: Network, inputs: jax.ShapeDtypeStruct) -> None:
    """Trace a user's network once, so that one which breaks our conventions gets a line and leaves no run folder."""
    logits, variables = jax.eval_shape(network.init_with_output, jax.random.key(0), inputs)
    if (shape := getattr(logits, "shape", None)) != (1, network.num_classes):
        raise InputError(f"Your network must give [batch, num_classes] logits; for a batch of one it gives {shape}.")
    if "params" not in variables or variables.keys() - {"params", "batch_stats"}:
        raise InputError(f"A network needs params, and may have batch_stats; yours has {sorted(variables)}.")


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",")) if text else ()


def _noises(config: ConfigDict) -> tuple[str, ...]:
    return _names(config.noise) or ("",)


def _feed(key: PRNGKeyArray, config: ConfigDict, arrays: ArrayFile | None) -> Feed:
    """The batches. Fine-tuning replays the model's own signals as `unknown`, or noise would get a new class."""
    preparation = specs.build(PREPARATIONS, config.preparation.to_dict(), "preparation")
    whole, batch_size = preparation.whole_signals, config.batch_size
    origin = load_classifier(config.start_from) if config.start_from and config.files.path else None
    if not (config.keep_unknown and whole and origin and origin.family and UNKNOWN in origin.classes):
        return Feed(_dataset(key, config, arrays, batch_size, whole), preparation, batch_size, config.data.pieces)
    own_rows = own_rows_in_batch(batch_size)
    dataset = with_unknown(_dataset(key, config, arrays, own_rows, whole))
    return ReplayFeed(dataset, preparation, own_rows, key=key, origin=origin, full_batch=batch_size)


def _dataset(key: PRNGKeyArray, config: ConfigDict, arrays: ArrayFile | None, batch_size: int, whole: bool) -> Dataset:
    data = config.data
    if config.files.path:
        dataset = dataset_from_files(
            key, FileSettings(**config.files.to_dict()), batch_size, whole=whole, arrays=arrays
        )
        if not config.files.add_noise:
            return dataset
        return with_added_noise(key, dataset, _noises(config), data.snr_db, data.train_snr_db or data.snr_db)
    return synthetic_dataset(
        key,
        specs.build(FAMILIES, config.signals.to_dict(), "signal family"),
        _noises(config),
        snr_db=data.snr_db,
        train_snr_db=data.train_snr_db or data.snr_db,
        per_cell=(data.train_per_cell, data.validation_per_cell, data.test_per_cell),
        fresh=data.fresh,
        favoured=_names(data.favoured),
    )


def check_limits(config: ConfigDict) -> None:
    for key, setting in flat_settings(config.to_dict()).items():
        if key.startswith("network.") and config.network.name not in NETWORKS:
            continue
        values: list[Any] = setting if isinstance(setting, list) else [setting]
        if key in LIMITS and not all(LIMITS[key][0] <= value <= LIMITS[key][1] for value in values):
            raise InputError(f"The config key {key} must be from {LIMITS[key][0]} to {LIMITS[key][1]}, not {setting}.")
        if not values and key in ("data.snr_db", "network.stages", "signals.classes"):
            raise InputError(f"The config key {key} needs at least one value.")
    for noise in _noises(config):
        noise_shares(noise)
    look_up(MATMUL_PRECISIONS, config.precision, "precision")
    look_up(dict.fromkeys(("last", "best")), config.keep, "value of keep")
