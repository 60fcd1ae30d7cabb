"""`drsn train`."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from drsn_jax._runtime.startup import join_hosts, start_jax, suit_threads_to
from drsn_jax._runtime.threads import core_count
from drsn_jax.cli import options as shared
from drsn_jax.cli.reading import hertz
from drsn_jax.errors import InputError

if TYPE_CHECKING:
    from ml_collections import ConfigDict

# Flags that stand for keys of `config.files`.
_FILE_FLAGS = {
    "--variable": ("variable", "the array of signals"),
    "--labels": ("labels", "the array of labels: names, integers or one-hot"),
    "--snr": ("snr", "the array of SNRs, in dB"),
    "--group": ("group", "an array of keys; rows that share one stay on one side of the split"),
    "--split": ("split", "an array that marks each row as train, validation or test"),
    "--class-names": ("class_names", "a,b,c, for integer or one-hot labels"),
    "--sample-type": ("sample_type", "of raw files, such as cu8 or cf32"),
    "--sample-rate": ("sample_rate_hz", "in Hz"),
    "--length": ("length", "cut recordings into rows of so many samples"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", help="a name such as laplacian or laplacian:paper, or a config file")
    parser.add_argument("--data", type=Path, help="your labelled signals: .npz, MAT, HDF5, annotated SigMF or a folder")
    parser.add_argument("--from", dest="start_from", metavar="MODEL", help=f"fine-tune this: {shared.MODEL_HELP}")
    parser.add_argument("--add", action="store_true", help="keep all of that model's classes, and add yours to them")
    parser.add_argument("--workdir", type=Path, help="the run folder (default: under runs/)")
    parser.add_argument("--seeds", type=shared.positive, help="train this many seeds together, each in a subfolder")
    parser.add_argument("--noises", type=shared.names, help="train one run for each of a,b,c together, likewise")
    files = parser.add_argument_group("for --data, where the files do not say")
    for flag, (key, meaning) in _FILE_FLAGS.items():
        files.add_argument(flag, dest=key, type=hertz if flag == "--sample-rate" else str, help=meaning)
    hosts = parser.add_argument_group("over several hosts; run the same command on each, with its own --process-id")
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="where the first process listens")
    hosts.add_argument("--processes", type=shared.positive, help="how many (default: from Slurm or Open MPI)")
    hosts.add_argument("--process-id", type=int, help="from 0; the first alone writes the run folder")
    parser.epilog = "--config.KEY=VALUE changes a setting, such as --config.epochs=20 or --config.network.unit=resnet."
    parser.set_defaults(overrides={})


def run(options: argparse.Namespace) -> None:
    start_jax(runs_at_once=(options.seeds or 1) * len(options.noises or [None]))
    if options.coordinator or options.processes or options.process_id is not None:
        join_hosts(options.coordinator, options.processes, options.process_id)
    from drsn_jax.config import with_overrides
    from drsn_jax.experiment.resolve import resolve_config, with_noise_if_named
    from drsn_jax.experiment.runner import train_together
    from drsn_jax.report.tables import accuracy_table, replay_table, runs_table, score_sentence
    from drsn_jax.report.terminal import print_table, printable
    from drsn_jax.training.hosts import is_writer

    given = {f"files.{key}": getattr(options, key) for key, _ in _FILE_FLAGS.values() if getattr(options, key)}
    if given and not options.data:
        raise InputError("Flags that describe files need --data; give it, or leave them out.")
    if options.add and not (options.data and options.start_from):
        raise InputError("--add adds the classes of --data to the model of --from; give both, such as --from general.")
    overrides = given | options.overrides | ({"add": True} if options.add else {})
    if options.noises and "noise" in overrides:
        raise InputError("--noises replaces --config.noise; give one of them.")
    named = [*overrides, *(["noise"] if options.noises else [])]
    config, default_workdir = resolve_config(options.config, options.data, options.start_from, overrides)
    if options.seeds or options.noises:
        root = options.workdir or default_workdir.with_name(f"{default_workdir.name}-together")
        config = with_noise_if_named(config, named)
        configs = {
            _subfolder(root, noise, seed, config): with_overrides(config, {"noise": noise, "seed": seed})
            for noise in options.noises or [config.noise]
            for seed in range(config.seed, config.seed + (options.seeds or 1))
        }
        workers = min(core_count(), len(configs) // 4)
        with ProcessPoolExecutor(max(workers, 1), multiprocessing.get_context("spawn")) as pool:
            folders = train_together(configs, pool=pool if workers > 2 else None, named=named)
        if is_writer():
            print_table(runs_table("Each run has its own report.html", {str(run.path): run.scores for run in folders}))
        return
    suit_threads_to(config.network.stages if config.network.name == "backbone" else ())
    (folder,) = train_together({options.workdir or default_workdir: config}, named=named)
    if is_writer():
        print_table(accuracy_table(folder.scores))
        if "replay" in folder.metrics:
            print_table(replay_table(folder.metrics["replay"]))
        print(f"Test accuracy {score_sentence(folder.scores)}. Report: {printable(str(folder.path / 'report.html'))}")


def _subfolder(root: Path, noise: str, seed: int, config: "ConfigDict") -> Path:
    """Named after the noise only if the run has one, or if an earlier version began it under that name."""
    with_noise = root / f"{noise}-seed{seed}"
    return (
        with_noise if not config.files.path or config.files.add_noise or with_noise.exists() else root / f"seed{seed}"
    )
