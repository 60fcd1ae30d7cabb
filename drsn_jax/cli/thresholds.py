"""`drsn thresholds`."""

import argparse
from pathlib import Path

from drsn_jax._runtime.startup import start_jax
from drsn_jax.cli import options as shared
from drsn_jax.io.outputs import refuse_existing, write_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=shared.MODEL_HELP)
    parser.add_argument("out", metavar="OUT", type=Path, help="the HTML page to write")
    parser.add_argument("--noise", type=shared.names, default="gaussian,laplacian,poisson,cauchy", help="such as a,b")
    shared.add_seed(parser)
    shared.add_overwrite(parser)


def run(options: argparse.Namespace) -> None:
    refuse_existing(options.out, overwrite=options.overwrite)
    start_jax()
    import jax

    from drsn_jax.evaluation.threshold_study import study_thresholds
    from drsn_jax.models.store import load_classifier
    from drsn_jax.report.page import render_page
    from drsn_jax.report.terminal import progress_bar
    from drsn_jax.report.threshold_figures import threshold_blocks

    model, studies = load_classifier(options.model), {}
    with progress_bar("Noises", len(options.noise)) as advance:
        for noise in options.noise:
            studies[noise] = study_thresholds(jax.random.key(options.seed), model, noise)
            advance(1, noise)
    write_text(options.out, render_page(f"The thresholds of {options.model}", threshold_blocks(studies)))
    print(f"Wrote {options.out}")
