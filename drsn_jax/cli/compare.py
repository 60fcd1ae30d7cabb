"""`drsn compare`."""

import argparse
from pathlib import Path

from drsn_jax._runtime.startup import start_jax
from drsn_jax.cli import options as shared
from drsn_jax.io.outputs import refuse_existing, write_csv, write_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN_OR_FOLDER", help="gains are over the first method")
    for name, kind in (("markdown", "Markdown"), ("csv", "CSV"), ("latex", "LaTeX")):
        parser.add_argument(f"--{name}", type=Path, metavar="FILE", help=f"write the table as {kind}")
    parser.add_argument("--figure", type=shared.figure_path, help="overlay the curves, as .png, .svg or .pdf")
    shared.add_overwrite(parser)
    parser.epilog = "Runs that differ only in their seed are one method. Train them with drsn train --seeds."


def run(options: argparse.Namespace) -> None:
    refuse_existing(options.markdown, options.csv, options.latex, options.figure, overwrite=options.overwrite)
    start_jax()
    from drsn_jax.experiment.compare import compare
    from drsn_jax.report.comparison_tables import CSV_HEADER, comparison_table, csv_rows
    from drsn_jax.report.table_formats import as_latex, as_markdown
    from drsn_jax.report.terminal import print_table

    comparisons = compare(*options.runs)
    table = comparison_table(comparisons)
    print_table(table)
    for path, as_text in ((options.markdown, as_markdown), (options.latex, as_latex)):
        if path:
            write_text(path, as_text(table))
    if options.csv:
        write_csv(options.csv, CSV_HEADER, csv_rows(comparisons))
    if options.figure:
        from drsn_jax.report.comparison_figures import method_curves
        from drsn_jax.report.page import write_figure

        write_figure(options.figure, method_curves(comparisons))
