"""Training one config, or several together, into run folders."""

import collections
import contextlib
import functools
import logging
import operator
import os
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from drsn_jax.config import refuse_stray_settings
from drsn_jax.datasets.in_memory import IN_MEMORY, Arrays, MemoryArrays
from drsn_jax.experiment.finish import finish_run
from drsn_jax.experiment.monitor import monitored
from drsn_jax.experiment.plan import Plan, make_plan
from drsn_jax.experiment.resolve import Name, resolve_config, with_fingerprint
from drsn_jax.experiment.run_folder import RunFolder
from drsn_jax.experiment.teaching import teach
from drsn_jax.training.checkpoints import restore_checkpoint, save_checkpoint
from drsn_jax.training.hosts import by_writer, is_writer
from drsn_jax.training.loop import Run, train_epochs
from drsn_jax.training.progress import Progress

CHECKPOINT_SECONDS = 10.0  # Longer if a save takes over half a second, so that saving takes a twentieth of the time.
RUNS_PER_ACCELERATOR = 32

_log = logging.getLogger("drsn_jax")


class _Job(NamedTuple):
    plan: Plan
    folder: RunFolder
    start: Progress


def train(
    config: ConfigDict | Name | None = None,
    workdir: Name | None = None,
    *,
    data: Name | Arrays | None = None,
    start_from: Name | None = None,
    add: bool = False,
    network: Any = None,
    overrides: Mapping[str, Any] | None = None,
) -> RunFolder:
    """Train, test and report. An interrupted run resumes, and a finished one is returned as it is.

    Args:
        config: A config, or a name or path for `load_config`. With `data`, it defaults to `own_data`.
        workdir: The run folder; by default under `runs/`, named after the other arguments.
        data: Labelled signals to train on, in place of generated ones: a path, `(x, labels)`,
            `(x, labels, snr_db)`, or a mapping with the names of a file's arrays.
        start_from: A model to fine-tune.
        add: Keep all of that model's classes, and add those of `data` beside them.
        network: In place of the config's: a linen module, or its class, with a field `num_classes`. It maps
            `[batch, time, channels]` to logits, and may take `train`.
        overrides: Dotted config keys to change. A threshold, unit, noise or waveform may be given as the code itself.
    """
    overrides = {**(overrides or {}), **({"add": True} if add else {})}
    arrays = None if data is None or isinstance(data, str | os.PathLike) else MemoryArrays(data)
    path: Any = IN_MEMORY if arrays else data
    settings, default_workdir = resolve_config(config, path, start_from, overrides, network)
    return train_together({Path(workdir or default_workdir): settings}, named=overrides, arrays=arrays)[0]


def train_together(
    configs: Mapping[Any, ConfigDict],
    *,
    reports: bool = True,
    pool: Executor | None = None,
    named: Collection[str] = (),
    arrays: MemoryArrays | None = None,
) -> list[RunFolder]:
    """Train each config in the folder that is its key.

    Configs that differ only in seed or noise share one compiled step. On a CPU each device takes one run at a time,
    and on an accelerator `vmap` joins many. A `pool` of processes draws their reports side by side.
    A setting that a run would not use is refused if it differs from its default, or if its key is among `named`.
    `arrays` take the place of the files at `files.path`.
    """
    runs = [(RunFolder(Path(path)), with_fingerprint(config, arrays)) for path, config in configs.items()]
    waiting: dict[object, collections.deque[tuple[Plan, RunFolder]]] = collections.defaultdict(collections.deque)
    for folder, config in _unfinished(runs, named):
        if config.add:
            by_writer(functools.partial(teach, config, folder, arrays, report=reports))
        else:
            plan = make_plan(config, arrays)
            waiting[plan.shape].append((plan, folder))
    on_cpu = jax.default_backend() == "cpu"
    at_once = jax.device_count() * (1 if on_cpu else RUNS_PER_ACCELERATOR)
    # On a CPU, splitting a small batch costs more than it gives, so the last of several runs leave devices idle.
    splits_batches = len(runs) == 1 or not on_cpu or jax.process_count() > 1
    for queue in waiting.values():
        while queue:  # Popping frees each run's data once it is done.
            group = [queue.popleft() for _ in range(min(at_once, len(queue)))]
            _train_group(group, splits_batches, reports, pool)
    return [folder for folder, _ in runs]


