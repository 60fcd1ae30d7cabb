"""`drsn reproduce`."""

import argparse
from pathlib import Path

from drsn_jax._runtime.startup import start_jax
from drsn_jax.cli import options as shared
from drsn_jax.io.outputs import write_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--paper", choices=("1", "2"), help="1 for the shrinkage network, 2 for wavelets (default: both)")
    part.add_argument("--baselines", action="store_true", help="instead, compare the DRSN with the usual baselines")
    parser.add_argument("--quick", action="store_true", help="tiny runs, to see the report's form in minutes")
    parser.add_argument(
        "--seeds", type=shared.positive, help="for the first paper and the baselines (default: 3, or 1 if quick)"
    )
    parser.add_argument("--workdir", type=Path, help="where the runs and report go (default: runs/reproduce)")
    parser.epilog = "The same command resumes an interrupted reproduction, and a higher --seeds adds to a finished one."


def run(options: argparse.Namespace) -> None:
    start_jax(runs_at_once=4)
    from drsn_jax.experiment.reproduce.baselines import baselines
    from drsn_jax.experiment.reproduce.shrinkage_paper import shrinkage_paper
    from drsn_jax.experiment.reproduce.wavelet_paper import wavelet_paper
    from drsn_jax.report.page import Block, render_page
    from drsn_jax.report.tables import Table
    from drsn_jax.report.terminal import print_table

    root = options.workdir or Path("runs") / ("reproduce-quick" if options.quick else "reproduce")
    blocks: list[Block] = ["Quick mode: these runs are far too short to compare with the papers."] * options.quick
    seeds = options.seeds or (1 if options.quick else 3)
    if options.baselines:
        blocks += baselines(root, seeds=seeds, quick=options.quick)
    if options.paper != "2" and not options.baselines:
        blocks += shrinkage_paper(root, seeds=seeds, quick=options.quick)
    if options.paper != "1" and not options.baselines:
        blocks += wavelet_paper(root, quick=options.quick)
    suffix = "-baselines" if options.baselines else f"-paper{options.paper}" if options.paper else ""
    report = root / f"report{suffix}.html"
    write_text(report, render_page("The papers, reproduced", blocks))
    for block in blocks:
        if isinstance(block, Table):
            print_table(block)
    print(f"Report: {report}")
