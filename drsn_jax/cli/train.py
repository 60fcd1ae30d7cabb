"""`drsn train`."""

import argparse
from pathlib import Path

from drsn_jax.cli.runtime import start_jax


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", required=True, help="a name such as laplacian or laplacian:paper, or a config file")
    parser.add_argument("--workdir", type=Path, help="the run folder (default: under runs/)")
    parser.epilog = "--config.KEY=VALUE changes a setting, such as --config.epochs=20 or --config.network.unit=resnet."
    parser.set_defaults(overrides={})


def run(options: argparse.Namespace) -> None:
    start_jax()
    from drsn_jax.experiment.runner import train
    from drsn_jax.report.tables import accuracy_table
    from drsn_jax.report.terminal import print_table

    folder = train(options.config, options.workdir, overrides=options.overrides)
    print_table(accuracy_table(folder.scores))
    print(f"Test accuracy {folder.scores.overall:.2%}. Report: {folder.path / 'report.html'}")
