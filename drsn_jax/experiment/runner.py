"""Training one config, or several together, into run folders."""

import collections
import contextlib
import logging
import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
from ml_collections import ConfigDict

from drsn_jax.experiment.assembly import Name, assemble, with_fingerprint
from drsn_jax.experiment.conclusion import conclude
from drsn_jax.experiment.monitor import monitored
from drsn_jax.experiment.plan import Plan, make_plan
from drsn_jax.experiment.run_folder import RunFolder
from drsn_jax.training.checkpoints import restore_checkpoint, save_checkpoint
from drsn_jax.training.loop import Run, train_epochs
from drsn_jax.training.progress import Progress

CHECKPOINT_SECONDS = 10.0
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
    data: Name | None = None,
    start_from: Name | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> RunFolder:
    """Train, test and report. An interrupted run resumes, and a finished one is returned as it is.

    Args:
        config: A config, or a name or path for `load_config`. With `data`, it defaults to `own_data`.
        workdir: The run folder; by default under `runs/`, named after the other arguments.
        data: Labelled signals to train on, in place of generated ones.
        start_from: A model to fine-tune.
        overrides: Dotted config keys to change.
    """
    settings, default_workdir = assemble(config, data, start_from, overrides or {})
    return train_together({Path(workdir or default_workdir): settings})[0]


def train_together(configs: Mapping[Any, ConfigDict], *, reports: bool = True) -> list[RunFolder]:
    """Train each config in the folder that is its key.

    Configs that differ only in seed or noise share one compiled step. On a CPU each device takes one run at a time,
    and on an accelerator `vmap` joins many.
    """
    runs = [(RunFolder(Path(path)), with_fingerprint(config)) for path, config in configs.items()]
    for folder, config in runs:
        folder.refuse_other_run(config)
    waiting: dict[object, collections.deque[tuple[Plan, RunFolder]]] = collections.defaultdict(collections.deque)
    for folder, config in runs:
        if not folder.finished:
            plan = make_plan(config)
            waiting[plan.shape].append((plan, folder))
    at_once = jax.device_count() * (1 if jax.default_backend() == "cpu" else RUNS_PER_ACCELERATOR)
    for queue in waiting.values():
        while queue:  # Popping frees each run's data once it is done.
            _train_group([queue.popleft() for _ in range(min(at_once, len(queue)))], reports)
    return [folder for folder, _ in runs]


def _train_group(group: Sequence[tuple[Plan, RunFolder]], reports: bool) -> None:
    with contextlib.ExitStack() as claims:
        by_epoch = collections.defaultdict(list)
        for plan, folder in group:
            fresh = plan.start()
            claims.enter_context(folder.claimed(plan.config))
            start = restore_checkpoint(folder.checkpoints, fresh)
            if start.epochs_done:
                _log.info("Resuming %s after epoch %d.", folder.path, start.epochs_done)
            by_epoch[start.epochs_done].append(_Job(plan, folder, start))
        for jobs in by_epoch.values():
            for job, progress in zip(jobs, _train_jobs(jobs), strict=True):
                conclude(job.plan, job.folder, progress, resumed_from_epoch=job.start.epochs_done, report=reports)


def _train_jobs(jobs: Sequence[_Job]) -> list[Progress]:
    recipe = jobs[0].plan.recipe
    runs = [Run(job.plan.train_key, job.plan.feed, job.start) for job in jobs]
    # On a CPU, splitting a small batch costs more than it gives, so a group's last runs leave devices idle.
    devices = jax.devices()[: len(jobs)] if len(jobs) > 1 and jax.default_backend() == "cpu" else jax.devices()
    latest = [job.start for job in jobs]
    saved_at = -math.inf

    def save() -> None:
        for job, progress in zip(jobs, latest, strict=True):
            save_checkpoint(job.folder.checkpoints, progress)

    with monitored([job.folder.path for job in jobs], latest[0].epochs_done, recipe.epochs) as show:
        try:
            for latest in train_epochs(recipe, runs, devices):
                show(latest)
                if time.monotonic() - saved_at > CHECKPOINT_SECONDS or latest[0].epochs_done == recipe.epochs:
                    save()
                    saved_at = time.monotonic()
        except KeyboardInterrupt:
            save()
            raise
    return latest