def _unfinished(
    runs: Sequence[tuple[RunFolder, ConfigDict]], named: Collection[str]
) -> list[tuple[RunFolder, ConfigDict]]:
    """The runs that have work left, each with the settings that it goes on with."""

    def for_each_run(question: Callable[[RunFolder, ConfigDict], bool]) -> np.ndarray:
        return by_writer(lambda: np.array([question(*run) for run in runs], np.int32), np.zeros(len(runs), np.int32))

    def is_finished(folder: RunFolder, config: ConfigDict) -> bool:
        if not folder.started:
            refuse_stray_settings(config, named)
        folder.refuse_other_run(config, named)
        return folder.finished

    are_old = for_each_run(lambda folder, _: folder.begun_by_earlier_version)
    runs = [(run, run.as_begun(config) if old else config) for (run, config), old in zip(runs, are_old, strict=True)]
    done = for_each_run(is_finished)
    if done.all():
        _log.info("Trained nothing: these results are from an earlier command. For new ones, choose another `workdir`.")
    elif done.any():
        _log.info("Of %d runs, %d had already finished, and are not trained again.", len(runs), done.sum())
    return [run for run, is_done in zip(runs, done, strict=True) if not is_done]


def _train_group(
    group: Sequence[tuple[Plan, RunFolder]], splits_batches: bool, reports: bool, pool: Executor | None
) -> None:
    with contextlib.ExitStack() as claims:

        def claimed(plan: Plan, folder: RunFolder, fresh: Progress) -> Progress:
            claims.enter_context(folder.claimed(plan.config))
            if plan.feed.dataset.source:
                folder.record_split(*plan.feed.dataset.source)
            start = restore_checkpoint(folder.checkpoints, fresh)
            if start.epochs_done:
                _log.info("Resuming %s after epoch %d.", folder.path, start.epochs_done)
            return start

        by_epoch = collections.defaultdict(list)
        for plan, folder in group:
            fresh = plan.start()
            start = by_writer(functools.partial(claimed, plan, folder, fresh), fresh)
            by_epoch[start.epochs_done].append(_Job(plan, folder, start))
        for jobs in by_epoch.values():
            by_writer(functools.partial(_finish_jobs, jobs, _train_jobs(jobs, splits_batches), reports, pool))


def _train_jobs(jobs: Sequence[_Job], splits_batches: bool) -> list[Progress]:
    recipe = jobs[0].plan.recipe
    runs = [Run(job.plan.train_key, job.plan.feed, job.start) for job in jobs]
    latest = [job.start for job in jobs]
    folders = [job.folder for job in jobs if is_writer()]
    save_at = time.monotonic() + CHECKPOINT_SECONDS * (len(jobs) - 1)

    def save() -> None:
        for folder, progress in zip(folders, latest, strict=False):
            save_checkpoint(folder.checkpoints, progress)

    def save_if_due() -> None:
        nonlocal save_at
        started = time.monotonic()
        if started >= save_at or latest[0].epochs_done == recipe.epochs:
            save()
            save_at = started + CHECKPOINT_SECONDS * max(1, 2 * (time.monotonic() - started))

    with monitored([folder.path for folder in folders], latest[0].epochs_done, recipe.epochs) as show:
        try:
            for latest in train_epochs(recipe, runs, jax.devices()[: None if splits_batches else len(jobs)]):
                show(latest)
                by_writer(save_if_due)
        except KeyboardInterrupt:
            save()
            raise
    return latest


def _finish_jobs(jobs: Sequence[_Job], results: Sequence[Progress], reports: bool, pool: Executor | None) -> None:
    endings = (
        finish_run(job.plan, job.folder, progress, resumed_from_epoch=job.start.epochs_done, report=reports)
        for job, progress in zip(jobs, results, strict=True)
    )
    list((pool.map if pool else map)(operator.call, endings))
